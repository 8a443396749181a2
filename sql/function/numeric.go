package function

import (
	"sync"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/vector"
)

// GetNumeric returns the value at index i of a numeric vector with the FixedPoint or Bytes encoding.
func GetNumeric(v *vector.Vector, i int) decimal.Decimal {
	if v.Encoding == vector.FixedPoint {
		return decimal.NewFixedPoint(v.Ints[i], v.Scale)
	}
	return decimal.Decode(v.Strs[i])
}

// NumericScratch is the scratch memory of a kernel with a numeric result.
type NumericScratch struct {
	Results  decimal.Batch
	operands [2]decimal.Batch
}

// LoadOperand loads v, with the FixedPoint or Bytes encoding, as operand i (0 or 1) and returns it as a batch.
func (n *NumericScratch) LoadOperand(i int, v *vector.Vector) *decimal.Batch {
	if v.Encoding == vector.FixedPoint {
		n.operands[i].LoadFixedPoint(v.Ints, v.Scale, v.Const)
	} else {
		n.operands[i].LoadEncoded(v.Strs)
	}
	return &n.operands[i]
}

var numericScratchPool = sync.Pool{New: func() any { return new(NumericScratch) }}

// BuildNumerics resets out to the rows values that fill stores in Results, with the FixedPoint encoding if they fit it.
// fill may call out.SetNull instead of storing a value.
func BuildNumerics(out *vector.Vector, rows int, fill func(*NumericScratch) error) error {
	n := numericScratchPool.Get().(*NumericScratch)
	defer numericScratchPool.Put(n)
	n.Results.Reset(rows)
	out.Reset(vector.FixedPoint, rows)
	if err := fill(n); err != nil {
		return err
	}
	nulls := out.Nulls
	if scale, ok := n.Results.StoreFixedPoint(out.Ints, nulls); ok {
		out.Scale = scale
		out.UpdateBits()
		return nil
	}
	arena := out.Arena()
	arena.CommitString(n.Results.StoreEncoded(vector.ResetValues[string](out, rows),
		arena.GetBuffer(n.Results.EncodedSize())))
	out.Nulls = nulls
	return nil
}

package expr

import (
	"cmp"
	"strings"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// CompileComparison returns the predicate "left op right" for operands of type t.
func (c *Compiler) CompileComparison(op function.Comparison, t types.T, left, right *Compiled) *Predicate {
	p := c.compileOperandTest([]*Compiled{left, right}, func(s *batch.Scratch) operandTest {
		comparer := &Comparer{Type: t, Scratch: s}
		if op.IsStrict() {
			return func(operands []*vector.Vector, mask, unknown []uint64) {
				dropNulls(mask, unknown, operands...)
				comparer.KeepMatching(mask, op, operands[0], operands[1])
			}
		}
		return func(operands []*vector.Vector, mask, unknown []uint64) {
			clear(unknown)
			comparer.KeepNullSafe(mask, op, operands[0], operands[1])
		}
	})
	p.isNeverNull = p.isNeverNull || !op.IsStrict()
	return p
}

// compileComparisonValue returns e as a boolean expression. It compares one row of integers without masks.
func (c *Compiler) compileComparisonValue(e *plan.Compare) *Compiled {
	t, left, right := e.Left.Type(), c.CompileValue(e.Left), c.CompileValue(e.Right)
	result := convertToValue(c.CompileComparison(e.Op, t, left, right))
	if t.Layout != types.LayoutInt || !t.HasLayoutOrder() || !e.Op.IsStrict() {
		return result
	}
	resultByOrder := [3]bool{e.Op.MatchesOrder(-1), e.Op.MatchesOrder(0), e.Op.MatchesOrder(1)}
	result.New = func(s *batch.Scratch) Eval {
		evalLeft, evalRight, out, comparer := left.New(s), right.New(s), s.NewVector(), &Comparer{Type: t, Scratch: s}
		var masks [2]batch.Mask
		return func(f *batch.LazyBatch) (*vector.Vector, error) {
			a, err := evalLeft(f)
			if err != nil {
				return nil, err
			}
			b, err := evalRight(f)
			if err != nil {
				return nil, err
			}
			if f.Rows == 1 && a.Nulls == nil && b.Nulls == nil {
				setSingleInt(out, types.BoolToInt(resultByOrder[1+cmp.Compare(a.Ints[0], b.Ints[0])]))
			} else {
				comparer.fillTruth(out, &masks, e.Op, a, b)
			}
			return out, nil
		}
	}
	return result
}

// fillTruth resets out to the values of "a op b", for a strict op. It overwrites masks.
func (c *Comparer) fillTruth(out *vector.Vector, masks *[2]batch.Mask, op function.Comparison, a, b *vector.Vector) {
	hits := kernel.FillMask(masks[0][:], a.Len())
	unknown := masks[1][:len(hits)]
	dropNulls(hits, unknown, a, b)
	c.KeepMatching(hits, op, a, b)
	FillTruth(out, hits, unknown, a.Len())
}

// Comparer compares vectors of one type, in any encodings. It is not safe for concurrent use.
type Comparer struct {
	Type           types.T
	Scratch        *batch.Scratch
	scratchVectors [2]*vector.Vector
}

func (c *Comparer) getScratchVector(side int) *vector.Vector {
	if c.scratchVectors[side] == nil {
		c.scratchVectors[side] = c.Scratch.NewVector()
	}
	return c.scratchVectors[side]
}

// KeepMatching keeps the rows of mask for which "a op b" is true. No row in mask may have a NULL operand.
func (c *Comparer) KeepMatching(mask []uint64, op function.Comparison, a, b *vector.Vector) {
	isEquality := op.MatchesOrder(-1) == op.MatchesOrder(1)
	if x, y, ok := c.convertToInts(a, b, isEquality); ok {
		switch {
		case isEquality:
			kernel.KeepEqual(mask, x, y, op.MatchesOrder(1))
		case op == function.Lt || op == function.Ge:
			kernel.KeepLess(mask, x, y, op == function.Ge)
		default:
			kernel.KeepLess(mask, y, x, op == function.Le)
		}
		return
	}
	if a.Encoding >= vector.FixedPoint {
		a = a.Flatten(c.getScratchVector(0))
	}
	if b.Encoding >= vector.FixedPoint {
		b = b.Flatten(c.getScratchVector(1))
	}
	resultByOrder := [3]bool{op.MatchesOrder(-1), op.MatchesOrder(0), op.MatchesOrder(1)}
	if a.Encoding == vector.Bytes && (!isEquality || !a.Const && !b.Const) && 2*kernel.CountBits(mask) > len(a.Strs) {
		// After a join or an aggregation, the strings are scattered in memory.
		kernel.PrefetchText(a.Strs)
		kernel.PrefetchText(b.Strs)
	}
	switch isPlainText := a.Encoding == vector.Bytes && c.Type.HasLayoutOrder(); {
	case a.Encoding == vector.Int128 && c.Type.HasLayoutOrder() && isEquality:
		keepsEqual := kernel.BoolToBit(op.MatchesOrder(0))
		kernel.KeepMatching(mask, func(row int) bool {
			x, y := a.Int128s[row], b.Int128s[row]
			return kernel.BoolToBit((x.Hi^y.Hi)|(x.Lo^y.Lo) == 0) == keepsEqual
		})
	case isPlainText && isEquality:
		keepsEqual := op.MatchesOrder(0)
		kernel.KeepMatching(mask, func(row int) bool { return (a.Strs[row] == b.Strs[row]) == keepsEqual })
	case a.Encoding == vector.Int128 && c.Type.HasLayoutOrder():
		kernel.KeepMatching(mask, func(row int) bool {
			x, y := a.Int128s[row], b.Int128s[row]
			if x.Hi == y.Hi {
				return resultByOrder[1+cmp.Compare(x.Lo, y.Lo)]
			}
			return resultByOrder[2*kernel.BoolToBit(x.Hi > y.Hi)]
		})
	case c.Type.Is(types.Numeric):
		kernel.KeepMatching(mask, func(row int) bool {
			return op.MatchesOrder(decimal.Compare(a.Strs[row], b.Strs[row]))
		})
	case isPlainText:
		kernel.KeepMatching(mask, func(row int) bool {
			return resultByOrder[1+strings.Compare(a.Strs[row], b.Strs[row])]
		})
	default:
		kernel.KeepMatching(mask, func(row int) bool {
			return op.MatchesOrder(c.Type.Compare(a.GetValue(row), b.GetValue(row)))
		})
	}
}

// KeepNullSafe is KeepMatching for IS [NOT] DISTINCT FROM, which treats NULL as a value.
func (c *Comparer) KeepNullSafe(mask []uint64, op function.Comparison, a, b *vector.Vector) {
	var buffer batch.Mask
	nulls := buffer[:len(mask)]
	dropNulls(mask, nulls, a, b)
	c.KeepMatching(mask, op, a, b)
	kernel.KeepMatching(nulls, func(row int) bool {
		return (a.IsNull(row) == b.IsNull(row)) == (op == function.NotDistinct)
	})
	kernel.UnionMask(mask, nulls)
}

// convertToInts returns integers that compare like the values of a and b, if their encodings permit that.
func (c *Comparer) convertToInts(a, b *vector.Vector, isEquality bool) (x, y []int64, ok bool) {
	switch {
	case a.Encoding != b.Encoding:
		return nil, nil, false
	case a.Encoding == vector.Float:
		return ComputeFloatKeys(c.getScratchVector(0), a), ComputeFloatKeys(c.getScratchVector(1), b), true
	case a.Encoding == vector.Dictionary:
		return a.Ints, b.Ints, isEquality && a.Dict == b.Dict && c.Type.HasLayoutOrder()
	case a.Encoding == vector.FixedPoint && a.Scale < b.Scale:
		x, ok = rescaleCoefficients(c.getScratchVector(0), a, b.Scale)
		return x, b.Ints, ok
	case a.Encoding == vector.FixedPoint && a.Scale > b.Scale:
		y, ok = rescaleCoefficients(c.getScratchVector(1), b, a.Scale)
		return a.Ints, y, ok
	default:
		return a.Ints, b.Ints, a.Encoding.UsesInts()
	}
}

// ComputeFloatKeys returns integers, stored in scratch, that are ordered like the floats in v.
func ComputeFloatKeys(scratch, v *vector.Vector) []int64 {
	ints := vector.ResetValues[int64](scratch, len(v.Floats))
	kernel.ComputeFloatKeys(ints, v.Floats)
	return ints
}

// rescaleCoefficients returns the coefficients of v at a greater scale, or false if they might overflow.
func rescaleCoefficients(scratch, v *vector.Vector, scale int32) ([]int64, bool) {
	factor, ok := computePowerOfTen(scale - v.Scale)
	if !ok || v.Bits+vector.ComputeBits(0, factor) > 63 {
		return nil, false
	}
	ints := vector.ResetValues[int64](scratch, len(v.Ints))
	kernel.MultiplyAddInts(ints, v.Ints, factor, 0)
	return ints, true
}

func computePowerOfTen(exponent int32) (power int64, fits bool) {
	power = 1
	for range min(exponent, 18) {
		power *= 10
	}
	return power, exponent <= 18
}

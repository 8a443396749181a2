package comparison

import (
	"math"
	"slices"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// newGreatestLeastKernel returns the kernel of greatest (direction 1) or least (-1). It ignores NULLs, and returns the
// first of equal values.
func newGreatestLeastKernel(direction int) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		if slices.ContainsFunc(args, func(v *vector.Vector) bool { return !v.HasSameEncoding(args[0]) }) {
			args = decodeArguments(call, args)
		}
		out.Reset(args[0].Encoding, 0)
		out.Append(args[0])
		for _, arg := range args[1:] {
			out.Bits = max(out.Bits, arg.Bits)
			updateExtremes(call.Result, out, arg, direction)
		}
		return nil
	}
}

// decodeArguments converts numeric args that have different encodings to Bytes, in scratch vectors in call.State.
func decodeArguments(call *function.Call, args []*vector.Vector) []*vector.Vector {
	scratch, ok := call.State.([]vector.Vector)
	if !ok {
		scratch = make([]vector.Vector, len(args))
		call.State = scratch
	}
	flat := make([]*vector.Vector, len(args))
	for i, arg := range args {
		flat[i] = arg.Flatten(&scratch[i])
	}
	return flat
}

// updateExtremes replaces each value of best with that of candidates where it is greater (direction 1) or less (-1).
func updateExtremes(t types.T, best, candidates *vector.Vector, direction int) {
	switch {
	case best.Encoding.UsesInts():
		updateIntExtremes(best, candidates, direction)
	case best.Encoding == vector.Float && best.Nulls == nil && candidates.Nulls == nil:
		updateFloatExtremes(best.Floats, candidates.Floats, direction)
	case best.Encoding == vector.Float:
		replaceIfBetter(best, candidates, func(a, b float64) bool {
			x, y := types.ComputeFloatKey(a), types.ComputeFloatKey(b)
			return x != y && (x > y) == (direction > 0)
		})
	case best.Encoding == vector.Int128:
		replaceIfBetter(best, candidates, func(a, b types.Int128) bool {
			return direction*t.Compare(types.NewInt128Value(a), types.NewInt128Value(b)) > 0
		})
	case t.Is(types.Numeric):
		replaceIfBetter(best, candidates, func(a, b string) bool { return direction*decimal.Compare(a, b) > 0 })
	default:
		replaceIfBetter(best, candidates, func(a, b string) bool {
			return direction*t.Compare(types.NewStringValue(a), types.NewStringValue(b)) > 0
		})
	}
}

func updateIntExtremes(best, candidates *vector.Vector, direction int) {
	bestValues, candidateValues := best.Ints, candidates.Ints[:len(best.Ints)]
	switch {
	case best.Nulls != nil || candidates.Nulls != nil:
		replaceIfBetter(best, candidates, func(a, b int64) bool { return (a > b) == (direction > 0) })
	case direction > 0:
		for i, value := range candidateValues {
			bestValues[i] = max(bestValues[i], value)
		}
	default:
		for i, value := range candidateValues {
			bestValues[i] = min(bestValues[i], value)
		}
	}
}

// updateFloatExtremes selects with a bit mask, because a branch on the comparison would often be mispredicted.
func updateFloatExtremes(bestValues, candidateValues []float64, direction int) {
	for i, b := range candidateValues[:len(bestValues)] {
		a := bestValues[i]
		low, high := a, b
		if direction < 0 {
			low, high = b, a
		}
		selectMask := uint64(-types.BoolToInt(high > low))
		if math.IsNaN(high) && !math.IsNaN(low) {
			selectMask = math.MaxUint64
		}
		bestValues[i] = math.Float64frombits(math.Float64bits(a)&^selectMask | math.Float64bits(b)&selectMask)
	}
}

func replaceIfBetter[E vector.Elem](best, candidates *vector.Vector, isBetter func(a, b E) bool) {
	bestValues, candidateValues := vector.GetValues[E](best), vector.GetValues[E](candidates)
	for i := range bestValues {
		switch {
		case candidates.IsNull(i):
		case best.IsNull(i):
			bestValues[i], best.Nulls[i] = candidateValues[i], false
		case isBetter(candidateValues[i], bestValues[i]):
			bestValues[i] = candidateValues[i]
		}
	}
}

package numbers

import (
	"math"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	function.Register(
		defineScalar("width_bucket", canFail, newBucketKernel(computeFloatBucket), types.Int4, types.Float8,
			types.Float8, types.Float8, types.Int4),
		defineScalar("width_bucket", canFail, newBucketKernel(computeNumericBucket), types.Int4, types.Numeric,
			types.Numeric, types.Numeric, types.Int4),
	)
}

var errInvalidBucketArgs = pgerr.New(pgerr.InvalidArgumentForWidthBucketFunction,
	"width_bucket needs an operand that is not NaN, two different finite bounds and a count above zero")

// newBucketKernel returns a width_bucket kernel. bucket returns the 1-based bucket number, 0 or count + 1 for an
// operand outside the bounds, or false if the operand or the bounds are invalid.
func newBucketKernel(bucket func(args []*vector.Vector, row int, count int64) (int64, bool)) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		for i := range vector.ResetValues[int64](out, call.Rows) {
			n, ok := bucket(args, i, args[3].Ints[i])
			out.Ints[i] = n
			if !ok || args[3].Ints[i] <= 0 {
				return errInvalidBucketArgs
			}
		}
		return checkInts(call.Result, out, true)
	}
}

func computeFloatBucket(args []*vector.Vector, row int, count int64) (int64, bool) {
	x, from, to := args[0].Floats[row], args[1].Floats[row], args[2].Floats[row]
	if from > to {
		x, from, to = -x, -from, -to
	}
	if valid := from < to && !isInf(from) && !isInf(to) && !math.IsNaN(x); !valid || x < from {
		return 0, valid
	}
	if x >= to {
		return count + 1, true
	}
	if isInf(to - from) {
		x, from, to = x/2, from/2, to/2
	}
	return min(int64(float64(count)*((x-from)/(to-from)))+1, count), true
}

func computeNumericBucket(args []*vector.Vector, row int, count int64) (int64, bool) {
	x, from, to := function.GetNumeric(args[0], row), function.GetNumeric(args[1], row),
		function.GetNumeric(args[2], row)
	offset, width := x.Sub(from), to.Sub(from)
	if width.Sign() < 0 {
		offset, width = offset.Neg(), width.Neg()
	}
	if valid := width.IsFinite() && !width.IsZero() && !x.IsNaN(); !valid || offset.Sign() < 0 {
		return 0, valid
	}
	if offset.Cmp(width) >= 0 {
		return count + 1, true
	}
	precedingBuckets, _ := offset.Mul(decimal.NewFromInt(count)).DivTrunc(width)
	n, ok := precedingBuckets.RoundToInt64()
	return n + 1, ok
}

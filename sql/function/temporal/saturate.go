package temporal

import (
	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Sentinel values between the finite timestamp range and the infinities.
const (
	afterLastTimestamp   = (datetime.TimestampEnd + 1) * datetime.Day
	beforeFirstTimestamp = (datetime.JulianEpoch - 1) * datetime.Day
)

func init() {
	registerSaturatingCast(types.Date, types.Timestamp, function.Monotonic|function.Injective, castDateToTimestamp)
	registerSaturatingCast(types.Date, types.TimestampTZ, function.ReadsSession|function.Monotonic,
		function.LiftUnary(castDateToTimestampTZ))
	registerSaturatingCast(types.Timestamp, types.TimestampTZ, function.ReadsSession,
		function.LiftUnary(castTimestampToTimestampTZ))
}

// registerSaturatingCast registers a saturating variant of cast, which must fail only on overflow. A batch that fails
// is converted again row by row.
func registerSaturatingCast(from, to types.T, traits function.Traits, cast function.Kernel) {
	eval := func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		if cast(call, args, out) == nil {
			return nil
		}
		var converted vector.Vector
		rowCall := *call
		rowCall.Rows = 1
		results := vector.ResetValues[int64](out, call.Rows)
		for row := range results {
			switch value := args[0].Slice(row, row+1); {
			case cast(&rowCall, []*vector.Vector{&value}, &converted) == nil:
				results[row] = converted.Ints[0]
			case value.Ints[0] > 0:
				results[row] = afterLastTimestamp + min(value.Ints[0], datetime.DateInfinity) // distinct for each date
			default:
				results[row] = beforeFirstTimestamp
			}
		}
		return nil
	}
	function.RegisterSaturatingCast(function.DefineScalar(function.NewSignature(to.Name, to, from), traits, eval))
}

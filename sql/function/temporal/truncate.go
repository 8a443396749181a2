package temporal

import (
	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	const canFail = function.CanFail
	text, interval, timestampTZ := types.Text, types.Interval, types.TimestampTZ
	function.Register(
		// Truncation to a day or a smaller unit cannot go below the minimum timestamp.
		function.DefineScalar(function.NewSignature("date_trunc", types.Timestamp, text, types.Timestamp),
			canFail|function.Monotonic, newTruncateKernel(getUTCZone)).
			WithSafeArgument(0, func(unit types.Value) bool {
				field := datetime.LookupUnit(unit.Str)
				return field != 0 && field <= datetime.FieldDay
			}),
		function.DefineScalar(function.NewSignature("date_trunc", timestampTZ, text, timestampTZ),
			canFail|function.ReadsSession, newTruncateKernel(getSessionZone)),
		function.DefineScalar(function.NewSignature("date_trunc", timestampTZ, text, timestampTZ, text), canFail,
			truncateInNamedZone),
		function.DefineScalar(function.NewSignature("date_trunc", interval, text, interval), canFail,
			truncateIntervals),
	)
	for _, kind := range timestampKinds {
		function.Register(function.DefineScalar(function.NewSignature("date_bin", kind.t, interval, kind.t, kind.t),
			canFail, function.LiftTernary(
				func(_ *function.Call, stride types.Int128, timestamp, origin int64) (int64, error) {
					return datetime.BinTimestamp(stride.UnpackInterval(), timestamp, origin)
				})))
	}
}

func parseTruncationUnit(name string, t types.T) (datetime.Field, error) {
	unit := datetime.LookupUnit(name)
	if unit == 0 || unit > datetime.FieldMillennium || unit == datetime.FieldWeek && t.Is(types.Interval) {
		return 0, newUnitError(name, unit != 0, t)
	}
	return unit, nil
}

func newTruncateKernel(source zoneSource) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		results := vector.ResetValues[int64](out, call.Rows)
		return function.ForEachRun(args[0], call.Rows, func(unit string, lo, hi int) error {
			return truncateTimestamps(source(call), unit, call.Result, args[1].Ints[lo:hi], results[lo:hi])
		})
	}
}

func truncateInNamedZone(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	results := vector.ResetValues[int64](out, call.Rows)
	return function.ForEachRun(args[2], call.Rows, func(name string, first, end int) error {
		zone, err := lookupNamedZone(call, name)
		if err != nil {
			return err
		}
		return function.ForEachRun(new(args[0].Slice(first, end)), end-first, func(unit string, lo, hi int) error {
			return truncateTimestamps(zone, unit, call.Result, args[1].Ints[first+lo:first+hi],
				results[first+lo:first+hi])
		})
	})
}

func truncateTimestamps(zone *datetime.Zone, name string, t types.T, timestamps, results []int64) error {
	unit, err := parseTruncationUnit(name, t)
	if err != nil {
		return err
	}
	if zone.IsUTC() && canUseFastTruncation(timestamps) {
		truncateTimestampsFast(unit, timestamps, results)
		return nil
	}
	for i, timestamp := range timestamps {
		if results[i], err = zone.TruncateInstant(timestamp, unit); err != nil {
			return err
		}
	}
	return nil
}

// canUseFastTruncation reports whether all timestamps are finite and large enough that no truncation goes out of range.
func canUseFastTruncation(timestamps []int64) bool {
	const earliest = (datetime.JulianEpoch + 1000*366) * datetime.Day
	for _, timestamp := range timestamps {
		if timestamp < earliest || timestamp == datetime.TimestampInfinity {
			return false
		}
	}
	return true
}

// truncateTimestampsFast specializes the common units, because division by a constant is several times faster.
func truncateTimestampsFast(unit datetime.Field, timestamps, results []int64) {
	switch unit {
	case datetime.FieldMicrosecond, datetime.FieldMillisecond, datetime.FieldSecond:
		size := unit.Micros()
		mapInts(results, timestamps, func(t int64) int64 { return datetime.DivideFloor(t, size) * size })
	case datetime.FieldMinute:
		mapInts(results, timestamps, func(t int64) int64 {
			return datetime.DivideFloor(t, datetime.Minute) * datetime.Minute
		})
	case datetime.FieldHour:
		mapInts(results, timestamps, func(t int64) int64 {
			return datetime.DivideFloor(t, datetime.Hour) * datetime.Hour
		})
	case datetime.FieldDay:
		mapInts(results, timestamps, func(t int64) int64 {
			return datetime.DivideFloor(t, datetime.Day) * datetime.Day
		})
	default:
		mapInts(results, timestamps, func(t int64) int64 {
			return datetime.TruncateDate(datetime.DivideFloor(t, datetime.Day), unit) * datetime.Day
		})
	}
}

func truncateIntervals(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	results := vector.ResetValues[types.Int128](out, call.Rows)
	return function.ForEachRun(args[0], call.Rows, func(name string, lo, hi int) error {
		unit, err := parseTruncationUnit(name, types.Interval)
		for i := lo; i < hi && err == nil; i++ {
			results[i] = types.PackInterval(args[1].Int128s[i].UnpackInterval().Truncate(unit))
		}
		return err
	})
}

package temporal

import (
	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

const (
	forward  = 1
	backward = -1
)

func init() {
	const canFail = function.CanFail
	date, interval := types.Date, types.Interval

	registerCommutative("+", date, date, types.Int4, canFail|function.Monotonic|function.Cheap,
		newAddDaysKernel(forward))
	registerOperator("-", date, date, types.Int4, canFail|function.Cheap, newAddDaysKernel(backward))
	registerOperator("-", types.Int4, date, date, canFail|function.Cheap, subtractDates)
	registerCommutative("+", types.Timestamp, date, interval, canFail,
		withDateToTimestampCast(newAddIntervalKernel(getUTCZone, forward)))
	registerOperator("-", types.Timestamp, date, interval, canFail,
		withDateToTimestampCast(newAddIntervalKernel(getUTCZone, backward)))
	registerCommutative("+", types.Timestamp, date, types.Time, canFail, function.LiftBinary(combineDateAndTime))
	registerCommutative("+", types.TimestampTZ, date, types.TimeTZ, canFail, function.LiftBinary(combineDateAndTimeTZ))
	function.Register(
		function.DefineScalar(function.NewSignature("timestamp", types.Timestamp, date, types.Time), canFail,
			function.LiftBinary(combineDateAndTime)),
		function.DefineScalar(function.NewSignature("timestamptz", types.TimestampTZ, date, types.TimeTZ), canFail,
			function.LiftBinary(combineDateAndTimeTZ)),
	)

	for _, kind := range timestampKinds {
		registerCommutative("+", kind.t, kind.t, interval, kind.traits|canFail,
			newAddIntervalKernel(kind.getZone, forward))
		registerOperator("-", kind.t, kind.t, interval, kind.traits|canFail,
			newAddIntervalKernel(kind.getZone, backward))
		registerOperator("-", interval, kind.t, kind.t, canFail, function.LiftBinary(
			func(_ *function.Call, a, b int64) (types.Int128, error) {
				return packIntervalResult(datetime.SubtractTimestamps(a, b))
			}))
	}

	registerCommutative("+", types.Time, types.Time, interval, function.DefaultTraits, newAddTimeKernel(forward))
	registerOperator("-", types.Time, types.Time, interval, function.DefaultTraits, newAddTimeKernel(backward))
	registerCommutative("+", types.TimeTZ, types.TimeTZ, interval, function.DefaultTraits, newAddTimeTZKernel(forward))
	registerOperator("-", types.TimeTZ, types.TimeTZ, interval, function.DefaultTraits, newAddTimeTZKernel(backward))
	registerOperator("-", interval, types.Time, types.Time, function.DefaultTraits, function.MapBinary(
		func(a, b int64) types.Int128 { return types.PackInterval(datetime.Interval{Micros: a - b}) }))

	registerOperator("+", interval, interval, interval, canFail, liftIntervalOperator(datetime.Interval.Add))
	registerOperator("-", interval, interval, interval, canFail, liftIntervalOperator(datetime.Interval.Sub))
	registerCommutative("*", interval, interval, types.Float8, canFail, liftIntervalScaling(datetime.Interval.Mul))
	registerOperator("/", interval, interval, types.Float8, canFail, liftIntervalScaling(datetime.Interval.Div))
	function.Register(
		defineIntervalFunction("-", datetime.Interval.Neg),
		defineIntervalFunction("justify_hours", datetime.Interval.JustifyHours),
		defineIntervalFunction("justify_days", datetime.Interval.JustifyDays),
		defineIntervalFunction("justify_interval", datetime.Interval.Justify),
	)
}

func registerOperator(symbol string, result, left, right types.T, traits function.Traits, eval function.Kernel) {
	function.Register(function.DefineScalar(function.NewSignature(symbol, result, left, right), traits, eval))
}

func registerCommutative(symbol string, result, left, right types.T, traits function.Traits, eval function.Kernel) {
	registerOperator(symbol, result, left, right, traits, eval)
	registerOperator(symbol, result, right, left, traits, function.SwapArguments(eval))
}

func newAddDaysKernel(sign int64) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		results := vector.ResetValues[int64](out, call.Rows)
		days := args[1].Ints[:len(results)]
		for i, date := range args[0].Ints[:len(results)] {
			if !datetime.IsInfiniteDate(date) {
				if date += sign * days[i]; !datetime.IsValidDate(date) {
					return datetime.ErrDateRange
				}
			}
			results[i] = date
		}
		return nil
	}
}

func subtractDates(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	results := vector.ResetValues[int64](out, call.Rows)
	subtrahends := args[1].Ints[:len(results)]
	for i, minuend := range args[0].Ints[:len(results)] {
		if datetime.IsInfiniteDate(minuend) || datetime.IsInfiniteDate(subtrahends[i]) {
			return pgerr.New(pgerr.DatetimeFieldOverflow, "cannot subtract infinite dates")
		}
		results[i] = minuend - subtrahends[i]
	}
	out.Bits = min(max(args[0].Bits, args[1].Bits)+1, 32)
	return nil
}

// withDateToTimestampCast wraps the timestamp kernel eval so that its first argument is a date. eval must not use
// call.State.
func withDateToTimestampCast(eval function.Kernel) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		timestamps := function.GetScratch[vector.Vector](call)
		if err := castDateToTimestamp(call, args, timestamps); err != nil {
			return err
		}
		return eval(call, []*vector.Vector{timestamps, args[1]}, out)
	}
}

func newAddIntervalKernel(source zoneSource, sign int64) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) (err error) {
		zone, results := source(call), vector.ResetValues[int64](out, call.Rows)
		timestamps, intervals := args[0].Ints[:len(results)], args[1].Int128s
		if step, ok := getFixedStep(zone, intervals[0].UnpackInterval()); ok && args[1].Const &&
			addStep(results, timestamps, sign*step) {
			return nil
		}
		for i, timestamp := range timestamps {
			if results[i], err = addInterval(zone, timestamp, intervals[i].UnpackInterval(), sign); err != nil {
				return err
			}
		}
		return nil
	}
}

// getFixedStep returns v in microseconds. It returns false if the duration of v depends on the timestamp or is large
// enough to risk overflow.
func getFixedStep(zone *datetime.Zone, v datetime.Interval) (int64, bool) {
	const limit = 1 << 20 // days
	ok := v.Months == 0 && (v.Days == 0 || zone.IsUTC()) && v.Days < limit && v.Days > -limit &&
		v.Micros < limit*datetime.Day && v.Micros > -limit*datetime.Day
	return int64(v.Days)*datetime.Day + v.Micros, ok
}

// addStep adds step to timestamps. It returns false if any input is infinite or any result is out of range.
func addStep(results, timestamps []int64, step int64) bool {
	for i, timestamp := range timestamps {
		results[i] = timestamp + step
		if !datetime.IsValidTimestamp(timestamp) || !datetime.IsValidTimestamp(timestamp+step) {
			return false
		}
	}
	return true
}

func addInterval(zone *datetime.Zone, timestamp int64, v datetime.Interval, sign int64) (_ int64, err error) {
	if sign == backward {
		if v, err = v.Neg(); err != nil {
			return 0, err
		}
	}
	return zone.AddInterval(timestamp, v)
}

func combineDateAndTime(_ *function.Call, date, timeOfDay int64) (int64, error) {
	if datetime.IsInfiniteDate(date) {
		return datetime.ConvertDateToTimestamp(date)
	}
	return datetime.CheckTimestamp(datetime.JoinTimestamp(date, timeOfDay))
}

func combineDateAndTimeTZ(call *function.Call, date int64, zoned types.Int128) (int64, error) {
	t := zoned.UnpackTimeTZ()
	return combineDateAndTime(call, date, t.TimeOfDay-t.Offset*datetime.Second)
}

func newAddTimeKernel(sign int64) function.Kernel {
	return function.MapBinary(func(timeOfDay int64, v types.Int128) int64 {
		return datetime.AddToTimeOfDay(timeOfDay, sign*(v.UnpackInterval().Micros%datetime.Day))
	})
}

func newAddTimeTZKernel(sign int64) function.Kernel {
	return function.MapBinary(func(zoned, v types.Int128) types.Int128 {
		t := zoned.UnpackTimeTZ()
		t.TimeOfDay = datetime.AddToTimeOfDay(t.TimeOfDay, sign*(v.UnpackInterval().Micros%datetime.Day))
		return types.PackTimeTZ(t)
	})
}

func liftIntervalOperator(f func(a, b datetime.Interval) (datetime.Interval, error)) function.Kernel {
	return function.LiftBinary(func(_ *function.Call, a, b types.Int128) (types.Int128, error) {
		return packIntervalResult(f(a.UnpackInterval(), b.UnpackInterval()))
	})
}

func liftIntervalScaling(f func(datetime.Interval, float64) (datetime.Interval, error)) function.Kernel {
	return function.LiftBinary(func(_ *function.Call, v types.Int128, factor float64) (types.Int128, error) {
		return packIntervalResult(f(v.UnpackInterval(), factor))
	})
}

func defineIntervalFunction(name string, f func(datetime.Interval) (datetime.Interval, error)) *function.Scalar {
	return function.DefineScalar(function.NewSignature(name, types.Interval, types.Interval), function.CanFail,
		function.LiftUnary(
			func(_ *function.Call, v types.Int128) (types.Int128, error) {
				return packIntervalResult(f(v.UnpackInterval()))
			}))
}

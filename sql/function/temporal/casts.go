package temporal

import (
	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	const implicit, assignment = function.Implicit, function.Assignment
	const readsSession, canFail = function.ReadsSession, function.CanFail
	registerCast(types.Date, types.Timestamp, implicit, canFail|function.Monotonic|function.Injective,
		castDateToTimestamp)
	registerCast(types.Date, types.TimestampTZ, implicit, readsSession|canFail|function.Monotonic,
		function.LiftUnary(castDateToTimestampTZ))
	registerCast(types.Timestamp, types.Date, assignment, function.Monotonic, castTimestampToDate)
	registerCast(types.Timestamp, types.Time, assignment, function.ReturnsNull, newTimeCastKernel(getUTCZone))
	registerCast(types.Timestamp, types.TimestampTZ, implicit, readsSession|canFail,
		function.LiftUnary(castTimestampToTimestampTZ))
	registerCast(types.TimestampTZ, types.Timestamp, assignment, readsSession|canFail, function.LiftUnary(
		func(call *function.Call, instant int64) (int64, error) {
			return convertToLocalTime(getSessionZone(call), instant)
		}))
	registerCast(types.TimestampTZ, types.Date, assignment, readsSession, castTimestampTZToDate)
	registerCast(types.TimestampTZ, types.Time, assignment, readsSession|function.ReturnsNull,
		newTimeCastKernel(getSessionZone))
	registerCast(types.TimestampTZ, types.TimeTZ, assignment, readsSession|function.ReturnsNull, function.LiftValues(
		func(call *function.Call, args []types.Value) (types.Value, error) {
			if datetime.IsInfiniteTimestamp(args[0].Int) {
				return types.Null, nil
			}
			return types.NewInt128Value(convertToTimeTZ(getSessionZone(call), args[0].Int)), nil
		}))
	registerCast(types.Time, types.Interval, implicit, function.Monotonic|function.Injective, function.MapUnary(
		func(timeOfDay int64) types.Int128 { return types.PackInterval(datetime.Interval{Micros: timeOfDay}) }))
	registerCast(types.Time, types.TimeTZ, implicit, readsSession|function.Injective,
		function.LiftUnary(castTimeToTimeTZ))
	registerCast(types.TimeTZ, types.Time, assignment, function.DefaultTraits,
		function.MapUnary(func(t types.Int128) int64 { return t.UnpackTimeTZ().TimeOfDay }))
	registerCast(types.Interval, types.Time, assignment, function.DefaultTraits, function.MapUnary(
		func(v types.Int128) int64 { return datetime.AddToTimeOfDay(0, v.UnpackInterval().Micros) }))
}

// registerCast registers a cast and the function named after its target type, as in date(now()).
func registerCast(from, to types.T, context function.CastContext, traits function.Traits, eval function.Kernel) {
	fn := function.DefineScalar(function.NewSignature(to.Name, to, from), traits, eval)
	function.Register(fn)
	function.RegisterCasts(&function.Cast{From: from, To: to, Context: context, Fn: fn})
}

func castDateToTimestamp(call *function.Call, args []*vector.Vector, out *vector.Vector) (err error) {
	results := vector.ResetValues[int64](out, call.Rows)
	for i, date := range args[0].Ints[:len(results)] {
		if date > datetime.DateNegInfinity && date < datetime.TimestampEnd {
			results[i] = date * datetime.Day
		} else if results[i], err = datetime.ConvertDateToTimestamp(date); err != nil {
			return err
		}
	}
	return nil
}

func castTimestampToDate(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	results := vector.ResetValues[int64](out, call.Rows)
	for i, timestamp := range args[0].Ints[:len(results)] {
		results[i] = datetime.ExtractDate(timestamp)
	}
	return nil
}

func castTimestampTZToDate(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	results := vector.ResetValues[int64](out, call.Rows)
	for i, local := range convertToLocalTimes(getSessionZone(call), args[0].Ints[:len(results)], results) {
		results[i] = datetime.ExtractDate(local)
	}
	return nil
}

// convertToLocalTimes returns the local times of instants in scratch, or instants itself if zone is UTC.
func convertToLocalTimes(zone *datetime.Zone, instants, scratch []int64) []int64 {
	if zone.IsUTC() {
		return instants
	}
	for i, instant := range instants {
		scratch[i] = zone.ToLocal(instant)
	}
	return scratch
}

func convertToLocalTime(zone *datetime.Zone, instant int64) (int64, error) {
	if datetime.IsInfiniteTimestamp(instant) {
		return instant, nil
	}
	return datetime.CheckTimestamp(zone.ToLocal(instant), nil)
}

func castTimestampToTimestampTZ(call *function.Call, local int64) (int64, error) {
	return getSessionZone(call).ToInstant(local)
}

func castDateToTimestampTZ(call *function.Call, date int64) (int64, error) {
	if datetime.IsInfiniteDate(date) {
		return datetime.ConvertDateToTimestamp(date)
	}
	return getSessionZone(call).MakeInstant(date, 0)
}

func newTimeCastKernel(zone zoneSource) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		results := vector.ResetValues[int64](out, call.Rows)
		for i, local := range convertToLocalTimes(zone(call), args[0].Ints[:len(results)], results) {
			_, results[i] = datetime.SplitTimestamp(local)
			if datetime.IsInfiniteTimestamp(local) {
				out.SetNull(i)
			}
		}
		return nil
	}
}

func convertToTimeTZ(zone *datetime.Zone, instant int64) types.Int128 {
	_, timeOfDay := datetime.SplitTimestamp(zone.ToLocal(instant))
	return types.PackTimeTZ(datetime.TimeTZ{TimeOfDay: timeOfDay, Offset: zone.FindOffset(instant)})
}

func castTimeToTimeTZ(call *function.Call, timeOfDay int64) (types.Int128, error) {
	return types.PackTimeTZ(datetime.TimeTZ{
		TimeOfDay: timeOfDay, Offset: getSessionZone(call).FindLocalOffset(getCurrentDate(call), timeOfDay),
	}), nil
}

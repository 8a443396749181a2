package temporal

import (
	"math"

	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	const canFail = function.CanFail
	integer, float := types.Int4, types.Float8
	argTypes := []types.T{integer, integer, integer, integer, integer, float, types.Text}
	names := []string{"year", "month", "mday", "hour", "min", "sec", "timezone"}
	function.Register(
		function.DefineScalar(function.NewSignature("make_date", types.Date, argTypes[:3]...).
			WithArgNames([]string{"year", "month", "day"}),
			canFail, function.LiftTernary(makeDate)),
		function.DefineScalar(function.NewSignature("make_time", types.Time, argTypes[3:6]...).
			WithArgNames(names[3:6]), canFail, function.LiftTernary(makeTime)),
		function.DefineScalar(function.NewSignature("make_timestamp", types.Timestamp, argTypes[:6]...).
			WithArgNames(names[:6]), canFail, newMakeTimestampKernel(getUTCZone)),
		function.DefineScalar(function.NewSignature("make_timestamptz", types.TimestampTZ, argTypes[:6]...).
			WithArgNames(names[:6]),
			canFail|function.ReadsSession, newMakeTimestampKernel(getSessionZone)),
		function.DefineScalar(function.NewSignature("make_timestamptz", types.TimestampTZ, argTypes...).
			WithArgNames(names), canFail, newMakeTimestampKernel(nil)),
		function.DefineScalar(function.NewSignature("make_interval", types.Interval, integer, integer, integer,
			integer, integer, integer, float).
			WithArgNames([]string{"years", "months", "weeks", "days", "hours", "mins", "secs"}, "0", "0", "0", "0",
				"0", "0", "0"), canFail, makeIntervals),
		function.DefineScalar(function.NewSignature("to_timestamp", types.TimestampTZ, float),
			canFail|function.Monotonic, function.LiftUnary(convertUnixSeconds)),
	)
}

// makeDate interprets a negative year as BC.
func makeDate(_ *function.Call, year, month, day int64) (int64, error) {
	c := datetime.CivilDate{Year: int(year), Month: int(month), Day: int(day)}
	if year < 0 {
		c.Year++
	}
	if year == 0 || !c.IsValid() {
		return 0, pgerr.New(pgerr.DatetimeFieldOverflow, "date field value out of range: %d-%02d-%02d",
			year, month, day)
	}
	date := c.ToDate()
	if !datetime.IsValidDate(date) {
		return 0, pgerr.New(pgerr.DatetimeFieldOverflow, "date out of range: %d-%02d-%02d", year, month, day)
	}
	return date, nil
}

func makeTime(_ *function.Call, hour, minute int64, seconds float64) (int64, error) {
	micros := math.RoundToEven(seconds * datetime.Second)
	timeOfDay := hour*datetime.Hour + minute*datetime.Minute + int64(micros)
	if uint64(hour) <= 24 && uint64(minute) < 60 && micros >= 0 && micros <= datetime.Minute &&
		timeOfDay <= datetime.Day {
		return timeOfDay, nil
	}
	return 0, pgerr.New(pgerr.DatetimeFieldOverflow, "time field value out of range: %d:%02d:%02g", hour,
		minute, seconds)
}

// newMakeTimestampKernel returns a kernel that gets the time zone from source, or from args[6] if source is nil.
func newMakeTimestampKernel(source zoneSource) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		for i := range vector.ResetValues[int64](out, call.Rows) {
			date, err := makeDate(call, args[0].Ints[i], args[1].Ints[i], args[2].Ints[i])
			if err != nil {
				return err
			}
			timeOfDay, err := makeTime(call, args[3].Ints[i], args[4].Ints[i], args[5].Floats[i])
			if err != nil {
				return err
			}
			var zone *datetime.Zone
			if source != nil {
				zone = source(call)
			} else if zone, err = function.MemoizeLast(call, args[6].Strs[i], parseOffsetOrZone); err != nil {
				return err
			}
			if out.Ints[i], err = zone.MakeInstant(date, timeOfDay); err != nil {
				return err
			}
		}
		return nil
	}
}

// parseOffsetOrZone interprets an offset such as +02 as east of Greenwich, unlike AT TIME ZONE, which uses the POSIX
// sign convention.
func parseOffsetOrZone(name string) (*datetime.Zone, error) {
	if name != "" && name[0] >= '0' && name[0] <= '9' {
		return nil, pgerr.New(pgerr.InvalidParameterValue,
			`invalid input syntax for type numeric time zone: "%s"`, name).
			WithHint("A numeric time zone starts with a sign.")
	}
	if offset, ok, err := datetime.ParseOffset(name); ok || err != nil {
		return new(datetime.NewFixedZone(offset)), err
	}
	zone, err := datetime.LookupZone(name)
	return &zone, err
}

func makeIntervals(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	for i := range vector.ResetValues[types.Int128](out, call.Rows) {
		v, err := datetime.MakeInterval(12*args[0].Ints[i]+args[1].Ints[i], 7*args[2].Ints[i]+args[3].Ints[i],
			args[4].Ints[i]*datetime.Hour+args[5].Ints[i]*datetime.Minute)
		micros := math.RoundToEven(args[6].Floats[i] * datetime.Second)
		if fits := math.Abs(micros) < math.MaxInt64; err != nil || !fits {
			return datetime.ErrIntervalRange
		}
		if out.Int128s[i], err = packIntervalResult(v.Add(datetime.Interval{Micros: int64(micros)})); err != nil {
			return err
		}
	}
	return nil
}

func convertUnixSeconds(_ *function.Call, seconds float64) (int64, error) {
	micros := math.RoundToEven((seconds - unixEpochOffset/datetime.Second) * datetime.Second)
	switch {
	case math.IsInf(seconds, 1):
		return datetime.TimestampInfinity, nil
	case math.IsInf(seconds, -1):
		return datetime.TimestampNegInfinity, nil
	case math.Abs(micros) < math.MaxInt64 && datetime.IsValidTimestamp(int64(micros)):
		return int64(micros), nil
	default:
		return 0, pgerr.New(pgerr.DatetimeFieldOverflow, `timestamp out of range: "%g"`, seconds)
	}
}

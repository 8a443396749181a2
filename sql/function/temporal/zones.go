package temporal

import (
	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	registerAtTimeZone(types.Text, lookupNamedZone)
	registerAtTimeZone(types.Interval, getFixedOffsetZone)

	zoned, interval := types.TimestampTZ, types.Interval
	for name, sign := range map[string]int64{"date_add": forward, "date_subtract": backward} {
		function.Register(
			function.DefineScalar(function.NewSignature(name, zoned, zoned, interval),
				function.CanFail|function.ReadsSession, newAddIntervalKernel(getSessionZone, sign)),
			function.DefineScalar(function.NewSignature(name, zoned, zoned, interval, types.Text), function.CanFail,
				function.LiftTernary(
					func(call *function.Call, instant int64, v types.Int128, name string) (int64, error) {
						zone, err := lookupNamedZone(call, name)
						if err != nil {
							return 0, err
						}
						return addInterval(zone, instant, v.UnpackInterval(), sign)
					})),
		)
	}
}

// registerAtTimeZone registers timezone(), which implements AT TIME ZONE, for a zone argument of type t.
func registerAtTimeZone[Z vector.Elem](t types.T, resolveZone func(*function.Call, Z) (*datetime.Zone, error)) {
	function.Register(
		function.DefineScalar(function.NewSignature("timezone", types.Timestamp, t, types.TimestampTZ),
			function.CanFail, newZoneConversionKernel(resolveZone,
				func(_ *function.Call, zone *datetime.Zone, instant int64) (int64, error) {
					return convertToLocalTime(zone, instant)
				})),
		function.DefineScalar(function.NewSignature("timezone", types.TimestampTZ, t, types.Timestamp),
			function.CanFail, newZoneConversionKernel(resolveZone,
				func(_ *function.Call, zone *datetime.Zone, local int64) (int64, error) {
					return zone.ToInstant(local)
				})),
		function.DefineScalar(function.NewSignature("timezone", types.TimeTZ, t, types.TimeTZ),
			function.CanFail|function.ReadsSession, newZoneConversionKernel(resolveZone, convertTimeTZToZone)),
	)
}

func newZoneConversionKernel[Z, V vector.Elem](resolveZone func(*function.Call, Z) (*datetime.Zone, error),
	convert func(*function.Call, *datetime.Zone, V) (V, error),
) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) (err error) {
		var zone *datetime.Zone
		zones, values, results := vector.GetValues[Z](args[0]), vector.GetValues[V](args[1]),
			vector.ResetValues[V](out, call.Rows)
		for i := range results {
			if i == 0 || !args[0].Const {
				if zone, err = resolveZone(call, zones[i]); err != nil {
					return err
				}
			}
			if results[i], err = convert(call, zone, values[i]); err != nil {
				return err
			}
		}
		return nil
	}
}

func getFixedOffsetZone(call *function.Call, offset types.Int128) (*datetime.Zone, error) {
	return function.MemoizeLast(call, offset.UnpackInterval(), func(v datetime.Interval) (*datetime.Zone, error) {
		const limit = 7 * datetime.Day
		if v.Months != 0 || v.Days != 0 || v.Micros >= limit || v.Micros <= -limit {
			return nil, pgerr.New(pgerr.InvalidParameterValue,
				`interval time zone "%s" must not include months or days`,
				datetime.AppendInterval(nil, v, call.Env.IntervalStyle))
		}
		return new(datetime.NewFixedZone(v.Micros / datetime.Second)), nil
	})
}

// convertTimeTZToZone uses the offset of zone at the transaction start, because a timetz has no date.
func convertTimeTZToZone(call *function.Call, zone *datetime.Zone, zoned types.Int128) (types.Int128, error) {
	t, offset := zoned.UnpackTimeTZ(), zone.FindOffset(getTransactionStart(call))
	return types.PackTimeTZ(datetime.TimeTZ{
		TimeOfDay: datetime.AddToTimeOfDay(t.TimeOfDay, (offset-t.Offset)*datetime.Second), Offset: offset,
	}), nil
}

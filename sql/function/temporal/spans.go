package temporal

import (
	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	interval := types.Interval
	for _, kind := range timestampKinds {
		t := kind.t
		function.Register(
			function.DefineScalar(function.NewSignature("age", interval, t, t), kind.traits|function.CanFail,
				function.LiftBinary(
					func(call *function.Call, a, b int64) (types.Int128, error) {
						return packIntervalResult(kind.getZone(call).ComputeAge(a, b))
					})),
			function.DefineScalar(function.NewSignature("age", interval, t), function.ReadsSession|function.CanFail,
				function.LiftUnary(
					func(call *function.Call, timestamp int64) (types.Int128, error) {
						midnight, err := kind.getZone(call).MakeInstant(getCurrentDate(call), 0)
						if err != nil {
							return types.Int128{}, err
						}
						return packIntervalResult(kind.getZone(call).ComputeAge(midnight, timestamp))
					})),
			defineIsFinite(t, datetime.IsInfiniteTimestamp),
		)
		registerOverlaps(t, kind.traits|function.CanFail,
			func(call *function.Call, start int64, length datetime.Interval) (int64, error) {
				return kind.getZone(call).AddInterval(start, length)
			})
	}
	registerOverlaps(types.Time, function.DefaultTraits,
		func(_ *function.Call, start int64, length datetime.Interval) (int64, error) {
			return datetime.AddToTimeOfDay(start, length.Micros), nil
		})
	registerOverlaps(types.TimeTZ, function.DefaultTraits, nil)
	function.Register(
		defineIsFinite(types.Date, datetime.IsInfiniteDate),
		function.DefineScalar(function.NewSignature("isfinite", types.Bool, interval), function.DefaultTraits,
			func(call *function.Call, _ []*vector.Vector, out *vector.Vector) error {
				out.Fill(types.Bool, types.NewBoolValue(true), call.Rows)
				return nil
			}),
	)
}

func defineIsFinite(t types.T, isInfinite func(int64) bool) *function.Scalar {
	return function.DefineScalar(function.NewSignature("isfinite", types.Bool, t), function.DefaultTraits,
		function.MapUnary(func(v int64) int64 { return types.BoolToInt(!isInfinite(v)) }))
}

// registerOverlaps registers OVERLAPS for periods of t. If computeEnd is not nil, a period may also be specified as a
// start and an interval.
func registerOverlaps(
	t types.T, traits function.Traits, computeEnd func(*function.Call, int64, datetime.Interval) (int64, error),
) {
	eval := function.LiftValues(func(call *function.Call, args []types.Value) (_ types.Value, err error) {
		for _, end := range [...]int{1, 3} {
			if start := args[end-1]; call.Args[end].Is(types.Interval) {
				if args[end].Null = args[end].Null || start.Null; args[end].Null {
					continue
				}
				if args[end].Int, err = computeEnd(call, start.Int, args[end].Int128.UnpackInterval()); err != nil {
					return types.Null, err
				}
			}
		}
		return evalOverlaps(t, newPeriod(t, args[0], args[1]), newPeriod(t, args[2], args[3])), nil
	})
	const nullable = function.AcceptsNull | function.ReturnsNull
	function.Register(function.DefineScalar(function.NewSignature("overlaps", types.Bool, t, t, t, t), nullable, eval))
	if computeEnd != nil {
		for _, ends := range [][2]types.T{{t, types.Interval}, {types.Interval, t}, {types.Interval, types.Interval}} {
			function.Register(function.DefineScalar(function.NewSignature("overlaps", types.Bool, t, ends[0], t,
				ends[1]), nullable|traits, eval))
		}
	}
}

// period has start <= end. If exactly one endpoint is NULL, it is end.
type period struct{ start, end types.Value }

func newPeriod(t types.T, a, b types.Value) period {
	if a.Null || !b.Null && t.Compare(a, b) > 0 {
		return period{b, a}
	}
	return period{a, b}
}

func evalOverlaps(t types.T, a, b period) types.Value {
	if a.start.Null || b.start.Null {
		return types.Null
	}
	order := t.Compare(a.start, b.start)
	if order > 0 {
		a, b = b, a
	}
	switch {
	case order != 0 && !a.end.Null && t.Compare(b.start, a.end) < 0:
		return types.NewBoolValue(true)
	case a.end.Null || b.end.Null:
		return types.Null
	default:
		return types.NewBoolValue(order == 0)
	}
}

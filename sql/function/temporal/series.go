package temporal

import (
	"cmp"

	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	timestamp, timestampTZ, interval := types.Timestamp, types.TimestampTZ, types.Interval
	function.Register(
		newSeriesFunction(function.NewSignature("generate_series", timestamp, timestamp, timestamp, interval),
			function.Immutable),
		newSeriesFunction(function.NewSignature("generate_series", timestampTZ, timestampTZ, timestampTZ, interval),
			function.Stable),
		newSeriesFunction(function.NewSignature("generate_series", timestampTZ, timestampTZ, timestampTZ, interval,
			types.Text), function.Immutable),
	)
}

func newSeriesFunction(sig function.Signature, volatility function.Volatility) *function.SetReturning {
	return &function.SetReturning{
		Signature: sig, Strict: true, Volatility: volatility, Open: openSeries, AppendRows: appendSeriesRows,
	}
}

// timestampSeries adds step to the previous value, so a monthly series that starts on day 31 is clamped to day 28 from
// February onward.
type timestampSeries struct {
	zone       datetime.Zone
	next, last int64
	step       datetime.Interval
	direction  int
}

func openSeries(call *function.Call, args []types.Value) (_ function.Rows, err error) {
	s := &timestampSeries{next: args[0].Int, last: args[1].Int, step: args[2].Int128.UnpackInterval()}
	if s.direction = types.Interval.Compare(args[2], types.Value{}); s.direction == 0 {
		return nil, pgerr.New(pgerr.InvalidParameterValue, "step size cannot equal zero")
	}
	switch {
	case len(args) > 3:
		s.zone, err = datetime.LookupZone(args[3].Str)
	case call.Result.Is(types.TimestampTZ):
		s.zone = datetime.NewZone(call.Env.Zone)
	}
	return s, err
}

// appendSeriesRows handles an ascending series of at most one batch that has no time zone argument. It returns false
// for any other series.
func appendSeriesRows(call *function.Call, args []*vector.Vector, row int, list *function.RowList) (_ bool, err error) {
	const shortestDay, shortestMonth = 23 * datetime.Hour, 28 * datetime.Day
	next, last, step := args[0].Ints[row], args[1].Ints[row], args[2].Int128s[row].UnpackInterval()
	zone := &utc
	minStep := float64(step.Months)*shortestMonth + float64(step.Days)*shortestDay + float64(step.Micros)
	isAscending := step.Months >= 0 && step.Days >= 0 && step.Micros >= 0 && minStep > 0
	if len(args) > 3 || !isAscending || datetime.IsInfiniteTimestamp(next) ||
		float64(last)-float64(next) > minStep*vector.BatchSize {
		return false, nil
	}
	if call.Result.Is(types.TimestampTZ) {
		zone = getSessionZone(call)
	}
	for next <= last && err == nil {
		var outputRow int
		if outputRow, err = list.AddRows(call, 1); err == nil {
			list.Columns[0].Ints[outputRow] = next
			next, err = zone.AddInterval(next, step)
		}
	}
	return true, err
}

func (s *timestampSeries) NextItem(out []*vector.Vector) (n int, err error) {
	values := vector.ResetValues[int64](out[0], vector.BatchSize)
	for ; n < len(values) && cmp.Compare(s.next, s.last) != s.direction; n++ {
		values[n] = s.next
		if s.next, err = s.zone.AddInterval(s.next, s.step); err != nil {
			return 0, err
		}
	}
	out[0].Reset(vector.Int, n)
	return n, nil
}

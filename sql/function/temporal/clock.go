package temporal

import (
	"time"

	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	for _, name := range []string{"now", "transaction_timestamp", "current_timestamp"} {
		registerStableClock(name, types.TimestampTZ, func(call *function.Call) types.Value {
			return types.NewIntValue(getTransactionStart(call))
		})
	}
	registerStableClock("statement_timestamp", types.TimestampTZ, func(call *function.Call) types.Value {
		return types.NewIntValue(datetime.ConvertGoTime(call.Env.StatementStart))
	})
	registerStableClock("current_date", types.Date, func(call *function.Call) types.Value {
		return types.NewIntValue(getCurrentDate(call))
	})
	registerStableClock("localtimestamp", types.Timestamp, func(call *function.Call) types.Value {
		return types.NewIntValue(getLocalTimestamp(call))
	})
	registerStableClock("localtime", types.Time, func(call *function.Call) types.Value {
		_, timeOfDay := datetime.SplitTimestamp(getLocalTimestamp(call))
		return types.NewIntValue(timeOfDay)
	})
	registerStableClock("current_time", types.TimeTZ, func(call *function.Call) types.Value {
		return types.NewInt128Value(convertToTimeTZ(getSessionZone(call), getTransactionStart(call)))
	})

	registerVolatileClock("clock_timestamp", types.TimestampTZ, func(*function.Call) types.Value {
		return types.NewIntValue(datetime.ConvertGoTime(time.Now()))
	})
	registerVolatileClock("timeofday", types.Text, func(call *function.Call) types.Value {
		return types.NewStringValue(time.Now().In(call.Env.Zone).Format("Mon Jan 02 15:04:05.000000 2006 MST"))
	})
}

// registerStableClock registers a current-time function whose value is constant within a statement.
func registerStableClock(name string, t types.T, read func(*function.Call) types.Value) {
	function.Register(function.DefineScalar(function.NewSignature(name, t), function.ReadsSession,
		func(call *function.Call, _ []*vector.Vector, out *vector.Vector) error {
			out.Fill(t, read(call), call.Rows)
			return nil
		}))
}

func registerVolatileClock(name string, t types.T, read func(*function.Call) types.Value) {
	fn := function.DefineScalar(function.NewSignature(name, t), function.DefaultTraits, function.LiftValues(
		func(call *function.Call, _ []types.Value) (types.Value, error) { return read(call), nil }))
	fn.Volatility = function.Random
	function.Register(fn)
}

func getLocalTimestamp(call *function.Call) int64 {
	return getSessionZone(call).ToLocal(getTransactionStart(call))
}

func getCurrentDate(call *function.Call) int64 { return datetime.ExtractDate(getLocalTimestamp(call)) }

// Package temporal implements the functions, operators and casts of dates, times and intervals. Calendar arithmetic is
// in package datetime.
//
// Most operations are parameterized by a [datetime.Zone]: UTC for timestamp, and the session time zone or a named one
// for timestamptz. Start with operators.go, then extract.go.
package temporal

import (
	"time"

	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// zoneSource returns the time zone in which call interprets its timestamps.
type zoneSource func(call *function.Call) *datetime.Zone

// utc is safe for concurrent use, because a Zone without transitions caches no state.
var utc datetime.Zone

func getUTCZone(*function.Call) *datetime.Zone { return &utc }

func getSessionZone(call *function.Call) *datetime.Zone {
	zone, _ := function.MemoizeLast(call, call.Env.Zone, func(location *time.Location) (*datetime.Zone, error) {
		return new(datetime.NewZone(location)), nil
	})
	return zone
}

func lookupNamedZone(call *function.Call, name string) (*datetime.Zone, error) {
	return function.MemoizeLast(call, name, func(name string) (*datetime.Zone, error) {
		zone, err := datetime.LookupZone(name)
		return &zone, err
	})
}

// timestampKind is timestamp or timestamptz.
type timestampKind struct {
	t       types.T
	getZone zoneSource
	traits  function.Traits
}

var timestampKinds = []timestampKind{
	{types.Timestamp, getUTCZone, function.DefaultTraits},
	{types.TimestampTZ, getSessionZone, function.ReadsSession},
}

func packIntervalResult(v datetime.Interval, err error) (types.Int128, error) {
	return types.PackInterval(v), err
}

func getTransactionStart(call *function.Call) int64 {
	return datetime.ConvertGoTime(call.Env.TransactionStart)
}

package system

import (
	_ "embed"
	"strings"
	"time"

	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/types"
)

// zoneNames lists the zones of the IANA database, which package time can load but not enumerate.
//
//go:embed time_zones.txt
var zoneNames string

// ListZoneNames lists the names of the IANA time zones.
func ListZoneNames() []string { return strings.Fields(zoneNames) }

type zoneRow struct {
	Name, Abbrev string
	UTCOffset    types.Value
	IsDST        bool
}

func makeOffsetInterval(seconds int64) types.Value {
	return types.NewInt128Value(types.PackInterval(datetime.Interval{Micros: seconds * datetime.Second}))
}

func buildZoneRows(Host) (rows []zoneRow, err error) {
	now := time.Now()
	for name := range strings.FieldsSeq(zoneNames) {
		if location, err := datetime.ParseTimeZone(name); err == nil { // the host's tzdata may be older than zoneNames
			localTime := now.In(location)
			abbreviation, offset := localTime.Zone()
			rows = append(rows, zoneRow{name, abbreviation, makeOffsetInterval(int64(offset)), localTime.IsDST()})
		}
	}
	return rows, nil
}

func buildZoneAbbreviationRows(Host) (rows []zoneRow, err error) {
	now := datetime.ConvertGoTime(time.Now())
	for name, isDST := range datetime.IterateAbbreviations {
		zone, err := datetime.LookupZone(name)
		if err != nil {
			return nil, err
		}
		rows = append(rows, zoneRow{
			Abbrev: strings.ToUpper(name), UTCOffset: makeOffsetInterval(zone.FindOffset(now)), IsDST: isDST,
		})
	}
	return rows, nil
}

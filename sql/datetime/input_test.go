package datetime

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/coppicedb/coppice/sql/pgerr"
)

var (
	dateStyles     = []DateStyle{"ISO, MDY", "SQL, MDY", "SQL, DMY", "German, DMY", "Postgres, MDY", "Postgres, DMY"}
	intervalStyles = []string{IntervalPostgres, IntervalVerbose, IntervalStandard, IntervalISO}
)

func newTestSettings(t testing.TB, zone string, style DateStyle) Settings {
	t.Helper()
	location, err := ParseTimeZone(zone)
	if err != nil {
		t.Fatal(err)
	}
	return Settings{Zone: location, DateStyle: style, Now: time.Unix(1.7e9, 0)}
}

func TestTimestampRoundTripInEveryStyle(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for _, style := range dateStyles {
		settings := newTestSettings(t, "America/Los_Angeles", style)
		zone := NewZone(settings.Zone)
		for range 3000 {
			timestamp := JulianEpoch*Day + r.Int64N(-2*JulianEpoch*Day)
			text := string(AppendTimestamp(nil, timestamp, nil, style))
			if got, err := ParseTimestamp(text, settings); got != timestamp || err != nil {
				t.Fatalf("%s: %s parses as %d, %v; expected %d", style, text, got, err, timestamp)
			}
			text = string(AppendDate(nil, ExtractDate(timestamp), style))
			if got, err := ParseDate(text, settings); got != ExtractDate(timestamp) || err != nil {
				t.Fatalf("%s: %s parses as %d, %v", style, text, got, err)
			}
			instant := r.Int64N(2e15) - 1e15
			text = string(AppendTimestamp(nil, instant, &zone, style))
			if got, err := ParseTimestampTZ(text, settings); got != instant || err != nil {
				t.Fatalf("%s: %s parses as %d, %v; expected %d", style, text, got, err, instant)
			}
		}
	}
}

func TestIntervalRoundTripInEveryStyle(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	randomComponent := func(limit int64) int64 { return (r.Int64N(2*limit) - limit) * r.Int64N(2) }
	for range 5000 {
		v := Interval{int32(randomComponent(100)), int32(randomComponent(100)), randomComponent(3 * Day)}
		for _, style := range intervalStyles {
			text := string(AppendInterval(nil, v, style))
			if got, err := ParseInterval(text, AllFields, style); got != v || err != nil {
				t.Fatalf("%s: %s parses as %v, %v; expected %v", style, text, got, err, v)
			}
		}
	}
}

func TestParseDateStylePreservesOmittedComponent(t *testing.T) {
	for value, expected := range map[string]string{
		"iso": "ISO, YMD", "dmy": "SQL, DMY", "german": "German, DMY", "US, German": "German, MDY",
		"iso, sql": "", "x": "",
	} {
		if got, err := ParseDateStyle(value, "SQL, YMD"); got != expected || (err != nil) != (expected == "") {
			t.Errorf("%s: got %q, %v; expected %q", value, got, err, expected)
		}
	}
}

func checkDataError(t *testing.T, err error) {
	t.Helper()
	if pgerr.ConvertError(err).Code.Class() != "22" {
		t.Fatalf("got %v, expected SQLSTATE class 22", err)
	}
}

// FuzzTimestamp also compares the ISO 8601 fast path with the general parser, which a leading space forces.
func FuzzTimestamp(f *testing.F) {
	for _, seed := range []string{
		"2024-02-29 12:30:45.5+05:30", "2024-02-29T12:30:45Z", "Jan 8, 99 4:05 pm PST BC", "J2451187.5",
		"19990108T040506-08", "1999.008 msk",
	} {
		f.Add(seed)
	}
	settings := newTestSettings(f, "Europe/Berlin", ISODateStyle)
	f.Fuzz(func(t *testing.T, text string) {
		if zoned, err := ParseTimeTZ(text, settings); err == nil && (zoned.TimeOfDay < 0 || zoned.TimeOfDay > Day) {
			t.Fatalf("time %d", zoned.TimeOfDay)
		}
		got, err := ParseTimestampTZ(text, settings)
		general, generalErr := ParseTimestampTZ(" "+text, settings)
		switch {
		case (err == nil) != (generalErr == nil) || got != general:
			t.Fatalf("parsed as %d, %v, but with a leading space as %d, %v", got, err, general, generalErr)
		case err != nil:
			checkDataError(t, err)
		case !IsValidTimestamp(got) && !IsInfiniteTimestamp(got):
			t.Fatalf("%d is out of range", got)
		}
	})
}

func FuzzInterval(f *testing.F) {
	for _, seed := range []string{
		"1 year -2 mons 3.5 days 04:05:06.7 ago", "-1-2 +3 4:05", "P1Y2M3DT4H5M6.5S", "P0001-02-03T04:05:06",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v, err := ParseInterval(text, AllFields, IntervalPostgres)
		if err != nil {
			checkDataError(t, err)
			return
		}
		printed := string(AppendInterval(nil, v, IntervalISO))
		if reparsed, err := ParseInterval(printed, AllFields, IntervalISO); reparsed != v || err != nil {
			t.Fatalf("%v formats as %s, which parses as %v, %v", v, printed, reparsed, err)
		}
	})
}

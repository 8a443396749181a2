package datetime

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestCalendarMatchesPackageTime(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for i := range int64(200_000) {
		date := i - 100_000
		if i%2 == 0 {
			date = JulianEpoch + r.Int64N(dateEnd-JulianEpoch)
		}
		expected := time.Unix((date-UnixEpoch)*secondsPerDay, 0).UTC()
		c := ConvertToCivilDate(date)
		if c != (CivilDate{expected.Year(), int(expected.Month()), expected.Day()}) || c.ToDate() != date ||
			!c.IsValid() || ExtractYear(date) != c.Year {
			t.Fatalf("date %d converts to %v and back to %d, expected %v", date, c, c.ToDate(), expected)
		}
		year, week := ExtractISOWeek(date)
		expectedYear, expectedWeek := expected.ISOWeek()
		if year != expectedYear || week != expectedWeek || ExtractWeekday(date) != int(expected.Weekday()) ||
			ExtractDayOfYear(date) != expected.YearDay() {
			t.Fatalf("%v: week %d of %d, weekday %d, day %d of the year", expected, week, year, ExtractWeekday(date),
				ExtractDayOfYear(date))
		}
		if last := expected.AddDate(0, 0, 1).Day() == 1; last != (c.Day == CountDaysInMonth(c.Year, c.Month)) {
			t.Fatalf("%v: the month has %d days", expected, CountDaysInMonth(c.Year, c.Month))
		}
	}
}

func TestCachedOffsetsMatchLocation(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for _, name := range []string{
		"America/New_York", "Australia/Lord_Howe", "Africa/Casablanca", "CET-1CEST,M3.5.0,M10.5.0/3",
	} {
		location, err := ParseTimeZone(name)
		if err != nil {
			t.Fatal(err)
		}
		zone := NewZone(location)
		for range 50_000 {
			goTime := time.Unix(r.Int64N(8e9)-3e9, 0).In(location)
			_, expected := goTime.Zone()
			if got := zone.FindOffset(ConvertGoTime(goTime)); got != int64(expected) {
				t.Fatalf("%s at %v: got offset %d, expected %d", name, goTime, got, expected)
			}
			local := zone.ToLocal(ConvertGoTime(goTime))
			if instant, err := zone.ToInstant(local); err != nil || zone.ToLocal(instant) != local ||
				instant < ConvertGoTime(goTime) {
				t.Fatalf("%s at %v: local time converts to instant %d, %v", name, goTime, instant, err)
			}
		}
	}
}

func TestZoneNamesIgnoreCase(t *testing.T) {
	for input, expected := range map[string]string{
		"america/new_york": "America/New_York", "AMERICA/PORT-AU-PRINCE": "America/Port-au-Prince",
		"etc/gmt+5":          "Etc/GMT+5",
		"antarctica/mcmurdo": "Antarctica/McMurdo", "us/eastern": "US/Eastern", "est5edt": "EST5EDT", "utc": "UTC",
		"-7": "<-07>+07", "5.5": "<+05:30>-05:30", "interval '-08:00'": "<-08>+08", "foo3": "FOO3",
	} {
		if got, err := ParseTimeZone(input); err != nil || got.String() != expected {
			t.Errorf("%s: got %v, %v; expected %s", input, got, err, expected)
		}
	}
	for _, input := range []string{"", "Local", "Mars/Olympus", "../zoneinfo/UTC", "America", "nan", "1000", "foo999"} {
		if got, err := ParseTimeZone(input); err == nil {
			t.Errorf("%q was accepted as %v", input, got)
		}
	}
}

func TestAbbreviationLocationsLoad(t *testing.T) {
	for name, a := range getAbbreviations() {
		if a.locationName != "" && a.loadZone().location == nil {
			t.Errorf("abbreviation %s: location %s was not found", name, a.locationName)
		}
	}
}

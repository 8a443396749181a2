package datetime

import (
	"math"
	"time"
)

// Zone converts between UTC instants and local times. It caches offset periods for fast conversion of many values, and
// is not safe for concurrent use. The zero Zone is UTC.
type Zone struct {
	// location is nil for a fixed offset.
	location *time.Location
	// abbreviation, if set, selects the historical offset of that abbreviation instead of the location's effective
	// offset.
	abbreviation string
	lastPeriod   offsetPeriod
	// periodCache is a direct-mapped cache indexed by time bucket. It is allocated after periodCacheMissThreshold
	// misses of lastPeriod.
	periodCache *[periodCacheSize]offsetPeriod
	missCount   int
}

// offsetPeriod is a half-open range of Unix seconds with a constant UTC offset.
type offsetPeriod struct {
	start, end int64
	offset     int64
}

const (
	periodCacheSize = 1024
	// A cache slot covers 2^20 seconds, about twelve days, so few slots contain an offset transition.
	periodCacheShift         = 20
	periodCacheMissThreshold = 8
)

func (p *offsetPeriod) containsSecond(second int64) bool { return p.start <= second && second < p.end }

// NewZone returns the Zone for location.
func NewZone(location *time.Location) Zone {
	if location == time.UTC {
		return Zone{}
	}
	return Zone{location: location}
}

// HasLocation reports whether z, which may be nil, is equivalent to NewZone(location).
func (z *Zone) HasLocation(location *time.Location) bool {
	return z != nil && (z.location == location || z.location == nil && location == time.UTC)
}

// NewFixedZone returns the zone with a constant offset in seconds east of UTC.
func NewFixedZone(offset int64) Zone { return Zone{lastPeriod: offsetPeriod{offset: offset}} }

// IsUTC reports whether local times and instants are the same.
func (z *Zone) IsUTC() bool { return z.location == nil && z.lastPeriod.offset == 0 }

// FindOffset returns the offset at a finite instant.
func (z *Zone) FindOffset(instant int64) int64 {
	if z.location == nil {
		return z.lastPeriod.offset
	}
	if z.abbreviation != "" {
		return z.findAbbreviationOffset(computeUnixSeconds(instant))
	}
	return z.lookupOffset(computeUnixSeconds(instant))
}

// FindAbbreviation returns the abbreviation in use at a finite instant.
func (z *Zone) FindAbbreviation(instant int64) string {
	if z.location == nil {
		return "UTC"
	}
	name, _ := time.Unix(computeUnixSeconds(instant), 0).In(z.location).Zone()
	return name
}

// FindLocalOffset returns the UTC offset for a local date and timeOfDay. For a time in a DST gap it is the offset
// before the transition, and for an ambiguous time the offset after it.
func (z *Zone) FindLocalOffset(date, timeOfDay int64) int64 {
	if z.location == nil {
		return z.lastPeriod.offset
	}
	local := (date-UnixEpoch)*secondsPerDay + timeOfDay/Second
	offset := z.lookupOffset(local + secondsPerDay)
	if z.lookupOffset(local-offset) != offset {
		offset = z.lookupOffset(local - secondsPerDay)
	}
	if z.abbreviation != "" {
		return z.findAbbreviationOffset(local - offset)
	}
	return offset
}

// ToLocal converts instant to local time. The result may be out of the timestamp range by up to the offset.
func (z *Zone) ToLocal(instant int64) int64 {
	if IsInfiniteTimestamp(instant) || z.IsUTC() {
		return instant
	}
	return instant + z.FindOffset(instant)*Second
}

// ToInstant returns the instant of a local time.
func (z *Zone) ToInstant(local int64) (int64, error) {
	if IsInfiniteTimestamp(local) {
		return local, nil
	}
	return CheckTimestamp(local-z.FindLocalOffset(SplitTimestamp(local))*Second, nil)
}

// MakeInstant returns the instant of a local date and time.
func (z *Zone) MakeInstant(date, timeOfDay int64) (int64, error) {
	if z.IsUTC() && date >= JulianEpoch && date < TimestampEnd && uint64(timeOfDay) < Day {
		return date*Day + timeOfDay, nil
	}
	local, err := JoinTimestamp(date, timeOfDay)
	if err != nil || IsInfiniteTimestamp(local) {
		return 0, ErrTimestampRange
	}
	return z.ToInstant(local)
}

func computeUnixSeconds(instant int64) int64 {
	return DivideFloor(instant, Second) - UnixEpoch*secondsPerDay
}

func (z *Zone) lookupOffset(second int64) int64 {
	if z.periodCache == nil {
		if !z.lastPeriod.containsSecond(second) {
			z.lastPeriod = z.findPeriod(second)
			if z.missCount++; z.missCount == periodCacheMissThreshold {
				z.periodCache = new([periodCacheSize]offsetPeriod)
			}
		}
		return z.lastPeriod.offset
	}
	slot := &z.periodCache[uint64(second>>periodCacheShift)%periodCacheSize]
	if !slot.containsSecond(second) {
		*slot = z.findPeriod(second)
	}
	return slot.offset
}

func (z *Zone) findPeriod(second int64) offsetPeriod {
	t := time.Unix(second, 0).In(z.location)
	_, offset := t.Zone()
	p := offsetPeriod{math.MinInt64, math.MaxInt64, int64(offset)}
	from, until := t.ZoneBounds()
	if !from.IsZero() {
		p.start = from.Unix()
	}
	if !until.IsZero() {
		p.end = until.Unix()
	}
	return p
}

// isConstant reports whether z has no offset transitions.
func (z *Zone) isConstant() bool {
	if z.location == nil {
		return true
	}
	p := z.findPeriod(0)
	return p.start < math.MinInt32 && p.end == math.MaxInt64
}

// findAbbreviationOffset returns the latest offset of z.abbreviation at or before second, or else its earliest offset.
// If the location never uses the abbreviation, it returns the location's offset at second.
func (z *Zone) findAbbreviationOffset(second int64) int64 {
	// After 2038 the transitions only recur, so the search stops there.
	const searchLimit = math.MaxInt32
	result, found := z.lookupOffset(second), false
	for periodStart := int64(math.MinInt64 / 4); periodStart < searchLimit && (periodStart <= second || !found); {
		if name, offset := time.Unix(periodStart, 0).In(z.location).Zone(); name == z.abbreviation {
			result, found = int64(offset), true
		}
		periodStart = max(z.findPeriod(periodStart).end, periodStart+secondsPerDay)
	}
	return result
}

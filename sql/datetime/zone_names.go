package datetime

import (
	"encoding/binary"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // so that zones work on a host that has none installed

	"github.com/coppicedb/coppice/sql/pgerr"
)

// maxZoneHours bounds the offset of a numeric or POSIX time zone specification.
const maxZoneHours = 7 * 24

// ParseTimeZone parses a value of the TimeZone setting: a case-insensitive IANA name, a POSIX specification, hours east
// of UTC, or INTERVAL '…'. The location's String is the output of SHOW.
func ParseTimeZone(value string) (*time.Location, error) {
	if seconds, ok := parseOffsetSetting(value); ok && math.Abs(seconds) < maxZoneHours*3600 {
		offset := int64(seconds)
		east, west := string(AppendOffset(nil, offset)), string(AppendOffset(nil, -offset))
		if offset == 0 {
			west = "-00"
		}
		return makeLocation("<"+east+">"+west, east, offset, "")
	}
	if location := findLocation(value); location != nil {
		return location, nil
	}
	return nil, pgerr.New(pgerr.InvalidParameterValue, `invalid value for parameter "TimeZone": "%s"`, value)
}

func parseOffsetSetting(value string) (seconds float64, ok bool) {
	if text, ok := strings.CutPrefix(strings.ToLower(value), "interval"); ok {
		span, err := ParseInterval(strings.Trim(text, " '"), AllFields, "")
		return float64(span.Micros / Second), err == nil && span.Months == 0 && span.Days == 0
	}
	hours, err := strconv.ParseFloat(value, 64)
	return hours * 3600, err == nil
}

// LookupZone resolves name as an abbreviation, IANA name or POSIX specification, as AT TIME ZONE does.
func LookupZone(name string) (Zone, error) {
	if a, ok := getAbbreviations()[strings.ToLower(name)]; ok {
		return a.loadZone(), nil
	}
	if location := findLocation(name); location != nil {
		return NewZone(location), nil
	}
	return Zone{}, newUnknownZoneError(name)
}

func newUnknownZoneError(name string) error {
	return pgerr.New(pgerr.InvalidParameterValue, `time zone "%s" not recognized`, name)
}

// locationCache maps lower-case IANA names to locations. It needs no eviction, because there are only a few hundred
// zones.
var locationCache sync.Map

// findLocation returns nil if name is neither an IANA zone nor a POSIX specification.
func findLocation(name string) *time.Location {
	lower := strings.ToLower(name)
	if cached, ok := locationCache.Load(lower); ok {
		return cached.(*time.Location)
	}
	if ianaNamePattern().MatchString(lower) && !strings.HasPrefix(lower, "local") {
		if location, err := time.LoadLocation(restoreIANACase(lower)); err == nil {
			locationCache.Store(lower, location)
			return location
		}
	}
	return parsePOSIXLocation(strings.ToUpper(name))
}

var (
	ianaNamePattern = compileLazily(`^[a-z][a-z0-9_+-]{0,30}(/[a-z][a-z0-9_+-]{0,30}){0,2}$`)
	ianaWordPattern = compileLazily(`[a-z]+`)

	// posixZonePattern captures the standard name and offset, the daylight name and offset, and the transition dates.
	posixZonePattern = compileLazily(`^(<[^>]*>|[^-+,0-9<]*)(` + posixOffset + `)(?:(<[^>]+>|[^-+,0-9<>:]+)(` +
		posixOffset + `)?` +
		`((?:,(?:J?\d{1,3}|M\d\d?\.[1-5]\.[0-6])(?:/` + posixOffset + `)?){2})?)?$`)
)

const posixOffset = `[-+]?\d{1,3}(?::[0-5]?\d){0,2}`

// compileLazily defers the compilation of pattern from process startup to first use.
func compileLazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// irregularWords lists the words of IANA names that are not simply capitalised.
const irregularWords = "ACT au BajaNorte BajaSur CDT CET CHAT ComodRivadavia CST DeNoronha DumontDUrville EasterIsland " +
	"EDT EET es EST GB GMT HST IN LHI McMurdo MDT MET MST NSW NZ of PDT PRC PST ROC ROK SU UCT US UTC WET"

// restoreIANACase restores the canonical case of the zone name lower, because time.LoadLocation is case-sensitive.
func restoreIANACase(lower string) string {
	return ianaWordPattern().ReplaceAllStringFunc(lower, func(word string) string {
		for irregular := range strings.FieldsSeq(irregularWords) {
			if strings.EqualFold(irregular, word) {
				return irregular
			}
		}
		return strings.ToUpper(word[:1]) + word[1:]
	})
}

// parsePOSIXLocation parses a spec such as CET-1CEST,M3.5.0,M10.5.0/3, whose offsets are positive west of UTC.
func parsePOSIXLocation(spec string) *time.Location {
	const maxSpecLength = 255
	parts := posixZonePattern().FindStringSubmatch(spec)
	if parts == nil || len(spec) > maxSpecLength {
		return nil
	}
	standard, daylight, transitions := strings.Trim(parts[1], "<>"), strings.Trim(parts[3], "<>"), parts[5]
	west := parsePOSIXOffset(parts[2])
	if max(west, -west) >= maxZoneHours*3600 {
		return nil
	}
	recurring := ""
	if daylight != "" {
		recurring = "<" + standard + ">" + parts[2] + "<" + daylight + ">" + parts[4] + transitions
	}
	location, err := makeLocation(spec, standard, -west, recurring)
	if err != nil {
		return nil
	}
	return location
}

func parsePOSIXOffset(offset string) int64 {
	seconds, unit := int64(0), int64(3600)
	for part := range strings.SplitSeq(strings.TrimLeft(offset, "+-"), ":") {
		n, _, _ := parseLeadingInt(part)
		seconds, unit = seconds+n*unit, unit/60
	}
	if offset[0] == '-' {
		return -seconds
	}
	return seconds
}

// makeLocation builds a TZif file (RFC 8536) with one offset and an optional recurring transition specification.
// Package time has no other API for a POSIX specification, or for a name that differs from the abbreviation.
func makeLocation(name, abbreviation string, offset int64, recurring string) (*time.Location, error) {
	appendHeader := func(dst []byte, types, characters int) []byte {
		const reservedAndZeroCounts = 15 + 4*4
		dst = append(append(dst, "TZif2"...), make([]byte, reservedAndZeroCounts)...)
		return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(dst, uint32(types)), uint32(characters))
	}
	file := appendHeader(appendHeader(nil, 0, 0), 1, len(abbreviation)+1)
	file = append(binary.BigEndian.AppendUint32(file, uint32(offset)), 0, 0)
	file = append(file, abbreviation+"\x00\n"+recurring+"\n"...)
	return time.LoadLocationFromTZData(name, file)
}

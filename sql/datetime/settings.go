package datetime

import (
	"cmp"
	"strings"
	"time"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// Settings is the session state that input and output depend on.
type Settings struct {
	Zone      *time.Location
	DateStyle DateStyle
	// Now is the reference time for the inputs "now" and "today".
	Now time.Time
}

// DateStyle is the canonical value of the setting: an output style and a field order, as in "ISO, MDY".
type DateStyle string

// The output styles, by their first letter.
const (
	styleISO      = 'I'
	stylePostgres = 'P'
	styleSQL      = 'S'
	styleGerman   = 'G'
)

func (s DateStyle) outputStyle() byte { return s[0] }
func (s DateStyle) isDayFirst() bool  { return s[len(s)-3] == 'D' }
func (s DateStyle) isYearFirst() bool { return s[len(s)-3] == 'Y' }

// ParseDateStyle returns the canonical spelling of value, a new DateStyle setting. A component that value omits is
// taken from current, which must be canonical.
func ParseDateStyle(value, current string) (string, error) {
	invalid := pgerr.New(pgerr.InvalidParameterValue, `invalid value for parameter "DateStyle": "%s"`, value)
	oldOutput, oldOrder, _ := strings.Cut(current, ", ")
	var output, order string
	for word := range strings.SplitSeq(value, ",") {
		word = strings.ToLower(strings.Trim(word, ` "`))
		var canonical string
		component := &order
		switch {
		case word == "iso", word == "sql":
			component, canonical = &output, strings.ToUpper(word)
		case strings.HasPrefix(word, "postgres"):
			component, canonical = &output, "Postgres"
		case word == "german":
			component, canonical = &output, "German"
			oldOrder = "DMY"
		case word == "ymd":
			canonical = "YMD"
		case word == "dmy", strings.HasPrefix(word, "euro"):
			canonical = "DMY"
		case word == "mdy", word == "us", strings.HasPrefix(word, "noneuro"):
			canonical = "MDY"
		case word == "default":
			oldOutput, oldOrder = "ISO", "MDY"
			continue
		default:
			return "", invalid.WithDetail(`Unrecognized key word: "%s".`, word)
		}
		if *component != "" && *component != canonical {
			return "", invalid.WithDetail(`Conflicting "datestyle" specifications.`)
		}
		*component = canonical
	}
	return cmp.Or(output, oldOutput) + ", " + cmp.Or(order, oldOrder), nil
}

// The values of IntervalStyle.
const (
	IntervalPostgres = "postgres"
	IntervalVerbose  = "postgres_verbose"
	IntervalStandard = "sql_standard"
	IntervalISO      = "iso_8601"
)

// Package settings holds the run-time parameters that SET changes and SHOW prints.
//
// A [Definition] specifies the valid values of a parameter. [Values] is an immutable assignment of all parameters, so a
// transaction saves and restores its settings by copying a small [State] struct. Start with [State] in state.go.
package settings

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// Kind is the type of a parameter's value, as in pg_settings.vartype.
type Kind string

// Parameter types.
const (
	Bool    Kind = "bool"
	Integer Kind = "integer"
	Real    Kind = "real"
	Enum    Kind = "enum"
	String  Kind = "string"
)

// Context determines when and by which roles a parameter can be changed, as in pg_settings.context.
type Context string

// Parameter contexts.
const (
	User      Context = "user"
	Superuser Context = "superuser"
	// Startup parameters can be set only at server start.
	Startup Context = "postmaster"
	// Internal parameters describe the server, and never change.
	Internal Context = "internal"
)

// Definition describes one parameter.
type Definition struct {
	Name, Default, Description string
	Kind                       Kind
	Context                    Context
	// Unit is the implicit unit of a value without a unit suffix.
	Unit     string
	Min, Max float64
	Options  []string
	// Reported parameters are sent to the client whenever they change.
	Reported bool
	// List is set if SET accepts several values, and QuotedList if each is an identifier.
	List, QuotedList bool
	// Identity marks the parameters for the session's user and role. RESET ALL and pg_settings exclude them.
	Identity bool

	// check validates a value of the correct Kind and returns its canonical representation.
	check func(value, current string) (string, error)
	// apply copies a canonical value to the typed field that holds it.
	apply func(v *Values, value string)
}

func (d *Definition) newInvalidValueError(value string) *pgerr.Error {
	return pgerr.New(pgerr.InvalidParameterValue, `invalid value for parameter "%s": "%s"`, d.Name, value)
}

// canonicalizeValue validates value and returns its stored representation: numbers in d.Unit, keywords in their
// canonical case.
func (d *Definition) canonicalizeValue(value, current string) (string, error) {
	var err error
	switch d.Kind {
	case Bool:
		on, ok := ParseBool(value)
		if !ok {
			return "", pgerr.New(pgerr.InvalidParameterValue, `parameter "%s" requires a Boolean value`, d.Name)
		}
		value = formatBool(on)
	case Integer, Real:
		value, err = d.canonicalizeNumber(value)
	case Enum:
		value, err = d.canonicalizeEnum(value)
	}
	if err != nil || d.check == nil {
		return value, err
	}
	return d.check(value, current)
}

// ParseBool parses on, off, true, false, yes, no, 1, 0 or an unambiguous prefix of one.
func ParseBool(text string) (on, ok bool) {
	text = strings.ToLower(text)
	matchesPrefix := func(word string) bool { return strings.HasPrefix(word, text) }
	on = slices.ContainsFunc([]string{"on", "true", "yes", "1"}, matchesPrefix)
	off := slices.ContainsFunc([]string{"off", "false", "no", "0"}, matchesPrefix)
	return on, on != off
}

func formatBool(on bool) string {
	if on {
		return "on"
	}
	return "off"
}

func (d *Definition) canonicalizeEnum(value string) (string, error) {
	word := strings.ToLower(value)
	if on, ok := ParseBool(word); ok && slices.Contains(d.Options, "on") {
		word = formatBool(on)
	}
	if !slices.Contains(d.Options, word) {
		return "", d.newInvalidValueError(value).WithHint("Available values: %s.", strings.Join(d.Options, ", "))
	}
	return word, nil
}

func (d *Definition) canonicalizeNumber(value string) (string, error) {
	n, ok := parseQuantity(value, d.Unit)
	if d.Kind == Integer {
		n = math.RoundToEven(n)
		ok = ok && math.Abs(n) <= math.MaxInt32
	}
	if !ok {
		return "", d.newInvalidValueError(value)
	}
	if n < d.Min || n > d.Max {
		return "", pgerr.New(pgerr.InvalidParameterValue, `%s is outside the valid range for parameter "%s" (%s .. %s)`,
			strings.TrimSpace(d.FormatNumber(n)+" "+d.Unit), d.Name, d.FormatNumber(d.Min), d.FormatNumber(d.Max))
	}
	return d.FormatNumber(n), nil
}

// FormatNumber formats n as an integer or a real number, according to d.Kind.
func (d *Definition) FormatNumber(n float64) string {
	if d.Kind == Integer {
		return strconv.FormatInt(int64(n), 10)
	}
	return strconv.FormatFloat(n, 'g', 6, 64)
}

// formatForShow returns the SHOW output for a stored value.
func (d *Definition) formatForShow(value string) string {
	if n, err := strconv.ParseInt(value, 10, 64); err == nil && n > 0 && d.Unit != "" {
		return formatQuantity(n, d.Unit)
	}
	return value
}

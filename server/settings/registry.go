package settings

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/coppicedb/coppice/sql/pgerr"
)

var getDefinitionsByName = sync.OnceValue(func() map[string]*Definition {
	index := map[string]*Definition{}
	for _, d := range slices.Concat(defineCoppiceParameters(), defineSessionParameters(), defineServerParameters(),
		defineCompatibilityParameters()) {
		index[strings.ToLower(d.Name)] = d
	}
	return index
})

var getSortedDefinitions = sync.OnceValue(func() []*Definition {
	var list []*Definition
	for _, name := range slices.Sorted(maps.Keys(getDefinitionsByName())) {
		list = append(list, getDefinitionsByName()[name])
	}
	return list
})

// ListDefinitions returns the built-in parameters, sorted by name. The caller must not modify the slice.
func ListDefinitions() []*Definition { return getSortedDefinitions() }

// FindDefinition returns the definition of the parameter name. A qualified name with a prefix other than "coppice" is a
// custom parameter.
func FindDefinition(name string) (*Definition, error) {
	if d, ok := getDefinitionsByName()[strings.ToLower(name)]; ok {
		return d, nil
	}
	parts := strings.Split(name, ".")
	if len(parts) == 1 || strings.EqualFold(parts[0], "coppice") {
		return nil, newUnrecognizedParameterError(name)
	}
	if slices.ContainsFunc(parts, func(part string) bool { return !isIdentifier(part) }) {
		return nil, pgerr.New(pgerr.InvalidName, `invalid configuration parameter name "%s"`, name).
			WithDetail("A custom parameter's name is two or more identifiers with dots between them.")
	}
	return newString(name, "", ""), nil
}

func (d *Definition) isCustom() bool { return getDefinitionsByName()[strings.ToLower(d.Name)] != d }

func newUnrecognizedParameterError(name string) error {
	return pgerr.New(pgerr.UndefinedObject, `unrecognized configuration parameter "%s"`, name)
}

func isIdentifier(s string) bool {
	for i, r := range s {
		if r != '_' && r <= unicode.MaxASCII && !unicode.IsLetter(r) && (i == 0 || r != '$' && !unicode.IsDigit(r)) {
			return false
		}
	}
	return s != ""
}

// The constructors below return a Definition with context User. The builder methods after them modify it and return it.

func newString(name, defaultValue, description string) *Definition {
	return &Definition{Name: name, Kind: String, Default: defaultValue, Description: description, Context: User}
}

func newBool(name string, defaultValue bool, description string) *Definition {
	d := newString(name, formatBool(defaultValue), description)
	d.Kind = Bool
	return d
}

// newEnum uses options[0] as the default.
func newEnum(name, description string, options ...string) *Definition {
	d := newString(name, options[0], description)
	d.Kind, d.Options = Enum, options
	return d
}

func newInteger(
	name string, defaultValue int, unit string, minValue, maxValue float64, description string,
) *Definition {
	d := newString(name, strconv.Itoa(defaultValue), description)
	d.Kind, d.Unit, d.Min, d.Max = Integer, unit, minValue, maxValue
	return d
}

func newTimeout(name, description string, field func(*Values) *time.Duration) *Definition {
	return newInteger(name, 0, "ms", 0, math.MaxInt32, description).
		setApplyInt(func(v *Values, ms int) { *field(v) = time.Duration(ms) * time.Millisecond })
}

func (d *Definition) setContext(context Context) *Definition { d.Context = context; return d }

func (d *Definition) markReported() *Definition { d.Reported = true; return d }

func (d *Definition) markIdentity() *Definition { d.Identity = true; return d }

func (d *Definition) markList(quoted bool) *Definition { d.List, d.QuotedList = true, quoted; return d }

func (d *Definition) setCheck(check func(value, current string) (string, error)) *Definition {
	d.check = check
	return d
}

// restrictToDefault rejects every value except d.Default, for behaviour that is not configurable in Coppice.
func (d *Definition) restrictToDefault() *Definition {
	return d.setCheck(func(value, _ string) (string, error) {
		if !strings.EqualFold(value, d.Default) {
			return "", pgerr.NewUnsupported("%s = %s", d.Name, value)
		}
		return d.Default, nil
	})
}

func (d *Definition) setApply(apply func(v *Values, value string)) *Definition {
	d.apply = apply
	return d
}

func (d *Definition) setApplyBool(apply func(v *Values, on bool)) *Definition {
	return d.setApply(func(v *Values, value string) { apply(v, value == "on") })
}

func (d *Definition) setApplyInt(apply func(v *Values, n int)) *Definition {
	return d.setApply(func(v *Values, value string) {
		n, _ := strconv.Atoi(value) // canonical, so well formed
		apply(v, n)
	})
}

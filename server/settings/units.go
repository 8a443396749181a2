package settings

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

type unit struct {
	name string
	size int64
}

// Each scale lists the units that a value may be written in, largest first.
var (
	sizeScale = []unit{{"TB", 1 << 40}, {"GB", 1 << 30}, {"MB", 1 << 20}, {"kB", 1 << 10}, {"B", 1}}
	timeScale = []unit{{"d", 86400e6}, {"h", 3600e6}, {"min", 60e6}, {"s", 1e6}, {"ms", 1e3}, {"us", 1}}
)

// lookupUnitScale returns the scale that contains the unit name, and that unit's size on the scale.
func lookupUnitScale(name string) ([]unit, int64) {
	if name == "8kB" {
		return sizeScale, 8 << 10
	}
	for _, scale := range [][]unit{sizeScale, timeScale} {
		if i := slices.IndexFunc(scale, func(u unit) bool { return u.name == name }); i >= 0 {
			return scale, scale[i].size
		}
	}
	return nil, 1
}

// parseQuantity parses a number with an optional unit suffix, and converts it to baseUnit.
func parseQuantity(text, baseUnit string) (float64, bool) {
	text = strings.TrimSpace(text)
	digits := strings.TrimRightFunc(text, unicode.IsLetter)
	n, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if err != nil || math.IsNaN(n) {
		return 0, false
	}
	if digits == text {
		return n, true
	}
	scale, baseSize := lookupUnitScale(baseUnit)
	for _, u := range scale {
		if u.name == text[len(digits):] {
			return n * float64(u.size) / float64(baseSize), true
		}
	}
	return 0, false
}

// formatQuantity formats n, given in baseUnit, in the largest unit that divides it exactly.
func formatQuantity(n int64, baseUnit string) string {
	scale, baseSize := lookupUnitScale(baseUnit)
	i := slices.IndexFunc(scale, func(u unit) bool { return n*baseSize%u.size == 0 })
	return strconv.FormatInt(n*baseSize/scale[i].size, 10) + scale[i].name
}

// ParseSize parses a byte size such as 512MB or 1.5GB. The unit is case-insensitive, and GiB or G mean GB.
func ParseSize(text string) (int64, bool) {
	digits := strings.TrimRightFunc(text, unicode.IsLetter)
	prefix := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(text[len(digits):]), "B"), "I")
	n, ok := parseQuantity(digits+strings.Replace(prefix, "K", "k", 1)+"B", "B")
	return int64(n), ok && n >= 0 && n < math.MaxInt64
}

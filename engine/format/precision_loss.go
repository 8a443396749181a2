package format

import (
	"encoding/json/jsontext"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/types"
)

// LossCheck reports whether a type's input function rounds a valid text or ignores a part of it.
type LossCheck func(text string) bool

// NewLossCheck returns the LossCheck for t, or nil if the input function of t is lossless.
func NewLossCheck(t types.T) LossCheck {
	hasModifier := t.Mod != types.NoMod
	switch {
	case t.Is(types.Numeric) && hasModifier:
		_, scale := types.DecodeNumericModifier(t.Mod)
		return func(text string) bool { return exceedsScale(text, scale) }
	case t.Is(types.Float4):
		return func(text string) bool { return exceedsFloatPrecision(text, 32) }
	case t.Is(types.Float8):
		return func(text string) bool { return exceedsFloatPrecision(text, 64) }
	case t.Is(types.Date):
		return func(text string) bool {
			_, timeOfDay, _ := splitTimeOfDay(text)
			return strings.ContainsAny(timeOfDay, "123456789")
		}
	case t.Category == types.CategoryDateTime:
		return newTimeLossCheck(t)
	case t.Is(types.Varchar) && hasModifier:
		length := t.MaxLength()
		return func(text string) bool { return len(text) > length && utf8.RuneCountInString(text) > length }
	case t.Is(types.Name):
		return func(text string) bool { return len(text) > types.MaxNameLength }
	case t.Is(types.Char):
		return func(text string) bool { return len(text) > 1 && text[0] != '\\' }
	case t.Is(types.JSONB):
		return hasDuplicateKey
	case IsJSONBOrArray(t):
		return hasElementWithDuplicateKey
	case hasModifier && (t.Is(types.Interval) || t.IsArray() && !t.Element().Is(types.Bpchar)):
		return func(text string) bool { return isChangedByModifier(t, text) }
	}
	return nil
}

// IsJSONBOrArray reports whether t is jsonb or jsonb[], whose [LossCheck] finds duplicate keys.
func IsJSONBOrArray(t types.T) bool {
	return t.Is(types.JSONB) || t.IsArray() && t.Element().Is(types.JSONB)
}

// hasDuplicateKey reports whether text is JSON in which some object has a key twice. jsonb keeps only the last.
func hasDuplicateKey(text string) bool {
	value := jsontext.Value(viewAsBytes(text))
	return strings.Count(text, ":") > 1 && !value.IsValid() && value.IsValid(jsontext.AllowDuplicateNames(true))
}

func hasElementWithDuplicateKey(text string) bool {
	textArray, _ := types.Text.GetArrayType()
	array, err := textArray.Parse(text, &canonicalEnv)
	return err == nil && slices.ContainsFunc(types.ReadArray(array.Str).DecodeValues(), func(element types.Value) bool {
		return hasDuplicateKey(element.Str)
	})
}

func exceedsScale(text string, scale int32) bool {
	_, fraction, _ := strings.Cut(text, ".")
	if len(fraction) <= int(scale) && strings.IndexByte(text, 'e') < 0 && strings.IndexByte(text, 'E') < 0 {
		return false
	}
	d, err := decimal.Parse(text)
	return err == nil && d.IsFinite() && d.Round(scale).Cmp(d) != 0
}

// exceedsFloatPrecision reports whether the nearest float of bitSize bits formats as a different number than text. A
// float8 with a decimal point and up to 17 digits is accepted, because programs format those digits differently.
func exceedsFloatPrecision(text string, bitSize int) bool {
	const float4Digits, float8Digits, float8PrintedDigits = 6, 15, 17
	safeDigits := float4Digits
	if bitSize == 64 {
		safeDigits = float8Digits
	}
	if len(text) <= safeDigits {
		return false
	}
	mantissa, _, _ := strings.Cut(text, "e")
	digits := strings.Trim(mantissa, "+-0.")
	digitCount := len(digits) - strings.Count(digits, ".")
	if digitCount <= safeDigits || bitSize == 64 && digitCount <= float8PrintedDigits && strings.Contains(text, ".") {
		return false
	}
	nearest, err := strconv.ParseFloat(text, bitSize)
	if err != nil || math.IsInf(nearest, 0) {
		return false
	}
	var buffer [32]byte
	printed, _, _ := strings.Cut(viewAsString(strconv.AppendFloat(buffer[:0], nearest, 'e', -1, bitSize)), "e")
	return !haveSameDigits(digits, strings.Trim(printed, "-0."))
}

// haveSameDigits compares two mantissas, ignoring the position of their decimal points.
func haveSameDigits(a, b string) bool {
	for a != "" && b != "" {
		a = strings.TrimPrefix(a, ".")
		b = strings.TrimPrefix(b, ".")
		if a == "" || b == "" || a[0] != b[0] {
			return false
		}
		a, b = a[1:], b[1:]
	}
	return a == b
}

// splitTimeOfDay splits text into the time of day and the substrings before and after it.
func splitTimeOfDay(text string) (before, timeOfDay, after string) {
	colon := strings.IndexByte(text, ':')
	if colon < 0 {
		return text, "", ""
	}
	start, end := max(colon-2, 0), colon
	for end < len(text) && (text[end]-'0' <= 9 || text[end] == ':' || text[end] == '.') {
		end++
	}
	return text[:start], text[start:end], text[end:]
}

// zonelessSuffix matches the suffixes of a time of day that do not specify a time zone.
var zonelessSuffix = regexp.MustCompile(`(?i)^( *(am|pm|bc|ad))* *$`)

func newTimeLossCheck(t types.T) LossCheck {
	precision := datetime.MaxPrecision
	if t.Mod != types.NoMod {
		precision = int(t.Mod)
	}
	ignoresZone := t.Is(types.Timestamp) || t.Is(types.Time)
	ignoresDate := t.Is(types.Time) || t.Is(types.TimeTZ)
	return func(text string) bool {
		before, timeOfDay, after := splitTimeOfDay(text)
		_, fraction, _ := strings.Cut(timeOfDay, ".")
		return len(strings.TrimRight(fraction, "0")) > precision ||
			ignoresZone && after != "" && !zonelessSuffix.MatchString(after) ||
			ignoresDate && timeOfDay != "" && strings.TrimSpace(before) != ""
	}
}

func isChangedByModifier(t types.T, text string) bool {
	exact, err := t.WithoutModifier().Parse(text, &canonicalEnv)
	if err != nil {
		return false
	}
	coerced, err := t.ApplyModifier(exact, false)
	return err == nil && t.Compare(exact, coerced) != 0
}

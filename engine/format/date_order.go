package format

import (
	"slices"
	"strings"

	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// containsDate reports whether t is a date or a timestamp, or an array or a composite type with one.
func containsDate(t types.T) bool {
	if t.IsArray() {
		return containsDate(t.Element())
	}
	return t.Is(types.Date) || t.Is(types.Timestamp) || t.Is(types.TimestampTZ) ||
		slices.ContainsFunc(t.Fields, func(field types.Field) bool { return containsDate(field.Type) })
}

// startsWithYear reports whether text starts with YYYY-, which parses identically in every DateStyle.
func startsWithYear(text string) bool {
	const yearDigits = 4
	return len(text) > yearDigits && text[yearDigits] == '-' && strings.Trim(text[:yearDigits], "0123456789") == ""
}

// parseUnambiguous calls t.Parse, and fails if text parses to a different value under another DateStyle field order.
func parseUnambiguous(t types.T, text string, env *types.Env) (types.Value, error) {
	value, err := t.Parse(text, env)
	otherEnv := *env
	for _, otherEnv.DateStyle = range [...]string{"ISO, DMY", "ISO, MDY", "ISO, YMD"} {
		if otherEnv.DateStyle == env.DateStyle {
			continue
		}
		if other, otherErr := t.Parse(text, &otherEnv); otherErr == nil && (err != nil || other != value) {
			return types.Null, pgerr.New(pgerr.InvalidDatetimeFormat,
				"the value of %.*q depends on the order of day, month and year", maxErrorTextLength, text).
				WithHint("Pass --dates dmy, mdy or ymd to coppice load. With COPY, set DateStyle and omit UNAMBIGUOUS_DATES.")
		}
	}
	return value, err
}

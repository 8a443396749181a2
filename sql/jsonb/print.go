package jsonb

import "strings"

// AppendQuoted appends s as a JSON string.
func AppendQuoted(dst []byte, s string) []byte {
	const hexDigits = "0123456789abcdef"
	for dst = append(dst, '"'); ; {
		offset := skipPlainText(s, 0)
		dst = append(dst, s[:offset]...)
		if offset == len(s) {
			return append(dst, '"')
		}
		if letter := strings.IndexByte(escapedBytes, s[offset]); letter >= 0 {
			dst = append(dst, '\\', escapeLetters[letter])
		} else {
			dst = append(append(dst, `\u00`...), hexDigits[s[offset]>>4], hexDigits[s[offset]&15])
		}
		s = s[offset+1:]
	}
}

// GrowthGuard panics if a buffer exceeds a size limit. Exponents, escapes and indentation can make the text of a value
// many times larger than its encoding, or the reverse. A nil GrowthGuard imposes no limit.
type GrowthGuard interface{ CheckGrowth(from, to int) }

// minGuardedSize is the minimum buffer length in bytes for which a GrowthGuard is called.
const minGuardedSize = 64 << 10

func admitGrowth(guard GrowthGuard, from, to int) {
	if to >= minGuardedSize && guard != nil {
		guard.CheckGrowth(from, to)
	}
}

// AppendQuotedGuarded is [AppendQuoted] with the buffer growth checked by guard.
func AppendQuotedGuarded(dst []byte, s string, guard GrowthGuard) []byte {
	if len(s) >= minGuardedSize {
		admitGrowth(guard, len(dst), len(dst)+measureQuoted(s))
	}
	return AppendQuoted(dst, s)
}

func measureQuoted(s string) int {
	size := len(s) + len(`""`)
	for offset := skipPlainText(s, 0); offset < len(s); offset = skipPlainText(s, offset+1) {
		if strings.IndexByte(escapedBytes, s[offset]) >= 0 {
			size++
		} else {
			size += len(`u0000`)
		}
	}
	return size
}

// noIndent is the indentation level that selects single-line output.
const noIndent = -1

// AppendText appends the single-line text representation of v to dst.
func (v Value) AppendText(dst []byte, guard GrowthGuard) []byte {
	return v.appendIndented(dst, noIndent, guard)
}

// AppendPretty appends v with a line for each element and member.
func (v Value) AppendPretty(dst []byte, guard GrowthGuard) []byte {
	return v.appendIndented(dst, 0, guard)
}

func (v Value) appendIndented(dst []byte, level int, guard GrowthGuard) []byte {
	switch v.Kind() {
	case Null:
		return append(dst, "null"...)
	case String:
		return AppendQuotedGuarded(dst, v.Content(), guard)
	case Number:
		return v.DecodeNumber().AppendText(dst)
	case Array:
		return append(v.appendItems(append(dst, '['), level, guard), ']')
	case Object:
		return append(v.appendItems(append(dst, '{'), level, guard), '}')
	}
	if v == True {
		return append(dst, "true"...)
	}
	return append(dst, "false"...)
}

func (v Value) appendItems(dst []byte, level int, guard GrowthGuard) []byte {
	items, childLevel := v.getItems(), level
	if level != noIndent {
		childLevel++
	}
	for i := range items.count {
		start := len(dst)
		switch {
		case v.Kind() == Object && i%2 == 1:
			dst = append(dst, ": "...)
		case i == 0:
			dst = appendLineBreak(dst, childLevel)
		case level == noIndent:
			dst = append(dst, ", "...)
		default:
			dst = appendLineBreak(append(dst, ','), childLevel)
		}
		dst = items.getItem(i).appendIndented(dst, childLevel, guard)
		admitGrowth(guard, start, len(dst))
	}
	return appendLineBreak(dst, level)
}

func appendLineBreak(dst []byte, level int) []byte {
	if level != noIndent {
		dst = append(dst, '\n')
	}
	for range level {
		dst = append(dst, "    "...)
	}
	return dst
}

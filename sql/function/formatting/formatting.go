// Package formatting implements to_char, to_date, to_timestamp and to_number.
//
// A format pattern is compiled once into a list of nodes, which both formatting and parsing interpret. The locale is C:
// English names, a decimal point, a comma as thousands separator and no currency symbol. Start with date_format.go or
// number_format.go.
package formatting

import (
	"strings"
	"unicode/utf8"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// registerToChar registers to_char and its HANA aliases for type t. If isValid is not nil, the function can fail unless
// isValid accepts the pattern.
func registerToChar(t types.T, traits function.Traits, isValid func(pattern string) bool, eval function.Kernel) {
	for _, name := range []string{"to_char", "to_nvarchar", "to_varchar"} {
		fn := function.DefineScalar(function.NewSignature(name, types.Text, t, types.Text), traits, eval)
		fn.AcceptsFixedPoint = t.Is(types.Numeric)
		if isValid != nil {
			fn.CanFail = true
			fn.WithSafeArgument(1, func(pattern types.Value) bool { return isValid(pattern.Str) })
		}
		function.Register(fn)
	}
}

// newToCharKernel returns a kernel that compiles the pattern in args[1] and calls appendRow for each row of args[0].
func newToCharKernel[T any](compile func(string) (T, error),
	appendRow func(call *function.Call, dst []byte, pattern T, values *vector.Vector, row int) (_ []byte, present bool),
) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		var pattern T
		return function.BuildRows(call, out, func(dst []byte, row int) (_ []byte, err error) {
			if row == 0 || !args[1].Const {
				if pattern, err = function.MemoizeLast(call, args[1].Strs[row], compile); err != nil {
					return nil, err
				}
			}
			dst, present := appendRow(call, dst, pattern, args[0], row)
			if !present {
				out.SetNull(row)
			}
			return dst, nil
		})
	}
}

// cutLiteral removes one character or one double-quoted string from the start of pattern. A backslash escapes any
// character inside quotes, and only a quote outside them.
func cutLiteral(pattern string) (literal, rest string, quoted bool) {
	if pattern[0] != '"' {
		if strings.HasPrefix(pattern, `\"`) {
			pattern = pattern[1:]
		}
		_, size := utf8.DecodeRuneInString(pattern)
		return pattern[:size], pattern[size:], false
	}
	var text []byte
	offset := 1
	for ; offset < len(pattern) && pattern[offset] != '"'; offset++ {
		if pattern[offset] == '\\' && offset+1 < len(pattern) {
			offset++
		}
		text = append(text, pattern[offset])
	}
	return string(text), pattern[min(offset+1, len(pattern)):], true
}

// letterCase is the case of an output word, determined by the case of its keyword in the pattern.
type letterCase uint8

const (
	upperCase letterCase = iota
	lowerCase
	titleCase
)

// cutKeyword removes keyword, which must be upper case, from the start of pattern if it appears there in all upper or
// all lower case.
func cutKeyword(pattern, keyword string) (rest string, wordCase letterCase, ok bool) {
	if len(pattern) < len(keyword) || !strings.EqualFold(pattern[:len(keyword)], keyword) {
		return pattern, 0, false
	}
	switch prefix := pattern[:len(keyword)]; prefix {
	case keyword:
		return pattern[len(keyword):], upperCase, true
	case strings.ToLower(keyword):
		return pattern[len(keyword):], lowerCase, true
	default:
		return pattern, 0, false
	}
}

// getOrdinalSuffix returns the English ordinal suffix for a decimal digit string.
func getOrdinalSuffix(digits []byte) string {
	switch n := len(digits); {
	case n > 1 && digits[n-2] == '1':
	case digits[n-1] == '1':
		return "st"
	case digits[n-1] == '2':
		return "nd"
	case digits[n-1] == '3':
		return "rd"
	}
	return "th"
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func appendRepeated(dst []byte, c byte, n int) []byte {
	for range n {
		dst = append(dst, c)
	}
	return dst
}

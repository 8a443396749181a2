package pattern

import (
	"strings"
	"unicode/utf8"

	"github.com/coppicedb/coppice/sql/ctype"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/function/text"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	t := types.Text
	translate := function.BuildBinary(translateSimilarPattern)
	function.Register(function.DefineScalar(function.NewSignature("similar_to_escape", t, t, t).WithArgNames(nil, `\`),
		function.CanFail, translate))
	function.RegisterLocalized(func(locale ctype.Locale) *function.Scalar {
		extract := overload{name: "substring"}.newKernel(locale, extractFirstGroup)
		return function.DefineScalar(function.NewSignature("substring", t, t, t, t),
			function.CanFail|function.ReturnsNull,
			func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
				var patterns vector.Vector
				if err := translate(call, args[1:], &patterns); err != nil {
					return err
				}
				return extract(call, []*vector.Vector{args[0], &patterns}, out)
			})
	})
}

// sectionDelimiters replace the two escaped quotes that delimit the text that substring extracts. The section before
// them is non-greedy, and the section between them is greedy.
var sectionDelimiters = [...]string{"){1,1}?(", "){1,1}(?:"}

// translateSimilarPattern appends the regular expression equivalent to a SIMILAR TO pattern.
func translateSimilarPattern(_ *function.Call, dst []byte, pattern, escape string) ([]byte, error) {
	if text.CountChars(escape) > 1 {
		return nil, errEscapeString
	}
	dst = append(dst, "^(?:"...)
	for delimiterCount := 0; pattern != ""; {
		rest, escaped := strings.CutPrefix(pattern, escape)
		escaped = escaped && escape != ""
		c, size := utf8.DecodeRuneInString(rest)
		pattern = rest[size:]
		switch {
		case size == 0:
		case escaped && c == '"':
			if delimiterCount == len(sectionDelimiters) {
				return nil, pgerr.New(pgerr.InvalidUseOfEscapeCharacter,
					"SQL regular expression may not contain more than two escape-double-quote separators")
			}
			dst = append(dst, sectionDelimiters[delimiterCount]...)
			delimiterCount++
		case escaped, strings.ContainsRune(`\.^$`, c):
			dst = utf8.AppendRune(append(dst, '\\'), c)
		case c == '%':
			dst = append(dst, ".*"...)
		case c == '_':
			dst = append(dst, '.')
		case c == '(':
			dst = append(dst, "(?:"...)
		case c == '[':
			dst, pattern = appendBracketExpression(append(dst, '['), pattern, escape)
		default:
			dst = utf8.AppendRune(dst, c)
		}
	}
	return append(dst, ")$"...), nil
}

// appendBracketExpression copies a bracket expression, in which wildcards are literal, and returns the rest of pattern.
func appendBracketExpression(dst []byte, pattern, escape string) (_ []byte, rest string) {
	opening := len(pattern) - len(strings.TrimPrefix(strings.TrimPrefix(pattern, "^"), "]"))
	dst, pattern = append(dst, pattern[:opening]...), pattern[opening:]
	for depth := 1; depth > 0 && pattern != ""; pattern = pattern[1:] {
		switch {
		case escape != "" && len(pattern) > len(escape) && strings.HasPrefix(pattern, escape):
			dst, pattern = append(dst, '\\'), pattern[len(escape):]
		case pattern[0] == '\\':
			dst = append(dst, '\\')
		case pattern[0] == '[':
			depth++
		case pattern[0] == ']':
			depth--
		}
		dst = append(dst, pattern[0])
	}
	return dst, pattern
}

package text

import (
	"strings"
	"unicode/utf8"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// ArrayType is text[].
var ArrayType, _ = types.Text.GetArrayType()

func init() {
	text := types.Text
	for _, args := range [][]types.T{{text, text}, {text, text, text}} {
		function.Register(function.DefineScalar(function.NewSignature("string_to_array", ArrayType, args...),
			function.AcceptsNull|function.ReturnsNull, evalStringToArray))
		function.Register((&function.SetReturning{Signature: function.NewSignature("string_to_table", text,
			args...)}).WithRowAppender(appendSplitRows))
	}
	registerFallible(function.NewSignature("parse_ident", ArrayType, text, types.Bool).
		WithArgNames([]string{"str", "strict"}, "true"),
		function.WithExpansionCheck(bytesPerPart, function.LiftBinary(parseIdent)))
}

// splitter iterates over the fields of a string. A NULL delimiter splits into characters, and an empty delimiter does
// not split.
type splitter struct {
	rest, delimiter, nullText string
	byCharacter, hasNullText  bool
	done                      bool
}

func (s *splitter) resetInput(args []*vector.Vector, row int) {
	s.rest, s.delimiter = args[0].Strs[row], args[1].Strs[row]
	s.byCharacter = args[1].IsNull(row)
	if s.hasNullText = len(args) > 2 && !args[2].IsNull(row); s.hasNullText {
		s.nullText = args[2].Strs[row]
	}
	s.done = s.rest == "" || args[0].IsNull(row)
}

func (s *splitter) readField() (field string, isNull bool) {
	field, more := s.rest, false
	switch {
	case s.byCharacter:
		size := FindCharOffset(s.rest, 1)
		more = size < len(s.rest)
		field, s.rest = s.rest[:size], s.rest[size:]
	case s.delimiter != "":
		field, s.rest, more = cutDelimiter(s.rest, s.delimiter)
	}
	s.done = !more
	return field, s.hasNullText && field == s.nullText
}

func evalStringToArray(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	var s splitter
	array := function.GetScratch[types.ArrayBuilder](call)
	return function.BuildRows(call, out, func(dst []byte, row int) ([]byte, error) {
		if args[0].IsNull(row) {
			out.SetNull(row)
		}
		array.Reset(types.Text)
		size := 0
		for s.resetInput(args, row); !s.done; {
			if field, isNull := s.readField(); isNull {
				array.Add(types.Null)
			} else {
				array.AddString(field)
			}
			call.Env.CheckGrowth(size, array.Size())
			size = array.Size()
		}
		return array.AppendEncoded(dst), nil
	})
}

func appendSplitRows(call *function.Call, args []*vector.Vector, row int, list *function.RowList) (bool, error) {
	var s splitter
	for s.resetInput(args, row); !s.done; {
		outputRow, err := list.AddRows(call, 1)
		if err != nil {
			return true, err
		}
		field, isNull := s.readField()
		list.Columns[0].Strs[outputRow] = field
		if isNull {
			list.Columns[0].SetNull(outputRow)
		}
	}
	return true, nil
}

// bytesPerPart is an upper bound on the bytes that parseIdent allocates per name part.
const bytesPerPart = 64

const whitespace = " \t\n\r\f"

// parseIdent splits the qualified name s into its parts. If strict is 0, text after the last part is ignored.
func parseIdent(_ *function.Call, s string, strict int64) (string, error) {
	var parts []types.Value
	for rest, more := s, true; more; {
		part, after := cutIdent(strings.TrimLeft(rest, whitespace))
		rest, more = strings.CutPrefix(strings.TrimLeft(after, whitespace), ".")
		if part == "" || !more && rest != "" && strict != 0 {
			return "", pgerr.New(pgerr.InvalidParameterValue, `string is not a valid identifier: "%s"`, s)
		}
		parts = append(parts, types.NewStringValue(part))
	}
	return types.NewArrayValue(types.Text, parts...).Str, nil
}

// cutIdent removes an identifier from the start of s. name is empty if there is none.
func cutIdent(s string) (name, rest string) {
	if strings.HasPrefix(s, `"`) {
		for strings.HasPrefix(s, `"`) {
			segment, after, closed := strings.Cut(s[1:], `"`)
			if !closed {
				return "", ""
			}
			name, s = name+`"`+segment, after
		}
		return name[1:], s
	}
	end := 0
	for ; end < len(s); end++ {
		c := s[end]
		if isLetter := c == '_' || c >= utf8.RuneSelf ||
			(c|0x20)-'a' <= 'z'-'a'; !isLetter && (end == 0 || c != '$' && c-'0' > 9) {
			break
		}
	}
	return string(AppendLower(nil, s[:end])), s[end:]
}

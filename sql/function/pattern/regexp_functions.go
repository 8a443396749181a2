package pattern

import (
	"cmp"
	"slices"
	"strings"

	"github.com/coppicedb/coppice/sql/ctype"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/function/text"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// resultFunc computes the result of one row. It may allocate the result in arena.
type resultFunc func(s *matchCursor, arena *vector.Arena) (types.Value, error)

func init() {
	flags := []parameter{paramFlags}
	overload{name: "regexp_like", parameters: flags}.registerScalar(types.Bool, function.DefaultTraits, evalRegexpLike)
	overload{name: "substring"}.registerScalar(types.Text, function.ReturnsNull, extractFirstGroup)
	overload{name: "regexp_match", parameters: flags}.registerArities(0, text.ArrayType, function.ReturnsNull,
		extractNextGroups)
	overload{name: "regexp_split_to_array", parameters: flags}.registerArities(0, text.ArrayType,
		function.DefaultTraits, splitToArray)
	overload{name: "regexp_count", parameters: []parameter{paramStart, paramFlags}}.registerArities(0, types.Int4,
		function.DefaultTraits, countMatches)
	overload{
		name:       "regexp_instr",
		parameters: []parameter{paramStart, paramOccurrence, paramEndOption, paramFlags, paramGroup},
	}.
		registerArities(0, types.Int4, function.DefaultTraits, findMatchPosition)
	overload{name: "regexp_substr", parameters: []parameter{paramStart, paramOccurrence, paramFlags, paramGroup}}.
		registerArities(0, types.Text, function.ReturnsNull, extractMatchedText)
	overload{"regexp_replace", []parameter{paramReplacement, paramFlags}, true}.registerScalar(types.Text,
		function.DefaultTraits, replaceMatches)
	overload{"regexp_replace", []parameter{paramReplacement, paramStart, paramOccurrence, paramFlags}, true}.
		registerArities(1, types.Text, function.DefaultTraits, replaceMatches)

	for _, parameters := range [][]parameter{nil, flags} {
		overload{"regexp_matches", parameters, true}.registerSetReturning(text.ArrayType, extractNextGroups)
		overload{"regexp_split_to_table", parameters, false}.registerSetReturning(types.Text, extractNextField)
	}
}

// registerArities registers an overload for each prefix of o.parameters with at least minParameters entries.
func (o overload) registerArities(minParameters int, result types.T, traits function.Traits, f resultFunc) {
	for ; len(o.parameters) > minParameters; o.parameters = o.parameters[:len(o.parameters)-1] {
		o.registerScalar(result, traits, f)
	}
	o.registerScalar(result, traits, f)
}

func (o overload) registerScalar(result types.T, traits function.Traits, f resultFunc) {
	function.RegisterLocalized(func(locale ctype.Locale) *function.Scalar {
		return function.DefineScalar(o.buildSignature(result), traits|function.CanFail, o.newKernel(locale, f))
	})
}

func (o overload) newKernel(locale ctype.Locale, f resultFunc) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		var s matchCursor
		var meter function.BatchMeter
		// Other results are substrings of the subject.
		allocates := call.Result.IsArray() || slices.Contains(o.parameters, paramReplacement)
		cache := function.GetScratch[regexCache](call)
		out.Reset(vector.Encoding(call.Result.Layout), call.Rows)
		hasVaryingArgs := slices.ContainsFunc(args[1:], func(v *vector.Vector) bool { return !v.Const })
		for row, subject := range args[0].Strs[:call.Rows] {
			if row > 0 && !hasVaryingArgs {
				s.resetCursor(subject)
			} else if err := o.initSearch(&s, call, locale, cache, newArgumentGetter(args, row)); err != nil {
				return err
			}
			result, err := f(&s, out.Arena())
			if err == nil && allocates {
				err = meter.AddValue(call, len(result.Str))
			}
			if err != nil {
				return err
			}
			out.SetValue(row, result)
		}
		return nil
	}
}

func newArgumentGetter(args []*vector.Vector, row int) func(i int) (string, int64) {
	return func(i int) (string, int64) {
		if args[i].Encoding == vector.Int {
			return "", args[i].Ints[row]
		}
		return args[i].Strs[row], 0
	}
}

// registerSetReturning registers a function that returns one row per result of next, up to the first NULL.
func (o overload) registerSetReturning(result types.T, next resultFunc) {
	function.RegisterLocalized(func(locale ctype.Locale) *function.SetReturning {
		return (&function.SetReturning{Signature: o.buildSignature(result),
			Strict: true}).WithRowAppender(o.newRowAppender(locale, next))
	})
}

func (o overload) newRowAppender(locale ctype.Locale, next resultFunc) function.RowAppender {
	return func(call *function.Call, args []*vector.Vector, row int, list *function.RowList) (bool, error) {
		cache := function.GetScratch[regexCache](call)
		s, column := &cache.cursor, list.Columns[0]
		if err := o.initSearch(s, call, locale, cache, newArgumentGetter(args, row)); err != nil {
			return true, err
		}
		for size := 0; ; {
			value, err := next(s, column.Arena())
			if value.Null || err != nil {
				return true, err
			}
			size += len(value.Str)
			outputRow, err := list.AddRows(call, 1)
			if err = cmp.Or(err, call.CheckValueSize(int64(size))); err != nil {
				return true, err
			}
			column.Strs[outputRow] = value.Str
		}
	}
}

func evalRegexpLike(s *matchCursor, _ *vector.Arena) (types.Value, error) {
	found, err := s.HasMatch(s.call.Ctx, s.subject)
	return types.NewBoolValue(found), err
}

func extractFirstGroup(s *matchCursor, _ *vector.Arena) (types.Value, error) {
	spans, err := s.findNextMatch(true)
	return s.getGroupValue(spans, min(s.GroupCount(), 1)), err
}

func countMatches(s *matchCursor, _ *vector.Arena) (types.Value, error) {
	for count := int64(0); ; count++ {
		if spans, err := s.findNextMatch(false); spans == nil {
			return types.NewIntValue(count), err
		}
	}
}

// getRequestedGroup returns the subexpr argument. For a pattern without groups, group 1 maps to 0, the whole match.
func (s *matchCursor) getRequestedGroup() int {
	if s.intArgs[paramGroup] == 1 && s.GroupCount() == 0 {
		return 0
	}
	return int(s.intArgs[paramGroup])
}

func extractMatchedText(s *matchCursor, _ *vector.Arena) (types.Value, error) {
	spans, err := s.findSelectedMatch(s.getRequestedGroup() > 0)
	return s.getGroupValue(spans, s.getRequestedGroup()), err
}

func findMatchPosition(s *matchCursor, _ *vector.Arena) (types.Value, error) {
	group := s.getRequestedGroup()
	spans, err := s.findSelectedMatch(group > 0)
	if s.getGroupValue(spans, group).Null {
		return types.NewIntValue(0), err
	}
	return types.NewIntValue(int64(text.CountChars(s.subject[:spans[2*group+int(s.intArgs[paramEndOption])]]) + 1)), err
}

func (s *matchCursor) startArray() *types.ArrayBuilder {
	array := &function.GetScratch[regexCache](s.call).array
	array.Reset(types.Text)
	return array
}

func storeArray(array *types.ArrayBuilder, arena *vector.Arena) types.Value {
	return types.NewStringValue(arena.CommitString(array.AppendEncoded(arena.GetBuffer(array.Size()))))
}

func extractNextGroups(s *matchCursor, arena *vector.Arena) (types.Value, error) {
	spans, err := s.findSelectedMatch(true)
	if spans == nil {
		return types.Null, err
	}
	array := s.startArray()
	for number := min(s.GroupCount(), 1); number <= s.GroupCount(); number++ {
		group := s.getGroupValue(spans, number)
		s.call.Env.CheckGrowth(array.Size(), array.Size()+len(group.Str))
		array.Add(group)
	}
	return storeArray(array, arena), err
}

// extractNextField returns the text between two matches. An empty match at either end of the subject, or directly after
// another match, is ignored.
func extractNextField(s *matchCursor, _ *vector.Arena) (types.Value, error) {
	for start := s.fieldStart; start >= 0; {
		spans, err := s.findNextMatch(false)
		if spans == nil {
			s.fieldStart = -1
			return types.NewStringValue(s.subject[start:]), err
		}
		if spans[0] < len(s.subject) && spans[1] > start {
			s.fieldStart = spans[1]
			return types.NewStringValue(s.subject[start:spans[0]]), err
		}
	}
	return types.Null, nil
}

func splitToArray(s *matchCursor, arena *vector.Arena) (types.Value, error) {
	for array := s.startArray(); ; {
		field, err := extractNextField(s, arena)
		if field.Null || err != nil {
			return storeArray(array, arena), err
		}
		array.Add(field)
		if array.Len()%vector.BatchSize == 0 {
			if err := s.call.CheckValueSize(int64(array.Size())); err != nil {
				return types.Null, err
			}
		}
	}
}

func replaceMatches(s *matchCursor, arena *vector.Arena) (types.Value, error) {
	var dst []byte
	copiedEnd, hasEscapes := 0, strings.Contains(s.replacement, `\`)
	for {
		spans, err := s.findSelectedMatch(hasEscapes)
		switch {
		case err != nil, spans == nil && dst == nil:
			return types.NewStringValue(s.subject), err
		case spans == nil:
			return types.NewStringValue(arena.CommitString(append(dst, s.subject[copiedEnd:]...))), nil
		case dst == nil:
			dst = arena.GetBuffer(len(s.subject) + len(s.replacement) + 1)
		}
		dst = s.appendReplacement(append(dst, s.subject[copiedEnd:spans[0]]...), spans)
		copiedEnd = spans[1]
		if err := s.call.CheckValueSize(int64(len(dst))); err != nil {
			return types.Null, err
		}
	}
}

// appendReplacement expands \1 to \9, \& and \\. Any other backslash is copied literally.
func (s *matchCursor) appendReplacement(dst []byte, spans []int) []byte {
	for rest := s.replacement; ; {
		offset := strings.IndexByte(rest, '\\')
		if offset < 0 || offset == len(rest)-1 {
			return append(dst, rest...)
		}
		start := len(dst)
		dst = append(dst, rest[:offset]...)
		switch rest[offset+1] {
		case '1', '2', '3', '4', '5', '6', '7', '8', '9':
			dst = append(dst, s.getGroupValue(spans, int(rest[offset+1]-'0')).Str...)
		case '&':
			dst = append(dst, s.getGroupValue(spans, 0).Str...)
		case '\\':
			dst = append(dst, '\\')
		default:
			dst = append(dst, rest[offset:offset+2]...)
		}
		s.call.Env.CheckGrowth(start, len(dst))
		rest = rest[offset+2:]
	}
}

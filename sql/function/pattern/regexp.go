package pattern

import (
	"github.com/coppicedb/coppice/sql/ctype"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/function/text"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/regex"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	for _, t := range subjectTypes {
		registerMatch("~", t, "", false)
		registerMatch("!~", t, "", true)
		registerMatch("~*", t, "i", false)
		registerMatch("!~*", t, "i", true)
	}
	registerMatch("textregexeq", types.Text, "", false)
	registerMatch("regexp_like", types.Text, "", false)
}

func registerMatch(name string, subject types.T, flags string, negated bool) {
	function.RegisterLocalized(func(locale ctype.Locale) *function.Scalar {
		return function.DefineScalar(function.NewSignature(name, types.Bool, subject, types.Text), function.CanFail,
			newMatchKernel(flags, locale, negated)).
			WithSafeArgument(1, func(pattern types.Value) bool { return regex.IsValidPattern(pattern.Str, locale) })
	})
}

func newMatchKernel(flags string, locale ctype.Locale, negated bool) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		results := vector.ResetValues[int64](out, call.Rows)
		err := function.ForEachRun(args[1], call.Rows, func(source string, lo, hi int) error {
			re, err := function.GetScratch[regexCache](call).getOrCompile(source, flags, locale)
			if err != nil {
				return err
			}
			return re.matchBatch(call, args[0].Strs[lo:hi], results[lo:hi])
		})
		out.Bits = 1
		if negated {
			negateResults(results)
		}
		return err
	}
}

// regexCache holds the patterns compiled by one call, because a join may alternate between a few patterns.
type regexCache struct {
	lastKey [2]string
	last    compiledRegex
	entries map[[2]string]compiledRegex
	// array is the scratch builder for array results.
	array types.ArrayBuilder
	// cursor is the scratch state of a set-returning function.
	cursor matchCursor
}

type compiledRegex struct {
	*regex.Regex
	global    bool
	prefilter *literalPrefilter
}

func (re compiledRegex) matchBatch(call *function.Call, subjects []string, results []int64) error {
	subjects, found := re.prefilter.filterSubjects(subjects, results)
	for i, s := range subjects {
		matches, err := re.HasMatch(call.Ctx, s)
		if err != nil {
			return err
		}
		found[i] = types.BoolToInt(matches)
	}
	re.prefilter.scatterResults(results)
	return nil
}

const maxCachedPatterns = 32

// getOrCompile returns the cached regex for source and flags, compiling it on a miss. locale must be the same in every
// call on c.
func (c *regexCache) getOrCompile(source, flags string, locale ctype.Locale) (compiledRegex, error) {
	key := [2]string{source, flags}
	if c.last.Regex != nil && key == c.lastKey {
		return c.last, nil
	}
	re, ok := c.entries[key]
	if !ok {
		options, err := regex.ParseOptions(flags)
		if err != nil {
			return re, err
		}
		options.Locale = locale
		if re.Regex, err = regex.Compile(source, options); err != nil {
			return re, err
		}
		re.prefilter = new(newLiteralPrefilter(re.RequiredLiterals().Texts, re.RequiredLiterals().IgnoreCase))
		re.global = options.Global
		if c.entries == nil || len(c.entries) == maxCachedPatterns {
			c.entries = map[[2]string]compiledRegex{}
		}
		c.entries[key] = re
	}
	c.lastKey, c.last = key, re
	return re, nil
}

// parameter is an argument that a regexp function may take after the string and the pattern.
type parameter uint8

const (
	paramFlags parameter = iota
	paramReplacement
	paramStart
	paramOccurrence
	paramEndOption
	paramGroup
)

// intParameters holds the name and minimum value of each integer parameter.
var intParameters = [...]struct {
	name     string
	minValue int64
}{paramStart: {"start", 1}, paramOccurrence: {"n", 1}, paramEndOption: {"endoption", 0}, paramGroup: {"subexpr", 0}}

// overload describes the name and optional parameters of one regexp function.
type overload struct {
	name       string
	parameters []parameter
	// allowsGlobal is true if flag g or occurrence 0 may select all matches.
	allowsGlobal bool
}

func (o overload) buildSignature(result types.T) function.Signature {
	sig := function.NewSignature(o.name, result, types.Text, types.Text)
	for _, p := range o.parameters {
		if p < paramStart {
			sig.Args = append(sig.Args, types.Text)
		} else {
			sig.Args = append(sig.Args, types.Int4)
		}
	}
	return sig
}

// matchCursor holds the arguments of one row and iterates over its matches.
type matchCursor struct {
	*regex.Regex
	call                 *function.Call
	subject, replacement string
	// intArgs is indexed by parameter. Occurrence 0 selects all matches.
	intArgs [len(intParameters)]int64
	offset  int
	// occurrence counts down to the requested match.
	occurrence int64
	// fieldStart is where the next field of a split starts, or -1 after the last.
	fieldStart int
}

// initSearch initializes s for one row. arg returns argument i as text or as an integer, depending on its type.
func (o *overload) initSearch(
	s *matchCursor, call *function.Call, locale ctype.Locale, cache *regexCache, arg func(i int) (string, int64),
) error {
	*s = matchCursor{call: call, intArgs: [len(intParameters)]int64{paramStart: 1, paramOccurrence: -1}}
	var flags string
	for i, p := range o.parameters {
		switch str, n := arg(2 + i); {
		case p == paramFlags:
			flags = str
		case p == paramReplacement:
			s.replacement = str
		case n < intParameters[p].minValue && (p != paramOccurrence || n < 0 || !o.allowsGlobal),
			p == paramEndOption && n > 1:
			return pgerr.New(pgerr.InvalidParameterValue, `invalid value for parameter "%s": %d`,
				intParameters[p].name, n)
		default:
			s.intArgs[p] = n
		}
	}
	source, _ := arg(1)
	re, err := cache.getOrCompile(source, flags, locale)
	if re.global && !o.allowsGlobal {
		return pgerr.New(pgerr.InvalidParameterValue, `%s() does not support the "global" option`, o.name)
	}
	s.Regex = re.Regex
	if s.intArgs[paramOccurrence] < 0 {
		s.intArgs[paramOccurrence] = types.BoolToInt(!re.global)
	}
	subject, _ := arg(0)
	s.resetCursor(subject)
	return err
}

// resetCursor sets the subject and moves the cursor to the position in the start argument.
func (s *matchCursor) resetCursor(subject string) {
	s.subject = subject
	s.offset, s.fieldStart = 0, 0
	s.occurrence = s.intArgs[paramOccurrence]
	if skipped := s.intArgs[paramStart] - 1; skipped > 0 {
		if s.offset = text.FindCharOffset(s.subject, skipped); s.offset == len(s.subject) &&
			skipped > int64(text.CountChars(s.subject)) {
			s.offset++
		}
	}
}

// findNextMatch returns the spans of the next match, or nil. After an empty match it advances by one character.
func (s *matchCursor) findNextMatch(groups bool) ([]int, error) {
	if s.offset > len(s.subject) {
		return nil, nil
	}
	spans, err := s.FindMatch(s.call.Ctx, s.subject, s.offset, groups)
	switch {
	case spans == nil:
		s.offset = len(s.subject) + 1
	case spans[0] == spans[1]:
		s.offset = regex.SkipRune(s.subject, spans[1])
	default:
		s.offset = spans[1]
	}
	return spans, err
}

// findSelectedMatch is like findNextMatch, but returns only the matches selected by the occurrence argument.
func (s *matchCursor) findSelectedMatch(groups bool) ([]int, error) {
	for ; s.occurrence > 1; s.occurrence-- {
		if spans, err := s.findNextMatch(false); spans == nil {
			return nil, err
		}
	}
	spans, err := s.findNextMatch(groups)
	if s.occurrence == 1 {
		s.offset = len(s.subject) + 1
	}
	return spans, err
}

// getGroupValue returns the text matched by the capture group number, or NULL.
func (s *matchCursor) getGroupValue(spans []int, number int) types.Value {
	if spans == nil || number > s.GroupCount() || spans[2*number] < 0 {
		return types.Null
	}
	return types.NewStringValue(s.subject[spans[2*number]:spans[2*number+1]])
}

// Package pattern implements pattern matching: LIKE, SIMILAR TO and regular expressions.
//
// A pattern is compiled on first use in a call and cached for subsequent rows. Start with like.go, then regexp.go.
package pattern

import (
	"encoding/binary"
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/coppicedb/coppice/sql/ctype"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/function/text"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// subjectTypes are the types that are matched without a cast to text, so char(n) retains its padding.
var subjectTypes = []types.T{types.Text, types.Bpchar, types.Name}

func init() {
	for _, t := range subjectTypes {
		registerLike(t, types.Text, likeOptions{}, "~~", "!~~")
		registerLike(t, types.Text, likeOptions{foldCase: true}, "~~*", "!~~*")
	}
	registerLike(types.Text, types.Text, likeOptions{}, "like", "notlike")
	registerLike(types.Bytea, types.Bytea, likeOptions{binary: true}, "~~", "!~~")
	for _, t := range []types.T{types.Text, types.Bytea} {
		function.Register(function.DefineScalar(function.NewSignature("like_escape", t, t, t), function.CanFail,
			function.BuildBinary(appendLikeEscaped)))
	}
}

type likeOptions struct {
	foldCase, binary bool
	locale           ctype.Locale
}

func (o likeOptions) appendFolded(dst []byte, s string) []byte {
	if o.locale == ctype.Unicode {
		return text.AppendUnicodeLower(dst, s)
	}
	return text.AppendLower(dst, s)
}

func registerLike(subject, pattern types.T, options likeOptions, name, negatedName string) {
	for name, negated := range map[string]bool{name: false, negatedName: true} {
		define := func(locale ctype.Locale) *function.Scalar {
			localized := options
			localized.locale = locale
			return function.DefineScalar(function.NewSignature(name, types.Bool, subject, pattern), function.CanFail,
				localized.newKernel(negated)).
				WithSafeArgument(1, func(pattern types.Value) bool {
					_, err := localized.compilePattern(pattern.Str)
					return err == nil
				})
		}
		if options.foldCase {
			function.RegisterLocalized(define)
		} else {
			function.Register(define(ctype.C))
		}
	}
}

func (o likeOptions) newKernel(negated bool) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		results := vector.ResetValues[int64](out, call.Rows)
		err := function.ForEachRun(args[1], call.Rows, func(source string, lo, hi int) error {
			if hi-lo == 1 && !o.foldCase {
				if matches, ok := matchSimplePattern(args[0].Strs[lo], source); ok {
					results[lo] = types.BoolToInt(matches)
					return nil
				}
			}
			pattern, err := function.MemoizeLast(call, source, o.compilePattern)
			for err == nil && lo < hi {
				end := min(hi, lo+pattern.getCancellationInterval())
				pattern.matchBatch(pattern.prefilter.filterSubjects(args[0].Strs[lo:end], results[lo:end]))
				pattern.prefilter.scatterResults(results[lo:end])
				if end < hi && call.Ctx != nil {
					err = call.Ctx.Err()
				}
				lo = end
			}
			return err
		})
		out.Bits = 1
		if negated {
			negateResults(results)
		}
		return err
	}
}

// matchSimplePattern matches s without compiling pattern, which is faster for a pattern used by one row. ok is false
// unless the only wildcards are a leading or trailing %.
func matchSimplePattern(s, pattern string) (matches, ok bool) {
	literal, anyStart := strings.CutPrefix(pattern, "%")
	literal, anyEnd := strings.CutSuffix(literal, "%")
	switch {
	case strings.ContainsAny(literal, `%_\`):
		return false, false
	case anyStart && anyEnd:
		return strings.Contains(s, literal), true
	case anyStart:
		return strings.HasSuffix(s, literal), true
	case anyEnd:
		return strings.HasPrefix(s, literal), true
	}
	return s == literal, true
}

// likePattern is a pattern split into segments at each %. Every segment matches a fixed number of characters, so
// matching each at its leftmost position needs no backtracking.
type likePattern struct {
	likeOptions
	first, last segment
	middle      []segment
	// exact is true if the pattern has no %, so that first is the only segment.
	exact     bool
	folded    []byte
	prefilter literalPrefilter
}

// segment is a literal followed by zero or more wildcard runs.
type segment struct {
	literal      string
	wildcardRuns []wildcardRun
	length       int64
}

// wildcardRun is a sequence of underscores and the literal that follows it.
type wildcardRun struct {
	wildcardCount int64
	literal       string
}

func (o likeOptions) compilePattern(source string) (*likePattern, error) {
	if o.foldCase {
		source = string(o.appendFolded(nil, source))
	}
	var segments []segment
	for more := true; more; {
		s, rest, err := o.readSegment(source)
		if err != nil {
			return nil, err
		}
		segments = append(segments, s)
		source, more = strings.TrimLeft(rest, "%"), rest != ""
	}
	p := &likePattern{likeOptions: o, first: segments[0], exact: len(segments) == 1}
	if !p.exact {
		p.middle, p.last = segments[1:len(segments)-1], segments[len(segments)-1]
	}
	p.prefilter = newLiteralPrefilter(p.getPrefilterLiterals(), o.foldCase)
	return p, nil
}

// usesBatchSearch reports whether matchBatch searches the whole batch for the first literal.
func (p *likePattern) usesBatchSearch() bool {
	return !p.foldCase && p.first.length == 0 && len(p.middle) > 0
}

// getPrefilterLiterals returns the required literals, except those that matchBatch finds as fast as the prefilter
// would.
func (p *likePattern) getPrefilterLiterals() (literals []string) {
	segments := p.middle
	if p.foldCase {
		segments = append([]segment{p.first, p.last}, segments...)
	}
	for _, s := range segments {
		literals = append(literals, s.literal)
		for _, run := range s.wildcardRuns {
			literals = append(literals, run.literal)
		}
	}
	switch {
	case p.usesBatchSearch():
		return literals[1:]
	case p.foldCase && p.locale == ctype.Unicode:
		return splitAtUnicodeFolds(literals)
	}
	return literals
}

// splitAtUnicodeFolds returns the substrings of lower-case literals that only ASCII text can match, because the
// prefilter folds only ASCII case. The letters i and k are excluded as the lower case of U+0130 and U+212A.
func splitAtUnicodeFolds(literals []string) (parts []string) {
	for _, literal := range literals {
		parts = append(parts,
			strings.FieldsFunc(literal, func(c rune) bool { return c >= utf8.RuneSelf || c == 'i' || c == 'k' })...)
	}
	return parts
}

func (o likeOptions) readSegment(source string) (s segment, rest string, err error) {
	for wildcardCount := 0; ; {
		literal, after, err := readLiteral(source)
		if err != nil {
			return s, "", err
		}
		if wildcardCount == 0 {
			s.literal = literal
		} else {
			s.wildcardRuns = append(s.wildcardRuns, wildcardRun{int64(wildcardCount), literal})
		}
		if o.binary {
			s.length += int64(wildcardCount + len(literal))
		} else {
			s.length += int64(wildcardCount + text.CountChars(literal))
		}
		source = strings.TrimLeft(after, "_")
		if wildcardCount = len(after) - len(source); wildcardCount == 0 {
			return s, source, nil
		}
	}
}

// readLiteral reads up to the next wildcard.
func readLiteral(source string) (literal, rest string, err error) {
	var unescaped []byte
	for {
		end := strings.IndexAny(source, `%_\`)
		switch {
		case end < 0:
			return string(unescaped) + source, "", nil
		case source[end] != '\\':
			return string(unescaped) + source[:end], source[end:], nil
		case end+1 == len(source):
			return "", "", pgerr.New(pgerr.InvalidEscapeSequence, "LIKE pattern must not end with escape character")
		}
		unescaped = append(append(unescaped, source[:end]...), source[end+1])
		source = source[end+2:]
	}
}

// getCancellationInterval returns the number of rows to match between cancellation checks. An underscore between two %
// wildcards makes matching quadratic.
func (p *likePattern) getCancellationInterval() int {
	if slices.ContainsFunc(p.middle, func(s segment) bool { return s.wildcardRuns != nil }) {
		return 4
	}
	return vector.BatchSize
}

func (p *likePattern) matchBatch(subjects []string, results []int64) {
	switch {
	case p.usesBatchSearch():
		// The text before the first occurrence of the first literal does not affect the result.
		kernel.FindSubstring(results, subjects, p.middle[0].literal)
		literalSuffices := len(p.middle) == 1 && p.middle[0].wildcardRuns == nil && p.last.length == 0
		for i, offset := range results {
			results[i] = 1 + offset>>63
			if !literalSuffices && offset >= 0 {
				results[i] = types.BoolToInt(p.matchSubject(subjects[i][offset:]))
			}
		}
		return
	case !p.foldCase && !p.exact && len(p.middle) == 0 && p.first.wildcardRuns == nil && p.last.wildcardRuns == nil:
		matchPrefixAndSuffix(subjects, results, p.first.literal, p.last.literal)
		return
	}
	for i, s := range subjects {
		results[i] = types.BoolToInt(p.matchSubject(s))
	}
}

// matchPrefixAndSuffix compares up to 8 bytes of prefix as one word, which rejects most rows without a function call.
func matchPrefixAndSuffix(subjects []string, results []int64, prefix, suffix string) {
	var head [8]byte
	mask := uint64(1)<<(8*copy(head[:], prefix)) - 1
	prefixWord := binary.LittleEndian.Uint64(head[:])
	for i, s := range subjects {
		if len(s) >= len(head) && binary.LittleEndian.Uint64([]byte(s[:len(head)]))&mask != prefixWord {
			results[i] = 0
			continue
		}
		results[i] = types.BoolToInt(len(s) >= len(prefix)+len(suffix) && strings.HasPrefix(s, prefix) &&
			strings.HasSuffix(s, suffix))
	}
}

func (p *likePattern) matchSubject(s string) (ok bool) {
	if p.foldCase {
		p.folded = p.appendFolded(p.folded[:0], s)
		s = unsafe.String(unsafe.SliceData(p.folded), len(p.folded))
	}
	if p.first.length > 0 {
		if s, ok = p.cutSegment(s, &p.first); !ok {
			return false
		}
	}
	if p.exact {
		return s == ""
	}
	for i := range p.middle {
		if s, ok = p.findSegment(s, &p.middle[i]); !ok {
			return false
		}
	}
	switch {
	case p.last.wildcardRuns == nil:
		return strings.HasSuffix(s, p.last.literal)
	case p.binary:
		s = s[max(len(s)-int(p.last.length), 0):]
	default:
		s = s[text.FindCharOffsetFromEnd(s, p.last.length):]
	}
	_, ok = p.cutSegment(s, &p.last)
	return ok
}

// cutSegment matches seg at the start of s and returns the rest of s.
func (p *likePattern) cutSegment(s string, seg *segment) (rest string, ok bool) {
	s, ok = strings.CutPrefix(s, seg.literal)
	for i := 0; ok && i < len(seg.wildcardRuns); i++ {
		for range seg.wildcardRuns[i].wildcardCount {
			if s == "" {
				return "", false
			}
			s = s[p.getFirstCharSize(s):]
		}
		s, ok = strings.CutPrefix(s, seg.wildcardRuns[i].literal)
	}
	return s, ok
}

func (p *likePattern) getFirstCharSize(s string) int {
	if p.binary || s[0] < utf8.RuneSelf {
		return 1
	}
	return text.FindCharOffset(s, 1)
}

// findSegment returns the text after the leftmost match of seg in s.
func (p *likePattern) findSegment(s string, seg *segment) (rest string, ok bool) {
	for s != "" {
		offset := 0
		if !strings.HasPrefix(s, seg.literal) {
			if offset = strings.Index(s, seg.literal); offset < 0 {
				break
			}
		}
		if seg.wildcardRuns == nil {
			return s[offset+len(seg.literal):], true
		}
		if rest, ok = p.cutSegment(s[offset:], seg); ok {
			return rest, true
		}
		s = s[offset+p.getFirstCharSize(s[offset:]):]
	}
	return "", false
}

var errEscapeString = pgerr.New(pgerr.InvalidEscapeSequence, "invalid escape string").
	WithHint("The escape string must be empty or one character.")

// appendLikeEscaped rewrites pattern to use a backslash instead of the ESCAPE character escape.
func appendLikeEscaped(call *function.Call, dst []byte, pattern, escape string) ([]byte, error) {
	if text.CountChars(escape) > 1 || call.Result.Is(types.Bytea) && len(escape) > 1 {
		return nil, errEscapeString
	}
	for escaped := false; pattern != ""; {
		if !escaped && escape != "" && strings.HasPrefix(pattern, escape) {
			dst = append(dst, '\\')
			pattern = pattern[len(escape):]
			escaped = true
			continue
		}
		if pattern[0] == '\\' && !escaped {
			dst = append(dst, '\\')
		}
		dst = append(dst, pattern[0])
		pattern = pattern[1:]
		escaped = false
	}
	return dst, nil
}

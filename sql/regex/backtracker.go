package regex

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"

	"github.com/coppicedb/coppice/sql/ctype"
)

// backtracker matches the patterns with back-references, which a DFA cannot.
type backtracker struct {
	engine     *regexp2.Regexp
	source     string
	preference preference
	// boundedEngines maps a match length in characters to an anchored engine that accepts only longer matches, or only
	// shorter ones if preference is shortest.
	boundedEngines map[int]*regexp2.Regexp
}

const (
	initialTimeout = 250 * time.Millisecond
	maxTimeout     = 8 * time.Second
	// maxStack bounds the memory that one match may take, in words.
	maxStack          = 1 << 24
	maxBoundedEngines = 64
)

// expandWordAnchors rewrites the word boundary anchors in source as lookarounds, because regexp2 defines word
// characters differently.
func expandWordAnchors(source string, locale ctype.Locale) (string, error) {
	count := 0
	for _, anchor := range []string{wordStart, wordEnd, `\b`, `\B`} {
		count += strings.Count(source, anchor)
	}
	if count == 0 {
		return source, nil
	}
	word := lookupNamedClass("word", locale).formatSource()
	after, notAfter, before, notBefore := "(?<="+word+")", "(?<!"+word+")", "(?="+word+")", "(?!"+word+")"
	boundary := "(?:" + notAfter + before + "|" + after + notBefore + ")"
	if count*len(boundary) > maxSourceSize {
		return "", errTooComplex
	}
	return strings.NewReplacer(
		wordStart, notAfter+before, wordEnd, after+notBefore, `\b`, boundary, `\B`, "(?!"+boundary+")",
	).Replace(source), nil
}

func newBacktracker(source string, lengthPreference preference, locale ctype.Locale) (*backtracker, error) {
	source, err := expandWordAnchors(source, locale)
	if err != nil {
		return nil, err
	}
	engine, err := compileEngine(source)
	return &backtracker{engine: engine, source: source, preference: lengthPreference}, err
}

func compileEngine(source string) (*regexp2.Regexp, error) {
	engine, err := regexp2.Compile(source, regexp2.OptionMaxBacktrackingStackSize(maxStack))
	if err != nil {
		return nil, errTooComplex
	}
	return engine, nil
}

// findMatch finds the leftmost match at or after from, then repeatedly searches for a longer or shorter match with the
// same start, according to preference.
func (b *backtracker) findMatch(ctx context.Context, s string, from int, spans []int) (bool, error) {
	found, err := findWithTimeout(ctx, b.engine, s, from, spans)
	for improved := found; improved && b.canImproveMatch(s, spans); {
		boundedEngine, err := b.getBoundedEngine(utf8.RuneCountInString(s[spans[0]:spans[1]]))
		if err == nil && ctx != nil {
			err = ctx.Err()
		}
		if err != nil {
			return false, err
		}
		if improved, err = findWithTimeout(ctx, boundedEngine, s, spans[0], spans); err != nil {
			return false, err
		}
	}
	return found, err
}

func (b *backtracker) canImproveMatch(s string, spans []int) bool {
	return b.preference == longest && spans[1] < len(s) || b.preference == shortest && spans[1] > spans[0]
}

func (b *backtracker) getBoundedEngine(length int) (boundedEngine *regexp2.Regexp, err error) {
	if boundedEngine = b.boundedEngines[length]; boundedEngine != nil {
		return boundedEngine, nil
	}
	bound := fmt.Sprintf(`(?<!\G(?s:.){0,%d})`, length)
	if b.preference == shortest {
		bound = fmt.Sprintf(`(?<=\G(?s:.){0,%d})`, length-1)
	}
	if boundedEngine, err = compileEngine(`\G(?:` + b.source + ")" + bound); err != nil {
		return nil, err
	}
	if b.boundedEngines == nil || len(b.boundedEngines) == maxBoundedEngines {
		b.boundedEngines = map[int]*regexp2.Regexp{}
	}
	b.boundedEngines[length] = boundedEngine
	return boundedEngine, nil
}

// findWithTimeout runs engine with a timeout, which is the only way to interrupt regexp2. It retries with twice the
// timeout, up to maxTimeout, unless ctx is cancelled.
func findWithTimeout(ctx context.Context, engine *regexp2.Regexp, s string, from int, spans []int) (bool, error) {
	for timeout := initialTimeout; timeout <= maxTimeout; timeout *= 2 {
		engine.MatchTimeout = timeout
		match, err := engine.FindStringMatchStartingAt(s, from)
		switch {
		case err == nil && match == nil:
			return false, nil
		case err == nil:
			copySpans(spans, match)
			return true, nil
		case ctx != nil && ctx.Err() != nil:
			return false, ctx.Err()
		}
	}
	return false, errTooComplex
}

func copySpans(spans []int, match *regexp2.Match) {
	for i := range len(spans) / 2 {
		spans[2*i], spans[2*i+1] = -1, -1
		if group := match.GroupByNumber(i); group != nil && len(group.Captures) > 0 {
			start, length := group.ByteRange()
			spans[2*i], spans[2*i+1] = start, start+length
		}
	}
}

// Package regex matches PostgreSQL's regular expressions, in the locales of package ctype.
//
// A pattern is translated to Go's syntax and compiled by package regexp/syntax. A lazy DFA over that program finds the
// leftmost-longest match, or the leftmost-shortest if the first quantifier is non-greedy. The DFAs of the
// subexpressions then resolve the capture groups within that span. A lookaround constraint is a zero-width assertion
// with a separate DFA. Patterns with back-references use a backtracking engine, which finds the same span but assigns
// groups by the order of alternatives.
//
// Start with [Compile].
package regex

import (
	"context"
	"strings"
	"unicode/utf8"

	"github.com/coppicedb/coppice/sql/ctype"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// Regex is a compiled pattern. It caches DFA states while matching, so it is not safe for concurrent use.
type Regex struct {
	translation
	// prefix is a literal prefix of every match. literal is true if prefix is the entire pattern.
	prefix  string
	literal bool
	// Exactly one of dfa and backtracker is non-nil.
	dfa         *lazyDFA
	backtracker *backtracker
	required    Literals
	resolver    submatchResolver
	spans       []int
}

// Compile compiles pattern with options.
func Compile(pattern string, options Options) (*Regex, error) {
	t, err := translatePattern(pattern, options)
	if err != nil {
		return nil, err
	}
	re := &Regex{translation: t, spans: make([]int, 2*(t.groupCount+1))}
	if t.hasBackReferences {
		re.backtracker, err = newBacktracker(t.lookarounds.expandPlaceholders(t.root.source),
			t.root.preference, options.Locale)
		return re, err
	}
	if err := t.lookarounds.compileDFAs(options.Locale); err != nil {
		return nil, err
	}
	dfa, tree, err := compileDFA(t.root.source, options.Locale, t.lookarounds)
	if err != nil {
		return nil, err
	}
	re.dfa = dfa
	re.resolver.locale, re.resolver.lookarounds = options.Locale, t.lookarounds
	re.prefix, re.literal = dfa.program.Prefix()
	re.required.collectLiterals(tree)
	return re, nil
}

// IsValidPattern reports whether pattern is syntactically valid. It is much cheaper than Compile.
func IsValidPattern(pattern string, locale ctype.Locale) bool {
	_, err := translatePattern(pattern, Options{Locale: locale})
	return err == nil
}

var errTooComplex = pgerr.New(pgerr.StatementTooComplex, "regular expression is too complex")

// GroupCount returns the number of capturing groups.
func (re *Regex) GroupCount() int { return re.groupCount }

// RequiredLiterals returns substrings that every matching subject contains.
func (re *Regex) RequiredLiterals() Literals { return re.required }

// HasMatch reports whether the pattern matches anywhere in s.
func (re *Regex) HasMatch(ctx context.Context, s string) (bool, error) {
	if re.backtracker != nil {
		return findWithTimeout(ctx, re.backtracker.engine, s, 0, re.spans)
	}
	re.lookarounds.setSubject(s)
	start := re.findCandidateStart(s, 0)
	if start < 0 || re.literal {
		return start >= 0, nil
	}
	end, err := re.dfa.findMatchEnd(ctx, s, start, len(s), anyMatch)
	return end >= 0, err
}

// findCandidateStart returns the first offset in s, at or after from, at which re.prefix occurs, or -1.
func (re *Regex) findCandidateStart(s string, from int) int {
	if re.prefix == "" {
		return from
	}
	offset := strings.Index(s[from:], re.prefix)
	if offset < 0 {
		return -1
	}
	return from + offset
}

// FindMatch returns the first match in s that starts at or after from, or nil. The result holds the start and end
// offsets of the match and, if withGroups is true, of each group, with -1 for an unmatched group. The next call
// overwrites it.
func (re *Regex) FindMatch(ctx context.Context, s string, from int, withGroups bool) ([]int, error) {
	find := re.findSpan
	if re.backtracker != nil {
		find, withGroups = re.backtracker.findMatch, false
	}
	found, err := find(ctx, s, from, re.spans)
	if !found || err != nil {
		return nil, err
	}
	if withGroups && re.groupCount > 0 {
		err = re.resolveSubmatches(ctx, s)
	}
	return re.spans, err
}

// maxAttempts is the number of anchored attempts before one unanchored search checks that a match exists. This keeps a
// failing search linear in the subject length.
const maxAttempts = 16

func (re *Regex) findSpan(ctx context.Context, s string, from int, spans []int) (bool, error) {
	re.lookarounds.setSubject(s)
	for attempts := 0; from <= len(s); attempts++ {
		if from = re.findCandidateStart(s, from); from < 0 {
			break
		}
		from = re.dfa.skipToFirstByte(s, from)
		if attempts == maxAttempts {
			if end, err := re.dfa.findMatchEnd(ctx, s, from, len(s), anyMatch); end < 0 {
				return false, err
			}
		}
		end, err := re.dfa.findMatchEnd(ctx, s, from, len(s),
			searchOptions{stopAtFirst: re.root.preference == shortest})
		if end >= 0 || err != nil {
			spans[0], spans[1] = from, end
			return true, err
		}
		from = SkipRune(s, from)
	}
	return false, nil
}

// SkipRune returns the offset after the character at offset, or len(s)+1 if offset is len(s).
func SkipRune(s string, offset int) int {
	_, size := utf8.DecodeRuneInString(s[offset:])
	return offset + max(size, 1)
}

// resolveSubmatches sets the group spans within the match re.spans[0:2]. It passes all of s, because anchors depend on
// the characters around the match.
func (re *Regex) resolveSubmatches(ctx context.Context, s string) error {
	for i := 2; i < len(re.spans); i++ {
		re.spans[i] = -1
	}
	resolver := &re.resolver
	resolver.ctx, resolver.subject, resolver.spans = ctx, s, re.spans
	resolver.choicePoints, resolver.ends = resolver.choicePoints[:0], resolver.ends[:0]
	return resolver.resolveNode(&re.root, re.spans[0], re.spans[1])
}

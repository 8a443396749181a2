package regex

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/coppicedb/coppice/sql/ctype"
)

// lookaround is a lookahead or lookbehind constraint. Its placeholder in the enclosing pattern is an empty group named
// lookaroundPrefix plus its index, which compileDFA converts to a zero-width assertion.
type lookaround struct {
	// opening is one of (?= (?! (?<= and (?<!. source is the constraint's pattern, enclosed in a group.
	opening, source string
	dfa             *lazyDFA
	// ends lists where the matches of a lookbehind's source end in subject, if scanned is set.
	ends    []offsetRange
	subject string
	scanned bool
}

const lookaroundPrefix = "look"

var lookaroundGroup = regexp.MustCompile(`\(\?P<` + lookaroundPrefix + `(\d+)>\)`)

// lookarounds lists the constraints of one pattern, with nested constraints before their parents.
type lookarounds []*lookaround

// addConstraint appends a constraint to list and returns its placeholder.
func (list *lookarounds) addConstraint(opening, source string) string {
	*list = append(*list, &lookaround{opening: opening, source: source})
	return "(?P<" + lookaroundPrefix + strconv.Itoa(len(*list)-1) + ">)"
}

// expandPlaceholders replaces each placeholder in source with its constraint, for the backtracking engine.
func (list lookarounds) expandPlaceholders(source string) string {
	return lookaroundGroup.ReplaceAllStringFunc(source, func(group string) string {
		index, _ := strconv.Atoi(lookaroundGroup.FindStringSubmatch(group)[1]) // addConstraint generated the digits
		return list[index].opening + list.expandPlaceholders(list[index].source) + ")"
	})
}

func (list lookarounds) compileDFAs(locale ctype.Locale) (err error) {
	for _, l := range list {
		if l.dfa, _, err = compileDFA(l.source, locale, list); err != nil {
			return err
		}
		l.dfa.stateLimit = max(maxStates/len(list), minStates)
	}
	return nil
}

// setSubject invalidates the cached lookbehind results unless they are for s.
func (list lookarounds) setSubject(s string) {
	for _, l := range list {
		l.scanned = l.scanned && l.subject == s
	}
}

// isSatisfied reports whether the constraint is true at offset in s.
func (l *lookaround) isSatisfied(ctx context.Context, s string, offset int) (bool, error) {
	negated := strings.HasSuffix(l.opening, "!")
	if !strings.Contains(l.opening, "<") {
		end, err := l.dfa.findMatchEnd(ctx, s, offset, len(s), searchOptions{stopAtFirst: true})
		return end >= 0 != negated, err
	}
	if !l.scanned {
		l.ends = l.ends[:0]
		if _, err := l.dfa.findMatchEnd(ctx, s, 0, len(s), searchOptions{mode: unanchored, ends: &l.ends}); err != nil {
			return false, err
		}
		l.subject, l.scanned = strings.Clone(s), true // the caller may reuse the bytes of s
	}
	index, _ := slices.BinarySearchFunc(l.ends, offset, func(ends offsetRange, offset int) int {
		return cmp.Compare(ends.last, offset)
	})
	return (index < len(l.ends) && l.ends[index].first <= offset) != negated, nil
}

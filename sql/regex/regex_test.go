package regex

import (
	"context"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/coppicedb/coppice/sql/ctype"
	"github.com/coppicedb/coppice/sql/pgerr"
)

func mustCompilePattern(t *testing.T, pattern string) *Regex {
	t.Helper()
	re, err := Compile(pattern, Options{})
	if err != nil {
		t.Fatalf("%s: %v", pattern, err)
	}
	return re
}

func joinRandomPieces(r *rand.Rand, pieces []string, n int) string {
	var s strings.Builder
	for range n {
		s.WriteString(pieces[r.IntN(len(pieces))])
	}
	return s.String()
}

func compareWithReference(t *testing.T, re *Regex, reference *regexp.Regexp, s string) {
	t.Helper()
	expected := reference.FindStringIndex(s)
	spans, err := re.FindMatch(t.Context(), s, 0, true)
	if err != nil || !slices.Equal(spans[:min(len(spans), 2)], expected) {
		t.Fatalf("%s in %.80q: got %v, %v; expected %v", reference, s, spans, err, expected)
	}
	if found, err := re.HasMatch(t.Context(), s); err != nil || found != (expected != nil) {
		t.Fatalf("%s in %.80q: HasMatch returned %v, %v", reference, s, found, err)
	}
}

func TestDFAFindsLeftmostLongestMatch(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	pieces := strings.Fields(`a b é . a* b+ c? [ab] [^a]* (a|ab) (b|c)* | ^ $ \y \w{2} (ab){1,2}`)
	for range 3000 {
		pattern := joinRandomPieces(r, pieces, 1+r.IntN(5))
		re, reference := mustCompilePattern(t, pattern),
			regexp.MustCompile("(?s)"+strings.ReplaceAll(pattern, `\y`, `\b`))
		reference.Longest()
		for range 8 {
			compareWithReference(t, re, reference,
				joinRandomPieces(r, []string{"a", "b", "c", "é", " ", "\n"}, r.IntN(40)))
		}
	}
}

// A back-reference to an empty group does not affect the match, but forces the backtracking engine.
func TestDFALookaroundMatchesBacktracker(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	pieces := strings.Fields(`a b é . a* b+? [^a]* (a|ab) (b|bc)* ^ $ \y (?=a) (?!b+c) (?<=a) (?<!é.*) (?=.*c$) (?<=^b|c) (?=a(?<!ba))`)
	for range 600 {
		pattern := joinRandomPieces(r, pieces, 1+r.IntN(4))
		re, reference := mustCompilePattern(t, pattern), mustCompilePattern(t, `()\1(?:`+pattern+")")
		for range 6 {
			s := joinRandomPieces(r, []string{"a", "b", "c", "é", " "}, r.IntN(12))
			spans, err := re.FindMatch(t.Context(), s, 0, true)
			expected, referenceErr := reference.FindMatch(t.Context(), s, 0, false)
			if err != nil || referenceErr != nil ||
				!slices.Equal(spans[:min(len(spans), 2)], expected[:min(len(expected), 2)]) {
				t.Fatalf("%s in %q: expected %v (%v), got %v (%v)", pattern, s, expected, referenceErr, spans, err)
			}
		}
	}
}

func TestDFACacheResetPreservesResults(t *testing.T) {
	const pattern = `[ab]*a[ab]{14}c` // needs 2^15 states
	r := rand.New(rand.NewPCG(2, 2))
	re, reference := mustCompilePattern(t, pattern), regexp.MustCompile(pattern)
	for range 10 {
		compareWithReference(t, re, reference, joinRandomPieces(r, []string{"a", "b"}, 5000)+"c")
	}
	if len(re.dfa.states) > maxStates+len(contextRunes) {
		t.Errorf("%d cached states exceed maxStates", len(re.dfa.states))
	}
}

func TestSlowMatchesAreCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for pattern, s := range map[string]string{
		`a*b|c`:          strings.Repeat("a", 1<<20) + "c",
		`^(a+)+\1(?=b)$`: strings.Repeat("a", 60) + "!b",
	} {
		if _, err := mustCompilePattern(t, pattern).FindMatch(ctx, s, 0, false); !pgerr.HasCode(err,
			pgerr.QueryCanceled) {
			t.Errorf("%s: %v", pattern, err)
		}
	}
}

func TestCompileEnforcesDepthLimit(t *testing.T) {
	if _, err := Compile(strings.Repeat("(", 1<<20), Options{}); !pgerr.HasCode(err, pgerr.StatementTooComplex) {
		t.Errorf("got %v", err)
	}
}

func FuzzFind(f *testing.F) {
	f.Add(`(?i)^(a|b\d{1,2}?)[^[:space:]x-z]*\y`, "B12c d")
	f.Add(`(?<=a)(.)\1\M`, "abb é")
	f.Add(`(?xn) \x61 # letter`, "\na")
	f.Fuzz(func(t *testing.T, pattern, s string) {
		if both := pattern + " " + s; len(both) > 100 || !utf8.ValidString(both) || strings.Contains(both, "\x00") {
			t.Skip()
		}
		re, err := Compile(pattern, Options{})
		if err != nil {
			return
		}
		spans, _ := re.FindMatch(t.Context(), s, 0, true)
		for span := range slices.Chunk(spans, 2) {
			if span[0] >= 0 && !utf8.ValidString(s[span[0]:span[1]]) {
				t.Fatalf("spans %v split a UTF-8 sequence", spans)
			}
		}
	})
}

func TestSubmatchResolutionIsPolynomial(t *testing.T) {
	s := strings.Repeat("a", 200) + "b" + strings.Repeat("a", 200)
	spans, err := mustCompilePattern(t, `^(.*)(.*)(.*)(.*)(.*)(.*)b(a*)$`).FindMatch(t.Context(), s, 0, true)
	if err != nil || !slices.Equal(spans[2:6], []int{0, 200, 200, 200}) {
		t.Errorf("got %v, %v", spans, err)
	}
}

func TestCompileEnforcesSizeLimit(t *testing.T) {
	for _, pattern := range []string{strings.Repeat(`\w`, 2000), strings.Repeat("(a{250}){4}", 1000)} {
		if _, err := Compile(pattern, Options{Locale: ctype.Unicode}); !pgerr.HasCode(err, pgerr.StatementTooComplex) {
			t.Errorf("%.20s: got %v, expected 54001", pattern, err)
		}
	}
}

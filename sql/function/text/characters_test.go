package text

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode"
)

func TestWordAtATimeMatchesRuneReference(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	alphabet := []rune("azAZ@[`{ 0\x7féÁÚ€😀")
	restrictToASCII := func(f func(rune) rune) func(rune) rune {
		return func(c rune) rune {
			if c > unicode.MaxASCII {
				return c
			}
			return f(c)
		}
	}
	for range 20000 {
		runes, alphabetSize := make([]rune, r.IntN(30)), 1+r.IntN(len(alphabet))
		for i := range runes {
			runes[i] = alphabet[r.IntN(alphabetSize)]
		}
		s, n := string(runes), r.IntN(40)-5
		clampedCount := min(max(n, 0), len(runes))
		if CountChars(s) != len(runes) || s[:FindCharOffset(s, int64(n))] != string(runes[:clampedCount]) ||
			s[FindCharOffsetFromEnd(s, int64(n)):] != string(runes[len(runes)-clampedCount:]) {
			t.Fatalf("%q: length %d; %d characters end at %d and start at %d", s, CountChars(s), n,
				FindCharOffset(s, int64(n)), FindCharOffsetFromEnd(s, int64(n)))
		}
		lower, upper := string(AppendLower([]byte("X"), s)), string(AppendUpper([]byte("x"), s))
		if lower != "X"+strings.Map(restrictToASCII(unicode.ToLower), s) ||
			upper != "x"+strings.Map(restrictToASCII(unicode.ToUpper), s) {
			t.Fatalf("%q: lower %q, upper %q", s, lower, upper)
		}
	}
}

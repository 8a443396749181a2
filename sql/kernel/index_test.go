package kernel

import (
	"strings"
	"testing"
)

func TestFindSubstringMatchesStringsIndex(t *testing.T) {
	runAtEveryLevel(t, func(t *testing.T, s sample) {
		alphabet := "ab\x00cdé"[:2+s.IntN(6)]
		generateString := func(n int) string {
			text := make([]byte, n)
			for i := range text {
				text[i] = alphabet[s.IntN(len(alphabet))]
			}
			return string(text)
		}
		// The strings are slices of one buffer, so a SIMD variant that read past a string's end would find false
		// matches.
		text, needle := generateString(400), generateString(s.IntN(8))
		strs := make([]string, s.IntN(40))
		for i := range strs {
			start := s.IntN(100)
			strs[i] = text[start : start+s.IntN(1+s.IntN(300))]
		}
		got := make([]int64, len(strs))
		FindSubstring(got, strs, needle)
		expectElements(t, "FindSubstring", got, func(i int) int64 { return int64(strings.Index(strs[i], needle)) })
		PrefilterIgnoringCase(got, strs, strings.NewReplacer("a", "A", "d", "D").Replace(needle))
		for i, offset := range got {
			if offset < 0 && strings.Contains(strs[i], needle) {
				t.Fatalf("PrefilterIgnoringCase rejected %q, which contains %q", strs[i], needle)
			}
		}
	})
}

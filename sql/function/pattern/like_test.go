package pattern

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func TestLikeMatchesEquivalentRegexp(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	tokens := [][2]string{
		{"a", "a"}, {"b", "b"}, {"A", "A"}, {"é", "é"}, {"abababab", "abababab"}, {"%", ".*"}, {"%", ".*"},
		{"_", "."}, {`\%`, "%"},
	}
	letters := []string{"a", "b", "ab", "abab", "A", "é", "%"}
	subjects, results := make([]string, 50), make([]int64, 50)
	for iteration := range 3000 {
		var source, equivalent strings.Builder
		options := likeOptions{foldCase: iteration%4 == 0}
		if options.foldCase {
			equivalent.WriteString("(?i)")
		}
		equivalent.WriteString("^")
		for range r.IntN(6) {
			token := tokens[r.IntN(len(tokens))]
			source.WriteString(token[0])
			equivalent.WriteString(token[1])
		}
		for i := range subjects {
			subjects[i] = ""
			for range r.IntN(1 + r.IntN(40)) {
				subjects[i] += letters[r.IntN(len(letters))]
			}
		}
		pattern, err := options.compilePattern(source.String())
		if err != nil {
			t.Fatal(err)
		}
		pattern.matchBatch(subjects, results)
		reference := regexp.MustCompile(equivalent.String() + "$")
		for i, s := range subjects {
			if expected := reference.MatchString(s); (results[i] == 1) != expected {
				t.Fatalf("%q LIKE %q with %+v: got %d, expected %t", s, source.String(), options, results[i], expected)
			}
		}
	}
}

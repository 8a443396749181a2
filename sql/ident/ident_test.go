package ident

import (
	"slices"
	"testing"
)

func TestQuoteAndSplit(t *testing.T) {
	for name, expected := range map[string]string{
		"a_1": "a_1", "name": "name", "user": `"user"`, "1a": `"1a"`, "A.b": `"A.b"`, `a"b`: `"a""b"`,
	} {
		parts, err := SplitQualifiedName(" Public . " + Quote(name))
		if Quote(name) != expected || err != nil || !slices.Equal(parts, []string{"public", name}) {
			t.Errorf("%s is quoted as %s and parsed as %q, %v", name, Quote(name), parts, err)
		}
	}
	for _, text := range []string{"", "a.", ".a", "a b", `"a`} {
		if parts, err := SplitQualifiedName(text); err == nil {
			t.Errorf("%q was parsed as %q, expected an error", text, parts)
		}
	}
}

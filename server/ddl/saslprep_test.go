package ddl

import (
	"strings"
	"testing"
)

// The expected values reproduce the verifiers that PostgreSQL 16 stores.
func TestPreparePassword(t *testing.T) {
	for password, expected := range map[string]string{
		"plain\x07":          "plain\x07",
		"a\u200bb":           "a b",
		"a\u00a0b":           "a b",
		"I\u00adX":           "IX",
		"a\u1806b":           "ab",
		"\u00ad":             "\u00ad",
		"\u2168":             "IX",
		"e\u0301":            "\u00e9",
		"\u2168\x07":         "\u2168\x07",
		"\u2168\xff":         "\u2168\xff",
		"a\u0340":            "a\u0340",    // prohibited only before normalisation
		"\u1d2c":             "\u1d2c",     // unassigned in Unicode 3.2, although it normalises to A
		"\U0001f130":         "\U0001f130", // likewise
		"\u0627\u00a01":      "\u0627\u00a01",
		"\u05d0\u2122\u05d0": "\u05d0TM\u05d0", // left-to-right only after normalisation
		"a" + strings.Repeat("\u0301", 40) + "\u0323": "\u1ea1" + strings.Repeat("\u0301", 40),
	} {
		if prepared := PreparePassword(password); prepared != expected {
			t.Errorf("%+q: got %+q, expected %+q", password, prepared, expected)
		}
	}
}

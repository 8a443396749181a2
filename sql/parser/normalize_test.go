package parser

import (
	"slices"
	"strings"
	"testing"
)

func TestNormalizeSplitsShapeAndLiterals(t *testing.T) {
	for _, test := range []struct {
		source string
		// shape has a question mark for the NUL byte before each literal's kind.
		shape  string
		values []string
	}{
		{`SELECT t1.a$1, "x=1" FROM t1 WHERE a>=-5 AND b='it''s';`,
			`SELECT t1.a$1, "x=1" FROM t1 WHERE a>=-?i AND b=?s`, []string{"5", "it's"}},
		{"values (2147483647, 2147483649, 1., .5, 1e-3)", "values (?i, ?l, ?n, ?n, ?n)",
			[]string{"2147483647", "2147483649", "1.", ".5", "1e-3"}},
		{"SELECT -2147483648, 9223372036854775808, 0x1F, 1_000",
			"SELECT -2147483648, 9223372036854775808, 0x1F, 1_000", nil},
		{`SELECT E'a\'\\\n''', e'\x41\'', date'1', B'01', N'x'`, `SELECT ?s, e'\x41\'', date?s, B'01', N'x'`,
			[]string{"a'\\\n'", "1"}},
		{`SELECT $$it's$$, $a$ $$ $a$, '\', '--'`, "SELECT ?s, ?s, ?s, ?s", []string{"it's", " $$ ", `\`, "--"}},
		{"\t \t\nSELECT\r\n\f1,  \"a  b\" ", `SELECT ?i, "a  b"`, []string{"1"}},
		{"SELECT -/**/1, a <  -b", "SELECT - ?i, a < -b", []string{"1"}},
		{"/* 1 /* ' */ 2 */(SELECT 3--4\n); -- 5", "(SELECT ?i )", []string{"3"}},
	} {
		var query NormalizedQuery
		if !query.Normalize(test.source) {
			t.Errorf("%s: not normalized", test.source)
			continue
		}
		var values []string
		for _, literal := range query.Literals {
			values = append(values, literal.Value)
		}
		if shape := strings.ReplaceAll(string(query.Shape), "\x00", "?"); shape != test.shape ||
			!slices.Equal(values, test.values) {
			t.Errorf("%s: got %q with %q, expected %q with %q", test.source, shape, values, test.shape, test.values)
		}
		if parsed, err := ParseSingleStatement(test.source); err != nil || parsed.Text != query.Text {
			t.Errorf("%s: got text %q, but the parser returns %+v, %v", test.source, query.Text, parsed, err)
		}
	}
}

func TestNormalizeRejectsUnsupportedText(t *testing.T) {
	for _, source := range []string{
		"", "1", "SET a = 1", "EXPLAIN SELECT 1", "SELECT 1; SELECT 2", "SELECT 1;;", "SELECT $1, 2", "SELECT $1$a$1$",
		"SELECT 'a'\n'b'", "SELECT 'a' --\n'b'",
		"SELECT U&'a'", `SELECT u&"a", 1`, "SELECT 'a", `SELECT "a`, `SELECT E'a\'`, "SELECT $a$b$$",
		"SELECT 1 /* /* */", "SELECT 1..2",
		"; SELECT 1", // the benchmarks prevent plan cache hits with an empty statement
		"SELECT '\xff'", "SELECT 1 /* \x00 */",
	} {
		if new(NormalizedQuery).Normalize(source) {
			t.Errorf("%q was normalized", source)
		}
	}
}

package parser

import (
	"strings"
	"testing"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// FuzzExtensions checks that parsing any text returns a tree or an error whose position is within the text.
func FuzzExtensions(f *testing.F) {
	for _, seed := range []string{
		"SELECT DISTINCT TOP $1 _a[1: b = N'é'].c FROM o[v = 1]:_i[EXISTS _j]._m AS m WHERE NOT EXISTS _i[q]._r",
		`SELECT * FROM a REFERENTIAL JOIN U&"b" ON x LEFT OUTER MANY TO EXACT ONE JOIN c ON y LEFT TEXT JOIN t ON z LANGUAGE t.l`,
		"SELECT TOP 3 * FROM t AS a WITH CONSTANTS (r = 'x', s = (1, 2)) UNION ALL BY NAME TABLE u; /* c */ SELECT 1",
		"CREATE VIEW v (a) AS SELECT 1 WITH ASSOCIATIONS (MANY TO ONE JOIN s.t AS _t ON a WITH DEFAULT FILTER b, o._c AS d) WITH CHECK OPTION",
		"CREATE TABLE t (a int DEFAULT (1) + 2) WITH ASSOCIATIONS (JOIN u ON true)",
		"CREATE FUNCTION f (IN x nvarchar(8)) RETURNS r int LANGUAGE SQLSCRIPT DETERMINISTIC AS BEGIN DECLARE n int := :x; " +
			"IF :n = 0 THEN r = 1; ELSEIF n THEN r := 2; ELSE r := 3; END IF; END",
		"DECLARE n CONSTANT int NOT NULL := 1; BEGIN SELECT a INTO n FROM t; CASE n WHEN 1, 2 THEN RAISE EXCEPTION 'a%', n; END CASE; RETURN n; END",
		"BEGIN ATOMIC SELECT TOP 1 2; RETURN 1; END",
		"character varying(3)[]",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		checkError := func(_ any, err error) {
			if err != nil && (pgerr.ConvertError(err).Code == pgerr.InternalError ||
				pgerr.ConvertError(err).Position > len(text)) {
				t.Fatalf("%#v", err)
			}
		}
		checkError(nil, parseStatementAndBody(text))
		checkError(ParseExpr(text))
		checkError(ParseTypeName(text))
		checkError(ParseStandardBody(text, Signature{}))
		checkError(ParseBody(LanguagePLpgSQL, text, Signature{}))
		checkError(ParseBody(LanguageSQLScript, text, Signature{}))
	})
}

// FuzzDepth repeats two statement fragments and checks that any text accepted by checkDepth has a bounded tree depth.
// The fuzzer runs it in a child process, so a C stack overflow is reported like any other failure.
func FuzzDepth(f *testing.F) {
	const (
		// This repetition count exceeds maxJSONDepth if each repetition nests, but is too small to overflow the stack.
		repeatCount = 3 * maxDepth
		// One parse tree level produces up to four JSON levels.
		maxJSONDepth = 4 * maxDepth
	)
	for _, seed := range [][4]string{
		{"SELECT ", "", "1", "+1"},
		{"SELECT ", "(", "a", " OR b)"},
		{"SELECT ", "NOT ", "a", ""},
		{"SELECT ", "CASE WHEN a THEN ", "1", " END"},
		{"SELECT a", "", "", " BETWEEN 1 AND 2 IS NULL"},
		{"SELECT a", "", "", " AND b.c"},
		{"SELECT 1", "", "", ", 2 AS union"},
		{"SELECT 1", "", "", " UNION SELECT 1 case"},
		{"SELECT * FROM a", " JOIN b", "", " ON c OR d"},
		{"SELECT a", "", "", "[1].b::c"},
		{"CREATE RULE r AS ON INSERT TO t DO (", "SELECT 1;", "SELECT 1)", ""},
	} {
		f.Add(seed[0], seed[1], seed[2], seed[3])
	}
	f.Fuzz(func(t *testing.T, start, opening, middle, closing string) {
		if len(opening)+len(closing) > 40 {
			t.Skip("opening and closing exceed 40 bytes, which slows fuzzing")
		}
		text := start + strings.Repeat(opening, repeatCount) + middle + strings.Repeat(closing, repeatCount)
		if _, err := newSource(text); err != nil {
			return
		}
		if tree, err := pg.ParseToJSON(text); err == nil && measureJSONDepth(tree) > maxJSONDepth {
			t.Fatalf("checkDepth accepted a tree of JSON depth %d", measureJSONDepth(tree))
		}
	})
}

// measureJSONDepth returns the maximum nesting depth of json.
func measureJSONDepth(json string) (maxNesting int) {
	depth, quoted := 0, false
	for i := 0; i < len(json); i++ {
		switch c := json[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
			maxNesting = max(maxNesting, depth)
		case c == '}' || c == ']':
			depth--
		}
	}
	return maxNesting
}

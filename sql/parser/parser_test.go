package parser

import (
	"math/rand/v2"
	"strings"
	"testing"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/sql/pgerr"
)

func mustParseStatement(t *testing.T, text string) *Statement {
	t.Helper()
	stmt, err := ParseSingleStatement(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return stmt
}

func TestParsePreservesStatementText(t *testing.T) {
	const function = "CREATE FUNCTION f(x int) RETURNS r int AS BEGIN IF x > 0 THEN r := CASE WHEN x = 1 THEN 1 END; END IF; END"
	for _, expected := range [][]string{
		{"SELECT 'é;'", "SELECT 2"},
		{"SELECT TOP 1 'é;'", function, "BEGIN", "CREATE FUNCTION g() RETURNS int BEGIN ATOMIC SELECT 1; END", "END"},
	} {
		text := " " + strings.Join(expected, " ;\n;") + "; "
		list, err := Parse(text)
		if err != nil || len(list) != len(expected) {
			t.Fatalf("%s: %d statements, %v", text, len(list), err)
		}
		for i, stmt := range list {
			if stmt.Text != expected[i] || !strings.HasPrefix(text[stmt.Offset:], expected[i]) {
				t.Errorf("statement %d is %q at offset %d, expected %q", i, stmt.Text, stmt.Offset, expected[i])
			}
		}
	}
}

// Each statement with an extension must parse to the same tree as its standard SQL counterpart.
func TestPreprocessingProducesStandardTree(t *testing.T) {
	for extended, standard := range map[string]string{
		"SELECT TOP 5 a FROM t ORDER BY a":                                        "SELECT a FROM t ORDER BY a LIMIT 5",
		"SELECT (SELECT DISTINCT TOP $1 a FROM t), b FROM u":                      "SELECT (SELECT DISTINCT a FROM t LIMIT $1), b FROM u",
		"SELECT * FROM a REFERENTIAL JOIN b ON x":                                 "SELECT * FROM a JOIN b ON x",
		"SELECT * FROM a LEFT OUTER MANY TO EXACT ONE JOIN b ON x":                "SELECT * FROM a LEFT JOIN b ON x",
		"SELECT * FROM a TEXT JOIN t ON t.language = x LANGUAGE t.language":       "SELECT * FROM a JOIN t ON t.language = x",
		"SELECT * FROM t AS a WITH CONSTANTS (r = 'é', s = (1, 2)), u":            "SELECT * FROM t AS a, u",
		"CREATE VIEW v AS TABLE t WITH ASSOCIATIONS (t._a) WITH CHECK OPTION":     "CREATE VIEW v AS TABLE t WITH CHECK OPTION",
		"SELECT TOP 1 EXISTS (VALUES (1))":                                        "SELECT EXISTS (VALUES (1)) LIMIT 1",
		"SELECT EXISTS (_a[b]._c) AS x":                                           "SELECT EXISTS _a[b]._c AS x",
		"TABLE a UNION ALL BY NAME TABLE b":                                       "TABLE a UNION ALL TABLE b",
		"SELECT x[a:b] FROM o[v = 1]:_i[EXISTS _j]._m AS m":                       "SELECT x[a:b] FROM o AS m",
		"CREATE TABLE IF NOT EXISTS t (a int) WITH ASSOCIATIONS (JOIN u ON true)": "CREATE TABLE IF NOT EXISTS t (a int)",
		"WITH constants (a) AS (SELECT 1) SELECT TOP 1 a FROM constants":          "WITH constants (a) AS (SELECT 1) SELECT a FROM constants LIMIT 1",
	} {
		if !AreTreesEqual(mustParseStatement(t, extended).Node, mustParseStatement(t, standard).Node) {
			t.Errorf("%s\ndoes not parse as\n%s", extended, standard)
		}
	}
}

func TestExtensionKeywordsParseAsIdentifiers(t *testing.T) {
	for _, text := range []string{
		"SELECT top, many, one, exists e FROM associations constants",
		"SELECT * FROM a text JOIN b ON true",
		"SELECT * FROM a AS referential JOIN b ON true",
		"SELECT * FROM referential JOIN b ON b.referential JOIN c ON true",
	} {
		expected, err := pg.Parse(text)
		if stmt := mustParseStatement(t, text); err != nil || !AreTreesEqual(stmt.Node, expected.Stmts[0].Stmt) ||
			stmt.Ext.Joins != nil {
			t.Errorf("%s: parse tree differs from pg_query's (%v)", text, err)
		}
	}
}

func TestCardinalitiesAttachToJoinNodes(t *testing.T) {
	stmt := mustParseStatement(t,
		`SELECT * FROM a JOIN b ON true ONE TO MANY JOIN (SELECT * FROM c REFERENTIAL JOIN d ON true) s ON true
		LEFT TEXT JOIN e ON true LANGUAGE e.lang`)
	got := map[string]string{}
	for join, declared := range stmt.Ext.Joins {
		got[join.Rarg.GetRangeVar().GetRelname()] = declared.Cardinality.String()
	}
	if len(got) != 3 || got[""] != "ONE TO MANY" || got["d"] != "MANY TO EXACT ONE" || got["e"] != "MANY TO ONE" {
		t.Errorf("got %v", got)
	}
}

func TestParseAssociations(t *testing.T) {
	stmt := mustParseStatement(t, `CREATE VIEW v AS SELECT 1 WITH ASSOCIATIONS (
		MANY TO ONE JOIN s."T" ON f(a, b) WITH DEFAULT FILTER NOT gone, o._c AS _Buyer)`)
	joined, exported := stmt.Associations()[0], stmt.Associations()[1]
	if joined.Name != "T" || joined.Target.Schemaname != "s" || joined.Condition.Text != "f(a, b)" ||
		joined.DefaultFilter.Text != "NOT gone" {
		t.Errorf("got %+v", joined)
	}
	if exported.Name != "_buyer" || strings.Join(exported.ExportedName, ".") != "o._c" {
		t.Errorf("got %+v", exported)
	}
	if query, err := stmt.ExtractQueryText(); err != nil || query.Text != "SELECT 1" {
		t.Errorf("the query is %q (%v)", query.Text, err)
	}
}

// The ^ in each text marks the expected error position.
func TestSyntaxErrorPositions(t *testing.T) {
	for _, marked := range []string{
		"SELECT 'é'; SELECT 'é' FROM ^WHERE",
		"SELECT TOP 5 'é' FROM t WHERE ^ORDER BY 1",
		"SELECT ^TOP 5 a FROM t LIMIT 1",
		"SELECT * FROM a MANY TO ^TWO JOIN b ON true",
		"SELECT * FROM a ^FEW TO ONE JOIN b ON true",
		"SELECT * FROM a LEFT ^TEXT JOIN b ON true",
		"SELECT * FROM t WITH CONSTANTS (a ^'é')",
		"SELECT * FROM (SELECT * FROM t) s ^WITH CONSTANTS (a = 1)",
		"SELECT * FROM t[a = ^]:_b",
		"CREATE VIEW v AS SELECT 'é' WITH ASSOCIATIONS (JOIN u ^WHERE true)",
		"CREATE VIEW v AS SELECT 'é' WITH ASSOCIATIONS (JOIN u ON a = ^, JOIN w ON true)",
		"CREATE VIEW v AS SELECT 'é' WITH ASSOCIATIONS (JOIN u ON a ^ORDER BY 1)",
		"CREATE VIEW v AS SELECT 'é' WITH ASSOCIATIONS (JOIN u ON a^",
	} {
		_, err := Parse(strings.Replace(marked, "^", "", 1))
		if !pgerr.HasCode(err, pgerr.SyntaxError) || pgerr.ConvertError(err).Position != strings.Index(marked, "^") {
			t.Errorf("%s: got %+v", marked, err)
		}
	}
}

func TestParseRejectsInvalidUTF8(t *testing.T) {
	for _, text := range []string{"SELECT '\xff'", "SELECT 1\x00; DROP TABLE t"} {
		if _, err := Parse(text); !pgerr.HasCode(err, pgerr.CharacterNotInRepertoire) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestParseEnforcesDepthLimit(t *testing.T) {
	for _, link := range []string{
		"+1", "||a", "::int", " IS NULL", " UNION SELECT 1, 2", " UNION SELECT 1 case", " COLLATE c", " AT TIME ZONE z",
	} {
		if _, err := Parse("SELECT 1" + strings.Repeat(link, 30_000)); !pgerr.HasCode(err, pgerr.StatementTooComplex) {
			t.Errorf("a chain of %q: got %v", link, err)
		}
	}
	if _, err := ParseBody(LanguagePLpgSQL, "BEGIN"+strings.Repeat(" IF a THEN NULL;", 5000),
		Signature{}); !pgerr.HasCode(err, pgerr.StatementTooComplex) {
		t.Errorf("nested IF: got %v", err)
	}
	for _, flat := range []string{" OR a = 1", " AND a BETWEEN 1 AND 2", ", -1", "; SELECT 1 UNION SELECT 2"} {
		if _, err := Parse("SELECT 1" + strings.Repeat(flat, 1500)); err != nil {
			t.Errorf("a list of %q: %v", flat, err)
		}
	}
}

func TestExtractExprText(t *testing.T) {
	for _, expected := range []string{
		"1", "(a + 1) * (2)", "((a) + 1) * f(x, ')')", "CASE WHEN a THEN b END", "x::numeric(5, 2)[]",
		"interval '1' day", "- 1", "now() + '1 day'",
	} {
		stmt := mustParseStatement(t, "CREATE TABLE é (a int DEFAULT "+expected+" NOT NULL)")
		node := stmt.Node.GetCreateStmt().TableElts[0].GetColumnDef().Constraints[0].GetConstraint().RawExpr
		if got, offset, err := stmt.ExtractExprText(node); err != nil || got != expected ||
			!strings.HasPrefix(stmt.Source[offset:], expected) {
			t.Errorf("got %q at offset %d (%v), expected %q", got, offset, err, expected)
		}
	}
}

func TestParseTypeName(t *testing.T) {
	if name, err := ParseTypeName("character varying(3)[]"); err != nil ||
		ExtractStrings(name.Names)[1] != "varchar" || len(name.ArrayBounds) != 1 {
		t.Errorf("got %v, %v", name, err)
	}
	for _, text := range []string{"", "int x", "int, int", "int + 1", "int FROM t", "int::text", "int; SELECT 1"} {
		if _, err := ParseTypeName(text); !pgerr.HasCode(err, pgerr.SyntaxError) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

// With tokens randomly deleted or replaced, the hand-written parsers must return a tree or an error, and never panic.
func TestMutatedInputDoesNotPanic(t *testing.T) {
	samples := []string{
		"CREATE RECURSIVE VIEW v ( a ) AS SELECT TOP 3 a FROM o [ v = 1 ] : _i [ 1 : q ] . _m m WITH CONSTANTS ( r = 1 ) LEFT TEXT JOIN t ON x LANGUAGE t . l " +
			"WHERE NOT EXISTS _i [ q ] UNION ALL BY NAME TABLE u WITH ASSOCIATIONS ( EXACT ONE TO MANY JOIN s . t AS _t ON a WITH DEFAULT FILTER b , o . _c )",
		"CREATE FUNCTION f ( x int ) RETURNS r int DETERMINISTIC AS BEGIN DECLARE n int := :x ; IF :n = 0 THEN r = 1 ; ELSEIF n THEN " +
			"SELECT a INTO r FROM t ; ELSE CASE n WHEN 1 , 2 THEN RAISE EXCEPTION 'a%' , n ; END CASE ; END IF ; RETURN ; END",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 3000 {
		words := strings.Fields(samples[i%2])
		for range random.IntN(3) {
			words[random.IntN(len(words))] = []string{"", words[random.IntN(len(words))]}[random.IntN(2)]
		}
		text := strings.Join(words[:len(words)-random.IntN(2)*random.IntN(len(words))], " ")
		if err := parseStatementAndBody(text); err != nil &&
			(pgerr.ConvertError(err).Code == pgerr.InternalError || pgerr.ConvertError(err).Position > len(text)) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func parseStatementAndBody(text string) error {
	stmt, err := ParseSingleStatement(text)
	if err != nil || stmt.Node.GetCreateFunctionStmt() == nil {
		return err
	}
	body, err := stmt.ExtractBodyText()
	if err == nil {
		_, err = ParseBody(LanguageSQLScript, body.Text, Signature{ResultName: stmt.ResultName()})
	}
	return err
}

func BenchmarkParse(b *testing.B) {
	for name, sql := range map[string]string{
		"point": "SELECT a, b FROM t WHERE id = 42",
		"insert": "INSERT INTO t VALUES (0, '', NULL, 0.0)" + strings.Repeat(", (12345, 'some text', NULL, -6.75)",
			10_000),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := Parse(sql); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

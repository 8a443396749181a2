package differential

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/coppicedb/coppice/integration/harness"
)

const parameterizationSchema = `
	CREATE TYPE mood AS ENUM ('a', 'b');
	CREATE DOMAIN small AS int CHECK (VALUE < 9);
	CREATE TABLE item (id int PRIMARY KEY, n smallint, x numeric(6, 2), s varchar(3), c char(2), d date, m mood, k small, j jsonb);
	CREATE TABLE line (id bigint PRIMARY KEY, item int REFERENCES item, n int);
	CREATE TABLE low (n int CHECK (n < 3)); CREATE TABLE high (n int CHECK (n >= 3));
	CREATE UNIQUE INDEX ON line (n) WHERE n > 5;
	INSERT INTO item SELECT g, nullif(g % 5, 4), g / 4.0, chr(97 + g % 3), 'a', DATE '2020-01-01' + g, 'a', g % 7, '{"a": 1}' FROM generate_series(0, 29) g;
	INSERT INTO line SELECT g, g % 20, g % 6 FROM generate_series(0, 59) g;
	INSERT INTO low VALUES (1), (2), (NULL); INSERT INTO high VALUES (3), (7);
	CREATE VIEW tagged AS SELECT 'a' AS tag, n FROM low UNION ALL SELECT 'b', n FROM high;
	CREATE VIEW wide AS SELECT l.id, l.n, i.s, i.x FROM line l LEFT JOIN item i ON i.id = l.item;
	CREATE FUNCTION twice(v int) RETURNS int IMMUTABLE STRICT RETURN v * 2;
	CREATE FUNCTION announce(v text) RETURNS text LANGUAGE plpgsql AS $$BEGIN RAISE NOTICE '%', v; RETURN v; END$$`

// shapeGrammar maps each nonterminal to its productions. A nonterminal is written @name, and a literal #kind.
var shapeGrammar = map[string][]string{
	"statement": {
		"SELECT id, @int, @text, @other FROM item WHERE @cond",
		"SELECT @int AS v FROM item WHERE @cond ORDER BY #int, id LIMIT #int OFFSET #int",
		"SELECT id, @text FROM item WHERE @cond ORDER BY id DESC LIMIT #int",
		"SELECT n + #int, count(*), sum(x * #decimal) FROM item WHERE @cond GROUP BY n + #int HAVING count(*) > #int",
		"SELECT n + #int, count(*) FROM item GROUP BY GROUPING SETS ((n), (n + #int))",
		"SELECT (SELECT #int + n), count(*) FROM item GROUP BY (SELECT #int + n)",
		"SELECT DISTINCT n * #int FROM item WHERE @cond ORDER BY n * #int",
		"SELECT DISTINCT ON (n + #int) n FROM item ORDER BY n + #int, id",
		"SELECT announce(#string) FROM item WHERE id = #int ORDER BY announce(#string)",
		"SELECT string_agg(DISTINCT s || #string, ',' ORDER BY s || #string), max(@int) FILTER (WHERE @cond) FROM item",
		"SELECT id, sum(@int) OVER (ORDER BY id ROWS #int PRECEDING), lag(id, #int) OVER (ORDER BY id) FROM item",
		"SELECT l.id, i.s || #string FROM line l JOIN item i ON i.id = l.item WHERE l.id = #int OR i.n > #int",
		"SELECT l.id, i.x FROM item i LEFT JOIN line l ON i.id = l.item AND l.n = #int WHERE i.id = #int",
		"SELECT id FROM item WHERE @cond AND EXISTS (SELECT #int FROM line l WHERE l.item = item.id AND l.n >= #int)",
		"SELECT * FROM wide WHERE id = #int", "SELECT n FROM tagged WHERE tag = #string AND n <> #int",
		"SELECT * FROM tagged WHERE n BETWEEN #int AND #int", "SELECT * FROM tagged WHERE n IN (#int, #int)",
		"SELECT #int, #string UNION SELECT #int, #string", "VALUES (#int, #string), (-#decimal, #string)",
		"WITH w AS (SELECT id FROM item WHERE @cond) SELECT count(*) + #int FROM w, generate_series(#small, #small)",
		"INSERT INTO item (id, n, x, s, c, d, m, k) VALUES (100 + #int, #int, #decimal, #string, #string, #date, #string, #int) RETURNING *",
		"INSERT INTO line VALUES (#int, #int, #int), (70, #int, -#int) ON CONFLICT (id) DO UPDATE SET n = line.n + #int RETURNING *, #string",
		"INSERT INTO line VALUES (80, 1, 7), (81, #int, #int) ON CONFLICT (n) WHERE n > #int DO NOTHING RETURNING id",
		"UPDATE item SET n = @int, s = #string WHERE id = #int RETURNING n, s, @other",
		"DELETE FROM line WHERE id > #int AND n <> #int RETURNING id - #int",
		"MERGE INTO low USING (SELECT #int AS v) s ON n = v WHEN MATCHED THEN UPDATE SET n = #int WHEN NOT MATCHED THEN INSERT VALUES (v)",
	},
	"cond": {
		"id = #int", "#int < n", "id BETWEEN -#int AND #int", "n IN (#int, #int, #int)", "s NOT IN (#string, #string)",
		"x >= #decimal",
		"n = #decimal", "x < #int", "d > #date", "d <= DATE #date + #int", "d < #date::timestamp", "s LIKE #string",
		"c = #string", "m = #string",
		"id = ANY (ARRAY[#int, #int])", "#string IN (s, c)", "#digits BETWEEN n AND x",
		"(n, s) > (#int, #string)", "#int = #int",
		"s = ANY (ARRAY[#string, #string])", "x = ANY (ARRAY[#int, NULL])", "n <> ALL (ARRAY[#int, #int])",
		"n IS DISTINCT FROM #int", "@cond AND @cond", "(@cond OR @cond)", "NOT (@cond)", "@int > @int", "@text = @text",
	},
	"int": {
		"n", "#int", "-#int", "id + #int", "n - -#int", "#digits::int", "id / #int", "#int % #int", "twice(#int)",
		"coalesce(n, #int)", "nullif(n, #int)",
		"CASE WHEN @cond THEN #int ELSE #int END", "CASE n WHEN #int THEN @int END", "greatest(@int, #int)",
		"(ARRAY[#int, n])[#int]",
	},
	"text": {"s", "s || #string", "upper(#string)", "#string::varchar(#int)", "left(#string, #int)",
		"CASE WHEN @cond THEN #string ELSE s END", "j ->> #string"},
	"other": {
		"#string", "#decimal", "round(x, #int)", "#decimal::numeric(3, #int)", "d + INTERVAL #digits DAY",
		"#date::timestamptz", "ROW(#int, #string)",
		"#int::small", "pg_typeof(#int)", "to_char(d, #string)", "#decimal::float8 * n",
	},
}

// literalValues lists the values of each kind of literal. They are few, so that equal values and boundaries are
// frequent.
var literalValues = map[string][]string{
	"int":     {"0", "1", "1", "2", "2", "3", "3", "5", "7", "12", "40000", "2147483647", "2147483648", "3000000000"},
	"small":   {"0", "1", "2", "9"},
	"decimal": {"0.0", "1.0", "1.50", "2.255", ".5", "1e2", "12345.6"},
	"digits":  {"'0'", "'1'", "'2'", "' 3'", "'1.5'"},
	"string":  {"'a'", "'a'", "'b'", "E'b'", "$$c$$", "''", "'a '", "'a%'", "'it''s'", `E'\\'`, "'é'", "'DD'"},
	"date":    {"'2020-01-05'", "'2020-01-20'", "'2020-01-10 12:00'", "'infinity'", "'2020-02-30'", "'epoch'"},
}

var (
	nonterminalPattern = regexp.MustCompile(`@[a-z]+`)
	literalPattern     = regexp.MustCompile(`#[a-z]+`)
)

func chooseElement(random *rand.Rand, list []string) string { return list[random.IntN(len(list))] }

func generateShape(random *rand.Rand, symbol string) string {
	return nonterminalPattern.ReplaceAllStringFunc(chooseElement(random, shapeGrammar[symbol]),
		func(nonterminal string) string {
			return generateShape(random, nonterminal[1:])
		})
}

// generateTexts returns texts of shape. Each differs from its predecessor in about two literals, so that the key
// literals often match.
func generateTexts(random *rand.Rand, shape string, count int) (texts []string) {
	kinds := literalPattern.FindAllString(shape, -1)
	values := make([]any, len(kinds))
	format := literalPattern.ReplaceAllString(strings.ReplaceAll(shape, "%", "%%"), "%s")
	for i := range count {
		for slot, kind := range kinds {
			if i == 0 || i > 1 && random.IntN(len(kinds)+1) < 2 {
				values[slot] = chooseElement(random, literalValues[kind[1:]])
			}
		}
		// The comment makes each text unique, and moves the positions of errors.
		texts = append(texts,
			fmt.Sprintf("/* %s%x */ ", strings.Repeat("é", i%3), random.Uint32())+fmt.Sprintf(format, values...))
	}
	return texts
}

// recordingConn is a connection that records all that a client can observe of a statement.
type recordingConn struct {
	*pgconn.PgConn
	notices []string
}

func connectRecording(t *testing.T, url string) *recordingConn {
	config, err := pgconn.ParseConfig(url)
	if err != nil {
		t.Fatal(err)
	}
	conn := &recordingConn{}
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
		conn.notices = append(conn.notices, notice.Message)
	}
	if conn.PgConn, err = pgconn.ConnectConfig(t.Context(), config); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func (c *recordingConn) runQuery(t *testing.T, sql string) []*pgconn.Result {
	results, err := c.Exec(t.Context(), sql).ReadAll()
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return results
}

// observeStatement runs the first statement of sql in a transaction that it rolls back.
func (c *recordingConn) observeStatement(t *testing.T, sql string) string {
	c.runQuery(t, "BEGIN")
	defer c.runQuery(t, "ROLLBACK")
	c.notices = nil
	results, err := c.Exec(t.Context(), sql).ReadAll()
	slices.Sort(c.notices)
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return fmt.Sprintf("%+v %q", *failure, c.notices)
	} else if err != nil {
		t.Fatal(err)
	}
	result := results[0]
	operators := c.runQuery(t, "SELECT id, parent_id, operator, relation FROM coppice.last_query_operators")[0]
	return fmt.Sprintf("%v\n%s%s %q\n%s", result.FieldDescriptions, formatRows(result, false), result.CommandTag,
		c.notices, formatRows(operators, false))
}

func TestAutoParameterizationChangesNoResult(t *testing.T) {
	const textsPerShape = 12
	conn := connectRecording(t, harness.StartServer(t).URL())
	conn.runQuery(t, parameterizationSchema)
	for seed := *firstSeed; seed < *firstSeed+uint64(*queryCount/5) && !t.Failed(); seed++ {
		random := rand.New(rand.NewPCG(seed, 0))
		for _, text := range generateTexts(random, generateShape(random, "statement"), textsPerShape) {
			actual := conn.observeStatement(t, text)
			// A second semicolon adds an empty statement, and a text with several statements is never parameterized.
			if expected := conn.observeStatement(t, text+";;"); actual != expected {
				t.Errorf("seed %d: %s\ngot:\n%s\nexpected:\n%s", seed, text, actual, expected)
			}
		}
	}
}

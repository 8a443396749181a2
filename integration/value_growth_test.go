package integration

import (
	"io"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
)

// nestExpression substitutes innermost for the @ in pattern, recursively, depth times.
func nestExpression(pattern, innermost string, depth int) string {
	for range depth {
		innermost = strings.Replace(pattern, "@", innermost, 1)
	}
	return innermost
}

var (
	// nestedRecord has a text output of about 2^30 bytes, since its quotes double at each level.
	nestedRecord = nestExpression("(1,@)", "1", 30)
	// longNumbers has a text output of 260 MB.
	longNumbers = `('[' || repeat('1e-16000,', 16000) || '0]')::jsonb`
)

// The value sizes greatly exceed the 32 MB limit, but are small enough that a missing check does not crash the test
// process.
func TestGrowingValuesFailAtMemoryLimit(t *testing.T) {
	c := harness.StartServerWithConfig(t, newLimitedConfig(32<<20)).Connect(t)
	c.RunQuery("CREATE TABLE wide AS SELECT repeat('x', 500000) AS value; CREATE TABLE many AS SELECT g FROM generate_series(1, 1000) g")
	columns := strings.Repeat("value, ", 999) + "value"
	for name, sql := range map[string]string{
		"record output":       "SELECT " + nestedRecord,
		"record cast":         "SELECT length(" + nestedRecord + "::text)",
		"array output":        "SELECT " + nestExpression("ARRAY[ROW(@)]", "1", 15),
		"concat":              "SELECT concat(" + nestedRecord + ")",
		"format":              "SELECT format('%L', " + nestedRecord + ")",
		"array_to_string":     "SELECT array_to_string(ARRAY[" + nestedRecord + "], '')",
		"RAISE":               "DO $$ BEGIN RAISE NOTICE '%', " + nestedRecord + "; END $$",
		"jsonb output":        "SELECT " + longNumbers,
		"jsonb field as text": "SELECT jsonb_build_object('a', 1) || ('{\"b\": [' || repeat('1e-16000,', 16000) || '0]}')::jsonb ->> 'b'",
		"jsonb_pretty":        "SELECT jsonb_pretty((repeat('[', 500) || repeat('0,', 100000) || '0' || repeat(']', 500))::jsonb)",
		"json_agg":            "SELECT json_agg(" + longNumbers + ")",
		"to_json":             "SELECT " + nestExpression("to_json(@::text)", `'"'`, 29),
		"numeric array":       "SELECT array_fill(1e-16000, ARRAY[16000])",
		"quote_literal":       "SELECT " + nestExpression("quote_literal(@)", "'a'", 29),
		"quote_nullable":      "SELECT " + nestExpression("quote_nullable(@)", "'a'", 29),
		"quote_ident":         "SELECT " + nestExpression("quote_ident(@)", "'A'", 29),
		"encode":              "SELECT " + nestExpression("encode(@::bytea, 'hex')", "'a'", 29),
		"concat_ws":           "SELECT concat_ws(value, VARIADIC array_fill(1, ARRAY[1000])) FROM wide",
		"regexp_replace":      `SELECT regexp_replace(value, '.*', repeat('\&', 1000)) FROM wide`,
		"regexp_match":        "SELECT regexp_match(value, repeat('(', 100) || '.*' || repeat(')', 100)) FROM wide",
		"to_char":             "SELECT to_char(1, repeat('9', 3000000))",
		"populate_record":     "CREATE TYPE padded AS (a char(100000)[]); SELECT json_populate_record(NULL::padded, json_build_object('a', array_fill(1, ARRAY[3000])))",
		"padded array":        "SELECT '{" + strings.Repeat("a,", 50) + "a}'::char(10000000)[]",
		"array constructor":   "SELECT ARRAY[" + columns + "] FROM wide",
		"row constructor":     "SELECT ROW(" + columns + ") FROM wide",
		"wide row":            "SELECT " + columns + " FROM wide",
		"batch":               "SELECT max(upper(CASE WHEN random() < 2 THEN value END)) FROM many, wide",
		"string_agg":          "SELECT string_agg(value, '') FROM many, wide",
		"array_agg":           "SELECT array_agg(value) FROM many, wide",
	} {
		t.Run(name, func(t *testing.T) {
			_, err := c.TryQuery(sql)
			harness.ExpectSQLState(t, err, "53200")
		})
	}
	for _, format := range []string{"text", "csv", "binary", "parquet", "arrow"} {
		_, err := c.PgConn().CopyTo(t.Context(), io.Discard,
			"COPY (SELECT "+longNumbers+") TO STDOUT (FORMAT "+format+")")
		harness.ExpectSQLState(t, err, "53200")
	}
	_, err := c.PgConn().CopyTo(t.Context(), io.Discard,
		"COPY (SELECT value FROM many, wide) TO STDOUT (FORMAT parquet)")
	harness.ExpectSQLState(t, err, "53200")
	_, err = c.PgConn().ExecParams(t.Context(), "SELECT ROW("+longNumbers+")", nil, nil, nil, []int16{1}).Close()
	harness.ExpectSQLState(t, err, "53200")
	c.RunQuery("EXPLAIN VERBOSE SELECT " + nestedRecord)
	c.RunQuery("DO $$ BEGIN PERFORM length(" + nestedRecord +
		"::text || random()); EXCEPTION WHEN out_of_memory THEN END $$")
	c.ExpectResult("SELECT "+nestExpression("(1,@)", "1", 3), `(1,"(1,""(1,1)"")")`)
}

func TestRecordTypeSizeIsBounded(t *testing.T) {
	c := harness.StartServer(t).Connect(t)
	c.ExpectError(nestExpression("SELECT (a, a) AS a FROM (@) s", "SELECT 1 AS a", 60)+" ORDER BY 1", "54000")
}

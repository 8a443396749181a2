package parser

import (
	"strings"
	"testing"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// The caret marks the position that PostgreSQL 16 reports.
func TestMisplacedParametersAreSyntaxErrors(t *testing.T) {
	for _, marked := range []string{
		"ALTER ROLE r PASSWORD ^$1",
		"ALTER USER r WITH LOGIN ENCRYPTED PASSWORD ^$1",
		"CREATE ROLE r PASSWORD ^$2",
		"SET SCHEMA ^$1",
		"SET ROLE ^$1",
		"SET SESSION AUTHORIZATION ^$1",
		"SET TIME ZONE ^$1",
		"SET LOCAL search_path = a, ^$1, $2",
		"ALTER ROLE r SET work_mem TO ^$1",
		"ALTER DATABASE d SET work_mem TO ^$1",
		"CREATE FUNCTION f() RETURNS int SET work_mem = ^$1 RETURN 1",
		"SELECT extract(^$1 FROM now())",
		"SELECT date ^$1",
		"SELECT 'é', pg_catalog.bpchar(3) ^$1",
		"SELECT double precision ^$1",
		"SELECT timestamp with time zone ^$1",
		"SELECT now() - interval ^$1 day",
		"SELECT interval(3) ^$1",
		"SELECT 1; SELECT TOP 1 a FROM t WHERE d > date ^$1",
		"CREATE FUNCTION f(text) RETURNS date RETURN date ^$1",
		"SELECT ^$1abc",
		"SELECT ^$1_0",
		"SELECT 1 WHERE ^$1AND true",
	} {
		_, err := Parse(strings.Replace(marked, "^", "", 1))
		if err == nil {
			t.Errorf("%s: expected a syntax error", marked)
			continue
		}
		if e := pgerr.ConvertError(err); e.Code != pgerr.SyntaxError || e.Position != strings.Index(marked, "^") {
			t.Errorf("%s: got %v at offset %d", marked, err, e.Position)
		}
	}
}

func TestParametersInExpressionsAreAccepted(t *testing.T) {
	for _, text := range []string{
		"SELECT $1::date, CAST($2 AS interval day), date($3), date '$1', $4 a, $5[1], $6.f",
		"SELECT extract(year FROM $1), pg_catalog.extract($1, now()), substring($1 FROM $2), $1 AT TIME ZONE $2",
		"SELECT TOP $1 a FROM t",
		"SELECT TOP $1 * FROM t",
		"SELECT a FROM t OFFSET $1 ROWS FETCH FIRST $2 ROWS ONLY",
		"ALTER ROLE r PASSWORD '$1'",
		"EXECUTE p($1)",
	} {
		mustParseStatement(t, text)
	}
}

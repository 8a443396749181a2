package differential

import (
	"fmt"
	"strings"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// The library is the set of objects that all scripts of a trial use. They are created once, in a separate schema.

const loggingLibrary = `CREATE TABLE call_log (site int, argument bigint);
CREATE SEQUENCE counter;
CREATE FUNCTION log_plpgsql(site int, x bigint) RETURNS int LANGUAGE plpgsql AS $$
BEGIN INSERT INTO call_log VALUES (site, x); RETURN x; END $$;
CREATE FUNCTION log_sql(site int, x bigint) RETURNS int LANGUAGE sql AS $$ INSERT INTO call_log VALUES (site, x); SELECT x::int $$;
CREATE FUNCTION log_strict(site int, x bigint) RETURNS int LANGUAGE sql STRICT AS $$ SELECT log_plpgsql(site, x) $$;
CREATE FUNCTION log_definer(site int, x bigint) RETURNS int LANGUAGE sql SECURITY DEFINER AS $$ SELECT log_plpgsql(site, x) $$;
CREATE FUNCTION log_series(site int, x bigint) RETURNS SETOF int LANGUAGE plpgsql AS $$
BEGIN FOR i IN 1 .. coalesce(x % 3, 1) LOOP RETURN NEXT log_plpgsql(site, i); END LOOP; END $$;
CREATE FUNCTION count_calls() RETURNS int LANGUAGE sql AS $$ SELECT count(*)::int FROM call_log $$;
GRANT SELECT, INSERT ON call_log TO ` + readerRole + `;
GRANT USAGE ON counter TO ` + readerRole + `;
`

var volatilities = []string{"VOLATILE", "STABLE", "IMMUTABLE"}

// failingOperation is an integer expression that raises an error for one value of its operand.
type failingOperation struct {
	name string
	// format takes the operand and the value for which it fails.
	format string
}

var failingOperations = map[pgerr.Code]failingOperation{
	pgerr.DivisionByZero:            {"divide", "(6 / (%s - %s))"},
	pgerr.InvalidTextRepresentation: {"parse", "replace((%s)::text, (%s)::text, 'x')::int"},
	pgerr.RaiseException:            {"raise", "raise_plpgsql_immutable(%s, %s)"},
}

// getFunctionName names the library function that wraps the operation.
func (o failingOperation) getFunctionName(language, volatility string) string {
	return fmt.Sprintf("%s_%s_%s", o.name, language, strings.ToLower(volatility))
}

func buildLibrary() string {
	var b strings.Builder
	b.WriteString(loggingLibrary + accessLibrary + representationLibrary)
	for _, language := range []string{"plpgsql", "sql"} {
		for _, volatility := range volatilities {
			for failure, operation := range failingOperations {
				result := fmt.Sprintf(operation.format, "x", "invalid")
				body := "BEGIN RETURN " + result + "; END"
				switch {
				case language == "sql":
					body = "SELECT " + result + "::int"
				case failure == pgerr.RaiseException:
					body = "BEGIN IF x = invalid THEN RAISE EXCEPTION 'x = %', x; END IF; RETURN x; END"
				}
				fmt.Fprintf(&b, "CREATE FUNCTION %s(x bigint, invalid int) RETURNS int LANGUAGE %s %s AS $$ %s $$;\n",
					operation.getFunctionName(language, volatility), language, volatility, body)
			}
		}
	}
	return b.String()
}

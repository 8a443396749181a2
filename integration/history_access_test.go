package integration

import (
	"regexp"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
)

// The view directory filters out 2,900 employees with salary 777. The 100 visible rows have salary 1.
const restrictedSchema = `
	CREATE ROLE reader LOGIN PASSWORD 'r';
	CREATE TABLE employee (id int PRIMARY KEY, salary int, listed bool);
	INSERT INTO employee SELECT i, CASE WHEN i <= 100 THEN 1 ELSE 777 END, i <= 100 FROM generate_series(1, 3000) i;
	CREATE VIEW directory AS SELECT id, salary FROM employee WHERE listed;
	CREATE TABLE guess AS SELECT i AS salary FROM generate_series(1, 1000) i;
	GRANT SELECT ON directory, guess TO reader`

// startRestrictedServer returns a superuser connection, and one of a role with SELECT on the view directory and the
// table guess only.
func startRestrictedServer(t *testing.T) (s *harness.Server, admin, reader *harness.Conn) {
	s = startHTTPServer(t, server.Config{Password: "boss"})
	admin = s.Connect(t)
	admin.RunQuery(restrictedSchema)
	return s, admin, s.Connect(t, "user=reader", "password=r")
}

// probeStatements return the same result for the salary of the filtered rows and for a salary that no row has.
var probeStatements = []string{
	`SELECT id FROM directory WHERE salary = GUESS`,
	`SELECT count(*) FROM directory WHERE salary = GUESS AND 1 / id > 0`,
	`SELECT d.id FROM guess g JOIN directory d USING (salary) WHERE g.salary = GUESS`,
	`SELECT salary FROM guess WHERE salary < (SELECT count(*) FROM directory WHERE salary = GUESS)`,
	`WITH w AS MATERIALIZED (SELECT * FROM wrapper) SELECT id FROM w WHERE salary = GUESS`,
	`SELECT * FROM find_earners(GUESS)`,
}

const probeObjects = `CREATE TEMP VIEW wrapper AS SELECT * FROM directory;
	CREATE FUNCTION pg_temp.find_earners(int) RETURNS SETOF int STABLE LANGUAGE sql AS 'SELECT id FROM directory WHERE salary = $1'`

func formatProbe(statement, salary string) string {
	return strings.NewReplacer("GUESS", salary, "find_earners", "pg_temp.find_earners").Replace(statement)
}

func TestExplainDoesNotDependOnUnauthorizedRows(t *testing.T) {
	_, _, reader := startRestrictedServer(t)
	reader.RunQuery(probeObjects)
	for _, statement := range probeStatements {
		for _, options := range []string{
			"VERBOSE", "FORMAT JSON, VERBOSE", "ANALYZE, TIMING OFF, SUMMARY OFF",
			"ANALYZE, TIMING OFF, SUMMARY OFF, FORMAT JSON",
		} {
			explain := "EXPLAIN (" + options + ") " + statement
			plan := reader.RunQuery(formatProbe(explain, "778"))
			if !strings.Contains(plan, "Restricted Plan") {
				t.Errorf("%s shows:\n%s", explain, plan)
			}
			reader.ExpectResult(formatProbe(explain, "777"), plan)
		}
	}
	reader.RunQuery(`PREPARE visible AS SELECT id FROM directory WHERE salary = $1`)
	plan := reader.RunQuery(`EXPLAIN (ANALYZE, TIMING OFF, SUMMARY OFF, COSTS OFF) EXECUTE visible(1)`)
	if expected := "Restricted Plan (actual rows=100 loops=1)\n"; !strings.HasPrefix(plan, expected) {
		t.Errorf("got %q, expected the prefix %q", plan, expected)
	}
}

func TestHistoryRedactsPlansOverUnauthorizedRows(t *testing.T) {
	s, admin, reader := startRestrictedServer(t)
	reader.RunQuery(probeObjects)
	const (
		operatorColumns = `id, operator, relation, estimated_rows, rows_in, memory_bytes`
		latestQuery     = `(SELECT max(query_id) FROM coppice.queries)`
		redacted        = "1|Restricted Plan||||"
	)
	for _, statement := range append(probeStatements,
		`CREATE TEMP TABLE copied AS SELECT id FROM directory WHERE salary = GUESS`) {
		reader.RunQuery(formatProbe(statement, "777"))
		reader.ExpectResult(`SELECT `+operatorColumns+` FROM coppice.last_query_operators`, redacted)
		reader.ExpectResult(`SELECT `+operatorColumns+` FROM coppice.query_operators WHERE query_id = `+latestQuery,
			redacted)
		reader.ExpectResult(`SELECT plan, peak_memory_bytes, largest_result FROM coppice.queries WHERE query_id = `+
			latestQuery, "||")
		admin.ExpectResult(`SELECT count(*) > 0 FROM coppice.query_operators WHERE relation = 'employee' AND query_id = `+latestQuery, "t")
	}

	reader.RunQuery(`SELECT id FROM directory`)
	reader.ExpectResult(`SELECT rows_out FROM coppice.last_query_operators`, "100")
	planPath := "/api/queries/" + reader.RunQuery(`SELECT `+latestQuery)
	leakPattern := regexp.MustCompile(`employee|:3000\b|"peakMemory":\d`)
	for _, path := range []string{planPath, "/api/queries"} {
		if _, body := fetchURL(t, formatPageURL(s, path),
			withBasicAuth("reader", "r")); leakPattern.MatchString(body) || !strings.Contains(body, `"rows":100`) {
			t.Errorf("GET %s as reader returned %s", path, body)
		}
	}
	if _, body := fetchURL(t, formatPageURL(s, planPath), withBasicAuth("postgres", "boss")); !strings.Contains(body,
		`"rowsIn":3000`) {
		t.Errorf("GET %s as the superuser returned %s", planPath, body)
	}
}

func TestPlanVisibilityRequiresSelectOnTables(t *testing.T) {
	_, admin, reader := startRestrictedServer(t)
	for _, test := range []struct{ privileges, query, expected string }{
		{`SELECT 1`, `SELECT * FROM guess`, "guess|1000"},
		{`GRANT SELECT (id, salary) ON employee TO reader`, `SELECT id FROM directory`, ""},
		{`SELECT 1`, `SELECT id FROM employee`, "employee|3000"},
		{`GRANT SELECT (listed) ON employee TO reader`, `SELECT id FROM directory`, "employee|3000"},
		{`REVOKE ALL ON employee FROM reader`, `SELECT id FROM directory`, ""},
		{`GRANT UPDATE ON directory TO reader`, `UPDATE directory SET salary = 1 WHERE salary = 777`, ""},
		{`GRANT SELECT ON employee TO reader`, `UPDATE directory SET salary = 1`, "employee|3000"},
		{`CREATE SCHEMA private; ALTER TABLE employee SET SCHEMA private`, `SELECT id FROM directory`, ""},
	} {
		admin.RunQuery(test.privileges)
		reader.RunQuery(test.query)
		const scansQuery = `SELECT relation, rows_in FROM coppice.last_query_operators WHERE relation IS NOT NULL`
		if got := reader.RunQuery(scansQuery); got != test.expected {
			t.Errorf("%s after %s: got %q, expected %q", test.query, test.privileges, got, test.expected)
		}
	}
}

func TestSecurityDefinerStatementsAreInvisibleToCaller(t *testing.T) {
	s, admin, reader := startRestrictedServer(t)
	const body = `SECURITY DEFINER LANGUAGE plpgsql AS $$
		DECLARE
			token text := (SELECT value FROM credential);
		BEGIN
			EXECUTE format('SELECT count(*) FROM guess WHERE salary::text = %L', token);
			PERFORM count_guesses(token);
			BEGIN
				EXECUTE 'SELECT value::int FROM credential';
			EXCEPTION WHEN invalid_text_representation THEN NULL;
			END;
			EXECUTE format('SELECT %L', token);
		END $$`
	admin.RunQuery(`CREATE ROLE keeper LOGIN PASSWORD 'k'; CREATE TABLE credential AS SELECT 'hunter' || 2 AS value;
		GRANT SELECT ON credential, guess TO keeper;
		CREATE FUNCTION count_guesses(token text) RETURNS void LANGUAGE plpgsql AS $$
		BEGIN EXECUTE format('SELECT %L FROM guess', token); END $$;
		CREATE FUNCTION use_token() RETURNS void ` + body + `; CREATE PROCEDURE call_with_token() ` + body + `;
		ALTER FUNCTION use_token OWNER TO keeper; ALTER PROCEDURE call_with_token OWNER TO keeper`)
	for _, statement := range []string{
		`SELECT use_token()`,
		`CREATE TEMP TABLE used AS SELECT use_token() IS NULL AS is_null`,
		`DO $$ DECLARE n int; BEGIN PERFORM use_token(); n := (SELECT count(*) FROM guess); END $$`,
		`SELECT 1; CALL call_with_token()`,
	} {
		reader.RunQuery(statement)
		reader.ExpectResult(`SELECT count(*) FROM coppice.queries q WHERE q::text LIKE '%hunter%' OR role <> 'reader'`,
			"0")
		reader.ExpectResult(`SELECT count(*) FROM coppice.query_operators WHERE relation = 'credential'`, "0")
	}
	reader.ExpectResult(`SELECT count(*) FROM coppice.last_query_operators WHERE relation IS NOT NULL`, "0")
	reader.ExpectResult(`SELECT count(*) FROM pg_stat_activity WHERE query LIKE '%hun' || 'ter2%'`, "0")

	const failedQuerySQL = `SELECT max(query_id) FROM coppice.queries WHERE error LIKE '%hunter2%'`
	innerID := admin.RunQuery(failedQuerySQL)
	if innerID == "" {
		t.Fatal("the routine's failed statement is missing from coppice.queries for the superuser")
	}
	s.Connect(t, "user=keeper", "password=k").ExpectResult(failedQuerySQL, innerID)
	for _, path := range []string{"/api/queries", "/api/queries?search=hunter", "/api/queries/" + innerID} {
		if _, response := fetchURL(t, formatPageURL(s, path),
			withBasicAuth("reader", "r")); strings.Contains(response, "hunter") {
			t.Errorf("GET %s as reader returned %s", path, response)
		}
	}
}

func TestCallerStatementIsInvisibleToRoutineOwner(t *testing.T) {
	s, admin, reader := startRestrictedServer(t)
	admin.RunQuery(`CREATE ROLE keeper LOGIN PASSWORD 'k'; GRANT SELECT ON guess TO keeper;
		CREATE FUNCTION count_guesses() RETURNS int8 SECURITY DEFINER LANGUAGE plpgsql AS $$ BEGIN RETURN (SELECT count(*) FROM guess); END $$;
		ALTER FUNCTION count_guesses OWNER TO keeper`)
	reader.RunQuery(`SELECT count_guesses(), 'confidential'`)
	reader.RunQuery(`DO $$ BEGIN CREATE TEMP TABLE counted AS SELECT count_guesses(), 'confidential' AS label; END $$`)
	reader.ExpectResult(`SELECT count(*) FROM coppice.queries WHERE query LIKE 'CREATE TEMP TABLE counted%'`, "1")
	routineOwner := s.Connect(t, "user=keeper", "password=k")
	routineOwner.ExpectResult(`SELECT query LIKE '%FROM guess%', query LIKE '%confidential%' FROM coppice.queries`,
		"t|f\nt|f")
}

func TestLastQueryIsInvisibleAfterSetRole(t *testing.T) {
	_, admin, _ := startRestrictedServer(t)
	admin.RunQuery(`SELECT count(*) FROM employee WHERE salary = 777`)
	admin.RunQuery(`SET ROLE reader`)
	admin.ExpectResult(`SELECT count(*) FROM coppice.last_query_operators`, "0")
}

func TestPublicMetricsExcludeUnauthorizedRows(t *testing.T) {
	s, admin, reader := startRestrictedServer(t)
	admin.RunQuery(`CREATE FUNCTION has_earner(int) RETURNS bool SECURITY DEFINER LANGUAGE plpgsql AS $$
		BEGIN EXECUTE format('SELECT id FROM employee WHERE salary = %s', $1); RETURN NULL; END $$`)
	const scanSeries = `coppice_operator_rows_total{direction="in",operator="Seq Scan"}`
	deltas := measureDeltas(t, s, func() {
		reader.RunQuery(`SELECT id FROM directory WHERE salary = 777`)
		reader.RunQuery(`SELECT has_earner(777)`)
		reader.RunQuery(`SELECT * FROM guess`)
	})
	if deltas[scanSeries] != 1000 {
		t.Errorf("%s increased by %v, expected the 1000 rows of guess", scanSeries, deltas[scanSeries])
	}
	fingerprint := reader.RunQuery(`SELECT fingerprint FROM coppice.queries WHERE query LIKE '%directory%'`)
	for _, test := range []struct {
		user, password string
		expected       bool
	}{{"reader", "r", false}, {"postgres", "wrong", false}, {"postgres", "boss", true}} {
		_, body := fetchURL(t, formatPageURL(s, "/metrics"), withBasicAuth(test.user, test.password))
		if strings.Contains(body, fingerprint) != test.expected ||
			strings.Contains(body, scanSeries+" 7000\n") != test.expected {
			t.Errorf("%s with password %q: expected the private counts to be %t in\n%s", test.user, test.password,
				test.expected, body)
		}
	}
}

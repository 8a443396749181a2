package integration

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/coppicedb/coppice/integration/harness"
)

// isInterpreted reports whether sql, which must divide by zero, fails in the interpreter. Only interpreter errors have
// the function in their context.
func isInterpreted(c *harness.Conn, sql string) bool {
	return strings.HasPrefix(c.ExpectError(sql, "22012").Where, "function")
}

func TestInliningSwitchAppliesToEveryCall(t *testing.T) {
	c := harness.StartServer(t).Connect(t)
	c.RunQuery(`CREATE FUNCTION divide(x int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN RETURN 10 / x; END $$;
		CREATE FUNCTION divide_sql(x int) RETURNS int LANGUAGE sql RETURN 10 / x;
		CREATE FUNCTION list_quotients(x int) RETURNS SETOF int LANGUAGE sql STABLE AS 'SELECT 10 / x';
		CREATE TABLE zero AS SELECT 0 AS n;
		CREATE VIEW quotient AS SELECT divide(n) FROM zero;
		CREATE TABLE with_default (n int DEFAULT divide(0));
		CREATE TABLE with_check (n int CHECK (divide(n) > 0));
		CREATE TABLE with_generated (n int, quotient int GENERATED ALWAYS AS (divide(n)) STORED);
		CREATE TABLE with_index (n int);
		CREATE UNIQUE INDEX ON with_index (divide(n));
		CREATE DOMAIN divisor AS int CHECK (divide(VALUE) > 0)`)
	c.RunQuery("CREATE FUNCTION divide_script (IN x int) RETURNS result int AS $$ BEGIN result := 10 / :x; END $$")
	for _, setting := range []string{"on", "off", "on"} {
		c.RunQuery("SET coppice.enable_function_unfolding = " + setting)
		for _, sql := range []string{
			"SELECT divide(n) FROM zero", "SELECT divide_sql(n) FROM zero", "SELECT divide_script(n) FROM zero",
			"SELECT * FROM list_quotients(0)", "SELECT * FROM quotient", "SELECT n::divisor FROM zero",
			"INSERT INTO with_default DEFAULT VALUES", "INSERT INTO with_check VALUES (0)",
			"INSERT INTO with_generated VALUES (0)", "INSERT INTO with_index VALUES (0)",
			"CREATE UNIQUE INDEX ON zero (divide(n))",
		} {
			if actual, expected := isInterpreted(c, sql), setting == "off"; actual != expected {
				t.Errorf("%s with enable_function_unfolding = %s: interpreted = %t, expected %t", sql, setting,
					actual, expected)
			}
		}
	}
}

func TestCommonBodiesAreInlined(t *testing.T) {
	c := harness.StartServer(t).Connect(t)
	c.RunQuery("CREATE TABLE zero AS SELECT 0 AS n")
	for _, body := range []string{
		"DECLARE unread int := 10 / x; BEGIN RETURN 1; END",
		"DECLARE a int; b int; BEGIN IF x = 0 THEN a := 1; b := 10 / x; END IF; RETURN a; END",
		"BEGIN IF x < 0 THEN RAISE 'x = %', x; END IF; CASE x WHEN 0 THEN RETURN 10 / x; ELSE RETURN 0; END CASE; END",
		"DECLARE total int; BEGIN SELECT sum(10 / n) INTO total FROM zero WHERE n = x; RETURN coalesce(total, 0); END",
		"DECLARE a int; b int; BEGIN SELECT n, n INTO a, b FROM zero WHERE n = x; RETURN a / b; END",
	} {
		c.RunQuery("CREATE OR REPLACE FUNCTION compute(x int) RETURNS int LANGUAGE plpgsql AS $$ " + body + " $$")
		if isInterpreted(c, "SELECT compute(n * 2) FROM zero") {
			t.Errorf("not inlined: %s", body)
		}
	}
}

const createTotalFunction = `CREATE TABLE account (id int PRIMARY KEY, balance bigint);
	INSERT INTO account VALUES (1, 10), (2, 10);
	CREATE TABLE outcome (total numeric);
	CREATE FUNCTION get_total(min_id int) RETURNS numeric LANGUAGE sql AS 'SELECT sum(balance) FROM account WHERE id >= min_id'`

func TestVolatileFunctionSeesCommitAfterWait(t *testing.T) {
	for name, sql := range map[string]string{
		"advisory lock": "INSERT INTO outcome SELECT get_total(length(pg_advisory_xact_lock(1)::text))",
		"row lock":      "UPDATE outcome SET total = get_total(0)",
	} {
		t.Run(name, func(t *testing.T) {
			s := harness.StartServer(t)
			writer, waiter := s.Connect(t), s.Connect(t)
			writer.RunQuery(createTotalFunction + "; INSERT INTO outcome VALUES (0)")
			writer.RunQuery("BEGIN; SELECT pg_advisory_xact_lock(1); UPDATE outcome SET total = 1; UPDATE account SET balance = 50")
			done := startBlockedStatement(writer, waiter, sql)
			writer.RunQuery("COMMIT")
			expectSuccess(t, done)
			waiter.ExpectResult("SELECT max(total) FROM outcome", "100")
		})
	}
}

func TestVolatileFunctionSeesCommitBetweenPortalFetches(t *testing.T) {
	s := harness.StartServer(t)
	writer, reader := s.Connect(t), s.Connect(t)
	writer.RunQuery(createTotalFunction)
	reader.RunQuery("BEGIN")
	frontend := reader.PgConn().Frontend()
	fetchRow := func() (value string) {
		frontend.SendExecute(&pgproto3.Execute{Portal: "totals", MaxRows: 1})
		frontend.SendSync(&pgproto3.Sync{})
		if err := frontend.Flush(); err != nil {
			t.Fatal(err)
		}
		for {
			message, err := frontend.Receive()
			if err != nil {
				t.Fatal(err)
			}
			switch message := message.(type) {
			case *pgproto3.DataRow:
				value = string(message.Values[0])
			case *pgproto3.ReadyForQuery:
				return value
			}
		}
	}
	frontend.SendParse(&pgproto3.Parse{Query: "SELECT get_total(n) FROM generate_series(1, 2) n"})
	frontend.SendBind(&pgproto3.Bind{DestinationPortal: "totals"})
	first := fetchRow()
	writer.RunQuery("UPDATE account SET balance = 50")
	if second := fetchRow(); first != "20" || second != "50" {
		t.Errorf("totals = %q and %q, expected 20 and 50", first, second)
	}
}

func TestSelectIntoLocksOneRow(t *testing.T) {
	a, b := beginTwoTransactions(t, "READ COMMITTED")
	const claimSQL = `DO $$ DECLARE claimed int; BEGIN
		SELECT id INTO claimed FROM account ORDER BY id FOR UPDATE SKIP LOCKED;
		PERFORM set_config('app.claimed', claimed::text, true);
	END $$; SELECT current_setting('app.claimed')`
	a.ExpectResult(claimSQL, "1")
	b.ExpectResult(claimSQL, "2")
}

func BenchmarkInterpreter(b *testing.B) {
	c := harness.StartServer(b).Connect(b)
	c.RunQuery(`CREATE FUNCTION sum_to(n int) RETURNS bigint LANGUAGE plpgsql IMMUTABLE AS $$
		DECLARE total bigint := 0;
		BEGIN
			FOR i IN 1..n LOOP total := total + i; END LOOP;
			RETURN total;
		END $$`)
	for name, sql := range map[string]string{
		"10000 calls":      "SELECT sum(sum_to(n % 2)) FROM generate_series(1, 10000) n",
		"10000 iterations": "SELECT sum_to(10000)",
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				c.RunQuery(sql)
			}
		})
	}
}

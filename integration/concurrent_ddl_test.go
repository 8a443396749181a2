package integration

import (
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
)

const concurrentDDLSchema = `
	CREATE SCHEMA app; CREATE ROLE reader; CREATE ROLE writer; CREATE SEQUENCE counter;
	CREATE TYPE mood AS ENUM ('low'); CREATE TYPE pair AS (x int, y int);
	CREATE DOMAIN amount AS int; CREATE DOMAIN price AS amount;
	CREATE FUNCTION twice(n int) RETURNS int IMMUTABLE RETURN 2 * n;
	CREATE TABLE item (id int PRIMARY KEY, quantity int, note text);
	CREATE TABLE ledger (total amount, cost price);
	CREATE VIEW notes AS SELECT note FROM item`

const countWaitingLocks = "SELECT count(*) FROM pg_locks WHERE NOT granted"

// ddlConflict is a pair of conflicting statements, each with its SQLSTATE when it runs second. An empty SQLSTATE means
// that it succeeds after the other commits. The SQLSTATEs are those of serial execution in PostgreSQL.
type ddlConflict struct{ a, sqlStateA, b, sqlStateB string }

var ddlConflicts = map[string]ddlConflict{
	"domain check, insert": {"ALTER DOMAIN amount ADD CHECK (VALUE >= 0)", "23514",
		"INSERT INTO ledger VALUES (-1)", "23514"},
	"domain check, derived insert": {"ALTER DOMAIN amount ADD CHECK (VALUE >= 0)", "23514",
		"INSERT INTO ledger VALUES (0, -1)", "23514"},
	"domain not null, insert": {"ALTER DOMAIN amount SET NOT NULL", "23502",
		"INSERT INTO ledger VALUES (NULL)", "23502"},
	"domain check, new table": {"ALTER DOMAIN amount ADD CHECK (VALUE >= 0)", "23514",
		"CREATE TABLE t AS SELECT (-1)::amount AS n", "23514"},
	"domain check, derived column": {"ALTER DOMAIN amount ADD CHECK (VALUE >= 0)", "23514",
		"CREATE TABLE t AS SELECT (-1)::price AS n", "23514"},
	"view, column type": {"CREATE VIEW v AS SELECT quantity + 1 AS n FROM item", "42883",
		"ALTER TABLE item ALTER quantity TYPE text", "0A000"},
	"view, dropped column": {"CREATE VIEW v AS SELECT quantity FROM item", "42703",
		"ALTER TABLE item DROP quantity", "2BP01"},
	"replaced view, column type": {"CREATE OR REPLACE VIEW notes AS SELECT note, -quantity AS n FROM item", "42883",
		"ALTER TABLE item ALTER quantity TYPE text", "0A000"},
	"view, dropped view": {"CREATE VIEW v AS TABLE notes", "42P01", "DROP VIEW notes", "2BP01"},
	"view, cascade":      {"CREATE VIEW v AS TABLE notes", "42P01", "DROP TABLE item CASCADE", ""},
	"function body, column type": {"CREATE FUNCTION f() RETURNS int RETURN (SELECT -quantity FROM item)", "42883",
		"ALTER TABLE item ALTER quantity TYPE text", "0A000"},
	"index, dropped function":   {"CREATE INDEX ON item (twice(id))", "42883", "DROP FUNCTION twice", "2BP01"},
	"column, dropped enum":      {"CREATE TABLE t (m mood)", "42704", "DROP TYPE mood", "2BP01"},
	"column, dropped composite": {"ALTER TABLE item ADD p pair[]", "42704", "DROP TYPE pair", "2BP01"},
	"default, dropped sequence": {"ALTER TABLE item ALTER id SET DEFAULT nextval('counter')", "42P01",
		"DROP SEQUENCE counter", "2BP01"},
	"foreign key, dropped key": {"CREATE TABLE t (id int REFERENCES item (id))", "42830",
		"ALTER TABLE item DROP CONSTRAINT item_pkey", "2BP01"},
	"table, dropped schema":        {"CREATE TABLE app.t ()", "3F000", "DROP SCHEMA app", "2BP01"},
	"moved type, dropped schema":   {"ALTER TYPE mood SET SCHEMA app", "3F000", "DROP SCHEMA app", "2BP01"},
	"grant, dropped role":          {"GRANT SELECT (note) ON item TO reader", "42704", "DROP ROLE reader", "2BP01"},
	"owner, dropped role":          {"ALTER TABLE item OWNER TO reader", "42704", "DROP ROLE reader", "2BP01"},
	"database owner, dropped role": {"ALTER DATABASE template1 OWNER TO reader", "42704", "DROP ROLE reader", "2BP01"},
	"membership, dropped role":     {"GRANT reader TO writer", "42704", "DROP ROLE reader", ""},
	"two changes of a role":        {"ALTER ROLE reader LOGIN", "", "ALTER ROLE reader CREATEDB", ""},
}

func expectOutcome(t *testing.T, err error, sqlState string) {
	t.Helper()
	if sqlState != "" {
		harness.ExpectSQLState(t, err, sqlState)
	} else if err != nil {
		t.Fatal(err)
	}
}

func TestDDLWaitsForConflictingTransactions(t *testing.T) {
	for name, conflict := range ddlConflicts {
		reversed := ddlConflict{conflict.b, conflict.sqlStateB, conflict.a, conflict.sqlStateA}
		for suffix, c := range map[string]ddlConflict{"": conflict, ", reversed": reversed} {
			t.Run(name+suffix, func(t *testing.T) {
				for endCommand, expectedState := range map[string]string{"COMMIT": c.sqlStateB, "ROLLBACK": ""} {
					s := harness.StartServer(t)
					first, second := s.Connect(t), s.Connect(t)
					first.RunQuery(concurrentDDLSchema)
					first.RunQuery("BEGIN; " + c.a)
					done := second.StartQuery(c.b)
					s.Connect(t).WaitForResult(countWaitingLocks, "1")
					first.RunQuery(endCommand)
					expectOutcome(t, <-done, expectedState)
				}
			})
		}
	}
}

func TestNextvalWaitsForAlterSequence(t *testing.T) {
	s := harness.StartServer(t)
	first, second := s.Connect(t), s.Connect(t)
	first.RunQuery("CREATE SEQUENCE counter")
	first.RunQuery("BEGIN; ALTER SEQUENCE counter RESTART 100 INCREMENT 10; SELECT nextval('counter')")
	done := second.StartQuery("SELECT nextval('counter')")
	s.Connect(t).WaitForResult(countWaitingLocks, "1")
	first.RunQuery("COMMIT")
	expectOutcome(t, <-done, "")
	second.ExpectResult("SELECT currval('counter')", "110")
}

func TestDropRoleWaitsForAnotherDatabase(t *testing.T) {
	s := harness.StartServer(t)
	admin, other := s.Connect(t), s.Connect(t, "dbname=template1")
	admin.RunQuery("CREATE ROLE reader")
	other.RunQuery("BEGIN; CREATE SCHEMA AUTHORIZATION reader")
	done := admin.StartQuery("DROP ROLE reader")
	s.Connect(t).WaitForResult(countWaitingLocks, "1")
	other.RunQuery("COMMIT")
	harness.ExpectSQLState(t, <-done, "2BP01")
}

// These statements lock no common object, so the conflict is detected by the second commit.
func TestCommitRejectsInconsistentCatalog(t *testing.T) {
	for _, c := range []struct{ first, second, state string }{
		{"CREATE TABLE thing ()", "CREATE TYPE thing AS ENUM ()", "42710"},
		{"CREATE DOMAIN thing AS int", "CREATE VIEW thing AS SELECT 1", "42710"},
		{"GRANT reader TO writer", "GRANT writer TO reader", "0LP01"},
	} {
		s := harness.StartServer(t)
		first, second := s.Connect(t), s.Connect(t)
		first.RunQuery(concurrentDDLSchema)
		second.RunQuery("BEGIN; " + c.second)
		first.RunQuery(c.first)
		second.ExpectError("COMMIT", c.state)
	}
}

func TestIndependentDDLDoesNotWait(t *testing.T) {
	s := harness.StartServer(t)
	first, second := s.Connect(t), s.Connect(t)
	first.RunQuery(concurrentDDLSchema)
	first.RunQuery(`BEGIN; CREATE TABLE app.a (m mood); CREATE VIEW v AS SELECT twice(id) FROM item; GRANT SELECT ON v TO reader`)
	second.RunQuery(`SET lock_timeout = 1; CREATE TABLE app.b (m mood); CREATE VIEW w AS TABLE item; GRANT SELECT ON w TO reader;
		INSERT INTO item VALUES (1); GRANT USAGE ON SCHEMA app TO reader; ALTER ROLE reader LOGIN; ALTER TYPE mood ADD VALUE 'high';
		CREATE OR REPLACE FUNCTION twice(n int) RETURNS int IMMUTABLE RETURN n + n`)
	first.RunQuery("COMMIT")
	first.ExpectResult("INSERT INTO app.a VALUES ('high') RETURNING m, (TABLE v)", "high|2")
}

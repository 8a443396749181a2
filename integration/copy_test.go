package integration

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/coppicedb/coppice/integration/harness"
)

func copyFromStdin(t *testing.T, c *harness.Conn, sql, data string) (int64, error) {
	t.Helper()
	tag, err := c.PgConn().CopyFrom(t.Context(), strings.NewReader(data), sql)
	return tag.RowsAffected(), err
}

func copyToStdout(t *testing.T, c *harness.Conn, sql string) string {
	t.Helper()
	var data bytes.Buffer
	if _, err := c.PgConn().CopyTo(t.Context(), &data, sql); err != nil {
		t.Fatal(err)
	}
	return data.String()
}

func TestCopyAppliesDefaultsAndWhereClause(t *testing.T) {
	c := harness.StartServer(t).Connect(t)
	c.RunQuery("CREATE TABLE t (id serial, gone int, price numeric(5,2) DEFAULT 9.5, twice numeric GENERATED ALWAYS AS (2 * price) STORED, note text)")
	c.RunQuery("ALTER TABLE t DROP gone")
	rowCount, err := copyFromStdin(t, c, "COPY t (note, price) FROM STDIN (FORMAT csv, DEFAULT 'D') WHERE price > 1",
		"a,2\nb,1\n\"c,d\",D\ne,\n")
	if rowCount != 2 || err != nil {
		t.Fatal(rowCount, err)
	}
	c.ExpectResult("SELECT * FROM t ORDER BY id", "1|2.00|4.00|a\n3|9.50|19.00|c,d")
	if got := copyToStdout(t, c,
		"COPY t TO STDOUT (FORMAT csv, HEADER)"); got != "id,price,note\n1,2.00,a\n3,9.50,\"c,d\"\n" {
		t.Errorf("got %q", got)
	}
	if got := copyToStdout(t, c,
		"COPY (DELETE FROM t WHERE id = 3 RETURNING twice, NULL) TO STDOUT"); got != "19.00\t\\N\n" {
		t.Errorf("got %q", got)
	}
}

func TestCopyDefaultReadsPrecedingRows(t *testing.T) {
	c := harness.StartServer(t).Connect(t)
	c.RunQuery(`CREATE TABLE t (n int PRIMARY KEY, note text CHECK (note <> 'bad'));
		CREATE FUNCTION next_number() RETURNS int LANGUAGE sql AS 'SELECT coalesce(max(n), 0) + 1 FROM t';
		ALTER TABLE t ALTER n SET DEFAULT next_number()`)
	for _, load := range [][2]string{
		{"COPY t (note) FROM STDIN", "a\nb\n"}, {"COPY t FROM STDIN (DEFAULT 'D')", "D\tc\n7\td\nD\te\n"},
	} {
		if _, err := copyFromStdin(t, c, load[0], load[1]); err != nil {
			t.Fatal(err)
		}
	}
	_, err := copyFromStdin(t, c, "COPY t (note) FROM STDIN", "f\nbad\n")
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); !ok || !strings.Contains(pgErr.Where, "line 2") {
		t.Errorf("got %#v, expected an error at line 2", err)
	}
	c.ExpectResult("SELECT * FROM t ORDER BY n", "1|a\n2|b\n3|c\n7|d\n8|e")
}

func TestFailedCopyInsertsNoRows(t *testing.T) {
	c := harness.StartServer(t).Connect(t)
	c.RunQuery("CREATE TABLE p (id int PRIMARY KEY); INSERT INTO p VALUES (1)")
	c.RunQuery("CREATE TABLE t (p int NOT NULL REFERENCES p, n int UNIQUE CHECK (n > 0))")
	validRows := strings.Repeat("1,\n", 30000) + "1,5\n"
	for invalidRow, expected := range map[string][2]string{
		"1,x": {"22P02", `COPY t, line 30002, column n: "x"`}, ",1": {"23502", `COPY t, line 30002: ",1"`},
		"1,0": {"23514", `COPY t, line 30002: "1,0"`}, "1,5": {"23505", `COPY t, line 30002: "1,5"`},
		"2,": {"23503", ""},
	} {
		_, err := copyFromStdin(t, c, "COPY t FROM STDIN (FORMAT csv)", validRows+invalidRow+"\n1,\n")
		if errorContext := harness.ExpectSQLState(t, err, expected[0]).Where; errorContext != expected[1] {
			t.Errorf("%s: got the context %q", invalidRow, errorContext)
		}
	}
	failingInput := io.MultiReader(strings.NewReader(validRows), iotest.ErrReader(errors.New("injected read error")))
	_, err := c.PgConn().CopyFrom(t.Context(), failingInput, "COPY t FROM STDIN (FORMAT csv)")
	harness.ExpectSQLState(t, err, "57014")
	c.ExpectResult("SELECT count(*) FROM t", "0")
}

func TestCopyRejectsInvalidStatements(t *testing.T) {
	c := harness.StartServer(t).Connect(t)
	c.RunQuery("CREATE TABLE t (a int, b int, g int GENERATED ALWAYS AS (a) STORED); CREATE VIEW v AS SELECT 1; CREATE ROLE visitor")
	for sql, sqlState := range map[string]string{
		"COPY t FROM 'rows.csv'": "0A000", "COPY t TO PROGRAM 'true'": "0A000",
		"COPY (DELETE FROM t) TO STDOUT": "0A000",
		"COPY v TO STDOUT":               "42809", "COPY v FROM STDIN": "42809", "COPY t (z) FROM STDIN": "42703",
		"COPY t (a, a) FROM STDIN": "42701",
		"COPY t (g) FROM STDIN":    "42P10", "COPY t (a) TO STDOUT (FORMAT csv, FORCE_QUOTE (b))": "42P10",
		"COPY t FROM STDIN WHERE a IN (SELECT 1)": "0A000", "SET LOCAL ROLE visitor; COPY t FROM STDIN": "42501",
		"SET LOCAL ROLE visitor; COPY t TO STDOUT": "42501", "SET TRANSACTION READ ONLY; COPY t FROM STDIN": "25006",
	} {
		c.ExpectError(sql, sqlState)
	}
}

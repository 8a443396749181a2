package clients

import (
	"errors"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
)

// associationPathCases are queries on testdata/model.sql with one parameter, which is bound to 1. The expected result
// is a SQLSTATE, or rows separated by ; with | between columns.
var associationPathCases = []struct{ query, expected string }{
	{"SELECT id, _vendor.name, amount, day FROM purchases WHERE id >= 10 + ? ORDER BY id",
		"11|Acme|20.00|2024-03-01;12|Bolt|7.25|;13||1.00|"},
	{"SELECT _vendor._names[1: lang = 'D'].name FROM purchases WHERE vendor_id = ? AND amount < 10", "Österreich"},
	{"SELECT name, sum(_purchases[amount > 6 * ?].amount) FROM vendors GROUP BY name ORDER BY name",
		"Acme|20.00;Bolt|7.25"},
	{"SELECT name FROM vendors WHERE NOT EXISTS _purchases[amount > 9 + ?]", "Bolt"},
	{"SELECT p.id FROM vendors[id = ?]:_purchases AS p ORDER BY 1", "10;11"},
	{"SELECT name FROM vendor WHERE id = ?", "42501"},
}

// driver connects as role bi. It returns one line with the column names of the view purchases, then one result line per
// query.
type driver func(t *testing.T, port, sslmode string, queries []string) string

func TestDriversQueryAssociationPaths(t *testing.T) {
	s := harness.StartServerWithConfig(t, harness.WithCertificate(t, server.Config{Password: "admin"}))
	s.Connect(t).RunQuery(readFile(t, "testdata/model.sql"))
	var queries []string
	expected := "id,vendor_id,amount,day"
	for _, c := range associationPathCases {
		queries = append(queries, c.query)
		expected += "\n" + c.expected
	}
	for name, runQueries := range map[string]driver{
		"pgx": queryWithPgx, "psql": queryWithPsql, "JDBC": queryWithJDBC, "ODBC": queryWithODBC,
	} {
		for _, sslmode := range []string{"disable", "require"} {
			t.Run(name+"/sslmode="+sslmode, func(t *testing.T) {
				expectEqual(t, runQueries(t, getPort(s), sslmode, queries), expected)
			})
		}
	}
}

func queryWithJDBC(t *testing.T, port, sslmode string, queries []string) string {
	return captureOutput(t, newJavaCommand(t, "testdata/Driver.java", append([]string{port, sslmode}, queries...)...))
}

func queryWithODBC(t *testing.T, port, sslmode string, queries []string) string {
	return captureOutput(t,
		newPythonCommand(t, "pyodbc", append([]string{"testdata/driver.py", port, sslmode}, queries...)...))
}

func formatReaderURL(port, sslmode string) string {
	return "postgres://bi:secret@127.0.0.1:" + port + "/postgres?sslmode=" + sslmode
}

func queryWithPsql(t *testing.T, port, sslmode string, queries []string) string {
	args := []string{"-XAtq", "-R", ";", "-v", "one=1", "-f", "-", formatReaderURL(port, sslmode)}
	describeCommand := newCommand(t, "psql", args...)
	describeCommand.Stdin = strings.NewReader(`\d purchases`)
	var columns []string
	for row := range strings.SplitSeq(captureOutput(t, describeCommand), ";") {
		name, _, _ := strings.Cut(row, "|")
		columns = append(columns, name)
	}
	var script strings.Builder
	for _, query := range queries {
		script.WriteString(strings.Replace(query, "?", ":one", 1) + ";\n\\if :ERROR\n\\echo :SQLSTATE\n\\endif\n")
	}
	queryCommand := newCommand(t, "psql", args...)
	queryCommand.Stdin = strings.NewReader(script.String())
	return strings.Join(columns, ",") + "\n" + captureOutput(t, queryCommand)
}

func queryWithPgx(t *testing.T, port, sslmode string, queries []string) string {
	conn, err := pgx.Connect(t.Context(), formatReaderURL(port, sslmode))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	description, err := conn.Prepare(t.Context(), "", "TABLE purchases")
	if err != nil {
		t.Fatal(err)
	}
	var columns []string
	for _, field := range description.Fields {
		columns = append(columns, field.Name)
	}
	lines := []string{strings.Join(columns, ",")}
	for _, query := range queries {
		query = strings.Replace(query, "?", "$1", 1)
		result := fetchPgxResult(t, conn, query, pgx.QueryExecModeCacheStatement)
		for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol} {
			expectEqual(t, fetchPgxResult(t, conn, query, mode), result)
		}
		lines = append(lines, result)
	}
	return strings.Join(lines, "\n")
}

// fetchPgxResult decodes each value from its wire format, text or binary, and encodes it as text.
func fetchPgxResult(t *testing.T, conn *pgx.Conn, query string, mode pgx.QueryExecMode) string {
	rows, _ := conn.Query(t.Context(), query, mode, 1) // CollectRows returns the error
	lines, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) {
		values, err := row.Values()
		cells := make([]string, len(values))
		for i, value := range values {
			text, encodeErr := conn.TypeMap().Encode(row.FieldDescriptions()[i].DataTypeOID,
				pgtype.TextFormatCode, value, nil)
			cells[i] = string(text)
			err = errors.Join(err, encodeErr)
		}
		return strings.Join(cells, "|"), err
	})
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	} else if err != nil {
		t.Fatal(err)
	}
	return strings.Join(lines, ";")
}

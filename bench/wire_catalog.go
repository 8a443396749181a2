package main

import (
	"context"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

var pythonProgram = flag.String("python", "python3",
	"a Python `interpreter` with SQLAlchemy and psycopg2, for the suite catalog")

// The suite "catalog" times client tools that read the definitions of 2,000 tables. It needs java, with the JDBC driver
// in CLASSPATH.
func init() {
	suites["catalog"] = suite{defaultScale: 1, run: wrapWithPostgres(runCatalogSuite)}
}

const (
	tablesPerScale = 2000
	// The format arguments are the table's number and the number of the referenced table.
	catalogTableFormat = `CREATE TABLE t%[1]d (
			id int PRIMARY KEY, parent int REFERENCES t%[2]d, code varchar(20) NOT NULL UNIQUE, name text, amount numeric(12, 2) DEFAULT 0 CHECK (amount >= 0),
			quantity bigint, active boolean DEFAULT true, day date, changed timestamptz DEFAULT now(), extra jsonb);
		CREATE INDEX ON t%[1]d (parent);
		COMMENT ON COLUMN t%[1]d.code IS 'The code of table %[1]d'`
)

func runCatalogSuite(ctx context.Context, m *postgresComparison) error {
	for _, conn := range []*pgconn.PgConn{m.coppice.conn, m.postgres.conn} {
		if err := createTables(ctx, conn, int(m.opts.scale*tablesPerScale)); err != nil {
			return err
		}
	}
	psql := func(command string) catalogTool {
		return func(url string) (elapsedMs float64, result string, err error) {
			elapsedMs, err = newTimedTrial(func() error {
				result, err = runCommand(newPostgresCommand(ctx, "psql", "-XAt", "-c", command, url))
				return err
			})()
			return elapsedMs, result, err
		}
	}
	script := func(program, file string, args ...string) catalogTool {
		return func(url string) (float64, string, error) {
			out, err := runCommand(exec.CommandContext(ctx, program,
				append([]string{filepath.Join(m.opts.root, "bench", "wire", file), url}, args...)...))
			if err != nil {
				return 0, "", err
			}
			elapsedText, result, _ := strings.Cut(out, " ")
			elapsedMs, err := strconv.ParseFloat(elapsedText, 64)
			return elapsedMs, result, err
		}
	}
	for _, c := range []struct {
		name   string
		rounds int
		tool   catalogTool
	}{
		{`psql \d`, m.opts.runs, psql(`\d`)},
		{`psql \d of one table`, m.opts.runs, psql(`\d t7`)},
		{"JDBC getColumns", maxSlowRounds, script("java", "Columns.java", "%")},
		{"JDBC getColumns of one table", maxSlowRounds, script("java", "Columns.java", "t7")},
		{"SQLAlchemy reflection", maxSlowRounds, script(*pythonProgram, "reflect.py")},
		{"SQLAlchemy reflection of one table", maxSlowRounds, script(*pythonProgram, "reflect.py", "t7")},
	} {
		var expected string
		if err := m.compareTrials(c.name, unitMilliseconds, c.rounds, c.tool.newTrial(m.coppice.url, &expected),
			c.tool.newTrial(m.postgres.url, &expected)); err != nil {
			return err
		}
	}
	return nil
}

func createTables(ctx context.Context, conn *pgconn.PgConn, count int) error {
	if err := conn.Exec(ctx, "SET synchronous_commit = off").Close(); err != nil {
		return err
	}
	for i := range count {
		if err := conn.Exec(ctx, fmt.Sprintf(catalogTableFormat, i, i/2)).Close(); err != nil {
			return err
		}
	}
	return conn.Exec(ctx, "VACUUM ANALYZE").Close()
}

// catalogTool reads the catalog of the server at url, and returns the elapsed milliseconds and its output.
type catalogTool func(url string) (elapsedMs float64, result string, err error)

// newTrial returns a trial that fails unless its result equals *expected, which the first trial on either server sets.
func (t catalogTool) newTrial(url string, expected *string) trial {
	return func() (float64, error) {
		elapsedMs, result, err := t(url)
		if *expected == "" {
			*expected = result
		}
		if err == nil && result != *expected {
			err = fmt.Errorf("the results differ:\n%.500s\n%.500s", *expected, result)
		}
		return elapsedMs, err
	}
}

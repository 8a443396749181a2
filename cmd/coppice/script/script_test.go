package script

import (
	"bufio"
	"compress/gzip"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
)

func TestStatementBoundariesMatchPsql(t *testing.T) {
	statements := []string{
		`SELECT 'a;''b', "c;""d", E'e\';', 'f\';`,
		"SELECT 1 -- not here;\n+ /* nor /* here; */ here; */ 2;",
		"SELECT $$;$$, $x$ $$;\n\\echo $x$, a$b$, $1;",
		"CREATE OR REPLACE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; END;",
		"CREATE FUNCTION g(d int) RETURNS m int AS BEGIN IF :d > 1 THEN m := 1; END IF; END;",
		"BEGIN;",
		"CREATE RULE r AS ON INSERT TO t DO (SELECT 1; SELECT 2);",
		"SELECT 1::v, a[1:2], ':v', :other;",
		"SELECT 'unended",
	}
	s := scanner{
		input:     bufio.NewReader(strings.NewReader("-- a; b\n/* c;\n*/ " + strings.Join(statements, " "))),
		variables: map[string]string{"v": "x"},
	}
	var got []string
	for {
		st, command, err := s.scanNext()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil || command != "" || len(got) == 0 && st.line != 3 {
			t.Fatalf("got %+v, %q, %v", st, command, err)
		}
		got = append(got, st.sql)
	}
	if !slices.Equal(got, statements) {
		t.Errorf("got\n%s", strings.Join(got, "\n--\n"))
	}
}

// The expected output was recorded from psql.
func TestOutputMatchesPsql(t *testing.T) {
	config, err := pgconn.ParseConfig(harness.StartServer(t).URL())
	if err != nil {
		t.Fatal(err)
	}
	const text = "BEGIN; SELECT 10 AS number, 'é' AS s, NULL AS nothing UNION ALL SELECT 2, 'long', 'x';\nSELECT 1/0; ROLLBACK; COPY (SELECT 1) TO STDOUT"
	for expected, output := range map[string]Output{
		"BEGIN\n number |  s   | nothing \n--------+------+---------\n     10 | é    | \n      2 | long | x\n(2 rows)\n\nROLLBACK\n1\n": {},
		"10|é|\n2|long|x\n1\n": {Quiet: true, TuplesOnly: true, Unaligned: true},
	} {
		var out, messages strings.Builder
		output.Writer = &out
		r := Runner{Output: output, Messages: &messages}
		if err := errors.Join(r.Connect(t.Context(), config),
			r.Run(t.Context(), "f", strings.NewReader(text))); err != nil {
			t.Fatal(err)
		}
		r.Close(t.Context())
		if out.String() != expected || !strings.HasPrefix(messages.String(), "f:2: ERROR: division by zero") {
			t.Errorf("got %q and %q", &out, &messages)
		}
	}
}

// newInitConfig returns a configuration that runs files as init scripts. DIR in their contents is replaced with their
// directory.
func newInitConfig(t *testing.T, files map[string]string) server.Config {
	dir := t.TempDir()
	for name, content := range files {
		if content = strings.ReplaceAll(content, "DIR", dir); strings.HasSuffix(name, ".gz") {
			var compressed strings.Builder
			gzipWriter := gzip.NewWriter(&compressed)
			if _, err := io.WriteString(gzipWriter, content); err != nil || gzipWriter.Close() != nil {
				t.Fatal(err)
			}
			content = compressed.String()
		}
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return server.Config{User: "app", Password: "secret", Initialize: func(socket server.PrivateSocket) error {
		paths, err := ListInitScripts(dir, slog.New(slog.DiscardHandler))
		for i := 0; i < len(paths) && err == nil; i++ {
			err = RunInit(t.Context(), paths[i], socket, io.Discard)
		}
		return err
	}}
}

func TestInitScripts(t *testing.T) {
	t.Setenv("GREETING", "it's")
	config := newInitConfig(t, map[string]string{
		"1.sql":    "\ufeff\\restrict key\r\nCREATE TABLE t (s text);\r\nCOPY t FROM stdin;\r\na;\r\n\\N\r\n\\.\r\n\\unrestrict key\r\nINSERT INTO t VALUES ('b')",
		"2.sql.gz": "\\getenv g GREETING\n\\set table t\nINSERT INTO :\"table\" VALUES (:'g');\n\\ir more.inc\n\\q\nnonsense;",
		"more.inc": "\\copy t (s) from 'DIR/rows.csv' csv header\nCOPY t FROM 'DIR/rows.csv' (FORMAT csv, HEADER);",
		"rows.csv": "s\nc\n",
		"3.sql": "CREATE ROLE bi LOGIN PASSWORD 'x';\nSELECT 'CREATE DATABASE \"Other db\" OWNER bi'\\gexec\n" +
			"\\connect -reuse-previous=on \"dbname='Other db'\"\n\\c - bi;\nCREATE TABLE u AS SELECT current_user;",
		".hidden.sql": "nonsense",
	})
	for _, dataDir := range []string{"", t.TempDir()} {
		config.DataDir = dataDir
		s := harness.StartServerWithConfig(t, config)
		if dataDir != "" { // the scripts would fail if they ran again
			if err := s.Close(); err != nil {
				t.Fatal(err)
			}
			s = harness.StartServerWithConfig(t, config)
		}
		s.Connect(t).ExpectResult("SELECT coalesce(s, 'null') FROM t", "a;\nnull\nb\nit's\nc\nc")
		s.Connect(t, "dbname=Other%20db").ExpectResult("TABLE u", "bi")
		s.Connect(t, "dbname=postgres").ExpectResult("SELECT to_regclass('t')", "")
		_, err := s.Dial(t, "user=bi", "password=wrong")
		harness.ExpectSQLState(t, err, "28P01")
	}
}

func TestInitFailureReportsLineAndDiscardsCluster(t *testing.T) {
	dataDir := t.TempDir()
	for text, expected := range map[string]string{
		"-- é\nSELECT 'é',\n  nope;":          `2.sql:3: ERROR: column "nope" does not exist`,
		"\n\nINSERT INTO t VALUES (1),\n(1);": "2.sql:3: ERROR: duplicate key",
		"COPY t FROM stdin;\n1\nx\n\\.\n":     "2.sql:3: ERROR: invalid input syntax",
		"SELECT 1;\n\\! ls":                   `2.sql:2: the psql command \! ls is not supported`,
		"\\set a `date`":                      "2.sql:1: cannot parse the arguments",
		"\n\\c nowhere":                       "2.sql:2: ",
		"\\ir 2.sql":                          "include depth exceeds",
		"SELECT 1;\n/* open":                  "2.sql:2: ERROR: unterminated /* comment",
		"BEGIN; INSERT INTO t VALUES (1);":    "2.sql: the script ends inside a transaction",
	} {
		config := newInitConfig(t, map[string]string{"1.sql": "CREATE TABLE t (n int PRIMARY KEY);", "2.sql": text})
		config.DataDir = dataDir
		s, err := server.Start(config)
		if err == nil {
			_ = s.Close()
		}
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q: got %v, expected %s", text, err, expected)
		}
	}
}

package integration

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
)

// damagedFixture contains a format 1 data directory and the two scripts that generated it.
const damagedFixture = "testdata/format1_damaged"

// expectOriginalConstants checks the definitions of before_restart.sql. The expected values are its literals.
func expectOriginalConstants(c *harness.Conn) {
	c.ExpectResult("TABLE holidays", "{2024-06-30,2024-12-25}")
	c.ExpectResult("TABLE kinds",
		`[2:3][1:2]={{1999-12-31,NULL},{infinity,-infinity}}|{"2024-06-30 12:00:00.5"}|{12:34:56,23:59:59}|`+
			`{12:34:56+05:30}|{tiny,regular,large}|{uuid,date,size}|holidays`)
	c.ExpectResult("TABLE local_times",
		`{"2024-01-15 14:00:00+00","2024-07-15 13:00:00+00"}|{"2024-01-15 09:00:00"}|{2024-07-01,2024-10-02}`)
	c.ExpectResult("SELECT '2024-12-25'::holiday, is_holiday('2024-06-30'), is_holiday('2024-07-01'), get_first()",
		"2024-12-25|t|f|2024-06-30")
	c.ExpectError("SELECT '2024-12-25'::workday", "23514")
	c.ExpectResult("SELECT _holidays.id FROM room WHERE id = 1", "1")
	c.ExpectResult("BEGIN; INSERT INTO shift (id) VALUES (9) RETURNING planned", "{2024-12-25}")
	c.ExpectResult("INSERT INTO booking (id, room, day) VALUES (9, 9, '2024-12-25') RETURNING closed, on_holiday",
		"{2024-06-30,2024-12-25}|t")
	c.RunQuery("ROLLBACK")
	c.ExpectError("INSERT INTO booking (id, room, day) VALUES (9, 9, '2024-07-04')", "23514")
	c.ExpectError("INSERT INTO booking (id, room, day) VALUES (9, 1, '2024-12-25')", "23505")
}

func TestDefinitionsWithBinaryConstantsSurviveRestarts(t *testing.T) {
	script, err := os.ReadFile(filepath.Join(damagedFixture, "before_restart.sql"))
	if err != nil {
		t.Fatal(err)
	}
	directory := t.TempDir()
	s := harness.StartServerWithConfig(t, server.Config{DataDir: directory})
	c := s.Connect(t)
	for statement := range strings.SplitSeq(string(script), ";\n") {
		c.RunQuery(statement)
	}
	expectOriginalConstants(connectToDirectory(t, copyCrashImage(t, directory)))
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	expectOriginalConstants(connectToDirectory(t, directory))
}

func TestDamagedConstantsOfFormat1AreRepaired(t *testing.T) {
	directory := t.TempDir()
	if err := os.CopyFS(directory, os.DirFS(filepath.Join(damagedFixture, "data"))); err != nil {
		t.Fatal(err)
	}
	expectRepaired := func(c *harness.Conn) {
		expectOriginalConstants(c)
		c.ExpectResult("SELECT * FROM in_log, copied", "{2024-12-25}|{12:34:56,23:59:59}")
		c.ExpectResult("SELECT provolatile FROM pg_proc WHERE proname IN ('is_holiday', 'get_first') ORDER BY proname",
			"s\ni")
		// These rows were written while the constants were damaged.
		c.ExpectResult("SELECT id, closed, on_holiday FROM booking WHERE id > 1 ORDER BY id",
			"2|{2024-06-30,2024-12-25}|t\n3|{2024-06-30,2024-12-25}|f")
		c.ExpectResult("SELECT planned FROM shift", "{2024-12-25}")
		c.ExpectError("INSERT INTO booking (id, room, day) VALUES (9, 2, '2024-12-25')", "23505")
		c.ExpectError("INSERT INTO shift (id, day) VALUES (1, '2024-12-25')", "23505")
		// Existing rows that violate a restored constraint are retained, and the constraint is enforced on new rows.
		c.ExpectResult("SELECT count(*) FROM lapse WHERE day = '2024-06-30'", "2")
		c.ExpectResult("SELECT conname, conrelid::regclass FROM pg_constraint WHERE NOT convalidated ORDER BY 1",
			"is_open|lapse\nworkday_check|-")
		c.ExpectError("BEGIN; ALTER TABLE lapse DROP CONSTRAINT is_open; INSERT INTO lapse VALUES (1, '2024-06-30')",
			"23505")
		c.RunQuery("ROLLBACK")
	}
	var log bytes.Buffer
	config := server.Config{DataDir: directory, Logger: slog.New(slog.NewTextHandler(&log, nil))}
	s := harness.StartServerWithConfig(t, config)
	expectRepaired(s.Connect(t))
	expectRepaired(connectToDirectory(t, copyCrashImage(t, directory)))
	s.Connect(t).RunQuery("ALTER DATABASE closed ALLOW_CONNECTIONS true")
	expectOriginalConstants(s.Connect(t, "dbname=closed"))
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	for _, expected := range []string{
		"public.holidays", "one_per_lapse", "workday_check", "public.ambiguous", "database=closed",
	} {
		if !strings.Contains(log.String(), expected) {
			t.Errorf("expected the log to mention %s:\n%s", expected, &log)
		}
	}

	log.Reset()
	s = harness.StartServerWithConfig(t, config)
	expectRepaired(s.Connect(t))
	if err := s.Close(); err != nil || log.Len() > 0 {
		t.Errorf("expected no second repair, got error %v and the log:\n%s", err, &log)
	}
}

// A build that supports only format 1 would misparse the new WAL records, so they must be in a file whose header it
// rejects.
func TestFormat1IsConvertedBeforeTheFirstCommit(t *testing.T) {
	directory := t.TempDir()
	if err := os.CopyFS(directory, os.DirFS(filepath.Join(format1Fixture, "data"))); err != nil {
		t.Fatal(err)
	}
	connectToDirectory(t, directory).RunQuery("CREATE SCHEMA added_later")
	files, err := filepath.Glob(filepath.Join(copyCrashImage(t, directory), "*"))
	if err != nil {
		t.Fatal(err)
	}
	const formatOffset = 8
	var formats []byte
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if bytes.Contains(data, []byte("added_later")) {
			formats = append(formats, data[formatOffset])
		}
	}
	if !bytes.Equal(formats, []byte{3}) {
		t.Errorf("expected the commit in one file of format 3, got the formats %v", formats)
	}
}

package integration

import (
	"strconv"
	"sync"
	"testing"

	"github.com/coppicedb/coppice/engine/storage"
	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
)

// copyCrashImage copies the data directory of a running server. The copy has the on-disk state that kill -9 would
// produce.
func copyCrashImage(t *testing.T, directory string) string {
	t.Helper()
	crashImage := t.TempDir()
	if err := storage.Backup(directory, crashImage); err != nil {
		t.Fatal(err)
	}
	return crashImage
}

func connectToDirectory(t *testing.T, directory string) *harness.Conn {
	t.Helper()
	return harness.StartServerWithConfig(t, server.Config{DataDir: directory}).Connect(t)
}

// The values after a crash follow from PostgreSQL's rule: a WAL record covers 32 values beyond those requested.
func TestSequencesContinueAfterRestart(t *testing.T) {
	for _, c := range []struct{ name, options, sql, afterCrash, afterShutdown string }{
		{"unused", "", "SELECT 1", "1", "1"},
		{"committed", "", "SELECT nextval('s')", "34", "2"},
		{"rolled back", "", "BEGIN; SELECT nextval('s'); ROLLBACK", "34", "2"},
		{"open transaction", "", "BEGIN; SELECT nextval('s'); SELECT nextval('s')", "34", "3"},
		{"descending", "INCREMENT -2", "BEGIN; SELECT nextval('s')", "-67", "-3"},
		{"near the maximum", "MAXVALUE 5 CYCLE", "BEGIN; SELECT nextval('s')", "1", "2"},
		{"setval rolled back", "", "BEGIN; SELECT setval('s', 500); ROLLBACK", "501", "501"},
		{"setval backwards", "START 900", "SELECT nextval('s'); BEGIN; SELECT setval('s', 7, false)", "7", "7"},
		{"nextval after setval", "", "SELECT nextval('s'); BEGIN; SELECT setval('s', 500); SELECT nextval('s')", "534",
			"502"},
		{"restart rolled back", "",
			"SELECT nextval('s'); BEGIN; ALTER SEQUENCE s RESTART 900; SELECT nextval('s'); ROLLBACK", "34", "2"},
		{"restart committed", "",
			"BEGIN; ALTER SEQUENCE s RESTART 900; SELECT nextval('s'); COMMIT; BEGIN; SELECT nextval('s')", "934",
			"902"},
		{"larger increment", "",
			"SELECT nextval('s'); ALTER SEQUENCE s INCREMENT 100; COMMIT; BEGIN; SELECT nextval('s')", "3401", "201"},
		{"smaller maximum", "", "SELECT nextval('s'); ALTER SEQUENCE s MAXVALUE 9", "2", "2"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			directory := t.TempDir()
			s := harness.StartServerWithConfig(t, server.Config{DataDir: directory})
			conn := s.Connect(t)
			conn.RunQuery("CREATE SEQUENCE s " + c.options)
			conn.RunQuery(c.sql)
			connectToDirectory(t, copyCrashImage(t, directory)).ExpectResult("SELECT nextval('s')", c.afterCrash)
			if err := s.Close(); err != nil {
				t.Fatal(err)
			}
			connectToDirectory(t, directory).ExpectResult("SELECT nextval('s')", c.afterShutdown)
		})
	}
}

func TestSequenceIsNotReissuedAfterCheckpointsAndACrash(t *testing.T) {
	directory := t.TempDir()
	s := harness.StartServerWithConfig(t, server.Config{DataDir: directory})
	admin := s.Connect(t)
	admin.RunQuery("CREATE SEQUENCE s")
	var clients sync.WaitGroup
	for _, batchSize := range []int{1, 7, 3000} {
		conn := s.Connect(t)
		conn.RunQuery("BEGIN")
		clients.Go(func() {
			for range 100 {
				if _, err := conn.TryQuery("SELECT max(nextval('s')) FROM generate_series(1, " +
					strconv.Itoa(batchSize) + ")"); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for range 5 {
		admin.RunQuery("CHECKPOINT")
	}
	clients.Wait()
	admin.ExpectResult("SELECT last_value FROM s", "300800")
	connectToDirectory(t, copyCrashImage(t, directory)).ExpectResult("SELECT nextval('s') BETWEEN 300801 AND 300833",
		"t")
}

func TestLogCountReportsPreloggedValues(t *testing.T) {
	c := connectToDirectory(t, t.TempDir())
	c.RunQuery("CREATE SEQUENCE s")
	c.ExpectResult("SELECT * FROM s", "1|0|f")
	c.ExpectResult("SELECT nextval('s'); SELECT * FROM s", "1|32|t")
	c.ExpectResult("SELECT nextval('s'); SELECT * FROM s", "2|31|t")
	c.ExpectResult("SELECT setval('s', 9); SELECT * FROM s", "9|0|t")
}

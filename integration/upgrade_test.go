package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
)

// upgradeFixtures contains the data directories that its generate.sh made with a server of each format.
const upgradeFixtures = "testdata/upgrade"

// expectWorkloadResults compares each table with expected.txt, which has PostgreSQL's results for workload.sql.
// Each line is a database, a table, and the row count and digest of that table.
func expectWorkloadResults(t *testing.T, s *harness.Server) {
	t.Helper()
	expected, err := os.ReadFile(filepath.Join(upgradeFixtures, "expected.txt"))
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(expected)) {
		fields := strings.Fields(line)
		s.Connect(t, "dbname="+fields[0]).ExpectResult(
			`SELECT count(*), md5(string_agg(t::text, ',' ORDER BY t::text COLLATE "C")) FROM `+fields[1]+" t",
			fields[2])
	}
	c := s.Connect(t, "dbname=late_clone")
	c.ExpectError("TABLE two_segments", "42P01")
	for _, schema := range []string{"early", "late"} {
		insert := "INSERT INTO " + schema + ".item (id, name) VALUES "
		c.ExpectError(insert+"(1012, 'New')", "23505")
		c.ExpectError(insert+"(9000, 'ITEM 22 RENAMED')", "23505")
		c.ExpectResult("BEGIN; "+insert+"(12, 'Item 22'), (402, 'Rolled back') RETURNING added_2", "2\n2")
		c.RunQuery("ROLLBACK")
	}
}

func TestEachFormatOpensAndAcceptsCommits(t *testing.T) {
	for format := 1; format <= 3; format++ {
		for _, variant := range []string{"with_wal", "without_wal"} {
			fixture := fmt.Sprintf("format%d/%s", format, variant)
			t.Run(fixture, func(t *testing.T) {
				directory := t.TempDir()
				if err := os.CopyFS(directory, os.DirFS(filepath.Join(upgradeFixtures, fixture))); err != nil {
					t.Fatal(err)
				}
				s := harness.StartServerWithConfig(t, server.Config{DataDir: directory})
				expectWorkloadResults(t, s)
				expectWorkloadResults(t,
					harness.StartServerWithConfig(t, server.Config{DataDir: copyCrashImage(t, directory)}))

				const listRows = `SELECT * FROM early.item FULL JOIN late.job USING (id)
					FULL JOIN (SELECT n AS id, count(*) FROM two_segments GROUP BY n) t USING (id) ORDER BY id`
				c := s.Connect(t, "dbname=source")
				c.RunQuery(`UPDATE early.item SET price = 0 WHERE id % 2 = 0; DELETE FROM early.item WHERE id % 5 = 0;
					INSERT INTO early.item (id, name) VALUES (9000, 'New'); UPDATE two_segments SET n = 9 WHERE n = 99;
					UPDATE late.job SET id = -id WHERE state = 'new'`)
				expected, crashImage := c.RunQuery(listRows), copyCrashImage(t, directory)
				if err := s.Close(); err != nil {
					t.Fatal(err)
				}
				for _, path := range []string{crashImage, directory} {
					restarted := harness.StartServerWithConfig(t, server.Config{DataDir: path})
					restarted.Connect(t, "dbname=source").ExpectResult(listRows, expected)
				}
			})
		}
	}
}

package stress

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const upgradeFixtures = "../testdata/upgrade"

// waitForNewLogFile returns when directory has a later log file than fixture. Log files sort last.
func waitForNewLogFile(t *testing.T, directory, fixture string) {
	oldFiles, err := os.ReadDir(fixture)
	requireNoError(t, err)
	lastName := oldFiles[len(oldFiles)-1].Name()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Microsecond) {
		files, err := os.ReadDir(directory)
		requireNoError(t, err)
		if files[len(files)-1].Name() > lastName {
			return
		}
	}
	t.Fatal("the server did not start the migration")
}

func TestKillDuringMigrationLosesNoData(t *testing.T) {
	expected, err := os.ReadFile(filepath.Join(upgradeFixtures, "expected.txt"))
	requireNoError(t, err)
	for round := range *killRounds {
		variant := []string{"with_wal", "without_wal"}[round/2%2]
		fixture := filepath.Join(upgradeFixtures, fmt.Sprint("format", 1+round%2), variant)
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			directory := t.TempDir()
			requireNoError(t, os.CopyFS(directory, os.DirFS(fixture)))
			migrating := launchServer(t, "--data", directory)
			waitForNewLogFile(t, directory, fixture)
			time.Sleep(rand.N(10 * time.Millisecond))
			migrating.kill()

			s := startServer(t, "--data", directory)
			postgresURL := s.url
			for line := range strings.Lines(string(expected)) {
				fields := strings.Fields(line)
				s.url = postgresURL + "&dbname=" + fields[0]
				const query = `SELECT (count(*) || '|' || md5(string_agg(t::text, ',' ORDER BY t::text COLLATE "C"))
					= '%s')::int FROM %s t`
				if s.connect(t).queryIntegers(fmt.Sprintf(query, fields[2], fields[1]))[0][0] != 1 {
					t.Errorf("%s: table %s of database %s has changed", fixture, fields[1], fields[0])
				}
			}
		})
	}
}

//go:build linux

package packaging

import (
	"debug/elf"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

const (
	readyMessage = "database system is ready to accept connections"
	initDir      = "/docker-entrypoint-initdb.d"
	dataDir      = "/var/lib/postgresql/data"
)

var accountOptions = []string{"-e", "POSTGRES_USER=app", "-e", "POSTGRES_PASSWORD=secret", "-e", "POSTGRES_DB=shop"}

// expectResult connects from the host and asserts that query returns expected, or fails with the SQLSTATE expected.
func (c *containerRun) expectResult(credentials, database, query, expected string) {
	c.t.Helper()
	var got string
	conn, err := pgx.Connect(c.t.Context(), fmt.Sprintf("postgres://%s@127.0.0.1:%s/%s", credentials, c.port, database))
	if err == nil {
		defer conn.Close(c.t.Context())
		err = conn.QueryRow(c.t.Context(), query).Scan(&got)
	}
	if got != expected && (err == nil || !strings.Contains(err.Error(), "SQLSTATE "+expected)) {
		c.t.Errorf("%s: got %q, %v; expected %s", query, got, err, expected)
	}
}

// createVolume emulates a Docker named volume: a directory with the owner and mode of dataDir in the image. It returns
// the mount options.
func (i *image) createVolume(t *testing.T) []string {
	dir := filepath.Join(t.TempDir(), "volume")
	runProgram(t, ".", "cp", "-a", filepath.Join(i.rootDir, dataDir), dir)
	return []string{"-v", dir + ":" + dataDir}
}

func TestImage(t *testing.T) {
	i := buildImage(t)
	t.Run("is small, static and not root", i.testContents)
	t.Run("replaces postgres", i.testReplacesPostgres)
	t.Run("aborts on a failing script", i.testFailingScript)
	t.Run("requires a password for non-loopback addresses", i.testPasswordRequired)
	t.Run("serves the compose file's demo", i.testComposeDemo)
}

func (i *image) testContents(t *testing.T) {
	size, err := strconv.Atoi(strings.Fields(runProgram(t, i.rootDir, "du", "--summarize", "--bytes"))[0])
	t.Logf("image size: %.1f MB", float64(size)/1e6)
	if err != nil || size >= 50e6 {
		t.Errorf("the image is too large: %v", err)
	}
	binary, err := elf.Open(filepath.Join(i.rootDir, "usr/local/bin/coppice"))
	if err != nil {
		t.Fatal(err)
	}
	defer binary.Close()
	if slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary is not static")
	}
	if _, exposed := i.config.ExposedPorts["5432/tcp"]; !exposed || len(i.config.Volumes) != 1 {
		t.Errorf("the configuration is %+v", i.config)
	}
	got := captureOutput(t,
		i.newBuildahCommand("run", i.container, "--", i.config.Entrypoint[0], "sh", "-c",
			"echo $(id -u) $(id -un) $COPPICE_LISTEN"))
	if got != "999 postgres :5432" {
		t.Errorf("the user and the address are %s", got)
	}
}

func (i *image) testReplacesPostgres(t *testing.T) {
	dump, err := os.ReadFile("testdata/dump.sql")
	if err != nil {
		t.Fatal(err)
	}
	scripts := createDirectory(t, map[string]string{
		"1-dump.sql": string(dump),
		"2-more.sql": "INSERT INTO sales.customer (name) VALUES ('from a script');",
		"3-wait.sh": "#!/bin/bash\necho paused\nuntil [ -e " + initDir + "/go ]; do sleep 0.05; done\n" +
			`psql -v ON_ERROR_STOP=1 --username "$POSTGRES_USER" --dbname "$POSTGRES_DB" <<-EOSQL` +
			"\nCREATE DATABASE second;\nEOSQL\n",
	})
	runProgram(t, scripts, "gzip", "1-dump.sql")
	options := slices.Concat(accountOptions, i.createVolume(t), []string{"-v", scripts + ":" + initDir + ":ro"})
	c := i.startContainer(t, options, "postgres", "-c", "fsync=off", "-c", "max_connections=77")
	healthCheck := i.config.Healthcheck.Test[1:]

	c.waitForLog("paused", 1)
	if conn, err := net.Dial("tcp", "127.0.0.1:"+c.port); err == nil {
		t.Error("the port is open during initialisation", conn.Close())
	}
	if c.newRunCommand(healthCheck...).Run() == nil || strings.Contains(c.readLog(), readyMessage) {
		t.Error("the server reports readiness during initialisation")
	}
	runProgram(t, scripts, "touch", "go")

	// Testcontainers waits for two occurrences of readyMessage in Java and Go, and for one on each of stdout and stderr
	// in Rust.
	c.waitForLog(readyMessage, 2)
	if readyLine := regexp.MustCompile(`.*` + readyMessage +
		`.*\s`); !readyLine.MatchString(readFileOrEmpty(c.stdout)) ||
		!readyLine.MatchString(readFileOrEmpty(c.stderr)) {
		t.Errorf("the log is:\n%s", c.readLog())
	}
	c.execCommand(healthCheck...)
	c.execCommand("/bin/sh", "-c",
		"pg_isready -U app && PGPASSWORD=secret pg_isready --host localhost --username app --dbname shop")
	c.execCommand("sh", "-c",
		"PGPASSWORD='secret' psql --username app --dbname shop --host 127.0.0.1 -c 'select version();'")
	c.execCommand("sh", "-c", `printf 'name\nfrom a file\n' | coppice load - --table sales.customer`)

	const customersQuery = "SELECT string_agg(id || ' ' || name, ', ' ORDER BY id) FROM sales.customer"
	const expectedCustomers = "1 Zoë; \\., 2 tab\there, 3 from a script, 4 from a file"
	c.expectResult("app:secret", "shop", customersQuery, expectedCustomers)
	c.expectResult("app:secret", "shop", "SELECT total::text FROM sales.totals", "15.50")
	c.expectResult("app:secret", "second", "SHOW max_connections", "77")
	c.expectResult("app:secret", "postgres",
		"SELECT (timestamptz '2026-01-01 00:00Z' AT TIME ZONE 'Asia/Tokyo')::text", "2026-01-01 09:00:00")
	c.expectResult("app:wrong", "shop", "SELECT 'in'", "28P01")
	if status := c.stop(); status != 0 {
		t.Errorf("got exit status %d after SIGTERM, expected 0:\n%s", status, c.readLog())
	}

	// The data persists in the volume, and the initialisation scripts do not run again.
	c = i.startContainer(t, options, "-c", "fsync=off")
	c.waitForLog(readyMessage, 2)
	c.expectResult("app:secret", "shop", customersQuery, expectedCustomers)
}

func (i *image) testFailingScript(t *testing.T) {
	scripts := createDirectory(t, map[string]string{
		"schema.sql": "CREATE TABLE t (n int);\n\nINSERT INTO t\nVALUES (nope);\n",
	})
	options := slices.Concat(accountOptions, i.createVolume(t), []string{"-v", scripts + ":" + initDir})
	for range 2 { // a restart must not serve a partially initialised database
		c := i.startContainer(t, options)
		c.waitForLog(initDir+`/schema.sql:4: ERROR: column "nope" does not exist`, 1)
		<-c.exited
		if c.stop() == 0 || strings.Contains(c.readLog(), readyMessage) {
			t.Errorf("startup continued after the script failed:\n%s", c.readLog())
		}
	}
}

func (i *image) testPasswordRequired(t *testing.T) {
	i.startContainer(t, nil, "-c", "listen_addresses=*").waitForLog("set POSTGRES_PASSWORD", 1)
}

func (i *image) testComposeDemo(t *testing.T) {
	options, environment := i.createVolume(t), loadComposeServices(t)["coppice"].Environment
	for name, value := range environment {
		if name != "COPPICE_HTTP" { // it would bind a fixed port on all host addresses
			options = append(options, "-e", name+"="+value)
		}
	}
	c := i.startContainer(t, options)
	c.waitForLog(readyMessage, 2)
	c.expectResult("postgres:"+environment["POSTGRES_PASSWORD"], "postgres",
		"SELECT count(*)::text FROM purchase_order_item", "2000000")
}

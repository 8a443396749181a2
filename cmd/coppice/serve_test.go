package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/coppicedb/coppice/sql/kernel"
)

// runAsCommandEnv is the environment variable that makes the test binary call main instead of running tests.
const runAsCommandEnv = "RUN_AS_COPPICE"

func TestMain(m *testing.M) {
	if os.Getenv(runAsCommandEnv) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestFlagsOverrideEnvironment(t *testing.T) {
	passwordFile := filepath.Join(t.TempDir(), "password")
	if err := os.WriteFile(passwordFile, []byte("secret\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{
		"COPPICE_WORKERS": "3", "COPPICE_MEMORY_LIMIT": "1GB", "COPPICE_EPHEMERAL": "true", "COPPICE_SIMD": "off",
		"POSTGRES_PASSWORD": "", "POSTGRES_PASSWORD_FILE": passwordFile, "POSTGRES_USER": "app",
	} {
		t.Setenv(name, value)
	}
	o, err := parseServeArgs([]string{"--workers", "5", "-c", "TimeZone=Asia/Tokyo"})
	if err != nil {
		t.Fatal(err)
	}
	if o.Workers != 5 || o.MemoryLimit != 1<<30 || o.DataDir != "" || o.simd != kernel.Portable ||
		o.Password != "secret" || o.User != "app" || o.Settings["timezone"] != "Asia/Tokyo" {
		t.Errorf("got %+v", o)
	}
}

func TestInvalidFlagErrors(t *testing.T) {
	for args, expected := range map[string]string{
		"--memory-limit 512":   "invalid memory limit",
		"--simd mmx":           "unknown SIMD level",
		"--ephemeral --data d": "cannot be combined",
		"extra":                "unexpected argument",
	} {
		if _, err := parseServeArgs(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %q", args, err, expected)
		}
	}
}

// startServerProcess starts the server as a child process on dataDir, and returns the process and a connection to it.
func startServerProcess(t *testing.T, dataDir string) (*exec.Cmd, *pgx.Conn) {
	t.Helper()
	process := exec.CommandContext(t.Context(), os.Args[0], "serve", "--listen", "127.0.0.1:0", "--http", "",
		"--data", dataDir)
	process.Env = []string{runAsCommandEnv + "=1", "POSTGRES_PASSWORD=secret", "POSTGRES_USER=app"}
	return process, startAndConnect(t, process, "app:secret")
}

// startAndConnect starts process, reads the listen address from its first log line, and connects with login.
func startAndConnect(t testing.TB, process *exec.Cmd, login string) *pgx.Conn {
	t.Helper()
	log, err := process.StderrPipe()
	if err == nil {
		err = process.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = process.Wait() })
	line, _ := bufio.NewReader(log).ReadString('\n')
	address := regexp.MustCompile(`ready to accept connections.* listen=(\S+)`).FindStringSubmatch(line)
	if address == nil {
		t.Fatalf("unexpected first log line %q", line)
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	conn, err := pgx.Connect(t.Context(), "postgres://"+login+"@"+address[1])
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func TestCommitsAreDurableAcrossSignalsAndBackup(t *testing.T) {
	dir, backupDir := filepath.Join(t.TempDir(), "data"), filepath.Join(t.TempDir(), "copy")
	for round, signal := range []os.Signal{syscall.SIGTERM, os.Kill, syscall.SIGTERM, syscall.SIGTERM} {
		process, conn := startServerProcess(t, dir)
		var rowCount int
		_, err := conn.Exec(t.Context(),
			"CREATE TABLE IF NOT EXISTS t (id serial PRIMARY KEY); INSERT INTO t DEFAULT VALUES")
		if err == nil {
			err = conn.QueryRow(t.Context(), "SELECT count(*) FROM t").Scan(&rowCount)
		}
		if err != nil || rowCount != round+1 {
			t.Fatalf("round %d: %d rows, %v", round, rowCount, err)
		}
		if round == 2 { // the last round runs on a backup
			if err := runSubcommand(t.Context(), []string{"backup", "--data", dir, backupDir}); err != nil {
				t.Fatal(err)
			}
			dir = backupDir
		}
		if err := process.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		if err := process.Wait(); err != nil && signal != os.Kill {
			t.Fatalf("after %v: %v", signal, err)
		}
	}
}

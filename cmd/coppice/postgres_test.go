package main

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
)

func writeFile(t *testing.T, dir, name, content string) string {
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestPostgresCommandLine(t *testing.T) {
	t.Setenv("PGPORT", "")
	conf := writeFile(t, t.TempDir(), "postgresql.conf",
		"# tuned\r\nlisten_addresses = '*'\r\nwork_mem 1MB\nwork_mem = '2MB' # later\nFsync=on\n\n")
	o, err := parsePostgresArgs([]string{
		"-c", "fsync=off", "-cjit=on", "--max-connections=7", "-p", "6000", "-B64MB", "-D", "here", "--workers", "3",
		"--config-file=" + conf,
	})
	if err != nil {
		t.Fatal(err)
	}
	expected := map[string]string{
		"fsync": "off", "jit": "on", "max_connections": "7", "shared_buffers": "64MB", "work_mem": "2MB",
	}
	if !maps.Equal(o.Settings, expected) || o.Listen != ":6000" || o.DataDir != "here" || o.Workers != 3 {
		t.Errorf("got %+v", o)
	}
	for args, expected := range map[string]string{
		"-c ssl=on": "ssl_cert_file", "-h a,b": "one address", "-D d --ephemeral": "cannot be combined",
	} {
		if _, err := parsePostgresArgs(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %q", args, err, expected)
		}
	}
}

// runBinaryAs runs the test binary with args[0] as argv[0], and returns its exit code followed by its combined output.
func runBinaryAs(t *testing.T, env []string, args ...string) string {
	process := exec.CommandContext(t.Context(), os.Args[0])
	process.Args, process.Env = args, append([]string{runAsCommandEnv + "=1"}, env...)
	output, err := process.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatal(err)
	}
	return fmt.Sprintf("%d %s", process.ProcessState.ExitCode(), output)
}

func TestClientCommandsResolveServerAndReportStatus(t *testing.T) {
	s := harness.StartServerWithConfig(t, server.Config{User: "app", Password: "secret", Database: "shop"})
	address := s.Addr().String()
	_, port, _ := net.SplitHostPort(address)
	env := []string{"COPPICE_LISTEN=:" + port, "POSTGRES_USER=app", "POSTGRES_PASSWORD=secret", "POSTGRES_DB=shop"}
	expectOutput := func(expected string, args ...string) {
		t.Helper()
		if got := runBinaryAs(t, env, args...); !strings.HasPrefix(got, expected) {
			t.Errorf("%s: got %q, expected %q", args, got, expected)
		}
	}
	expectOutput("0 "+address+" - accepting connections", "coppice", "ready")
	expectOutput("0 "+address+" - accepting connections", "pg_isready", "-Unobody", "--dbname=nothing", "--host",
		"127.0.0.1", "-t", "30")
	expectOutput("3 pg_isready: unknown", "pg_isready", "--nonsense")
	expectOutput("0 app|shop\n", "docker-entrypoint.sh", "psql", "-tAc", "SELECT user, current_database()")
	expectOutput("1 ERROR: division by zero", "psql", "-q1", "-c", "CREATE TABLE t ()", "-c", "SELECT 1/0")
	expectOutput("3 ", "psql", "-v", "ON_ERROR_STOP=1", "-f", writeFile(t, t.TempDir(), "f.sql", "TABLE t;"))
	expectOutput("2 psql: ", "psql", "-U", "nobody", "-c", "")
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	expectOutput("1 "+address+" - no response", "coppice", "ready", "--wait", "30ms")
	expectOutput("2 "+address+" - no response", "pg_isready")
}

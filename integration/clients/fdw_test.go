package clients

import (
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// findFreePorts returns n unused loopback ports, for programs that cannot listen on port 0.
func findFreePorts(t *testing.T, n int) (ports []string) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		_, port, _ := net.SplitHostPort(listener.Addr().String())
		ports = append(ports, port)
	}
	return ports
}

// TestForeignServersExample runs examples/fdw, which starts two server processes and PostgreSQL.
func TestForeignServersExample(t *testing.T) {
	example := exec.CommandContext(t.Context(), "../../examples/fdw/run",
		"-XAtq", "-o", "/dev/null", "-f", "../../examples/fdw/queries.sql", "-f", "testdata/fdw.sql")
	prependToPath(t, example, "postgres", "psql")
	binary := filepath.Join(t.TempDir(), "coppice")
	captureOutput(t, exec.CommandContext(t.Context(), "go", "build", "-o", binary, "../../cmd/coppice"))
	ports := findFreePorts(t, 2)
	example.Env = append(example.Environ(), "COPPICE="+binary, "EAST_PORT="+ports[0], "WEST_PORT="+ports[1])
	expectEqual(t, captureOutput(t, example), strings.TrimSpace(readFile(t, "testdata/fdw.expected")))
}

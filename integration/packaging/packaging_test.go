package packaging

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
)

const repositoryDir = "../.."

// requirePackagingProgram returns the path of the program name. It skips the test unless COPPICE_TEST_PACKAGING is set.
func requirePackagingProgram(t *testing.T, name string) string {
	t.Helper()
	if os.Getenv("COPPICE_TEST_PACKAGING") == "" {
		t.Skip("compiles the whole server: set COPPICE_TEST_PACKAGING=1")
	}
	return harness.RequireProgram(t, name)
}

// captureOutput runs process, fails the test on error, and returns its standard output.
func captureOutput(t *testing.T, process *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	process.Stderr = &stderr
	stdout, err := process.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", process.Args, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout))
}

func runProgram(t *testing.T, dir string, args ...string) string {
	t.Helper()
	process := exec.CommandContext(t.Context(), args[0], args[1:]...)
	process.Dir = dir
	return captureOutput(t, process)
}

// createDirectory creates a world-readable temporary directory. files maps file names to contents.
func createDirectory(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.Chmod(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

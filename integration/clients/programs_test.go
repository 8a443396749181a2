package clients

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
)

// newCommand returns a command for a supported version of program, or skips the test.
func newCommand(t *testing.T, program string, args ...string) *exec.Cmd {
	t.Helper()
	return exec.CommandContext(t.Context(), harness.RequireProgram(t, program), args...)
}

// prependToPath adds the directories of supported versions of programs to the PATH of script, or skips the test.
func prependToPath(t *testing.T, script *exec.Cmd, programs ...string) *exec.Cmd {
	t.Helper()
	var directories []string
	for _, program := range programs {
		directories = append(directories, filepath.Dir(harness.RequireProgram(t, program)))
	}
	path := strings.Join(append(directories, os.Getenv("PATH")), string(filepath.ListSeparator))
	script.Env = append(script.Environ(), "PATH="+path, "PSQLRC="+os.DevNull)
	return script
}

// captureOutput runs cmd, fails the test on error, and returns its standard output.
func captureOutput(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd.Args[0], err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func expectEqual(t *testing.T, got, expected string) {
	t.Helper()
	if got != expected {
		t.Errorf("got:\n%s\nexpected:\n%s", got, expected)
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func writeFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// newPythonCommand returns a command for the first interpreter that has a supported version of module.
func newPythonCommand(t *testing.T, module string, args ...string) *exec.Cmd {
	t.Helper()
	interpreter := harness.RequirePython(t, module)
	return registerBundledODBCDriver(t, exec.CommandContext(t.Context(), interpreter, args...),
		filepath.Dir(filepath.Dir(interpreter)))
}

// registerBundledODBCDriver sets ODBCSYSINI for cmd if the Python environment at prefix contains psqlODBC.
func registerBundledODBCDriver(t *testing.T, cmd *exec.Cmd, prefix string) *exec.Cmd {
	driver := filepath.Join(prefix, "lib", "psqlodbcw.so")
	if _, err := os.Stat(driver); err == nil {
		dir := t.TempDir()
		writeFile(t, dir, "odbcinst.ini", "[PostgreSQL Unicode]\nDriver = "+driver+"\n")
		cmd.Env = append(cmd.Environ(), "ODBCSYSINI="+dir)
	}
	return cmd
}

// newJavaCommand returns a command that runs the file source with the JDBC driver on the class path.
func newJavaCommand(t *testing.T, source string, args ...string) *exec.Cmd {
	t.Helper()
	if !strings.Contains(os.Getenv("CLASSPATH"), "postgresql") {
		harness.SkipForMissingDependency(t, "jdbc", "CLASSPATH has no PostgreSQL driver")
	}
	return newCommand(t, "java", append([]string{"-XX:TieredStopAtLevel=1", source}, args...)...)
}

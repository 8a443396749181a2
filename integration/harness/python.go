package harness

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// pythonRequirements maps a module name to Python statements that raise an exception if the interpreter lacks a
// supported version.
var pythonRequirements = map[string]string{
	"duckdb":                 `require("duckdb", 1, 4); require("pyarrow", 19); import pyarrow.parquet`,
	"pyodbc":                 `require_odbc_driver()`,
	"psycopg":                `require("psycopg", 3, 1)`,
	"asyncpg":                `require("asyncpg", 0, 27)`,
	"sqlalchemy":             `require("sqlalchemy", 2); require("psycopg2", 2, 9)`,
	"django":                 `require("django", 4, 2); import django.db.backends.postgresql.base`,
	"adbc_driver_postgresql": `require("adbc_driver_postgresql", 0, 11); require("pyarrow", 14)`,
	"superset":               `assert importlib.metadata.version("apache-superset").startswith("4.1."), "superset is not of version 4.1"`,
}

const pythonProbe = `
import importlib, importlib.metadata, os, re, sys
assert sys.version_info >= (3, 9), "Python is older than 3.9"
def require(module, *oldest):
    version = importlib.import_module(module).__version__
    assert tuple(map(int, re.findall(r"\d+", version))) >= oldest, module + " " + version + " is older than " + ".".join(map(str, oldest))
def require_odbc_driver():
    import pyodbc
    assert os.path.exists(sys.prefix + "/lib/psqlodbcw.so") or "PostgreSQL Unicode" in pyodbc.drivers(), "psqlODBC is not installed"
exec(sys.argv[1])
print(sys.executable, end="")`

// RequirePython returns the path of the first interpreter in COPPICE_TEST_PYTHON that has a supported version of
// module, or calls SkipForMissingDependency.
func RequirePython(t testing.TB, module string) string {
	t.Helper()
	requirement, ok := pythonRequirements[module]
	if !ok {
		t.Fatalf("pythonRequirements has no entry for %q", module)
	}
	reason := "no Python in COPPICE_TEST_PYTHON has a suitable " + module
	for _, interpreter := range filepath.SplitList(cmp.Or(os.Getenv("COPPICE_TEST_PYTHON"), "python3")) {
		path, err := probePython(t.Context(), interpreter, requirement)
		if err == nil {
			return path
		}
		reason += "\n" + err.Error()
	}
	SkipForMissingDependency(t, module, reason)
	return ""
}

func probePython(ctx context.Context, interpreter, requirement string) (path string, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var stderr strings.Builder
	probe := exec.CommandContext(ctx, interpreter, "-c", pythonProbe, requirement)
	probe.Stderr = &stderr
	output, err := probe.Output()
	if err != nil {
		traceback := strings.TrimSpace(stderr.String())
		lastLine := traceback[strings.LastIndexByte(traceback, '\n')+1:]
		return "", fmt.Errorf("%s: %s", interpreter, cmp.Or(lastLine, err.Error()))
	}
	return string(output), nil
}

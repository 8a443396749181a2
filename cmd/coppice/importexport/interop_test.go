package importexport

import (
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
)

// TestInteropWithDuckDBAndPyarrow loads files written by DuckDB and pyarrow, exports them, and compares the exports
// with the source table in DuckDB.
func TestInteropWithDuckDBAndPyarrow(t *testing.T) {
	python := harness.RequirePython(t, "duckdb")
	f := newFixture(t)
	runScript := func(step string) string {
		output, err := exec.CommandContext(t.Context(), python, "testdata/interop.py", step, f.dir).CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return string(output)
	}
	files := strings.Fields(runScript("write"))
	for _, name := range files {
		if err := f.loadFiles(nil, filepath.Join(f.dir, name)); err != nil {
			t.Fatal(err)
		}
		table := strings.TrimSuffix(name, filepath.Ext(name))
		// Check against the generating formulas, since a round trip would not detect a load error that the export
		// reverses.
		f.ExpectResult(`SELECT count(*) FROM `+table+
			` WHERE n = id * 1000003::int8 - 7 AND price = id / 100.0 - 5 AND label = 'é' || id % 50
			AND day = date '1960-01-01' + id AND stamp = timestamp '1969-12-31 23:59:59.5' + id * interval '1.000001 s'`, "4500")
		for _, extension := range []string{".parquet", ".arrow", ".arrows", ".csv"} {
			if err := Export(t.Context(), f.Config().ConnString(), table,
				filepath.Join(f.dir, "export_"+table+extension), "", io.Discard); err != nil {
				t.Fatal(err)
			}
		}
	}
	if compared := strings.Fields(runScript("compare")); len(files) == 0 || len(compared) != 4*len(files) {
		t.Errorf("compared the exports %s, expected 4 for each of %d files", compared, len(files))
	}
}

func TestDuplicateKeysAreReported(t *testing.T) {
	python := harness.RequirePython(t, "duckdb") // this environment includes pyarrow
	f := newFixture(t)
	if output, err := exec.CommandContext(t.Context(), python, "testdata/duplicate_keys.py", f.dir).
		CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	f.RunQuery("CREATE TABLE orders (map jsonb, maps jsonb, document jsonb, documents jsonb[])")
	for _, name := range []string{"orders.parquet", "orders.arrow"} {
		f.notes.Reset()
		f.expectLoad(nil, filepath.Join(f.dir, name))
		if notes := f.notes.String(); strings.Count(notes, "duplicate keys") != 4 ||
			strings.Count(notes, "in row 5000\n") != 4 {
			t.Errorf("%s: got the notes %q, expected one for row 5000 of each column", name, notes)
		}
	}
}

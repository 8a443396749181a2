package integration

import (
	"bytes"
	"encoding/json/v2"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
)

// upgradeAmbiguousFixture starts a server on a copy of testdata/format1_ambiguous. The expected values are derived from
// that fixture's scripts.
func upgradeAmbiguousFixture(t *testing.T) (c *harness.Conn, directory string, warnings []string) {
	t.Helper()
	directory = t.TempDir()
	if err := os.CopyFS(directory, os.DirFS("testdata/format1_ambiguous/data")); err != nil {
		t.Fatal(err)
	}
	c, warnings = startAndReadWarnings(t, directory)
	return c, directory, warnings
}

func startAndReadWarnings(t *testing.T, directory string) (c *harness.Conn, warnings []string) {
	t.Helper()
	var log bytes.Buffer
	s := harness.StartServerWithConfig(t,
		server.Config{DataDir: directory, Logger: slog.New(slog.NewJSONHandler(&log, nil))})
	for line := range bytes.Lines(log.Bytes()) {
		var record struct {
			Message string `json:"msg"`
		}
		if err := json.Unmarshal(line, &record); err != nil {
			t.Fatal(err)
		}
		warnings = append(warnings, record.Message)
	}
	return s.Connect(t), warnings
}

func hasWarning(warnings []string, parts ...string) bool {
	return slices.ContainsFunc(warnings, func(warning string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(warning, part) })
	})
}

func expectWarning(t *testing.T, warnings []string, parts ...string) {
	t.Helper()
	if !hasWarning(warnings, parts...) {
		t.Errorf("expected a warning with %q, got:\n%s", parts, strings.Join(warnings, "\n"))
	}
}

func TestFormat1AmbiguousConstantsAreResolvedFromContext(t *testing.T) {
	c, _, warnings := upgradeAmbiguousFixture(t)
	c.ExpectResult("TABLE proven", "2024-06-05|t")
	c.ExpectResult("SELECT convalidated FROM pg_constraint WHERE conname IN ('proven_day_check', 'listed_day_check')",
		"t\nt")
	c.ExpectError("INSERT INTO proven VALUES ('2024-05-06')", "23514")
	c.ExpectError("SELECT '2024-05-06'::listed_day", "23514")
	c.ExpectResult("INSERT INTO printed DEFAULT VALUES RETURNING days", "{2024-06-05}")
	c.ExpectResult("SELECT instants FROM same_statement", `{"2024-06-27 03:30:00+00"}`)
	for _, name := range []string{"proven", "listed_day", "printed", "same_statement"} {
		if hasWarning(warnings, `"public.`+name+`"`, "ambiguous") {
			t.Errorf("expected the constants of %s to be determined", name)
		}
	}

	c.ExpectResult("TABLE same_literal", "{2024-06-05}")
	c.ExpectResult("TABLE owner_settings", `{"2024-06-27 03:30:00+00"}|{2024-06-05}`)
	for _, name := range []string{"same_literal", "owner_settings", "unproven", "is_listed"} {
		expectWarning(t, warnings, `"public.`+name+`"`, "ambiguous", "{2024-06-05}", "{2024-05-06}")
	}
	expectWarning(t, warnings, "public.unknown_zone", "ambiguous", "03:30:00+00", "04:00:00+00")

	c.ExpectResult("TABLE indirect", "2024-06-05|t")
	expectWarning(t, warnings, "public.indirect", "keeps the stored values")
	expectWarning(t, warnings, "public.unproven", "keeps the stored values")
}

func TestFormat1ConstantsAreDeparsedFromValues(t *testing.T) {
	c, _, warnings := upgradeAmbiguousFixture(t)
	for _, name := range []string{"scalars", "get_day", "undamaged", "graded", "top_grades"} {
		if hasWarning(warnings, `"public.`+name+`"`) {
			t.Errorf("expected no warning about %s, got:\n%s", name, strings.Join(warnings, "\n"))
		}
	}
	c.ExpectResult("SELECT pg_get_viewdef('scalars')",
		" SELECT '2024-06-30 06:30:00+00'::timestamp with time zone AS instant,\n    '2024-02-01'::date AS day;")
	c.ExpectResult("SELECT pg_get_function_sqlbody('get_day'::regproc)",
		"BEGIN ATOMIC\n SELECT 1;\n SELECT '2024-04-03'::date AS date;\nEND")
	c.ExpectResult("SELECT pg_get_viewdef('top_grades')", " SELECT '{z,b}'::grade[] AS grades;")
	c.ExpectResult("SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = 'graded'::regclass",
		"'{z}'::grade[]")
	c.ExpectResult("SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'graded'::regclass",
		"CHECK ((best = ANY ('{z}'::grade[])))")
}

func TestFormat1ConstantsOfRetypedColumnsAreRepaired(t *testing.T) {
	c, _, warnings := upgradeAmbiguousFixture(t)
	c.ExpectResult("INSERT INTO widened (id) VALUES (2) RETURNING day", "2024-06-30 00:00:00")
	c.ExpectError("INSERT INTO widened VALUES (3, '2019-01-01')", "23514")
	c.ExpectError("INSERT INTO widened VALUES (2, '2025-01-01')", "23505")
	c.RunQuery("INSERT INTO widened VALUES (2, '2021-01-01')")
	c.ExpectResult("SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = 'widened'::regclass",
		"'2024-06-30'::date")
	expectWarning(t, warnings, "public.widened", "2000-01-01 00:00:00.008947")
	expectWarning(t, warnings, "widened_day_check", "NOT VALID")

	c.ExpectResult("INSERT INTO narrowed DEFAULT VALUES RETURNING at", "2024-06-30")
	c.ExpectError("INSERT INTO relative VALUES ('2019-01-01')", "23514")
	c.RunQuery("INSERT INTO listed_widened VALUES ('2024-06-30')")
	c.RunQuery("INSERT INTO ticket VALUES ('open')")
	c.ExpectError("INSERT INTO ticket VALUES ('closed')", "23514")
	c.RunQuery("SET timezone = 'Asia/Kolkata'")
	c.ExpectResult("INSERT INTO zoned DEFAULT VALUES RETURNING at", "2024-06-30 12:00:00+05:30")
}

func TestFormat1UnrestorableObjectsAreLogged(t *testing.T) {
	c, directory, warnings := upgradeAmbiguousFixture(t)
	for _, name := range []string{"doubled", "by_function", "by_gin", "by_hash", "by_order", "by_class"} {
		expectWarning(t, warnings, "will not restore", name, "run: ")
	}
	for _, warning := range warnings {
		if _, statements, ok := strings.Cut(warning, "run: "); ok {
			c.RunQuery(statements)
		}
	}
	c.ExpectResult("SELECT count(*) FROM pg_indexes WHERE tablename = 'refused'", "5")
	if _, warnings = startAndReadWarnings(t, copyCrashImage(t, directory)); len(warnings) > 0 {
		t.Errorf("expected no warning at the second start, got:\n%s", strings.Join(warnings, "\n"))
	}
}

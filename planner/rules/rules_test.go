package rules_test

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/planner"
	"github.com/coppicedb/coppice/server/settings"
)

var rewrite = flag.Bool("rewrite", false, "replace the expected plans in testdata by the planner's output")

// TestPlans runs testdata/*.plans over testdata/schema.sql. Blank lines separate the cases, which look like this:
//
//	# Why.
//	plan fires=left_to_inner skips=prune_join
//	SELECT ...
//	----
//	the plan, with its joins as the rules leave them
//
// Each query must also return the same rows as it does with every optimisation disabled.
func TestPlans(t *testing.T) {
	server := harness.StartServer(t)
	optimized, unoptimized := server.Connect(t), server.Connect(t)
	optimized.RunQuery(readFile(t, filepath.Join("testdata", "schema.sql")))
	for _, name := range []string{"join_reordering", "join_indexes", "semi_join_reduction"} {
		optimized.RunQuery("SET " + settings.SwitchPrefix + name + " = off")
	}
	for _, s := range planner.ListSwitches() {
		unoptimized.RunQuery("SET " + settings.SwitchPrefix + s.Name + " = off")
	}
	files, err := filepath.Glob(filepath.Join("testdata", "*.plans"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, file := range files {
		cases := strings.Split(strings.TrimSpace(readFile(t, file)), "\n\n")
		for i, text := range cases {
			head, expected, _ := strings.Cut(text, "\n----")
			actual := checkCase(t, optimized, unoptimized, head)
			cases[i] = head + "\n----\n" + actual
			if actual != strings.TrimSpace(expected) && !*rewrite {
				t.Errorf("%s: got\n%s\nexpected:%s", file, cases[i], expected)
			}
		}
		if *rewrite {
			if err := os.WriteFile(file, []byte(strings.Join(cases, "\n\n")+"\n"), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func readFile(t *testing.T, file string) string {
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// checkCase verifies the rule expectations and the result rows of the case in head, and returns its plan.
func checkCase(t *testing.T, optimized, unoptimized *harness.Conn, head string) string {
	lines := slices.DeleteFunc(strings.Split(head, "\n"), func(line string) bool {
		return strings.HasPrefix(line, "#")
	})
	sql := strings.Join(lines[1:], "\n")
	plan, rewriteCounts, _ := strings.Cut(optimized.RunQuery("EXPLAIN (VERBOSE, COSTS off) "+sql), "\nRewrites:")
	for _, expectation := range strings.Fields(lines[0])[1:] {
		verb, rules, _ := strings.Cut(expectation, "=")
		for rule := range strings.SplitSeq(rules, ",") {
			if strings.Contains(rewriteCounts, " "+rule+"=") != (verb == "fires") {
				t.Errorf("%s\ngot rewrites%s, expected %s=%s", sql, rewriteCounts, verb, rule)
			}
		}
	}
	querySortedRows := func(conn *harness.Conn) []string {
		return slices.Sorted(strings.SplitSeq(conn.RunQuery(sql), "\n"))
	}
	if actual, expected := querySortedRows(optimized), querySortedRows(unoptimized); !slices.Equal(actual, expected) {
		t.Errorf("%s\ngot      %q\nexpected %q", sql, actual, expected)
	}
	return plan
}

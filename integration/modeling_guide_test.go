package integration

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/sql/parser"
)

// guideExample matches a fenced SQL block and the optional result block of its last statement.
var guideExample = regexp.MustCompile("(?s)```sql\n(.*?)```\n(?:```result\n(.*?)\n```)?")

func TestModelingGuide(t *testing.T) { runGuide(t, "../docs/modeling.md") }

func TestOptimizerGuide(t *testing.T) { runGuide(t, "../docs/optimizer.md") }

func runGuide(t *testing.T, file string) {
	guide, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	examples := guideExample.FindAllStringSubmatch(string(guide), -1)
	if expectedCount := strings.Count(string(guide), "```sql"); len(examples) != expectedCount || expectedCount == 0 {
		t.Fatalf("found %d of %d examples", len(examples), expectedCount)
	}
	conn := harness.StartServer(t).Connect(t)
	for _, example := range examples {
		statements, err := parser.Parse(example[1])
		if err != nil {
			t.Fatalf("%s: %v", example[1], err)
		}
		for i, stmt := range statements {
			if i == len(statements)-1 && example[2] != "" {
				conn.ExpectResult(stmt.Text, example[2])
			} else {
				conn.RunQuery(stmt.Text)
			}
		}
	}
}

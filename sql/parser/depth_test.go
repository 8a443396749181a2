package parser

import (
	"strings"
	"testing"

	"github.com/coppicedb/coppice/sql/pgerr"
)

func TestLongAssociationPathExceedsDepthLimit(t *testing.T) {
	for _, step := range []string{"._a", ".order", "._a[v = 1]", "[1]"} {
		associationPath := "k" + strings.Repeat(step, 10_000)
		for _, text := range []string{
			"SELECT " + associationPath + " FROM k", "SELECT 1 FROM k WHERE EXISTS " + associationPath,
			"UPDATE t SET " + associationPath + " = 1",
		} {
			if _, err := Parse(text); !pgerr.HasCode(err, pgerr.StatementTooComplex) {
				t.Errorf("%.40s: got %v, expected 54001", text, err)
			}
		}
	}
}

func TestStepsOfSeparateReferencesDoNotAccumulate(t *testing.T) {
	mustParseStatement(t, "SELECT "+strings.Repeat("s.t.a[1] + ", 900)+strings.Repeat("s.t.a, ", 1500)+"1")
}

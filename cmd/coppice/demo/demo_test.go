package demo

import (
	"regexp"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
)

func TestTour(t *testing.T) {
	var out strings.Builder
	if err := Run(t.Context(), harness.StartServer(t).URL(), &out); err != nil {
		t.Fatal(err)
	}
	// The generator makes 2,000,000 items and 500,000 sales in each of six regions.
	for _, expected := range []string{
		`(?s)A referential join.*?on +\S+ ms +2,000,000 +purchase_item\n +off .*?material, material_text, plant`,
		`(?s)A union with.*?on +\S+ ms +500,000 +sales_us\n +off +\S+ ms +3,000,000 `,
	} {
		if !regexp.MustCompile(expected).MatchString(out.String()) {
			t.Errorf("the tour does not match %s:\n%s", expected, &out)
		}
	}
}

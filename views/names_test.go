package views

import (
	"slices"
	"testing"

	"github.com/coppicedb/coppice/sql/pgerr"
)

func TestMatchByName(t *testing.T) {
	got, err := MatchByName([]string{"a", "b"}, []string{"c", "a"})
	if expected := []ColumnMatch{{"a", 0, 1}, {"b", 1, MissingIndex}, {"c", MissingIndex, 0}}; err != nil ||
		!slices.Equal(got, expected) {
		t.Errorf("got %v (%v), expected %v", got, err, expected)
	}
	if _, err := MatchByName([]string{"a"}, []string{"b", "b"}); !pgerr.HasCode(err, pgerr.AmbiguousColumn) {
		t.Errorf("a repeated name: got %v", err)
	}
}

func TestFindNearestName(t *testing.T) {
	candidates := []string{"_vendor", "_vendors", "Name", "id"}
	for name, expected := range map[string]string{
		"_vendr": "_vendor", "vendors": "_vendors", "nmae": "Name", "di": "id", "x": "", "quantity": "",
	} {
		if got, _ := FindNearestName(name, candidates); got != expected {
			t.Errorf("%s: got %q, expected %q", name, got, expected)
		}
	}
}

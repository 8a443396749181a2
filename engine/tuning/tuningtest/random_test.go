package tuningtest

import (
	"reflect"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/engine/tuning"
)

// A threshold that Generate omits would leave its algorithm untested on small inputs.
func TestGenerateOverridesEveryField(t *testing.T) {
	var overrides string
	for seed := range uint64(20) {
		overrides += " " + FormatOverrides(Generate(seed))
	}
	for field := range reflect.TypeFor[tuning.Thresholds]().Fields() {
		if !strings.Contains(overrides, " "+field.Name+"=") {
			t.Errorf("no seed overrides %s", field.Name)
		}
	}
}

func TestGenerateIsDeterministic(t *testing.T) {
	if first, second := Generate(7), Generate(7); *first != *second {
		t.Errorf("seed 7 gave %s, then %s", FormatOverrides(first), FormatOverrides(second))
	}
	if actual := FormatOverrides(Generate(0)); actual != "defaults" {
		t.Errorf("seed 0 gave %s, expected the defaults", actual)
	}
}

package settings

import (
	"slices"
	"testing"
)

func TestEveryDefaultIsCanonical(t *testing.T) {
	for _, d := range ListDefinitions() {
		if got, err := d.canonicalizeValue(d.Default, d.Default); err != nil || got != d.Default {
			t.Errorf("%s: default %q canonicalizes to %q, %v", d.Name, d.Default, got, err)
		}
	}
}

func TestEncodingNames(t *testing.T) {
	for name, expected := range map[string]string{
		"utf8": "UTF8", "'utf-8'": "UTF8", "Unicode": "UTF8", "sql_ascii": "SQL_ASCII", "latin1": "",
	} {
		if got, _ := checkEncoding(name, ""); got != expected {
			t.Errorf("%s: got %q, expected %q", name, got, expected)
		}
	}
}

func TestParseSize(t *testing.T) {
	for text, expected := range map[string]int64{
		"0": 0, "512": 512, "4kB": 4 << 10, "4K": 4 << 10, "512mb": 512 << 20, "1.5GiB": 3 << 29, "2 TB": 2 << 40,
	} {
		if got, ok := ParseSize(text); !ok || got != expected {
			t.Errorf("%s: got %d, %v; expected %d", text, got, ok, expected)
		}
	}
	for _, text := range []string{"", "GB", "-1GB", "1PB", "lots", "1e30"} {
		if got, ok := ParseSize(text); ok {
			t.Errorf("%q: got %d, expected a parse failure", text, got)
		}
	}
}

func TestSplitNames(t *testing.T) {
	for list, expected := range map[string][]string{
		"":                   nil,
		`Ab ,"Cd", "e""f,g"`: {"ab", "Cd", `e"f,g`},
		`$user,Ä`:            {"$user", "Ä"},
	} {
		if got, ok := splitNames(list); !ok || !slices.Equal(got, expected) {
			t.Errorf("%s: got %q, %v; expected %q", list, got, ok, expected)
		}
	}
	for _, list := range []string{"a,", ",a", "a b", `"a`, `"a"b`} {
		if got, ok := splitNames(list); ok {
			t.Errorf("%s: got %q, expected a parse failure", list, got)
		}
	}
}

func TestSavedStateIsUnaffectedByLaterChanges(t *testing.T) {
	d, err := FindDefinition("coppice.enable_join_pruning")
	if err != nil {
		t.Fatal(err)
	}
	state := NewState(NewDefaultValues())
	saved := state
	if err := state.Set(d, "off", false); err != nil {
		t.Fatal(err)
	}
	if state.Planner.Disabled == 0 || saved.Planner.Disabled != 0 || saved.FormatValue(d) != "on" {
		t.Errorf("after the change: %+v, saved: %+v", state.Planner, saved.Planner)
	}
	state.ResetAll()
	if state.Planner != saved.Planner {
		t.Errorf("after RESET ALL: got %+v, expected %+v", state.Planner, saved.Planner)
	}
}

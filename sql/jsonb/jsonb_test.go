package jsonb

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/coppicedb/coppice/sql/pgerr"
)

func parseJSON(text string) (Value, error) {
	var b Builder
	if err := b.AddText(text); err != nil {
		return "", err
	}
	data, err := b.FinishValue()
	return Value(data), err
}

func mustParseJSON(t *testing.T, text string) Value {
	t.Helper()
	v, err := parseJSON(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return v
}

func generateJSON(r *rand.Rand, depth int) string {
	pickRandom := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	kind := r.IntN(2 + depth)
	if kind < 2 {
		return pickRandom("null", "true", "false", "1", "1.00", "-2e3", `""`, `"a"`, `"\"]}\\"`, `"\u00e9\ud83d\ude00"`)
	}
	items := make([]string, r.IntN(4))
	for i := range items {
		items[i] = generateJSON(r, depth-1)
		if kind%2 == 0 {
			items[i] = pickRandom(`"a"`, `"b"`, `"aa"`, `"\u0061"`) + pickRandom(":", " : ") + items[i]
		}
	}
	contents := pickRandom("", " ") + strings.Join(items, pickRandom(",", " ,\n")) + pickRandom("", " ")
	if kind%2 == 0 {
		return "{" + contents + "}"
	}
	return "[" + contents + "]"
}

func unmarshalJSON(t *testing.T, text string) (v any) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return v
}

func TestPrintedTextIsEquivalentJSON(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		text := generateJSON(r, 4)
		v := mustParseJSON(t, text)
		for _, printed := range [][]byte{v.AppendText(nil, nil), v.AppendPretty(nil, nil)} {
			if !reflect.DeepEqual(unmarshalJSON(t, string(printed)), unmarshalJSON(t, text)) {
				t.Fatalf("%s prints as %s", text, printed)
			}
		}
	}
}

func TestTextAndValueAccessorsMatch(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 5000 {
		text := Text(" " + generateJSON(r, 4) + " ")
		v, index := mustParseJSON(t, string(text)), r.IntN(7)-3
		textField, _ := text.GetField("a")
		field, _ := v.GetField("a")
		textElement, _ := text.GetElement(index)
		element, _ := v.GetElement(index)
		for textItem, expected := range map[Text]Value{text: v, textField: field, textElement: element} {
			if (textItem == "") != (expected == "") ||
				textItem != "" && (Compare(mustParseJSON(t, string(textItem)), expected) != 0 ||
					textItem.Kind() != expected.Kind()) {
				t.Fatalf("%s: Text accessor returned %q, Value accessor %q", text, textItem, expected)
			}
		}
	}
}

func TestSortKeyOrderMatchesCompare(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for range 20000 {
		x, y := generateJSON(r, 2), generateJSON(r, 2)
		a, b := mustParseJSON(t, x), mustParseJSON(t, y)
		order := Compare(a, b)
		if keys := bytes.Compare(a.AppendKey(nil), b.AppendKey(nil)); keys != order || Compare(b, a) != -order {
			t.Fatalf("%s and %s compare as %d, their keys as %d", x, y, order, keys)
		}
		if order == 0 && !a.Contains(b) {
			t.Fatalf("%s does not contain %s", x, y)
		}
	}
}

func TestDepthIsLimited(t *testing.T) {
	makeNestedArray := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	if err := ValidateText(makeNestedArray(1 << 20)); !pgerr.HasCode(err, pgerr.StatementTooComplex) {
		t.Errorf("text: %v", err)
	}
	var b Builder
	b.OpenContainer(Array)
	b.AddValue(mustParseJSON(t, makeNestedArray(MaxDepth)))
	b.CloseContainer()
	if _, err := b.FinishValue(); !pgerr.HasCode(err, pgerr.StatementTooComplex) {
		t.Errorf("wrapping the deepest value: %v", err)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{"a": [1, -2.5e3, null], "b": {"\u00e9\n": true}, "a": null}`, `"\ud83d\ude00"`, "[01]", "[1,]",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if len(text) > MaxDepth || !utf8.ValidString(text) {
			t.Skip()
		}
		if err := ValidateText(text); (err == nil) != json.Valid([]byte(text)) {
			t.Fatalf("ValidateText returned %v, which contradicts json.Valid", err)
		}
		v, err := parseJSON(text)
		if err != nil {
			return
		}
		if printed := string(v.AppendText(nil, nil)); mustParseJSON(t, printed) != v {
			t.Fatalf("%s does not round-trip", printed)
		}
		if stripped, err := Text(text).AppendWithoutNulls(nil); err != nil || !json.Valid(stripped) {
			t.Fatalf("AppendWithoutNulls returned %s, %v", stripped, err)
		}
	})
}

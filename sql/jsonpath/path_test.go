package jsonpath

import (
	"context"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/coppicedb/coppice/sql/ctype"
	"github.com/coppicedb/coppice/sql/jsonb"
	"github.com/coppicedb/coppice/sql/pgerr"
)

func newTestInput(ctx context.Context, t testing.TB, text string) Input {
	t.Helper()
	var b jsonb.Builder
	if err := b.AddText(text); err != nil {
		t.Fatal(err)
	}
	data, _ := b.FinishValue()
	return Input{Ctx: ctx, Root: jsonb.Value(data), Variables: jsonb.EmptyObject}
}

func TestDepthIsLimited(t *testing.T) {
	const n = 100_000
	for _, text := range []string{
		strings.Repeat("(", n) + "1", strings.Repeat("-", n) + "$", "$" + strings.Repeat(".a", n),
		"1" + strings.Repeat("+1", n),
		strings.Repeat("$[", n), strings.Repeat("!(", n), strings.Repeat("$ ? (", n),
	} {
		if _, err := Parse(text, ctype.C); !pgerr.HasCode(err, pgerr.StatementTooComplex) {
			t.Errorf("%.10s…: %v", text, err)
		}
	}
}

func TestExponentialEvaluationIsCancelled(t *testing.T) {
	jsonPath, err := Parse("$"+strings.Repeat("[0,0]", 60), ctype.C)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := jsonPath.Evaluate(newTestInput(ctx, t, "1"), func(jsonb.Value) error { return nil }); !pgerr.HasCode(err,
		pgerr.QueryCanceled) {
		t.Errorf("got %v", err)
	}
}

// FuzzPath checks that the canonical text, which is the stored representation, round-trips through Parse.
func FuzzPath(f *testing.F) {
	for _, seed := range []string{
		`strict $.a[*] ? (@.b > 1 && !(@.c starts with "x") || exists (@."d\n")).size()`,
		`-$.**{1 to last}[last - 1, 0 to 2].abs() * (1.5e1 + $x)`,
		`($ like_regex "^a" flag "i") is unknown`, `(1).type()`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
			t.Skip()
		}
		jsonPath, err := Parse(text, ctype.C)
		if err != nil {
			return
		}
		reparsed, err := Parse(jsonPath.String(), ctype.C)
		if err != nil && !pgerr.HasCode(err, pgerr.StatementTooComplex) ||
			err == nil && reparsed.String() != jsonPath.String() {
			t.Fatalf("%s does not round-trip: %v", jsonPath, err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := jsonPath.HasMatch(newTestInput(ctx, t, `{"a": [1, "x", {"b": 2.5}, null]}`)); pgerr.HasCode(err,
			pgerr.InternalError) {
			t.Fatal(err)
		}
	})
}

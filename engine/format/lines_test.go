package format

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

var twoTextFields = makeFields(types.Text, types.Text)

func TestReadLines(t *testing.T) {
	for _, c := range []struct{ settings, input, expected string }{
		{"", "a\tb\n\\N\t\n", "a|b;∅|"},
		{"", `\\N` + "\t" + `\x41\101\t\q\xz`, "\\N|AA\tqxz"},
		{"", "a\\\nb\tc\\\td\r\n1\t2\r\n", "a\nb|c\td;1|2"},
		{"", "1\t2\r3\t4\r", "1|2;3|4"},
		{"", "1\t2\n\\.\nignored", "1|2"},
		{"", "1\t2\\\\.\n", `1|2\.`},
		{"header=match delimiter=;", "a;b\n1;2\n", "1|2"},
		{"format=csv", `,""` + "\n" + `"a""b","c,` + "\n" + `d"`, "∅|;a\"b|c,\nd"},
		{"format=csv", `x"y,z"w, "q" `, "xy,zw| q "},
		{"format=csv header", "\"x\ny\",z\r\n1,2\r\n\\.\r\n3,4\r\n", "1|2"},
		{"format=csv", "\"\n\\.\n\",\\.\n", "\n\\.\n|\\."},
		{`format=csv escape=\`, `"a\"b\\","c\d"`, `a"b\|c\d`},
		{"format=csv null=- force_not_null=a force_null=b", "-,\"-\"\n,-\n", "-|∅;|∅"},
		{"format=csv encoding=win1252", "\x80,\xe9\n", "€|é"},
	} {
		rows, err := readTestRows(t, c.settings, twoTextFields, iotest.OneByteReader(strings.NewReader(c.input)))
		if got := strings.Join(rows, ";"); got != c.expected || err != nil {
			t.Errorf("%s %q: got %q, %v; expected %q", c.settings, c.input, got, err, c.expected)
		}
	}
}

func TestMalformedLineErrors(t *testing.T) {
	columns := makeFields(types.Int2, applyModifier(types.Varchar, 2))
	validLines := strings.Repeat("1,\"\n\"\n", 50000)
	for _, c := range []struct {
		settings, input string
		code            pgerr.Code
		errorContext    string
	}{
		{"", "1\ta\n2\n", pgerr.BadCopyFileFormat, `line 2: "2"`},
		{"", "1\ta\tb\n", pgerr.BadCopyFileFormat, "line 1: \"1\ta\tb\""},
		{"", "1,a\n", pgerr.InvalidTextRepresentation, `line 1, column a: "1,a"`},
		{"", "1\ta\n2\tb\r\n", pgerr.BadCopyFileFormat, "line 2: \"2\tb\""},
		{"", "1\ta\n\\.x\n", pgerr.BadCopyFileFormat, "line 2"},
		{"", "1\ta\n2\t\xff\n", pgerr.CharacterNotInRepertoire, "line 2"},
		{"", "1\t\\000\n", pgerr.CharacterNotInRepertoire, "line 1: \"1\t\\000\""},
		{"format=csv", "1,abc\nx,a\n", pgerr.StringDataRightTruncation, `line 1, column b: "abc"`},
		{"format=csv", "1,\"a", pgerr.BadCopyFileFormat, `line 1: "1,"a"`},
		{"format=csv default=D", "D,a\n1,D\n", pgerr.BadCopyFileFormat, `line 2: "1,D"`},
		{"format=csv header=match", "b,a\n", pgerr.BadCopyFileFormat, `line 1: "b,a"`},
		{"format=csv", validLines + "32768,a\n" + validLines + "x,a\n", pgerr.NumericValueOutOfRange,
			`line 100001, column a: "32768"`},
	} {
		_, err := readTestRows(t, c.settings, columns, strings.NewReader(c.input))
		if !pgerr.HasCode(err, c.code) || pgerr.ConvertError(err).Where != "COPY t, "+c.errorContext {
			t.Errorf("%s %.40q: got %#v; expected %s at %s", c.settings, c.input, err, c.code, c.errorContext)
		}
	}
}

func TestWriteLines(t *testing.T) {
	batch := parseBatch(t, twoTextFields, "∅|", "a,b|\"\\\t\n", "é|x")
	for settings, expected := range map[string]string{
		"":                                   "\\N\t\na,b\t\"\\\\\\t\\n\né\tx\n",
		"delimiter=, header null=x":          "a,b\nx,\na\\,b,\"\\\\\\t\\n\né,x\n",
		"format=csv":                         ",\"\"\n\"a,b\",\"\"\"\\\t\n\"\né,x\n",
		"format=csv null=x encoding=latin1":  "x,\n\"a,b\",\"\"\"\\\t\n\"\n\xe9,\"x\"\n",
		`format=csv force_quote=* escape=\ `: ",\"\"\n\"a,b\",\"\\\"\\\\\t\n\"\n\"é\",\"x\"\n",
	} {
		if got, err := writeBatches(t, settings, twoTextFields, batch); string(got) != expected || err != nil {
			t.Errorf("%s: got %q, %v; expected %q", settings, got, err, expected)
		}
	}
}

func TestInvalidOptionErrors(t *testing.T) {
	for settings, code := range map[string]pgerr.Code{
		"format=xml": pgerr.InvalidParameterValue, "colour=red": pgerr.SyntaxError, "header header": pgerr.SyntaxError,
		"delimiter=ab": pgerr.FeatureNotSupported, "delimiter=a": pgerr.InvalidParameterValue,
		"quote='":              pgerr.FeatureNotSupported,
		"format=binary null=x": pgerr.SyntaxError, "format=parquet header": pgerr.FeatureNotSupported,
		"header=2":           pgerr.SyntaxError,
		"format=csv quote=,": pgerr.InvalidParameterValue, "format=csv null=a,b": pgerr.FeatureNotSupported,
		"format=csv force_quote=a": pgerr.FeatureNotSupported, `default=\N`: pgerr.FeatureNotSupported,
		"encoding=x": pgerr.InvalidParameterValue,
	} {
		if _, err := parseTestOptions(settings, In); !pgerr.HasCode(err, code) {
			t.Errorf("%s: got %v, expected %s", settings, err, code)
		}
	}
}

func generateRandomText(random *rand.Rand, tokens []string, maxTokens int) string {
	var text strings.Builder
	for range random.IntN(maxTokens + 1) {
		text.WriteString(tokens[random.IntN(len(tokens))])
	}
	return text.String()
}

// The rows contain many embedded line breaks, quotes and end markers, and block boundaries fall at arbitrary offsets in
// them.
func TestSpecialCharactersRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	tokens := []string{"\n", "\r", `"`, `\`, `\.`, "\n\\.\n", ",", "\t", `\N`, "é", "plain words"}
	var expected []string
	var batches []*vector.Batch
	for range 20 {
		rows := make([]string, vector.BatchSize)
		for i := range rows {
			rows[i] = generateRandomText(random, tokens, 12) + "|" + generateRandomText(random, tokens, 3)
		}
		rows[7], rows[8] = "∅|∅", strings.Repeat("long\n", 9000)+"|"
		expected, batches = append(expected, rows...), append(batches, parseBatch(t, twoTextFields, rows...))
	}
	for _, settings := range []string{"", "format=csv header", `format=csv escape=\ delimiter=;`, "format=binary"} {
		data, err := writeBatches(t, settings, twoTextFields, batches...)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := readTestRows(t, settings, twoTextFields, strings.NewReader(string(data))); err != nil ||
			!slices.Equal(got, expected) {
			t.Errorf("%s: rows differ: got %d rows, expected %d, error %v", settings, len(got), len(expected), err)
		}
	}
}

func TestConverterFastPathsMatchCodecs(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	tokens := []string{"0", "1", "5", "9", "99", "32767", "999999999", "-", ".", ".", " ", "e", "2024-02-2", "é"}
	for _, typ := range []types.T{
		types.Int2, types.Int4, types.Int8, types.Date, types.Numeric, applyModifier(types.Numeric, 4, 2),
		applyModifier(types.Numeric, 30, 10),
		applyModifier(types.Numeric, 2, 2), applyModifier(types.Numeric, 3, -1), applyModifier(types.Bpchar, 4),
		applyModifier(types.Varchar, 4),
	} {
		for range 1500 {
			var input string
			var expected []string
			var expectedErr error
			for i := 0; i < 3 && expectedErr == nil; i++ {
				text := generateRandomText(random, tokens, 4)
				var value types.Value
				if value, expectedErr = typ.Parse(text, &canonicalEnv); expectedErr == nil {
					expected = append(expected, typ.FormatText(value, &canonicalEnv))
				}
				input += text + "\n"
			}
			got, err := readTestRows(t, "", makeFields(typ), strings.NewReader(input))
			if !slices.Equal(got, expected) || fmt.Sprint(err) != fmt.Sprint(expectedErr) {
				t.Fatalf("%s %q: got %q, %v; expected %q, %v", typ, input, got, err, expected, expectedErr)
			}
		}
	}
}

func BenchmarkReadCSV(b *testing.B) {
	money := applyModifier(types.Numeric, 15, 2)
	s := newTestSource(b, "format=csv",
		makeFields(types.Int8, types.Int4, types.Int4, money, money, money, types.Text, types.Text,
			types.Date, types.Date, types.Date, types.Text, types.Text, applyModifier(types.Varchar, 44)))
	s.Workers = 1
	random := rand.New(rand.NewPCG(5, 6))
	var input strings.Builder
	for i := range 100000 {
		fmt.Fprintf(&input,
			"%d,%d,%d,%d.00,%.2f,0.0%d,N,O,1996-03-13,1996-02-12,1996-03-22,DELIVER IN PERSON,TRUCK,%s\n", i,
			random.IntN(200000),
			i%7, random.IntN(50), 90000*random.Float64(), i%10,
			generateRandomText(random, []string{"regular ", "deposits ", "up "}, 4))
	}
	b.SetBytes(int64(input.Len()))
	for b.Loop() {
		if err := Read(context.Background(), strings.NewReader(input.String()), s,
			func(*Rows) error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
}

package types

import (
	"bytes"
	"cmp"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/coppicedb/coppice/sql/pgerr"
)

func getArrayType(t T) T {
	array, _ := t.GetArrayType()
	return array
}

var moodEnum = NewEnum(20_000, 20_001, "mood", []Label{
	{Name: "sad", Rank: 10}, {Name: "ok", Rank: 15}, {Name: "happy", Rank: 20},
})

// samples lists values of each type in ascending order, in PostgreSQL's text format.
var samples = []struct {
	t     T
	texts []string
}{
	{Bool, []string{"f", "t"}},
	{Int2, []string{"-32768", "-1", "0", "32767"}},
	{Int4, []string{"-2147483648", "0", "2147483647"}},
	{Int8, []string{"-9223372036854775808", "0", "9223372036854775807"}},
	{Float4, []string{"-Infinity", "-0", "1e-45", "1e-05", "0.0001", "0.1", "999999", "1e+06", "3.4028235e+38", "NaN"}},
	{Float8, []string{
		"-1.5", "0", "5e-324", "0.0001", "100000000000000", "1e+15", "9.999999999999999e+22", "Infinity", "NaN",
	}},
	{Numeric, []string{
		"-Infinity", "-10", "-9.99", "0.000", "0.00001", "1.10", "100000000000000000000000000000000000000000.5", "NaN",
	}},
	{Text, []string{"", "a", "a ", "é"}},
	{Bpchar, []string{"", "a  ", "a\t", "b"}},
	{Char, []string{"", "a", `\377`}},
	{Bytea, []string{`\x`, `\x00`, `\x0000`, `\x01`, `\xff`}},
	{UUID, []string{"00000000-0000-0000-ffff-000000000001", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"}},
	{Oid, []string{"0", "4294967295"}},
	{RegClass, []string{"-", "12345"}},
	{moodEnum, []string{"sad", "ok", "happy"}},
	{getArrayType(moodEnum), []string{"{sad}", "{happy,NULL}"}},
	{Int2Vector, []string{"", "1", "1 2"}},
	{getArrayType(Int4), []string{"{}", "{1}", "[-1:0]={1,2}", "{1,2}", "{{1,2}}", "{{1},{2}}", "{1,NULL}", "{NULL}"}},
	{getArrayType(Text), []string{`{""}`, `{" a"}`, `{"NULL",NULL}`, `{"a\"b\\","{"}`}},
}

func TestWireFormatRoundTripAndOrdering(t *testing.T) {
	env := NewDefaultEnv()
	for _, sample := range samples {
		var values []Value
		for _, text := range sample.texts {
			v, err := sample.t.Parse(text, env)
			if err == nil {
				v, err = sample.t.Decode(sample.t.AppendBinary(nil, v, env), env)
			}
			if err != nil || sample.t.FormatText(v, env) != text {
				t.Fatalf("%s round trip: got %q (error %v), expected %q", sample.t,
					sample.t.FormatText(v, env), err, text)
			}
			values = append(values, v)
		}
		for i, a := range values {
			for j, b := range values {
				expected := cmp.Compare(i, j)
				if sample.t.Compare(a, b) != expected ||
					bytes.Compare(sample.t.AppendKey(nil, a), sample.t.AppendKey(nil, b)) != expected {
					t.Errorf("%s: comparison of %q and %q differs from the expected %d", sample.t, sample.texts[i],
						sample.texts[j], expected)
				}
			}
		}
	}
}

func TestDecodeRejectsWrongLengths(t *testing.T) {
	env := NewDefaultEnv()
	for _, typ := range []T{Int4, Float8, Numeric, UUID, getArrayType(Int4)} {
		v := NewIntValue(1)
		if typ.IsArray() {
			v = NewArrayValue(Int4, v, Null)
		}
		data := typ.AppendBinary(nil, v, env)
		for size := range len(data) + 2 {
			if _, err := typ.Decode(append(data, 0)[:size], env); (err == nil) != (size == len(data)) {
				t.Errorf("%s in %d of %d bytes: %v", typ, size, len(data), err)
			}
		}
	}
	if _, err := Text.Decode([]byte("a\x00"), env); !pgerr.HasCode(err, pgerr.CharacterNotInRepertoire) {
		t.Errorf("text with a zero byte: %v", err)
	}
}

func TestFloatTextRoundTrip(t *testing.T) {
	r, env := rand.New(rand.NewPCG(1, 1)), NewDefaultEnv()
	for range 20_000 {
		for typ, f := range map[T]float64{
			Float8: math.Ldexp(float64(r.Int64()), r.IntN(40)-20), Float4: float64(float32(r.Int64N(1 << 34))),
		} {
			text := typ.FormatText(NewFloatValue(f), env)
			if v, err := typ.Parse(text, env); err != nil || v.Float != f {
				t.Fatalf("%s %v was printed as %s", typ, f, text)
			}
		}
	}
}

func TestRecordPrintsWithoutFieldTypes(t *testing.T) {
	inner := AppendField(nil, Text, NewStringValue(`a "b"`))
	record := AppendField(AppendField(AppendField(nil, Int4, NewIntValue(1)), Float8, Null), Record,
		NewStringValue(string(inner)))
	if got, expected := Record.FormatText(NewStringValue(string(record)), NewDefaultEnv()),
		`(1,,"(""a """"b"""""")")`; got != expected {
		t.Errorf("got %s, expected %s", got, expected)
	}
}

// checkTextRoundTrip fails the test unless the text format of v parses to an equal value.
func checkTextRoundTrip(t *testing.T, typ T, v Value) {
	t.Helper()
	env := NewDefaultEnv()
	text := typ.FormatText(v, env)
	if reparsed, err := typ.Parse(text, env); err != nil || typ.Compare(v, reparsed) != 0 {
		t.Fatalf("%s %q does not parse to an equal value (error %v)", typ, text, err)
	}
}

func FuzzParse(f *testing.F) {
	for i, sample := range samples {
		f.Add(uint8(i), sample.texts[len(sample.texts)-1])
	}
	f.Fuzz(func(t *testing.T, sampleIndex uint8, text string) {
		typ := samples[int(sampleIndex)%len(samples)].t
		if v, err := typ.Parse(text, NewDefaultEnv()); err == nil {
			checkTextRoundTrip(t, typ, v)
		}
	})
}

func FuzzDecode(f *testing.F) {
	for i, sample := range samples {
		v, _ := sample.t.Parse(sample.texts[len(sample.texts)-1], nil)
		f.Add(uint8(i), sample.t.AppendBinary(nil, v, nil))
	}
	f.Fuzz(func(t *testing.T, sampleIndex uint8, data []byte) {
		typ := samples[int(sampleIndex)%len(samples)].t
		if v, err := typ.Decode(data, NewDefaultEnv()); err == nil {
			checkTextRoundTrip(t, typ, v)
		}
	})
}

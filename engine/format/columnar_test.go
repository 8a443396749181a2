package format

import (
	"bytes"
	"io"
	"os"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func getArrayType(t types.T) types.T {
	array, _ := t.GetArrayType()
	return array
}

var (
	allTypeFields = makeFields(types.Bool, types.Int2, types.Int8, types.Float4, applyModifier(types.Numeric, 9, 2),
		applyModifier(types.Numeric, 38, 5),
		types.Text, types.Bytea, types.Date, types.Time, types.TimestampTZ, types.Interval, types.UUID, types.JSONB,
		getArrayType(types.Int4), getArrayType(types.Text))
	allTypeRows = []string{
		`t|-32768|9223372036854775807|1.5|-1234567.89|-123456789012345678901234567890123.45678|é|\x00ff|1969-12-31|24:00:00|` +
			`2026-03-04 05:06:07.000008+00|1 mon -2 days +00:00:00.000003|00112233-4455-6677-8899-aabbccddeeff|{"a": 1}|{1,NULL,3}|{"a b",""}`,
		`f|0|-1|NaN|0.00|0.00001||\x|-infinity|00:00:00|infinity|00:00:00|00000000-0000-0000-0000-000000000000|null|{}|{NULL}`,
		strings.Repeat("∅|", 15) + "∅",
	}
	columnarFormats = []string{"format=parquet", "format=arrow"}
)

func TestAllTypesRoundTrip(t *testing.T) {
	rows := slices.Repeat(allTypeRows, vector.BatchSize/len(allTypeRows))
	batch := parseBatch(t, allTypeFields, rows...)
	for _, settings := range append([]string{"", "format=csv", "format=binary"}, columnarFormats...) {
		data, err := writeBatches(t, settings, allTypeFields, batch, batch, batch)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := readTestRows(t, settings, allTypeFields, bytes.NewReader(data)); err != nil ||
			!slices.Equal(got, slices.Repeat(rows, 3)) {
			t.Errorf("%s: round trip failed: error %v, first rows %q", settings, err, got[:min(len(got), 3)])
		}
	}
}

// testdata/write.py generates these files.
func TestReadDuckDBAndPyArrowFiles(t *testing.T) {
	const expectedTypes = "integer, numeric(20,0), double precision, numeric(18,3), numeric(38,2), text, date, timestamp without time zone, integer[]"
	expected := []string{
		"1|18446744073709551615|0.25|-1.500|-123456789012345678901234.56|é|1969-12-31|2026-03-04 05:06:07.123456|{1,NULL}",
		"2|∅|∅|∅|∅|∅|∅|∅|∅",
		"3|0|-1e+100|0.000|0.01||2026-01-01|1900-01-01 00:00:00|{}",
	}
	for name, format := range map[string]Format{
		"duckdb_v1.parquet": Parquet, "duckdb_v2.parquet": Parquet, "pyarrow.parquet": Parquet, "pyarrow.arrow": Arrow,
	} {
		data, err := os.ReadFile("testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		columns, err := ReadSchema(format, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
		var names []string
		for _, column := range columns {
			names = append(names, column.Type.String())
		}
		if got := strings.Join(names, ", "); got != expectedTypes {
			t.Fatalf("%s has the types %s: %v", name, got, err)
		}
		if got, err := readTestRows(t, "format="+string(format), columns,
			bytes.NewReader(data)); !slices.Equal(got, expected) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestNestedValuesConvertToJSON(t *testing.T) {
	expected := []string{
		`{"at": "2026-03-04", "tags": ["a\"b", null], "price": 1.50}|{"1": true, "2": null}|[[1, 2], [], null]|[{"x": 0.25}, null]`,
		"∅|∅|∅|∅",
		`{"at": null, "tags": [], "price": null}|{}|[]|[{"x": "NaN"}]`,
	}
	for name, format := range map[string]Format{"nested.parquet": Parquet, "nested.arrow": Arrow} {
		data, err := os.ReadFile("testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		columns, err := ReadSchema(format, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := readTestRows(t, "format="+string(format), columns,
			bytes.NewReader(data)); !slices.Equal(got, expected) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestColumnsAreMatchedAndConverted(t *testing.T) {
	stored := makeFields(types.Int8, types.Text)
	newField := func(name string, t types.T) types.Field { return types.Field{Name: name, Type: t} }
	for _, settings := range columnarFormats {
		data, err := writeBatches(t, settings, stored, parseBatch(t, stored, "1|1.25", "70000|∅"))
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range []struct {
			columns  []types.Field
			expected string
			code     pgerr.Code
		}{
			{columns: []types.Field{newField("B", applyModifier(types.Numeric, 3, 1)), newField("a", types.Text)},
				expected: "1.3|1;∅|70000"},
			{columns: []types.Field{newField("x", types.Float8), newField("y", types.Text)},
				expected: "1|1.25;70000|∅"},
			{columns: []types.Field{newField("b", types.Text)}, expected: "1.25;∅"},
			{columns: []types.Field{newField("x", types.Text)}, code: pgerr.BadCopyFileFormat},
			{columns: []types.Field{newField("b", types.Text), newField("x", types.Text)},
				code: pgerr.BadCopyFileFormat},
			{columns: makeFields(types.Int2), code: pgerr.NumericValueOutOfRange},
		} {
			rows, err := readTestRows(t, settings, c.columns, bytes.NewReader(data))
			if got := strings.Join(rows, ";"); got != c.expected ||
				(err != nil || c.code != "") && !pgerr.HasCode(err, c.code) {
				t.Errorf("%s into %v: got %q, %v", settings, c.columns, got, err)
			}
		}
	}
}

func TestUnconstrainedNumericRoundTrip(t *testing.T) {
	column := makeFields(types.Numeric)
	for values, expected := range map[string]string{
		"1.5 -20.25 ∅": "numeric(38,2)", "1.50 ∅ 1.5 0.000 2": "numeric(38,3)", "1.0 2.0": "numeric(38,1)",
		"1 NaN": "text", "1e30 1e-30": "text",
	} {
		batch := parseBatch(t, column, strings.Fields(values)...)
		data, err := writeBatches(t, "format=parquet", column, batch)
		if err != nil {
			t.Fatal(err)
		}
		file, err := openParquet(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), nil)
		if err != nil {
			t.Fatal(err)
		}
		if stored := file.leaves[0].t.String(); stored != expected {
			t.Errorf("%s is stored as %s, expected %s", values, stored, expected)
		}
		if rows, err := readTestRows(t, "format=parquet", column, bytes.NewReader(data)); !slices.Equal(rows,
			formatRows(column, batch)) {
			t.Errorf("%s is read as %q, %v", values, rows, err)
		}
	}
	// The first fractional value may follow maxGroupRows rows, or more than the maxGroupBytes that the writer buffers.
	for _, padding := range []int{1, maxGroupBytes / maxGroupRows * 5 / 4} {
		columns := makeFields(types.Numeric, types.Text)
		integerBatch := parseBatch(t, columns,
			slices.Repeat([]string{"1|" + strings.Repeat("x", padding)}, vector.BatchSize)...)
		batches := append(slices.Repeat([]*vector.Batch{integerBatch}, maxGroupRows/vector.BatchSize),
			parseBatch(t, columns, "0.5|x"))
		data, err := writeBatches(t, "format=parquet", columns, batches...)
		if err != nil {
			t.Fatal(err)
		}
		rows, err := readTestRows(t, "format=parquet file_columns=1", makeFields(types.Float8), bytes.NewReader(data))
		if err != nil || len(rows) != maxGroupRows+1 || rows[0] != "1" || rows[maxGroupRows] != "0.5" {
			t.Errorf("padding %d: got %d rows starting with %q, error %v", padding, len(rows),
				rows[:min(len(rows), 1)], err)
		}
	}
}

func TestTruncatedFilesAreRejected(t *testing.T) {
	parquet, err := writeBatches(t, "format=parquet", allTypeFields, parseBatch(t, allTypeFields, allTypeRows...))
	if err != nil {
		t.Fatal(err)
	}
	stream, err := writeBatches(t, "format=arrow", allTypeFields, parseBatch(t, allTypeFields, allTypeRows...))
	if err != nil {
		t.Fatal(err)
	}
	for settings, data := range map[string][]byte{
		"format=parquet": parquet, "format=arrow": append([]byte(arrowMagic), stream...),
	} {
		for size := 0; size < len(data); size += 8 {
			if _, err := readTestRows(t, settings, allTypeFields, bytes.NewReader(data[:size])); !pgerr.HasCode(err,
				pgerr.BadCopyFileFormat) {
				t.Fatalf("%s truncated to %d of %d bytes: %v", settings, size, len(data), err)
			}
		}
	}
}

// FuzzRead checks that no input causes a panic, a hang or an internal error in a reader.
func FuzzRead(f *testing.F) {
	settings := append([]string{"", "format=csv header", `format=csv escape=\ encoding=latin1`, "format=binary"},
		columnarFormats...)
	for i, setting := range settings {
		data, err := writeBatches(f, setting, allTypeFields, parseBatch(f, allTypeFields, allTypeRows...))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(uint8(i), data)
	}
	f.Fuzz(func(t *testing.T, settingIndex uint8, data []byte) {
		if _, err := readTestRows(t, settings[int(settingIndex)%len(settings)], allTypeFields,
			bytes.NewReader(data)); pgerr.HasCode(err, pgerr.InternalError) {
			t.Fatal(err)
		}
	})
}

// A count field overwritten with a large value must not cause a large allocation.
func TestCorruptFilesHaveBoundedAllocation(t *testing.T) {
	for name, format := range map[string]Format{
		"duckdb_v1.parquet": Parquet, "duckdb_v2.parquet": Parquet, "pyarrow.arrow": Arrow, "nested.parquet": Parquet,
	} {
		data, err := os.ReadFile("testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		columns, err := ReadSchema(format, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
		if err != nil {
			t.Fatal(err)
		}
		allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
		for offset := range min(len(data), 700) {
			corrupted := bytes.Clone(data)
			copy(corrupted[offset:], "\xfe\xff\xff\xff\x07")
			metrics.Read(allocated)
			before := allocated[0].Value.Uint64()
			_, err := readTestRows(t, "format="+string(format), columns, bytes.NewReader(corrupted))
			metrics.Read(allocated)
			if allocated[0].Value.Uint64()-before > 512<<20 || pgerr.HasCode(err, pgerr.InternalError) {
				t.Fatalf("%s corrupted at offset %d allocated %d bytes: %v", name, offset,
					allocated[0].Value.Uint64()-before, err)
			}
		}
	}
}

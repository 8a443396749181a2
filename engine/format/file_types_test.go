package format

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	metadata "github.com/parquet-go/parquet-go/format"

	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

func readTestFile(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// expectRows reads data into columns, or into the file's schema if columns is nil, and compares the rows with expected.
func expectRows(t *testing.T, format Format, data []byte, columns []types.Field, expected ...string) {
	t.Helper()
	var err error
	if columns == nil {
		if columns, err = ReadSchema(format,
			io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))); err != nil {
			t.Fatal(err)
		}
	}
	if rows, err := readTestRows(t, "format="+string(format), columns, bytes.NewReader(data)); err != nil ||
		!slices.Equal(rows, expected) {
		t.Errorf("%s: got %q, %v; expected %q", format, rows, err, expected)
	}
}

func writeParquet(t *testing.T, root parquet.Group, rows []parquet.Row, options ...parquet.WriterOption) []byte {
	t.Helper()
	var file bytes.Buffer
	writer := parquet.NewWriter(&file, append(options, parquet.NewSchema("schema", root))...)
	if _, err := writer.WriteRows(rows); err != nil {
		t.Fatal(err)
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// annotateFirstColumn sets a logical type that the library would not write.
func annotateFirstColumn(t *testing.T, data []byte, logical *metadata.LogicalType) []byte {
	t.Helper()
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	file.Metadata().Schema[1].LogicalType = *logical
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), file.Metadata())
	if err != nil {
		t.Fatal(err)
	}
	return slices.Concat(data, footer, binary.LittleEndian.AppendUint32(nil, uint32(len(footer))), []byte("PAR1"))
}

// testdata/write.py generates these files.
func TestDurationsHalfFloatsAndNarrowDecimals(t *testing.T) {
	for _, format := range []Format{Parquet, Arrow} {
		expectRows(t, format, readTestFile(t, "rare_types."+string(format)), nil,
			`00:01:30|48:00:00|{00:00:01.5}|{"wait": "00:00:01.5", "count": 5}|5.9604645e-08|-1.5|-9999999999.99|{"net": [0.125]}`,
			`∅|-00:00:01|{}|∅|-6.097555e-05|∅|1.25|∅`)
	}
}

func TestFloat16(t *testing.T) {
	for encoded, expected := range map[uint16]float64{
		0x3C00: 1, 0xC100: -2.5, 0x7BFF: 65504, 0x0400: 0x1p-14, 0x0200: 0x1p-15, 0xFC00: math.Inf(-1),
	} {
		if got := decodeFloat16(encoded).Float; got != expected {
			t.Errorf("%#x: got %v, expected %v", encoded, got, expected)
		}
	}
	if !math.Signbit(decodeFloat16(0x8000).Float) || !math.IsNaN(decodeFloat16(0x7E00).Float) {
		t.Error("-0 or NaN is decoded incorrectly")
	}
}

func TestTwelveByteTimestamps(t *testing.T) {
	writeTimestamps := func(unit parquet.TimeUnit, values ...string) []byte {
		var rows []parquet.Row
		for _, value := range values {
			rows = append(rows, parquet.Row{parquet.FixedLenByteArrayValue([]byte(value)).Level(0, 0, 0)})
		}
		data := writeParquet(t, parquet.Group{"a": parquet.Leaf(parquet.FixedLenByteArrayType(12))}, rows)
		return annotateFirstColumn(t, data, parquet.Timestamp(unit).Type().LogicalType())
	}
	minusOne, twoToThe64 := strings.Repeat("\xff", 12), "\x00\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00"
	// 2^64 nanoseconds are 213,503 days and 84,873.709551616 seconds.
	expectRows(t, Parquet, writeTimestamps(parquet.Nanosecond, minusOne, twoToThe64), nil,
		"1969-12-31 23:59:59.999999+00", "2554-07-21 23:34:33.709551+00")
	expectRows(t, Parquet, writeTimestamps(parquet.Millisecond, minusOne), nil, "1969-12-31 23:59:59.999+00")
	_, err := readTestRows(t, "format=parquet", makeFields(types.TimestampTZ),
		bytes.NewReader(writeTimestamps(parquet.Microsecond, twoToThe64)))
	if !pgerr.HasCode(err, pgerr.DatetimeFieldOverflow) {
		t.Errorf("2^64 microseconds: got %v, expected a datetime overflow", err)
	}
}

func TestMismatchedLogicalTypeIsIgnored(t *testing.T) {
	data := writeParquet(t, parquet.Group{"a": parquet.Leaf(parquet.DoubleType)},
		[]parquet.Row{{parquet.DoubleValue(1).Level(0, 0, 0)}})
	data = annotateFirstColumn(t, data, parquet.Timestamp(parquet.Millisecond).Type().LogicalType())
	expectRows(t, Parquet, data, nil, "1")
}

func TestInt96IsUTCInAnySessionTimeZone(t *testing.T) {
	for target, expected := range map[types.T]string{
		types.TimestampTZ: "2026-03-04 05:06:07+00", types.Timestamp: "2026-03-04 05:06:07",
	} {
		columns := makeFields(target)
		s := newTestSource(t, "format=parquet", columns)
		s.Env.Zone = time.FixedZone("", 9*60*60)
		var rows []string
		err := Read(t.Context(), bytes.NewReader(readTestFile(t, "int96.parquet")), s, func(batch *Rows) error {
			rows = formatRows(columns, &batch.Batch)
			return nil
		})
		if !slices.Equal(rows, []string{expected}) {
			t.Errorf("%s: got %q, %v", target, rows, err)
		}
	}
}

func TestTargetTypeDeterminesBinaryAndListConversion(t *testing.T) {
	stored := makeFields(types.Bytea, getArrayType(types.Bytea), getArrayType(types.Int4),
		getArrayType(types.Text), types.Bool)
	for _, format := range []Format{Parquet, Arrow} {
		data, err := writeBatches(t, "format="+string(format), stored,
			parseBatch(t, stored, `abc|{de}|{}|{"a\"b",NULL}|t`, `∅|{}|{1,2}|{}|∅`))
		if err != nil {
			t.Fatal(err)
		}
		expectRows(t, format, data,
			makeFields(types.Text, getArrayType(types.Text), types.JSONB, types.JSON, types.JSONB),
			`abc|{de}|[]|["a\"b",null]|true`, `∅|{}|[1, 2]|[]|∅`)
		if data, err = writeBatches(t, "format="+string(format), stored[:1],
			parseBatch(t, stored[:1], `\xff`)); err != nil {
			t.Fatal(err)
		}
		if _, err := readTestRows(t, "format="+string(format), makeFields(types.Text),
			bytes.NewReader(data)); !pgerr.HasCode(err, pgerr.CharacterNotInRepertoire) {
			t.Errorf("%s: invalid UTF-8: got %v, expected an encoding error", format, err)
		}
	}
}

func TestRepeatedFieldLogicalTypes(t *testing.T) {
	integer := parquet.Leaf(parquet.Int32Type)
	row := []parquet.Row{{parquet.Int32Value(1).Level(0, 1, 0), parquet.Int32Value(2).Level(1, 1, 0)}}
	list := parquet.List(integer).Type().LogicalType()
	for _, c := range []struct {
		fields     parquet.Group
		annotation *metadata.LogicalType
		expected   string
	}{
		{parquet.Group{"phone": parquet.Repeated(integer)}, nil, `{"phone": [1, 2]}`},
		{parquet.Group{"phone": parquet.Repeated(parquet.Group{"number": integer})}, nil,
			`{"phone": [{"number": 1}, {"number": 2}]}`},
		{parquet.Group{"element": parquet.Repeated(integer)}, list, `{1,2}`},
		{parquet.Group{"bag": parquet.Repeated(parquet.Group{"number": integer})}, list, `{1,2}`},
		{parquet.Group{"array": parquet.Repeated(parquet.Group{"number": integer})}, list,
			`[{"number": 1}, {"number": 2}]`},
		{parquet.Group{"a_tuple": parquet.Repeated(parquet.Group{"number": integer})}, list,
			`[{"number": 1}, {"number": 2}]`},
	} {
		data := writeParquet(t, parquet.Group{"a": c.fields}, row)
		if c.annotation != nil {
			data = annotateFirstColumn(t, data, c.annotation)
		}
		expectRows(t, Parquet, data, nil, c.expected)
	}
}

// emptyOutputCodec encodes empty input as zero bytes, as some writers do.
type emptyOutputCodec struct{ compress.Codec }

func (c emptyOutputCodec) Encode(dst, src []byte) ([]byte, error) {
	if len(src) == 0 {
		return dst[:0], nil
	}
	return c.Codec.Encode(dst, src)
}

func TestCompressedPageOfOnlyNulls(t *testing.T) {
	for _, codec := range []compress.Codec{&parquet.Snappy, &parquet.Gzip, &parquet.Zstd} {
		root := parquet.Group{"a": parquet.Optional(parquet.Leaf(parquet.FloatType))}
		rows := []parquet.Row{{parquet.NullValue().Level(0, 0, 0)}}
		expectRows(t, Parquet,
			writeParquet(t, root, rows, parquet.DataPageVersion(2), parquet.Compression(emptyOutputCodec{codec})), nil,
			"∅")
	}
}

func TestLossChecks(t *testing.T) {
	for _, c := range []struct {
		target       types.T
		exact, lossy string
	}{
		{applyModifier(types.Numeric, 8, 2), "1.23;1.2300;12;1.234e1;NaN", "1.234;1e-3"},
		{applyModifier(types.Numeric, 8, -1), "120", "123"},
		{types.Float4, "0.1;-Infinity;1234.567;16777216;-1.1754944e-38", "16777217;1234567.89"},
		{types.Float8, "0.10000000000000001;9007199254740992;1.7976931348623157e+308",
			"9007199254740993;0.1234567890123456789"},
		{types.Date, "2026-03-04;2026-03-04 00:00:00+01", "2026-03-04 00:00:01"},
		{types.Timestamp, "2026-03-04 05:06:07.1234560;0044-03-15 12:00:00 BC;2026-03-04 5:06 PM",
			"2026-03-04 05:06:07.1234567;2026-03-04 05:06:07+01;2026-03-04T05:06Z"},
		{applyModifier(types.TimestampTZ, 0), "2026-03-04 05:06:07+05:30", "2026-03-04 05:06:07.5+00"},
		{types.Time, "5:06 AM;24:00:00", "2026-03-04 05:06:07"},
		{applyModifier(types.Varchar, 2), "éé", "ab "},
		{getArrayType(applyModifier(types.Numeric, 3, 1)), "{1.50}", "{1.5,1.55}"},
	} {
		isLossy := NewLossCheck(c.target)
		for expected, texts := range map[bool]string{false: c.exact, true: c.lossy} {
			for text := range strings.SplitSeq(texts, ";") {
				if isLossy(text) != expected {
					t.Errorf("%q into %s: expected loss %v", text, c.target, expected)
				}
			}
		}
	}
}

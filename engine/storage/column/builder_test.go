package column

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func newNumeric(coefficient int64, scale int32) types.Value {
	return types.NewStringValue(string(decimal.AppendFixedPoint(nil, coefficient, scale)))
}

func appendValues(t *testing.T, b *Builder, typ types.T, values []types.Value) {
	t.Helper()
	if err := b.Append(vector.NewFromValues(typ, values...)); err != nil {
		t.Fatal(err)
	}
}

func generateValues(n int, value func(i int) types.Value) []types.Value {
	values := make([]types.Value, n)
	for i := range values {
		values[i] = value(i)
	}
	return values
}

// requireRows checks the values of c, which has no gaps, against expected through each read method, and the zone map
// and NULL count of each chunk.
func requireRows(t *testing.T, c *Column, expected []types.Value) {
	t.Helper()
	if c.End() != len(expected) {
		t.Fatalf("got %d rows, expected %d", c.End(), len(expected))
	}
	var v, selected, gathered vector.Vector
	nullCounts := make([]int, len(c.Chunks))
	for first, n := range c.ScanBatches(0) {
		chunk := c.Chunks[first>>SegmentBits]
		var sel vector.SelectionVector
		var rows []int64
		for i := 0; i < n; i += 3 {
			sel, rows = append(sel, int32(i)), append(rows, int64(first+i))
		}
		c.Read(first, n, &v)
		c.ReadSubset(first, kernel.Subset{Positions: sel}, &selected)
		c.Gather(rows, &gathered)
		for i := range n {
			if got := v.GetValue(i); got != expected[first+i] ||
				i%3 == 0 && (selected.GetValue(i/3) != got || gathered.GetValue(i/3) != got) {
				t.Fatalf("row %d: got %v, %v and %v, expected %v", first+i, got, selected.GetValue(i/3),
					gathered.GetValue(i/3), expected[first+i])
			}
			switch {
			case v.IsNull(i):
				nullCounts[first>>SegmentBits]++
			case v.Encoding.UsesInts() &&
				(v.Ints[i] < chunk.Min || v.Ints[i] > chunk.Max || chunk.Sorted && i > 0 && v.Ints[i] < v.Ints[i-1]):
				t.Fatalf("row %d contradicts its zone map", first+i)
			}
		}
	}
	for segment, chunk := range c.Chunks {
		nulls := nullCounts[segment]
		if nulls > chunk.NullCount || chunk.Previous == nil && (nulls != chunk.NullCount ||
			(nulls == 0) != (chunk.Valid == nil) ||
			chunk.Encoding != vector.Bytes && cap(chunk.Data) < len(chunk.Data)+DataPadding) {
			t.Fatalf("chunk %d has %d NULLs but NullCount is %d, or its buffer has no padding", segment, nulls,
				chunk.NullCount)
		}
	}
}

// valueSource generates the values of a test column.
type valueSource struct {
	typ   types.T
	value func(r *rand.Rand, row int) types.Value
}

// generateBatch returns values for the rows from first on. Some batches have NULLs.
func (s valueSource) generateBatch(r *rand.Rand, first, n int) []types.Value {
	nullFraction := []float64{0, 0, 0, 0.1, 1}[r.IntN(5)]
	return generateValues(n, func(i int) types.Value {
		if r.Float64() < nullFraction {
			return types.Null
		}
		return s.value(r, first+i)
	})
}

var sources = map[string]valueSource{
	"ascending": {types.Int8, func(_ *rand.Rand, row int) types.Value { return types.NewIntValue(int64(row)) }},
	"descending": {types.Int8, func(_ *rand.Rand, row int) types.Value {
		return types.NewIntValue(int64(100 - 3*row))
	}},
	"widening": {types.Int8, func(r *rand.Rand, row int) types.Value {
		return types.NewIntValue(int64(r.Uint64()) >> max(63-row/50, 0))
	}},
	"extremes": {types.Int8, func(r *rand.Rand, _ int) types.Value {
		return types.NewIntValue(math.MaxInt64 + r.Int64N(2))
	}},
	"float": {types.Float8, func(r *rand.Rand, _ int) types.Value {
		return types.NewFloatValue(r.NormFloat64())
	}},
	"uuid": {types.UUID, func(r *rand.Rand, _ int) types.Value {
		return types.NewInt128Value(types.Int128{Hi: r.Uint64(), Lo: 1})
	}},
	"bytea": {types.Bytea, func(r *rand.Rand, _ int) types.Value {
		return types.NewStringValue(fmt.Sprint(r.Int())[:r.IntN(4)])
	}},
	"text": {types.Text, func(r *rand.Rand, row int) types.Value {
		return types.NewStringValue(fmt.Sprint(r.IntN(row + 1)))
	}},
	"numeric": {types.Numeric, func(r *rand.Rand, row int) types.Value {
		return newNumeric(r.Int64N(999), int32(row/70000))
	}},
}

func TestAppendsPreserveEarlierVersions(t *testing.T) {
	for name, source := range sources {
		t.Run(name, func(t *testing.T) {
			r := rand.New(rand.NewPCG(1, 2))
			b, expected := NewBuilder(GetKind(source.typ), nil), []types.Value(nil)
			earlier := map[*Column][]types.Value{}
			for step := 0; len(expected) < 2*SegmentRows+100; step++ {
				batch := source.generateBatch(r, len(expected), 1+r.IntN(1+min(step*step, 9000)))
				appendValues(t, b, source.typ, batch)
				expected = append(expected, batch...)
				switch step % 16 {
				case 5: // two versions derive from one
					fork := b.Build().Fork()
					appendValues(t, b, source.typ, batch)
					earlier[b.Build().GetColumn(source.typ)] = slices.Concat(expected, batch)
					b = fork.NewBuilder()
				case 9:
					earlier[b.Build().GetColumn(source.typ)] = slices.Clone(expected)
				}
			}
			requireRows(t, b.Build().GetColumn(source.typ), expected)
			for c, values := range earlier {
				requireRows(t, c, values)
			}
		})
	}
}

func TestChunkWidthIsMinimalForValueRange(t *testing.T) {
	for span, width := range map[int]uint8{1: 1, 256: 1, 257: 2, 65536: 2} {
		b := NewBuilder(KindInt, nil)
		appendValues(t, b, types.Int8, generateValues(SegmentRows, func(i int) types.Value {
			return types.NewIntValue(1e12 - int64(i%span))
		}))
		if got := b.Build().GetColumn(types.Int8).Chunks[0].Width; got != width {
			t.Errorf("a range of %d values has width %d, expected %d", span, got, width)
		}
	}
}

func TestNullChunksUseColumnScale(t *testing.T) {
	b := NewBuilder(KindNumeric, nil)
	b.AppendNulls(SegmentRows + 5)
	appendValues(t, b, types.Numeric, []types.Value{newNumeric(150, 2)})
	b.AppendNulls(2*SegmentRows - 6)
	if s := b.Build().GetColumn(types.Numeric).Summary(); !s.Uniform ||
		s.Encoding != vector.FixedPoint || s.Scale != 2 ||
		s.NullCount != 3*SegmentRows-1 {
		t.Errorf("got summary %+v, expected a uniform fixed-point column with scale 2 and one non-NULL value", s)
	}
}

func TestHighCardinalityTextHasDictionaryOnlyAsKey(t *testing.T) {
	values := generateValues(2*SegmentRows, func(i int) types.Value {
		return types.NewStringValue(fmt.Sprintf("%050d", i))
	})
	for isKey, encoding := range map[bool]vector.Encoding{false: vector.Bytes, true: vector.Dictionary} {
		b := NewBuilder(KindText, nil)
		if isKey {
			b.KeepDictionary()
		}
		appendValues(t, b, types.Text, values)
		b.DropIneffectiveDictionary()
		c := b.Build().GetColumn(types.Text)
		if s := c.Summary(); !s.Uniform || s.Encoding != encoding {
			t.Errorf("key %v: got encoding %d, uniform %v, expected %d", isKey, s.Encoding, s.Uniform, encoding)
		}
		requireRows(t, c, values)
	}
}

func TestForkCopiesDictionaryOnWrite(t *testing.T) {
	b := NewBuilder(KindText, nil)
	appendValues(t, b, types.Text, []types.Value{types.NewStringValue("old")})
	fork := b.Build().Fork()
	if fork.Dictionary() != b.Dictionary() {
		t.Error("the dictionary was copied before a write")
	}
	appendValues(t, fork.NewBuilder(), types.Text, []types.Value{types.NewStringValue("new")})
	if n := b.Dictionary().Len(); n != 1 {
		t.Errorf("the source dictionary has %d entries, expected 1", n)
	}
}

func TestDistinctEstimateIsWithinFactorOfTwo(t *testing.T) {
	for _, distinct := range []int{7, 3000, 50_000, 200_000} {
		b := NewBuilder(KindInt, nil)
		appendValues(t, b, types.Int8, generateValues(200_000, func(i int) types.Value {
			return types.NewIntValue(int64(i%distinct) * 1000)
		}))
		if ratio := b.Build().EstimateDistinctCount(types.Int8) / float64(distinct); ratio < 0.5 || ratio > 2 {
			t.Errorf("the estimate for %d distinct values is off by a factor of %.2f", distinct, ratio)
		}
	}
}

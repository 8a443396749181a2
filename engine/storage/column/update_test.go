package column

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// generateUpdate assigns new values to random rows of expected, and returns those rows and values.
func (s valueSource) generateUpdate(r *rand.Rand, expected []types.Value) ([]int64, *vector.Vector) {
	rows := make([]int64, []int{1, 1, 5, 300, 6000}[r.IntN(5)])
	for i := range rows {
		rows[i] = r.Int64N(int64(len(expected)))
	}
	slices.Sort(rows)
	rows = slices.Compact(rows)
	values := s.generateBatch(r, r.IntN(2*SegmentRows), len(rows))
	for i, row := range rows {
		expected[row] = values[i]
	}
	return rows, vector.NewFromValues(s.typ, values...)
}

func TestUpdatesAndOverlaysPreserveEarlierVersions(t *testing.T) {
	for name, source := range sources {
		t.Run(name, func(t *testing.T) {
			r := rand.New(rand.NewPCG(3, 4))
			v, expected := NewBuilder(GetKind(source.typ), nil).Build(), []types.Value(nil)
			earlier := map[*Column][]types.Value{}
			for step := range 48 {
				var err error
				switch {
				case step%8 == 0:
					b, batch := v.NewBuilder(), source.generateBatch(r, len(expected), 13_000)
					appendValues(t, b, source.typ, batch)
					v, expected = b.Build(), append(expected, batch...)
				case step%13 == 0:
					v = v.Fork()
				case step%17 == 0:
					v, err = v.MergeSegment(0)
				case step%11 == 0:
					overlay, overlaid := Overlay{}, slices.Clone(expected)
					for range 3 {
						rows, values := source.generateUpdate(r, overlaid)
						overlay, err = v.ExtendOverlay(overlay, rows, values)
						requireNoError(t, err)
					}
					earlier[v.WithOverlay(overlay).GetColumn(source.typ)] = overlaid
					earlier[v.GetColumn(source.typ)] = slices.Clone(expected)
				default:
					v, _, err = v.Update(source.generateUpdate(r, expected))
				}
				requireNoError(t, err)
			}
			earlier[v.GetColumn(source.typ)] = expected
			for c, values := range earlier {
				requireRows(t, c, values)
			}
		})
	}
}

func TestSmallUpdateSharesItsChunk(t *testing.T) {
	b := NewBuilder(KindInt, nil)
	appendValues(t, b, types.Int8, generateValues(SegmentRows, func(i int) types.Value {
		return types.NewIntValue(int64(i))
	}))
	before := b.Build()
	after, _, err := before.Update([]int64{7}, vector.NewFromValues(types.Int8, types.NewIntValue(-1)))
	requireNoError(t, err)
	if after.GetChunk(0).Previous != before.GetChunk(0) {
		t.Error("an update of one row copied its chunk")
	}
	if got := slices.Collect(after.ScanDifferences(before)); !slices.Equal(got, []int64{7}) {
		t.Errorf("got differences at %v, expected position 7", got)
	}
}

func TestIncrementDenseSkipsSparseSegmentsAndOverflow(t *testing.T) {
	expected := generateValues(3*SegmentRows, func(i int) types.Value {
		return types.NewIntValue(int64(i % []int{100, 256, 100}[i/SegmentRows]))
	})
	b := NewBuilder(KindInt, nil)
	appendValues(t, b, types.Int8, expected)
	var rows []int64
	for row := int64(0); row < 2*SegmentRows+10; row += 2 {
		if rows = append(rows, row); row < SegmentRows {
			expected[row].Int++
		}
	}
	expectedSkipped := slices.Clone(rows[SegmentRows/2:])
	v, skipped := b.Build().IncrementDense(rows)
	if !slices.Equal(skipped, expectedSkipped) {
		t.Errorf("got %d skipped rows, expected the %d after the first segment", len(skipped), len(expectedSkipped))
	}
	requireRows(t, v.GetColumn(types.Int8), expected)
}

func TestSearcherFindsValuesAcrossGaps(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	b, positions, next := NewBuilder(KindInt, nil), map[int64]int64{}, int64(3)
	for run := range 200 {
		if run%50 == 0 {
			b.StartSegment()
		}
		length := 1 + r.IntN([]int{3, 4000}[run%2])
		for i := range length {
			positions[next+int64(i)] = int64(b.NextPosition() + i)
		}
		b.AppendConsecutive(next, length)
		next += int64(length + r.IntN(3))
	}
	searcher := b.Build().NewSearcher()
	for i := range 2 * next {
		value := i
		if i > next+5 {
			value = r.Int64N(next)
		}
		expected, isStored := positions[value]
		if got := searcher.FindPosition(value); isStored && got != expected || !isStored && got != -1 {
			t.Fatalf("value %d: got position %d, expected %d (stored: %v)", value, got, expected, isStored)
		}
	}
}

package sorter

import (
	"cmp"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/engine/tuning/tuningtest"
	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// generateKey returns a column with many ties, long common prefixes and extreme values.
func generateKey(r *rand.Rand, n int) (*vector.Vector, keys.Column) {
	valueCount := []int64{2, 50, math.MaxInt64}[r.IntN(3)]
	kinds := []struct {
		t     types.T
		value func(i int64) types.Value
	}{
		{types.Int8, func(i int64) types.Value { return types.NewIntValue(2*i - 3) }},
		{types.Float8, func(i int64) types.Value {
			return types.NewFloatValue([]float64{float64(i), math.NaN(), -float64(i), math.Inf(-1)}[i%4])
		}},
		{types.UUID, func(i int64) types.Value {
			return types.NewInt128Value(types.Int128{Hi: uint64(i%3) << 62, Lo: uint64(-i)})
		}},
		{types.Text, func(i int64) types.Value {
			return types.NewStringValue(strings.Repeat("a", int(i%17)) + strconv.FormatInt(i, 2)[1:])
		}},
		{types.Numeric, func(i int64) types.Value {
			return types.NewStringValue(string(decimal.AppendFixedPoint(nil, i-9, int32(i%3))))
		}},
	}
	kind, nullPercent := kinds[r.IntN(len(kinds))], r.IntN(2)*10
	values := make([]types.Value, n)
	for i := range values {
		if values[i] = kind.value(r.Int64N(valueCount)); r.IntN(100) < nullPercent {
			values[i] = types.Null
		}
	}
	v := vector.NewFromValues(kind.t, values...)
	if kind.t.Is(types.Text) && r.IntN(2) == 0 {
		v = v.EncodeDictionary()
	}
	return v, keys.Column{Type: kind.t, Descending: r.IntN(2) == 0, NullsFirst: r.IntN(2) == 0}
}

func compareByKey(key keys.Column, a, b types.Value) int {
	order, isReversed := cmp.Compare(types.BoolToInt(a.Null), types.BoolToInt(b.Null)), key.NullsFirst
	if !a.Null && !b.Null {
		order, isReversed = key.Type.Compare(a, b), key.Descending
	}
	if isReversed {
		return -order
	}
	return order
}

func TestSortIsStableAndMatchesTypeOrder(t *testing.T) {
	for seed := range uint64(120) {
		r := rand.New(rand.NewPCG(seed, 1))
		n := []int{0, 1, 2, 30, 700}[r.IntN(5)]
		thresholds := tuningtest.Generate(seed % 20)
		if seed%20 == 0 {
			n = thresholds.MinParallelSortRows + 100
		}
		sorter := &Sorter{Ctx: t.Context(), Parallel: RunSerially, Thresholds: thresholds}
		vectors, columns := make([]*vector.Vector, 1+r.IntN(3)), [3]keys.Column{}
		for i := range vectors {
			vectors[i], columns[i] = generateKey(r, n)
			if err := sorter.AddKey(vectors[i], columns[i]); err != nil {
				t.Fatal(err)
			}
		}
		rows, err := sorter.Sort(n)
		if err != nil || len(rows) != n {
			t.Fatalf("seed %d: %d rows of %d, error %v", seed, len(rows), n, err)
		}
		for position := 1; position < n; position++ {
			order := 0
			for i, v := range vectors {
				order = cmp.Or(order,
					compareByKey(columns[i], v.GetValue(int(rows[position-1])), v.GetValue(int(rows[position]))))
			}
			if cmp.Or(order, cmp.Compare(rows[position-1], rows[position])) >= 0 {
				t.Fatalf("seed %d: row %d comes before row %d", seed, rows[position-1], rows[position])
			}
		}
	}
}

package keys

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func TestIntTableNumbersKeysInInsertionOrder(t *testing.T) {
	for seed := range uint64(12) {
		r, table, expected := rand.New(rand.NewPCG(seed, 1)), new(IntTable), map[int64]int32{}
		valueCount := []int64{3, 1000, 1 << 18}[seed%3]
		for round := range 60 {
			if round == 40 {
				table.Reset()
				clear(expected)
			}
			batch := make([]int64, r.IntN(2048))
			numbers, expectedNumbers := make([]int32, len(batch)), make([]int32, len(batch))
			var expectedNewRows []int32
			for i := range batch {
				batch[i] = (r.Int64N(valueCount) - 1) << (4 * seed)
				if _, exists := expected[batch[i]]; !exists {
					expectedNewRows = append(expectedNewRows, int32(i))
					expected[batch[i]] = int32(len(expected))
				}
				expectedNumbers[i] = expected[batch[i]]
			}
			newRows, err := table.Add(batch, numbers, nil)
			if err != nil || !slices.Equal(numbers, expectedNumbers) || !slices.Equal(newRows, expectedNewRows) {
				t.Fatalf("seed %d, round %d: wrong numbers or new keys (error: %v)", seed, round, err)
			}
		}
		for key, number := range expected {
			if table.Find(key) != number || table.Keys()[number] != key {
				t.Fatalf("seed %d: key %d is not number %d", seed, key, number)
			}
		}
		if actual := table.Find(math.MaxInt64); actual != -1 {
			t.Fatalf("seed %d: a missing key is number %d", seed, actual)
		}
	}
}

func TestSetFilterMatchesMembership(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 2))
		members, values := make([]int64, r.IntN(6)), make([]int64, 1+r.IntN(300))
		valueCount := 2 + r.Int64N(200)
		for _, list := range [][]int64{members, values} {
			for i := range list {
				list[i] = r.Int64N(valueCount) - valueCount/2
			}
		}
		set := NewSet(members)
		set.IsComplement = seed%2 == 1
		mask := kernel.FillMask(make([]uint64, 5), len(values))
		set.KeepInts(mask, values)
		for i, value := range values {
			if kernel.HasBit(mask, i) != (slices.Contains(members, value) != set.IsComplement) {
				t.Fatalf("seed %d: wrong answer for %d among %v", seed, value, members)
			}
		}
		kept := kernel.CountBits(mask)
		if coverage := set.CheckCoverage(ComputeBounds(values, nil)); coverage == None && kept > 0 ||
			coverage == All && kept < len(values) {
			t.Fatalf("seed %d: coverage %d with %d of %d kept", seed, coverage, kept, len(values))
		}
	}
}

func TestHashIsIndependentOfEncoding(t *testing.T) {
	computeHashes := func(typ types.T, v *vector.Vector) []int64 {
		hashes := make([]int64, v.Len())
		(&Hasher{Columns: []Column{{Type: typ}}}).HashRows(hashes, []*vector.Vector{v})
		return hashes
	}
	nulls := []bool{false, false, true}
	tenths := &vector.Vector{Encoding: vector.FixedPoint, Scale: 1, Ints: []int64{15, 20, 7}, Nulls: nulls}
	thousandths := &vector.Vector{Encoding: vector.FixedPoint, Scale: 3, Ints: []int64{1500, 2000, 9}, Nulls: nulls}
	text := &vector.Vector{Encoding: vector.Bytes, Strs: []string{"a", "", "x"}, Nulls: nulls}
	for name, pair := range map[string][2][]int64{
		"scales": {computeHashes(types.Numeric, tenths), computeHashes(types.Numeric, thousandths)},
		"encoded": {computeHashes(types.Numeric, tenths),
			computeHashes(types.Numeric, thousandths.Flatten(new(vector.Vector)))},
		"dictionary": {computeHashes(types.Text, text), computeHashes(types.Text, text.EncodeDictionary())},
	} {
		if !slices.Equal(pair[0], pair[1]) || len(slices.Compact(pair[0])) < 3 {
			t.Errorf("%s: hashes %v and %v", name, pair[0], pair[1])
		}
	}
}

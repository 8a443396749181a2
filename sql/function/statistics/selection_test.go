package statistics

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestQuickselectMatchesSort(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 1))
		keys, valueRange := make([]int64, 1+r.IntN(3000)), []int64{1, 3, 100, math.MaxInt64}[seed%4]
		for i := range keys {
			keys[i] = math.MaxInt64 - r.Int64N(valueRange)
		}
		sorted := slices.Sorted(slices.Values(keys))
		if seed%5 == 0 {
			copy(keys, sorted)
		}
		s := &quickselector{keys: keys}
		for range 6 {
			if rank := r.IntN(len(keys)); s.GetValue(rank).Int != sorted[rank] {
				t.Fatalf("seed %d, rank %d: got %d, expected %d", seed, rank, s.GetValue(rank).Int, sorted[rank])
			}
		}
	}
}

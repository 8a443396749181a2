package exec

import (
	"math/bits"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// runtimeFilter holds the values of one build-side key (semi-join reduction). A probe-side scan converts them to a
// filter on its column: an exact bitmap if the keys are dense, otherwise a Bloom filter.
type runtimeFilter struct {
	*buildKeys
}

// buildColumnFilter returns a superset of the matching integers of the column in slot, and optionally a Bloom filter
// predicate.
func (r *runtimeFilter) buildColumnFilter(
	ex *executor, sc *scanner, slot batch.Slot,
) (keys.Set, *expr.Predicate, error) {
	column := *sc.layout.GetColumn(slot)
	thresholds := ex.thresholds
	isSmallEnough := r.keys.Len() <= max(sc.snapshot.StoredRowCount()/thresholds.RuntimeFilterDivisor,
		thresholds.SmallRuntimeFilterKeys)
	if !isSmallEnough && column.ValueRange.Encoding != vector.Int {
		return keys.FullSet, nil, nil
	}
	if column.ValueRange.Bounded {
		ints, err := r.convertToInts(ex, column)
		switch {
		case err != nil:
			return keys.Set{}, nil, err
		case ints == nil:
		case !isSmallEnough:
			return keys.NewRange(ints.lo, ints.hi), nil, nil
		case ints.isDense(float64(sc.snapshot.StoredRowCount()), thresholds):
			set, err := ints.buildBitmap(ex)
			return set, nil, err
		default:
			bloomPredicate, err := buildBloomPredicate(ex, sc, slot, keys.Column{AsInts: true},
				&vector.Vector{Ints: ints.values, Nulls: ints.excluded})
			return keys.NewRange(ints.lo, ints.hi), bloomPredicate, err
		}
	}
	if !isSmallEnough {
		return keys.FullSet, nil, nil
	}
	bloomPredicate, err := buildBloomPredicate(ex, sc, slot, keys.Column{Type: r.compareType}, r.keys)
	return keys.FullSet, bloomPredicate, err
}

// isPrunedByRuntimeFilter reports whether a runtime filter excludes one of the constants that n defines, so that no row
// of n can match.
func (ex *executor) isPrunedByRuntimeFilter(n *plan.Map) bool {
	for _, use := range n.RuntimeFilters {
		for _, def := range n.Defs {
			r := ex.runtimeFilters[use.ID]
			if r != nil && def.Col == use.Col && r.keys.Len() <= ex.thresholds.MaxConstantCheckKeys &&
				r.excludesValue(def.Expr.(*plan.Const).Value) {
				return true
			}
		}
	}
	return false
}

func (r *runtimeFilter) excludesValue(value types.Value) bool {
	for row := 0; row < r.keys.Len() && !value.Null; row++ {
		if !r.keys.IsNull(row) && r.compareType.Compare(r.keys.GetValue(row), value) == 0 {
			return false
		}
	}
	return true
}

// bloomFilter is a register-blocked Bloom filter: each key's bits are in one word.
type bloomFilter struct {
	words []uint64
	shift uint8
}

func (b bloomFilter) locateBits(hash uint64) (word *uint64, pattern uint64) {
	return &b.words[hash>>(b.shift&63)], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63)
}

// computeMissingBits replaces each hash by those of its bits that are unset in the filter. The loop is branch-free, so
// the cache misses overlap.
func (b bloomFilter) computeMissingBits(hashes []int64) {
	for i, hash := range hashes {
		word, pattern := b.locateBits(uint64(hash))
		hashes[i] = int64(pattern &^ *word)
	}
}

// buildBloomPredicate returns a predicate that tests slot against a Bloom filter of values. It disables itself if most
// rows pass.
func buildBloomPredicate(
	ex *executor, sc *scanner, slot batch.Slot, column keys.Column, values *vector.Vector,
) (*expr.Predicate, error) {
	logWords := max(bits.Len(uint(values.Len()*ex.thresholds.BloomBitsPerKey/64)), 1)
	words, err := memory.AllocZeroed[uint64](ex.budget, 1<<logWords)
	if err != nil {
		return nil, err
	}
	b := bloomFilter{words, uint8(64 - logWords)}
	hasher, hashes := keys.Hasher{Columns: []keys.Column{column}}, make([]int64, min(values.Len(), vector.BatchSize))
	for first := 0; first < values.Len(); first += len(hashes) {
		chunk := values.Slice(first, min(first+len(hashes), values.Len()))
		hasher.HashRows(hashes[:chunk.Len()], []*vector.Vector{&chunk})
		for _, hash := range hashes[:chunk.Len()] {
			word, pattern := b.locateBits(uint64(hash))
			*word |= pattern
		}
	}
	return &expr.Predicate{New: func(s *batch.Scratch) expr.Test {
		hasher, hashes := keys.Hasher{Columns: []keys.Column{column}}, s.NewInts()
		testedRows, passedRows := 0, 0
		return func(f *batch.LazyBatch, mask, _ []uint64) error {
			if testedRows >= ex.thresholds.RuntimeFilterTrialRows && passedRows > testedRows/2 {
				return nil
			}
			before := kernel.CountBits(mask)
			hasher.HashRows(hashes[:f.Rows], []*vector.Vector{f.LoadColumn(slot)})
			b.computeMissingBits(hashes[:f.Rows])
			kernel.KeepInRange(mask, kernel.ViewInt64s(hashes[:f.Rows]), 0, 0)
			after := kernel.CountBits(mask)
			sc.counters.RuntimeFiltered.Add(int64(before - after))
			testedRows, passedRows = testedRows+before, passedRows+after
			return nil
		}
	}}, nil
}

package exec

import (
	"sync/atomic"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/engine/tuning"
	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// buildKeys is one key column of a join's build side. The hash table and the runtime filters share the structures
// derived from it.
type buildKeys struct {
	keys *vector.Vector
	// compareType is the type in which the keys are compared, and columnType that of their column.
	compareType, columnType types.T
	counters                *metrics.Counters
	// intKeysByDict caches the integer representation of the keys for each probe-side dictionary, which may be nil.
	intKeysByDict map[*vector.Dict]*intKeys
}

// intKeys is build keys in the integer encoding of a probe-side column.
type intKeys struct {
	values []int64
	// excluded, if not nil, marks the keys that are NULL or not representable in that encoding.
	excluded []bool
	lo, hi   int64

	counters *metrics.Counters
	set      *keys.Set
}

// convertToInts returns the keys in the integer encoding of probeColumn, or nil if it has no compatible one.
func (k *buildKeys) convertToInts(ex *executor, probeColumn batch.Column) (*intKeys, error) {
	v, valueRange := k.keys, probeColumn.ValueRange
	switch {
	case k.compareType.Layout == types.LayoutInt:
	case !valueRange.Bounded:
		return nil, nil
	case valueRange.Encoding == vector.FixedPoint:
		if v = v.EncodeFixedPoint(new(vector.Vector)); v.Encoding != vector.FixedPoint || v.Scale != valueRange.Scale {
			return nil, nil
		}
	case !k.compareType.HasLayoutOrder() &&
		(!keys.HasBytewiseEquality(k.columnType) || k.columnType != probeColumn.Type):
		return nil, nil
	}
	if ints := k.intKeysByDict[valueRange.Dict]; ints != nil {
		return ints, nil
	}
	ints := &intKeys{values: v.Ints, excluded: v.Nulls, counters: k.counters}
	if valueRange.Encoding == vector.Dictionary && v.Dict != valueRange.Dict {
		if err := ints.lookUpCodes(ex, v, valueRange.Dict); err != nil {
			return nil, err
		}
	}
	ints.lo, ints.hi = keys.ComputeBounds(ints.values, ints.excluded)
	if k.intKeysByDict == nil {
		k.intKeysByDict = map[*vector.Dict]*intKeys{}
	}
	k.intKeysByDict[valueRange.Dict] = ints
	return ints, nil
}

// lookUpCodes sets values to the code in dict of each string of v.
func (k *intKeys) lookUpCodes(ex *executor, v *vector.Vector, dict *vector.Dict) (err error) {
	if k.values, err = memory.AllocUninitialized[int64](ex.budget, v.Len()); err != nil {
		return err
	}
	if k.excluded, err = memory.AllocUninitialized[bool](ex.budget, v.Len()); err != nil {
		return err
	}
	flat := make([]vector.Vector, ex.workerCount())
	return ex.forEachMorsel(v.Len(), k.counters, func(w *worker, first, rows int) error {
		return forEachBatch(first, rows, func(first, rows int) error {
			chunk, codes := v.Slice(first, first+rows), k.values[first:first+rows]
			dict.FindCodes(chunk.Flatten(&flat[w.index]).Strs, codes)
			for i, code := range codes {
				k.excluded[first+i] = code < 0 || chunk.IsNull(i)
			}
			return nil
		})
	})
}

// isDense reports whether a bitmap over the key range is small relative to the key count and testedRows.
func (k *intKeys) isDense(testedRows float64, thresholds *tuning.Thresholds) bool {
	span := keys.ComputeSpan(k.lo, k.hi)
	return span < thresholds.MaxBitmapSpan && float64(span/64) <= 4*float64(len(k.values))+testedRows/16+512
}

// buildBitmap returns the keys as a bitmap, which it caches.
func (k *intKeys) buildBitmap(ex *executor) (keys.Set, error) {
	if k.set != nil {
		return *k.set, nil
	}
	if k.lo > k.hi {
		return keys.EmptySet, nil
	}
	bits, err := memory.AllocZeroed[uint64](ex.budget, keys.CountBitmapWords(k.lo, k.hi))
	if err != nil {
		return keys.Set{}, err
	}
	k.set = &keys.Set{Lo: k.lo, Hi: k.hi, Bits: bits}
	if minKeys := ex.thresholds.ParallelBitmapKeys; len(k.values) > minKeys && len(bits) > minKeys/8 {
		err = ex.forEachMorsel(len(k.values), k.counters, func(_ *worker, first, rows int) error {
			k.setBitsAtomically(first, first+rows)
			return nil
		})
		return *k.set, err
	}
	for row, v := range k.values {
		if k.excluded == nil || !k.excluded[row] {
			k.set.Add(v)
		}
	}
	return *k.set, nil
}

// setBitsAtomically sets the bits of the keys in rows from to to (exclusive), with one atomic operation per run of keys
// in the same word.
func (k *intKeys) setBitsAtomically(from, to int) {
	var word, pending uint64
	for row := from; row < to; row++ {
		if k.excluded != nil && k.excluded[row] {
			continue
		}
		offset := uint64(k.values[row] - k.lo)
		if offset>>6 != word {
			atomic.OrUint64(&k.set.Bits[word], pending)
			word, pending = offset>>6, 0
		}
		pending |= 1 << (offset & 63)
	}
	atomic.OrUint64(&k.set.Bits[word], pending)
}

package index

import (
	"context"
	"slices"
	"weak"

	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/sql/vector"
)

// sortedPrefix tracks the longest prefix of rows whose keys are strictly ascending.
type sortedPrefix struct {
	rowCount     int
	lastKey      []int64
	dictionaries []weak.Pointer[vector.Dict]
	hasEnded     bool
}

// IsAscending reports whether the keys in columns are strictly ascending, which validates uniqueness without a table.
// It returns false without checking if the index is built.
func (x *Index) IsAscending(ctx context.Context, columns []*column.Column) bool {
	if x.IsBuilt() || x.buildLock.Acquire(ctx, 1) != nil {
		return false
	}
	defer x.buildLock.Release(1)
	o, src := &x.sortedPrefix, keySource{columns: columns, rowCount: columns[0].End()}
	if o.rowCount >= src.rowCount {
		return true
	}
	for i, part := range x.parts {
		// Codes are comparable within one dictionary only.
		dict := columns[i].Summary().Dict
		if o.rowCount == 0 {
			o.dictionaries = append(o.dictionaries[:i], weak.Make(dict))
		}
		if !part.isDirect() || part.Kind == column.KindText && (dict == nil || o.dictionaries[i].Value() != dict) {
			return false
		}
	}
	s := scratchPool.Get()
	defer scratchPool.Put(s)
	for first, n := range columns[0].ScanBatches(o.rowCount) {
		if o.hasEnded || ctx.Err() != nil {
			break
		}
		keys := s.readKeys(src, first, n)
		if o.hasEnded = s.mergeNullMasks(keys) != nil || !o.isStrictlyAscending(keys, n, s); !o.hasEnded {
			o.rowCount = first + n
		}
	}
	return o.rowCount >= src.rowCount
}

// isStrictlyAscending compares each of the n keys with its predecessor, one key part at a time, and updates lastKey.
func (o *sortedPrefix) isStrictlyAscending(keys []*vector.Vector, n int, s *scratch) bool {
	s.nulls = vector.ExtendSlice(s.nulls[:0], n)
	greater := s.nulls
	if o.lastKey == nil {
		o.lastKey = make([]int64, len(keys))
		greater[0] = true
	}
	for p, key := range keys {
		previous := o.lastKey[p]
		for i, number := range getStoredNumbers(key, &s.numbers) {
			if number < previous && !greater[i] {
				return false
			}
			greater[i] = greater[i] || number > previous
			previous = number
		}
		o.lastKey[p] = previous
	}
	return !slices.Contains(greater, false)
}

package table

import (
	"cmp"
	"slices"
	"sync/atomic"
	"weak"

	"golang.org/x/sync/semaphore"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Uniqueness and inclusion dependencies are validated incrementally. A cache stores the last visibility that satisfied
// the constraint and the last counterexample. To validate another version, older or newer, it retests the
// counterexample and then checks only the rows in which the two visibilities differ.

// uniquenessCache caches the validation that all visible rows have distinct keys.
type uniquenessCache struct {
	validated      atomic.Pointer[visibility]
	counterexample atomic.Pointer[[2]int64]
}

// findCachedDuplicate returns a row of the cached counterexample if both of its rows are visible in v, or else -1.
func (c *uniquenessCache) findCachedDuplicate(v *visibility) int64 {
	if pair := c.counterexample.Load(); pair != nil && v.containsRow(pair[0]) && v.containsRow(pair[1]) {
		return pair[0]
	}
	return -1
}

// IsUnique reports whether the visible rows without a NULL in attrs are distinct on attrs.
// Unlike a Lookup, it builds no index for a declared key or for rows that are stored in key order.
func (s *Snapshot) IsUnique(attrs []catalog.Attr) (bool, error) {
	if s.containsUniqueKey(attrs) {
		return true, nil
	}
	row, err := s.FindDuplicate(attrs)
	return row < 0 && err == nil, err
}

// FindDuplicate returns a visible row that equals another on attrs, or -1. It checks the data even for a declared key.
func (s *Snapshot) FindDuplicate(attrs []catalog.Attr) (int64, error) {
	columns, _ := s.normalizeKey(attrs)
	return s.FindDuplicateKey(columns)
}

// FindDuplicateKey is FindDuplicate for stored columns. It uses the index on columns in exactly that order.
func (s *Snapshot) FindDuplicateKey(columns []ColumnID) (int64, error) {
	if s.version.getBuffer() != nil {
		return s.findDuplicateWithBuffer(columns)
	}
	x := s.version.ensureIndex(s.definition, columns)
	if s.VisibleRowCount() < 2 ||
		!x.IsBuilt() && x.IsAscending(s.build.Context, s.version.listColumns(s.definition, columns)) {
		return -1, nil
	}
	if !x.IsBuilt() {
		if row, err := s.findDuplicateInPrefix(x); row >= 0 || err != nil {
			return row, err
		}
	}
	l, err := s.newLookup(columns)
	if err != nil {
		return -1, err
	}
	return l.findDuplicate()
}

// findDuplicateWithBuffer checks each extent by itself, and then the buffered rows against the committed ones.
func (s *Snapshot) findDuplicateWithBuffer(columns []ColumnID) (int64, error) {
	committed, buffer := s.getExtent(s.version.uncommitted.extents[0]), s.getExtent(s.version.getBuffer())
	if row, err := committed.FindDuplicateKey(columns); row >= 0 || err != nil {
		return row, err
	}
	if row, err := buffer.FindDuplicateKey(columns); row >= 0 {
		return int64(s.version.getBufferOffset()) + row, nil
	} else if err != nil || committed.VisibleRowCount() == 0 {
		return -1, err
	}
	l, err := committed.newLookup(columns)
	if err != nil {
		return -1, err
	}
	keys := NewKeyVectors(len(columns))
	for rows := range buffer.version.scanDifference(noRows) {
		buffer.GatherKeys(columns, rows, keys)
		l.probeIndex(keys, rows)
		if row := slices.Max(rows); row >= 0 || s.build.Context.Err() != nil {
			return row, s.build.CheckCancellation()
		}
	}
	return -1, nil
}

// findDuplicateInPrefix checks at most the first eighth of the rows, which rejects most non-unique keys without a full
// index.
func (s *Snapshot) findDuplicateInPrefix(x *layoutIndex) (int64, error) {
	if row := x.uniqueness.findCachedDuplicate(s.version.visibility); row >= 0 {
		return row, nil
	}
	columns := s.version.listColumns(s.definition, x.columns)
	for _, rowCount := range []int{s.RowCount() / 64, s.RowCount() / 8} {
		if rowCount < vector.BatchSize {
			continue
		}
		prefix := make([]*column.Column, len(columns))
		for i, c := range columns {
			prefix[i] = c.SlicePrefix(rowCount)
		}
		chain, err := x.BuildPrefixChain(s.build.Context, prefix, s.build.WorkerCount)
		if err != nil {
			return -1, err
		}
		for row := range int64(rowCount) {
			if older := chain.GetOlderRow(row); older >= 0 && s.IsVisible(row) && s.IsVisible(older) {
				x.uniqueness.counterexample.Store(&[2]int64{row, older})
				return row, nil
			}
		}
	}
	return -1, nil
}

func (l *Lookup) findDuplicate() (int64, error) {
	cache, v := &l.index.uniqueness, l.snapshot.version.visibility
	validated := cmp.Or(cache.validated.Load(), noRows)
	if validated == v || l.table.Chain() == nil {
		return -1, nil
	}
	if row := cache.findCachedDuplicate(v); row >= 0 {
		return row, nil
	}
	keys := NewKeyVectors(len(l.index.columns))
	var first, second []int64
	for rows := range v.scanDifference(validated) {
		if err := l.snapshot.build.CheckCancellation(); err != nil {
			return -1, err
		}
		l.snapshot.GatherKeys(l.index.columns, rows, keys)
		first = vector.ResizeSlice(first, len(rows))
		l.probeIndex(keys, first)
		second = append(second[:0], first...)
		l.FindNext(second)
		if i := slices.IndexFunc(second, func(row int64) bool { return row >= 0 }); i >= 0 {
			cache.counterexample.Store(&[2]int64{first[i], second[i]})
			return first[i], nil
		}
	}
	cache.validated.Store(v)
	return -1, nil
}

// maxInclusionCaches limits the caches of one layout, because each combination of constants has a separate one.
const maxInclusionCaches = 64

// inclusionDependencyCache caches the validation that each visible row has a match in a target table.
type inclusionDependencyCache struct {
	attrs, targetAttrs             []catalog.Attr
	targetLayoutID                 uint64
	generations, targetGenerations []uint64
	constants                      []types.Value

	// semaphore guards the following fields. Unlike a mutex, it allows a cancellable wait.
	semaphore                        *semaphore.Weighted
	validatedSource, validatedTarget *visibility
	// orphanRow is a source row that has no match in orphanTarget, or -1.
	orphanRow    int64
	orphanTarget *visibility
	// lastSource and lastTarget are the last valid pair whose target has an append buffer. That target's positions are
	// not those of its layout, so only the same pair can use the result.
	lastSource *visibility
	lastTarget weak.Pointer[Version]
}

func (v *Version) getInclusionCache(
	attrs []catalog.Attr, target *Version, targetAttrs []catalog.Attr, constants []types.Value,
) *inclusionDependencyCache {
	l := v.layout
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.inclusionCaches {
		if c.targetLayoutID == target.layout.id && slices.Equal(c.attrs, attrs) &&
			slices.Equal(c.targetAttrs, targetAttrs) && slices.Equal(c.constants, constants) &&
			v.columns.hasGenerations(attrs, c.generations) &&
			target.columns.hasGenerations(targetAttrs, c.targetGenerations) {
			return c
		}
	}
	if len(l.inclusionCaches) == maxInclusionCaches {
		l.inclusionCaches = slices.Delete(l.inclusionCaches, 0, 1)
	}
	v.heap.markIndexed(attrs, 0)
	c := &inclusionDependencyCache{
		attrs: slices.Clone(attrs), targetAttrs: slices.Clone(targetAttrs), targetLayoutID: target.layout.id,
		generations: v.columns.listGenerations(attrs), targetGenerations: target.columns.listGenerations(targetAttrs),
		constants: slices.Clone(constants),
		semaphore: semaphore.NewWeighted(1), validatedSource: noRows, validatedTarget: noRows, orphanRow: -1,
	}
	l.inclusionCaches = append(l.inclusionCaches, c)
	return c
}

// HasInclusionDependency reports whether each visible row without a NULL in attrs has a match in target: a row whose
// targetAttrs equal the row's attrs followed by constants. It returns false if the types of the two sides have
// different stored representations.
func (s *Snapshot) HasInclusionDependency(
	attrs []catalog.Attr, target *Snapshot, targetAttrs []catalog.Attr, constants []types.Value,
) (bool, error) {
	for i, attr := range attrs {
		if !hasSameRepresentation(getColumnType(s.definition, attr), getColumnType(target.definition, targetAttrs[i])) {
			return false, nil
		}
	}
	row, err := s.FindOrphan(attrs, target, targetAttrs, constants)
	return row < 0 && err == nil, err
}

func hasSameRepresentation(a, b types.T) bool {
	return a.Is(b) || a.Layout == b.Layout && a.Category == b.Category && a.HasLayoutOrder() && b.HasLayoutOrder() &&
		(a.Category == types.CategoryNumeric || a.Category == types.CategoryString)
}

// FindOrphan returns a row that violates HasInclusionDependency, or -1. Both sides must have the same stored
// representation.
func (s *Snapshot) FindOrphan(
	attrs []catalog.Attr, target *Snapshot, targetAttrs []catalog.Attr, constants []types.Value,
) (int64, error) {
	if buffer := s.version.getBuffer(); buffer != nil {
		row, err := s.getExtent(s.version.uncommitted.extents[0]).FindOrphan(attrs, target, targetAttrs, constants)
		if row < 0 && err == nil {
			if row, err = s.getExtent(buffer).FindOrphan(attrs, target, targetAttrs, constants); row >= 0 {
				row += int64(s.version.getBufferOffset())
			}
		}
		return row, err
	}
	cache := s.version.getInclusionCache(attrs, target.version, targetAttrs, constants)
	sourceRows, targetRows := s.version.visibility, target.version.visibility
	if cache.semaphore.Acquire(s.build.Context, 1) != nil {
		return -1, s.build.CheckCancellation()
	}
	defer cache.semaphore.Release(1)
	switch {
	case cache.validatedSource == sourceRows && cache.validatedTarget == targetRows,
		cache.lastSource == sourceRows && cache.lastTarget.Value() == target.version:
		return -1, nil
	case cache.orphanTarget == targetRows && sourceRows.containsRow(cache.orphanRow):
		return cache.orphanRow, nil
	}
	lookup, err := target.OpenIndex(targetAttrs)
	if err != nil {
		return -1, err
	}
	search := orphanSearch{
		inclusionDependencyCache: cache, source: s, target: lookup, keys: NewKeyVectors(len(targetAttrs)),
	}
	row, err := search.run()
	switch {
	case err != nil:
	case row >= 0 && target.version.getBuffer() != nil:
		cache.orphanRow, cache.orphanTarget = row, nil
	case row >= 0:
		cache.orphanRow, cache.orphanTarget = row, targetRows
	case target.version.getBuffer() != nil:
		cache.lastSource, cache.lastTarget = sourceRows, weak.Make(target.version)
	default:
		cache.validatedSource, cache.validatedTarget = sourceRows, targetRows
	}
	return row, err
}

type orphanSearch struct {
	*inclusionDependencyCache
	source  *Snapshot
	target  *Lookup
	keys    []*vector.Vector
	matches []int64
}

func (s *orphanSearch) run() (int64, error) {
	sourceRows, validated := s.source.version.visibility, s.validatedSource
	if s.orphanRow >= 0 && sourceRows.containsRow(s.orphanRow) && s.findOrphanInRows([]int64{s.orphanRow}) >= 0 {
		return s.orphanRow, nil
	}
	// An older target does not have the keys of all validated rows.
	if len(s.attrs) == 0 || s.validatedTarget.rowCount > s.target.extent.rowCount {
		validated = noRows
	}
	for rows := range sourceRows.scanDifference(validated) {
		if row := s.findOrphanInRows(rows); row >= 0 {
			return row, nil
		}
		if err := s.source.build.CheckCancellation(); err != nil {
			return -1, err
		}
	}
	if validated.visibleCount == 0 {
		return -1, nil
	}
	for deleted := range s.validatedTarget.scanDifference(s.target.extent.visibility) {
		if row, err := s.findOrphanAfterDelete(deleted); row >= 0 || err != nil {
			return row, err
		}
		if err := s.source.build.CheckCancellation(); err != nil {
			return -1, err
		}
	}
	return -1, nil
}

// findUnmatchedKey returns the index of one of the keyCount keys in s.keys that has no match and no NULL in attrs, or
// -1.
func (s *orphanSearch) findUnmatchedKey(keyCount int) int {
	s.matches = vector.ResizeSlice(s.matches, keyCount)
	s.target.FindFirst(s.keys, s.matches)
	for i, match := range s.matches {
		if match < 0 && !slices.ContainsFunc(s.keys[:len(s.attrs)], func(key *vector.Vector) bool {
			return key.IsNull(i)
		}) {
			return i
		}
	}
	return -1
}

// findOrphanInRows returns one of the source's rows that has no match, or -1.
func (s *orphanSearch) findOrphanInRows(rows []int64) int64 {
	s.source.GatherKeys(s.attrs, rows, s.keys)
	for i, value := range s.constants {
		keyIndex := len(s.attrs) + i
		s.keys[keyIndex].Fill(getColumnType(s.target.snapshot.definition, s.targetAttrs[keyIndex]), value, len(rows))
	}
	if i := s.findUnmatchedKey(len(rows)); i >= 0 {
		return rows[i]
	}
	return -1
}

// findOrphanAfterDelete returns a source row whose only matches were among the deleted target rows, or -1.
func (s *orphanSearch) findOrphanAfterDelete(deleted []int64) (int64, error) {
	s.target.snapshot.GatherKeys(s.targetAttrs, deleted, s.keys)
	if s.findUnmatchedKey(len(deleted)) < 0 {
		return -1, nil // the target still contains every deleted key
	}
	referencing, err := s.source.OpenIndex(s.attrs)
	if err != nil {
		return -1, err
	}
	candidates := make([]int64, len(deleted))
	referencing.FindFirst(s.keys[:len(s.attrs)], candidates)
	return s.findOrphanInRows(slices.DeleteFunc(candidates, func(row int64) bool { return row < 0 })), nil
}

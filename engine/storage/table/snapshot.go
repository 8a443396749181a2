package table

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/sql/vector"
)

// Snapshot is a table snapshot: one version, read under one definition. It is safe for concurrent use.
type Snapshot struct {
	*tableReadCache
	build IndexBuildContext
}

// tableReadCache caches the typed columns of version under definition. All snapshots of that pair share it.
type tableReadCache struct {
	definition *catalog.Table
	version    *Version
	columns    []atomic.Pointer[cachedColumn]
}

type cachedColumn struct {
	*column.Column
	nullState atomic.Int32
}

// The values of cachedColumn.nullState.
const (
	nullsUnknown = iota
	nullsAbsent
	nullsPresent
)

// NewSnapshot returns a reader of v, which must have the columns of definition.
func NewSnapshot(v *Version, definition *catalog.Table, build IndexBuildContext) *Snapshot {
	cache := v.readCache.Load()
	if cache == nil || cache.definition != definition {
		cache = &tableReadCache{
			definition: definition, version: v, columns: make([]atomic.Pointer[cachedColumn], len(definition.Columns)),
		}
		v.readCache.Store(cache)
	}
	return &Snapshot{cache, build}
}

// HasReadCache reports whether the most recent snapshot of v used definition, which implies that v has its columns.
func (v *Version) HasReadCache(definition *catalog.Table) bool {
	cache := v.readCache.Load()
	return cache != nil && cache.definition == definition
}

// Version returns the version that s reads.
func (s *Snapshot) Version() *Version { return s.version }

// Context returns the context that cancels the snapshot's index builds.
func (s *Snapshot) Context() context.Context { return s.build.Context }

// RowCount returns the number of positions, including those of dead rows and gaps.
func (s *Snapshot) RowCount() int { return s.version.rowCount }

// StoredRowCount returns the number of visible and dead rows.
func (s *Snapshot) StoredRowCount() int { return s.version.storedRowCount }

// ConvertOrdinals replaces each of the ascending ordinals, which count stored rows, by the position of its row.
func (s *Snapshot) ConvertOrdinals(ordinals []int64) {
	if s.StoredRowCount() < s.RowCount() {
		s.getStoredColumn(rowIDColumn).ConvertOrdinals(ordinals)
	}
}

// GetSegmentRowCount returns the number of visible and dead rows in segment.
func (s *Snapshot) GetSegmentRowCount(segment int) int {
	rowIDs := s.version.columns.getRowIDs()
	if segment >= rowIDs.SegmentCount() {
		segment -= rowIDs.SegmentCount()
		rowIDs = s.version.getBuffer().columns.getRowIDs()
	}
	return rowIDs.GetChunk(segment).RowCount
}

// VisibleRowCount returns the number of visible rows.
func (s *Snapshot) VisibleRowCount() int { return s.version.visibleCount }

// GetDeletionBitmap returns one bit for each row of segment, set if the row is invisible, or nil if no bit is set.
// Missing words are zero.
func (s *Snapshot) GetDeletionBitmap(segment int) []uint64 {
	return s.version.deleted.getSegment(segment)
}

// IsVisible reports whether row is visible.
func (s *Snapshot) IsVisible(row int64) bool { return s.version.containsRow(row) }

// GetColumn returns the column attr, the same pointer on every call.
func (s *Snapshot) GetColumn(attr catalog.Attr) *column.Column { return s.getCachedColumn(attr).Column }

func (s *Snapshot) getCachedColumn(attr catalog.Attr) *cachedColumn {
	if c := s.columns[attr].Load(); c != nil {
		return c
	}
	s.columns[attr].CompareAndSwap(nil, &cachedColumn{Column: s.getStoredColumn(attr)})
	return s.columns[attr].Load()
}

func (s *Snapshot) getStoredColumn(id ColumnID) *column.Column {
	values, t := s.version.columns.get(id), getColumnType(s.definition, id)
	if buffer := s.version.getBuffer(); buffer != nil {
		return values.Concatenate(t, buffer.columns.get(id).Values)
	}
	return values.GetColumn(t)
}

// GatherKeys stores the values of columns[i] in rows into keys[i].
func (s *Snapshot) GatherKeys(columns []ColumnID, rows []int64, keys []*vector.Vector) {
	for i, id := range columns {
		s.getStoredColumn(id).Gather(rows, keys[i])
	}
}

// NewKeyVectors returns columnCount empty vectors, for GatherKeys.
func NewKeyVectors(columnCount int) []*vector.Vector {
	vectors := make([]*vector.Vector, columnCount)
	for i := range vectors {
		vectors[i] = new(vector.Vector)
	}
	return vectors
}

// EstimateDistinctCount estimates the number of distinct non-NULL values in the column attr.
func (s *Snapshot) EstimateDistinctCount(attr catalog.Attr) float64 {
	if s.containsUniqueKey([]ColumnID{attr}) {
		return float64(max(s.VisibleRowCount()-s.GetColumn(attr).Summary().NullCount, min(s.VisibleRowCount(), 1)))
	}
	count := 0.0
	for _, extent := range s.version.listExtents() {
		count = max(count, extent.columns.get(attr).EstimateDistinctCount(getColumnType(s.definition, attr)))
	}
	return min(count, float64(s.VisibleRowCount()))
}

// HasNulls reports whether any visible row is NULL in the column attr.
func (s *Snapshot) HasNulls(attr catalog.Attr) bool {
	c := s.getCachedColumn(attr)
	state := c.nullState.Load()
	if state == nullsUnknown {
		state = nullsAbsent
		if s.hasVisibleNull(c.Column) {
			state = nullsPresent
		}
		c.nullState.Store(state)
	}
	return state == nullsPresent
}

func (s *Snapshot) hasVisibleNull(c *column.Column) bool {
	for segment, chunk := range c.Chunks {
		if chunk.Previous != nil && chunk.NullCount > 0 && s.hasVisibleNullInDelta(chunk, segment) {
			return true
		}
		for i, valid := range chunk.Valid {
			if ^valid != 0 && s.version.getVisibleWord(segment*segmentWords+i)&^valid != 0 {
				return true
			}
		}
	}
	return false
}

// hasVisibleNullInDelta is hasVisibleNull for a chunk with a delta, which has no validity bitmap.
func (s *Snapshot) hasVisibleNullInDelta(chunk *column.Chunk, segment int) bool {
	var values vector.Vector
	for lo := 0; lo < chunk.RowCount; lo += vector.BatchSize {
		chunk.Read(lo, min(vector.BatchSize, chunk.RowCount-lo), &values)
		for i, isNull := range values.Nulls {
			if isNull && s.IsVisible(int64(segment*column.SegmentRows+lo+i)) {
				return true
			}
		}
	}
	return false
}

// containsUniqueKey reports whether columns include all attributes of a plain, non-deferrable unique index.
func (s *Snapshot) containsUniqueKey(columns []ColumnID) bool {
	isMissing := func(attr catalog.Attr) bool { return !slices.Contains(columns, attr) }
	return slices.ContainsFunc(s.definition.Indexes, func(key *catalog.Index) bool {
		return key.Unique && !key.Deferrable && key.IsPlain() && !slices.ContainsFunc(key.Attrs, isMissing)
	})
}

// Size returns the size of the table's columns in bytes.
func (s *Snapshot) Size() int64 { return s.version.Size() }

// getExtent returns a snapshot of one of the extents of s.
func (s *Snapshot) getExtent(extent *Version) *Snapshot {
	if extent == s.version {
		return s
	}
	return NewSnapshot(extent, s.definition, s.build)
}

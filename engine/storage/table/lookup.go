package table

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/index"
	"github.com/coppicedb/coppice/sql/vector"
)

// Lookup finds the visible rows of a table snapshot by key. It is safe for concurrent use.
type Lookup struct {
	snapshot *Snapshot
	// index and table are those of extent, the snapshot's first one. buffer is nil or the lookup of its second.
	extent *Version
	index  *layoutIndex
	table  *index.Table
	buffer *Lookup
	// keyOrder maps each index column to its position in the caller's keys. It is nil if the orders are equal.
	keyOrder []int
	// hasUniqueKey is true if a constraint guarantees that the key is unique.
	hasUniqueKey bool
}

// normalizeKey returns attrs in a canonical order, so that all permutations share one index, and reports whether that
// index is declared.
func (s *Snapshot) normalizeKey(attrs []catalog.Attr) (columns []ColumnID, declared bool) {
	if !slices.IsSorted(attrs) {
		attrs = slices.Sorted(slices.Values(attrs))
	}
	for _, x := range s.definition.Indexes {
		if len(x.Attrs) == len(attrs) && x.IsPlain() &&
			(slices.Equal(x.Attrs, attrs) ||
				len(attrs) > 1 && slices.Equal(slices.Sorted(slices.Values(x.Attrs)), attrs)) {
			return x.Attrs, true
		}
	}
	return attrs, false
}

// HasIndex reports whether an index on attrs is declared or has been built.
func (s *Snapshot) HasIndex(attrs []catalog.Attr) bool {
	columns, declared := s.normalizeKey(attrs)
	if declared {
		return true
	}
	x := s.version.findIndex(SecondaryIndexID{}, columns)
	return x != nil && x.IsBuilt()
}

// OpenIndex returns a lookup by attrs. It builds the index on first use.
func (s *Snapshot) OpenIndex(attrs []catalog.Attr) (*Lookup, error) {
	columns, _ := s.normalizeKey(attrs)
	l, err := s.newLookup(columns)
	if err != nil {
		return nil, err
	}
	l.hasUniqueKey = s.containsUniqueKey(attrs)
	if !slices.Equal(columns, attrs) {
		unmapped := slices.Clone(attrs)
		for _, id := range columns {
			position := slices.Index(unmapped, id)
			l.keyOrder = append(l.keyOrder, position)
			unmapped[position] = -1
		}
	}
	return l, nil
}

func (s *Snapshot) newLookup(columns []ColumnID) (l *Lookup, err error) {
	l = &Lookup{snapshot: s, extent: s.version}
	if buffer := s.version.getBuffer(); buffer != nil {
		l.extent = s.version.uncommitted.extents[0]
		if l.buffer, err = s.getExtent(buffer).newLookup(columns); err != nil {
			return nil, err
		}
	}
	l.index = l.extent.ensureIndex(s.definition, columns)
	if l.table, err = l.extent.ensureTable(s.build, s.definition, l.index); err != nil {
		return nil, err
	}
	return l, nil
}

// FindFirst stores in rows the position of one visible row with each key, or -1. keys may have any encoding. NULL
// matches no row.
func (l *Lookup) FindFirst(keys []*vector.Vector, rows []int64) {
	if l.keyOrder != nil {
		callerKeys := keys
		keys = make([]*vector.Vector, len(callerKeys))
		for i, position := range l.keyOrder {
			keys[i] = callerKeys[position]
		}
	}
	l.probeIndex(keys, rows)
}

// probeIndex is FindFirst for keys that are in the order of the index columns.
func (l *Lookup) probeIndex(keys []*vector.Vector, rows []int64) {
	v := l.extent
	if maxRow := l.table.FindHeads(keys, v.rowCount, rows); maxRow >= int64(v.rowCount) || v.visibleCount < v.rowCount {
		l.skipInvisibleRows(rows)
	}
	if l.buffer == nil {
		return
	}
	buffered, offset := make([]int64, len(rows)), int64(l.snapshot.version.getBufferOffset())
	l.buffer.probeIndex(keys, buffered)
	for i, row := range buffered {
		if row >= 0 {
			rows[i] = offset + row
		}
	}
}

func (l *Lookup) skipInvisibleRows(rows []int64) {
	end, deleted, chain := int64(l.extent.rowCount), l.extent.deleted, l.table.Chain()
	for i, row := range rows {
		for row >= end || deleted.isSet(row) {
			row = chain.GetOlderRow(row)
			rows[i] = row
		}
	}
}

// FindNext replaces each non-negative position in rows by the next visible row with the same key, or by -1.
func (l *Lookup) FindNext(rows []int64) {
	if l.buffer == nil || l.hasUniqueKey {
		l.followChain(rows)
		return
	}
	// The rows of the append buffer come first. After the last of them, the key is looked up among the committed rows.
	offset := int64(l.snapshot.version.getBufferOffset())
	var indexes []int
	var buffered []int64
	for i, row := range rows {
		if row >= offset {
			indexes, buffered, rows[i] = append(indexes, i), append(buffered, row-offset), -1
		}
	}
	l.followChain(rows)
	if len(buffered) == 0 {
		return
	}
	keys, committed := NewKeyVectors(len(l.index.columns)), make([]int64, len(buffered))
	l.buffer.snapshot.GatherKeys(l.index.columns, buffered, keys)
	l.table.FindHeads(keys, l.extent.rowCount, committed)
	l.skipInvisibleRows(committed)
	l.buffer.followChain(buffered)
	for j, i := range indexes {
		if rows[i] = committed[j]; buffered[j] >= 0 {
			rows[i] = offset + buffered[j]
		}
	}
}

// followChain is FindNext within l.extent.
func (l *Lookup) followChain(rows []int64) {
	var chain *index.Chain
	if !l.hasUniqueKey {
		chain = l.table.Chain()
	}
	for i, row := range rows {
		rows[i] = chain.GetOlderRow(row)
	}
	if v := l.extent; chain != nil && v.visibleCount < v.rowCount {
		l.skipInvisibleRows(rows)
	}
}

// IsUnique reports whether all visible rows have distinct keys. It may return false if the statement is cancelled.
func (l *Lookup) IsUnique() bool {
	if l.hasUniqueKey {
		return true
	}
	row, err := l.snapshot.FindDuplicateKey(l.index.columns)
	return row < 0 && err == nil
}

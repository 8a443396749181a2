package table

import (
	"math"
	"slices"
	"sync/atomic"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/vector"
)

// maxRows limits the positions of a version. It allows an index to store a position in 32 bits.
const maxRows = math.MaxInt32

// appender derives versions by appending rows. After an error it must be discarded.
type appender struct {
	state versionState
	// builders has an entry for each of state.columns.
	builders []*column.Builder
}

func newAppender(state versionState) *appender {
	a := &appender{state: state, builders: make([]*column.Builder, len(state.columns))}
	for i, c := range state.columns {
		a.builders[i] = c.NewBuilder()
	}
	return a
}

// beginRows returns the position of the next rowCount rows. They start a segment if startsSegment is true, or if the
// last segment has a chunk of the maximum size.
func (a *appender) beginRows(rowCount int, startsSegment bool) (int, error) {
	maxSize := a.state.heap.getMaxChunkSize()
	if startsSegment || slices.ContainsFunc(a.builders, func(b *column.Builder) bool {
		return b.GetLastChunkSize() >= maxSize
	}) {
		for _, b := range a.builders {
			b.StartSegment()
		}
	}
	first := a.builders[0].NextPosition()
	if first+rowCount > maxRows {
		return 0, pgerr.New(pgerr.ProgramLimitExceeded, "a table can hold at most %d rows", maxRows)
	}
	return first, nil
}

// endRows completes the rowCount rows from position first on, whose other columns have been appended. deleted has the
// words of their deletion bitmap.
func (a *appender) endRows(first, rowCount int, deleted []uint64) {
	for i, b := range a.builders {
		switch {
		case a.state.columns[i].id == rowIDColumn:
			b.AppendConsecutive(a.state.nextRowID, rowCount)
		case b.NextPosition() == first:
			b.AppendZeros(rowCount)
		default:
			b.DropIneffectiveDictionary()
		}
	}
	visible := newVisibilityBuilder(a.state.visibility)
	visible.markVisible(first, first+rowCount)
	visible.copyDeletions(deleted, first, rowCount)
	a.state.visibility = visible.build()
	a.state.nextRowID += int64(rowCount)
	a.state.storedRowCount += rowCount
}

func (a *appender) build() *Version {
	a.state.columns = slices.Clone(a.state.columns)
	for i, b := range a.builders {
		a.state.columns[i].Values = b.Build()
	}
	return &Version{versionState: a.state}
}

// appendVersion returns v followed by rows, which has its columns. It assigns new row ids. The segments of a large
// insert are shared instead of copied.
func (v *Version) appendVersion(rows *Version) (*Version, error) {
	state := v.versionState
	if rows.HasColumn(originColumn) && !v.HasColumn(originColumn) {
		state.columns = state.columns.with(v.getHiddenColumn(originColumn))
	}
	if v.rowCount == 0 {
		// The rows keep their positions and dictionaries, so the indexes of rows remain valid.
		state.layout, state.columns = rows.layout, slices.Clone(state.columns)
		for i, c := range state.columns {
			if source := rows.columns.get(c.id); !isHidden(c.id) {
				empty := source.WithLedger(v.heap.ledger).NewEmptyBuilder().Build()
				state.columns[i] = storedColumn{c.id, source.generation, empty}
			}
		}
	}
	a, sharesSegments := newAppender(state), v.rowCount%column.SegmentRows == 0 ||
		rows.measureChunks() >= v.heap.getMaxChunkSize()
	segments := rows.columns.getRowIDs()
	for segment := range segments.SegmentCount() {
		rowCount := segments.GetChunk(segment).RowCount
		first, err := a.beginRows(rowCount, sharesSegments)
		if err != nil {
			return nil, err
		}
		for i, b := range a.builders {
			source := rows.columns.get(state.columns[i].id)
			if source.Values == nil || source.id == rowIDColumn || source.id == updateCountColumn {
				continue
			}
			if source.KeepsDictionary() {
				b.KeepDictionary()
			}
			if sharesSegments {
				err = b.AdoptChunk(source.GetChunk(segment))
			} else {
				err = b.AppendChunk(source.GetChunk(segment))
			}
			if err != nil {
				return nil, err
			}
		}
		a.endRows(first, rowCount, rows.deleted.getSegment(segment))
	}
	return a.build(), nil
}

// measureChunks returns the size of v in bytes without its dictionaries, which an append buffer shares with its table.
func (v *Version) measureChunks() (size int64) {
	for _, c := range v.columns {
		size += c.Size() - c.DictionarySize()
	}
	return size
}

// AppendBuffer has the rows that one transaction has inserted into one table, including those that it has deleted or
// rolled back since. Other transactions read it only to check unique keys.
type AppendBuffer struct {
	rows     atomic.Pointer[Version]
	appender *appender
}

// newAppendBuffer returns an empty buffer for base, a version of t. It shares the dictionaries of base.
func newAppendBuffer(base *Version, t *catalog.Table) *AppendBuffer {
	b, empty := new(AppendBuffer), base.withoutRows()
	// After DDL has stored the rows of one buffer, the transaction's next buffer does not reuse their ids.
	empty.nextRowID += firstBufferedRowID
	b.rows.Store(empty)
	b.openAppender(empty.versionState, t)
	return b
}

// openAppender keeps the text columns of t's foreign and unique keys dictionary-encoded, because joins use them.
func (b *AppendBuffer) openAppender(state versionState, t *catalog.Table) {
	b.appender = newAppender(state)
	keepDictionaries := func(ids []ColumnID) {
		for _, id := range ids {
			if i, ok := state.columns.search(id); ok {
				b.appender.builders[i].KeepDictionary()
			}
		}
	}
	for _, key := range t.ForeignKeys {
		keepDictionaries(key.Attrs)
	}
	for _, key := range t.Indexes {
		if key.Unique {
			keepDictionaries(ListKeyColumns(key))
		}
	}
}

// Rows returns all rows of the buffer, without the transaction's updates and deletes. Any goroutine may call it.
func (b *AppendBuffer) Rows() *Version { return b.rows.Load() }

// appendRows adds rowCount rows of t from the result of CollectValues. origins is nil unless the rows are moved. It
// returns the position of the first row.
func (b *AppendBuffer) appendRows(
	t *catalog.Table, values []*vector.Vector, origins []int64, rowCount int,
) (int, error) {
	if rows := b.Rows(); origins != nil && !rows.HasColumn(originColumn) {
		state := rows.versionState
		state.columns = state.columns.with(rows.getHiddenColumn(originColumn))
		b.openAppender(state, t)
	}
	a := b.appender
	first, err := a.beginRows(rowCount, false)
	for i := 0; i < len(values) && err == nil; i++ {
		err = a.builders[i].Append(values[i])
	}
	if origins != nil && err == nil {
		stored := vector.Vector{Ints: make([]int64, rowCount)}
		for i, origin := range origins {
			if !IsBuffered(origin) { // no other transaction knows a buffered row
				stored.Ints[i] = origin + 1
			}
		}
		err = a.builders[len(values)].Append(&stored)
	}
	if err != nil {
		b.openAppender(b.Rows().versionState, t)
		return 0, err
	}
	a.endRows(first, rowCount, nil)
	b.rows.Store(a.build())
	return first, nil
}

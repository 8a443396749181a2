package session

import (
	"context"
	"sort"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/vector"
)

// spool buffers copies of a result's rows, indexed from zero, and charges them to a memory budget.
type spool struct {
	memory *memory.Budget
	chunks []spoolChunk
	// rowCount is the number of rows appended, including released ones.
	rowCount int64
}

type spoolChunk struct {
	batch          vector.Batch
	firstRow, size int64
	// ownsStrings is set once batch references no stored data.
	ownsStrings bool
}

// vectorOverhead is the approximate size in bytes of an empty vector, which dominates in a batch of a few rows.
const vectorOverhead = 256

func (s *spool) appendBatch(rows *vector.Batch) error {
	if rows.Rows == 0 {
		return nil
	}
	chunk := spoolChunk{batch: vector.Batch{Rows: rows.Rows}, firstRow: s.rowCount}
	for _, column := range rows.Columns {
		chunk.size += column.Size() + vectorOverhead
	}
	if err := s.memory.Reserve(chunk.size); err != nil {
		return err
	}
	for _, column := range rows.Columns {
		chunk.batch.Columns = append(chunk.batch.Columns, column.Clone())
	}
	s.chunks = append(s.chunks, chunk)
	s.rowCount += int64(rows.Rows)
	return nil
}

// copyStrings makes the buffered rows independent of the tables from which they were read.
func (s *spool) copyStrings() {
	for i := range s.chunks {
		if chunk := &s.chunks[i]; !chunk.ownsStrings {
			batch.CopyStrings(&chunk.batch)
			chunk.ownsStrings = true
		}
	}
}

// emitBatches emits every buffered batch.
func (s *spool) emitBatches(_ context.Context, emit emitter) error {
	for i := range s.chunks {
		if err := emit(&s.chunks[i].batch); err != nil {
			return err
		}
	}
	return nil
}

func (s *spool) findChunk(row int64) *spoolChunk {
	return &s.chunks[sort.Search(len(s.chunks), func(i int) bool { return s.chunks[i].firstRow > row })-1]
}

// sliceRows returns between one and limit rows, starting at index first.
func (s *spool) sliceRows(first, limit int64) *vector.Batch {
	chunk := s.findChunk(first)
	lo := int(first - chunk.firstRow)
	rows := &vector.Batch{Rows: int(min(limit, int64(chunk.batch.Rows-lo)))}
	slices := make([]vector.Vector, len(chunk.batch.Columns))
	for i, column := range chunk.batch.Columns {
		slices[i] = column.Slice(lo, lo+rows.Rows)
		rows.Columns = append(rows.Columns, &slices[i])
	}
	return rows
}

// releaseRowsBefore releases the batches whose rows all precede index row.
func (s *spool) releaseRowsBefore(row int64) {
	for len(s.chunks) > 0 && s.chunks[0].firstRow+int64(s.chunks[0].batch.Rows) <= row {
		s.memory.Release(s.chunks[0].size)
		s.chunks[0] = spoolChunk{}
		s.chunks = s.chunks[1:]
	}
}

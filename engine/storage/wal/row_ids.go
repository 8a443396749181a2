package wal

import (
	"math"

	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/sql/vector"
)

// rowIDFormat is the first format with row ids and short segments.
const rowIDFormat = 3

// The row ids of a table are stored for each segment as runs of consecutive ids: the distance from the end of the
// previous run, and the length. A segment that has never been compacted is one run.

func (e *Encoder) writeRowIDRuns(rowIDs *column.Values) {
	e.WriteCount(rowIDs.SegmentCount())
	var end int64
	for _, chunk := range rowIDs.ListChunks() {
		e.WriteCount(chunk.RowCount)
		for row := 0; row < chunk.RowCount; {
			first, length := chunk.GetInt(row), 1
			if chunk.IsConsecutive() {
				length = chunk.RowCount
			}
			for row+length < chunk.RowCount && chunk.GetInt(row+length) == first+int64(length) {
				length++
			}
			e.WriteUint(uint64(first - end))
			e.WriteCount(length)
			row, end = row+length, first+int64(length)
		}
	}
}

func (d *Decoder) readRowIDRuns() *column.Values {
	b := column.NewBuilder(column.KindInt, nil)
	var end int64
	var rowIDs vector.Vector
	for range d.readBounded(math.MaxInt32 / column.SegmentRows) {
		b.StartSegment()
		rowCount := d.readBounded(column.SegmentRows)
		d.checkValid(rowCount > 0)
		for rowIDs.Ints = rowIDs.Ints[:0]; len(rowIDs.Ints) < rowCount && d.err == nil; {
			first, length := end+int64(d.readBounded(1<<60-int(end))), d.readBounded(rowCount-len(rowIDs.Ints))
			if end = first + int64(length); length == rowCount {
				b.AppendConsecutive(first, length)
				break
			}
			for d.checkValid(length > 0 && end < 1<<60) && first < end {
				rowIDs.Ints = append(rowIDs.Ints, first)
				first++
			}
		}
		if !d.checkValid(b.Append(&rowIDs) == nil && end < 1<<60) {
			break
		}
	}
	return b.Build()
}

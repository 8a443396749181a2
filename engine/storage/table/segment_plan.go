package table

import (
	"math/bits"
	"slices"

	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/vector"
)

// segmentPlan describes a new layout of a version. The retained rows of the copied segments are packed in order, and
// the other segments are shared.
type segmentPlan struct {
	source   *Version
	retained *visibility
	steps    []segmentStep
}

// segmentStep is the destination of one source segment.
type segmentStep struct {
	// first is the new position of the first of the rowCount rows that remain.
	first, rowCount int
	// ranks is nil if the segment is shared. Otherwise it counts the retained rows before each word of the segment.
	ranks []int32
}

// newSegmentPlan plans to copy the segments of source that are set in isCopied. A new segment ends before one of its
// chunks would exceed maxChunkSize bytes, unless that is 0.
func newSegmentPlan(source *Version, retained *visibility, isCopied []bool, maxChunkSize int64) *segmentPlan {
	p := &segmentPlan{source: source, retained: retained, steps: make([]segmentStep, len(isCopied))}
	end, lastSize := 0, int64(0)
	for segment := range p.steps {
		step, storedCount := &p.steps[segment], source.columns.getRowIDs().GetChunk(segment).RowCount
		step.rowCount = storedCount
		if isCopied[segment] {
			step.ranks, step.rowCount = make([]int32, kernel.CountWords(storedCount)), 0
			for w := range step.ranks {
				step.ranks[w] = int32(step.rowCount)
				step.rowCount += bits.OnesCount64(retained.getVisibleWord(segment*segmentWords + w))
			}
		}
		_, size := source.measureSegment(segment)
		size = size * int64(step.rowCount) / int64(storedCount)
		if !isCopied[segment] || maxChunkSize > 0 && size > 0 && lastSize+size > maxChunkSize {
			end = (end + column.SegmentRows - 1) / column.SegmentRows * column.SegmentRows
		}
		if lastSize += size; (end-1)>>column.SegmentBits != (end+step.rowCount-1)>>column.SegmentBits {
			lastSize = size
		}
		step.first = end
		end += step.rowCount
	}
	return p
}

// measureSegment returns the size in bytes of all chunks of segment, and of the largest.
func (v *Version) measureSegment(segment int) (total, largest int64) {
	for _, c := range v.columns {
		size := c.GetChunk(segment).Size()
		total, largest = total+size, max(largest, size)
	}
	return total, largest
}

// remapRow returns the new position of the source's position row, or -1 if the row is removed.
func (p *segmentPlan) remapRow(row int) int {
	step, offset := &p.steps[row>>column.SegmentBits], row%column.SegmentRows
	switch {
	case step.ranks == nil && offset < step.rowCount:
		return step.first + offset
	case !p.retained.containsRow(int64(row)):
		return -1
	}
	return step.first + int(step.ranks[offset/64]) + bits.OnesCount64(p.retained.getVisibleWord(row/64)&(1<<(row%64)-1))
}

// execute returns the source in the new layout.
func (p *segmentPlan) execute() (_ *Version, err error) {
	v := p.source.derive()
	v.layout, v.columns, v.storedRowCount = newLayout(), slices.Clone(v.columns), 0
	for i, c := range v.columns {
		if v.columns[i].Values, err = c.Rewrite(p.copyRows); err != nil {
			return nil, err
		}
	}
	visible := newVisibilityBuilder(noRows)
	for segment, step := range p.steps {
		if step.rowCount > 0 {
			visible.markVisible(step.first, step.first+step.rowCount)
		}
		if step.ranks == nil {
			visible.copyDeletions(p.source.deleted.getSegment(segment), step.first, step.rowCount)
		}
		v.storedRowCount += step.rowCount
	}
	for rows := range p.retained.scanDifference(p.source.visibility) {
		for _, row := range rows {
			visible.markDeleted(p.remapRow(int(row)))
		}
	}
	v.visibility = visible.build()
	return v, nil
}

// copyRows adds the remaining rows of chunks, one column of the source, to b.
func (p *segmentPlan) copyRows(b *column.Builder, chunks []*column.Chunk) error {
	var values vector.Vector
	sel := make(vector.SelectionVector, 0, vector.BatchSize)
	for segment, step := range p.steps {
		chunk := chunks[segment]
		if step.ranks == nil {
			if err := b.AdoptChunk(chunk); err != nil {
				return err
			}
			continue
		}
		p.source.heap.ledger.PrepareCopy(chunk.Size())
		if step.rowCount > 0 && step.first > b.NextPosition() {
			b.StartSegment()
		}
		for lo := 0; lo < chunk.RowCount && step.rowCount > 0; lo += vector.BatchSize {
			sel = sel[:0]
			for i := range vector.BatchSize / 64 {
				for word := p.retained.getVisibleWord(segment*segmentWords + lo/64 + i); word != 0; word &= word - 1 {
					sel = append(sel, int32(64*i+bits.TrailingZeros64(word)))
				}
			}
			if len(sel) == 0 {
				continue
			}
			chunk.ReadSubset(lo, kernel.Subset{Positions: sel}, &values)
			if err := b.Append(&values); err != nil {
				return err
			}
		}
	}
	return nil
}

// removeDeadRows returns v without any invisible row.
func (v *Version) removeDeadRows() (*Version, error) {
	isCopied := make([]bool, v.columns.getRowIDs().SegmentCount())
	for segment := range isCopied {
		isCopied[segment] = v.countVisible(segment) < v.columns.getRowIDs().GetChunk(segment).RowCount
	}
	return newSegmentPlan(v, v.visibility, isCopied, v.heap.getMaxChunkSize()).execute()
}

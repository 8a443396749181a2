package exec

import (
	"cmp"
	"math"
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/sql/vector"
)

// bufferRange is the rows lo to hi (exclusive) of a buffer. Sorting ranges by sequence restores the row order of their
// pipeline.
type bufferRange struct {
	*rowBuffer
	lo, hi   int
	sequence int64
}

func (p bufferRange) sliceColumn(index int) *vector.Vector {
	return new(p.vectors[index].Slice(p.lo, p.hi))
}

func compareSequence(a, b bufferRange) int { return cmp.Compare(a.sequence, b.sequence) }

// materializeRows runs s into a buffer and preserves the row order.
func (ex *executor) materializeRows(s *pipeline, c *payloadLayout, counters *metrics.Counters) (*rowBuffer, error) {
	workerRanges := make([][]bufferRange, ex.workerCount())
	err := ex.drainPipeline(s, counters, func(w *worker) consumer {
		return func(f *batch.LazyBatch) error {
			ranges := workerRanges[w.index]
			switch n := len(ranges); {
			case n == 0 || ranges[n-1].rowCount+f.Rows > ex.thresholds.BufferChunkRows:
				ranges = append(ranges, bufferRange{rowBuffer: ex.newRowBuffer(c), sequence: w.sequence})
			case ranges[n-1].sequence != w.sequence:
				ranges = append(ranges, bufferRange{ranges[n-1].rowBuffer, ranges[n-1].hi, ranges[n-1].hi, w.sequence})
			}
			last := &ranges[len(ranges)-1]
			last.hi += f.Rows
			workerRanges[w.index] = ranges
			return last.appendBatch(f)
		}
	})
	if err != nil {
		return nil, err
	}
	ranges := slices.Concat(workerRanges...)
	slices.SortStableFunc(ranges, compareSequence)
	b, err := ex.concatRanges(c, ranges, counters)
	if err == nil {
		counters.Memory.Add(b.size())
	}
	return b, err
}

// concatRanges returns one buffer with the rows of ranges, which must cover their buffers completely, and frees those
// buffers.
func (ex *executor) concatRanges(
	c *payloadLayout, ranges []bufferRange, counters *metrics.Counters,
) (*rowBuffer, error) {
	if len(ranges) == 0 {
		return ex.newRowBuffer(c), nil
	}
	if !slices.ContainsFunc(ranges, func(p bufferRange) bool { return p.rowBuffer != ranges[0].rowBuffer }) {
		return ranges[0].rowBuffer, nil
	}
	result, starts := ex.newRowBuffer(c), make([]int, len(ranges))
	for i, p := range ranges {
		starts[i] = result.rowCount
		result.rowCount += p.hi - p.lo
	}
	if result.rowCount > math.MaxInt32 {
		return nil, errTooManyRows
	}
	var uniformColumns []int
	for index := range result.vectors {
		prepare := result.appendMixedColumn
		if !slices.ContainsFunc(ranges, func(p bufferRange) bool {
			return !p.vectors[index].HasSameEncoding(&ranges[0].vectors[index])
		}) {
			prepare = result.allocateUniformColumn
			uniformColumns = append(uniformColumns, index)
		}
		if err := prepare(index, ranges); err != nil {
			return nil, err
		}
	}
	err := ex.runParallel(len(ranges), result.rowCount > ex.thresholds.EagerParallelRows, counters,
		func(_ *worker, i int) error {
			for _, index := range uniformColumns {
				result.vectors[index].CopyToOffset(starts[i], ranges[i].sliceColumn(index))
			}
			return nil
		})
	for _, p := range ranges {
		result.takeTextReservation(p.rowBuffer)
		p.free()
	}
	return result, err
}

// allocateUniformColumn allocates the column at index, which has the same encoding in all ranges.
func (b *rowBuffer) allocateUniformColumn(index int, ranges []bufferRange) error {
	v := &b.vectors[index]
	if err := b.allocateColumn(index, &ranges[0].vectors[index], b.rowCount); err != nil {
		return err
	}
	for _, p := range ranges {
		v.Bits = max(v.Bits, p.vectors[index].Bits)
		if p.vectors[index].Nulls != nil {
			v.EnsureNullMask()
		}
	}
	return nil
}

// appendMixedColumn copies the column at index from ranges, converting it to a common encoding.
func (b *rowBuffer) appendMixedColumn(index int, ranges []bufferRange) error {
	if err := b.reserveText(32 * int64(b.rowCount)); err != nil {
		return err
	}
	for _, p := range ranges {
		b.vectors[index].Append(p.sliceColumn(index))
	}
	return nil
}

// appendRange copies the rows of p. It reserves capacity for at least minCapacity more rows.
func (b *rowBuffer) appendRange(p bufferRange, minCapacity int) error {
	var view vector.Vector
	return b.appendVectors(p.hi-p.lo, minCapacity, func(index int) *vector.Vector {
		view = p.vectors[index].Slice(p.lo, p.hi)
		return &view
	})
}

package exec

import (
	"cmp"
	"iter"
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/vector"
)

// exchangePartitions is the fan-out of an exchange. Random access to rows that exceed the cache costs a cache miss per
// row, so an exchange first splits them by key (radix partitioning) into cache-sized partitions, one per morsel.
const exchangePartitions = 256

// partitionedChunk is rows sorted by partition. Partition i begins at starts[i].
type partitionedChunk struct {
	*rowBuffer
	starts   []int32
	sequence int64
}

func (d partitionedChunk) getRange(partition int) bufferRange {
	return bufferRange{d.rowBuffer, int(d.starts[partition]), int(d.starts[partition+1]), d.sequence}
}

// partitionWriter is the per-worker input side of an exchange.
type partitionWriter struct {
	ex       *executor
	counters *metrics.Counters
	// staged has the rows not yet partitioned, all with the same sequence number. partitions has the partition of each.
	staged     *rowBuffer
	sequence   int64
	partitions []uint8
	positions  []int32
	chunks     []partitionedChunk
}

func (ex *executor) newPartitionWriter(c *payloadLayout, counters *metrics.Counters) *partitionWriter {
	return &partitionWriter{ex: ex, counters: counters, staged: ex.newRowBuffer(c)}
}

// writeBatch stages the rows of f, whose keys were reduced to packedKeys.
func (d *partitionWriter) writeBatch(f *batch.LazyBatch, sequence int64, p partitioner, packedKeys []int64) error {
	if sequence != d.sequence || d.staged.rowCount+f.Rows > d.ex.thresholds.ExchangeStagingRows {
		if err := d.flush(); err != nil {
			return err
		}
	}
	d.sequence = sequence
	d.partitions = vector.ExtendSlice(d.partitions, len(d.partitions)+f.Rows)
	p.assignPartitions(d.partitions[d.staged.rowCount:], packedKeys)
	return d.staged.appendBatch(f)
}

func (d *partitionWriter) flush() error {
	if d.staged.rowCount == 0 {
		return nil
	}
	d.positions = vector.ResizeSlice(d.positions, len(d.partitions))
	order := sortByPartition(d.positions, d.partitions, exchangePartitions)
	sorted := d.ex.newRowBuffer(d.staged.payloadLayout)
	sorted.rowCount = d.staged.rowCount
	for index := range sorted.vectors {
		src := &d.staged.vectors[index]
		if err := sorted.allocateColumn(index, src, sorted.rowCount); err != nil {
			return err
		}
		sorted.vectors[index].Gather(src, order.positions)
	}
	sorted.takeTextReservation(d.staged)
	d.staged.clear()
	d.counters.Memory.Add(sorted.size())
	d.partitions = d.partitions[:0]
	d.chunks = append(d.chunks, partitionedChunk{sorted, order.starts, d.sequence})
	return nil
}

// partitionedRows is all chunks of an exchange, ordered by sequence number.
type partitionedRows []partitionedChunk

// finishExchange flushes writers, which may contain nil, and returns their chunks.
func (ex *executor) finishExchange(
	writers []*partitionWriter, counters *metrics.Counters,
) (chunks partitionedRows, err error) {
	writers = slices.DeleteFunc(writers, func(d *partitionWriter) bool { return d == nil })
	err = ex.runParallel(len(writers), false, counters, func(_ *worker, i int) error { return writers[i].flush() })
	for _, d := range writers {
		chunks = append(chunks, d.chunks...)
		d.staged.free()
	}
	slices.SortStableFunc(chunks, func(a, b partitionedChunk) int { return cmp.Compare(a.sequence, b.sequence) })
	return chunks, err
}

// countRows returns the number of rows in partition.
func (e partitionedRows) countRows(partition int) (rows int) {
	for _, d := range e {
		rows += int(d.starts[partition+1] - d.starts[partition])
	}
	return rows
}

// iterateRanges yields the non-empty ranges of partition, and prefetches each next range.
func (e partitionedRows) iterateRanges(partition int) iter.Seq[bufferRange] {
	return func(yield func(bufferRange) bool) {
		for i, d := range e {
			if i+1 < len(e) {
				next := e[i+1].getRange(partition)
				for index := range next.vectors {
					next.vectors[index].Prefetch(next.lo, min(next.hi, next.lo+exchangePartitions))
				}
			}
			if p := d.getRange(partition); p.lo < p.hi && !yield(p) {
				return
			}
		}
	}
}

// keyPartitions is a pipeline's rows, partitioned so that rows with equal keys are in one partition, in their original
// order.
type keyPartitions struct {
	ex      *executor
	payload *payloadLayout
	// unpartitioned has all rows if there is only one partition. Otherwise chunks has them, in nonEmptyPartitions.
	unpartitioned      *rowBuffer
	chunks             partitionedRows
	nonEmptyPartitions []int
	rowCount           int
}

// partitionByKey materializes s, partitioned by the columns in key.
func (ex *executor) partitionByKey(
	s *pipeline, c *payloadLayout, key []plan.ColID, counters *metrics.Counters,
) (p *keyPartitions, err error) {
	p = &keyPartitions{ex: ex, payload: c}
	if len(key) == 0 || s.estimatedRows < float64(ex.thresholds.MinExchangeRows) || s.isSerial {
		if p.unpartitioned, err = ex.materializeRows(s, c, counters); err == nil {
			p.rowCount = p.unpartitioned.rowCount
		}
		return p, err
	}
	g := newGrouping(s, key, ex.thresholds)
	writers := make([]*partitionWriter, ex.workerCount())
	byHash := partitioner{count: exchangePartitions, mode: packedGroups}
	err = ex.drainPipeline(s, counters, func(w *worker) consumer {
		if writers[w.index] == nil {
			writers[w.index] = ex.newPartitionWriter(c, counters)
		}
		packer := g.newKeyPacker(w.scratch)
		return func(f *batch.LazyBatch) error {
			return writers[w.index].writeBatch(f, w.sequence, byHash, packer.packKeys(f))
		}
	})
	if err != nil {
		return nil, err
	}
	if p.chunks, err = ex.finishExchange(writers, counters); err != nil {
		return nil, err
	}
	return p, p.balancePartitions(counters)
}

// balancePartitions lists the partitions, largest first. If they are too few rows or too skewed for parallel work, it
// merges them into unpartitioned.
func (p *keyPartitions) balancePartitions(counters *metrics.Counters) (err error) {
	sizes := make([]int, exchangePartitions)
	for partition := range sizes {
		if sizes[partition] = p.chunks.countRows(partition); sizes[partition] > 0 {
			p.nonEmptyPartitions = append(p.nonEmptyPartitions, partition)
			p.rowCount += sizes[partition]
		}
	}
	slices.SortStableFunc(p.nonEmptyPartitions, func(a, b int) int { return sizes[b] - sizes[a] })
	thresholds := p.ex.thresholds
	maxPartitionRows := p.rowCount / p.ex.workerCount() * thresholds.MaxPartitionSkewPercent / 100
	if p.rowCount >= max(thresholds.MinExchangeRows/4, 1) && sizes[p.nonEmptyPartitions[0]] <= maxPartitionRows {
		return nil
	}
	ranges := make([]bufferRange, len(p.chunks))
	for i, d := range p.chunks {
		ranges[i] = bufferRange{rowBuffer: d.rowBuffer, hi: d.rowCount}
	}
	p.unpartitioned, err = p.ex.concatRanges(p.payload, ranges, counters)
	return err
}

// newPhase returns a phase with one morsel per partition. visit receives the partition's rows in a buffer that is freed
// after the morsel.
func (p *keyPartitions) newPhase(start func(w *worker, next consumer) (visit func(*rowBuffer) error)) phase {
	return phase{morselCount: len(p.nonEmptyPartitions), isEager: true, start: func(w *worker, next consumer) producer {
		visit := start(w, next)
		return func(morsel int) error {
			b, size := p.ex.newRowBuffer(p.payload), p.chunks.countRows(p.nonEmptyPartitions[morsel])
			b.budget = b.budget.NewChild()
			defer b.budget.Close()
			for rowRange := range p.chunks.iterateRanges(p.nonEmptyPartitions[morsel]) {
				if err := b.appendRange(rowRange, size-b.rowCount); err != nil {
					return err
				}
			}
			return visit(b)
		}
	}}
}

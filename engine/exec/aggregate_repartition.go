package exec

import (
	"cmp"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/sql/vector"
)

// A hash table that outgrows the cache costs a cache miss per row, and must then be merged with the other workers'
// tables. So a worker that keeps finding new groups stops pre-aggregating and writes its remaining rows to an in-memory
// exchange (radix partitioning). Each of those rows is then aggregated once, in a table that fits the cache.

// localGroups is one worker's partial result of an aggregation.
type localGroups struct {
	table          *groupTable
	canRepartition bool
	// rowCount is the number of rows added to table. checkedRows and checkedGroups are the counts at the last
	// repartitioning check.
	rowCount, checkedRows, checkedGroups int
	// partitionWriter is nil until the worker switches to radix partitioning.
	partitionWriter *partitionWriter
	packedKeys      vector.Vector
}

func (l *localGroups) consumeBatch(updater *groupUpdater, f *batch.LazyBatch) error {
	a := l.table.aggregation
	if l.partitionWriter != nil {
		l.packedKeys = vector.Vector{Bits: vector.UnknownBits, Ints: updater.packKeys(f)}
		if a.mode == hashedGroups {
			f.SetColumn(a.hashSlot, &l.packedKeys)
		}
		return l.partitionWriter.writeBatch(f, 0, a.newPartitioner(exchangePartitions), l.packedKeys.Ints)
	}
	l.rowCount += f.Rows
	err := updater.consumeBatch(l.table, f)
	thresholds := a.ex.thresholds
	if groups := l.table.len(); groups >= l.checkedGroups+thresholds.RepartitionCheckGroups && l.canRepartition {
		// Estimates the total group count from the number of duplicate keys so far (birthday bound).
		estimatedGroups := max(groups, l.rowCount*groups/(2*(l.rowCount-groups)+1))
		if estimatedGroups > thresholds.RepartitionMinGroups &&
			l.rowCount-l.checkedRows < thresholds.RepartitionRowsPerGroup*(groups-l.checkedGroups) {
			l.partitionWriter = a.ex.newPartitionWriter(&a.inputs, a.counters)
		}
		l.checkedRows, l.checkedGroups = l.rowCount, groups
	}
	return err
}

// replayer is the per-worker state for adding repartitioned rows to a group table, in batches with their original
// layout.
type replayer struct {
	*groupUpdater
	w       *worker
	current *batch.LazyBatch
	pending *rowBuffer
}

func (a *aggregation) newReplayer(w *worker) *replayer {
	return &replayer{
		a.newGroupUpdater(w.scratch, a.listCallIndexes()), w, w.scratch.NewBatch(a.payload.source),
		a.ex.newRowBuffer(&a.inputs),
	}
}

func (r *replayer) replayPartition(t *groupTable, exchangedRows partitionedRows, partition int) error {
	for p := range exchangedRows.iterateRanges(partition) {
		for end := p.hi; p.lo < end; p.lo = p.hi {
			p.hi = min(end, p.lo+vector.BatchSize-r.pending.rowCount)
			err := r.pending.appendRange(p, 0)
			if err == nil && r.pending.rowCount == vector.BatchSize {
				err = r.flush(t)
			}
			if err != nil {
				return err
			}
		}
	}
	return r.flush(t)
}

func (r *replayer) flush(t *groupTable) error {
	if r.pending.rowCount == 0 {
		return nil
	}
	defer r.pending.clear()
	r.current.BeginRoot(0, r.pending.rowCount)
	for index, slot := range r.pending.slots {
		r.current.SetColumn(slot, &r.pending.vectors[index])
	}
	if t.mode != hashedGroups {
		return cmp.Or(r.consumeBatch(t, r.current), r.w.checkInterrupt())
	}
	return cmp.Or(r.consumeWithKeys(t, r.current, r.current.LoadColumn(t.hashSlot).Ints), r.w.checkInterrupt())
}

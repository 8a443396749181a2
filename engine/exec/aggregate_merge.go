package exec

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/vector"
)

// mergeLocalGroups combines the per-worker results in locals and returns a pipeline over all groups.
func (a *aggregation) mergeLocalGroups(locals []*localGroups) (*pipeline, error) {
	tables := make([]*groupTable, len(locals))
	total, largest, isRepartitioned := 0, 0, false
	for i, l := range locals {
		tables[i] = l.table
		total += l.table.len()
		largest = max(largest, l.table.len())
		isRepartitioned = isRepartitioned || l.partitionWriter != nil
	}
	// Partitioning moves the largest table's groups too, so it is faster only with enough workers. It requires group
	// keys.
	movedGroups := total - largest
	if isRepartitioned ||
		len(a.slots) > 0 && movedGroups > a.ex.thresholds.MaxSerialMergeGroups &&
			total/a.ex.workerCount() < movedGroups*3/4 {
		return a.buildPartitionedMerge(locals, total, isRepartitioned)
	}
	if len(tables) == 1 {
		return a.buildResultPipeline(tables[0]), nil
	}
	var merged *groupTable
	err := a.ex.runParallel(1, false, a.counters, func(w *worker, _ int) (err error) {
		merged, err = a.mergeTables(w, tables)
		return err
	})
	if err != nil {
		return nil, err
	}
	return a.buildResultPipeline(merged), nil
}

// mergeTables merges tables into the largest of them.
func (a *aggregation) mergeTables(w *worker, tables []*groupTable) (*groupTable, error) {
	if len(tables) == 0 {
		return a.newTable(), nil
	}
	slices.SortStableFunc(tables, func(a, b *groupTable) int { return b.len() - a.len() })
	m, sourceGroups := newMerger(w), w.scratch.NewSelectionVector()
	for _, t := range tables[1:] {
		err := forEachBatch(0, t.len(), func(first, rows int) error {
			kernel.FillSequence(sourceGroups[:rows], int32(first))
			return m.mergeGroups(tables[0], t, sourceGroups[:rows])
		})
		if err != nil {
			return nil, err
		}
	}
	return tables[0], nil
}

// merger holds one worker's buffers for merging groups between tables.
type merger struct {
	groupResolver
	w *worker
	// src and sourceGroups identify the groups being merged.
	src                    *groupTable
	sourceGroups, selected []int32
	packedKeys             []int64
	values                 *vector.Vector
}

func newMerger(w *worker) *merger {
	s := w.scratch
	return &merger{
		groupResolver: newGroupResolver(s), w: w, selected: s.NewSelectionVector(), packedKeys: s.NewInts(),
		values: s.NewVector(),
	}
}

// mergeGroups merges sourceGroups, at most one batch of the groups of src, into dst.
func (m *merger) mergeGroups(dst, src *groupTable, sourceGroups []int32) error {
	m.src, m.sourceGroups = src, sourceGroups
	packedKeys := m.packedKeys[:len(sourceGroups)]
	if len(src.slots) > 0 {
		kernel.WidenSelected(packedKeys, kernel.ViewInt64s(src.packedKeys()), 0, sourceGroups)
	}
	for i := 0; src.mode == hashedGroups && i < len(packedKeys); i++ {
		packedKeys[i] &^= collisionBits
	}
	targetGroups, err := m.resolveGroups(dst, packedKeys, m)
	for i := 0; i < len(dst.states) && err == nil; i++ {
		err = dst.states[i].Merge(src.states[i], sourceGroups, targetGroups)
	}
	return cmp.Or(err, dst.reserveStateMemory(), m.w.checkInterrupt())
}

func (m *merger) getKey(i int) *vector.Vector {
	m.values.Gather(&m.src.firstRows.vectors[m.src.keyIndexes[i]], m.sourceGroups)
	return m.values
}

func (m *merger) appendPayload(firstRows *rowBuffer, rows []int32) error {
	for i, row := range rows {
		m.selected[i] = m.sourceGroups[row]
	}
	return firstRows.appendVectors(len(rows), 0, func(index int) *vector.Vector {
		m.values.Gather(&m.src.firstRows.vectors[index], m.selected[:len(rows)])
		return m.values
	})
}

// partitioner maps keys to partitions for radix partitioning. count is a power of two.
type partitioner struct {
	count int
	mode  groupMode
	shift uint
}

func (a *aggregation) newPartitioner(targetCount int) partitioner {
	logCount := bits.Len(uint(min(max(2*a.ex.workerCount(), targetCount), exchangePartitions) - 1))
	p := partitioner{count: 1 << logCount, mode: a.mode, shift: 32}
	if p.mode == directGroups {
		p.shift = uint(max(bits.Len(uint(a.radix.Size()))-logCount, 0))
	}
	return p
}

// assignPartitions stores each key's partition in partitions. Direct keys are partitioned by range, so that partitions
// share one array without false sharing. Other keys use hash bits that the hash tables do not use for slot selection.
func (p partitioner) assignPartitions(partitions []uint8, packedKeys []int64) {
	partitions, mask := partitions[:len(packedKeys)], uint8(p.count-1)
	if p.mode == packedGroups {
		for i, key := range packedKeys {
			partitions[i] = uint8(keys.HashInt(key)>>24) & mask
		}
		return
	}
	for i, key := range packedKeys {
		partitions[i] = uint8(key>>(p.shift&63)) & mask
	}
}

// allocateSharedArray returns the direct array that the tables of all partitions share, or nil if they use none.
func (a *aggregation) allocateSharedArray(p partitioner) ([]int32, error) {
	if p.mode != directGroups || p.count == 1 {
		return nil, nil
	}
	return memory.AllocZeroed[int32](a.ex.budget, int(a.radix.Size()))
}

// partitionIndex lists positions ordered by partition. Partition i begins at starts[i].
type partitionIndex struct {
	positions []int32
	starts    []int32
}

func (p partitionIndex) getPositions(i int) []int32 { return p.positions[p.starts[i]:p.starts[i+1]] }

// sortByPartition is a stable counting sort of the indexes of partitions by their value. It stores them in positions.
func sortByPartition(positions []int32, partitions []uint8, count int) partitionIndex {
	var next [exchangePartitions]int32
	for _, partition := range partitions {
		next[partition]++
	}
	starts := make([]int32, count+1)
	for i := range count {
		starts[i+1], next[i] = starts[i]+next[i], starts[i]
	}
	for position, partition := range partitions {
		positions[next[partition]] = int32(position)
		next[partition]++
	}
	return partitionIndex{positions[:len(partitions)], starts}
}

// partitionGroups indexes the groups of t by partition. No group may be added afterwards.
func (t *groupTable) partitionGroups(p partitioner) (partitionIndex, error) {
	memory.FreeSlice(t.ex.budget, t.direct)
	t.hashTable.FreeSlots()
	partitions, err := memory.AllocUninitialized[uint8](t.ex.budget, t.len())
	if err != nil {
		return partitionIndex{}, err
	}
	positions, err := memory.AllocUninitialized[int32](t.ex.budget, t.len())
	if err != nil {
		return partitionIndex{}, err
	}
	p.assignPartitions(partitions, t.packedKeys())
	return sortByPartition(positions, partitions, p.count), nil
}

// buildPartitionedMerge returns a pipeline with one morsel per partition. A worker merges the partition's groups into a
// cache-sized table, emits them, and reuses the table.
func (a *aggregation) buildPartitionedMerge(
	locals []*localGroups, groups int, isRepartitioned bool,
) (*pipeline, error) {
	p := a.newPartitioner(groups / a.ex.thresholds.GroupsPerPartition)
	indexes := make([]partitionIndex, len(locals))
	if isRepartitioned {
		p = a.newPartitioner(exchangePartitions)
	}
	writers := make([]*partitionWriter, len(locals))
	err := a.ex.runParallel(len(locals), true, a.counters, func(_ *worker, i int) (err error) {
		if writers[i] = locals[i].partitionWriter; writers[i] != nil {
			if err := writers[i].flush(); err != nil {
				return err
			}
		}
		indexes[i], err = locals[i].table.partitionGroups(p)
		return err
	})
	if err != nil {
		return nil, err
	}
	exchangedRows, err := a.ex.finishExchange(writers, a.counters)
	if err != nil {
		return nil, err
	}
	direct, err := a.allocateSharedArray(p)
	layout, firstCall := a.buildResultLayout()
	start := func(w *worker, next consumer) producer {
		t, m := a.newTable(), newMerger(w)
		replayer := a.newReplayer(w)
		emitGroups := a.newGroupEmitter(w, layout, firstCall, next)
		t.direct = direct
		return func(partition int) error {
			t.clear()
			for i, l := range locals {
				for sourceGroups := range slices.Chunk(indexes[i].getPositions(partition), vector.BatchSize) {
					if err := m.mergeGroups(t, l.table, sourceGroups); err != nil {
						return err
					}
				}
			}
			if err := replayer.replayPartition(t, exchangedRows, partition); err != nil {
				return err
			}
			return emitGroups(t, 0, t.len())
		}
	}
	return &pipeline{layout: layout, phases: []phase{{morselCount: p.count, isEager: true, start: start}}}, err
}

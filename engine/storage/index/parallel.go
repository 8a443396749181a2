package index

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/vector"
)

// In a parallel build, each worker owns one partition: a range of the table's positions. It reads all keys in row order
// and inserts those of its partition. So the chains equal those of a serial build, and inserts take no locks.
const (
	rowsPerWorker      = 1 << 17
	positionsPerWorker = 1 << 12
	// Each worker reads all keys that zone maps do not exclude, so more workers give little speedup.
	maxWorkers = 8
)

// chooseWorkerCount returns the number of workers, at most workerCount, that should insert the rows of src.
func (t *Table) chooseWorkerCount(src keySource, workerCount int) int {
	if t.isPublished || t.encoder.internedKeys != nil {
		return 1
	}
	return min(workerCount, maxWorkers, src.rowCount/rowsPerWorker, t.countPositions()/positionsPerWorker)
}

func (t *Table) countPositions() int { return len(t.heads) + len(t.slots) }

// partition is one worker's range of the table: the positions in [lo, hi).
type partition struct {
	insertBatch
	lo, hi    int
	usedCount int
	// overflowRows are the rows whose linear probe passed hi. All later rows with the same key overflow too.
	overflowRows  []overflowRow
	localRows     [vector.BatchSize + 1]int32
	homePositions [vector.BatchSize]int
}

type overflowRow struct {
	word int64
	row  int
}

// insertInParallel is insertRows for an empty, unpublished table.
func (t *Table) insertInParallel(ctx context.Context, src keySource, workerCount int) (bool, error) {
	partitions, succeeded := make([]partition, workerCount), make([]bool, workerCount)
	var group errgroup.Group
	for i := range partitions {
		s := &partitions[i]
		s.insertBatch = insertBatch{Table: t, src: src}
		s.lo, s.hi = t.countPositions()*i/workerCount, t.countPositions()*(i+1)/workerCount
		group.Go(func() (err error) {
			defer func() {
				if cause := recover(); cause != nil {
					err = pgerr.NewInternal("building an index failed unexpectedly: %v", cause)
				}
			}()
			succeeded[i], err = s.insertPartitionRows(ctx, src)
			return err
		})
	}
	err := group.Wait()
	for i := range partitions {
		t.usedCount += partitions[i].usedCount
	}
	if err != nil || slices.Contains(succeeded, false) {
		return false, err
	}
	for i := range partitions {
		for _, s := range partitions[i].overflowRows {
			if b := (insertBatch{Table: t, words: []int64{s.word}, first: s.row,
				src: src}); b.fillSlots() == 0 {
				return false, b.err
			}
		}
	}
	t.rowCount.Store(int64(src.rowCount))
	return true, nil
}

func (s *partition) insertPartitionRows(ctx context.Context, src keySource) (bool, error) {
	scratch := scratchPool.Get()
	defer scratchPool.Put(scratch)
	for first, n := range src.columns[0].ScanBatches(0) {
		s.first = first
		if ctx.Err() != nil {
			return false, context.Cause(ctx)
		}
		if s.canSkipBatch(src) {
			continue
		}
		keys := scratch.readKeys(src, first, n)
		s.words, s.nulls = s.encoder.encodeWords(keys, n, scratch), scratch.mergeNullMasks(keys)
		localRows := s.selectLocalRows()
		if s.layout == arrayLayout && !s.insertIntoArray(localRows) ||
			s.layout == hashLayout && !s.insertIntoSlots(localRows) {
			return false, s.err
		}
	}
	return true, nil
}

// canSkipBatch reports whether the zone map shows that the current batch has no key of the partition.
func (s *partition) canSkipBatch(src keySource) bool {
	if s.layout != arrayLayout || len(src.columns) > 1 {
		return false
	}
	chunk := src.columns[0].Chunks[s.first>>column.SegmentBits]
	return chunk.Max < s.base+int64(s.lo) || chunk.Min >= s.base+int64(s.hi)
}

// selectLocalRows computes the home position of each word, and returns the batch indexes that belong to the partition.
func (s *partition) selectLocalRows() []int32 {
	homes := s.homePositions[:len(s.words)]
	for i, word := range s.words {
		if s.layout == arrayLayout {
			homes[i] = int(word - s.base)
		} else {
			homes[i] = s.computeHomeSlot(word)
		}
	}
	for i, null := range s.nulls {
		if null {
			homes[i] = -1
		}
	}
	n, lo, span := 0, s.lo, uint(s.hi-s.lo)
	for i, home := range homes {
		s.localRows[n] = int32(i)
		n += int(kernel.BoolToBit(uint(home-lo) < span))
	}
	return s.localRows[:n]
}

func (s *partition) insertIntoArray(localRows []int32) bool {
	heads := s.heads
	for _, i := range localRows {
		head, row := &heads[s.homePositions[i]], s.first+int(i)
		if *head != 0 && !s.linkRow(row, *head) {
			return false
		}
		*head = uint32(row + 1)
	}
	return true
}

func (s *partition) insertIntoSlots(localRows []int32) bool {
	slots := s.slots[:s.hi]
	for block := range slices.Chunk(localRows, probeBlockSize) {
		for _, i := range block {
			s.prefetchSlot(s.homePositions[i])
		}
		for _, i := range block {
			word, position, row := s.words[i], s.homePositions[i], s.first+int(i)
			for position < len(slots) && slots[position].head != 0 && !slots[position].hasWord(word) {
				position++
			}
			switch {
			case position == len(slots):
				s.overflowRows = append(s.overflowRows, overflowRow{word, row})
				continue
			case slots[position].head != 0:
				if !s.linkRow(row, slots[position].head) {
					return false
				}
			case isOverloaded(s.usedCount, s.hi-s.lo):
				return false
			default:
				s.usedCount++
			}
			slots[position] = slot{uint32(word), uint32(word >> 32), uint32(row + 1)}
		}
	}
	return true
}

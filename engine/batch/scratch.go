package batch

import (
	"sync"

	"github.com/coppicedb/coppice/sql/pool"
	"github.com/coppicedb/coppice/sql/vector"
)

// Mask has a bit for each row of a batch.
type Mask [vector.BatchSize / 64]uint64

// Scratch allocates one worker's buffers for one pipeline. The buffers are valid until Release, and are reused across
// queries.
type Scratch struct {
	pool.Stamp
	vectors    freeList[vector.Vector]
	batches    freeList[LazyBatch]
	selections freeList[selectionBuffer]
	ints       freeList[[vector.BatchSize]int64]

	ids       []int64
	positions []int32

	isRetained bool
	// clearers and vectorLists are recorded only if isRetained is set.
	clearers    []Clearer
	vectorLists [][]*vector.Vector
}

type selectionBuffer [vector.BatchSize + 64]int32

// selectionPool has the buffers of discarded retained scratches.
var selectionPool = sync.Pool{New: func() any { return new(selectionBuffer) }}

// Clearer is the state of an operator or expression that references the data of one execution.
type Clearer interface {
	// Clear drops those references.
	Clear()
}

// freeList allocates objects, and reuses them after usedCount is reset.
type freeList[T any] struct {
	items     []*T
	usedCount int
}

func (s *freeList[T]) allocate() *T {
	if s.usedCount == len(s.items) {
		s.items = append(s.items, new(T))
	}
	s.usedCount++
	return s.items[s.usedCount-1]
}

var scratchPool pool.Pool[Scratch, *Scratch]

// NewScratch returns a Scratch, which the caller releases.
func NewScratch() *Scratch { return scratchPool.Get() }

// Release invalidates all buffers allocated from s, and returns s to the pool.
func (s *Scratch) Release() {
	s.vectors.usedCount, s.batches.usedCount, s.selections.usedCount, s.ints.usedCount = 0, 0, 0, 0
	scratchPool.Put(s)
}

// NewRetainedScratch returns a Scratch for operators that are kept between executions. The caller clears it after each
// execution, and never releases it.
func NewRetainedScratch() *Scratch { return &Scratch{isRetained: true} }

// Discard lets other scratches reuse the largest buffers of a retained scratch, which must not be used afterwards.
func (s *Scratch) Discard() {
	for _, buffer := range s.selections.items {
		selectionPool.Put(buffer)
	}
	s.selections = freeList[selectionBuffer]{}
}

// Clear drops every reference to strings, dictionaries and other vectors, which may belong to a table. Vectors that
// had one become empty, and batches must be initialized again.
func (s *Scratch) Clear() {
	for _, v := range s.vectors.items {
		if cap(v.Strs) > 0 || v.Dict != nil {
			v.Reset(vector.Int, 0)
			clear(v.Strs[:cap(v.Strs)])
			*v.Arena() = vector.Arena{}
		}
	}
	for _, b := range s.batches.items {
		clear(b.loaded)
		clear(b.views)
	}
	for _, list := range s.vectorLists {
		clear(list)
	}
	for _, c := range s.clearers {
		c.Clear()
	}
}

// AddClearer makes [Scratch.Clear] call c.
func (s *Scratch) AddClearer(c Clearer) {
	if s.isRetained {
		s.clearers = append(s.clearers, c)
	}
}

// NewVectorList returns a slice of n vector pointers, which [Scratch.Clear] sets to nil.
func (s *Scratch) NewVectorList(n int) []*vector.Vector {
	list := make([]*vector.Vector, n)
	if s.isRetained {
		s.vectorLists = append(s.vectorLists, list)
	}
	return list
}

// NewVector returns a vector, which the caller must Reset before use.
func (s *Scratch) NewVector() *vector.Vector { return s.vectors.allocate() }

// NewSelectionVector returns a buffer for one batch of positions, plus the padding that kernel.ExtractPositions may
// overwrite.
func (s *Scratch) NewSelectionVector() []int32 {
	if list := &s.selections; list.usedCount == len(list.items) {
		list.items = append(list.items, selectionPool.Get().(*selectionBuffer))
	}
	return s.selections.allocate()[:]
}

// NewInts returns a buffer for one batch of integers.
func (s *Scratch) NewInts() []int64 { return s.ints.allocate()[:] }

// NewBatch returns a batch with layout, which the caller must initialize with BeginRoot, FillRoot or SelectRows.
func (s *Scratch) NewBatch(layout *Layout) *LazyBatch {
	b := s.batches.allocate()
	b.layout, b.scratch = layout, s
	clear(b.outputVectors)
	return b
}

func (s *Scratch) getRowIDBuffer(n int) []int64 {
	s.ids = vector.ResizeSlice(s.ids, n)
	return s.ids
}

func (s *Scratch) getPositionBuffer(n int) []int32 {
	s.positions = vector.ResizeSlice(s.positions, n)
	return s.positions
}

// Package index maps a key to the newest row that has it, and each row to the next older row with the same key. The
// same structure implements unique keys, declared indexes and join indexes.
//
// An index covers all stored rows and is independent of MVCC: the caller skips invisible rows. Rows with a NULL in the
// key are not indexed. Probes are lock-free, even while the index is being extended.
//
// A keyEncoder maps each key to one integer, its key word, and a [Table] maps key words to rows. Start with [Index].
package index

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/sql/pool"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Part is one column of a key.
type Part struct {
	Kind column.Kind
	Type types.T
}

// isDirect reports whether two values of the part are equal if and only if their stored numbers are equal.
func (p Part) isDirect() bool {
	return p.Type.HasLayoutOrder() &&
		(p.Kind == column.KindInt || p.Kind == column.KindFloat || p.Kind == column.KindText)
}

// Account tracks the memory of an index.
type Account interface {
	// CheckCapacity fails if allocating bytes more would exceed the memory limit.
	CheckCapacity(bytes int64) error
	// SetSize records the current size of the index in bytes.
	SetSize(bytes int64)
}

// Index is built on first use, and extended when a caller requires newer rows. Each caller passes its version of the
// key columns. All versions must have the same key at the same position.
type Index struct {
	parts   []Part
	account Account
	table   atomic.Pointer[Table]

	// buildLock serializes builds. Unlike a mutex, it allows a cancellable wait.
	buildLock    *semaphore.Weighted
	sortedPrefix sortedPrefix
	// encodedText has a dictionary-encoded copy of each text part whose column is not.
	encodedText []*column.Values
}

// New returns an unbuilt index on parts.
func New(parts []Part, account Account) *Index {
	return &Index{parts: parts, account: account, buildLock: semaphore.NewWeighted(1)}
}

// IsBuilt reports whether the index has a table.
func (x *Index) IsBuilt() bool { return x.table.Load() != nil }

// FindTable returns the table if it covers the positions up to end, and otherwise nil.
func (x *Index) FindTable(end int) *Table {
	if t := x.table.Load(); t != nil && t.RowCount() >= end {
		return t
	}
	return nil
}

// Size returns the size of the table in bytes.
func (x *Index) Size() int64 {
	if t := x.table.Load(); t != nil {
		return t.computeSize()
	}
	return 0
}

// EnsureTable returns a table that covers at least the rows of columns. Up to workerCount goroutines build a new table.
func (x *Index) EnsureTable(ctx context.Context, columns []*column.Column, workerCount int) (*Table, error) {
	rowCount := columns[0].End()
	if t := x.table.Load(); t != nil && t.RowCount() >= rowCount {
		return t, nil
	}
	if x.buildLock.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	defer x.buildLock.Release(1)
	t := x.table.Load()
	if t != nil && t.RowCount() >= rowCount {
		return t, nil
	}
	src, err := x.encodeSource(ctx, columns)
	if err != nil {
		return nil, err
	}
	if t, err = x.extendTable(ctx, t, src, workerCount); err != nil {
		return nil, err
	}
	t.isPublished = true
	t.copiedSize.Store(src.copiedSize)
	x.table.Store(t)
	x.updateAccounting()
	return t, nil
}

// BuildPrefixChain returns the chain of the rows of columns, which are a prefix of the key columns. It does not retain
// the table that it builds.
func (x *Index) BuildPrefixChain(ctx context.Context, columns []*column.Column, workerCount int) (*Chain, error) {
	x = New(x.parts, temporaryAccount{x.account})
	src, err := x.encodeSource(ctx, columns)
	if err != nil {
		return nil, err
	}
	t, err := x.extendTable(ctx, nil, src, workerCount)
	if err != nil {
		return nil, err
	}
	return t.Chain(), nil
}

// extendTable inserts the rows of src into t, which may be nil, and returns it. If t overflows, it returns a larger
// table.
func (x *Index) extendTable(ctx context.Context, t *Table, src keySource, workerCount int) (_ *Table, err error) {
	for {
		if t != nil && t.encoder.canEncode(src) {
			if added, err := t.insertRows(ctx, src, workerCount); added || err != nil {
				return t, err
			}
		}
		if t, err = x.newTable(src, t); err != nil {
			return nil, err
		}
	}
}

func (x *Index) updateAccounting() {
	x.account.SetSize(x.Size())
}

// temporaryAccount checks the capacity of an account without changing its size.
type temporaryAccount struct{ Account }

// SetSize implements Account.
func (temporaryAccount) SetSize(int64) {}

// Evict drops the table, unless a build is in progress, and returns the freed bytes.
func (x *Index) Evict() int64 {
	if !x.buildLock.TryAcquire(1) {
		return 0
	}
	defer x.buildLock.Release(1)
	x.encodedText = nil
	t := x.table.Swap(nil)
	if t == nil {
		return 0
	}
	x.updateAccounting()
	return t.computeSize()
}

// keySource is one version of the key columns, whose last position is rowCount-1.
type keySource struct {
	columns  []*column.Column
	rowCount int
	// copiedSize is the size in bytes of the columns that are the index's own copies.
	copiedSize int64
}

// countRows returns the number of rows, without gaps.
func (src keySource) countRows() int { return src.columns[0].Summary().RowCount }

// encodeSource returns columns with all direct text parts dictionary-encoded. The caller holds buildLock.
func (x *Index) encodeSource(ctx context.Context, columns []*column.Column) (keySource, error) {
	src := keySource{columns: slices.Clone(columns), rowCount: columns[0].End()}
	for i, c := range columns {
		if !x.parts[i].isDirect() || x.parts[i].Kind != column.KindText || c.Summary().Dict != nil {
			continue
		}
		x.encodedText = vector.ExtendSlice(x.encodedText, len(columns))
		encoded, err := x.extendEncodedText(ctx, x.encodedText[i], c)
		if err != nil {
			return src, err
		}
		x.encodedText[i], src.columns[i] = encoded, encoded.GetColumn(c.Type)
		src.copiedSize += encoded.Size()
	}
	return src, nil
}

// extendEncodedText appends to encoded, which may be nil, the rows of c that it lacks.
func (x *Index) extendEncodedText(
	ctx context.Context, encoded *column.Values, c *column.Column,
) (*column.Values, error) {
	b := column.NewBuilder(column.KindText, nil)
	if encoded != nil && encoded.End() <= c.End() {
		b = encoded.NewBuilder()
	}
	var values vector.Vector
	initialSize := b.DictionarySize()
	for first, n := range c.ScanBatches(b.NextPosition()) {
		if first > b.NextPosition() {
			b.StartSegment()
		}
		c.Read(first, n, &values)
		err := cmp.Or(context.Cause(ctx), x.account.CheckCapacity(b.DictionarySize()-initialSize))
		if err == nil {
			err = b.Append(&values)
		}
		if err != nil {
			return nil, err
		}
	}
	return b.Build(), nil
}

// scratch contains the reusable buffers of one build or probe.
type scratch struct {
	pool.Stamp
	storedKeys []*vector.Vector
	flat       []vector.Vector
	words      []int64
	positions  []int32
	numbers    []int64
	encoded    []byte
	strings    []string
	nulls      []bool
}

var scratchPool pool.Pool[scratch, *scratch]

// readKeys returns the keys of the n rows from position first on.
func (s *scratch) readKeys(src keySource, first, n int) []*vector.Vector {
	for len(s.storedKeys) < len(src.columns) {
		s.storedKeys = append(s.storedKeys, new(vector.Vector))
	}
	for i, col := range src.columns {
		col.Read(first, n, s.storedKeys[i])
	}
	return s.storedKeys[:len(src.columns)]
}

// mergeNullMasks returns a mask of the rows in which any of keys is NULL, or nil if no key has a NULL mask.
func (s *scratch) mergeNullMasks(keys []*vector.Vector) []bool {
	var mask []bool
	for _, key := range keys {
		switch {
		case key.Nulls == nil:
		case mask == nil:
			s.nulls = append(s.nulls[:0], key.Nulls...)
			mask = s.nulls
		default:
			for i, null := range key.Nulls {
				mask[i] = mask[i] || null
			}
		}
	}
	return mask
}

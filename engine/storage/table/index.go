package table

import (
	"context"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/accounting"
	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/engine/storage/index"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/vector"
)

// IndexBuildContext is the cancellation context and the parallelism for building an index or validating a constraint.
type IndexBuildContext struct {
	Context     context.Context
	WorkerCount int
}

// CheckCancellation returns the cause if the context is cancelled, and otherwise nil.
func (b IndexBuildContext) CheckCancellation() error {
	if b.Context.Err() != nil {
		return context.Cause(b.Context)
	}
	return nil
}

// layout is an assignment of positions to rows, which only appends extend. It owns the structures that store positions.
type layout struct {
	id uint64

	mu              sync.Mutex
	indexes         atomic.Pointer[[]*layoutIndex]
	inclusionCaches []*inclusionDependencyCache
}

func newLayout() *layout { return &layout{id: lastID.Add(1)} }

// layoutIndex is an index on the given generations of columns.
type layoutIndex struct {
	columns     []ColumnID
	generations []uint64
	account     indexAccount

	// Index is a hash or array index, with its cached uniqueness validation. It is nil if secondary is set.
	*index.Index
	uniqueness uniquenessCache

	// secondary is the data structure of the declared index id.
	secondary SecondaryIndex
	id        SecondaryIndexID
}

// indexAccount implements index.Account.
type indexAccount struct {
	ledger   *accounting.Ledger
	account  accounting.LazyAccount
	size     atomic.Int64
	isExempt atomic.Bool
}

// CheckCapacity implements index.Account.
func (a *indexAccount) CheckCapacity(bytes int64) error { return a.ledger.CheckCapacity(bytes, 0) }

// SetSize implements index.Account.
func (a *indexAccount) SetSize(bytes int64) {
	if a.size.Swap(bytes) != bytes && !a.isExempt.Load() {
		a.account.SetSize(a.ledger, bytes)
	}
}

func (l *layout) computeIndexSize() (size int64) {
	for _, x := range l.listIndexes() {
		size += x.account.size.Load()
	}
	return size
}

// setExempt stops or resumes charging the indexes of l, which may be nil.
func (l *layout) setExempt(isExempt bool) {
	if l == nil {
		return
	}
	for _, x := range l.listIndexes() {
		a, bytes := &x.account, x.account.size.Load()
		if a.isExempt.Store(isExempt); isExempt {
			bytes = 0
		}
		a.account.SetSize(a.ledger, bytes)
	}
}

func (l *layout) listIndexes() []*layoutIndex {
	if list := l.indexes.Load(); list != nil {
		return *list
	}
	return nil
}

// removeIndexes removes the indexes that satisfy isObsolete.
func (l *layout) removeIndexes(isObsolete func(*layoutIndex) bool) {
	if slices.ContainsFunc(l.listIndexes(), isObsolete) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.indexes.Store(new(slices.DeleteFunc(slices.Clone(l.listIndexes()), isObsolete)))
	}
}

// dropOutdatedIndexes removes the indexes on values that latest has updated in place.
func (l *layout) dropOutdatedIndexes(latest *Version) {
	l.removeIndexes(func(x *layoutIndex) bool { return !latest.columns.hasGenerations(x.columns, x.generations) })
}

// findIndex returns the secondary index id or, if id is zero, the hash index on columns. It returns nil if there is
// none for the values of v.
func (v *Version) findIndex(id SecondaryIndexID, columns []ColumnID) *layoutIndex {
	for _, x := range v.layout.listIndexes() {
		if x.id == id && slices.Equal(x.columns, columns) && v.columns.hasGenerations(columns, x.generations) {
			return x
		}
	}
	return nil
}

// maxIndexGenerations limits the copies of one index for snapshots that see different values.
const maxIndexGenerations = 3

// addIndex adds the index that findIndex would return, unless another caller has. initialize completes a new one.
func (v *Version) addIndex(id SecondaryIndexID, columns []ColumnID, initialize func(*layoutIndex)) *layoutIndex {
	l := v.layout
	l.mu.Lock()
	defer l.mu.Unlock()
	if existing := v.findIndex(id, columns); existing != nil {
		return existing
	}
	x := &layoutIndex{id: id, columns: slices.Clone(columns), generations: v.columns.listGenerations(columns)}
	x.account.ledger = v.heap.ledger
	initialize(x)
	list, copyCount := []*layoutIndex{x}, 1
	for _, other := range l.listIndexes() {
		if other.id.OID == id.OID && slices.Equal(other.columns, columns) {
			if copyCount++; copyCount > maxIndexGenerations {
				continue
			}
		}
		list = append(list, other)
	}
	l.indexes.Store(&list)
	return x
}

// ensureIndex returns the hash index on columns of t, in that order. If it does not exist, it is created empty. v has
// no append buffer.
func (v *Version) ensureIndex(t *catalog.Table, columns []ColumnID) *layoutIndex {
	if x := v.findIndex(SecondaryIndexID{}, columns); x != nil {
		return x
	}
	var oid catalog.OID
	if declared := findDeclaration(t, columns); declared != nil {
		oid = declared.OID
	}
	v.heap.markIndexed(columns, oid)
	return v.addIndex(SecondaryIndexID{}, columns, func(x *layoutIndex) {
		parts := make([]index.Part, len(columns))
		for i, id := range columns {
			parts[i] = index.Part{Kind: v.columns.get(id).Kind(), Type: getColumnType(t, id)}
		}
		x.Index = index.New(parts, &x.account)
	})
}

// listColumns returns the columns ids of v, which has no append buffer.
func (v *Version) listColumns(t *catalog.Table, ids []ColumnID) []*column.Column {
	columns := make([]*column.Column, len(ids))
	for i, id := range ids {
		columns[i] = v.columns.get(id).GetColumn(getColumnType(t, id))
	}
	return columns
}

// ensureTable returns the table of x, extended to the rows of v.
func (v *Version) ensureTable(build IndexBuildContext, t *catalog.Table, x *layoutIndex) (*index.Table, error) {
	if indexTable := x.FindTable(v.rowCount); indexTable != nil {
		return indexTable, nil
	}
	return x.EnsureTable(build.Context, v.listColumns(t, x.columns), build.WorkerCount)
}

// HasKeyIndex reports whether the index of the unique key has been built for the layout of v.
func (v *Version) HasKeyIndex(key *catalog.Index) bool {
	x := v.findIndex(SecondaryIndexID{}, ListKeyColumns(key))
	return x != nil && x.IsBuilt()
}

// MayRepeatKeys reports whether two rows of v, dead ones included, may have the same value of key. It builds no table
// if the rows are in ascending key order.
func (v *Version) MayRepeatKeys(build IndexBuildContext, t *catalog.Table, key *catalog.Index) (bool, error) {
	if v.storedRowCount < 2 {
		return false, nil
	}
	x := v.ensureIndex(t, ListKeyColumns(key))
	if !x.IsBuilt() && x.IsAscending(build.Context, v.listColumns(t, x.columns)) {
		return false, nil
	}
	indexTable, err := v.ensureTable(build, t, x)
	return err == nil && indexTable.Chain() != nil, err
}

// MayContainKeys reports whether the zone maps allow a row of v, which may be nil, with one of keys as its value of
// key.
func (v *Version) MayContainKeys(t *catalog.Table, key *catalog.Index, keys []*vector.Vector) bool {
	if v == nil || v.visibleCount == 0 {
		return false
	}
	id := ListKeyColumns(key)[0]
	return keys[0].Encoding != vector.Int || !getColumnType(t, id).HasLayoutOrder() ||
		v.columns.get(id).MayOverlap(kernel.FindBounds(keys[0].Ints))
}

// ScanKeyMatches returns a sequence of the visible rows of v whose value of key is one of keys, as the index in keys
// and the row id. It returns nil if MayContainKeys is false.
func (v *Version) ScanKeyMatches(
	build IndexBuildContext, t *catalog.Table, key *catalog.Index, keys []*vector.Vector,
) (iter.Seq2[int, int64], error) {
	if !v.MayContainKeys(t, key, keys) {
		return nil, nil
	}
	indexTable, err := v.ensureTable(build, t, v.ensureIndex(t, ListKeyColumns(key)))
	if err != nil {
		return nil, err
	}
	heads := make([]int64, keys[0].Len())
	indexTable.FindHeads(keys, v.rowCount, heads)
	return func(yield func(int, int64) bool) {
		chain := indexTable.Chain()
		for i, row := range heads {
			for ; row >= 0; row = chain.GetOlderRow(row) {
				if v.containsRow(row) && !yield(i, v.columns.getRowIDs().GetInt(row)) {
					return
				}
			}
		}
	}, nil
}

// copyIndexes gives v, the result of plan, the indexes of the plan's source, as far as memory allows. That avoids a
// delay for their next user, who otherwise builds them. t may be nil.
func (v *Version) copyIndexes(ctx context.Context, t *catalog.Table, plan *segmentPlan) {
	for _, old := range plan.source.layout.listIndexes() {
		switch {
		case t == nil || plan.source.findIndex(old.id, old.columns) != old,
			old.account.size.Load() > v.heap.ledger.ComputeSpareBytes(column.MergeLimitPercent):
		case old.secondary != nil && hasIndex(t, old.id.OID):
			v.addIndex(old.id, old.columns, func(x *layoutIndex) {
				x.secondary, _ = old.secondary.Relocate(ctx, plan.remapRow, plan.source.rowCount,
					v.rowCount, &x.account)
			})
		case old.secondary == nil && old.IsBuilt():
			_, _ = v.ensureTable(IndexBuildContext{ctx, 1}, t, v.ensureIndex(t, old.columns))
		}
	}
	v.layout.removeIndexes(func(x *layoutIndex) bool { return x.Index == nil && x.secondary == nil })
}

// EvictIndexes frees indexes until it has freed requiredBytes, and returns the freed bytes. It retains the indexes that
// enforce the unique keys of t, which may be nil, and its other declared indexes if keepDeclared is true.
func (v *Version) EvictIndexes(t *catalog.Table, requiredBytes int64, keepDeclared bool) (freedBytes int64) {
	for _, x := range v.layout.listIndexes() {
		declared := findDeclaration(t, x.columns)
		switch {
		case freedBytes >= requiredBytes:
		case x.secondary == nil && (declared == nil || !declared.Unique && !keepDeclared):
			freedBytes += x.Evict()
		case x.secondary != nil && (!keepDeclared || !hasIndex(t, x.id.OID)):
			freedBytes += x.account.size.Load()
			v.layout.removeIndexes(func(other *layoutIndex) bool { return other == x })
		}
	}
	return freedBytes
}

// findDeclaration returns an index that t, which may be nil, declares on exactly columns, or nil. It prefers a unique
// one.
func findDeclaration(t *catalog.Table, columns []ColumnID) (declared *catalog.Index) {
	for i := 0; t != nil && i < len(t.Indexes); i++ {
		if x := t.Indexes[i]; slices.Equal(ListKeyColumns(x), columns) && (declared == nil || x.Unique) {
			declared = x
		}
	}
	return declared
}

package transaction

import (
	"hash/maphash"
	"slices"
	"sync"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// A serializable transaction records each read as a predicate, which read_validation.go tests at commit. A predicate
// may select more rows than the read did. So a read set that reaches a limit drops conditions, down to none, which
// selects the whole table.
const (
	maxReadSetBytes    = 4 << 20
	maxFiltersPerTable = 64
	// keyEntryBytes is the approximate size of one entry of ReadPredicate.keys.
	keyEntryBytes = 32
)

// RowFilter is a condition on the columns of one table. Its result depends only on the row.
type RowFilter interface {
	// MatchesAny reports whether the condition is true, or cannot be evaluated, for one of rows.
	MatchesAny(snapshot *table.Snapshot, rows []int64) bool
	// Size returns the approximate number of bytes that the condition retains.
	Size() int
}

// ReadPredicate selects the rows that have one of a set of keys and pass a filter. It is safe for concurrent use.
type ReadPredicate struct {
	set   *readSet
	table *tableReads
	// columns are the key columns, or nil if the predicate accepts any key. keys has the hashes of the keys.
	columns []table.ColumnID
	keys    map[uint64]struct{}
	// filter may be nil.
	filter RowFilter
}

// ForbiddenChange is a kind of change to the values of some columns that may falsify a property of a table.
type ForbiddenChange uint8

// The forbidden changes. A value is added or removed if the number of rows that have it rises or falls.
const (
	AddedValue ForbiddenChange = iota
	RemovedValue
	AddedNull
)

// columnDependency is a dependency on the multiset of the values of columns.
type columnDependency struct {
	columns   []table.ColumnID
	forbidden ForbiddenChange
}

// tableReads has the reads of one table, all under one definition unless isWhole is true.
type tableReads struct {
	definition   *catalog.Table
	isWhole      bool
	predicates   []*ReadPredicate
	filterCount  int
	dependencies []columnDependency
}

// readSet has the reads of a serializable transaction. A nil readSet records nothing.
type readSet struct {
	mu        sync.Mutex
	tables    map[catalog.OID]*tableReads
	byteCount int
	keyBuffer []byte
}

// serializableState is the state of a serializable transaction.
type serializableState struct {
	reads readSet
	// checks has the keys that constraint checks have looked up. Locks keep the result of such a check true until the
	// commit, so it needs validation only if hasRolledBack: a rollback releases locks, and follows any failed check.
	checks        readSet
	hasRolledBack bool
	// validated is the latest state that is known to agree with the reads, or nil for the transaction snapshot.
	validated *databaseSnapshot
	// hasFailed is true once a validation has failed.
	hasFailed bool
}

// getTableReads returns the entry for t. The caller holds r.mu.
func (r *readSet) getTableReads(t *catalog.Table) *tableReads {
	reads := r.tables[t.OID]
	if reads == nil {
		if r.tables == nil {
			r.tables = map[catalog.OID]*tableReads{}
		}
		reads = &tableReads{definition: t}
		r.tables[t.OID] = reads
	}
	reads.isWhole = reads.isWhole || reads.definition != t
	return reads
}

// addPredicate records a read of t, and returns its predicate, or nil if the whole table has been read.
func (r *readSet) addPredicate(t *catalog.Table, columns []table.ColumnID, filter RowFilter) *ReadPredicate {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	reads := r.getTableReads(t)
	if filter != nil && (reads.filterCount == maxFiltersPerTable || r.byteCount+filter.Size() > maxReadSetBytes) {
		filter = nil
	}
	if reads.isWhole = reads.isWhole || len(columns) == 0 && filter == nil; reads.isWhole {
		return nil
	}
	if filter != nil {
		reads.filterCount++
		r.byteCount += filter.Size()
	} else if index := slices.IndexFunc(reads.predicates, func(p *ReadPredicate) bool {
		return p.filter == nil && slices.Equal(p.columns, columns)
	}); index >= 0 {
		return reads.predicates[index]
	}
	p := &ReadPredicate{set: r, table: reads, columns: columns, filter: filter}
	reads.predicates = append(reads.predicates, p)
	return p
}

// AddKeys adds the rows of keys, which has a vector for each key column, to the predicate. It omits keys with a NULL.
// It does nothing if p is nil.
func (p *ReadPredicate) AddKeys(keys []*vector.Vector) {
	if p == nil {
		return
	}
	r := p.set
	r.mu.Lock()
	defer r.mu.Unlock()
	if p.columns == nil || p.table.isWhole {
		return
	}
	if p.keys == nil {
		p.keys = map[uint64]struct{}{}
	}
	for row := range keys[0].Len() {
		key, hasNull := encodeKey(r.keyBuffer[:0], p.table.definition, p.columns, keys, row)
		r.keyBuffer = key
		if _, isListed := p.keys[hashKey(key)]; isListed || hasNull {
			continue
		}
		if r.byteCount+keyEntryBytes > maxReadSetBytes {
			p.dropKeys()
			return
		}
		p.keys[hashKey(key)] = struct{}{}
		r.byteCount += keyEntryBytes
	}
}

// AcceptAllKeys makes the predicate select the rows with any key. It does nothing if p is nil.
func (p *ReadPredicate) AcceptAllKeys() {
	if p != nil {
		p.set.mu.Lock()
		defer p.set.mu.Unlock()
		p.dropKeys()
	}
}

func (p *ReadPredicate) dropKeys() {
	p.set.byteCount -= len(p.keys) * keyEntryBytes
	p.columns, p.keys, p.table.isWhole = nil, nil, p.table.isWhole || p.filter == nil
}

var keySeed = maphash.MakeSeed()

func hashKey(key []byte) uint64 { return maphash.Bytes(keySeed, key) }

// encodeKey appends to dst the normalised key of one row of values, which has a vector for each of columns of t.
func encodeKey(
	dst []byte, t *catalog.Table, columns []table.ColumnID, values []*vector.Vector, row int,
) (key []byte, hasNull bool) {
	for i, id := range columns {
		if values[i].IsNull(row) {
			dst, hasNull = append(dst, 0), true
			continue
		}
		columnType := types.Text // the type of a computed key
		if id >= 0 {
			columnType = t.Columns[id].Type
		}
		dst = columnType.AppendKey(append(dst, 1), values[i].GetValue(row))
	}
	return dst, hasNull
}

// TracksReads reports whether the snapshot, which may be nil, belongs to a serializable transaction.
func (s *Snapshot) TracksReads() bool { return s != nil && s.reads != nil }

// RecordRead records a read of the rows of t that pass filter, unless it is nil, and that have in attrs one of the keys
// that the caller adds to the result, unless attrs is nil. The result may be nil.
func (s *Snapshot) RecordRead(t *catalog.Table, attrs []catalog.Attr, filter RowFilter) *ReadPredicate {
	return s.reads.addPredicate(t, attrs, filter)
}

// RecordColumnDependency records that a result depends on a property of the columns attrs of t, which only a forbidden
// change can falsify. The snapshot must track reads.
func (s *Snapshot) RecordColumnDependency(t *catalog.Table, attrs []catalog.Attr, forbidden ForbiddenChange) {
	s.reads.mu.Lock()
	defer s.reads.mu.Unlock()
	reads := s.reads.getTableReads(t)
	if !slices.ContainsFunc(reads.dependencies, func(d columnDependency) bool {
		return d.forbidden == forbidden && slices.Equal(d.columns, attrs)
	}) {
		reads.dependencies = append(reads.dependencies, columnDependency{attrs, forbidden})
	}
}

// RecordKeyCheck records that a constraint check has looked up keys in the columns of the latest rows of t.
func (tx *Tx) RecordKeyCheck(t *catalog.Table, columns []table.ColumnID, keys []*vector.Vector) {
	if tx.serializable != nil {
		tx.serializable.checks.addPredicate(t, columns, nil).AddKeys(keys)
	}
}

// recordUniqueChecks records the checks of the unique indexes for rows.
func (w *Writer) recordUniqueChecks(rows Rows) {
	for _, key := range w.table.Indexes {
		if key.Unique && w.tx.serializable != nil {
			w.tx.RecordKeyCheck(w.table, table.ListKeyColumns(key), rows.listKeys(key))
		}
	}
}

// recordKeyRead records a read of the rows that have keys in the unique index key.
func (w *Writer) recordKeyRead(key *catalog.Index, keys []*vector.Vector) {
	if state := w.tx.serializable; state != nil {
		state.reads.addPredicate(w.table, table.ListKeyColumns(key), nil).AddKeys(keys)
	}
}

package table

import (
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/accounting"
	"github.com/coppicedb/coppice/engine/storage/lock"
)

// lastID generates the numbers that identify objects without keeping them reachable.
var lastID atomic.Uint64

// Heap is the mutable state that all versions of a table share, from its creation or truncation on. It references no
// version, so it retains no rows.
type Heap struct {
	temporary bool
	ledger    *accounting.Ledger

	// KeyLatch serializes the checks of unique keys. A writer holds it until it has added the new rows' insert intent.
	// It is acquired before RowLocks.Latch.
	KeyLatch sync.Mutex
	// RowLocks contains the row locks and write intents of open transactions.
	RowLocks lock.RowLockTable

	// CommitLatch is held from the derivation of the table's next version until that version is the latest one.
	CommitLatch sync.Mutex
	// compaction, which CommitLatch guards, is the compaction in progress, or nil.
	compaction *Compaction

	// exemptLayout, which only the compactor uses, is the layout that the last compaction with low memory has replaced.
	// Its indexes are not charged. Otherwise an old snapshot could keep every writer from building the new ones.
	exemptLayout weak.Pointer[layout]

	indexedColumns atomic.Pointer[[]indexedColumn]
}

// columnOverhead is the approximate size in bytes of a column's metadata and of a chunk too small to have an account.
const columnOverhead = 512

// newHeap returns the heap of a table of columnCount columns that shares no memory with another table.
func newHeap(ledger *accounting.Ledger, temporary bool, columnCount int) *Heap {
	h := &Heap{temporary: temporary, ledger: ledger}
	accounting.NewAccount(ledger, h).SetSize(columnOverhead * int64(columnCount+1))
	return h
}

// indexedColumn is a column on whose values an index or a validated constraint has depended.
type indexedColumn struct {
	id ColumnID
	// index is the OID of a declared index, or 0.
	index catalog.OID
}

// IsTemporary reports whether the heap belongs to a temporary table.
func (h *Heap) IsTemporary() bool { return h.temporary }

func (h *Heap) listIndexedColumns() []indexedColumn {
	if list := h.indexedColumns.Load(); list != nil {
		return *list
	}
	return nil
}

// markIndexed records that index, which is 0 if it is undeclared, depends on the columns ids.
func (h *Heap) markIndexed(ids []ColumnID, index catalog.OID) {
	for _, id := range ids {
		for entry := (indexedColumn{id, index}); !slices.Contains(h.listIndexedColumns(), entry); {
			old := h.indexedColumns.Load()
			h.indexedColumns.CompareAndSwap(old, new(append(slices.Clip(h.listIndexedColumns()), entry)))
		}
	}
}

// minBulkUpdateRows is the batch size from which rebuilding an undeclared index is preferred to moving the rows.
const minBulkUpdateRows = 256

// ShouldMoveRows reports whether an update of the column attr of t in rowCount rows should move them. An update in
// place is always correct, but makes the next user of an index on that column build it again.
func (h *Heap) ShouldMoveRows(t *catalog.Table, attr catalog.Attr, rowCount int) bool {
	return slices.ContainsFunc(h.listIndexedColumns(), func(c indexedColumn) bool {
		return c.id == attr && (c.index == 0 && rowCount < minBulkUpdateRows || hasIndex(t, c.index))
	})
}

func hasIndex(t *catalog.Table, oid catalog.OID) bool {
	return t != nil && slices.ContainsFunc(t.Indexes, func(x *catalog.Index) bool { return x.OID == oid })
}

// getMaxChunkSize returns the size in bytes at which a chunk ends its segment. It bounds the spare memory that a merge
// or a compaction needs.
func (h *Heap) getMaxChunkSize() int64 {
	const minSize, maxSize, limitDivisor = 2 << 20, 64 << 20, 64
	if limit := h.ledger.Limit(); limit > 0 {
		return min(max(limit/limitDivisor, minSize), maxSize)
	}
	return maxSize
}

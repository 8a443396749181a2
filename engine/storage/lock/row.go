package lock

import "sync"

// Strength is a row lock mode, in increasing order of strength.
type Strength uint8

// The row lock modes. An update that changes no key takes ForNoKeyUpdate, and any other write takes ForUpdate.
const (
	ForKeyShare Strength = iota
	ForShare
	ForNoKeyUpdate
	ForUpdate
)

func (s Strength) hasConflict(other Strength) bool { return s+other >= ForUpdate }

// Holder identifies the transaction that holds a row lock or a write intent.
type Holder struct {
	Tx *Transaction
	// Epoch increases at each savepoint, so that the locks from before and after one are separate entries.
	Epoch int
}

// RowLockTable stores the row locks of one heap and its write intents, which mark uncommitted writes.
// It identifies rows by row id. The caller of any method must hold Latch.
//
// A transaction publishes its commit before it releases its write intents. So while Latch is held, the latest
// committed version determines the state of any row that has no write intent.
type RowLockTable struct {
	Latch  sync.Mutex
	queues waitQueues
	// inserts has an entry for each append buffer with an insert intent. lastSerial numbers those intents.
	inserts          []*InsertIntents
	lastSerial       uint64
	deletes, updates rowLockMap
	// locks is keyed by origin, the first id of a row, so that a lock covers the row after an update has moved it.
	locks rowLockMap
}

// rowLock is one holder's lock or write intent on a subset of 64 consecutive rows.
type rowLock struct {
	Holder
	strength  Strength
	wordIndex int64
	bits      uint64
	next      *rowLock
}

func (l *rowLock) containsRow(row int64) bool { return l.bits>>(row&63)&1 != 0 }

// pageWords is the number of 64-row words that share a map entry.
const pageWords = 16

// lockPage has a linked list of locks for each of pageWords consecutive words.
type lockPage struct {
	lists     [pageWords]*rowLock
	lockCount int
}

// rowLockMap maps each 64-row word to a linked list of locks. It caches the last page, since access is mostly
// sequential.
type rowLockMap struct {
	pages         map[int64]*lockPage
	peakPageCount int
	cachedIndex   int64
	cachedPage    *lockPage
	// freePage is empty. It saves an allocation for each transaction that locks one row.
	freePage *lockPage
}

// getList returns the first lock on the word that contains row.
func (m *rowLockMap) getList(row int64) *rowLock {
	if pageIndex := row >> 6 / pageWords; pageIndex != m.cachedIndex {
		m.cachedIndex, m.cachedPage = pageIndex, m.pages[pageIndex]
	}
	if m.cachedPage == nil {
		return nil
	}
	return m.cachedPage.lists[row>>6%pageWords]
}

// RowMask is a subset of 64 consecutive row ids: those from 64 × WordIndex on whose bit is set.
type RowMask struct {
	WordIndex int64
	Bits      uint64
}

// NewRowMask returns the mask of the longest prefix of rows that is ascending and within one word, and its length.
// rows is not empty, and its first id is not negative.
func NewRowMask(rows []int64) (mask RowMask, rowCount int) {
	previous, last, bits := rows[0]-1, rows[0]|63, uint64(0)
	for ; rowCount < len(rows) && previous < rows[rowCount] && rows[rowCount] <= last; rowCount++ {
		previous = rows[rowCount]
		bits |= 1 << (uint64(previous) % 64)
	}
	return RowMask{last >> 6, bits}, rowCount
}

// add locks the rows of mask. It returns the rowLock if it created one, or nil if it extended an existing one.
func (m *rowLockMap) add(mask RowMask, holder Holder, strength Strength) *rowLock {
	for l := m.getList(mask.WordIndex << 6); l != nil; l = l.next {
		if l.Holder == holder && l.strength == strength {
			l.bits |= mask.Bits
			return nil
		}
	}
	if m.cachedPage == nil {
		if m.pages == nil {
			m.pages = map[int64]*lockPage{}
		}
		if m.cachedPage, m.freePage = m.freePage, nil; m.cachedPage == nil {
			m.cachedPage = new(lockPage)
		}
		m.pages[m.cachedIndex] = m.cachedPage
	}
	list := &m.cachedPage.lists[mask.WordIndex%pageWords]
	*list = &rowLock{holder, strength, mask.WordIndex, mask.Bits, *list}
	m.cachedPage.lockCount++
	m.peakPageCount = max(m.peakPageCount, len(m.pages))
	return *list
}

// getLockedBits returns the rows of the word wordIndex that have an entry.
func (m *rowLockMap) getLockedBits(wordIndex int64) (bits uint64) {
	for l := m.getList(wordIndex << 6); l != nil; l = l.next {
		bits |= l.bits
	}
	return bits
}

func (m *rowLockMap) remove(l *rowLock) {
	m.getList(l.wordIndex << 6)
	link := &m.cachedPage.lists[l.wordIndex%pageWords]
	for *link != l {
		link = &(*link).next
	}
	*link = l.next
	if m.cachedPage.lockCount--; m.cachedPage.lockCount > 0 {
		return
	}
	m.freePage, m.cachedPage = m.cachedPage, nil
	delete(m.pages, m.cachedIndex)
	if len(m.pages) == 0 && m.peakPageCount > maxRetainedPages {
		m.pages, m.peakPageCount = nil, 0
	}
}

// maxRetainedPages is the size above which an empty map is freed, because a Go map does not shrink.
const maxRetainedPages = 64

// AddDeleteIntents marks the rows of mask as deleted by holder, who must have locked them.
func (t *RowLockTable) AddDeleteIntents(mask RowMask, holder Holder) {
	t.addEntry(&t.deletes, mask, holder, ForUpdate)
}

// AddUpdateIntents marks the rows of mask as updated in place by holder, who must have locked them.
func (t *RowLockTable) AddUpdateIntents(mask RowMask, holder Holder) {
	if mask.Bits &^= t.updates.getLockedBits(mask.WordIndex); mask.Bits != 0 {
		t.addEntry(&t.updates, mask, holder, ForUpdate)
	}
}

// TryLockAll locks the rows of mask and returns true, if none of them is locked yet and no transaction waits for a row.
func (t *RowLockTable) TryLockAll(mask RowMask, holder Holder, strength Strength) bool {
	if t.queues.waiterCount.Load() > 0 || t.locks.getLockedBits(mask.WordIndex)&mask.Bits != 0 {
		return false
	}
	t.addEntry(&t.locks, mask, holder, strength)
	return true
}

func (t *RowLockTable) addEntry(m *rowLockMap, mask RowMask, holder Holder, strength Strength) {
	if entry := m.add(mask, holder, strength); entry != nil {
		holder.Tx.rowLocks = append(holder.Tx.rowLocks, rowLockRef{table: t, entries: m, entry: entry})
	}
}

// FindDeleter returns the open transaction that has deleted row, or nil.
func (t *RowLockTable) FindDeleter(row int64) *Transaction { return t.deletes.findHolder(row) }

// FindUpdater returns the open transaction that has updated row in place, or nil.
func (t *RowLockTable) FindUpdater(row int64) *Transaction { return t.updates.findHolder(row) }

func (m *rowLockMap) findHolder(row int64) *Transaction {
	for l := m.getList(row); l != nil; l = l.next {
		if l.containsRow(row) {
			return l.Tx
		}
	}
	return nil
}

// TryLock locks all versions of the row with the given origin and returns nil, or returns a conflicting transaction.
func (t *RowLockTable) TryLock(origin int64, holder Holder, strength Strength) (conflicting *Transaction) {
	conflicting, isLocked := t.findConflictingLockHolder(origin, holder.Tx, strength)
	if conflicting == nil && !isLocked {
		t.addEntry(&t.locks, RowMask{origin >> 6, 1 << (origin & 63)}, holder, strength)
	}
	return conflicting
}

// findConflictingLockHolder returns a transaction other than tx whose lock on origin conflicts with strength, or nil.
// isLocked is true if tx already has a lock of at least that strength.
func (t *RowLockTable) findConflictingLockHolder(
	origin int64, tx *Transaction, strength Strength,
) (holder *Transaction, isLocked bool) {
	for l := t.locks.getList(origin); l != nil; l = l.next {
		switch {
		case !l.containsRow(origin):
		case l.Tx == tx:
			isLocked = isLocked || l.strength >= strength
		case l.strength.hasConflict(strength):
			holder = l.Tx
		}
	}
	return holder, isLocked
}

// rowLockRef is a transaction's reference to an entry of table that it must release: entry, which is in entries, or
// else the last of inserts.
type rowLockRef struct {
	table   *RowLockTable
	entries *rowLockMap
	entry   *rowLock
	inserts *InsertIntents
}

func (r rowLockRef) release() {
	r.table.Latch.Lock()
	defer r.table.Latch.Unlock()
	if r.entry != nil {
		r.entries.remove(r.entry)
	} else {
		r.table.removeLastInsertIntent(r.inserts)
	}
}

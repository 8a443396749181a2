package transaction

import (
	"cmp"
	"iter"
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/lock"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/sql/vector"
)

// keyCheck searches for live rows with given values of a unique index. Those are in the transaction's append buffer, in
// the latest committed version, or in the append buffer of another transaction.
type keyCheck struct {
	*Writer
	key  *catalog.Index
	keys []*vector.Vector
	// inserted is the transaction's buffered rows, or nil.
	inserted *table.Version
	// checkedRowIDs, if not nil, has the row from which each key comes. That row is not a match.
	checkedRowIDs []int64
	// isInsert is true if the checked rows have no insert intent yet. They match only the rows before them.
	isInsert bool
	// matches receives the id of a live row for each key, or -1.
	matches []int64
}

// candidate is a row of another transaction's buffer or, if intents is nil, a committed row that has the key keyIndex.
type candidate struct {
	keyIndex int
	rowID    int64
	intents  *lock.InsertIntents
}

func (k *keyCheck) scanMatches(v *table.Version) (iter.Seq2[int, int64], error) {
	return v.ScanKeyMatches(k.tx.session.newBuildContext(), k.table, k.key, k.keys)
}

// findBufferedMatches initializes k.matches from the transaction's own rows.
func (k *keyCheck) findBufferedMatches() error {
	for i := range k.matches {
		k.matches[i] = -1
	}
	if k.inserted == nil {
		return nil
	}
	if k.isInsert {
		if len(k.matches) == 1 && !k.getWriteSet().InsertedRows().MayContainKeys(k.table, k.key, k.keys) {
			return nil
		}
		if mayRepeat, err := k.inserted.MayRepeatKeys(k.tx.session.newBuildContext(), k.table, k.key); !mayRepeat {
			return err
		}
	}
	matches, err := k.scanMatches(k.inserted)
	if matches == nil {
		return err
	}
	for i, rowID := range matches {
		if k.checkedRowIDs == nil || rowID < k.checkedRowIDs[i] || rowID > k.checkedRowIDs[i] && !k.isInsert {
			k.matches[i] = rowID
		}
	}
	return nil
}

// listCandidates returns the rows outside the transaction's buffer that have one of the keys, and the committed version
// that it has read. A transaction publishes its rows before it releases their intents, so it misses no row.
func (k *keyCheck) listCandidates() (candidates []candidate, committed *table.Version, err error) {
	locks := &k.heap.RowLocks
	locks.Latch.Lock()
	sources := append(locks.ListInsertIntents(&k.tx.locks), nil)
	locks.Latch.Unlock()
	committed = k.getCommittedVersion()
	for _, intents := range sources {
		rows := committed
		if intents != nil {
			rows = intents.Buffer.(*table.AppendBuffer).Rows()
		}
		matches, err := k.scanMatches(rows)
		if err != nil {
			return nil, nil, err
		} else if matches == nil {
			continue
		}
		for i, rowID := range matches {
			if intents != nil || k.checkedRowIDs == nil || rowID != k.checkedRowIDs[i] {
				candidates = append(candidates, candidate{i, rowID, intents})
			}
		}
	}
	return candidates, committed, nil
}

// findSharedMatches adds the committed rows to k.matches. If the state of a row depends on an open transaction, it
// returns that as a blocker, unless an insert has a match before that row. The caller holds KeyLatch.
func (k *keyCheck) findSharedMatches() (*lock.Blocker, error) {
	for {
		candidates, committed, err := k.listCandidates()
		if len(candidates) == 0 {
			return nil, err
		}
		slices.SortStableFunc(candidates, func(a, b candidate) int { return a.keyIndex - b.keyIndex })
		if blocker, isCurrent := k.resolveCandidates(candidates, committed); isCurrent {
			return blocker, nil
		}
	}
}

// resolveCandidates is the part of findSharedMatches that reads the write intents. isCurrent is false if a commit after
// committed may have changed the result.
func (k *keyCheck) resolveCandidates(
	candidates []candidate, committed *table.Version,
) (blocker *lock.Blocker, isCurrent bool) {
	locks := &k.heap.RowLocks
	locks.Latch.Lock()
	defer locks.Latch.Unlock()
	latest := k.getCommittedVersion()
	finder := latest.NewRowFinder()
	if latest != committed && slices.ContainsFunc(candidates, func(c candidate) bool {
		return c.intents != nil && c.intents.FindSerial(c.rowID) == 0 ||
			c.intents == nil && finder.FindVisible(c.rowID) < 0
	}) {
		return nil, false
	}
	for _, c := range candidates {
		var holder *lock.Transaction
		if c.intents == nil {
			// As in PostgreSQL, an open update blocks too: its transaction may go on to delete the row.
			deleter := locks.FindDeleter(c.rowID)
			if holder = cmp.Or(deleter, locks.FindUpdater(c.rowID)); deleter == nil &&
				(holder == nil || holder == &k.tx.locks) {
				k.matches[c.keyIndex] = c.rowID
			}
		} else if serial := c.intents.FindSerial(c.rowID); serial != 0 && k.mustWaitFor(serial, c.keyIndex) {
			holder = c.intents.Tx
		}
		if holder == nil || holder == &k.tx.locks {
			continue
		}
		if k.isInsert && slices.Max(k.matches[:c.keyIndex+1]) >= 0 {
			return nil, true
		}
		return k.enqueueForCandidate(c, holder, &finder), true
	}
	return nil, true
}

// mustWaitFor reports whether the check of the key keyIndex waits for an insert intent with the given serial. A
// deferred check does not wait for an insert that is later than the checked row's, because that inserter waits for it.
// A row that was moved with its key has no intent. The intent on that key is then one of the earlier ones, if any.
func (k *keyCheck) mustWaitFor(serial uint64, keyIndex int) bool {
	if k.isInsert || k.checkedRowIDs == nil {
		return true
	}
	own := k.heap.RowLocks.FindInsertIntents(k.getWriteSet().Buffer())
	return own != nil && serial < own.FindLastSerial(k.checkedRowIDs[keyIndex])
}

// buildIndexes builds the indexes of a large table before KeyLatch is taken, because a wait for it is not cancellable.
func (k *keyCheck) buildIndexes() error {
	if committed := k.getCommittedVersion(); !committed.HasKeyIndex(k.key) {
		_, err := k.scanMatches(committed)
		return err
	}
	return nil
}

// runKeyChecks fills the matches of checks, and waits for conflicting write intents. If no insert check has a match, it
// calls onSuccess, which may be nil, before any other transaction can check a key.
func (w *Writer) runKeyChecks(checks []keyCheck, onSuccess func()) error {
	// A transaction is in one queue at a time. After a bypass it ignores all queues, or it could alternate forever
	// between two whose waiters wait for it.
	for ignoresQueues := false; ; {
		for i := range checks {
			if err := cmp.Or(checks[i].findBufferedMatches(), checks[i].buildIndexes()); err != nil {
				return err
			}
		}
		blocker, err := w.tryKeyChecks(checks, ignoresQueues, onSuccess)
		if blocker == nil {
			return err
		}
		if err := w.tx.locks.WaitForBlocker(w.tx.session.getContext(), blocker); err != nil {
			return err
		}
		ignoresQueues = ignoresQueues || blocker.IsBypassed()
	}
}

func (w *Writer) tryKeyChecks(checks []keyCheck, ignoresQueues bool, onSuccess func()) (*lock.Blocker, error) {
	if !ignoresQueues {
		if blocker := w.findQueuedKey(checks); blocker != nil {
			return blocker, nil
		}
	}
	w.heap.KeyLatch.Lock()
	defer w.heap.KeyLatch.Unlock()
	for i := range checks {
		k := &checks[i]
		if blocker, err := k.findSharedMatches(); blocker != nil || err != nil {
			return blocker, err
		}
		if index := slices.IndexFunc(k.matches, isRowID); index >= 0 && k.isInsert {
			return nil, &DuplicateError{Index: k.key, BatchIndex: index}
		}
	}
	if onSuccess != nil {
		onSuccess()
	}
	return nil, nil
}

func isRowID(match int64) bool { return match >= 0 }

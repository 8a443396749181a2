package transaction

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// DuplicateError reports two rows with the same key in a unique index. It wraps a 23505 error without a detail.
type DuplicateError struct {
	Index *catalog.Index
	// BatchIndex is the batch index of one of the rows. Insert and MoveRows set it.
	BatchIndex int
	// RowID is the id of one of the rows. CheckDeferredKey and AddKey set it.
	RowID int64
}

func (e *DuplicateError) Error() string { return e.Unwrap().Error() }

func (e *DuplicateError) Unwrap() error {
	err := pgerr.New(pgerr.UniqueViolation, `duplicate key value violates unique constraint "%s"`, e.Index.Name)
	err.Constraint = e.Index.Name
	return err
}

// EncodeKeys returns the stored keys of a computed index from the values of its parts. The key of row i is NULL if
// include is not nil and include[i] is false, or if a part is NULL and nullsEqual is false.
func EncodeKeys(partTypes []types.T, parts []*vector.Vector, include []bool, nullsEqual bool) *vector.Vector {
	keys := new(vector.Vector)
	keys.Reset(vector.Bytes, parts[0].Len())
	var key []byte
	for i := range keys.Strs {
		key = key[:0]
		hasKey := include == nil || include[i]
		for p := 0; hasKey && p < len(parts); p++ {
			if parts[p].IsNull(i) {
				key = append(key, 0)
				hasKey = nullsEqual
			} else {
				key = partTypes[p].AppendKey(append(key, 1), parts[p].GetValue(i))
			}
		}
		if hasKey {
			keys.Strs[i] = keys.Arena().CopyString(key)
		} else {
			keys.SetNull(i)
		}
	}
	return keys
}

func hasUniqueIndex(t *catalog.Table) bool {
	return slices.ContainsFunc(t.Indexes, func(key *catalog.Index) bool { return key.Unique })
}

func (r Rows) listKeys(key *catalog.Index) []*vector.Vector {
	columns := table.ListKeyColumns(key)
	keys := make([]*vector.Vector, len(columns))
	for i, id := range columns {
		keys[i] = r.getColumn(id)
	}
	return keys
}

// reserveKeys checks rows, which writeSet has just inserted from firstRowID on, against the non-deferrable unique
// indexes. It then adds their insert intent. So a transaction that waits has reserved no key.
func (w *Writer) reserveKeys(writeSet *table.WriteSet, rows Rows, firstRowID int64) error {
	rowIDs := make([]int64, rows.Batch.Rows)
	kernel.FillSequence(rowIDs, firstRowID)
	var checks []keyCheck
	for _, key := range w.table.Indexes {
		if key.Unique && !key.Deferrable {
			checks = append(checks, keyCheck{
				Writer: w, key: key, keys: rows.listKeys(key), inserted: writeSet.InsertedRows(), checkedRowIDs: rowIDs,
				isInsert: true, matches: make([]int64, len(rowIDs)),
			})
		}
	}
	defer w.tx.locks.LeaveQueue()
	err := w.runKeyChecks(checks, func() {
		locks := &w.heap.RowLocks
		locks.Latch.Lock()
		defer locks.Latch.Unlock()
		locks.AddInsertIntent(writeSet.Buffer(), firstRowID, len(rowIDs), &w.tx.locks)
	})
	for i := 0; i < len(checks) && err == nil && w.tx.hasTxSnapshot; i++ {
		err = checks[i].detectReusedKey()
	}
	return err
}

// detectReusedKey marks the table as inconsistent if the transaction snapshot has a row with one of the keys, and a
// later commit has deleted that row.
func (k *keyCheck) detectReusedKey() error {
	snapshot, committed := k.getSnapshotVersion(), k.getCommittedVersion()
	if snapshot.CommitSerial() == committed.CommitSerial() {
		return nil
	}
	matches, err := k.scanMatches(snapshot)
	if matches == nil {
		return err
	}
	finder := committed.NewRowFinder()
	for _, rowID := range matches {
		if finder.FindVisible(rowID) < 0 {
			k.markInconsistent()
		}
	}
	return nil
}

// findLiveRows stores in matches the id of a live row with each of keys, or -1. It waits for conflicting write intents.
// checkedRowIDs, if not nil, has the source row of each key, which is not a match.
func (w *Writer) findLiveRows(key *catalog.Index, keys []*vector.Vector, checkedRowIDs, matches []int64) error {
	w.tx.locks.LeaveQueue()
	return w.runKeyChecks([]keyCheck{{
		Writer: w, key: key, keys: keys, inserted: w.getWriteSet().InsertedRows(), checkedRowIDs: checkedRowIDs,
		matches: matches,
	}}, nil)
}

// FindConflicts stores in matches, for each of rows, the id of the latest row with the same value of the unique index
// key, or -1. It waits for the open transactions on which that depends. It fails with 40001 if the transaction snapshot
// does not have that version of the row.
func (w *Writer) FindConflicts(key *catalog.Index, rows Rows, matches []int64) error {
	keys := rows.listKeys(key)
	if err := w.findLiveRows(key, keys, nil, matches); err != nil || !w.tx.hasTxSnapshot {
		return err
	}
	w.recordKeyRead(key, keys)
	snapshot, latest := w.getSnapshotVersion().NewRowFinder(), w.getCommittedVersion().NewRowFinder()
	for _, rowID := range matches {
		if rowID < 0 || table.IsBuffered(rowID) {
			continue
		}
		if row := snapshot.FindVisible(rowID); row < 0 || !latest.HasRowVersion(rowID, snapshot.GetUpdateCount(row)) {
			return newConcurrentUpdateError()
		}
	}
	return nil
}

// CheckDeferredKey checks the deferrable unique index key for the live rows that the transaction has inserted or moved
// since its last check.
func (w *Writer) CheckDeferredKey(key *catalog.Index) error {
	latest, err := w.TakeLatestSnapshot()
	if err != nil {
		return err
	}
	extents, checkedEnd := latest.ListExtents(), w.getWriteSet().GetCheckedEnd(key.OID)
	if !w.getWriteSet().HasReplacement() || checkedEnd > 0 {
		extents = extents[1:] // only a replacement has rows that have not been checked
	}
	columns := table.ListKeyColumns(key)
	keys := table.NewKeyVectors(len(columns))
	for _, extent := range extents {
		for rows := range extent.ScanStoredRows(extent.First + checkedEnd) {
			if err := w.tx.session.newBuildContext().CheckCancellation(); err != nil {
				return err
			}
			rows = slices.DeleteFunc(rows, func(row int64) bool { return !latest.IsVisible(row) })
			if len(rows) == 0 {
				continue
			}
			latest.GatherKeys(columns, rows, keys)
			rowIDs, matches := latest.ListRowIDs(rows), make([]int64, len(rows))
			if err := w.findLiveRows(key, keys, rowIDs, matches); err != nil {
				return err
			}
			if i := slices.IndexFunc(matches, isRowID); i >= 0 {
				return &DuplicateError{Index: key, RowID: rowIDs[i]}
			}
		}
	}
	w.setWriteSet(w.getWriteSet().WithCheckedKey(key.OID))
	return nil
}

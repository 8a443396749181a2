package lock

import (
	"cmp"
	"slices"
)

// InsertIntents marks the rows of one append buffer whose unique keys are reserved. Its table's Latch guards it.
type InsertIntents struct {
	Tx *Transaction
	// Buffer is the append buffer. It is opaque to this package.
	Buffer any
	// ranges is sorted by row id.
	ranges []insertedRange
}

// insertedRange is the row ids in [first, end). serial orders the inserts of all transactions.
type insertedRange struct {
	first, end int64
	serial     uint64
}

// FindSerial returns the serial number of the insert intent on row, or 0 if there is none.
func (x *InsertIntents) FindSerial(row int64) uint64 {
	if r := x.findLastRange(row); row < r.end {
		return r.serial
	}
	return 0
}

// FindLastSerial returns the serial number of the last insert intent on row or on an earlier row, or 0.
func (x *InsertIntents) FindLastSerial(row int64) uint64 { return x.findLastRange(row).serial }

// findLastRange returns the last range that begins at or before row, or the zero value.
func (x *InsertIntents) findLastRange(row int64) insertedRange {
	i, _ := slices.BinarySearchFunc(x.ranges, row+1, func(r insertedRange, next int64) int {
		return cmp.Compare(r.first, next)
	})
	if i == 0 {
		return insertedRange{}
	}
	return x.ranges[i-1]
}

// FindInsertIntents returns the intents of buffer, or nil.
func (t *RowLockTable) FindInsertIntents(buffer any) *InsertIntents {
	for _, x := range t.inserts {
		if x.Buffer == buffer {
			return x
		}
	}
	return nil
}

// ListInsertIntents returns the intents of all transactions except excluded.
func (t *RowLockTable) ListInsertIntents(excluded *Transaction) (list []*InsertIntents) {
	for _, x := range t.inserts {
		if x.Tx != excluded {
			list = append(list, x)
		}
	}
	return list
}

// AddInsertIntent marks rowCount rows of the buffer of tx, from the id first on. They must follow its other intents.
func (t *RowLockTable) AddInsertIntent(buffer any, first int64, rowCount int, tx *Transaction) {
	x := t.FindInsertIntents(buffer)
	if x == nil {
		x = &InsertIntents{Tx: tx, Buffer: buffer}
		t.inserts = append(t.inserts, x)
	}
	t.lastSerial++
	x.ranges = append(x.ranges, insertedRange{first, first + int64(rowCount), t.lastSerial})
	tx.rowLocks = append(tx.rowLocks, rowLockRef{table: t, inserts: x})
}

func (t *RowLockTable) removeLastInsertIntent(x *InsertIntents) {
	if x.ranges = x.ranges[:len(x.ranges)-1]; len(x.ranges) == 0 {
		t.inserts = slices.DeleteFunc(t.inserts, func(other *InsertIntents) bool { return other == x })
	}
}

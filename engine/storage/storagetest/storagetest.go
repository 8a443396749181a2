// Package storagetest runs transactions without SQL, for the tests of the storage packages.
// Its tables have the columns (key bigint, amount bigint, note text).
package storagetest

import (
	"context"
	"fmt"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// The attributes of a test table.
const (
	Key catalog.Attr = iota
	Amount
	Note
)

// Row is a row of a test table. An empty Note represents NULL.
type Row struct {
	Key, Amount int64
	Note        string
}

// GenerateKeys returns the integers in [first, end).
func GenerateKeys(first, end int64) (keys []int64) {
	for key := first; key < end; key++ {
		keys = append(keys, key)
	}
	return keys
}

// GenerateRows returns one row with amount 100 for each key in [first, end).
func GenerateRows(first, end int64) []Row {
	rows := make([]Row, 0, end-first)
	for key := first; key < end; key++ {
		rows = append(rows, Row{key, 100, fmt.Sprint("note ", key%1000)})
	}
	return rows
}

// Bootstrap creates the default database.
func Bootstrap(tx *transaction.Tx) error {
	tx.SetCluster(catalog.NewCluster("postgres", "postgres"))
	tx.CreateDatabase(catalog.DefaultDatabase, catalog.New())
	return nil
}

// Statement is the body of one statement.
type Statement func(tx *transaction.Tx) error

// Run runs statements in tx, and stops at the first error.
func Run(tx *transaction.Tx, statements ...Statement) error {
	for _, statement := range statements {
		if err := tx.Run(context.Background(), func() error { return statement(tx) }); err != nil {
			return err
		}
	}
	return nil
}

// Commit runs statements in a new transaction of s, and commits it.
func Commit(s *transaction.Session, statements ...Statement) error {
	tx := s.Begin()
	defer tx.Rollback()
	if err := Run(tx, statements...); err != nil {
		return err
	}
	return tx.Commit()
}

// Table is the name of a test table.
type Table string

// GetDefinition returns the table's definition in tx, or nil.
func (t Table) GetDefinition(tx *transaction.Tx) *catalog.Table {
	table, _ := tx.Catalog().FindRelationByName(catalog.PublicSchema, string(t))
	return table
}

// PrimaryKey is the primary key on Key, for Create.
var PrimaryKey = catalog.Index{Attrs: []catalog.Attr{Key}, Unique: true, Primary: true}

// Create returns a statement that creates the table with indexes.
func (t Table) Create(indexes ...catalog.Index) Statement {
	return func(tx *transaction.Tx) error {
		table := &catalog.Table{OID: tx.NewOID(), Schema: catalog.PublicSchema, Name: string(t),
			Columns: []catalog.Column{
				{Name: "key", Type: types.Int8}, {Name: "amount", Type: types.Int8}, {Name: "note", Type: types.Text},
			}}
		for i, index := range indexes {
			index.OID, index.Name = tx.NewOID(), fmt.Sprint(t, "_", i)
			table.Indexes = append(table.Indexes, &index)
		}
		tx.SetCatalog(tx.Catalog().Put(table))
		tx.CreateTable(table)
		return nil
	}
}

// Drop returns a statement that drops the table.
func (t Table) Drop() Statement {
	return func(tx *transaction.Tx) error {
		oid := t.GetDefinition(tx).OID
		tx.SetCatalog(tx.Catalog().Drop(oid))
		return tx.DropTable(oid)
	}
}

// NewBatch converts rows to the input of a transaction.Writer.
func NewBatch(rows ...Row) transaction.Rows {
	key, amount, note := new(vector.Vector), new(vector.Vector), new(vector.Vector)
	keys, amounts, notes := vector.ResetValues[int64](key, len(rows)), vector.ResetValues[int64](amount, len(rows)),
		vector.ResetValues[string](note, len(rows))
	for i, row := range rows {
		keys[i], amounts[i], notes[i] = row.Key, row.Amount, row.Note
		if row.Note == "" {
			note.SetNull(i)
		}
	}
	return transaction.Rows{Batch: &vector.Batch{Rows: len(rows), Columns: []*vector.Vector{key, amount, note}}}
}

// NewKeys converts keys to the input of a table.Lookup.
func NewKeys(keys ...int64) []*vector.Vector {
	return []*vector.Vector{{Encoding: vector.Int, Bits: vector.UnknownBits, Ints: keys}}
}

// Insert returns a statement that inserts rows.
func (t Table) Insert(rows ...Row) Statement {
	return func(tx *transaction.Tx) error {
		w, err := tx.OpenWriter(t.GetDefinition(tx))
		if err == nil {
			err = w.Insert(NewBatch(rows...))
		}
		return err
	}
}

// OpenSnapshot returns the table in the statement's snapshot.
func (t Table) OpenSnapshot(tx *transaction.Tx) (*table.Snapshot, error) {
	return tx.TakeSnapshot().OpenTable(t.GetDefinition(tx))
}

// FindRows returns the row id of a row with each key, or -1, in the statement's snapshot.
func (t Table) FindRows(tx *transaction.Tx, keys ...int64) (*table.Snapshot, []int64, error) {
	snapshot, err := t.OpenSnapshot(tx)
	if err != nil {
		return nil, nil, err
	}
	lookup, err := snapshot.OpenIndex([]catalog.Attr{Key})
	if err != nil {
		return nil, nil, err
	}
	ids := make([]int64, len(keys))
	lookup.FindFirst(NewKeys(keys...), ids)
	return snapshot, snapshot.ListRowIDs(ids), nil
}

// rowModifier locks and modifies the rows of snapshot that have the given ids.
type rowModifier func(w *transaction.Writer, snapshot *table.Snapshot, ids []int64) (transaction.LockedRows, error)

// modifyRows calls apply for the row with each key, and again for the latest versions of the outdated rows.
func (t Table) modifyRows(keys []int64, apply rowModifier) Statement {
	return func(tx *transaction.Tx) error {
		snapshot, ids, err := t.FindRows(tx, keys...)
		if err != nil {
			return err
		}
		w, err := tx.OpenWriter(t.GetDefinition(tx))
		if err != nil {
			return err
		}
		locked, err := apply(w, snapshot, ids)
		if err != nil || len(locked.Outdated) == 0 {
			return err
		}
		if snapshot, err = w.TakeLatestSnapshot(); err == nil {
			_, err = apply(w, snapshot, locked.Successors)
		}
		return err
	}
}

// Delete returns a statement that deletes one row with each key.
func (t Table) Delete(keys ...int64) Statement {
	return t.modifyRows(keys, (*transaction.Writer).Delete)
}

// AddAmount returns a statement that adds delta, in place, to the amount of one row with each key.
func (t Table) AddAmount(delta int64, keys ...int64) Statement {
	return t.updateRows(keys, false, func(row *Row) { row.Amount += delta })
}

// AddAmountByMoving is AddAmount with rows that are moved, as for an indexed column.
func (t Table) AddAmountByMoving(delta int64, keys ...int64) Statement {
	return t.updateRows(keys, true, func(row *Row) { row.Amount += delta })
}

// SetKey returns a statement that changes the key of one row from oldKey to newKey.
func (t Table) SetKey(oldKey, newKey int64) Statement {
	return t.updateRows([]int64{oldKey}, true, func(row *Row) { row.Key = newKey })
}

// SetNote returns a statement that sets, in place, the note of one row with each key.
func (t Table) SetNote(note string, keys ...int64) Statement {
	return t.updateRows(keys, false, func(row *Row) { row.Note = note })
}

func (t Table) updateRows(keys []int64, moves bool, update func(*Row)) Statement {
	return t.modifyRows(keys,
		func(w *transaction.Writer, snapshot *table.Snapshot, ids []int64) (transaction.LockedRows, error) {
			locked, err := w.LockForUpdate(snapshot, ids, false)
			if err != nil || len(locked.Current) == 0 {
				return locked, err
			}
			current := make([]int64, len(locked.Current))
			for i, index := range locked.Current {
				current[i] = ids[index]
			}
			rows := gatherRows(snapshot, snapshot.ListPositions(current))
			for i := range rows {
				update(&rows[i])
			}
			batch := NewBatch(rows...)
			if moves {
				return locked, w.MoveRows(snapshot, current, batch, false)
			}
			batch.Batch.Columns[Key] = nil
			return locked, w.UpdateRows(current, batch.Batch.Columns)
		})
}

// Scan returns a statement that stores the visible rows in rows, ordered by row id.
func (t Table) Scan(rows *[]Row) Statement {
	return func(tx *transaction.Tx) error {
		snapshot, err := t.OpenSnapshot(tx)
		if err == nil {
			*rows = ReadRows(snapshot)
		}
		return err
	}
}

// ListPositions returns the positions of the visible rows of snapshot. Like a scan, it reads the deletion bitmap.
func ListPositions(snapshot *table.Snapshot) []int64 {
	var ids []int64
	for row := range snapshot.RowCount() {
		if deleted, i := snapshot.GetDeletionBitmap(row>>16), row&0xFFFF; i/64 >= len(deleted) ||
			deleted[i/64]>>(i%64)&1 == 0 {
			ids = append(ids, int64(row))
		}
	}
	return ids
}

// ReadRows returns the visible rows of snapshot, ordered by row id.
func ReadRows(snapshot *table.Snapshot) []Row { return gatherRows(snapshot, ListPositions(snapshot)) }

func gatherRows(snapshot *table.Snapshot, ids []int64) []Row {
	var columns [3]vector.Vector
	for attr := range columns {
		snapshot.GetColumn(attr).Gather(ids, &columns[attr])
	}
	var rows []Row
	for i := range ids {
		rows = append(rows, Row{columns[Key].Ints[i], columns[Amount].Ints[i], columns[Note].GetValue(i).Str})
	}
	return rows
}

// GetNextValue returns the next value of a sequence.
func GetNextValue(tx *transaction.Tx, sequence catalog.OID, series transaction.SequenceOptions) (int64, error) {
	values := make([]int64, 1)
	err := tx.GenerateValues(sequence, series, values)
	return values[0], err
}

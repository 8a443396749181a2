package wal

import (
	"bytes"
	"math"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/engine/storage/table"
)

// Log files and manifests encode a record identically except for the column values, which a callback encodes.

// ValueEncoder writes the values of change.
type ValueEncoder func(e *Encoder, change *table.ColumnChange)

// ValueDecoder reads values of the given kind. Only formats 1 and 2 need rowCount, their number.
type ValueDecoder func(d *Decoder, kind column.Kind, rowCount int) *column.Values

func (e *Encoder) writeRecord(r *Record, writeValues ValueEncoder) error {
	e.beginRecord()
	e.writeBulkReferences(r)
	e.WriteUint(uint64(r.LastOID))
	writeBytes(e, r.Cluster)
	WriteList(e, r.Databases, func(db *DatabaseChange) {
		e.WriteUint(uint64(db.OID))
		e.WriteBool(db.Dropped)
		e.WriteUint(uint64(db.Template))
		writeBytes(e, db.Catalog)
		e.writeTables(db, writeValues)
		WriteList(e, db.Sequences, func(s *SequenceChange) {
			e.WriteUint(uint64(s.OID))
			e.WriteBool(s.Dropped)
			e.writeInt(s.Value)
			e.WriteBool(s.Called)
		})
	})
	return e.endRecord()
}

func (e *Encoder) writeTable(t *table.Change, writeValues ValueEncoder) {
	e.WriteUint(uint64(t.OID))
	e.WriteUint(uint64(t.Action))
	e.WriteCount(t.RowCount)
	e.writeColumns(t.Columns, writeValues)
	WriteList(e, t.Deleted, func(w *table.BitmapWord) {
		e.WriteCount(w.Index)
		e.WriteUint(w.Bits)
	})
	switch t.Action {
	case table.Described:
		e.writeRowIDRuns(t.RowIDs)
		e.WriteUint(uint64(t.NextRowID))
	case table.Modified:
		WriteList(e, t.Updates, func(u *table.Update) {
			writeValues(e, &table.ColumnChange{Values: u.RowIDs})
			e.writeColumns(u.Columns, writeValues)
		})
		WriteList(e, t.Deletes, func(rowIDs **column.Values) { writeValues(e, &table.ColumnChange{Values: *rowIDs}) })
	}
}

func (e *Encoder) writeColumns(columns []table.ColumnChange, writeValues ValueEncoder) {
	WriteList(e, columns, func(c *table.ColumnChange) {
		e.writeInt(int64(c.ID))
		e.WriteUint(uint64(c.Values.Kind()))
		writeValues(e, c)
	})
}

func (d *Decoder) readOID() catalog.OID { return catalog.OID(d.readBounded(math.MaxUint32)) }

func (d *Decoder) readRecord(readValues ValueDecoder) (*Record, error) {
	d.loadFragment()
	r := &Record{
		Format: d.Format(), bulkReferences: d.readBulkReferences(), LastOID: d.readOID(),
		Cluster: bytes.Clone(d.readBytes()),
	}
	r.Databases = ReadList(d, func() DatabaseChange {
		db := DatabaseChange{
			OID: d.readOID(), Dropped: d.ReadBool(), Template: d.readOID(), Catalog: bytes.Clone(d.readBytes()),
		}
		db.Tables = ReadList(d, func() table.Change { return d.readTable(readValues) })
		db.Sequences = ReadList(d, func() SequenceChange {
			return SequenceChange{OID: d.readOID(), Dropped: d.ReadBool(), Value: d.readInt(), Called: d.ReadBool()}
		})
		return db
	})
	return r, d.endRecord()
}

func (d *Decoder) readTable(readValues ValueDecoder) table.Change {
	lastAction := table.ColumnDropped
	if d.Format() < rowIDFormat {
		lastAction = table.Dropped
	}
	t := table.Change{OID: d.readOID(), Action: table.Action(d.readBounded(int(lastAction))), RowCount: d.ReadCount()}
	d.checkValid(d.Format() < rowIDFormat || t.Action >= table.Dropped)
	t.Columns = d.readColumns(t.RowCount, readValues)
	t.Deleted = ReadList(d, func() table.BitmapWord {
		return table.BitmapWord{Index: d.ReadCount(), Bits: d.ReadUint()}
	})
	readRowIDs := func() *column.Values { return readValues(d, column.KindInt, 0) }
	switch t.Action {
	case table.Described:
		t.RowIDs, t.NextRowID = d.readRowIDRuns(), int64(d.readBounded(math.MaxInt64))
	case table.Modified:
		t.Updates = ReadList(d, func() table.Update {
			return table.Update{RowIDs: readRowIDs(), Columns: d.readColumns(0, readValues)}
		})
		t.Deletes = ReadList(d, readRowIDs)
	}
	return t
}

func (d *Decoder) readColumns(rowCount int, readValues ValueDecoder) []table.ColumnChange {
	return ReadList(d, func() table.ColumnChange {
		c := table.ColumnChange{ID: table.ColumnID(d.readInt())}
		if d.Format() < rowIDFormat {
			c.KeptRowCount = d.readBounded(rowCount)
		}
		c.Values = readValues(d, column.Kind(d.readBounded(int(column.KindText))), rowCount-c.KeptRowCount)
		return c
	})
}

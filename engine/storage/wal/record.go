package wal

import (
	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/table"
)

// Record is the difference between two states of a cluster, excluding temporary objects.
type Record struct {
	LastOID catalog.OID
	// Cluster is the change to roles and databases, encoded by catalog.Encode.
	Cluster   []byte
	Databases []DatabaseChange

	// Format is set only in a decoded record. It is the format number of the record's file.
	Format         int
	bulkReferences []bulkReference
}

// DatabaseChange is the part of a Record for one database. Replaying it creates the database if it does not exist.
type DatabaseChange struct {
	OID     catalog.OID
	Dropped bool
	// Template, if nonzero, is the template database from which this one is cloned.
	Template catalog.OID
	Catalog  []byte
	// EncodedTables, which may be nil, precedes Tables. A decoded record has the changes of both in Tables.
	EncodedTables *EncodedTables
	Tables        []table.Change
	Sequences     []SequenceChange
}

// SequenceChange creates, advances or drops a sequence.
type SequenceChange struct {
	OID     catalog.OID
	Dropped bool
	Value   int64
	// Called is true if nextval has already returned Value.
	Called bool
}

// VisitTables calls visit for each table change in r, and stops at the first error.
func (r *Record) VisitTables(visit func(*table.Change) error) error {
	for _, db := range r.Databases {
		for i := range db.Tables {
			if err := visit(&db.Tables[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

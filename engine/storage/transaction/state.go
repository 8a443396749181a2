package transaction

import (
	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/table"
)

// clusterSnapshot is the MVCC state of the cluster after one commit. Everything that it references is immutable,
// except for heaps and sequences.
type clusterSnapshot struct {
	commitSerial uint64
	catalog      *catalog.Catalog
	databases    oidMap[databaseSnapshot]
	// flushLSN is the LSN up to which the WAL must be durable before this snapshot is published.
	flushLSN int64
}

// databaseSnapshot is the state of one database after one commit.
type databaseSnapshot struct {
	catalog   *catalog.Catalog
	tables    oidMap[table.Version]
	sequences oidMap[sequence]
	// template is the template database, if this one is an unmodified clone of it.
	template catalog.OID
}

// emptyDatabase represents a database that does not exist.
var emptyDatabase = &databaseSnapshot{catalog: catalog.NewEmpty()}

// getDatabase returns the database oid, or emptyDatabase.
func (s *clusterSnapshot) getDatabase(oid catalog.OID) *databaseSnapshot {
	if db := s.databases.get(oid); db != nil {
		return db
	}
	return emptyDatabase
}

func (db *databaseSnapshot) withTable(oid catalog.OID, v *table.Version) *databaseSnapshot {
	return &databaseSnapshot{catalog: db.catalog, tables: db.tables.withValue(oid, v), sequences: db.sequences}
}

// clone returns a copy-on-write copy of db, whose OID is template. It copies no rows.
func (db *databaseSnapshot) clone(template catalog.OID) *databaseSnapshot {
	return &databaseSnapshot{
		catalog: db.catalog, template: template, tables: db.tables.mapValues((*table.Version).Fork),
		sequences: db.sequences.mapValues(func(s *sequence) *sequence { return &sequence{position: s.getPosition()} }),
	}
}

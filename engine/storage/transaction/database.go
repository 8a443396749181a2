package transaction

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
)

// databaseAction creates the database oid with catalog, clones it from template or, if neither is set, drops it.
type databaseAction struct {
	oid, template catalog.OID
	catalog       *catalog.Catalog
}

func (a databaseAction) isDrop() bool { return a.catalog == nil && a.template == 0 }

func (tx *Tx) addDatabaseAction(action databaseAction) {
	tx.databaseActions = append(slices.Clip(tx.databaseActions), action)
}

// CreateDatabase creates the database oid, without rows, at commit.
func (tx *Tx) CreateDatabase(oid catalog.OID, definitions *catalog.Catalog) {
	tx.addDatabaseAction(databaseAction{oid: oid, catalog: definitions})
}

// CloneDatabase creates the database oid as a copy-on-write copy of the state of template at commit.
func (tx *Tx) CloneDatabase(oid, template catalog.OID) {
	tx.addDatabaseAction(databaseAction{oid: oid, template: template})
}

// DropDatabase removes the database oid at commit.
func (tx *Tx) DropDatabase(oid catalog.OID) { tx.addDatabaseAction(databaseAction{oid: oid}) }

func (tx *Tx) applyAction(next *clusterSnapshot, action databaseAction) error {
	var db *databaseSnapshot
	switch {
	case action.catalog != nil:
		db = &databaseSnapshot{catalog: action.catalog}
	case action.template != 0:
		template := next.databases.get(action.template)
		if template == nil {
			return newUndefinedDatabaseError(action.template)
		}
		db = template.clone(action.template)
	}
	next.databases = next.databases.withValue(action.oid, db)
	return nil
}

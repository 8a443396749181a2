package transaction

import (
	"cmp"
	"maps"
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/engine/storage/wal"
)

// buildImage returns a record that recreates state from an empty cluster.
//
// It stores each database as a clone of the most similar earlier one, with the differences. So recovery shares the
// definitions and tables that state shares, even if the original template has been changed or dropped.
func (c *Cluster) buildImage(state *clusterSnapshot) (*wal.Record, error) {
	cluster, err := catalog.Encode(catalog.NewEmpty(), state.catalog)
	if err != nil {
		return nil, err
	}
	image := &wal.Record{LastOID: catalog.OID(c.lastOID.Load()), Cluster: cluster}
	owners := objectOwners{}
	for _, oid := range slices.Sorted(maps.Keys(maps.Collect(state.databases.scanEntries()))) {
		db := state.getDatabase(oid)
		change := wal.DatabaseChange{OID: oid, Template: chooseTemplate(state, db, owners.addDatabase(oid, db))}
		template := state.getDatabase(change.Template)
		change.Tables, change.Sequences = describeTables(template, db), listSequenceChanges(template, db)
		if change.Catalog, err = encodeCatalogChange(template.catalog, db.catalog); err != nil {
			return nil, err
		}
		image.Databases = append(image.Databases, change)
	}
	return image, nil
}

// objectOwners maps each version of a catalog object to the first and the last database that contain it.
type objectOwners map[catalog.Object][2]catalog.OID

// addDatabase adds the objects of db, whose OID is oid, and returns the distinct owners that they had before.
func (o objectOwners) addDatabase(oid catalog.OID, db *databaseSnapshot) (previousOwners []catalog.OID) {
	for object := range catalog.IterateObjects[catalog.Object](db.catalog) {
		owners := o[object]
		o[object] = [2]catalog.OID{cmp.Or(owners[0], oid), oid}
		for _, owner := range owners {
			if owner != 0 && !slices.Contains(previousOwners, owner) {
				previousOwners = append(previousOwners, owner)
			}
		}
	}
	return previousOwners
}

// chooseTemplate returns the candidate from which db has the fewest differences, or 0 if that is the empty database.
func chooseTemplate(state *clusterSnapshot, db *databaseSnapshot, candidates []catalog.OID) (best catalog.OID) {
	bestCount := countDifferences(emptyDatabase, db)
	for _, candidate := range candidates {
		if count := countDifferences(state.getDatabase(candidate), db); count < bestCount {
			best, bestCount = candidate, count
		}
	}
	return best
}

func countDifferences(template, db *databaseSnapshot) int {
	count := len(catalog.Diff(template.catalog, db.catalog))
	visitDifferentTables(template, db, func(catalog.OID, *table.Version) { count++ })
	return count
}

// visitDifferentTables calls visit for each permanent table that db does not share with template. v is nil if db lacks
// the table.
func visitDifferentTables(template, db *databaseSnapshot, visit func(oid catalog.OID, v *table.Version)) {
	template.tables.visitChanges(db.tables, func(oid catalog.OID, before, after *table.Version) {
		if !cmp.Or(after, before).Heap().IsTemporary() && (before == nil || after == nil || !after.SharesRows(before)) {
			visit(oid, after)
		}
	})
}

// describeTables returns the changes that give a clone of template the tables of db.
func describeTables(template, db *databaseSnapshot) (changes []table.Change) {
	visitDifferentTables(template, db, func(oid catalog.OID, v *table.Version) {
		changes = append(changes, table.Describe(oid, v))
	})
	return changes
}

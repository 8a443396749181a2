package system

import "github.com/coppicedb/coppice/catalog"

// In the statistics views, the counters that Coppice does not track are NULL.

type tableStatisticsRow struct {
	RelID               catalog.OID
	SchemaName, RelName string
	NLiveTup            func(Host) int64
}

func buildTableStatisticsRows(n nameFormatter) (rows []tableStatisticsRow) {
	for t := range n.iterateRelations(catalog.KindTable, catalog.KindMaterializedView) {
		rows = append(rows, tableStatisticsRow{t.OID, n.getSchemaName(t.Schema), t.Name, newRowCountGetter(t)})
	}
	return rows
}

type indexStatisticsRow struct {
	RelID, IndexRelID                 catalog.OID
	SchemaName, RelName, IndexRelName string
}

func buildIndexStatisticsRows(n nameFormatter) (rows []indexStatisticsRow) {
	for t := range catalog.IterateObjects[*catalog.Table](n.Catalog) {
		for _, index := range t.Indexes {
			rows = append(rows, indexStatisticsRow{t.OID, index.OID, n.getSchemaName(t.Schema), t.Name, index.Name})
		}
	}
	return rows
}

type databaseStatisticsRow struct {
	DatID       catalog.OID
	DatName     string
	NumBackends func(Host) int
}

func buildDatabaseStatisticsRows(n nameFormatter) (rows []databaseStatisticsRow) {
	for db := range catalog.IterateObjects[*catalog.Database](n.Cluster) {
		rows = append(rows, databaseStatisticsRow{db.OID, db.Name, func(host Host) int {
			return host.CountConnections(db.OID)
		}})
	}
	return rows
}

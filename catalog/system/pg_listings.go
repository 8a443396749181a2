package system

import (
	"iter"
	"slices"

	"github.com/coppicedb/coppice/catalog"
)

// iterateRelations yields the user-defined relations whose Kind is in kinds.
func (n nameFormatter) iterateRelations(kinds ...catalog.Kind) iter.Seq[*catalog.Table] {
	return func(yield func(*catalog.Table) bool) {
		for t := range catalog.IterateObjects[*catalog.Table](n.Catalog) {
			if slices.Contains(kinds, t.Kind) && !yield(t) {
				return
			}
		}
	}
}

func (n nameFormatter) getSchemaName(oid catalog.OID) string { return n.Catalog.FindSchema(oid).Name }

// newLazyText defers render until its column is read, and then uses the search path of the reading session.
func newLazyText(render func(definitionPrinter) string) func(Host) string {
	return func(host Host) string { return render(newDefinitionPrinter(host)) }
}

type tableListRow struct {
	SchemaName, TableName, TableOwner              string
	HasIndexes, HasRules, HasTriggers, RowSecurity bool
}

func buildTableListRows(n nameFormatter) (rows []tableListRow) {
	for t := range catalog.IterateWithBuiltins[*catalog.Table](n.Catalog) {
		if getRelKind(t) == 'r' {
			rows = append(rows, tableListRow{
				SchemaName: n.getSchemaName(t.Schema), TableName: t.Name, TableOwner: getRoleName(n.Cluster, t.Owner),
				HasIndexes: len(t.Indexes) > 0, HasTriggers: n.hasForeignKeys(t),
			})
		}
	}
	return rows
}

// hasForeignKeys reports whether t has, or is referenced by, a foreign key. It is reported as having triggers:
// PostgreSQL implements foreign keys with triggers, and its clients query foreign keys only for tables that have
// triggers.
func (n nameFormatter) hasForeignKeys(t *catalog.Table) bool {
	return len(t.ForeignKeys) > 0 || len(n.Catalog.ListReferencingKeys(t.OID)) > 0
}

type viewListRow struct {
	SchemaName, ViewName, MatViewName, ViewOwner, MatViewOwner string
	HasIndexes, IsPopulated                                    bool
	Definition                                                 func(Host) string
}

func newViewListBuilder(kind catalog.Kind) func(nameFormatter) []viewListRow {
	return func(n nameFormatter) (rows []viewListRow) {
		for t := range n.iterateRelations(kind) {
			owner := getRoleName(n.Cluster, t.Owner)
			rows = append(rows, viewListRow{
				n.getSchemaName(t.Schema), t.Name, t.Name, owner, owner, len(t.Indexes) > 0, !t.View.Unpopulated,
				newLazyText(func(p definitionPrinter) string { return p.formatViewDefinition(t, Layout{}) }),
			})
		}
		return rows
	}
}

type indexListRow struct {
	SchemaName, TableName, IndexName string
	IndexDef                         func(Host) string
}

func buildIndexListRows(n nameFormatter) (rows []indexListRow) {
	for t := range catalog.IterateObjects[*catalog.Table](n.Catalog) {
		for _, index := range t.Indexes {
			definition := newLazyText(func(p definitionPrinter) string {
				return p.formatIndexDefinition(t, index, false)
			})
			rows = append(rows, indexListRow{n.getSchemaName(t.Schema), t.Name, index.Name, definition})
		}
	}
	return rows
}

type sequenceListRow struct {
	SchemaName, SequenceName, SequenceOwner                string
	DataType                                               catalog.OID
	StartValue, MinValue, MaxValue, IncrementBy, CacheSize int64
	Cycle                                                  bool
	LastValue                                              func(Host) *int64
}

func buildSequenceListRows(n nameFormatter) (rows []sequenceListRow) {
	for t := range n.iterateRelations(catalog.KindSequence) {
		s := t.Sequence
		rows = append(rows, sequenceListRow{
			n.getSchemaName(t.Schema), t.Name, getRoleName(n.Cluster, t.Owner), s.Type, s.Start, s.Min, s.Max,
			s.Increment, s.Cache, s.Cycle,
			func(host Host) *int64 {
				state, err := host.ReadSequenceState(t)
				return chooseValue(err == nil && state.IsCalled &&
					host.NameResolver().UserAuthority().HasAnyPrivilege(t, catalog.Select|catalog.Usage),
					&state.LastValue, nil)
			},
		})
	}
	return rows
}

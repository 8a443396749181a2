package system

import (
	"fmt"
	"iter"
	"slices"

	"github.com/coppicedb/coppice/catalog"
)

// nonSelectPrivileges are the table privileges that make a table's constraints visible to a user.
const nonSelectPrivileges = catalog.TablePrivileges &^ catalog.Select

type constraintName struct{ ConstraintCatalog, ConstraintSchema, ConstraintName string }

func (n nameFormatter) qualifyConstraintName(t *catalog.Table, name string) constraintName {
	return constraintName{n.getDatabaseName(), n.getSchemaName(t.Schema), name}
}

// iterateVisibleConstraints yields the constraints of the tables on which the user has any of privileges.
func (n nameFormatter) iterateVisibleConstraints(privileges catalog.Privileges) iter.Seq2[constraintName, constraint] {
	return func(yield func(constraintName, constraint) bool) {
		for t := range n.iterateVisibleTables(privileges) {
			for _, k := range listConstraints(t) {
				if !yield(n.qualifyConstraintName(t, k.name), k) {
					return
				}
			}
		}
	}
}

// iterateNotNullColumns yields a generated constraint name and the column name for each NOT NULL column of t. The SQL
// standard represents NOT NULL as a CHECK constraint.
func (n nameFormatter) iterateNotNullColumns(t *catalog.Table) iter.Seq2[constraintName, string] {
	return func(yield func(constraintName, string) bool) {
		for attr, c := range t.Columns {
			if c.NotNull && t.Kind == catalog.KindTable &&
				!yield(n.qualifyConstraintName(t, fmt.Sprintf("%d_%d_%d_not_null", t.Schema, t.OID, attr+1)), c.Name) {
				return
			}
		}
	}
}

type tableConstraintRow struct {
	constraintName
	tableName
	ConstraintType, NullsDistinct             string
	IsDeferrable, InitiallyDeferred, Enforced bool
}

var constraintTypes = map[byte]string{'p': "PRIMARY KEY", 'u': "UNIQUE", 'f': "FOREIGN KEY", 'c': "CHECK"}

func buildTableConstraintRows(n nameFormatter) (rows []tableConstraintRow) {
	for name, k := range n.iterateVisibleConstraints(nonSelectPrivileges) {
		row := tableConstraintRow{
			name, n.qualifyTableName(k.table), constraintTypes[k.kind], "", k.deferrable, k.deferred, true,
		}
		if k.kind == 'u' {
			row.NullsDistinct = chooseValue(k.index.NullsNotDistinct, "NO", "YES")
		}
		rows = append(rows, row)
	}
	for t := range n.iterateVisibleTables(nonSelectPrivileges) {
		for name := range n.iterateNotNullColumns(t) {
			rows = append(rows, tableConstraintRow{
				constraintName: name, tableName: n.qualifyTableName(t), ConstraintType: "CHECK", Enforced: true,
			})
		}
	}
	return rows
}

type checkClauseRow struct {
	constraintName
	CheckClause func(Host) string
}

func buildCheckClauseRows(n nameFormatter) (rows []checkClauseRow) {
	for t := range n.iterateVisibleTables(0) {
		for _, check := range t.Checks {
			clause := newLazyText(func(p definitionPrinter) string {
				return "(" + p.FormatExpr(newConditionExpr(t, &check.Expr), Layout{}) + ")"
			})
			rows = append(rows, checkClauseRow{n.qualifyConstraintName(t, check.Name), clause})
		}
		for name, column := range n.iterateNotNullColumns(t) {
			rows = append(rows, checkClauseRow{name, func(Host) string { return column + " IS NOT NULL" }})
		}
	}
	return rows
}

type constraintUsageRow struct {
	constraintName
	tableName
	ColumnName                 string
	OrdinalPosition            int
	PositionInUniqueConstraint *int
}

func buildKeyColumnRows(n nameFormatter) (rows []constraintUsageRow) {
	for name, k := range n.iterateVisibleConstraints(catalog.ColumnPrivileges) {
		for i, attr := range chooseValue(k.check == nil, k.attrs, nil) {
			row := constraintUsageRow{name, n.qualifyTableName(k.table), k.table.Columns[attr].Name, i + 1, nil}
			if k.foreignKey != nil {
				_, index := n.Catalog.FindIndex(k.foreignKey.TargetIndex)
				row.PositionInUniqueConstraint = new(slices.Index(index.Attrs, k.foreignKey.TargetAttrs[i]) + 1)
			}
			rows = append(rows, row)
		}
	}
	return rows
}

// getUsedColumns returns the table and the columns that k uses. For a foreign key these are the referenced ones.
func (n nameFormatter) getUsedColumns(k constraint) (*catalog.Table, []catalog.Attr) {
	if k.foreignKey != nil {
		return n.Catalog.FindTable(k.foreignKey.Target), k.foreignKey.TargetAttrs
	}
	return k.table, k.attrs
}

func buildConstraintColumnRows(n nameFormatter) (rows []constraintUsageRow) {
	for name, k := range n.iterateVisibleConstraints(catalog.TablePrivileges) {
		if t, attrs := n.getUsedColumns(k); n.UserAuthority().IsOwner(t) {
			for _, column := range t.GetColumnNames(attrs) {
				rows = append(rows, constraintUsageRow{
					constraintName: name, tableName: n.qualifyTableName(t), ColumnName: column,
				})
			}
		}
	}
	return rows
}

func buildConstraintTableRows(n nameFormatter) (rows []constraintUsageRow) {
	for name, k := range n.iterateVisibleConstraints(catalog.TablePrivileges) {
		if t, _ := n.getUsedColumns(k); k.check == nil && n.UserAuthority().IsOwner(t) {
			rows = append(rows, constraintUsageRow{constraintName: name, tableName: n.qualifyTableName(t)})
		}
	}
	return rows
}

type referenceRow struct {
	constraintName
	UniqueConstraintCatalog, UniqueConstraintSchema, UniqueConstraintName string
	MatchOption, UpdateRule, DeleteRule                                   string
}

func buildReferenceRows(n nameFormatter) (rows []referenceRow) {
	for name, k := range n.iterateVisibleConstraints(nonSelectPrivileges) {
		if key := k.foreignKey; key != nil {
			row := referenceRow{
				constraintName: name, MatchOption: chooseValue(key.MatchFull, "FULL", "NONE"),
				UpdateRule: key.OnUpdate.String(), DeleteRule: key.OnDelete.String(),
			}
			if target, index := n.Catalog.FindIndex(key.TargetIndex); index.Constraint != 0 {
				row.UniqueConstraintCatalog = n.getDatabaseName()
				row.UniqueConstraintSchema = n.getSchemaName(target.Schema)
				row.UniqueConstraintName = index.Name
			}
			rows = append(rows, row)
		}
	}
	return rows
}

package ddl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/ident"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// The functions in this file validate a table's rows against a constraint that is absent from the catalog definition,
// or marked NOT VALID there. Otherwise the planner would assume the constraint and optimize the validation query away.

func (r *executor) verifyNotNull(t *catalog.Table, attr catalog.Attr) error {
	snapshot, err := r.tx.TakeLatestSnapshot().OpenTable(r.getCatalog().FindTable(t.OID))
	if err != nil || !snapshot.HasNulls(attr) {
		return err
	}
	violation := pgerr.New(pgerr.NotNullViolation, `column "%s" of relation "%s" contains null values`,
		t.Columns[attr].Name, t.Name)
	violation.Column = t.Columns[attr].Name
	return r.annotateViolation(violation, t, "")
}

func (r *executor) verifyCheck(t *catalog.Table, check *catalog.Check) error {
	t = r.getCatalog().FindTable(t.OID)
	bound, err := bind.TableExpr(r.newBindEnv(), t, &check.Expr, bind.CheckExpr, types.Bool)
	if err != nil {
		return clearErrorPosition(err)
	}
	violation := pgerr.New(pgerr.CheckViolation, `check constraint "%s" of relation "%s" is violated by some row`,
		check.Name, t.Name)
	return r.verifyCondition(t, bound, r.annotateViolation(violation, t, check.Name))
}

// verifyIndexExprs returns the error that a key or the predicate of index raises for a row of t, if there is one.
func (r *executor) verifyIndexExprs(t *catalog.Table, index *catalog.Index) error {
	check := bind.IndexCheck(r.newBindEnv(), t, index)
	if check == nil {
		return nil
	}
	return r.verifyCondition(t, check, nil)
}

// verifyCondition returns violation if bound is false for any row of t.
func (r *executor) verifyCondition(t *catalog.Table, bound *bind.RowExpr, violation error) error {
	scan := &plan.Scan{Table: t, Alias: t.Name, Cols: bound.Cols}
	violatingRows := &plan.Filter{Input: scan, Conds: []plan.Expr{&plan.Not{Arg: bound.Expr}}}
	return r.RunQuery(&plan.Query{Root: violatingRows, Columns: bound.Columns}, true, func(batch *vector.Batch) error {
		if batch.Rows == 0 {
			return nil
		}
		return violation
	})
}

func (r *executor) verifyForeignKey(t *catalog.Table, key *catalog.ForeignKey) error {
	t = r.getCatalog().FindTable(t.OID)
	target := r.getCatalog().FindTable(key.Target)
	if proven, err := r.checkKeyInclusion(t, key, target); proven || err != nil {
		return err
	}
	orphans, err := r.bindInternalQuery(r.buildOrphanQuery(t, key, target))
	if err != nil {
		return err
	}
	var keyTypes []types.T
	for _, output := range orphans.Outputs {
		keyTypes = append(keyTypes, output.Type)
	}
	return r.RunQuery(orphans, true, func(batch *vector.Batch) error {
		if batch.Rows == 0 {
			return nil
		}
		violation := pgerr.New(pgerr.ForeignKeyViolation,
			`insert or update on table "%s" violates foreign key constraint "%s"`, t.Name, key.Name)
		if r.getAuthority().RequireColumnPrivilege(t, catalog.Select, key.Attrs) == nil {
			violation = violation.WithDetail(`Key (%s)=(%s) is not present in table "%s".`,
				strings.Join(t.GetColumnNames(key.Attrs), ", "), r.formatFirstRow(keyTypes, batch.Columns), target.Name)
		}
		return r.annotateViolation(violation, t, key.Name)
	})
}

// checkKeyInclusion reports whether the storage engine's inclusion check confirms key. It is faster than a query, but
// cannot compare different types, so false is inconclusive.
func (r *executor) checkKeyInclusion(t *catalog.Table, key *catalog.ForeignKey, target *catalog.Table) (bool, error) {
	snapshot := r.tx.TakeLatestSnapshot()
	rows, err := snapshot.OpenTable(t)
	if err != nil || key.MatchFull && slices.ContainsFunc(key.Attrs, rows.HasNulls) {
		return false, err
	}
	targets, err := snapshot.OpenTable(target)
	if err != nil {
		return false, err
	}
	return rows.HasInclusionDependency(key.Attrs, targets, key.TargetAttrs, nil)
}

func (r *executor) buildOrphanQuery(t *catalog.Table, key *catalog.ForeignKey, target *catalog.Table) string {
	var columns, present, equal []string
	for i, name := range t.GetColumnNames(key.Attrs) {
		column := "c." + ident.Quote(name)
		columns = append(columns, column)
		present = append(present, column+" IS NOT NULL")
		equal = append(equal, "p."+ident.Quote(target.Columns[key.TargetAttrs[i]].Name)+" = "+column)
	}
	return fmt.Sprintf("SELECT %s FROM %s c WHERE (%s) AND NOT EXISTS (SELECT FROM %s p WHERE %s) LIMIT 1",
		strings.Join(columns, ", "), r.formatQualifiedName(t),
		strings.Join(present, selectValue(key.MatchFull, " OR ", " AND ")),
		r.formatQualifiedName(target), strings.Join(equal, " AND "))
}

// bindInternalQuery binds generated SQL as the bootstrap superuser, bypassing schema privileges.
func (r *executor) bindInternalQuery(text string) (*plan.Query, error) {
	stmt, err := parser.ParseSingleStatement(text)
	if err != nil {
		return nil, clearErrorPosition(err)
	}
	env := r.newBindEnv()
	env.Resolver.User = catalog.BootstrapRole
	bound, err := bind.Statement(env, stmt, stmt.Node, nil)
	if err != nil {
		return nil, clearErrorPosition(err)
	}
	return bound.Query, nil
}

// clearErrorPosition returns a copy of err without its position, for errors in SQL text that the client did not send.
func clearErrorPosition(err error) error {
	if err == nil {
		return nil
	}
	return copyAndModify(pgerr.ConvertError(err), func(e *pgerr.Error) { e.Position = pgerr.NoPosition })
}

// formatFirstRow formats the first value of each column as a comma-separated list.
func (r *executor) formatFirstRow(columnTypes []types.T, columns []*vector.Vector) string {
	texts := make([]string, len(columns))
	for i, column := range columns {
		texts[i] = "null"
		if !column.IsNull(0) {
			texts[i] = columnTypes[i].FormatExcerpt(column.GetValue(0), r.newBindEnv().Types)
		}
	}
	return strings.Join(texts, ", ")
}

// annotateViolation sets the schema, table and constraint fields of violation, which client drivers read.
func (r *executor) annotateViolation(violation *pgerr.Error, t *catalog.Table, constraint string) error {
	violation.Schema, violation.Table, violation.Constraint = r.getCatalog().FindSchema(t.Schema).Name,
		t.Name, constraint
	return violation
}

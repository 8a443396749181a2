package ddl

import (
	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/vector"
)

// createStorage stores a new table or materialized view in the catalog, and creates its row storage.
func (r *executor) createStorage(t *catalog.Table) {
	r.putObject(t)
	r.tx.CreateTable(r.getCatalog().FindTable(t.OID))
}

func (r *executor) truncateStorage(oid catalog.OID) error {
	return r.tx.Truncate(r.getCatalog().FindTable(oid))
}

func (r *executor) dropStorage(object catalog.Object) error {
	switch t, _ := object.(*catalog.Table); {
	case t == nil:
	case t.IsStored():
		return r.tx.DropTable(t.OID)
	case t.Kind == catalog.KindSequence:
		r.tx.DropSequence(t.OID)
	}
	return nil
}

// rowEvaluator evaluates an expression for stored rows.
type rowEvaluator struct {
	cols      []plan.ScanCol
	evaluator *expr.Evaluator
	input     vector.Batch
}

func (r *executor) newRowEvaluator(bound *bind.RowExpr) *rowEvaluator {
	f := &rowEvaluator{cols: bound.Cols}
	ids := make([]plan.ColID, len(bound.Cols))
	for i, col := range bound.Cols {
		ids[i] = col.Col
		f.input.Columns = append(f.input.Columns, new(vector.Vector))
	}
	f.evaluator = expr.NewEvaluator(r.ExprEnv(), ids, bound.Expr)
	return f
}

// evalRows implements transaction.Fill.
func (f *rowEvaluator) evalRows(snapshot *table.Snapshot, rows []int64) (*vector.Vector, error) {
	f.input.Rows = len(rows)
	for i, col := range f.cols {
		snapshot.GetColumn(col.Attr).Gather(rows, f.input.Columns[i])
	}
	results, err := f.evaluator.Eval(&f.input)
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

// fillColumn evaluates values for every row and stores the results in column attr of the table's catalog version.
func (c *tableBuilder) fillColumn(attr catalog.Attr, values *bind.RowExpr) error {
	f := c.newRowEvaluator(values)
	return c.tx.FillColumn(c.getCatalog().FindTable(c.t.OID), attr, f.evalRows)
}

// backfillColumn initializes the newly added column attr in the existing rows.
func (c *tableBuilder) backfillColumn(attr catalog.Attr) error {
	t := c.getCatalog().FindTable(c.t.OID)
	column := &t.Columns[attr]
	source := c.getCatalog().ResolveDefault(column)
	if column.Identity != catalog.NoIdentity {
		source = &catalog.SQL{Text: c.formatNextvalCall(c.getCatalog().FindTable(column.Sequence))}
	}
	if source == nil && column.Type.Domain != 0 { // the domain's constraints may reject NULL
		source = &catalog.SQL{Text: "NULL"}
	}
	if source == nil {
		return c.tx.FillColumn(t, attr, nil)
	}
	values, err := bind.TableExpr(c.newBindEnv(), t, source, getDefaultExprKind(column), column.Type)
	if err != nil {
		return err
	}
	return c.fillColumn(attr, values)
}

// populateFromQuery replaces the rows of table oid with the result of source, and returns the row count. The table must
// have no constraints other than unique indexes. Privileges are checked for the user of resolver.
func (r *executor) populateFromQuery(
	oid catalog.OID, source *bind.Result, resolver *catalog.NameResolver,
) (int64, error) {
	if err := resolver.CheckPrivileges(source.Requirements); err != nil {
		return 0, err
	}
	// Unique indexes are bulk-built after the load, so no keys are computed per batch.
	t := r.getCatalog().FindTable(oid)
	keyless := copyAndModify(t, func(t *catalog.Table) { t.Indexes = nil })
	if err := r.tx.Truncate(keyless); err != nil {
		return 0, err
	}
	writer, err := r.tx.OpenWriter(keyless)
	if err != nil {
		return 0, err
	}
	var rowCount int64
	err = r.RunQuery(source.Query, false, func(batch *vector.Batch) error {
		rowCount += int64(batch.Rows)
		err := writer.Insert(transaction.Rows{Batch: batch})
		return err
	})
	if err != nil {
		return 0, err
	}
	return rowCount, tryForEach(t.Indexes, func(index *catalog.Index) error { return r.buildUniqueIndex(t, index) })
}

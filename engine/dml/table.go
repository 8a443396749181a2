package dml

import (
	"errors"
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// targetTable inserts, updates and deletes the rows of one table for one statement, and enforces its constraints.
type targetTable struct {
	*plan.TableConstraints
	statement *Statement
	writer    *transaction.Writer
	// conflictSnapshot is the snapshot in which an upsert last read conflicting rows, or nil.
	conflictSnapshot *table.Snapshot

	// evaluators are compiled on first use, and keyed by the address of their expression or constraint.
	evaluators map[any]*expr.Evaluator
}

// evalExprs evaluates exprs on rows, or returns rows if exprs is nil. The result is valid until the next call with
// cacheKey.
func (t *targetTable) evalExprs(cacheKey any, rows *vector.Batch, exprs ...plan.Expr) (*vector.Batch, error) {
	if exprs == nil {
		return rows, nil
	}
	evaluator := t.evaluators[cacheKey]
	if evaluator == nil {
		evaluator = t.statement.obtainEvaluator(cacheKey, len(rows.Columns), exprs)
		if t.evaluators == nil {
			t.evaluators = map[any]*expr.Evaluator{}
		}
		t.evaluators[cacheKey] = evaluator
	}
	results, err := evaluator.Eval(rows)
	return &vector.Batch{Rows: rows.Rows, Columns: results}, err
}

// evalExpr evaluates *expression on rows. The pointer is the key of its cached evaluator.
func (t *targetTable) evalExpr(expression *plan.Expr, rows *vector.Batch) (*vector.Vector, error) {
	result, err := t.evalExprs(expression, rows, *expression)
	if err != nil {
		return nil, err
	}
	return result.Columns[0], nil
}

// evalDefault evaluates the default of the column attr n times.
func (t *targetTable) evalDefault(attr catalog.Attr, n int) (*vector.Vector, error) {
	if t.Defaults[attr] == nil {
		return newNullVector(t.Table.Columns[attr].Type, n), nil
	}
	return t.evalExpr(&t.Defaults[attr], &vector.Batch{Rows: n})
}

// buildRows returns a batch of table rows with values in the columns attrs, and nil in the others.
func (t *targetTable) buildRows(attrs []catalog.Attr, values *vector.Batch) *vector.Batch {
	rows := newBatch(values.Rows, len(t.Table.Columns))
	for i, attr := range attrs {
		rows.Columns[attr] = values.Columns[i]
	}
	return rows
}

// completeRows sets the missing columns of new rows to NULL, computes the generated columns, and checks the row-level
// constraints.
func (t *targetTable) completeRows(rows *vector.Batch) error {
	for attr := range t.Table.Columns {
		if column := &t.Table.Columns[attr]; rows.Columns[attr] == nil && !column.Dropped {
			rows.Columns[attr] = newNullVector(column.Type, rows.Rows)
		}
	}
	if err := t.checkAssigned(rows); err != nil {
		return err
	}
	return t.generateAndCheck(rows)
}

// checkAssigned evaluates the OnAssignment checks of the non-nil columns of rows.
func (t *targetTable) checkAssigned(rows *vector.Batch) error {
	for i := range t.Checks {
		if check := &t.Checks[i]; check.OnAssignment && rows.Columns[check.Attr] != nil {
			if _, err := t.evalExpr(&check.Cond, rows); err != nil {
				return err
			}
		}
	}
	return nil
}

// generateAndCheck computes the generated columns of rows, which has all other columns, and checks the row-level
// constraints.
func (t *targetTable) generateAndCheck(rows *vector.Batch) (err error) {
	for attr := range t.Generated {
		if t.Generated[attr] != nil {
			if rows.Columns[attr], err = t.evalExpr(&t.Generated[attr], rows); err != nil {
				return err
			}
		}
	}
	return t.checkRowConstraints(rows)
}

// checkRowConstraints returns the error for the first row that violates a NOT NULL or CHECK constraint.
func (t *targetTable) checkRowConstraints(rows *vector.Batch) (violation error) {
	firstViolation := rows.Rows
	for attr, v := range rows.Columns {
		if v != nil && v.Nulls != nil && t.Table.Columns[attr].NotNull {
			if row := slices.Index(v.Nulls[:firstViolation], true); row >= 0 {
				firstViolation = row
				violation = t.newNotNullError(attr, rows, row)
			}
		}
	}
	for i := range t.Checks {
		if firstViolation == 0 {
			break
		}
		if t.Checks[i].OnAssignment {
			continue
		}
		satisfied, err := t.evalExpr(&t.Checks[i].Cond, rows)
		if err != nil {
			return err
		}
		if row := findFirstFalse(satisfied, firstViolation); row >= 0 {
			firstViolation = row
			violation = t.newCheckError(t.Checks[i].Name, rows, row)
		}
	}
	return violation
}

func findFirstFalse(v *vector.Vector, n int) int {
	for row, value := range v.Ints[:n] {
		if value == 0 && !v.IsNull(row) {
			return row
		}
	}
	return -1
}

// addComputedKeys returns the complete rows with the keys of the computed unique indexes, which storage cannot
// evaluate.
func (t *targetTable) addComputedKeys(rows *vector.Batch) (transaction.Rows, error) {
	keyedRows := transaction.Rows{Batch: rows}
	for _, unique := range t.Uniques {
		if !unique.Index.HasComputedKey() {
			continue
		}
		keys, err := t.encodeIndexKeys(unique, rows)
		if err != nil {
			return keyedRows, err
		}
		if keyedRows.Keys == nil {
			keyedRows.Keys = map[catalog.OID]*vector.Vector{}
		}
		keyedRows.Keys[unique.Index.OID] = keys
	}
	return keyedRows, nil
}

// encodeIndexKeys returns each row's key in the index of unique as one string, or NULL if the row cannot conflict.
func (t *targetTable) encodeIndexKeys(unique *plan.UniqueConstraint, rows *vector.Batch) (*vector.Vector, error) {
	if unique.Where == nil {
		return t.encodeUnfilteredKeys(unique, rows)
	}
	satisfied, err := t.evalExpr(&unique.Where, rows)
	if err != nil {
		return nil, err
	}
	// The key expressions are evaluated only for the rows that satisfy the index predicate.
	covered := selectTrue(satisfied)
	keys := newNullVector(types.Bytea, rows.Rows)
	if len(covered) > 0 {
		coveredKeys, err := t.encodeUnfilteredKeys(unique, filterRows(rows, covered))
		if err != nil {
			return nil, err
		}
		keys.Const = false
		keys.Scatter(coveredKeys, covered)
	}
	return keys, nil
}

func (t *targetTable) encodeUnfilteredKeys(unique *plan.UniqueConstraint, rows *vector.Batch) (*vector.Vector, error) {
	keys, err := t.evalExprs(unique, rows, unique.Keys...)
	if err != nil {
		return nil, err
	}
	return transaction.EncodeKeys(listExprTypes(unique.Keys), keys.Columns, nil, unique.Index.NullsNotDistinct), nil
}

func listExprTypes(exprs []plan.Expr) []types.T {
	list := make([]types.T, len(exprs))
	for i, e := range exprs {
		list[i] = e.Type()
	}
	return list
}

// insertRows completes and stores new rows.
func (t *targetTable) insertRows(rows *vector.Batch) error {
	if err := t.completeRows(rows); err != nil {
		return err
	}
	return t.convertDuplicateError(t.storeRows(rows), rows)
}

// storeRows atomically inserts complete rows. It returns a *transaction.DuplicateError unconverted.
func (t *targetTable) storeRows(rows *vector.Batch) error {
	keyedRows, err := t.addComputedKeys(rows)
	if err != nil {
		return err
	}
	if err := t.writer.Insert(keyedRows); err != nil {
		return err
	}
	t.addPendingUniqueChecks()
	for _, ref := range t.References {
		if err := t.checkForeignKey(ref, projectColumns(rows, ref.Key.Attrs)); err != nil {
			return err
		}
	}
	return nil
}

// convertDuplicateError converts a *transaction.DuplicateError in rows to a *RowError with the key's values. It returns
// any other err unchanged.
func (t *targetTable) convertDuplicateError(err error, rows *vector.Batch) error {
	if duplicate, ok := errors.AsType[*transaction.DuplicateError](err); ok {
		return t.newDuplicateRowError(duplicate.Index, rows, duplicate.BatchIndex)
	}
	return err
}

// deleteRows locks the rows ids of snapshot, and deletes those that are Current.
func (t *targetTable) deleteRows(snapshot *table.Snapshot, ids []int64) (transaction.LockedRows, error) {
	locked, err := t.writer.Delete(snapshot, ids)
	if err != nil || len(locked.Current) == 0 || len(t.Referrers) == 0 {
		return locked, err
	}
	ids = filterSlice(ids, locked.Current)
	old := newBatch(len(ids), len(t.Table.Columns))
	for _, ref := range t.Referrers {
		fetchColumns(snapshot, ids, ref.Key.TargetAttrs, old)
		if err := t.statement.recordRemovedKeys(ref, projectColumns(old, ref.Key.TargetAttrs), nil); err != nil {
			return locked, err
		}
	}
	return locked, nil
}

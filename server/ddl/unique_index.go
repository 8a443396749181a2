package ddl

import (
	"errors"
	"slices"
	"strings"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/ident"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// keyEvaluator computes the keys of an index for stored rows.
type keyEvaluator struct {
	index *catalog.Index
	types []types.T
	parts []*rowEvaluator
	// predicate is nil unless the index is partial.
	predicate *rowEvaluator
}

func (r *executor) newKeyEvaluator(t *catalog.Table, index *catalog.Index) (*keyEvaluator, error) {
	k := &keyEvaluator{index: index}
	for _, sql := range listKeyExprs(t, index) {
		bound, err := bind.TableExpr(r.newBindEnv(), t, &sql, bind.IndexExpr, types.T{})
		if err != nil {
			return nil, clearErrorPosition(err)
		}
		part := r.newRowEvaluator(bound)
		k.types = append(k.types, bound.Expr.Type())
		k.parts = append(k.parts, part)
	}
	if index.Predicate == nil {
		return k, nil
	}
	bound, err := bind.TableExpr(r.newBindEnv(), t, index.Predicate, bind.IndexPredicate, types.Bool)
	if err != nil {
		return nil, clearErrorPosition(err)
	}
	k.predicate = r.newRowEvaluator(bound)
	return k, nil
}

// listKeyExprs returns each key of index as an SQL expression.
func listKeyExprs(t *catalog.Table, index *catalog.Index) []catalog.SQL {
	sources, exprs := make([]catalog.SQL, len(index.Attrs)), index.Exprs
	for i, attr := range index.Attrs {
		if attr < 0 {
			sources[i], exprs = exprs[0], exprs[1:]
		} else {
			sources[i].Text = ident.Quote(t.Columns[attr].Name)
		}
	}
	return sources
}

// encodeKeys implements transaction.Fill. The key expressions are not evaluated for rows that fail the index predicate,
// since they might raise an error.
func (k *keyEvaluator) encodeKeys(snapshot *table.Snapshot, rows []int64) (*vector.Vector, error) {
	covered, positions, err := k.filterCoveredRows(snapshot, rows)
	if err != nil {
		return nil, err
	}
	keys := new(vector.Vector)
	if len(covered) == 0 {
		keys.Fill(types.Bytea, types.Null, len(rows))
		return keys, nil
	}
	parts, err := k.evalKeyParts(snapshot, covered)
	if err != nil {
		return nil, err
	}
	keys.GatherOrNull(transaction.EncodeKeys(k.types, parts, nil, k.index.NullsNotDistinct), positions)
	return keys, nil
}

// filterCoveredRows returns the rows that satisfy the index predicate, and for each element of rows its position in
// covered, or -1.
func (k *keyEvaluator) filterCoveredRows(
	snapshot *table.Snapshot, rows []int64,
) (covered []int64, positions vector.SelectionVector, err error) {
	var matches *vector.Vector
	if k.predicate != nil {
		if matches, err = k.predicate.evalRows(snapshot, rows); err != nil {
			return nil, nil, err
		}
	}
	positions = slices.Repeat(vector.SelectionVector{-1}, len(rows))
	for i, row := range rows {
		if matches == nil || !matches.IsNull(i) && matches.Ints[i] != 0 {
			positions[i] = int32(len(covered))
			covered = append(covered, row)
		}
	}
	return covered, positions, nil
}

func (k *keyEvaluator) evalKeyParts(snapshot *table.Snapshot, rows []int64) (parts []*vector.Vector, err error) {
	parts = make([]*vector.Vector, len(k.parts))
	for i, part := range k.parts {
		if parts[i], err = part.evalRows(snapshot, rows); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// buildUniqueIndex builds index in the storage engine, if it is unique, and fails on a duplicate key. t must be in the
// transaction's catalog.
func (r *executor) buildUniqueIndex(t *catalog.Table, index *catalog.Index) error {
	if !index.Unique {
		return nil
	}
	k, err := r.newKeyEvaluator(t, index)
	if err != nil {
		return err
	}
	err = r.tx.AddKey(t, index, k.encodeKeys)
	duplicate, ok := errors.AsType[*transaction.DuplicateError](err)
	if !ok {
		return err
	}
	snapshot, err := r.tx.TakeLatestSnapshot().OpenTable(t)
	if err != nil {
		return err
	}
	parts, err := k.evalKeyParts(snapshot, snapshot.ListPositions([]int64{duplicate.RowID}))
	if err != nil {
		return err
	}
	var names []string
	for _, sql := range listKeyExprs(t, index) {
		names = append(names, sql.Text)
	}
	violation := pgerr.New(pgerr.UniqueViolation, `could not create unique index "%s"`, index.Name).
		WithDetail("Key (%s)=(%s) is duplicated.", strings.Join(names, ", "), r.formatFirstRow(k.types, parts))
	return r.annotateViolation(violation, t, index.Name)
}

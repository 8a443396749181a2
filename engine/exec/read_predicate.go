package exec

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// In a serializable transaction, each scan records a predicate that selects at least the rows on which the statement's
// result depends, whatever its access path. A plan's result is a function of those rows and of its guards.
const (
	// maxRecordedFilterKeys is the size of the largest runtime filter that becomes part of a predicate.
	maxRecordedFilterKeys = 1 << 15
	// filterBaseBytes and filterExprBytes are the approximate sizes of a rowFilter and of each expression node in it.
	filterBaseBytes, filterExprBytes = 512, 96
	// maxBoundValueBytes is the size of the largest value that becomes part of a readBound.
	maxBoundValueBytes = 256
)

// openScannedTable returns the table snapshot of n, and records the read.
func (ex *executor) openScannedTable(n *plan.Scan) (*table.Snapshot, error) {
	if ex.Snapshot.TracksReads() {
		conds := ex.bindScanFilter(n)
		attrs, keys := ex.findSmallestRuntimeFilter(n)
		if attrs == nil {
			attrs, keys, conds = ex.extractKeys(n, conds)
		}
		ex.Snapshot.RecordRead(n.Table, attrs, ex.newRowFilter(n, conds)).AddKeys(keys)
	}
	return ex.Snapshot.InspectTable(n.Table)
}

// openProbedTable returns the table snapshot of n for lookups by attrs. The caller adds each key that it looks up to
// the predicate, which may be nil.
func (ex *executor) openProbedTable(
	n *plan.Scan, attrs []catalog.Attr,
) (snapshot *table.Snapshot, read *transaction.ReadPredicate, err error) {
	if ex.Snapshot.TracksReads() {
		read = ex.Snapshot.RecordRead(n.Table, attrs, ex.newRowFilter(n, ex.bindScanFilter(n)))
	}
	snapshot, err = ex.Snapshot.InspectTable(n.Table)
	return snapshot, read, err
}

// listEqualityColumns returns the columns of t that the leading conditions of r equate with values.
func listEqualityColumns(t *catalog.Table, r *plan.IndexRange) (attrs []catalog.Attr) {
	for _, condition := range r.Alternatives[0] {
		col, isColumn := r.Definition.Keys[condition.Key].(*plan.Col)
		if !isColumn || condition.Test != plan.KeyEqual {
			break
		}
		attr := plan.ConvertColIDToAttr(col.ID)
		if !plan.HasSameEquality(condition.Values.Exprs[0].Type(), t.Columns[attr].Type) {
			break
		}
		attrs = append(attrs, attr)
	}
	return attrs
}

// bindScanFilter returns the conditions of n that depend only on the row once the parameters have their values. It
// omits those after a volatile one, whose effects also depend on the rows that they reject.
func (ex *executor) bindScanFilter(n *plan.Scan) (conds []plan.Expr) {
	for _, cond := range n.Filter {
		if plan.IsVolatile(cond) {
			break
		}
		bound := ex.bindConstants(cond)
		if plan.GetVolatility(bound) == function.Immutable && !plan.CollectCols(bound).Has(n.RowID) {
			conds = append(conds, bound)
		}
	}
	return conds
}

// bindConstants replaces the parameters, subqueries and calls in e that are constant for the execution by their values.
func (ex *executor) bindConstants(e plan.Expr) plan.Expr {
	switch e.(type) {
	case *plan.SubPlan:
		return e
	case *plan.Param, *plan.Subquery:
	default:
		e = plan.MapArgs(e, ex.bindConstants)
		if _, isCall := e.(*plan.Call); !isCall || slices.ContainsFunc(plan.ListArgs(e), isNotConstant) {
			return e
		}
	}
	if plan.GetVolatility(e).IsVolatile() {
		return e
	}
	value, err := expr.EvalConstant(&ex.exprEnv, e)
	if err != nil {
		return e
	}
	value.Str = strings.Clone(value.Str)
	return &plan.Const{Value: value, T: e.Type()}
}

func isNotConstant(e plan.Expr) bool {
	_, isConstant := e.(*plan.Const)
	return !isConstant
}

// findSmallestRuntimeFilter returns the column and the keys of a runtime filter of n, or nil if none is suitable.
func (ex *executor) findSmallestRuntimeFilter(n *plan.Scan) (attrs []catalog.Attr, keys []*vector.Vector) {
	if n.Index != nil || slices.ContainsFunc(n.Filter, plan.IsVolatile) {
		return nil, nil
	}
	maxKeyCount := maxRecordedFilterKeys
	for _, use := range n.RuntimeFilters {
		attr, isStored := n.FindAttr(use.Col)
		if r := ex.runtimeFilters[use.ID]; r != nil && isStored && r.keys.Len() <= maxKeyCount &&
			plan.HasSameEquality(r.compareType, n.Table.Columns[attr].Type) {
			attrs, keys, maxKeyCount = []catalog.Attr{attr}, []*vector.Vector{r.keys}, r.keys.Len()
		}
	}
	return attrs, keys
}

// extractKeys converts the equalities in conds, or else an IN list, to keys, which are cheaper to record and to test.
func (ex *executor) extractKeys(
	n *plan.Scan, conds []plan.Expr,
) (attrs []catalog.Attr, keys []*vector.Vector, remaining []plan.Expr) {
	scanCols := n.DeriveOutputs(nil)
	for _, cond := range conds {
		attr, value, isEquality := plan.MatchColumnEquality(n, scanCols, cond)
		if constant, isConstant := value.(*plan.Const); isEquality && isConstant && !slices.Contains(attrs, attr) {
			attrs, keys = append(attrs, attr), append(keys, vector.NewFromValues(constant.T, constant.Value))
		} else {
			remaining = append(remaining, cond)
		}
	}
	for i := 0; attrs == nil && i < len(conds); i++ {
		if attr, list, isList := plan.MatchValueList(n, conds[i]); isList {
			if values := ex.evalValueList(list); values != nil {
				return []catalog.Attr{attr}, []*vector.Vector{values}, slices.Delete(remaining, i, i+1)
			}
		}
	}
	return attrs, keys, remaining
}

// rowFilter implements transaction.RowFilter. It outlives its statement, and so references no execution state.
type rowFilter struct {
	scan *plan.Scan
	cond plan.Expr
	// bound is a further condition, which a readBound may add during the statement.
	bound   atomic.Pointer[plan.Expr]
	typeEnv types.Env
	budget  *memory.Budget
	size    int
}

// newRowFilter returns the conjunction of conds, which are immutable, or nil if it would accept all rows.
func (ex *executor) newRowFilter(n *plan.Scan, conds []plan.Expr) transaction.RowFilter {
	boundIndex := slices.IndexFunc(ex.statement.readBounds, func(b *readBound) bool { return b.scan == n })
	if len(conds) == 0 && boundIndex < 0 {
		return nil
	}
	f := &rowFilter{scan: n, cond: plan.CombineConjuncts(conds), budget: ex.Memory.NewSibling(), size: filterBaseBytes}
	f.typeEnv.CopySettings(ex.exprEnv.Env)
	if boundIndex >= 0 {
		ex.statement.readBounds[boundIndex].filter = f
	}
	plan.Contains(f.cond, func(e plan.Expr) bool {
		f.size += filterExprBytes
		if constant, ok := e.(*plan.Const); ok {
			f.size += len(constant.Value.Str)
		}
		return false
	})
	return f
}

func (f *rowFilter) Size() int { return f.size }

func (f *rowFilter) MatchesAny(snapshot *table.Snapshot, rows []int64) bool {
	defer f.budget.Close()
	env := &expr.Env{Context: function.Context{Ctx: context.Background(), Env: &f.typeEnv, Memory: f.budget}}
	cond, matchCount := f.cond, 0
	if bound := f.bound.Load(); bound != nil {
		cond = &plan.And{Args: []plan.Expr{cond, *bound}}
	}
	err := recoverPanic(func() (err error) {
		matchCount, err = countMatchingRows(env, f.scan, snapshot, cond, rows)
		return err
	})
	return err != nil || matchCount > 0
}

// recordGuard records that a plan may depend on property, which snapshot satisfies.
func recordGuard(snapshot *transaction.Snapshot, property plan.DataProperty) {
	isCovered := func(key []catalog.Attr) bool {
		return !slices.ContainsFunc(key, func(attr catalog.Attr) bool { return !slices.Contains(property.Attrs, attr) })
	}
	switch property.Kind {
	case plan.NotNull:
		snapshot.RecordColumnDependency(property.Table, property.Attrs, transaction.AddedNull)
	case plan.Unique:
		if !slices.ContainsFunc(property.Table.ListUniqueKeys(), isCovered) {
			snapshot.RecordColumnDependency(property.Table, property.Attrs, transaction.AddedValue)
		}
	case plan.Contained:
		snapshot.RecordColumnDependency(property.Table, property.Attrs, transaction.AddedValue)
		snapshot.RecordColumnDependency(property.Target, property.TargetAttrs, transaction.RemovedValue)
	}
}

package exec

import (
	"slices"
	"strings"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// readBound narrows the predicate that a serializable transaction records for a scan below ORDER BY with LIMIT, or
// below min and max. Once the last result row is known, no scanned row that sorts after it can affect the result.
//
// That holds only if each operator in between processes the scan's rows independently. Counterexample: a row that sorts
// last still changes a window function below the sort.
type readBound struct {
	scan *plan.Scan
	// A row can affect the result if it does not sort after the last result row in one of orders.
	orders [][]boundKey
	// remainingRows counts the result rows up to the last one.
	remainingRows int
	// filter is set once the scan has recorded its predicate.
	filter *rowFilter
}

// boundKey is a sort key. Its Col is the result column that has the value of expr, an expression over the scan.
type boundKey struct {
	plan.SortKey
	expr plan.Expr
}

// buildTrackedOperator is buildOperator, and narrows the predicate of a scan below n if it can.
func (ex *executor) buildTrackedOperator(n plan.Node, required plan.ColSet) (*pipeline, error) {
	bound := ex.findReadBound(n)
	if bound == nil {
		return ex.buildOperator(n, required)
	}
	for _, key := range slices.Concat(bound.orders...) {
		required = required.With(key.Col)
	}
	ex.statement.readBounds = append(ex.statement.readBounds, bound)
	s, err := ex.buildOperator(n, required)
	ex.statement.readBounds = ex.statement.readBounds[:len(ex.statement.readBounds)-1]
	if err != nil || bound.filter == nil {
		return s, err
	}
	layout := s.layout
	s.isSerial = true
	return s.appendOperator(func(_ *worker, next consumer) consumer {
		return func(f *batch.LazyBatch) error {
			if last := bound.remainingRows - 1; last >= 0 && last < f.Rows {
				bound.filter.bound.Store(new(bound.buildCondition(func(col plan.ColID) types.Value {
					return f.LoadColumn(layout.FindSlot(col)).GetValue(last)
				})))
			}
			bound.remainingRows -= f.Rows
			return next(f)
		}
	}), nil
}

// hasReadBound reports whether an operator at or below root has a bound, which a retained pipeline cannot apply.
func (ex *executor) hasReadBound(root plan.Node) (found bool) {
	if ex.Snapshot.TracksReads() {
		plan.Walk(root, func(n plan.Node) { found = found || ex.findReadBound(n) != nil })
	}
	return found
}

// findReadBound returns the bound that the result of n puts on a scan, or nil.
func (ex *executor) findReadBound(n plan.Node) *readBound {
	if !ex.Snapshot.TracksReads() {
		return nil
	}
	var bound *readBound
	var input plan.Node
	switch n := n.(type) {
	case *plan.Limit:
		bound, input = ex.findLimitBound(n)
	case *plan.Aggregate:
		bound, input = ex.findExtremeBound(n), n.Input
	}
	if bound == nil || plan.GetTreeVolatility(input).IsVolatile() || !bound.findScan(input) {
		return nil
	}
	scanCols := bound.scan.DeriveOutputs(nil).Subtract(plan.NewColSet(bound.scan.RowID))
	for i, keys := range bound.orders {
		for k := range keys {
			if keys[k].expr = ex.bindConstants(keys[k].expr); plan.GetVolatility(keys[k].expr) != function.Immutable ||
				!plan.CollectCols(keys[k].expr).IsSubsetOf(scanCols) {
				bound.orders[i] = keys[:k]
				break
			}
		}
	}
	return bound
}

// findLimitBound returns the bound of n without its scan, and the input of the Sort below n.
func (ex *executor) findLimitBound(n *plan.Limit) (*readBound, plan.Node) {
	if n.Count == nil || plan.GetVolatility(n.Count).IsVolatile() {
		return nil, nil
	}
	count, err := expr.EvalConstant(&ex.exprEnv, n.Count)
	if err != nil || count.Null {
		return nil, nil
	}
	for input := n.Input; ; input = input.Inputs()[0] {
		switch input := input.(type) {
		case *plan.Map, *plan.Filter, *plan.LockRows:
		case *plan.Sort:
			var keys []boundKey
			for _, key := range input.Keys {
				if !plan.DeriveOutputs(n).Has(key.Col) {
					break
				}
				keys = append(keys, boundKey{key, ex.query.Columns.NewRef(key.Col)})
			}
			if keys == nil || n.Ties != nil && !slices.Equal(n.Ties, input.Keys) {
				return nil, nil
			}
			return &readBound{orders: [][]boundKey{keys}, remainingRows: int(count.Int)}, input.Input
		default:
			return nil, nil
		}
	}
}

// findExtremeBound returns the bound of n without its scan, or nil unless n computes only minima and maxima.
func (ex *executor) findExtremeBound(n *plan.Aggregate) *readBound {
	if len(n.Keys) > 0 || len(n.Calls) == 0 {
		return nil
	}
	bound := &readBound{remainingRows: 1}
	for _, call := range n.Calls {
		if !call.IsExtreme() || !call.Args[0].Type().Is(ex.query.Columns.GetType(call.Col)) {
			return nil
		}
		key := plan.SortKey{Col: call.Col, Descending: call.Fn.Name == "max"}
		bound.orders = append(bound.orders, []boundKey{{key, call.Args[0]}})
	}
	return bound
}

// findScan sets b.scan to the scan at or below n that yields the first key, and inlines the projections on the way into
// the keys. It returns false if there is no such scan.
func (b *readBound) findScan(n plan.Node) bool {
	switch n := n.(type) {
	case *plan.Scan:
		b.scan = n
		return true
	case *plan.Map:
		for _, def := range slices.Backward(n.Defs) {
			b.inlineDefinition(def)
		}
		return b.findScan(n.Input)
	case *plan.Filter, *plan.Apply:
		return b.findScan(n.Inputs()[0])
	case *plan.Join:
		if plan.CollectCols(b.orders[0][0].expr).IsSubsetOf(plan.DeriveOutputs(n.Left)) {
			return !n.Kind.PadsLeft() && b.findScan(n.Left)
		}
		return n.Kind == plan.Inner && b.findScan(n.Right)
	}
	return false
}

func (b *readBound) inlineDefinition(def plan.Def) {
	for _, keys := range b.orders {
		for k := range keys {
			if col, isCol := keys[k].expr.(*plan.Col); isCol && col.ID == def.Col {
				keys[k].expr = plan.RelabelType(def.Expr, col.T)
			}
		}
	}
}

// buildCondition returns the condition that a row does not sort after the row whose columns getValue returns.
func (b *readBound) buildCondition(getValue func(plan.ColID) types.Value) plan.Expr {
	var alternatives []plan.Expr
	for _, keys := range b.orders {
		var cond plan.Expr = plan.NewBool(true)
		for _, key := range slices.Backward(keys) {
			last := &plan.Const{Value: getValue(key.Col), T: key.expr.Type()}
			if len(last.Value.Str) > maxBoundValueBytes {
				cond = plan.NewBool(true)
				continue
			}
			last.Value.Str = strings.Clone(last.Value.Str)
			isTied := &plan.Compare{Op: function.NotDistinct, Left: key.expr, Right: last}
			cond = &plan.Or{Args: []plan.Expr{key.buildPrecedence(last), &plan.And{Args: []plan.Expr{isTied, cond}}}}
		}
		alternatives = append(alternatives, cond)
	}
	return &plan.Or{Args: alternatives}
}

// buildPrecedence returns the condition that the key sorts before value.
func (k boundKey) buildPrecedence(value *plan.Const) plan.Expr {
	isNull, op := &plan.IsNull{Arg: k.expr}, function.Lt
	if k.Descending {
		op = function.Gt
	}
	precedes := &plan.Compare{Op: op, Left: k.expr, Right: value}
	switch {
	case value.Value.Null && !k.NullsFirst:
		return &plan.Not{Arg: isNull}
	case !value.Value.Null && k.NullsFirst:
		return &plan.Or{Args: []plan.Expr{isNull, precedes}}
	}
	return precedes
}

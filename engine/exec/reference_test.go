package exec_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// row is indexed by attribute in a table, by output position in a result, and by column id in the reference
// implementation.
type row []types.Value

// reference interprets plans one row at a time, with nested loops and comparison sorts. It shares no code with the
// executor.
type reference struct {
	*fixture
	// outerRow is the row that new rows are copied from. It has the arguments of the enclosing subplans, and NULL
	// elsewhere.
	outerRow row
	cteRows  map[plan.SharedID][]row
}

func (f *fixture) evalReference(q *plan.Query) (result []row) {
	ref := reference{f, slices.Repeat(row{types.Null}, q.Columns.Len()+1), map[plan.SharedID][]row{}}
	for _, r := range ref.evalNode(q.Root) {
		output := make(row, len(q.Outputs))
		for i := range output {
			output[i] = r[q.Outputs[i].Col]
		}
		result = append(result, output)
	}
	return result
}

func (ref reference) evalNode(n plan.Node) (rows []row) {
	switch n := n.(type) {
	case *plan.Scan:
		for _, stored := range ref.tableRows[n.Table] {
			r := slices.Clone(ref.outerRow)
			for _, col := range n.Cols {
				r[col.Col] = stored[col.Attr]
			}
			rows = append(rows, r)
		}
		return ref.filterRows(rows, n.Filter...)
	case *plan.Values:
		for _, exprs := range n.Rows {
			r := slices.Clone(ref.outerRow)
			for i, e := range exprs {
				r[n.Cols[i]] = ref.evalExpr(e, r)
			}
			rows = append(rows, r)
		}
	case *plan.Filter:
		return ref.filterRows(ref.evalNode(n.Input), n.Conds...)
	case *plan.Map:
		rows = ref.evalNode(n.Input)
		for _, r := range rows {
			for _, def := range n.Defs {
				r[def.Col] = ref.evalExpr(def.Expr, r)
			}
		}
	case *plan.Join:
		return ref.evalJoin(n)
	case *plan.Apply:
		return ref.evalApply(n)
	case *plan.Aggregate:
		return ref.evalAggregate(n)
	case *plan.Window:
		return ref.evalWindow(n)
	case *plan.Generate:
		return ref.evalGenerate(n)
	case *plan.Sort:
		return ref.sortRows(ref.evalNode(n.Input), n.Keys)
	case *plan.Limit:
		return ref.evalLimit(n)
	case *plan.Union:
		for _, branch := range n.Branches {
			rows = append(rows, ref.renameColumns(ref.evalNode(branch.Input), branch.Cols, n.Cols)...)
		}
	case *plan.With:
		ref.cteRows[n.ID] = ref.evalNode(n.Def)
		return ref.evalNode(n.Body)
	case *plan.SharedScan:
		return ref.renameColumns(ref.cteRows[n.ID], n.From, n.Cols)
	case *plan.Recursive:
		return ref.evalRecursive(n)
	default:
		ref.Fatalf("no reference implementation for %T", n)
	}
	return rows
}

func (ref reference) filterRows(rows []row, conds ...plan.Expr) []row {
	return slices.DeleteFunc(rows, func(r row) bool { return !ref.isSatisfied(conds, r) })
}

func (ref reference) isSatisfied(conds []plan.Expr, r row) bool {
	return !slices.ContainsFunc(conds, func(cond plan.Expr) bool { return ref.evalExpr(cond, r) != sqlTrue })
}

func (ref reference) renameColumns(rows []row, from, to []plan.ColID) (renamed []row) {
	for _, source := range rows {
		r := slices.Clone(ref.outerRow)
		for i := range from {
			r[to[i]] = source[from[i]]
		}
		renamed = append(renamed, r)
	}
	return renamed
}

func (ref reference) evalJoin(n *plan.Join) (rows []row) {
	rightRows, rightCols := ref.evalNode(n.Right), plan.DeriveOutputs(n.Right).ToSlice()
	isRightMatched := make([]bool, len(rightRows))
	emitsPairs := slices.Contains([]plan.JoinKind{plan.Inner, plan.Left, plan.Right, plan.Full, plan.Single}, n.Kind)
	for _, left := range ref.evalNode(n.Left) {
		pair, mark := slices.Clone(left), sqlFalse
		for i, right := range rightRows {
			for _, col := range rightCols {
				pair[col] = right[col]
			}
			if !ref.isSatisfied(n.On, pair) {
				continue
			}
			isRightMatched[i] = true
			mark = evalOr(mark, ref.evalExpr(cmp.Or[plan.Expr](n.Test, plan.NewBool(true)), pair))
			if emitsPairs {
				rows = append(rows, slices.Clone(pair))
			}
		}
		emitsUnmatched := slices.Contains([]plan.JoinKind{plan.Left, plan.Full, plan.Single, plan.Anti}, n.Kind)
		if n.Kind == plan.Mark {
			left[n.Mark] = mark
		}
		if n.Kind == plan.Mark || n.Kind == plan.Semi && mark == sqlTrue || emitsUnmatched && mark == sqlFalse {
			rows = append(rows, left)
		}
	}
	emitsUnmatched := slices.Contains([]plan.JoinKind{plan.Right, plan.Full, plan.RightAnti}, n.Kind)
	for i, right := range rightRows {
		if n.Kind == plan.RightSemi && isRightMatched[i] || emitsUnmatched && !isRightMatched[i] {
			rows = append(rows, right)
		}
	}
	return rows
}

// enterSubPlan returns the reference for one run of sub, for the outer row r.
func (ref reference) enterSubPlan(sub *plan.SubPlan, r row) reference {
	inner := reference{ref.fixture, slices.Clone(r), maps.Clone(ref.cteRows)}
	for _, arg := range sub.Args {
		inner.outerRow[arg.Col] = ref.evalExpr(arg.Expr, r)
	}
	return inner
}

func (ref reference) evalApply(n *plan.Apply) (rows []row) {
	for _, left := range ref.evalNode(n.Input) {
		pairs := ref.enterSubPlan(n.Right, left).evalNode(n.Right.Query.Root)
		if len(pairs) == 0 && n.Outer {
			pairs = []row{left}
		}
		rows = append(rows, pairs...)
	}
	return rows
}

// evalGenerate supports generate_series(start, stop) and string_to_table(text, delimiter).
func (ref reference) evalGenerate(n *plan.Generate) (rows []row) {
	for _, input := range ref.evalNode(n.Input) {
		var generated []row
		for _, call := range n.Calls {
			for i, value := range expandSet(call.Fn.Name, ref.evalExpr(call.Args[0], input),
				ref.evalExpr(call.Args[1], input)) {
				if i == len(generated) {
					generated = append(generated, slices.Clone(input))
				}
				generated[i][call.Cols[0]] = value
				generated[i][n.Ordinality] = types.NewIntValue(int64(i + 1))
			}
		}
		rows = append(rows, generated...)
	}
	return rows
}

func expandSet(name string, first, second types.Value) (values []types.Value) {
	switch {
	case first.Null || second.Null:
	case name == "generate_series":
		for i := first.Int; i <= second.Int; i++ {
			values = append(values, types.NewIntValue(i))
		}
	default:
		for field := range strings.SplitSeq(first.Str, second.Str) {
			values = append(values, types.NewStringValue(field))
		}
	}
	return values
}

func (ref reference) compareByKeys(a, b row, keys []plan.SortKey) int {
	for _, key := range keys {
		x, y := a[key.Col], b[key.Col]
		order, isReversed := int(types.BoolToInt(x.Null)-types.BoolToInt(y.Null)), key.NullsFirst
		if !x.Null && !y.Null {
			order, isReversed = ref.columns.GetType(key.Col).Compare(x, y), key.Descending
		}
		if isReversed {
			order = -order
		}
		if order != 0 {
			return order
		}
	}
	return 0
}

func (ref reference) sortRows(rows []row, keys []plan.SortKey) []row {
	return slices.SortedStableFunc(slices.Values(rows), func(a, b row) int { return ref.compareByKeys(a, b, keys) })
}

// groupRows returns the rows of each distinct combination of cols, in input order within a group.
func (ref reference) groupRows(rows []row, cols []plan.ColID) (groups [][]row) {
	var keys []plan.SortKey
	for _, col := range cols {
		keys = append(keys, plan.SortKey{Col: col})
	}
	rows = ref.sortRows(rows, keys)
	for i, r := range rows {
		if i == 0 || ref.compareByKeys(rows[i-1], r, keys) != 0 {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], r)
	}
	return groups
}

func (ref reference) evalLimit(n *plan.Limit) []row {
	rows := ref.evalNode(n.Input)
	if n.Offset != nil {
		rows = rows[min(int(ref.evalExpr(n.Offset, nil).Int), len(rows)):]
	}
	if n.Count == nil {
		return rows
	}
	end := min(int(ref.evalExpr(n.Count, nil).Int), len(rows))
	for n.Ties != nil && end > 0 && end < len(rows) && ref.compareByKeys(rows[end-1], rows[end], n.Ties) == 0 {
		end++
	}
	return rows[:end]
}

func (ref reference) evalRecursive(n *plan.Recursive) (rows []row) {
	for branch := n.Base; ; branch = n.Step {
		previousCount := len(rows)
		for _, r := range ref.renameColumns(ref.evalNode(branch.Input), branch.Cols, n.Cols) {
			if !n.Distinct || !slices.ContainsFunc(rows, func(other row) bool { return slices.Equal(r, other) }) {
				rows = append(rows, r)
			}
		}
		if len(rows) == previousCount {
			return rows
		}
		ref.cteRows[n.ID] = rows[previousCount:]
	}
}

func (ref reference) evalAggregate(n *plan.Aggregate) (rows []row) {
	groups := ref.groupRows(ref.evalNode(n.Input), n.Keys)
	if len(groups) == 0 && len(n.Keys) == 0 {
		groups = [][]row{nil}
	}
	for _, group := range groups {
		r := slices.Clone(ref.outerRow)
		for _, col := range slices.Concat(n.Keys, n.Carried) {
			r[col] = group[0][col]
		}
		for _, call := range n.Calls {
			r[call.Col] = ref.evalAggregateCall(call, ref.sortRows(group, call.Order))
		}
		rows = append(rows, r)
	}
	return rows
}

// evalAggregateCall supports count, sum of integers, min, max, and string_agg with a comma.
func (ref reference) evalAggregateCall(call plan.AggregateCall, rows []row) types.Value {
	var values []types.Value
	for _, r := range rows {
		value := sqlTrue
		if len(call.Args) > 0 {
			value = ref.evalExpr(call.Args[0], r)
		}
		if !value.Null && ref.isSatisfied(plan.SplitConjuncts(call.Filter), r) &&
			(!call.Distinct || !slices.Contains(values, value)) {
			values = append(values, value)
		}
	}
	switch {
	case call.Fn.Name == "count":
		return types.NewIntValue(int64(len(values)))
	case len(values) == 0:
		return types.Null
	case call.Fn.Name == "min":
		return slices.MinFunc(values, call.Args[0].Type().Compare)
	case call.Fn.Name == "max":
		return slices.MaxFunc(values, call.Args[0].Type().Compare)
	}
	total := values[0]
	for _, value := range values[1:] {
		if call.Fn.Name == "sum" {
			total.Int += value.Int
		} else {
			total.Str += "," + value.Str
		}
	}
	return total
}

var sqlTrue, sqlFalse = types.NewBoolValue(true), types.NewBoolValue(false)

func evalOr(a, b types.Value) types.Value {
	if a == sqlTrue || b == sqlFalse {
		return a
	}
	return b
}

func (ref reference) evalExpr(e plan.Expr, r row) types.Value {
	switch e := e.(type) {
	case *plan.Col:
		return r[e.ID]
	case *plan.Const:
		return e.Value
	case *plan.Param:
		return ref.outerRow[e.Outer]
	case *plan.IsNull:
		return types.NewBoolValue(ref.evalExpr(e.Arg, r).Null)
	case *plan.Compare:
		return evalComparison(e.Op, e.Left.Type(), ref.evalExpr(e.Left, r), ref.evalExpr(e.Right, r))
	case *plan.Or:
		return evalOr(ref.evalExpr(e.Args[0], r), ref.evalExpr(e.Args[1], r))
	case *plan.In:
		result := sqlFalse
		for _, element := range e.List {
			result = evalOr(result, ref.evalExpr(newEquality(e.Arg, element), r))
		}
		return result
	case *plan.Case:
		for _, when := range e.Whens {
			if ref.evalExpr(when.Cond, r) == sqlTrue {
				return ref.evalExpr(when.Then, r)
			}
		}
		return ref.evalExpr(e.Else, r)
	case *plan.Call:
		return evalOperator(e.Fn.Name, ref.evalExpr(e.Args[0], r), ref.evalExpr(e.Args[1], r))
	case *plan.SubPlan:
		return ref.enterSubPlan(e, r).evalSubquery(e.Query)
	case *plan.Subquery:
		return ref.evalSubquery(e)
	}
	panic(fmt.Sprintf("no reference implementation for %T", e))
}

func (ref reference) evalSubquery(sub *plan.Subquery) types.Value {
	rows := ref.evalNode(sub.Root)
	switch {
	case sub.Kind == plan.ExistsSubquery:
		return types.NewBoolValue(len(rows) > 0)
	case sub.Kind == plan.AnySubquery:
		result := sqlFalse
		for _, r := range rows {
			result = evalOr(result, ref.evalExpr(sub.Result, r))
		}
		return result
	case len(rows) == 0:
		return types.Null
	}
	return ref.evalExpr(sub.Result, rows[0])
}

func evalComparison(op function.Comparison, t types.T, a, b types.Value) types.Value {
	switch {
	case !a.Null && !b.Null:
		return types.NewBoolValue(op.MatchesOrder(t.Compare(a, b)))
	case op == function.NotDistinct:
		return types.NewBoolValue(a.Null == b.Null)
	}
	return types.Null
}

func evalOperator(name string, a, b types.Value) types.Value {
	switch {
	case a.Null || b.Null:
		return types.Null
	case name == "+":
		return types.NewIntValue(a.Int + b.Int)
	case name == "%":
		return types.NewIntValue(a.Int % b.Int)
	case name == "||":
		return types.NewStringValue(a.Str + b.Str)
	}
	panic("no reference implementation for " + name)
}

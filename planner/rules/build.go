package rules

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// This file builds the nodes and expressions that several rules need.

// addFilter returns input filtered by conds.
func addFilter(input plan.Node, conds []plan.Expr) plan.Node {
	if len(conds) == 0 {
		return input
	}
	return &plan.Filter{Input: input, Conds: conds}
}

// addDefs returns input extended by defs. If input is a Map, they are appended to a copy of it.
func addDefs(input plan.Node, defs ...plan.Def) plan.Node {
	if len(defs) == 0 {
		return input
	}
	if below, ok := input.(*plan.Map); ok {
		return &plan.Map{Input: below.Input, Defs: slices.Concat(below.Defs, defs)}
	}
	return &plan.Map{Input: input, Defs: defs}
}

// addSort returns input sorted by keys, or input itself if keys is empty.
func addSort(input plan.Node, keys []plan.SortKey) plan.Node {
	if len(keys) == 0 {
		return input
	}
	return &plan.Sort{Input: input, Keys: keys}
}

func replaceInput(n, input plan.Node) plan.Node {
	return plan.MapInputs(n, func(plan.Node) plan.Node { return input })
}

// copyJoin returns a copy of j with the given inputs and conditions.
func copyJoin(j *plan.Join, left, right plan.Node, on []plan.Expr) *plan.Join {
	c := *j
	c.Left, c.Right, c.On = left, right, on
	return &c
}

// mirrorJoin returns an inner or full join with its inputs exchanged.
func mirrorJoin(j *plan.Join) *plan.Join {
	c := copyJoin(j, j.Right, j.Left, j.On)
	c.Declared = plan.Declaration{Left: j.Declared.Right, Right: j.Declared.Left}
	return c
}

// isOneRow reports whether n is the input of a SELECT without FROM.
func isOneRow(n plan.Node) bool {
	values, ok := n.(*plan.Values)
	return ok && len(values.Rows) == 1 && len(values.Cols) == 0
}

// addNullColumns returns input extended by cols, each defined as NULL.
func (r *Rewriter) addNullColumns(input plan.Node, cols plan.ColSet) plan.Node {
	return addDefs(input, mapSlice(cols.ToSlice(), func(col plan.ColID) plan.Def {
		return plan.Def{Col: col, Expr: plan.NewNull(r.columns.GetType(col))}
	})...)
}

// addAliases returns input extended by each to[i] as an alias of from[i].
func (r *Rewriter) addAliases(input plan.Node, from, to []plan.ColID) plan.Node {
	defs := make([]plan.Def, len(to))
	for i, col := range to {
		defs[i] = plan.Def{Col: col, Expr: &plan.Col{ID: from[i], T: r.columns.GetType(col)}}
	}
	return addDefs(input, defs...)
}

// newDef allocates a column and returns its definition as e.
func (r *Rewriter) newDef(name string, e plan.Expr) plan.Def {
	return plan.Def{Col: r.columns.Add(name, e.Type()), Expr: e}
}

func (r *Rewriter) newColRef(col plan.ColID) plan.Expr { return r.columns.NewRef(col) }

func newCompare(op function.Comparison, left, right plan.Expr) plan.Expr {
	return &plan.Compare{Op: op, Left: left, Right: right}
}

func newBigint(i int64) plan.Expr { return &plan.Const{Value: types.NewIntValue(i), T: types.Int8} }

func newIsNotNull(e plan.Expr) plan.Expr { return &plan.Not{Arg: &plan.IsNull{Arg: e}} }

// newIsTruth returns "e IS TRUE" or "e IS FALSE".
func newIsTruth(e plan.Expr, truth bool) plan.Expr {
	return newCompare(function.NotDistinct, e, plan.NewBool(truth))
}

// newIsNotTruth returns "e IS NOT TRUE" or "e IS NOT FALSE".
func newIsNotTruth(e plan.Expr, truth bool) plan.Expr {
	return newCompare(function.Distinct, e, plan.NewBool(truth))
}

// newConditional returns CASE WHEN cond THEN e END, or e if cond is nil.
func newConditional(cond, e plan.Expr) plan.Expr {
	if cond == nil {
		return e
	}
	return &plan.Case{Whens: []plan.When{{Cond: cond, Then: e}}, Else: plan.NewNull(e.Type()), T: e.Type()}
}

// newCoalesce returns COALESCE(e, fallback).
func newCoalesce(e, fallback plan.Expr) plan.Expr {
	return &plan.Coalesce{Args: []plan.Expr{e, fallback}, T: e.Type()}
}

func mapSlice[E, R any](list []E, f func(E) R) []R {
	result := make([]R, len(list))
	for i, e := range list {
		result[i] = f(e)
	}
	return result
}

// partitionSlice splits list, preserving order, into the elements that satisfy predicate and the others.
func partitionSlice[E any](list []E, predicate func(E) bool) (passed, failed []E) {
	for _, e := range list {
		if predicate(e) {
			passed = append(passed, e)
		} else {
			failed = append(failed, e)
		}
	}
	return passed, failed
}

// filterSlice returns the elements of list that satisfy predicate. If all do, it returns list without copying.
func filterSlice[E any](list []E, predicate func(E) bool) []E {
	first := slices.IndexFunc(list, func(e E) bool { return !predicate(e) })
	if first < 0 {
		return list
	}
	result := slices.Clone(list[:first])
	for _, e := range list[first+1:] {
		if predicate(e) {
			result = append(result, e)
		}
	}
	return result
}

func allMatch[E any](list []E, predicate func(E) bool) bool {
	return !slices.ContainsFunc(list, func(e E) bool { return !predicate(e) })
}

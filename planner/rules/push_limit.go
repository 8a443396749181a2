package rules

import (
	"math"
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/plan/props"
)

// minRowsForDataCheck is the input size below which checking a data property costs more than it could save.
const minRowsForDataCheck = 16

// PushLimits moves a LIMIT, with its Sort if it has one, below the operators that yield exactly one row per input row.
//
//	Limit 10                         Sort i.amount
//	  Sort i.amount                    LeftJoin
//	    LeftJoin              =>         Limit 10
//	      Scan i                           Sort i.amount, Scan i
//	      Scan h                         Scan h
//
// Those are a Map, a subquery's join, a left join with at most one match, and an inner join with exactly one, provided
// that the sort keys do not depend on them. Each branch of a union gets a copy whose count includes the offset.
func PushLimits(r *Rewriter, root plan.Node) plan.Node {
	return r.rewriteBottomUp(root, func(n plan.Node) plan.Node {
		if limit, ok := n.(*plan.Limit); ok && limit.Count != nil {
			return r.pushLimit(limit, r.keepsRowCount, true)
		}
		return n
	})
}

// pushLimit moves one limit below the joins that accept allows and, if intoUnions is set, into the branches of a union.
func (r *Rewriter) pushLimit(limit *plan.Limit, accept func(*plan.Join) bool, intoUnions bool) plan.Node {
	input := limit.Input
	if m, ok := input.(*plan.Map); ok && limit.Offset != nil &&
		slices.ContainsFunc(listDefExprs(m.Defs), plan.CanFail) {
		// The rows that OFFSET skips raise their errors too, so only a limit that includes them moves below the Map.
		if count, ok := countReadRows(limit); ok {
			return replaceInput(limit, r.pushLimit(&plan.Limit{Input: m, Count: count}, accept, intoUnions))
		}
		return limit
	}
	var deferredDefs []plan.Def
	if m, ok := input.(*plan.Map); ok && r.isMovableMap(m) {
		input, deferredDefs = m.Input, m.Defs
	}
	var keys []plan.SortKey
	if sort, ok := input.(*plan.Sort); ok {
		input, keys = sort.Input, sort.Keys
	}
	if len(limit.Ties) > 0 && !slices.Equal(limit.Ties, keys) {
		return limit
	}
	var sortDefs []plan.Def
	if m, ok := input.(*plan.Map); ok && r.isMovableMap(m) {
		var rest []plan.Def
		sortDefs, rest = splitDefs(m.Defs, collectSortCols(keys))
		input, deferredDefs = m.Input, slices.Concat(rest, deferredDefs)
	}
	joins := &joinDeferral{Rewriter: r, accept: accept}
	input = joins.extractJoins(input, addSourceCols(collectSortCols(keys), sortDefs))
	if union, ok := input.(*plan.Union); ok && intoUnions && len(sortDefs) == 0 {
		input = r.pushLimitIntoBranches(union, limit, keys)
	}
	result := replaceInput(limit, addSort(addDefs(input, sortDefs...), keys))
	if len(joins.joins) > 0 {
		r.recordRewrite("limit_below_join")
		result = addSort(joins.reapplyJoins(result), keys)
	}
	return addDefs(result, deferredDefs...)
}

func (r *Rewriter) isMovableMap(m *plan.Map) bool {
	return !slices.ContainsFunc(listDefExprs(m.Defs), isVolatile)
}

func (r *Rewriter) keepsRowCount(j *plan.Join) bool {
	switch {
	case r.hasEffects(j.Right) || j.Kind == plan.Semi || j.Kind == plan.Anti:
		return false
	case j.Kind == plan.Single || j.Kind == plan.Mark || j.Limit.KeepsAtMostOne():
		return true
	case r.estimateRows(j.Left) < minRowsForDataCheck && j.Declared.Right == plan.Many:
		return false
	case j.Kind == plan.Left:
		return r.proveAtMostOneMatch(j).proven
	}
	return r.proveExactlyOneMatch(j).proven
}

// countReadRows returns the sum of limit's count and offset, or false if that is not a literal or a parameter.
func countReadRows(limit *plan.Limit) (plan.Expr, bool) {
	maxRows := limit.Count
	if limit.Offset != nil {
		count, hasCount := props.GetLiteralCount(limit.Count)
		offset, hasOffset := props.GetLiteralCount(limit.Offset)
		if !hasCount || !hasOffset || count > math.MaxInt64-offset {
			return nil, false
		}
		maxRows = newBigint(count + offset)
	}
	return maxRows, isLiteralOrParam(maxRows) && len(limit.Ties) == 0
}

func (r *Rewriter) pushLimitIntoBranches(u *plan.Union, limit *plan.Limit, keys []plan.SortKey) plan.Node {
	maxRows, ok := countReadRows(limit)
	if !ok {
		return u
	}
	r.recordRewrite("limit_into_union")
	return &plan.Union{Cols: u.Cols, Branches: mapSlice(u.Branches, func(b plan.Branch) plan.Branch {
		names := newRenaming(u.Cols, b.Cols)
		branchKeys := mapSlice(keys, func(key plan.SortKey) plan.SortKey { key.Col = names[key.Col]; return key })
		branchLimit := &plan.Limit{Input: addSort(b.Input, branchKeys), Count: maxRows}
		return plan.Branch{Input: r.pushLimit(branchLimit, r.keepsRowCount, true), Cols: b.Cols}
	})}
}

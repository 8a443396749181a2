package physical

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
)

// probeSide is a join as a subplan that reads scan for each row of outer.
//
// Sound when the join preserves no unmatched row of the scan, and no condition is volatile. The join's conditions
// follow those of the scan, so they see no row that they did not see before.
type probeSide struct {
	// join has outer as its left input. Its right input is scan, or calculations over it.
	join  *plan.Join
	outer plan.Node
	scan  *plan.Scan
}

// probeJoinKinds are the kinds of join that can read their right input for each left row.
var probeJoinKinds = []plan.JoinKind{plan.Inner, plan.Left, plan.Single, plan.Semi, plan.Anti, plan.Mark}

// listProbeSides returns the ways in which j can be a subplan.
func listProbeSides(j *plan.Join) (sides []probeSide) {
	for _, join := range []*plan.Join{j, {Kind: mirrorJoinKind(j.Kind), Left: j.Right, Right: j.Left, On: j.On}} {
		if scan := findSourceScan(join.Right); scan != nil && slices.Contains(probeJoinKinds, join.Kind) {
			sides = append(sides, probeSide{join, join.Left, scan})
		}
	}
	return sides
}

// findSourceScan returns n or the input of its calculations, if that is a scan, and otherwise nil.
func findSourceScan(n plan.Node) *plan.Scan {
	if m, ok := n.(*plan.Map); ok {
		return findSourceScan(m.Input)
	}
	scan, _ := n.(*plan.Scan)
	return scan
}

// replaceSourceScan returns the calculations of n over scan.
func replaceSourceScan(n plan.Node, scan *plan.Scan) plan.Node {
	if m, ok := n.(*plan.Map); ok {
		return m.WithInputs([]plan.Node{replaceSourceScan(m.Input, scan)})
	}
	return scan
}

// mirrorJoinKind returns the equivalent of kind with swapped inputs, or Full if there is none.
func mirrorJoinKind(kind plan.JoinKind) plan.JoinKind {
	for original, mirrored := range mirroredKinds {
		if kind == original {
			return mirrored
		}
		if kind == mirrored {
			return original
		}
	}
	return plan.Full
}

// addConditions returns the scan with the join's conditions, or nil if they cannot move into it or none reads outer.
func (s probeSide) addConditions(conds []plan.Expr) *plan.Scan {
	inner := *s.scan
	inner.Filter, inner.Index = slices.Concat(s.scan.Filter, conds), nil
	condCols, scanCols := plan.CollectCols(conds...), s.scan.DeriveOutputs(nil)
	if condCols.IsSubsetOf(scanCols) || condCols.Overlaps(plan.DeriveOutputs(s.join.Right).Subtract(scanCols)) {
		return nil
	}
	isMovable := canRunInSubPlan(s.join)
	plan.Walk(s.join.Right, func(n plan.Node) { isMovable = isMovable && canRunInSubPlan(n) })
	if !isMovable {
		return nil
	}
	return &inner
}

// canRunInSubPlan reports whether the expressions of n are not volatile and have no subquery.
func canRunInSubPlan(n plan.Node) bool {
	return !plan.GetNodeVolatility(n).IsVolatile() && !plan.HasSubqueries(n)
}

// parameterizeScan returns the subplan whose source is inner, the result of side.addConditions.
func (c *physicalPlanner) parameterizeScan(side probeSide, inner *plan.Scan) *plan.SubPlan {
	j, queryKind := side.join, plan.ExistsSubquery
	if j.Kind.YieldsRight() {
		queryKind = plan.RowsSubquery
	} else if j.Test != nil {
		queryKind = plan.AnySubquery
	}
	return c.ParameterizeOuterColumns(plan.NewSubquery(queryKind, replaceSourceScan(j.Right, inner), j.Test))
}

// buildJoin returns the node that runs sub for each outer row.
func (s probeSide) buildJoin(sub *plan.SubPlan) plan.Node {
	switch j := s.join; j.Kind {
	case plan.Semi:
		return &plan.Filter{Input: s.outer, Conds: []plan.Expr{sub}}
	case plan.Anti:
		return &plan.Filter{Input: s.outer, Conds: []plan.Expr{&plan.Not{Arg: sub}}}
	case plan.Mark:
		return &plan.Map{Input: s.outer, Defs: []plan.Def{{Col: j.Mark, Expr: sub}}}
	default:
		return &plan.Apply{
			Input: s.outer, Right: sub, Cols: plan.DeriveOutputs(j.Right).ToSlice(), Outer: j.Kind.PadsRight(),
			IsSingle: j.Kind == plan.Single,
		}
	}
}

package physical

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/cost"
	"github.com/coppicedb/coppice/planner/rules"
)

// isDisjunctionCandidate reports whether cond may be a plan.Disjunction for some division of its columns. It keeps
// the other ORs from being analysed for every pair of inputs that the search considers.
func (g *joinGraph) isDisjunctionCandidate(cond plan.Expr) bool {
	return g.IsEnabled(rules.DisjunctiveJoins) && plan.MayBeDisjunction(cond) &&
		plan.Contains(cond, func(e plan.Expr) bool {
			c, ok := e.(*plan.Compare)
			return ok && !plan.CollectCols(c.Left).IsEmpty() && !plan.CollectCols(c.Right).IsEmpty()
		})
}

// chooseDisjunctiveAlgorithm estimates j as a search for each arm of a disjunction of e, in hash tables or in indexes
// on build. ok is false if e has no disjunction.
func (g *joinGraph) chooseDisjunctiveAlgorithm(
	j cost.Join, e *joinEdge, build *partialPlan,
) (_ cost.Estimate, _ *indexLookup, ok bool) {
	if len(e.disjunctions) == 0 {
		return cost.Estimate{}, nil, false
	}
	d, ok := plan.FindDisjunction(e.disjunctions, g.collectCols(build.leaves))
	if !ok {
		return cost.Estimate{}, nil, false
	}
	cond := e.disjunctions[d.Index]
	hashEstimate := j.EstimateDisjunctiveHashJoin(d.Arms, g.estimator.EstimateSelectivity([]plan.Expr{cond}))
	var lookups []cost.Lookup
	found := &indexLookup{disjunction: cond}
	for _, arm := range d.Arms {
		armEdge := joinEdge{kind: e.kind, sides: slices.Clone(e.sides)}
		for _, key := range arm.Keys {
			armEdge.sides = append(armEdge.sides, [2]plan.Expr{key.Left, key.Right})
		}
		l := g.findIndexLookup(&armEdge, build)
		if l == nil || arm.IsArrayOnRight || hasGuardedKey(arm, e) {
			return hashEstimate, nil, true
		}
		lookups, found.armAttrs = append(lookups, l.Lookup), append(found.armAttrs, l.attrs)
		found.Matches += l.Matches
	}
	if estimate := j.EstimateDisjunctiveLookupJoin(d.Arms, lookups); estimate.Cost() < hashEstimate.Cost() {
		return estimate, found, true
	}
	return hashEstimate, nil, true
}

// hasGuardedKey reports whether a probe-side key of arm can fail, and other conditions of e may guard it. A lookup
// join evaluates its keys for every probe row.
func hasGuardedKey(arm plan.JoinArm, e *joinEdge) bool {
	canFail := arm.Elements != nil && plan.CanFail(arm.Elements.Array) ||
		slices.ContainsFunc(arm.Keys, func(key plan.JoinKey) bool { return plan.CanFail(key.Left) })
	return canFail && (len(arm.Residuals) > 0 || len(arm.Keys) > 1 || len(e.keys) > 0 || e.residualCount > 1)
}

func (g *joinGraph) collectCols(leaves leafSet) (cols plan.ColSet) {
	for rest := leaves; rest != 0; rest &= rest - 1 {
		cols.AddAll(g.leaves[rest.firstIndex()].cols)
	}
	return cols
}

// markDisjunctive makes j a disjunctive join if it has a disjunction.
func (g *joinGraph) markDisjunctive(j *plan.Join) {
	if j.Test != nil || j.Kind == plan.AsOf || !slices.ContainsFunc(j.On, g.isDisjunctionCandidate) {
		return
	}
	if _, j.IsDisjunctive = plan.FindDisjunction(j.On, plan.DeriveOutputs(j.Right)); j.IsDisjunctive {
		g.query.RecordRewrite("disjunctive_join")
	}
}

// findArmIndexes returns the indexes of l if they serve the arms of the disjunctive join j, and otherwise nil.
func findArmIndexes(j *plan.Join, l *indexLookup) [][]catalog.Attr {
	scan := j.Right.(*plan.Scan)
	d, ok := plan.FindDisjunction(j.On, scan.DeriveOutputs(nil))
	if !ok || j.On[d.Index] != l.disjunction {
		return nil
	}
	for i, arm := range d.Arms {
		if _, _, ok := plan.FindLookupKeys(scan, l.armAttrs[i], j.ListArmLookupConds(d.Index, arm)); !ok {
			return nil
		}
	}
	return l.armAttrs
}

package physical

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/rules"
)

// A hash join materializes its build side before its probe side runs, so it can publish the build keys as a runtime
// filter to the probe side's scans. The join would discard a row whose column is not among those keys, and every row
// derived from it with the same value. Discarding it at the scan is therefore sound if the operators in between process
// each value of that column independently. Below an outer join it may turn a match into NULL padding, but a padded key
// is NULL and is discarded too.

// maxFilterSelectivity is the highest selectivity at which a runtime filter saves more than it costs.
const maxFilterSelectivity = 0.5

// dropsUnmatchedProbeRows reports whether a join of this kind discards the left rows that have no match.
func dropsUnmatchedProbeRows(kind plan.JoinKind) bool {
	return !kind.PadsRight() && kind != plan.Anti && kind != plan.Mark
}

// AddRuntimeFilters adds a runtime filter to each hash join that has a selective key, and its uses to the scans on the
// probe side.
func AddRuntimeFilters(r *rules.Rewriter, root plan.Node) plan.Node {
	return r.RewriteQueryBlocks(root, newPhysicalPlanner(r).addRuntimeFilters)
}

// addRuntimeFilters adds a runtime filter for each selective key of the joins in n and below it.
func (c *physicalPlanner) addRuntimeFilters(n plan.Node) plan.Node {
	n = c.estimator.CopyEstimate(n, plan.MapInputs(n, c.addRuntimeFilters))
	j, ok := n.(*plan.Join)
	if !ok || j.Index != nil || !dropsUnmatchedProbeRows(j.Kind) {
		return n
	}
	keys, _ := plan.SplitKeys(j.On, plan.DeriveOutputs(j.Right))
	filtered := *j
	for _, key := range keys {
		col, isCol := key.Left.(*plan.Col)
		if !isCol || !plan.HasSameEquality(col.T, c.query.Columns.GetType(col.ID)) {
			continue
		}
		c.lastRuntimeFilterID++
		r := &runtimeFilterPushdown{
			physicalPlanner: c, id: c.lastRuntimeFilterID,
			keyCount: min(c.estimator.EstimateRows(j.Right), c.estimator.EstimateExprDistinct(key.Right)),
		}
		r.selectivity = c.estimator.DescribeKey(key).EstimateFilterSelectivity(c.estimator.EstimateRows(j.Right))
		if left := r.pushInto(filtered.Left, col.ID); left != filtered.Left {
			filtered.Left = left
			filtered.RuntimeFilters = append(filtered.RuntimeFilters, plan.RuntimeFilter{ID: r.id, Key: key.Right})
			c.query.RecordRewrite("semi_join_reduction")
		}
	}
	if filtered.RuntimeFilters == nil {
		return n
	}
	return c.estimator.CopyEstimate(n, &filtered)
}

// runtimeFilterPushdown pushes one runtime filter down a plan.
type runtimeFilterPushdown struct {
	*physicalPlanner
	id plan.RuntimeFilterID
	// keyCount is the filter's estimated number of keys, and selectivity the estimated fraction of rows that pass it.
	keyCount, selectivity float64
	// inUnion is set below a union, where the filter may skip a whole branch and so is useful at any selectivity.
	inUnion bool
}

// pushInto returns n with the runtime filter applied at the sources of col.
func (r *runtimeFilterPushdown) pushInto(n plan.Node, col plan.ColID) plan.Node {
	switch n := n.(type) {
	case *plan.Scan:
		return r.pushIntoScan(n, col)
	case *plan.Map:
		return r.pushIntoMap(n, col)
	case *plan.Join:
		return r.pushIntoJoin(n, col)
	case *plan.Union:
		index := slices.Index(n.Cols, col)
		inputs := n.Inputs()
		inner := *r
		inner.inUnion = true
		for i, branch := range n.Branches {
			inputs[i] = inner.pushIntoEquivalent(branch.Input, branch.Cols[index], col)
		}
		return r.replaceInputs(n, inputs...)
	case *plan.With:
		return r.replaceInputs(n, n.Def, r.pushInto(n.Body, col))
	case *plan.Aggregate:
		if !slices.Contains(n.Keys, col) && (len(n.Keys) == 0 || !slices.Contains(n.Carried, col)) {
			return n
		}
	case *plan.Window:
		if !slices.Contains(n.Partition, col) {
			return n
		}
	case *plan.Generate, *plan.Apply:
		if !plan.DeriveOutputs(n.Inputs()[0]).Has(col) {
			return n
		}
	case *plan.Filter, *plan.Sort:
	default:
		return n
	}
	if plan.GetNodeVolatility(n).IsVolatile() {
		return n
	}
	return r.replaceInputs(n, r.pushInto(n.Inputs()[0], col))
}

// pushIntoEquivalent continues with other, a column that holds the values of col, if both have the same equality
// semantics.
func (r *runtimeFilterPushdown) pushIntoEquivalent(n plan.Node, other, col plan.ColID) plan.Node {
	if columns := r.query.Columns; !plan.HasSameEquality(columns.GetType(other), columns.GetType(col)) {
		return n
	}
	return r.pushInto(n, other)
}

func (r *runtimeFilterPushdown) replaceInputs(n plan.Node, inputs ...plan.Node) plan.Node {
	if slices.Equal(inputs, n.Inputs()) {
		return n
	}
	return r.estimator.CopyEstimate(n, n.WithInputs(inputs))
}

func (r *runtimeFilterPushdown) pushIntoScan(n *plan.Scan, col plan.ColID) plan.Node {
	attr, stored := n.FindAttr(col)
	if !stored || n.Index != nil ||
		r.selectivity > maxFilterSelectivity && !(r.inUnion && r.keyCount <= maxCheapFilterKeys) {
		return n
	}
	filtered := *n
	indexed := r.IsEnabled(rules.JoinIndexes) &&
		slices.ContainsFunc(listIndexableColumns(n.Table), func(attrs []int) bool {
			return len(attrs) == 1 && attrs[0] == attr
		})
	filtered.RuntimeFilters = append(slices.Clip(n.RuntimeFilters),
		plan.RuntimeFilterUse{ID: r.id, Col: col, Indexed: indexed})
	return r.estimator.CopyEstimate(n, &filtered)
}

// maxCheapFilterKeys is the number of keys up to which a runtime filter has negligible cost.
const maxCheapFilterKeys = 64

func (r *runtimeFilterPushdown) pushIntoMap(n *plan.Map, col plan.ColID) plan.Node {
	index := slices.IndexFunc(n.Defs, func(def plan.Def) bool { return def.Col == col })
	switch {
	case plan.GetNodeVolatility(n).IsVolatile():
		return n
	case index < 0:
		return r.replaceInputs(n, r.pushInto(n.Input, col))
	}
	switch def := n.Defs[index].Expr.(type) {
	case *plan.Col:
		return r.pushIntoEquivalent(n, def.ID, col)
	case *plan.Const:
		filtered := *n
		filtered.RuntimeFilters = append(slices.Clip(n.RuntimeFilters), plan.RuntimeFilterUse{ID: r.id, Col: col})
		return r.estimator.CopyEstimate(n, &filtered)
	}
	return n
}

// pushIntoJoin also pushes the filter to the other input through a join key: the rows that it discards there could only
// match discarded rows.
func (r *runtimeFilterPushdown) pushIntoJoin(n *plan.Join, col plan.ColID) plan.Node {
	if col == n.Mark || plan.GetNodeVolatility(n).IsVolatile() {
		return n
	}
	inputs, rightCols, side := n.Inputs(), plan.DeriveOutputs(n.Right), 0
	if rightCols.Has(col) {
		if n.Kind == plan.AsOf { // Discarding the nearest right row would make the next one match.
			return n
		}
		side = 1
	}
	inputs[side] = r.pushInto(inputs[side], col)
	keys, _ := plan.SplitKeys(n.On, rightCols)
	for _, key := range keys {
		sides := [2]plan.Expr{key.Left, key.Right}
		sideCol, isSideCol := sides[side].(*plan.Col)
		otherCol, isOtherCol := sides[1-side].(*plan.Col)
		if isSideCol && isOtherCol && sideCol.ID == col &&
			plan.HasSameEquality(sideCol.T, r.query.Columns.GetType(col)) {
			inputs[1-side] = r.pushIntoEquivalent(inputs[1-side], otherCol.ID, col)
		}
	}
	if n.Index != nil {
		inputs[1] = n.Right
	}
	return r.replaceInputs(n, inputs...)
}

package physical

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/cost"
)

// findSourceChain returns n and the first inputs below it, down to a node for which isTransparent is false.
func findSourceChain(n plan.Node, isTransparent func(plan.Node) bool) []plan.Node {
	chain := []plan.Node{n}
	for isTransparent(n) {
		n = n.Inputs()[0]
		chain = append(chain, n)
	}
	return chain
}

// isProjection reports whether n is a Map without side effects.
func isProjection(n plan.Node) bool {
	_, isMap := n.(*plan.Map)
	return isMap && !plan.GetNodeVolatility(n).IsVolatile()
}

// preservesOrder reports whether n streams its first input in order, and has no side effect for the rows that a LIMIT
// leaves unread.
func preservesOrder(n plan.Node) bool {
	switch n := n.(type) {
	case *plan.Map, *plan.Filter:
		return !plan.GetNodeVolatility(n).IsVolatile()
	case *plan.Join:
		return !plan.GetNodeVolatility(n).IsVolatile() && hasAtMostOneMatch(n)
	}
	return false
}

// hasAtMostOneMatch reports whether j yields at most one row for each left row, and no other rows.
func hasAtMostOneMatch(j *plan.Join) bool {
	switch j.Kind {
	case plan.Semi, plan.Anti, plan.Mark, plan.Single:
		return true
	case plan.AsOf:
		return j.Limit.KeepsAtMostOne()
	case plan.Inner, plan.Left:
		scan, isScan := j.Right.(*plan.Scan)
		return isScan && slices.ContainsFunc(scan.Table.ListUniqueKeys(), func(key []catalog.Attr) bool {
			_, _, isEquated := plan.FindLookupKeys(scan, key, j.On)
			return isEquated
		})
	}
	return false
}

// streamsToLimit reports whether n requests the rows of its first input only as a Limit above it does.
func streamsToLimit(n plan.Node) bool {
	switch n.(type) {
	case *plan.Map, *plan.Filter, *plan.LockRows, *plan.Apply:
		return true
	}
	return false
}

// inlineDefinitions returns e without references to the columns that the Maps in chain define.
func inlineDefinitions(e plan.Expr, chain []plan.Node) plan.Expr {
	for _, n := range chain {
		if m, isMap := n.(*plan.Map); isMap {
			for _, def := range slices.Backward(m.Defs) {
				if plan.CollectCols(e).Has(def.Col) {
					e = plan.SubstituteCol(e, def.Col, def.Expr)
				}
			}
		}
	}
	return e
}

// findIndexedSource returns the last node of chain if it is a scan that may read only some of its rows.
func (c *physicalPlanner) findIndexedSource(chain []plan.Node) *plan.Scan {
	scan, isScan := chain[len(chain)-1].(*plan.Scan)
	if !isScan || !c.canUseIndexScan(scan) || plan.GetNodeVolatility(scan).IsVolatile() {
		return nil
	}
	return scan
}

// replaceSource rebuilds chain over its scan with the access path candidate. The nodes below a Limit or an Aggregate
// process only the rows that are requested.
func (c *physicalPlanner) replaceSource(chain []plan.Node, candidate *indexScanCandidate) (n plan.Node) {
	scan := chain[len(chain)-1].(*plan.Scan)
	fraction := candidate.RequestedRows / max(c.estimator.EstimateRows(scan), 1)
	n = c.attachIndexScan(scan, candidate)
	for _, parent := range slices.Backward(chain[:len(chain)-1]) {
		inputs := parent.Inputs()
		inputs[0] = n
		inputCost := c.estimator.EstimateNode(n).Cost()
		n = c.chooseInputIndexScans(parent, 1, inputs)
		estimate := c.estimator.EstimateNode(n)
		if join, isJoin := n.(*plan.Join); !isJoin || join.Index != nil {
			estimate.FixedCost = inputCost + fraction*(estimate.FixedCost-inputCost)
		}
		if _, isLimit := n.(*plan.Limit); !isLimit {
			estimate.Rows = max(fraction*estimate.Rows, 1)
		}
		c.estimator.SetEstimate(n, estimate)
	}
	return n
}

// estimateUnorderedCost returns the cost of the best access path that yields all qualifying rows of scan.
func (c *physicalPlanner) estimateUnorderedCost(scan *plan.Scan) float64 {
	if candidate := c.findUnorderedScan(scan); candidate != nil && !candidate.IsStandby && !c.PrefersIndexes {
		return candidate.cost
	}
	return c.estimateBaseCost(scan, nil)
}

// estimateAlternativeCost is estimateUnorderedCost for a comparison with ordered. Without residual conditions, ordered
// reads no more entries than any other index scan, so those are not considered.
func (c *physicalPlanner) estimateAlternativeCost(scan *plan.Scan, ordered *indexScanCandidate) float64 {
	if len(ordered.Residual) == 0 {
		return c.estimateBaseCost(scan, ordered.Conds)
	}
	return c.estimateUnorderedCost(scan)
}

// cursorFraction is the fraction of its rows that a cursor is assumed to fetch.
const cursorFraction = 0.1

// planOrderedScan returns above[0] over an index scan that yields the order of the Sort at the end of above, or nil if
// sorting is cheaper. above[0] is limit or, if that is nil, the root of a cursor. The Sort stays in the plan, for the
// remaining keys and for an execution that does not use the index.
func (c *physicalPlanner) planOrderedScan(above []plan.Node, limit *plan.Limit) plan.Node {
	sort, isSorted := above[len(above)-1].(*plan.Sort)
	if !isSorted || limit != nil && limit.Count == nil {
		return nil
	}
	below := findSourceChain(sort.Input, preservesOrder)
	scan := c.findIndexedSource(below)
	if scan == nil {
		return nil
	}
	var terms []orderTerm
	for _, key := range sort.Keys {
		terms = append(terms,
			orderTerm{inlineDefinitions(c.query.Columns.NewRef(key.Col), below), key.Descending, key.NullsFirst})
	}
	var best *indexScanCandidate
	for _, m := range c.matchIndexes(scan, scan.Filter, terms...) {
		termCount := m.matchOrder(scan, terms)
		if termCount == 0 || termCount < len(terms) && (limit == nil || limit.Input != sort) {
			continue
		}
		fraction := cursorFraction
		if limit != nil {
			fraction = c.estimator.EstimateRequestedFraction(limit)
		}
		if termCount < len(terms) { // the rows that tie with the last one are read too
			fraction += 1 / max(c.estimator.EstimateExprDistinct(terms[termCount-1].expr), 1)
		}
		entryCount := min(fraction, 1) * c.estimateEntries(scan, m)
		if indexCost := cost.EstimateIndexScan(entryCount); best == nil || indexCost < best.cost {
			best = &indexScanCandidate{plan.IndexScan{
				Kind: plan.OrderedScan, Ranges: []*plan.IndexRange{&m.IndexRange}, Conds: m.conds, Residual: m.residual,
				Order: sort.Keys[:termCount], ExpectedEntries: entryCount,
				RequestedRows: max(min(fraction, 1)*c.estimator.EstimateRows(scan), 1),
			}, indexCost}
		}
	}
	if best == nil {
		return nil
	}
	sortCost := cost.EstimateSort(c.estimator.EstimateRows(sort.Input), limit != nil)
	if !c.isCheaper(scan, best, c.estimateAlternativeCost(scan, best)+sortCost) {
		return nil
	}
	return c.replaceSource(slices.Concat(above, below), best)
}

// planExtremeScan returns n over an index scan that yields only the rows with its minima and maxima, or nil if n has
// other calls or a full scan is cheaper.
func (c *physicalPlanner) planExtremeScan(n *plan.Aggregate) plan.Node {
	if len(n.Keys) > 0 || len(n.Calls) == 0 || slices.ContainsFunc(n.Calls, func(call plan.AggregateCall) bool {
		return !call.IsExtreme()
	}) {
		return nil
	}
	below := findSourceChain(n.Input, isProjection)
	scan := c.findIndexedSource(below)
	if scan == nil {
		return nil
	}
	rowCount := max(c.estimator.EstimateRows(scan), 1)
	candidate := &indexScanCandidate{IndexScan: plan.IndexScan{Kind: plan.ExtremeScan, RequestedRows: 1}}
	for _, call := range n.Calls {
		term := orderTerm{expr: inlineDefinitions(call.Args[0], below), descending: call.Fn.Name == "max"}
		m, entryCount := c.matchExtreme(scan, term)
		if m == nil {
			return nil
		}
		candidate.Ranges = append(candidate.Ranges, &m.IndexRange)
		candidate.ExpectedEntries = max(candidate.ExpectedEntries, entryCount/rowCount)
		candidate.cost += cost.EstimateIndexScan(entryCount / rowCount)
		candidate.Conds = append(candidate.Conds, m.conds...)
		candidate.Residual = append(candidate.Residual, m.residual...)
	}
	candidate.Conds = selectFilterConds(scan, candidate.Conds)
	candidate.Residual = selectFilterConds(scan, candidate.Residual)
	if !c.isCheaper(scan, candidate, c.estimateAlternativeCost(scan, candidate)+cost.EstimateExtreme(rowCount)) {
		return nil
	}
	return c.replaceSource(append([]plan.Node{n}, below...), candidate)
}

// selectFilterConds returns the conditions of scan's filter that are in conds, once each and in the filter's order.
func selectFilterConds(scan *plan.Scan, conds []plan.Expr) []plan.Expr {
	return slices.DeleteFunc(slices.Clone(scan.Filter), func(cond plan.Expr) bool {
		return !slices.Contains(conds, cond)
	})
}

// matchExtreme returns the narrowest range that has the non-NULL values of term in order, with its estimated number of
// entries, or nil.
func (c *physicalPlanner) matchExtreme(scan *plan.Scan, term orderTerm) (best *indexMatch, bestCount float64) {
	notNull := plan.Expr(&plan.Not{Arg: &plan.IsNull{Arg: term.expr}})
	isNotNull := func(cond plan.Expr) bool { return cond == notNull }
	for _, m := range c.matchIndexes(scan, append(slices.Clip(scan.Filter), notNull)) {
		if m.matchOrder(scan, []orderTerm{term}) == 0 ||
			slices.Contains(m.residual, notNull) && !m.excludesNulls(term) {
			continue
		}
		m.conds, m.residual = slices.DeleteFunc(m.conds, isNotNull), slices.DeleteFunc(m.residual, isNotNull)
		if entryCount := c.estimateEntries(scan, m); best == nil || entryCount < bestCount {
			best, bestCount = m, entryCount
		}
	}
	return best, bestCount
}

// excludesNulls reports whether each alternative of m has a test that rejects NULL in the key of term.
func (m *indexMatch) excludesNulls(term orderTerm) bool {
	key := m.findKey(term.expr)
	return !slices.ContainsFunc(m.Alternatives, func(conditions []plan.KeyCondition) bool {
		return !slices.ContainsFunc(conditions, func(condition plan.KeyCondition) bool {
			return condition.Key == key && condition.Test != plan.KeyNotDistinct
		})
	})
}

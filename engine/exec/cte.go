package exec

import (
	"github.com/coppicedb/coppice/plan"
)

// cteResult is the rows of a CTE that several SharedScans read. They are materialized on first access.
type cteResult struct {
	materialize func() (*rowBuffer, error)
	rows        *rowBuffer
	// lazy, if set, replaces the other fields.
	lazy *lazyCTE
	// buildScan, if set, replaces them for the working table of a streaming recursive step.
	buildScan func(*plan.SharedScan) *pipeline
}

func (result *cteResult) getRows() (_ *rowBuffer, err error) {
	if result.rows == nil {
		result.rows, err = result.materialize()
	}
	return result.rows, err
}

func (ex *executor) registerCTE(id plan.SharedID, result *cteResult) {
	if ex.cteResults == nil {
		ex.cteResults = map[plan.SharedID]*cteResult{}
	}
	ex.cteResults[id] = result
}

// collectCTEColumns adds to cols the columns that n and its subqueries read from the CTE id.
func collectCTEColumns(cols *plan.ColSet, n plan.Node, id plan.SharedID) {
	plan.Walk(n, func(n plan.Node) {
		if scan, ok := n.(*plan.SharedScan); ok && scan.ID == id {
			cols.Add(scan.From...)
		}
		for _, sub := range plan.ListSubqueries(n) {
			collectCTEColumns(cols, sub.Root, id)
		}
	})
}

func (ex *executor) buildWith(n *plan.With, required plan.ColSet) (*pipeline, error) {
	owner := ex.findOwner(n.Def)
	result := owner.ctesByNode[n]
	if result == nil {
		result = owner.newCTEResult(n)
		if owner.ctesByNode == nil {
			owner.ctesByNode = map[*plan.With]*cteResult{}
		}
		owner.ctesByNode[n] = result
		owner.inputs.Add(n.ID)
	}
	ex.registerCTE(n.ID, result)
	return ex.buildPipeline(n.Body, required)
}

func (ex *executor) newCTEResult(n *plan.With) *cteResult {
	var cols plan.ColSet
	collectCTEColumns(&cols, n.Body, n.ID)
	if ex.query.OnDemand {
		lazy := &lazyCTE{ex: ex, with: n, cols: cols.ToSlice()}
		if plan.HasModify(n.Def) {
			ex.statement.modifyingCTEs = append(ex.statement.modifyingCTEs, lazy)
		}
		return &cteResult{lazy: lazy}
	}
	return &cteResult{materialize: func() (*rowBuffer, error) {
		s, err := ex.buildPipeline(n.Def, cols)
		if err != nil {
			return nil, err
		}
		c := &payloadLayout{source: s.layout}
		c.addColumns(cols, lateIfWide)
		return ex.materializeRows(s, c, ex.profile.StartOperator(n))
	}}
}

func (ex *executor) buildCTEScan(n *plan.SharedScan) (*pipeline, error) {
	result := ex.cteResults[n.ID]
	if result.lazy != nil {
		return result.lazy.buildScan(n), nil
	}
	if result.buildScan != nil {
		return result.buildScan(n), nil
	}
	rows, err := result.getRows()
	if err != nil {
		return nil, err
	}
	s := rows.newScanPipeline()
	for i, slot := range s.layout.FindSlots(n.From) {
		s.layout.AddAlias(n.Cols[i], slot)
	}
	return s, nil
}

package exec_test

import (
	"cmp"
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// windowPartition is the sorted rows of one partition.
type windowPartition struct {
	reference
	rows  []row
	order []plan.SortKey
	// peerGroups has the number of each row's peer group.
	peerGroups []int
}

func (ref reference) evalWindow(n *plan.Window) (rows []row) {
	for _, group := range ref.groupRows(ref.evalNode(n.Input), n.Partition) {
		p := windowPartition{ref, ref.sortRows(group, n.Order), n.Order, make([]int, len(group))}
		for i := 1; i < len(p.rows); i++ {
			p.peerGroups[i] = p.peerGroups[i-1] +
				int(types.BoolToInt(ref.compareByKeys(p.rows[i-1], p.rows[i], n.Order) != 0))
		}
		for i, r := range p.rows {
			for _, call := range n.Calls {
				r[call.Col] = p.evalCall(call, i)
			}
		}
		rows = append(rows, p.rows...)
	}
	return rows
}

func (p windowPartition) evalCall(call plan.WindowCall, current int) types.Value {
	if call.Aggregate != nil {
		return p.evalAggregateCall(plan.AggregateCall{Fn: call.Aggregate, Args: call.Args, Filter: call.Filter},
			p.selectFrame(call.Frame, current))
	}
	evalArg := func(rows []row, index int) types.Value {
		if index < 0 || index >= len(rows) {
			return types.Null
		}
		return p.evalExpr(call.Args[0], rows[index])
	}
	switch call.Fn.Kind {
	case function.RowNumber:
		return types.NewIntValue(int64(current + 1))
	case function.Rank:
		return types.NewIntValue(int64(slices.Index(p.peerGroups, p.peerGroups[current]) + 1))
	case function.DenseRank:
		return types.NewIntValue(int64(p.peerGroups[current] + 1))
	case function.Lag:
		return evalArg(p.rows, current-1)
	case function.Lead:
		return evalArg(p.rows, current+1)
	case function.FirstValue:
		return evalArg(p.selectFrame(call.Frame, current), 0)
	}
	frameRows := p.selectFrame(call.Frame, current)
	return evalArg(frameRows, len(frameRows)-1)
}

// selectFrame tests every row of the partition against the frame of the row with index current.
func (p windowPartition) selectFrame(frame plan.Frame, current int) (rows []row) {
	for i, r := range p.rows {
		isPeer := p.peerGroups[i] == p.peerGroups[current]
		isExcluded := frame.Exclude == plan.ExcludeCurrentRow && i == current ||
			frame.Exclude == plan.ExcludeGroup && isPeer || frame.Exclude == plan.ExcludeTies && isPeer && i != current
		if !isExcluded && p.compareWithBound(frame.Unit, frame.Start, i, current) >= 0 &&
			p.compareWithBound(frame.Unit, frame.End, i, current) <= 0 {
			rows = append(rows, r)
		}
	}
	return rows
}

// compareWithBound orders row i relative to a frame bound of row current. RANGE offsets require one ascending integer
// key.
func (p windowPartition) compareWithBound(unit plan.FrameUnit, bound plan.FrameBound, i, current int) int {
	offset := 0
	switch bound.Kind {
	case plan.Unbounded:
		return 0
	case plan.Preceding:
		offset = -int(p.evalExpr(bound.Offset, nil).Int)
	case plan.Following:
		offset = int(p.evalExpr(bound.Offset, nil).Int)
	}
	switch {
	case unit == plan.RowsFrame:
		return cmp.Compare(i, current+offset)
	case unit == plan.GroupsFrame || bound.Kind == plan.CurrentRow:
		return cmp.Compare(p.peerGroups[i], p.peerGroups[current]+offset)
	}
	key, currentKey := p.rows[i][p.order[0].Col], p.rows[current][p.order[0].Col]
	if key.Null || currentKey.Null {
		return cmp.Compare(p.peerGroups[i], p.peerGroups[current])
	}
	return cmp.Compare(key.Int, currentKey.Int+int64(offset))
}

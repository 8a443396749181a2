package exec_test

import (
	"testing"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
)

func (f *fixture) newWindowCall(frame plan.Frame, name string, args ...plan.Expr) plan.WindowCall {
	fn, resultType := resolveFunction[function.Function](name, args)
	call := plan.WindowCall{Col: f.newColumn(resultType).ID, Args: args, Frame: frame}
	call.Fn, _ = fn.(*function.Window)
	call.Aggregate, _ = fn.(*function.Aggregate)
	return call
}

func TestWindowRankingAndOffsetFunctions(t *testing.T) {
	frame := plan.Frame{End: plan.FrameBound{Kind: plan.CurrentRow}}
	forEachKeyType(t, func(f *fixture, keys keyType) {
		s := f.newScan(f.createRandomTable(keys, 300, 15))
		calls := []plan.WindowCall{
			f.newWindowCall(frame, "row_number"), f.newWindowCall(frame, "rank"), f.newWindowCall(frame, "dense_rank"),
			f.newWindowCall(frame, "lag", s.note), f.newWindowCall(frame, "lead", s.amount),
		}
		for _, root := range []*plan.Window{
			{Input: s.node, Partition: getIDs(s.key), Order: f.generateSortKeys(s.tag), Calls: calls},
			{Input: s.node, Order: f.generateSortKeys(s.key), Calls: calls},
		} {
			f.checkRows(f.newQuery(root), generateExchangeOptions()...)
		}
	})
}

// generateFrame returns a frame whose start kind does not follow its end kind, as SQL requires.
func (f *fixture) generateFrame() plan.Frame {
	kinds := []plan.BoundKind{plan.Unbounded, plan.Preceding, plan.CurrentRow, plan.Following, plan.Unbounded}
	start := f.random.IntN(4)
	end := max(start, 1+f.random.IntN(4))
	frame := plan.Frame{
		Unit: plan.FrameUnit(f.random.IntN(3)), Start: plan.FrameBound{Kind: kinds[start]},
		End: plan.FrameBound{Kind: kinds[end]},
	}
	for _, bound := range []*plan.FrameBound{&frame.Start, &frame.End} {
		if bound.Kind == plan.Preceding || bound.Kind == plan.Following {
			bound.Offset = newBigint(f.random.Int64N(12))
		}
	}
	if f.random.IntN(3) == 0 {
		frame.Exclude = plan.FrameExclusion(1 + f.random.IntN(3))
	}
	return frame
}

func TestWindowFrames(t *testing.T) {
	f := newFixture(t, 1)
	table := f.createRandomTable(denseKeys, 90, 40)
	smallTasks := newParallelOptions(3)
	smallTasks.thresholds.WindowTaskRows, smallTasks.thresholds.WindowLinearSearchSteps = 10, 1
	for range 60 {
		f.resetColumns()
		s, frame := f.newScan(table), f.generateFrame()
		filtered := f.newWindowCall(frame, "sum", newCall("+", s.amount, s.id))
		filtered.Filter = newComparison(s.amount, function.Lt, newInt(60))
		root := &plan.Window{
			Input: s.node, Partition: getIDs(s.tag)[:f.random.IntN(2)],
			Order: []plan.SortKey{{Col: s.key.ID, NullsFirst: f.random.IntN(2) == 0}},
			Calls: []plan.WindowCall{
				filtered, f.newWindowCall(frame, "count"), f.newWindowCall(frame, "min", s.note),
				f.newWindowCall(frame, "string_agg", s.note, newText(",")),
				f.newWindowCall(frame, "first_value", s.id), f.newWindowCall(frame, "last_value", s.id),
			},
		}
		f.Logf("frame %+v", frame)
		f.checkRows(f.newQuery(root), smallTasks)
	}
}

func TestRowNumberStreamsOnDemand(t *testing.T) {
	f := newFixture(t, 1)
	s := f.newScan(f.createUniqueTable(denseKeys, 300))
	q := f.newQuery(newLimit(&plan.Window{
		Input: s.node, Calls: []plan.WindowCall{f.newWindowCall(plan.Frame{}, "row_number")},
	}, 100))
	q.OnDemand = true
	f.checkOrderedRows(q, newParallelOptions(3))
	if read := f.runWithProfile(q, newParallelOptions(1).thresholds).StartOperator(s.node).Read.Load(); read != 128 {
		t.Errorf("read %d rows, expected two morsels of 64", read)
	}
}

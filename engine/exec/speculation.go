package exec

import (
	"errors"

	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/vector"
)

var errResultTooLarge = errors.New("the result of a speculative plan is too large to withhold")

// runSpeculative runs a plan that may evaluate expressions for more rows than PostgreSQL does. If such an expression
// fails, or the withheld result exceeds its size limit, the exact plan runs instead.
func runSpeculative(q *plan.Query, env *Env, emit func(*vector.Batch) error) (*metrics.Profile, error) {
	state := &statementState{writeSource: plan.FindWriteSource(q.Root)}
	withheld := withheldResult{budget: env.Memory.NewChild(), maxBytes: env.Thresholds.OrDefault().MaxWithheldBytes}
	defer withheld.budget.Close()
	hasEmitted := false
	profile, err := runPlan(q, env, state, func(rows *vector.Batch) error {
		if !state.isWriting &&
			(state.streamsGroups || q.Speculation == plan.SpeculatesWhileStreaming && !isBlocking(q.Root)) {
			return withheld.addBatch(rows)
		}
		hasEmitted = true
		return emit(rows)
	})
	if err == nil {
		return profile, withheld.emitBatches(emit)
	}
	if !errors.Is(err, errResultTooLarge) && (!isEvaluationError(err) || hasEmitted || state.isWriting) {
		return profile, err
	}
	withheld.discard()
	exact, err := q.PlanExactly(NewStatisticsProvider(env))
	if err != nil {
		return profile, err
	}
	exactEnv := *env
	exactEnv.Profile = profile.Supersede(exact)
	return runPlan(exact, &exactEnv, new(statementState), emit)
}

// endSpeculation materializes n, the source of a write, so that any speculative error precedes the first write.
func (ex *executor) endSpeculation(n plan.Node, s *pipeline, need plan.ColSet) (*pipeline, error) {
	c := &payloadLayout{source: s.layout}
	c.addColumns(plan.DeriveOutputs(n).Intersect(need), alwaysLate)
	rows, err := ex.materializeRows(s, c, ex.profile.StartOperator(n))
	if err != nil {
		return nil, err
	}
	ex.statement.isWriting = true
	return rows.newScanPipeline(), nil
}

// isEvaluationError reports whether err can be caused by the values of a row, as opposed to the state of the server or
// the transaction.
func isEvaluationError(err error) bool {
	e, ok := errors.AsType[*pgerr.Error](err)
	if !ok {
		return false
	}
	switch e.Code.Class() {
	case "40", "53", "55", "57", "58", "XX":
		return false
	}
	return true
}

// isBlocking reports whether all joins under n are complete when n emits its first row.
func isBlocking(n plan.Node) bool {
	switch n := n.(type) {
	case *plan.Sort, *plan.Aggregate, *plan.Window:
		return true
	case *plan.Map, *plan.Filter, *plan.Limit:
		return isBlocking(n.Inputs()[0])
	case *plan.With:
		return isBlocking(n.Body)
	}
	return false
}

// withheldResult buffers a result until it is complete.
type withheldResult struct {
	budget   *memory.Budget
	maxBytes int64
	batches  []*vector.Batch
}

func (r *withheldResult) discard() {
	r.batches = nil
	r.budget.Close()
}

func (r *withheldResult) addBatch(rows *vector.Batch) error {
	if size := measureBatch(rows); r.budget.Used()+size > r.maxBytes || r.budget.Reserve(size) != nil {
		return errResultTooLarge
	}
	r.batches = append(r.batches, copyBatch(rows))
	return nil
}

func (r *withheldResult) emitBatches(emit func(*vector.Batch) error) error {
	for _, rows := range r.batches {
		if err := emit(rows); err != nil {
			return err
		}
	}
	return nil
}

// vectorOverhead is the approximate size in bytes of an empty vector.
const vectorOverhead = 200

func measureBatch(rows *vector.Batch) int64 {
	size := int64(vectorOverhead)
	for _, v := range rows.Columns {
		size += vectorOverhead + v.Size()
	}
	return size
}

func copyBatch(rows *vector.Batch) *vector.Batch {
	copied := &vector.Batch{Rows: rows.Rows, Columns: make([]*vector.Vector, len(rows.Columns))}
	for i, v := range rows.Columns {
		copied.Columns[i] = new(vector.Vector)
		copied.Columns[i].Append(v)
	}
	return copied
}

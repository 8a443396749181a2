package session

import (
	"context"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/dml"
	"github.com/coppicedb/coppice/engine/exec"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/server/plancache"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// maxIdleQueryStates is the number of queryStates that a session keeps: one for each level of nested statements.
const maxIdleQueryStates = 4

// queryState is the memory of one execution of a query or a write. A session reuses it after a point statement, whose
// allocations would otherwise take a large share of its time.
type queryState struct {
	result      result
	description RowDescription
	execution   execution
	binding     *plancache.Binding
	query       *plan.Query
	// buffer has the rows that a write returns.
	buffer spool

	// The method values are allocated once.
	runQuery, emitBuffer func(context.Context, emitter) error
	appendToBuffer       emitter
}

// executionCallbacks holds the parts of an execution that point to it, and are kept when it is reset.
type executionCallbacks struct {
	readSystem  func(*catalog.Table, []catalog.Attr) (*vector.Batch, error)
	objectNames types.ObjectNameResolver
	// writer is nil until a plan writes. openWriter is its method.
	writer     *dml.Statement
	openWriter func(plan.Node) (exec.Writer, error)
}

func (s *Session) acquireQueryState() *queryState {
	if last := len(s.idleQueryStates) - 1; last >= 0 {
		q := s.idleQueryStates[last]
		s.idleQueryStates[last], s.idleQueryStates = nil, s.idleQueryStates[:last]
		return q
	}
	q := new(queryState)
	q.runQuery, q.emitBuffer, q.appendToBuffer = q.produceRows, q.buffer.emitBatches, q.buffer.appendBatch
	return q
}

func (q *queryState) produceRows(ctx context.Context, emit emitter) error {
	x := &q.execution
	x.readsAllRows = q.result.readsAllRows
	_, err := x.runPlan(ctx, q.binding, q.query, emit)
	if !q.result.mayRunAgain {
		x.releaseSnapshot()
	}
	return err
}

// recycleResult allows the session to reuse r, whose rows have all been read without an error, and its execution. That
// is limited to a retained pipeline of a plan that was cached, which cannot have kept a reference to the execution.
func (s *Session) recycleResult(r *result) {
	q := r.state
	if q == nil || len(s.idleQueryStates) == maxIdleQueryStates {
		return
	}
	if x := &q.execution; x.env.Retained == nil || x.historyContext.plannedStatement != nil || x.env.Snapshot != nil {
		return // with a snapshot, callbacks.writer has not been cleared
	}
	q.result, q.description, q.binding, q.query, q.buffer = result{}, RowDescription{}, nil, nil, spool{}
	q.execution = execution{callbacks: q.execution.callbacks}
	s.idleQueryStates = append(s.idleQueryStates, q)
}

package session

import (
	"sync"

	"github.com/coppicedb/coppice/engine/dml"
	"github.com/coppicedb/coppice/engine/exec"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/server/plancache"
)

// retainedState is what the engine keeps between the executions of a cached plan. It references no snapshot, session
// or role, so any session may use it. An execution takes it out of the plan's pool, and a recursive or concurrent
// execution gets another. The garbage collector empties the pool of a plan that is no longer executed.
type retainedState struct {
	pool *sync.Pool
	// plan is nil if the pipeline cannot be retained.
	plan   *exec.RetainedPlan
	writer dml.Retained
}

// acquireRetainedState returns nil unless query, a plan of b, is cached and has been executed before.
func (x *execution) acquireRetainedState(b *plancache.Binding, query *plan.Query) *retainedState {
	pool := b.GetStatePool(query, x.env.Thresholds.OrDefault().RetainsFirstExecution)
	if pool == nil {
		return nil
	}
	if state, ok := pool.Get().(*retainedState); ok {
		return state
	}
	return &retainedState{pool: pool, plan: exec.NewRetainedPlan(query, &x.env)}
}

// getPlan accepts a nil state.
func (state *retainedState) getPlan() *exec.RetainedPlan {
	if state == nil {
		return nil
	}
	return state.plan
}

// release returns state, which may be nil, to its pool. It must not be called after a failed execution, which may be
// detached and still running.
func (state *retainedState) release() {
	if state != nil {
		state.writer.Clear()
		state.pool.Put(state)
	}
}

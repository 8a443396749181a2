package exec

import (
	"context"
	"sync"
	"time"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Operators check for cancellation between batches, but some steps are not interruptible, such as growing a very large
// array or one function call on huge values. A potentially long-running plan therefore runs on a separate goroutine,
// and a cancelled statement does not wait for such a step. The goroutine exits at its next cancellation check and frees
// its memory then. Until that happens, a cancellationFence blocks its calls into the session.
const (
	// A table has long values if its size exceeds smallTableBytes plus longRowBytes per row.
	smallTableBytes, longRowBytes = 1 << 20, 256
	// cancellationGracePeriod is how long a cancelled statement waits for its plan before detaching from it.
	cancellationGracePeriod = 20 * time.Millisecond
)

// shouldRunDetached reports whether q may run long and can outlive its statement, which requires that it calls no
// effectful function.
func shouldRunDetached(q *plan.Query, env *Env) bool {
	thresholds := env.Thresholds.OrDefault()
	isLongRunning := q.Estimates[q.Root].Cost > thresholds.DetachedPlanCost
	plan.Walk(q.Root, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.Recursive, *plan.Generate:
			isLongRunning = true
		case *plan.Scan:
			estimate, isEstimated := q.Estimates[n]
			isSelectiveSearch := n.Inverted != nil && isEstimated &&
				estimate.Rows <= float64(thresholds.MaxRetainedRows)
			isLongRunning = isLongRunning || !readsKeyIndex(n) && !isSelectiveSearch && hasLongValues(env, n.Table)
		}
	})
	return isLongRunning && !callsSession(q.Root)
}

// readsKeyIndex reports whether n finds its rows in a hash or B-tree index.
func readsKeyIndex(n *plan.Scan) bool { return n.Index != nil || n.UsesIndexScan() }

// hasLongValues reports whether a table is much larger than its row count, which the cost model uses, implies.
func hasLongValues(env *Env, table *catalog.Table) bool {
	snapshot, err := env.Snapshot.InspectTable(table)
	return err == nil && snapshot.Size() > smallTableBytes+longRowBytes*int64(snapshot.StoredRowCount())
}

func callsSession(root plan.Node) (calls bool) {
	plan.Walk(root, func(n plan.Node) {
		if fence, ok := n.(*plan.Generate); ok && fence.Volatility() == function.Effectful {
			calls = true
		}
		plan.ForEachExpr(n, func(e plan.Expr) { calls = calls || plan.GetVolatility(e) == function.Effectful })
	})
	return calls
}

// cancellationFence guards every call from a plan to its caller. Calls may nest.
type cancellationFence struct {
	mu          sync.Mutex
	activeCalls int
	closed      bool
}

func (fence *cancellationFence) runGuarded(call func() error) error {
	if !fence.adjustActiveCalls(1) {
		return errAborted
	}
	defer fence.adjustActiveCalls(-1)
	return call()
}

func (fence *cancellationFence) adjustActiveCalls(delta int) (isOpen bool) {
	fence.mu.Lock()
	defer fence.mu.Unlock()
	if !fence.closed {
		fence.activeCalls += delta
	}
	return !fence.closed
}

// tryClose closes the fence unless a call is in progress, and reports whether it did.
func (fence *cancellationFence) tryClose() bool {
	fence.mu.Lock()
	defer fence.mu.Unlock()
	fence.closed = fence.activeCalls == 0
	return fence.closed
}

// wrapEnv returns a copy of env for a plan that may outlive its statement: its callbacks are fenced and its memory
// budget is separate.
func (fence *cancellationFence) wrapEnv(env *Env) *Env {
	guarded := *env
	readSystem, openWriter := env.ReadSystem, env.OpenWriter
	guarded.Memory = env.Memory.NewSibling()
	guarded.ReadSystem = func(table *catalog.Table, attrs []catalog.Attr) (rows *vector.Batch, err error) {
		err = fence.runGuarded(func() (err error) { rows, err = readSystem(table, attrs); return err })
		return rows, err
	}
	guarded.OpenWriter = func(n plan.Node) (Writer, error) {
		w := &fencedWriter{fence: fence}
		return w, fence.runGuarded(func() (err error) { w.Writer, err = openWriter(n); return err })
	}
	return &guarded
}

type fencedWriter struct {
	Writer
	fence *cancellationFence
}

func (w *fencedWriter) Write(in *vector.Batch, emit func(*vector.Batch) error) error {
	return w.fence.runGuarded(func() error { return w.Writer.Write(in, emit) })
}

func (w *fencedWriter) Flush(emit func(*vector.Batch) error) error {
	return w.fence.runGuarded(func() error { return w.Writer.Flush(emit) })
}

// runDetached runs work on a new goroutine. If work outlasts the grace period after ctx is cancelled, runDetached
// closes the fence and returns without it.
func (fence *cancellationFence) runDetached(ctx context.Context, task func() error) error {
	result := make(chan error, 1)
	go func() { result <- recoverPanic(task) }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
	}
	for {
		select {
		case err := <-result:
			return err
		case <-time.After(cancellationGracePeriod):
			if fence.tryClose() {
				return context.Cause(ctx)
			}
		}
	}
}

// shouldFoldDetached reports whether constant folding of e may run long, as pattern matching or repeat on text can.
func shouldFoldDetached(env *Env, e plan.Expr) bool {
	call, ok := e.(*plan.Call)
	return ok && !call.Fn.Cheap && len(call.Args) > 0 && call.Args[0].Type().Category == types.CategoryString &&
		plan.GetVolatility(e) == function.Immutable && !isShortTextExpr(env, e)
}

// isShortTextExpr reports whether e applies a few infallible functions of one or two strings to short strings. Starting
// a goroutine would take far longer than evaluating it.
func isShortTextExpr(env *Env, e plan.Expr) bool {
	const maxNodeCount, maxLength = 8, 256
	nodeCount := 0
	return !plan.Contains(e, func(e plan.Expr) bool {
		if nodeCount++; nodeCount > maxNodeCount || e.Type().Category != types.CategoryString {
			return true
		}
		switch e := e.(type) {
		case *plan.Call:
			return e.Fn.CanFail || len(e.Args) > 2
		case *plan.Const, *plan.Param:
			value, err := expr.EvalConstant(&env.Env, e)
			return err != nil || len(value.Str) > maxLength
		}
		return true
	})
}

func foldDetached(env *Env, e plan.Expr) (types.Value, error) {
	fence, value := new(cancellationFence), new(types.Value)
	guarded := fence.wrapEnv(env)
	err := fence.runDetached(env.Ctx, func() (err error) {
		defer guarded.Memory.Close()
		*value, err = expr.EvalConstant(&guarded.Env, e)
		return err
	})
	if err != nil {
		return types.Null, err
	}
	return *value, nil
}

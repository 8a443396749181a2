package bind

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/function/intrinsics"
	"github.com/coppicedb/coppice/sql/vector"
)

// settingReadRewriter rewrites a statement that may change a setting during execution. The engine evaluates a stable
// call once, when it compiles a pipeline, and would miss the change. The rewrite makes each call that reads settings be
// evaluated with its row.
type settingReadRewriter struct {
	// changeCount counts the statement's calls that may change a setting.
	changeCount int
	// isInSubquery is set if a subquery reads settings.
	isInSubquery bool
	// followsChange is set if some call may read a setting that was changed for the same row.
	followsChange bool
}

// orderSettingReads rewrites result if it may change a setting. It reports whether a subquery of such a result reads a
// setting.
func orderSettingReads(result *Result) (isInSubquery bool) {
	reads := settingReadRewriter{changeCount: plan.CountTreeSettingChanges(result.Query.Root)}
	if reads.changeCount == 0 {
		return false
	}
	result.Query.Root = reads.rewriteNode(result.Query.Root, 0)
	result.Query.ReadsChangedSettings = reads.followsChange
	for i, e := range result.Direct {
		result.Direct[i] = reads.rewriteExpr(e, 0, false)
	}
	if result.Scalar != nil {
		result.Scalar.Expr = reads.rewriteExpr(result.Scalar.Expr, 0, false)
	}
	return reads.isInSubquery
}

// rewriteNode rewrites n and its inputs. laterCount is the number of setting changes above n, which execute after n for
// each row.
func (r *settingReadRewriter) rewriteNode(n plan.Node, laterCount int) plan.Node {
	laterThanInputs := laterCount + plan.CountSettingChanges(n)
	n = plan.MapInputs(n, func(input plan.Node) plan.Node { return r.rewriteNode(input, laterThanInputs) })
	_, isFilter := n.(*plan.Filter)
	_, isJoin := n.(*plan.Join)
	return n.MapExprs(func(e plan.Expr) plan.Expr { return r.rewriteExpr(e, laterCount, isFilter || isJoin) })
}

func (r *settingReadRewriter) rewriteExpr(e plan.Expr, laterCount int, isCondition bool) plan.Expr {
	if subquery, ok := e.(*plan.Subquery); ok {
		r.isInSubquery = r.isInSubquery || hasSettingReadInSubquery(subquery)
		e = subquery.WithRoot(r.rewriteNode(subquery.Root, laterCount))
	}
	e = plan.MapArgs(e, func(arg plan.Expr) plan.Expr { return r.rewriteExpr(arg, laterCount, isCondition) })
	if !isSettingRead(e) {
		return e
	}
	call := e.(*plan.Call)
	followsChange := laterCount < r.changeCount
	r.followsChange = r.followsChange || followsChange
	// With NoEffect it is planned as a stable routine is: an index scan evaluates its key once, as in PostgreSQL.
	effect := function.NoEffect
	switch {
	case !plan.CollectCols(call).IsEmpty():
	case followsChange: // the call references no column, so the planner could move it before the change
		effect = function.AnyEffect
	case isCondition && !call.Fn.ReadsSettings: // a bound such as now() - interval '1 day' keeps the scan vectorized
		return e
	}
	fn := *call.Fn
	fn.WasStable = fn.Volatility == function.Stable
	fn.Volatility, fn.Effect = function.Effectful, effect
	if fn.WasStable && plan.CollectCols(call).IsEmpty() &&
		!slices.ContainsFunc(call.Args, plan.HasEffectBesidesSettingReads) {
		fn.Eval = evaluateOncePerBatch(fn.Eval)
	}
	return &plan.Call{Fn: &fn, Args: call.Args, T: call.T}
}

// evaluateOncePerBatch adapts the kernel of a call whose arguments are the same for all rows of a batch.
func evaluateOncePerBatch(eval function.Kernel) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		rowCount := call.Rows
		if rowCount == 1 {
			return eval(call, args, out)
		}
		firstArgs := mapSlice(args, func(arg *vector.Vector) *vector.Vector { return new(arg.Slice(0, 1)) })
		var first vector.Vector
		call.Rows = 1
		err := eval(call, firstArgs, &first)
		call.Rows = rowCount
		if err == nil {
			out.Fill(call.Result, first.GetValue(0), rowCount)
		}
		return err
	}
}

func isSettingRead(e plan.Expr) bool {
	call, ok := e.(*plan.Call)
	if !ok || call.Fn.Volatility == function.Immutable || call.Fn == intrinsics.Raise {
		return false
	}
	return call.Fn.DependsOnSettings(listTypes(call.Args), call.T)
}

// hasSettingRead reports whether root or a node below it reads settings.
func hasSettingRead(root plan.Node) (found bool) {
	plan.Walk(root, func(n plan.Node) {
		plan.ForEachExpr(n, func(e plan.Expr) {
			found = found || plan.Contains(e, isSettingRead) || hasSettingReadInSubquery(e)
		})
	})
	return found
}

func hasSettingReadInSubquery(e plan.Expr) bool {
	return plan.Contains(e, func(e plan.Expr) bool {
		subquery, ok := e.(*plan.Subquery)
		return ok && (hasSettingRead(subquery.Root) ||
			subquery.Result != nil && plan.Contains(subquery.Result, isSettingRead))
	})
}

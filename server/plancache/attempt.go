package plancache

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/function/intrinsics"
	"github.com/coppicedb/coppice/sql/types"
)

// maxAssumptions bounds the tests before each execution.
const maxAssumptions = 256

// attempt binds and optimises a statement once, with parameters for some of its literals.
type attempt struct {
	*analyzer
	plan *parameterizedPlan
	// sourceAt maps the location of each of those literals to its source.
	sourceAt map[int]literalSource
	// paramsAt has a literal's parameters by its location: one for each type that the binder has resolved it to.
	paramsAt   map[int][]*plan.Param
	paramTypes []types.T
	values     []types.Value
	// rewritten memoizes foldExpr, so that shared subexpressions remain shared.
	rewritten map[plan.Expr]plan.Expr
	// isRejected has the indexes of the literals that are known to affect the plan.
	isRejected map[int]bool
}

func newAttempt(a *analyzer, candidates []candidate) *attempt {
	t := &attempt{
		analyzer: a, plan: &parameterizedPlan{}, sourceAt: map[int]literalSource{}, paramsAt: map[int][]*plan.Param{},
		rewritten: map[plan.Expr]plan.Expr{}, isRejected: map[int]bool{},
	}
	for _, c := range candidates {
		t.sourceAt[c.location] = c.literalSource
	}
	return t
}

// buildPlan completes t.plan, and reports whether it equals the plan of the literal text.
func (t *attempt) buildPlan() bool {
	b := t.bindStatement()
	if !t.checkAssumptions() || b == nil {
		return false
	}
	statistics := &recordingStatistics{StatisticsProvider: t.Statistics}
	query, err := planner.Optimize(b.Query, statistics, t.literalBinding.key.Options)
	if err != nil {
		return false
	}
	t.plan.assumptions.Close()
	t.rejectPlannerInputs(query)
	if dependsOnEstimates(b.Query.Root, query) {
		t.rejectLiterals(statistics.evaluated...)
		t.plan.estimates = statistics.estimates
	} else if mayNeedLookupTables(query, t.Statistics) {
		t.plan.estimates = statistics.estimates
	}
	if !t.checkAssumptions() || !computeSignature(b, query, t.values).equals(t.expected) {
		return false
	}
	b.StorePlan(query, t.Statistics)
	t.plan.binding = b
	return true
}

// bindStatement returns nil if the statement is invalid with parameters.
func (t *attempt) bindStatement() *Binding {
	st, env := t.literalBinding.Statement, *t.BindEnv
	env.ReplaceLiteral = t.replaceLiteral
	result, err := bind.Statement(&env, st.Statement, st.Node, nil)
	if err != nil {
		return nil
	}
	result.Query.Root = t.foldNode(result.Query.Root)
	result.Query.Params = t.paramTypes
	// A new Statement, because st retains the binding and the plan of the literal text.
	return NewBinding(NewStatement(st.Statement, st.Node), result)
}

// replaceLiteral implements bind.Env.ReplaceLiteral.
func (t *attempt) replaceLiteral(constant *plan.Const, location int) plan.Expr {
	source, ok := t.sourceAt[location]
	if !ok {
		return constant
	}
	for _, param := range t.paramsAt[location] {
		if param.T == constant.T {
			return param
		}
	}
	// Booleans are folded wherever they occur, and the planner reads object names to order the effects of calls.
	value, err := t.lookup.parseLiteral(source, constant.T, t.BindEnv.Types)
	if err != nil || !value.IsIdentical(constant.Value) || constant.T.Is(types.Bool) || constant.T.IsObjectName() {
		t.isRejected[source.index] = true
		return constant
	}
	param := t.addParam(constant.T, value)
	t.plan.sources = append(t.plan.sources, source)
	t.paramsAt[location] = append(t.paramsAt[location], param)
	return param
}

func (t *attempt) addParam(paramType types.T, value types.Value) *plan.Param {
	t.paramTypes, t.values = append(t.paramTypes, paramType), append(t.values, value)
	return &plan.Param{Index: len(t.values) - 1, T: paramType, Assumptions: &t.plan.assumptions}
}

func (t *attempt) foldNode(root plan.Node) plan.Node {
	return plan.RewriteBottomUp(root, func(n plan.Node) plan.Node {
		n = n.MapExprs(t.foldExpr)
		if limit, ok := n.(*plan.Limit); ok { // rules simplify LIMIT 0 and LIMIT 1, and keep a negative value's error
			assumeAtLeast(limit.Count, 2)
			assumeAtLeast(limit.Offset, 0)
		}
		return n
	})
}

func assumeAtLeast(e plan.Expr, minimum int64) {
	if plan.IsLiteralParam(e) {
		plan.AssumeTrue(&plan.Compare{
			Op: function.Ge, Left: e, Right: &plan.Const{Value: types.NewIntValue(minimum), T: e.Type()},
		})
	}
}

// foldExpr substitutes one parameter for each subexpression that constant folding would replace in the literal text,
// such as a cast to the column's type. The rules and the engine then find a leaf where the literal plan has one.
func (t *attempt) foldExpr(e plan.Expr) plan.Expr {
	if result, ok := t.rewritten[e]; ok {
		return result
	}
	result := e
	if anyElement, ok := e.(*plan.AnyElement); ok {
		if array := anyElement.MatchParameterizedList(); array != nil { // a rule turns its elements into an IN list
			t.rewritten[array] = plan.MapArgs(array, t.foldExpr)
		}
	}
	subquery, isSubquery := e.(*plan.Subquery)
	switch {
	case plan.IsLiteralParam(e):
	case isSubquery:
		result = plan.MapArgs(subquery.WithRoot(t.foldNode(subquery.Root)), t.foldExpr)
	case !plan.DependsOnLiteralsOnly(e, isFoldable) || !plan.Contains(e, plan.IsLiteralParam):
		result = plan.MapArgs(e, t.foldExpr)
	case e.Type().Is(types.Bool):
		t.rejectLiterals(e)
	default:
		t.plan.foldedExprs = append(t.plan.foldedExprs, e)
		result = t.addParam(e.Type(), types.Null)
	}
	t.rewritten[e] = result
	return result
}

// isFoldable accepts the error of a domain's constraint, since a failed folding is a cache miss.
func isFoldable(call *plan.Call) bool {
	return call.Fn.Volatility == function.Immutable || call.Fn == intrinsics.Raise
}

// checkAssumptions rejects the literals of an assumption that the analysed values violate. It reports whether the
// attempt can still succeed.
func (t *attempt) checkAssumptions() bool {
	assumptions := &t.plan.assumptions
	assumptions.DistinctPairs = removeDuplicatePairs(assumptions.DistinctPairs)
	t.SetParams(t.values)
	t.rejectLiterals(t.plan.findViolation(t.values, t.Statistics)...)
	return len(t.isRejected) == 0 && len(assumptions.DistinctPairs)+len(assumptions.Conditions) <= maxAssumptions
}

func removeDuplicatePairs(pairs [][2]plan.Expr) [][2]plan.Expr {
	isSeen := map[[2]plan.Expr]bool{}
	return slices.DeleteFunc(pairs, func(pair [2]plan.Expr) bool {
		isDuplicate := isSeen[pair] || isSeen[[2]plan.Expr{pair[1], pair[0]}]
		isSeen[pair] = true
		return isDuplicate
	})
}

// rejectPlannerInputs rejects the literals whose values the planner uses even where the analysed values change nothing:
// those in the proof of a key or a declaration, and the patterns and divisors that determine whether a call can fail.
func (t *attempt) rejectPlannerInputs(query *plan.Query) {
	t.rejectLiterals(t.plan.assumptions.RequiredValues...)
	for _, guard := range query.Guards {
		if guard.Satisfied { // a refuted property prunes nothing, and each execution tests it again
			t.rejectLiterals(guard.FixedValues...)
		}
	}
	rejectTestedArgument := func(e plan.Expr) {
		if call, ok := e.(*plan.Call); ok {
			call.Fn.CanFailWithArgs(func(index int) (types.Value, bool) {
				if plan.IsLiteralParam(call.Args[index]) {
					t.rejectLiterals(call.Args[index])
				}
				return types.Null, false
			})
		}
	}
	plan.WalkWithSubqueries(query.Root, func(n plan.Node) {
		plan.ForEachExpr(n, func(e plan.Expr) { walkExpr(e, rejectTestedArgument) })
	})
}

// rejectLiterals rejects every literal that exprs depend on.
func (t *attempt) rejectLiterals(exprs ...plan.Expr) {
	for _, e := range exprs {
		walkExpr(e, func(e plan.Expr) {
			if !plan.IsLiteralParam(e) {
				return
			}
			if index := e.(*plan.Param).Index; index < len(t.plan.sources) {
				t.isRejected[t.plan.sources[index].index] = true
			} else {
				t.rejectLiterals(t.plan.foldedExprs[index-len(t.plan.sources)])
			}
		})
	}
}

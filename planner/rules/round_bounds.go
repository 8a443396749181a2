package rules

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// minProbeRowsPerBuildRow is the minimum ratio of probe rows to build rows at which a bound is moved to the build side.
const minProbeRowsPerBuildRow = 4

// RoundBounds moves the bound of a numeric inequality, such as "x > 2 * avg", to a join's build side. The bound has
// too many digits for a fixed-point integer, so it is computed once per build row and rounded to the scale of x.
//
//	Join x > 2 * avg     =>     Join x > bound
//	  Scan t                      Scan t
//	  Aggregate                   Map bound = floor(2 * avg), Aggregate
//
// Sound because no value of x lies between the bound and its rounded value, and the bound cannot fail for a build
// row without a match. The rule depends on the choice of build side, so it runs after join ordering.
func RoundBounds(r *Rewriter, root plan.Node) plan.Node {
	var visit func(plan.Node) plan.Node
	visit = func(original plan.Node) plan.Node {
		n := r.mapChildren(original, visit)
		if j, ok := n.(*plan.Join); ok {
			n = r.roundJoinBounds(j)
		}
		return r.Estimator().CopyEstimate(original, n)
	}
	return visit(root)
}

func (r *Rewriter) roundJoinBounds(j *plan.Join) *plan.Join {
	if j.Index != nil || len(j.On) == 0 || r.estimateRows(j.Left) < minProbeRowsPerBuildRow*r.estimateRows(j.Right) {
		return j
	}
	on := j.On
	var defs []plan.Def
	for i, cond := range j.On {
		comparison, ok := cond.(*plan.Compare)
		if !ok || !comparison.Left.Type().Is(types.Numeric) {
			continue
		}
		buildCols := plan.DeriveOutputs(j.Right)
		if plan.CollectCols(comparison.Left).Overlaps(buildCols) {
			comparison = &plan.Compare{Op: comparison.Op.Commutator(), Left: comparison.Right, Right: comparison.Left}
		}
		if plan.CollectCols(comparison.Left).Overlaps(buildCols) ||
			!plan.CollectCols(comparison.Right).IsSubsetOf(buildCols) || !isPlainArithmetic(comparison.Right) {
			continue
		}
		if bound := roundOperand(comparison); bound != nil {
			col := r.columns.Add("bound", types.Numeric)
			defs = append(defs, plan.Def{Col: col, Expr: bound})
			on = slices.Clone(on)
			on[i] = newCompare(comparison.Op, comparison.Left, r.newColRef(col))
		}
	}
	if defs == nil {
		return j
	}
	r.recordRewrite("round_bound")
	return copyJoin(j, j.Left, &plan.Map{Input: j.Right, Defs: defs}, on)
}

// roundOperand returns an equivalent right operand for an inequality, rounded to the scale of the left operand, or nil
// if there is none.
func roundOperand(comparison *plan.Compare) plan.Expr {
	scale, known := getFixedScale(comparison.Left)
	if _, fixed := getFixedScale(comparison.Right); !known || fixed {
		return nil
	}
	newCall := func(name string, args ...plan.Expr) plan.Expr {
		fn := function.MustLookup[*function.Scalar](name, slices.Repeat([]types.T{types.Numeric}, len(args))...)
		return &plan.Call{Fn: fn, Args: args, T: types.Numeric}
	}
	round := map[function.Comparison]string{function.Gt: "floor", function.Le: "floor", function.Lt: "ceil",
		function.Ge: "ceil"}[comparison.Op]
	switch {
	case round == "" || scale < 0:
		return nil
	case scale == 0:
		return newCall(round, comparison.Right)
	}
	unit := &plan.Const{Value: types.NewNumericValue(decimal.NewFixedPoint(1, scale)), T: types.Numeric}
	units := &plan.Const{Value: types.NewNumericValue(decimal.NewFromInt(1).ShiftPoint(scale)), T: types.Numeric}
	return newCall("*", newCall(round, newCall("*", comparison.Right, units)), unit)
}

// getFixedScale returns the scale of a numeric column that declares one, or of an integer cast to numeric.
func getFixedScale(e plan.Expr) (scale int32, known bool) {
	switch e := e.(type) {
	case *plan.Col:
		_, scale = types.DecodeNumericModifier(e.T.Mod)
		return scale, e.T.Mod != types.NoMod
	case *plan.Call:
		if len(e.Args) == 1 && e.Args[0].Type().Layout == types.LayoutInt {
			cast, ok := function.FindCast(e.Args[0].Type(), types.Numeric)
			return 0, ok && cast.Fn == e.Fn
		}
	}
	return 0, false
}

// isPlainArithmetic reports whether e may be evaluated for rows that have no match. Numeric sums and products are
// treated as infallible, since only a result of more than 131,072 digits fails.
func isPlainArithmetic(e plan.Expr) bool {
	return !plan.GetVolatility(e).IsVolatile() && !plan.Contains(e, func(e plan.Expr) bool {
		switch e := e.(type) {
		case *plan.Call:
			return e.CanFail() && (!e.T.Is(types.Numeric) || !slices.Contains([]string{"+", "-", "*"}, e.Fn.Name))
		case *plan.Subquery:
			return true
		}
		return false
	})
}

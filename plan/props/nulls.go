package props

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// outcomeSet is the set of results that an expression may have. Every non-null value except FALSE counts as true.
type outcomeSet uint8

const (
	outcomeNull outcomeSet = 1 << iota
	outcomeFalse
	outcomeTrue
	outcomeNotNull = outcomeFalse | outcomeTrue
	outcomeAny     = outcomeNull | outcomeNotNull
)

func (o outcomeSet) applyNot() outcomeSet {
	return o&outcomeNull | o&outcomeFalse<<1 | o&outcomeTrue>>1
}

func (o outcomeSet) applyAnd(other outcomeSet) outcomeSet {
	result := (o|other)&outcomeFalse | o&other&outcomeTrue
	if o&^outcomeFalse != 0 && other&^outcomeFalse != 0 {
		result |= (o | other) & outcomeNull
	}
	return result
}

// nullAssumption evaluates expressions abstractly, given only that the columns in null are NULL and those in notNull
// are not.
type nullAssumption struct{ null, notNull plan.ColSet }

func (a nullAssumption) evalExpr(e plan.Expr) outcomeSet {
	switch e := e.(type) {
	case *plan.Col:
		return a.evalCol(e.ID)
	case *plan.Const:
		return evalConst(e)
	case *plan.Relabel:
		return a.evalStrict(true, e.Arg)
	case *plan.Call:
		return a.evalCall(e)
	case *plan.Compare:
		return a.evalCompare(e)
	case *plan.And:
		result := outcomeTrue
		for _, arg := range e.Args {
			result = result.applyAnd(a.evalExpr(arg))
		}
		return result
	case *plan.Or:
		result := outcomeTrue
		for _, arg := range e.Args {
			result = result.applyAnd(a.evalExpr(arg).applyNot())
		}
		return result.applyNot()
	case *plan.Not:
		return a.evalExpr(e.Arg).applyNot()
	case *plan.IsNull:
		return evalIsNull(a.evalExpr(e.Arg))
	case *plan.Case:
		return a.evalCase(e)
	case *plan.Coalesce:
		return a.evalCoalesce(e)
	case *plan.In:
		if arg := a.evalExpr(e.Arg); arg == outcomeNull && len(e.List) > 0 {
			return outcomeNull
		} else if arg&outcomeNull == 0 && !slices.ContainsFunc(e.List, func(e plan.Expr) bool {
			return a.evalExpr(e)&outcomeNull != 0
		}) {
			return outcomeNotNull
		}
	case *plan.Let:
		return a.bindColumn(e.Col, a.evalExpr(e.Value)).evalExpr(e.Body)
	case *plan.AnyElement:
		return outcomeNull | outcomeFalse | a.evalExpr(e.Test)
	case *plan.Subquery:
		if e.Kind == plan.ExistsSubquery {
			return outcomeNotNull
		}
	}
	return outcomeAny
}

func (a nullAssumption) bindColumn(col plan.ColID, value outcomeSet) nullAssumption {
	if value == outcomeNull {
		a.null = a.null.With(col)
	} else if value&outcomeNull == 0 {
		a.notNull = a.notNull.With(col)
	}
	return a
}

func (a nullAssumption) evalCol(col plan.ColID) outcomeSet {
	switch {
	case a.null.Has(col):
		return outcomeNull
	case a.notNull.Has(col):
		return outcomeNotNull
	}
	return outcomeAny
}

func evalConst(c *plan.Const) outcomeSet {
	switch {
	case c.Value.Null:
		return outcomeNull
	case !c.T.Is(types.Bool):
		return outcomeNotNull
	case c.Value.Int == 0:
		return outcomeFalse
	}
	return outcomeTrue
}

func evalIsNull(arg outcomeSet) outcomeSet {
	switch {
	case arg == outcomeNull:
		return outcomeTrue
	case arg&outcomeNull == 0:
		return outcomeFalse
	}
	return outcomeNotNull
}

func (a nullAssumption) evalCall(e *plan.Call) outcomeSet {
	switch {
	case e.Fn.Strict:
		return a.evalStrict(e.Fn.NeverNull, e.Args...)
	case e.Fn.NeverNull:
		return outcomeNotNull
	}
	return outcomeAny
}

func (a nullAssumption) evalStrict(neverNull bool, args ...plan.Expr) outcomeSet {
	result := outcomeAny
	if neverNull {
		result = outcomeNotNull
	}
	for _, arg := range args {
		value := a.evalExpr(arg)
		if value == outcomeNull {
			return outcomeNull
		}
		result |= value & outcomeNull
	}
	return result
}

func (a nullAssumption) evalCompare(e *plan.Compare) outcomeSet {
	if e.Op.IsStrict() {
		return a.evalStrict(true, e.Left, e.Right)
	}
	same := outcomeNotNull
	if left, right := a.evalExpr(e.Left), a.evalExpr(e.Right); left == outcomeNull {
		same = evalIsNull(right)
	} else if right == outcomeNull {
		same = evalIsNull(left)
	}
	if e.Op == function.Distinct {
		return same.applyNot()
	}
	return same
}

func (a nullAssumption) evalCase(e *plan.Case) outcomeSet {
	var result outcomeSet
	for _, when := range e.Whens {
		cond := a.evalExpr(when.Cond)
		if cond&outcomeTrue != 0 {
			result |= a.evalExpr(when.Then)
		}
		if cond == outcomeTrue {
			return result
		}
	}
	return result | a.evalExpr(e.Else)
}

func (a nullAssumption) evalCoalesce(e *plan.Coalesce) outcomeSet {
	var result outcomeSet
	for _, arg := range e.Args {
		value := a.evalExpr(arg)
		result |= value & outcomeNotNull
		if value&outcomeNull == 0 {
			return result
		}
	}
	return result | outcomeNull
}

// RejectsNulls reports whether one of conds cannot be true while all of cols are NULL.
func RejectsNulls(conds []plan.Expr, cols plan.ColSet) bool {
	return slices.ContainsFunc(conds, func(cond plan.Expr) bool {
		return nullAssumption{null: cols}.evalExpr(cond)&outcomeTrue == 0
	})
}

// PreservesNulls reports whether e is NULL, and raises no error, while all of cols are NULL.
func PreservesNulls(e plan.Expr, cols plan.ColSet) bool {
	a := nullAssumption{null: cols}
	return a.evalExpr(e) == outcomeNull && !plan.Contains(e, func(e plan.Expr) bool {
		switch e := e.(type) {
		case *plan.Call:
			return e.CanFail() && a.evalExpr(e) != outcomeNull
		case *plan.Subquery:
			return true
		}
		return false
	})
}

// IsNeverNull reports whether e is non-null whenever the columns in notNull are.
func IsNeverNull(e plan.Expr, notNull plan.ColSet) bool {
	return nullAssumption{notNull: notNull}.evalExpr(e)&outcomeNull == 0
}

// FindNullRejectedCols returns the columns that are not NULL in any row for which all of conds are true.
func FindNullRejectedCols(conds []plan.Expr) plan.ColSet {
	var rejected plan.ColSet
	for i, cond := range conds {
		if c, ok := cond.(*plan.Compare); ok && c.Op.IsStrict() && addLeaf(&rejected, c.Left) &&
			addLeaf(&rejected, c.Right) {
			continue
		}
		for col := range plan.CollectCols(cond).All() {
			if RejectsNulls(conds[i:i+1], plan.NewColSet(col)) {
				rejected.Add(col)
			}
		}
	}
	return rejected
}

// addLeaf adds e to cols if it is a column, and reports whether e is a column, a constant or a parameter.
func addLeaf(cols *plan.ColSet, e plan.Expr) bool {
	switch e := e.(type) {
	case *plan.Col:
		cols.Add(e.ID)
		return true
	case *plan.Const, *plan.Param:
		return true
	}
	return false
}

package rules

import (
	"time"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// TranslateIndexExpr returns e, a key or the predicate of one of scan.Indexes, in the form that it would have in
// scan.Filter: simplified, and over the columns of scan. A column that scan does not read gets a new id. e may be nil.
func (r *Rewriter) TranslateIndexExpr(scan *plan.Scan, e plan.Expr) plan.Expr {
	if e == nil {
		return nil
	}
	var localCols map[plan.ColID]plan.ColID
	renameCol := func(col plan.ColID, t types.T) plan.ColID {
		if scanCol, isRead := scan.FindColumn(plan.ConvertColIDToAttr(col)); isRead {
			return scanCol
		}
		if localCols == nil {
			localCols = map[plan.ColID]plan.ColID{}
		}
		if localCols[col] == plan.NoCol {
			localCols[col] = r.columns.Add("", t)
		}
		return localCols[col]
	}
	var translate func(plan.Expr) plan.Expr
	translate = func(e plan.Expr) plan.Expr {
		switch e := e.(type) {
		case *plan.Col:
			return &plan.Col{ID: renameCol(e.ID, e.T), T: e.T}
		case *plan.Let:
			return &plan.Let{Col: renameCol(e.Col, e.Value.Type()), Value: translate(e.Value), Body: translate(e.Body)}
		case *plan.AnyElement:
			col := renameCol(e.Col, e.Array.Type().Element())
			return &plan.AnyElement{Col: col, Array: translate(e.Array), Test: translate(e.Test)}
		}
		return plan.MapArgs(e, translate)
	}
	return r.simplifyExpr(translate(e))
}

// IndexPolicy has the planner's options that affect only the choice of index scans.
type IndexPolicy struct{ PrefersIndexes, IsCursor bool }

// maxZoneShiftDays bounds by how many days a local time changes when it is converted to UTC and back, across a gap in
// a time zone, and by how much two local times can then be out of order.
const maxZoneShiftDays = 2

// InvertCast matches e as a widening cast of arg. It converts value, which has the type of e, to a bound with the type
// of arg: e <= value implies arg <= bound + tolerance, and e >= value implies arg >= bound - tolerance. The tolerance
// is in the units in which arg is stored. Computing bound fails if value is out of range.
func InvertCast(e, value plan.Expr) (arg, bound plan.Expr, tolerance int64, ok bool) {
	if arg = stripWideningCast(e); arg == nil {
		call, isCall := e.(*plan.Call)
		if !isCall || len(call.Args) != 1 || !call.T.Is(types.TimestampTZ) || !isCastCall(call) {
			return nil, nil, 0, false
		}
		switch arg, tolerance = call.Args[0], maxZoneShiftDays; {
		case arg.Type().Is(types.Timestamp):
			tolerance *= (24 * time.Hour).Microseconds()
		case !arg.Type().Is(types.Date):
			return nil, nil, 0, false
		}
	}
	cast, ok := function.FindCast(e.Type(), arg.Type())
	if !ok || cast.Fn == nil {
		return nil, nil, 0, false
	}
	return arg, &plan.Call{Fn: cast.Fn, Args: []plan.Expr{value}, T: arg.Type().WithoutModifier()}, tolerance, true
}

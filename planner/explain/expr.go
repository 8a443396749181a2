package explain

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/types"
)

func (d *describer) formatColumn(col plan.ColID) string {
	if name := cmp.Or(d.names[col], d.columns.GetName(col)); name != "" {
		return name
	}
	return fmt.Sprint("column", col)
}

func (d *describer) formatConditions(conds []plan.Expr) string {
	if len(conds) == 0 {
		return ""
	}
	return d.formatExpr(plan.CombineConjuncts(conds))
}

func (d *describer) formatExprs(list []plan.Expr, separator string) string {
	if more := len(list) - maxCaptionListItems; d.truncates && more > 0 {
		return fmt.Sprintf("%s%s… %d more", d.formatExprs(list[:maxCaptionListItems], separator), separator, more)
	}
	return strings.Join(formatEach(list, d.formatExpr), separator)
}

// formatExpr formats e for display. The result need not be valid SQL.
func (d *describer) formatExpr(e plan.Expr) string {
	switch e := e.(type) {
	case *plan.Col:
		return d.formatColumn(e.ID)
	case *plan.Const:
		if d.truncates {
			return formatShortLiteral(e)
		}
		return formatLiteral(e)
	case *plan.Param:
		if e.Outer != plan.NoCol {
			return "$" + d.formatColumn(e.Outer)
		}
		if plan.IsLiteralParam(e) {
			return formatPlaceholder(e.Index)
		}
		return fmt.Sprint("$", e.Index+1)
	case *plan.Call:
		return d.formatCall(cmp.Or(e.Fn.Name, e.T.Name), e.Args)
	case *plan.Relabel:
		return d.formatExpr(e.Arg)
	case *plan.Compare:
		return "(" + d.formatExpr(e.Left) + " " + e.Op.String() + " " + d.formatExpr(e.Right) + ")"
	case *plan.And:
		return "(" + d.formatExprs(e.Args, " AND ") + ")"
	case *plan.Or:
		return "(" + d.formatExprs(e.Args, " OR ") + ")"
	case *plan.Not:
		if test, ok := e.Arg.(*plan.IsNull); ok {
			return "(" + d.formatExpr(test.Arg) + " IS NOT NULL)"
		}
		return "(NOT " + d.formatExpr(e.Arg) + ")"
	case *plan.IsNull:
		return "(" + d.formatExpr(e.Arg) + " IS NULL)"
	case *plan.Case:
		whens := formatEach(e.Whens, func(w plan.When) string {
			return "WHEN " + d.formatExpr(w.Cond) + " THEN " + d.formatExpr(w.Then)
		})
		return "CASE " + strings.Join(whens, " ") + " ELSE " + d.formatExpr(e.Else) + " END"
	case *plan.Coalesce:
		return d.formatCall("COALESCE", e.Args)
	case *plan.In:
		return "(" + d.formatExpr(e.Arg) + " IN (" + d.formatExprs(e.List, ", ") + "))"
	case *plan.Let:
		return fmt.Sprintf("(%s WHERE %s = %s)", d.formatExpr(e.Body), d.formatColumn(e.Col), d.formatExpr(e.Value))
	case *plan.AnyElement:
		return fmt.Sprintf("(%s FOR ANY %s IN %s)", d.formatExpr(e.Test), d.formatColumn(e.Col), d.formatExpr(e.Array))
	case *plan.Subquery:
		if d.outline == nil {
			return "(subquery)"
		}
		return fmt.Sprintf("(InitPlan %d)", d.outline.GetID(e.Root))
	case *plan.SubPlan:
		args := strings.Join(formatEach(e.Args,
			func(arg plan.Def) string { return "$" + d.formatColumn(arg.Col) + " = " + d.formatExpr(arg.Expr) }), ", ")
		if d.outline == nil {
			return "(subquery)"
		}
		return fmt.Sprintf("(SubPlan %d: %s)", d.outline.GetID(e.Query.Root), args)
	default:
		return ""
	}
}

func (d *describer) formatCall(name string, args []plan.Expr) string {
	switch operator := strings.ContainsAny(name, "+-*/<>=~!@#%^&|?"); {
	case operator && len(args) == 2:
		return "(" + d.formatExprs(args, " "+name+" ") + ")"
	case operator:
		return "(" + name + " " + d.formatExprs(args, ", ") + ")"
	default:
		return name + "(" + d.formatExprs(args, ", ") + ")"
	}
}

func formatLiteral(c *plan.Const) string {
	switch {
	case c.Value.Null || c.T.Codec == nil:
		return "NULL"
	case c.T.Is(types.Bool):
		return fmt.Sprint(c.Value.Int != 0)
	case c.T.Category == types.CategoryNumeric:
		return c.T.FormatExcerpt(c.Value, types.NewDefaultEnv())
	default:
		return "'" + strings.ReplaceAll(c.T.FormatExcerpt(c.Value, types.NewDefaultEnv()), "'", "''") + "'"
	}
}

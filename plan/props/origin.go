package props

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
)

// Origin is the stored column from which a column's values are copied.
type Origin struct {
	Scan *plan.Scan
	Attr catalog.Attr
	// Padded is set if an outer join may have replaced those values by NULL.
	Padded bool
}

// TraceToInput maps column col of n to the input column that it copies. ok is false if n computes col, or is a leaf or
// a union.
func (c *Cache) TraceToInput(n plan.Node, col plan.ColID) (input plan.Node, from plan.ColID, padded, ok bool) {
	switch n := n.(type) {
	case *plan.Map:
		for _, def := range slices.Backward(n.Defs) {
			if ref, isAlias := def.Expr.(*plan.Col); isAlias && def.Col == col && c.PreservesEquality(ref) {
				col = ref.ID
			}
		}
		input = n.Input
	case *plan.Join:
		input, padded = n.Left, n.Kind.PadsLeft()
		if c.GetOutputs(n.Right).Has(col) {
			input, padded = n.Right, n.Kind.PadsRight()
		}
	case *plan.With:
		c.RegisterCTE(n)
		input = n.Body
	case *plan.SharedScan:
		index := slices.Index(n.Cols, col)
		if input = c.shared[n.ID]; input == nil || index < 0 {
			return nil, plan.NoCol, false, false
		}
		col = n.From[index]
	case *plan.Filter, *plan.Sort, *plan.Limit, *plan.Aggregate, *plan.Window, *plan.Generate, *plan.Apply,
		*plan.SecurityBarrier, *plan.CheckedScan:
		input = n.Inputs()[0]
	default:
		return nil, plan.NoCol, false, false
	}
	return input, col, padded, c.GetOutputs(input).Has(col)
}

// FindOrigin traces a column of n to a scan.
func (c *Cache) FindOrigin(n plan.Node, col plan.ColID) (Origin, bool) {
	var origin Origin
	for {
		if scan, ok := n.(*plan.Scan); ok {
			origin.Scan = scan
			origin.Attr, ok = scan.FindAttr(col)
			return origin, ok
		}
		input, from, padded, ok := c.TraceToInput(n, col)
		if !ok {
			return Origin{}, false
		}
		n, col, origin.Padded = input, from, origin.Padded || padded
	}
}

// FindConditions returns conditions on col alone that are true for every row of n. Each compares col with values that
// reference no column.
func (c *Cache) FindConditions(n plan.Node, col plan.ColID) []plan.Expr {
	var found []plan.Expr
	for current := col; ; {
		for _, cond := range getEnforcedConditions(n, current) {
			if ref, ok := MatchRestrictedCol(cond); ok && ref.ID == current {
				found = append(found, plan.Substitute(cond, func(plan.ColID) plan.Expr {
					return &plan.Col{ID: col, T: ref.T}
				}))
			}
		}
		input, from, padded, ok := c.TraceToInput(n, current)
		if !ok || padded {
			return found
		}
		n, current = input, from
	}
}

// getEnforcedConditions returns the conditions that n itself guarantees. For a Map or Values, that is the equality of
// col with its defining literal.
func getEnforcedConditions(n plan.Node, col plan.ColID) []plan.Expr {
	var value plan.Expr
	switch n := n.(type) {
	case *plan.Scan:
		return n.Filter
	case *plan.Filter:
		return n.Conds
	case *plan.Map:
		if index := slices.IndexFunc(n.Defs, func(def plan.Def) bool { return def.Col == col }); index >= 0 {
			value = n.Defs[index].Expr
		}
	case *plan.Values:
		if index := slices.Index(n.Cols, col); index >= 0 && len(n.Rows) == 1 {
			value = n.Rows[0][index]
		}
	}
	if isNonNullLiteral(value) {
		return []plan.Expr{&plan.Compare{Op: function.Eq, Left: &plan.Col{ID: col, T: value.Type()}, Right: value}}
	}
	return nil
}

// isNonNullLiteral accepts a literal parameter, which is never NULL.
func isNonNullLiteral(e plan.Expr) bool {
	literal, ok := e.(*plan.Const)
	return ok && !literal.Value.Null || plan.IsLiteralParam(e)
}

// MatchRestrictedCol returns the column that cond compares with literals or parameters by a strict operator.
func MatchRestrictedCol(cond plan.Expr) (*plan.Col, bool) {
	var arg plan.Expr
	var values []plan.Expr
	switch cond := cond.(type) {
	case *plan.Compare:
		if cond.Op.IsStrict() {
			arg, values = cond.Left, []plan.Expr{cond.Right}
		}
	case *plan.In:
		arg, values = cond.Arg, cond.List
	}
	col, ok := arg.(*plan.Col)
	return col, ok && !slices.ContainsFunc(values, func(e plan.Expr) bool {
		switch e.(type) {
		case *plan.Const, *plan.Param:
			return false
		}
		return true
	})
}

// FindConstant returns a non-NULL constant or a literal parameter that col equals in every row of n.
func (c *Cache) FindConstant(n plan.Node, col plan.ColID) (plan.Expr, bool) {
	for _, cond := range c.FindConditions(n, col) {
		if eq, ok := cond.(*plan.Compare); ok && eq.Op == function.Eq && isNonNullLiteral(eq.Right) {
			return eq.Right, true
		}
	}
	return nil, false
}

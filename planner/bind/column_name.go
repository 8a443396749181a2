package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// deriveColumnName returns the name of a result column that has no alias.
func deriveColumnName(node *pg.Node) string {
	if name, _ := deriveImpliedName(node); name != "" {
		return name
	}
	return "?column?"
}

// deriveImpliedName returns the implicit column name of node. An enclosing expression's name overrides one that is not
// strong, such as a type name.
func deriveImpliedName(node *pg.Node) (name string, isStrong bool) {
	switch n := node.GetNode().(type) {
	case *pg.Node_ColumnRef:
		return getLastName(n.ColumnRef.Fields), true
	case *pg.Node_AIndirection:
		if name := getLastName(n.AIndirection.Indirection); name != "" {
			return name, true
		}
		return deriveImpliedName(n.AIndirection.Arg)
	case *pg.Node_FuncCall:
		return getLastName(n.FuncCall.Funcname), true
	case *pg.Node_CollateClause:
		return deriveImpliedName(n.CollateClause.Arg)
	case *pg.Node_TypeCast:
		return deriveNameOrFallback(n.TypeCast.Arg, getLastName(n.TypeCast.TypeName.Names))
	case *pg.Node_CaseExpr:
		return deriveNameOrFallback(n.CaseExpr.Defresult, "case")
	case *pg.Node_SubLink:
		name = deriveSubqueryName(n.SubLink)
	case *pg.Node_AExpr:
		if n.AExpr.Kind == pg.A_Expr_Kind_AEXPR_NULLIF {
			name = "nullif"
		}
	case *pg.Node_AArrayExpr:
		name = "array"
	case *pg.Node_JsonObjectConstructor:
		name = "json_object"
	case *pg.Node_JsonArrayConstructor, *pg.Node_JsonArrayQueryConstructor:
		name = "json_array"
	case *pg.Node_JsonObjectAgg:
		name = "json_objectagg"
	case *pg.Node_JsonArrayAgg:
		name = "json_arrayagg"
	case *pg.Node_RowExpr:
		name = "row"
	case *pg.Node_CoalesceExpr:
		name = "coalesce"
	case *pg.Node_GroupingFunc:
		name = "grouping"
	case *pg.Node_MinMaxExpr:
		name = getMinMaxName(n.MinMaxExpr)
	case *pg.Node_SqlvalueFunction:
		name = getValueFunctionName(n.SqlvalueFunction)
	}
	return name, name != ""
}

func deriveNameOrFallback(node *pg.Node, fallback string) (string, bool) {
	if name, isStrong := deriveImpliedName(node); isStrong {
		return name, true
	}
	return fallback, false
}

func getLastName(nodes []*pg.Node) string {
	for _, node := range slices.Backward(nodes) {
		if s := node.GetString_(); s != nil {
			return s.Sval
		}
	}
	return ""
}

func deriveSubqueryName(n *pg.SubLink) string {
	switch n.SubLinkType {
	case pg.SubLinkType_EXISTS_SUBLINK:
		return "exists"
	case pg.SubLinkType_ARRAY_SUBLINK:
		return "array"
	case pg.SubLinkType_EXPR_SUBLINK:
		sel := n.Subselect.GetSelectStmt()
		for sel.Larg != nil {
			sel = sel.Larg
		}
		if len(sel.TargetList) == 0 {
			return "column1"
		}
		if first := sel.TargetList[0].GetResTarget(); first.Name != "" {
			return first.Name
		}
		return deriveColumnName(sel.TargetList[0].GetResTarget().Val)
	}
	return ""
}

package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// sortItem is an element of ORDER BY, GROUP BY or DISTINCT. Its value is target if that is set, and otherwise expr.
type sortItem struct {
	node                   *pg.Node
	target                 *target
	expr                   plan.Expr
	descending, nullsFirst bool
}

func (i sortItem) getExpr() plan.Expr {
	if i.target != nil {
		return i.target.expr
	}
	return i.expr
}

func (i sortItem) hasSameExpr(other sortItem) bool {
	return i.target != nil && i.target == other.target || plan.Equal(i.getExpr(), other.getExpr())
}

func (i sortItem) hasSameOrdering(other sortItem) bool {
	return i.hasSameExpr(other) && i.descending == other.descending && i.nullsFirst == other.nullsFirst
}

func (b *binder) bindOrderBy(s *scope, nodes []*pg.Node) []sortItem {
	return mapSlice(nodes, func(node *pg.Node) sortItem {
		by := node.GetSortBy()
		return b.applySortDirection(b.bindSortItem(s, by.Node, "ORDER BY"), by)
	})
}

// bindCallOrderBy binds the ORDER BY of an aggregate or a window, which cannot reference the select list.
func (b *binder) bindCallOrderBy(s *scope, nodes []*pg.Node) []sortItem {
	return mapSlice(nodes, func(node *pg.Node) sortItem {
		by := node.GetSortBy()
		return b.applySortDirection(sortItem{
			node: by.Node, expr: b.requireSortable(b.bindExpr(s, by.Node), by.Node),
		}, by)
	})
}

func (b *binder) applySortDirection(item sortItem, by *pg.SortBy) sortItem {
	item.descending = by.SortbyDir == pg.SortByDir_SORTBY_DESC
	if by.SortbyDir == pg.SortByDir_SORTBY_USING {
		symbol := b.env.resolveOperatorSymbol(by.UseOp, int(by.Location))
		item.descending = symbol == ">"
		if symbol != "<" && symbol != ">" {
			throwErrorAt(int(by.Location), pgerr.WrongObjectType,
				"operator %s is not a valid ordering operator", symbol)
		}
	}
	item.nullsFirst = by.SortbyNulls == pg.SortByNulls_SORTBY_NULLS_FIRST ||
		item.descending && by.SortbyNulls != pg.SortByNulls_SORTBY_NULLS_LAST
	return item
}

func (b *binder) requireSortable(e plan.Expr, node *pg.Node) plan.Expr {
	e = b.resolveUnknown(e)
	checkComparable(e.Type(), node)
	return e
}

func checkComparable(t types.T, node *pg.Node) {
	if !function.IsComparable(t) {
		throwErrorAt(parser.FindStartLocation(node), pgerr.UndefinedFunction,
			"could not identify an equality operator for type %s", t)
	}
}

// bindSortItem binds node, which may reference a target by name or position, or repeat a target's expression.
func (b *binder) bindSortItem(s *scope, node *pg.Node, construct string) sortItem {
	item := sortItem{node: node, target: b.resolveTargetReference(s, node, construct)}
	if item.target == nil && node.GetColumnRef() == nil {
		item.target = s.findTarget(func(t *target) bool { return parser.AreTreesEqual(t.node, node) })
	}
	if item.target == nil {
		item.expr = b.requireSortable(b.bindExpr(s, node), node)
		item.target = s.findTarget(func(t *target) bool {
			// GROUP BY is bound before the select list, and may repeat a constant with a cast
			if t.node.GetAConst() != nil {
				b.bindTarget(s, t)
			}
			return t.expr != nil && plan.Equal(t.expr, item.expr)
		})
	}
	if t := item.target; t != nil {
		t.expr = b.requireSortable(b.bindTarget(s, t), node)
	}
	b.sourceText.recorder.recordKey(node, s.targets, item.target)
	return item
}

func (s *scope) findTarget(test func(*target) bool) *target {
	if i := slices.IndexFunc(s.targets, test); i >= 0 {
		return s.targets[i]
	}
	return nil
}

func (b *binder) resolveTargetReference(s *scope, node *pg.Node, construct string) (found *target) {
	if c := node.GetAConst(); c != nil {
		position := int(c.GetIval().GetIval())
		if c.GetIval() == nil {
			throwErrorAt(int(c.Location), pgerr.SyntaxError, "non-integer constant in %s", construct)
		} else if position < 1 || position > len(s.targets) {
			throwErrorAt(int(c.Location), pgerr.InvalidColumnReference, "%s position %d is not in select list",
				construct, position)
		}
		return s.targets[position-1]
	}
	ref := node.GetColumnRef()
	if len(ref.GetFields()) != 1 {
		return nil
	}
	name, pos := ref.Fields[0].GetString_().GetSval(), int(ref.Location)
	if construct == "GROUP BY" && b.findColumnInEntries(s.entries, name, pos) != nil {
		return nil
	}
	for _, t := range s.targets {
		switch {
		case t.name != name:
		case found == nil:
			found = t
		case !plan.Equal(b.bindTarget(s, found), b.bindTarget(s, t)):
			throwErrorAt(pos, pgerr.AmbiguousColumn, `%s "%s" is ambiguous`, construct, name)
		}
	}
	return found
}

// bindDistinctClause returns the keys of DISTINCT or DISTINCT ON.
func (b *binder) bindDistinctClause(s *scope, nodes []*pg.Node, order []sortItem) []sortItem {
	if len(nodes) == 0 {
		return nil
	}
	if nodes[0].GetNode() != nil {
		return b.bindDistinctOn(s, nodes, order)
	}
	for _, key := range order {
		if key.target == nil {
			throwErrorAt(parser.FindStartLocation(key.node), pgerr.InvalidColumnReference,
				"for SELECT DISTINCT, ORDER BY expressions must appear in select list")
		}
	}
	return mapSlice(s.targets, func(t *target) sortItem {
		t.expr = b.requireSortable(t.expr, t.node)
		return sortItem{target: t}
	})
}

func (b *binder) bindDistinctOn(s *scope, nodes []*pg.Node, order []sortItem) []sortItem {
	keys := mapSlice(nodes, func(node *pg.Node) sortItem {
		if i := slices.IndexFunc(order, func(o sortItem) bool { return parser.AreTreesEqual(o.node, node) }); i >= 0 {
			b.sourceText.recorder.recordDuplicate(node, order[i].node)
			return order[i]
		}
		return b.bindSortItem(s, node, "DISTINCT ON")
	})
	leading := slices.IndexFunc(order, func(o sortItem) bool { return !slices.ContainsFunc(keys, o.hasSameExpr) })
	for _, key := range keys {
		if leading >= 0 && !slices.ContainsFunc(order[:leading], key.hasSameExpr) {
			throwErrorAt(parser.FindStartLocation(key.node), pgerr.InvalidColumnReference,
				"SELECT DISTINCT ON expressions must match initial ORDER BY expressions")
		}
	}
	return keys
}

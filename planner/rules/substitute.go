package rules

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
)

// maxInlineGrowth bounds the nodes that inlining adds to one expression. Stacked views could double it at each level.
const maxInlineGrowth = 256

func isVolatile(e plan.Expr) bool { return plan.IsVolatile(e) }

func hasSubquery(e plan.Expr) bool {
	return plan.Contains(e, func(e plan.Expr) bool { _, ok := e.(*plan.Subquery); return ok })
}

// isRepeatable reports whether e may appear twice in a plan. A subquery may not, since it defines columns.
func isRepeatable(e plan.Expr) bool { return !hasSubquery(e) && !isVolatile(e) }

// isInfallibleAndStable reports whether e cannot fail and is not volatile, so that it may be evaluated for any row, any
// number of times.
func isInfallibleAndStable(e plan.Expr) bool { return !plan.CanFail(e) && !isVolatile(e) }

func isLeaf(e plan.Expr) bool {
	_, isCol := e.(*plan.Col)
	return isCol || isLiteralOrParam(e)
}

// isLiteralOrParam reports whether e is a literal or a parameter.
func isLiteralOrParam(e plan.Expr) bool {
	switch e.(type) {
	case *plan.Const, *plan.Param:
		return true
	}
	return false
}

func readsOnlyCols(e plan.Expr, cols plan.ColSet) bool { return plan.CollectCols(e).IsSubsetOf(cols) }

func readsAny(e plan.Expr, cols plan.ColSet) bool { return plan.CollectCols(e).Overlaps(cols) }

func containsExpr(list []plan.Expr, e plan.Expr) bool {
	return slices.ContainsFunc(list, func(other plan.Expr) bool { return plan.Equal(e, other) })
}

func listExprs(n plan.Node) []plan.Expr {
	var exprs []plan.Expr
	plan.ForEachExpr(n, func(e plan.Expr) { exprs = append(exprs, e) })
	return exprs
}

func countExprNodes(e plan.Expr) int {
	size := 1
	plan.ForEachArg(e, func(arg plan.Expr) { size += countExprNodes(arg) })
	return size
}

// inlineDefs substitutes into e the defs that it reads. It returns false if one is not repeatable, or e would grow by
// more than maxInlineGrowth.
func inlineDefs(e plan.Expr, defs []plan.Def) (plan.Expr, bool) {
	read, limit := plan.CollectCols(e), 0
	for _, def := range slices.Backward(defs) {
		if !read.Has(def.Col) {
			continue
		}
		if limit == 0 {
			limit = countExprNodes(e) + maxInlineGrowth
		}
		if e = plan.SubstituteCol(e, def.Col, def.Expr); !isRepeatable(def.Expr) || countExprNodes(e) > limit {
			return nil, false
		}
		read.AddAll(plan.CollectCols(def.Expr))
	}
	return e, true
}

// inlineDefsInAll is inline for each of exprs.
func inlineDefsInAll(exprs []plan.Expr, defs []plan.Def) ([]plan.Expr, bool) {
	result := make([]plan.Expr, len(exprs))
	for i, e := range exprs {
		var ok bool
		if result[i], ok = inlineDefs(e, defs); !ok {
			return nil, false
		}
	}
	return result, true
}

// splitDefs divides defs into those on which cols depend and the others.
func splitDefs(defs []plan.Def, cols plan.ColSet) (needed, others []plan.Def) {
	cols = addSourceCols(cols, defs)
	return partitionSlice(defs, func(def plan.Def) bool { return cols.Has(def.Col) })
}

// addSourceCols returns cols and the columns from which defs compute them.
func addSourceCols(cols plan.ColSet, defs []plan.Def) plan.ColSet {
	cols = cols.Clone()
	for _, def := range slices.Backward(defs) {
		if cols.Has(def.Col) {
			cols.AddAll(plan.CollectCols(def.Expr))
		}
	}
	return cols
}

func listDefExprs(defs []plan.Def) []plan.Expr {
	return mapSlice(defs, func(def plan.Def) plan.Expr { return def.Expr })
}

func collectDefCols(defs []plan.Def) plan.ColSet {
	return plan.NewColSet(mapSlice(defs, func(def plan.Def) plan.ColID { return def.Col })...)
}

func collectSortCols(keys []plan.SortKey) plan.ColSet {
	return plan.NewColSet(mapSlice(keys, func(key plan.SortKey) plan.ColID { return key.Col })...)
}

// renaming maps column ids to new ids. A column without an entry keeps its id.
type renaming map[plan.ColID]plan.ColID

// newRenaming maps each from[i] to to[i].
func newRenaming(from, to []plan.ColID) renaming {
	names := make(renaming, len(from))
	for i, col := range from {
		names[col] = to[i]
	}
	return names
}

// allocateRenaming maps each of cols to a new column with the same name and type.
func (r *Rewriter) allocateRenaming(cols []plan.ColID) renaming {
	return newRenaming(cols, mapSlice(cols, r.columns.AddCopy))
}

func (names renaming) renameCol(col plan.ColID) plan.ColID {
	if renamed, ok := names[col]; ok {
		return renamed
	}
	return col
}

// renameExpr renames the columns that e reads. It does not visit a subquery's plan.
func (names renaming) renameExpr(e plan.Expr) plan.Expr {
	if ref, ok := e.(*plan.Col); ok {
		if renamed, ok := names[ref.ID]; ok {
			return &plan.Col{ID: renamed, T: ref.T}
		}
		return e
	}
	return plan.MapArgs(e, names.renameExpr)
}

// renameNode renames the columns that n itself reads and defines.
func (names renaming) renameNode(n plan.Node) plan.Node {
	return n.MapCols(names.renameCol).MapExprs(names.renameExpr)
}

// duplicatePlan copies root, allocating a new id for each column that it defines.
func (r *Rewriter) duplicatePlan(root plan.Node) (plan.Node, renaming) {
	var defined plan.ColSet
	r.walkPlan(root, func(n plan.Node) {
		defined.AddAll(n.DeriveOutputs(make([]plan.ColSet, len(n.Inputs()))))
		switch n := n.(type) {
		case *plan.With:
			defined.Add(n.ID)
		case *plan.Recursive:
			defined.Add(n.ID)
		}
	})
	names := renaming{}
	for col := range defined.All() {
		names[col] = r.columns.AddCopy(col)
	}
	return r.rewriteBottomUp(root, names.renameNode), names
}

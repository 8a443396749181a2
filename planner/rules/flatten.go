package rules

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
)

// Flatten normalises the plan after view expansion, so that other rules match fewer patterns: it replaces each alias
// column by its source, merges adjacent Maps, nested unions and nested UNION DISTINCTs, and removes duplicate group
// keys.
//
// Renaming is sound because an alias and its source pass through the same nodes, and are padded together.
// It must follow decorrelation, since an alias of an enclosing query's column may be a sort or group key.
func Flatten(r *Rewriter, root plan.Node) plan.Node {
	aliases := renaming{}
	root = r.rewriteBottomUp(root, func(n plan.Node) plan.Node {
		if len(aliases) > 0 {
			n = aliases.renameNode(n)
		}
		switch n := n.(type) {
		case *plan.Map:
			return r.dropAliases(n, aliases)
		case *plan.Union:
			return flattenUnion(n)
		case *plan.Aggregate:
			return dropRepeatedKeys(mergeDistincts(n))
		}
		return n
	})
	if len(aliases) > 0 {
		r.query.Outputs = mapSlice(r.query.Outputs, func(out plan.Output) plan.Output {
			out.Col = aliases.renameCol(out.Col)
			return out
		})
	}
	return root
}

func (r *Rewriter) dropAliases(m *plan.Map, aliases renaming) plan.Node {
	var defs []plan.Def
	found := false
	for _, def := range m.Defs {
		if found {
			def.Expr = aliases.renameExpr(def.Expr)
		}
		if ref, ok := def.Expr.(*plan.Col); ok &&
			plan.HasSameEquality(r.columns.GetType(ref.ID), r.columns.GetType(def.Col)) {
			aliases[def.Col] = ref.ID
			found = true
		} else {
			defs = append(defs, def)
		}
	}
	return addDefs(m.Input, defs...)
}

func flattenUnion(u *plan.Union) plan.Node {
	branches := make([]plan.Branch, 0, len(u.Branches))
	for _, branch := range u.Branches {
		nested, ok := branch.Input.(*plan.Union)
		if !ok {
			branches = append(branches, branch)
			continue
		}
		positions := mapSlice(branch.Cols, func(col plan.ColID) int { return slices.Index(nested.Cols, col) })
		for _, inner := range nested.Branches {
			inner.Cols = mapSlice(positions, func(index int) plan.ColID { return inner.Cols[index] })
			branches = append(branches, inner)
		}
	}
	return &plan.Union{Branches: branches, Cols: u.Cols}
}

// mergeDistincts turns (a UNION b) UNION c into one DISTINCT over three branches.
func mergeDistincts(agg *plan.Aggregate) *plan.Aggregate {
	u, ok := agg.Input.(*plan.Union)
	if !ok || len(agg.Calls) > 0 {
		return agg
	}
	merged := plan.MapInputs(u, func(input plan.Node) plan.Node {
		if inner, ok := input.(*plan.Aggregate); ok && len(inner.Calls) == 0 && len(inner.Keys) > 0 {
			if nested, ok := inner.Input.(*plan.Union); ok {
				return nested
			}
		}
		return input
	})
	return &plan.Aggregate{Input: flattenUnion(merged.(*plan.Union)), Keys: agg.Keys, Carried: agg.Carried}
}

func dropRepeatedKeys(agg *plan.Aggregate) *plan.Aggregate {
	var seen plan.ColSet
	isFirstOccurrence := func(col plan.ColID) bool {
		repeated := seen.Has(col)
		seen.Add(col)
		return !repeated
	}
	keys := filterSlice(agg.Keys, isFirstOccurrence)
	return &plan.Aggregate{
		Input: agg.Input, Keys: keys, Carried: filterSlice(agg.Carried, isFirstOccurrence), Calls: agg.Calls,
	}
}

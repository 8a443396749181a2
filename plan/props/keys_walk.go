package props

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
)

// visit makes one pass over n, and reports whether the two rows are the same row. The columns in notNull are non-null
// in both.
func (p *functionalDependencyClosure) visit(n plan.Node, notNull plan.ColSet) bool {
	isSameRow := p.visitNode(n, notNull)
	if isSameRow {
		p.equal.AddAll(p.cache.GetOutputs(n))
		p.identical.AddAll(p.cache.GetOutputs(n))
	}
	return isSameRow
}

func (p *functionalDependencyClosure) visitNode(n plan.Node, notNull plan.ColSet) bool {
	switch n := n.(type) {
	case *plan.Scan:
		p.applyConditions(n.Filter)
		return p.isSameStoredRow(n, notNull.Union(p.cache.GetNotNullCols(n)))
	case *plan.Values:
		return len(n.Rows) <= 1
	case *plan.Filter:
		p.applyConditions(n.Conds)
		return p.visit(n.Input, notNull.Union(FindNullRejectedCols(n.Conds)))
	case *plan.Map:
		return p.visitMap(n, notNull)
	case *plan.Join:
		return p.visitJoin(n, notNull)
	case *plan.Aggregate:
		// Each of the two groups is represented by one of its input rows.
		return p.areAllEqual(n.Keys) || p.visit(n.Input, notNull) || p.areAllEqual(n.Keys)
	case *plan.Window:
		return p.visit(n.Input, notNull) ||
			p.areAllEqual(n.Partition) && slices.ContainsFunc(n.Calls, func(call plan.WindowCall) bool {
				return call.Fn != nil && call.Fn.Kind == function.RowNumber && p.equal.Has(call.Col)
			})
	case *plan.Generate:
		return p.visit(n.Input, notNull) && p.equal.Has(n.Ordinality)
	case *plan.Limit:
		count, ok := GetLiteralCount(n.Count)
		return ok && count <= 1 && len(n.Ties) == 0 || p.visit(n.Input, notNull)
	case *plan.Union:
		return p.isSameBranch(n) && !slices.ContainsFunc(n.Branches, func(b plan.Branch) bool {
			return !p.isSameRowInBranch(b, n.Cols, notNull)
		})
	case *plan.SharedScan:
		def := p.cache.shared[n.ID]
		return def != nil && p.isSameRowInBranch(plan.Branch{Input: def, Cols: n.From}, n.Cols, notNull)
	case *plan.Recursive:
		return n.Distinct && p.areAllEqual(n.Cols)
	case *plan.With:
		p.cache.RegisterCTE(n)
		return p.visit(n.Body, notNull)
	case *plan.Sort, *plan.SecurityBarrier, *plan.CheckedScan:
		return p.visit(n.Inputs()[0], notNull)
	}
	return false
}

func (p *functionalDependencyClosure) areAllEqual(cols []plan.ColID) bool {
	return !slices.ContainsFunc(cols, func(col plan.ColID) bool { return !p.equal.Has(col) })
}

// isSameStoredRow searches for a key among the columns that are equal and not NULL, since a unique index allows many
// NULLs.
func (p *functionalDependencyClosure) isSameStoredRow(scan *plan.Scan, notNull plan.ColSet) bool {
	if p.equal.Has(scan.RowID) {
		return true
	}
	var attrs []catalog.Attr
	for _, c := range scan.Cols {
		if p.equal.Has(c.Col) && notNull.Has(c.Col) {
			attrs = append(attrs, c.Attr)
		}
	}
	if len(attrs) == 0 {
		return false
	}
	slices.Sort(attrs)
	return HasKey(scan.Table, attrs) ||
		p.prove != nil && p.prove(plan.DataProperty{Kind: plan.Unique, Table: scan.Table, Attrs: slices.Compact(attrs)})
}

// HasKey reports whether attrs include a declared key of the table.
func HasKey(table *catalog.Table, attrs []catalog.Attr) bool {
	return slices.ContainsFunc(table.ListUniqueKeys(), func(key []catalog.Attr) bool {
		return !slices.ContainsFunc(key, func(attr catalog.Attr) bool { return !slices.Contains(attrs, attr) })
	})
}

func (p *functionalDependencyClosure) visitMap(n *plan.Map, notNull plan.ColSet) bool {
	notNull = notNull.Clone()
	for _, def := range slices.Backward(n.Defs) {
		if p.equal.Has(def.Col) {
			p.markEqual(def.Expr)
		}
		if ref, ok := def.Expr.(*plan.Col); ok && notNull.Has(def.Col) {
			notNull.Add(ref.ID)
		}
	}
	if p.visit(n.Input, notNull) {
		return true
	}
	for _, def := range n.Defs {
		if p.isEqualInBothRows(def.Expr) {
			p.equal.Add(def.Col)
		}
	}
	return false
}

func (p *functionalDependencyClosure) visitJoin(j *plan.Join, notNull plan.ColSet) bool {
	switch j.Kind {
	case plan.Inner:
		notNull = notNull.Union(FindNullRejectedCols(j.On))
		p.applyConditions(j.On)
		left := p.visit(j.Left, notNull)
		p.applyConditions(j.On)
		return (left || !j.Lateral) && p.visit(j.Right, notNull) && left
	case plan.Left:
		return p.visitOuterJoin(j, j.Left, j.Right, notNull)
	case plan.Right:
		return p.visitOuterJoin(j, j.Right, j.Left, notNull)
	case plan.Semi, plan.Anti, plan.Single, plan.Mark:
		return p.visit(j.Left, notNull)
	case plan.AsOf:
		return p.visit(j.Left, notNull) && j.Limit.KeepsAtMostOne()
	case plan.RightSemi, plan.RightAnti:
		return p.visit(j.Right, notNull)
	}
	return false
}

// visitOuterJoin derives properties about the nullable side only if both rows are known to be matched, or both padded.
// What follows for two matched rows then also holds for two padded rows.
func (p *functionalDependencyClosure) visitOuterJoin(
	j *plan.Join, preserved, nullable plan.Node, notNull plan.ColSet,
) bool {
	isSamePreservedRow, nullableCols := p.visit(preserved, notNull), p.cache.GetOutputs(nullable)
	matchedNotNull := FindNullRejectedCols(j.On).Intersect(nullableCols)
	hasSameMatchStatus := isSamePreservedRow ||
		!j.Lateral && (p.equal.Overlaps(matchedNotNull) || p.equal.Overlaps(p.cache.GetNotNullCols(nullable)) ||
			p.hasSameMatches(j.On, nullableCols))
	if !hasSameMatchStatus {
		return false
	}
	p.applyConditionsWithin(j.On, &nullableCols)
	return p.visit(nullable, notNull.Union(matchedNotNull)) && isSamePreservedRow
}

// hasSameMatches reports whether the conditions on have the same result for both preserved rows and any row with
// rightCols.
func (p *functionalDependencyClosure) hasSameMatches(on []plan.Expr, rightCols plan.ColSet) bool {
	extended := functionalDependencyClosure{
		cache: p.cache, equal: p.equal.Union(rightCols), identical: p.identical.Union(rightCols),
	}
	return !slices.ContainsFunc(on, func(cond plan.Expr) bool { return !extended.isEqualInBothRows(cond) })
}

// isSameBranch reports whether the columns that are equal in both rows hold constants that identify one branch of u.
func (p *functionalDependencyClosure) isSameBranch(u *plan.Union) bool {
	tags := make([][]byte, len(u.Branches))
	for i, col := range u.Cols {
		if p.equal.Has(col) {
			p.appendConstants(tags, u, i)
		}
	}
	seen := make(map[string]bool, len(tags))
	for _, tag := range tags {
		seen[string(tag)] = true
	}
	return len(seen) == len(tags)
}

// appendConstants extends each branch's tag by its value of the column at position, if that is constant in every
// branch.
func (p *functionalDependencyClosure) appendConstants(tags [][]byte, u *plan.Union, position int) {
	constants := make([]plan.Expr, len(tags))
	for i, branch := range u.Branches {
		constant, ok := p.cache.FindConstant(branch.Input, branch.Cols[position])
		if !ok || !plan.HasSameEquality(constant.Type(), p.cache.columns.GetType(u.Cols[position])) {
			return
		}
		constants[i] = constant
	}
	if slices.ContainsFunc(constants, plan.IsLiteralParam) {
		plan.RequireValuesToCompare(constants)
		return
	}
	for i, constant := range constants {
		tags[i] = constant.Type().AppendKey(tags[i], constant.(*plan.Const).Value)
	}
}

// isSameRowInBranch reports whether the two rows are the same row of b. cols are the parent's ids for b.Cols.
func (p *functionalDependencyClosure) isSameRowInBranch(b plan.Branch, cols []plan.ColID, notNull plan.ColSet) bool {
	if *p.remainingVisits--; *p.remainingVisits < 0 {
		return false
	}
	inner := &functionalDependencyClosure{
		cache: p.cache, prove: p.prove, remainingVisits: p.remainingVisits, equal: selectCols(b.Cols, func(i int) bool {
			return p.equal.Has(cols[i])
		}),
	}
	notNull = selectCols(b.Cols, func(i int) bool { return notNull.Has(cols[i]) })
	return inner.iterateToFixpoint(func() bool { return inner.visit(b.Input, notNull) })
}

package rules

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/plan/props"
)

// MergeSelfJoins is self-join elimination: it reads the right input's columns from a scan in the left input, if both
// read the same row of one table.
//
//	InnerJoin a.id = b.id        Filter a.id IS NOT NULL AND a.x > 0
//	  Scan t a               =>    Scan t a, with b's columns
//	  Scan t b where x > 0
//
// Sound when the join equates a whole unique key with itself: the only row that can match is the left row. The other
// conditions then determine whether it matches, which for a left join becomes a CASE.
func MergeSelfJoins(r *Rewriter, root plan.Node) plan.Node {
	return r.rewriteBottomUp(root, func(n plan.Node) plan.Node {
		j, ok := n.(*plan.Join)
		if !ok || j.Kind != plan.Inner && j.Kind != plan.Left {
			return n
		}
		merged := r.mergeSelfJoin(j)
		if merged == nil && j.Kind == plan.Inner {
			merged = r.mergeSelfJoin(mirrorJoin(j))
		}
		if merged == nil {
			return n
		}
		return merged
	})
}

func (r *Rewriter) mergeSelfJoin(j *plan.Join) plan.Node {
	switch right := j.Right.(type) {
	case *plan.Scan:
		return r.mergeScan(j, right)
	case *plan.Join:
		if right.Kind == plan.Inner && plan.CollectCols(j.On...).Overlaps(r.getOutputs(right.Right)) {
			right = mirrorJoin(right)
		}
		return r.mergeBelowJoin(j, right)
	}
	return nil
}

// mergeBelowJoin merges a right input that contains another join, as an extension view does, and applies that join
// afterwards.
//
//	a ⋈ (b ∘ c)  =  (a ⋈ b) ∘ c
//	a ⟕ (b ⟕ c)  =  (a ⟕ b) ⟕ c    if no c matches a padded b
//
// An inner join that discards no row of b is equivalent to a left join.
func (r *Rewriter) mergeBelowJoin(j, innerJoin *plan.Join) plan.Node {
	if innerJoin.Kind != plan.Inner && innerJoin.Kind != plan.Left ||
		plan.CollectCols(j.On...).Overlaps(r.getOutputs(innerJoin.Right)) || !r.isSelfJoinOnKey(j) {
		return nil
	}
	if slices.ContainsFunc(innerJoin.On, isVolatile) || j.Kind == plan.Left && !r.isEquivalentToLeftJoin(innerJoin) {
		return nil
	}
	merged := r.mergeSelfJoin(copyJoin(j, j.Left, innerJoin.Left, j.On))
	if merged == nil {
		return nil
	}
	result := copyJoin(innerJoin, merged, innerJoin.Right, innerJoin.On)
	if j.Kind == plan.Left {
		result.Kind = plan.Left
	}
	return result
}

func (r *Rewriter) isEquivalentToLeftJoin(j *plan.Join) bool {
	return allMatch(j.On, isInfallibleAndStable) && props.RejectsNulls(j.On, r.getOutputs(j.Left)) &&
		(j.Kind == plan.Left || r.proveAtLeastOneMatch(j).proven)
}

// isSelfJoinOnKey reports whether j equates the key of some scan on its right side with itself.
func (r *Rewriter) isSelfJoinOnKey(j *plan.Join) bool {
	for col := range plan.CollectCols(j.On...).Intersect(r.getOutputs(j.Right)).All() {
		if origin, ok := r.props.FindOrigin(j.Right, col); ok && r.findSameRowScan(j, origin.Scan) != nil {
			return true
		}
	}
	return false
}

func (r *Rewriter) mergeScan(j *plan.Join, right *plan.Scan) plan.Node {
	leftScan := r.findSameRowScan(j, right)
	conds := slices.Concat(right.Filter, j.On)
	if leftScan == nil || slices.ContainsFunc(conds, isVolatile) {
		return nil
	}
	mergedCols := renaming{}
	left := r.replaceScan(j.Left, leftScan, true, func(scan plan.Scan) plan.Node {
		return r.extendScan(scan, right, mergedCols)
	})
	if left == nil {
		return nil
	}
	r.recordRewrite("merge_self_join")
	r.addNote(describeJoin(plan.PrunedJoin, j, "it joins each row to itself"))
	conds = r.simplifyConds(mapSlice(conds, mergedCols.renameExpr))
	cols := r.getOutputs(right).ToSlice()
	defs := mapSlice(cols, func(col plan.ColID) plan.Def {
		return plan.Def{Col: col, Expr: r.newColRef(mergedCols[col])}
	})
	if j.Kind == plan.Inner {
		return addDefs(addFilter(left, conds), defs...)
	}
	// Where the left row is itself padded, its columns are already NULL.
	if conds = filterSlice(conds,
		func(cond plan.Expr) bool { return !restatesNotNull(cond, leftScan) }); len(conds) == 0 {
		return addDefs(left, defs...)
	}
	matched := r.newDef("matched", plan.CombineConjuncts(conds))
	return addDefs(addDefs(left, matched), applyGuardToDefs(defs, r.newColRef(matched.Col), plan.ColSet{})...)
}

// findSameRowScan returns a scan in j's left input whose key j equates with that of right, or nil.
func (r *Rewriter) findSameRowScan(j *plan.Join, right *plan.Scan) *plan.Scan {
	var equal map[*plan.Scan][]catalog.Attr
	for _, cond := range j.On {
		col, other, ok := r.matchEquality(cond, r.getOutputs(right))
		ref, isCol := other.(*plan.Col)
		if !ok || !isCol {
			continue
		}
		origin, ok := r.props.FindOrigin(j.Left, ref.ID)
		if attr, stored := right.FindAttr(col); !ok || !stored || origin.Scan.Table != right.Table ||
			origin.Attr != attr {
			continue
		}
		if equal == nil {
			equal = map[*plan.Scan][]catalog.Attr{}
		}
		equal[origin.Scan] = append(equal[origin.Scan], origin.Attr)
		if props.HasKey(right.Table, equal[origin.Scan]) {
			return origin.Scan
		}
	}
	return nil
}

// extendScan adds the columns of right to scan, and maps each of them to its counterpart in mergedCols.
func (r *Rewriter) extendScan(scan plan.Scan, right *plan.Scan, mergedCols renaming) plan.Node {
	for _, c := range right.Cols {
		mergedCol, ok := scan.FindColumn(c.Attr)
		if !ok {
			mergedCol = r.columns.AddCopy(c.Col)
			scan.Cols = append(slices.Clip(scan.Cols), plan.ScanCol{Col: mergedCol, Attr: c.Attr})
		}
		mergedCols[c.Col] = mergedCol
	}
	if right.RowID != plan.NoCol {
		if scan.RowID == plan.NoCol {
			scan.RowID = r.columns.AddCopy(right.RowID)
		}
		mergedCols[right.RowID] = scan.RowID
	}
	return &scan
}

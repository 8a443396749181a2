package plan

import (
	"slices"

	"github.com/coppicedb/coppice/sql/function"
)

// JoinArm is one alternative of a join condition. Its matches can be found by key.
type JoinArm struct {
	// Cond is the whole alternative, which is the AND of the equalities Keys and of Residuals.
	Cond      Expr
	Keys      []JoinKey
	Residuals []Expr
	// Elements is set if Keys[0] must hold for any element of an array. One of that key's operands reads only the
	// element, and cannot fail.
	Elements *AnyElement
	// IsArrayOnRight is set if the right input has that array.
	IsArrayOnRight bool
}

// Disjunction is a join condition that is true exactly if one of its arms is.
type Disjunction struct {
	// Index is the condition's index in the join's conditions.
	Index int
	Arms  []JoinArm
}

const (
	// maxJoinArms bounds the arms of a Disjunction, each of which needs a hash table.
	maxJoinArms = 64
	// maxExpandedElements is the length up to which "x = ANY (ARRAY[a, b])" has one arm for each element.
	maxExpandedElements = 4
)

// FindDisjunction returns the first of the conditions on that is an OR of keys, or an equality with any element of an
// array. right is the set of the right input's columns.
func FindDisjunction(on []Expr, right ColSet) (Disjunction, bool) {
	for index, cond := range on {
		if !MayBeDisjunction(cond) {
			continue
		}
		arms := listArms(cond, right)
		if slices.ContainsFunc(arms, JoinArm.readsBothInputs) && !GetVolatility(cond).IsVolatile() &&
			!HasSubPlan(cond) {
			return Disjunction{index, arms}, true
		}
	}
	return Disjunction{}, false
}

// MayBeDisjunction reports whether the operator of cond is one that [FindDisjunction] accepts.
func MayBeDisjunction(cond Expr) bool {
	switch cond := cond.(type) {
	case *Or, *AnyElement:
		return true
	case *Let:
		return MayBeDisjunction(cond.Body)
	}
	return false
}

// listArms returns the alternatives of cond, or nil if one of them has no key.
func listArms(cond Expr, right ColSet) []JoinArm {
	switch cond := cond.(type) {
	case *Let:
		if MayBeDisjunction(cond.Body) {
			return listArms(SubstituteCol(cond.Body, cond.Col, cond.Value), right)
		}
	case *Or:
		return listArmsOfEach(cond.Args, right)
	case *AnyElement:
		array, ok := cond.Array.(*Call)
		if ok && array.Fn.Name == "array_construct" && len(array.Args) > 0 && len(array.Args) <= maxExpandedElements &&
			!array.Args[0].Type().IsArray() {
			tests := mapSlice(array.Args, func(element Expr) Expr {
				return SubstituteCol(cond.Test, cond.Col, element)
			})
			if arms := listArmsOfEach(tests, right); arms != nil {
				return arms
			}
		}
		if arm, ok := matchArrayArm(cond, right); ok {
			return []JoinArm{arm}
		}
	}
	return listConjunctionArms(cond, right)
}

func listArmsOfEach(alternatives []Expr, right ColSet) (arms []JoinArm) {
	for _, alternative := range alternatives {
		found := listArms(alternative, right)
		if arms = append(arms, found...); found == nil || len(arms) > maxJoinArms {
			return nil
		}
	}
	return arms
}

func matchArrayArm(e *AnyElement, right ColSet) (JoinArm, bool) {
	arrayCols := CollectCols(e.Array)
	arm := JoinArm{Cond: e, Elements: e, IsArrayOnRight: arrayCols.IsSubsetOf(right)}
	if arrayCols.IsEmpty() || !arm.IsArrayOnRight && arrayCols.Overlaps(right) {
		return arm, false
	}
	if arm.IsArrayOnRight {
		right = right.With(e.Col)
	}
	key, ok := MatchJoinKey(e.Test, right)
	if !ok || key.NullsMatch {
		return arm, false
	}
	arm.Keys = []JoinKey{key}
	element, other := key.Left, key.Right
	if arm.IsArrayOnRight {
		element, other = other, element
	}
	return arm, CollectCols(element).IsSubsetOf(NewColSet(e.Col)) && !CollectCols(other).Has(e.Col) && !CanFail(element)
}

// listConjunctionArms is listArms for an AND or a single condition.
func listConjunctionArms(cond Expr, right ColSet) []JoinArm {
	conjuncts := SplitConjuncts(cond)
	if keys, residuals := SplitKeys(conjuncts, right); len(keys) > 0 {
		return []JoinArm{{Cond: cond, Keys: keys, Residuals: residuals}}
	}
	for i, conjunct := range conjuncts {
		if conjunct == cond || !MayBeDisjunction(conjunct) {
			continue
		}
		if arms := listArms(conjunct, right); slices.ContainsFunc(arms, JoinArm.readsBothInputs) {
			before, after := conjuncts[:i], conjuncts[i+1:]
			return mapSlice(arms, func(arm JoinArm) JoinArm {
				arm.Cond = &And{Args: slices.Concat(before, []Expr{arm.Cond}, after)}
				arm.Residuals = slices.Concat(before, arm.Residuals, after)
				return arm
			})
		}
	}
	// An alternative that reads one input, as in "a.x = b.x OR b.x IS NULL", has the key "alternative = TRUE".
	switch cols := CollectCols(cond); {
	case !cols.Overlaps(right):
		return []JoinArm{{Cond: cond, Keys: []JoinKey{{Left: cond, Right: NewBool(true)}}}}
	case cols.IsSubsetOf(right):
		return []JoinArm{{Cond: cond, Keys: []JoinKey{{Left: NewBool(true), Right: cond}}}}
	}
	return nil
}

func (a JoinArm) readsBothInputs() bool {
	return !CollectCols(a.Keys[0].Left).IsEmpty() && !CollectCols(a.Keys[0].Right).IsEmpty()
}

// ListArmLookupConds returns the conditions of a lookup join for one arm of the disjunction On[index]: the filter of
// the right input, which is a Scan, and On with the arm's keys and residual conditions in place of the disjunction.
func (n *Join) ListArmLookupConds(index int, arm JoinArm) []Expr {
	conds := slices.Concat(n.Right.(*Scan).Filter, n.On[:index])
	for _, key := range arm.Keys {
		op := function.Eq
		if key.NullsMatch {
			op = function.NotDistinct
		}
		conds = append(conds, &Compare{op, key.Left, key.Right})
	}
	return slices.Concat(conds, arm.Residuals, n.On[index+1:])
}

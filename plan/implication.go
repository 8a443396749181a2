package plan

import (
	"cmp"
	"slices"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// ProveImplication returns a row-independent condition under which premise implies conclusion. It is a constant unless
// the proof depends on a parameter or on a constant expression. Either predicate may be nil, which means TRUE.
func ProveImplication(premise, conclusion Expr) Expr {
	return proveNormalized(normalizePredicate(premise, false), normalizePredicate(conclusion, false))
}

// normalizePredicate returns e, or its negation, as ANDs and ORs of comparisons and null tests. A comparison has its
// constant on the right.
func normalizePredicate(e Expr, negate bool) Expr {
	combine := func(args []Expr, isAnd bool) Expr {
		args = mapSlice(args, func(arg Expr) Expr { return normalizePredicate(arg, negate) })
		if isAnd != negate {
			return &And{Args: args}
		}
		return &Or{Args: args}
	}
	switch e := e.(type) {
	case nil:
		return &And{}
	case *Const:
		if !e.Value.Null {
			return combine(nil, e.Value.Int != 0)
		}
	case *Not:
		return normalizePredicate(e.Arg, !negate)
	case *And:
		return combine(e.Args, true)
	case *Or:
		return combine(e.Args, false)
	case *In:
		return combine(mapSlice(e.List,
			func(item Expr) Expr { return &Compare{Op: function.Eq, Left: e.Arg, Right: item} }), false)
	case *AnyElement:
		if elements, ok := listElements(e.Array); ok {
			return combine(mapSlice(elements,
				func(element Expr) Expr { return SubstituteCol(e.Test, e.Col, element) }), false)
		}
	case *Compare:
		return normalizeComparison(*e, negate)
	case *IsNull:
		if negate {
			return &Not{Arg: e}
		}
		return e
	}
	return &Compare{Op: function.Eq, Left: e, Right: NewBool(!negate)}
}

// listElements returns the elements of an array literal, or of a one-dimensional array constructor.
func listElements(array Expr) ([]Expr, bool) {
	switch array := array.(type) {
	case *Relabel:
		return listElements(array.Arg)
	case *Const:
		if array.Value.Null {
			return nil, false
		}
		var elements []Expr
		for _, value := range types.ReadArray(array.Value.Str).DecodeValues() {
			elements = append(elements, &Const{Value: value, T: array.T.Element()})
		}
		return elements, true
	case *Call:
		return array.Args, array.Fn.Name == "array_construct" &&
			!slices.ContainsFunc(array.Args, func(arg Expr) bool { return arg.Type().IsArray() })
	}
	return nil, false
}

func normalizeComparison(c Compare, negate bool) Expr {
	if negate {
		c.Op = c.Op.Negator()
	}
	if isRowIndependent(c.Left) {
		c.Op, c.Left, c.Right = c.Op.Commutator(), c.Right, c.Left
	}
	constant, ok := c.Right.(*Const)
	if ok && constant.T.Is(types.Bool) && !constant.Value.Null && (c.Op == function.Eq || c.Op == function.Ne) {
		return normalizePredicate(c.Left, (constant.Value.Int != 0) != (c.Op == function.Eq))
	}
	return &c
}

// isRowIndependent reports whether e is an immutable expression over constants and parameters.
func isRowIndependent(e Expr) bool {
	return CollectCols(e).IsEmpty() && !Contains(e, func(e Expr) bool {
		_, isSubquery := e.(*Subquery)
		call, isCall := e.(*Call)
		return isSubquery || isCall && call.Fn.Volatility != function.Immutable
	})
}

func proveNormalized(premise, conclusion Expr) Expr {
	fromPremise := func(part Expr) Expr { return proveNormalized(premise, part) }
	toConclusion := func(part Expr) Expr { return proveNormalized(part, conclusion) }
	if and, ok := conclusion.(*And); ok {
		return combineProofs(mapSlice(and.Args, fromPremise), true)
	}
	if or, ok := premise.(*Or); ok {
		return combineProofs(mapSlice(or.Args, toConclusion), true)
	}
	and, premiseIsAnd := premise.(*And)
	or, conclusionIsOr := conclusion.(*Or)
	if !premiseIsAnd && !conclusionIsOr {
		return proveAtom(premise, conclusion)
	}
	var proofs []Expr
	if premiseIsAnd {
		proofs = mapSlice(and.Args, toConclusion)
	}
	if conclusionIsOr {
		proofs = append(proofs, mapSlice(or.Args, fromPremise)...)
	}
	return combineProofs(proofs, false)
}

// combineProofs returns the AND of the conditions if needsAll is set, and otherwise their OR, with the constants
// folded.
func combineProofs(proofs []Expr, needsAll bool) Expr {
	proofs = slices.DeleteFunc(proofs, func(proof Expr) bool { return Equal(proof, NewBool(needsAll)) })
	switch {
	case len(proofs) == 0:
		return NewBool(needsAll)
	case slices.ContainsFunc(proofs, func(proof Expr) bool { return Equal(proof, NewBool(!needsAll)) }):
		return NewBool(!needsAll)
	case len(proofs) == 1:
		return proofs[0]
	case needsAll:
		return &And{Args: proofs}
	}
	return &Or{Args: proofs}
}

func proveAtom(premise, conclusion Expr) Expr {
	if Equal(premise, conclusion) {
		return NewBool(true)
	}
	if notNull, ok := conclusion.(*Not); ok {
		return NewBool(isNullPropagated(premise, notNull.Arg.(*IsNull).Arg))
	}
	known, knownOK := premise.(*Compare)
	required, requiredOK := conclusion.(*Compare)
	if !knownOK || !requiredOK || !known.Op.IsStrict() || !required.Op.IsStrict() {
		return NewBool(false)
	}
	if Equal(known.Left, required.Right) {
		required = &Compare{Op: required.Op.Commutator(), Left: required.Right, Right: required.Left}
	}
	switch {
	case !IsSameOperand(known.Left, required.Left):
		return NewBool(false)
	case isRowIndependent(known.Right) && isRowIndependent(required.Right):
		return proveByBounds(known, required)
	}
	return NewBool(Equal(known.Right, required.Right) && impliesComparison(known.Op, required.Op, 0))
}

// IsSameOperand reports whether a and b are equal, ignoring a cast that preserves both value and order.
func IsSameOperand(a, b Expr) bool {
	return a.Type().Layout == b.Type().Layout && HasSameEquality(a.Type(), b.Type()) &&
		Equal(a, RelabelType(b, a.Type()))
}

// isNullPropagated reports whether e is NULL whenever operand is NULL.
func isNullPropagated(e, operand Expr) bool {
	strict := false
	switch e := e.(type) {
	case *Compare:
		strict = e.Op.IsStrict()
	case *Call:
		strict = e.Fn.Strict
	case *Relabel:
		strict = true
	}
	return IsSameOperand(e, operand) ||
		strict && slices.ContainsFunc(ListArgs(e), func(arg Expr) bool {
			return isNullPropagated(arg, operand)
		})
}

// proveByBounds proves that known implies required. Both compare the same operand with a row-independent bound.
func proveByBounds(known, required *Compare) Expr {
	requiredBound := RelabelType(required.Right, known.Right.Type())
	var proofs []Expr
	for i, op := range []function.Comparison{function.Lt, function.Eq, function.Gt} {
		if impliesComparison(known.Op, required.Op, i-1) {
			proofs = append(proofs, compareBounds(op, known.Right, requiredBound))
		}
	}
	return combineProofs(proofs, false)
}

func compareBounds(op function.Comparison, left, right Expr) Expr {
	a, leftIsConst := left.(*Const)
	b, rightIsConst := right.(*Const)
	if !leftIsConst || !rightIsConst {
		return &Compare{Op: op, Left: left, Right: right}
	}
	return NewBool(!a.Value.Null && !b.Value.Null && op.MatchesOrder(a.T.Compare(a.Value, b.Value)))
}

// impliesComparison reports whether "x known a" implies "x required b", where order is the sign of a - b.
func impliesComparison(known, required function.Comparison, order int) bool {
	// A value less than, equal to or greater than a compares with b as a does, unless it can be between a and b.
	for side := -1; side <= 1; side++ {
		if known.MatchesOrder(side) && (side*order < 0 || !required.MatchesOrder(cmp.Or(order, side))) {
			return false
		}
	}
	return true
}

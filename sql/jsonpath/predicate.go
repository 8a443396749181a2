package jsonpath

import (
	"strings"

	"github.com/coppicedb/coppice/sql/jsonb"
)

// truthValue is a value of three-valued logic, ordered so that AND is the minimum and OR the maximum.
type truthValue uint8

const (
	truthFalse truthValue = iota
	truthUnknown
	truthTrue
)

func convertToTruthValue(b bool) truthValue {
	if b {
		return truthTrue
	}
	return truthFalse
}

// suppressDataError converts a suppressible err to truthUnknown, and otherwise returns t and err unchanged.
func suppressDataError(t truthValue, err error) (truthValue, error) {
	if err != nil && IsSuppressible(err) {
		return truthUnknown, nil
	}
	return t, err
}

func (e *evaluator) evalPredicate(n *node) (truthValue, error) {
	switch n.kind {
	case kindExists:
		found, err := e.hasItem(n.left)
		return suppressDataError(convertToTruthValue(found), err)
	case kindComparison, kindStartsWith, kindLikeRegex:
		return suppressDataError(e.evalOperandPairs(n))
	}
	left, err := e.evalPredicate(n.left)
	switch {
	case n.kind == kindNot:
		return truthTrue - left, err
	case n.kind == kindIsUnknown:
		return convertToTruthValue(left == truthUnknown), err
	case err != nil, n.kind == kindAnd && left == truthFalse, n.kind == kindOr && left == truthTrue:
		return left, err
	}
	right, err := e.evalPredicate(n.right)
	if n.kind == kindAnd {
		return min(left, right), err
	}
	return max(left, right), err
}

// evalOperandPairs returns truthTrue if the predicate n holds for any pair of left and right items. In strict mode, any
// unknown pair makes the result unknown.
func (e *evaluator) evalOperandPairs(n *node) (result truthValue, err error) {
	if n.kind == kindComparison {
		a, hasA := n.left.lookupDirect(e.Root, e.current)
		if b, hasB := n.right.lookupDirect(e.Root, e.current); hasA && hasB && a.Kind().IsScalar() &&
			b.Kind().IsScalar() {
			return e.evalOperandPair(n, a, b)
		}
	}
	lefts, err := e.collectOperands(nil, n.left)
	rights := []jsonb.Value{jsonb.NullValue}
	switch {
	case err != nil:
	case n.kind == kindComparison:
		rights, err = e.collectOperands(rights[:0], n.right)
	case n.kind == kindStartsWith:
		err = e.evalNode(n.right, func(prefix jsonb.Value) error { rights[0] = prefix; return nil })
	}
	for i := 0; i < len(lefts)*len(rights) && err == nil; i++ {
		var pair truthValue
		if pair, err = e.evalOperandPair(n, lefts[i/len(rights)], rights[i%len(rights)]); e.lax && pair == truthTrue ||
			!e.lax && pair == truthUnknown {
			return pair, err
		}
		result = max(result, pair)
	}
	return result, err
}

func (e *evaluator) evalOperandPair(n *node, a, b jsonb.Value) (truthValue, error) {
	switch {
	case n.kind == kindComparison:
		return compareScalars(n.text, a, b), e.checkCancelled()
	case a.Kind() != jsonb.String, n.kind == kindStartsWith && b.Kind() != jsonb.String:
		return truthUnknown, nil
	case n.kind == kindStartsWith:
		return convertToTruthValue(strings.HasPrefix(a.Content(), b.Content())), nil
	default:
		found, err := n.pattern.HasMatch(e.Ctx, a.Content())
		return convertToTruthValue(found), err
	}
}

// compareScalars applies operator to the scalars a and b of the same kind. Null is unequal to every other kind; other
// comparisons are unknown.
func compareScalars(operator string, a, b jsonb.Value) truthValue {
	switch {
	case a.Kind() != b.Kind() && (a == jsonb.NullValue || b == jsonb.NullValue):
		return convertToTruthValue(operator == "!=")
	case a.Kind() != b.Kind() || !a.Kind().IsScalar():
		return truthUnknown
	}
	switch order := jsonb.Compare(a, b); {
	case order == 0:
		return convertToTruthValue(operator == "==" || operator == "<=" || operator == ">=")
	case order < 0:
		return convertToTruthValue(operator[0] == '<' || operator == "!=")
	default:
		return convertToTruthValue(operator[0] == '>' || operator == "!=")
	}
}

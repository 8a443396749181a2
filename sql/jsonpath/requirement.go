package jsonpath

import (
	"slices"

	"github.com/coppicedb/coppice/sql/jsonb"
)

// Requirement is a necessary condition on a document, for an index search. The zero value holds for every document.
type Requirement struct {
	// Keys, if any, are the keys of nested members that must exist, and Scalar, if set, is a value that must occur
	// there. Any number of arrays may be in between.
	Keys   []string
	Scalar jsonb.Value
	// Args is used if there are neither Keys nor a Scalar. All must hold or, if IsDisjunction is set, one.
	Args          []Requirement
	IsDisjunction bool
}

// DeriveExistsRequirement returns a requirement of the documents for which p yields an item.
func (p *Path) DeriveExistsRequirement() Requirement {
	return p.root.deriveItemRequirement(location{}, "")
}

// DeriveMatchRequirement returns a requirement of the documents for which p yields true.
func (p *Path) DeriveMatchRequirement() Requirement {
	if p.root.isPredicate() {
		return p.root.derivePredicateRequirement(location{})
	}
	return p.root.deriveItemRequirement(location{}, jsonb.True)
}

// location has the keys of the nested members in which some items are, if they are known parts of the document.
type location struct {
	keys    []string
	isKnown bool
}

// deriveItemRequirement returns a requirement for n to yield an item, which is scalar or an array with it if scalar is
// set. current is the location of @.
func (n *node) deriveItemRequirement(current location, scalar jsonb.Value) Requirement {
	items, requirements := n.locateItems(current)
	if items.isKnown {
		requirements = append(requirements, Requirement{Keys: items.keys, Scalar: scalar})
	}
	return Requirement{Args: requirements}
}

// locateItems returns the location of the items of n, and the requirements of the filters that they have passed.
func (n *node) locateItems(current location) (items location, requirements []Requirement) {
	switch {
	case n.kind == kindCurrent:
		return current, nil
	case !n.isAccessor():
		return location{isKnown: n.kind == kindRoot}, nil
	}
	items, requirements = n.left.locateItems(current)
	switch n.kind {
	case kindKey:
		items.keys = append(slices.Clip(items.keys), n.text)
	case kindFilter:
		requirements = append(requirements, n.right.derivePredicateRequirement(items))
	case kindAnyElement, kindSubscripts:
	default:
		items = location{}
	}
	return items, requirements
}

// derivePredicateRequirement returns a requirement for the predicate n to be true.
func (n *node) derivePredicateRequirement(current location) Requirement {
	switch {
	case n.kind == kindAnd, n.kind == kindOr:
		return Requirement{IsDisjunction: n.kind == kindOr, Args: []Requirement{
			n.left.derivePredicateRequirement(current), n.right.derivePredicateRequirement(current),
		}}
	case n.kind == kindExists:
		return n.left.deriveItemRequirement(current, "")
	case n.kind == kindComparison && n.text == "==" && n.right.kind == kindLiteral:
		return n.left.deriveItemRequirement(current, n.right.value)
	case n.kind == kindComparison && n.text == "==" && n.left.kind == kindLiteral:
		return n.right.deriveItemRequirement(current, n.left.value)
	case n.kind == kindComparison, n.kind == kindStartsWith, n.kind == kindLikeRegex:
		return n.left.deriveItemRequirement(current, "")
	default:
		return Requirement{}
	}
}

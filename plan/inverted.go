package plan

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/ctype"
	"github.com/coppicedb/coppice/sql/function"
)

// InvertedScan is the access path that takes a scan's candidate rows from GIN indexes, and tests the whole filter on
// them. The engine lists few candidates, and converts many to a mask for each morsel of a sequential scan.
type InvertedScan struct{ Indexes []*InvertedIndex }

// InvertedIndex is a GIN index that a scan can search.
type InvertedIndex struct {
	Definition *IndexDefinition
	// Keys are those of Definition, over the columns of the scan.
	Keys []Expr
	// UsableIf reads no column. If it is true, the scan's filter implies the predicate of the index.
	UsableIf Expr
}

// SearchOperator is the relation between an index key and an operand that an InvertedSearch requires.
type SearchOperator uint8

// The operators, with their conditions.
const (
	SearchAnd        SearchOperator = iota // all of Args
	SearchOr                               // any of Args
	SearchLookup                           // the condition in Operand, an arm of an OR that another index evaluates
	SearchEqual                            // key = operand
	SearchContaining                       // key @> operand
	SearchContained                        // key <@ operand, for arrays
	SearchOverlap                          // key && operand
	SearchElement                          // operand = ANY (key)
	SearchMember                           // key ? operand
	SearchAnyMember                        // key ?| operand
	SearchAllMembers                       // key ?& operand
	SearchPathExists                       // key @? operand
	SearchPathMatch                        // key @@ operand
)

// InvertedSearch is a condition that GIN indexes can evaluate.
type InvertedSearch struct {
	Operator SearchOperator
	Args     []*InvertedSearch

	// Attr is the column that a SearchLookup equates with values.
	Attr catalog.Attr
	// Index and KeyIndex identify the key of the remaining operators.
	Index    *InvertedIndex
	KeyIndex int
	// Operand is the same for all rows. If IsAnyElement is set, it is an array of alternative operands.
	Operand      Expr
	IsAnyElement bool
}

// searchOperators maps the names of built-in functions to their operators, for the key as the first argument.
var searchOperators = map[string]SearchOperator{
	"@>": SearchContaining, "jsonb_contains": SearchContaining,
	"<@": SearchContained, "jsonb_contained": SearchContained,
	"&&": SearchOverlap,
	"?":  SearchMember, "jsonb_exists": SearchMember,
	"?|": SearchAnyMember, "jsonb_exists_any": SearchAnyMember,
	"?&": SearchAllMembers, "jsonb_exists_all": SearchAllMembers,
	"@?": SearchPathExists, "jsonb_path_exists_opr": SearchPathExists,
	"@@": SearchPathMatch, "jsonb_path_match_opr": SearchPathMatch,
}

// commutedOperators maps an operator to its equivalent with swapped arguments.
var commutedOperators = map[SearchOperator]SearchOperator{
	SearchEqual: SearchEqual, SearchOverlap: SearchOverlap,
	SearchContaining: SearchContained, SearchContained: SearchContaining,
}

// MatchInvertedSearch returns a search in indexes that finds all rows of scan for which conds are true, or nil if there
// is none.
func MatchInvertedSearch(scan *Scan, indexes []*InvertedIndex, conds []Expr) *InvertedSearch {
	return searchMatcher{scan, indexes, scan.DeriveOutputs(nil)}.matchConjunction(conds)
}

// UsesIndex reports whether s searches index.
func (s *InvertedSearch) UsesIndex(index *InvertedIndex) bool {
	return s.Index == index || slices.ContainsFunc(s.Args, func(arg *InvertedSearch) bool {
		return arg.UsesIndex(index)
	})
}

type searchMatcher struct {
	scan     *Scan
	indexes  []*InvertedIndex
	scanCols ColSet
}

func (m searchMatcher) matchConjunction(conds []Expr) *InvertedSearch {
	var args []*InvertedSearch
	for _, cond := range conds {
		if search := m.matchCondition(cond); search != nil {
			args = append(args, search)
		}
	}
	switch len(args) {
	case 0:
		return nil
	case 1:
		return args[0]
	}
	return &InvertedSearch{Operator: SearchAnd, Args: args}
}

// matchDisjunction returns the OR of the searches that match gives for arms, or nil if one has none.
func matchDisjunction(arms []Expr, match func(Expr) *InvertedSearch) *InvertedSearch {
	search := &InvertedSearch{Operator: SearchOr, Args: make([]*InvertedSearch, len(arms))}
	for i, arm := range arms {
		if search.Args[i] = match(arm); search.Args[i] == nil {
			return nil
		}
	}
	return search
}

func (m searchMatcher) matchCondition(cond Expr) *InvertedSearch {
	switch cond := cond.(type) {
	case *And:
		return m.matchConjunction(cond.Args)
	case *Or:
		isInverted := func(arm *InvertedSearch) bool { return arm.Operator != SearchLookup }
		if search := matchDisjunction(cond.Args, m.matchArm); search != nil &&
			slices.ContainsFunc(search.Args, isInverted) {
			return search
		}
	case *In:
		return matchDisjunction(cond.List, func(value Expr) *InvertedSearch {
			return m.matchOperands(SearchEqual, cond.Arg, value)
		})
	case *Compare:
		if cond.Op == function.Eq {
			return m.matchEitherOrder(SearchEqual, cond.Left, cond.Right)
		}
	case *Call:
		if operator, ok := searchOperators[cond.Fn.Name]; ok && isBuiltin(cond.Fn) {
			return m.matchEitherOrder(operator, cond.Args[0], cond.Args[1])
		}
	case *AnyElement:
		return m.matchAnyElement(cond)
	case *Let:
		if _, isAny := cond.Body.(*AnyElement); isAny && !IsVolatile(cond.Value) {
			return m.matchCondition(Substitute(cond.Body, func(col ColID) Expr {
				if col == cond.Col {
					return cond.Value
				}
				return nil
			}))
		}
	}
	return nil
}

// matchArm matches an arm of an OR, which may also be a lookup in the first column of another index.
func (m searchMatcher) matchArm(arm Expr) *InvertedSearch {
	if search := m.matchCondition(arm); search != nil {
		return search
	}
	for _, cond := range SplitConjuncts(arm) {
		attr, _, ok := MatchColumnEquality(m.scan, m.scanCols, cond)
		if !ok {
			attr, _, ok = MatchValueList(m.scan, cond)
		}
		if ok && slices.ContainsFunc(m.scan.Table.Indexes, func(x *catalog.Index) bool { return x.Attrs[0] == attr }) {
			return &InvertedSearch{Operator: SearchLookup, Attr: attr, Operand: cond}
		}
	}
	return nil
}

// isBuiltin reports whether fn is a built-in function, and not a routine of the same name.
func isBuiltin(fn *function.Scalar) bool {
	return slices.ContainsFunc(function.LookupOverloads(fn.Name), func(overload function.Function) bool {
		return slices.ContainsFunc([]ctype.Locale{ctype.C, ctype.Unicode}, func(locale ctype.Locale) bool {
			return function.SelectLocaleVariant(overload,
				func() ctype.Locale { return locale }) == function.Function(fn)
		})
	})
}

func (m searchMatcher) matchEitherOrder(operator SearchOperator, left, right Expr) *InvertedSearch {
	search := m.matchOperands(operator, left, right)
	if commuted, ok := commutedOperators[operator]; ok && search == nil {
		return m.matchOperands(commuted, right, left)
	}
	return search
}

func (m searchMatcher) isOperand(e Expr) bool {
	return !CollectCols(e).Overlaps(m.scanCols) && !IsVolatile(e) && !HasSubPlan(e)
}

func (m searchMatcher) matchOperands(operator SearchOperator, key, operand Expr) *InvertedSearch {
	if operator == SearchContained && !key.Type().IsArray() || !m.isOperand(operand) {
		return nil
	}
	for _, index := range m.indexes {
		if keyIndex := slices.IndexFunc(index.Keys, func(e Expr) bool { return Equal(e, key) }); keyIndex >= 0 {
			return &InvertedSearch{Operator: operator, Index: index, KeyIndex: keyIndex, Operand: operand}
		}
	}
	return nil
}

// matchAnyElement matches "operand = ANY (key)" and "key operator ANY (operands)".
func (m searchMatcher) matchAnyElement(cond *AnyElement) *InvertedSearch {
	isElement := func(e Expr) bool {
		col, ok := e.(*Col)
		return ok && col.ID == cond.Col && HasSameEquality(col.T, cond.Array.Type().Element())
	}
	if m.isOperand(cond.Array) {
		search := m.matchCondition(cond.Test)
		if search == nil || search.IsAnyElement || !isElement(search.Operand) {
			return nil
		}
		search.Operand, search.IsAnyElement = cond.Array, true
		return search
	}
	test, ok := cond.Test.(*Compare)
	if !ok || test.Op != function.Eq {
		return nil
	}
	for _, sides := range [][2]Expr{{test.Left, test.Right}, {test.Right, test.Left}} {
		if isElement(sides[0]) && !CollectCols(sides[1]).Has(cond.Col) {
			return m.matchOperands(SearchElement, cond.Array, sides[1])
		}
	}
	return nil
}

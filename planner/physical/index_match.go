package physical

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/rules"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// maxAlternatives bounds the size of the disjunctive normal form of the conditions on one index.
const maxAlternatives = 32

// indexMatch is the part of a list of conditions that one index evaluates.
type indexMatch struct {
	plan.IndexRange
	// keys and predicate are the index's expressions over the scan's columns.
	keys      []plan.Expr
	predicate plan.Expr
	// conds are the conditions that bound the range, and residual those that a row in the range may fail.
	conds, residual []plan.Expr
	// topLevel has the tests that every qualifying row passes, even on keys that do not bound the range.
	topLevel []keyAtom
}

// keyAtom is a test of one key. source is the index of the condition of which it is a part.
type keyAtom struct {
	plan.KeyCondition
	source int
}

// matchIndexes matches conds, which are conditions on scan, with each B-tree or hash index that has all their rows. It
// omits an index on all rows whose first key can be part of neither conds nor order.
func (c *physicalPlanner) matchIndexes(scan *plan.Scan, conds []plan.Expr, order ...orderTerm) (matches []*indexMatch) {
	cols := plan.CollectCols(conds...)
	for _, term := range order {
		cols.AddAll(plan.CollectCols(term.expr))
	}
	isUnused := func(e plan.Expr) bool {
		ref, isCol := e.(*plan.Col)
		if !isCol {
			return false
		}
		col, isRead := scan.FindColumn(plan.ConvertColIDToAttr(ref.ID))
		return plan.ConvertColIDToAttr(ref.ID) < len(scan.Table.Columns) && (!isRead || !cols.Has(col))
	}
	for _, definition := range scan.Indexes {
		if method := definition.Index.Method; method != "" && method != "hash" ||
			definition.Where == nil && plan.Contains(definition.Keys[0], isUnused) {
			continue
		}
		m := &indexMatch{IndexRange: plan.IndexRange{Definition: definition}}
		for _, key := range definition.Keys {
			m.keys = append(m.keys, c.TranslateIndexExpr(scan, key))
		}
		if m.predicate = c.TranslateIndexExpr(scan, definition.Where); m.predicate != nil {
			implied := plan.ProveImplication(plan.CombineConjuncts(conds), m.predicate)
			if value, err := c.statistics.Eval(implied); err != nil || value != types.NewBoolValue(true) {
				continue
			}
			if _, isConst := implied.(*plan.Const); !isConst {
				m.UsableIf = implied
			}
		}
		m.matchConditions(conds)
		matches = append(matches, m)
	}
	return matches
}

// isBounded reports whether the range can be smaller than the table.
func (m *indexMatch) isBounded() bool { return m.predicate != nil || len(m.conds) > 0 }

// matchConditions derives the range from the disjunctive normal form of conds. A row comparison, which the binder
// expands to ORs, thus becomes adjacent intervals.
func (m *indexMatch) matchConditions(conds []plan.Expr) {
	alternatives := [][]keyAtom{nil}
	isExact, isUsed := make([]bool, len(conds)), make([]bool, len(conds))
	for i, cond := range conds {
		expansion, isEquivalent := m.expandCondition(cond, i)
		if len(expansion) == 1 {
			m.topLevel = append(m.topLevel, expansion[0]...)
		}
		if len(alternatives)*len(expansion) <= maxAlternatives {
			alternatives, isExact[i] = multiplyAlternatives(alternatives, expansion), isEquivalent
		}
	}
	for _, atoms := range alternatives {
		selected, omitted := selectBounds(atoms)
		var conditions []plan.KeyCondition
		for _, atom := range selected {
			conditions, isUsed[atom.source] = append(conditions, atom.KeyCondition), true
		}
		for _, atom := range omitted {
			isExact[atom.source] = false
		}
		m.Alternatives = append(m.Alternatives, conditions)
	}
	if slices.ContainsFunc(m.Alternatives, func(conditions []plan.KeyCondition) bool { return conditions == nil }) {
		m.Alternatives = [][]plan.KeyCondition{nil}
		clear(isUsed)
	}
	predicates := plan.SplitConjuncts(m.predicate)
	for i, cond := range conds {
		if isUsed[i] {
			m.conds = append(m.conds, cond)
		}
		if (!isUsed[i] || !isExact[i]) &&
			!slices.ContainsFunc(predicates, func(predicate plan.Expr) bool { return plan.Equal(predicate, cond) }) {
			m.residual = append(m.residual, cond)
		}
	}
}

// selectBounds splits a conjunction into the atoms that define a set of intervals, in key order, and the others.
func selectBounds(atoms []keyAtom) (selected, omitted []keyAtom) {
	omitted = slices.Clone(atoms)
	for key := 0; ; key++ {
		equality := -1
		for i, atom := range omitted {
			if atom.Key == key && atom.Test.IsEquality() && (equality < 0 || atom.Test > omitted[equality].Test) {
				equality = i
			}
		}
		if equality >= 0 {
			selected = append(selected, omitted[equality])
			omitted = slices.Delete(omitted, equality, equality+1)
			continue
		}
		for _, atom := range omitted {
			if atom.Key == key {
				selected = append(selected, atom)
			}
		}
		return selected, slices.DeleteFunc(omitted, func(atom keyAtom) bool { return atom.Key == key })
	}
}

// multiplyAlternatives returns the conjunction of two disjunctions.
func multiplyAlternatives(left, right [][]keyAtom) (product [][]keyAtom) {
	for _, a := range left {
		for _, b := range right {
			product = append(product, slices.Concat(a, b))
		}
	}
	return product
}

// expandCondition returns an OR of ANDs of key tests that is true if cond is, and reports whether the converse holds.
func (m *indexMatch) expandCondition(cond plan.Expr, source int) (alternatives [][]keyAtom, isEquivalent bool) {
	if condition, ok := m.matchAtom(cond); ok {
		return [][]keyAtom{{{condition, source}}}, condition.Test != plan.KeyHasPatternPrefix
	}
	unbounded := [][]keyAtom{nil}
	isEquivalent = true
	switch cond := cond.(type) {
	case *plan.Compare:
		if atoms := m.matchCastComparison(cond, source); atoms != nil {
			return [][]keyAtom{atoms}, false
		}
	case *plan.Let:
		if !plan.IsVolatile(cond.Value) && !plan.Contains(cond.Value, isLet) {
			return m.expandCondition(plan.SubstituteCol(cond.Body, cond.Col, cond.Value), source)
		}
	case *plan.And:
		alternatives = unbounded
		for _, arg := range cond.Args {
			expansion, isArgEquivalent := m.expandCondition(arg, source)
			if len(alternatives)*len(expansion) > maxAlternatives {
				return alternatives, false
			}
			alternatives, isEquivalent = multiplyAlternatives(alternatives, expansion), isEquivalent && isArgEquivalent
		}
		return alternatives, isEquivalent
	case *plan.Or:
		for _, arg := range cond.Args {
			expansion, isArgEquivalent := m.expandCondition(arg, source)
			alternatives, isEquivalent = append(alternatives, expansion...), isEquivalent && isArgEquivalent
			if len(alternatives) > maxAlternatives || len(expansion[0]) == 0 {
				return unbounded, false
			}
		}
		if len(alternatives) > 0 {
			return alternatives, isEquivalent
		}
	}
	return unbounded, false
}

func isLet(e plan.Expr) bool {
	_, ok := e.(*plan.Let)
	return ok
}

var comparisonTests = map[function.Comparison]plan.KeyTest{
	function.Eq: plan.KeyEqual, function.NotDistinct: plan.KeyNotDistinct, function.Lt: plan.KeyLess,
	function.Le: plan.KeyLessOrEqual, function.Gt: plan.KeyGreater, function.Ge: plan.KeyGreaterOrEqual,
}

// prefixTests maps the names of the built-in functions that test a prefix of their first argument.
var prefixTests = map[string]plan.KeyTest{
	"~~": plan.KeyHasPatternPrefix, "like": plan.KeyHasPatternPrefix,
	"starts_with": plan.KeyHasPrefix, "^@": plan.KeyHasPrefix,
}

// matchAtom matches cond as a test of one key.
func (m *indexMatch) matchAtom(cond plan.Expr) (plan.KeyCondition, bool) {
	if condition, ok := m.matchTest(cond, plan.KeyEqual, plan.NewBool(true)); ok {
		return condition, true
	}
	switch cond := cond.(type) {
	case *plan.Compare:
		if test, isIndexable := comparisonTests[cond.Op]; isIndexable {
			if condition, ok := m.matchTest(cond.Left, test, cond.Right); ok {
				return condition, true
			}
			return m.matchTest(cond.Right, comparisonTests[cond.Op.Commutator()], cond.Left)
		}
	case *plan.IsNull:
		return m.matchTest(cond.Arg, plan.KeyNotDistinct, plan.NewNull(cond.Arg.Type()))
	case *plan.Not:
		if isNull, ok := cond.Arg.(*plan.IsNull); ok {
			return m.matchTest(isNull.Arg, plan.KeyNotNull)
		}
		return m.matchTest(cond.Arg, plan.KeyEqual, plan.NewBool(false))
	case *plan.In:
		return m.matchTest(cond.Arg, plan.KeyIn, cond.List...)
	case *plan.AnyElement:
		return m.matchAnyElement(cond)
	case *plan.Call:
		if test, ok := prefixTests[cond.Fn.Name]; ok && len(cond.Args) == 2 && !plan.IsVolatile(cond) &&
			cond.Args[0].Type().Layout == types.LayoutBytes && cond.Args[0].Type().HasLayoutOrder() {
			return m.matchTest(cond.Args[0], test, cond.Args[1])
		}
	}
	return plan.KeyCondition{}, false
}

// matchCastComparison returns the bounds that cond implies if it compares a key in a wider type.
func (m *indexMatch) matchCastComparison(cond *plan.Compare, source int) (atoms []keyAtom) {
	op, operand, value := cond.Op, cond.Left, cond.Right
	if plan.CollectCols(operand).IsEmpty() {
		op, operand, value = op.Commutator(), value, operand
	}
	arg, bound, tolerance, ok := rules.InvertCast(operand, value)
	if !ok || !op.IsStrict() || op == function.Ne {
		return nil
	}
	var tests []plan.KeyTest
	switch {
	case op == function.Eq && tolerance == 0:
		tests = []plan.KeyTest{plan.KeyEqual}
	case op == function.Eq:
		tests = []plan.KeyTest{plan.KeyGreaterOrEqual, plan.KeyLessOrEqual}
	case op == function.Lt || op == function.Le:
		tests = []plan.KeyTest{plan.KeyLessOrEqual}
	default:
		tests = []plan.KeyTest{plan.KeyGreaterOrEqual}
	}
	for _, test := range tests {
		if condition, ok := m.matchTest(arg, test, bound); ok {
			condition.Tolerance = tolerance
			atoms = append(atoms, keyAtom{condition, source})
		}
	}
	return atoms
}

// matchAnyElement matches cond as "key = ANY(array)".
func (m *indexMatch) matchAnyElement(cond *plan.AnyElement) (plan.KeyCondition, bool) {
	if test, ok := cond.Test.(*plan.Compare); ok && test.Op == function.Eq {
		for _, sides := range [][2]plan.Expr{{test.Left, test.Right}, {test.Right, test.Left}} {
			if element, isCol := sides[1].(*plan.Col); isCol && element.ID == cond.Col {
				condition, ok := m.matchTest(sides[0], plan.KeyIn, cond.Array)
				condition.Values.HasArrays = true
				return condition, ok
			}
		}
	}
	return plan.KeyCondition{}, false
}

// matchTest returns a condition if operand is a key, and values are the same for all rows.
func (m *indexMatch) matchTest(operand plan.Expr, test plan.KeyTest, values ...plan.Expr) (plan.KeyCondition, bool) {
	key := m.findKey(operand)
	if key < 0 || !plan.CollectCols(values...).IsEmpty() || slices.ContainsFunc(values, plan.IsVolatile) ||
		slices.ContainsFunc(values, plan.HasSubPlan) {
		return plan.KeyCondition{}, false
	}
	return plan.KeyCondition{Key: key, Test: test, Values: plan.ValueList{Type: operand.Type(), Exprs: values}}, true
}

// findKey returns the ordinal of the key that has the value and the order of e, or -1.
func (m *indexMatch) findKey(e plan.Expr) int {
	return slices.IndexFunc(m.keys, func(key plan.Expr) bool { return isSameKey(e, key) })
}

func isSameKey(e, key plan.Expr) bool {
	if col, isCol := key.(*plan.Col); isCol {
		if other, ok := e.(*plan.Col); !ok || other.ID != col.ID {
			return false
		}
	}
	return plan.IsSameOperand(e, key)
}

// hasTopLevelTest reports whether every qualifying row passes a test of key that satisfies predicate.
func (m *indexMatch) hasTopLevelTest(key int, predicate func(plan.KeyTest) bool) bool {
	return slices.ContainsFunc(m.topLevel, func(atom keyAtom) bool { return atom.Key == key && predicate(atom.Test) })
}

// isConstantKey reports whether all qualifying rows have the same value of key.
func (m *indexMatch) isConstantKey(key int) bool {
	return m.hasTopLevelTest(key, func(test plan.KeyTest) bool { return test.IsEquality() && test != plan.KeyIn })
}

// orderTerm is a sort key as an expression over a scan's columns.
type orderTerm struct {
	expr                   plan.Expr
	descending, nullsFirst bool
}

// matchOrder sets the direction of m's range, and returns the number of leading terms by which it is then ordered. It
// returns zero if the index order contributes nothing.
func (m *indexMatch) matchOrder(scan *plan.Scan, terms []orderTerm) (termCount int) {
	key, hasDirection := 0, false
	for _, term := range terms {
		if termKey := m.findKey(term.expr); termKey >= 0 && (termKey < key || m.isConstantKey(termKey)) {
			termCount++
			continue
		}
		for key < len(m.keys) && m.isConstantKey(key) {
			key++
		}
		if key == len(m.keys) || !isSameKey(term.expr, m.keys[key]) {
			break
		}
		order := m.Definition.GetKeyOrder(key)
		isBackward := term.descending != order.Descending
		if hasDirection && isBackward != m.IsBackward {
			break
		}
		if term.nullsFirst != (order.NullsFirst != isBackward) && m.isNullable(scan, key) {
			if hasDirection || len(m.Alternatives) > 1 || len(m.Alternatives[0]) != key {
				break
			}
			m.SwapsNulls = true
		}
		m.IsBackward, hasDirection = isBackward, true
		key, termCount = key+1, termCount+1
	}
	if !hasDirection {
		return 0
	}
	return termCount
}

// isNullable reports whether key can be NULL in a qualifying row.
func (m *indexMatch) isNullable(scan *plan.Scan, key int) bool {
	if attr := m.Definition.Index.Attrs[key]; attr >= 0 && scan.Table.Columns[attr].NotNull {
		return false
	}
	return !m.hasTopLevelTest(key, func(test plan.KeyTest) bool { return test != plan.KeyNotDistinct })
}

package deparse

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// crossTypeFamily lists types between any two of which PostgreSQL has an operator for each of symbols.
// Coppice converts such operands to one type, and the normalized form omits that cast.
type crossTypeFamily struct {
	members []types.T
	symbols []string
}

var (
	comparisonSymbols = []string{"=", "<>", "<", "<=", ">", ">="}
	numericSymbols    = append([]string{"+", "-", "*", "/"}, comparisonSymbols...)

	crossTypeFamilies = []crossTypeFamily{
		{[]types.T{types.Int2, types.Int4, types.Int8}, numericSymbols},
		{[]types.T{types.Float4, types.Float8}, numericSymbols},
		{[]types.T{types.Date, types.Timestamp, types.TimestampTZ}, comparisonSymbols},
		{[]types.T{types.Name, types.Text}, comparisonSymbols},
	}
)

func (f crossTypeFamily) containsType(t types.T) bool { return slices.ContainsFunc(f.members, t.Is) }

// findOperandTypes returns the declared operand types of PostgreSQL's infix operator symbol for the given operands.
func findOperandTypes(symbol string, left, right types.T) (leftType, rightType, result types.T) {
	if left.Is(types.Record) && right.Is(types.Record) && slices.Contains(comparisonSymbols, symbol) {
		return types.Record, types.Record, types.Bool
	}
	resolved := requireValue(function.ResolveOperator(symbol, left, right))
	declared, operands := slices.Clone(resolved.Args), []types.T{left, right}
	for i, parameter := range resolved.Fn.GetSignature().Args {
		if parameter.Is(types.AnyNonArray) && operands[i].Domain != 0 {
			declared[i] = operands[i]
		}
	}
	for _, family := range crossTypeFamilies {
		if !slices.Contains(family.symbols, symbol) || !family.containsType(declared[0]) ||
			!family.containsType(declared[1]) {
			continue
		}
		for i, operand := range operands {
			if family.containsType(operand) {
				declared[i] = operand.WithoutModifier()
			}
		}
	}
	return declared[0], declared[1], resolved.Result
}

// coerceOperands returns the operands of the infix operator symbol with their implicit casts, and its result type.
func (p *printer) coerceOperands(symbol string, left, right *expr) (_, _ *expr, result types.T) {
	leftType, rightType, result := findOperandTypes(symbol, left.t, right.t)
	if left.fields != nil && right.fields != nil { // they are fields of rows, and are compared as records
		left = p.coerceRow(left, types.Record, explicitCast)
	}
	return p.coerce(left, leftType), p.coerce(right, rightType), result
}

func (p *printer) applyOperator(symbol string, left, right *expr) *expr {
	coercedLeft, coercedRight, result := p.coerceOperands(symbol, left, right)
	// There are no user-defined operators, so the compact form can leave the casts to the binder.
	chooseOperand := func(written, coerced *expr) *expr {
		needsCast := written.fields != nil || written.literal != nil && coerced.t.Category != types.CategoryString
		return selectValue(p.isCompact && !needsCast, written, coerced)
	}
	left, right = chooseOperand(left, coercedLeft), chooseOperand(right, coercedRight)
	e := newExpr(kindOperator, result, newOperand(left), " "+symbol+" ", newOperand(right))
	e.text = symbol
	return e
}

// applyToOperands is applyOperator, but compares two row constructors field by field.
func (p *printer) applyToOperands(symbol string, left, right *expr) *expr {
	if left.fields == nil || right.fields == nil {
		return p.applyOperator(symbol, left, right)
	}
	lefts, rights, pairs := slices.Clone(left.fields), slices.Clone(right.fields), make([]*expr, len(left.fields))
	for i := range pairs {
		lefts[i], rights[i], _ = p.coerceOperands(symbol, lefts[i], rights[i])
		pairs[i] = p.applyOperator(symbol, lefts[i], rights[i])
	}
	if symbol == "=" || symbol == "<>" || len(pairs) == 1 {
		return newConnective(selectValue(symbol == "=", kindAnd, kindOr), pairs...)
	}
	return newExpr(kindRowComparison, types.Bool, "(", p.buildRowParts(lefts), " "+symbol+" ",
		p.buildRowParts(rights), ")")
}

func (p *printer) convertOperation(node *pg.Node) *expr {
	n := node.GetAExpr()
	symbol := getLastName(n.Name)
	if n.Lexpr == nil {
		arg := p.convertExpr(n.Rexpr)
		resolved := requireValue(function.ResolveOperator(symbol, arg.t))
		return newExpr(kindOperator, resolved.Result, symbol+" ", newOperand(p.coerce(arg, resolved.Args[0])))
	}
	link := n.Rexpr.GetSubLink()
	if n.Kind == pg.A_Expr_Kind_AEXPR_OP && n.Lexpr.GetRowExpr() != nil &&
		link.GetSubLinkType() == pg.SubLinkType_EXPR_SUBLINK {
		return p.convertSubqueryComparison(n.Lexpr, symbol, " "+symbol+" ", link)
	}
	left := p.convertExpr(n.Lexpr)
	switch n.Kind {
	case pg.A_Expr_Kind_AEXPR_IN:
		return p.convertIn(n, symbol, left)
	case pg.A_Expr_Kind_AEXPR_BETWEEN, pg.A_Expr_Kind_AEXPR_NOT_BETWEEN,
		pg.A_Expr_Kind_AEXPR_BETWEEN_SYM, pg.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM:
		return p.convertBetween(n, left)
	}
	right := p.convertExpr(n.Rexpr)
	switch n.Kind {
	case pg.A_Expr_Kind_AEXPR_OP_ANY, pg.A_Expr_Kind_AEXPR_OP_ALL:
		return p.applyToElements(symbol, n.Kind == pg.A_Expr_Kind_AEXPR_OP_ALL, left, right)
	case pg.A_Expr_Kind_AEXPR_DISTINCT, pg.A_Expr_Kind_AEXPR_NOT_DISTINCT:
		return p.convertDistinct(left, right, n.Kind == pg.A_Expr_Kind_AEXPR_NOT_DISTINCT)
	case pg.A_Expr_Kind_AEXPR_NULLIF:
		first, second, _ := p.coerceOperands("=", left, right)
		return newExpr(kindCallLike, first.t, "NULLIF(", first, ", ", second, ")")
	}
	return p.applyToOperands(symbol, left, right)
}

func (p *printer) convertDistinct(left, right *expr, isNegated bool) *expr {
	for _, sides := range [][2]*expr{{left, right}, {right, left}} {
		if tested := sides[0]; sides[1].literal.GetIsnull() {
			if tested.t.Is(types.Record) { // IS NULL would test the fields
				return newExpr(kindTest, types.Bool, newOperand(tested),
					selectValue(isNegated, " IS NOT", " IS")+" DISTINCT FROM NULL")
			}
			return newExpr(kindTest, types.Bool, newOperand(tested), selectValue(isNegated, " IS NULL", " IS NOT NULL"))
		}
	}
	lefts, rights := left.fields, right.fields
	if lefts == nil || rights == nil {
		lefts, rights = []*expr{left}, []*expr{right}
	}
	tests := make([]*expr, len(lefts))
	for i := range lefts {
		first, second, _ := p.coerceOperands("=", lefts[i], rights[i])
		tests[i] = newExpr(kindTest, types.Bool, newOperand(first), " IS DISTINCT FROM ", newOperand(second))
	}
	result := p.chainConnective(kindOr, tests)
	if isNegated {
		return newNegation(result)
	}
	return result
}

// chainConnective combines tests by kindAnd or kindOr in a left-deep tree, which the pretty layout prints flat.
func (p *printer) chainConnective(kind exprKind, tests []*expr) *expr {
	if p.layout.IsPretty {
		return newConnective(kind, tests...)
	}
	result := tests[0]
	for _, test := range tests[1:] {
		result = newConnective(kind, result, test)
	}
	return result
}

// canRepeat reports whether the printed text may have each of nodes several times.
func (p *printer) canRepeat(nodes ...*pg.Node) bool {
	return !p.isCompact && !p.containsVolatile(nodes...)
}

// containsVolatile reports whether evaluating one of nodes twice could give different results.
func (p *printer) containsVolatile(nodes ...*pg.Node) bool {
	return slices.ContainsFunc(nodes, func(node *pg.Node) bool {
		if bound := p.resolution.Exprs[node].Bound; bound != nil {
			return plan.GetVolatility(bound).IsVolatile()
		}
		return p.containsVolatile(node.GetRowExpr().GetArgs()...)
	})
}

// convertBetween expands BETWEEN into comparisons. Coppice evaluates each operand once, so one with a volatile operand
// that the expansion would repeat keeps its syntax.
func (p *printer) convertBetween(n *pg.A_Expr, subject *expr) *expr {
	bounds := n.Rexpr.GetList().Items
	low, high := p.convertExpr(bounds[0]), p.convertExpr(bounds[1])
	isNegated := n.Kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN || n.Kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM
	isSymmetric := n.Kind == pg.A_Expr_Kind_AEXPR_BETWEEN_SYM || n.Kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM
	if !p.canRepeat(n.Lexpr) || isSymmetric && !p.canRepeat(bounds...) {
		keywords := " " + getLastName(n.Name) + " "
		return newExpr(kindQuantified, types.Bool, newOperand(subject), keywords, newOperand(low), " AND ",
			newOperand(high))
	}
	testRange := func(low, high *expr) *expr {
		if isNegated {
			return newConnective(kindOr, p.applyToOperands("<", subject, low), p.applyToOperands(">", subject, high))
		}
		return newConnective(kindAnd, p.applyToOperands(">=", subject, low), p.applyToOperands("<=", subject, high))
	}
	if isSymmetric {
		return newConnective(selectValue(isNegated, kindAnd, kindOr), testRange(low, high), testRange(high, low))
	}
	return testRange(low, high)
}

// convertIn converts IN, whose symbol is =, or NOT IN. The items that read no column become one array comparison,
// and each other item a comparison of its own. As with BETWEEN, a volatile subject is never repeated.
func (p *printer) convertIn(n *pg.A_Expr, symbol string, subject *expr) *expr {
	nodes := n.Rexpr.GetList().Items
	items := mapSlice(nodes, p.convertExpr)
	var elements []*expr
	var remaining []*expr
	for i, item := range items {
		if p.resolution.Exprs[nodes[i]].ReadsColumns {
			remaining = append(remaining, item)
		} else {
			elements = append(elements, item)
		}
	}
	var tests []*expr
	if array := p.buildInList(subject, elements); array != nil {
		tests = append(tests, p.applyToElements(symbol, symbol != "=", subject, array))
	} else {
		remaining = items
	}
	if len(items) > 1 && len(remaining) > 0 && !p.canRepeat(n.Lexpr) {
		values := joinArguments(items)
		return newExpr(kindQuantified, types.Bool, newOperand(subject),
			selectValue(symbol == "=", " IN (", " NOT IN ("), values, ")")
	}
	for _, item := range remaining {
		tests = append(tests, p.applyToOperands(symbol, subject, item))
	}
	return p.chainConnective(selectValue(symbol == "=", kindOr, kindAnd), tests)
}

// buildInList returns elements as an array of their common type with subject, or nil if there is none or they are too
// few.
func (p *printer) buildInList(subject *expr, elements []*expr) *expr {
	if len(elements) < 2 {
		return nil
	}
	elementType, err := findCommonType(append([]*expr{subject}, elements...))
	if err != nil || elementType.Is(types.Record) || elementType.IsArray() {
		return nil
	}
	t, ok := elementType.WithoutModifier().GetArrayType()
	if !ok {
		return nil
	}
	return p.newArray(p.coerceAll(elements, elementType.WithoutModifier()), t)
}

// applyToElements returns "subject symbol ANY (array)", or ALL.
func (p *printer) applyToElements(symbol string, isAll bool, subject, array *expr) *expr {
	elementType := array.t
	if elementType.IsArray() {
		elementType = elementType.Element()
	}
	subjectType, elementType, _ := findOperandTypes(symbol, subject.t, elementType)
	arrayType, _ := elementType.GetArrayType()
	coerced := p.coerce(array, arrayType)
	label := ""
	if coerced.isScalarSubquery { // or it would be read as ANY (subquery)
		label = "::" + p.formatType(array.t)
	}
	keywords := " " + symbol + selectValue(isAll, " ALL (", " ANY (")
	return newExpr(kindQuantified, types.Bool, newOperand(p.coerce(subject, subjectType)), keywords,
		newOperand(coerced), label+")")
}

package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

func (b *binder) bindOperatorExpr(s *scope, n *pg.A_Expr) plan.Expr {
	pos := int(n.Location)
	symbol := b.env.resolveOperatorSymbol(n.Name, pos)
	if n.Lexpr == nil {
		return b.applyOperator(symbol, pos, b.bindExpr(s, n.Rexpr))
	}
	if sub := n.Rexpr.GetSubLink(); n.Kind == pg.A_Expr_Kind_AEXPR_OP && n.Lexpr.GetRowExpr() != nil &&
		sub.GetSubLinkType() == pg.SubLinkType_EXPR_SUBLINK {
		return b.compareWithSubquery(s, symbol, n.Lexpr, sub)
	}
	left := b.bindOperand(s, n.Lexpr)
	switch n.Kind {
	case pg.A_Expr_Kind_AEXPR_IN:
		return b.bindIn(s, symbol, left, n.Rexpr.GetList().Items, pos)
	case pg.A_Expr_Kind_AEXPR_BETWEEN, pg.A_Expr_Kind_AEXPR_NOT_BETWEEN, pg.A_Expr_Kind_AEXPR_BETWEEN_SYM,
		pg.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM:
		bounds := n.Rexpr.GetList().Items
		return b.buildBetween(n.Kind, left, b.bindOperand(s, bounds[0]), b.bindOperand(s, bounds[1]), pos)
	}
	right := b.bindOperand(s, n.Rexpr)
	switch n.Kind {
	case pg.A_Expr_Kind_AEXPR_OP_ANY, pg.A_Expr_Kind_AEXPR_OP_ALL:
		return b.applyQuantifiedOperator(symbol, b.buildOperandValue(left), b.buildOperandValue(right),
			n.Kind == pg.A_Expr_Kind_AEXPR_OP_ALL, pos)
	case pg.A_Expr_Kind_AEXPR_DISTINCT:
		return b.buildDistinctFrom(left, right, function.Distinct, pos)
	case pg.A_Expr_Kind_AEXPR_NOT_DISTINCT:
		return b.buildDistinctFrom(left, right, function.NotDistinct, pos)
	case pg.A_Expr_Kind_AEXPR_NULLIF:
		return b.buildNullIf(b.buildOperandValue(left), b.buildOperandValue(right), pos)
	}
	return b.applyToOperands(symbol, left, right, pos)
}

// resolveOperatorSymbol returns the symbol of a possibly qualified operator name. All operators are in pg_catalog.
func (env *Env) resolveOperatorSymbol(name []*pg.Node, pos int) string {
	if len(name) > 1 {
		if schema, symbol := env.splitName(parser.ExtractStrings(name), pos); schema != "pg_catalog" {
			throwErrorAt(pos, pgerr.UndefinedFunction, "operator does not exist: %s.%s", schema, symbol)
		}
	}
	return getLastName(name)
}

// applyOperator applies the prefix or infix operator symbol to args.
func (b *binder) applyOperator(symbol string, pos int, args ...plan.Expr) plan.Expr {
	argTypes := listTypes(args)
	resolved := resolveOperator(symbol, pos, argTypes...)
	if op := resolved.Fn.(*function.Scalar).Comparison; op != 0 {
		return &plan.Compare{
			Op: op, Left: b.coerceCompared(args[0], resolved.Args[0]),
			Right: b.coerceCompared(args[1], resolved.Args[1]),
		}
	}
	fn, result := b.env.applyCollation(resolved.Fn, resolved.Result, argTypes)
	return buildScalarCall(fn.(*function.Scalar), b.coerceAll(args, resolved.Args), result)
}

func resolveOperator(symbol string, pos int, args ...types.T) function.ResolvedCall {
	resolved, err := function.ResolveOperator(symbol, args...)
	throwIfError(err, pos)
	return resolved
}

// coerceCompared converts an operand of a comparison. A value outside the range of the type to saturates instead of
// raising an error.
func (b *binder) coerceCompared(e plan.Expr, to types.T) plan.Expr {
	if fn := function.FindSaturatingCast(e.Type(), to); fn != nil {
		return &plan.Call{Fn: fn, Args: []plan.Expr{e}, T: to.WithoutModifier()}
	}
	return b.coerce(e, to, function.Implicit)
}

func (b *binder) coerceAll(args []plan.Expr, to []types.T) []plan.Expr {
	converted := make([]plan.Expr, len(args))
	for i, arg := range args {
		converted[i] = b.coerce(arg, to[i], function.Implicit)
	}
	return converted
}

func buildScalarCall(fn *function.Scalar, args []plan.Expr, result types.T) plan.Expr {
	if fn.Comparison != 0 {
		return &plan.Compare{Op: fn.Comparison, Left: args[0], Right: args[1]}
	}
	return &plan.Call{Fn: fn, Args: args, T: result}
}

// applyBooleanOperator applies an infix operator whose result must be boolean.
func (b *binder) applyBooleanOperator(symbol string, left, right plan.Expr, pos int) plan.Expr {
	e := b.applyOperator(symbol, pos, left, right)
	if !e.Type().Is(types.Bool) {
		throwErrorAt(pos, pgerr.DatatypeMismatch, "operator %s must yield type boolean here, not type %s",
			symbol, e.Type())
	}
	return e
}

// operand is a scalar value or a row constructor. Two row constructors are compared field by field, with SQL's NULL
// semantics.
type operand struct {
	values []plan.Expr
	isRow  bool
}

func (b *binder) bindOperand(s *scope, node *pg.Node) operand {
	if row := node.GetRowExpr(); row != nil {
		return operand{b.bindExprList(s, row.Args), true}
	}
	return operand{values: []plan.Expr{b.bindExpr(s, node)}}
}

func (b *binder) buildOperandValue(o operand) plan.Expr {
	if o.isRow {
		return b.buildRecord(nil, o.values)
	}
	return o.values[0]
}

func (b *binder) evaluateOperandOnce(o operand, build func(operand) plan.Expr) plan.Expr {
	return b.evaluateEachOnce(o.values, func(values []plan.Expr) plan.Expr { return build(operand{values, o.isRow}) })
}

func (b *binder) applyToOperands(symbol string, left, right operand, pos int) plan.Expr {
	if left.isRow && right.isRow {
		return b.compareRows(symbol, left.values, right.values, pos)
	}
	return b.applyOperator(symbol, pos, b.buildComparableValue(left, right), b.buildComparableValue(right, left))
}

// buildComparableValue returns o as one value. If o is a row constructor, its fields of unknown type get the field
// types of other.
func (b *binder) buildComparableValue(o, other operand) plan.Expr {
	if !o.isRow || other.isRow || len(other.values[0].Type().Fields) != len(o.values) {
		return b.buildOperandValue(o)
	}
	values := slices.Clone(o.values)
	for i, field := range other.values[0].Type().Fields {
		if isUnknown(values[i].Type()) {
			values[i] = b.coerce(values[i], field.Type, function.Implicit)
		}
	}
	return b.buildRecord(nil, values)
}

func checkRowLengths(left, right []plan.Expr, pos int) {
	if len(left) != len(right) {
		throwErrorAt(pos, pgerr.SyntaxError, "unequal number of entries in row expressions")
	}
}

func (b *binder) compareRows(symbol string, left, right []plan.Expr, pos int) plan.Expr {
	checkRowLengths(left, right, pos)
	compareFields := func(symbol string) []plan.Expr {
		tests := make([]plan.Expr, len(left))
		for i := range left {
			tests[i] = b.applyBooleanOperator(symbol, left[i], right[i], pos)
		}
		return tests
	}
	switch {
	case len(left) == 0:
		throwErrorAt(pos, pgerr.FeatureNotSupported, "cannot compare rows of zero length")
	case len(left) == 1 || symbol == "=":
		return plan.CombineConjuncts(compareFields(symbol))
	case symbol == "<>":
		return buildOr(compareFields(symbol))
	case !slices.Contains([]string{"<", "<=", ">", ">="}, symbol):
		throwErrorAt(pos, pgerr.FeatureNotSupported,
			"could not determine interpretation of row comparison operator %s", symbol)
	}
	return b.evaluateEachOnce([]plan.Expr{left[0], right[0]}, func(first []plan.Expr) plan.Expr {
		tieBreak := []plan.Expr{
			b.applyBooleanOperator("=", first[0], first[1], pos), b.compareRows(symbol, left[1:], right[1:], pos),
		}
		return buildOr([]plan.Expr{
			b.applyBooleanOperator(symbol[:1], first[0], first[1], pos), plan.CombineConjuncts(tieBreak),
		})
	})
}

func (b *binder) buildDistinctFrom(left, right operand, op function.Comparison, pos int) plan.Expr {
	if !left.isRow || !right.isRow {
		return b.buildScalarDistinctFrom(b.buildComparableValue(left, right),
			b.buildComparableValue(right, left), op, pos)
	}
	checkRowLengths(left.values, right.values, pos)
	same := make([]plan.Expr, len(left.values))
	for i := range same {
		same[i] = b.buildScalarDistinctFrom(left.values[i], right.values[i], function.NotDistinct, pos)
	}
	if op == function.Distinct {
		return buildNot(plan.CombineConjuncts(same))
	}
	return plan.CombineConjuncts(same)
}

func (b *binder) buildScalarDistinctFrom(left, right plan.Expr, op function.Comparison, pos int) plan.Expr {
	for _, sides := range [][2]plan.Expr{{left, right}, {right, left}} {
		if c, ok := sides[1].(*plan.Const); ok && c.Value.Null && isUnknown(c.T) { // needs no equality operator
			return buildIsNull(b.resolveUnknown(sides[0]), op == function.NotDistinct)
		}
	}
	equal, ok := b.applyBooleanOperator("=", left, right, pos).(*plan.Compare)
	if !ok {
		throwError(pgerr.NewUnsupported("IS DISTINCT FROM for types %s and %s", left.Type(), right.Type()).
			WithPosition(pos))
	}
	return &plan.Compare{Op: op, Left: equal.Left, Right: equal.Right}
}

func (b *binder) buildNullIf(left, right plan.Expr, pos int) plan.Expr {
	// PostgreSQL compares mixed integers, floats, names and dates without a cast, so the result keeps the first one's
	// type.
	t := resolveOperator("=", pos, left.Type(), right.Type()).Args[0]
	if from := left.Type(); isUnknown(from) ||
		!from.Is(t) && (t.Is(types.Numeric) || from.Is(types.Varchar) || from.Is(types.Bpchar) ||
			isFloat(t) && !isFloat(from)) {
		left = b.coerce(left, t, function.Implicit)
	}
	if left.Type().Domain != 0 { // the operator takes the base type
		left = plan.RelabelType(left, left.Type().WithoutModifier())
	}
	return b.evaluateOnce(left, func(left plan.Expr) plan.Expr {
		return buildConditional(b.applyBooleanOperator("=", left, right, pos), plan.NewNull(left.Type()), left)
	})
}

func isFloat(t types.T) bool { return t.Layout == types.LayoutFloat }

func (b *binder) buildBetween(kind pg.A_Expr_Kind, subject, low, high operand, pos int) plan.Expr {
	negated := kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN || kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM
	return b.evaluateOperandOnce(subject, func(subject operand) plan.Expr {
		test := func(low, high operand) plan.Expr {
			if negated {
				return buildOr([]plan.Expr{
					b.applyToOperands("<", subject, low, pos), b.applyToOperands(">", subject, high, pos),
				})
			}
			return plan.CombineConjuncts([]plan.Expr{
				b.applyToOperands(">=", subject, low, pos), b.applyToOperands("<=", subject, high, pos),
			})
		}
		if kind == pg.A_Expr_Kind_AEXPR_BETWEEN || kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN {
			return test(low, high)
		}
		return b.evaluateOperandOnce(low, func(low operand) plan.Expr {
			return b.evaluateOperandOnce(high, func(high operand) plan.Expr {
				return combineTests([]plan.Expr{test(low, high), test(high, low)}, negated)
			})
		})
	})
}

// combineTests returns the AND of tests if all is set, and otherwise their OR.
func combineTests(tests []plan.Expr, all bool) plan.Expr {
	if all {
		return plan.CombineConjuncts(tests)
	}
	return buildOr(tests)
}

// bindIn binds IN, whose symbol is =, and NOT IN, whose symbol is <>. The elements that reference no column become one
// plan.In.
func (b *binder) bindIn(s *scope, symbol string, subject operand, nodes []*pg.Node, pos int) plan.Expr {
	var constants []plan.Expr
	var others []operand
	for _, node := range nodes {
		if o := b.bindOperand(s, node); !o.isRow && !subject.isRow && isListConstant(o.values[0]) {
			constants = append(constants, o.values[0])
		} else {
			others = append(others, o)
		}
	}
	return b.evaluateOperandOnce(subject, func(subject operand) plan.Expr {
		var tests []plan.Expr
		if list := b.buildInList(subject, constants, pos); list == nil {
			others = append(mapSlice(constants, func(e plan.Expr) operand { return operand{values: []plan.Expr{e}} }),
				others...)
		} else if symbol == "=" {
			tests = []plan.Expr{list}
		} else {
			tests = []plan.Expr{buildNot(list)}
		}
		for _, o := range others {
			tests = append(tests, b.applyToOperands(symbol, subject, o, pos))
		}
		return combineTests(tests, symbol != "=")
	})
}

func isListConstant(e plan.Expr) bool {
	switch e.(type) {
	case *plan.Const, *plan.Param:
		return true
	}
	return isRepeatable(e) && plan.CollectCols(e).IsEmpty()
}

// buildInList returns a plan.In over values, or nil unless there are several and they have a common type with subject.
func (b *binder) buildInList(subject operand, values []plan.Expr, pos int) plan.Expr {
	if len(values) < 2 {
		return nil
	}
	arg := subject.values[0]
	common, err := function.FindCommonType("IN", append([]types.T{arg.Type()}, listTypes(values)...))
	if err != nil || common.Is(types.Record) {
		return nil
	}
	equal := resolveOperator("=", pos, arg.Type(), common)
	if equal.Fn.(*function.Scalar).Comparison != function.Eq {
		return nil
	}
	return &plan.In{Arg: b.coerceCompared(arg, equal.Args[0]), List: mapSlice(values, func(value plan.Expr) plan.Expr {
		return b.coerce(b.coerce(value, common, function.Implicit), equal.Args[1], function.Implicit)
	})}
}

// applyQuantifiedOperator binds "subject op ANY (array)" or, if all is set, ALL.
func (b *binder) applyQuantifiedOperator(symbol string, subject, array plan.Expr, all bool, pos int) plan.Expr {
	if isUnknown(array.Type()) {
		elem := resolveOperator(symbol, pos, subject.Type(), types.Unknown).Args[1]
		array = b.coerce(array, resolveArrayType(elem, pos), function.Implicit)
	}
	if !array.Type().IsArray() {
		throwErrorAt(pos, pgerr.WrongObjectType, "op ANY/ALL (array) requires array on right side")
	}
	return b.evaluateOnce(subject, func(subject plan.Expr) plan.Expr {
		anyElement := &plan.AnyElement{Col: b.columns.Add("element", array.Type().Element()), Array: array}
		anyElement.Test = b.applyOperator(symbol, pos, subject, b.columns.NewRef(anyElement.Col))
		if !anyElement.Test.Type().Is(types.Bool) {
			throwErrorAt(pos, pgerr.WrongObjectType, "op ANY/ALL (array) requires operator to yield boolean")
		}
		if all {
			anyElement.Test = buildNot(anyElement.Test)
			return buildNot(anyElement)
		}
		return anyElement
	})
}

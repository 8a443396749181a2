package bind

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/views"
)

// bindExpr binds an expression. A literal or a parameter may still have the unknown type.
func (b *binder) bindExpr(s *scope, node *pg.Node) plan.Expr {
	if b.sourceText.recorder != nil {
		return b.sourceText.recorder.bindAndRecordExpr(s, node)
	}
	return b.bindExprNode(s, node)
}

func (b *binder) bindExprNode(s *scope, node *pg.Node) plan.Expr {
	b.checkInterrupt()
	if key := s.matchKeySyntax(node); key != nil {
		return key
	}
	switch n := node.Node.(type) {
	case *pg.Node_AConst:
		return b.bindLiteral(n.AConst)
	case *pg.Node_ParamRef:
		return b.bindParamRef(n.ParamRef)
	case *pg.Node_ColumnRef, *pg.Node_AIndirection:
		if reference, ok := views.ParsePath(node); ok {
			e, _ := b.bindReference(s, reference)
			return e
		}
		return b.applyIndirection(s, b.bindExpr(s, node.GetAIndirection().Arg), node.GetAIndirection().Indirection,
			parser.FindStartLocation(node))
	case *pg.Node_AExpr:
		return b.bindOperatorExpr(s, n.AExpr)
	case *pg.Node_BoolExpr:
		return b.bindBoolExpr(s, n.BoolExpr)
	case *pg.Node_FuncCall:
		return b.buildCallExpr(s, n.FuncCall, b.resolveCall(s, n.FuncCall))
	case *pg.Node_TypeCast:
		return b.bindTypeCast(s, n.TypeCast)
	case *pg.Node_CaseExpr:
		return b.bindCase(s, n.CaseExpr)
	case *pg.Node_CoalesceExpr:
		return b.bindCoalesce(s, n.CoalesceExpr.Args, int(n.CoalesceExpr.Location))
	case *pg.Node_MinMaxExpr:
		return b.bindMinMax(s, n.MinMaxExpr)
	case *pg.Node_NullTest:
		return b.buildNullTest(b.bindExpr(s, n.NullTest.Arg), n.NullTest.Nulltesttype == pg.NullTestType_IS_NULL)
	case *pg.Node_BooleanTest:
		return b.bindBooleanTest(s, n.BooleanTest)
	case *pg.Node_SubLink:
		return b.bindSubLink(s, n.SubLink)
	case *pg.Node_RowExpr:
		return b.bindRowExpr(s, n.RowExpr)
	case *pg.Node_AArrayExpr:
		return b.bindArrayExpr(s, n.AArrayExpr, types.T{})
	case *pg.Node_CollateClause:
		return b.bindCollate(s, n.CollateClause)
	case *pg.Node_SqlvalueFunction:
		return b.bindValueFunction(n.SqlvalueFunction)
	case *pg.Node_GroupingFunc:
		return b.bindGroupingCall(s, n.GroupingFunc)
	case *pg.Node_SetToDefault:
		throwErrorAt(int(n.SetToDefault.Location), pgerr.SyntaxError, "DEFAULT is not allowed in this context")
	}
	if e := (jsonBinder{b, s}).bindExpr(node); e != nil {
		return e
	}
	kind := node.ProtoReflect().WhichOneof(node.ProtoReflect().Descriptor().Oneofs().Get(0)).Name()
	throwError(pgerr.NewUnsupported("this kind of expression (%s)", strings.ReplaceAll(string(kind), "_", " ")).
		WithPosition(parser.FindStartLocation(node)))
	return nil
}

func (b *binder) bindExprs(s *scope, nodes []*pg.Node) []plan.Expr {
	return mapSlice(nodes, func(node *pg.Node) plan.Expr { return b.bindExpr(s, node) })
}

func (b *binder) buildColRefs(cols []plan.ColID) []plan.Expr {
	return mapSlice(cols, func(col plan.ColID) plan.Expr { return b.columns.NewRef(col) })
}

// bindCondition binds node as the boolean expression of the clause c. It returns nil if node is nil.
func (b *binder) bindCondition(s *scope, node *pg.Node, c clause) plan.Expr {
	if node == nil {
		return nil
	}
	return b.coerceArgument(b.bindExpr(s.enterClause(c), node), types.Bool, c.name, node)
}

func (b *binder) bindBoolExpr(s *scope, n *pg.BoolExpr) plan.Expr {
	construct := strings.TrimSuffix(n.Boolop.String(), "_EXPR")
	args := mapSlice(n.Args, func(arg *pg.Node) plan.Expr {
		return b.coerceArgument(b.bindExpr(s, arg), types.Bool, construct, arg)
	})
	switch n.Boolop {
	case pg.BoolExprType_AND_EXPR:
		return &plan.And{Args: args}
	case pg.BoolExprType_OR_EXPR:
		return &plan.Or{Args: args}
	}
	return buildNot(args[0])
}

func buildNot(e plan.Expr) plan.Expr { return &plan.Not{Arg: e} }

func buildOr(args []plan.Expr) plan.Expr {
	if len(args) == 1 {
		return args[0]
	}
	return &plan.Or{Args: args}
}

// buildConditional returns CASE WHEN cond THEN then ELSE otherwise END. Both results must have the same type.
func buildConditional(cond, then, otherwise plan.Expr) plan.Expr {
	c := &plan.Case{Whens: []plan.When{{Cond: cond, Then: then}}, Else: otherwise, T: then.Type()}
	if c.T.Mod != otherwise.Type().Mod {
		c.T = c.T.WithoutModifier()
	}
	if inner, ok := otherwise.(*plan.Case); ok {
		c.Whens, c.Else = append(c.Whens, inner.Whens...), inner.Else
	}
	return c
}

func (b *binder) bindBooleanTest(s *scope, n *pg.BooleanTest) plan.Expr {
	arg := b.coerceArgument(b.bindExpr(s, n.Arg), types.Bool,
		strings.ReplaceAll(n.Booltesttype.String(), "_", " "), n.Arg)
	compareWith := func(op function.Comparison, value bool) plan.Expr {
		return &plan.Compare{Op: op, Left: arg, Right: plan.NewBool(value)}
	}
	switch n.Booltesttype {
	case pg.BoolTestType_IS_TRUE:
		return compareWith(function.NotDistinct, true)
	case pg.BoolTestType_IS_NOT_TRUE:
		return compareWith(function.Distinct, true)
	case pg.BoolTestType_IS_FALSE:
		return compareWith(function.NotDistinct, false)
	case pg.BoolTestType_IS_NOT_FALSE:
		return compareWith(function.Distinct, false)
	}
	return b.buildNullTest(arg, n.Booltesttype == pg.BoolTestType_IS_UNKNOWN)
}

func buildIsNull(e plan.Expr, null bool) plan.Expr {
	if null {
		return &plan.IsNull{Arg: e}
	}
	return buildNot(&plan.IsNull{Arg: e})
}

// buildNullTest returns e IS NULL if null is set, and e IS NOT NULL otherwise. For a record, it tests all fields.
func (b *binder) buildNullTest(e plan.Expr, null bool) plan.Expr {
	test := func(e plan.Expr) plan.Expr { return buildIsNull(e, null) }
	if param, ok := e.(*plan.Param); ok && isUnknown(param.T) {
		return test(b.params.deferType(param))
	}
	if e = b.resolveUnknown(e); len(e.Type().Fields) == 0 {
		return test(e)
	}
	return b.buildWithFields(e, func(fields []plan.Expr) plan.Expr {
		return plan.CombineConjuncts(mapSlice(fields, test))
	})
}

// bindWithoutSetCalls calls bind, and rejects any set-returning call that it binds, since construct is conditional.
func bindWithoutSetCalls(s *scope, construct string, pos int, bind func() plan.Expr) plan.Expr {
	before := s.setCallCount
	e := bind()
	if s.setCallCount != before {
		throwErrorAt(pos, pgerr.FeatureNotSupported, "set-returning functions are not allowed in %s", construct)
	}
	return e
}

func (b *binder) bindCase(s *scope, n *pg.CaseExpr) plan.Expr {
	return bindWithoutSetCalls(s, "CASE", int(n.Location), func() plan.Expr {
		if n.Arg == nil {
			return b.bindCaseBranches(s, n, nil)
		}
		return b.evaluateOnce(b.resolveUnknown(b.bindExpr(s, n.Arg)), func(subject plan.Expr) plan.Expr {
			return b.bindCaseBranches(s, n, subject)
		})
	})
}

func (b *binder) bindCaseBranches(s *scope, n *pg.CaseExpr, subject plan.Expr) plan.Expr {
	c := &plan.Case{Whens: make([]plan.When, len(n.Args))}
	results := make([]plan.Expr, 1, len(n.Args)+1) // ELSE is first because it has priority in type resolution
	for i, node := range n.Args {
		when := node.GetCaseWhen()
		cond := b.bindExpr(s, when.Expr)
		if subject != nil {
			cond = b.applyOperator("=", int(when.Location), subject, cond)
		}
		c.Whens[i].Cond = b.coerceArgument(cond, types.Bool, "CASE/WHEN", when.Expr)
		results = append(results, b.bindExpr(s, when.Result))
	}
	results[0] = plan.NewNull(types.Unknown)
	if n.Defresult != nil {
		results[0] = b.bindExpr(s, n.Defresult)
	}
	c.T = b.unifyTypes("CASE", results, int(n.Location))
	c.Else = results[0]
	for i := range c.Whens {
		c.Whens[i].Then = results[i+1]
	}
	return c
}

func (b *binder) bindCoalesce(s *scope, nodes []*pg.Node, pos int) plan.Expr {
	return bindWithoutSetCalls(s, "COALESCE", pos, func() plan.Expr {
		args := b.bindExprs(s, nodes)
		return &plan.Coalesce{Args: args, T: b.unifyTypes("COALESCE", args, pos)}
	})
}

func getMinMaxName(n *pg.MinMaxExpr) string {
	return strings.ToLower(strings.TrimPrefix(n.Op.String(), "IS_"))
}

func (b *binder) bindMinMax(s *scope, n *pg.MinMaxExpr) plan.Expr {
	args := b.bindExprs(s, n.Args)
	name := getMinMaxName(n)
	t := b.unifyTypes(strings.ToUpper(name), args, int(n.Location))
	checkComparable(t, n.Args[0])
	return callIntrinsic(name, t, args...)
}

// callIntrinsic returns a call of the built-in function name, whose result type t is determined by the caller.
func callIntrinsic(name string, t types.T, args ...plan.Expr) *plan.Call {
	return &plan.Call{Fn: function.LookupOverloads(name)[0].(*function.Scalar), Args: args, T: t}
}

// bindCollate binds an expression with a COLLATE clause.
func (b *binder) bindCollate(s *scope, n *pg.CollateClause) plan.Expr {
	e := b.bindExpr(s, n.Arg)
	name := getLastName(n.Collname)
	t := e.Type()
	if t.IsArray() {
		t = t.Element()
	}
	if t.Category != types.CategoryString && !isUnknown(t) {
		throwErrorAt(int(n.Location), pgerr.DatatypeMismatch, "collations are not supported by type %s", e.Type())
	}
	collation, ok := types.ParseCollation(name)
	if !ok {
		throwErrorAt(int(n.Location), pgerr.UndefinedObject, `collation "%s" for encoding "UTF8" does not exist`, name)
	}
	return plan.RelabelType(e, e.Type().WithCollation(collation|types.ExplicitCollation))
}

// getValueFunctionName returns the lower-case keyword of an SQL value function such as CURRENT_DATE.
func getValueFunctionName(n *pg.SQLValueFunction) string {
	return strings.ToLower(strings.TrimSuffix(strings.TrimPrefix(n.Op.String(), "SVFOP_"), "_N"))
}

func (b *binder) bindValueFunction(n *pg.SQLValueFunction) plan.Expr {
	name, pos := getValueFunctionName(n), int(n.Location)
	switch name {
	case "user", "current_role":
		name = "current_user"
	case "current_catalog":
		name = "current_database"
	}
	e := b.callBuiltin(name, pos)
	if n.Typmod < 0 {
		return e
	}
	return b.enforceType(e, applyTypeModifier(e.Type(), []int32{n.Typmod}, pos), true)
}

// maxCopiedSize is the maximum node count of an expression that is duplicated at each reference, where the planner can
// optimize it.
const maxCopiedSize = 32

// isCopyable reports whether e may be duplicated: it is small and repeatable.
func isCopyable(e plan.Expr) bool {
	size := 0
	return !plan.Contains(e, func(plan.Expr) bool { size++; return size > maxCopiedSize }) && isRepeatable(e)
}

func hasSubquery(e plan.Expr) bool {
	return plan.Contains(e, func(e plan.Expr) bool { _, ok := e.(*plan.Subquery); return ok })
}

// evaluateOnce calls build with an expression for value that may be referenced repeatedly. The result behaves as if
// value were evaluated once.
func (b *binder) evaluateOnce(value plan.Expr, build func(plan.Expr) plan.Expr) plan.Expr {
	if isCopyable(value) {
		return build(value)
	}
	col := b.columns.Add("", value.Type())
	return buildLet(col, value, build(b.columns.NewRef(col)))
}

// buildLet defines col as value within body. It substitutes value directly if that adds no evaluation.
func buildLet(col plan.ColID, value, body plan.Expr) plan.Expr {
	if ref, ok := body.(*plan.Col); ok && ref.ID == col {
		return plan.RelabelType(value, ref.T)
	}
	referenceCount := 0
	inlined := plan.Substitute(body, func(id plan.ColID) plan.Expr {
		if id != col {
			return nil
		}
		referenceCount++
		return value
	})
	if referenceCount <= 1 && !plan.GetVolatility(value).IsVolatile() {
		return inlined
	}
	return &plan.Let{Col: col, Value: value, Body: body}
}

// evaluateEachOnce is evaluateOnce for several values.
func (b *binder) evaluateEachOnce(values []plan.Expr, build func([]plan.Expr) plan.Expr) plan.Expr {
	refs := slices.Clone(values)
	var evaluateFrom func(i int) plan.Expr
	evaluateFrom = func(i int) plan.Expr {
		if i == len(values) {
			return build(refs)
		}
		return b.evaluateOnce(values[i], func(ref plan.Expr) plan.Expr { refs[i] = ref; return evaluateFrom(i + 1) })
	}
	return evaluateFrom(0)
}

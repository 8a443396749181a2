package bind

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// inlinedCall replaces one call of a user-defined function with its body. It rejects a body unless the result has the
// same errors and side effects as a call, in the same order. Package plpgsql interprets the calls that are not inlined.
type inlinedCall struct {
	*binder
	fn   *catalog.Function
	body *parser.Body
	// resultType is the type of the call, and fields are its columns if it has several.
	resultType types.T
	fields     []types.Field
	activation *activationRecord
	// isRejected is set once the inlined expression is known to behave differently from a call.
	isRejected bool
}

// isInlinableBody reports whether body consists only of statements that inlining supports.
func isInlinableBody(fn *catalog.Function, body *parser.Body) bool {
	switch {
	case body.Sequential || fn.Procedure:
		return false
	case fn.Language == catalog.LanguageSQL: // a void function's query runs to completion, though it returns nothing
		return !body.ReturnsVoid && len(body.Queries) == 1 && parser.IsReadOnly(body.Queries[0].Node.GetSelectStmt())
	}
	return !fn.ReturnsSet || findSoleReturnQuery(body) != nil
}

func (in *inlinedCall) rejectIf(condition bool) { in.isRejected = in.isRejected || condition }

// enterStatement sets the current text's syntax extensions and variable scope to those of stmt.
func (in *inlinedCall) enterStatement(stmt *parser.Statement) {
	in.sourceText.ext = stmt.Ext
	in.activation.scope = stmt.Scope
}

func (in *inlinedCall) setInputs(args []plan.Expr) {
	for i, input := range in.body.Inputs {
		in.activation.variables[input.Slot] = &variable{t: args[i].Type(), value: args[i]}
	}
}

// inlineScalar returns the value of a call with the arguments args.
func (in *inlinedCall) inlineScalar(args []plan.Expr) plan.Expr {
	inputs, cols := slices.Clone(args), make([]plan.ColID, len(args))
	for i, arg := range args {
		if !isSubstitutable(arg) {
			cols[i] = in.columns.Add("", arg.Type())
			inputs[i] = in.columns.NewRef(cols[i])
		}
	}
	value := removeMarkers(in.bindScalarBody(inputs))
	in.rejectIf(hasVolatileSubquery(value))
	if skip := buildNullArgumentTest(in.fn, inputs); skip != nil {
		value = buildConditional(skip, plan.NewNull(value.Type()), value)
	}
	// PostgreSQL also inlines a plain SQL expression, and then evaluates an argument only where the body references it.
	isLazy := in.fn.Language == catalog.LanguageSQL && (in.inliner.isSymbolic || !in.fn.Strict && !hasSubquery(value))
	for i, arg := range slices.Backward(args) {
		switch {
		case inputs[i] == arg:
		case isLazy:
			value = bindLazily(cols[i], arg, value)
		default:
			value = in.bindEagerly(cols[i], arg, value)
		}
	}
	return value
}

func (in *inlinedCall) bindScalarBody(inputs []plan.Expr) plan.Expr {
	in.setInputs(inputs)
	if in.fn.Language != catalog.LanguageSQL {
		return in.bindSteps()
	}
	q := in.bindQuery(in.body.Queries[0])
	values := in.convertColumns(q)
	value := values[0]
	if len(values) > 1 || in.resultType.Is(types.Record) && !value.Type().Is(types.Record) {
		value = in.coerce(in.buildRecord(listResultNames(in.fields), values), in.resultType, function.Implicit)
	}
	return buildFirstRowValue(q.node, value)
}

func (in *inlinedCall) bindQuery(stmt *parser.Statement) *query {
	in.enterStatement(stmt)
	return in.bindUntypedSelect(stmt.Node.GetSelectStmt(), nil)
}

// splitProjections returns the definitions of a plain SELECT without FROM, outermost first. ok is false for any other
// query.
func splitProjections(root plan.Node) (layers [][]plan.Def, ok bool) {
	for m, isMap := root.(*plan.Map); isMap; m, isMap = root.(*plan.Map) {
		root = m.Input
		layers = append(layers, m.Defs)
	}
	values, ok := root.(*plan.Values)
	return layers, ok && len(values.Cols) == 0 && len(values.Rows) == 1
}

// buildFirstRowValue evaluates value over the first row of root, and is NULL if there is none. A plain SELECT without
// FROM needs no subquery.
func buildFirstRowValue(root plan.Node, value plan.Expr) plan.Expr {
	layers, isPlain := splitProjections(root)
	if !isPlain {
		return newScalarSubquery(&plan.Limit{Input: root, Count: newIntConst(1, types.Int8)}, value)
	}
	for _, defs := range layers {
		for _, def := range slices.Backward(defs) {
			value = buildLet(def.Col, def.Expr, value)
		}
	}
	return value
}

func (in *inlinedCall) newReturnMismatchError() *pgerr.Error {
	return pgerr.New(pgerr.InvalidFunctionDefinition,
		"return type mismatch in function declared to return %s", in.resultType)
}

// convertColumns converts the columns of q to the function's result types. A single record column may be expanded to
// its fields.
func (in *inlinedCall) convertColumns(q *query) []plan.Expr {
	values := mapSlice(q.cols, in.getOutputExpr)
	required := mapSlice(in.fields, func(field types.Field) types.T { return field.Type })
	switch {
	case in.fields == nil && in.resultType.Is(types.Record) && len(values) > 0:
		return mapSlice(values, in.resolveUnknown)
	case in.fields == nil:
		required = []types.T{in.resultType}
	case len(values) == 1 && in.resultType.RowTypeOID != 0 && !in.fn.ReturnsSet &&
		(values[0].Type().Is(types.Record) || len(required) > 1):
		required = []types.T{in.resultType}
	case len(values) == 1 && in.resultType.Fields != nil && values[0].Type().Fields != nil:
		values = extractFields(values[0])
	}
	if len(values) != len(required) {
		throwError(in.newReturnMismatchError().WithDetail("The final statement returns %d columns, not %d.",
			len(values), len(required)))
	}
	for i, value := range values {
		converted, ok := in.tryCoerce(value, required[i], function.Assignment)
		if !ok {
			throwError(in.newReturnMismatchError().
				WithDetail("The final statement returns %s instead of %s in column %d.", value.Type(),
					required[i], i+1))
		}
		values[i] = in.enforceType(converted, required[i], false)
	}
	return values
}

// inlineRows returns the rows of a call of a set-returning function with the arguments args.
func (in *inlinedCall) inlineRows(args []plan.Expr) rowSource {
	// PostgreSQL does not inline these functions, so it evaluates every argument and every column.
	evaluatesAll := in.fn.Language == catalog.LanguagePLpgSQL || in.fn.IsVolatile() || in.fn.Strict
	computed := in.newProjection(plan.NewSingleRow())
	inputs := slices.Clone(args)
	for i, arg := range args {
		if !isCopyable(arg) {
			inputs[i] = in.columns.NewRef(computed.defineColumn("", arg))
		}
	}
	in.setInputs(inputs)
	var stmt *parser.Statement
	if in.fn.Language == catalog.LanguageSQL {
		stmt = in.body.Queries[0]
	} else {
		stmt = findSoleReturnQuery(in.body)
		in.declareOutputs()
	}
	source := in.bindRows(stmt, evaluatesAll)
	for i, input := range in.body.Inputs {
		in.rejectIf(evaluatesAll && !in.activation.variables[input.Slot].isRead && mayRaise(args[i]))
	}
	if skip := buildNullArgumentTest(in.fn, inputs); skip != nil {
		source.node = buildFilter(source.node, buildNot(skip))
	}
	if len(computed.defs) > 0 {
		source.node = &plan.Join{Left: computed.buildNode(), Right: source.node, Lateral: true}
	}
	return source
}

// bindRows binds the query of a set-returning function. If evaluatesAll is set, no fallible column may be pruned.
func (in *inlinedCall) bindRows(stmt *parser.Statement, evaluatesAll bool) rowSource {
	q := in.bindQuery(stmt)
	values := in.convertColumns(q)
	p := in.newProjection(q.node)
	if in.fields == nil && len(values) > 1 {
		values = []plan.Expr{in.buildRecord(nil, values)}
	}
	if evaluatesAll {
		fallible := findFallibleCols(q.node, mayRaise)
		mark := markRequired
		if in.fn.IsVolatile() {
			mark = markVolatile
		}
		for i, value := range values {
			if mayRaise(value) || plan.CollectCols(value).Overlaps(fallible) {
				values[i] = mark(in.fn.Name, value)
			}
		}
	}
	source := rowSource{
		isRecord: in.resultType.Fields != nil, rowType: in.resultType,
		names: listResultNames(in.fields), order: q.order,
	}
	source.values = in.buildColRefs(mapSlice(values, p.addExpr))
	source.node = p.buildNode()
	// Block predicate pushdown into a fallible PL/pgSQL function, or into a query that calls a volatile function.
	if evaluatesAll && (plan.GetTreeVolatility(q.node).IsVolatile() ||
		in.fn.Language == catalog.LanguagePLpgSQL && slices.ContainsFunc(values, mayRaise)) {
		source.node = &plan.Limit{Input: source.node, Offset: newIntConst(0, types.Int8)}
	}
	if source.names == nil {
		source.names = []string{""}
	}
	return source
}

// findSoleReturnQuery returns the query of a body that consists only of RETURN QUERY, or nil.
func findSoleReturnQuery(body *parser.Body) *parser.Statement {
	steps := body.Steps[0].(*parser.Block).Steps
	if n := len(steps); n > 1 {
		if last, ok := steps[n-1].(*parser.Return); ok && last.Value == nil {
			steps = steps[:n-1]
		}
	}
	if len(steps) == 1 {
		if step, ok := steps[0].(*parser.Yield); ok && parser.IsReadOnly(step.Query.Statement.Node.GetSelectStmt()) {
			return step.Query.Statement
		}
	}
	return nil
}

// buildNullArgumentTest returns the condition under which the strict function fn is skipped, or nil if it is never
// skipped.
func buildNullArgumentTest(fn *catalog.Function, args []plan.Expr) plan.Expr {
	var tests []plan.Expr
	for _, arg := range args {
		if c, constant := arg.(*plan.Const); fn.Strict && (!constant || c.Value.Null) {
			tests = append(tests, buildIsNull(arg, true))
		}
	}
	if tests == nil {
		return nil
	}
	return buildOr(tests)
}

func listResultNames(fields []types.Field) []string {
	if fields == nil {
		return nil
	}
	return listFieldNames(fields)
}

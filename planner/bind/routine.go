package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// ScalarExpr is an expression without subqueries, which needs no plan. It references its input values through the
// columns in Inputs.
type ScalarExpr struct {
	Expr   plan.Expr
	Inputs []plan.ColID
}

// enterScope makes the variables of scope visible. values is parallel to scope.Variables.
func (b *binder) enterScope(scope *parser.Scope, values []plan.Expr) {
	f := newActivationRecord(scope.Body)
	f.scope = scope
	b.sourceText.activation = f
	for i, v := range scope.Variables {
		f.variables[v.Slot] = &variable{t: values[i].Type(), value: values[i]}
	}
}

// bindRoutineStatement binds node, a statement or an expression of a routine, with the variables as its parameters.
func (b *binder) bindRoutineStatement(scope *parser.Scope, node *pg.Node) *Result {
	// The function may have been replaced since the call began. Its resolved names then belong to a different text.
	fn := b.env.Resolver.Catalog.FindFunction(catalog.OID(scope.Body.OID))
	queries := scope.Body.Queries
	if fn != nil && fn.StandardBody && len(queries) > 0 && fn.Body.Text == queries[0].Source {
		b.sourceText.stored = &fn.Body
	}
	params := make([]plan.Expr, len(b.params.types))
	for i, t := range b.params.types {
		params[i] = &plan.Param{Index: i, T: t}
	}
	b.enterScope(scope, params)
	switch {
	case node.GetCallStmt() != nil:
		return b.bindProcedureCall(node.GetCallStmt().Funccall)
	case !IsStatement(node):
		return b.bindRoutineExpr(scope, node)
	}
	q := b.bindStatement(node, nil)
	if scope.RowLimit > 0 {
		q.node = limitRows(q.node, scope.RowLimit)
	}
	return b.buildResult(q)
}

// limitRows limits root to rowCount rows. Its WITH queries stay above the limit, since they may modify data.
func limitRows(root plan.Node, rowCount int64) plan.Node {
	if with, ok := root.(*plan.With); ok {
		return with.WithInputs([]plan.Node{with.Def, limitRows(with.Body, rowCount)})
	}
	return &plan.Limit{Input: root, Count: newIntConst(rowCount, types.Int8)}
}

// IsStatement reports whether node is a SELECT, INSERT, UPDATE, DELETE or MERGE.
func IsStatement(node *pg.Node) bool {
	switch node.Node.(type) {
	case *pg.Node_SelectStmt, *pg.Node_InsertStmt, *pg.Node_UpdateStmt, *pg.Node_DeleteStmt, *pg.Node_MergeStmt:
		return true
	}
	return false
}

// bindRoutineExpr binds an expression of a routine. One without subqueries is bound a second time, as a ScalarExpr.
func (b *binder) bindRoutineExpr(scope *parser.Scope, node *pg.Node) *Result {
	result := b.buildSingleRowResult(b.bindRoutineValue(scope, node))
	if result.Direct == nil {
		return result
	}
	inputs := mapSlice(b.params.types, func(t types.T) plan.ColID { return b.columns.Add("", t) })
	b.enterScope(scope, b.buildColRefs(inputs))
	if value := removeMarkers(b.bindRoutineValue(scope, node)); !hasSubquery(value) {
		result.Scalar = &ScalarExpr{value, inputs}
	}
	return result
}

// bindRoutineValue binds a routine's expression. For a ResTarget, the result is the whole updated variable; see
// parser.Target.
func (b *binder) bindRoutineValue(scope *parser.Scope, node *pg.Node) plan.Expr {
	s := newScope(nil).enterClause(clauseBody)
	part := node.GetResTarget()
	if part == nil {
		return b.resolveUnknown(b.bindExpr(s, node))
	}
	operands := mapSlice(scope.Variables[len(scope.Variables)-2:], b.sourceText.activation.readVariable)
	whole, value := operands[0], operands[1].value
	to := assignmentTarget{name: part.Name, subscripts: part.Indirection, t: whole.t, pos: int(part.Location)}
	return b.replacePart(s, whole.value, to, b.coerceForVariable(value, resolveSubscriptedType(to)))
}

func (b *binder) buildSingleRowResult(values ...plan.Expr) *Result {
	result := b.buildResult(b.projectTargets(plan.NewSingleRow(), mapSlice(values, func(e plan.Expr) *target {
		return &target{expr: e}
	})))
	if !slices.ContainsFunc(values, hasSubquery) {
		result.Direct = append([]plan.Expr{}, values...)
	}
	return result
}

// bindProcedureCall binds the input arguments of a CALL.
func (b *binder) bindProcedureCall(n *pg.FuncCall) *Result {
	c := call{pos: int(n.Location)}
	schema, name := b.env.splitName(parser.ExtractStrings(n.Funcname), c.pos)
	candidates := mapSlice(b.listCandidates(schema, name, c.pos), includeOutputParams)
	names := b.bindCallArgs(newScope(nil).enterClause(clause{name: "CALL arguments"}), n, &c, false)
	throwIfError(b.resolveOverload(&c, name, candidates, names, n.FuncVariadic), c.pos)
	called, _ := c.fn.(*catalog.Function)
	if called == nil || !called.Procedure || hasAggregateClauses(n) {
		throwError(pgerr.New(pgerr.WrongObjectType, "%s is not a procedure", name).WithPosition(c.pos).
			WithHint("To call a function, use SELECT."))
	}
	fn := b.env.Resolver.Catalog.FindFunction(called.OID)
	all := c.args
	c.args = nil
	for i, p := range fn.Params {
		if p.IsInput() {
			c.args = append(c.args, all[i])
		}
	}
	b.security.requireExecute(fn)
	result := b.buildSingleRowResult(b.coerceRoutineArgs(fn, c.args)...)
	result.Procedure = fn
	result.Returns = b.env.getResultType(fn, c)
	return result
}

// includeOutputParams returns the signature of a procedure as used by CALL, which also passes an argument for each
// output parameter.
func includeOutputParams(f function.Function) function.Function {
	fn, ok := f.(*catalog.Function)
	if !ok || !fn.Procedure {
		return f
	}
	called := *fn
	called.Params = mapSlice(fn.Params, func(p catalog.Param) catalog.Param {
		if p.Mode == catalog.ParamOut {
			p.Mode = catalog.ParamInOut
		}
		return p
	})
	return &called
}

// Conversion returns the expression that converts a value of type from for a variable of type to.
func Conversion(env *Env, from, to types.T) (_ *ScalarExpr, err error) {
	defer catchError(&err)
	b := newBinder(env, &parser.Extensions{})
	input := b.columns.Add("", from)
	return &ScalarExpr{b.coerceForVariable(b.columns.NewRef(input), to), []plan.ColID{input}}, nil
}

// coerceForVariable converts value to a variable's type t by an assignment cast, or else through text. The result has
// the collation of t.
func (b *binder) coerceForVariable(value plan.Expr, t types.T) plan.Expr {
	converted, ok := b.tryCoerce(value, t, function.Assignment)
	if !ok {
		converted = b.coerce(b.coerce(value, types.Text, function.Explicit), t, function.Explicit)
	}
	converted = b.enforceType(converted, t, false)
	return plan.RelabelType(converted, converted.Type().WithCollation(t.Collation()))
}

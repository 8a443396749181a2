package bind

import (
	"cmp"
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function/intrinsics"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// continuation returns the value of all steps after the current one, using the variables' values at the time of the
// call.
type continuation func() plan.Expr

// bindSteps converts a PL/pgSQL or SQLScript body to one expression.
func (in *inlinedCall) bindSteps() plan.Expr {
	in.declareOutputs()
	value := in.inlineSteps(in.body.Steps, in.buildImplicitResult)
	// The effect of a statement that changes a setting, takes a lock or waits must be visible to the following
	// statements.
	var effects plan.Effects
	effects.AddExprs(value)
	in.rejectIf(effects.Interleaved)
	if in.fn.Language != catalog.LanguagePLpgSQL {
		return value
	}
	if and, ok := value.(*plan.And); ok {
		return in.keepConjunctOrder(and)
	}
	// selecting one field of a row constructor would drop the others
	if value.Type().Is(types.Record) && mayRaise(value) {
		row := in.columns.Add("", value.Type())
		return &plan.Let{Col: row, Value: value, Body: in.columns.NewRef(row)}
	}
	return value
}

func (in *inlinedCall) declareOutputs() {
	for i, output := range in.body.Outputs {
		t := in.resultType
		if len(in.body.Outputs) > 1 {
			t = in.fields[i].Type
		}
		if !slices.Contains(in.body.Inputs, output) {
			t = t.WithCollation(in.getArgumentCollation())
			in.activation.variables[output.Slot] = &variable{t: t, value: plan.NewNull(t)}
		}
	}
}

func (in *inlinedCall) getVariable(v *parser.Variable) *variable {
	return in.activation.variables[v.Slot]
}

// getArgumentCollation returns the collation that [binder.coerceRoutineArgs] applied to the collatable arguments.
func (in *inlinedCall) getArgumentCollation() (collation types.Collation) {
	for _, input := range in.body.Inputs {
		collation = max(collation, in.getVariable(input).t.Collation())
	}
	return collation
}

// buildImplicitResult returns the function's value when no RETURN specifies one.
func (in *inlinedCall) buildImplicitResult() plan.Expr {
	outputs := mapSlice(in.body.Outputs, func(v *parser.Variable) plan.Expr { return in.getVariable(v).value })
	switch {
	case len(outputs) == 1:
		return outputs[0]
	case len(outputs) > 1:
		return in.buildRecord(listFieldNames(in.fields), outputs)
	case in.body.ReturnsVoid:
		return &plan.Const{T: types.Void}
	}
	return buildRaise(pgerr.FunctionExecutedNoReturnStatement,
		newTextConst("control reached end of function without RETURN"), in.resultType)
}

// buildRaise returns an expression of type t that raises an error with code and message.
func buildRaise(code pgerr.Code, message plan.Expr, t types.T) plan.Expr {
	return &plan.Call{Fn: intrinsics.Raise, Args: []plan.Expr{newTextConst(string(code)), message}, T: t}
}

func (in *inlinedCall) bindBodyExpr(e parser.Expr) plan.Expr {
	in.enterStatement(e)
	value := in.bindExpr(newScope(nil).enterClause(clauseBody), e.Node)
	if slices.ContainsFunc(e.Scope.Variables, func(v *parser.Variable) bool {
		return plan.CollectCols(in.getVariable(v).value).IsEmpty()
	}) {
		return in.keepOperandErrors(value)
	}
	return value
}

func (in *inlinedCall) inlineSteps(steps []parser.Step, next continuation) plan.Expr {
	if len(steps) == 0 {
		return next()
	}
	if !in.inliner.countStep() {
		return in.rejectStep()
	}
	rest := func() plan.Expr { return in.inlineSteps(steps[1:], next) }
	switch step := steps[0].(type) {
	case *parser.Declare:
		return in.inlineDeclaration(step, rest)
	case *parser.Assign:
		return in.storeVariable(in.getVariable(step.Variable), in.bindBodyExpr(step.Value), rest)
	case *parser.Run:
		return in.inlineSelectInto(step, rest)
	case *parser.If:
		return in.inlineIf(step, rest)
	case *parser.Block:
		return in.inlineSteps(step.Steps, rest)
	case *parser.Raise:
		return in.inlineRaise(step, rest)
	case *parser.Return:
		if step.Value == nil {
			return in.buildImplicitResult()
		}
		return in.coerceForVariable(in.bindBodyExpr(step.Value), in.resultType)
	}
	return in.rejectStep()
}

// rejectStep rejects the body, and returns a placeholder for the value of the remaining steps.
func (in *inlinedCall) rejectStep() plan.Expr {
	in.isRejected = true
	return plan.NewNull(in.resultType)
}

func (in *inlinedCall) inlineDeclaration(step *parser.Declare, next continuation) plan.Expr {
	var value plan.Expr = plan.NewNull(types.Unknown)
	if step.Value != nil {
		value = in.bindBodyExpr(step.Value)
	}
	v := &variable{}
	switch {
	case step.Type != nil:
		v.t = in.resolveTypeName(step.Type)
	case step.TypeOf != nil:
		v.t = in.getVariable(step.TypeOf).t
	default:
		value = in.resolveUnknown(value)
		v.t = value.Type()
	}
	v.t = unwrapResult(step.ApplyCollation(v.t, in.getArgumentCollation()))
	defer func(outer *variable) { in.activation.variables[step.Slot] = outer }(in.activation.variables[step.Slot])
	in.activation.variables[step.Slot] = v
	return in.storeVariable(v, value, next)
}

// storeVariable converts value to the type of v, and binds next with v set to it.
func (in *inlinedCall) storeVariable(v *variable, value plan.Expr, next continuation) plan.Expr {
	return in.setVariables([]*variable{v}, []plan.Expr{in.coerceForVariable(value, v.t)}, next)
}

// setVariables assigns values to variables simultaneously, and binds next with those values.
func (in *inlinedCall) setVariables(variables []*variable, values []plan.Expr, next continuation) plan.Expr {
	return in.evaluateAllFirst(values, func(values []plan.Expr) plan.Expr {
		for i, v := range variables {
			defer func(saved plan.Expr) { v.value = saved }(v.value)
			v.value = values[i]
		}
		return next()
	})
}

// inlineSelectInto evaluates the whole first row of a query, and then converts and stores each of its values.
func (in *inlinedCall) inlineSelectInto(step *parser.Run, next continuation) plan.Expr {
	in.enterStatement(step.Statement)
	q := in.bindSelect(step.Statement.Node.GetSelectStmt(), nil)
	targets := mapSlice(step.Into, func(t parser.Target) *variable { return in.getVariable(t.Variable) })
	if len(targets) == 1 && targets[0].t.Is(types.Record) { // the column is the variable's first field
		return in.rejectStep()
	}
	var storeFrom func(values []plan.Expr, i int) plan.Expr
	storeFrom = func(values []plan.Expr, i int) plan.Expr {
		if i == len(targets) {
			return next()
		}
		return in.storeVariable(targets[i], values[i], func() plan.Expr { return storeFrom(values, i+1) })
	}
	columns := mapSlice(q.cols, in.getOutputExpr)
	if len(columns) == 1 {
		return in.storeVariable(targets[0], buildFirstRowValue(q.node, columns[0]), next)
	}
	if _, isPlain := splitProjections(q.node); isPlain && !plan.GetTreeVolatility(q.node).IsVolatile() {
		values := mapSlice(columns, func(column plan.Expr) plan.Expr { return buildFirstRowValue(q.node, column) })
		if !slices.ContainsFunc(values, hasSubquery) {
			return in.evaluateAllFirst(values, func(values []plan.Expr) plan.Expr { return storeFrom(values, 0) })
		}
	}
	return in.evaluateFirst(buildFirstRowValue(q.node, in.buildRecord(nil, columns)),
		func(row plan.Expr) plan.Expr { return storeFrom(extractFields(row), 0) })
}

func (in *inlinedCall) inlineIf(step *parser.If, next continuation) plan.Expr {
	cond := in.coerceForVariable(in.bindBodyExpr(step.Cond), types.Bool)
	inlineBranches := func(cond plan.Expr, next continuation) plan.Expr {
		return buildConditional(cond, in.inlineSteps(step.Then, next), in.inlineSteps(step.Else, next))
	}
	assigned, onlyAssigns := in.listAssignedVariables([]parser.Step{step}, nil)
	if !onlyAssigns {
		return inlineBranches(cond, next)
	}
	// Each variable's value is a CASE, so the continuation is inlined once. The first CASE raises the errors of all the
	// steps.
	merge := func(cond plan.Expr) plan.Expr {
		values := mapSlice(assigned, func(v *variable) plan.Expr {
			return inlineBranches(cond, func() plan.Expr { return v.value })
		})
		if len(values) > 1 &&
			slices.ContainsFunc(values, func(e plan.Expr) bool {
				return plan.GetVolatility(removeMarkers(e)).IsVolatile()
			}) {
			return inlineBranches(cond, next)
		}
		return in.setVariables(assigned, values, next)
	}
	switch len(assigned) {
	case 0:
		return in.evaluateFirst(inlineBranches(cond, func() plan.Expr { return plan.NewBool(true) }),
			func(plan.Expr) plan.Expr { return next() })
	case 1:
		return merge(cond)
	}
	return in.evaluateFirst(cond, merge)
}

// listAssignedVariables appends the variables that steps assign to assigned. ok is false if steps contain anything but
// assignments and IF.
func (in *inlinedCall) listAssignedVariables(steps []parser.Step, assigned []*variable) (_ []*variable, ok bool) {
	for _, step := range steps {
		switch step := step.(type) {
		case *parser.Assign:
			if v := in.getVariable(step.Variable); !slices.Contains(assigned, v) {
				assigned = append(assigned, v)
			}
		case *parser.If:
			if assigned, ok = in.listAssignedVariables(slices.Concat(step.Then, step.Else), assigned); !ok {
				return nil, false
			}
		default:
			return nil, false
		}
	}
	return assigned, true
}

func (in *inlinedCall) inlineRaise(step *parser.Raise, next continuation) plan.Expr {
	switch step.Level {
	case "exception":
		return buildRaise(cmp.Or(step.Code, pgerr.RaiseException), in.bindMessage(step), in.resultType)
	case "debug", "log": // clients do not receive these levels by default
		args := mapSlice(step.Args, func(arg parser.Expr) plan.Expr { return in.resolveUnknown(in.bindBodyExpr(arg)) })
		return in.evaluateAllFirst(args, func([]plan.Expr) plan.Expr { return next() })
	}
	return in.rejectStep()
}

// bindMessage substitutes the arguments of RAISE into its format string.
func (in *inlinedCall) bindMessage(step *parser.Raise) plan.Expr {
	var message plan.Expr
	for i, part := range step.SplitFormat() {
		var text plan.Expr = newTextConst(part)
		if i > 0 {
			argText := in.evaluateOnce(in.resolveUnknown(in.bindBodyExpr(step.Args[i-1])),
				func(arg plan.Expr) plan.Expr {
					return buildConditional(buildIsNull(arg, true), newTextConst("<NULL>"),
						in.callBuiltin("concat", pgerr.NoPosition, arg))
				})
			text = in.callBuiltin("concat", pgerr.NoPosition, message, argText, text)
		}
		message = text
	}
	return message
}

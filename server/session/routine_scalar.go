package session

import (
	"slices"
	"strings"

	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/server/plpgsql"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/function/intrinsics"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// maxRetainedValueSize is the value size in bytes above which an evaluator is cleared after use, since its buffers
// retain the value.
const maxRetainedValueSize = 64 << 10

// scalarProgram is a compiled expression of a routine that needs no plan.
type scalarProgram struct {
	expression plan.Expr
	// inputs, slots and inputTypes have the column, slot and type of each variable in the expression's scope.
	inputs     []plan.ColID
	slots      []int
	inputTypes []types.T
	reads      []variableRead
	resultType types.T
	// volatility is the greatest of the calls. An Effectful expression is evaluated as a statement, with a snapshot.
	volatility function.Volatility
	hasEffects bool
	// isIntegral is set if the expression is immutable, and all its subexpressions have the integer layout.
	isIntegral bool
	// evalInteger and integerUpdate, if set, are tried before evaluator.
	evalInteger   integerFunc
	integerUpdate *expandedCall
	// usesExpanded is set if a kernel of expression accesses variables.
	usesExpanded bool

	env expr.Env
	// sharedExecution is the execution whose context env has, unless the expression is Effectful.
	sharedExecution *execution
	// evaluator is nil while an Effectful expression is evaluated, since it may call the routine that contains it.
	evaluator *expr.RowEvaluator
	// variables are those of the running evaluation, if usesExpanded is set. isTargetUpdated is set when it has updated
	// its target in place.
	variables       []plpgsql.Variable
	isTargetUpdated bool
}

// variableRead is an input that an expression reads.
type variableRead struct {
	input, slot int
	// needsFlatValue is set unless only kernels of expanded values read the variable.
	needsFlatValue bool
	isInt          bool
}

// newScalarProgram returns the program of bound. target is the variable to which its value is assigned, or nil.
func newScalarProgram(
	bound *bind.ScalarExpr, slots []int, inputTypes []types.T, target *parser.Variable,
) *scalarProgram {
	p := &scalarProgram{inputs: bound.Inputs, slots: slots, inputTypes: inputTypes, resultType: bound.Expr.Type()}
	plan.Contains(bound.Expr, func(e plan.Expr) bool {
		call, ok := e.(*plan.Call)
		if ok && call.Fn != intrinsics.Raise && !call.Fn.Identity {
			p.volatility = max(p.volatility, call.Fn.Volatility)
			p.hasEffects = p.hasEffects || hasEffect(call)
		}
		return false
	})
	var flatCols plan.ColSet
	p.expression = p.substituteKernels(bound.Expr, target, &flatCols)
	cols := plan.CollectCols(bound.Expr)
	p.isIntegral = p.volatility == function.Immutable && !plan.Contains(bound.Expr, func(e plan.Expr) bool {
		return e.Type().Layout != types.LayoutInt
	})
	if p.volatility == function.Immutable {
		p.evalInteger, p.integerUpdate = p.compileInteger(bound.Expr), p.compileExpandedUpdate(bound.Expr, target)
	}
	for i, col := range p.inputs {
		if cols.Has(col) {
			isInt := inputTypes[i].Layout == types.LayoutInt
			p.reads = append(p.reads, variableRead{i, slots[i], flatCols.Has(col), isInt})
		}
	}
	return p
}

// hasEffect reports whether e is a call that must be evaluated again even for the same arguments.
func hasEffect(e plan.Expr) bool {
	call, ok := e.(*plan.Call)
	return ok && call.Fn.Volatility.IsVolatile() && call.Fn.Effect != function.NoEffect && !call.Fn.Identity
}

func (p *scalarProgram) matchesInputTypes(variables []plpgsql.Variable) bool {
	for i, slot := range p.slots {
		if !isIdenticalType(variables[slot].Value.Type, p.inputTypes[i]) {
			return false
		}
	}
	return true
}

// hasEqualInputTypes is a sufficient condition for matchesInputTypes that is inlined.
func (p *scalarProgram) hasEqualInputTypes(variables []plpgsql.Variable) bool {
	for i, slot := range p.slots {
		if variables[slot].Value.Type != p.inputTypes[i] {
			return false
		}
	}
	return true
}

// evaluateScalar evaluates p as [plpgsql.Expression] specifies. shared is the result of getSharedExecution.
func (s *routineSession) evaluateScalar(
	p *scalarProgram, shared *execution, variables []plpgsql.Variable, result *plpgsql.Value,
) (isTargetUpdated bool, err error) {
	result.Type = p.resultType
	switch e := p.expression.(type) {
	case *plan.Const:
		result.Value = e.Value
		return false, nil
	case *plan.Col:
		result.Value = variables[p.reads[0].slot].LoadValue().Value
		return false, nil
	}
	if p.hasEffects {
		s.effectCount++
	}
	if p.volatility == function.Effectful {
		return s.evaluateAsStatement(p, variables, &result.Value)
	}
	if p.sharedExecution != shared {
		p.sharedExecution, p.env.Context = shared, shared.env.Context
		if p.evaluator != nil && p.volatility != function.Immutable {
			p.evaluator.Clear()
		}
	}
	if p.evaluator == nil {
		p.evaluator = expr.NewRowEvaluator(&p.env, p.expression, p.inputs, p.inputTypes,
			p.volatility != function.Immutable)
	}
	if isTargetUpdated, err = p.evaluateRow(p.evaluator, variables, &result.Value); err != nil {
		p.evaluator = nil
	}
	if s.sharedMemory.Used() > 0 {
		s.sharedMemory.Close()
	}
	return isTargetUpdated, err
}

// evaluateIntegral is evaluateScalar for an integral expression whose evaluator is ready. It does without the copies
// and checks that other values need, and returns nil if an input or the result is NULL, or on an error.
func (p *scalarProgram) evaluateIntegral(variables []plpgsql.Variable) *vector.Vector {
	for i := range p.reads {
		value := &variables[p.reads[i].slot].Value
		if value.Null {
			return nil
		}
		p.evaluator.SetIntInput(p.reads[i].input, value.Int)
	}
	if values, err := p.evaluator.Eval(); err == nil && values.Nulls == nil {
		return values
	}
	return nil
}

// evaluateAsStatement is reentrant, because p may call the routine that contains it.
func (s *routineSession) evaluateAsStatement(
	p *scalarProgram, variables []plpgsql.Variable, result *types.Value,
) (isTargetUpdated bool, err error) {
	defer func(outer function.Context, outerVariables []plpgsql.Variable) {
		p.env.Context, p.variables = outer, outerVariables
	}(p.env.Context, p.variables)
	err = s.runStatementWithTempBudget(func(x *execution) (err error) {
		p.env.Context = x.env.Context
		evaluator := p.evaluator
		if evaluator == nil {
			evaluator = expr.NewRowEvaluator(&p.env, p.expression, p.inputs, p.inputTypes, true)
		}
		p.evaluator = nil
		isTargetUpdated, err = p.evaluateRow(evaluator, variables, result)
		evaluator.Clear()
		p.evaluator = evaluator
		return err
	})
	return isTargetUpdated, err
}

func (p *scalarProgram) evaluateRow(
	evaluator *expr.RowEvaluator, variables []plpgsql.Variable, result *types.Value,
) (isTargetUpdated bool, err error) {
	size := 0
	for i := range p.reads {
		read := &p.reads[i]
		variable := &variables[read.slot]
		if read.isInt && !variable.Value.Null {
			evaluator.SetIntInput(read.input, variable.Value.Int)
			continue
		}
		if read.needsFlatValue {
			variable.LoadValue()
		}
		evaluator.SetInput(read.input, &variable.Value.Value)
		size += len(variable.Value.Str)
	}
	if p.usesExpanded {
		p.variables = variables
	}
	values, err := evaluator.Eval()
	if p.usesExpanded {
		isTargetUpdated, p.isTargetUpdated, p.variables = p.isTargetUpdated, false, nil
	}
	switch {
	case err != nil || isTargetUpdated:
	case values.Encoding == vector.Int && values.Nulls == nil:
		*result = types.Value{}
		result.Int = values.Ints[0]
	default:
		*result = values.GetValue(0)
		result.Str = strings.Clone(result.Str)
		size += len(result.Str)
	}
	if size > maxRetainedValueSize {
		evaluator.Clear()
	}
	return isTargetUpdated, err
}

// substituteKernels returns e with kernels that read expanded variables and, in the outermost call, update target. It
// adds the inputs that any other expression reads to flatCols.
func (p *scalarProgram) substituteKernels(e plan.Expr, target *parser.Variable, flatCols *plan.ColSet) plan.Expr {
	substitute := func(arg plan.Expr) plan.Expr { return p.substituteKernels(arg, nil, flatCols) }
	switch e := e.(type) {
	case *plan.Col:
		flatCols.Add(e.ID)
	case *plan.Call:
		if eval := p.newExpandedKernel(e, target); eval != nil {
			call := *e
			call.Fn, call.Args = new(*e.Fn), slices.Clone(e.Args)
			call.Fn.Eval, p.usesExpanded = eval, true
			for i := 1; i < len(call.Args); i++ {
				call.Args[i] = substitute(call.Args[i])
			}
			return &call
		}
	}
	return plan.MapArgs(e, substitute)
}

// newExpandedKernel returns a kernel for e that uses the expanded value of its first argument whenever there is one.
// It returns nil if that argument is no variable, or the function does not support it.
func (p *scalarProgram) newExpandedKernel(e *plan.Call, target *parser.Variable) function.Kernel {
	fn := e.Fn
	if fn.ReadExpanded == nil && fn.UpdateExpanded == nil {
		return nil
	}
	slot, isVariable := p.findSlot(e.Args[0])
	if !isVariable {
		return nil
	}
	isUpdate := fn.ReadExpanded == nil
	if isUpdate && (target == nil || target.Slot != slot) {
		return nil
	}
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		variable := &p.variables[slot]
		evalExpanded, expanded := fn.ReadExpanded, variable.Expanded
		// A conversion to the declared type could fail after the update, or change the result.
		if isUpdate && isIdenticalType(variable.DeclaredType, e.T) {
			evalExpanded, expanded = fn.UpdateExpanded, variable.PrepareUpdate()
		}
		if expanded != nil && evalExpanded != nil {
			if ok, err := evalExpanded(call, expanded, args, out); ok {
				p.isTargetUpdated = isUpdate
				return err
			}
		}
		if expanded != nil {
			args[0] = new(vector.Vector)
			args[0].Fill(variable.Value.Type, variable.LoadValue().Value, call.Rows)
		}
		return fn.Eval(call, args, out)
	}
}

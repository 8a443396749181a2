package plpgsql

import (
	"slices"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// Variable is the state of a variable.
type Variable struct {
	// Value has an empty string in place of the contents while the variable is expanded.
	Value Value
	// DeclaredType differs from Value.Type only for a record variable, which adopts the row type of the assigned value.
	DeclaredType types.T
	// Expanded, if set, has the contents of an array or a string that is being updated in place.
	Expanded *function.Expanded
	// updateCount is the number of updates since the whole value was last read.
	updateCount int
}

// minExpandingUpdates is the number of updates by copying that cost about as much as expanding and flattening a value.
const minExpandingUpdates = 8

// LoadValue returns the whole value, and flattens it if it is expanded.
func (v *Variable) LoadValue() *Value {
	v.updateCount = 0
	if v.Expanded != nil {
		v.flattenValue()
	}
	return &v.Value
}

func (v *Variable) flattenValue() {
	v.Value.Value, v.Expanded = v.Expanded.Flatten(v.Value.Type), nil
}

// PrepareUpdate counts an update of an array or a string. It returns the expanded value, or nil if the update should
// copy the flat value.
func (v *Variable) PrepareUpdate() *function.Expanded {
	v.updateCount++
	if v.Expanded == nil && v.updateCount > minExpandingUpdates && !v.Value.Null {
		v.Expanded = function.Expand(v.Value.Type, v.Value.Str)
		v.Value.Str = ""
	}
	return v.Expanded
}

// evaluator is a compiled expression.
type evaluator func(*activation) (Value, error)

// initVariable sets both the declared type and the value of v from value.
func (a *activation) initVariable(v *parser.Variable, value Value) {
	a.slots[v.Slot] = Variable{Value: value, DeclaredType: value.Type}
}

// storeVariable converts value to the declared type of v, checks NOT NULL and assigns it.
func (a *activation) storeVariable(v *parser.Variable, value Value, c *converter) error {
	a.result = value
	return a.storeResult(v, c)
}

// storeResult is storeVariable for a.result.
func (a *activation) storeResult(v *parser.Variable, c *converter) error {
	target, value := &a.slots[v.Slot], &a.result
	if err := c.convertValue(value, target.DeclaredType); err != nil {
		return err
	}
	if value.Null && v.NotNull {
		return pgerr.New(pgerr.NullValueNotAllowed, `null value cannot be assigned to variable "%s" declared NOT NULL`,
			v.Name)
	}
	if target.Expanded != nil {
		target.Expanded, target.updateCount = nil, 0
	}
	target.Value = *value
	return nil
}

// AppendParams appends the values of the variables of scope to params.
func AppendParams(params []Value, variables []Variable, scope *parser.Scope) []Value {
	for _, v := range scope.Variables {
		params = append(params, *variables[v.Slot].LoadValue())
	}
	return params
}

// collectParams returns the values of the variables in scope. The slice is valid until the next call.
func (a *activation) collectParams(scope *parser.Scope) []Value {
	a.params = AppendParams(a.params[:0], a.slots, scope)
	return a.params
}

func (c *compiler) compileExpr(e parser.Expr) evaluator {
	expression := c.session.PrepareExpression(e, nil)
	return func(a *activation) (Value, error) {
		_, err := expression.Evaluate(a.slots, &a.result)
		return a.result, err
	}
}

func (c *compiler) compileExprs(exprs []parser.Expr) []evaluator {
	evaluators := make([]evaluator, len(exprs))
	for i, e := range exprs {
		evaluators[i] = c.compileExpr(e)
	}
	return evaluators
}

// compileResultAs returns a function that evaluates e into the activation's result, converted to t.
func (c *compiler) compileResultAs(e parser.Expr, t types.T) func(*activation) error {
	expression, conversion := c.session.PrepareExpression(e, nil), c.newConverter()
	return func(a *activation) error {
		if _, err := expression.Evaluate(a.slots, &a.result); err != nil {
			return err
		}
		return conversion.convertValue(&a.result, t)
	}
}

func (c *compiler) compileExprAs(e parser.Expr, t types.T) evaluator {
	evaluate := c.compileResultAs(e, t)
	return func(a *activation) (Value, error) {
		err := evaluate(a)
		return a.result, err
	}
}

func (c *compiler) compileCondition(cond parser.Expr) func(*activation) (bool, error) {
	evaluate := c.compileResultAs(cond, types.Bool)
	return func(a *activation) (bool, error) {
		err := evaluate(a)
		return !a.result.Null && a.result.Int != 0, err
	}
}

// converter is the Conversion of one call site. It is prepared lazily, on the first type mismatch.
type converter struct {
	session    Session
	conversion Conversion
}

func (c *compiler) newConverter() *converter { return &converter{session: c.session} }

func (c *converter) convertValue(value *Value, to types.T) error {
	if value.Type == to {
		return nil
	}
	return c.runConversion(value, to)
}

func (c *converter) runConversion(value *Value, to types.T) error {
	if c.conversion == nil {
		c.conversion = c.session.PrepareConversion()
	}
	return c.conversion(value, to)
}

func (c *compiler) compileDeclare(step *parser.Declare) func(*activation) error {
	var resolveType func() (types.T, error)
	if step.Type != nil {
		resolveType = c.session.PrepareType(step.Type)
	}
	var evaluate evaluator
	if step.Value != nil {
		evaluate = c.compileExpr(step.Value)
	}
	conversion := c.newConverter()
	return func(a *activation) (err error) {
		var t types.T
		if step.TypeOf != nil {
			t = a.slots[step.TypeOf.Slot].DeclaredType
		} else if resolveType != nil {
			if t, err = resolveType(); err != nil {
				return err
			}
		}
		value := Value{types.Null, t}
		if evaluate == nil {
			value.Type.Domain = 0 // so that the conversion checks a domain's constraints
		} else if value, err = evaluate(a); err != nil {
			return err
		}
		if t.Def == nil {
			t = value.Type
		}
		if t, err = step.ApplyCollation(t, a.collation); err != nil {
			return err
		}
		a.initVariable(step.Variable, Value{types.Null, t})
		return a.storeVariable(step.Variable, value, conversion)
	}
}

// compileStore returns an action that assigns the value of e to the whole variable v.
func (c *compiler) compileStore(v *parser.Variable, e parser.Expr) action {
	expression, conversion := c.session.PrepareExpression(e, v), c.newConverter()
	return func(a *activation) (jump, error) {
		if isUpdated, err := expression.Evaluate(a.slots, &a.result); isUpdated || err != nil {
			return jump{}, err
		}
		return jump{}, a.storeResult(v, conversion)
	}
}

// compileAssignment returns a function that stores a value in target.
func (c *compiler) compileAssignment(target parser.Target) func(*activation, Value) error {
	if target.Part == nil {
		conversion := c.newConverter()
		return func(a *activation, value Value) error { return a.storeVariable(target.Variable, value, conversion) }
	}
	storePart := c.compileStore(target.Variable, target.Part)
	return func(a *activation, value Value) error {
		a.initVariable(target.PartValue, value)
		_, err := storePart(a)
		return err
	}
}

// rowAssignment assigns the whole row to a single record variable, or else one column to each target. A nil row is all
// NULL.
type rowAssignment func(a *activation, rowType types.T, row []types.Value) error

func (c *compiler) compileRowAssignment(targets []parser.Target) rowAssignment {
	assignments := make([]func(*activation, Value) error, len(targets))
	for i, target := range targets {
		assignments[i] = c.compileAssignment(target)
	}
	isSingleVariable := len(targets) == 1 && targets[0].Part == nil
	return func(a *activation, rowType types.T, row []types.Value) error {
		if declared := a.slots[targets[0].Slot].DeclaredType; isSingleVariable && declared.Is(types.Record) {
			if columnCount := len(declared.Fields); columnCount > 0 {
				rowType, row = resizeRow(rowType, row, columnCount)
			}
			return assignments[0](a, encodeRecord(rowType, row))
		}
		rowType, row = resizeRow(rowType, row, len(targets))
		for i, assign := range assignments {
			if err := assign(a, Value{row[i], rowType.Fields[i].Type}); err != nil {
				return err
			}
		}
		return nil
	}
}

// resizeRow truncates rowType and row to columnCount columns, or pads them with NULLs.
func resizeRow(rowType types.T, row []types.Value, columnCount int) (types.T, []types.Value) {
	if len(rowType.Fields) == columnCount && len(row) == columnCount {
		return rowType, row
	}
	if len(rowType.Fields) != columnCount {
		padding := slices.Repeat([]types.Field{{Type: types.Text}}, columnCount)
		rowType = types.NewRecord(slices.Concat(rowType.Fields, padding)[:columnCount])
	}
	return rowType, slices.Concat(row, slices.Repeat([]types.Value{types.Null}, columnCount))[:columnCount]
}

func encodeRecord(t types.T, values []types.Value) Value {
	var encoded []byte
	for i, field := range t.Fields {
		value := types.Null
		if values != nil {
			value = values[i]
		}
		encoded = types.AppendField(encoded, field.Type, value)
	}
	return Value{types.NewStringValue(string(encoded)), t}
}

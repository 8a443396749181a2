package plpgsql

import (
	"strconv"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

const (
	// maxCallDepth is the maximum nesting depth of routine calls.
	maxCallDepth = 1000
	// maxCachedPrograms is the capacity of an interpreter's cache of compiled routines. A full cache is cleared.
	maxCachedPrograms = 1 << 8
	// maxIdleActivations is the maximum number of activations that a program retains for reuse.
	maxIdleActivations = 32
	// valueOverheadBytes is the approximate size of a buffered result value, excluding its string data.
	valueOverheadBytes = 64
)

// Interpreter runs the routines of one session.
type Interpreter struct {
	Session   Session
	callDepth int
	programs  map[*catalog.Function]*program
}

// program is the compiled code of one version of a routine.
type program struct {
	body *parser.Body
	run  func(*activation) error
	// idleActivations holds the activations of finished calls, for reuse.
	idleActivations []*activation
}

// compiler compiles the steps of one routine body to closures.
type compiler struct {
	session Session
	body    *parser.Body
	fn      *catalog.Function
}

// Invocation is one call of a routine.
type Invocation struct {
	// Function has no OID for a DO block.
	Function *catalog.Function
	// Args has a value for each input parameter.
	Args []Value
	// Result is the return type: a record if there are several output parameters.
	Result types.T
	// Memory is charged for the result set of a set-returning routine.
	Memory *memory.Budget
}

// activation is the activation record of a running invocation.
type activation struct {
	resultType types.T
	memory     *memory.Budget
	slots      []Variable
	// collation is derived from the arguments. It applies to every parameter, and to every variable without a COLLATE
	// clause.
	collation types.Collation
	// result is the buffer for the value of the latest expression.
	result Value
	// params is the buffer for the parameters of the statement that is running.
	params   []Value
	rowCount int64
	// currentException is the error whose exception handler is running.
	currentException *pgerr.Error
	results          []types.Value
}

// Call runs a routine. It returns one value or, if the routine returns a set, any number.
func (in *Interpreter) Call(call Invocation) ([]types.Value, error) {
	if in.callDepth == maxCallDepth {
		return nil, pgerr.New(pgerr.StatementTooComplex, "stack depth limit exceeded").
			WithHint("The maximum function call depth is %d.", maxCallDepth)
	}
	if err := in.Session.CheckCancellation(); err != nil {
		return nil, err
	}
	in.callDepth++
	defer func() { in.callDepth-- }()
	p, err := in.getProgram(call.Function)
	if err != nil {
		return nil, addErrorContext(err, call.Function)
	}
	a := p.newActivation(call)
	defer p.releaseActivation(a)
	if err := p.run(a); err != nil {
		return nil, addErrorContext(err, call.Function)
	}
	return a.results, nil
}

// addErrorContext returns a copy of err with fn as its context. It clears the position, which is an offset into the
// routine body.
func addErrorContext(err error, fn *catalog.Function) error {
	annotated := *pgerr.ConvertError(err)
	annotated.Position = pgerr.NoPosition
	if annotated.Where == "" && fn.Name != "" {
		annotated.Where = `function "` + fn.Name + `"`
	}
	return &annotated
}

func (in *Interpreter) getProgram(fn *catalog.Function) (*program, error) {
	if p := in.programs[fn]; p != nil {
		return p, nil
	}
	body, err := in.Session.ResolveBody(fn)
	if err != nil {
		return nil, err
	}
	c := &compiler{in.Session, body, fn}
	p := &program{body: body}
	if fn.Language == catalog.LanguageSQL {
		p.run = c.compileQueries()
	} else {
		p.run = c.compileBody()
	}
	if in.programs == nil || len(in.programs) == maxCachedPrograms {
		in.programs = map[*catalog.Function]*program{}
	}
	if fn.OID != 0 {
		in.programs[fn] = p
	}
	return p, nil
}

func (p *program) newActivation(call Invocation) *activation {
	var a *activation
	if last := len(p.idleActivations) - 1; last >= 0 {
		a, p.idleActivations = p.idleActivations[last], p.idleActivations[:last]
	} else {
		a = &activation{slots: make([]Variable, p.body.SlotCount)}
	}
	a.resultType, a.memory = call.Result, call.Memory
	for i := range call.Args {
		a.collation = max(a.collation, call.Args[i].Type.Collation())
	}
	for i, output := range p.body.Outputs {
		t := call.Result
		if len(p.body.Outputs) > 1 || call.Function.Procedure {
			t = call.Result.Fields[i].Type
		}
		a.initVariable(output, Value{types.Null, t.WithCollation(a.collation)})
	}
	for i, input := range p.body.Inputs {
		a.initVariable(input, call.Args[i])
	}
	if found := p.body.Found; found != nil {
		a.initVariable(found, Value{types.NewBoolValue(false), types.Bool})
	}
	return a
}

// releaseActivation clears the values of a and retains its buffers for reuse.
func (p *program) releaseActivation(a *activation) {
	if len(p.idleActivations) == maxIdleActivations {
		return
	}
	clear(a.slots)
	clear(a.params[:cap(a.params)])
	*a = activation{slots: a.slots, params: a.params}
	p.idleActivations = append(p.idleActivations, a)
}

// compileBody compiles a PL/pgSQL or SQLScript body.
func (c *compiler) compileBody() func(*activation) error {
	steps := c.compileSteps(c.body.Steps)
	appendOutputs := c.compileAppendOutputs()
	return func(a *activation) error {
		_, err := steps(a)
		switch {
		case err != nil || c.body.ReturnsSet || a.results != nil:
			return err
		case c.body.HasExplicitResult():
			return pgerr.New(pgerr.FunctionExecutedNoReturnStatement, "control reached end of function without RETURN")
		}
		return appendOutputs(a)
	}
}

// compileQueries compiles a LANGUAGE sql body. Its last statement produces the result.
func (c *compiler) compileQueries() func(*activation) error {
	queries := make([]func(*activation) error, len(c.body.Queries))
	for i, query := range c.body.Queries {
		switch source := (&parser.Source{Statement: query}); {
		case query.Node.GetTransactionStmt() != nil:
			queries[i] = func(*activation) error {
				return pgerr.New(pgerr.FeatureNotSupported, "transaction control is not allowed in an SQL function")
			}
		case i == len(queries)-1 && !c.body.ReturnsVoid:
			queries[i] = c.compileAppendRows(source)
		default:
			run := c.compileSource(source, 0)
			queries[i] = func(a *activation) error { return run(a, func(*Result) error { return nil }) }
		}
	}
	return func(a *activation) error {
		for _, query := range queries {
			if err := query(a); err != nil {
				return err
			}
		}
		if a.results == nil && !c.body.ReturnsSet {
			a.results = []types.Value{types.Null}
		}
		return nil
	}
}

// compileAppendResult returns a function that converts a value to the result type and appends it to the results.
func (c *compiler) compileAppendResult() func(*activation, Value) error {
	conversion := c.newConverter()
	return func(a *activation, value Value) error {
		a.result = value
		err := conversion.convertValue(&a.result, a.resultType)
		if err == nil && c.body.ReturnsSet {
			err = a.memory.Reserve(valueOverheadBytes + int64(len(a.result.Str)))
		}
		if err == nil {
			a.results = append(a.results, a.result.Value)
		}
		return err
	}
}

// compileAppendOutputs returns a function that appends the current values of the output parameters to the results.
func (c *compiler) compileAppendOutputs() func(*activation) error {
	outputs := c.body.Outputs
	appendResult := c.compileAppendResult()
	switch {
	case len(outputs) == 0:
		return func(a *activation) error { return appendResult(a, Value{Type: a.resultType}) }
	case len(outputs) == 1 && !c.fn.Procedure:
		return func(a *activation) error { return appendResult(a, *a.slots[outputs[0].Slot].LoadValue()) }
	}
	return func(a *activation) error {
		fields, values := make([]types.Field, len(outputs)), make([]types.Value, len(outputs))
		for i, output := range outputs {
			current := a.slots[output.Slot].LoadValue()
			fields[i], values[i] = types.Field{Name: "f" + strconv.Itoa(i+1), Type: current.Type}, current.Value
		}
		return appendResult(a, encodeRecord(types.NewRecord(fields), values))
	}
}

// compileAppendRows returns a function that appends the rows of source to the results: all rows for a set-returning
// routine, otherwise the first.
func (c *compiler) compileAppendRows(source *parser.Source) func(*activation) error {
	limit, mismatchCode := int64(1), pgerr.DatatypeMismatch
	if c.body.ReturnsSet {
		limit = allRows
	}
	if c.fn.Language == catalog.LanguageSQL {
		mismatchCode = pgerr.InvalidFunctionDefinition
	}
	run := c.compileSource(source, limit)
	appendResult := c.compileAppendResult()
	return func(a *activation) error {
		return run(a, func(r *Result) error {
			fields := a.resultType.Fields
			isRecord := a.resultType.Is(types.Record) && (len(r.Columns) != 1 || !r.Columns[0].Type.Is(types.Record))
			if r.Columns == nil || !isRecord && len(r.Columns) != 1 ||
				isRecord && fields != nil && len(r.Columns) != len(fields) {
				return pgerr.New(mismatchCode, "structure of query does not match function result type")
			}
			var rowType types.T
			if isRecord {
				rowType = types.NewRecord(r.Columns)
			}
			for i := range countBufferedRows(r, limit) {
				var value Value
				if row := r.Rows.GetRow(i); isRecord {
					value = encodeRecord(rowType, row)
				} else {
					value = Value{row[0], r.Columns[0].Type}
				}
				if err := appendResult(a, value); err != nil {
					return err
				}
			}
			c.setRowCount(a, r.RowCount)
			return nil
		})
	}
}

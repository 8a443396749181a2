package plpgsql

import (
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// iterationsPerCancellationCheck spreads the cost of a check, which is that of an assignment. Statements, calls and
// slow kernels make their own checks.
const iterationsPerCancellationCheck = 8

// loopIterator assigns the loop variables for the zero-based iteration. It returns false if the loop is finished.
type loopIterator func(iteration int64) (bool, error)

// loopBody runs the steps of a loop until next returns false.
type loopBody func(a *activation, next loopIterator) (jump, error)

func (c *compiler) compileLoop(loop *parser.Loop) action {
	runLoop := c.compileLoopBody(loop)
	switch {
	case loop.Range != nil:
		return c.compileRangeLoop(loop, runLoop)
	case loop.Array != nil:
		return c.compileArrayLoop(loop, runLoop)
	case loop.Rows != nil:
		return c.compileQueryLoop(loop, runLoop)
	case loop.While != nil:
		evalCondition := c.compileCondition(loop.While)
		return func(a *activation) (jump, error) {
			return runLoop(a, func(int64) (bool, error) { return evalCondition(a) })
		}
	}
	return func(a *activation) (jump, error) { return runLoop(a, func(int64) (bool, error) { return true, nil }) }
}

func (c *compiler) compileLoopBody(loop *parser.Loop) loopBody {
	steps := c.compileSteps(loop.Steps)
	exit, resume := jump{exitJump, loop.Label}, jump{continueJump, loop.Label}
	return func(a *activation, next loopIterator) (jump, error) {
		isEntered := false
		if loop.Into != nil {
			defer func() { c.setFound(a, isEntered) }()
		}
		for iteration := int64(0); ; iteration++ {
			if iteration%iterationsPerCancellationCheck == 0 {
				if err := c.session.CheckCancellation(); err != nil {
					return jump{}, err
				}
			}
			if more, err := next(iteration); !more || err != nil {
				return jump{}, err
			}
			isEntered = true
			switch taken, err := steps(a); {
			case err != nil || taken == exit:
				return jump{}, err
			case taken.kind != noJump && taken != resume:
				return taken, nil
			}
		}
	}
}

func (c *compiler) compileRangeLoop(loop *parser.Loop, runLoop loopBody) action {
	var evaluators []evaluator
	for _, e := range []parser.Expr{loop.Range.From, loop.Range.To, loop.Range.By} {
		if e != nil {
			evaluators = append(evaluators, c.compileExprAs(e, types.Int4))
		}
	}
	sign, counter := int64(1), loop.Into[0].Variable
	if loop.Range.Reverse {
		sign = -1
	}
	return func(a *activation) (jump, error) {
		bounds := [3]int64{2: 1}
		for i, evaluate := range evaluators {
			value, err := evaluate(a)
			if err != nil {
				return jump{}, err
			}
			if value.Null {
				return jump{}, pgerr.New(pgerr.NullValueNotAllowed,
					"the bounds and the step of a FOR loop cannot be null")
			}
			bounds[i] = value.Int
		}
		from, to, by := bounds[0], bounds[1], bounds[2]
		if by <= 0 {
			return jump{}, pgerr.New(pgerr.InvalidParameterValue, "BY value of FOR loop must be greater than zero")
		}
		a.initVariable(counter, Value{Type: types.Int4})
		value := &a.slots[counter.Slot].Value
		return runLoop(a, func(iteration int64) (bool, error) {
			current := from + sign*by*iteration
			value.Null, value.Int = false, current
			return sign*current <= sign*to, nil
		})
	}
}

func (c *compiler) compileQueryLoop(loop *parser.Loop, runLoop loopBody) action {
	run := c.compileSource(loop.Rows, CursorLimit)
	assignRow := c.compileRowAssignment(loop.Into)
	return func(a *activation) (taken jump, err error) {
		err = run(a, func(r *Result) (err error) {
			if r.Columns == nil {
				return pgerr.New(pgerr.InvalidCursorDefinition, "cannot loop over a statement that returns no rows")
			}
			rowType := types.NewRecord(r.Columns)
			taken, err = runLoop(a, func(iteration int64) (bool, error) {
				row, ok, err := r.readRow(iteration)
				if err != nil || !ok && iteration > 0 {
					return false, err
				}
				return ok, assignRow(a, rowType, row) // a query without rows sets the targets to NULL
			})
			return err
		})
		return taken, err
	}
}

func (c *compiler) compileArrayLoop(loop *parser.Loop, runLoop loopBody) action {
	evaluate := c.compileExpr(loop.Array)
	assign, assignRow := c.compileAssignment(loop.Into[0]), c.compileRowAssignment(loop.Into)
	return func(a *activation) (jump, error) {
		array, err := evaluate(a)
		switch {
		case err != nil:
			return jump{}, err
		case array.Null:
			return jump{}, pgerr.New(pgerr.NullValueNotAllowed, "FOREACH expression must not be null")
		case !array.Type.IsArray():
			return jump{}, pgerr.New(pgerr.DatatypeMismatch,
				"FOREACH expression must yield an array, not type %s", array.Type)
		}
		t, elements := array.Type.Element(), types.ReadArray(array.Str).DecodeValues()
		return runLoop(a, func(iteration int64) (bool, error) {
			switch {
			case iteration == int64(len(elements)):
				return false, nil
			case len(loop.Into) == 1:
				return true, assign(a, Value{elements[iteration], t})
			case t.Fields == nil:
				return false, pgerr.New(pgerr.DatatypeMismatch,
					"cannot assign non-composite value to several variables")
			}
			return true, assignRow(a, t, DecodeRecord(Value{elements[iteration], t}))
		})
	}
}

// DecodeRecord returns the field values of record, or nil if it is NULL.
func DecodeRecord(record Value) (values []types.Value) {
	for _, value := range types.IterateRecordFields(record.Type, record.Str) {
		values = append(values, value)
	}
	return values
}

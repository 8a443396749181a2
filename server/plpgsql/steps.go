package plpgsql

import "github.com/coppicedb/coppice/sql/parser"

// jump is the control transfer that results from a step.
type jump struct {
	kind jumpKind
	// label is the target block or loop of an exitJump or continueJump.
	label parser.Label
}

type jumpKind uint8

const (
	noJump jumpKind = iota
	returnJump
	exitJump
	continueJump
)

// action is a compiled step.
type action func(*activation) (jump, error)

// newSequentialAction wraps run in an action that always falls through to the next step.
func newSequentialAction(run func(*activation) error) action {
	return func(a *activation) (jump, error) { return jump{}, run(a) }
}

func (c *compiler) compileSteps(steps []parser.Step) action {
	actions := make([]action, len(steps))
	for i, step := range steps {
		actions[i] = c.compileStep(step)
	}
	if len(actions) == 1 {
		return actions[0]
	}
	return func(a *activation) (jump, error) {
		for _, run := range actions {
			if next, err := run(a); next.kind != noJump || err != nil {
				return next, err
			}
		}
		return jump{}, nil
	}
}

func (c *compiler) compileStep(step parser.Step) action {
	switch step := step.(type) {
	case *parser.Declare:
		return newSequentialAction(c.compileDeclare(step))
	case *parser.Assign:
		return c.compileAssign(step)
	case *parser.If:
		return c.compileIf(step)
	case *parser.Block:
		return c.compileBlock(step)
	case *parser.Try:
		return c.compileTry(step)
	case *parser.Loop:
		return c.compileLoop(step)
	case *parser.Exit:
		return compileExit(step)
	case *parser.Return:
		return c.compileReturn(step)
	case *parser.Yield:
		return newSequentialAction(c.compileYieldStep(step))
	case *parser.Run:
		return newSequentialAction(c.compileSQLStep(step))
	case *parser.Raise:
		return newSequentialAction(c.compileRaise(step))
	case *parser.GetDiagnostics:
		return newSequentialAction(c.compileGetDiagnostics(step))
	}
	return newSequentialAction(reraiseException)
}

// compileEvaluation returns a function that evaluates e and passes the value to consume.
func (c *compiler) compileEvaluation(e parser.Expr, consume func(*activation, Value) error) func(*activation) error {
	evaluate := c.compileExpr(e)
	return func(a *activation) error {
		value, err := evaluate(a)
		if err != nil {
			return err
		}
		return consume(a, value)
	}
}

func (c *compiler) compileAssign(step *parser.Assign) action {
	target := step.Target
	if target.Part == nil {
		return c.compileStore(target.Variable, step.Value)
	}
	partValue, storePart := c.session.PrepareExpression(step.Value, nil), c.compileStore(target.Variable, target.Part)
	return func(a *activation) (jump, error) {
		if _, err := partValue.Evaluate(a.slots, &a.slots[target.PartValue.Slot].Value); err != nil {
			return jump{}, err
		}
		return storePart(a)
	}
}

func (c *compiler) compileIf(step *parser.If) action {
	evalCondition, thenBranch, elseBranch := c.compileCondition(step.Cond), c.compileSteps(step.Then),
		c.compileSteps(step.Else)
	return func(a *activation) (jump, error) {
		switch isTrue, err := evalCondition(a); {
		case err != nil:
			return jump{}, err
		case isTrue:
			return thenBranch(a)
		}
		return elseBranch(a)
	}
}

func (c *compiler) compileBlock(block *parser.Block) action {
	steps := c.compileSteps(block.Steps)
	exit := jump{exitJump, block.Label}
	return func(a *activation) (jump, error) {
		next, err := steps(a)
		if next == exit {
			return jump{}, err
		}
		return next, err
	}
}

func compileExit(step *parser.Exit) action {
	next := jump{exitJump, step.Label}
	if step.Continue {
		next.kind = continueJump
	}
	return func(*activation) (jump, error) { return next, nil }
}

func (c *compiler) compileReturn(step *parser.Return) action {
	next := jump{kind: returnJump}
	if step.Value == nil {
		return func(*activation) (jump, error) { return next, nil }
	}
	appendResult := c.compileEvaluation(step.Value, c.compileAppendResult())
	return func(a *activation) (jump, error) { return next, appendResult(a) }
}

func (c *compiler) compileYieldStep(step *parser.Yield) func(*activation) error {
	switch {
	case step.Query != nil:
		return c.compileAppendRows(step.Query)
	case step.Value != nil:
		return c.compileEvaluation(step.Value, c.compileAppendResult())
	}
	return c.compileAppendOutputs()
}

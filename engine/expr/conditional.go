package expr

import (
	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// compileConditional returns an expression whose value in each row is that of one of arms. newArmEvaluator returns a
// per-worker function that evaluates each arm for the rows that select it.
func compileConditional(
	t types.T, arms []*Compiled, newArmEvaluator func(*batch.Scratch) func(*Conditional, *batch.LazyBatch) error,
) *Compiled {
	result := &Compiled{Type: t, Domain: arms[0].Domain}
	for _, arm := range arms {
		result.mergeTraits(arm.traits)
		result.Domain = result.Domain.Union(arm.Domain)
	}
	result.isExpensive = true
	result.NewConditional = func(s *batch.Scratch) *Conditional { return newConditional(s, arms, newArmEvaluator(s)) }
	result.New = func(s *batch.Scratch) Eval { return result.NewConditional(s).eval }
	return result
}

func (c *Compiler) compileCase(e *plan.Case) *Compiled {
	var conds []*Predicate
	var arms []*Compiled
	for _, when := range e.Whens {
		conds = append(conds, c.CompilePredicate(when.Cond))
		arms = append(arms, c.CompileValue(when.Then))
	}
	arms = encodeTextConstants(append(arms, c.CompileValue(e.Else)))
	result := compileConditional(e.T, arms, func(s *batch.Scratch) func(*Conditional, *batch.LazyBatch) error {
		tests := newTests(s, conds)
		return func(m *Conditional, f *batch.LazyBatch) error {
			undecided := m.beginBatch(f)
			for i := range m.arms {
				arm := &m.arms[i]
				selected := arm.mask[:copy(arm.mask[:], undecided)]
				if i < len(tests) {
					if err := tests[i](f, selected, nil); err != nil {
						return err
					}
				}
				if hasAllRows, err := arm.evalSelected(f, selected); hasAllRows || err != nil {
					return err
				}
				kernel.SubtractMask(undecided, selected)
			}
			return nil
		}
	})
	for _, cond := range conds {
		result.mergeTraits(cond.traits)
	}
	return result
}

func (c *Compiler) compileCoalesce(e *plan.Coalesce) *Compiled {
	arms := c.CompileValues(e.Args)
	result := compileConditional(e.T, arms, func(*batch.Scratch) func(*Conditional, *batch.LazyBatch) error {
		return evalCoalesceArms
	})
	result.Domain.NotNull = arms[len(arms)-1].Domain.NotNull
	return result
}

func evalCoalesceArms(m *Conditional, f *batch.LazyBatch) error {
	undecided := m.beginBatch(f)
	for i := range m.arms {
		arm := &m.arms[i]
		hasAllRows, err := arm.evalSelected(f, arm.mask[:copy(arm.mask[:], undecided)])
		if err != nil || arm.values == nil || arm.values.Nulls == nil {
			return err
		}
		arm.selectNullRows(undecided, hasAllRows)
	}
	return nil
}

// armState holds one arm's values for the rows that selected it.
type armState struct {
	eval     Eval
	mask     batch.Mask
	narrower batch.Narrower
	values   *vector.Vector
	// positions is the selection vector of values, or nil if values covers all rows.
	positions []int32
	decoded   *vector.Vector
}

// evalSelected evaluates the arm for the rows in mask, and reports whether mask has all rows of f.
func (p *armState) evalSelected(f *batch.LazyBatch, mask []uint64) (hasAllRows bool, err error) {
	rows := p.narrower.Narrow(f, mask)
	if rows == nil {
		return false, nil
	}
	if rows != f {
		p.positions = rows.Positions()
	}
	p.values, err = p.eval(rows)
	return rows == f, err
}

// selectNullRows keeps in undecided only the rows for which the arm is NULL.
func (p *armState) selectNullRows(undecided []uint64, hasAllRows bool) {
	if hasAllRows {
		kernel.KeepFlagged(undecided, p.values.Nulls, true)
		return
	}
	clear(undecided)
	for i, position := range p.positions {
		undecided[position>>6] |= kernel.BoolToBit(p.values.Nulls[i]) << (position & 63)
	}
}

// Conditional is the per-worker state of a CASE or COALESCE.
type Conditional struct {
	arms      []armState
	evalArms  func(*Conditional, *batch.LazyBatch) error
	undecided batch.Mask
	out       *vector.Vector
}

func newConditional(
	s *batch.Scratch, arms []*Compiled, evalArms func(*Conditional, *batch.LazyBatch) error,
) *Conditional {
	m := &Conditional{arms: make([]armState, len(arms)), evalArms: evalArms, out: s.NewVector()}
	for i, arm := range arms {
		m.arms[i].eval, m.arms[i].decoded = arm.New(s), s.NewVector()
	}
	s.AddClearer(m)
	return m
}

// Clear implements batch.Clearer.
func (m *Conditional) Clear() {
	for i := range m.arms {
		m.arms[i].values, m.arms[i].positions = nil, nil
	}
}

// ForEachArm calls visit with each arm's values and their row positions, or nil for all rows, without merging the arms.
// A row has its value in one arm, and may also be NULL in earlier arms.
func (m *Conditional) ForEachArm(f *batch.LazyBatch, visit func(values *vector.Vector, positions []int32) error) error {
	err := m.evalArms(m, f)
	for i := 0; i < len(m.arms) && err == nil; i++ {
		if p := &m.arms[i]; p.values != nil {
			err = visit(p.values, p.positions)
		}
	}
	return err
}

func (m *Conditional) eval(f *batch.LazyBatch) (*vector.Vector, error) {
	if err := m.evalArms(m, f); err != nil {
		return nil, err
	}
	last := len(m.arms) - 1
	for m.arms[last].values == nil {
		last--
	}
	if m.arms[last].positions == nil {
		return m.arms[last].values, nil
	}
	return m.mergeArms(f.Rows), nil
}

func (m *Conditional) beginBatch(f *batch.LazyBatch) (undecided []uint64) {
	m.Clear()
	return kernel.FillMask(m.undecided[:], f.Rows)
}

// mergeArms scatters the arms' values into one vector. Later arms overwrite earlier ones.
func (m *Conditional) mergeArms(rows int) *vector.Vector {
	prototype, sawNulls := m.unifyEncodings()
	if sawNulls {
		m.out.ResetNulls(prototype, rows)
	} else {
		m.out.ResetLike(prototype, rows)
	}
	for i := range m.arms {
		switch p := &m.arms[i]; {
		case p.values == nil:
		case p.positions == nil:
			m.out.Reset(prototype.Encoding, 0)
			m.out.Append(p.values)
		default:
			m.out.Scatter(p.values, p.positions)
		}
	}
	return m.out
}

// unifyEncodings converts the arms to one encoding, and returns a vector with that encoding. An arm whose values are
// all NULL is dropped and does not affect the encoding.
func (m *Conditional) unifyEncodings() (prototype *vector.Vector, droppedNulls bool) {
	var last *vector.Vector
	isMixed := false
	for i := range m.arms {
		switch p := &m.arms[i]; {
		case p.values == nil:
		case p.values.IsAllNull():
			last, p.values = p.values, nil
			droppedNulls = true
		case prototype == nil:
			prototype = p.values
		default:
			isMixed = isMixed || !prototype.HasSameEncoding(p.values)
		}
	}
	for i := range m.arms {
		if p := &m.arms[i]; isMixed && p.values != nil {
			p.values = p.values.Flatten(p.decoded)
			prototype = p.values
		}
	}
	if prototype == nil {
		return last, true
	}
	return prototype, droppedNulls
}

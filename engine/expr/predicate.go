package expr

import (
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Test keeps in mask the rows for which a condition is true, and raises no error for a row outside mask. If unknown is
// not nil, it receives the rows for which the condition is NULL.
type Test func(f *batch.LazyBatch, mask, unknown []uint64) error

// Predicate is a compiled condition. Each worker calls New for an instance.
type Predicate struct {
	traits
	New func(*batch.Scratch) Test
	// Membership is set if the condition only tests whether a column's integer is in a set.
	Membership  *Membership
	isNeverNull bool
	// conjuncts and disjuncts are the operands of an AND and of an OR.
	conjuncts, disjuncts []*Predicate
}

// IsRuledOut reports whether the condition cannot be true. test reports the same for a Membership.
func (p *Predicate) IsRuledOut(test func(*Membership) bool) bool {
	switch {
	case p.Membership != nil:
		return test(p.Membership)
	case p.disjuncts != nil:
		return !slices.ContainsFunc(p.disjuncts, func(term *Predicate) bool { return !term.IsRuledOut(test) })
	}
	return slices.ContainsFunc(p.conjuncts, func(term *Predicate) bool { return term.IsRuledOut(test) })
}

// CompilePredicate compiles a boolean expression.
func (c *Compiler) CompilePredicate(e plan.Expr) *Predicate {
	if membership := c.deriveMembership(e); membership != nil {
		return c.compileMembership(membership)
	}
	switch e.(type) {
	case *plan.And, *plan.Or, *plan.Not, *plan.IsNull, *plan.Compare, *plan.In, *plan.AnyElement:
		return c.compileCondition(e)
	}
	return c.compileTruthTest(c.CompileValue(e))
}

// CompileConjuncts compiles the implicitly ANDed conds, and merges range predicates on the same column.
func (c *Compiler) CompileConjuncts(conds []plan.Expr) []*Predicate {
	list := make([]*Predicate, 0, len(conds))
	for _, cond := range conds {
		if p := c.CompilePredicate(cond); !mergeRange(list, p) {
			list = append(list, p)
		}
	}
	return list
}

// compileCondition compiles the boolean operators and comparisons, which produce masks directly.
func (c *Compiler) compileCondition(e plan.Expr) *Predicate {
	switch e := e.(type) {
	case *plan.And:
		return c.compileConjunction(e)
	case *plan.Or:
		list := make([]*Predicate, len(e.Args))
		for i, arg := range e.Args {
			list[i] = c.CompilePredicate(arg)
		}
		return newDisjunction(list)
	case *plan.Not:
		return newNegation(c.CompilePredicate(e.Arg))
	case *plan.IsNull:
		return c.compileNullTest(c.CompileValue(e.Arg))
	case *plan.Compare:
		return c.CompileComparison(e.Op, e.Left.Type(), c.CompileValue(e.Left), c.CompileValue(e.Right))
	case *plan.In:
		return c.compileInList(e.Arg.Type(), c.CompileValue(e.Arg), c.CompileValues(e.List))
	default:
		return c.compileAnyElement(e.(*plan.AnyElement))
	}
}

// compileConjunction compiles an AND within an expression. Unlike the conjuncts of a WHERE clause, an argument that can
// fail or has side effects is also evaluated for the rows for which an earlier one is NULL, as in PostgreSQL.
func (c *Compiler) compileConjunction(e *plan.And) *Predicate {
	list := c.CompileConjuncts(e.Args)
	result := NewConjunction(list)
	firstNullable := slices.IndexFunc(list, func(p *Predicate) bool { return !p.isNeverNull })
	if firstNullable < 0 || !slices.ContainsFunc(list[firstNullable+1:], func(p *Predicate) bool { return p.canFail }) {
		return result
	}
	newTest := result.New
	result.New = func(s *batch.Scratch) Test {
		test := newTest(s)
		var buffer batch.Mask
		return func(f *batch.LazyBatch, mask, unknown []uint64) error {
			if unknown == nil {
				unknown = buffer[:len(mask)]
			}
			return test(f, mask, unknown)
		}
	}
	return result
}

func newTests(s *batch.Scratch, list []*Predicate) []Test {
	tests := make([]Test, len(list))
	for i, p := range list {
		tests[i] = p.New(s)
	}
	return tests
}

func newCompositePredicate(list []*Predicate) *Predicate {
	result := &Predicate{isNeverNull: true}
	for _, p := range list {
		result.mergeTraits(p.traits)
		result.isNeverNull = result.isNeverNull && p.isNeverNull
	}
	return result
}

// NewConjunction returns the AND of the predicates in list.
func NewConjunction(list []*Predicate) *Predicate {
	if len(list) == 1 {
		return list[0]
	}
	result := newCompositePredicate(list)
	result.conjuncts = list
	result.New = func(s *batch.Scratch) Test {
		tests := newTests(s, list)
		var buffer batch.Mask
		return func(f *batch.LazyBatch, mask, unknown []uint64) error {
			var nulls []uint64
			clear(unknown)
			if unknown != nil {
				nulls = buffer[:len(mask)]
			}
			// mask has the rows for which no conjunct so far is false, and unknown those for which one is NULL.
			for _, test := range tests {
				if err := test(f, mask, nulls); err != nil {
					return err
				}
				kernel.UnionMask(mask, nulls)
				kernel.UnionMask(unknown, nulls)
			}
			kernel.IntersectMask(unknown, mask)
			kernel.SubtractMask(mask, unknown)
			return nil
		}
	}
	return result
}

func newDisjunction(list []*Predicate) *Predicate {
	result := newCompositePredicate(list)
	result.disjuncts = list
	result.New = func(s *batch.Scratch) Test {
		tests := newTests(s, list)
		var undecidedBuffer, hitBuffer, nullBuffer batch.Mask
		return func(f *batch.LazyBatch, mask, unknown []uint64) error {
			var nulls []uint64
			clear(unknown)
			if unknown != nil {
				nulls = nullBuffer[:len(mask)]
			}
			undecided := undecidedBuffer[:copy(undecidedBuffer[:], mask)]
			for _, test := range tests {
				hits := hitBuffer[:copy(hitBuffer[:], undecided)]
				if err := test(f, hits, nulls); err != nil {
					return err
				}
				kernel.SubtractMask(undecided, hits)
				kernel.UnionMask(unknown, nulls)
			}
			kernel.IntersectMask(unknown, undecided)
			kernel.SubtractMask(mask, undecided)
			return nil
		}
	}
	return result
}

func newNegation(arg *Predicate) *Predicate {
	return &Predicate{traits: arg.traits, isNeverNull: arg.isNeverNull, New: func(s *batch.Scratch) Test {
		test := arg.New(s)
		var hitBuffer, nullBuffer batch.Mask
		return func(f *batch.LazyBatch, mask, unknown []uint64) error {
			hits := hitBuffer[:copy(hitBuffer[:], mask)]
			if unknown == nil {
				unknown = nullBuffer[:len(mask)]
			}
			err := test(f, hits, unknown)
			kernel.SubtractMask(mask, hits)
			kernel.SubtractMask(mask, unknown)
			return err
		}
	}}
}

// operandTest applies a condition to the values of its operands. mask and unknown are as for Test.
type operandTest func(operands []*vector.Vector, mask, unknown []uint64)

// compileOperandTest returns a predicate that evaluates operands and passes them to a per-worker operandTest.
func (c *Compiler) compileOperandTest(
	operands []*Compiled, newOperandTest func(*batch.Scratch) operandTest,
) *Predicate {
	result := &Predicate{isNeverNull: true}
	for _, operand := range operands {
		result.mergeTraits(operand.traits)
		result.isNeverNull = result.isNeverNull && operand.Domain.NotNull
	}
	return c.guardPredicate(result, func(s *batch.Scratch) Test {
		list, testOperands := NewList(s, operands), newOperandTest(s)
		return func(f *batch.LazyBatch, mask, unknown []uint64) error {
			values, err := list.Eval(f)
			if err == nil {
				testOperands(values, mask, unknown)
			}
			return err
		}
	})
}

// guardPredicate sets p.New from newTest, whose tests may evaluate every row of their batch. Rows outside the mask
// are removed first if p can fail or is expensive, or if the mask is sparse.
func (c *Compiler) guardPredicate(p *Predicate, newTest func(*batch.Scratch) Test) *Predicate {
	mustNarrow := p.canFail || p.isExpensive
	sparseDivisor := c.thresholds().SparseSelectionDivisor
	p.New = func(s *batch.Scratch) Test {
		test := newTest(s)
		var narrower batch.Narrower
		var hitBuffer, nullBuffer batch.Mask
		return func(f *batch.LazyBatch, mask, unknown []uint64) error {
			count := kernel.CountBits(mask)
			if count == 0 {
				clear(unknown)
				return nil
			}
			if count == f.Rows || !mustNarrow && count*sparseDivisor > f.Rows {
				return test(f, mask, unknown)
			}
			rows, hits := narrower.Narrow(f, mask), kernel.FillMask(hitBuffer[:], count)
			var nulls []uint64
			if unknown != nil {
				nulls = nullBuffer[:len(hits)]
			}
			err := test(rows, hits, nulls)
			clear(mask)
			clear(unknown)
			kernel.SetSelectedBits(mask, hits, rows.Positions())
			kernel.SetSelectedBits(unknown, nulls, rows.Positions())
			return err
		}
	}
	return p
}

// dropNulls moves the rows in which an operand is NULL from mask to unknown, which may be nil.
func dropNulls(mask, unknown []uint64, operands ...*vector.Vector) {
	copy(unknown, mask)
	for _, v := range operands {
		if v.Nulls != nil {
			kernel.KeepFlagged(mask, v.Nulls, false)
		}
	}
	kernel.SubtractMask(unknown, mask)
}

func newStatelessFactory(d operandTest) func(*batch.Scratch) operandTest {
	return func(*batch.Scratch) operandTest { return d }
}

func (c *Compiler) compileTruthTest(value *Compiled) *Predicate {
	return c.compileOperandTest([]*Compiled{value},
		newStatelessFactory(func(operands []*vector.Vector, mask, unknown []uint64) {
			dropNulls(mask, unknown, operands[0])
			kernel.KeepInRange(mask, kernel.ViewInt64s(operands[0].Ints), 1, 0)
		}))
}

func (c *Compiler) compileNullTest(value *Compiled) *Predicate {
	p := c.compileOperandTest([]*Compiled{value},
		newStatelessFactory(func(operands []*vector.Vector, mask, unknown []uint64) {
			clear(unknown)
			if nulls := operands[0].Nulls; nulls != nil {
				kernel.KeepFlagged(mask, nulls, true)
			} else {
				clear(mask)
			}
		}))
	p.isNeverNull = true
	return p
}

// convertToValue converts a predicate to a boolean expression.
func convertToValue(p *Predicate) *Compiled {
	return &Compiled{traits: p.traits, Type: types.Bool, Domain: batch.NewBooleanRange(p.isNeverNull),
		New: func(s *batch.Scratch) Eval {
			test, out := p.New(s), s.NewVector()
			var hitBuffer, nullBuffer batch.Mask
			return func(f *batch.LazyBatch) (*vector.Vector, error) {
				hits := kernel.FillMask(hitBuffer[:], f.Rows)
				unknown := nullBuffer[:len(hits)]
				err := test(f, hits, unknown)
				FillTruth(out, hits, unknown, f.Rows)
				return out, err
			}
		}}
}

// FillTruth resets out to booleans that are true for the rows in hits and NULL for those in unknown.
func FillTruth(out *vector.Vector, hits, unknown []uint64, rows int) {
	values := vector.ResetValues[int64](out, rows)
	out.Bits = 1
	for i := range values {
		values[i] = int64(hits[i>>6] >> (i & 63) & 1)
	}
	if kernel.CountBits(unknown) > 0 {
		nulls := out.EnsureNullMask()
		for i := range nulls {
			nulls[i] = kernel.HasBit(unknown, i)
		}
	}
}

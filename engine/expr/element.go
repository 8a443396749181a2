package expr

import (
	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
)

// convertToInList rewrites "x = ANY(array)" as an IN list if the array is constant for this execution, such as a
// parameter.
func (c *Compiler) convertToInList(e *plan.AnyElement) (*plan.In, bool) {
	test, ok := e.Test.(*plan.Compare)
	if !ok || test.Op != function.Eq || plan.CollectCols(test.Left).Has(e.Col) {
		return nil, false
	}
	if element, ok := test.Right.(*plan.Col); !ok || element.ID != e.Col {
		return nil, false
	}
	value, ok := c.evalIfConstant(e.Array)
	if !ok || value.Null {
		return nil, false
	}
	array := types.ReadArray(value.Str)
	in := &plan.In{Arg: test.Left, List: make([]plan.Expr, array.Len())}
	for i := range in.List {
		in.List[i] = &plan.Const{Value: array.GetValue(i), T: test.Right.Type()}
	}
	return in, len(in.List) > 0
}

func (c *Compiler) compileAnyElement(e *plan.AnyElement) *Predicate {
	if in, ok := c.convertToInList(e); ok {
		return c.compileCondition(in)
	}
	array, elementType, layout := c.CompileValue(e.Array), e.Array.Type().Element(), c.Layout
	slot := layout.Add(e.Col, batch.Column{Type: elementType})
	test := c.CompilePredicate(e.Test)
	p := &Predicate{isExpensive: true, isVarying: true}
	p.mergeTraits(array.traits)
	p.mergeTraits(test.traits)
	return c.guardPredicate(p, func(s *batch.Scratch) Test {
		eval, testPairs, expander := array.New(s), test.New(s), NewElementExpander(s, layout, slot)
		var rowHits, rowNulls, pairHits, pairNulls batch.Mask
		visit := func(pairs *batch.LazyBatch) error {
			hits := kernel.FillMask(pairHits[:], pairs.Rows)
			nulls := pairNulls[:len(hits)]
			clear(nulls)
			err := testPairs(pairs, hits, nulls)
			kernel.SetSelectedBits(rowHits[:], hits, pairs.Positions())
			kernel.SetSelectedBits(rowNulls[:], nulls, pairs.Positions())
			return err
		}
		return func(f *batch.LazyBatch, mask, unknown []uint64) error {
			arrays, err := eval(f)
			if err != nil {
				return err
			}
			rowHits, rowNulls = batch.Mask{}, batch.Mask{}
			for row, isNull := range arrays.Nulls {
				if isNull {
					kernel.SetBit(rowNulls[:], row)
				}
			}
			err = expander.ExpandArrays(f, arrays, rowHits[:], visit)
			kernel.SubtractMask(rowNulls[:], rowHits[:])
			copy(unknown, mask)
			if unknown != nil {
				kernel.IntersectMask(unknown, rowNulls[:])
			}
			kernel.IntersectMask(mask, rowHits[:])
			return err
		}
	})
}

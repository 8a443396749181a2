package expr

import (
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// An expression over columns with few possible values is evaluated once per combination of values (once per entry for
// dictionary encoding) into a lookup table. The combinations include ones that occur in no row, so if evaluation fails
// for any of them, the table is discarded and the expression is evaluated per row.

// lookupInput is a column that an expression reads. isNullTestOnly is set if it only occurs in IS NULL tests.
type lookupInput struct {
	id             plan.ColID
	slot           batch.Slot
	isNullTestOnly bool
}

// findLookupInputs lists the columns that e reads. ok is set if they determine e's value and have at most maxEntries
// combinations.
func (c *Compiler) findLookupInputs(
	e plan.Expr, maxEntries float64,
) (inputs []lookupInput, radix batch.MixedRadix, ok bool) {
	cols := plan.CollectCols(e)
	if cols.IsEmpty() || cols.Len() > 4 || c.IsGeneric {
		return nil, nil, false
	}
	for id := range cols.All() {
		in := lookupInput{id: id, slot: c.Layout.FindSlot(id), isNullTestOnly: !readsValue(e, id)}
		valueRange := c.Layout.GetColumn(in.slot).ValueRange
		if in.isNullTestOnly {
			valueRange = batch.ValueRange{Bounded: true, Encoding: vector.Int}
		}
		inputs = append(inputs, in)
		radix = append(radix, valueRange)
	}
	isSmall := radix.Size() <= min(maxEntries, c.thresholds().MaxLookupTableEntries)
	return inputs, radix, isSmall && !plan.GetVolatility(e).IsVolatile() && !plan.HasSubPlan(e)
}

// readsValue reports whether e uses the column id outside an IS NULL test.
func readsValue(e plan.Expr, id plan.ColID) bool {
	if test, ok := e.(*plan.IsNull); ok {
		if _, isColumn := test.Arg.(*plan.Col); isColumn {
			return false
		}
	}
	col, ok := e.(*plan.Col)
	return ok && col.ID == id || slices.ContainsFunc(plan.ListArgs(e), func(arg plan.Expr) bool {
		return readsValue(arg, id)
	})
}

// buildLookupTable evaluates e for every combination of the values of inputs. It returns nil on any error.
func (c *Compiler) buildLookupTable(e plan.Expr, inputs []lookupInput, radix batch.MixedRadix) *vector.Vector {
	inner := Compiler{Env: c.Env, Layout: new(batch.Layout)}
	for _, in := range inputs {
		inner.Layout.Add(in.id, batch.Column{Type: c.Layout.GetColumn(in.slot).Type})
	}
	compiled, scratch := inner.CompileValue(e), batch.NewScratch()
	defer scratch.Release()
	eval, f, table := compiled.New(scratch), scratch.NewBatch(inner.Layout), new(vector.Vector)
	columns := make([]*vector.Vector, len(inputs))
	for first, size := 0, int(radix.Size()); first < size; first += vector.BatchSize {
		f.BeginRoot(0, min(vector.BatchSize, size-first))
		for i := range columns {
			columns[i] = f.AllocateColumn(batch.Slot(i))
			radix[i].ResetVector(columns[i], types.Int8, f.Rows)
		}
		radix.Unpack(columns, int64(first))
		values, err := eval(f)
		if err != nil || c.Env.Ctx != nil && c.Env.Ctx.Err() != nil || c.Env.Memory.Reserve(values.Size()) != nil {
			return nil
		}
		table.Append(values)
	}
	return table
}

// isCheap reports whether evaluating e costs less than a table lookup.
func isCheap(e plan.Expr) bool {
	return !plan.Contains(e, func(e plan.Expr) bool {
		switch e := e.(type) {
		case *plan.Call:
			return !e.Fn.Cheap
		case *plan.Compare:
			return e.Left.Type().Category == types.CategoryString
		case *plan.Case, *plan.Coalesce, *plan.In, *plan.AnyElement:
			return true
		}
		return false
	})
}

// compileLookup compiles e as a table lookup, or returns nil.
func (c *Compiler) compileLookup(e plan.Expr, forKey bool) *Compiled {
	if c.EstimatedRows < c.thresholds().MinLookupTableRows || !forKey && isCheap(e) {
		return nil
	}
	inputs, radix, ok := c.findLookupInputs(e, c.EstimatedRows/c.thresholds().RowsPerLookupEntry)
	if !ok {
		return nil
	}
	table := c.buildLookupTable(e, inputs, radix)
	if table == nil {
		return nil
	}
	table = encodeAsInts(table, e.Type())
	valueRange := batch.ComputeVectorRange(table)
	return &Compiled{isVarying: true, Type: e.Type(), Domain: valueRange, New: func(s *batch.Scratch) Eval {
		columns, nullFlags := make([]*vector.Vector, len(inputs)), make([]vector.Vector, len(inputs))
		combinations, indexes, zeros, out := s.NewInts(), s.NewSelectionVector(), make([]int64, 0), s.NewVector()
		return func(f *batch.LazyBatch) (*vector.Vector, error) {
			for i, in := range inputs {
				if columns[i] = f.LoadColumn(in.slot); in.isNullTestOnly {
					zeros = vector.ExtendSlice(zeros, f.Rows)
					nullFlags[i] = vector.Vector{Ints: zeros[:f.Rows], Nulls: columns[i].Nulls}
					columns[i] = &nullFlags[i]
				}
			}
			radix.Pack(combinations[:f.Rows], columns)
			kernel.NarrowInts(indexes[:f.Rows], combinations, 0)
			out.Gather(table, indexes[:f.Rows])
			return out, nil
		}
	}}
}

// encodeAsInts returns v in fixed-point or dictionary encoding, if its type t has one.
func encodeAsInts(v *vector.Vector, t types.T) *vector.Vector {
	if t.Is(types.Numeric) {
		return v.EncodeFixedPoint(new(vector.Vector))
	}
	if v.Encoding != vector.Bytes || t.Category != types.CategoryString {
		return v
	}
	return v.EncodeDictionary()
}

// deriveEnumeratedMembership evaluates a single-column condition for every possible value, and returns the result as a
// Membership, or nil.
func (c *Compiler) deriveEnumeratedMembership(e plan.Expr) *Membership {
	if c.EstimatedRows == 0 {
		return nil
	}
	maxEntries := c.EstimatedRows / c.thresholds().RowsPerLookupEntry
	inputs, radix, ok := c.findLookupInputs(e, max(maxEntries, c.thresholds().SmallDictionaryEntries))
	if !ok || len(inputs) != 1 || inputs[0].isNullTestOnly ||
		radix[0].Encoding != vector.Dictionary && radix.Size() > maxEntries {
		return nil
	}
	valueRange := radix[0]
	table := c.buildLookupTable(e, inputs, radix)
	if table == nil {
		return nil
	}
	m := &Membership{Slot: inputs[0].slot, OnNull: types.Null}
	values := int(keys.ComputeSpan(valueRange.Lo, valueRange.Hi))
	if values < table.Len() {
		m.OnNull = table.GetValue(values)
	}
	var members []int64
	for i, truth := range table.Ints[:values] {
		if table.IsNull(i) {
			return nil
		}
		if truth != 0 {
			members = append(members, valueRange.Lo+int64(i))
		}
	}
	m.Set = keys.NewSet(members)
	return m
}

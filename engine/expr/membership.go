package expr

import (
	"math"
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Membership is a predicate that is true for the integers in Set of a column with a bounded value range, and false for
// the others. A scan can apply it to zone maps and to stored values without decoding them (predicate pushdown).
type Membership struct {
	Slot batch.Slot
	Set  keys.Set
	// OnNull is the condition's value for NULL.
	OnNull types.Value
}

// KeepsNull reports whether the condition is true for NULL.
func (m *Membership) KeepsNull() bool { return m.OnNull == types.NewBoolValue(true) }

func (c *Compiler) compileMembership(m *Membership) *Predicate {
	p := &Predicate{isVarying: true, Membership: m, isNeverNull: !m.OnNull.Null}
	return c.guardPredicate(p, func(*batch.Scratch) Test {
		var buffer batch.Mask
		return func(f *batch.LazyBatch, mask, unknown []uint64) error {
			v, nulls := f.LoadColumn(m.Slot), buffer[:len(mask)]
			dropNulls(mask, nulls, v)
			m.Set.KeepInts(mask, v.Ints)
			clear(unknown)
			if m.OnNull.Null {
				copy(unknown, nulls)
			} else if m.KeepsNull() {
				kernel.UnionMask(mask, nulls)
			}
			return nil
		}
	})
}

// mergeRange intersects p into a range predicate on the same column in earlier, if no predicate between them can fail.
// It reports whether it did.
func mergeRange(earlier []*Predicate, p *Predicate) bool {
	isRange := func(m *Membership) bool { return m != nil && m.Set.IsRange() && m.OnNull.Null }
	for _, other := range slices.Backward(earlier) {
		if other.canFail {
			break
		}
		if a, b := other.Membership, p.Membership; isRange(a) && isRange(b) && a.Slot == b.Slot {
			a.Set = keys.NewRange(max(a.Set.Lo, b.Set.Lo), min(a.Set.Hi, b.Set.Hi))
			return true
		}
	}
	return false
}

// deriveMembership returns e as a Membership, or nil.
func (c *Compiler) deriveMembership(e plan.Expr) *Membership {
	if m := c.deriveDirectMembership(e); m != nil {
		return m
	}
	return c.deriveEnumeratedMembership(e)
}

// deriveDirectMembership derives the set from a comparison of a column with constants.
func (c *Compiler) deriveDirectMembership(e plan.Expr) *Membership {
	switch e := e.(type) {
	case *plan.Compare:
		if m := c.deriveComparisonMembership(e.Left, e.Op, e.Right); m != nil {
			return m
		}
		return c.deriveComparisonMembership(e.Right, e.Op.Commutator(), e.Left)
	case *plan.In:
		return c.deriveComparisonMembership(e.Arg, function.Eq, e.List...)
	case *plan.AnyElement:
		if in, ok := c.convertToInList(e); ok {
			return c.deriveDirectMembership(in)
		}
	case *plan.IsNull:
		if slot, ok := c.findBoundedSlot(e.Arg); ok {
			return &Membership{slot, keys.EmptySet, types.NewBoolValue(true)}
		}
	case *plan.Not:
		if m := c.deriveDirectMembership(e.Arg); m != nil {
			m.Set.IsComplement = !m.Set.IsComplement
			if !m.OnNull.Null {
				m.OnNull = types.NewBoolValue(!m.KeepsNull())
			}
			return m
		}
	}
	return nil
}

func (c *Compiler) findBoundedSlot(e plan.Expr) (batch.Slot, bool) {
	col, ok := e.(*plan.Col)
	if !ok {
		return 0, false
	}
	slot := c.Layout.FindSlot(col.ID)
	return slot, c.Layout.GetColumn(slot).ValueRange.Bounded
}

// deriveComparisonMembership returns "column op operand" as a Membership or, for equality, its OR over operands. It
// returns nil if that is not possible.
func (c *Compiler) deriveComparisonMembership(
	column plan.Expr, op function.Comparison, operands ...plan.Expr,
) *Membership {
	slot, ok := c.findBoundedSlot(column)
	if !ok || !op.IsStrict() {
		return nil
	}
	valueRange := c.Layout.GetColumn(slot).ValueRange
	isEquality := op == function.Eq || op == function.Ne
	if valueRange.Encoding == vector.Dictionary && (!isEquality || !column.Type().HasLayoutOrder()) {
		return nil
	}
	m := &Membership{Slot: slot, OnNull: types.Null}
	var members []int64
	for _, operand := range operands {
		value, ok := c.evalIfConstant(operand)
		if !ok || value.Null {
			return nil
		}
		floor, isExact, ok := encodeFloor(valueRange, value)
		switch {
		case !ok:
			return nil
		case !isEquality:
			m.Set = buildInequalitySet(op, floor, isExact)
			return m
		case isExact && floor >= valueRange.Lo && floor <= valueRange.Hi:
			members = append(members, floor)
		}
	}
	if keys.ComputeSpan(keys.ComputeBounds(members, nil)) > c.thresholds().InListBitsPerValue*uint64(len(members)) {
		return nil
	}
	m.Set = keys.NewSet(members)
	m.Set.IsComplement = op == function.Ne
	return m
}

// evalIfConstant returns the value of e if it is the same for all rows and raises no error.
func (c *Compiler) evalIfConstant(e plan.Expr) (types.Value, bool) {
	if literal, ok := e.(*plan.Const); ok {
		return literal.Value, true
	}
	if c.IsGeneric || !plan.CollectCols(e).IsEmpty() || plan.GetVolatility(e).IsVolatile() {
		return types.Null, false
	}
	value, err := EvalConstant(c.Env, e)
	return value, err == nil
}

// encodeFloor returns the greatest integer in the encoding of valueRange that does not exceed value, and whether it
// equals value. Dictionary codes are unordered, so for them only an exact result is meaningful.
func encodeFloor(valueRange batch.ValueRange, value types.Value) (floor int64, isExact, ok bool) {
	switch valueRange.Encoding {
	case vector.Int:
		return value.Int, true, true
	case vector.Dictionary:
		var code [1]int64
		valueRange.Dict.FindCodes([]string{value.Str}, code[:])
		return code[0], code[0] >= 0, true
	}
	shifted := decimal.Decode(value.Str).ShiftPoint(valueRange.Scale)
	if !shifted.IsFinite() {
		return 0, false, false
	}
	floor, ok = shifted.Floor().RoundToInt64()
	return floor, shifted.IsInteger(), ok
}

// buildInequalitySet returns the integers x with "x op value", given the result of encodeFloor for value.
func buildInequalitySet(op function.Comparison, floor int64, isExact bool) keys.Set {
	includesFloor := !isExact || op == function.Le || op == function.Gt
	isUpperBound := op == function.Lt || op == function.Le
	switch {
	case isUpperBound && includesFloor:
		return keys.NewRange(math.MinInt64, floor)
	case isUpperBound && floor > math.MinInt64:
		return keys.NewRange(math.MinInt64, floor-1)
	case !isUpperBound && !includesFloor:
		return keys.NewRange(floor, math.MaxInt64)
	case !isUpperBound && floor < math.MaxInt64:
		return keys.NewRange(floor+1, math.MaxInt64)
	default:
		return keys.EmptySet
	}
}

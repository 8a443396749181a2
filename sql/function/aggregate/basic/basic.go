// Package basic implements count, sum, avg, min and max, the most frequently used aggregates. Their state is an array
// indexed by group. Start with basic.go.
package basic

import (
	"slices"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	addCounts := &function.Aggregate{
		Signature: function.NewSignature("sum", types.Int8, types.Int8), Strict: true, NeverNull: true,
		New: func(*function.Call) function.Accumulator { return &intSum{neverNull: true} },
	}
	addCounts.Combine = addCounts
	newCount := func(args ...types.T) *function.Aggregate {
		return &function.Aggregate{
			Signature: function.NewSignature("count", types.Int8, args...), Strict: true, NeverNull: true,
			IgnoresValues: true,
			Combine:       addCounts, New: func(*function.Call) function.Accumulator { return new(countAccumulator) },
		}
	}
	count := newCount(types.Any)
	function.Register(newCount(), count)
	registerSums(count)
	types.Subscribe(registrationOrder, registerMinMax)
}

func registerSums(count *function.Aggregate) {
	newSum := func(result, arg types.T, combine *function.Aggregate, newState func() function.Accumulator) *function.Aggregate {
		a := &function.Aggregate{
			Signature: function.NewSignature("sum", result, arg), Strict: true, AcceptsFixedPoint: true,
			Combine: combine,
			New:     func(*function.Call) function.Accumulator { return newState() },
		}
		if combine == nil {
			a.Combine = a
		}
		return a
	}
	newIntSum := func() function.Accumulator { return new(intSum) }
	newExactSum := func() function.Accumulator { return new(exactSum) }
	newFloatSum := func() function.Accumulator { return new(floatSum) }

	addInts, numeric := newSum(types.Int8, types.Int8, nil, newIntSum),
		newSum(types.Numeric, types.Numeric, nil, newExactSum)
	float8 := newSum(types.Float8, types.Float8, nil, newFloatSum)
	sums := []*function.Aggregate{
		newSum(types.Int8, types.Int2, addInts, newIntSum), newSum(types.Int8, types.Int4, addInts, newIntSum),
		newSum(types.Numeric, types.Int8, numeric, newExactSum), numeric, float8,
		newSum(types.Interval, types.Interval, nil, func() function.Accumulator { return new(intervalSum) }),
	}
	function.Register(sums...)
	function.Register(newSum(types.Float4, types.Float4, nil, func() function.Accumulator {
		return &floatSum{isFloat4: true}
	}))
	// The average of reals is computed in double precision.
	for _, total := range append(sums, newSum(types.Float8, types.Float4, float8, newFloatSum)) {
		function.Register(newAverage(total, count))
	}
}

// nonEmptyGroups tracks which groups have received a value. Marking is skipped once emptyCount is zero.
type nonEmptyGroups struct {
	seen       []bool
	emptyCount int
}

func (p *nonEmptyGroups) growGroups(groups int) {
	p.emptyCount += max(groups-len(p.seen), 0)
	p.seen = vector.ExtendSlice(p.seen, groups)
}

func (p *nonEmptyGroups) markGroups(groups []int32) {
	if p.emptyCount == 0 {
		return
	}
	seen, found := p.seen, 0
	for _, group := range groups {
		found += int(types.BoolToInt(!seen[group]))
		seen[group] = true
	}
	p.emptyCount -= found
}

func (p *nonEmptyGroups) markGroup(group int32) {
	p.emptyCount -= int(types.BoolToInt(!p.seen[group]))
	p.seen[group] = true
}

// setEmptyToNull sets out[i] to NULL if groups[i] has received no value.
func (p *nonEmptyGroups) setEmptyToNull(groups []int32, out *vector.Vector) {
	if p.emptyCount == 0 {
		return
	}
	nulls := out.EnsureNullMask()
	for i, group := range groups {
		nulls[i] = !p.seen[group]
	}
	if !slices.Contains(nulls, true) {
		out.Nulls = nil
	}
}

// gatherResults resets out to the elements of state at the indexes in groups.
func gatherResults[E vector.Elem](state []E, groups []int32, out *vector.Vector) {
	values := vector.ResetValues[E](out, len(groups))
	for i, group := range groups {
		values[i] = state[group]
	}
}

// gatherIntResults is gatherResults that also computes out.Bits, so that later arithmetic can skip overflow checks.
func gatherIntResults(state []int64, groups []int32, out *vector.Vector) {
	gatherResults(state, groups, out)
	out.UpdateBits()
}

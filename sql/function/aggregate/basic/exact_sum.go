package basic

import (
	"math"
	"slices"
	"unsafe"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/vector"
)

// exactSum sums bigints or numerics as int64 coefficients at a common scale, which increases to the inputs' scale up to
// maxMixedScale. Values that would overflow are added to a decimal in overflowSums.
type exactSum struct {
	sumState[int64]
	scale    int32
	hasScale bool
	// displayScales is the maximum input scale of each group's total. It is nil while all inputs have had the common
	// scale.
	displayScales []uint8
	// magnitudeBound is an upper bound on the magnitude of every total, used to prove that a batch cannot overflow.
	magnitudeBound float64
	// overflowSums is allocated on first use.
	overflowSums []overflowSum
	rescaled     []int64
}

type overflowSum struct {
	total decimal.Sum
	seen  bool
}

// safeMagnitude is below 2^63 by a margin for the rounding error of magnitudeBound.
const safeMagnitude = 1 << 62

// maxMixedScale is the maximum scale at which inputs of different scales are summed as integers. Larger scales, as
// quotients have, would leave too few digits for the totals.
const maxMixedScale = 8

var powersOfTen = [maxMixedScale + 1]int64{1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}

func (s *exactSum) Size() int64 {
	return s.sumState.Size() + int64(cap(s.displayScales)) +
		int64(cap(s.overflowSums))*int64(unsafe.Sizeof(overflowSum{}))
}

func (s *exactSum) Grow(groups int) {
	s.sumState.Grow(groups)
	if s.displayScales != nil {
		s.displayScales = vector.ExtendSlice(s.displayScales, groups)
	}
}

func (s *exactSum) Reset() {
	s.sumState.Reset()
	s.hasScale, s.magnitudeBound, s.overflowSums, s.displayScales = false, 0, nil, nil
}

// alignScale raises the common scale to scale if necessary. It returns the factor that converts a coefficient at scale
// to the common scale, or zero if the scales cannot be mixed.
func (s *exactSum) alignScale(scale int32) int64 {
	if !s.hasScale {
		s.scale, s.hasScale = scale, true
	}
	if scale == s.scale {
		return 1
	}
	if max(scale, s.scale) > maxMixedScale {
		return 0
	}
	if s.displayScales == nil {
		s.displayScales = make([]uint8, len(s.totals))
		for group, seen := range s.seen {
			s.displayScales[group] = uint8(s.scale) * uint8(kernel.BoolToBit(seen))
		}
	}
	if scale > s.scale {
		factor := powersOfTen[scale-s.scale]
		s.flushLargeTotals(safeMagnitude / 2 / float64(factor))
		kernel.MultiplyAddInts(s.totals, s.totals, factor, 0)
		s.scale, s.magnitudeBound = scale, s.magnitudeBound*float64(factor)
	}
	return powersOfTen[s.scale-scale]
}

func (s *exactSum) Add(groups []int32, args []*vector.Vector) error {
	v := args[0]
	if v.Encoding == vector.Bytes && s.overflowSums != nil {
		s.addToOverflowSums(groups, v.Strs)
		return nil
	}
	if v.Encoding == vector.Bytes {
		for i, encoded := range v.Strs {
			if coefficient, scale, ok := decimal.DecodeFixedPoint(encoded); ok {
				s.addFixedPoint(groups[i], coefficient, scale)
			} else {
				s.addDecimal(groups[i], decimal.Decode(encoded))
			}
		}
		return nil
	}
	factor, values := s.alignScale(v.Scale), v.Ints
	if factor == 0 || !s.reserveHeadroom(math.Ldexp(float64(len(groups))*float64(factor), int(v.Bits))) {
		for i, coefficient := range values {
			s.addFixedPoint(groups[i], coefficient, v.Scale)
		}
		return nil
	}
	if factor > 1 {
		s.rescaled = vector.ResizeSlice(s.rescaled, len(values))
		kernel.MultiplyAddInts(s.rescaled, values, factor, 0)
		values = s.rescaled
	}
	s.markGroups(groups)
	kernel.SumByGroup(s.totals, groups, values)
	for i := 0; s.displayScales != nil && v.Scale > 0 && i < len(groups); i++ {
		s.displayScales[groups[i]] = max(s.displayScales[groups[i]], uint8(v.Scale))
	}
	return nil
}

// reserveHeadroom adds growth to magnitudeBound, and reports whether every total can change by growth without overflow.
func (s *exactSum) reserveHeadroom(growth float64) bool {
	if s.magnitudeBound+growth >= safeMagnitude && growth < safeMagnitude/2 && len(s.totals) <= 4*vector.BatchSize {
		s.flushLargeTotals(safeMagnitude / 2)
	}
	s.magnitudeBound += growth
	return s.magnitudeBound < safeMagnitude
}

// flushLargeTotals moves the totals whose magnitude is at least limit to overflowSums, and recomputes magnitudeBound.
func (s *exactSum) flushLargeTotals(limit float64) {
	s.magnitudeBound = 0
	for group, total := range s.totals {
		if magnitude := math.Abs(float64(total)); magnitude < limit {
			s.magnitudeBound = max(s.magnitudeBound, magnitude)
		} else {
			s.flushTotal(int32(group))
		}
	}
}

// getFixedPointTotal returns the integer total of group at its display scale.
func (s *exactSum) getFixedPointTotal(group int32) (coefficient int64, scale int32) {
	if s.displayScales == nil {
		return s.totals[group], s.scale
	}
	scale = int32(s.displayScales[group])
	if scale == s.scale {
		return s.totals[group], scale
	}
	return s.totals[group] / powersOfTen[s.scale-scale], scale
}

func (s *exactSum) flushTotal(group int32) {
	s.addDecimal(group, decimal.NewFixedPoint(s.getFixedPointTotal(group)))
	s.totals[group] = 0
}

func (s *exactSum) addFixedPoint(group int32, coefficient int64, scale int32) {
	factor := int64(1)
	if scale != s.scale || !s.hasScale {
		if factor = s.alignScale(scale); factor == 0 ||
			math.Abs(float64(coefficient))*float64(factor) >= safeMagnitude {
			s.addDecimal(group, decimal.NewFixedPoint(coefficient, scale))
			return
		}
	}
	before, value := s.totals[group], coefficient*factor
	if total := before + value; (total^before)&(total^value) < 0 {
		s.flushTotal(group)
	}
	s.totals[group] += value
	s.magnitudeBound = max(s.magnitudeBound, math.Abs(float64(s.totals[group])))
	s.markGroup(group)
	if s.displayScales != nil {
		s.displayScales[group] = max(s.displayScales[group], uint8(scale))
	}
}

func (s *exactSum) addDecimal(group int32, value decimal.Decimal) {
	s.overflowSums = vector.ExtendSlice(s.overflowSums, len(s.totals))
	s.overflowSums[group].total.Add(value)
	s.overflowSums[group].seen = true
}

// addToOverflowSums adds a whole batch as decimals. It is used once any value has not fit the integer totals, since
// more such values are likely.
func (s *exactSum) addToOverflowSums(groups []int32, encodings []string) {
	s.overflowSums = vector.ExtendSlice(s.overflowSums, len(s.totals))
	if len(s.overflowSums) == 1 && s.overflowSums[0].seen {
		s.overflowSums[0].total.AddAll(encodings)
		return
	}
	for i, encoded := range encodings {
		overflow := &s.overflowSums[groups[i]]
		overflow.total.AddEncoded(encoded)
		overflow.seen = true
	}
}

func (s *exactSum) getOverflowSum(group int32) overflowSum {
	if int(group) < len(s.overflowSums) {
		return s.overflowSums[group]
	}
	return overflowSum{}
}

func (s *exactSum) Merge(other function.Accumulator, from, into []int32) error {
	o := other.(*exactSum)
	for i, group := range from {
		if o.seen[group] {
			coefficient, scale := o.getFixedPointTotal(group)
			s.addFixedPoint(into[i], coefficient, scale)
		}
		if overflow := o.getOverflowSum(group); overflow.seen {
			s.addDecimal(into[i], overflow.total.ComputeTotal())
		}
	}
	return nil
}

func (s *exactSum) Finalize(groups []int32, out *vector.Vector) error {
	needsDecimal := func(group int32) bool {
		return s.getOverflowSum(group).seen ||
			s.displayScales != nil && s.seen[group] && int32(s.displayScales[group]) != s.scale
	}
	if s.overflowSums == nil && s.displayScales == nil || !slices.ContainsFunc(groups, needsDecimal) {
		gatherIntResults(s.totals, groups, out)
		out.Encoding, out.Scale = vector.FixedPoint, s.scale
		s.setEmptyToNull(groups, out)
		return nil
	}
	values, arena := vector.ResetValues[string](out, len(groups)), out.Arena()
	for i, group := range groups {
		overflow := s.getOverflowSum(group)
		if s.seen[group] && !overflow.seen {
			coefficient, scale := s.getFixedPointTotal(group)
			values[i] = arena.CommitString(decimal.AppendFixedPoint(arena.GetBuffer(decimal.FixedPointSize),
				coefficient, scale))
			continue
		}
		if s.seen[group] {
			overflow.total.Add(decimal.NewFixedPoint(s.getFixedPointTotal(group)))
		} else if !overflow.seen {
			out.SetNull(i)
		}
		total := overflow.total.ComputeTotal()
		if err := total.CheckOverflow(); err != nil {
			return err
		}
		values[i] = arena.CommitString(total.AppendEncoded(arena.GetBuffer(32)))
	}
	return nil
}

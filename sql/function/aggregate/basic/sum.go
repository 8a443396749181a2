package basic

import (
	"math"
	"unsafe"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

type countAccumulator struct{ counts []int64 }

func (c *countAccumulator) Grow(groups int) { c.counts = vector.ExtendSlice(c.counts, groups) }
func (c *countAccumulator) Reset()          { c.counts = c.counts[:0] }
func (c *countAccumulator) Size() int64     { return int64(8 * cap(c.counts)) }

func (c *countAccumulator) Add(groups []int32, _ []*vector.Vector) error {
	kernel.CountByGroup(c.counts, groups)
	return nil
}

func (c *countAccumulator) Merge(other function.Accumulator, from, into []int32) error {
	counts := other.(*countAccumulator).counts
	for i, group := range from {
		c.counts[into[i]] += counts[group]
	}
	return nil
}

func (c *countAccumulator) Finalize(groups []int32, out *vector.Vector) error {
	gatherIntResults(c.counts, groups, out)
	return nil
}

// sumState is the per-group state of a sum whose totals have the Go type E.
type sumState[E vector.Elem] struct {
	nonEmptyGroups
	totals []E
}

func (s *sumState[E]) Grow(groups int) {
	s.growGroups(groups)
	s.totals = vector.ExtendSlice(s.totals, groups)
}

func (s *sumState[E]) Reset() { s.seen, s.emptyCount, s.totals = s.seen[:0], 0, s.totals[:0] }

func (s *sumState[E]) Size() int64 { return int64(cap(s.totals)) * (1 + int64(unsafe.Sizeof(*new(E)))) }

func (s *sumState[E]) Finalize(groups []int32, out *vector.Vector) error {
	gatherResults(s.totals, groups, out)
	s.setEmptyToNull(groups, out)
	return nil
}

// addEachValue calls add for each row of values, and marks groups as non-empty.
func (s *sumState[E]) addEachValue(groups []int32, values *vector.Vector, add func(group int32, value E) error) error {
	for i, value := range vector.GetValues[E](values) {
		if err := add(groups[i], value); err != nil {
			return err
		}
	}
	s.markGroups(groups)
	return nil
}

// intSum adds integers of at most 32 bits, which cannot overflow 64 in any table that fits in memory.
type intSum struct {
	sumState[int64]
	neverNull bool
}

func (s *intSum) Add(groups []int32, args []*vector.Vector) error {
	s.markGroups(groups)
	kernel.SumByGroup(s.totals, groups, args[0].Ints)
	return nil
}

func (s *intSum) Merge(other function.Accumulator, from, into []int32) error {
	o := other.(*intSum)
	for i, group := range from {
		if o.seen[group] {
			s.totals[into[i]] += o.totals[group]
			s.markGroup(into[i])
		}
	}
	return nil
}

func (s *intSum) Finalize(groups []int32, out *vector.Vector) error {
	gatherIntResults(s.totals, groups, out)
	if !s.neverNull {
		s.setEmptyToNull(groups, out)
	}
	return nil
}

type floatSum struct {
	sumState[float64]
	// isFloat4 rounds the total to float32 after each addition.
	isFloat4 bool
}

func (s *floatSum) addValue(group int32, value float64) error {
	before := s.totals[group]
	total := before + value
	if s.isFloat4 {
		total = float64(float32(total))
	}
	s.totals[group] = total
	if math.IsInf(total, 0) && !math.IsInf(before, 0) && !math.IsInf(value, 0) {
		return pgerr.New(pgerr.NumericValueOutOfRange, "value out of range: overflow")
	}
	return nil
}

// maxUncheckedTotal is the magnitude below which a total needs no overflow check.
const maxUncheckedTotal = 1e300

func (s *floatSum) Add(groups []int32, args []*vector.Vector) error {
	if s.isFloat4 {
		return s.addEachValue(groups, args[0], s.addValue)
	}
	s.markGroups(groups)
	totals := s.totals
	if len(totals) == 1 {
		total := totals[0]
		for _, value := range args[0].Floats {
			total += value
		}
		// An overflowed total stays infinite or NaN, so one check after the loop is sufficient.
		if math.Abs(total) < maxUncheckedTotal {
			totals[0] = total
			return nil
		}
	}
	for i, value := range args[0].Floats {
		if total := totals[groups[i]] + value; math.Abs(total) < maxUncheckedTotal {
			totals[groups[i]] = total
		} else if err := s.addValue(groups[i], value); err != nil {
			return err
		}
	}
	return nil
}

func (s *floatSum) Merge(other function.Accumulator, from, into []int32) error {
	o := other.(*floatSum)
	for i, group := range from {
		if !o.seen[group] {
			continue
		}
		if total := s.totals[into[i]] + o.totals[group]; math.Abs(total) < maxUncheckedTotal && !s.isFloat4 {
			s.totals[into[i]] = total
		} else if err := s.addValue(into[i], o.totals[group]); err != nil {
			return err
		}
		s.markGroup(into[i])
	}
	return nil
}

type intervalSum struct{ sumState[types.Int128] }

func (s *intervalSum) addValue(group int32, value types.Int128) error {
	total, err := s.totals[group].UnpackInterval().Add(value.UnpackInterval())
	s.totals[group] = types.PackInterval(total)
	return err
}

func (s *intervalSum) Add(groups []int32, args []*vector.Vector) error {
	return s.addEachValue(groups, args[0], s.addValue)
}

func (s *intervalSum) Merge(other function.Accumulator, from, into []int32) error {
	o := other.(*intervalSum)
	for i, group := range from {
		if !o.seen[group] {
			continue
		}
		if err := s.addValue(into[i], o.totals[group]); err != nil {
			return err
		}
		s.markGroup(into[i])
	}
	return nil
}

package inverted

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/coppicedb/coppice/sql/memory"
)

// Candidates is an unevaluated set of positions of one extent: the union of some posting lists and some intersections.
// They may be from different indexes. The zero value is empty. A value must not be used after it has been combined
// into another.
type Candidates struct {
	isUnrestricted bool
	// count is the number of postings that an evaluation reads first, and so an upper bound of the size of the set.
	count int
	lists []postingList
	// Each intersection has at least two operands, and the first has the lowest count.
	intersections [][]Candidates
}

// AllRows returns the set that excludes no row. It cannot be collected.
func AllRows() Candidates { return Candidates{isUnrestricted: true, count: math.MaxInt} }

// NewCandidates returns the set of the ascending positions.
func NewCandidates(positions []uint32) (c Candidates) {
	if len(positions) > 0 {
		r := allocateRun(int(positions[0]), int(positions[len(positions)-1])+1, 1, 0)
		r.addTerm(0, positions)
		c.addList(r.getList(0))
	}
	return c
}

// Count returns an upper bound of the number of positions, or math.MaxInt if c excludes no row.
func (c *Candidates) Count() int { return c.count }

func (c *Candidates) addList(list postingList) {
	c.lists = append(c.lists, list)
	c.count += list.countPositions()
}

// Union adds the positions of other to c.
func (c *Candidates) Union(other Candidates) {
	switch {
	case c.count == 0 || other.isUnrestricted:
		*c = other
	case !c.isUnrestricted:
		c.count += other.count
		c.lists = append(c.lists, other.lists...)
		c.intersections = append(c.intersections, other.intersections...)
	}
}

// Intersect removes the positions that are not in other from c.
func (c *Candidates) Intersect(other Candidates) {
	switch {
	case c.isUnrestricted || other.count == 0:
		*c = other
	case !other.isUnrestricted && c.count > 0:
		operands := c.listOperands()
		otherIndex := len(operands)
		operands = append(operands, other.listOperands()...)
		if other.count < c.count {
			operands[0], operands[otherIndex] = operands[otherIndex], operands[0]
		}
		*c = Candidates{count: operands[0].count, intersections: [][]Candidates{operands}}
	}
}

// listOperands returns sets whose intersection is c. The first has the lowest count.
func (c *Candidates) listOperands() []Candidates {
	if len(c.lists) == 0 && len(c.intersections) == 1 {
		return c.intersections[0]
	}
	return []Candidates{*c}
}

// Collector evaluates Candidates.
type Collector struct {
	Ctx    context.Context
	Budget *memory.Budget
	// Sort sorts positions in ascending order.
	Sort func(positions []int64) error
	// marks has a flag for each position that is being filtered.
	marks []bool
}

// AppendPositions appends the distinct positions of set, in ascending order, to dst, which belongs to c.Budget. It may
// include some more: of an intersection within a union within an intersection, it tests one operand only.
func (c *Collector) AppendPositions(dst []int64, set *Candidates) ([]int64, error) {
	start := len(dst)
	dst, err := memory.GrowSlice(c.Budget, dst, start+set.count)
	if err != nil {
		return nil, err
	}
	for _, list := range set.lists {
		dst = appendPositions(dst, list)
	}
	for _, operands := range set.intersections {
		if dst, err = c.appendIntersection(dst, operands); err != nil {
			return nil, err
		}
	}
	if !slices.IsSorted(dst[start:]) {
		err = c.Sort(dst[start:])
	}
	return dst[:start+len(slices.Compact(dst[start:]))], err
}

// appendIntersection appends the positions of the smallest operand that are in the others too.
func (c *Collector) appendIntersection(dst []int64, operands []Candidates) ([]int64, error) {
	start := len(dst)
	dst, err := c.AppendPositions(dst, &operands[0])
	if err != nil {
		return nil, err
	}
	if c.marks, err = memory.ExtendSlice(c.Budget, c.marks, len(dst)-start); err != nil {
		return nil, err
	}
	slices.SortFunc(operands[1:], func(a, b Candidates) int { return cmp.Compare(a.count, b.count) })
	for i := 1; i < len(operands) && len(dst) > start; i++ {
		if c.Ctx.Err() != nil {
			return nil, context.Cause(c.Ctx)
		}
		positions := dst[start:]
		clear(c.marks[:len(positions)])
		operands[i].markMembers(positions, c.marks)
		dst = dst[:start]
		for j, position := range positions {
			if c.marks[j] {
				dst = append(dst, position)
			}
		}
	}
	return dst, nil
}

// markMembers sets marks[i] for each of the ascending positions that may be in c.
func (c *Candidates) markMembers(positions []int64, marks []bool) {
	for _, list := range c.lists {
		list.markMembers(positions, marks)
	}
	for _, operands := range c.intersections {
		operands[0].markMembers(positions, marks)
	}
}

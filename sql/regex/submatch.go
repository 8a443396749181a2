package regex

import (
	"context"
	"slices"

	"github.com/coppicedb/coppice/sql/ctype"
)

// submatchResolver assigns capture group spans within a match as PostgreSQL does: top-down and left to right, each
// subexpression takes its longest (or shortest) match for which the remainder still matches.
type submatchResolver struct {
	ctx         context.Context
	locale      ctype.Locale
	lookarounds lookarounds
	subject     string
	spans       []int
	// choicePoints is the backtracking stack. ends is the stack of their untried end offsets.
	choicePoints []choicePoint
	ends         []offsetRange
	// failureMemo memoizes the (child index, start offset) pairs from which no match exists. It is allocated after
	// memoizationThreshold failures.
	failureMemo  map[[2]int]bool
	failureCount int
}

// choicePoint is the start offset of a subexpression. Its candidate ends are ends[firstEnd:], with the preferred one
// last.
type choicePoint struct{ start, firstEnd int }

const (
	memoizationThreshold = 64
	// maxChoices bounds the memory for resolving one match.
	maxChoices = 1 << 22
)

// resolveNode sets the spans of the groups in n. n must match subject[lo:hi].
func (r *submatchResolver) resolveNode(n *node, lo, hi int) error {
	switch n.kind {
	case capture:
		r.spans[2*n.group], r.spans[2*n.group+1] = lo, hi
		return r.resolveNode(&n.children[0], lo, hi)
	case alternation:
		return r.resolveAlternation(n.children, lo, hi)
	case sequence:
		return r.resolveSequence(n, lo, hi)
	case repetition:
		return r.resolveRepetition(n, lo, hi)
	}
	return nil
}

func (r *submatchResolver) matchNode(n *node, lo, hi int, ends *[]offsetRange) (end int, err error) {
	if n.dfa == nil {
		if n.dfa, _, err = compileDFA(n.source, r.locale, r.lookarounds); err != nil {
			return -1, err
		}
	}
	return n.dfa.findMatchEnd(r.ctx, r.subject, lo, hi, searchOptions{ends: ends})
}

func (r *submatchResolver) resolveAlternation(nodes []node, lo, hi int) error {
	for i := range nodes {
		if end, err := r.matchNode(&nodes[i], lo, hi, nil); err != nil {
			return err
		} else if end == hi {
			return r.resolveNode(&nodes[i], lo, hi)
		}
	}
	return nil
}

func (r *submatchResolver) resolveSequence(n *node, lo, hi int) error {
	base := len(r.choicePoints)
	err := r.findBoundaries(n, lo, hi)
	for i := len(n.children) - 1; i >= 0 && err == nil; i-- {
		start := r.choicePoints[base+i].start
		if n.children[i].kind != plain {
			err = r.resolveNode(&n.children[i], start, hi)
		}
		hi = start
	}
	r.choicePoints = r.choicePoints[:base]
	return err
}

func (r *submatchResolver) resolveRepetition(n *node, lo, hi int) error {
	operand, base := &n.children[0], len(r.choicePoints)
	switch {
	case lo == hi && operand.preference == shortest:
		return nil
	case lo == hi:
		return r.resolveAlternation(n.children, lo, hi)
	}
	if err := r.findBoundaries(n, lo, hi); err != nil {
		return err
	}
	lo = r.choicePoints[len(r.choicePoints)-1].start
	r.choicePoints = r.choicePoints[:base]
	return r.resolveNode(operand, lo, hi)
}

// findBoundaries pushes a choicePoint for each child of a sequence, or each iteration of a repetition, by backtracking
// over subject[lo:hi].
func (r *submatchResolver) findBoundaries(n *node, lo, hi int) error {
	base, firstEnd := len(r.choicePoints), len(r.ends)
	r.failureMemo, r.failureCount = nil, 0
	for start, childIndex := lo, 0; ; childIndex = len(r.choicePoints) - base {
		switch {
		case n.kind == repetition && start == hi, n.kind == sequence && childIndex == len(n.children) && start == hi:
			r.ends = r.ends[:firstEnd]
			return nil
		case n.kind == sequence && childIndex == len(n.children)-1 && len(r.ends) == firstEnd:
			// No untried candidate remains, so the last child must match the remainder.
			r.choicePoints = append(r.choicePoints, choicePoint{start, firstEnd})
			return nil
		case n.kind == sequence && childIndex == len(n.children):
		case n.kind == repetition && childIndex > 0 &&
			(childIndex == n.maxCount || start == r.choicePoints[len(r.choicePoints)-1].start):
		case r.failureMemo == nil || !r.failureMemo[n.makeMemoKey(childIndex, start)]:
			if err := r.pushChoicePoint(n.getChild(childIndex), start, hi); err != nil {
				return err
			}
		}
		for len(r.choicePoints) > base && len(r.ends) == r.choicePoints[len(r.choicePoints)-1].firstEnd {
			r.popChoicePoint(n, len(r.choicePoints)-1-base)
		}
		if len(r.choicePoints) == base {
			return errTooComplex // unreachable if the concatenated children match the same strings as n
		}
		start = r.popCandidateEnd(n.getChild(len(r.choicePoints) - 1 - base))
	}
}

func (n *node) getChild(i int) *node { return &n.children[min(i, len(n.children)-1)] }

// makeMemoKey returns the failureMemo key for matching the children from childIndex onward at start.
func (n *node) makeMemoKey(childIndex, start int) [2]int {
	if n.kind == repetition && n.maxCount == unbounded {
		childIndex = 0
	}
	return [2]int{childIndex, start}
}

// pushChoicePoint pushes a choicePoint for child at start, with all its match ends up to hi.
func (r *submatchResolver) pushChoicePoint(child *node, start, hi int) error {
	first := len(r.ends)
	if len(r.choicePoints)+first > maxChoices {
		return errTooComplex
	}
	r.choicePoints = append(r.choicePoints, choicePoint{start, first})
	_, err := r.matchNode(child, start, hi, &r.ends)
	if child.preference == shortest {
		slices.Reverse(r.ends[first:])
	}
	return err
}

// popChoicePoint pops a choicePoint whose candidate ends are exhausted, and memoizes the failure.
func (r *submatchResolver) popChoicePoint(n *node, childIndex int) {
	last := len(r.choicePoints) - 1
	if r.failureCount++; r.failureCount == memoizationThreshold {
		r.failureMemo = map[[2]int]bool{}
	}
	if r.failureMemo != nil && len(r.failureMemo) < maxChoices {
		r.failureMemo[n.makeMemoKey(childIndex, r.choicePoints[last].start)] = true
	}
	r.choicePoints = r.choicePoints[:last]
}

func (r *submatchResolver) popCandidateEnd(child *node) (end int) {
	ends := &r.ends[len(r.ends)-1]
	if child.preference == shortest {
		end = ends.first
		ends.first++
	} else {
		end = ends.last
		ends.last--
	}
	if ends.first > ends.last {
		r.ends = r.ends[:len(r.ends)-1]
	}
	return end
}

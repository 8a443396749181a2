package cost

import (
	"math"
	"slices"

	"github.com/coppicedb/coppice/plan"
)

// Key holds the statistics of one equality between the inputs of a join.
type Key struct {
	// Left and Right describe the operands.
	Left, Right KeySide
	// IsText is set if the values have a non-integer layout, such as strings.
	IsText bool
}

// KeySide describes the values of one operand of a Key.
type KeySide struct {
	// DistinctCount is the number of distinct values before filtering, and FilteredDistinctCount an upper bound on that
	// after the source's filter.
	DistinctCount, FilteredDistinctCount float64
	// Span is as in plan.ColumnStats.
	Span float64
	// Sources are the nodes that have a column with these values.
	Sources []Source
	Sorted  bool
}

// Source is a node that defines columns, with its row count before any filter.
type Source struct {
	Node plan.Node
	Rows float64
}

// DescribeKeySide describes an expression as one side of a key.
func (e *Estimator) DescribeKeySide(x plan.Expr) KeySide {
	side := KeySide{DistinctCount: e.EstimateExprDistinct(x)}
	side.FilteredDistinctCount = side.DistinctCount
	if col, ok := x.(*plan.Col); ok && e.sources[col.ID] != nil {
		source := Source{e.sources[col.ID], e.nodes[e.sources[col.ID]].Rows}
		side.Sorted, side.FilteredDistinctCount = e.IsSorted(col.ID), min(side.DistinctCount, source.Rows)
		if scan, ok := source.Node.(*plan.Scan); ok {
			source.Rows = e.statistics.EstimateRowCount(scan.Table)
			if attr, stored := scan.FindAttr(col.ID); stored {
				side.Span = e.statistics.GetColumnStats(scan.Table, attr).Span
			}
		}
		side.Sources = []Source{source}
	}
	return side
}

// DescribeKey describes a join's key.
func (e *Estimator) DescribeKey(key plan.JoinKey) Key {
	return Key{e.DescribeKeySide(key.Left), e.DescribeKeySide(key.Right), IsText(key.Left)}
}

// EstimateDistinct returns the key's number of distinct values, the reciprocal of its join selectivity.
//
// If one side has many more values than the other, as a calendar table does, its filter is assumed to select within the
// other side's value range. Otherwise the filter would be estimated to remove nearly all rows of the other side.
func (k Key) EstimateDistinct() float64 {
	smaller, larger := k.Left, k.Right
	if smaller.DistinctCount > larger.DistinctCount {
		smaller, larger = larger, smaller
	}
	if larger.DistinctCount > 4*smaller.DistinctCount && smaller.DistinctCount > minDistinctForRangeScaling {
		inRange := 0.0
		if smaller.Span < larger.Span {
			inRange = larger.DistinctCount * smaller.Span / larger.Span
		}
		return max(smaller.DistinctCount, inRange, larger.FilteredDistinctCount)
	}
	return larger.DistinctCount
}

// minDistinctForRangeScaling is the number of distinct values that the smaller side must exceed for that assumption to
// apply.
const minDistinctForRangeScaling = 100

// EstimateKeyCombinations returns the estimated number of distinct combinations of keys.
func EstimateKeyCombinations(keys []Key) float64 {
	product, largest := 1.0, 1.0
	for _, key := range keys {
		product, largest = product*key.EstimateDistinct(), max(largest, key.EstimateDistinct())
	}
	if len(keys) < 2 {
		return product
	}
	// Keys that come from one table on each side are treated as a composite key of the smaller table.
	left, right := boundCombinations(keys, func(k Key) KeySide { return k.Left }),
		boundCombinations(keys, func(k Key) KeySide { return k.Right })
	if left < product && right < product {
		return max(min(left, right), largest)
	}
	return product
}

// boundCombinations returns an upper bound on the combinations of keys on one side: a source has at most as many as it
// has rows.
func boundCombinations(keys []Key, side func(Key) KeySide) float64 {
	best := math.Inf(1)
	for _, key := range keys {
		for _, source := range side(key).Sources {
			others, shared := 1.0, 0
			for _, other := range keys {
				if slices.Contains(side(other).Sources, source) {
					shared++
				} else {
					others *= other.EstimateDistinct()
				}
			}
			if shared > 1 {
				best = min(best, others*source.Rows)
			}
		}
	}
	return best
}

// EstimateJoinRows returns the row count of a join of left and right rows. selectivity is the fraction of the pairs
// with equal keys that satisfy the residual conditions.
func EstimateJoinRows(kind plan.JoinKind, left, right, combinations, selectivity float64) float64 {
	pairs := left * right / combinations * selectivity
	matchedLeft, matchedRight := min(left, pairs), min(right, pairs)
	var rows float64
	switch kind {
	case plan.Inner:
		rows = pairs
	case plan.Left:
		rows = max(pairs, left)
	case plan.Right:
		rows = max(pairs, right)
	case plan.Full:
		rows = pairs + left - matchedLeft + right - matchedRight
	case plan.Semi:
		rows = matchedLeft
	case plan.RightSemi:
		rows = matchedRight
	case plan.Anti:
		rows = max(left-matchedLeft, left*defaultSelectivity)
	case plan.RightAnti:
		rows = max(right-matchedRight, right*defaultSelectivity)
	default:
		rows = left
	}
	return min(max(rows, 1), maxRows)
}

func (e *Estimator) estimateJoin(n *plan.Join) Estimate {
	left, right := e.EstimateNode(n.Left), e.EstimateNode(n.Right)
	joinKeys, residuals := plan.SplitKeys(n.On, plan.DeriveOutputs(n.Right))
	keys := make([]Key, len(joinKeys))
	for i, key := range joinKeys {
		keys[i] = e.DescribeKey(key)
	}
	j := Join{Kind: n.Kind, Left: left, Right: right, Keys: keys, ResidualCount: len(residuals)}
	j.Rows = EstimateJoinRows(n.Kind, left.Rows, right.Rows, EstimateKeyCombinations(keys),
		e.EstimateSelectivity(residuals))
	return j.EstimateHashJoin(1)
}

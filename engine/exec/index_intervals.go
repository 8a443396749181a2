package exec

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/engine/storage/btree"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/types"
)

// describeIndexKey returns the encoding of the key with the ordinal key.
func describeIndexKey(definition *plan.IndexDefinition, key int) keys.Column {
	order := definition.GetKeyOrder(key)
	return keys.Column{Type: definition.Keys[key].Type(), Descending: order.Descending, NullsFirst: order.NullsFirst}
}

// evalIntervals returns the disjoint key intervals of r, in the order of its scan. ok is false if the index cannot be
// used with the current parameters. That includes an error, which the sequential scan raises if a row reaches it.
func (ex *executor) evalIntervals(r *plan.IndexRange) (intervals []btree.Interval, ok bool) {
	if !ex.isRangeUsable(r) {
		return nil, false
	}
	for _, conditions := range r.Alternatives {
		if intervals, ok = ex.appendIntervals(intervals, r, conditions); !ok {
			return nil, false
		}
	}
	if !r.SwapsNulls {
		intervals = mergeIntervals(intervals)
	}
	if r.IsBackward {
		slices.Reverse(intervals)
	}
	return intervals, true
}

// isRangeUsable reports whether the predicate of the index of r holds with the current parameters.
func (ex *executor) isRangeUsable(r *plan.IndexRange) bool {
	if r.UsableIf == nil {
		return true
	}
	value, err := expr.EvalConstant(&ex.exprEnv, r.UsableIf)
	return err == nil && value == types.NewBoolValue(true)
}

// appendIntervals appends the intervals of conditions, one of the alternatives of r.
func (ex *executor) appendIntervals(
	intervals []btree.Interval, r *plan.IndexRange, conditions []plan.KeyCondition,
) (_ []btree.Interval, ok bool) {
	prefixes, key := []string{""}, 0
	for ; key < len(conditions) && conditions[key].Test.IsEquality(); key++ {
		if prefixes, ok = ex.extendPrefixes(prefixes, describeIndexKey(r.Definition, key), conditions[key]); !ok {
			return nil, false
		}
	}
	if r.SwapsNulls && len(prefixes) > 0 {
		column := describeIndexKey(r.Definition, key)
		first, second := newPrefixInterval(prefixes[0]+keys.NotNullMarker),
			newPrefixInterval(string(column.AppendValueKey([]byte(prefixes[0]), types.Null)))
		if !column.NullsFirst {
			first, second = second, first
		}
		return append(intervals, first, second), true
	}
	bounds := newPrefixInterval(keys.NotNullMarker)
	for _, condition := range conditions[key:] {
		var value types.Value
		if condition.Test != plan.KeyNotNull {
			var err error
			if value, err = expr.EvalConstant(&ex.exprEnv, condition.Values.Exprs[0]); err != nil {
				return nil, false
			} else if value.Null {
				return intervals, true
			}
		}
		bounds = applyBound(bounds, describeIndexKey(r.Definition, key), condition, value)
	}
	for _, prefix := range prefixes {
		if key == len(conditions) {
			intervals = append(intervals, newPrefixInterval(prefix))
		} else if bounds.Lo < bounds.Hi {
			intervals = append(intervals, btree.Interval{Lo: prefix + bounds.Lo, Hi: prefix + bounds.Hi})
		}
	}
	return intervals, true
}

// extendPrefixes returns each of prefixes followed by each key that satisfies the equality condition.
func (ex *executor) extendPrefixes(
	prefixes []string, column keys.Column, condition plan.KeyCondition,
) (extended []string, ok bool) {
	values, ok := ex.evalValues(condition.Values)
	if !ok || len(values) > 1 && len(prefixes)*len(values) > ex.thresholds.MaxIndexIntervals {
		return nil, false
	}
	for _, prefix := range prefixes {
		for _, value := range values {
			if !value.Null || condition.Test == plan.KeyNotDistinct {
				extended = append(extended, string(column.AppendValueKey([]byte(prefix), value)))
			}
		}
	}
	return extended, true
}

// applyBound returns the part of bounds, an interval of the keys of column, that passes condition for value.
func applyBound(
	bounds btree.Interval, column keys.Column, condition plan.KeyCondition, value types.Value,
) btree.Interval {
	test := condition.Test
	if test == plan.KeyLessOrEqual {
		value.Int = min(value.Int, math.MaxInt64-condition.Tolerance) + condition.Tolerance
	} else {
		value.Int = max(value.Int, math.MinInt64+condition.Tolerance) - condition.Tolerance
	}
	var matches btree.Interval
	switch test {
	case plan.KeyNotNull:
		return bounds
	case plan.KeyHasPatternPrefix:
		matches = newPrefixInterval(string(column.AppendPrefixKey(nil, extractPatternPrefix(value.Str))))
	case plan.KeyHasPrefix:
		matches = newPrefixInterval(string(column.AppendPrefixKey(nil, value.Str)))
	default:
		equal := newPrefixInterval(string(column.AppendValueKey(nil, value)))
		if test == plan.KeyLess || test == plan.KeyGreater {
			equal.Lo, equal.Hi = equal.Hi, equal.Lo
		}
		if matches = bounds; (test == plan.KeyLess || test == plan.KeyLessOrEqual) == column.Descending {
			matches.Lo = equal.Lo
		} else {
			matches.Hi = equal.Hi
		}
	}
	return btree.Interval{Lo: max(bounds.Lo, matches.Lo), Hi: min(bounds.Hi, matches.Hi)}
}

// extractPatternPrefix returns the bytes with which every match of a LIKE pattern starts.
func extractPatternPrefix(pattern string) string {
	var prefix strings.Builder
	for i := 0; i < len(pattern) && pattern[i] != '%' && pattern[i] != '_'; i++ {
		if pattern[i] == '\\' {
			if i++; i == len(pattern) {
				break
			}
		}
		prefix.WriteByte(pattern[i])
	}
	return prefix.String()
}

// newPrefixInterval returns the interval of the keys that start with prefix. A key starts with a marker below 0xFF.
func newPrefixInterval(prefix string) btree.Interval {
	end := len(prefix)
	for end > 0 && prefix[end-1] == 0xFF {
		end--
	}
	if end == 0 {
		return btree.Interval{Hi: "\xff"}
	}
	return btree.Interval{Lo: prefix, Hi: prefix[:end-1] + string([]byte{prefix[end-1] + 1})}
}

// mergeIntervals sorts intervals, and combines those that overlap or are adjacent.
func mergeIntervals(intervals []btree.Interval) []btree.Interval {
	slices.SortFunc(intervals, func(a, b btree.Interval) int { return cmp.Compare(a.Lo, b.Lo) })
	merged := intervals[:0]
	for _, interval := range intervals {
		if last := len(merged) - 1; last >= 0 && interval.Lo <= merged[last].Hi {
			merged[last].Hi = max(merged[last].Hi, interval.Hi)
		} else {
			merged = append(merged, interval)
		}
	}
	return merged
}

package statistics

import (
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// hypotheticalRankState counts the rows of a group that sort before or equal to the hypothetical row.
type hypotheticalRankState struct {
	rowCount, precedingCount, peerCount, distinctPrecedingCount int64
	// lastKey is the sort key of the most recent row that sorted before the hypothetical row.
	lastKey []types.Value
}

func init() {
	registerHypothetical("rank", types.Int8, func(s *hypotheticalRankState) types.Value {
		return types.NewIntValue(s.precedingCount + 1)
	})
	registerHypothetical("dense_rank", types.Int8, func(s *hypotheticalRankState) types.Value {
		return types.NewIntValue(s.distinctPrecedingCount + 1)
	})
	registerHypothetical("percent_rank", types.Float8, func(s *hypotheticalRankState) types.Value {
		return types.NewFloatValue(float64(s.precedingCount) / float64(max(s.rowCount, 1)))
	})
	registerHypothetical("cume_dist", types.Float8, func(s *hypotheticalRankState) types.Value {
		return types.NewFloatValue(float64(s.precedingCount+s.peerCount+1) / float64(s.rowCount+1))
	})
}

func registerHypothetical(name string, t types.T, result func(*hypotheticalRankState) types.Value) {
	fold := function.Fold[hypotheticalRankState]{
		Add:      addHypotheticalRows,
		Merge:    newOrderedSetMerge(func(s *hypotheticalRankState) bool { return s.rowCount == 0 }),
		Finalize: func(_ *function.Call, s *hypotheticalRankState) (types.Value, error) { return result(s), nil },
	}
	signature := function.NewSignature(name, t, types.Any).WithVariadic()
	function.Register(&function.Aggregate{
		Signature: signature, OrderSensitive: true, WithinGroup: true, New: fold.NewAccumulator,
	})
}

func addHypotheticalRows(
	call *function.Call, states []hypotheticalRankState, groups []int32, args []*vector.Vector,
) (addedBytes int, err error) {
	const valueSize = 56
	if len(args)%2 == 0 {
		return 0, pgerr.NewInternal("a hypothetical-set aggregate was called without its sort flags")
	}
	n := len(args) / 2
	directArgs, keys, keyTypes := args[1:1+n], args[1+n:], call.Args[1+n:]
	for row, group := range groups {
		s, order := &states[group], 0
		for i := 0; i < n && order == 0; i++ {
			order = compareKey(keyTypes[i], function.SortFlags(args[0].Strs[row][i]), keys[i].GetValue(row),
				directArgs[i].GetValue(row))
		}
		s.rowCount++
		s.peerCount += types.BoolToInt(order == 0)
		if order >= 0 {
			continue
		}
		changed := s.lastKey == nil
		if changed {
			s.lastKey = make([]types.Value, n)
			addedBytes += n * valueSize
		}
		for i, key := range keys {
			v := key.GetValue(row)
			changed = changed || compareKey(keyTypes[i], function.Ascending, v, s.lastKey[i]) != 0
			s.lastKey[i] = v
		}
		s.precedingCount++
		s.distinctPrecedingCount += types.BoolToInt(changed)
	}
	return addedBytes, nil
}

func compareKey(t types.T, flags function.SortFlags, a, b types.Value) int {
	order, reverse := int(types.BoolToInt(a.Null)-types.BoolToInt(b.Null)), flags&function.NullsFirst != 0
	if !a.Null && !b.Null {
		order, reverse = t.Compare(a, b), flags&function.Descending != 0
	}
	if reverse {
		return -order
	}
	return order
}

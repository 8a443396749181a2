package statistics

import (
	"strings"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	fn := newOrderedSetAggregate(function.NewSignature("mode", types.AnyElement, types.AnyElement),
		sortedModeFold.NewAccumulator)
	countedSignature := function.NewSignature("mode", types.AnyElement, types.AnyElement, types.Int8)
	fn.CountedVariant = &function.Aggregate{
		Signature: countedSignature, Strict: true, New: countedModeFold.NewAccumulator,
	}
	function.Register(fn)
}

// sortedModeState tracks the current and the longest run of equal values in a sorted group.
type sortedModeState struct {
	current, best      types.Value
	length, bestLength int64
}

var sortedModeFold = function.Fold[sortedModeState]{
	Add: func(call *function.Call, states []sortedModeState, groups []int32, args []*vector.Vector) (int, error) {
		for i, group := range groups {
			r, v := &states[group], args[0].GetValue(i)
			if r.length == 0 || v != r.current && call.Args[0].Compare(v, r.current) != 0 {
				r.current, r.length = v, 0
			}
			r.length++
			if r.length > r.bestLength {
				r.best, r.bestLength = r.current, r.length
			}
		}
		return 0, nil
	},
	Merge: newOrderedSetMerge(func(r *sortedModeState) bool { return r.length == 0 }),
	Finalize: func(_ *function.Call, r *sortedModeState) (types.Value, error) {
		if r.length == 0 {
			return types.Null, nil
		}
		return r.best, nil
	},
}

// modeState holds the most frequent value seen. A tie is resolved to the smallest value.
type modeState struct {
	value types.Value
	count int64
}

// updateMode replaces f with candidate if that is more frequent, or equally frequent and smaller. It returns the change
// in retained bytes.
func (f *modeState) updateMode(t types.T, candidate modeState) (addedBytes int) {
	if candidate.count > f.count ||
		candidate.count == f.count && f.count > 0 && t.Compare(candidate.value, f.value) < 0 {
		addedBytes = len(candidate.value.Str) - len(f.value.Str)
		*f = candidate
		f.value.Str = strings.Clone(f.value.Str)
	}
	return addedBytes
}

var countedModeFold = function.Fold[modeState]{
	Add: func(call *function.Call, states []modeState, groups []int32, args []*vector.Vector) (addedBytes int, _ error) {
		for i, group := range groups {
			if count := args[1].Ints[i]; count >= states[group].count {
				addedBytes += states[group].updateMode(call.Args[0], modeState{args[0].GetValue(i), count})
			}
		}
		return addedBytes, nil
	},
	Merge: func(call *function.Call, into, from *modeState) (int, error) {
		return into.updateMode(call.Args[0], *from), nil
	},
	Finalize: func(_ *function.Call, f *modeState) (types.Value, error) {
		if f.count == 0 {
			return types.Null, nil
		}
		return f.value, nil
	},
}

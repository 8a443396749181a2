package statistics

import (
	"math"
	"math/bits"
	"slices"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// percentileState holds the unsorted integers or floats of a group as order-preserving int64 keys.
type percentileState struct {
	keys      []int64
	fractions types.Value
}

// flipFloatOrderBits maps the bits of a float to an order-preserving int64. It is its own inverse.
func flipFloatOrderBits(bits int64) int64 { return bits ^ int64(uint64(bits>>63)>>1) }

func (p percentileFunc) newQuickselectFold() function.Fold[percentileState] {
	return function.Fold[percentileState]{
		Add: addPercentileKeys,
		Merge: func(_ *function.Call, into, from *percentileState) (int, error) {
			oldCapacity := cap(into.keys)
			if len(from.keys) > 0 {
				into.keys, into.fractions = append(into.keys, from.keys...), from.fractions
			}
			return 8 * (cap(into.keys) - oldCapacity), nil
		},
		Finalize: func(call *function.Call, s *percentileState) (types.Value, error) {
			if len(s.keys) == 0 {
				return types.Null, nil
			}
			return p.evalFractions(call,
				&quickselector{keys: s.keys, isFloat: call.Args[1].Layout == types.LayoutFloat}, s.fractions)
		},
	}
}

func addPercentileKeys(
	_ *function.Call, states []percentileState, groups []int32, args []*vector.Vector,
) (addedBytes int, _ error) {
	v := args[1]
	for i, group := range groups {
		p := &states[group]
		if oldCapacity := len(p.keys); oldCapacity == cap(p.keys) {
			p.keys = append(make([]int64, 0, max(2*oldCapacity, 4)), p.keys...)
			p.fractions = args[0].GetValue(i)
			addedBytes += 8 * (cap(p.keys) - oldCapacity)
		}
		p.keys = p.keys[:len(p.keys)+1]
		switch last := &p.keys[len(p.keys)-1]; {
		case v.Encoding != vector.Float:
			*last = v.Ints[i]
		case math.IsNaN(v.Floats[i]): // NaN sorts last regardless of its sign bit
			*last = math.MaxInt64
		default:
			*last = flipFloatOrderBits(int64(math.Float64bits(v.Floats[i])))
		}
	}
	return addedBytes, nil
}

// quickselector finds values by rank with quickselect instead of a full sort. It reorders keys.
type quickselector struct {
	keys    []int64
	isFloat bool
	// Every key in keys[:split] is <= every key in keys[split:].
	split int
}

func (s *quickselector) Len() int { return len(s.keys) }

func (s *quickselector) GetValue(rank int) types.Value {
	if rank < s.split {
		selectNth(s.keys[:s.split], rank)
	} else {
		selectNth(s.keys[s.split:], rank-s.split)
	}
	s.split = rank + 1
	if !s.isFloat {
		return types.NewIntValue(s.keys[rank])
	}
	return types.NewFloatValue(math.Float64frombits(uint64(flipFloatOrderBits(s.keys[rank]))))
}

// selectNth partitions keys so that keys[rank] is in its sorted position, with no greater key before it and no smaller
// key after it.
func selectNth(keys []int64, rank int) {
	// The limit on rounds bounds the worst case of repeated unbalanced partitions.
	for rounds := 2 * bits.Len(uint(len(keys))); len(keys) > 2*pivotSampleSize && rounds > 0; rounds-- {
		pivot := choosePivot(keys, rank)
		lessCount := partitionKeys(keys, pivot)
		if lessCount == 0 {
			if pivot == math.MaxInt64 {
				return
			}
			if lessCount = partitionKeys(keys, pivot+1); rank < lessCount {
				return
			}
		}
		if rank < lessCount {
			keys = keys[:lessCount]
		} else {
			keys, rank = keys[lessCount:], rank-lessCount
		}
	}
	slices.Sort(keys)
}

const pivotSampleSize = 31

// choosePivot samples keys for a pivot slightly closer to the median than rank, so that rank is likely to be in the
// smaller partition.
func choosePivot(keys []int64, rank int) int64 {
	var sample [pivotSampleSize]int64
	for i := range sample {
		sample[i] = keys[i*(len(keys)/len(sample))]
	}
	slices.Sort(sample[:])
	return sample[2+rank*(len(sample)-4)/len(keys)]
}

// partitionKeys moves the keys less than pivot to the front and returns their count. The loop is branch-free.
func partitionKeys(keys []int64, pivot int64) (lessCount int) {
	for i, key := range keys {
		keys[i], keys[lessCount] = keys[lessCount], key
		lessCount += int(kernel.BoolToBit(key < pivot))
	}
	return lessCount
}

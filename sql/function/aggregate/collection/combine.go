package collection

import (
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	for _, t := range []types.T{types.Int4, types.Int8, types.Int2} {
		registerCombinable("bit_and", t, newBitFold(-1, false).NewAccumulator).IgnoresDuplicates = true
		registerCombinable("bit_or", t, newBitFold(0, false).NewAccumulator).IgnoresDuplicates = true
		registerCombinable("bit_xor", t, newBitFold(0, true).NewAccumulator)
	}
	registerCombinable("bool_and", types.Bool, newBitFold(1, false).NewAccumulator).IgnoresDuplicates = true
	registerCombinable("every", types.Bool, newBitFold(1, false).NewAccumulator).IgnoresDuplicates = true
	registerCombinable("bool_or", types.Bool, newBitFold(0, false).NewAccumulator).IgnoresDuplicates = true
	registerCombinable("any_value", types.AnyElement, anyValue.NewAccumulator).IgnoresDuplicates = true
}

// registerCombinable registers an aggregate that is also the Combine function for its partial results.
func registerCombinable(name string, t types.T, create func(*function.Call) function.Accumulator) *function.Aggregate {
	fn := &function.Aggregate{Signature: function.NewSignature(name, t, t), Strict: true, New: create}
	fn.Combine = fn
	function.Register(fn)
	return fn
}

type bitState struct {
	bits int64
	seen bool
}

// newBitFold combines values by OR, or by XOR if exclusive is set. The bits in invertMask are inverted on input and
// output, which turns OR into AND while the state of an empty group remains zero.
func newBitFold(invertMask int64, exclusive bool) function.Fold[bitState] {
	xorMask := -types.BoolToInt(exclusive)
	add := func(s *bitState, bits int64) { s.bits, s.seen = (s.bits|bits)^(s.bits&bits&xorMask), true }
	return function.Fold[bitState]{
		Add: func(_ *function.Call, states []bitState, groups []int32, args []*vector.Vector) (int, error) {
			values := args[0].Ints[:len(groups)]
			if len(states) == 1 { // a local stays in a register
				s := states[0]
				for _, value := range values {
					add(&s, value^invertMask)
				}
				states[0] = s
				return 0, nil
			}
			for i, group := range groups {
				add(&states[group], values[i]^invertMask)
			}
			return 0, nil
		},
		Merge: func(_ *function.Call, into, from *bitState) (int, error) {
			if from.seen {
				add(into, from.bits)
			}
			return 0, nil
		},
		Finalize: func(_ *function.Call, s *bitState) (types.Value, error) {
			return types.Value{Int: s.bits ^ invertMask, Null: !s.seen}, nil
		},
	}
}

type anyValueState struct {
	value types.Value
	seen  bool
}

var anyValue = function.Fold[anyValueState]{
	Add: func(_ *function.Call, states []anyValueState, groups []int32, args []*vector.Vector) (addedBytes int, err error) {
		for i, group := range groups {
			if s := &states[group]; !s.seen {
				*s = anyValueState{args[0].GetValue(i), true}
				addedBytes += len(s.value.Str)
			}
		}
		return addedBytes, nil
	},
	Merge: func(_ *function.Call, into, from *anyValueState) (int, error) {
		if into.seen {
			return 0, nil
		}
		*into = *from
		return len(from.value.Str), nil
	},
	Finalize: func(_ *function.Call, s *anyValueState) (types.Value, error) {
		if !s.seen {
			return types.Null, nil
		}
		return s.value, nil
	},
}

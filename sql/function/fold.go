package function

import (
	"unsafe"

	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Fold defines an aggregate by a state S for each group. The zero S represents an empty group. Add and Merge return the
// increase in the bytes that the states reference.
type Fold[S any] struct {
	// Add accumulates row i of args into states[groups[i]].
	Add func(call *Call, states []S, groups []int32, args []*vector.Vector) (addedBytes int, err error)
	// Merge appends the rows of from to those of into. It must neither modify from nor share mutable memory with it.
	Merge    func(call *Call, into, from *S) (addedBytes int, err error)
	Finalize func(call *Call, state *S) (types.Value, error)
}

// NewAccumulator returns an accumulator for f. It has the signature of Aggregate.New.
func (f Fold[S]) NewAccumulator(call *Call) Accumulator {
	return &foldAccumulator[S]{fold: f, call: call}
}

type foldAccumulator[S any] struct {
	fold            Fold[S]
	call            *Call
	states          []S
	referencedBytes int
}

func (f *foldAccumulator[S]) Grow(groups int) { f.states = vector.ExtendSlice(f.states, groups) }

func (f *foldAccumulator[S]) Add(groups []int32, args []*vector.Vector) error {
	addedBytes, err := f.fold.Add(f.call, f.states, groups, args)
	f.referencedBytes += addedBytes
	return err
}

func (f *foldAccumulator[S]) Merge(other Accumulator, from, into []int32) error {
	states := other.(*foldAccumulator[S]).states
	for i, group := range from {
		addedBytes, err := f.fold.Merge(f.call, &f.states[into[i]], &states[group])
		f.referencedBytes += addedBytes
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *foldAccumulator[S]) Finalize(groups []int32, out *vector.Vector) error {
	out.Reset(vector.Encoding(f.call.Result.Layout), len(groups))
	var size int64
	for i, group := range groups {
		v, err := f.fold.Finalize(f.call, &f.states[group])
		if err != nil {
			return err
		}
		out.SetValue(i, v)
		// A window operator can finalize the same large state once per row.
		size += int64(len(v.Str))
		if err := f.call.checkBatchMemory(size); err != nil {
			return err
		}
	}
	return nil
}

func (f *foldAccumulator[S]) Size() int64 {
	var state S
	return int64(cap(f.states)*int(unsafe.Sizeof(state)) + f.referencedBytes)
}

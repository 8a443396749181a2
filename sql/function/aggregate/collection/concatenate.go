// Package collection implements the aggregates that concatenate a group's values (string_agg, array_agg), select one
// (any_value) or combine them bitwise (bool_and, bit_or and others). Each is a function.Fold. Start with
// concatenate.go.
package collection

import (
	"slices"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	for _, t := range []types.T{types.Text, types.Bytea} {
		function.Register(&function.Aggregate{
			Signature: function.NewSignature("string_agg", t, t, t), OrderSensitive: true,
			New: stringAgg.NewAccumulator,
		})
	}
	function.Register(
		&function.Aggregate{
			Signature: function.NewSignature("array_agg", types.AnyArray, types.AnyNonArray), OrderSensitive: true,
			New: elementAgg.NewAccumulator,
		},
		&function.Aggregate{
			Signature: function.NewSignature("array_agg", types.AnyArray, types.AnyArray), OrderSensitive: true,
			New: arrayAgg.NewAccumulator,
		},
	)
}

var errStringTooLong = pgerr.New(pgerr.ProgramLimitExceeded,
	"the result of string_agg exceeds the maximum size (%d bytes)", types.MaxArraySize)

// stringAggState stores each value after its separator. The first separator is removed only by Finalize, because Merge
// may append this state to another.
type stringAggState struct {
	text                 []byte
	firstSeparatorLength int32
	started              bool
}

func (j *stringAggState) appendValue(separator, value string) (addedBytes int, err error) {
	const firstCapacity = 32
	oldCapacity := cap(j.text)
	size := len(j.text) + len(separator) + len(value)
	if size > types.MaxArraySize {
		return 0, errStringTooLong
	}
	if !j.started {
		j.firstSeparatorLength, j.started = int32(len(separator)), true
	}
	if size > oldCapacity {
		j.text = slices.Grow(j.text, max(size-len(j.text), oldCapacity, firstCapacity))
	}
	j.text = append(append(j.text, separator...), value...)
	return cap(j.text) - oldCapacity, nil
}

var stringAgg = function.Fold[stringAggState]{
	Add: func(call *function.Call, states []stringAggState, groups []int32, args []*vector.Vector) (total int, err error) {
		var meter function.BatchMeter
		values, separators := args[0], args[1]
		for i, group := range groups {
			if values.IsNull(i) {
				continue
			}
			separator := separators.Strs[i]
			if separators.IsNull(i) {
				separator = ""
			}
			addedBytes, err := states[group].appendValue(separator, values.Strs[i])
			if err == nil {
				err = meter.AddBytes(call, addedBytes)
			}
			total += addedBytes
			if err != nil {
				return total, err
			}
		}
		return total, nil
	},
	Merge: func(_ *function.Call, into, from *stringAggState) (int, error) {
		if !from.started {
			return 0, nil
		}
		return into.appendValue(string(from.text[:from.firstSeparatorLength]),
			string(from.text[from.firstSeparatorLength:]))
	},
	Finalize: func(_ *function.Call, j *stringAggState) (types.Value, error) {
		return types.Value{Str: string(j.text[j.firstSeparatorLength:]), Null: !j.started}, nil
	},
}

// prepareBuilder resets b to the call's element type if it is empty, and returns its capacity in bytes.
func prepareBuilder(call *function.Call, b *types.ArrayBuilder) int {
	if b.Len() == 0 {
		b.Reset(call.Result.Element())
	}
	return b.Capacity()
}

func checkSize(b *types.ArrayBuilder) error {
	if b.Size() > types.MaxArraySize {
		return types.ErrArrayTooLarge
	}
	return nil
}

func appendElements(call *function.Call, b *types.ArrayBuilder, a types.Array) (addedBytes int, err error) {
	oldCapacity := prepareBuilder(call, b)
	b.AddRange(a, 0, a.Len())
	return b.Capacity() - oldCapacity, checkSize(b)
}

var elementAgg = function.Fold[types.ArrayBuilder]{
	Add: func(call *function.Call, states []types.ArrayBuilder, groups []int32, args []*vector.Vector) (addedBytes int, err error) {
		var meter function.BatchMeter
		for i := 0; i < len(groups) && err == nil; i++ {
			b := &states[groups[i]]
			oldCapacity := prepareBuilder(call, b)
			function.AddElement(b, args[0], i)
			added := b.Capacity() - oldCapacity
			addedBytes += added
			if err = checkSize(b); err == nil {
				err = meter.AddBytes(call, added)
			}
		}
		return addedBytes, err
	},
	Merge: func(call *function.Call, into, from *types.ArrayBuilder) (int, error) {
		return appendElements(call, into, types.ReadArray(from.BuildValue().Str))
	},
	Finalize: func(_ *function.Call, b *types.ArrayBuilder) (types.Value, error) {
		if b.Len() == 0 {
			return types.Null, nil
		}
		return b.BuildValue(), nil
	},
}

// nestedArrayState accumulates arrays with equal dimensions, for a result with one more dimension.
type nestedArrayState struct {
	elements   types.ArrayBuilder
	firstArray string
}

// appendArrays appends elements, the contents of one or more arrays that have the dimensions of shapeArray.
func (s *nestedArrayState) appendArrays(call *function.Call, shapeArray, elements string) (int, error) {
	if s.firstArray == "" {
		s.firstArray = shapeArray
	}
	switch first, shape := types.ReadArray(s.firstArray), types.ReadArray(shapeArray); {
	case first.Len() == 0:
		return 0, pgerr.New(pgerr.ArraySubscriptError, "cannot accumulate empty arrays")
	case first.DimCount() == types.MaxDims:
		return 0, types.ErrTooManyDims
	case !first.HasSameDims(shape):
		return 0, pgerr.New(pgerr.ArraySubscriptError, "cannot accumulate arrays of different dimensionality")
	}
	return appendElements(call, &s.elements, types.ReadArray(elements))
}

var arrayAgg = function.Fold[nestedArrayState]{
	Add: func(call *function.Call, states []nestedArrayState, groups []int32, args []*vector.Vector) (total int, err error) {
		var meter function.BatchMeter
		for i, group := range groups {
			if args[0].IsNull(i) {
				return total, pgerr.New(pgerr.NullValueNotAllowed, "cannot accumulate null arrays")
			}
			addedBytes, err := states[group].appendArrays(call, args[0].Strs[i], args[0].Strs[i])
			if err == nil {
				err = meter.AddBytes(call, addedBytes)
			}
			total += addedBytes
			if err != nil {
				return total, err
			}
		}
		return total, nil
	},
	Merge: func(call *function.Call, into, from *nestedArrayState) (int, error) {
		if from.firstArray == "" {
			return 0, nil
		}
		return into.appendArrays(call, from.firstArray, from.elements.BuildValue().Str)
	},
	Finalize: func(_ *function.Call, s *nestedArrayState) (types.Value, error) {
		first := types.ReadArray(s.firstArray)
		if first.Len() == 0 {
			return types.Null, nil
		}
		return s.elements.BuildValue(first.AppendDims([]types.Dim{{Lower: 1,
			Len: s.elements.Len() / first.Len()}})...), nil
	},
}

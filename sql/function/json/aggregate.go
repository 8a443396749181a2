package json

import (
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func registerAggregates(t types.T) {
	for suffix, skipsNulls := range map[string]bool{"": false, "_strict": true} {
		newAccumulator := func(call *function.Call) function.Accumulator {
			return &jsonAccumulator{call: call, env: call.Env, skipsNulls: skipsNulls}
		}
		function.Register(
			&function.Aggregate{
				Signature: function.NewSignature(t.Name+"_agg"+suffix, t, types.AnyElement), OrderSensitive: true,
				New: newAccumulator,
			},
			&function.Aggregate{
				Signature:      function.NewSignature(t.Name+"_object_agg"+suffix, t, types.Any, types.Any),
				OrderSensitive: true, New: newAccumulator,
			},
		)
	}
}

// jsonAccumulator stores the JSON text of each group's array elements or, with two arguments, object members.
type jsonAccumulator struct {
	encoder
	call       *function.Call
	skipsNulls bool
	// items is nil for a group without rows.
	items [][]byte
	size  int64
	// batchMeter counts the bytes allocated by one Add or Merge call, which the executor reserves only after the call.
	batchMeter function.BatchMeter
}

func (c *jsonAccumulator) Grow(groups int) { c.items = vector.ExtendSlice(c.items, groups) }

func (c *jsonAccumulator) Add(groups []int32, args []*vector.Vector) (err error) {
	defer pgerr.RecoverAbort(&err)
	c.batchMeter = function.BatchMeter{}
	for row, group := range groups {
		items, value := c.items[group], args[len(args)-1].GetValue(row)
		switch {
		case value.Null && c.skipsNulls:
		case len(args) == 2:
			items, err = c.appendMember(appendSeparator(items, len(items)), c.call.Result, c.call.Args,
				args[0].GetValue(row), value)
		default:
			items = c.appendValue(c.appendElementSeparator(items, value.Null), c.call.Args[0], value)
		}
		if err == nil {
			err = c.storeItems(group, items)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// appendElementSeparator appends a comma to non-empty items, and also a newline if the next element is an array or
// record.
func (c *jsonAccumulator) appendElementSeparator(items []byte, isNull bool) []byte {
	if len(items) > 0 && !isNull && len(c.call.Args) == 1 && isComposite(c.call.Args[0]) {
		return append(items, ", \n "...)
	}
	return appendSeparator(items, len(items))
}

func (c *jsonAccumulator) storeItems(group int32, items []byte) error {
	if items == nil {
		items = []byte{}
	}
	addedBytes := cap(items) - cap(c.items[group])
	c.size += int64(addedBytes)
	c.items[group] = items
	if len(items) > types.MaxValueSize {
		return c.call.CheckValueSize(int64(len(items)))
	}
	return c.batchMeter.AddBytes(c.call, addedBytes)
}

func (c *jsonAccumulator) Merge(other function.Accumulator, from, into []int32) error {
	c.batchMeter = function.BatchMeter{}
	for i, group := range into {
		sourceItems, items := other.(*jsonAccumulator).items[from[i]], c.items[group]
		if sourceItems == nil {
			continue
		}
		if len(sourceItems) > 0 {
			items = append(c.appendElementSeparator(items,
				string(sourceItems[:min(len(sourceItems), len("null"))]) == "null"), sourceItems...)
		}
		if err := c.storeItems(group, items); err != nil {
			return err
		}
	}
	return nil
}

func (c *jsonAccumulator) Finalize(groups []int32, out *vector.Vector) (err error) {
	defer pgerr.RecoverAbort(&err)
	opening, closing := "[", "]"
	if len(c.call.Args) == 2 {
		opening, closing = "{ ", " }"
	}
	var f resultConverter
	call := function.Call{Context: c.call.Context, Rows: len(groups)}
	return function.BuildRows(&call, out, func(dst []byte, row int) ([]byte, error) {
		items := c.items[groups[row]]
		if items == nil {
			out.SetNull(row)
			return dst, nil
		}
		return f.convertResult(c.call, append(append(append(dst, opening...), items...), closing...))
	})
}

func (c *jsonAccumulator) Size() int64 {
	const sliceHeaderSize = 24
	return c.size + int64(sliceHeaderSize*cap(c.items))
}

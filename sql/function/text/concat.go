package text

import (
	"slices"
	"strconv"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	text := types.Text
	registerConcatenation("||", text)
	registerConcatenation("textcat", text)
	registerConcatenation("||", types.Bytea)
	function.Register(
		function.DefineScalar(function.NewSignature("||", text, types.AnyNonArray, text), function.ReadsSession,
			withTextCast(0, concatenatePair)),
		function.DefineScalar(function.NewSignature("||", text, text, types.AnyNonArray), function.ReadsSession,
			withTextCast(1, concatenatePair)),
		function.DefineScalar(function.NewSignature("concat", text, types.Any).WithVariadic(),
			function.ReadsSession|function.AcceptsNull, evalConcat),
		function.DefineScalar(function.NewSignature("concat_ws", text, text, types.Any).WithVariadic(),
			function.ReadsSession|function.AcceptsNull|function.ReturnsNull, evalConcatWS),
	)
	for _, name := range []string{"to_nvarchar", "to_varchar"} {
		function.Register(function.DefineScalar(function.NewSignature(name, types.Varchar, types.Any),
			function.ReadsSession, withTextCast(0,
				func(_ *function.Call, args []*vector.Vector, out *vector.Vector) error {
					copy(vector.ResetValues[string](out, args[0].Len()), args[0].Strs)
					return nil
				})))
	}
}

func registerConcatenation(name string, t types.T) {
	registerScalar(function.NewSignature(name, t, t, t), concatenatePair)
	function.MustLookup[*function.Scalar](name, t, t).UpdateExpanded = appendExpandedText
}

func appendExpandedText(
	call *function.Call, prefix *function.Expanded, args []*vector.Vector, _ *vector.Vector,
) (bool, error) {
	suffix := args[1].Strs[0]
	err := prefix.CheckGrowth(call, len(suffix))
	if err == nil {
		prefix.Text = append(prefix.Text, suffix...)
	}
	return true, err
}

// concatenatePair checks the total result size of the batch once, and then copies without per-row checks.
func concatenatePair(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	results := vector.ResetValues[string](out, call.Rows)
	prefixes, suffixes := args[0].Strs[:len(results)], args[1].Strs[:len(results)]
	totalSize := 0
	for i, prefix := range prefixes {
		totalSize += len(prefix) + len(suffixes[i])
	}
	if totalSize > types.MaxValueSize || call.CheckValueSize(int64(totalSize)) != nil {
		return function.BuildRows(call, out, func(dst []byte, row int) ([]byte, error) {
			if err := call.CheckValueSize(int64(len(prefixes[row]) + len(suffixes[row]))); err != nil {
				return nil, err
			}
			return append(append(dst, prefixes[row]...), suffixes[row]...), nil
		})
	}
	buffer := out.Arena().GetBuffer(totalSize)
	for i, prefix := range prefixes {
		buffer = append(append(buffer, prefix...), suffixes[i]...)
	}
	remaining := out.Arena().CommitString(buffer)
	for i, prefix := range prefixes {
		size := len(prefix) + len(suffixes[i])
		results[i], remaining = remaining[:size], remaining[size:]
	}
	return nil
}

// textCast holds the cast of an argument to text and its scratch vectors.
type textCast struct {
	cast                 *function.Cast
	call                 function.Call
	nonNullValues, texts vector.Vector
	scattered            vector.Vector
}

// withTextCast wraps eval so that args[arg] is cast to text first. eval must not use call.State.
func withTextCast(arg int, eval function.Kernel) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) (err error) {
		c := function.GetScratch[textCast](call)
		if c.cast == nil {
			c.cast, _ = function.FindCast(call.Args[arg], types.Text)
			c.call = function.Call{Args: call.Args[arg : arg+1], Result: types.Text}
		}
		c.call.Context = call.Context
		converted := slices.Clone(args)
		if converted[arg], err = c.castValues(args[arg]); err != nil {
			return err
		}
		return eval(call, converted, out)
	}
}

// castValues casts only the non-NULL rows of values, because the cast function is strict.
func (c *textCast) castValues(values *vector.Vector) (*vector.Vector, error) {
	if c.cast.Fn == nil {
		return values, nil
	}
	if values.Nulls == nil {
		c.call.Rows = values.Len()
		return &c.texts, c.cast.Fn.Eval(&c.call, []*vector.Vector{values}, &c.texts)
	}
	var rows vector.SelectionVector
	for row, null := range values.Nulls {
		if !null {
			rows = append(rows, int32(row))
		}
	}
	c.scattered.Fill(types.Text, types.Null, values.Len())
	if len(rows) == 0 {
		return &c.scattered, nil
	}
	c.nonNullValues.Gather(values, rows)
	c.nonNullValues.Nulls = nil
	c.scattered.Const = false
	texts, err := c.castValues(&c.nonNullValues)
	if err == nil {
		c.scattered.Scatter(texts, rows)
	}
	return &c.scattered, err
}

// appendArgument appends the text representation of args[arg] at row, which must not be NULL.
func appendArgument(call *function.Call, dst []byte, args []*vector.Vector, arg, row int) []byte {
	switch t := call.Args[arg]; {
	case t.Category == types.CategoryString:
		return append(dst, args[arg].Strs[row]...)
	case t.Is(types.Int4), t.Is(types.Int8):
		return strconv.AppendInt(dst, args[arg].Ints[row], 10)
	default:
		return t.AppendText(dst, args[arg].GetValue(row), call.Env)
	}
}

func appendJoined(call *function.Call, dst []byte, args []*vector.Vector, first, row int, separator string) []byte {
	prefix := ""
	for arg := first; arg < len(args); arg++ {
		if !args[arg].IsNull(row) {
			start := len(dst)
			dst = appendArgument(call, append(dst, prefix...), args, arg, row)
			prefix = separator
			call.Env.CheckGrowth(start, len(dst))
		}
	}
	return dst
}

func evalConcat(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	return function.BuildRows(call, out, func(dst []byte, row int) ([]byte, error) {
		return appendJoined(call, dst, args, 0, row, ""), nil
	})
}

func evalConcatWS(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	return function.BuildRows(call, out, func(dst []byte, row int) ([]byte, error) {
		if args[0].IsNull(row) {
			out.SetNull(row)
			return dst, nil
		}
		return appendJoined(call, dst, args, 1, row, args[0].Strs[row]), nil
	})
}

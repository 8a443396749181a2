package builtin

import (
	"errors"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// generateSample returns a batch of small positive values of type t, or of short arrays of them.
func generateSample(r *rand.Rand, t types.T) *vector.Vector {
	values := make([]types.Value, vector.BatchSize)
	for i := range values {
		text := strconv.Itoa(1 + r.IntN(9))
		switch {
		case t.IsArray():
			text = "{3,1," + text + ",4,5}"
		case t.Is(types.Bool):
			text = strconv.FormatBool(r.IntN(2) == 0)
		case t.Is(types.Numeric) || t.Layout == types.LayoutFloat:
			text += "." + strconv.Itoa(10+r.IntN(90))
		}
		values[i], _ = t.Parse(text, nil)
	}
	v := vector.NewFromValues(t, values...)
	if t.Is(types.Numeric) {
		return v.EncodeFixedPoint(new(vector.Vector))
	}
	return v
}

// prepareCall resolves text, a call or a cast written as ":: from to", and generates its arguments.
func prepareCall(tb testing.TB, text string) (function.Function, *function.Call, []*vector.Vector) {
	tb.Helper()
	r, err := resolveCall(text)
	if words := strings.Fields(text); words[0] == "::" {
		from, _ := types.LookupByName(words[1])
		to, _ := types.LookupByName(words[2])
		cast, _ := function.FindCast(from, to)
		r = function.ResolvedCall{Fn: cast.Fn, Args: []types.T{from}, Result: to}
	} else if err != nil {
		tb.Fatal(err)
	}
	random, args := rand.New(rand.NewPCG(1, 1)), make([]*vector.Vector, len(r.Args))
	for i, t := range r.Args {
		args[i] = generateSample(random, t)
	}
	return r.Fn, &function.Call{
		Context: &function.Context{Env: types.NewDefaultEnv()}, Args: r.Args, Result: r.Result, Rows: vector.BatchSize,
	}, args
}

// Parallel aggregation and window frames require merged partial states to produce the same result as a single
// accumulator.
func TestMergedPartialAggregatesEqualSingleAggregate(t *testing.T) {
	for _, text := range []string{
		"variance int8", "stddev numeric", "var_pop float8", "corr float8 float8", "regr_intercept float8 float8",
		"regr_count float8 float8",
		"bit_and int4", "bit_xor int4", "bool_or bool", "any_value text", "string_agg text text", "array_agg int4",
		"array_agg _text",
	} {
		fn, call, args := prepareCall(t, text)
		groups, allGroups := make([]int32, call.Rows), []int32{0, 1, 2, 3} // the last group gets no rows
		for i := range groups {
			groups[i] = int32(i % 3)
		}
		accumulate := func(lo, hi int) function.Accumulator {
			state, part := fn.(*function.Aggregate).New(call), make([]*vector.Vector, len(args))
			for i, arg := range args {
				part[i] = new(arg.Slice(lo, hi))
			}
			state.Grow(len(allGroups))
			if err := state.Add(groups[lo:hi], part); err != nil {
				t.Fatal(err)
			}
			return state
		}
		merged := accumulate(0, 1)
		var got, expected vector.Vector
		if err := errors.Join(
			merged.Merge(accumulate(1, 700), allGroups, allGroups),
			merged.Merge(accumulate(700, call.Rows), allGroups, allGroups),
			merged.Finalize(allGroups, &got), accumulate(0, call.Rows).Finalize(allGroups, &expected),
		); err != nil {
			t.Fatal(err)
		}
		for i := range allGroups {
			a, b := got.GetValue(i), expected.GetValue(i)
			if a.Null != b.Null || a.Int != b.Int || a.Str != b.Str || math.Abs(a.Float-b.Float) > 1e-12 {
				t.Errorf("%s of group %d: got %+v, expected %+v", text, i, a, b)
			}
		}
	}
}

func BenchmarkNumbersAndArrays(b *testing.B) {
	for _, text := range []string{
		"+ int4 int4", "* int8 int8", "/ int8 int8", "gcd int8 int8", "* float8 float8", "sqrt float8", "ln float8",
		"sin float8", "power float8 float8",
		"- numeric numeric", "* numeric numeric", "/ numeric numeric", "% numeric numeric", "round numeric",
		"sqrt numeric", "ln numeric", "exp numeric",
		"log numeric", "power numeric numeric", "greatest float8 float8", "random", "gen_random_uuid",
		":: int8 text", ":: text int8", ":: numeric float8", ":: float8 numeric", ":: numeric text", ":: float8 text",
		":: text float8", ":: _int4 _text",
		"array_construct int4 int4 int4", "array_subscript _int4 int4", "array_length _int4 int4", "|| _int4 int4",
		"array_position _text text", "@> _int4 _int4",
		"array_to_string _int4 text", "row_construct int4 text",
		"stddev float8", "stddev numeric", "corr float8 float8", "bit_or int4", "string_agg text text",
		"array_agg int4",
	} {
		b.Run(strings.ReplaceAll(text, "/", "divide"), func(b *testing.B) {
			fn, call, args := prepareCall(b, text)
			out, groups := new(vector.Vector), make([]int32, call.Rows)
			for b.Loop() {
				var err error
				switch fn := fn.(type) {
				case *function.Scalar:
					err = fn.Eval(call, args, out)
				case *function.Aggregate:
					state := fn.New(call)
					state.Grow(1)
					err = state.Add(groups, args)
				}
				if err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*call.Rows), "ns/row")
		})
	}
}

package statistics

import (
	"math"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	getArrayType := func(t types.T) types.T {
		array, _ := t.GetArrayType()
		return array
	}
	fraction, fractions := types.Float8, getArrayType(types.Float8)
	for _, t := range []types.T{types.Float8, types.Interval} {
		registerPercentile("percentile_cont", computeContinuousPercentile, t, fraction, t)
		registerPercentile("percentile_cont", computeContinuousPercentile, getArrayType(t), fractions, t)
	}
	registerPercentile("percentile_disc", computeDiscretePercentile, types.AnyElement, fraction, types.AnyElement)
	registerPercentile("percentile_disc", computeDiscretePercentile, types.AnyArray, fractions, types.AnyElement)
}

// newOrderedSetAggregate returns an ordered-set aggregate whose last argument is the sort key.
func newOrderedSetAggregate(
	signature function.Signature, newAccumulator func(*function.Call) function.Accumulator,
) *function.Aggregate {
	return &function.Aggregate{
		Signature: signature, New: newAccumulator, Strict: true, OrderSensitive: true, WithinGroup: true,
		DirectArgCount: len(signature.Args) - 1,
	}
}

func registerPercentile(name string, percentile percentileFunc, result types.T, args ...types.T) {
	fn := newOrderedSetAggregate(function.NewSignature(name, result, args...),
		percentile.newSortedFold().NewAccumulator)
	fn.UnsortedVariant = &function.Aggregate{
		Signature: fn.Signature, Strict: true, New: percentile.newQuickselectFold().NewAccumulator,
	}
	function.Register(fn)
}

// errOrderedSetMerge is an internal error: the executor sends all rows of an ordered-set aggregate to one accumulator.
var errOrderedSetMerge = pgerr.NewInternal("ordered-set aggregates cannot be merged")

// newOrderedSetMerge returns a merge function that fails unless at least one of the two states is empty.
func newOrderedSetMerge[S any](isEmpty func(*S) bool) func(*function.Call, *S, *S) (int, error) {
	return func(_ *function.Call, into, from *S) (int, error) {
		switch {
		case isEmpty(into):
			*into = *from
		case !isEmpty(from):
			return 0, errOrderedSetMerge
		}
		return 0, nil
	}
}

// sortedPercentileState holds the sorted values of a group and the requested fraction or array of fractions.
type sortedPercentileState struct {
	values    types.ArrayBuilder
	fractions types.Value
}

// rankedValues provides access to values by their 0-based rank in sort order.
type rankedValues interface {
	Len() int
	GetValue(rank int) types.Value
}

// percentileFunc returns the percentile fraction of values, which must not be empty.
type percentileFunc func(call *function.Call, values rankedValues, fraction float64) (types.Value, error)

func (p percentileFunc) evalFraction(
	call *function.Call, values rankedValues, fraction types.Value,
) (types.Value, error) {
	if fraction.Null {
		return types.Null, nil
	}
	if valid := fraction.Float >= 0 && fraction.Float <= 1; !valid {
		return types.Null, pgerr.New(pgerr.NumericValueOutOfRange,
			"percentile value %g is not between 0 and 1", fraction.Float)
	}
	return p(call, values, fraction.Float)
}

// evalFractions computes the percentile for requested, which is a fraction or an array of fractions.
func (p percentileFunc) evalFractions(
	call *function.Call, values rankedValues, requested types.Value,
) (types.Value, error) {
	if !call.Args[0].IsArray() {
		return p.evalFraction(call, values, requested)
	}
	fractions := types.ReadArray(requested.Str)
	var results types.ArrayBuilder
	for results.Reset(call.Args[1]); results.Len() < fractions.Len(); {
		v, err := p.evalFraction(call, values, fractions.GetValue(results.Len()))
		if err != nil {
			return types.Null, err
		}
		results.Add(v)
	}
	return results.BuildValue(fractions.DecodeDims()...), nil
}

func (p percentileFunc) newSortedFold() function.Fold[sortedPercentileState] {
	return function.Fold[sortedPercentileState]{
		Add:   addSortedValues,
		Merge: newOrderedSetMerge(func(s *sortedPercentileState) bool { return s.values.Len() == 0 }),
		Finalize: func(call *function.Call, s *sortedPercentileState) (types.Value, error) {
			if s.values.Len() == 0 {
				return types.Null, nil
			}
			return p.evalFractions(call, new(types.ReadArray(s.values.BuildValue().Str)), s.fractions)
		},
	}
}

func addSortedValues(
	call *function.Call, states []sortedPercentileState, groups []int32, args []*vector.Vector,
) (addedBytes int, err error) {
	for i, group := range groups {
		s := &states[group]
		if s.values.Len() == 0 {
			s.values.Reset(call.Args[1])
			s.fractions = args[0].GetValue(i)
		}
		addedBytes -= s.values.Capacity()
		function.AddElement(&s.values, args[1], i)
		addedBytes += s.values.Capacity()
		if call.Args[1].Layout == types.LayoutBytes && s.values.Size() > math.MaxInt32 {
			return addedBytes, types.ErrArrayTooLarge
		}
	}
	return addedBytes, nil
}

func computeDiscretePercentile(_ *function.Call, values rankedValues, fraction float64) (types.Value, error) {
	return values.GetValue(max(int(math.Ceil(fraction*float64(values.Len()))), 1) - 1), nil
}

func computeContinuousPercentile(call *function.Call, values rankedValues, fraction float64) (types.Value, error) {
	lowerRank, weight := math.Modf(fraction * float64(values.Len()-1))
	lower := values.GetValue(int(lowerRank))
	if weight == 0 {
		return lower, nil
	}
	upper := values.GetValue(int(lowerRank) + 1)
	if call.Args[1].Is(types.Float8) {
		return types.NewFloatValue(lower.Float + weight*(upper.Float-lower.Float)), nil
	}
	difference, err := upper.Int128.UnpackInterval().Sub(lower.Int128.UnpackInterval())
	if err == nil {
		difference, err = difference.Mul(weight)
	}
	if err == nil {
		difference, err = difference.Add(lower.Int128.UnpackInterval())
	}
	return types.NewInt128Value(types.PackInterval(difference)), err
}

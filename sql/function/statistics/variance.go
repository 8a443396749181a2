// Package statistics implements the statistical aggregates: variance, regression, percentiles, mode and
// hypothetical-set ranks. Each is a function.Fold. Start with variance.go.
package statistics

import (
	"math/big"
	"math/bits"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// varianceKind selects the sample or population variance or standard deviation.
type varianceKind struct {
	// dofCorrection is subtracted from the row count to get the degrees of freedom: 1 for a sample and 0 for a
	// population.
	dofCorrection int64
	isStdDev      bool
}

func init() {
	for name, s := range map[string]varianceKind{
		"var_pop": {0, false}, "var_samp": {1, false}, "variance": {1, false},
		"stddev_pop": {0, true}, "stddev_samp": {1, true}, "stddev": {1, true},
	} {
		numericFold := function.Fold[powerSums]{Add: addPowers, Merge: mergePowers, Finalize: s.finalizeNumeric}
		for _, t := range []types.T{types.Int4, types.Int8, types.Int2, types.Numeric} {
			function.Register(&function.Aggregate{
				Signature: function.NewSignature(name, types.Numeric, t), Strict: true, AcceptsFixedPoint: true,
				New: numericFold.NewAccumulator,
			})
		}
		floatFold := function.Fold[moments]{Add: addMoments, Merge: mergeMoments, Finalize: s.finalizeFloat}
		for _, t := range []types.T{types.Float8, types.Float4} {
			function.Register(&function.Aggregate{
				Signature: function.NewSignature(name, types.Float8, t), Strict: true, New: floatFold.NewAccumulator,
			})
		}
	}
}

// powerSums holds the exact sum and sum of squares of a group. Coefficients with the scale of the first value
// accumulate in multiword integers that cannot overflow; all other values accumulate in decimalPart.
type powerSums struct {
	count       int64
	sum         [2]uint64 // two's complement, low word first
	squares     [3]uint64
	scale       int32
	decimalPart *decimalSums
}

type decimalSums struct{ sum, squares decimal.Decimal }

const decimalSumsSize = 64

func (p *powerSums) addWords(sum [2]uint64, squares [3]uint64) {
	var carry uint64
	p.sum[0], carry = bits.Add64(p.sum[0], sum[0], 0)
	p.sum[1] += sum[1] + carry
	p.squares[0], carry = bits.Add64(p.squares[0], squares[0], 0)
	p.squares[1], carry = bits.Add64(p.squares[1], squares[1], carry)
	p.squares[2] += squares[2] + carry
}

func (p *powerSums) addToDecimalPart(addend decimalSums) (addedBytes int) {
	if p.decimalPart == nil {
		p.decimalPart = new(decimalSums)
		addedBytes = decimalSumsSize
	}
	*p.decimalPart = p.decimalPart.addSums(addend)
	return addedBytes
}

func (s decimalSums) addSums(t decimalSums) decimalSums {
	return decimalSums{s.sum.Add(t.sum), s.squares.Add(t.squares)}
}

func (p *powerSums) computeTotals() decimalSums {
	squares := decimal.NewFromInt128(int64(p.squares[1]), p.squares[0], 2*p.scale)
	if p.squares[2] != 0 || int64(p.squares[1]) < 0 {
		wide := new(big.Int)
		for _, word := range [...]uint64{p.squares[2], p.squares[1], p.squares[0]} {
			wide.Lsh(wide, 64).Or(wide, new(big.Int).SetUint64(word))
		}
		squares = decimal.NewFromBigInt(wide, 2*p.scale)
	}
	sums := decimalSums{decimal.NewFromInt128(int64(p.sum[1]), p.sum[0], p.scale), squares}
	if p.decimalPart != nil {
		return sums.addSums(*p.decimalPart)
	}
	return sums
}

func addPowers(
	_ *function.Call, states []powerSums, groups []int32, args []*vector.Vector,
) (addedBytes int, err error) {
	v := args[0]
	for i, group := range groups {
		p := &states[group]
		p.count++
		if p.count == 1 {
			p.scale = v.Scale
		}
		if v.Encoding == vector.Bytes || v.Scale != p.scale {
			d := function.GetNumeric(v, i)
			addedBytes += p.addToDecimalPart(decimalSums{d, d.MulExact(d)})
			continue
		}
		x := v.Ints[i]
		magnitude := uint64(max(x, -x))
		hi, lo := bits.Mul64(magnitude, magnitude)
		var carry uint64
		p.sum[0], carry = bits.Add64(p.sum[0], uint64(x), 0)
		p.sum[1] += uint64(x>>63) + carry
		p.squares[0], carry = bits.Add64(p.squares[0], lo, 0)
		p.squares[1], carry = bits.Add64(p.squares[1], hi, carry)
		p.squares[2] += carry
	}
	return addedBytes, nil
}

func mergePowers(_ *function.Call, into, from *powerSums) (addedBytes int, err error) {
	if into.count == 0 {
		into.scale = from.scale
	}
	into.count += from.count
	if from.decimalPart != nil || from.scale != into.scale {
		return into.addToDecimalPart(from.computeTotals()), nil
	}
	into.addWords(from.sum, from.squares)
	return 0, nil
}

// finalizeNumeric computes (n·Σx² − (Σx)²) / (n·(n − dofCorrection)), or its square root if isStdDev is set.
func (s varianceKind) finalizeNumeric(_ *function.Call, p *powerSums) (types.Value, error) {
	if p.count <= s.dofCorrection {
		return types.Null, nil
	}
	n, sums := decimal.NewFromInt(p.count), p.computeTotals()
	numerator := n.MulExact(sums.squares).Sub(sums.sum.MulExact(sums.sum))
	switch {
	case !sums.sum.IsFinite():
		return types.NewNumericValue(decimal.NaN()), nil
	case numerator.Sign() <= 0:
		return types.NewNumericValue(decimal.Decimal{}), nil
	}
	result, err := numerator.Div(n.Mul(decimal.NewFromInt(p.count - s.dofCorrection)))
	if s.isStdDev && err == nil {
		result = result.SqrtToScale(result.Scale())
	}
	return types.NewNumericValue(result), err
}

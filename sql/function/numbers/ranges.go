package numbers

import (
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// registerRangeDerivation adds value range propagation to the arithmetic operators of integer type t, so that grouping
// by a result can use direct array indexing.
func registerRangeDerivation(t types.T) {
	for name, deriveRange := range map[string]func(a, b function.Range) (function.Range, bool){
		"+": newEndpointRangeFunc(func(a, b int64) int64 { return a + b }),
		"-": newEndpointRangeFunc(func(a, b int64) int64 { return a - b }),
		"*": deriveProductRange,
		"/": deriveQuotientRange,
		"%": deriveRemainderRange,
	} {
		function.MustLookup[*function.Scalar](name, t, t).DeriveRange = deriveRange
	}
}

func computeMagnitudeBits(r function.Range) uint8 { return vector.ComputeBits(r.Lo, r.Hi) }

// newEndpointRangeFunc returns the range derivation for an op whose extrema occur at the endpoints of its operands'
// ranges.
func newEndpointRangeFunc(op func(a, b int64) int64) func(a, b function.Range) (function.Range, bool) {
	return func(a, b function.Range) (function.Range, bool) {
		w, x, y, z := op(a.Lo, b.Lo), op(a.Lo, b.Hi), op(a.Hi, b.Lo), op(a.Hi, b.Hi)
		return function.Range{Lo: min(w, x, y, z), Hi: max(w, x, y, z)}, max(computeMagnitudeBits(a),
			computeMagnitudeBits(b)) < 62
	}
}

func deriveProductRange(a, b function.Range) (function.Range, bool) {
	r, ok := newEndpointRangeFunc(func(a, b int64) int64 { return a * b })(a, b)
	return r, ok && computeMagnitudeBits(a)+computeMagnitudeBits(b) < 63
}

func deriveQuotientRange(a, b function.Range) (function.Range, bool) {
	if b.Lo <= 0 {
		return function.Range{}, false
	}
	return newEndpointRangeFunc(func(a, b int64) int64 { return a / b })(a, b)
}

// deriveRemainderRange relies on a remainder having the sign of the dividend.
func deriveRemainderRange(a, b function.Range) (function.Range, bool) {
	return function.Range{Lo: max(min(a.Lo, 0), 1-b.Hi), Hi: min(max(a.Hi, 0), b.Hi-1)}, b.Lo > 0
}

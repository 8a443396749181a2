package numbers

import (
	"math/bits"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// registerSingleRowKernels sets [function.Scalar.EvalInts] for the arithmetic operators of the integer type t.
func registerSingleRowKernels(t types.T) {
	lo, hi := ^t.MaxInt(), t.MaxInt()
	for name, eval := range map[string]func(a, b int64) (int64, bool){
		"+": func(a, b int64) (int64, bool) {
			sum := a + b
			return sum, (a^sum)&(b^sum) >= 0 && sum >= lo && sum <= hi
		},
		"-": func(a, b int64) (int64, bool) {
			difference := a - b
			return difference, (a^b)&(a^difference) >= 0 && difference >= lo && difference <= hi
		},
		"*": func(a, b int64) (int64, bool) {
			overflow, magnitude := bits.Mul64(absUint64(a), absUint64(b))
			return a * b, overflow == 0 && magnitude <= uint64(hi)
		},
		"/": func(a, b int64) (int64, bool) { return a / max(b, 1), b > 0 },
		"%": func(a, b int64) (int64, bool) { return a % max(b, 1), b > 0 },
	} {
		function.MustLookup[*function.Scalar](name, t, t).EvalInts = eval
	}
}

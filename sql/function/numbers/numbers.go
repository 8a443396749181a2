// Package numbers implements arithmetic, mathematical functions, series and the casts among booleans, numbers and
// object identifiers.
//
// Integers of every width and FixedPoint numerics share the loops in exact.go, which use the bit width in Vector.Bits
// to rule out overflow and otherwise check each row. A numeric whose coefficient exceeds the int64 range falls back to
// package decimal. Start with exact.go.
package numbers

import (
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

var (
	integerTypes = []types.T{types.Int4, types.Int8, types.Int2}
	floatTypes   = []types.T{types.Float8, types.Float4}
)

// Abbreviations of the traits that most declarations in this package combine.
const (
	cheap     = function.Cheap
	canFail   = function.CanFail
	injective = function.Injective
	monotonic = function.Monotonic
)

// defineScalar defines a function whose kernel accepts numerics in any encoding.
func defineScalar(
	name string, traits function.Traits, eval function.Kernel, result types.T, args ...types.T,
) *function.Scalar {
	fn := function.DefineScalar(function.NewSignature(name, result, args...), traits, eval)
	fn.AcceptsFixedPoint = true
	return fn
}

// registerUnary registers a function t -> t under each of names.
func registerUnary(t types.T, traits function.Traits, eval function.Kernel, names ...string) {
	for _, name := range names {
		function.Register(defineScalar(name, traits, eval, t, t))
	}
}

// registerBinary registers a function (t, t) -> t under each of names.
func registerBinary(t types.T, traits function.Traits, eval function.Kernel, names ...string) {
	for _, name := range names {
		function.Register(defineScalar(name, traits, eval, t, t, t))
	}
}

// registerDivision registers a function (t, t) -> t that cannot fail if its second argument satisfies isSafeDivisor.
func registerDivision(
	t types.T, traits function.Traits, eval function.Kernel, isSafeDivisor func(types.Value) bool, names ...string,
) {
	for _, name := range names {
		function.Register(defineScalar(name, traits|canFail, eval, t, t, t).WithSafeArgument(1, isSafeDivisor))
	}
}

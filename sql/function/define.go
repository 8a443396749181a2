package function

import "github.com/coppicedb/coppice/sql/types"

// Traits is a set of flags that override the defaults of a [Scalar]: strict, immutable, infallible, and NULL only for a
// NULL argument. Each flag sets one field.
type Traits uint16

// The traits.
const (
	CanFail Traits = 1 << iota
	ReturnsNull
	AcceptsNull
	ReadsSession
	Monotonic
	Injective
	Cheap

	DefaultTraits Traits = 0
)

// DefineScalar returns a scalar function with the given signature, traits and kernel.
func DefineScalar(sig Signature, traits Traits, eval Kernel) *Scalar {
	s := &Scalar{
		Signature: sig, Eval: eval,
		Strict: traits&AcceptsNull == 0, NeverNull: traits&ReturnsNull == 0, CanFail: traits&CanFail != 0,
		Monotonic: traits&Monotonic != 0, Injective: traits&Injective != 0, Cheap: traits&Cheap != 0,
	}
	if traits&ReadsSession != 0 {
		s.Volatility = Stable
	}
	return s
}

// safeArgumentCheck identifies the only argument that can make a function fail. isSafe reports whether a value of it
// cannot.
type safeArgumentCheck struct {
	argIndex int
	isSafe   func(types.Value) bool
}

// WithSafeArgument declares that s can fail only because of argument argIndex, and not for values that satisfy isSafe.
// It modifies and returns s.
func (s *Scalar) WithSafeArgument(argIndex int, isSafe func(types.Value) bool) *Scalar {
	s.safeArgument = safeArgumentCheck{argIndex, isSafe}
	return s
}

// CanFailWithArgs is CanFail for one call, whose constant arguments, which getConstant returns, may exclude failure.
func (s *Scalar) CanFailWithArgs(getConstant func(argIndex int) (types.Value, bool)) bool {
	if s.safeArgument.isSafe == nil {
		return s.CanFail
	}
	v, ok := getConstant(s.safeArgument.argIndex)
	// isSafe may compile a regular expression or a format pattern, outside any memory budget.
	const maxTestedSize = 16 << 10
	return !ok || !v.Null && (len(v.Str) > maxTestedSize || !s.safeArgument.isSafe(v))
}

// WithVariadic returns s with a variadic last argument.
func (s Signature) WithVariadic() Signature {
	s.Variadic = true
	return s
}

// WithArgNames returns s with argument names, and with defaults as the text of the last arguments' default values.
func (s Signature) WithArgNames(names []string, defaults ...string) Signature {
	s.ArgNames, s.Defaults = names, defaults
	return s
}

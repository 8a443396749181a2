// Package function declares what SQL can call: scalar functions and operators, casts,
// aggregates, window functions and set-returning functions.
//
// Each is declared once, and the binder, planner, engine and catalog read the same entry. The function families are
// subpackages that register their functions during initialization; package builtin imports all of them. Start with
// [Scalar] in function.go, then [LiftUnary].
package function

import (
	"context"

	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Signature is the input to overload resolution. Args and Result may be polymorphic pseudo-types.
type Signature struct {
	// Name is an identifier or, for an operator, its symbol. A prefix operator has one argument.
	Name string
	Args []types.T
	// Variadic is set if the last of Args may repeat. The kernel receives one vector per actual argument.
	Variadic bool
	// ArgNames allows named notation, and Defaults holds the text of the last arguments' default values.
	ArgNames, Defaults []string
	Result             types.T
}

// Volatility classifies when a function may return different results for the same arguments.
type Volatility uint8

// The volatilities.
const (
	// Immutable functions are constant-folded during planning.
	Immutable Volatility = iota
	// Stable functions read session state, which is constant within one statement.
	Stable
	// Random functions run once per row, on any worker.
	Random
	// Effectful functions run once per row, in order, on the session's goroutine.
	Effectful
)

// IsVolatile reports whether each evaluation may return a different result or have side effects.
func (v Volatility) IsVolatile() bool { return v >= Random }

// Effect classifies the side effect of an Effectful function, which determines whether it may be evaluated for a whole
// batch before other expressions.
type Effect uint8

// The effects.
const (
	AnyEffect Effect = iota
	// AdvancesSequence takes the next value of the sequence that is the first argument.
	AdvancesSequence
	// NoEffect is for a function without side effects that must run on the session's goroutine.
	NoEffect
)

// Comparison is one of the operators that every ordered type has.
type Comparison uint8

// The comparisons. The last two treat NULL as a value.
const (
	Eq Comparison = iota + 1
	Ne
	Lt
	Le
	Gt
	Ge
	Distinct
	NotDistinct
)

// Scalar is a function or operator that yields one value per row.
type Scalar struct {
	Signature
	// Strict functions return NULL for any NULL argument. Their kernels receive no NULLs, unless they are Cheap.
	Strict bool
	// Cheap kernels cost about a nanosecond per row and accept the unspecified values of NULL rows. If one fails on a
	// batch with NULLs, it is rerun without those rows.
	Cheap bool
	// CanFail is set if some argument values raise an error, so the function must not be evaluated before a condition
	// that guards it.
	CanFail bool
	// safeArgument refines CanFail. See [Scalar.WithSafeArgument].
	safeArgument safeArgumentCheck
	// NeverNull is set if the result is NULL only for a NULL argument of a Strict function.
	NeverNull bool
	// Injective is set if different values of the single argument produce different results.
	Injective bool
	// Identity is set if the result is the single argument, so the engine needs no kernel. The call exists only for its
	// properties.
	Identity bool
	// IsRowConstructor is set if the result is never NULL, and two results are equal exactly when no corresponding
	// arguments are distinct.
	IsRowConstructor bool
	// Monotonic is set if the result is non-decreasing in the last argument while the others are constant.
	Monotonic bool
	// DeriveRange, if set, returns the range of the result of a function of two integers, given the ranges a and b of
	// its arguments.
	DeriveRange func(a, b Range) (Range, bool)
	Volatility  Volatility
	Effect      Effect
	// ChangesSettings is set if a call may change the session's settings, and ReadsSettings if its result may depend on
	// any setting.
	ChangesSettings, ReadsSettings bool
	// WasStable marks the Effectful copy of a Stable function, in a statement that may change the settings that it
	// reads.
	WasStable bool
	// AcceptsFixedPoint is set if numeric arguments may have the FixedPoint encoding. Otherwise each vector's encoding
	// is its type's layout.
	AcceptsFixedPoint bool
	// Comparison is set, and Eval is nil, for =, <>, <, <=, > and >=, which the engine evaluates for any type.
	Comparison Comparison
	Eval       Kernel
	// EvalInts, if set, is a faster Eval for one row of two non-NULL integers. If it returns false, Eval computes the
	// result or raises the error.
	EvalInts func(a, b int64) (int64, bool)
	// ReadExpanded, if set, is Eval for an expanded first argument. UpdateExpanded is the same for one row, but stores
	// the result in that argument and leaves out unchanged.
	ReadExpanded, UpdateExpanded ExpandedKernel
}

// Kernel computes call.Rows results, at least one, from call.Rows values of each argument. It resets out to any
// encoding of the result type except Dictionary, and does not modify args.
type Kernel func(call *Call, args []*vector.Vector, out *vector.Vector) error

// Host is the session that runs a statement. A function that needs more than Env uses a type assertion to the required
// interface. Host is nil during constant folding.
type Host any

// SettingsHost is a Host whose settings may change while a statement runs.
type SettingsHost interface {
	// CountSettingChanges returns the number of setting changes since the statement began.
	CountSettingChanges() int
}

// Context is the state shared by all function calls in one statement.
type Context struct {
	// Ctx is cancelled with the statement. A long-running kernel checks it.
	Ctx context.Context
	Env *types.Env
	// Memory is the statement's budget, which a kernel checks before it allocates a large value.
	Memory *memory.Budget
	Host   Host
}

// Call is the state of one call site on one worker.
type Call struct {
	*Context
	// Args and Result are the actual types, with polymorphism resolved.
	Args   []types.T
	Result types.T
	Rows   int
	// State is kernel-specific data that persists between batches, such as a compiled pattern.
	State any
}

// CastContext is the kind of context in which a cast is applied, as in pg_cast.castcontext.
type CastContext uint8

// Each context allows the casts of those before it.
const (
	Implicit CastContext = iota
	Assignment
	Explicit
)

// Cast converts between two types, ignoring modifiers.
type Cast struct {
	From, To types.T
	Context  CastContext
	// Fn is nil if the representation is unchanged, as from int4 to int8 or from varchar to text.
	Fn *Scalar
}

// SetReturning is a function that yields rows. It yields none for a NULL argument if it is Strict.
type SetReturning struct {
	Signature
	// Columns is set if the result is a record.
	Columns    []types.Field
	Strict     bool
	Volatility Volatility
	Effect     Effect
	// Open returns an iterator over the rows for args.
	Open func(call *Call, args []types.Value) (Rows, error)
	// AppendRows, if set, is a faster alternative to Open for a function that yields few rows for each of many input
	// rows.
	AppendRows RowAppender
	// CountRows, if set, returns the number of rows that Open yields for non-NULL args, for cost estimation.
	CountRows func(args []types.Value) int64
}

// Rows iterates over the result of one call of a set-returning function.
type Rows interface {
	// NextItem resets out, one vector per column, to at most vector.BatchSize rows. It returns zero at the end.
	NextItem(out []*vector.Vector) (int, error)
}

// SeekableRows supports random access, so that several workers can read one call's result.
type SeekableRows interface {
	Rows
	Len() int64
	// OpenRange returns an independent iterator over the rows with indexes in [lo, hi).
	OpenRange(lo, hi int64) Rows
}

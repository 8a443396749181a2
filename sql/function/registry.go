package function

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/coppicedb/coppice/sql/types"
)

// Function is a *Scalar, *Aggregate, *Window or *SetReturning, or a user's function in the catalog.
type Function interface{ GetSignature() *Signature }

// GetSignature implements Function for every type that embeds a Signature.
func (s *Signature) GetSignature() *Signature { return s }

// The registry is written during package initialization and is read-only afterwards.
var (
	byName = map[string][]Function{}
	casts  = map[[2]types.OID]*Cast{}
)

// Register adds built-in functions.
func Register[F Function](functions ...F) {
	for _, f := range functions {
		byName[f.GetSignature().Name] = append(byName[f.GetSignature().Name], f)
	}
}

// RegisterCasts adds built-in casts.
func RegisterCasts(list ...*Cast) {
	for _, c := range list {
		casts[[2]types.OID{c.From.OID, c.To.OID}] = c
	}
}

// LookupOverloads returns the overloads of a function or operator. The caller must not change the slice.
func LookupOverloads(name string) []Function { return slices.Clip(byName[name]) }

// IterateBuiltins yields every built-in function, sorted by name.
func IterateBuiltins() iter.Seq[Function] {
	return func(yield func(Function) bool) {
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			for _, f := range byName[name] {
				if !yield(f) {
					return
				}
			}
		}
	}
}

// MustLookup returns the built-in function that is declared with exactly the types in args. It is for calls that the
// code generates, and panics if there is no such function.
func MustLookup[F Function](name string, args ...types.T) F {
	for _, f := range byName[name] {
		if match, ok := f.(F); ok && slices.EqualFunc(f.GetSignature().Args, args, types.T.Is) {
			return match
		}
	}
	panic(fmt.Sprintf("no built-in function %s with argument types %v", name, args))
}

// NewSignature returns the signature name(args...) result.
func NewSignature(name string, result types.T, args ...types.T) Signature {
	return Signature{Name: name, Args: args, Result: result}
}

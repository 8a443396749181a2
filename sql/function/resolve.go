package function

import (
	"slices"
	"strings"

	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// ResolvedCall is the result of overload resolution.
type ResolvedCall struct {
	Fn Function
	// Args are the types to which the arguments must be cast, with polymorphism resolved. The types of omitted
	// arguments that have defaults follow those of the actual arguments. The caller must not change the slice.
	Args   []types.T
	Result types.T
}

// overload is a function with one parameter type for each argument of a call.
type overload struct {
	fn     Function
	params []types.T
}

// Resolve selects among candidates by PostgreSQL's overload resolution rules. Of candidates with the same parameter
// types, the first is selected. It fails with SQLSTATE 42883 if none matches args and with 42725 if several do.
func Resolve(name string, candidates []Function, args []types.T) (ResolvedCall, error) {
	best := selectOverloads(candidates, args, args)
	if len(best) == 1 {
		return instantiateOverload(best[0], args)
	}
	names := make([]string, len(args))
	for i, arg := range args {
		names[i] = arg.WithoutModifier().String()
	}
	if len(best) == 0 {
		return ResolvedCall{}, pgerr.New(pgerr.UndefinedFunction, "function %s(%s) does not exist", name,
			strings.Join(names, ", ")).
			WithHint("Check the function's name, or cast its arguments to types that it takes.")
	}
	return ResolvedCall{}, pgerr.New(pgerr.AmbiguousFunction, "function %s(%s) is not unique", name,
		strings.Join(names, ", ")).
		WithHint("Cast the arguments to the types that you mean.")
}

// ResolveOperator is Resolve for a prefix or infix operator. A comparison resolves to
// a Scalar with Comparison set, and both its Args are of one type.
func ResolveOperator(symbol string, args ...types.T) (ResolvedCall, error) {
	best := selectOverloads(LookupOverloads(symbol), args, inferUnknownOperand(args))
	if len(best) == 1 {
		resolved, err := instantiateOverload(best[0], args)
		if scalar, ok := resolved.Fn.(*Scalar); ok && scalar.Comparison != 0 {
			return unifyComparison(scalar, resolved)
		}
		return resolved, err
	}
	call := symbol + " " + args[len(args)-1].WithoutModifier().String()
	if len(args) == 2 {
		call = args[0].WithoutModifier().String() + " " + call
	}
	if len(best) == 0 {
		return ResolvedCall{}, pgerr.New(pgerr.UndefinedFunction, "operator does not exist: %s", call).
			WithHint("Cast the operands to types that the operator takes.")
	}
	return ResolvedCall{}, pgerr.New(pgerr.AmbiguousFunction, "operator is not unique: %s", call).
		WithHint("Cast the operands to the types that you mean.")
}

// inferUnknownOperand replaces the type of an unknown operand with the other operand's type.
func inferUnknownOperand(args []types.T) []types.T {
	switch {
	case len(args) == 2 && isUnknown(args[0]):
		return []types.T{args[1], args[1]}
	case len(args) == 2 && isUnknown(args[1]):
		return []types.T{args[0], args[0]}
	}
	return args
}

func isUnknown(t types.T) bool { return t.Category == types.CategoryUnknown }

// unifyComparison converts the operand types of a comparison to a single comparable type.
func unifyComparison(fn *Scalar, r ResolvedCall) (ResolvedCall, error) {
	left, right := r.Args[0], r.Args[1]
	switch {
	case !left.Is(right): // a cross-type operator: both operands are cast to the preferred type
		if right.Preferred {
			left = right
		}
		r.Fn, r.Args = MustLookup[*Scalar](fn.Name, left, left), []types.T{left, left}
	case left.Fields != nil && right.Fields != nil && !left.HasSameShape(right):
		return ResolvedCall{}, pgerr.New(pgerr.DatatypeMismatch,
			"cannot compare records whose columns differ in number or type")
	case !IsComparable(left):
		return ResolvedCall{}, pgerr.New(pgerr.UndefinedFunction,
			"could not identify a comparison function for type %s", left)
	}
	return r, nil
}

// IsComparable reports whether values of t can be compared, and so sorted and grouped.
func IsComparable(t types.T) bool {
	if t.IsArray() {
		return IsComparable(t.Element())
	}
	return t.Ordering != types.OrderingNone && !slices.ContainsFunc(t.Fields, func(f types.Field) bool {
		return !IsComparable(f.Type)
	})
}

// selectOverloads returns the candidates that match args best. A candidate whose parameter types equal assumed is
// selected immediately.
func selectOverloads(candidates []Function, args, assumed []types.T) []overload {
	for _, fn := range candidates {
		if sig := fn.GetSignature(); !sig.Variadic && slices.EqualFunc(sig.Args, assumed, types.T.Is) {
			return []overload{{fn, sig.Args}}
		}
	}
	list := make([]overload, 0, 8)
	for _, fn := range candidates {
		params, ok := expandParams(fn.GetSignature(), len(args))
		if !ok || !acceptsArgs(params, args) {
			continue
		}
		duplicateIndex := slices.IndexFunc(list, func(o overload) bool {
			return slices.EqualFunc(o.params, params, types.T.Is)
		})
		if duplicateIndex < 0 {
			list = append(list, overload{fn, params})
		} else if list[duplicateIndex].fn.GetSignature().Variadic && !fn.GetSignature().Variadic {
			list[duplicateIndex].fn = fn
		}
	}
	list = keepBestMatches(list, args, types.T.Is)
	list = keepBestMatches(list, args, func(param, arg types.T) bool {
		return param.Is(arg) || param.Preferred && param.Category == arg.Category
	})
	if len(list) > 1 && slices.ContainsFunc(args, isUnknown) {
		list = assumeKnownType(resolveUnknownCategories(list, args), args)
	}
	return list
}

// expandParams returns the parameter type for each of n arguments, and reports whether sig accepts n arguments.
func expandParams(sig *Signature, n int) ([]types.T, bool) {
	declared := len(sig.Args)
	if sig.Variadic && n > declared {
		return slices.Concat(sig.Args, slices.Repeat(sig.Args[declared-1:], n-declared)), true
	}
	if n > declared || n < declared-len(sig.Defaults) {
		return nil, false
	}
	return sig.Args[:n], true
}

func acceptsArgs(params, args []types.T) bool {
	hasPolymorphic := false
	for i, param := range params {
		if isPolymorphic(param) {
			hasPolymorphic = true
		} else if !CanCast(args[i], param, Implicit) {
			return false
		}
	}
	if hasPolymorphic {
		_, ok := deduceBindings(params, args)
		return ok
	}
	return true
}

// keepBestMatches keeps the overloads for which matches is true for the most arguments of known type.
func keepBestMatches(list []overload, args []types.T, matches func(param, arg types.T) bool) []overload {
	kept, bestScore := list[:0], 0
	for _, o := range list {
		score := 0
		for i, arg := range args {
			if !isUnknown(arg) && matches(o.params[i], arg) {
				score++
			}
		}
		if score > bestScore {
			kept, bestScore = kept[:0], score
		}
		if score == bestScore {
			kept = append(kept, o)
		}
	}
	return kept
}

// resolveUnknownCategories selects a category for each unknown argument and keeps the overloads whose parameter has
// that category, restricted to its preferred type if any overload has that. It returns list unchanged if a category is
// ambiguous or no overload remains.
func resolveUnknownCategories(list []overload, args []types.T) []overload {
	kept := slices.Clone(list)
	for i, arg := range args {
		if !isUnknown(arg) {
			continue
		}
		category, ok := selectCategory(list, i)
		if !ok {
			return list
		}
		preferred := slices.ContainsFunc(list, func(o overload) bool {
			return o.params[i].Category == category && o.params[i].Preferred
		})
		kept = slices.DeleteFunc(kept, func(o overload) bool {
			return o.params[i].Category != category || preferred && !o.params[i].Preferred
		})
	}
	if len(kept) == 0 {
		return list
	}
	return kept
}

// selectCategory returns the string category if parameter i of any overload has it, or else the category that all have.
func selectCategory(list []overload, i int) (category types.Category, ok bool) {
	category, ok = list[0].params[i].Category, true
	for _, o := range list {
		if o.params[i].Category == types.CategoryString {
			return types.CategoryString, true
		}
		ok = ok && o.params[i].Category == category
	}
	return category, ok
}

// assumeKnownType is the last resolution step: if all known arguments have one type, it assumes that type for the
// unknown ones.
func assumeKnownType(list []overload, args []types.T) []overload {
	known := slices.CompactFunc(slices.DeleteFunc(slices.Clone(args), isUnknown), types.T.Is)
	if len(list) == 1 || len(known) != 1 {
		return list
	}
	assumed := slices.Repeat(known, len(args))
	kept := slices.DeleteFunc(slices.Clone(list), func(o overload) bool { return !acceptsArgs(o.params, assumed) })
	if len(kept) == 1 {
		return kept
	}
	return list
}

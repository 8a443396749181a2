package function

import (
	"slices"

	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// FindCast returns the cast between two types: a registered cast, an element-wise array cast, or an I/O conversion
// through the text format. Its Fn is the same pointer on every call, and reads the actual types from its Call.
func FindCast(from, to types.T) (*Cast, bool) {
	if c, ok := casts[[2]types.OID{from.OID, to.OID}]; ok {
		return c, true
	}
	context, fn, ok := deriveCast(from, to)
	if !ok {
		return nil, false
	}
	return &Cast{From: from.WithoutModifier(), To: to.WithoutModifier(), Context: context, Fn: fn}, true
}

var saturatingCasts = map[[2]types.OID]*Scalar{}

// RegisterSaturatingCast registers the variant of a cast that comparisons use. It maps a value outside the range of the
// result type to an invalid value that orders correctly relative to the valid ones.
func RegisterSaturatingCast(fn *Scalar) {
	saturatingCasts[[2]types.OID{fn.Args[0].OID, fn.Result.OID}] = fn
}

// FindSaturatingCast returns a function that RegisterSaturatingCast added, or nil.
func FindSaturatingCast(from, to types.T) *Scalar {
	return saturatingCasts[[2]types.OID{from.OID, to.OID}]
}

// CanCast reports whether a cast between from and to is allowed in context.
func CanCast(from, to types.T, context CastContext) bool {
	if from.Is(to) {
		return true
	}
	if c, ok := casts[[2]types.OID{from.OID, to.OID}]; ok {
		return c.Context <= context
	}
	requiredContext, _, ok := deriveCast(from, to)
	return ok && requiredContext <= context
}

func deriveCast(from, to types.T) (CastContext, *Scalar, bool) {
	switch {
	case from.Is(to):
		return Implicit, nil, true
	case isUnknown(from):
		return Implicit, parseCasts[getInputVolatility(to)], true
	case from.IsArray() && to.IsArray() && to.SQLName == "": // int2vector and oidvector have a SQLName and fixed bounds
		element, ok := FindCast(from.Element(), to.Element())
		if !ok {
			return Explicit, nil, false
		}
		if element.Fn == nil {
			return element.Context, nil, true
		}
		return element.Context, arrayCasts[element.Fn.Volatility], true
	case to.Category == types.CategoryString:
		return Assignment, printCasts[getOutputVolatility(from)], true
	case from.Category == types.CategoryString:
		return Explicit, parseCasts[getInputVolatility(to)], true
	}
	return Explicit, nil, false
}

// getInputVolatility returns the volatility of parsing t's text format. For an array, it is stable if either conversion
// of its elements is.
func getInputVolatility(t types.T) Volatility {
	switch {
	case t.StableInput:
		return Stable
	case t.IsArray():
		return max(getInputVolatility(t.Element()), getOutputVolatility(t))
	}
	return Immutable
}

// getOutputVolatility returns the volatility of printing t's text format.
func getOutputVolatility(t types.T) Volatility {
	switch {
	case t.IsArray():
		return getOutputVolatility(t.Element())
	case t.StableOutput:
		return Stable
	}
	return Immutable
}

// DependsOnSettings reports whether a call with these types depends on a setting, such as TimeZone or DateStyle.
func (s *Scalar) DependsOnSettings(args []types.T, result types.T) bool {
	isClock := len(args) == 0 && result.Is(types.TimestampTZ)
	dependsOnSession := func(t types.T) bool { return max(getInputVolatility(t), getOutputVolatility(t)) == Stable }
	return s.ReadsSettings ||
		s.Volatility == Stable && !isClock && (dependsOnSession(result) || slices.ContainsFunc(args, dependsOnSession))
}

// The derived casts, by volatility. They are set in init because castElements refers to them.
var parseCasts, printCasts, arrayCasts [Stable + 1]*Scalar

func init() {
	for v := range Stable + 1 {
		parseCasts[v], printCasts[v], arrayCasts[v] = defineConversion("cast", ParseText),
			defineConversion("cast", PrintText), defineConversion("cast", castElements)
		parseCasts[v].Volatility, printCasts[v].Volatility, arrayCasts[v].Volatility = v, v, v
		printCasts[v].CanFail = false
	}
}

func defineConversion(name string, eval Kernel) *Scalar {
	return DefineScalar(NewSignature(name, types.Any, types.Any), CanFail, eval)
}

// ParseText is the kernel of a cast that parses the text format of its result type.
func ParseText(call *Call, args []*vector.Vector, out *vector.Vector) error {
	t := call.Result
	out.Reset(vector.Encoding(t.Layout), call.Rows)
	var meter BatchMeter
	for i, text := range args[0].Strs[:call.Rows] {
		v, err := t.Codec.Parse(t, text, call.Env)
		if err == nil && len(v.Str) != len(text) { // a result of equal length may share the memory of text
			err = meter.AddValue(call, len(v.Str))
		}
		if err != nil {
			return err
		}
		out.SetValue(i, v)
	}
	return nil
}

// PrintText is the kernel of a cast that prints the text format of its argument.
func PrintText(call *Call, args []*vector.Vector, out *vector.Vector) error {
	t := call.Args[0]
	err := BuildRows(call, out, func(dst []byte, row int) ([]byte, error) {
		return t.AppendText(dst, args[0].GetValue(row), call.Env), nil
	})
	if err == nil && call.Result.Is(types.Name) {
		for i, text := range out.Strs {
			out.Strs[i] = types.TruncateName(text)
		}
	}
	return err
}

// castElements applies the element cast to the elements of all arrays in the batch, in one kernel call.
func castElements(call *Call, args []*vector.Vector, out *vector.Vector) error {
	s, arrays := GetScratch[elementCast](call), args[0].Strs[:call.Rows]
	if s.fn == nil {
		from, to := call.Args[0].Element(), call.Result.Element()
		cast, _ := FindCast(from, to)
		s.fn = cast.Fn
		s.call = Call{Args: []types.T{from}, Result: to}
	}
	s.call.Context = call.Context
	if err := s.convertElements(arrays); err != nil {
		return err
	}
	results, next := s.results.Flatten(&s.flat), 0
	return BuildRows(call, out, func(dst []byte, row int) ([]byte, error) {
		a := types.ReadArray(arrays[row])
		s.builder.Reset(s.call.Result)
		for i := range a.Len() {
			if a.IsNull(i) {
				s.builder.Add(types.Null)
				continue
			}
			AddElement(&s.builder, results, next)
			next++
		}
		return s.builder.AppendEncoded(dst, a.DecodeDims()...), nil
	})
}

type elementCast struct {
	fn                      *Scalar
	call                    Call
	elements, results, flat vector.Vector
	builder                 types.ArrayBuilder
}

// convertElements casts the non-NULL elements of arrays into s.results.
func (s *elementCast) convertElements(arrays []string) error {
	const bytesPerElement = 32
	total := 0
	for _, encoded := range arrays {
		total += types.ReadArray(encoded).Len()
	}
	if err := s.call.checkBatchMemory(int64(total) * bytesPerElement); err != nil {
		return err
	}
	s.elements.Reset(vector.Encoding(s.call.Args[0].Layout), total)
	n := 0
	for _, encoded := range arrays {
		a := types.ReadArray(encoded)
		for i := range a.Len() {
			if !a.IsNull(i) {
				SetElement(&s.elements, n, a, i)
				n++
			}
		}
	}
	s.call.Rows = n
	if n == 0 {
		return nil
	}
	s.elements.Reset(s.elements.Encoding, n)
	return s.fn.Eval(&s.call, []*vector.Vector{&s.elements}, &s.results)
}

var (
	assignmentModifierCast = defineConversion("fit", newModifierKernel(false))
	explicitModifierCast   = defineConversion("fit", newModifierKernel(true))
	modifierCasts          = map[types.OID]*Scalar{}
)

// RegisterModifierCast registers fn, a vectorized function that applies the modifier of t in both explicit and
// assignment casts.
func RegisterModifierCast(t types.T, fn *Scalar) { modifierCasts[t.OID] = fn }

// FindModifierCast returns the function that applies the modifier of its Call.Result to a value of type t, or nil if t
// accepts no modifier. Text is truncated only if explicit is set.
func FindModifierCast(t types.T, explicit bool) *Scalar {
	if fn, ok := modifierCasts[t.OID]; ok {
		return fn
	}
	if t.IsArray() {
		t = t.Element()
	}
	if _, ok := t.Codec.(types.ModifierCodec); !ok {
		return nil
	}
	if explicit {
		return explicitModifierCast
	}
	return assignmentModifierCast
}

func newModifierKernel(explicit bool) Kernel {
	return func(call *Call, args []*vector.Vector, out *vector.Vector) error {
		if call.Result.Is(types.Bpchar) { // padding can multiply a batch's size
			if err := call.checkBatchMemory(int64(call.Rows) * int64(call.Result.Mod)); err != nil {
				return err
			}
		}
		out.Reset(vector.Encoding(call.Result.Layout), call.Rows)
		var meter BatchMeter
		for i := range call.Rows {
			v, err := call.Result.ApplyModifierWithLimit(args[0].GetValue(i), explicit, call.Env)
			if err == nil && call.Result.IsArray() {
				err = meter.AddValue(call, len(v.Str))
			}
			if err != nil {
				return err
			}
			out.SetValue(i, v)
		}
		return nil
	}
}

package text

import (
	"math"
	"strings"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// lengthUnit is the unit of positions and lengths: characters for text and bytes for bytea.
type lengthUnit struct {
	t          types.T
	countUnits func(s string) int
	findOffset func(s string, n int64) int
}

var (
	characterUnit = lengthUnit{types.Text, CountChars, FindCharOffset}
	byteUnit      = lengthUnit{
		types.Bytea,
		func(s string) int { return len(s) },
		func(s string, n int64) int { return int(min(max(n, 0), int64(len(s)))) },
	}
)

var errNegativeLength = pgerr.New(pgerr.SubstringError, "negative substring length not allowed")

func init() {
	text, integer := types.Text, types.Int4
	for _, u := range []lengthUnit{characterUnit, byteUnit} {
		for _, name := range []string{"substring", "substr"} {
			registerScalar(function.NewSignature(name, u.t, u.t, integer), function.MapBinary(u.sliceFrom))
			function.Register(function.DefineScalar(function.NewSignature(name, u.t, u.t, integer, integer),
				function.CanFail, u.evalSubstring).
				WithSafeArgument(2, func(count types.Value) bool { return count.Int >= 0 }))
		}
		registerScalar(function.NewSignature("position", integer, u.t, u.t), u.evalPosition)
		registerScalar(function.NewSignature("octet_length", integer, u.t), newByteLengthKernel(1))
		registerScalar(function.NewSignature("bit_length", integer, u.t), newByteLengthKernel(8))
	}
	registerScalar(function.NewSignature("length", integer, types.Bytea), newByteLengthKernel(1))
	registerScalar(function.NewSignature("octet_length", integer, types.Bpchar), newByteLengthKernel(1))
	for _, name := range []string{"length", "char_length", "character_length"} {
		registerScalar(function.NewSignature(name, integer, text), evalCharLength)
	}
	registerScalar(function.NewSignature("strpos", integer, text, text), characterUnit.evalPosition)
	registerScalar(function.NewSignature("left", text, text, integer), function.MapBinary(evalLeft))
	registerScalar(function.NewSignature("right", text, text, integer), function.MapBinary(evalRight))
	for _, name := range []string{"starts_with", "^@"} {
		registerScalar(function.NewSignature(name, types.Bool, text, text),
			function.MapBinary(func(s, prefix string) int64 { return types.BoolToInt(strings.HasPrefix(s, prefix)) }))
	}
	function.Register(function.DefineScalar(function.NewSignature("split_part", text, text, text, integer),
		function.CanFail, function.LiftTernary(evalSplitPart)).
		WithSafeArgument(2, func(field types.Value) bool { return field.Int != 0 }))

	for name, sides := range map[string]stringSides{"btrim": bothSides, "ltrim": leftSide, "rtrim": rightSide} {
		registerScalar(function.NewSignature(name, text, text), function.MapUnary(sides.trimSpaces))
		registerScalar(function.NewSignature(name, text, text, text), sides.evalTrim)
		registerScalar(function.NewSignature(name, types.Bytea, types.Bytea, types.Bytea), sides.evalTrim)
	}
}

// registerScalar registers a function with the default traits.
func registerScalar(sig function.Signature, eval function.Kernel) {
	function.Register(function.DefineScalar(sig, function.DefaultTraits, eval))
}

func registerFallible(sig function.Signature, eval function.Kernel) {
	function.Register(function.DefineScalar(sig, function.CanFail, eval))
}

func evalCharLength(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	results := vector.ResetValues[int64](out, call.Rows)
	for i, s := range args[0].Strs[:len(results)] {
		results[i] = int64(CountChars(s))
	}
	out.Bits = vector.ComputeBits(0, types.MaxValueSize)
	return nil
}

func newByteLengthKernel(factor int64) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		results := vector.ResetValues[int64](out, call.Rows)
		for i, s := range args[0].Strs[:len(results)] {
			results[i] = factor * int64(len(s))
			if results[i] > math.MaxInt32 {
				return pgerr.New(pgerr.NumericValueOutOfRange, "integer out of range")
			}
		}
		return nil
	}
}

// sliceFrom returns the suffix of s that begins at the 1-based position start.
func (u lengthUnit) sliceFrom(s string, start int64) string { return s[u.findOffset(s, start-1):] }

// evalSubstring implements substring(s, start, count). If start < 1, the positions before 1 are included in count.
func (u lengthUnit) evalSubstring(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	results := vector.ResetValues[string](out, call.Rows)
	starts, counts := args[1].Ints[:len(results)], args[2].Ints[:len(results)]
	for i, s := range args[0].Strs[:len(results)] {
		startIndex, end := starts[i]-1, starts[i]-1+counts[i]
		switch {
		case counts[i] < 0:
			return errNegativeLength
		case startIndex >= 0 && end <= wordSize && len(s) >= wordSize && loadWord(s, 0)&highBits == 0:
			results[i] = s[startIndex:end]
		default:
			results[i] = u.sliceFrom(s[:u.findOffset(s, end)], starts[i])
		}
	}
	return nil
}

func (u lengthUnit) evalPosition(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	results, subjects := vector.ResetValues[int64](out, call.Rows), args[0].Strs
	err := function.ForEachRun(args[1], call.Rows, func(needle string, lo, hi int) error {
		kernel.FindSubstring(results[lo:hi], subjects[lo:hi], needle)
		return nil
	})
	for i, offset := range results {
		results[i] = offset + 1
		if offset > 0 {
			results[i] = int64(u.countUnits(subjects[i][:offset]) + 1)
		}
	}
	return err
}

func evalLeft(s string, n int64) string {
	if n < 0 {
		return s[:FindCharOffsetFromEnd(s, -n)]
	}
	return s[:FindCharOffset(s, n)]
}

func evalRight(s string, n int64) string {
	if n < 0 {
		return s[FindCharOffset(s, -n):]
	}
	return s[FindCharOffsetFromEnd(s, n):]
}

func evalSplitPart(_ *function.Call, s, delimiter string, field int64) (string, error) {
	if field == 0 {
		return "", pgerr.New(pgerr.InvalidParameterValue, "field position must not be zero")
	}
	if delimiter == "" {
		if field == 1 || field == -1 {
			return s, nil
		}
		return "", nil
	}
	if field < 0 {
		field += int64(strings.Count(s, delimiter)) + 2
	}
	for more := true; more && field > 0; field-- {
		var part string
		if part, s, more = cutDelimiter(s, delimiter); field == 1 {
			return part, nil
		}
	}
	return "", nil
}

// stringSides selects the sides of a string to trim or pad.
type stringSides uint8

const (
	leftSide stringSides = 1 << iota
	rightSide
	bothSides = leftSide | rightSide
)

func (e stringSides) trimSpaces(s string) string { return e.trimByteSet(s, &spaces) }

// byteSet is a membership table indexed by byte value.
type byteSet [256]bool

var spaces = byteSet{' ': true}

func (e stringSides) trimByteSet(s string, set *byteSet) string {
	for e&leftSide != 0 && s != "" && set[s[0]] {
		s = s[1:]
	}
	for e&rightSide != 0 && s != "" && set[s[len(s)-1]] {
		s = s[:len(s)-1]
	}
	return s
}

// evalTrim trims bytewise unless the argument is text and trimChars contains a multibyte character.
func (e stringSides) evalTrim(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	results := vector.ResetValues[string](out, call.Rows)
	return function.ForEachRun(args[1], call.Rows, func(trimChars string, lo, hi int) error {
		var set byteSet
		for i := range len(trimChars) {
			set[trimChars[i]] = true
		}
		isBytewise := call.Result.Is(types.Bytea) || CountChars(trimChars) == len(trimChars)
		for i, s := range args[0].Strs[lo:hi] {
			if isBytewise {
				results[lo+i] = e.trimByteSet(s, &set)
			} else {
				results[lo+i] = e.trimCharacters(s, trimChars)
			}
		}
		return nil
	})
}

func (e stringSides) trimCharacters(s, set string) string {
	switch e {
	case leftSide:
		return strings.TrimLeft(s, set)
	case rightSide:
		return strings.TrimRight(s, set)
	default:
		return strings.Trim(s, set)
	}
}

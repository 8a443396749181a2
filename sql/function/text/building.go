package text

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Exceeding the memory budget does not make a function CanFail, in this or any other package, unless an argument
// determines the result size: a condition such as n < 100 must then be evaluated first.
func init() {
	text, integer := types.Text, types.Int4
	function.Register(function.DefineScalar(function.NewSignature("reverse", text, text), function.Injective,
		newTransformKernel(appendReversed)))
	registerScalar(function.NewSignature("replace", text, text, text, text), function.BuildTernary(appendReplaced))
	registerScalar(function.NewSignature("translate", text, text, text, text), function.BuildTernary(appendTranslated))

	registerWithSizeArg := func(sig function.Signature, eval function.Kernel) {
		const maxSafeSize = 1000
		isSafeSize := func(size types.Value) bool { return size.Int <= maxSafeSize }
		function.Register(function.DefineScalar(sig, function.CanFail, eval).WithSafeArgument(1, isSafeSize))
	}
	registerWithSizeArg(function.NewSignature("repeat", text, text, integer), function.BuildBinary(appendRepeated))
	for name, side := range map[string]stringSides{"lpad": leftSide, "rpad": rightSide} {
		registerWithSizeArg(function.NewSignature(name, text, text, integer, text),
			function.BuildTernary(side.appendPadded))
		registerWithSizeArg(function.NewSignature(name, text, text, integer), function.BuildBinary(
			func(call *function.Call, dst []byte, s string, width int64) ([]byte, error) {
				return side.appendPadded(call, dst, s, width, " ")
			}))
	}
	for _, u := range []lengthUnit{characterUnit, byteUnit} {
		registerFallible(function.NewSignature("overlay", u.t, u.t, u.t, integer), u.evalOverlay)
		registerFallible(function.NewSignature("overlay", u.t, u.t, u.t, integer, integer), u.evalOverlay)
	}
}

// newTransformKernel returns a kernel for a function f whose result is at most about twice as long as its argument.
func newTransformKernel(f func(dst []byte, s string) []byte) function.Kernel {
	return function.WithExpansionCheck(2, func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		results, arena := vector.ResetValues[string](out, call.Rows), out.Arena()
		for i, s := range args[0].Strs[:len(results)] {
			results[i] = arena.CommitString(f(arena.GetBuffer(len(s)), s))
		}
		return nil
	})
}

func appendCapitalized(dst []byte, s string) []byte {
	start, inWord := len(dst), false
	dst = AppendLower(dst, s)
	for i, c := range dst[start:] {
		isLetter := c-'a' <= 'z'-'a'
		if isLetter && !inWord {
			dst[start+i] -= 'a' - 'A'
		}
		inWord = isLetter || c-'0' <= 9
	}
	return dst
}

func appendReversed(dst []byte, s string) []byte {
	if start := len(dst); CountChars(s) == len(s) {
		dst = append(dst, s...)
		slices.Reverse(dst[start:])
		return dst
	}
	for s != "" {
		offset := FindCharOffsetFromEnd(s, 1)
		dst, s = append(dst, s[offset:]...), s[:offset]
	}
	return dst
}

func appendReplaced(call *function.Call, dst []byte, s, from, to string) ([]byte, error) {
	if from == "" {
		return append(dst, s...), nil
	}
	// Counting the occurrences costs an extra pass, so the size is checked only if the result could be large.
	if growth := int64(len(to) - len(from)); growth*int64(len(s)) > math.MaxUint16 {
		if err := call.CheckValueSize(int64(len(s)) + growth*int64(strings.Count(s, from))); err != nil {
			return nil, err
		}
	}
	for {
		offset := strings.Index(s, from)
		if offset < 0 {
			return append(dst, s...), nil
		}
		dst = append(append(dst, s[:offset]...), to...)
		s = s[offset+len(from):]
	}
}

// translation maps each character to its replacement or to deletedRune.
type translation struct {
	ascii    [utf8.RuneSelf]rune
	nonASCII map[rune]rune
}

const deletedRune = -1

func newTranslation(sets [2]string) (*translation, error) {
	t := &translation{nonASCII: map[rune]rune{}}
	for c := range t.ascii {
		t.ascii[c] = rune(c)
	}
	to := []rune(sets[1])
	// The first occurrence of a character takes precedence, so the loop runs backward.
	for i, c := range slices.Backward([]rune(sets[0])) {
		replacement := rune(deletedRune)
		if i < len(to) {
			replacement = to[i]
		}
		if c < utf8.RuneSelf {
			t.ascii[c] = replacement
		} else {
			t.nonASCII[c] = replacement
		}
	}
	return t, nil
}

func appendTranslated(call *function.Call, dst []byte, s, from, to string) ([]byte, error) {
	t, err := function.MemoizeLast(call, [2]string{from, to}, newTranslation)
	for _, c := range s {
		if c < utf8.RuneSelf {
			c = t.ascii[c]
		} else if replacement, ok := t.nonASCII[c]; ok {
			c = replacement
		}
		if c != deletedRune {
			start := len(dst)
			dst = utf8.AppendRune(dst, c)
			call.Env.CheckGrowth(start, len(dst))
		}
	}
	return dst, err
}

func appendRepeated(call *function.Call, dst []byte, s string, count int64) ([]byte, error) {
	size := max(count, 0) * int64(len(s))
	if err := call.CheckValueSize(size); err != nil || size == 0 {
		return dst, err
	}
	start, end := len(dst), len(dst)+int(size)
	dst = append(slices.Grow(dst, int(size)), s...)
	for len(dst) < end {
		dst = append(dst, dst[start:min(len(dst), start+end-len(dst))]...)
	}
	return dst, nil
}

func (e stringSides) appendPadded(call *function.Call, dst []byte, s string, width int64, fill string) ([]byte, error) {
	padLength := width - int64(CountChars(s))
	if padLength <= 0 || fill == "" {
		return append(dst, s[:FindCharOffset(s, width)]...), nil
	}
	if width > types.MaxValueSize/utf8.UTFMax {
		return nil, call.CheckValueSize(math.MaxInt64)
	}
	if e == rightSide {
		dst = append(dst, s...)
	}
	fullCopies, partialBytes := padLength, 0
	if len(fill) > 1 {
		fillLength := int64(CountChars(fill))
		fullCopies, partialBytes = padLength/fillLength, FindCharOffset(fill, padLength%fillLength)
	}
	dst, err := appendRepeated(call, dst, fill, fullCopies)
	dst = append(dst, fill[:partialBytes]...)
	if e == leftSide {
		dst = append(dst, s...)
	}
	return dst, err
}

func (u lengthUnit) evalOverlay(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
	return function.BuildRows(call, out, func(dst []byte, row int) ([]byte, error) {
		s, inserted, start := args[0].Strs[row], args[1].Strs[row], args[2].Ints[row]
		suffixStart := start + int64(u.countUnits(inserted))
		if len(args) > 3 {
			suffixStart = start + args[3].Ints[row]
		}
		switch {
		case start <= 0:
			return nil, errNegativeLength
		case suffixStart > math.MaxInt32:
			return nil, pgerr.New(pgerr.NumericValueOutOfRange, "integer out of range")
		}
		return append(append(append(dst, s[:u.findOffset(s, start-1)]...), inserted...),
			u.sliceFrom(s, suffixStart)...), nil
	})
}

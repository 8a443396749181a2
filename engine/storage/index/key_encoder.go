package index

import (
	"cmp"
	"math"
	"math/bits"
	"unsafe"

	"github.com/coppicedb/coppice/engine/storage/column"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// keyEncoder maps each key to a key word, such that two keys are equal if and only if their words are equal.
//
// The word of a single integer or dictionary code is that number. Multiple parts are the digits of a mixed-radix
// number. A key of another type, or one that exceeds 63 bits, is normalized to a string and interned in internedKeys.
type keyEncoder struct {
	parts        []Part
	digits       []digit
	internedKeys *vector.Dict
}

// digit is the range and the stride of one key part in a mixed-radix key word.
type digit struct {
	base         int64
	span, stride uint64
	// translator is nil unless the part is a text column.
	translator *translator
}

// absentWord is the word of a composite or dictionary-encoded key that matches no row.
const absentWord = -1

// newKeyEncoder returns an encoder for src. It widens the digits whose ranges overflowed in old, which may be nil.
func (x *Index) newKeyEncoder(src keySource, old *keyEncoder) *keyEncoder {
	k := &keyEncoder{parts: x.parts, digits: make([]digit, len(x.parts))}
	stride := uint64(1)
	for i := len(x.parts) - 1; i >= 0; i-- {
		if !x.parts[i].isDirect() {
			return &keyEncoder{parts: x.parts, internedKeys: new(vector.Dict)}
		}
		lo, hi := src.getBounds(i)
		if old != nil {
			lo, hi = old.digits[i].widenRange(lo, hi)
		}
		d := digit{base: lo, span: uint64(hi-lo) + 1, stride: stride}
		carry, product := bits.Mul64(d.span, stride)
		if len(x.parts) > 1 && (d.span == 0 || carry != 0 || product > math.MaxInt64) {
			return &keyEncoder{parts: x.parts, internedKeys: new(vector.Dict)}
		}
		if i == 0 {
			// the most significant digit can use the whole remaining range
			d.span = min(math.MaxInt64/stride, uint64(math.MaxInt64-max(lo, 0))+1)
		}
		if x.parts[i].Kind == column.KindText {
			d.translator = &translator{target: src.getDictionary(i), onGrowth: x.updateAccounting}
		}
		k.digits[i] = d
		stride = product
	}
	return k
}

// getDictionary returns the dictionary of a direct text part. A column without rows has none, and gets an empty one.
func (src keySource) getDictionary(part int) *vector.Dict {
	return cmp.Or(src.columns[part].Summary().Dict, emptyDictionary)
}

var emptyDictionary = new(vector.Dict)

// getBounds returns the minimum and maximum stored number of a direct key part.
func (src keySource) getBounds(part int) (lo, hi int64) {
	if s := src.columns[part].Summary(); s.Min <= s.Max {
		return s.Min, s.Max
	}
	return 0, 0
}

func (d digit) containsNumber(number int64) bool {
	return number >= d.base && uint64(number-d.base) < d.span
}

// widenRange extends [lo, hi] by its size on each side on which it exceeds the range of d, and retains the headroom of
// d on the other sides.
func (d digit) widenRange(lo, hi int64) (int64, int64) {
	const magnitudeLimit = 1 << 60
	if lo < -magnitudeLimit || hi > magnitudeLimit || d.base < -4*magnitudeLimit {
		return lo, hi
	}
	rangeSize := hi - lo + 1
	if !d.containsNumber(max(hi, d.base)) {
		hi += rangeSize
	} else if d.span < 4*uint64(rangeSize) {
		hi = d.base + int64(d.span) - 1
	}
	if lo < d.base {
		return lo - rangeSize, hi
	}
	return d.base, hi
}

// canEncode reports whether every key of src has a word.
func (k *keyEncoder) canEncode(src keySource) bool {
	for i, d := range k.digits {
		if d.translator != nil && d.translator.target != src.getDictionary(i) {
			return false
		}
		if len(k.digits) > 1 {
			if lo, hi := src.getBounds(i); !d.containsNumber(lo) || !d.containsNumber(hi) {
				return false
			}
		}
	}
	return true
}

// computeWordBounds returns a range that contains the word of every key of src.
func (k *keyEncoder) computeWordBounds(src keySource) (lo, hi int64) {
	if k.internedKeys != nil {
		return 0, int64(src.countRows()) - 1
	}
	lo, hi = src.getBounds(0)
	if len(k.digits) == 1 {
		return lo, hi
	}
	d := k.digits[0]
	return (lo - d.base) * int64(d.stride), (hi-d.base+1)*int64(d.stride) - 1
}

// encodeWords returns the words of the first n rows of keys. The word of a key with a NULL is unspecified.
func (k *keyEncoder) encodeWords(keys []*vector.Vector, n int, s *scratch) []int64 {
	if len(k.digits) == 1 {
		return k.digits[0].convertToNumbers(keys[0], s)
	}
	s.words = vector.ExtendSlice(s.words[:0], n)
	if k.internedKeys != nil {
		k.internedKeys.FindCodes(k.normalizeKeys(keys, n, s), s.words)
		return s.words
	}
	for p, d := range k.digits {
		numbers := d.convertToNumbers(keys[p], s)[:n]
		for i, word := range s.words {
			digitValue := uint64(numbers[i] - d.base)
			s.words[i] = word + int64(digitValue*d.stride)
			if digitValue >= d.span || word < 0 {
				s.words[i] = absentWord
			}
		}
	}
	return s.words
}

// encodeInsertedWords is encodeWords for an insert: it interns the keys that are new.
func (k *keyEncoder) encodeInsertedWords(keys []*vector.Vector, n int, s *scratch) ([]int64, error) {
	if k.internedKeys == nil {
		return k.encodeWords(keys, n, s), nil
	}
	s.words = vector.ResizeSlice(s.words, n)
	if !k.internedKeys.AddValues(k.normalizeKeys(keys, n, s), s.mergeNullMasks(keys), s.words) {
		return nil, pgerr.New(pgerr.ProgramLimitExceeded, "the keys of an index exceed %d bytes", vector.MaxStringsSize)
	}
	return s.words, nil
}

// hasSameEncoding reports whether the numbers of key are comparable with the column's without a dictionary translation.
func (d digit) hasSameEncoding(key *vector.Vector) bool {
	return d.translator == nil || key.Dict == d.translator.target
}

func (d digit) convertToNumbers(key *vector.Vector, s *scratch) []int64 {
	if d.hasSameEncoding(key) {
		return getStoredNumbers(key, &s.numbers)
	}
	s.numbers = vector.ResizeSlice(s.numbers, key.Len())
	if !key.Const || len(s.numbers) < 2 {
		d.translator.translateKeys(key, s.numbers, s)
		return s.numbers
	}
	firstValue := key.Slice(0, 1)
	d.translator.translateKeys(&firstValue, s.numbers[:1], s)
	for i, code := 1, s.numbers[0]; i < len(s.numbers); i++ {
		s.numbers[i] = code
	}
	return s.numbers
}

func getStoredNumbers(key *vector.Vector, buffer *[]int64) []int64 {
	if key.Encoding != vector.Float {
		return key.Ints
	}
	*buffer = vector.ResizeSlice(*buffer, len(key.Floats))
	for i, f := range key.Floats {
		(*buffer)[i] = types.ComputeFloatKey(f)
	}
	return *buffer
}

// normalizeKeys encodes each key as one string, which is valid until s is reused.
func (k *keyEncoder) normalizeKeys(keys []*vector.Vector, n int, s *scratch) []string {
	s.flat = vector.ExtendSlice(s.flat, len(keys))
	s.strings = vector.ResizeSlice(s.strings, n)
	s.encoded = s.encoded[:0]
	flat := make([]*vector.Vector, len(keys))
	for p, key := range keys {
		flat[p] = key.Flatten(&s.flat[p])
	}
	for i := range n {
		start := len(s.encoded)
		for p, key := range flat {
			if !key.IsNull(i) {
				s.encoded = k.parts[p].Type.AppendKey(s.encoded, key.GetValue(i))
			}
		}
		s.strings[i] = unsafe.String(unsafe.SliceData(s.encoded[start:]), len(s.encoded)-start)
	}
	return s.strings
}

func (k *keyEncoder) computeSize() (computeSize int64) {
	if k.internedKeys != nil {
		return k.internedKeys.Size()
	}
	for _, d := range k.digits {
		if d.translator != nil {
			computeSize += d.translator.computeSize()
		}
	}
	return computeSize
}

// Package jsonb implements two representations of JSON: [Text], the original input, and [Value], a normalised and
// indexed binary encoding. Both are strings in which a nested value is a substring, so reads do not allocate.
//
// The nesting depth of a document is at most [MaxDepth], so traversals may be recursive. Start with [Value], then
// [Builder].
package jsonb

import (
	"cmp"
	"encoding/binary"
	"iter"
	"strings"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// Kind is the type of a JSON value. The constants are declared in sort order.
type Kind uint8

// The kinds.
const (
	Null Kind = iota
	String
	Number
	Boolean
	Array
	Object
)

func (k Kind) String() string {
	return [...]string{"null", "string", "number", "boolean", "array", "object"}[k]
}

// IsScalar reports whether k is neither Array nor Object.
func (k Kind) IsScalar() bool { return k < Array }

// MaxDepth is the maximum nesting depth of arrays and objects.
const MaxDepth = 5000

// ErrTooDeep is the error for a document whose nesting depth exceeds MaxDepth.
var ErrTooDeep = pgerr.New(pgerr.StatementTooComplex, "JSON value is nested more than %d levels deep", MaxDepth)

// Value is a jsonb value: a byte for its Kind, and then
//
//	string          its bytes
//	number          a decimal's encoding
//	boolean         0 or 1
//	array, object   its items, where each ends (4 bytes), their count (4 bytes) and its depth (2 bytes)
//
// An object's items alternate between string keys and their values. The keys are distinct, and sorted by length and
// then bytewise. The offset table is at the end, so that a Builder only appends.
type Value string

// The encodings of the constant values.
const (
	NullValue   Value = "\x00"
	False       Value = "\x03\x00"
	True        Value = "\x03\x01"
	EmptyArray  Value = "\x04\x00\x00\x00\x00\x01\x00"
	EmptyObject Value = "\x05\x00\x00\x00\x00\x01\x00"
)

const (
	offsetSize  = 4
	depthSize   = 2
	trailerSize = offsetSize + depthSize
)

// NewString returns the jsonb string with the contents s.
func NewString(s string) Value { return Value(rune(String)) + Value(s) }

// NewNumber returns the jsonb number for d, which must be finite.
func NewNumber(d decimal.Decimal) Value {
	return Value(d.AppendEncoded(append(make([]byte, 0, 1+decimal.Int128Size), byte(Number))))
}

// Kind returns v's type.
func (v Value) Kind() Kind { return Kind(v[0]) }

// Content returns the characters of a string.
func (v Value) Content() string { return string(v[1:]) }

// DecodeNumber decodes v, which must be a number.
func (v Value) DecodeNumber() decimal.Decimal { return decimal.Decode(v.Content()) }

func (v Value) readOffset(position int) int {
	return int(binary.LittleEndian.Uint32([]byte(v[position : position+offsetSize])))
}

func (v Value) depth() int {
	if v.Kind().IsScalar() {
		return 0
	}
	return int(binary.LittleEndian.Uint16([]byte(v[len(v)-depthSize:])))
}

// itemList provides indexed access to the items of an array or object.
type itemList struct {
	v                  Value
	tableOffset, count int
}

func (v Value) getItems() itemList {
	count := v.readOffset(len(v) - trailerSize)
	return itemList{v, len(v) - trailerSize - count*offsetSize, count}
}

func (items itemList) getItem(i int) Value {
	start := 1
	if i > 0 {
		start = items.v.readOffset(items.tableOffset + (i-1)*offsetSize)
	}
	return items.v[start:items.v.readOffset(items.tableOffset+i*offsetSize)]
}

// Len returns the number of items of an array or an object.
func (v Value) Len() int { return v.getItems().count }

// GetItem returns the item at index i of an array or an object.
func (v Value) GetItem(i int) Value { return v.getItems().getItem(i) }

// NextItem returns the item of an array or an object at cursor, which starts at zero, and the next cursor. The item is
// empty at the end. Unlike an iterator, it does not allocate in generic code.
func (v Value) NextItem(cursor int) (Value, int) {
	if items := v.getItems(); cursor < items.count {
		return items.getItem(cursor), cursor + 1
	}
	return "", cursor
}

// GetElement returns the array element at the zero-based index i. A negative i counts from the end.
func (v Value) GetElement(i int) (Value, bool) {
	if v.Kind() != Array {
		return "", false
	}
	items := v.getItems()
	if i < 0 {
		i += items.count
	}
	if i < 0 || i >= items.count {
		return "", false
	}
	return items.getItem(i), true
}

func compareKeys(a, b string) int {
	if len(a) != len(b) {
		return cmp.Compare(len(a), len(b))
	}
	return strings.Compare(a, b)
}

// GetField returns the value of the object member called key, by binary search.
func (v Value) GetField(key string) (Value, bool) {
	if v.Kind() != Object {
		return "", false
	}
	items := v.getItems()
	for lo, hi := 0, items.count/2; lo < hi; {
		switch middle := (lo + hi) / 2; compareKeys(items.getItem(2*middle).Content(), key) {
		case 0:
			return items.getItem(2*middle + 1), true
		case -1:
			lo = middle + 1
		default:
			hi = middle
		}
	}
	return "", false
}

// IterateElements yields the elements of an array.
func (v Value) IterateElements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for i, items := 0, v.getItems(); i < items.count && yield(items.getItem(i)); {
			i++
		}
	}
}

// IterateMembers yields the keys and values of an object.
func (v Value) IterateMembers() iter.Seq2[Value, Value] {
	return func(yield func(key, value Value) bool) {
		for i, items := 0, v.getItems(); i < items.count && yield(items.getItem(i), items.getItem(i+1)); {
			i += 2
		}
	}
}

// Unquote returns the contents of the string v. Its signature matches [Text.Unquote], and it never fails.
func (v Value) Unquote() (string, error) { return v.Content(), nil }

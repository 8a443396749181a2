package jsonb

import (
	"cmp"
	"encoding/binary"
	"strings"

	"github.com/coppicedb/coppice/sql/decimal"
)

// Compare orders a and b by kind, then by item count, then item by item. As in PostgreSQL, a top-level empty array
// sorts before all other values.
func Compare(a, b Value) int {
	if aEmpty, bEmpty := a == EmptyArray, b == EmptyArray; aEmpty != bEmpty {
		if aEmpty {
			return -1
		}
		return 1
	}
	return compareNested(a, b)
}

func compareNested(a, b Value) int {
	switch kind := a.Kind(); {
	case kind != b.Kind():
		return cmp.Compare(kind, b.Kind())
	case kind == Number:
		return decimal.Compare(a.Content(), b.Content())
	case kind.IsScalar():
		return strings.Compare(a.Content(), b.Content())
	}
	x, y := a.getItems(), b.getItems()
	order := cmp.Compare(x.count, y.count)
	for i := 0; order == 0 && i < x.count; i++ {
		order = compareNested(x.getItem(i), y.getItem(i))
	}
	return order
}

// AppendKey appends a prefix-free sort key for v whose bytewise order matches Compare.
func (v Value) AppendKey(dst []byte) []byte {
	if v == EmptyArray {
		return append(dst, 0)
	}
	return v.appendNestedKey(dst)
}

func (v Value) appendNestedKey(dst []byte) []byte {
	switch dst = append(dst, v[0]+1); v.Kind() {
	case Number:
		return v.DecodeNumber().AppendKey(dst)
	case Array, Object:
		items := v.getItems()
		dst = binary.BigEndian.AppendUint32(dst, uint32(items.count))
		for i := range items.count {
			dst = items.getItem(i).appendNestedKey(dst)
		}
		return dst
	default: // A string cannot contain a zero byte, so zero is a valid terminator.
		return append(append(dst, v.Content()...), 0)
	}
}

// Contains implements v @> contained. A top-level array also contains each of its scalar elements.
func (v Value) Contains(contained Value) bool {
	if v.Kind() == Array && contained.Kind().IsScalar() {
		return v.hasElementContaining(contained)
	}
	return v.containsNested(contained)
}

func (v Value) containsNested(contained Value) bool {
	switch {
	case v.Kind() != contained.Kind():
		return false
	case v.Kind() == Array:
		for element := range contained.IterateElements() {
			if !v.hasElementContaining(element) {
				return false
			}
		}
	case v.Kind() == Object:
		for key, required := range contained.IterateMembers() {
			if value, ok := v.GetField(key.Content()); !ok || !value.containsNested(required) {
				return false
			}
		}
	default:
		return compareNested(v, contained) == 0
	}
	return true
}

func (v Value) hasElementContaining(contained Value) bool {
	for element := range v.IterateElements() {
		if element.containsNested(contained) {
			return true
		}
	}
	return false
}

func (v Value) isString(s string) bool { return v.Kind() == String && v.Content() == s }

// HasKey implements the operator ?. It reports whether s is a key of v, a string element of v, or equal to v.
func (v Value) HasKey(s string) bool {
	if v.Kind() == Array {
		for element := range v.IterateElements() {
			if element.isString(s) {
				return true
			}
		}
	}
	_, isKey := v.GetField(s)
	return isKey || v.isString(s)
}

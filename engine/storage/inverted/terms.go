package inverted

import (
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/coppicedb/coppice/sql/jsonb"
	"github.com/coppicedb/coppice/sql/types"
)

// term is the hash of a property of a row. Equal values have equal terms, even if their bytes differ.
//
// An array has a term for each element that is not NULL, or else one for being empty. A document has a term for each
// scalar together with its member path, and one for each member path that has one key or leads to an array or an
// object. A member path omits the arrays on the way. So a document has all terms of any document that it contains.
type term uint32

// unknownRowTerm is the term of a row whose keys could not be computed.
const unknownRowTerm term = 0

// scope is the hash of an index key's number and, within a document, of the member path.
type scope uint64

func newKeyScope(keyIndex int) scope { return scope(keyIndex) }

// combineHash returns a hash of s and value, which depends on their order.
func (s scope) combineHash(value uint64) scope {
	hi, lo := bits.Mul64(uint64(s)^0x9e3779b97f4a7c15, value^0xc2b2ae3d27d4eb4f)
	return scope(hi ^ lo)
}

func (s scope) enterMember(key string) scope { return s.combineHash(xxh3.HashString(key)) }

// hashExistence returns the term for the existence of the member path s, or for an empty array.
func (s scope) hashExistence() term { return term(s.combineHash(0)) }

// termExtractor computes the terms of values.
type termExtractor struct {
	emit func(term)
	// keyBuffer is reused for normalised keys.
	keyBuffer []byte
}

// emitValueTerms emits the terms of encoded, a value of type t in the index key keyIndex.
func (e *termExtractor) emitValueTerms(keyIndex int, t types.T, encoded string) {
	s := newKeyScope(keyIndex)
	if !t.IsArray() {
		e.emitDocumentTerms(s, jsonb.Value(encoded), true)
		return
	}
	array, elementType := types.ReadArray(encoded), t.Element()
	if array.Len() == 0 {
		e.emit(s.hashExistence())
	}
	for i := range array.Len() {
		if !array.IsNull(i) {
			e.emit(e.hashElement(s, elementType, array.GetValue(i)))
		}
	}
}

func (e *termExtractor) hashElement(s scope, t types.T, element types.Value) term {
	if t.Layout == types.LayoutBytes && t.HasLayoutOrder() {
		return term(s.combineHash(xxh3.HashString(element.Str)))
	}
	e.keyBuffer = t.AppendKey(e.keyBuffer[:0], element)
	return term(s.combineHash(xxh3.Hash(e.keyBuffer)))
}

// emitDocumentTerms emits the terms of v, whose member path is s. isRoot is set if that path is empty.
func (e *termExtractor) emitDocumentTerms(s scope, v jsonb.Value, isRoot bool) {
	switch v.Kind() {
	case jsonb.Array:
		for element := range v.IterateElements() {
			e.emitDocumentTerms(s, element, isRoot)
		}
	case jsonb.Object:
		for key, value := range v.IterateMembers() {
			member := s.enterMember(key.Content())
			if isRoot || !value.Kind().IsScalar() {
				e.emit(member.hashExistence())
			}
			e.emitDocumentTerms(member, value, false)
		}
	default:
		e.emit(e.hashScalar(s, v))
	}
}

func (e *termExtractor) hashScalar(s scope, v jsonb.Value) term {
	if v.Kind() != jsonb.Number {
		return term(s.combineHash(xxh3.HashString(string(v))))
	}
	e.keyBuffer = v.AppendKey(e.keyBuffer[:0])
	return term(s.combineHash(xxh3.Hash(e.keyBuffer)))
}

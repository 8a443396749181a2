package types

import "slices"

// Collation selects the locale for case mapping and character classification. All collations order by code point. If an
// expression has several, the greatest value takes precedence.
type Collation uint8

// The collations. These numbers are stored in the catalog.
const (
	// DefaultCollation uses the locale of the database.
	DefaultCollation Collation = iota
	CCollation
	POSIXCollation

	// ExplicitCollation flags a collation that comes from a COLLATE expression.
	ExplicitCollation Collation = 1 << 7
)

// ParseCollation returns the collation with the given name.
func ParseCollation(name string) (collation Collation, ok bool) {
	switch name {
	case "default":
		return DefaultCollation, true
	case "C", "ucs_basic":
		return CCollation, true
	case "POSIX":
		return POSIXCollation, true
	}
	return DefaultCollation, false
}

// ClearExplicitFlag returns c without the flag ExplicitCollation.
func (c Collation) ClearExplicitFlag() Collation { return c &^ ExplicitCollation }

// Collation returns the collation of a string type or an array of one, and DefaultCollation for any other type.
func (t T) Collation() Collation {
	if t.IsArray() {
		t = t.Element()
	}
	return t.collation
}

type collatedKey struct {
	oid       OID
	collation Collation
}

// collatedDefs holds one Def for each collatable type and collation, so that equal types compare equal with ==.
var collatedDefs = map[collatedKey]*Def{}

func registerCollatedDefs(base *Def) {
	for implicit := DefaultCollation; implicit <= POSIXCollation; implicit++ {
		for _, collation := range []Collation{implicit, implicit | ExplicitCollation} {
			def := base
			if collation != base.collation && collation != DefaultCollation {
				def = newCollatedDef(base, collation)
			}
			collatedDefs[collatedKey{def.OID, collation}] = def
			if def.Array != nil {
				collatedDefs[collatedKey{def.Array.OID, collation}] = def.Array
			}
		}
	}
}

func newCollatedDef(base *Def, collation Collation) *Def {
	def := new(*base)
	def.collation = collation
	if base.Array != nil {
		def.Array = new(*base.Array)
		def.Array.Elem = def
	}
	return def
}

// WithCollation returns t with a collation, or t itself if it is not collatable. The result equals t under [T.Is] and
// [T.IsIdentical].
func (t T) WithCollation(collation Collation) T {
	if collation == t.Collation() {
		return t
	}
	if def, ok := collatedDefs[collatedKey{t.OID, collation}]; ok {
		t.Def = def
	}
	return t
}

// InheritCollation returns t with the collation of highest precedence among t and sources.
func (t T) InheritCollation(sources ...T) T {
	collation := t.Collation()
	for _, source := range sources {
		collation = max(collation, source.Collation())
	}
	return t.WithCollation(collation)
}

// HasSameCollations reports whether t and other, which must be equal under [T.IsIdentical], also have equal collations
// at every level.
func (t T) HasSameCollations(other T) bool {
	if t.IsArray() {
		t, other = t.Element(), other.Element()
	}
	return t.Collation() == other.Collation() &&
		slices.EqualFunc(t.Fields, other.Fields, func(a, b Field) bool { return a.Type.HasSameCollations(b.Type) })
}

// Package types defines the SQL types: their identity, memory layout, text and binary formats, and ordering.
//
// Every type uses one of four layouts, so the engine needs four variants of each operator and not one per type. A type
// is declared once, in any package, with [Declare]. Start with [T] and [Def] in type.go, then [Value] and [Codec].
package types

import "cmp"

// OID identifies a catalog object. Built-in types have PostgreSQL's numbers.
type OID uint32

// Layout is the in-memory representation of a value.
type Layout uint8

// The layouts, named after the field of [Value] that they use.
const (
	LayoutInt Layout = iota
	LayoutFloat
	LayoutInt128
	LayoutBytes
)

// Category is PostgreSQL's typcategory, which controls the choice of implicit casts.
type Category byte

// The supported values of typcategory.
const (
	CategoryArray    Category = 'A'
	CategoryBoolean  Category = 'B'
	CategoryDateTime Category = 'D'
	CategoryEnum     Category = 'E'
	CategoryNumeric  Category = 'N'
	CategoryPseudo   Category = 'P'
	CategoryString   Category = 'S'
	CategoryTimespan Category = 'T'
	CategoryUser     Category = 'U'
	CategoryUnknown  Category = 'X'
	CategoryInternal Category = 'Z'
)

// Def is the declaration of a type, without a modifier. It is immutable once in use.
type Def struct {
	OID OID
	// Name is pg_type.typname (int4); SQLName is the name that format_type prints (integer).
	Name, SQLName string
	Category      Category
	Preferred     bool
	Layout        Layout
	// Size is pg_type's typlen.
	Size int16
	// Elem is set for an array type, and Array for a type that has one.
	Elem, Array *Def
	// Fields lists the fields of a record type, if they are known.
	Fields []Field
	// RowTypeOID is the client-visible OID of a relation's row type or its array type. The engine treats them as record
	// and record[].
	RowTypeOID OID
	// Labels lists an enum's values in order.
	Labels []Label
	// Codec converts values to and from their wire formats. It may also implement [OrderedCodec] and [ModifierCodec].
	Codec Codec
	// StableInput and StableOutput are set if parsing or printing the text format depends on settings or the catalog.
	// Casts through text are then stable and not immutable.
	StableInput, StableOutput bool
	// PortableText is set if the text format is valid in any database. A Parquet or Arrow file that has no
	// native type for the values then records the type's OID, so that an import restores the type.
	PortableText bool

	Ordering Ordering
	// ExtraClasses lists the operator classes other than the default B-tree and hash classes that Ordering implies.
	ExtraClasses []OperatorClass
	// IndexedAs, if set, is the binary-coercible type whose operator classes apply, as text is for varchar.
	IndexedAs *Def

	// IOFunctionPrefix precedes "in", "out", "recv" and "send" in the names of the type's I/O functions in pg_proc,
	// by which drivers classify types. It defaults to Name.
	IOFunctionPrefix string
	// Align and Storage, if not zero, override the defaults of [T.Alignment] and [T.StorageStrategy].
	Align, Storage byte

	// collation is set in the variants that [T.WithCollation] returns.
	collation Collation
	// nestedFields counts the fields of a record, including nested records. It saturates at MaxNestedFields+1.
	nestedFields int
}

// Field is one column of a record.
type Field struct {
	Name string
	Type T
}

// Label is one value of an enum. Rank is the stored value, so enums compare as integers. Ranks have gaps for labels
// that are added later.
type Label struct {
	Name string `json:"Name"`
	Rank int64  `json:"Rank"`
	// Uncommitted is set only in the catalog of the transaction that is adding the label.
	Uncommitted bool `json:"-"`
}

// NoMod is the modifier of a type that has none.
const NoMod = -1

// T is a type with its modifier, such as varchar(10).
type T struct {
	*Def
	// Mod is encoded as PostgreSQL's typmod. For an array it is the modifier of the elements.
	Mod int32
	// Domain is the OID of the domain, if the type was declared as one; the other fields describe the base type. Only
	// the binder uses it.
	Domain OID
}

// WireOID returns the OID under which values of the type are sent.
func (t T) WireOID() OID { return cmp.Or(t.RowTypeOID, t.OID) }

// DeclaredOID returns the OID of the declared type: the domain if there is one, and otherwise WireOID.
func (t T) DeclaredOID() OID { return cmp.Or(t.Domain, t.WireOID()) }

// Is reports whether t and other are the same type, ignoring modifiers.
func (t T) Is(other T) bool { return t.OID == other.OID }

// WithMod returns t with modifier mod and without a domain.
func (t T) WithMod(mod int32) T { return T{Def: t.Def, Mod: mod} }

// WithoutModifier returns t without a modifier.
func (t T) WithoutModifier() T { return t.WithMod(NoMod) }

// IsArray reports whether t is an array type.
func (t T) IsArray() bool { return t.Elem != nil }

// Element returns an array's element type.
func (t T) Element() T { return T{Def: t.Elem, Mod: t.Mod} }

// GetArrayType returns the array type of t, or t itself if it is an array. It reports false if t has none.
func (t T) GetArrayType() (T, bool) {
	if t.IsArray() {
		return t, true
	}
	return T{Def: t.Array, Mod: t.Mod}, t.Array != nil
}

// String returns the name as format_type prints it.
func (t T) String() string {
	if t.IsArray() && t.Category == CategoryArray && t.SQLName == "" {
		return t.Element().String() + "[]"
	}
	if m, ok := t.Codec.(ModifierCodec); ok && t.Mod != NoMod {
		return m.FormatType(t)
	}
	return t.SQLName
}

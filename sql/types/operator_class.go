package types

import (
	"slices"
	"strings"
)

// OperatorClass is one of PostgreSQL's index operator classes. Index definitions are validated against it; it does not
// affect execution.
type OperatorClass struct {
	// Method is the index access method.
	Method string
	// Suffix follows the type's name in the class's name: "_pattern_ops" for text_pattern_ops.
	Suffix    string
	IsDefault bool
}

// ListBRINClasses returns the BRIN classes of an ordered scalar type. minmax_multi requires a distance between values.
func ListBRINClasses(hasDistance bool) []OperatorClass {
	classes := []OperatorClass{{"brin", "_minmax_ops", true}, {"brin", "_bloom_ops", false}}
	if hasDistance {
		classes = append(classes, OperatorClass{"brin", "_minmax_multi_ops", false})
	}
	return classes
}

// ListBTreeAndHashClasses returns a B-tree class and a hash class with the given suffix.
func ListBTreeAndHashClasses(suffix string, isDefault bool) []OperatorClass {
	return []OperatorClass{{"btree", suffix, isDefault}, {"hash", suffix, isDefault}}
}

// ListOperatorClasses returns the classes that are named after t: the default B-tree and hash classes
// if it has comparison operators, and its ExtraClasses.
func (t T) ListOperatorClasses() []OperatorClass {
	if !t.HasComparisonOperators() {
		return t.ExtraClasses
	}
	return slices.Concat(ListBTreeAndHashClasses("_ops", true), t.ExtraClasses)
}

// FormatName returns the name of the class for type t. The classes of anyarray and anyenum are array_ops and enum_ops.
func (c OperatorClass) FormatName(t T) string {
	if t.Category == CategoryPseudo {
		return strings.TrimPrefix(t.Name, "any") + c.Suffix
	}
	return t.Name + c.Suffix
}

// OperatorClassType returns the input type of the operator classes that apply to t.
func (t T) OperatorClassType() T {
	if t.IndexedAs != nil {
		return T{Def: t.IndexedAs, Mod: NoMod}
	}
	return t
}

package types

import (
	"cmp"
	"fmt"
	"slices"
)

// The type registry is written during package initialization and is read-only afterwards.
var (
	builtins      []T
	builtinByName = map[string]T{}
	builtinByOID  = map[OID]T{}
	subscribers   []func(T)
)

// Declare registers a built-in type and, unless arrayOID is zero, its array type. Any package may call it during
// package initialization. It panics if the name or an OID is already registered.
//
// Comparison operators, min and max, casts to and from text, operator classes and the rows in pg_catalog all derive
// from def.
func Declare(def Def, arrayOID OID) T {
	def.SQLName = cmp.Or(def.SQLName, def.Name)
	def.IOFunctionPrefix = cmp.Or(def.IOFunctionPrefix, def.Name)
	if arrayOID != 0 {
		NewArray(&def, arrayOID)
	}
	if def.Category == CategoryString || def.Category == CategoryUnknown {
		registerCollatedDefs(&def)
	}
	registerType(&def)
	if def.Array != nil {
		registerType(def.Array)
	}
	return T{Def: &def, Mod: NoMod}
}

func registerType(def *Def) {
	if builtinByName[def.Name].Def != nil || builtinByOID[def.OID].Def != nil {
		panic(fmt.Sprintf("type name %q or OID %d is already declared", def.Name, def.OID))
	}
	t := T{Def: def, Mod: NoMod}
	builtins = append(builtins, t)
	builtinByName[def.Name] = t
	builtinByOID[def.OID] = t
	for _, visit := range subscribers {
		visit(t)
	}
}

// Subscribe calls visit once for each built-in type, including types that packages initialized later declare.
// The types in first are visited first, in that order, and the others in declaration order.
// It may be called only during package initialization.
func Subscribe(first []T, visit func(T)) {
	others := slices.DeleteFunc(slices.Clone(builtins), func(t T) bool { return slices.ContainsFunc(first, t.Is) })
	for _, t := range slices.Concat(first, others) {
		visit(t)
	}
	subscribers = append(subscribers, visit)
}

// LookupByName finds a built-in type by its pg_type name.
func LookupByName(name string) (T, bool) {
	t, ok := builtinByName[name]
	return t, ok
}

// LookupByOID finds a built-in type.
func LookupByOID(oid OID) (T, bool) {
	t, ok := builtinByOID[oid]
	return t, ok
}

// ListBuiltins lists the built-in types.
func ListBuiltins() []T { return slices.Clone(builtins) }

package system

import (
	"slices"
	"strings"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/ident"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// ObjectNameResolver converts between OIDs and names for regclass and the other OID alias types, using the search path
// of Host.
type ObjectNameResolver struct{ Host Host }

// LookupObjectName implements types.ObjectNameResolver.
func (names ObjectNameResolver) LookupObjectName(t types.T, oid catalog.OID) (string, bool) {
	return newNameFormatter(names.Host).LookupObjectName(t, oid)
}

// LookupObjectName implements types.ObjectNameResolver.
func (n nameFormatter) LookupObjectName(t types.T, oid catalog.OID) (string, bool) {
	switch t.OID {
	case types.RegClass.OID:
		if schema, name, ok := n.findRelationName(oid); ok {
			return n.formatRelationName(schema, name), true
		}
	case types.RegType.OID:
		return n.formatTypeByOID(oid, types.NoMod)
	case types.RegNamespace.OID:
		if schema := n.Catalog.FindSchema(oid); schema != nil {
			return n.QuoteName(schema.Name), true
		}
	case types.RegRole.OID:
		if role := n.Cluster.FindRole(oid); role != nil {
			return n.QuoteName(role.Name), true
		}
	default:
		return n.formatProcedureName(oid, t.Is(types.RegProcedure))
	}
	return "", false
}

func (n nameFormatter) formatProcedureName(oid catalog.OID, withArgs bool) (string, bool) {
	var name string
	var args []types.T
	if f := n.Catalog.FindFunction(oid); f != nil {
		name, args = n.formatFunctionName(f), f.ArgTypes()
	} else if b := getBuiltinProcedures().byOID[oid]; b != nil {
		name, args = n.QuoteName(b.Name), b.Args
	}
	return chooseValue(withArgs, n.formatSignature(name, args), name), name != ""
}

// LookupObjectOID implements types.ObjectNameResolver.
func (names ObjectNameResolver) LookupObjectOID(t types.T, text string) (catalog.OID, error) {
	return newNameFormatter(names.Host).LookupObjectOID(t, text)
}

// LookupObjectOID implements types.ObjectNameResolver.
func (n nameFormatter) LookupObjectOID(t types.T, text string) (catalog.OID, error) {
	switch t.OID {
	case types.RegType.OID:
		return n.resolveTypeOID(text)
	case types.RegProc.OID, types.RegProcedure.OID:
		return n.resolveProcedureOID(text, t.Is(types.RegProcedure))
	}
	schema, name, err := n.splitQualifiedName(text)
	switch {
	case err != nil:
		return 0, err
	case t.Is(types.RegClass):
		return n.resolveRelationOID(schema, name)
	case schema != "":
		return 0, pgerr.New(pgerr.InvalidName, "invalid name syntax")
	case t.Is(types.RegNamespace):
		return n.resolveSchemaOID(name)
	}
	return n.resolveRoleOID(name)
}

// splitQualifiedName parses text as [[database.]schema.]name. The database must be the current one.
func (n nameFormatter) splitQualifiedName(text string) (schema, name string, err error) {
	parts, err := ident.SplitQualifiedName(text)
	switch {
	case err != nil:
		return "", "", err
	case len(parts) == 1:
		return "", parts[0], nil
	case len(parts) > 3:
		return "", "", pgerr.New(pgerr.SyntaxError, "improper qualified name (too many dotted names): %s", text)
	case len(parts) == 3 && parts[0] != n.Cluster.FindDatabase(n.Database).Name:
		return "", "", pgerr.New(pgerr.FeatureNotSupported, "cross-database references are not implemented: %s", text)
	}
	return parts[len(parts)-2], parts[len(parts)-1], nil
}

func (n nameFormatter) resolveRelationOID(schema, name string) (catalog.OID, error) {
	switch t, index, err := n.ResolveRelation(schema, name); {
	case err != nil:
		return 0, err
	case index != nil:
		return index.OID, nil
	default:
		return t.OID, nil
	}
}

func (n nameFormatter) resolveSchemaOID(name string) (catalog.OID, error) {
	if schema := n.Catalog.FindSchemaByName(name); schema != nil {
		return schema.OID, nil
	}
	return 0, pgerr.New(pgerr.InvalidSchemaName, `schema "%s" does not exist`, name)
}

func (n nameFormatter) resolveRoleOID(name string) (catalog.OID, error) {
	if role := n.Cluster.FindRoleByName(name); role != nil {
		return role.OID, nil
	}
	return 0, pgerr.New(pgerr.UndefinedObject, `role "%s" does not exist`, name)
}

func (n nameFormatter) resolveTypeOID(text string) (catalog.OID, error) {
	parsed, err := parser.ParseTypeName(text)
	if err != nil {
		return 0, err
	}
	parts := append([]string{""}, parser.ExtractStrings(parsed.Names)...)
	schema, name := parts[len(parts)-2], parts[len(parts)-1]
	t, err := n.ResolveType(schema, name)
	if err != nil {
		return 0, err
	}
	if len(parsed.ArrayBounds) == 0 {
		return t.DeclaredOID(), nil
	}
	if array, ok := t.GetArrayType(); ok {
		return array.WireOID(), nil
	}
	return 0, pgerr.New(pgerr.UndefinedObject, `type "%s[]" does not exist`, name)
}

func (n nameFormatter) resolveProcedureOID(text string, withArgs bool) (catalog.OID, error) {
	qualifiedName, list, hasArgs := strings.Cut(strings.TrimSpace(text), "(")
	if list, closed := strings.CutSuffix(list, ")"); withArgs && hasArgs && closed {
		args, err := n.resolveTypeOIDs(list)
		if err != nil {
			return 0, err
		}
		return n.resolveUniqueProcedure(text, qualifiedName, func(declared []types.T) bool {
			return slices.Equal(listTypeOIDs(declared), args)
		})
	}
	if withArgs {
		return 0, pgerr.New(pgerr.InvalidTextRepresentation, "expected a list of argument types in parentheses")
	}
	return n.resolveUniqueProcedure(text, text, func([]types.T) bool { return true })
}

// resolveTypeOIDs resolves a comma-separated list of type names. Commas inside a type modifier are not separators.
func (n nameFormatter) resolveTypeOIDs(list string) ([]catalog.OID, error) {
	var oids []catalog.OID
	depth, start := 0, 0
	for i, c := range list + "," {
		switch {
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == ',' && depth == 0 && strings.TrimSpace(list) != "":
			oid, err := n.resolveTypeOID(list[start:i])
			if err != nil {
				return nil, err
			}
			oids = append(oids, oid)
			start = i + 1
		}
	}
	return oids, nil
}

func (n nameFormatter) resolveUniqueProcedure(
	text, qualifiedName string, matchesArgs func([]types.T) bool,
) (catalog.OID, error) {
	schema, name, err := n.splitQualifiedName(qualifiedName)
	if err != nil {
		return 0, err
	}
	functions, err := n.ResolveFunctions(schema, name)
	var found []catalog.OID
	for _, f := range functions {
		if matchesArgs(f.ArgTypes()) {
			found = append(found, f.OID)
		}
	}
	for _, b := range getBuiltinProcedures().byName[name] {
		if (schema == "" || schema == "pg_catalog") && matchesArgs(b.Args) {
			found = append(found, b.oid)
		}
	}
	switch {
	case err != nil:
		return 0, err
	case len(found) == 0:
		return 0, pgerr.New(pgerr.UndefinedFunction, `function "%s" does not exist`, text)
	case len(found) > 1:
		return 0, pgerr.New(pgerr.AmbiguousFunction, `more than one function named "%s"`, text)
	}
	return found[0], nil
}

func listTypeOIDs(list []types.T) []catalog.OID {
	return mapSlice(list, func(t types.T) catalog.OID { return t.DeclaredOID() })
}

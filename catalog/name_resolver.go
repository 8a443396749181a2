package catalog

import (
	"slices"
	"strconv"
	"strings"

	"github.com/coppicedb/coppice/sql/ident"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// NameResolver resolves names with a session's search path and role, for one statement. In its methods, an empty schema
// argument means an unqualified name. Its errors have no position.
type NameResolver struct {
	Catalog, Cluster *Catalog
	// User is the current role.
	Database, User OID
	// SearchPath is search_path, split and unquoted. It may contain "$user" and "pg_temp".
	SearchPath []string
	// SessionID is the numeric suffix of the name of the session's temporary schema.
	SessionID int
	// QuotesAllNames is quote_all_identifiers.
	QuotesAllNames bool
}

// QuoteName returns name as an SQL identifier, in double quotes if it needs them or QuotesAllNames is set.
func (p *NameResolver) QuoteName(name string) string {
	if quoted := ident.Quote(name); quoted != name || !p.QuotesAllNames {
		return quoted
	}
	return `"` + name + `"`
}

// UserAuthority returns the effective privileges of p.User.
func (p *NameResolver) UserAuthority() *Authority {
	return p.Cluster.ResolveAuthority(p.User, p.Database)
}

// TempSchemaName returns the name of the session's temporary schema, which may not exist yet.
func (p *NameResolver) TempSchemaName() string { return "pg_temp_" + strconv.Itoa(p.SessionID) }

// TempSchema returns the session's temporary schema, or nil.
func (p *NameResolver) TempSchema() *Schema { return p.Catalog.FindSchemaByName(p.TempSchemaName()) }

// ListSearchSchemas returns the schemas of SearchPath that exist and on which the user has USAGE, in order. If
// includeImplicit is set, the temporary schema and pg_catalog are prepended unless they are listed.
func (p *NameResolver) ListSearchSchemas(includeImplicit bool) []*Schema {
	schemas := make([]*Schema, 0, len(p.SearchPath)+2)
	addSchema := func(s *Schema) {
		if s != nil && !slices.Contains(schemas, s) {
			schemas = append(schemas, s)
		}
	}
	if includeImplicit && !slices.Contains(p.SearchPath, "pg_temp") {
		addSchema(p.TempSchema())
	}
	if includeImplicit && !slices.Contains(p.SearchPath, "pg_catalog") {
		addSchema(p.Catalog.FindSchema(SystemSchema))
	}
	user := p.UserAuthority()
	for _, name := range p.SearchPath {
		if role := p.Cluster.FindRole(p.User); name == "$user" && role != nil {
			name = role.Name
		}
		if s := p.findSchemaByName(name); s != nil && p.canUseSchema(user, s) {
			addSchema(s)
		}
	}
	return schemas
}

func (p *NameResolver) findSchemaByName(name string) *Schema {
	if name == "pg_temp" {
		return p.TempSchema()
	}
	return p.Catalog.FindSchemaByName(name)
}

func (p *NameResolver) canUseSchema(user *Authority, s *Schema) bool {
	if s.Temporary {
		return s.Name == p.TempSchemaName()
	}
	return user.HasAnyPrivilege(s, Usage)
}

// ResolveSchema returns the schema called name. It fails if the schema does not exist or the user lacks USAGE on it.
func (p *NameResolver) ResolveSchema(name string) (*Schema, error) {
	s := p.findSchemaByName(name)
	switch {
	case s == nil:
		return nil, pgerr.New(pgerr.InvalidSchemaName, `schema "%s" does not exist`, name)
	case p.canUseSchema(p.UserAuthority(), s):
		return s, nil
	case s.Temporary:
		return nil, pgerr.New(pgerr.FeatureNotSupported, "cannot access temporary tables of other sessions")
	}
	return nil, newPermissionDeniedError(s)
}

// listCandidateSchemas returns the schemas to search for a name that is qualified with schema, which may be empty.
func (p *NameResolver) listCandidateSchemas(schema string) ([]*Schema, error) {
	if schema == "" {
		return p.ListSearchSchemas(true), nil
	}
	s, err := p.ResolveSchema(schema)
	if err != nil {
		return nil, err
	}
	return []*Schema{s}, nil
}

func formatQualifiedName(schema, name string) string {
	if schema == "" {
		return name
	}
	return schema + "." + name
}

// ResolveRelation returns the relation, or the index and its table, for schema and name. It fails with 42P01 if there
// is none.
func (p *NameResolver) ResolveRelation(schema, name string) (*Table, *Index, error) {
	schemas, err := p.listCandidateSchemas(schema)
	if err != nil && !pgerr.HasCode(err, pgerr.InvalidSchemaName) {
		return nil, nil, err
	}
	for _, s := range schemas {
		if table, index := p.Catalog.FindRelationByName(s.OID, name); table != nil {
			return table, index, nil
		}
	}
	return nil, nil, pgerr.New(pgerr.UndefinedTable, `relation "%s" does not exist`, formatQualifiedName(schema, name))
}

// ResolveTable returns the relation, of any Kind, for schema and name. It fails with 42P01 if there is none.
func (p *NameResolver) ResolveTable(schema, name string) (*Table, error) {
	table, index, err := p.ResolveRelation(schema, name)
	if index != nil {
		return nil, pgerr.New(pgerr.WrongObjectType, `cannot open relation "%s"`, name).
			WithDetail("This operation is not supported for indexes.")
	}
	return table, err
}

// ResolveFunctions returns the user-defined overloads of name, excluding those shadowed by one with the same argument
// types earlier in the search path. Built-in functions are not included.
func (p *NameResolver) ResolveFunctions(schema, name string) ([]*Function, error) {
	schemas, err := p.listCandidateSchemas(schema)
	var found []*Function
	for _, s := range schemas {
		if s.Temporary && schema == "" {
			continue
		}
		for _, f := range p.Catalog.ListOverloads(s.OID, name) {
			hasSameSignature := func(g *Function) bool { return g.HasArgTypes(f.ArgTypes()) }
			if !slices.ContainsFunc(found, hasSameSignature) {
				found = append(found, f)
			}
		}
	}
	return found, err
}

// ResolveType returns the type whose pg_type name is name. It fails with 42704 if there is none.
func (p *NameResolver) ResolveType(schema, name string) (types.T, error) {
	schemas, err := p.listCandidateSchemas(schema)
	if err != nil {
		return types.T{}, err
	}
	for _, s := range schemas {
		if t, ok := p.Catalog.findTypeByName(s.OID, name); ok {
			return t, nil
		}
	}
	return types.T{}, pgerr.New(pgerr.UndefinedObject, `type "%s" does not exist`, formatQualifiedName(schema, name))
}

func (c *Catalog) findTypeByName(schema OID, name string) (types.T, bool) {
	if schema == SystemSchema {
		return types.LookupByName(name)
	}
	if t, ok := getDefinedType(c.FindTypeOwnerByName(schema, name)); ok {
		return t, true
	}
	elem, isArray := strings.CutPrefix(name, "_")
	if t, ok := getDefinedType(c.FindTypeOwnerByName(schema, elem)); ok && isArray && t.Domain == 0 {
		return t.GetArrayType()
	}
	return types.T{}, false
}

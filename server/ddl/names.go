package ddl

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/ident"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// qualifiedName is an unresolved, optionally qualified name.
type qualifiedName struct{ database, schema, name string }

func getRelationName(rv *pg.RangeVar) qualifiedName {
	return qualifiedName{rv.Catalogname, rv.Schemaname, rv.Relname}
}

// parseQualifiedName converts the parts of a dotted name. Excess leading parts are joined into database, which then
// matches no database.
func parseQualifiedName(parts []string) qualifiedName {
	parts = append([]string{""}, parts...)
	last := len(parts) - 1
	return qualifiedName{strings.Join(parts[1:max(last-1, 1)], "."), parts[last-1], parts[last]}
}

func (r *executor) checkDatabaseQualifier(q qualifiedName) error {
	if q.database != "" && q.database != r.getCurrentDatabase().Name {
		return pgerr.New(pgerr.FeatureNotSupported, "cross-database references are not implemented: %s.%s.%s",
			q.database, q.schema, q.name)
	}
	return nil
}

func (r *executor) getCurrentDatabase() *catalog.Database {
	return r.getClusterCatalog().FindDatabase(r.getNameResolver().Database)
}

// resolveRelation resolves q to a relation, or to an index and its table.
func (r *executor) resolveRelation(q qualifiedName) (*catalog.Table, *catalog.Index, error) {
	if err := r.checkDatabaseQualifier(q); err != nil {
		return nil, nil, err
	}
	resolver := r.getNameResolver()
	if q.schema != "" {
		if _, err := resolver.ResolveSchema(q.schema); err != nil {
			return nil, nil, err
		}
	}
	return resolver.ResolveRelation(q.schema, q.name)
}

// resolveTable resolves q to a relation other than an index. If kinds is not empty, the relation must be of one of
// them.
func (r *executor) resolveTable(q qualifiedName, kinds ...catalog.Kind) (*catalog.Table, error) {
	t, index, err := r.resolveRelation(q)
	switch {
	case err != nil:
		return nil, err
	case index != nil && len(kinds) == 0:
		return nil, newWrongObjectTypeError(q.name, "a table")
	case index == nil && t.Kind == catalog.KindSystem && slices.Contains(kinds, catalog.KindTable):
		return nil, r.getAuthority().RequireOwner(t)
	case index != nil || len(kinds) > 0 && !slices.Contains(kinds, t.Kind):
		return nil, newWrongObjectTypeError(q.name, "a "+kinds[0].String())
	}
	return t, nil
}

// getTableForUpdate resolves q, checks ownership, locks the relation and returns a mutable copy.
func (r *executor) getTableForUpdate(q qualifiedName, kinds ...catalog.Kind) (*catalog.Table, error) {
	t, err := r.resolveTable(q, kinds...)
	if err != nil {
		return nil, err
	}
	return t.Clone(), r.checkOwnerAndLock(t)
}

func newWrongObjectTypeError(name, kind string) error {
	return pgerr.New(pgerr.WrongObjectType, `"%s" is not %s`, name, kind)
}

func resolveColumn(t *catalog.Table, name string) (catalog.Attr, error) {
	attr, ok := t.FindAttr(name)
	if !ok {
		return 0, pgerr.New(pgerr.UndefinedColumn, `column "%s" of relation "%s" does not exist`, name, t.Name)
	}
	return attr, nil
}

// resolveColumns resolves names to columns of t. errorContext is inserted into the error message for a missing column.
func resolveColumns(t *catalog.Table, names []string, errorContext string) ([]catalog.Attr, error) {
	var attrs []catalog.Attr
	for _, name := range names {
		attr, ok := t.FindAttr(name)
		if !ok {
			return nil, pgerr.New(pgerr.UndefinedColumn, `column "%s" %sdoes not exist`, name, errorContext)
		}
		attrs = append(attrs, attr)
	}
	return attrs, nil
}

// resolveCreationSchema returns the schema for the new object q, and checks the CREATE privilege on it.
func (r *executor) resolveCreationSchema(q qualifiedName, temporary bool) (*catalog.Schema, error) {
	if err := r.checkDatabaseQualifier(q); err != nil {
		return nil, err
	}
	resolver := r.getNameResolver()
	if r.schema != nil && q.schema != "" && q.schema != r.schema.Name {
		return nil, pgerr.New(pgerr.InvalidSchemaDefinition,
			"CREATE specifies a schema (%s) different from the one being created (%s)", q.schema, r.schema.Name)
	}
	tempFirst := len(resolver.SearchPath) > 0 && resolver.SearchPath[0] == "pg_temp"
	if q.schema == "pg_temp" || q.schema == resolver.TempSchemaName() ||
		q.schema == "" && r.schema == nil && (temporary || tempFirst) {
		return r.ensureTempSchema()
	}
	schema := r.getCatalog().FindSchemaByName(q.schema)
	if q.schema == "" {
		listed := resolver.ListSearchSchemas(false)
		if len(listed) == 0 {
			return nil, pgerr.New(pgerr.InvalidSchemaName, "no schema has been selected to create in")
		}
		schema = listed[0]
	}
	switch {
	case schema == nil:
		return nil, newUndefinedSchemaError(q.schema)
	case schema.Temporary && schema != resolver.TempSchema():
		return nil, pgerr.New(pgerr.InvalidTableDefinition,
			"cannot create relations in temporary schemas of other sessions")
	case temporary:
		return nil, pgerr.New(pgerr.InvalidTableDefinition, "cannot create temporary relation in non-temporary schema")
	case catalog.IsBuiltin(schema.OID):
		return nil, pgerr.New(pgerr.InsufficientPrivilege, `permission denied to create "%s.%s"`, schema.Name, q.name).
			WithDetail("System schemas cannot be changed.")
	}
	return schema, resolver.UserAuthority().RequirePrivilege(schema, catalog.Create)
}

func newUndefinedSchemaError(name string) error {
	return pgerr.New(pgerr.InvalidSchemaName, `schema "%s" does not exist`, name)
}

// newRelation returns an empty relation definition. It fails with SQLSTATE 42P07 if the name is in use.
func (r *executor) newRelation(rv *pg.RangeVar, kind catalog.Kind) (*catalog.Table, error) {
	schema, err := r.resolveCreationSchema(getRelationName(rv), rv.Relpersistence == "t")
	if err != nil {
		return nil, err
	}
	return r.newRelationInSchema(schema, rv.Relname, kind)
}

func (r *executor) newRelationInSchema(schema *catalog.Schema, name string, kind catalog.Kind) (*catalog.Table, error) {
	if err := r.checkRelationNameAvailable(schema.OID, name); err != nil {
		return nil, err
	}
	t := &catalog.Table{OID: r.tx.NewOID(), Schema: schema.OID, Name: name, Kind: kind, Temporary: schema.Temporary}
	if kind != catalog.KindSequence {
		if r.getCatalog().FindTypeOwnerByName(schema.OID, name) != nil {
			return nil, newDuplicateTypeError(name)
		}
		t.RowType, t.RowArrayType = r.tx.NewOID(), r.tx.NewOID()
	}
	r.initOwnerAndGrants(t)
	return t, nil
}

func (r *executor) checkRelationNameAvailable(schema catalog.OID, name string) error {
	if t, _ := r.getCatalog().FindRelationByName(schema, name); t != nil {
		return pgerr.New(pgerr.DuplicateTable, `relation "%s" already exists`, name)
	}
	return nil
}

func newDuplicateTypeError(name string) error {
	return pgerr.New(pgerr.DuplicateObject, `type "%s" already exists`, name)
}

// generateObjectName generates a name such as orders_vendor_fkey, truncated to the identifier limit and numbered until
// it is unique among the relations in the schema of t and the constraints of t.
func (r *executor) generateObjectName(t *catalog.Table, columns []string, suffix string) string {
	for n := 0; ; n++ {
		name := joinAndTruncateName(t.Name, strings.Join(columns, "_"), suffix+selectValue(n == 0, "", strconv.Itoa(n)))
		if _, exists := findConstraint(t, name); !exists && r.checkRelationNameAvailable(t.Schema, name) == nil {
			return name
		}
	}
}

func joinAndTruncateName(table, columns, suffix string) string {
	for {
		name := table + selectValue(columns == "", "", "_") + columns + "_" + suffix
		if len(name) <= ident.MaxLength {
			return name
		}
		longer := selectValue(len(table) > len(columns), &table, &columns)
		_, size := utf8.DecodeLastRuneInString(*longer)
		*longer = (*longer)[:len(*longer)-size]
	}
}

package ddl

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// grantClasses maps each schema object type to its pg_default_acl.defaclobjtype code and an example object.
var grantClasses = map[pg.ObjectType]struct {
	class   byte
	example catalog.Owned
}{
	pg.ObjectType_OBJECT_TABLE:    {'r', &catalog.Table{}},
	pg.ObjectType_OBJECT_SEQUENCE: {'S', &catalog.Table{Kind: catalog.KindSequence}},
	pg.ObjectType_OBJECT_FUNCTION: {'f', &catalog.Function{}},
	pg.ObjectType_OBJECT_ROUTINE:  {'f', &catalog.Function{}},
	pg.ObjectType_OBJECT_TYPE:     {'T', &catalog.Enum{}},
}

func getGrantClass(object catalog.Object) byte {
	switch o := object.(type) {
	case *catalog.Table:
		if o.Kind == catalog.KindComposite {
			return 'T'
		}
		return selectValue[byte](o.Kind == catalog.KindSequence, 'S', 'r')
	case *catalog.Function:
		return 'f'
	default:
		return 'T'
	}
}

// initOwnerAndGrants sets the current user as the owner of object, and applies its schema's default privileges.
func (r *executor) initOwnerAndGrants(object catalog.Owned) {
	access := object.AccessControl()
	access.Owner = r.getNameResolver().User
	for _, defaults := range r.getCatalog().FindSchema(catalog.GetSchemaOID(object)).Defaults {
		if defaults.Creator == access.Owner && defaults.Class == getGrantClass(object) {
			access.Grants = catalog.MergeGrants(catalog.ResolveGrants(object), defaults.Grants)
		}
	}
}

func (r *executor) alterDefaultPrivileges(n *pg.AlterDefaultPrivilegesStmt) error {
	options, err := collectOptions(n.Options)
	if err != nil {
		return err
	}
	kind, ok := grantClasses[n.Action.Objtype]
	if !ok || options["schemas"] == nil {
		return pgerr.NewUnsupported("ALTER DEFAULT PRIVILEGES without IN SCHEMA")
	}
	creators := []catalog.OID{r.getCurrentRole().OID}
	if listed := options["roles"]; listed != nil {
		if creators, err = r.resolveRoles(listed.Arg.GetList().Items, false); err != nil {
			return err
		}
	}
	all, _ := catalog.GetApplicablePrivileges(kind.example)
	privileges, privilegeErr := parsePrivileges(n.Action.Privileges, all, catalog.GetKindName(kind.example))
	_, columnErr := parseColumnPrivileges(n.Action.Privileges, nil)
	change, err := r.parseGrant(n.Action)
	if err := cmp.Or(err, privilegeErr, columnErr); err != nil {
		return err
	}
	return tryForEach(parser.ExtractStrings(options["schemas"].Arg.GetList().Items), func(schema string) error {
		return tryForEach(creators, func(creator catalog.OID) error {
			return r.updateDefaultGrants(schema, catalog.DefaultGrant{Creator: creator, Class: kind.class},
				change, privileges)
		})
	})
}

func (r *executor) updateDefaultGrants(
	schemaName string, entry catalog.DefaultGrant, change grantChange, privileges catalog.Privileges,
) error {
	schema, err := r.resolveSchema(schemaName)
	if err != nil {
		return err
	}
	if !r.getAuthority().HasPrivilegesOfRole(entry.Creator) || catalog.IsBuiltin(schema.OID) {
		return newPermissionError("change default privileges")
	}
	defaults := slices.Clone(schema.Defaults)
	index := slices.IndexFunc(defaults, func(d catalog.DefaultGrant) bool {
		return d.Creator == entry.Creator && d.Class == entry.Class
	})
	if index < 0 {
		entry.OID = r.tx.NewOID()
		index, defaults = len(defaults), append(defaults, entry)
	}
	if defaults[index].Grants, err = change.applyToGrants(defaults[index].Grants, entry.Creator, entry.Creator,
		privileges); err != nil {
		return err
	}
	r.putObject(copyAndModify(schema, func(s *catalog.Schema) {
		s.Defaults = slices.DeleteFunc(defaults, func(d catalog.DefaultGrant) bool { return len(d.Grants) == 0 })
	}))
	return nil
}

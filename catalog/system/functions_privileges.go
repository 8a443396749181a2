package system

import (
	"cmp"
	"slices"
	"strings"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// privilegeInquiry describes one has_*_privilege function.
type privilegeInquiry struct {
	kind string
	// applicable are the privileges that are valid in the function's last argument.
	applicable catalog.Privileges
	// resolveObject resolves the object argument at index arg. It returns nil for an unknown OID.
	resolveObject func(c catalogCall, arg int) (catalog.Owned, error)
}

func registerPrivilegeFunctions() {
	for _, q := range []privilegeInquiry{
		{"table", catalog.TablePrivileges, newObjectResolver(types.RegClass)},
		{"sequence", catalog.SequencePrivileges, newObjectResolver(types.RegClass)},
		{"any_column", catalog.ColumnPrivileges, newObjectResolver(types.RegClass)},
		{"column", catalog.ColumnPrivileges, newObjectResolver(types.RegClass)},
		{"function", catalog.Execute, newObjectResolver(types.RegProcedure)},
		{"type", catalog.Usage, newObjectResolver(types.RegType)},
		{"schema", catalog.SchemaPrivileges, catalogCall.resolveSchemaArg},
		{"database", catalog.DatabasePrivileges, catalogCall.resolveDatabaseArg},
	} {
		columns := chooseValue(q.kind == "column", signatures{{types.Text}, {types.Int2}}, newSignatures())
		overloads := combineSignatures(optionalRoleArg, signatures{{types.Text}, {types.Oid}}, columns,
			newSignatures(types.Text))
		registerFunction("has_"+q.kind+"_privilege", types.Bool, overloads, q.evalInquiry)
	}
	registerFunction("pg_has_role", types.Bool,
		combineSignatures(optionalRoleArg, optionalRoleArg[1:], newSignatures(types.Text)), evalHasRole)
}

// optionalRoleArg lists the types of the optional first argument, which defaults to the current user.
var optionalRoleArg = signatures{{}, {types.Name}, {types.Oid}}

func combineSignatures(parts ...signatures) signatures {
	all := newSignatures()
	for _, part := range parts {
		var extended signatures
		for _, head := range all {
			for _, tail := range part {
				extended = append(extended, slices.Concat(head, tail))
			}
		}
		all = extended
	}
	return all
}

func newObjectResolver(t types.T) func(catalogCall, int) (catalog.Owned, error) {
	return func(c catalogCall, arg int) (catalog.Owned, error) {
		oid, err := c.resolveObjectArg(arg, t)
		_, builtinType := types.LookupByOID(oid)
		switch {
		case t.Is(types.RegProcedure) && getBuiltinProcedures().byOID[oid] != nil:
			return &catalog.Function{Owner: catalog.BootstrapRole}, err
		case t.Is(types.RegType) && builtinType:
			return &catalog.Enum{Owner: catalog.BootstrapRole}, err
		}
		object, _ := c.Catalog.FindContainingObject(oid).(catalog.Owned)
		return object, err
	}
}

func (c catalogCall) resolveSchemaArg(arg int) (catalog.Owned, error) {
	oid, err := c.getOIDArg(arg), error(nil)
	if !c.argTypes[arg].Is(types.Oid) {
		oid, err = c.resolveSchemaOID(c.getTextArg(arg))
	}
	if schema := c.Catalog.FindSchema(oid); schema != nil {
		return schema, nil
	}
	return nil, err
}

func (c catalogCall) resolveDatabaseArg(arg int) (catalog.Owned, error) {
	byOID := c.argTypes[arg].Is(types.Oid)
	if db := chooseValue(byOID, c.Cluster.FindDatabase(c.getOIDArg(arg)),
		c.Cluster.FindDatabaseByName(c.getTextArg(arg))); db != nil {
		return db, nil
	}
	if byOID {
		return nil, nil
	}
	return nil, pgerr.New(pgerr.InvalidCatalogName, `database "%s" does not exist`, c.getTextArg(arg))
}

// resolveRoleArg resolves the role name or OID at index arg. A negative arg selects the current user.
func (c catalogCall) resolveRoleArg(arg int) (catalog.OID, error) {
	switch {
	case arg < 0:
		return c.User, nil
	case c.argTypes[arg].Is(types.Oid):
		return c.getOIDArg(arg), nil
	case c.getTextArg(arg) == "public":
		return catalog.Public, nil
	}
	return c.resolveRoleOID(c.getTextArg(arg))
}

func (q privilegeInquiry) evalInquiry(c catalogCall) (types.Value, error) {
	last := len(c.args) - 1
	objectArg := last - chooseValue(q.kind == "column", 2, 1)
	role, roleErr := c.resolveRoleArg(objectArg - 1)
	object, objectErr := q.resolveObject(c, objectArg)
	requested, requestedGrantable, err := parsePrivilegeList(c.getTextArg(last), q.applicable)
	if err := cmp.Or(roleErr, objectErr, err); err != nil || object == nil {
		return types.Null, err
	}
	user := c.Cluster.ResolveAuthority(role, c.Database)
	granted, grantable := user.ComputePrivileges(object)
	if t, ok := object.(*catalog.Table); ok {
		attrs, known, err := q.resolveColumns(c, t, last-1)
		if !known {
			return types.Null, err
		}
		for _, attr := range attrs {
			columnGranted, columnGrantable := user.SumGrants(t.Columns[attr].Grants)
			granted |= columnGranted
			grantable |= columnGrantable
		}
	}
	return types.NewBoolValue(granted&requested != 0 || grantable&requestedGrantable != 0), nil
}

// resolveColumns returns the columns of t whose column-level grants apply to the inquiry.
func (q privilegeInquiry) resolveColumns(
	c catalogCall, t *catalog.Table, arg int,
) (attrs []catalog.Attr, known bool, err error) {
	switch {
	case q.kind == "sequence" && t.Kind != catalog.KindSequence:
		return nil, false, pgerr.New(pgerr.WrongObjectType, `"%s" is not a sequence`, t.Name)
	case q.kind != "column":
		return chooseValue(q.kind == "any_column", t.ListAttrs(), nil), true, nil
	case c.argTypes[arg].Is(types.Text):
		attr, err := resolveColumn(t, c.getTextArg(arg))
		return []catalog.Attr{attr}, err == nil, err
	}
	attr := int(c.args[arg].Int) - 1
	return []catalog.Attr{attr}, slices.Contains(t.ListAttrs(), attr), nil
}

const withGrantOption = " WITH GRANT OPTION"

func parsePrivilegeList(
	list string, applicable catalog.Privileges,
) (requested, requestedGrantable catalog.Privileges, err error) {
	for entry := range strings.SplitSeq(list, ",") {
		name, grantable := strings.CutSuffix(strings.ToUpper(strings.TrimSpace(entry)), withGrantOption)
		p, _ := catalog.ParsePrivilege(name)
		if p&applicable == 0 {
			return 0, 0, newUnknownPrivilegeError(entry)
		}
		*chooseValue(grantable, &requestedGrantable, &requested) |= p
	}
	return requested, requestedGrantable, nil
}

func newUnknownPrivilegeError(name string) error {
	return pgerr.New(pgerr.InvalidParameterValue, `unrecognized privilege type: "%s"`, strings.TrimSpace(name))
}

func evalHasRole(c catalogCall) (types.Value, error) {
	last := len(c.args) - 1
	member, memberErr := c.resolveRoleArg(last - 2)
	role, err := c.resolveRoleArg(last - 1)
	user, hasAccess := c.Cluster.ResolveAuthority(member, c.Database), false
	for entry := range strings.SplitSeq(c.getTextArg(last), ",") {
		switch kind := strings.ToUpper(strings.TrimSpace(entry)); {
		case strings.HasSuffix(kind, " WITH ADMIN OPTION") || strings.HasSuffix(kind, withGrantOption):
			hasAccess = hasAccess || c.Cluster.IsAdmin(member, role)
		case kind == "USAGE":
			hasAccess = hasAccess || user.HasPrivilegesOfRole(role)
		case kind == "MEMBER":
			hasAccess = hasAccess || user.HasPrivilegesOfRole(role) || c.Cluster.IsMember(member, role)
		case kind == "SET":
			hasAccess = hasAccess || c.Cluster.CanSetRole(member, role)
		default:
			return types.Null, newUnknownPrivilegeError(entry)
		}
	}
	return types.NewBoolValue(hasAccess), cmp.Or(memberErr, err)
}

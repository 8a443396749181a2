package system

import (
	"cmp"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/ident"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// privilegeLetters has the aclitem letter for each bit of catalog.Privileges.
const privilegeLetters = "arwdDxtXUCTc"

// formatACL formats grants as aclitems, such as bi=r*w/owner. Nil grants, the default ACL, yield nil, which is NULL.
func (n nameFormatter) formatACL(grants []catalog.Grant) []string {
	if grants == nil {
		return nil
	}
	return mapSlice(grants, func(g catalog.Grant) string {
		item := includeIf(g.Grantee != catalog.Public, n.formatACLRoleName(g.Grantee)) + "="
		for bit, letter := range privilegeLetters {
			item += includeIf(g.Privileges&(1<<bit) != 0, string(letter)) + includeIf(g.Grantable&(1<<bit) != 0, "*")
		}
		return item + "/" + n.formatACLRoleName(g.Grantor)
	})
}

func (n nameFormatter) formatACLRoleName(role catalog.OID) string {
	name := getRoleName(n.Cluster, role)
	if strings.ContainsFunc(name, func(c rune) bool {
		return c != '_' && !unicode.IsLetter(c) && !unicode.IsDigit(c)
	}) {
		return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return name
}

var aclItemPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^((?:"[^"]*")+|[^="]*)=([a-zA-Z*]*)/(.+)$`)
})

// evalACLExplode implements aclexplode: it returns a row for each privilege of each aclitem.
func evalACLExplode(c catalogCall) (rows [][]types.Value, err error) {
	resolveRole := func(name string) types.Value {
		if strings.HasPrefix(name, `"`) {
			name, _, _ = ident.CutIdentifier(name)
		}
		return types.NewIntValue(int64(cmp.Or(c.Cluster.FindRoleByName(name), &catalog.Role{}).OID))
	}
	items := types.ReadArray(c.getTextArg(0))
	for i := range items.Len() {
		parts := aclItemPattern().FindStringSubmatch(items.GetString(i))
		if parts == nil {
			return nil, pgerr.New(pgerr.InvalidTextRepresentation, `invalid aclitem: "%s"`, items.GetString(i))
		}
		for bit, letter := range privilegeLetters {
			if strings.ContainsRune(parts[2], letter) {
				rows = append(rows, []types.Value{
					resolveRole(parts[3]), resolveRole(parts[1]),
					types.NewStringValue(catalog.Privileges(1 << bit).String()),
					types.NewBoolValue(strings.Contains(parts[2], string(letter)+"*")),
				})
			}
		}
	}
	return rows, nil
}

// evalACLDefault implements acldefault.
func evalACLDefault(c catalogCall) (types.Value, error) {
	var all, public catalog.Privileges
	switch kind := byte(c.args[0].Int); kind {
	case 'c':
		return types.NewArrayValue(types.ACLItem), nil
	case 'r':
		all = catalog.TablePrivileges
	case 's':
		all = catalog.SequencePrivileges
	case 'n':
		all = catalog.SchemaPrivileges
	case 'd':
		all, public = catalog.GetApplicablePrivileges(&catalog.Database{})
	case 'f':
		all, public = catalog.GetApplicablePrivileges(&catalog.Function{})
	case 'T', 'l':
		all, public = catalog.GetApplicablePrivileges(&catalog.Enum{})
	case 'F', 'S':
		all = catalog.Usage
	case 'L':
		all = catalog.Select | catalog.Update
	case 't':
		all = catalog.Create
	default:
		return types.Null, pgerr.New(pgerr.InvalidParameterValue, "unrecognized object type abbreviation: %c", kind)
	}
	return types.NewArrayValue(types.ACLItem,
		mapSlice(c.formatACL(catalog.BuildInitialGrants(c.getOIDArg(1), all, public)), types.NewStringValue)...), nil
}

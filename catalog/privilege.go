package catalog

import (
	"slices"
	"strings"
)

// Privileges is a bit set of privileges on an object.
type Privileges uint16

// The privileges, in the order in which an aclitem lists them.
const (
	Insert Privileges = 1 << iota
	Select
	Update
	Delete
	Truncate
	References
	Trigger
	Execute
	Usage
	Create
	Temporary
	Connect
)

// The expansion of ALL PRIVILEGES for each kind of object.
const (
	TablePrivileges    = Insert | Select | Update | Delete | Truncate | References | Trigger
	ColumnPrivileges   = Insert | Select | Update | References
	SequencePrivileges = Select | Update | Usage
	SchemaPrivileges   = Usage | Create
	DatabasePrivileges = Create | Temporary | Connect
)

var privilegeNames = []string{
	"INSERT", "SELECT", "UPDATE", "DELETE", "TRUNCATE", "REFERENCES", "TRIGGER", "EXECUTE", "USAGE", "CREATE",
	"TEMPORARY", "CONNECT",
}

// ParsePrivilege returns the privilege for keyword, case-insensitively.
func ParsePrivilege(keyword string) (Privileges, bool) {
	if keyword = strings.ToUpper(keyword); keyword == "TEMP" {
		return Temporary, true
	}
	if bit := slices.Index(privilegeNames, keyword); bit >= 0 {
		return 1 << bit, true
	}
	return 0, false
}

// Split returns the individual privileges in p.
func (p Privileges) Split() []Privileges {
	var privileges []Privileges
	for ; p != 0; p &= p - 1 {
		privileges = append(privileges, p&-p)
	}
	return privileges
}

func (p Privileges) String() string {
	var names []string
	for bit, name := range privilegeNames {
		if p&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

// Grant is an ACL entry: the privileges that Grantor granted to Grantee.
type Grant struct {
	Grantee    OID        `json:"Grantee"`
	Grantor    OID        `json:"Grantor"`
	Privileges Privileges `json:"Privileges"`
	// Grantable is the subset of Privileges granted WITH GRANT OPTION.
	Grantable Privileges `json:"Grantable"`
}

// DefaultGrant holds the default privileges for objects of Class that Creator creates in a schema.
type DefaultGrant struct {
	OID     OID `json:"OID"`
	Creator OID `json:"Creator"`
	// Class is encoded as in pg_default_acl: r for relations, S for sequences, f for functions, T for types.
	Class  byte    `json:"Class"`
	Grants []Grant `json:"Grants"`
}

// Access is the owner and the access control list of an object.
type Access struct {
	Owner OID `json:"Owner"`
	// Grants is nil while the object has the default privileges for its kind.
	Grants []Grant `json:"Grants"`
}

// AccessControl implements Owned for the objects that embed Access.
func (a *Access) AccessControl() *Access { return a }

// Owned is any Object but a Role.
type Owned interface {
	Object
	AccessControl() *Access
}

// GetApplicablePrivileges returns all privileges that apply to object, and those that PUBLIC has by default.
func GetApplicablePrivileges(object Owned) (all, public Privileges) {
	switch o := object.(type) {
	case *Table:
		if o.Kind == KindSequence {
			return SequencePrivileges, 0
		}
		if o.Kind == KindComposite {
			return Usage, Usage
		}
		return TablePrivileges, 0
	case *Schema:
		return SchemaPrivileges, 0
	case *Database:
		return DatabasePrivileges, Temporary | Connect
	case *Function:
		return Execute, Execute
	default:
		return Usage, Usage
	}
}

// ResolveGrants returns the ACL of object, or the default ACL if it has none. The caller must not modify the result.
func ResolveGrants(object Owned) []Grant {
	access := object.AccessControl()
	if access.Grants != nil {
		return access.Grants
	}
	all, public := GetApplicablePrivileges(object)
	return BuildInitialGrants(access.Owner, all, public)
}

// BuildInitialGrants returns the default ACL, before any GRANT or REVOKE.
func BuildInitialGrants(owner OID, all, public Privileges) []Grant {
	ownerGrant := Grant{Grantee: owner, Grantor: owner, Privileges: all}
	if public == 0 {
		return []Grant{ownerGrant}
	}
	return []Grant{{Grantee: Public, Grantor: owner, Privileges: public}, ownerGrant}
}

// MergeGrants concatenates lists, and merges the entries that have the same grantor and grantee.
func MergeGrants(lists ...[]Grant) []Grant {
	merged := []Grant{}
	for _, g := range slices.Concat(lists...) {
		if index := slices.IndexFunc(merged,
			func(m Grant) bool { return m.Grantee == g.Grantee && m.Grantor == g.Grantor }); index >= 0 {
			merged[index].Privileges |= g.Privileges
			merged[index].Grantable |= g.Grantable
		} else {
			merged = append(merged, g)
		}
	}
	return merged
}

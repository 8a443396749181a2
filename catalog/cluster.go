package catalog

import "time"

// The predefined roles. In a Grant, Public represents all roles.
const (
	Public            OID = 0
	DatabaseOwnerRole OID = 6171
	ReadAllDataRole   OID = 6181
	WriteAllDataRole  OID = 6182
)

// Database defines a database. It is stored in the cluster catalog; its objects are in a separate Catalog.
type Database struct {
	OID  OID    `json:"OID"`
	Name string `json:"Name"`
	Access
	IsTemplate      bool      `json:"IsTemplate"`
	NoConnections   bool      `json:"NoConnections"`
	ConnectionLimit int       `json:"ConnectionLimit"`
	Settings        []Setting `json:"Settings"`
	Comment         string    `json:"Comment"`
	Locale          Locale    `json:"Locale"`
}

// Setting is a default value of a configuration parameter.
type Setting struct {
	Name  string `json:"Name"`
	Value string `json:"Value"`
	// Database, if set, limits a role's setting to one database.
	Database OID `json:"Database"`
}

// Role is a user or a group. It is stored in the cluster catalog.
type Role struct {
	OID         OID    `json:"OID"`
	Name        string `json:"Name"`
	Superuser   bool   `json:"Superuser"`
	Login       bool   `json:"Login"`
	Inherit     bool   `json:"Inherit"`
	CreateDB    bool   `json:"CreateDB"`
	CreateRole  bool   `json:"CreateRole"`
	Replication bool   `json:"Replication"`
	BypassRLS   bool   `json:"BypassRLS"`
	// ConnectionLimit is -1 if unlimited.
	ConnectionLimit int `json:"ConnectionLimit"`
	// Password is empty or a verifier: SCRAM-SHA-256$<iterations>:<salt>$<stored key>:<server key>.
	Password   string       `json:"Password"`
	ValidUntil time.Time    `json:"ValidUntil"`
	MemberOf   []Membership `json:"MemberOf"`
	Settings   []Setting    `json:"Settings"`
	Comment    string       `json:"Comment"`
}

// Membership makes a role a member of Role.
type Membership struct {
	Role    OID `json:"Role"`
	Grantor OID `json:"Grantor"`
	// Admin allows granting Role to other roles, Inherit inherits its privileges, and Set allows SET ROLE to it.
	Admin   bool `json:"Admin"`
	Inherit bool `json:"Inherit"`
	Set     bool `json:"Set"`
}

// NewCluster returns the cluster catalog of a new server: one superuser, its database and the two templates.
func NewCluster(superuser, database string) *Catalog {
	access := Access{Owner: BootstrapRole}
	locale := Locale{Collate: DefaultLocale, CType: DefaultLocale}
	return NewEmpty().Put(
		&Role{
			OID: BootstrapRole, Name: superuser, ConnectionLimit: -1,
			Superuser: true, Login: true, Inherit: true, CreateDB: true, CreateRole: true, Replication: true,
			BypassRLS: true,
		},
		&Database{
			OID: Template1Database, Name: "template1", Access: access, IsTemplate: true,
			ConnectionLimit: -1, Locale: locale,
		},
		&Database{
			OID: Template0Database, Name: "template0", Access: access, IsTemplate: true, NoConnections: true,
			ConnectionLimit: -1, Locale: locale,
		},
		&Database{OID: DefaultDatabase, Name: database, Access: access, ConnectionLimit: -1, Locale: locale},
	)
}

// FindDatabase returns the database with oid from the cluster catalog, or nil.
func (c *Catalog) FindDatabase(oid OID) *Database { return findByOID[*Database](c, oid) }

// FindDatabaseByName returns the database named text from the cluster catalog, or nil.
func (c *Catalog) FindDatabaseByName(text string) *Database {
	return findByName[*Database](c, nameKey{space: databaseSpace, text: text})
}

// FindRole returns the role with oid from the cluster catalog, or nil.
func (c *Catalog) FindRole(oid OID) *Role { return findByOID[*Role](c, oid) }

// FindRoleByName returns the role named text from the cluster catalog, or nil.
func (c *Catalog) FindRoleByName(text string) *Role {
	return findByName[*Role](c, nameKey{space: roleSpace, text: text})
}

// ID implements Object.
func (d *Database) ID() OID { return d.OID }

func (d *Database) listNames() []nameKey    { return []nameKey{{space: databaseSpace, text: d.Name}} }
func (d *Database) listPartOIDs() []OID     { return nil }
func (d *Database) listRequiredOIDs() []OID { return []OID{d.Owner} }

// ID implements Object.
func (r *Role) ID() OID { return r.OID }

func (r *Role) listNames() []nameKey { return []nameKey{{space: roleSpace, text: r.Name}} }
func (r *Role) listPartOIDs() []OID  { return nil }

func (r *Role) listRequiredOIDs() []OID {
	groups := make([]OID, len(r.MemberOf))
	for i, m := range r.MemberOf {
		groups[i] = m.Role
	}
	return groups
}

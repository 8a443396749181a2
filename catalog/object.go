package catalog

import "github.com/coppicedb/coppice/sql/types"

// OID identifies an object. It does not change when the object is renamed.
type OID = types.OID

// The OIDs of the objects in a new cluster.
const (
	BootstrapRole     OID = 10
	Template1Database OID = 1
	Template0Database OID = 4
	DefaultDatabase   OID = 5
	SystemSchema      OID = 11
	PublicSchema      OID = 2200
	InformationSchema OID = 13000
	CoppiceSchema     OID = 13001
	// FirstUserOID is the lowest OID of an object created by DDL.
	FirstUserOID OID = 16384
)

// Object is a *Schema, *Table, *Function, *Enum or *Domain or, in the cluster's catalog, a *Database or *Role.
type Object interface {
	ID() OID
	// listNames returns the names of the object and of its indexes. The object's name is first.
	listNames() []nameKey
	// listPartOIDs returns the OIDs of the indexes, constraints and types that the object contains.
	listPartOIDs() []OID
	// listRequiredOIDs returns the OIDs of the objects and parts that the object depends on.
	listRequiredOIDs() []OID
}

// namespace is a class of objects within which names must be unique.
type namespace uint8

const (
	relationSpace namespace = iota
	typeSpace
	functionSpace
	schemaSpace
	databaseSpace
	roleSpace
)

type nameKey struct {
	space  namespace
	schema OID
	text   string
	// signature encodes a function's argument types, to distinguish overloads.
	signature string
}

// Schema is a namespace.
type Schema struct {
	OID  OID    `json:"OID"`
	Name string `json:"Name"`
	Access
	Comment string `json:"Comment"`
	// Temporary is set for a session's temporary schema. Neither it nor its contents are persisted.
	Temporary bool `json:"Temporary"`
	// Defaults are the default privileges for objects created in this schema.
	Defaults []DefaultGrant `json:"Defaults"`
}

// ID implements Object.
func (s *Schema) ID() OID { return s.OID }

func (s *Schema) listNames() []nameKey    { return []nameKey{{space: schemaSpace, text: s.Name}} }
func (s *Schema) listPartOIDs() []OID     { return nil }
func (s *Schema) listRequiredOIDs() []OID { return nil }

// Enum defines an enumerated type.
type Enum struct {
	OID      OID           `json:"OID"`
	ArrayOID OID           `json:"ArrayOID"`
	Schema   OID           `json:"Schema"`
	Name     string        `json:"Name"`
	Labels   []types.Label `json:"Labels"`
	Access
	Comment string `json:"Comment"`

	// def is set when the enum is added to a catalog.
	def *types.Def
}

// Type returns the type that the enum defines. It is valid only for an enum from a catalog.
func (e *Enum) Type() types.T { return types.T{Def: e.def, Mod: types.NoMod} }

// ID implements Object.
func (e *Enum) ID() OID { return e.OID }

func (e *Enum) listNames() []nameKey {
	return []nameKey{{space: typeSpace, schema: e.Schema, text: e.Name}}
}
func (e *Enum) listPartOIDs() []OID     { return []OID{e.ArrayOID} }
func (e *Enum) listRequiredOIDs() []OID { return []OID{e.Schema} }

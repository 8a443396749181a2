package catalog

import (
	"encoding/json/v2"
	"fmt"

	"github.com/coppicedb/coppice/sql/types"
)

// record is the stored representation of a Change: one object, or the OID of a dropped object. The JSON keys of every
// struct reachable from it are part of the storage format, and must not change.
type record struct {
	Drop     OID       `json:"Drop"`
	Schema   *Schema   `json:"Schema"`
	Table    *Table    `json:"Table"`
	Function *Function `json:"Function"`
	Enum     *Enum     `json:"Enum"`
	Domain   *Domain   `json:"Domain"`
	Database *Database `json:"Database"`
	Role     *Role     `json:"Role"`
	// Types lists the types that the object references, in the order of listTypeFields.
	Types []storedType `json:"Types"`
}

type storedType struct {
	OID OID `json:"OID"`
	// Elem is set for an array of a user-defined type.
	Elem      OID             `json:"Elem"`
	Domain    OID             `json:"Domain"`
	Mod       int32           `json:"Mod"`
	Collation types.Collation `json:"Collation"`
}

func listTypeFields(object Object) []*types.T {
	var fields []*types.T
	switch o := object.(type) {
	case *Table:
		for i := range o.Columns {
			fields = append(fields, &o.Columns[i].Type)
		}
	case *Domain:
		fields = append(fields, &o.Base)
	case *Function:
		fields = append(fields, &o.Result)
		for i := range o.Params {
			fields = append(fields, &o.Params[i].Type)
		}
	}
	return fields
}

// Encode serializes Diff(from, to), excluding temporary objects. It returns nil if there are no changes. A checkpoint
// is Encode(NewEmpty(), c).
func Encode(from, to *Catalog) ([]byte, error) {
	var records []record
	for _, ch := range Diff(from, to) {
		switch {
		case ch.New != nil && !to.isTemporary(ch.New):
			records = append(records, newRecord(ch.New))
		case ch.Old != nil && !from.isTemporary(ch.Old):
			records = append(records, record{Drop: ch.ID()})
		}
	}
	if records == nil {
		return nil, nil
	}
	return json.Marshal(records, jsonOptions)
}

func (c *Catalog) isTemporary(object Object) bool {
	schema, ok := object.(*Schema)
	if !ok {
		schema = c.FindSchema(object.listNames()[0].schema)
	}
	return schema != nil && schema.Temporary
}

func newRecord(object Object) record {
	var r record
	switch o := object.(type) {
	case *Schema:
		r.Schema = o
	case *Table:
		r.Table = o
	case *Function:
		r.Function = o
	case *Enum:
		r.Enum = o
	case *Domain:
		r.Domain = o
	case *Database:
		r.Database = o
	case *Role:
		r.Role = o
	}
	for _, t := range listTypeFields(object) {
		stored := storedType{
			OID: t.WireOID(), Domain: t.Domain, Mod: t.Mod, Collation: t.Collation().ClearExplicitFlag(),
		}
		if t.IsArray() && getElementTypeOID(*t) >= FirstUserOID {
			stored.Elem = getElementTypeOID(*t)
		}
		r.Types = append(r.Types, stored)
	}
	return r
}

// Replay returns a new version with the changes in data, the output of Encode, applied.
func (c *Catalog) Replay(data []byte) (*Catalog, error) {
	if len(data) == 0 {
		return c, nil
	}
	var records []record
	if err := json.Unmarshal(data, &records, jsonOptions); err != nil {
		return nil, fmt.Errorf("decoding definitions: %w", err)
	}
	n := c.newVersion()
	for _, r := range records {
		if r.Drop != 0 {
			n.removeObject(r.Drop)
			continue
		}
		object, err := r.decodeObject()
		if err != nil {
			return nil, err
		}
		n.putObject(object)
	}
	return n, nil
}

func (r *record) decodeObject() (Object, error) {
	var object Object
	switch {
	case r.Schema != nil:
		object = r.Schema
	case r.Table != nil:
		object = r.Table
	case r.Function != nil:
		object = r.Function
	case r.Enum != nil:
		object = r.Enum
	case r.Domain != nil:
		object = r.Domain
	case r.Database != nil:
		object = r.Database
	case r.Role != nil:
		object = r.Role
	}
	fields := listTypeFields(object)
	if object == nil || len(fields) != len(r.Types) {
		return nil, fmt.Errorf("decoding definitions: malformed record")
	}
	for i, stored := range r.Types {
		t, ok := types.LookupByOID(stored.OID)
		if !ok && stored.OID < FirstUserOID {
			return nil, fmt.Errorf("decoding definitions: unknown type %d", stored.OID)
		}
		if !ok || stored.Elem != 0 {
			// A placeholder, which linkTypes replaces when the type is added to the catalog.
			t.Def = &types.Def{OID: stored.OID}
			if stored.Elem != 0 {
				t.Elem = &types.Def{OID: stored.Elem}
			}
		}
		*fields[i] = types.T{Def: t.Def, Mod: stored.Mod, Domain: stored.Domain}.WithCollation(stored.Collation)
	}
	return object, nil
}

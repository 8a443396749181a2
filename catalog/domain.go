package catalog

import "github.com/coppicedb/coppice/sql/types"

// Domain defines a type as a base type with constraints.
type Domain struct {
	OID    OID    `json:"OID"`
	Schema OID    `json:"Schema"`
	Name   string `json:"Name"`
	// Base may be a domain itself.
	Base    types.T  `json:"-"`
	NotNull bool     `json:"NotNull"`
	Default *SQL     `json:"Default"`
	Checks  []*Check `json:"Checks"`
	Access
	Comment string `json:"Comment"`
}

// Type returns the type that the domain defines.
func (d *Domain) Type() types.T { return types.T{Def: d.Base.Def, Mod: d.Base.Mod, Domain: d.OID} }

// BuildValueTable returns the one-column table against which the domain's checks are bound. Its column is VALUE.
func (d *Domain) BuildValueTable() *Table {
	return &Table{Name: d.Name, Schema: d.Schema, Columns: []Column{{Name: "value", Type: d.Base}}, Checks: d.Checks}
}

// ListDomainChain returns the domain of t followed by its base domains. It is empty if t is not a domain.
func (c *Catalog) ListDomainChain(t types.T) (chain []*Domain) {
	for t.Domain != 0 {
		d := findByOID[*Domain](c, t.Domain)
		if d == nil {
			break
		}
		chain = append(chain, d)
		t = d.Base
	}
	return chain
}

// ResolveDefault returns the default expression of column, or else that of its domain, or nil.
func (c *Catalog) ResolveDefault(column *Column) *SQL {
	sql := column.Default
	for _, d := range c.ListDomainChain(column.Type) {
		if sql == nil {
			sql = d.Default
		}
	}
	return sql
}

// ID implements Object.
func (d *Domain) ID() OID { return d.OID }

func (d *Domain) listNames() []nameKey {
	return []nameKey{{space: typeSpace, schema: d.Schema, text: d.Name}}
}
func (d *Domain) listRequiredOIDs() []OID { return collectRequiredOIDs(d, d.Schema) }

func (d *Domain) listPartOIDs() (oids []OID) {
	for _, check := range d.Checks {
		oids = append(oids, check.OID)
	}
	return oids
}

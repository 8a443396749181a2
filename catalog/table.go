package catalog

import (
	"slices"

	"github.com/coppicedb/coppice/sql/types"
)

// Attr is a column's index in Table.Columns. It is stable: a dropped column keeps its index.
type Attr = int

// Kind is the kind of a relation.
type Kind uint8

// The kinds of relation.
const (
	KindTable Kind = iota
	KindView
	KindMaterializedView
	KindSequence
	// KindSystem relations are computed by the server; see package system.
	KindSystem
	// KindComposite relations have no rows, and only define a type.
	KindComposite
)

func (k Kind) String() string {
	return [...]string{"table", "view", "materialized view", "sequence", "table", "composite type"}[k]
}

// OnCommit is the ON COMMIT action of a temporary table.
type OnCommit uint8

// The ON COMMIT actions.
const (
	PreserveRows OnCommit = iota
	DeleteRows
	DropTable
)

// Table defines a relation: a stored table or, by its Kind, a view, a sequence or a system relation.
type Table struct {
	OID    OID    `json:"OID"`
	Schema OID    `json:"Schema"`
	Name   string `json:"Name"`
	Kind   Kind   `json:"Kind"`
	// RowType is the pg_type OID of the relation's row type. RowArrayType is that of its array type, or zero.
	RowType      OID            `json:"RowType"`
	RowArrayType OID            `json:"RowArrayType"`
	Columns      []Column       `json:"Columns"`
	Indexes      []*Index       `json:"Indexes"`
	ForeignKeys  []*ForeignKey  `json:"ForeignKeys"`
	Checks       []*Check       `json:"Checks"`
	Associations []*Association `json:"Associations"`
	// View is set for a view or a materialised view, and Sequence for a sequence.
	View      *View     `json:"View"`
	Sequence  *Sequence `json:"Sequence"`
	Temporary bool      `json:"Temporary"`
	OnCommit  OnCommit  `json:"OnCommit"`
	// Ordered marks a system relation whose row order must be preserved by joins, because some clients depend on it
	// without ORDER BY.
	Ordered bool `json:"-"`
	// Options are the storage parameters, as name=value. They do not affect query results.
	Options []string `json:"Options"`
	Access
	Comment string `json:"Comment"`
}

// Identity is the GENERATED AS IDENTITY mode of a column.
type Identity uint8

// The kinds of identity column.
const (
	NoIdentity Identity = iota
	IdentityByDefault
	IdentityAlways
)

// Column defines a column of a relation.
type Column struct {
	Name    string  `json:"Name"`
	Type    types.T `json:"-"`
	NotNull bool    `json:"NotNull"`
	Dropped bool    `json:"Dropped"`
	// Default is the default expression or, if Generated is set, the generation expression. It requires an assignment
	// cast to Type. DefaultOID is the OID of its row in pg_attrdef.
	Default    *SQL `json:"Default"`
	DefaultOID OID  `json:"DefaultOID"`
	Generated  bool `json:"Generated"`
	// An identity column has no Default; its default value is the next value of Sequence.
	Identity Identity `json:"Identity"`
	Sequence OID      `json:"Sequence"`
	Grants   []Grant  `json:"Grants"`
	Comment  string   `json:"Comment"`
}

// View holds the query and the options of a view.
type View struct {
	Query SQL `json:"Query"`
	// SecurityInvoker checks Query against the privileges of the current user instead of the view's owner.
	SecurityInvoker bool `json:"SecurityInvoker"`
	// CheckOption is "", "local" or "cascaded".
	CheckOption string `json:"CheckOption"`
	// Unpopulated marks a materialized view created WITH NO DATA, which cannot be read.
	Unpopulated bool `json:"Unpopulated"`
	// Relabelled is unused. Earlier releases stored it, so the strict decoder must accept its key.
	Relabelled bool `json:"Relabelled"`
	// Updatable is set if the view is automatically updatable.
	Updatable bool `json:"Updatable"`
	// Rule is the OID of the view's row in pg_rewrite.
	Rule OID `json:"Rule"`
}

// Sequence holds a sequence's parameters. Its current value is not transactional, and is kept by the storage layer.
type Sequence struct {
	// Type is the OID of int2, int4 or int8.
	Type      OID   `json:"Type"`
	Start     int64 `json:"Start"`
	Increment int64 `json:"Increment"`
	Min       int64 `json:"Min"`
	Max       int64 `json:"Max"`
	Cache     int64 `json:"Cache"`
	Cycle     bool  `json:"Cycle"`
	// OwnedBy, if set, and OwnedAttr identify the owning column. Dropping that column drops the sequence.
	OwnedBy   OID  `json:"OwnedBy"`
	OwnedAttr Attr `json:"OwnedAttr"`
}

// IsStored reports whether the storage layer holds rows for the relation.
func (t *Table) IsStored() bool { return t.Kind == KindTable || t.Kind == KindMaterializedView }

// FindAttr returns the index of the column called name, ignoring dropped columns.
func (t *Table) FindAttr(name string) (Attr, bool) {
	for attr := range t.Columns {
		if c := &t.Columns[attr]; c.Name == name && !c.Dropped {
			return attr, true
		}
	}
	return 0, false
}

// ListAttrs returns the indexes of the columns that have not been dropped.
func (t *Table) ListAttrs() []Attr {
	attrs := make([]Attr, 0, len(t.Columns))
	for attr := range t.Columns {
		if !t.Columns[attr].Dropped {
			attrs = append(attrs, attr)
		}
	}
	return attrs
}

// GetColumnNames returns the names of the given columns.
func (t *Table) GetColumnNames(attrs []Attr) []string {
	names := make([]string, len(attrs))
	for i, attr := range attrs {
		names[i] = t.Columns[attr].Name
	}
	return names
}

// Clone returns a copy whose fields and slices may be modified. The objects that they point to remain shared.
func (t *Table) Clone() *Table {
	c := *t
	c.Columns, c.Indexes = slices.Clone(t.Columns), slices.Clone(t.Indexes)
	c.ForeignKeys, c.Checks = slices.Clone(t.ForeignKeys), slices.Clone(t.Checks)
	c.Associations = slices.Clone(t.Associations)
	return &c
}

// ListOwnedSequences returns the sequences that are owned by columns of table.
func (c *Catalog) ListOwnedSequences(table OID) []*Table {
	var sequences []*Table
	for dependent := range c.IterateDependents(table) {
		if t, ok := dependent.(*Table); ok && t.Sequence != nil && t.Sequence.OwnedBy == table {
			sequences = append(sequences, t)
		}
	}
	return sequences
}

// IsIdentitySequence reports whether t is the sequence of an identity column.
func (c *Catalog) IsIdentitySequence(t *Table) bool {
	if t.Sequence == nil {
		return false
	}
	owner := c.FindTable(t.Sequence.OwnedBy)
	return owner != nil && owner.Columns[t.Sequence.OwnedAttr].Sequence == t.OID
}

// ID implements Object.
func (t *Table) ID() OID { return t.OID }

func (t *Table) listNames() []nameKey {
	names := []nameKey{{space: relationSpace, schema: t.Schema, text: t.Name}}
	for _, index := range t.Indexes {
		names = append(names, nameKey{space: relationSpace, schema: t.Schema, text: index.Name})
	}
	return names
}

func (t *Table) listPartOIDs() []OID {
	parts := []OID{t.RowType, t.RowArrayType}
	for i := range t.Columns {
		parts = append(parts, t.Columns[i].DefaultOID)
	}
	for _, index := range t.Indexes {
		parts = append(parts, index.OID, index.Constraint)
	}
	for _, key := range t.ForeignKeys {
		parts = append(parts, key.OID)
	}
	for _, check := range t.Checks {
		parts = append(parts, check.OID)
	}
	if t.View != nil {
		parts = append(parts, t.View.Rule)
	}
	return slices.DeleteFunc(parts, func(oid OID) bool { return oid == 0 || oid == t.OID })
}

func (t *Table) listRequiredOIDs() []OID { return collectRequiredOIDs(t, t.Schema) }

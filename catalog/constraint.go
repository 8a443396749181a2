package catalog

// Index is an index created by CREATE INDEX, or by a PRIMARY KEY or UNIQUE constraint.
type Index struct {
	OID  OID    `json:"OID"`
	Name string `json:"Name"`
	// Attrs has the key columns, with -1 for each expression key. Exprs lists those expressions in order.
	Attrs []Attr `json:"Attrs"`
	Exprs []SQL  `json:"Exprs"`
	// ExprTypes has the type of each of Exprs.
	ExprTypes []OID `json:"ExprTypes"`
	// Predicate is set for a partial index.
	Predicate         *SQL `json:"Predicate"`
	Unique            bool `json:"Unique"`
	Primary           bool `json:"Primary"`
	Deferrable        bool `json:"Deferrable"`
	InitiallyDeferred bool `json:"InitiallyDeferred"`
	NullsNotDistinct  bool `json:"NullsNotDistinct"`
	// Constraint is the OID of the PRIMARY KEY or UNIQUE constraint of the same name, or zero.
	Constraint OID `json:"Constraint"`

	Method string `json:"Method"`
	// Orders has an entry for each of Attrs, or none.
	Orders []IndexOrder `json:"Orders"`

	// The remaining fields are stored only for introspection.

	Include           []Attr   `json:"Include"`
	Options           []string `json:"Options"`
	Comment           string   `json:"Comment"`
	ConstraintComment string   `json:"ConstraintComment"`
}

// IndexOrder is the declared sort order and operator class of one index key.
type IndexOrder struct {
	Descending    bool   `json:"Descending"`
	NullsFirst    bool   `json:"NullsFirst"`
	OperatorClass string `json:"OperatorClass"`
}

// IsPlain reports whether the index has no expression keys and no predicate.
func (i *Index) IsPlain() bool { return len(i.Exprs) == 0 && i.Predicate == nil }

// HasComputedKey reports whether the index is unique and has expression keys, a predicate or NULLS NOT DISTINCT.
func (i *Index) HasComputedKey() bool { return i.Unique && (!i.IsPlain() || i.NullsNotDistinct) }

// Action is the referential action of a foreign key when a referenced row is updated or deleted.
type Action uint8

// The referential actions.
const (
	NoAction Action = iota
	Restrict
	Cascade
	SetNull
	SetDefault
)

func (a Action) String() string {
	return [...]string{"NO ACTION", "RESTRICT", "CASCADE", "SET NULL", "SET DEFAULT"}[a]
}

// ForeignKey requires each row whose Attrs are not NULL to have a match in Target.
type ForeignKey struct {
	OID         OID    `json:"OID"`
	Name        string `json:"Name"`
	Target      OID    `json:"Target"`
	Attrs       []Attr `json:"Attrs"`
	TargetAttrs []Attr `json:"TargetAttrs"`
	// TargetIndex is the unique index on TargetAttrs.
	TargetIndex       OID    `json:"TargetIndex"`
	Deferrable        bool   `json:"Deferrable"`
	InitiallyDeferred bool   `json:"InitiallyDeferred"`
	OnDelete          Action `json:"OnDelete"`
	OnUpdate          Action `json:"OnUpdate"`
	// DeleteAttrs, if set, limits ON DELETE SET NULL or SET DEFAULT to some of Attrs.
	DeleteAttrs []Attr `json:"DeleteAttrs"`
	MatchFull   bool   `json:"MatchFull"`
	// NotValid is set if existing rows were not validated, so the optimizer must not rely on the constraint.
	NotValid bool   `json:"NotValid"`
	Comment  string `json:"Comment"`
}

// Check is a CHECK constraint: Expr must be true or NULL for every row.
type Check struct {
	OID  OID    `json:"OID"`
	Name string `json:"Name"`
	Expr SQL    `json:"Expr"`
	// NotValid is set if existing rows were not validated, so the optimizer must not rely on the constraint.
	NotValid bool   `json:"NotValid"`
	Comment  string `json:"Comment"`
}

// ListUniqueKeys returns the column sets that are unique, ignoring rows with NULLs, at the start of every statement.
func (t *Table) ListUniqueKeys() [][]Attr {
	var keys [][]Attr
	for _, index := range t.Indexes {
		if index.Unique && !index.Deferrable && index.IsPlain() {
			keys = append(keys, index.Attrs)
		}
	}
	return keys
}

// PrimaryKey returns the index of the primary key, or nil.
func (t *Table) PrimaryKey() *Index {
	for _, index := range t.Indexes {
		if index.Primary {
			return index
		}
	}
	return nil
}

// ForeignKeyReference is a foreign key and its referencing table.
type ForeignKeyReference struct {
	Table *Table
	Key   *ForeignKey
}

// ListReferencingKeys returns the foreign keys that reference the table target, including self-references.
func (c *Catalog) ListReferencingKeys(target OID) []ForeignKeyReference {
	var refs []ForeignKeyReference
	for dependent := range c.IterateDependents(target) {
		if table, ok := dependent.(*Table); ok {
			for _, key := range table.ForeignKeys {
				if key.Target == target {
					refs = append(refs, ForeignKeyReference{table, key})
				}
			}
		}
	}
	return refs
}

package catalog

// Association is a named join that a table or view declares, and that association paths traverse.
type Association struct {
	Name string `json:"Name"`
	// TargetSchema and Target name the target relation, which is resolved at each use. TargetSchema is empty if the
	// name was unqualified.
	TargetSchema string `json:"TargetSchema"`
	Target       string `json:"Target"`
	// Cardinality is as declared, such as "MANY TO ONE", or empty.
	Cardinality string `json:"Cardinality"`
	Condition   SQL    `json:"Condition"`
	// DefaultFilter, if set, applies to a path step that has no explicit filter.
	DefaultFilter *SQL `json:"DefaultFilter"`
	// From and FromName are set if a view re-exports the association FromName of its FROM item From. All other fields
	// except Name are then zero.
	From     string `json:"From"`
	FromName string `json:"FromName"`
}

// FindAssociation returns the association called name, or nil.
func (t *Table) FindAssociation(name string) *Association {
	for _, a := range t.Associations {
		if a.Name == name {
			return a
		}
	}
	return nil
}

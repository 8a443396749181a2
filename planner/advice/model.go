package advice

import (
	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
)

// Model is the source tree of a view as it was written, with its findings.
type Model struct {
	// Root is the view itself.
	Root     *Source   `json:"root"`
	Findings []Finding `json:"findings"`
}

// Source is a relation or an operator that a view reads, with its inputs and the sources that are joined to it.
type Source struct {
	// Kind is, for example, "table", "view", "union" or "grouping".
	Kind  string `json:"kind"`
	Name  string `json:"name"`
	Alias string `json:"alias,omitempty"`
	// Schema is set if the user may open the relation's model.
	Schema string `json:"schema,omitempty"`
	// Link describes the join to the parent. It is nil for a plain input of the parent.
	Link    *Link     `json:"link,omitempty"`
	Sources []*Source `json:"sources,omitempty"`

	// Status is Broken or NotChecked if that is the status of a declaration in the relation or in one of its
	// dependencies.
	Status Status `json:"status,omitempty"`

	relation *catalog.Table
	cols     plan.ColSet
}

// Link is a join or an association.
type Link struct {
	// Kind is, for example, "left join" or "association".
	Kind string `json:"kind"`
	// Cardinality is as declared, or empty.
	Cardinality string `json:"cardinality,omitempty"`
	Condition   string `json:"condition,omitempty"`
	Status      Status `json:"status,omitempty"`
}

// Status is the pruning outcome of a join in a query that uses none of its columns.
type Status string

// The statuses.
const (
	Prunable   Status = "prunable"
	Kept       Status = "kept"
	Broken     Status = "broken"
	NotChecked Status = "not checked"
	// OnDemand is the status of an association that the view's defining query does not follow.
	OnDemand Status = "on demand"
)

const associationLink = "association"

func (a *Advisor) newRelationSource(t *catalog.Table, alias string) *Source {
	s := &Source{Kind: t.Kind.String(), Name: t.Name, relation: t}
	if alias != t.Name {
		s.Alias = alias
	}
	if a.IsExaminable(t) {
		s.Schema = a.GetSchemaName(t)
	}
	return s
}

// newCompositeSource returns a source whose inputs are sources.
func newCompositeSource(kind, name string, sources ...*Source) *Source {
	return &Source{Kind: kind, Name: name, Sources: sources}
}

// findColumnSource returns the most recently joined source, among s and its descendants, that yields one of cols, or
// nil.
func (s *Source) findColumnSource(cols plan.ColSet) *Source {
	for i := len(s.Sources) - 1; i >= 0; i-- {
		if joined := s.Sources[i]; joined.Link != nil {
			if found := joined.findColumnSource(cols); found != nil {
				return found
			}
		}
	}
	if s.cols.Overlaps(cols) {
		return s
	}
	return nil
}

var multiplicityNames = [...]string{plan.Many: "MANY", plan.AtMostOne: "ONE", plan.ExactlyOne: "EXACT ONE"}

func isDeclared(d plan.Declaration) bool { return d.Left != plan.Many || d.Right != plan.Many }

func formatCardinality(d plan.Declaration) string {
	if !isDeclared(d) {
		return ""
	}
	return multiplicityNames[d.Left] + " TO " + multiplicityNames[d.Right]
}

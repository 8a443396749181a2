package views

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// Step is one name of a dotted reference, with the optional bracket that follows it. Only name resolution can
// distinguish an association with a filter from a column with a subscript.
type Step struct {
	// Name is empty for a star.
	Name    string
	Bracket *pg.A_Indices
	// Rest is the reference's indirection after the name, the bracket included.
	Rest []*pg.Node
}

// AssociationPath is a dotted reference, such as i._text[1: spras = 'D'].name.
type AssociationPath struct {
	Steps []Step
	// PlainStepCount is the number of steps before the first bracket or parenthesis. Only these can be a qualified
	// column name.
	PlainStepCount int
	Pos            int
}

// ParsePath converts a ColumnRef, or an A_Indirection over one, to a path. It reports false for any other node.
func ParsePath(node *pg.Node) (AssociationPath, bool) {
	var rest []*pg.Node
	if indirection := node.GetAIndirection(); indirection != nil {
		node, rest = indirection.Arg, indirection.Indirection
	}
	ref := node.GetColumnRef()
	if ref == nil {
		return AssociationPath{}, false
	}
	associationPath := AssociationPath{
		Steps: make([]Step, len(ref.Fields)), PlainStepCount: len(ref.Fields), Pos: int(ref.Location),
	}
	parts := append(slices.Clip(ref.Fields), rest...)
	for i, field := range ref.Fields {
		associationPath.Steps[i] = Step{Name: field.GetString_().GetSval(), Rest: slices.Clip(parts[i+1:])}
	}
	for i, part := range rest {
		switch last := &associationPath.Steps[len(associationPath.Steps)-1]; {
		case part.GetAIndices() == nil:
			associationPath.Steps = append(associationPath.Steps,
				Step{Name: part.GetString_().GetSval(), Rest: rest[i+1:]})
		case last.Bracket != nil:
			return associationPath, true
		default:
			last.Bracket = part.GetAIndices()
		}
	}
	return associationPath, true
}

// Filter is the bracketed condition of a step. The zero Filter selects the association's default filter.
type Filter struct {
	Cond *pg.Node
	// ToOne declares that the filtered step has at most one match.
	ToOne bool
}

// ParseFilter interprets the step's bracket as a filter.
func (s Step) ParseFilter() (Filter, error) {
	switch b := s.Bracket; {
	case b == nil:
		return Filter{}, nil
	case !b.IsSlice:
		return Filter{Cond: b.Uidx}, nil
	case b.Lidx.GetAConst().GetIval().GetIval() == 1:
		return Filter{Cond: b.Uidx, ToOne: true}, nil
	}
	return Filter{}, pgerr.New(pgerr.SyntaxError, `only "1:" may come before the filter of "%s"`, s.Name).
		WithPosition(parser.FindStartLocation(s.Bracket))
}

// Equal reports whether f and other are identical, so that two steps over one association can reuse a join.
func (f Filter) Equal(other Filter) bool {
	return f.ToOne == other.ToOne && parser.AreTreesEqual(f.Cond, other.Cond)
}

// CollectReferencedNames returns the names by which conditions, those of the named association, may reference its
// source.
func CollectReferencedNames(association string, conditions ...*pg.Node) map[string]bool {
	names := map[string]bool{}
	parser.Walk(conditions, func(node any) bool {
		if ref, ok := node.(*pg.ColumnRef); ok {
			if parts := parser.ExtractStrings(ref.Fields); parts[0] != association || len(parts) == 1 {
				for _, part := range parts {
					names[part] = true
				}
			}
		}
		return true
	})
	return names
}

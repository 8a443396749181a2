package views

import (
	"strings"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/parser"
)

var multiplicities = [...]plan.Multiplicity{
	parser.Many: plan.Many, parser.One: plan.AtMostOne, parser.ExactOne: plan.ExactlyOne,
}

// NewDeclaration returns the declaration of a join with the cardinality c. name is the name of its right input.
func NewDeclaration(name string, c parser.Cardinality) plan.Declaration {
	return plan.Declaration{Name: name, Left: multiplicities[c.Source], Right: multiplicities[c.Target]}
}

func parseMultiplicity(text string) parser.Multiplicity {
	for _, m := range []parser.Multiplicity{parser.One, parser.ExactOne} {
		if text == m.String() {
			return m
		}
	}
	return parser.Many
}

// Hop is a bound step of an association path: the target's plan, and its join condition with the source.
type Hop struct {
	Target   plan.Node
	On       []plan.Expr
	Declared plan.Declaration
}

// NewHop returns the hop for the association a. A filter can remove matches, so it weakens EXACT ONE to ONE.
func NewHop(a *catalog.Association, name string, filter Filter, target plan.Node, on []plan.Expr) Hop {
	source, targetText, _ := strings.Cut(a.Cardinality, " TO ")
	c := parser.Cardinality{Source: parseMultiplicity(source), Target: parseMultiplicity(targetText)}
	if filter.Cond != nil || a.DefaultFilter != nil {
		c.Source, c.Target = min(c.Source, parser.One), min(c.Target, parser.One)
	}
	if filter.ToOne && c.Target == parser.Many {
		c.Target = parser.One
	}
	return Hop{target, on, NewDeclaration(name, c)}
}

// JoinTarget returns the left join of source with the hop's target.
func (h Hop) JoinTarget(source plan.Node) plan.Node {
	return &plan.Join{Kind: plan.Left, Left: source, Right: h.Target, On: h.On, Declared: h.Declared}
}

// BuildExists returns an EXISTS subquery that is true if the current row has a match through all hops.
func BuildExists(hops []Hop) plan.Expr {
	root := hops[0].Target
	for _, h := range hops[1:] {
		root = &plan.Join{Kind: plan.Inner, Left: root, Right: h.Target, On: h.On, Declared: h.Declared}
	}
	return &plan.Subquery{Kind: plan.ExistsSubquery, Root: &plan.Filter{Input: root, Conds: hops[0].On}}
}

// BuildSemiJoins returns the rows of the last hop's target that are reachable from a row of source, each once.
func BuildSemiJoins(source plan.Node, hops []Hop) plan.Node {
	for _, h := range hops {
		source = &plan.Join{Kind: plan.Semi, Left: h.Target, Right: source, On: h.On}
	}
	return source
}

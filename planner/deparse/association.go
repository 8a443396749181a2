package deparse

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/views"
)

// associationFilter is the bracketed condition of an association step while it is printed.
type associationFilter struct {
	target *bind.RangeEntry
	// targetName qualifies the columns of target within the filter.
	targetName string
	scope      *scope
}

// findFilter returns the filter being printed whose target is entry, or nil.
func (p *printer) findFilter(entry *bind.RangeEntry) *associationFilter {
	if index := slices.IndexFunc(p.filters,
		func(filter associationFilter) bool { return filter.target == entry }); index >= 0 {
		return &p.filters[index]
	}
	return nil
}

// needsQualifierInFilter reports whether a column of entry is qualified within the innermost filter.
func (p *printer) needsQualifierInFilter(entry *bind.RangeEntry) bool {
	if innermost := p.filters[len(p.filters)-1]; innermost.target == entry {
		return innermost.scope != p.scope
	}
	// A target shadows an outer entry of the same name, whose columns can then only be referenced unqualified.
	names := p.entries[entry]
	return names == nil || !slices.ContainsFunc(p.filters, func(filter associationFilter) bool {
		return filter.targetName == names.alias && filter.scope.containsScope(func(s *scope) bool {
			return s == names.scope
		})
	})
}

// writeAssociationPath writes the steps from a FROM item, or from the view's own associations, to target.
func (p *printer) writeAssociationPath(target *bind.RangeEntry) {
	if source := target.Step.Source; source != nil {
		p.writeQualifier(source)
		p.write(".")
	}
	p.writeStep(target)
}

func (p *printer) writeStep(target *bind.RangeEntry) {
	step := target.Step
	p.write(p.quoteName(step.Name))
	p.writeFilter(target, step.Name, step.Filter, step.IsToOne)
}

// writeFilter writes condition, which may be nil, in brackets.
func (p *printer) writeFilter(target *bind.RangeEntry, targetName string, condition *pg.Node, isToOne bool) {
	if condition == nil && !isToOne {
		return
	}
	p.write("[")
	p.writeIf(isToOne, "1: ")
	if condition != nil {
		p.filters = append(p.filters, associationFilter{target, targetName, p.scope})
		p.writeExpr(p.convertCondition(condition), hideImplicitCast)
		p.filters = p.filters[:len(p.filters)-1]
	}
	p.write("]")
}

// convertExistsPath converts EXISTS before the association path at node.
func (p *printer) convertExistsPath(node *pg.Node) *expr {
	associationPath, _ := views.ParsePath(node)
	target := p.resolution.PathTargets[associationPath.Pos]
	return newExpr(kindSubquery, types.Bool, "(EXISTS ",
		part{source: target, write: func() { p.writeAssociationPath(target) }}, ")")
}

// writeFromPath writes the FROM item "table[filter]:steps" that leads to entry.
func (p *printer) writeFromPath(entry *bind.RangeEntry, associationPath *parser.FromPath) {
	if entry.Step == nil {
		p.write(p.formatRelation(entry.Table))
		p.writeFilter(entry, entry.Table.Name, associationPath.Filter, false)
		return
	}
	source := entry.Step.Source
	p.writeFromPath(source, associationPath)
	p.write(selectValue(source.Step == nil, ":", "."))
	p.writeStep(entry)
}

// writeConstants writes the WITH CONSTANTS clause of entry, if there are constants.
func (p *printer) writeConstants(entry *bind.RangeEntry, constants []parser.Constant) {
	if len(constants) == 0 {
		return
	}
	p.write(" WITH CONSTANTS (")
	writeList(p, constants, func(constant parser.Constant) {
		column := entry.Columns[slices.IndexFunc(entry.Columns, func(c *bind.EntryColumn) bool {
			return c.Name == constant.Column
		})]
		// The binder casts the value to the column's type, or else to text, so a literal needs no label.
		p.write(p.quoteName(p.getColumnName(column)), " = ")
		p.writeExpr(p.convertExpr(constant.Value), hideImplicitCast)
	})
	p.write(")")
}

// formatJoinKeywords returns the keywords that declare a join's cardinality, with a trailing space.
func formatJoinKeywords(declared *parser.Join) string {
	if declared.Language != nil {
		return "TEXT "
	}
	return declared.Cardinality.String() + " "
}

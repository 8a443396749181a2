package deparse

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/sql/parser"
)

// writeWith writes a WITH clause, which may be nil.
func (p *printer) writeWith(with *pg.WithClause) {
	if with == nil {
		return
	}
	for _, node := range with.Ctes {
		p.scope.cteNames = append(p.scope.cteNames, node.GetCommonTableExpr().Ctename)
	}
	p.indentClauses()
	p.write("WITH ", selectValue(with.Recursive, "RECURSIVE ", ""))
	ctes := mapSlice(with.Ctes, (*pg.Node).GetCommonTableExpr)
	if with.Recursive {
		sortByDependency(ctes)
	}
	writeList(p, ctes, p.writeCTE)
	p.indent -= clauseIndent
	p.startLine(0)
	p.writeIf(p.layout.IsSingleLine, " ")
}

// sortByDependency moves each of ctes after the others that it references. WITH RECURSIVE allows any order.
func sortByDependency(ctes []*pg.CommonTableExpr) {
	if len(ctes) == 1 {
		return
	}
	dependencies := map[*pg.CommonTableExpr][]string{}
	isPending := map[string]bool{}
	for _, cte := range ctes {
		isPending[cte.Ctename] = true
		parser.Walk(cte.Ctequery, func(node any) bool {
			if name, ok := node.(*pg.RangeVar); ok && name.Schemaname == "" && name.Relname != cte.Ctename {
				dependencies[cte] = append(dependencies[cte], name.Relname)
			}
			return true
		})
	}
	isReady := func(cte *pg.CommonTableExpr) bool {
		return !slices.ContainsFunc(dependencies[cte], func(name string) bool { return isPending[name] })
	}
	for i := range ctes {
		next := i + max(slices.IndexFunc(ctes[i:], isReady), 0)
		ctes[i], ctes[next] = ctes[next], ctes[i]
		isPending[ctes[i].Ctename] = false
	}
}

func (p *printer) writeCTE(cte *pg.CommonTableExpr) {
	p.write(p.quoteName(cte.Ctename))
	p.writeIf(len(cte.Aliascolnames) > 0, "(", p.quoteNames(parser.ExtractStrings(cte.Aliascolnames)), ")")
	p.write(" AS ")
	p.writeIf(cte.Ctematerialized == pg.CTEMaterialize_CTEMaterializeNever, "NOT MATERIALIZED ")
	p.writeIf(cte.Ctematerialized == pg.CTEMaterialize_CTEMaterializeAlways, "MATERIALIZED ")
	p.write("(")
	p.startLine(0)
	p.writeStatement(cte.Ctequery, outputLabels{areVisible: true})
	p.startLine(0)
	p.write(")")
	if search := cte.SearchClause; search != nil {
		p.write(" SEARCH ", selectValue(search.SearchBreadthFirst, "BREADTH", "DEPTH"), " FIRST BY ")
		p.write(p.quoteNames(parser.ExtractStrings(search.SearchColList)), " SET ", p.quoteName(search.SearchSeqColumn))
	}
	if cycle := cte.CycleClause; cycle != nil {
		p.write(" CYCLE ", p.quoteNames(parser.ExtractStrings(cycle.CycleColList)), " SET ",
			p.quoteName(cycle.CycleMarkColumn))
		p.writeCycleMarks(cycle)
		p.write(" USING ", p.quoteName(cycle.CyclePathColumn))
	}
}

// writeCycleMarks writes the TO and DEFAULT values of cycle, unless they are true and false.
// The grammar accepts only constants there, so a type precedes its literal.
func (p *printer) writeCycleMarks(cycle *pg.CTECycleClause) {
	marks := mapSlice([]*pg.Node{cycle.CycleMarkValue, cycle.CycleMarkDefault}, p.convertExpr)
	if marks[0].text == "true" && marks[1].text == "false" {
		return
	}
	for i, mark := range marks {
		p.write(selectValue(i == 0, " TO ", " DEFAULT "))
		for mark.isCast() {
			mark = mark.arg
		}
		if t := marks[i].t; marks[i].isCast() || mark.needsLabel && mark.literal == nil {
			p.write(p.formatType(t), " ", selectValue(strings.HasPrefix(mark.text, "'"), mark.text, "'"+mark.text+"'"))
		} else {
			p.write(mark.text)
		}
	}
}

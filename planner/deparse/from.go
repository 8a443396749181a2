package deparse

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/catalog/system"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/types"
)

func (p *printer) writeFromClause(keyword string, nodes []*pg.Node) {
	for i, node := range nodes {
		if i == 0 {
			p.writeClauseKeyword(keyword, 2)
			p.writeFromItem(node)
		} else {
			p.write(", ")
			p.writeWrapped(true, false, func() { p.writeFromItem(node) })
		}
	}
}

func (p *printer) writeFromItem(node *pg.Node) {
	p.countStep()
	entry := p.resolution.Entries[node]
	switch n := node.Node.(type) {
	case *pg.Node_JoinExpr:
		p.writeJoin(n.JoinExpr, entry)
	case *pg.Node_RangeVar:
		p.writeRelation(n.RangeVar, entry)
	case *pg.Node_RangeTableSample:
		p.writeRelation(n.RangeTableSample.Relation.GetRangeVar(), entry)
		p.writeTableSample(n.RangeTableSample)
	case *pg.Node_RangeSubselect:
		p.writeIf(n.RangeSubselect.Lateral, "LATERAL ")
		p.writeEnclosed(true, func() { p.writeStatement(n.RangeSubselect.Subquery, outputLabels{areVisible: true}) })
		p.writeAlias(entry)
	case *pg.Node_RangeFunction:
		p.writeIf(n.RangeFunction.Lateral || entry.IsLateral, "LATERAL ")
		p.writeRangeFunction(n.RangeFunction, entry)
	}
}

// formatRelation returns the name of table, qualified if the search path or a CTE hides it.
func (p *printer) formatRelation(table *catalog.Table) string {
	isVisible := !p.scope.hasCTE(table.Name) && system.IsRelationVisible(p.env.Resolver, table)
	return system.FormatQualifiedName(p.env.Resolver, isVisible, table.Schema, table.Name)
}

func (p *printer) writeRelation(n *pg.RangeVar, entry *bind.RangeEntry) {
	names, name, fromPath := p.entries[entry], n.Relname, p.extensions.Paths[n]
	switch {
	case fromPath != nil:
		p.writeFromPath(entry, fromPath)
	case entry.Table == nil:
		p.write(p.quoteName(name))
	case names.isProjected:
		p.writeProjection(entry)
	default:
		name = entry.Table.Name
		p.write(selectValue(n.Inh, "", "ONLY "), p.formatRelation(entry.Table))
	}
	if n.Alias != nil || fromPath != nil || names.isProjected || names.needsColumnAliases || names.alias != name {
		p.writeAlias(entry)
	}
	p.writeConstants(entry, p.extensions.Constants[n])
}

// writeProjection writes a subquery that selects the columns that the relation of entry had when the text was stored.
func (p *printer) writeProjection(entry *bind.RangeEntry) {
	p.write("( SELECT ")
	writeList(p, entry.Columns, func(column *bind.EntryColumn) {
		p.write(p.quoteName(getCurrentName(column)))
		p.writeIf(getCurrentName(column) != column.Name, " AS ", p.quoteName(column.Name))
	})
	p.write(" FROM ", p.formatRelation(entry.Table), ")")
}

// writeAlias writes the alias of entry, and its column aliases if it needs them.
func (p *printer) writeAlias(entry *bind.RangeEntry) {
	names := p.entries[entry]
	p.write(" ", p.quoteAlias(names.alias))
	if names.needsColumnAliases && len(names.columns) > 0 {
		p.write("(", p.quoteNames(names.listColumnAliases()), ")")
	}
}

// quoteAlias is quoteName, but also quotes the alias that the parser would read as a part of REFERENTIAL JOIN.
func (p *printer) quoteAlias(alias string) string {
	return selectValue(alias == "referential", `"referential"`, p.quoteName(alias))
}

func (p *printer) writeTableSample(n *pg.RangeTableSample) {
	convertArgument := func(node *pg.Node, t types.T) part { return newUncastPart(p.coerce(p.convertExpr(node), t)) }
	parts := buildParts(" TABLESAMPLE "+p.quoteName(getLastName(n.Method))+" (",
		convertArgument(n.Args[0], types.Float4), ")")
	if n.Repeatable != nil {
		parts = buildParts(parts, " REPEATABLE (", convertArgument(n.Repeatable, types.Float8), ")")
	}
	p.writeParts(parts, nil)
}

var joinKeywords = map[pg.JoinType]string{
	pg.JoinType_JOIN_LEFT: "LEFT ", pg.JoinType_JOIN_RIGHT: "RIGHT ", pg.JoinType_JOIN_FULL: "FULL ",
}

func (p *printer) writeJoin(n *pg.JoinExpr, entry *bind.RangeEntry) {
	declared, keywords := p.extensions.Joins[n], joinKeywords[n.Jointype]
	isCross := keywords == "" && declared == nil && n.Quals == nil && entry.MergedCount == 0
	if isCross {
		keywords = "CROSS "
	} else if declared != nil {
		keywords = selectValue(keywords == "", "INNER ", keywords) + formatJoinKeywords(declared)
	}
	p.writeEnclosed(!p.layout.IsPretty || n.Alias != nil, func() {
		p.writeFromItem(n.Larg)
		p.writeClauseKeyword(" "+keywords+"JOIN ", itemIndent)
		right := n.Rarg.GetJoinExpr()
		p.writeEnclosed(p.layout.IsPretty && right != nil && right.Alias == nil, func() { p.writeFromItem(n.Rarg) })
		switch {
		case entry.MergedCount > 0:
			p.write(" USING (", p.quoteNames(mapSlice(entry.Columns[:entry.MergedCount], p.getColumnName)), ")")
			p.writeIf(n.JoinUsingAlias != nil, " AS ", p.quoteName(n.JoinUsingAlias.GetAliasname()))
		case n.Quals != nil:
			p.write(" ON ")
			p.writeEnclosed(!p.layout.IsPretty, func() { p.writeExpr(p.convertCondition(n.Quals), hideImplicitCast) })
		case !isCross:
			p.write(" ON TRUE")
		}
		if declared != nil && declared.Language != nil {
			p.write(" LANGUAGE ")
			p.writeExpr(p.convertExpr(declared.Language), hideImplicitCast)
		}
	})
	if n.Alias != nil {
		p.writeAlias(entry)
	}
}

// rangeFunction is one function of a FROM item.
type rangeFunction struct {
	call *pg.Node
	// definitions is its column definition list.
	definitions []*pg.Node
	// unnested is set in place of call for an argument of an unnest call that has several.
	unnested *pg.Node
}

func listRangeFunctions(n *pg.RangeFunction) (functions []rangeFunction) {
	for _, node := range n.Functions {
		items := node.GetList().Items
		if call := items[0].GetFuncCall(); len(call.GetArgs()) > 1 &&
			slices.Equal(parser.ExtractStrings(call.Funcname), []string{"unnest"}) {
			for _, arg := range call.Args {
				functions = append(functions, rangeFunction{unnested: arg})
			}
		} else {
			definitions := slices.Concat(items[1].GetList().GetItems(), n.Coldeflist)
			functions = append(functions, rangeFunction{call: items[0], definitions: definitions})
		}
	}
	return functions
}

// findUnnestedArray returns the array that f unnests, or nil if f is another function.
func (p *printer) findUnnestedArray(f rangeFunction) *pg.Node {
	call := f.call.GetFuncCall()
	if resolved, ok := p.resolution.Calls[call]; ok && len(f.definitions) == 0 &&
		resolved.Function.GetSignature().Name == "unnest" {
		if _, isUserDefined := resolved.Function.(*catalog.Function); !isUserDefined {
			return call.Args[0]
		}
	}
	return f.unnested
}

func (p *printer) writeRangeFunction(n *pg.RangeFunction, entry *bind.RangeEntry) {
	functions := listRangeFunctions(n)
	isSingle := len(functions) == 1 && (len(functions[0].definitions) == 0 || !n.Ordinality)
	switch arrays := mapSlice(functions, p.findUnnestedArray); {
	case isSingle:
		p.writeFunctionCall(functions[0])
	case !slices.Contains(arrays, nil):
		p.writeParts(buildParts("UNNEST(", joinArguments(mapSlice(arrays, p.convertExpr)), ")"), nil)
	default:
		p.write("ROWS FROM(")
		writeList(p, functions, func(f rangeFunction) {
			p.writeFunctionCall(f)
			if len(f.definitions) > 0 {
				p.write(" AS ")
				names := mapSlice(f.definitions, func(node *pg.Node) string { return node.GetColumnDef().Colname })
				p.writeColumnDefinitions(f.definitions, names)
			}
		})
		p.write(")")
	}
	p.writeIf(n.Ordinality, " WITH ORDINALITY")
	if names := p.entries[entry]; isSingle && len(functions[0].definitions) > 0 {
		p.write(" ", p.quoteAlias(names.alias))
		p.writeColumnDefinitions(functions[0].definitions, names.listColumnAliases())
	} else {
		p.writeAlias(entry)
	}
}

func (p *printer) writeFunctionCall(f rangeFunction) {
	if f.unnested != nil {
		p.writeParts(buildParts(p.quoteName("unnest")+"(", p.convertExpr(f.unnested), ")"), nil)
	} else if e := p.convertExpr(f.call); e.hasCallSyntax() {
		p.writeExpr(e, showImplicitCast)
	} else {
		p.writeParts(buildParts("CAST(", newUncastPart(e), " AS "+p.formatType(e.t)+")"), nil)
	}
}

// writeColumnDefinitions writes the types of the ColumnDef nodes, each after the name at the same index.
func (p *printer) writeColumnDefinitions(nodes []*pg.Node, names []string) {
	p.write("(")
	for i, node := range nodes {
		p.writeIf(i > 0, ", ")
		p.write(p.quoteName(names[i]), " ",
			p.formatType(requireValue(p.resolution.ResolveType(node.GetColumnDef().TypeName))))
	}
	p.write(")")
}

// listFromItems describes the FROM items of a view's printed query n that an association condition can reference.
func (p *printer) listFromItems(n *pg.SelectStmt) (items []system.FromItem) {
	if len(n.GroupClause)+len(n.DistinctClause) > 0 { // it can then reference only the view's output columns
		return nil
	}
	for _, node := range flattenJoins(n.FromClause) {
		entry := p.resolution.Entries[node]
		item := system.FromItem{
			Name: entry.Name, Relation: entry.Table, PrintedNames: map[string]string{},
			Columns: p.entries[entry].listColumnAliases(),
		}
		for _, column := range entry.Columns {
			item.PrintedNames[column.Name] = p.getColumnName(column)
		}
		if entry.Name != "" {
			items = append(items, item)
		}
	}
	return items
}

package deparse

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/planner/bind"
)

// entryNames holds the printed names of a range-table entry and its columns.
//
// A stored text references columns by identity, and the printed one by name. After columns have been renamed or added,
// column aliases must restore the equal names that USING needs, and keep the names within an entry distinct.
type entryNames struct {
	alias string
	scope *scope
	// columnNames has the printed name of each column that the stored text knows.
	columnNames map[*bind.EntryColumn]string
	// columns lists the columns that the entry has when the printed text is parsed, in order.
	columns []namedColumn
	// constants lists the columns that WITH CONSTANTS appends to them.
	constants          []namedColumn
	needsColumnAliases bool
	// isProjected marks a relation that is printed as a subquery of its original columns, because the text references
	// its whole row and the row type has changed.
	isProjected bool
}

// namedColumn is a column with its printed name. The column is nil if it was added after the text was stored.
type namedColumn struct {
	column *bind.EntryColumn
	name   string
}

func (n *entryNames) listColumnAliases() []string {
	return mapSlice(n.columns, func(c namedColumn) string { return c.name })
}

// flattenJoins lists the FROM items in nodes in range-table order, in which a join follows its inputs.
func flattenJoins(nodes []*pg.Node) []*pg.Node { return appendFromItems(nil, nodes...) }

func appendFromItems(items []*pg.Node, nodes ...*pg.Node) []*pg.Node {
	for _, node := range nodes {
		if join := node.GetJoinExpr(); join != nil {
			items = appendFromItems(items, join.Larg, join.Rarg)
		}
		items = append(items, node)
	}
	return items
}

// getAlias returns the alias that is written after a FROM item, or nil.
func getAlias(node *pg.Node) *pg.Alias {
	return cmp.Or(node.GetRangeVar().GetAlias(), node.GetRangeSubselect().GetAlias(),
		node.GetRangeFunction().GetAlias(),
		node.GetJoinExpr().GetAlias(), node.GetRangeTableSample().GetRelation().GetRangeVar().GetAlias())
}

// columnNamer assigns the column names of one FROM clause.
type columnNamer struct {
	*printer
	// hasGlobalUsingNames is set if a merged column can only be referenced by its bare name.
	// Each name in a USING clause is then unique in the whole FROM clause, and is listed in globalUsingNames.
	hasGlobalUsingNames bool
	globalUsingNames    map[string]bool
	// usingNames has, for each entry, the USING names of the joins above it.
	usingNames map[*bind.RangeEntry][]string
}

// assignNames chooses the aliases of the FROM items nodes and of their columns in the current scope.
func (p *printer) assignNames(nodes []*pg.Node) {
	items := flattenJoins(nodes)
	p.scope.qualifiesColumns = p.scope.parent != nil || len(items) != 1
	namer := &columnNamer{printer: p, globalUsingNames: map[string]bool{}, usingNames: map[*bind.RangeEntry][]string{}}
	for _, node := range items {
		entry := p.resolution.Entries[node]
		names := &entryNames{
			scope: p.scope, columnNames: map[*bind.EntryColumn]string{}, isProjected: p.needsProjection(node),
		}
		p.entries[entry] = names
		switch isUnaliased := getAlias(node) == nil; {
		case isUnaliased && entry.Left != nil:
			isComputed := func(column *bind.EntryColumn) bool { return column.IsComputed }
			namer.hasGlobalUsingNames = namer.hasGlobalUsingNames ||
				slices.ContainsFunc(entry.Columns[:entry.MergedCount], isComputed)
		case isUnaliased && entry.Table != nil && entry.Step == nil && (!p.keepsAliases || p.scope.parent != nil):
			names.alias = p.scope.reserveAlias(entry.Table.Name)
		default:
			names.alias = p.scope.reserveAlias(cmp.Or(entry.Name, "unnamed_subquery"))
		}
	}
	for _, node := range nodes {
		namer.assignUsingNames(node, nil)
	}
	for _, node := range items {
		if node.GetJoinExpr() != nil {
			namer.assignJoinColumns(node)
		} else {
			namer.assignItemColumns(node)
		}
	}
}

// needsProjection reports whether the FROM item node must be printed as [entryNames.isProjected] describes.
func (p *printer) needsProjection(node *pg.Node) bool {
	entry, n := p.resolution.Entries[node], node.GetRangeVar()
	if !entry.IsReadAsRow || entry.Table == nil || n == nil || entry.Step != nil || p.extensions.Constants[n] != nil {
		return false
	}
	// a subquery has neither associations nor that type
	if len(entry.Table.Associations) > 0 || p.isOutputRowType(entry.Table) {
		return false
	}
	unaliased := entry.Columns[entry.AliasCount:]
	isRenamed := func(column *bind.EntryColumn) bool { return getCurrentName(column) != column.Name }
	return len(entry.Table.ListAttrs()) != len(entry.Columns) || slices.ContainsFunc(unaliased, isRenamed)
}

// newNameGenerator returns a function that reserves a unique column name of entry, based on its argument.
func (n *columnNamer) newNameGenerator(entry *bind.RangeEntry) func(string) string {
	taken, lastSuffixes := map[string]bool{}, map[string]int{}
	for _, name := range n.entries[entry].columnNames {
		taken[name] = true
	}
	for _, name := range n.usingNames[entry] {
		taken[name] = true
	}
	return func(name string) string {
		n.countStep()
		name = makeUnique(name, lastSuffixes, func(name string) bool { return taken[name] || n.globalUsingNames[name] })
		taken[name] = true
		return name
	}
}

// assignUsingNames names the merged columns of the joins in node from the top down, and gives their inputs the same
// names.
func (n *columnNamer) assignUsingNames(node *pg.Node, outerUsingNames []string) {
	entry, join := n.resolution.Entries[node], node.GetJoinExpr()
	n.usingNames[entry] = outerUsingNames
	if join == nil {
		return
	}
	columnNames, generateName := n.entries[entry].columnNames, n.newNameGenerator(entry)
	usingNames := slices.Clone(outerUsingNames)
	for i, column := range entry.Columns {
		isMerged := i < entry.MergedCount
		if isMerged && columnNames[column] == "" {
			columnNames[column] = generateName(column.Name)
			n.globalUsingNames[columnNames[column]] = n.hasGlobalUsingNames
		}
		name := columnNames[column]
		if isMerged {
			usingNames = append(usingNames, name)
		}
		for _, input := range []*bind.EntryColumn{column.Left, column.Right} {
			if input != nil && name != "" && (isMerged || join.Alias == nil) {
				n.entries[input.Entry].columnNames[input] = name
			}
		}
	}
	n.assignUsingNames(join.Larg, usingNames)
	n.assignUsingNames(join.Rarg, usingNames)
}

// assignItemColumns names the columns of a FROM item other than a join.
func (n *columnNamer) assignItemColumns(node *pg.Node) {
	entry := n.resolution.Entries[node]
	names, generateName := n.entries[entry], n.newNameGenerator(entry)
	isRelation := entry.Table != nil && !names.isProjected
	names.needsColumnAliases = node.GetRangeFunction() != nil || entry.AliasCount > 0 && !isRelation
	// Duplicate names are visible in the whole row, as the keys of its JSON. Only a star could reference those columns.
	keepsDuplicates := entry.IsReadAsRow && !entry.IsExpanded && !isRelation && !n.hasGlobalUsingNames
	// addColumn appends a column that is called actualName without an alias, and that should be called preferredName.
	addColumn := func(column *bind.EntryColumn, actualName, preferredName string) {
		name := names.columnNames[column]
		if name == "" && keepsDuplicates {
			name = preferredName
		} else if name == "" {
			name = generateName(preferredName)
		}
		names.columns = append(names.columns, namedColumn{column, name})
		names.needsColumnAliases = names.needsColumnAliases || name != actualName
		if column != nil {
			names.columnNames[column] = name
		}
	}
	// WITH CONSTANTS appends its new columns after the alias list has been applied.
	columns, constants := entry.Columns, []*bind.EntryColumn(nil)
	if index := slices.IndexFunc(columns, func(c *bind.EntryColumn) bool { return c.Attr < 0 }); isRelation &&
		index >= 0 {
		columns, constants = columns[:index], columns[index:]
	}
	for i, column := range columns {
		actualName := selectValue(isRelation, getCurrentName(column), column.Name)
		addColumn(column, actualName, selectValue(i < entry.AliasCount, column.Name, actualName))
	}
	for _, column := range constants {
		if names.columnNames[column] == "" {
			names.columnNames[column] = generateName(column.Name)
		}
		names.constants = append(names.constants, namedColumn{column, names.columnNames[column]})
	}
	if isRelation {
		for _, name := range entry.Table.GetColumnNames(entry.Table.ListAttrs()[len(columns):]) {
			addColumn(nil, name, name)
		}
	}
}

// assignJoinColumns names the columns of a join, whose inputs have been named.
func (n *columnNamer) assignJoinColumns(node *pg.Node) {
	entry, alias := n.resolution.Entries[node], getAlias(node)
	names, generateName := n.entries[entry], n.newNameGenerator(entry)
	outputs := map[*bind.EntryColumn]*bind.EntryColumn{}
	for i, column := range entry.Columns {
		input := cmp.Or(column.Left, column.Right)
		inputName := n.entries[input.Entry].columnNames[input]
		if alias == nil {
			names.columnNames[column] = inputName
		} else if names.columnNames[column] == "" {
			names.columnNames[column] = generateName(selectValue(i < entry.AliasCount, column.Name, inputName))
		}
		names.needsColumnAliases = names.needsColumnAliases || names.columnNames[column] != inputName
		if i < entry.MergedCount {
			names.columns = append(names.columns, namedColumn{column, names.columnNames[column]})
		} else {
			outputs[input] = column
		}
	}
	left, right := n.entries[entry.Left], n.entries[entry.Right]
	for _, input := range slices.Concat(left.columns, left.constants, right.columns, right.constants) {
		if column := outputs[input.column]; column != nil {
			names.columns = append(names.columns, namedColumn{column, names.columnNames[column]})
		} else if input.column == nil {
			name := input.name
			if alias != nil {
				name = generateName(name)
			}
			names.columns = append(names.columns, namedColumn{nil, name})
			names.needsColumnAliases = names.needsColumnAliases || name != input.name
		}
	}
}

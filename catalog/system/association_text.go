package system

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/ident"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/types"
)

// An association's condition is bound at each use, against a target that need not exist yet. It therefore has no
// resolved tree to deparse, and is printed as written, with the current names of the columns and of its resolved names.

// newFromItem describes the relation t, which may be nil, under name. storedNames has its former column names by
// attribute.
func newFromItem(name string, t *catalog.Table, storedNames []string) FromItem {
	item := FromItem{Name: name, Relation: t, PrintedNames: map[string]string{}}
	if t == nil {
		return item
	}
	item.Columns = t.GetColumnNames(t.ListAttrs())
	for attr, storedName := range storedNames {
		if !t.Columns[attr].Dropped {
			item.PrintedNames[storedName] = t.Columns[attr].Name
		}
	}
	return item
}

// formatConditions returns the ON condition and the default filter of the association a of t.
// If t is a view, fromItems has the FROM items of its query.
func (n nameFormatter) formatConditions(
	t *catalog.Table, a *catalog.Association, fromItems []FromItem,
) (condition, filter string) {
	resolvedOwner, _ := a.Condition.FindResolvedName(catalog.ResolvedRelation, catalog.OwnerTablePos)
	resolvedTarget, _ := a.Condition.FindResolvedName(catalog.ResolvedRelation, catalog.AssociationTargetPos)
	owner := newFromItem(t.Name, t, resolvedOwner.Columns)
	source := append(slices.Clip(fromItems), owner)
	target := []FromItem{newFromItem(a.Name, n.Catalog.FindTable(resolvedTarget.Object), resolvedTarget.Columns)}
	if a.DefaultFilter != nil {
		filter = renameColumns(n.formatResolvedNames(a.DefaultFilter), owner, slices.Concat(target, source))
	}
	return renameColumns(n.formatResolvedNames(&a.Condition), owner, slices.Concat(source, target)), filter
}

// formatResolvedNames returns the text of sql with the current name of each function, type, relation and enum label,
// qualified if the search path does not find it.
func (n nameFormatter) formatResolvedNames(sql *catalog.SQL) string {
	words, _ := parser.Tokenize(sql.Text) // the text was parsed when it was stored
	var result strings.Builder
	copiedLength := 0
	for i, word := range words {
		index := slices.IndexFunc(sql.ResolvedNames, func(resolved catalog.ResolvedName) bool {
			return resolved.Pos == word.Start
		})
		if index < 0 {
			continue
		}
		resolved, last := sql.ResolvedNames[index], i
		for last+2 < len(words) && words[last+1].Text == "." {
			last += 2
		}
		text := n.formatResolvedName(resolved)
		if text == "" {
			continue
		}
		if resolved.Kind == catalog.ResolvedRelation {
			text += formatImplicitAlias(sql.Text, word.Start, n.Catalog.FindTable(resolved.Object))
		}
		result.WriteString(sql.Text[copiedLength:word.Start] + text)
		copiedLength = words[last].End
	}
	return result.String() + sql.Text[copiedLength:]
}

// formatResolvedName returns the current name or literal for resolved, or "" if its object has been dropped.
func (n nameFormatter) formatResolvedName(resolved catalog.ResolvedName) string {
	if t, ok := n.Catalog.FindType(resolved.Type); ok && resolved.Kind == catalog.ResolvedLiteral {
		return ident.QuoteLiteral(t.FormatText(*resolved.Value, types.NewDefaultEnv()))
	}
	if t, ok := n.Catalog.FindType(resolved.Object); ok && resolved.Kind == catalog.ResolvedType {
		return n.formatTypeName(t)
	}
	switch object := n.Catalog.FindObject(resolved.Object).(type) {
	case *catalog.Function:
		return n.formatFunctionName(object)
	case *catalog.Table:
		return n.formatTableName(object)
	}
	return ""
}

// formatImplicitAlias returns an alias clause with the former name of t, if the condition text has t as a FROM item
// without an alias at offset pos and t has been renamed. Otherwise it returns "".
func formatImplicitAlias(text string, pos int, t *catalog.Table) (alias string) {
	stmt, err := parser.ParseExpr(text)
	if err != nil {
		return ""
	}
	parser.Walk(stmt.Node, func(node any) bool {
		if n, ok := node.(*pg.RangeVar); ok && int(n.Location) == pos && n.Alias == nil && n.Relname != t.Name &&
			stmt.Ext.Paths[n] == nil {
			alias = " AS " + ident.Quote(n.Relname)
		}
		return true
	})
	return alias
}

// conditionText is a stored condition with its tokens.
type conditionText struct {
	words []parser.Word
	// references holds each column reference outside a subquery.
	references []*pg.ColumnRef
	// subqueryReferences holds those within subqueries, except the ones that a FROM item of a subquery qualifies.
	subqueryReferences []*pg.ColumnRef
}

func parseCondition(text string) (c conditionText) {
	stmt, err := parser.ParseExpr(text)
	if err != nil {
		return c
	}
	c.words, _ = parser.Tokenize(text) // the text has just been parsed
	var subqueries []*pg.SelectStmt
	parser.Walk(stmt.Node, func(node any) bool {
		switch n := node.(type) {
		case *pg.ColumnRef:
			c.references = append(c.references, n)
		case *pg.SelectStmt:
			subqueries = append(subqueries, n)
			return false
		}
		return true
	})
	innerNames := map[string]bool{}
	parser.Walk(subqueries, func(node any) bool {
		switch n := node.(type) {
		case *pg.ColumnRef:
			c.subqueryReferences = append(c.subqueryReferences, n)
		case *pg.Alias:
			innerNames[n.Aliasname] = true
		case *pg.RangeVar:
			innerNames[n.Relname] = innerNames[n.Relname] || n.Alias == nil
		}
		return true
	})
	c.subqueryReferences = slices.DeleteFunc(c.subqueryReferences, func(ref *pg.ColumnRef) bool {
		return len(ref.Fields) > 1 && innerNames[parser.ExtractStrings(ref.Fields)[0]]
	})
	return c
}

// renameColumns returns a stored condition with the printed names of the columns of items, in which a bare name is
// looked up in order. owner is the item of the relation that declares the association, which the text may call by a
// former name.
func renameColumns(text string, owner FromItem, items []FromItem) string {
	c := parseCondition(text)
	replacements := map[int32][]string{}
	for i, ref := range slices.Concat(c.references, c.subqueryReferences) {
		names := parser.ExtractStrings(ref.Fields)
		if len(names) == 1 {
			replacements[ref.Location] = renameBareColumn(names[0], items, i < len(c.references))
		} else if len(names) == 2 {
			replacements[ref.Location] = renameQualifiedColumn(names[0], names[1], owner, items)
		}
	}
	var result strings.Builder
	copiedLength := 0
	for i, word := range c.words {
		if names := replacements[int32(word.Start)]; names != nil {
			last := i + chooseValue(i+1 < len(c.words) && c.words[i+1].Text == ".", 2, 0)
			result.WriteString(text[copiedLength:word.Start] + strings.Join(mapSlice(names, ident.Quote), "."))
			copiedLength = c.words[last].End
		}
	}
	return result.String() + text[copiedLength:]
}

// renameBareColumn returns the reference that replaces the bare name, or nil if there is no change.
// If mayQualify is set, it is qualified where another item has gained a column of the same name.
func renameBareColumn(name string, items []FromItem, mayQualify bool) []string {
	index := slices.IndexFunc(items, func(item FromItem) bool { return item.PrintedNames[name] != "" })
	if index < 0 {
		return nil
	}
	printed := items[index].PrintedNames[name]
	isCaptured := slices.ContainsFunc(items, func(other FromItem) bool {
		return other.PrintedNames[name] != printed && slices.Contains(other.Columns, printed)
	})
	if isCaptured && mayQualify {
		return []string{items[index].Name, printed}
	}
	return chooseValue(printed == name, nil, []string{printed})
}

// renameQualifiedColumn returns the reference that replaces qualifier.name, or nil if there is no change.
func renameQualifiedColumn(qualifier, name string, owner FromItem, items []FromItem) []string {
	offersQualifier := func(item FromItem) bool {
		return item.Relation != nil && item.Relation.FindAssociation(qualifier) != nil
	}
	item := owner
	if index := slices.IndexFunc(items, func(item FromItem) bool { return item.Name == qualifier }); index >= 0 {
		item = items[index]
	} else if slices.ContainsFunc(items, offersQualifier) { // an association path
		return nil
	}
	if printed := item.PrintedNames[name]; printed != "" && (printed != name || item.Name != qualifier) {
		return []string{item.Name, printed}
	}
	return nil
}

// IsColumnUsedByAssociation reports whether the condition of a table's association references the table's column attr.
func IsColumnUsedByAssociation(a *catalog.Association, attr catalog.Attr) bool {
	owner, _ := a.Condition.FindResolvedName(catalog.ResolvedRelation, catalog.OwnerTablePos)
	c := parseCondition(a.Condition.Text)
	return attr < len(owner.Columns) &&
		slices.ContainsFunc(slices.Concat(c.references, c.subqueryReferences), func(ref *pg.ColumnRef) bool {
			names := parser.ExtractStrings(ref.Fields)
			return names[len(names)-1] == owner.Columns[attr] && (len(names) == 1 || names[len(names)-2] != a.Name)
		})
}

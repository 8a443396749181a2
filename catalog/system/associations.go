package system

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/ident"
	"github.com/coppicedb/coppice/sql/parser"
)

// formatAssociations returns the entries of the WITH ASSOCIATIONS clause of t. If t is a view, fromItems has the FROM
// items of its query.
func (n nameFormatter) formatAssociations(t *catalog.Table, fromItems []FromItem) []string {
	return mapSlice(t.Associations, func(a *catalog.Association) string {
		if a.FromName != "" {
			return quoteQualifiedName(a.From, a.FromName) + includeIf(a.Name != a.FromName, " AS "+ident.Quote(a.Name))
		}
		condition, filter := n.formatConditions(t, a, fromItems)
		text := fmt.Sprintf("%s JOIN %s AS %s ON %s", a.Cardinality, quoteQualifiedName(a.TargetSchema, a.Target),
			ident.Quote(a.Name), condition)
		return strings.TrimSpace(text + includeIf(filter != "", " WITH DEFAULT FILTER "+filter))
	})
}

func quoteQualifiedName(qualifier, name string) string {
	return includeIf(qualifier != "", ident.Quote(qualifier)+".") + ident.Quote(name)
}

// AssociationsOption is the storage parameter that lists a table's associations, so that pg_dump preserves them.
const AssociationsOption = "associations"

func (n nameFormatter) listStorageOptions(t *catalog.Table) []string {
	if t.View != nil || len(t.Associations) == 0 {
		return chooseValue(len(t.Options) == 0, nil, t.Options)
	}
	// The rows of pg_class are shared by all sessions, so the text must not depend on the settings of one.
	resolver := *n.NameResolver
	resolver.SearchPath, resolver.QuotesAllNames = nil, false
	n = nameFormatter{&resolver}
	return append(slices.Clip(t.Options), AssociationsOption+"="+strings.Join(n.formatAssociations(t, nil), ", "))
}

type associationRow struct {
	Schema, Source, Name, Target, Cardinality string
	Condition, DefaultFilter                  func(Host) string
}

func buildAssociationRows(n nameFormatter) (rows []associationRow) {
	for t := range catalog.IterateObjects[*catalog.Table](n.Catalog) {
		for _, a := range t.Associations {
			row := associationRow{Schema: n.getSchemaName(t.Schema), Source: t.Name, Name: a.Name}
			if owner, declared := n.findDeclaration(t, a, 0); declared != nil {
				row.Target = includeIf(declared.TargetSchema != "", declared.TargetSchema+".") + declared.Target
				row.Cardinality = cmp.Or(declared.Cardinality, "MANY TO MANY")
				row.Condition = newLazyText(func(p definitionPrinter) string {
					condition, _ := p.formatConditions(owner, declared, p.listFromItems(owner))
					return condition
				})
				row.DefaultFilter = newLazyText(func(p definitionPrinter) string {
					_, filter := p.formatConditions(owner, declared, p.listFromItems(owner))
					return filter
				})
			}
			rows = append(rows, row)
		}
	}
	return rows
}

// listFromItems returns the FROM items that the associations of t can reference. A table has none.
func (n definitionPrinter) listFromItems(t *catalog.Table) (items []FromItem) {
	if t.View != nil {
		_, items = n.FormatView(t, Layout{})
	}
	return items
}

// findDeclaration follows the re-exported association a of t to the relation that declares it. It returns nil if that
// fails.
func (n nameFormatter) findDeclaration(
	t *catalog.Table, a *catalog.Association, depth int,
) (*catalog.Table, *catalog.Association) {
	const maxDepth = 200
	if a.FromName == "" {
		return t, a
	}
	stmt, err := parser.ParseSingleStatement(t.View.Query.Text)
	if err != nil || depth > maxDepth {
		return nil, nil
	}
	var relations []*pg.RangeVar
	parser.Walk(stmt.Node, func(node any) bool {
		if rv, ok := node.(*pg.RangeVar); ok {
			relations = append(relations, rv)
		}
		return true
	})
	for _, rv := range relations {
		resolved, isResolved := t.View.Query.FindResolvedName(catalog.ResolvedRelation, int(rv.Location))
		if !isResolved || a.From != "" && a.From != cmp.Or(rv.Alias.GetAliasname(), rv.Relname) {
			continue
		}
		source := n.Catalog.FindTable(resolved.Object)
		if exported := source.FindAssociation(a.FromName); exported != nil {
			return n.findDeclaration(source, exported, depth+1)
		}
	}
	return nil, nil
}

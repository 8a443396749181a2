package catalog

import "slices"

// SiteKind is the role of a stored SQL text within its object.
type SiteKind uint8

// The kinds of site. SiteDefault includes a generated column's expression.
const (
	SiteDefault SiteKind = iota
	SiteCheck
	SiteIndexKey
	SiteIndexPredicate
	SiteAssociation
	SiteAssociationFilter
	SiteQuery
	SiteBody
)

// Site identifies a stored text within its object.
type Site struct {
	Kind SiteKind
	// Part is the index of the column, parameter, check, index or association, and Key that of an index's expression.
	Part, Key int
}

// RewriteSQL calls rewrite for each stored SQL text of object. rewrite returns its argument or a modified copy. The
// result is a copy of object with the new texts, or object itself if no text changed.
func RewriteSQL(object Object, rewrite func(Site, *SQL) *SQL) Object {
	w := &sqlRewriter{rewrite: rewrite}
	var copied Object
	switch o := object.(type) {
	case *Table:
		copied = w.rewriteTable(o)
	case *Domain:
		d := *o
		d.Default = w.rewriteSQL(Site{Kind: SiteDefault}, d.Default)
		d.Checks = copyEach(d.Checks, w.rewriteCheck)
		copied = &d
	case *Function:
		f := *o
		f.Body = *w.rewriteSQL(Site{Kind: SiteBody}, &f.Body)
		f.Params = slices.Clone(f.Params)
		for i := range f.Params {
			f.Params[i].Default = w.rewriteSQL(Site{Kind: SiteDefault, Part: i}, f.Params[i].Default)
		}
		copied = &f
	}
	if !w.changed {
		return object
	}
	return copied
}

type sqlRewriter struct {
	rewrite func(Site, *SQL) *SQL
	changed bool
}

func (w *sqlRewriter) rewriteSQL(site Site, sql *SQL) *SQL {
	if sql == nil {
		return nil
	}
	result := w.rewrite(site, sql)
	w.changed = w.changed || result != sql
	return result
}

func (w *sqlRewriter) rewriteCheck(part int, check *Check) {
	check.Expr = *w.rewriteSQL(Site{Kind: SiteCheck, Part: part}, &check.Expr)
}

func (w *sqlRewriter) rewriteTable(original *Table) *Table {
	t := original.Clone()
	for attr := range t.Columns {
		t.Columns[attr].Default = w.rewriteSQL(Site{Kind: SiteDefault, Part: attr}, t.Columns[attr].Default)
	}
	t.Checks = copyEach(t.Checks, w.rewriteCheck)
	t.Indexes = copyEach(t.Indexes, func(part int, index *Index) {
		index.Predicate = w.rewriteSQL(Site{Kind: SiteIndexPredicate, Part: part}, index.Predicate)
		index.Exprs = slices.Clone(index.Exprs)
		for i := range index.Exprs {
			index.Exprs[i] = *w.rewriteSQL(Site{Kind: SiteIndexKey, Part: part, Key: i}, &index.Exprs[i])
		}
	})
	t.Associations = copyEach(t.Associations, func(part int, a *Association) {
		a.Condition = *w.rewriteSQL(Site{Kind: SiteAssociation, Part: part}, &a.Condition)
		a.DefaultFilter = w.rewriteSQL(Site{Kind: SiteAssociationFilter, Part: part}, a.DefaultFilter)
	})
	if t.View != nil {
		t.View = new(*t.View)
		t.View.Query = *w.rewriteSQL(Site{Kind: SiteQuery}, &t.View.Query)
	}
	return t
}

// copyEach returns a shallow copy of each of parts, after calling modify on the copy.
func copyEach[T any](parts []*T, modify func(int, *T)) (copies []*T) {
	for i, part := range parts {
		copied := new(*part)
		modify(i, copied)
		copies = append(copies, copied)
	}
	return copies
}

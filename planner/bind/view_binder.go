package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/views"
)

// viewBinder binds the query and the associations of one view.
type viewBinder struct {
	binder *binder
	view   *catalog.Table
	query  *pg.SelectStmt
	text   *sourceText
	// scope is the scope of the query's FROM clause.
	scope *scope
	// selectListEntry exposes the view's columns while its query is being bound, and resultEntry does so afterwards.
	selectListEntry, resultEntry *rangeTableEntry
}

// bindViewQuery binds the query of view, which must be the current text.
func (b *binder) bindViewQuery(view *catalog.Table) *query {
	stmt := unwrapResult(b.env.Cache.parseQuery(view.View.Query.Text))
	if stmt.Node.GetSelectStmt() == nil {
		throwError(pgerr.NewUnsupported("a view over anything but a query"))
	}
	b.sourceText.ext = stmt.Ext
	b.viewBinder = &viewBinder{binder: b, view: view, query: stmt.Node.GetSelectStmt(), text: b.sourceText}
	q := b.bindSelect(b.viewBinder.query, nil)
	if b.viewBinder.scope == nil {
		b.viewBinder.declareAssociations(newScope(nil))
		b.viewBinder.scope.mergesRows = true
	}
	return q
}

// declareAssociations makes the view's associations visible in s, the scope of its query.
func (v *viewBinder) declareAssociations(s *scope) {
	v.scope = s
	s.associations = mapSlice(v.view.Associations, func(def *catalog.Association) namedAssociation {
		return namedAssociation{def.Name, memoizeResult(func() *association {
			if def.FromName != "" {
				return v.resolveForwardedAssociation(s, def)
			}
			return &association{
				binder: v.binder, def: def, schema: v.view.Schema, queryLevel: s.queryLevel,
				getSource: v.listSourceTiers,
			}
		})}
	})
}

func (v *viewBinder) resolveForwardedAssociation(s *scope, def *catalog.Association) *association {
	pos, _ := v.binder.definitionRecorder.findOffset(&def.Condition)
	from := newTieredScope(nil, [][]*rangeTableEntry{s.allEntries})
	if def.From == "" {
		if a, _ := from.findAssociation(def.FromName, pos); a != nil {
			return a
		}
	} else if rte, _ := from.findEntry(def.From, pos); rte != nil {
		return rte.requireAssociation(def.FromName, pos)
	}
	associationPath := views.AssociationPath{Steps: []views.Step{{Name: def.FromName}}, PlainStepCount: 1, Pos: pos}
	if def.From != "" {
		associationPath.Steps, associationPath.PlainStepCount = []views.Step{
			{Name: def.From}, associationPath.Steps[0],
		}, 2
	}
	throwError(from.newUnresolvedNameError(associationPath))
	return nil
}

// listSourceTiers returns the source row of the view's associations: the FROM entries, and then the view's columns.
func (v *viewBinder) listSourceTiers() [][]*rangeTableEntry {
	b := v.binder
	s := v.scope
	switch {
	case v.resultEntry != nil && s.mergesRows:
		return [][]*rangeTableEntry{{v.resultEntry}}
	case v.resultEntry != nil:
		return [][]*rangeTableEntry{s.entries, {v.resultEntry}}
	case s.targets == nil: // the FROM clause is still being bound
		return [][]*rangeTableEntry{s.allEntries}
	case v.selectListEntry == nil:
		v.selectListEntry = v.newSelfEntry(mapSlice(s.targets, func(t *target) string { return t.name }),
			func(i int) (e plan.Expr) {
				e = s.targets[i].expr
				if s.targets[i].node != nil {
					b.runInText(v.text, relocateBy(-1), func() {
						e = b.resolveUnknown(b.bindExpr(s.withEntries(s.entries, clauseOn), s.targets[i].node))
					})
				}
				return e
			})
	}
	return [][]*rangeTableEntry{s.entries, {v.selectListEntry}}
}

// newSelfEntry returns an entry for the view itself, with the column names that its associations were declared with.
// names holds the query's column names, which are the defaults.
func (v *viewBinder) newSelfEntry(names []string, value func(i int) plan.Expr) *rangeTableEntry {
	declared := listColumnNames(v.view)
	if i := slices.IndexFunc(v.view.Associations,
		func(a *catalog.Association) bool { return a.FromName == "" }); i >= 0 {
		declared = getStoredColumnNames(v.view, &v.view.Associations[i].Condition)
	}
	copy(names, declared)
	rte := &rangeTableEntry{name: v.view.Name, matchesAnyQualifier: true, getAssociations: func() []namedAssociation {
		return v.scope.associations
	}}
	for i, name := range names {
		rte.addLazyColumn(name, func() plan.Expr { return value(i) })
	}
	return rte
}

// buildBoundView converts q, the view's bound query, to a boundView.
func (v *viewBinder) buildBoundView(q *query) *boundView {
	b := v.binder
	s := v.scope
	p := b.newProjection(q.node)
	v.resultEntry = v.newSelfEntry(q.listColNames(), func(i int) plan.Expr { return b.getOutputExpr(q.cols[i]) })
	bound := &boundView{outputs: q.listColIDs()}
	for i, named := range s.associations {
		if def := v.view.Associations[i]; def.FromName != "" && s.mergesRows {
			pos, _ := b.definitionRecorder.findOffset(&def.Condition)
			throwError(pgerr.New(pgerr.InvalidObjectDefinition,
				`cannot pass on "%s" over GROUP BY, DISTINCT or a set operation`, def.FromName).
				WithPosition(pos).WithHint("Declare the association on the view's own columns."))
		}
		bound.associations = append(bound.associations, v.exportAssociation(named, p, nil))
	}
	bound.boundPlan = views.NewBoundView(p.buildNode(), b.columns)
	bound.isTransient = b.isTransient
	bound.boundPlan.View = v.view
	bound.volatileReads = b.inliner.volatileReads.deduplicate()
	bound.requirements = mergeRequirements(b.security.listRequirements())
	return bound
}

// exportAssociation prepares an association for references to the view. enclosing lists the associations whose sources
// contain it.
func (v *viewBinder) exportAssociation(
	named namedAssociation, p *projection, enclosing []*association,
) *exportedAssociation {
	b := v.binder
	a := named.get()
	enclosing = append(enclosing, a)
	conditions := []*pg.Node{unwrapResult(b.env.Cache.parseExpr(a.def.Condition.Text)).Node}
	if a.def.DefaultFilter != nil {
		conditions = append(conditions, unwrapResult(b.env.Cache.parseExpr(a.def.DefaultFilter.Text)).Node)
	}
	isReferenced := views.CollectReferencedNames(a.def.Name, conditions...)
	exportEntry := func(rte *rangeTableEntry) exportedEntry {
		exported := exportedEntry{
			name: rte.name, matchesAnyQualifier: rte.matchesAnyQualifier, isQualifiedOnly: rte.isQualifiedOnly,
		}
		for _, c := range rte.columns {
			if isReferenced[c.name] {
				exported.names, exported.cols = append(exported.names, c.name),
					append(exported.cols, p.exposeExpr(b.readColumn(c, implicitPos)))
			}
		}
		for _, inner := range rte.listAssociations() {
			if isReferenced[inner.name] && !slices.Contains(enclosing, inner.get()) {
				exported.associations = append(exported.associations, v.exportAssociation(inner, p, enclosing))
			}
		}
		return exported
	}
	source := mapSlice(a.getSource(), func(tier []*rangeTableEntry) []exportedEntry {
		var exported []exportedEntry
		for _, rte := range tier {
			if o := exportEntry(rte); len(o.names)+len(o.associations) > 0 || isReferenced[rte.name] {
				exported = append(exported, o)
			}
		}
		return exported
	})
	return &exportedAssociation{named.name, a.def, a.schema, source}
}

// exposeExpr returns a column of the view's root with the value of e, which references only columns of the FROM clause.
func (p *projection) exposeExpr(e plan.Expr) plan.ColID {
	if col, ok := e.(*plan.Col); ok && col.T == p.columns.GetType(col.ID) {
		return col.ID
	}
	return p.defineColumn("", e)
}

package bind

import (
	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/views"
)

// The functions in this file serve static analysis of the view model. Their plans have no outputs, and contain an
// unexpanded views.Ref for each view.

// ViewPlan binds the query of view, without expanding the views that it references.
func ViewPlan(env *Env, view *catalog.Table) (_ *Result, err error) {
	defer catchError(&err)
	bound := newBinder(env, &parser.Extensions{}).getBoundView(view, pgerr.NoPosition)
	return &Result{Query: bound.boundPlan.UnexpandedQuery(), Requirements: bound.requirements}, nil
}

// AssociationPlan binds the left join for the association name of source, with the current user as the effective role.
func AssociationPlan(env *Env, source *catalog.Table, name string) (_ *Result, err error) {
	defer catchError(&err)
	b := newBinder(env, &parser.Extensions{})
	rel := b.openRelation(source, source.Name, listColumnNames(source), pgerr.NoPosition)
	a := rel.entries[0].requireAssociation(name, pgerr.NoPosition)
	_, hop := a.bindHop(newScope(nil), views.AssociationPath{Steps: []views.Step{{Name: name}}}, 0)
	return &Result{
		Query:        &plan.Query{Root: hop.JoinTarget(rel.findRoot().node), Columns: b.columns},
		Requirements: b.security.listRequirements(),
	}, nil
}

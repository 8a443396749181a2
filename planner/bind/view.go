package bind

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/views"
)

// boundView is a view's bound definition, cached for all its references. It is immutable, and uses the column IDs of
// its boundPlan.
type boundView struct {
	boundPlan     *views.BoundView
	outputs       []plan.ColID
	associations  []*exportedAssociation
	requirements  []catalog.PrivilegeRequirement
	isTransient   bool
	volatileReads volatileReadSet
}

// exportedAssociation is a view's association, with the columns of its source row that it may reference, selected or
// not.
type exportedAssociation struct {
	name   string
	def    *catalog.Association
	schema catalog.OID
	source [][]exportedEntry
}

type exportedEntry struct {
	name                                 string
	matchesAnyQualifier, isQualifiedOnly bool
	names                                []string
	cols                                 []plan.ColID
	associations                         []*exportedAssociation
}

// referenceView returns a reference to view with the column names names. The plan holds a placeholder until view
// expansion.
func (b *binder) referenceView(view *catalog.Table, name string, names []string, pos int) *relation {
	return b.referenceBoundView(b.getBoundView(view, pos), view, name, names)
}

func (b *binder) referenceBoundView(bound *boundView, view *catalog.Table, name string, names []string) *relation {
	if b.security.addView(bound) {
		b.isTransient = b.isTransient || bound.isTransient
		b.inliner.volatileReads.merge(bound.volatileReads)
	}
	rte := newTableEntry(view, name, names)
	rte.view = bound
	rte.ref = bound.boundPlan.NewRef()
	rte.getAssociations = memoizeResult(func() []namedAssociation {
		return b.importAssociations(rte, bound.associations)
	})
	if b.security.needsBarrier(view, func() *boundView { return bound }) {
		return newRelation(&plan.SecurityBarrier{Input: rte.ref}, rte)
	}
	return newRelation(rte.ref, rte)
}

func (b *binder) getBoundView(view *catalog.Table, pos int) (bound *boundView) {
	if bound = b.env.Cache.lookupView(b.env, view); bound != nil {
		return bound
	}
	if slices.Contains(b.expansionStack, view.OID) {
		throwError(pgerr.New(pgerr.InvalidObjectDefinition,
			`infinite recursion detected in rules for relation "%s"`, view.Name))
	}
	inner := newBinder(b.env, nil)
	inner.expansionStack = append(slices.Clip(b.expansionStack), view.OID)
	inner.expansionDepth = b.expansionDepth
	inner.security.runAs(getQueryRole(view), func() {
		inner.runInText(&sourceText{stored: &view.View.Query}, relocateTo(pos, "view", view.Name), func() {
			q := inner.bindViewQuery(view)
			for i := range view.Columns {
				if t := view.Columns[i].Type; !q.cols[i].t.Is(t) {
					inner.setOutput(q, i, inner.castExpr(inner.getOutputExpr(q.cols[i]), t, pgerr.NoPosition))
				}
			}
			bound = inner.viewBinder.buildBoundView(q)
		})
	})
	if !bound.isTransient {
		b.env.Cache.storeView(b.env, view, bound)
	}
	return bound
}

// importAssociations instantiates a view's exported associations for reader, an entry that references the view.
func (b *binder) importAssociations(reader *rangeTableEntry, exported []*exportedAssociation) []namedAssociation {
	importEntry := func(o exportedEntry) *rangeTableEntry {
		rte := &rangeTableEntry{
			name: o.name, matchesAnyQualifier: o.matchesAnyQualifier, isQualifiedOnly: o.isQualifiedOnly,
		}
		rte.getAssociations = memoizeResult(func() []namedAssociation {
			return b.importAssociations(reader, o.associations)
		})
		for i, name := range o.names {
			rte.addLazyColumn(name, func() plan.Expr {
				return b.columns.NewRef(reader.ref.ImportColumn(o.cols[i], b.columns))
			})
		}
		return rte
	}
	return mapSlice(exported, func(o *exportedAssociation) namedAssociation {
		return namedAssociation{o.name, memoizeResult(func() *association {
			source := memoizeResult(func() [][]*rangeTableEntry {
				return mapSlice(o.source, func(tier []exportedEntry) []*rangeTableEntry {
					return mapSlice(tier, importEntry)
				})
			})
			return &association{
				binder: b, def: o.def, schema: o.schema, getSource: source, sourceRelation: reader.baseRelation,
			}
		})}
	})
}

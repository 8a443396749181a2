// Package advice reports the problems in a view's joins and declarations, and builds the view's source tree for the
// model page.
//
// It has no pruning logic: it plans each join in isolation, with its right input unused. Where the planner cannot prove
// a declared cardinality, an ordinary query counts the violating rows. Only the joins in the view's defining query are
// examined, since the views that it reads are examined separately. No finding depends on rows that the user may not
// read.
//
// Start with [Advisor.Examine], then walk.go.
package advice

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/vector"
)

// Kind is a kind of finding.
type Kind string

// The kinds of finding.
const (
	BrokenDeclaration Kind = "broken_declaration"
	UnprunableJoin    Kind = "unprunable_join"
	NotNullPreserving Kind = "not_null_preserving"
	// Unchecked marks a view or a declaration that could not be examined.
	Unchecked Kind = "unchecked"
)

// Finding is one reported problem, with a suggested fix.
type Finding struct {
	Kind Kind `json:"kind"`
	// Subject names the join, the association or the calculated column.
	Subject string `json:"subject"`
	// Schema is set if Subject is a relation below the one examined, whose model the user can open.
	Schema  string `json:"schema,omitempty"`
	Problem string `json:"problem"`
	Fix     string `json:"fix"`
	// Rows is the number of rows that violate a declaration. SampleKey is the key of one of them, if the user may read
	// it.
	Rows      int64  `json:"rows,omitempty"`
	SampleKey string `json:"sampleKey,omitempty"`
}

// Advisor examines views for one user, on one snapshot.
type Advisor struct {
	Env        *bind.Env
	Statistics plan.StatisticsProvider
	// Run executes an optimised plan.
	Run func(ctx context.Context, q *plan.Query, emit func(*vector.Batch) error) error
	// OnViolation is called for each finding of a violated declaration.
	OnViolation func()
}

// ListExaminableRelations lists, by schema and name, the views and the tables with associations that the user may read.
func (a *Advisor) ListExaminableRelations() []*catalog.Table {
	var list []*catalog.Table
	for t := range catalog.IterateObjects[*catalog.Table](a.Env.Resolver.Catalog) {
		if a.IsExaminable(t) {
			list = append(list, t)
		}
	}
	slices.SortFunc(list, func(t, u *catalog.Table) int {
		return cmp.Or(cmp.Compare(a.GetSchemaName(t), a.GetSchemaName(u)), cmp.Compare(t.Name, u.Name))
	})
	return list
}

// IsExaminable reports whether ListExaminableRelations includes t, which may be nil.
func (a *Advisor) IsExaminable(t *catalog.Table) bool {
	if t == nil || t.Kind != catalog.KindView && len(t.Associations) == 0 {
		return false
	}
	_, err := a.Env.Resolver.ResolveSchema(a.GetSchemaName(t))
	return err == nil && a.Env.Resolver.UserAuthority().RequireColumnPrivilege(t, catalog.Select, nil) == nil
}

// GetSchemaName returns the name of a relation's schema.
func (a *Advisor) GetSchemaName(t *catalog.Table) string {
	return a.Env.Resolver.Catalog.FindSchema(t.Schema).Name
}

// examineTimeout bounds the queries for one view, since a view may never terminate.
const examineTimeout = time.Minute

// Examine returns the model of t with all its findings. It fails only if ctx is cancelled.
func (a *Advisor) Examine(ctx context.Context, t *catalog.Table) (*Model, error) {
	timeoutCtx, cancel := context.WithTimeoutCause(ctx, examineTimeout, errCheckTimeout)
	defer cancel()
	return &a.examineRelation(timeoutCtx, t, examineOptions{}).Model, context.Cause(ctx)
}

// CheckDeclarations returns the declarations of a new view that the data violates, and those that could not be checked
// within timeout.
func (a *Advisor) CheckDeclarations(
	ctx context.Context, view *catalog.Table, timeout time.Duration,
) ([]Finding, error) {
	timeoutCtx, cancel := context.WithTimeoutCause(ctx, timeout, errCheckTimeout)
	defer cancel()
	return a.examineRelation(timeoutCtx, view,
		examineOptions{declarationsOnly: true, ignoresErrors: true}).Findings, context.Cause(ctx)
}

// examineOptions select what an examination reports.
type examineOptions struct {
	declarationsOnly bool
	// ignoresErrors omits the checks that fail for any reason except a timeout.
	ignoresErrors bool
	// reportsSkipped reports the joins that cannot be examined separately from their view.
	reportsSkipped bool
}

func (a *Advisor) examineRelation(ctx context.Context, t *catalog.Table, opts examineOptions) *examination {
	e := &examination{Advisor: a, ctx: ctx, examineOptions: opts}
	e.Root = a.newRelationSource(t, "")
	if t.Kind == catalog.KindView {
		e.examineQuery(t)
	}
	for _, association := range t.Associations {
		e.examineAssociation(t, association)
	}
	return e
}

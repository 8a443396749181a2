package plancache

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/explain"
	"github.com/coppicedb/coppice/views"
)

// PlanSummary is the description of a plan for the query history. It is computed at the plan's first execution.
type PlanSummary struct {
	Outline *metrics.Outline
	Summary *metrics.Summary
	// IsPrivate excludes the plan's counters from the metrics that require no credentials.
	IsPrivate     bool
	indirectReads []tableRead
}

// GetSummary returns the summary of query, which is a plan of b, and the result of [Binding.IsRestricted].
// The summary is private if the plan is restricted or isPrivate is set.
func (b *Binding) GetSummary(
	query *plan.Query, resolver *catalog.NameResolver, isPrivate bool,
) (_ *PlanSummary, isRestricted bool) {
	cached := b.summary.Load()
	var reads []tableRead
	if cached != nil {
		reads = cached.indirectReads
	} else {
		reads = b.collectIndirectReads()
	}
	isRestricted = hasForbiddenRead(reads, resolver)
	isPrivate = isPrivate || isRestricted
	if cached == nil || cached.Outline.Query != query || cached.IsPrivate != isPrivate {
		outline := metrics.NewOutline(query)
		cached = &PlanSummary{outline, b.SummarizePlan(outline, isPrivate), isPrivate, reads}
		b.summary.Store(cached)
	}
	return cached, isRestricted
}

// SummarizePlan returns an uncached summary of a plan of b.
func (b *Binding) SummarizePlan(outline *metrics.Outline, isPrivate bool) *metrics.Summary {
	summary := metrics.NewSummary(metrics.ComputeFingerprint(b.Query), outline, explain.BuildCaptions(outline))
	if isPrivate {
		summary.MarkPrivate()
	}
	return summary
}

// IsRestricted reports whether the statement scans columns that resolver's user may not read, so that its plan must be
// redacted for that user.
func (b *Binding) IsRestricted(resolver *catalog.NameResolver) bool {
	return hasForbiddenRead(b.collectIndirectReads(), resolver)
}

type tableRead struct {
	table *catalog.Table
	attrs []catalog.Attr
}

// collectIndirectReads lists the scans that may use the privileges of another role than the user's. It examines the
// bound plan, which does not depend on the data. The query of a DDL statement has no requirements, so all its scans are
// listed.
func (b *Binding) collectIndirectReads() (reads []tableRead) {
	isDirect := map[catalog.OID]bool{}
	for _, requirement := range b.Requirements {
		if requirement.Role == 0 {
			isDirect[requirement.Object] = true
		}
	}
	for _, requirement := range b.Requirements {
		if requirement.Role != 0 {
			delete(isDirect, requirement.Object)
		}
	}
	plan.WalkWithSubqueries(b.Query.Root, func(n plan.Node) {
		if table, attrs := views.GetScannedAttrs(n); table != nil && !isDirect[table.OID] {
			reads = append(reads, tableRead{table, attrs})
		}
	})
	return reads
}

func hasForbiddenRead(reads []tableRead, resolver *catalog.NameResolver) bool {
	if len(reads) == 0 || resolver.UserAuthority().Superuser {
		return false
	}
	return slices.ContainsFunc(reads, func(read tableRead) bool {
		return !views.CanSelect(resolver, read.table, read.attrs)
	})
}

package metrics

import (
	"time"

	"github.com/coppicedb/coppice/catalog"
)

// A plan is restricted if it reads rows that its role may not read, as through a view. No part of such a plan is safe
// to show. Filters are pushed below the security barrier and sampled there, runtime filters pass unreadable keys to
// other scans, and join order and pruning depend on both. The role therefore sees one operator, with only what its
// client can measure: the result's row count and the elapsed time.

// RestrictedReason is the explanation shown for the operator that represents a restricted plan.
const RestrictedReason = "The statement reads tables that this role may not read, so its plan is not shown."

var (
	restrictedSteps    = []Step{{ID: 1, Kind: Restricted}}
	restrictedCaptions = []Caption{{Title: Restricted.String()}}
)

// redactCounters returns the counters of restrictedSteps.
func redactCounters(counters []Counters, elapsed time.Duration) []Counters {
	redacted := make([]Counters, 1)
	redacted[0].ran.Store(true)
	redacted[0].Out.Store(counters[0].Out.Load())
	redacted[0].Nanos.Store(int64(elapsed))
	return redacted
}

// RedactOperators returns the one operator that represents a restricted plan.
func (p *Profile) RedactOperators() []Operator {
	return buildOperators(restrictedSteps, redactCounters(p.counters, p.Duration))
}

// redactForViewer returns r or, if viewer may not see its plan, a copy with the plan redacted.
func (r *Record) redactForViewer(viewer *catalog.Role) *Record {
	if r.Plan == nil || !r.IsRedactedFor(viewer) {
		return r
	}
	redacted := *r
	redacted.Plan = &Summary{Fingerprint: r.Plan.Fingerprint, Steps: restrictedSteps, Captions: restrictedCaptions}
	redacted.PeakMemory = 0
	redacted.counters = redactCounters(r.counters, r.Duration)
	return &redacted
}

// IsRedacted reports whether r is a copy whose restricted plan has been redacted.
func (r *Record) IsRedacted() bool { return r.Plan != nil && r.Plan.Steps[0].Kind == Restricted }

package exec

import (
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/engine/storage/column"
)

// newColumnFilter returns m as a filter on the stored column, or nil if m is nil or its column is not scanned.
func (sc *scanner) newColumnFilter(m *expr.Membership) *columnFilter {
	if m == nil || sc.layout.GetColumn(m.Slot).Origin != batch.Scanned {
		return nil
	}
	return &columnFilter{column: sc.layout.GetColumn(m.Slot).Stored, set: m.Set, keepsNull: m.KeepsNull()}
}

// canSkipAllSegments reports whether the zone maps exclude every segment. A pruned union branch then needs no morsels.
func (sc *scanner) canSkipAllSegments() bool {
	if slices.ContainsFunc(sc.filters, sc.isContradicted) {
		return true
	}
	for first := 0; first < sc.snapshot.RowCount(); first += column.SegmentRows {
		if !slices.ContainsFunc(sc.filters, func(c *columnFilter) bool {
			return c.checkZoneMap(first>>column.SegmentBits) == keys.None
		}) {
			return false
		}
	}
	return len(sc.filters) > 0
}

// isContradicted reports whether no row can pass both c and the scan's other filters. This prunes a union branch whose
// WHERE clause contradicts a parameter or a runtime filter.
func (sc *scanner) isContradicted(c *columnFilter) bool {
	return slices.ContainsFunc(sc.filters, func(other *columnFilter) bool {
		return other != c && other.column == c.column && (!other.keepsNull || !c.keepsNull) &&
			areDisjoint(&c.set, &other.set, sc.thresholds.MaxDisjointProbes)
	})
}

// isSegmentRuledOut reports whether the zone maps show that a residual predicate, such as an OR, is true for no row of
// segment.
func (sc *scanner) isSegmentRuledOut(segment int) bool {
	excludes := func(m *expr.Membership) bool {
		c := sc.newColumnFilter(m)
		return c != nil && (c.checkZoneMap(segment) == keys.None || sc.isContradicted(c))
	}
	return slices.ContainsFunc(sc.residual, func(p *expr.Predicate) bool { return p.IsRuledOut(excludes) })
}

// areDisjoint reports whether a and b provably share no integer. It tests at most maxProbes integers individually.
func areDisjoint(a, b *keys.Set, maxProbes uint64) bool {
	if a.IsComplement {
		a, b = b, a
	}
	switch {
	case a.IsComplement:
		return false
	case a.Lo > a.Hi || b.CheckCoverage(a.Lo, a.Hi) == keys.None:
		return true
	case keys.ComputeSpan(a.Lo, a.Hi) > maxProbes:
		return !b.IsComplement && a.CheckCoverage(b.Lo, b.Hi) == keys.None
	}
	for i := range int64(keys.ComputeSpan(a.Lo, a.Hi)) {
		if v := a.Lo + i; a.CheckCoverage(v, v) != keys.None && b.CheckCoverage(v, v) != keys.None {
			return false
		}
	}
	return true
}

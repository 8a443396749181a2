package physical

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
)

// listIndexableColumns returns the column sets on which table may get an index: those of its declared indexes, their
// first columns, and its foreign keys. The store builds such an index on first use.
func listIndexableColumns(table *catalog.Table) [][]catalog.Attr {
	var sets [][]catalog.Attr
	addSet := func(attrs []catalog.Attr) {
		if len(attrs) > 0 && !slices.Contains(attrs, -1) && !slices.ContainsFunc(sets, func(set []catalog.Attr) bool {
			return slices.Equal(set, attrs)
		}) {
			sets = append(sets, attrs)
		}
	}
	for _, index := range table.Indexes {
		addSet(index.Attrs)
	}
	for _, index := range table.Indexes {
		addSet(index.Attrs[:1])
	}
	for _, key := range table.ForeignKeys {
		addSet(key.Attrs)
	}
	return sets
}

func isKey(table *catalog.Table, attrs []catalog.Attr) bool {
	return slices.ContainsFunc(table.ListUniqueKeys(), func(key []catalog.Attr) bool {
		return slices.Equal(key, attrs)
	})
}

// estimateDistinct returns the estimated number of distinct combinations of attrs in table.
func (c *physicalPlanner) estimateDistinct(table *catalog.Table, attrs []catalog.Attr) float64 {
	rows := max(c.statistics.EstimateRowCount(table), 1)
	if isKey(table, attrs) {
		return rows
	}
	product := 1.0
	for _, attr := range attrs {
		product *= c.statistics.GetColumnStats(table, attr).DistinctCount
	}
	return min(product, rows)
}

// minDistinctPerLookupKey is the ratio of distinct values to lookup keys above which an index is cheaper than scanning
// a narrow column.
const minDistinctPerLookupKey = 400

// chooseAccessPath returns scan with the most selective index whose columns its filter equates with constants, if one
// is cheaper than a sequential scan.
func (c *physicalPlanner) chooseAccessPath(scan *plan.Scan) plan.Node {
	if len(scan.Filter) == 0 {
		return scan
	}
	var best []catalog.Attr
	bestRatio := float64(minDistinctPerLookupKey)
	for _, attrs := range append(listIndexableColumns(scan.Table), findCorrelatedColumns(scan)...) {
		keyCount := countLookupKeys(scan, attrs)
		if keyCount == 1 && isKey(scan.Table, attrs) {
			best = attrs
			break
		}
		if keyCount > 0 {
			if ratio := c.estimateDistinct(scan.Table, attrs) / keyCount; ratio > bestRatio {
				best, bestRatio = attrs, ratio
			}
		}
	}
	if best == nil {
		c.estimateThroughIndex(scan)
		return scan
	}
	indexed := *scan
	indexed.Index = best
	estimate := c.estimator.EstimateNode(scan)
	estimate.FixedCost = min(estimate.FixedCost, 1000+30*estimate.Rows)
	estimate.ScannedRows = estimate.Rows
	c.estimator.SetEstimate(&indexed, estimate)
	return &indexed
}

// findCorrelatedColumns lists the columns that scan equates with an outer parameter. The scan is repeated for each
// outer row, so an index on one is amortised even if the schema declares none.
func findCorrelatedColumns(scan *plan.Scan) (sets [][]catalog.Attr) {
	for _, cond := range scan.Filter {
		compare, ok := cond.(*plan.Compare)
		if !ok || !plan.IsOuterParam(compare.Left) && !plan.IsOuterParam(compare.Right) {
			continue
		}
		if attr, _, isEquated := plan.MatchColumnEquality(scan, scan.DeriveOutputs(nil), cond); isEquated {
			sets = append(sets, []catalog.Attr{attr})
		}
	}
	return sets
}

// defaultArrayLength is the assumed number of values in "= ANY(array)".
const defaultArrayLength = 10

// countLookupKeys returns the number of keys that scan's filter looks up in an index on attrs, or zero if it cannot use
// that index.
func countLookupKeys(scan *plan.Scan, attrs []catalog.Attr) float64 {
	if _, _, isEquated := plan.FindLookupKeys(scan, attrs, scan.Filter); isEquated {
		return 1
	}
	for _, cond := range scan.Filter {
		if attr, list, ok := plan.MatchValueList(scan, cond); ok && len(attrs) == 1 && attr == attrs[0] {
			if list.HasArrays {
				return defaultArrayLength
			}
			return float64(len(list.Exprs))
		}
	}
	return 0
}

// minAutoIndexRows is the minimum row count of a table that gets an undeclared index.
const minAutoIndexRows = 100

// maxSpeculativeIndexRows is the maximum row count for which a multi-column index is built only to test uniqueness.
const maxSpeculativeIndexRows = 1 << 17

// isLikelyUnique reports whether a lookup on attrs is estimated to find about one row, which justifies an index. The
// lookup is correct even if it finds more, so the plan needs no guard.
func (c *physicalPlanner) isLikelyUnique(table *catalog.Table, attrs []catalog.Attr) bool {
	rows := c.statistics.EstimateRowCount(table)
	if rows < minAutoIndexRows || c.estimateDistinct(table, attrs) < 0.9*rows {
		return false
	}
	return len(attrs) == 1 || (rows <= maxSpeculativeIndexRows || c.statistics.HasIndex(table, attrs)) &&
		c.statistics.CheckProperty(plan.DataProperty{Kind: plan.Unique, Table: table, Attrs: attrs})
}

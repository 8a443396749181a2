package planner

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
)

// statisticsCache memoises estimates during the planning of one query. Each pass copies the nodes that it changes, so
// the same estimate is requested many times, and sampling a filter costs more than most passes.
type statisticsCache struct {
	plan.StatisticsProvider
	tables map[*catalog.Table]*tableStatistics
}

type tableStatistics struct {
	rowCount float64
	stats    map[catalog.Attr]plan.ColumnStats
	samples  []sampledFilter
}

type sampledFilter struct {
	filter      []plan.Expr
	selectivity float64
	ok          bool
}

func (f *statisticsCache) getTableEntry(table *catalog.Table) *tableStatistics {
	entry := f.tables[table]
	if entry == nil {
		entry = &tableStatistics{rowCount: f.StatisticsProvider.EstimateRowCount(table)}
		if f.tables == nil {
			f.tables = map[*catalog.Table]*tableStatistics{}
		}
		f.tables[table] = entry
	}
	return entry
}

func (f *statisticsCache) EstimateRowCount(table *catalog.Table) float64 {
	return f.getTableEntry(table).rowCount
}

func (f *statisticsCache) GetColumnStats(table *catalog.Table, attr catalog.Attr) plan.ColumnStats {
	entry := f.getTableEntry(table)
	stats, ok := entry.stats[attr]
	if !ok {
		stats = f.StatisticsProvider.GetColumnStats(table, attr)
		if entry.stats == nil {
			entry.stats = map[catalog.Attr]plan.ColumnStats{}
		}
		entry.stats[attr] = stats
	}
	return stats
}

// SampleSelectivity compares filters by attribute, since a query that scans a table many times often repeats the
// filter.
func (f *statisticsCache) SampleSelectivity(scan *plan.Scan) (selectivity float64, ok bool) {
	entry := f.getTableEntry(scan.Table)
	filter := make([]plan.Expr, len(scan.Filter))
	for i, cond := range scan.Filter {
		filter[i] = plan.Substitute(cond, func(col plan.ColID) plan.Expr {
			if attr, stored := scan.FindAttr(col); stored { // a negative id cannot collide with another column's
				return &plan.Col{ID: -plan.ConvertAttrToColID(attr), T: scan.Table.Columns[attr].Type}
			}
			return nil
		})
	}
	for _, s := range entry.samples[max(len(entry.samples)-maxSamples, 0):] {
		if slices.EqualFunc(s.filter, filter, plan.Equal) {
			return s.selectivity, s.ok
		}
	}
	selectivity, ok = f.StatisticsProvider.SampleSelectivity(scan)
	entry.samples = append(entry.samples, sampledFilter{filter, selectivity, ok})
	return selectivity, ok
}

// maxSamples bounds the number of a table's cached filters that a new filter is compared with.
const maxSamples = 64

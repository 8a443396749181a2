package exec

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// statisticsProvider implements plan.StatisticsProvider. On a storage error it returns the conservative result, which
// prunes nothing; executing the plan then reports the error.
type statisticsProvider struct {
	env       *Env
	pollCount int
}

// NewStatisticsProvider returns the planner's interface to the snapshot and parameters of env.
func NewStatisticsProvider(env *Env) plan.StatisticsProvider {
	return &statisticsProvider{env: env}
}

// pollsPerHeapCheck is large enough that planning a typical query never checks the heap size.
const pollsPerHeapCheck = 2048

func (p *statisticsProvider) CheckInterrupt() error {
	if p.env.Ctx.Err() != nil {
		return context.Cause(p.env.Ctx)
	}
	if p.pollCount++; p.pollCount%pollsPerHeapCheck == 0 {
		return p.env.Memory.CheckHeap()
	}
	return nil
}

func (p *statisticsProvider) getTableSnapshot(table *catalog.Table) *table.Snapshot {
	snapshot, err := p.env.Snapshot.InspectTable(table)
	if err != nil {
		return nil
	}
	return snapshot
}

func (p *statisticsProvider) Eval(e plan.Expr) (types.Value, error) {
	if plan.GetVolatility(e).IsVolatile() {
		return types.Null, pgerr.NewUnsupported("evaluating a volatile function while planning")
	}
	if shouldFoldDetached(p.env, e) {
		return foldDetached(p.env, e)
	}
	return expr.EvalConstant(&p.env.Env, e)
}

// sketchError is the relative error allowed for the distinct-count sketch. The sketch is used only to refute
// uniqueness, and only on tables large enough that building an index would be expensive.
const sketchError = 0.1

func (p *statisticsProvider) CheckProperty(property plan.DataProperty) bool {
	isSatisfied := p.isSatisfied(property)
	if isSatisfied && p.env.Snapshot.TracksReads() {
		recordGuard(p.env.Snapshot, property)
	}
	return isSatisfied
}

func (p *statisticsProvider) isSatisfied(property plan.DataProperty) bool {
	snapshot := p.getTableSnapshot(property.Table)
	if snapshot == nil {
		return false
	}
	switch property.Kind {
	case plan.NotNull:
		return !slices.ContainsFunc(property.Attrs, snapshot.HasNulls)
	case plan.Unique:
		if !snapshot.HasIndex(property.Attrs) && !p.canBeUnique(snapshot, property.Attrs) {
			return false
		}
		unique, err := snapshot.IsUnique(property.Attrs)
		return err == nil && unique
	default:
		return p.checkInclusion(snapshot, property)
	}
}

func (p *statisticsProvider) canBeUnique(snapshot *table.Snapshot, attrs []catalog.Attr) bool {
	if snapshot.VisibleRowCount() < p.env.Thresholds.OrDefault().MinSketchedRows {
		return true
	}
	combinations, rows := 1.0, snapshot.VisibleRowCount()
	for _, attr := range attrs {
		combinations *= snapshot.EstimateDistinctCount(attr)
		rows -= snapshot.GetColumn(attr).Summary().NullCount
	}
	return combinations >= float64(rows)*(1-sketchError)
}

func (p *statisticsProvider) checkInclusion(snapshot *table.Snapshot, property plan.DataProperty) bool {
	target, fixed := p.getTableSnapshot(property.Target), make([]types.Value, len(property.FixedValues))
	var err error
	for i, e := range property.FixedValues {
		if fixed[i], err = p.Eval(e); err != nil {
			return false
		}
	}
	if target == nil {
		return false
	}
	isIncluded, err := snapshot.HasInclusionDependency(property.Attrs, target, property.TargetAttrs, fixed)
	return err == nil && isIncluded
}

func (p *statisticsProvider) EstimateRowCount(table *catalog.Table) float64 {
	if snapshot := p.getTableSnapshot(table); snapshot != nil {
		return float64(snapshot.VisibleRowCount())
	}
	return 0
}

func (p *statisticsProvider) HasIndex(table *catalog.Table, attrs []catalog.Attr) bool {
	snapshot := p.getTableSnapshot(table)
	return snapshot != nil && snapshot.HasIndex(attrs)
}

func (p *statisticsProvider) GetColumnStats(table *catalog.Table, attr catalog.Attr) plan.ColumnStats {
	snapshot := p.getTableSnapshot(table)
	if snapshot == nil || snapshot.StoredRowCount() == 0 {
		return plan.ColumnStats{DistinctCount: 1}
	}
	summary := snapshot.GetColumn(attr).Summary()
	stats := plan.ColumnStats{
		DistinctCount: max(snapshot.EstimateDistinctCount(attr), 1),
		NullFraction:  float64(summary.NullCount) / float64(snapshot.StoredRowCount()),
		Sorted:        snapshot.GetColumn(attr).IsMostlySorted(),
	}
	if summary.Uniform && summary.Encoding == vector.Int && summary.Min <= summary.Max {
		stats.Span = float64(summary.Max) - float64(summary.Min) + 1
	}
	return stats
}

// sampleRows is large enough to distinguish a selectivity of 1% from 0.1%.
const sampleRows = vector.BatchSize

func (p *statisticsProvider) SampleSelectivity(scan *plan.Scan) (selectivity float64, ok bool) {
	snapshot := p.getTableSnapshot(scan.Table)
	filter := plan.CombineConjuncts(scan.Filter)
	if snapshot == nil || snapshot.StoredRowCount() == 0 ||
		!plan.CollectCols(filter).IsSubsetOf(scan.DeriveOutputs(nil)) {
		return 0, false
	}
	if scan.Inverted != nil {
		if selectivity, ok := estimateInvertedSelectivity(p.env, scan, snapshot); ok {
			return selectivity, true
		}
	}
	if selectivity, ok := p.countSelectivity(scan, snapshot); ok {
		return selectivity, true
	}
	ids := sampleOrdinals(snapshot.StoredRowCount())
	snapshot.ConvertOrdinals(ids)
	matchCount, err := countMatchingRows(&p.env.Env, scan, snapshot, filter, ids)
	return float64(matchCount) / float64(len(ids)), err == nil
}

// countMatchingRows returns how many of the rows ids, at most a batch, satisfy filter, a condition on the columns of
// scan.
func countMatchingRows(
	env *expr.Env, scan *plan.Scan, snapshot *table.Snapshot, filter plan.Expr, ids []int64,
) (int, error) {
	layout, row := newRowListLayout(ids)
	attachTable(layout, scan, snapshot, row, batch.Fetched, false)
	scratch := batch.NewScratch()
	defer scratch.Release()
	sample := scratch.NewBatch(layout)
	mask := kernel.FillMask(new(batch.Mask)[:], len(ids))
	test := (&expr.Compiler{Env: env, Layout: layout}).CompilePredicate(filter).New(scratch)
	sample.BeginRoot(0, len(ids))
	if err := test(sample, mask, nil); err != nil {
		return 0, err
	}
	return kernel.CountBits(mask), nil
}

// sampleOrdinals returns a deterministic stratified ascending sample of the numbers below rows.
func sampleOrdinals(rows int) []int64 {
	ids, random := make([]int64, min(rows, sampleRows)), rand.NewPCG(1, 1)
	populationRows := max(rows, sampleRows)
	for i := range ids {
		// Division by a constant, and multiplication instead of modulo, make this several times faster.
		lo, hi := i*populationRows/sampleRows, (i+1)*populationRows/sampleRows
		ids[i] = int64(lo + int(random.Uint64()>>32*uint64(hi-lo)>>32))
	}
	return ids
}

package exec

import (
	"math"
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func (ex *executor) buildJoin(n *plan.Join, required plan.ColSet) (*pipeline, error) {
	inputCols := required.Union(plan.CollectCols(n.On...))
	inputCols.AddAll(plan.CollectCols(append(n.Limit.ListOrderExprs(), n.Test)...))
	if n.Index != nil {
		return ex.buildLookupJoin(n, inputCols)
	}
	if n.IsLookup() {
		if s, err := ex.buildAsOfLookup(n, inputCols); s != nil || err != nil {
			return s, err
		}
	}
	h := &hashJoin{executor: ex, node: n, counters: ex.profile.StartOperator(n)}
	if err := h.materializeBuildSide(required, inputCols); err != nil {
		return nil, err
	}
	if dropsUnmatched := !n.Kind.PadsRight() && n.Kind != plan.Anti && n.Kind != plan.Mark; dropsUnmatched &&
		h.buildSide.rowCount == 0 {
		return ex.newEmptyPipeline(plan.DeriveOutputs(n).Intersect(required)), nil
	}
	probeSide, err := ex.buildPipeline(n.Left, inputCols)
	if err != nil {
		return nil, err
	}
	return h.buildProbeSide(probeSide)
}

// hashJoin materializes its right input (the build side) and streams its left input (the probe side).
type hashJoin struct {
	*executor
	node     *plan.Join
	counters *metrics.Counters
	// keys has the equality keys of On, followed by those of a Mark join's Test if that consists only of equalities.
	keys       []plan.JoinKey
	onKeyCount int
	residual   []plan.Expr
	buildSide  *rowBuffer
	// keyIndexes has the column index in buildSide of each key.
	keyIndexes []int
	keyValues  []*buildKeys
}

func (h *hashJoin) materializeBuildSide(required, inputCols plan.ColSet) error {
	n, rightCols := h.node, plan.DeriveOutputs(h.node.Right)
	h.keys, h.residual = plan.SplitKeys(n.On, rightCols)
	h.onKeyCount = len(h.keys)
	if testKeys, residualTests := plan.SplitKeys(plan.SplitConjuncts(n.Test), rightCols); len(residualTests) == 0 {
		h.keys = append(h.keys, testKeys...)
	}
	s, err := h.buildPipeline(n.Right, inputCols)
	if err != nil {
		return err
	}
	c := &payloadLayout{source: s.layout}
	for _, key := range h.keys {
		h.keyIndexes = append(h.keyIndexes, c.addSlot(h.projectExpr(s, key.Right, false)))
	}
	payload := plan.CollectCols(slices.Concat(plan.SplitConjuncts(n.Test), h.residual, n.Limit.ListOrderExprs())...)
	policy := lateIfWide
	if n.Kind.YieldsRight() {
		payload.AddAll(required)
	}
	if h.query.Estimates[n].Rows < h.thresholds.LateMaterializationRatio*s.estimatedRows {
		policy = alwaysLate
	}
	c.addColumns(payload.Intersect(rightCols), policy)
	if h.buildSide, err = h.materializeRows(s, c, h.counters); err != nil {
		return err
	}
	if err := h.encodeGroupKeys(); err != nil {
		return err
	}
	for i, key := range h.keys {
		columnType := s.layout.GetColumn(c.slots[h.keyIndexes[i]]).Type
		h.keyValues = append(h.keyValues, &buildKeys{
			keys: &h.buildSide.vectors[h.keyIndexes[i]], compareType: key.Right.Type(), columnType: columnType,
			counters: h.counters,
		})
	}
	h.publishRuntimeFilters()
	return nil
}

// encodeGroupKeys applies dictionary encoding to computed text columns that a parent aggregate groups by, if the join's
// fan-out is high.
func (h *hashJoin) encodeGroupKeys() error {
	if h.query.Estimates[h.node].Rows < h.thresholds.DictionaryEncodingFanout*float64(h.buildSide.rowCount) {
		return nil
	}
	for _, col := range h.buildSide.cols {
		v := &h.buildSide.vectors[col.index]
		if col.Stored != nil || v.Encoding != vector.Bytes || !h.groupKeys.Has(col.id) ||
			col.Type.Category != types.CategoryString {
			continue
		}
		if err := h.buildSide.reserveText(2 * v.Size()); err != nil {
			return err
		}
		*v = *v.EncodeDictionary()
	}
	return nil
}

func (h *hashJoin) publishRuntimeFilters() {
	for _, r := range h.node.RuntimeFilters {
		index := slices.IndexFunc(h.keys[:h.onKeyCount], func(key plan.JoinKey) bool {
			return plan.Equal(key.Right, r.Key)
		})
		if h.runtimeFilters == nil {
			h.runtimeFilters = map[plan.RuntimeFilterID]*runtimeFilter{}
		}
		// A runtime filter removes NULLs, so it is unusable for a key whose NULLs can match.
		h.runtimeFilters[r.ID] = nil
		if index >= 0 && (!h.keys[index].NullsMatch || h.keyValues[index].keys.Nulls == nil) {
			h.runtimeFilters[r.ID] = &runtimeFilter{h.keyValues[index]}
		}
	}
}

func (h *hashJoin) buildHashTable(
	probeSide *pipeline, keys []tableKey, isExistenceOnly bool, excluded []bool,
) (*joinHashTable, error) {
	t := &joinHashTable{
		ex: h.executor, counters: h.counters, rowCount: h.buildSide.rowCount, keys: keys,
		isExistenceOnly: isExistenceOnly,
	}
	return t, t.build(probeSide, excluded)
}

func (h *hashJoin) buildProbeSide(probeSide *pipeline) (*pipeline, error) {
	n, keys := h.node, make([]tableKey, len(h.keys))
	for i, key := range h.keys {
		keys[i] = tableKey{
			buildKeys: h.keyValues[i], probeSlot: h.projectExpr(probeSide, key.Left, false), nullsMatch: key.NullsMatch,
		}
	}
	leftSlots := probeSide.layout.Len()
	p := newProbe(n, probeSide)
	firstCopy := h.buildSide.attachColumns(probeSide.layout, p.rowSlot, n.Kind.PadsRight())
	for i := range keys {
		keys[i].buildSlot = firstCopy + batch.Slot(h.keyIndexes[i])
	}
	h.compileConditions(p, probeSide, h.residual)
	if n.Kind == plan.AsOf {
		return h.buildAsOfProbe(p, probeSide, keys)
	}
	if err := h.chooseMatcher(p, probeSide, keys); err != nil {
		return nil, err
	}
	if preservesRight := n.Kind.PadsLeft() || !n.Kind.YieldsLeft(); !preservesRight {
		return p.appendToPipeline(probeSide), nil
	}
	var err error
	if p.matched, err = memory.AllocZeroed[uint64](h.budget, kernel.CountWords(h.buildSide.rowCount)); err != nil {
		return nil, err
	}
	p.appendToPipeline(probeSide)
	probeSide.sourceScan, probeSide.isInStorageOrder = nil, false
	if n.Kind != plan.Right && n.Kind != plan.Full {
		leftSlots = 0
	}
	probeSide.phases = append(probeSide.phases, p.scanUnmatchedBuildRows(h.executor, h.buildSide.rowCount, leftSlots))
	return probeSide, nil
}

func (h *hashJoin) chooseMatcher(p *joinProbe, probeSide *pipeline, keys []tableKey) error {
	isTestOnKeys, residual := len(h.keys) > h.onKeyCount, p.residual
	isExistenceOnly := !h.node.Kind.YieldsRight() && residual == nil && (p.test == nil || isTestOnKeys)
	table, err := h.buildHashTable(probeSide, keys, isExistenceOnly, nil)
	if err != nil {
		return err
	}
	p.matcher = table
	p.residual = h.buildResidual(probeSide, table, residual)
	if isTestOnKeys {
		return h.prepareNullSearch(p, probeSide, keys, residual)
	}
	if p.arms, err = h.buildHashArms(p, table, probeSide); p.arms != nil || err != nil {
		return err
	}
	rangeTable, err := h.buildRangeTable(table, probeSide)
	if rangeTable != nil {
		p.matcher = rangeTable
	}
	return err
}

// buildResidual returns the predicate for the candidate pairs from t: key equality if t stores only hashes, and
// residual unless it is nil.
func (h *hashJoin) buildResidual(probeSide *pipeline, t *joinHashTable, residual *expr.Predicate) *expr.Predicate {
	if t.hashedColumns == nil {
		return residual
	}
	var conds []*expr.Predicate
	for _, key := range t.keys {
		op := function.Eq
		if key.nullsMatch {
			op = function.NotDistinct
		}
		c := h.newCompiler(probeSide)
		conds = append(conds,
			c.CompileComparison(op, key.compareType, c.CompileSlot(key.probeSlot), c.CompileSlot(key.buildSlot)))
	}
	if residual != nil {
		conds = append(conds, residual)
	}
	return expr.NewConjunction(conds)
}

func (ex *executor) compileConditions(p *joinProbe, s *pipeline, residual []plan.Expr) {
	c := ex.newCompiler(s)
	ex.prepareEvaluation(s, append(plan.SplitConjuncts(p.node.Test), residual...)...)
	if len(residual) > 0 {
		p.residual = expr.NewConjunction(c.CompileConjuncts(residual))
	}
	if p.node.Test != nil {
		p.test = c.CompilePredicate(p.node.Test)
	}
}

// prepareNullSearch implements the NULL result of x IN (...). The main table finds the probe rows for which it is true.
// For the others it is NULL only if a key is NULL, so a probe row with a NULL key is tested against all build rows, and
// any other probe row against the build rows with a NULL key.
func (h *hashJoin) prepareNullSearch(
	p *joinProbe, probeSide *pipeline, keys []tableKey, residual *expr.Predicate,
) error {
	u := &nullSearch{test: p.test}
	p.test = nil
	var withoutNull []bool
	for _, key := range keys[h.onKeyCount:] {
		if !probeSide.layout.GetColumn(key.probeSlot).ValueRange.NotNull {
			u.slots = append(u.slots, key.probeSlot)
		}
		for row, null := range key.keys.Nulls {
			if withoutNull == nil {
				withoutNull = slices.Repeat([]bool{true}, h.buildSide.rowCount)
			}
			withoutNull[row] = withoutNull[row] && !null
		}
	}
	p.nullSearch = u
	buildCandidates := func(excluded []bool) (*candidateRows, error) {
		t, err := h.buildHashTable(probeSide, keys[:h.onKeyCount], false, excluded)
		return &candidateRows{t, h.buildResidual(probeSide, t, residual)}, err
	}
	var err error
	if u.slots != nil {
		u.all, err = buildCandidates(nil)
	}
	if withoutNull != nil && err == nil {
		u.withNull, err = buildCandidates(withoutNull)
	}
	return err
}

// buildLookupJoin builds an index nested-loop join, which reads only the matching rows of the right table.
func (ex *executor) buildLookupJoin(n *plan.Join, inputCols plan.ColSet) (*pipeline, error) {
	scan := n.Right.(*plan.Scan)
	keyExprs, residual, _ := plan.FindLookupKeys(scan, n.Index, slices.Concat(scan.Filter, n.On))
	probeSide, err := ex.buildPipeline(n.Left, inputCols)
	if err != nil {
		return nil, err
	}
	if n.IsDisjunctive {
		p := newProbe(n, probeSide)
		ex.prepareEvaluation(probeSide, residual...)
		p.arms, err = ex.newArmCompiler(p, probeSide).buildLookupArms()
		return p.appendToPipeline(probeSide), err
	}
	snapshot, read, err := ex.openProbedTable(scan, n.Index)
	if err != nil {
		return nil, err
	}
	lookup, err := snapshot.OpenIndex(n.Index)
	if err != nil {
		return nil, err
	}
	m := &indexMatcher{
		lookup: lookup, slots: ex.projectExprs(probeSide, keyExprs...), isUnique: lookup.IsUnique(),
		read: read, counters: ex.profile.StartOperator(scan),
	}
	p := newProbe(n, probeSide)
	p.matcher = m
	attachTable(probeSide.layout, scan, snapshot, p.rowSlot, batch.Fetched, n.Kind.PadsRight())
	ex.compileConditions(p, probeSide, residual)
	return p.appendToPipeline(probeSide), nil
}

// indexMatcher is a matcher over a table's join index.
type indexMatcher struct {
	lookup   *table.Lookup
	slots    []batch.Slot
	isUnique bool
	read     *transaction.ReadPredicate
	counters *metrics.Counters
}

func (m *indexMatcher) hasUniqueKeys() bool { return m.isUnique }

func (m *indexMatcher) countRows(rows int) {
	m.counters.Read.Add(int64(rows))
	m.counters.Out.Add(int64(rows))
}

func (m *indexMatcher) newFinder(*worker) func(f *batch.LazyBatch, mask []uint64, rows []int64) {
	var keyColumns []*vector.Vector
	return func(f *batch.LazyBatch, mask []uint64, rows []int64) {
		keyColumns = f.LoadColumns(keyColumns, m.slots)
		m.read.AddKeys(keyColumns)
		m.lookup.FindFirst(keyColumns, rows)
		kernel.KeepInRange(mask, kernel.ViewInt64s(rows), 0, math.MaxInt64)
		m.countRows(kernel.CountBits(mask))
	}
}

func (m *indexMatcher) advanceCursors(rows []int64) {
	m.lookup.FindNext(rows)
	found := 0
	for _, row := range rows {
		found += int(types.BoolToInt(row >= 0))
	}
	m.countRows(found)
}

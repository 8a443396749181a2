package exec

import (
	"cmp"
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/vector"
)

// As-of join. The build rows of each equality key form a run, which is sorted in the order of the join's MatchLimit.
// For each probe row, binary search on the inequalities narrows that run. The remaining candidates are tested in order
// against all conditions, until enough have passed. So the search never decides the result.

// asOfProbe is the probe side of an as-of join.
type asOfProbe struct {
	*joinProbe
	count, offset int
	// leftFilter, if not nil, has the infallible conditions that read only the probe row.
	leftFilter *expr.Predicate
	candidates asOfCandidates
}

// asOfCandidates is a matcher that yields the candidates of each probe row in the order of the MatchLimit.
type asOfCandidates interface {
	// newSearch returns a per-worker search.
	newSearch(w *worker) asOfSearch
}

// asOfSearch is one worker's state of asOfCandidates.
type asOfSearch interface {
	// findCandidates keeps in mask the rows of f that have a candidate, and stores a cursor for each in cursors. If it
	// reports that it could not evaluate an inequality, the candidates are not narrowed by any.
	findCandidates(f *batch.LazyBatch, mask []uint64, cursors []int64) (isNarrowed bool)
	// fillPairs takes up to maxPerRow candidates of each active row of p, and removes the rows that have no more.
	fillPairs(p *pairEnumerator, maxPerRow int)
}

// appendAsOfProbe appends the as-of join p to probeSide. conds are its conditions other than the keys.
func (ex *executor) appendAsOfProbe(
	probeSide *pipeline, p *joinProbe, conds []plan.Expr, candidates asOfCandidates,
) (_ *pipeline, err error) {
	a, limit := &asOfProbe{joinProbe: p, candidates: candidates}, p.node.Limit
	if a.offset, err = ex.evalRowCount(limit.Offset, 0, pgerr.InvalidRowCountInResultOffsetClause,
		"OFFSET"); err != nil {
		return nil, err
	}
	if a.count, err = ex.evalRowCount(limit.Count, noLimit, pgerr.InvalidRowCountInLimitClause, "LIMIT"); err != nil {
		return nil, err
	}
	a.count = min(a.count, noLimit-a.offset)
	rightCols := plan.DeriveOutputs(p.node.Right)
	leftConds := slices.DeleteFunc(slices.Clone(conds), func(cond plan.Expr) bool {
		return plan.CollectCols(cond).Overlaps(rightCols) || plan.CanFail(cond) || plan.GetVolatility(cond).IsVolatile()
	})
	if len(leftConds) > 0 {
		a.leftFilter = expr.NewConjunction(ex.newCompiler(probeSide).CompileConjuncts(leftConds))
	}
	probeSide.isRowCountExact = probeSide.isRowCountExact && a.count <= 1
	probeSide.isInStorageOrder = probeSide.isInStorageOrder && a.count <= 1
	return probeSide.appendOperator(a.newOperator), nil
}

// asOfOperator is the per-worker state of an asOfProbe.
type asOfOperator struct {
	*asOfProbe
	next     consumer
	search   asOfSearch
	pairs    *pairEnumerator
	testLeft expr.Test
	// singleRow is the batch for processing one probe row at a time.
	singleRow *batch.LazyBatch

	// For the current batch, matchCounts has the number of each row's candidates that have passed, hits the rows with a
	// selected match, and decided those that need no more candidates.
	matchCounts, buildRows []int64
	hits, decided          batch.Mask
	padder                 rowPadder
	narrower               batch.Narrower
}

func (a *asOfProbe) newOperator(w *worker, next consumer) consumer {
	o := &asOfOperator{
		asOfProbe: a, next: next, search: a.candidates.newSearch(w), singleRow: w.scratch.NewBatch(a.layout),
		pairs:       newPairEnumerator(w, a.joinProbe, nil, a.residual, nil),
		matchCounts: w.scratch.NewInts(), buildRows: w.scratch.NewInts(),
	}
	o.pairs.fillPairs = func(maxPerRow int) { o.search.fillPairs(o.pairs, maxPerRow) }
	o.pairs.firstPairLimit = max(min(a.offset+a.count, vector.BatchSize), 1)
	if a.leftFilter != nil {
		o.testLeft = a.leftFilter.New(w.scratch)
	}
	return o.consumeBatch
}

func (o *asOfOperator) consumeBatch(f *batch.LazyBatch) error {
	hits, rows := kernel.FillMask(o.hits[:], f.Rows), o.buildRows[:f.Rows]
	if o.count == 0 {
		clear(hits)
	}
	if o.testLeft != nil {
		if err := o.testLeft(f, hits, nil); err != nil {
			return err
		}
	}
	if !o.search.findCandidates(f, hits, rows) && f.Rows > 1 {
		// Only the rows for which an operand fails lose the search, and the rows before them are emitted first.
		return forEachRow(f, o.singleRow, o.consumeBatch)
	}
	o.pairs.beginBatch(hits, rows)
	decided := o.decided[:len(hits)]
	clear(hits)
	clear(decided)
	clear(o.matchCounts[:f.Rows])
	if err := o.pairs.enumeratePairs(f, decided, o.selectMatches); err != nil {
		return err
	}
	f.SetColumn(o.rowSlot, o.padder.padUnmatchedRows(hits, rows))
	if o.count <= 1 {
		return o.next(f)
	}
	return emitIfNonEmpty(o.next, o.narrower.Narrow(f, invertMask(hits, f.Rows)))
}

// selectMatches applies the offset and the count to the pairs that have passed.
func (o *asOfOperator) selectMatches(pairs *batch.LazyBatch, passed, _ []uint64) error {
	first, end := int64(o.offset), int64(o.offset+o.count)
	kernel.KeepMatching(passed, func(i int) bool {
		row := int(o.pairs.probeRows[i])
		rank := o.matchCounts[row]
		if o.matchCounts[row]++; rank+1 == end {
			kernel.SetBit(o.decided[:], row)
		}
		if rank < first || rank >= end {
			return false
		}
		kernel.SetBit(o.hits[:], row)
		o.buildRows[row] = o.pairs.buildRows[i]
		return true
	})
	if o.count <= 1 {
		return nil
	}
	return emitIfNonEmpty(o.next, o.narrower.Narrow(pairs, passed))
}

// asOfTable is the asOfCandidates of a materialized build side.
type asOfTable struct {
	hashTable *joinHashTable
	// order lists the build rows by equality key and then in the order of the MatchLimit. runs maps the head row of
	// each chain to the run of its key.
	order, runs []int64
	bounds      []*sortedBound
	// probes has the probe-side operand of each of bounds.
	probes []*expr.Compiled
}

// buildAsOfProbe sorts the build side and appends the probe p to probeSide.
func (h *hashJoin) buildAsOfProbe(p *joinProbe, probeSide *pipeline, tableKeys []tableKey) (*pipeline, error) {
	hashTable, err := h.buildHashTable(probeSide, tableKeys, false, nil)
	if err != nil {
		return nil, err
	}
	p.residual = h.buildResidual(probeSide, hashTable, p.residual)
	var bounds []plan.JoinBound
	var operandExprs []plan.Expr
	for _, cond := range h.residual {
		if bound, ok := plan.MatchJoinBound(cond, plan.DeriveOutputs(h.node.Right)); ok && !plan.HasSubPlan(cond) {
			bounds, operandExprs = append(bounds, bound), append(operandExprs, bound.Right)
		}
	}
	operands, err := h.evaluateOnBuildSide(operandExprs)
	if err != nil {
		if !isEvaluationError(err) {
			return nil, err
		}
		operands, bounds = h.newRowBuffer(new(payloadLayout)), nil
	}
	defer operands.free()
	t := &asOfTable{hashTable: hashTable}
	heads, err := h.sortRuns(t, operands)
	if err != nil {
		return nil, err
	}
	for i, bound := range bounds {
		sorted := newSortedBound(bound, h.node.Limit.Order[0].Descending)
		if err := sorted.fillKeys(h.executor, &operands.vectors[i], t.order); err != nil {
			return nil, err
		}
		if sorted.isSortedWithinRuns(t.order, heads) {
			t.bounds = append(t.bounds, sorted)
			t.probes = append(t.probes, h.newCompiler(probeSide).CompileValue(bound.Left))
		}
	}
	return h.appendAsOfProbe(probeSide, p, h.residual, t)
}

// sortRuns sets the order and the runs of t, without the rows in which one of operands is NULL. It returns the head of
// each row's chain, or -1 for such a row.
func (h *hashJoin) sortRuns(t *asOfTable, operands *rowBuffer) ([]int64, error) {
	heads, err := t.hashTable.findSearchableChainHeads(operands)
	if err != nil {
		return nil, err
	}
	sortKeys, err := h.evaluateOnBuildSide(h.node.Limit.ListOrderExprs())
	if err != nil {
		return nil, err
	}
	defer sortKeys.free()
	columns := make([]keys.Column, len(sortKeys.vectors))
	for i, key := range h.node.Limit.Order {
		columns[i] = keys.Column{Type: key.Expr.Type(), Descending: key.Descending, NullsFirst: key.NullsFirst}
	}
	t.order, t.runs, err = t.hashTable.sortChains(heads, sortKeys.vectors, columns)
	return heads, cmp.Or(err, h.checkInterrupt())
}

// asOfTableSearch is the asOfSearch of an asOfTable.
type asOfTableSearch struct {
	*asOfTable
	findHead func(f *batch.LazyBatch, mask []uint64, rows []int64)
	operands expr.List
	searches []*boundSearch
	rows     []int32
}

func (t *asOfTable) newSearch(w *worker) asOfSearch {
	s := &asOfTableSearch{
		asOfTable: t, findHead: t.hashTable.newFinder(w), operands: expr.NewList(w.scratch, t.probes),
		rows: w.scratch.NewSelectionVector(),
	}
	for _, bound := range t.bounds {
		s.searches = append(s.searches, bound.newSearch(w.scratch))
	}
	return s
}

func (s *asOfTableSearch) findCandidates(f *batch.LazyBatch, mask []uint64, runs []int64) bool {
	s.findHead(f, mask, runs)
	if kernel.CountBits(mask) == 0 {
		return true
	}
	operands, err := s.operands.Eval(f)
	for _, values := range operands {
		dropNullKeys(mask, values)
	}
	rows := kernel.ExtractPositions(s.rows, mask)
	for _, row := range rows {
		runs[row] = s.runs[runs[row]]
	}
	for i, values := range operands {
		s.searches[i].narrowRuns(runs, rows, values)
	}
	keepNonEmptyRuns(mask, runs)
	return err == nil
}

func (s *asOfTableSearch) fillPairs(p *pairEnumerator, maxPerRow int) {
	p.fillPairsFromRuns(s.order, maxPerRow)
}

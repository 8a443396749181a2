package exec

import (
	"math"
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/engine/storage/index"
	"github.com/coppicedb/coppice/engine/storage/inverted"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// findFuncs maps each operator on an index key to its search.
var findFuncs = [...]inverted.FindFunc{
	plan.SearchEqual:      (*inverted.Searcher).FindEqual,
	plan.SearchContaining: (*inverted.Searcher).FindContaining,
	plan.SearchContained:  (*inverted.Searcher).FindContained,
	plan.SearchOverlap:    (*inverted.Searcher).FindOverlapping,
	plan.SearchElement:    (*inverted.Searcher).FindElement,
	plan.SearchMember:     (*inverted.Searcher).FindMember,
	plan.SearchAnyMember:  (*inverted.Searcher).FindAnyMember,
	plan.SearchAllMembers: (*inverted.Searcher).FindAllMembers,
	plan.SearchPathExists: (*inverted.Searcher).FindPathExists,
	plan.SearchPathMatch:  (*inverted.Searcher).FindPathMatch,
}

// findInvertedCandidates returns, in ascending order, the positions of visible rows that include all that pass the
// filter of n. ok is false if the GIN indexes of n do not reduce them to maxCount.
func (ex *executor) findInvertedCandidates(
	n *plan.Scan, snapshot *table.Snapshot, maxCount int,
) (positions []int64, ok bool, err error) {
	extents, err := ex.searchInvertedIndexes(n, snapshot)
	if err != nil || extents.countCandidates() > maxCount {
		return nil, false, err
	}
	collector := inverted.Collector{Ctx: ex.Ctx, Budget: ex.budget, Sort: ex.sortRowIDs}
	for _, e := range extents {
		start := len(positions)
		if positions, err = collector.AppendPositions(positions, &e.candidates); err != nil {
			return nil, false, err
		}
		visible := positions[:start]
		for _, relative := range positions[start:] {
			if row := int64(e.First) + relative; row < int64(e.End) && snapshot.IsVisible(row) {
				visible = append(visible, row)
			}
		}
		positions = visible
	}
	return positions, true, nil
}

// extentCandidates is the unevaluated result of a search in one extent.
type extentCandidates struct {
	table.Extent
	candidates inverted.Candidates
}

// candidateSet has the candidates of each extent of a snapshot. nil excludes no row.
type candidateSet []extentCandidates

// countCandidates returns an upper bound of the size of s, or math.MaxInt if s is nil.
func (s candidateSet) countCandidates() (count int) {
	if s == nil {
		return math.MaxInt
	}
	for _, e := range s {
		count += e.candidates.Count()
	}
	return count
}

// filterMorsel removes the rows that are not candidates from mask, which starts at the position first.
func (s candidateSet) filterMorsel(mask []uint64, first int) {
	for _, e := range s {
		if e.First <= first && first < e.End {
			e.candidates.IntersectMask(mask, first-e.First)
		}
	}
}

// searchInvertedIndexes returns the candidates for the filter of n in its GIN indexes, or nil if they exclude no row.
func (ex *executor) searchInvertedIndexes(n *plan.Scan, snapshot *table.Snapshot) (extents candidateSet, err error) {
	if n.Inverted == nil {
		return nil, nil
	}
	usable := slices.DeleteFunc(slices.Clone(n.Inverted.Indexes), func(index *plan.InvertedIndex) bool {
		value, err := expr.EvalConstant(&ex.exprEnv, index.UsableIf)
		return err != nil || value != types.NewBoolValue(true)
	})
	search := plan.MatchInvertedSearch(n, usable, n.Filter)
	if search == nil {
		return nil, nil
	}
	for _, extent := range snapshot.ListExtents() {
		s := extentSearch{ex: ex, scan: n, snapshot: snapshot, extent: extent}
		candidates, err := s.findCandidates(search)
		if err != nil || candidates.Count() == math.MaxInt {
			return nil, err
		}
		extents = append(extents, extentCandidates{extent, candidates})
	}
	return extents, nil
}

// extentSearch evaluates a plan.InvertedSearch in one extent.
type extentSearch struct {
	ex       *executor
	scan     *plan.Scan
	snapshot *table.Snapshot
	extent   table.Extent
	// searchers has the indexes that have been opened. The value is nil for one that does not fit in memory.
	searchers map[*plan.InvertedIndex]*inverted.Searcher
}

func (s *extentSearch) findCandidates(search *plan.InvertedSearch) (found inverted.Candidates, err error) {
	if search.Index != nil {
		return s.searchKey(search)
	}
	if search.Operator == plan.SearchLookup {
		return s.lookUpRows(search)
	}
	combine := (*inverted.Candidates).Union
	if search.Operator == plan.SearchAnd {
		found, combine = inverted.AllRows(), (*inverted.Candidates).Intersect
	}
	for _, arg := range search.Args {
		candidates, err := s.findCandidates(arg)
		if err != nil {
			return found, err
		}
		combine(&found, candidates)
	}
	return found, nil
}

// lookUpRows evaluates a plan.SearchLookup. It excludes no row if the lookup is not selective.
func (s *extentSearch) lookUpRows(search *plan.InvertedSearch) (inverted.Candidates, error) {
	lookup := &plan.Scan{
		Table: s.scan.Table, Cols: s.scan.Cols, RowID: s.scan.RowID, Index: []catalog.Attr{search.Attr},
	}
	rows, _, ok, err := s.ex.findRowsByKeys(lookup, s.snapshot, []plan.Expr{search.Operand})
	if !ok || err != nil {
		return inverted.AllRows(), err
	}
	var positions []uint32
	for _, row := range rows {
		if s.extent.First <= int(row) && int(row) < s.extent.End {
			positions = append(positions, uint32(int(row)-s.extent.First))
		}
	}
	return inverted.NewCandidates(positions), nil
}

// searchKey evaluates a search in one key of a GIN index. If its operand raises an error, it excludes no row, and the
// filter raises the error if a row reaches the condition.
func (s *extentSearch) searchKey(search *plan.InvertedSearch) (found inverted.Candidates, err error) {
	operand, err := expr.EvalConstant(&s.ex.exprEnv, search.Operand)
	switch {
	case err != nil && isEvaluationError(err):
		return inverted.AllRows(), nil
	case err != nil || operand.Null:
		return found, err
	}
	searcher, err := s.openSearcher(search.Index)
	if searcher == nil {
		return inverted.AllRows(), err
	}
	if !search.Index.Definition.Index.IsPlain() {
		found = searcher.FindUnknownRows()
	}
	if find := findFuncs[search.Operator]; search.IsAnyElement {
		found.Union(searcher.FindForAny(search.KeyIndex, operand, find))
	} else {
		found.Union(find(searcher, search.KeyIndex, operand))
	}
	return found, nil
}

// openSearcher builds or extends an index. It returns nil and no error if the index does not fit in memory.
func (s *extentSearch) openSearcher(x *plan.InvertedIndex) (*inverted.Searcher, error) {
	if searcher, isOpen := s.searchers[x]; isOpen {
		return searcher, nil
	}
	definition := x.Definition
	source := inverted.Source{
		First: s.extent.First, End: s.extent.End,
		Scan: func(first int, add func(rows []int64, keys []*vector.Vector) error) error {
			return s.ex.scanIndexEntries(definition, s.snapshot, s.extent, first, add)
		},
	}
	for _, key := range definition.Keys {
		source.KeyTypes = append(source.KeyTypes, key.Type())
	}
	stored := s.extent.OpenSecondaryIndex(getIndexID(definition), definition.Reads,
		func(account index.Account) table.SecondaryIndex { return inverted.New(account) })
	searcher, err := stored.(*inverted.Index).OpenSearcher(s.ex.Ctx, source)
	if err != nil && !pgerr.HasCode(err, pgerr.OutOfMemory) {
		return nil, err
	}
	if s.searchers == nil {
		s.searchers = map[*plan.InvertedIndex]*inverted.Searcher{}
	}
	s.searchers[x] = searcher
	return searcher, nil
}

// estimateInvertedSelectivity returns an upper bound of the selectivity of scan's filter, if its GIN indexes show that
// a sample would have too few matches for a better estimate.
func estimateInvertedSelectivity(env *Env, scan *plan.Scan, snapshot *table.Snapshot) (selectivity float64, ok bool) {
	const minSampleMatches, negligibleRowCount = 3, 8
	ex := &executor{Env: env, exprEnv: env.Env, thresholds: env.Thresholds.OrDefault(), budget: env.Memory.NewChild()}
	defer ex.close()
	rowCount := snapshot.VisibleRowCount()
	if rowCount <= sampleRows {
		return 0, false
	}
	extents, _ := ex.searchInvertedIndexes(scan, snapshot)
	count := extents.countCandidates()
	return float64(max(count, 1)) / float64(rowCount), count <= negligibleRowCount+minSampleMatches*rowCount/sampleRows
}

package exec

import (
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/engine/storage/btree"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/vector"
)

// asOfIndex is the asOfCandidates of a B-tree index.
type asOfIndex struct {
	// reader is copied for each worker.
	reader     *indexReader
	indexRange *plan.IndexRange
	// operands has the value of each condition of the range.
	operands []*expr.Compiled
	counters *metrics.Counters
	// read receives the first keyCount operands.
	read     *transaction.ReadPredicate
	keyCount int
}

// buildAsOfLookup builds an as-of join that searches n.Limit.Range for each left row. It returns nil if that index
// cannot be used.
func (ex *executor) buildAsOfLookup(n *plan.Join, inputCols plan.ColSet) (*pipeline, error) {
	scan, indexRange := n.Right.(*plan.Scan), n.Limit.Range
	if !ex.isRangeUsable(indexRange) {
		return nil, nil
	}
	attrs := listEqualityColumns(scan.Table, indexRange)
	snapshot, read, err := ex.openProbedTable(scan, attrs)
	if err != nil {
		return nil, err
	}
	reader, err := ex.openIndexReader(indexRange.Definition, snapshot)
	if reader == nil {
		return nil, err
	}
	probeSide, err := ex.buildPipeline(n.Left, inputCols)
	if err != nil {
		return nil, err
	}
	index := &asOfIndex{
		reader: reader, indexRange: indexRange, counters: ex.profile.StartOperator(scan), read: read,
		keyCount: len(attrs),
	}
	for _, condition := range indexRange.Alternatives[0] {
		operand := plan.Expr(plan.NewBool(true))
		if condition.Test != plan.KeyNotNull {
			operand = condition.Values.Exprs[0]
		}
		index.operands = append(index.operands, ex.newCompiler(probeSide).CompileValue(operand))
	}
	p, conds := newProbe(n, probeSide), slices.Concat(scan.Filter, n.On)
	attachTable(probeSide.layout, scan, snapshot, p.rowSlot, batch.Fetched, true)
	ex.compileConditions(p, probeSide, conds)
	return ex.appendAsOfProbe(probeSide, p, conds, index)
}

// asOfIndexSearch is the asOfSearch of an asOfIndex. The cursor of a probe row counts the candidates that it has had.
type asOfIndexSearch struct {
	*asOfIndex
	workerReader *indexReader
	evalOperands expr.List
	// intervals has the key interval of each probe row, and currentRow is the row within whose interval the reader is.
	intervals  []btree.Interval
	currentRow int32
	prefix     []byte
}

func (x *asOfIndex) newSearch(w *worker) asOfSearch {
	reader := &indexReader{cursors: slices.Clone(x.reader.cursors)}
	for i := range reader.cursors {
		reader.cursors[i].Visibility = &reader.cursors[i]
	}
	return &asOfIndexSearch{asOfIndex: x, workerReader: reader, evalOperands: expr.NewList(w.scratch, x.operands)}
}

func (s *asOfIndexSearch) findCandidates(f *batch.LazyBatch, mask []uint64, cursors []int64) bool {
	if kernel.CountBits(mask) == 0 {
		return true
	}
	clear(cursors)
	s.intervals, s.currentRow = vector.ResizeSlice(s.intervals, f.Rows), -1
	operands, err := s.evalOperands.Eval(f)
	if err == nil {
		s.read.AddKeys(operands[:s.keyCount])
	} else {
		s.read.AcceptAllKeys()
	}
	kernel.KeepMatching(mask, func(row int) bool {
		s.intervals[row] = s.computeInterval(operands, row)
		return s.intervals[row].Lo < s.intervals[row].Hi
	})
	return err == nil
}

// computeInterval returns the keys that satisfy the conditions of the range for one row of operands, or all keys if
// operands is nil.
func (s *asOfIndexSearch) computeInterval(operands []*vector.Vector, row int) btree.Interval {
	s.prefix = s.prefix[:0]
	var bounds btree.Interval
	hasBounds := false
	for i, operand := range operands {
		condition, value := &s.indexRange.Alternatives[0][i], operand.GetValue(row)
		column := describeIndexKey(s.indexRange.Definition, condition.Key)
		switch {
		case value.Null && condition.Test != plan.KeyNotDistinct:
			return btree.Interval{}
		case condition.Test.IsEquality():
			s.prefix = column.AppendValueKey(s.prefix, value)
			continue
		case !hasBounds:
			bounds, hasBounds = notNullInterval, true
		}
		bounds = applyBound(bounds, column, *condition, value)
	}
	if !hasBounds {
		return newPrefixInterval(string(s.prefix))
	}
	return btree.Interval{Lo: string(s.prefix) + bounds.Lo, Hi: string(s.prefix) + bounds.Hi}
}

var notNullInterval = newPrefixInterval(keys.NotNullMarker)

// fillPairs multiplies the candidates of a row in each round, which amortises seeking and skipping its earlier ones.
func (s *asOfIndexSearch) fillPairs(p *pairEnumerator, _ int) {
	kept := 0
	for i, row := range p.activeRows {
		start, candidateCount := len(p.buildRows), int(p.cursors[i])
		end := min(start+max(p.firstPairLimit, (batchGrowthFactor-1)*candidateCount), vector.BatchSize)
		if start < end && row != s.currentRow {
			s.currentRow = row
			s.workerReader.seek(s.intervals[row:row+1], s.indexRange.IsBackward)
			for range candidateCount {
				s.workerReader.readRow()
			}
		}
		p.buildRows = s.workerReader.appendRows(p.buildRows, end)
		for range len(p.buildRows) - start {
			p.probeRows = append(p.probeRows, row)
		}
		p.activeRows[kept], p.cursors[kept] = row, int64(candidateCount+end-start)
		kept += int(kernel.BoolToBit(len(p.buildRows) == end))
	}
	p.activeRows, p.cursors = p.activeRows[:kept], p.cursors[:kept]
	s.counters.Read.Add(int64(len(p.buildRows)))
	s.counters.Out.Add(int64(len(p.buildRows)))
}

package exec

import (
	"errors"
	"slices"
	"strings"

	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/vector"
)

func (ex *executor) evalRowCount(e plan.Expr, defaultCount int, code pgerr.Code, clause string) (int, error) {
	if e == nil {
		return defaultCount, nil
	}
	value, err := expr.EvalConstant(&ex.exprEnv, e)
	switch {
	case err != nil || value.Null:
		return defaultCount, err
	case value.Int < 0:
		return 0, pgerr.New(code, "%s must not be negative", clause)
	default:
		return int(value.Int), nil
	}
}

func (ex *executor) buildLimit(n *plan.Limit, required plan.ColSet) (*pipeline, error) {
	offset, err := ex.evalRowCount(n.Offset, 0, pgerr.InvalidRowCountInResultOffsetClause, "OFFSET")
	if err != nil {
		return nil, err
	}
	count, err := ex.evalRowCount(n.Count, noLimit, pgerr.InvalidRowCountInLimitClause, "LIMIT")
	if err != nil {
		return nil, err
	}
	outputs := plan.DeriveOutputs(n).Intersect(required)
	if count == 0 {
		return ex.newEmptyPipeline(outputs), nil
	}
	end := offset + min(count, noLimit-offset)
	var s *pipeline
	if sort, ok := n.Input.(*plan.Sort); ok && (n.Ties == nil || slices.Equal(n.Ties, sort.Keys)) {
		if s, err = ex.buildSort(sort, addSortKeyColumns(required, n.Ties), end, n.Ties != nil); err == nil {
			s.appendCounter(ex.profile.StartOperator(sort))
		}
	} else {
		s, err = ex.buildPipeline(n.Input, addSortKeyColumns(required, n.Ties))
	}
	if err != nil || offset == 0 && (end == noLimit || s.isRowCountExact && s.estimatedRows <= float64(end)) {
		return s, err
	}
	return ex.limitRows(n, s, outputs, offset, count, n.Ties), nil
}

// limitRows returns the columns outputs of count rows of s after the first offset, and of the rows that equal the last
// of them on ties. Its time is charged to n.
func (ex *executor) limitRows(
	n plan.Node, s *pipeline, outputs plan.ColSet, offset, count int, ties []plan.SortKey,
) *pipeline {
	l := &limiter{
		source: s.layout, remainingOffset: offset, remainingCount: count,
		encoder: keys.Encoder{Columns: ex.describeKeys(ties)},
	}
	l.tieKeyIndexes = l.addKeys(ties)
	l.addColumns(outputs, alwaysLate)
	limited := newCallbackPipeline(l.newLayout(), func(emit func(*vector.Batch) error) error {
		errLimitReached := errors.New("the LIMIT is reached")
		err := ex.deliverToOperator(n, s, l.slots, func(input *vector.Batch) error {
			isLast := l.sliceBatch(input)
			if err := emit(&l.out); err != nil || !isLast {
				return err
			}
			return errLimitReached
		})
		if errors.Is(err, errLimitReached) {
			return nil
		}
		return err
	})
	limited.estimatedRows = min(s.estimatedRows, float64(count))
	return limited
}

// limiter applies OFFSET and LIMIT to batches that arrive in order.
type limiter struct {
	payloadLayout
	remainingOffset, remainingCount int
	// tieKeyIndexes has the payload indexes of the WITH TIES keys, and lastKey their encoded values in the last row
	// within the limit.
	tieKeyIndexes []int
	encoder       keys.Encoder
	lastKey       string
	views         []vector.Vector
	out           vector.Batch
}

// sliceBatch stores the rows of input that are within the limit in l.out, and reports whether no later row can be.
func (l *limiter) sliceBatch(input *vector.Batch) (isLast bool) {
	lo := min(l.remainingOffset, input.Rows)
	hi := lo + min(l.remainingCount, input.Rows-lo)
	l.remainingOffset, l.remainingCount = l.remainingOffset-lo, l.remainingCount-(hi-lo)
	if isLast = l.remainingCount == 0; isLast && len(l.tieKeyIndexes) > 0 {
		hi = l.findEndOfTies(input, lo, hi)
		isLast = hi < input.Rows
	}
	l.views = vector.ResizeSlice(l.views, len(input.Columns))
	l.out.Rows, l.out.Columns = hi-lo, l.out.Columns[:0]
	for i, v := range input.Columns {
		l.views[i] = v.Slice(lo, hi)
		l.out.Columns = append(l.out.Columns, &l.views[i])
	}
	return isLast
}

func (l *limiter) findEndOfTies(input *vector.Batch, lo, hi int) int {
	keyColumns := make([]*vector.Vector, len(l.tieKeyIndexes))
	for i, index := range l.tieKeyIndexes {
		keyColumns[i] = input.Columns[index]
	}
	encoded := l.encoder.Encode(keyColumns, input.Rows)
	if hi > lo {
		l.lastKey = strings.Clone(encoded[hi-1])
	}
	for hi < input.Rows && encoded[hi] == l.lastKey {
		hi++
	}
	return hi
}

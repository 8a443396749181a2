package bind

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/views"
)

func (b *binder) buildSetOperation(n *pg.SelectStmt, left, right *query) *query {
	if b.sourceText.ext.ByName[n] {
		alignByName(left, right)
	}
	for i, t := range resolveSetOperationTypes(n, left, right) {
		b.coerceOutput(left, i, t)
		b.coerceOutput(right, i, t)
	}
	if n.Op != pg.SetOperation_SETOP_UNION {
		return b.buildIntersectOrExcept(n, left, right)
	}
	q := &query{cols: b.cloneOutputs(left.cols)}
	q.node = &plan.Union{Branches: []plan.Branch{left.toBranch(), right.toBranch()}, Cols: q.listColIDs()}
	if !n.All {
		q.node = deduplicateRows(q.node, q.listColIDs())
	}
	return q
}

func (q *query) toBranch() plan.Branch { return plan.Branch{Input: q.node, Cols: q.listColIDs()} }

func (b *binder) cloneOutputs(original []outputCol) []outputCol {
	return mapSlice(original, func(c outputCol) outputCol {
		return outputCol{name: c.name, id: b.columns.Add(c.name, c.t), t: c.t}
	})
}

// resolveSetOperationTypes returns the common type of each pair of columns of left and right.
func resolveSetOperationTypes(n *pg.SelectStmt, left, right *query) []types.T {
	construct := strings.TrimPrefix(n.Op.String(), "SETOP_")
	if len(left.cols) != len(right.cols) {
		throwErrorAt(parser.FindStartLocation(n.Rarg), pgerr.SyntaxError,
			"each %s query must have the same number of columns", construct)
	}
	list := make([]types.T, len(left.cols))
	for i := range list {
		var err error
		if list[i], err = function.FindCommonType(construct, []types.T{left.cols[i].t, right.cols[i].t}); err != nil {
			throwIfError(err, parser.FindStartLocation(n.Rarg))
		}
		if !n.All || n.Op != pg.SetOperation_SETOP_UNION {
			checkComparable(list[i], nil)
		}
	}
	return list
}

// alignByName rewrites both inputs of UNION BY NAME to have the same columns in the same order.
func alignByName(left, right *query) {
	matches := unwrapResult(views.MatchByName(left.listColNames(), right.listColNames()))
	selectColumn := func(side *query, index int, other *query, otherIndex int) outputCol {
		if index != views.MissingIndex {
			return side.cols[index]
		}
		original := other.cols[otherIndex]
		return outputCol{name: original.name, t: original.t, untypedExpr: plan.NewNull(original.t)}
	}
	left.cols, right.cols =
		mapSlice(matches, func(m views.ColumnMatch) outputCol { return selectColumn(left, m.Left, right, m.Right) }),
		mapSlice(matches, func(m views.ColumnMatch) outputCol { return selectColumn(right, m.Right, left, m.Left) })
}

// buildIntersectOrExcept joins left and right on all columns. For ALL, the nth duplicate of a row matches only the
// other input's nth.
func (b *binder) buildIntersectOrExcept(n *pg.SelectStmt, left, right *query) *query {
	join := &plan.Join{Kind: plan.Semi, Left: left.node, Right: right.node, IsSetOperation: len(left.cols) > 0}
	if n.Op == pg.SetOperation_SETOP_EXCEPT {
		join.Kind = plan.Anti
	}
	q := &query{node: join}
	for i, col := range left.cols {
		join.On = append(join.On, &plan.Compare{
			Op: function.NotDistinct, Left: b.getOutputExpr(col), Right: b.getOutputExpr(right.cols[i]),
		})
		q.cols = append(q.cols, outputCol{name: col.name, id: col.id, t: col.t})
	}
	if !n.All {
		q.node = deduplicateRows(join, q.listColIDs())
		return q
	}
	sameRowNumber := &plan.Compare{Op: function.Eq}
	join.Left, sameRowNumber.Left = b.numberRows(left.node, left.listColIDs(), nil)
	join.Right, sameRowNumber.Right = b.numberRows(right.node, right.listColIDs(), nil)
	join.On = append(join.On, sameRowNumber)
	return q
}

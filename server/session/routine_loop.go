package session

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/types"
)

// In an atomic routine, PostgreSQL fetches firstPrefetchCount rows of a FOR loop first, and then prefetchCount rows at
// a time.
const (
	firstPrefetchCount = 10
	prefetchCount      = 50
)

// loopCursor is the open query of a routine's FOR loop. It implements plpgsql.Cursor.
type loopCursor struct {
	*cursor
	session *routineSession
	// fetchedCount is the number of rows requested from the query so far, and fetchSize the size of the next request.
	fetchedCount, fetchSize int64
}

// maxEagerCost is the plan cost, in about nanoseconds, above which the overhead of a coroutine is negligible.
const maxEagerCost = 10_000

// canRunEagerly reports whether query is cheap and has no side effect, so that executing it before the loop body is not
// observable.
func canRunEagerly(query *plan.Query) bool {
	isEager := query.Estimates[query.Root].Cost <= maxEagerCost && !plan.GetTreeVolatility(query.Root).IsVolatile()
	plan.WalkWithSubqueries(query.Root, func(n plan.Node) {
		switch n.(type) {
		case *plan.Recursive, *plan.Generate, plan.Write:
			isEager = false
		}
	})
	return isEager
}

func (st *nestedStatement) openLoopCursor(r *result) *loopCursor {
	s := st.session
	if st.loopQuery != r.query {
		st.loopQuery, st.isLoopEager = r.query, canRunEagerly(r.query)
	}
	c := &loopCursor{cursor: newCursor(r, forwardOnly), session: s, fetchSize: 1}
	if s.routineContext.isAtomic {
		c.fetchSize = firstPrefetchCount
	}
	if st.isLoopEager { // an error is deferred until the fetch that reaches it
		c.err, c.isExhausted = r.produce(s.ctx, c.buffer.appendBatch), true
	}
	s.loopCursors = append(s.loopCursors, c)
	return c
}

func (c *loopCursor) FetchRow() (row []types.Value, ok bool, err error) {
	if c.position == c.fetchedCount {
		c.fetchedCount += c.fetchSize
		if c.fetchSize > 1 {
			c.fetchSize = prefetchCount
		}
		if err := c.prefetchRows(c.fetchedCount); err != nil {
			return nil, false, err
		}
	}
	if c.position == c.buffer.rowCount {
		return nil, false, nil
	}
	row = c.buffer.getRow(c.position)
	c.position++
	c.buffer.releaseRowsBefore(c.position)
	return row, true, nil
}

// prefetchRows runs the query until it has produced rowCount rows or is exhausted.
func (c *loopCursor) prefetchRows(rowCount int64) error {
	if c.buffer.rowCount >= rowCount {
		return nil
	}
	if c.isExhausted {
		return c.err
	}
	defer c.session.invalidateSharedExecution()
	_, err := c.bufferRows(c.session.ctx, rowCount)
	return err
}

func (c *loopCursor) Close() {
	c.close()
	c.session.loopCursors = slices.DeleteFunc(c.session.loopCursors, func(open *loopCursor) bool { return open == c })
}

// materializeLoopCursors buffers the remaining rows of the active loops before their transaction ends.
func (s *routineSession) materializeLoopCursors() error {
	for _, c := range s.loopCursors {
		if err := c.prefetchRows(allRows); err != nil {
			return err
		}
	}
	return nil
}

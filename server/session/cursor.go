package session

import (
	"context"
	"errors"
	"iter"
	"math"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/vector"
)

// allRows is the count of FETCH ALL.
const allRows = math.MaxInt64

// scrollMode specifies whether a cursor supports backward fetches.
type scrollMode uint8

const (
	forwardOnly scrollMode = iota
	// A rewindable cursor retains no rows until its first backward fetch, which executes the query again and makes it
	// scrollable.
	rewindable
	scrollable
)

type fetchDirection uint8

const (
	forward fetchDirection = iota
	backward
	absolute
	relative
)

// cursor returns a result's rows on demand. The query runs as a coroutine that yields one batch at a time.
type cursor struct {
	*result
	scrollMode scrollMode
	buffer     spool
	// position is 0 before the first row, n on row n, and one past the last after the end.
	position int64

	// These are set while the coroutine is running.
	next   func() (*vector.Batch, bool)
	stop   func()
	cancel context.CancelCauseFunc

	isExhausted bool
	// err is set if the cursor has failed or been closed.
	err error
}

var errCursorClosed = errors.New("the cursor was closed")

func newCursor(r *result, mode scrollMode) *cursor {
	r.mayRunAgain = mode == rewindable
	return &cursor{result: r, scrollMode: mode, buffer: spool{memory: r.memory.NewChild()}}
}

// hasDeterministicOrder reports whether a second execution of query on the same snapshot returns the same rows in the
// same order.
func hasDeterministicOrder(query *plan.Query) bool {
	isDeterministic := !plan.GetTreeVolatility(query.Root).IsVolatile()
	plan.Walk(query.Root, func(n plan.Node) {
		switch n.(type) {
		case *plan.Scan, *plan.Values, *plan.Generate, *plan.Filter, *plan.Map, *plan.Sort, *plan.Limit:
		default:
			isDeterministic = false
		}
	})
	return isDeterministic
}

func (c *cursor) startCoroutine() {
	c.restrictSnapshot()
	// The query outlives the statement that starts it, so it needs a separate context.
	ctx, cancel := context.WithCancelCause(context.Background())
	c.cancel = cancel
	c.next, c.stop = iter.Pull(func(yield func(*vector.Batch) bool) {
		c.err = c.produce(ctx, func(batch *vector.Batch) error {
			if !yield(batch) {
				return errCursorClosed
			}
			return nil
		})
	})
}

func (c *cursor) stopCoroutine() {
	if c.next != nil {
		c.cancel(errCursorClosed)
		c.stop()
		c.next, c.err = nil, nil
	}
}

func (c *cursor) close() {
	c.stopCoroutine()
	c.buffer.memory.Close()
	c.memory.Close()
	c.err = errCursorClosed
}

// bufferRows runs the query until it has produced rowCount rows, and reports whether the result has that many.
func (c *cursor) bufferRows(ctx context.Context, rowCount int64) (bool, error) {
	for c.buffer.rowCount < rowCount && !c.isExhausted {
		if c.next == nil {
			c.startCoroutine()
		}
		cancel := c.cancel
		detach := context.AfterFunc(ctx, func() { cancel(context.Cause(ctx)) })
		batch, ok := c.next()
		detach()
		c.isExhausted = !ok
		if ok {
			c.err = c.buffer.appendBatch(batch)
		}
		if c.err != nil {
			return false, c.err
		}
	}
	return c.buffer.rowCount >= rowCount, nil
}

func (c *cursor) materialize(ctx context.Context) error {
	if c.scrollMode == rewindable { // the query cannot be executed again after its transaction ends
		if err := c.enableBackwardScan(ctx); err != nil {
			return err
		}
	}
	_, err := c.bufferRows(ctx, allRows)
	c.buffer.copyStrings()
	return err
}

// enableBackwardScan makes the cursor scrollable, or returns an error if it is forward-only.
func (c *cursor) enableBackwardScan(ctx context.Context) error {
	switch c.scrollMode {
	case forwardOnly:
		return pgerr.New(pgerr.ObjectNotInPrerequisiteState, "cursor can only scan forward").
			WithHint("Declare it with SCROLL option to enable backward scan.")
	case rewindable:
		c.stopCoroutine()
		c.buffer.releaseRowsBefore(c.buffer.rowCount)
		c.scrollMode, c.mayRunAgain = scrollable, false
		c.isExhausted = false
		c.buffer.rowCount = 0
	}
	_, err := c.bufferRows(ctx, c.position)
	return err
}

// fetchRows implements FETCH and MOVE, and returns the number of rows that it emitted.
func (c *cursor) fetchRows(ctx context.Context, direction fetchDirection, count int64, emit emitter) (int64, error) {
	if c.err != nil {
		return 0, pgerr.New(pgerr.ObjectNotInPrerequisiteState,
			"cursor cannot be run after it has failed or been closed")
	}
	count = max(count, -allRows)
	if count < 0 && direction <= backward {
		direction, count = forward+backward-direction, -count
	}
	switch {
	case direction == absolute && count < 0:
		if err := c.enableBackwardScan(ctx); err != nil {
			return 0, err
		}
		if _, err := c.bufferRows(ctx, allRows); err != nil {
			return 0, err
		}
		return c.fetchAbsolute(ctx, c.buffer.rowCount+1+count, emit)
	case direction == absolute:
		return c.fetchAbsolute(ctx, count, emit)
	case direction == relative || count == 0:
		return c.fetchAbsolute(ctx, c.position+min(count, allRows-c.position), emit)
	case direction == forward:
		return c.fetchForward(ctx, count, emit)
	}
	return c.fetchBackward(ctx, count, emit)
}

// fetchAbsolute positions the cursor on the 1-based row and emits it, if it exists.
func (c *cursor) fetchAbsolute(ctx context.Context, row int64, emit emitter) (int64, error) {
	if row = max(row, 0); row > c.position {
		if _, err := c.fetchForward(ctx, row-c.position-1, discardBatch); err != nil {
			return 0, err
		}
		return c.fetchForward(ctx, 1, emit)
	}
	if row == c.position && (row == 0 || row > c.buffer.rowCount) {
		return 0, nil
	}
	if err := c.enableBackwardScan(ctx); err != nil {
		return 0, err
	}
	c.position = row
	if row == 0 {
		return 0, nil
	}
	return 1, emit(c.buffer.sliceRows(row-1, 1))
}

func (c *cursor) fetchForward(ctx context.Context, count int64, emit emitter) (movedCount int64, err error) {
	for movedCount < count {
		if hasRow, err := c.bufferRows(ctx, c.position+1); err != nil {
			return movedCount, err
		} else if !hasRow {
			c.position = c.buffer.rowCount + 1
			break
		}
		batch := c.buffer.sliceRows(c.position, count-movedCount)
		if err := emit(batch); err != nil {
			return movedCount, err
		}
		c.position += int64(batch.Rows)
		movedCount += int64(batch.Rows)
		if c.scrollMode != scrollable {
			c.buffer.releaseRowsBefore(c.position)
		}
	}
	return movedCount, nil
}

func (c *cursor) fetchBackward(ctx context.Context, count int64, emit emitter) (movedCount int64, err error) {
	if err := c.enableBackwardScan(ctx); err != nil {
		return 0, err
	}
	for ; movedCount < count && c.position > 1; movedCount++ {
		c.position--
		if err := emit(c.buffer.sliceRows(c.position-1, 1)); err != nil {
			return movedCount, err
		}
	}
	if movedCount < count {
		c.position = 0
	}
	return movedCount, nil
}

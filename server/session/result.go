package session

import (
	"context"
	"strconv"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/format"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/server/plancache"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// result is the output of a statement. Any modification has been applied; only a read-only query is executed lazily, so
// that its rows can stream.
type result struct {
	// tag is the command tag. If hasRowCount is set, the number of rows sent is appended to it.
	tag         string
	hasRowCount bool
	// procedure is set for a CALL.
	procedure *catalog.Function

	// The remaining fields are unset for a statement that returns no rows.
	description *RowDescription
	typeEnv     *types.Env
	produce     func(ctx context.Context, emit emitter) error
	// query is the plan that produce executes, or nil if the rows are buffered.
	query *plan.Query
	// execution is the context of query.
	execution *execution
	// binding is the source of query, until restrictSnapshot has run.
	binding *plancache.Binding
	// mayRunAgain is set if produce may be called after it has returned all rows.
	mayRunAgain bool
	// readsAllRows is set before produce is called if all rows will be consumed without suspension.
	readsAllRows bool
	// memory must be closed by the consumer of the rows.
	memory *memory.Budget
	// state is set if it contains the result.
	state *queryState
}

// newCommandResult returns the result of a statement without rows, or err if it is not nil.
func newCommandResult(tag string, err error) (*result, error) {
	if err != nil {
		return nil, err
	}
	return &result{tag: tag}, nil
}

func (r *result) formatTag(rowCount int64) string {
	if !r.hasRowCount {
		return r.tag
	}
	return r.tag + " " + strconv.FormatInt(rowCount, 10)
}

// newTextResult returns a result with one text column for each slice in columns.
func (s *Session) newTextResult(tag string, description *RowDescription, columns ...[]string) *result {
	batch := &vector.Batch{Rows: len(columns[0])}
	for _, values := range columns {
		batch.Columns = append(batch.Columns, &vector.Vector{Encoding: vector.Bytes, Strs: values})
	}
	return &result{tag: tag, description: description, typeEnv: &s.settings.FormatEnv,
		produce: func(_ context.Context, emit emitter) error { return emit(batch) }}
}

// rowSender sends batches to the client, and counts their rows.
type rowSender struct {
	ctx    context.Context
	client Client
	// typeEnv is refreshed from sourceEnv for each batch, because a statement may change settings between rows.
	typeEnv   types.Env
	sourceEnv *types.Env
	encoder   *format.RowEncoder
	rowCount  int64
}

func (s *Session) newRowSender(r *result, binary []bool) *rowSender {
	w := &rowSender{ctx: s.ctx, client: s.client, typeEnv: *r.typeEnv, sourceEnv: r.typeEnv}
	w.typeEnv.Ctx, w.typeEnv.Memory = s.ctx, s.memory // a cursor's rows outlive the statement that declared it
	w.encoder = format.NewRowEncoder(r.description.listColumnTypes(), binary, &w.typeEnv)
	return w
}

func (w *rowSender) sendBatch(batch *vector.Batch) error {
	if err := w.ctx.Err(); err != nil {
		return err
	}
	w.typeEnv.CopySettings(w.sourceEnv)
	w.encoder.LoadBatch(batch)
	w.rowCount += int64(batch.Rows)
	return w.client.SendRows(w.encoder, batch.Rows)
}

// sendResult sends all rows of r, and returns its command tag.
func (s *Session) sendResult(r *result, binary []bool) (string, error) {
	defer r.memory.Close()
	if r.description == nil {
		return r.tag, nil
	}
	r.readsAllRows = true
	if r.query != nil && r.query.Estimates[r.query.Root].Cost > maxEagerCost {
		r.restrictSnapshot() // the query may run long, or wait for a slow client
	}
	w := s.newRowSender(r, binary)
	err := r.produce(s.ctx, w.sendBatch)
	if r.state != nil {
		r.state.buffer.chunks = nil // a portal keeps r, and buffered rows may reference stored strings
	}
	return r.formatTag(w.rowCount), err
}

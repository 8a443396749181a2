package script

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/coppicedb/coppice/sql/types"
)

// result is the result of one statement. If columns is nil, only tag is set.
type result struct {
	columns []column
	// rows hold NULL as the empty string.
	rows [][]string
	tag  string
}

type column struct {
	name      string
	isNumeric bool
}

// executeQuery sends sql as a simple query and calls onResult for each result. It handles protocol messages directly,
// because only the response shows whether sql is a COPY, which reads from in or writes to out.
func (r *Runner) executeQuery(
	ctx context.Context, sql string, in io.Reader, out io.Writer, onResult func(result),
) error {
	if err := r.sendMessage(&pgproto3.Query{String: sql}); err != nil {
		return err
	}
	var current result
	var firstErr error
	copyingOut := false
	for {
		message, err := r.conn.ReceiveMessage(ctx)
		if err != nil {
			return cmp.Or(firstErr, err)
		}
		switch m := message.(type) {
		case *pgproto3.RowDescription:
			for _, field := range m.Fields {
				t, builtin := types.LookupByOID(types.OID(field.DataTypeOID))
				current.columns = append(current.columns,
					column{string(field.Name), builtin && t.Category == types.CategoryNumeric})
			}
		case *pgproto3.DataRow:
			row := make([]string, len(m.Values))
			for i, value := range m.Values {
				row[i] = string(value)
			}
			current.rows = append(current.rows, row)
		case *pgproto3.CommandComplete:
			if current.tag = string(m.CommandTag); !copyingOut {
				onResult(current)
			}
			current, copyingOut = result{}, false
		case *pgproto3.CopyInResponse:
			firstErr = cmp.Or(firstErr, r.sendCopyData(ctx, in))
		case *pgproto3.CopyOutResponse:
			copyingOut = true
		case *pgproto3.CopyData:
			_, err := out.Write(m.Data)
			firstErr = cmp.Or(firstErr, err)
		case *pgproto3.ErrorResponse:
			firstErr = cmp.Or[error](firstErr, pgconn.ErrorResponseToPgError(m))
		case *pgproto3.ReadyForQuery:
			return firstErr
		}
	}
}

func (r *Runner) sendMessage(message pgproto3.FrontendMessage) error {
	r.conn.Frontend().Send(message)
	return r.conn.Frontend().Flush()
}

// sendCopyData reads in until EOF even if the server has rejected a row, so that remaining COPY data is not parsed as
// SQL.
func (r *Runner) sendCopyData(ctx context.Context, in io.Reader) error {
	buffer := make([]byte, 1<<16)
	for {
		n, err := in.Read(buffer)
		if err := r.sendMessage(&pgproto3.CopyData{Data: buffer[:n]}); err != nil {
			return err
		}
		if err = cmp.Or(ctx.Err(), err); errors.Is(err, io.EOF) {
			return r.sendMessage(&pgproto3.CopyDone{})
		} else if err != nil {
			return errors.Join(err, r.sendMessage(&pgproto3.CopyFail{Message: err.Error()}))
		}
	}
}

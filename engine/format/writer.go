package format

import (
	"encoding/binary"

	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Writer encodes batches, whose vectors may have any encoding, as COPY output.
type Writer interface {
	Write(batch *vector.Batch) error
	// Close ends the output.
	Close() error
}

// Send transmits one output message and must not retain it. The text, CSV and binary formats send one row per message,
// as in PostgreSQL; clients rely on this.
type Send func(message []byte) error

// NewWriter returns a Writer for rows of columns. The caller closes budget after closing the Writer.
func NewWriter(o *Options, columns []types.Field, env *types.Env, budget *memory.Budget, send Send) (Writer, error) {
	switch o.Format {
	case Binary:
		return newBinaryWriter(columns, env, send), nil
	case Parquet, Arrow:
		return newColumnarWriter(o.Format, columns, env, budget, send)
	}
	return newLineWriter(o, columns, env, send)
}

// binaryWriter writes the binary format.
type binaryWriter struct {
	rows *RowEncoder
	send Send
	// pending initially holds the file header, which is sent with the first row.
	pending []byte
}

func newBinaryWriter(columns []types.Field, env *types.Env, send Send) *binaryWriter {
	rows := new(RowEncoder)
	for _, column := range columns {
		rows.columns = append(rows.columns, newEncoder(column.Type, true, env))
	}
	const noFlagsOrExtension = 0
	return &binaryWriter{rows, send, binary.BigEndian.AppendUint64([]byte(binarySignature), noFlagsOrExtension)}
}

func (w *binaryWriter) Write(batch *vector.Batch) (err error) {
	defer pgerr.RecoverAbort(&err)
	w.rows.LoadBatch(batch)
	for row := range batch.Rows {
		message := w.rows.AppendFields(w.pending, row)
		w.pending = message[:0]
		if err := w.send(message); err != nil {
			return err
		}
	}
	return nil
}

func (w *binaryWriter) Close() error { return w.send(append(w.pending, binaryTrailer...)) }

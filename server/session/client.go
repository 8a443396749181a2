package session

import (
	"context"
	"io"

	"github.com/coppicedb/coppice/engine/format"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// Client receives a session's output. All methods except Interrupt are called on the session's goroutine.
type Client interface {
	// SendRowDescription sends the columns of the rows that follow.
	SendRowDescription(description *RowDescription)
	// SendRows sends the first rowCount rows of the batch that encoder has loaded.
	SendRows(encoder *format.RowEncoder, rowCount int) error
	// SendCommandComplete sends a statement's command tag, which is empty for an empty query.
	SendCommandComplete(tag string)
	// SendPortalSuspended reports that an execution has reached its row limit.
	SendPortalSuspended()
	// SendReport sends an error or a notice whose position is a byte offset into text.
	SendReport(severity Severity, report *pgerr.Error, text string)
	// SendParameterStatus sends a setting's value.
	SendParameterStatus(name, value string)

	// BeginCopyIn requests COPY data. The reader returns io.EOF at CopyDone. Data that is unread after a failure is
	// discarded.
	BeginCopyIn(binary bool, columnCount int) (io.Reader, error)
	BeginCopyOut(binary bool, columnCount int) error
	// SendCopyData sends one SendCopyData message, which clients expect to contain one row.
	SendCopyData(data []byte) error
	EndCopyOut() error

	// Interrupt aborts current and future blocking I/O on the connection. It may be called from any goroutine.
	Interrupt()
}

// CancellationCause returns the cause if the current message was cancelled, or nil. A Client polls it while it blocks.
func (s *Session) CancellationCause() error { return context.Cause(s.ctx) }

// Severity is the level of a report.
type Severity string

// The severities. Fatal ends the session, and Error the statement.
const (
	Fatal   Severity = "FATAL"
	Error   Severity = "ERROR"
	Warning Severity = "WARNING"
	Notice  Severity = "NOTICE"
)

// RowDescription describes the columns of a result.
type RowDescription struct {
	Columns []plan.Output
	// Binary is true for each column that is sent in binary format. It is nil if all are text.
	Binary []bool
}

// IsBinary reports whether a column is sent in binary format.
func (s *RowDescription) IsBinary(column int) bool { return s.Binary != nil && s.Binary[column] }

func (s *RowDescription) listColumnTypes() []types.T {
	columnTypes := make([]types.T, len(s.Columns))
	for i, column := range s.Columns {
		columnTypes[i] = column.Type
	}
	return columnTypes
}

// newTextRowDescription describes columns of type text with the given names.
func newTextRowDescription(names ...string) *RowDescription {
	description := &RowDescription{Columns: make([]plan.Output, len(names))}
	for i, name := range names {
		description.Columns[i] = plan.Output{Name: name, Type: types.Text}
	}
	return description
}

package pgwire

import (
	"encoding/binary"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/coppicedb/coppice/engine/format"
	"github.com/coppicedb/coppice/server/session"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// maxRowSize is the largest row that clients accept.
const maxRowSize = 1<<30 - 1

// SendRowDescription implements session.Client.
func (c *conn) SendRowDescription(shape *session.RowDescription) {
	if shape == nil {
		c.sendMessage(&pgproto3.NoData{})
		return
	}
	start := c.beginMessage('T')
	out := binary.BigEndian.AppendUint16(c.writeBuffer, uint16(len(shape.Columns)))
	for i, column := range shape.Columns {
		out = append(append(out, column.Name...), 0)
		out = binary.BigEndian.AppendUint32(out, uint32(column.Relation))
		out = binary.BigEndian.AppendUint16(out, uint16(column.Number))
		out = binary.BigEndian.AppendUint32(out, uint32(column.Type.WireOID()))
		out = binary.BigEndian.AppendUint16(out, uint16(column.Type.Size))
		out = binary.BigEndian.AppendUint32(out, uint32(column.Type.Mod))
		out = binary.BigEndian.AppendUint16(out, uint16(types.BoolToInt(shape.IsBinary(i))))
	}
	c.writeBuffer = out
	c.endMessage(start)
}

// SendRows implements session.Client.
func (c *conn) SendRows(encoder *format.RowEncoder, rowCount int) (err error) {
	defer pgerr.RecoverAbort(&err)
	for row := range rowCount {
		// c.writeBuffer is assigned only complete messages, in case the encoder aborts.
		start := len(c.writeBuffer)
		c.writeBuffer = encoder.AppendFields(append(c.writeBuffer, 'D', 0, 0, 0, 0), row)
		if err := c.endDataMessage(start); err != nil {
			return err
		}
	}
	return nil
}

// endDataMessage completes the DataRow or SendCopyData message at offset start, and flushes the buffer if it is full.
func (c *conn) endDataMessage(start int) error {
	c.endMessage(start + 1)
	if len(c.writeBuffer) < flushThreshold {
		return nil
	}
	return c.flushDataMessage(start)
}

// flushDataMessage flushes the buffer. A large message at offset start is charged to the memory budget during the
// write, and is discarded if it exceeds maxRowSize or the budget.
func (c *conn) flushDataMessage(start int) error {
	if size := len(c.writeBuffer) - start; size > maxRetainedBufferSize {
		var err error
		if size > maxRowSize {
			err = pgerr.New(pgerr.ProgramLimitExceeded, "row of %d bytes exceeds the limit of %d bytes",
				size, maxRowSize)
		} else {
			err = c.memory.Reserve(int64(size))
		}
		if err != nil {
			c.writeBuffer = c.writeBuffer[:start]
			return err
		}
		defer c.memory.Release(int64(size))
	}
	return c.flushOutput()
}

// SendCommandComplete implements session.Client.
func (c *conn) SendCommandComplete(tag string) {
	if tag == "" {
		c.sendMessage(&pgproto3.EmptyQueryResponse{})
		return
	}
	start := c.beginMessage('C')
	c.writeBuffer = append(append(c.writeBuffer, tag...), 0)
	c.endMessage(start)
}

// SendPortalSuspended implements session.Client.
func (c *conn) SendPortalSuspended() { c.sendMessage(&pgproto3.PortalSuspended{}) }

// SendParameterStatus implements session.Client.
func (c *conn) SendParameterStatus(name, value string) {
	c.sendMessage(&pgproto3.ParameterStatus{Name: name, Value: value})
}

// SendReport implements session.Client.
func (c *conn) SendReport(severity session.Severity, e *pgerr.Error, text string) {
	response := pgproto3.ErrorResponse{
		Severity: string(severity), SeverityUnlocalized: string(severity), Code: string(e.Code),
		Message: sanitizeText(e.Message), Detail: sanitizeText(e.DetailText), Hint: sanitizeText(e.HintText),
		Where:      sanitizeText(e.Where),
		SchemaName: e.Schema, TableName: e.Table, ColumnName: e.Column, ConstraintName: e.Constraint,
		Routine: e.Routine,
	}
	if response.Message == "" { // the field is required, but pgproto3 omits an empty one
		response.UnknownFields = map[byte]string{'M': ""}
	}
	if e.Position >= 0 && e.Position <= len(text) && text != "" {
		response.Position = int32(utf8.RuneCountInString(text[:e.Position])) + 1
	}
	if severity == session.Error || severity == session.Fatal {
		c.sendMessage(&response)
	} else if c.fatalErr == nil {
		c.sendMessage((*pgproto3.NoticeResponse)(&response))
		_ = c.flushOutput() // an error is recorded in c.fatalErr
	}
}

// sanitizeText replaces invalid UTF-8 and NUL bytes in text, which would corrupt a message's encoding or framing.
func sanitizeText(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

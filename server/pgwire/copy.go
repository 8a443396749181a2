package pgwire

import (
	"io"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/coppicedb/coppice/sql/types"
)

func buildCopyFormatCodes(binary bool, columnCount int) (overall byte, perColumn []uint16) {
	overall, perColumn = byte(types.BoolToInt(binary)), make([]uint16, columnCount)
	for i := range perColumn {
		perColumn[i] = uint16(overall)
	}
	return overall, perColumn
}

// BeginCopyIn implements session.Client.
func (c *conn) BeginCopyIn(binary bool, columnCount int) (io.Reader, error) {
	overall, perColumn := buildCopyFormatCodes(binary, columnCount)
	c.sendMessage(&pgproto3.CopyInResponse{OverallFormat: overall, ColumnFormatCodes: perColumn})
	c.copyIn = &copyReader{conn: c}
	return c.copyIn, c.flushOutput()
}

// BeginCopyOut implements session.Client.
func (c *conn) BeginCopyOut(binary bool, columnCount int) error {
	overall, perColumn := buildCopyFormatCodes(binary, columnCount)
	c.sendMessage(&pgproto3.CopyOutResponse{OverallFormat: overall, ColumnFormatCodes: perColumn})
	return c.fatalErr
}

// SendCopyData implements session.Client.
func (c *conn) SendCopyData(data []byte) error {
	start := len(c.writeBuffer)
	c.beginMessage(msgCopyData)
	c.writeBuffer = append(c.writeBuffer, data...)
	return c.endDataMessage(start)
}

// EndCopyOut implements session.Client.
func (c *conn) EndCopyOut() error {
	c.sendMessage(&pgproto3.CopyDone{})
	return c.fatalErr
}

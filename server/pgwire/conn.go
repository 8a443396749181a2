// Package pgwire implements PostgreSQL's wire protocol, version 3.0: start-up, TLS, SCRAM, the simple and extended
// query flows and COPY. It encodes and decodes messages; package session executes statements.
//
// One goroutine serves each connection. Output accumulates in one buffer, which is flushed when the client awaits a
// response, when it is full or after a notice, so a slow client blocks only its query (backpressure) and the buffer
// stays bounded. Start with [Service.Serve] in startup.go.
package pgwire

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/coppicedb/coppice/server/session"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/pgerr"
)

const (
	// MaxMessageSize is the maximum size of a message from an authenticated client.
	MaxMessageSize = 256 << 20
	// maxLoginMessageSize is the maximum size of a message before authentication completes.
	maxLoginMessageSize = 10_000

	readBufferSize = 16 << 10
	flushThreshold = 64 << 10
	// maxRetainedBufferSize is the maximum size of a buffer that is reused across messages.
	maxRetainedBufferSize = 4 * flushThreshold
	// closeWriteTimeout is the write timeout for the final error message of a connection.
	closeWriteTimeout = time.Second
)

// conn is one client's connection.
type conn struct {
	// socket is the accepted connection. stream is the result of wrapSocket, or the TLS connection that wraps that.
	socket, stream net.Conn
	reader         *bufio.Reader
	bodyBuffer     []byte
	writeBuffer    []byte
	// fatalErr is the first error after which protocol synchronization is lost.
	fatalErr error
	// memory is charged for messages larger than maxRetainedBufferSize.
	memory *memory.Budget
	// channelBinding is the tls-server-end-point data, if the stream is encrypted.
	channelBinding []byte

	session *session.Session
	// copyIn is the reader of the COPY FROM STDIN in the message being handled, if there is one.
	copyIn *copyReader
	// skipUntilSync is set from an error in the extended query flow until the next Sync message.
	skipUntilSync bool
}

func newConn(socket net.Conn, budget *memory.Budget) *conn {
	stream := wrapSocket(socket)
	return &conn{socket: socket, stream: stream, reader: bufio.NewReaderSize(stream, readBufferSize), memory: budget}
}

func newProtocolViolation(format string, args ...any) *pgerr.Error {
	return pgerr.New(pgerr.ProtocolViolation, format, args...)
}

// setFatalError records err as the connection's fatal error unless one is already set, and returns the recorded error.
func (c *conn) setFatalError(err error) error {
	if c.fatalErr == nil {
		c.fatalErr = err
	}
	return c.fatalErr
}

// receiveMessage reads one message of at most limit bytes. body is valid until the next call.
func (c *conn) receiveMessage(limit int) (kind byte, body []byte, err error) {
	c.memory.Close()
	if kind, err = c.reader.ReadByte(); err != nil {
		return 0, nil, c.setFatalError(err)
	}
	body, err = c.receiveBody(limit)
	return kind, body, err
}

// receiveBody reads a length prefix and the message body. Its only non-fatal error is exceeding the memory limit.
func (c *conn) receiveBody(limit int) ([]byte, error) {
	header, err := c.reader.Peek(4)
	if err != nil {
		return nil, c.setFatalError(err)
	}
	size := int(int32(binary.BigEndian.Uint32(header))) - 4
	_, _ = c.reader.Discard(4) // cannot fail after Peek
	switch {
	case size < 0:
		return nil, c.setFatalError(newProtocolViolation("invalid message length"))
	case size > limit:
		return nil, c.setFatalError(pgerr.New(pgerr.ProgramLimitExceeded,
			"message of %d bytes exceeds the limit of %d bytes", size, limit))
	case size > maxRetainedBufferSize:
		return c.receiveLargeBody(size)
	}
	c.bodyBuffer = slices.Grow(c.bodyBuffer[:0], size)[:size]
	return c.readBody(c.bodyBuffer)
}

func (c *conn) receiveLargeBody(size int) ([]byte, error) {
	if reserveErr := c.memory.Reserve(int64(size)); reserveErr != nil {
		if _, err := c.reader.Discard(size); err != nil {
			return nil, c.setFatalError(err)
		}
		return nil, reserveErr
	}
	return c.readBody(make([]byte, size))
}

func (c *conn) readBody(body []byte) ([]byte, error) {
	if _, err := io.ReadFull(c.reader, body); err != nil {
		return nil, c.setFatalError(err)
	}
	return body, nil
}

// newMalformedMessageError wraps a decoding error. A successfully decoded message may alias its body.
func newMalformedMessageError(cause error) error {
	return newProtocolViolation("invalid message format").WithDetail("%v", cause)
}

// sendMessage appends message to the write buffer.
func (c *conn) sendMessage(message pgproto3.BackendMessage) {
	out, err := message.Encode(c.writeBuffer)
	if err != nil {
		c.fatalErr = pgerr.New(pgerr.ProgramLimitExceeded, "cannot send a message: %v", err)
		return
	}
	c.writeBuffer = out
}

// beginMessage appends a message header and returns the offset of its length field, for endMessage. The caller appends
// the body to c.writeBuffer.
func (c *conn) beginMessage(kind byte) int {
	c.writeBuffer = append(c.writeBuffer, kind, 0, 0, 0, 0)
	return len(c.writeBuffer) - 4
}

func (c *conn) endMessage(lengthOffset int) {
	binary.BigEndian.PutUint32(c.writeBuffer[lengthOffset:], uint32(len(c.writeBuffer)-lengthOffset))
}

func (c *conn) flushIfFull() error {
	if len(c.writeBuffer) < flushThreshold {
		return nil
	}
	return c.flushOutput()
}

func (c *conn) flushOutput() error {
	if len(c.writeBuffer) > 0 && c.fatalErr == nil {
		if _, err := c.stream.Write(c.writeBuffer); err != nil {
			c.fatalErr = err
			c.writeBuffer = nil
			_ = c.socket.Close() // after a partial write, no further message can be framed
		}
	}
	if c.fatalErr != nil {
		return c.fatalErr
	}
	c.writeBuffer = c.writeBuffer[:0]
	if cap(c.writeBuffer) > maxRetainedBufferSize {
		c.writeBuffer = nil
	}
	return nil
}

// Interrupt implements session.Client.
func (c *conn) Interrupt() {
	// Setting a deadline fails only on a closed socket, which needs no interrupt.
	_ = c.socket.SetReadDeadline(time.Now())
	_ = c.socket.SetWriteDeadline(time.Now().Add(closeWriteTimeout))
}

// close sends reason, if not nil, as a FATAL error on a best-effort basis, and closes the connection.
func (c *conn) close(reason *pgerr.Error) {
	c.Interrupt()
	if reason != nil {
		c.SendReport(session.Fatal, reason, "")
		_, _ = c.stream.Write(c.writeBuffer)
	}
	_ = c.stream.Close()
	c.memory.Close()
}

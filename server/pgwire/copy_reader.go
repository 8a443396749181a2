package pgwire

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/coppicedb/coppice/engine/format"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// copyReader concatenates the client's SendCopyData messages into one stream. A read can time out at any byte without
// losing the message boundaries, so a COPY can fail while its client is idle.
type copyReader struct {
	conn *conn
	// remainingBytes is the number of unread bytes in the current SendCopyData message.
	remainingBytes int
	// deadline is the socket's read deadline.
	deadline time.Time
	err      error
}

// Read blocks until data arrives or the statement is cancelled.
func (r *copyReader) Read(p []byte) (int, error) {
	for {
		n, err := r.ReadBefore(p, time.Now().Add(format.PollInterval))
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
	}
}

// ReadBefore implements format.DeadlineReader.
func (r *copyReader) ReadBefore(p []byte, deadline time.Time) (n int, err error) {
	if r.err != nil {
		return 0, r.err
	}
	r.setDeadline(deadline)
	for r.remainingBytes == 0 && err == nil {
		err = r.readHeader()
	}
	if err == nil {
		n, err = r.conn.reader.Read(p[:min(len(p), r.remainingBytes)])
		r.remainingBytes -= n
		err = r.translateError(err)
	}
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		r.err = err
	}
	return n, err
}

func (r *copyReader) setDeadline(deadline time.Time) {
	if deadline.Equal(r.deadline) {
		return
	}
	r.deadline = deadline
	_ = r.conn.socket.SetReadDeadline(deadline) // fails only on a closed socket, as the next read will
	if r.conn.session.TerminationReason() != nil {
		r.conn.Interrupt() // the new deadline may have overwritten the one set by the termination
	}
}

// translateError maps a socket error to a COPY error. It never returns io.EOF, which would signal the end of the data.
func (r *copyReader) translateError(err error) error {
	switch {
	case err == nil:
		return nil
	case !errors.Is(err, os.ErrDeadlineExceeded):
		_ = r.conn.setFatalError(err)
		return pgerr.New(pgerr.ConnectionFailure, "connection lost during COPY from stdin")
	}
	if cause := r.conn.session.CancellationCause(); cause != nil {
		return cause
	}
	return err
}

// readHeader consumes the header of a SendCopyData message, or handles a complete message of another type.
func (r *copyReader) readHeader() error {
	const headerSize, lengthSize = 5, 4
	header, err := r.conn.reader.Peek(headerSize)
	if err != nil {
		return r.translateError(err)
	}
	size := int(int32(binary.BigEndian.Uint32(header[1:]))) - lengthSize
	if header[0] != msgCopyData || size < 0 || size > MaxMessageSize {
		return r.readControlMessage()
	}
	r.remainingBytes = size
	_, err = r.conn.reader.Discard(headerSize)
	return err
}

func (r *copyReader) readControlMessage() error {
	deadline := r.deadline
	r.setDeadline(time.Time{})
	defer r.setDeadline(deadline)
	kind, body, err := r.conn.receiveMessage(MaxMessageSize)
	switch {
	case r.conn.fatalErr != nil:
		return r.translateError(io.ErrUnexpectedEOF)
	case err != nil:
		return err
	}
	switch kind {
	case msgCopyDone:
		return io.EOF
	case msgFlush, msgSync:
		return nil // ignored: a client may send these before it receives CopyInResponse
	case msgCopyFail:
		var copyFail pgproto3.CopyFail
		if err := copyFail.Decode(body); err != nil {
			return newMalformedMessageError(err)
		}
		return pgerr.New(pgerr.QueryCanceled, "COPY from stdin failed: %s", copyFail.Message)
	}
	return r.conn.setFatalError(newProtocolViolation("unexpected message type 0x%02X during COPY from stdin", kind))
}

// finishCopyIn clears the read deadline of the last COPY FROM STDIN, and discards the remainder of a partially read
// message.
func (c *conn) finishCopyIn() {
	r := c.copyIn
	if r == nil {
		return
	}
	c.copyIn = nil
	r.setDeadline(time.Time{})
	if _, err := c.reader.Discard(r.remainingBytes); err != nil {
		_ = c.setFatalError(err)
	}
}

package pgwire

import (
	"cmp"
	"io"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/coppicedb/coppice/server/session"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// Frontend message types.
const (
	msgBind         = 'B'
	msgClose        = 'C'
	msgDescribe     = 'D'
	msgExecute      = 'E'
	msgFunctionCall = 'F'
	msgFlush        = 'H'
	msgParse        = 'P'
	msgQuery        = 'Q'
	msgSync         = 'S'
	msgTerminate    = 'X'
	msgCopyDone     = 'c'
	msgCopyData     = 'd'
	msgCopyFail     = 'f'
	msgPassword     = 'p'
)

// serveMessages handles messages until the client disconnects, a fatal error occurs or the session is terminated.
func (c *conn) serveMessages() error {
	for {
		c.finishCopyIn()
		kind, body, err := c.receiveMessage(MaxMessageSize)
		switch {
		case c.fatalErr != nil:
			return c.fatalErr
		case kind == msgTerminate || c.session.TerminationReason() != nil:
			return io.EOF
		case c.skipUntilSync && kind != msgSync:
			continue
		case err == nil:
			err = c.session.HandleMessage(func() error { return c.dispatchMessage(kind, body) })
		}
		if c.fatalErr != nil || err != nil && c.session.TerminationReason() != nil {
			return cmp.Or(c.fatalErr, err)
		}
		if err := c.finishMessage(kind, err); err != nil {
			return err
		}
	}
}

// finishMessage reports handlerErr, if any, and sends ReadyForQuery after a Query, Sync or FunctionCall message.
func (c *conn) finishMessage(kind byte, handlerErr error) error {
	if handlerErr != nil {
		c.session.ReportFailure(handlerErr)
	}
	if kind == msgQuery || kind == msgSync || kind == msgFunctionCall {
		c.skipUntilSync = false
		return c.sendReadyForQuery()
	}
	c.skipUntilSync = handlerErr != nil
	if c.skipUntilSync {
		return c.flushOutput() // the client may be waiting on a Flush that is about to be skipped
	}
	return c.flushIfFull()
}

func (c *conn) sendReadyForQuery() error {
	status := c.session.EnterIdleState() // may send messages, so it precedes beginMessage
	start := c.beginMessage('Z')
	c.writeBuffer = append(c.writeBuffer, byte(status))
	c.endMessage(start)
	return c.flushOutput()
}

func (c *conn) dispatchMessage(kind byte, body []byte) (err error) {
	defer pgerr.RecoverAbort(&err)
	switch kind {
	case msgQuery:
		return c.handleQuery(body)
	case msgParse:
		return c.handleParse(body)
	case msgBind:
		return c.handleBind(body)
	case msgDescribe:
		return c.handleDescribe(body)
	case msgExecute:
		return c.handleExecute(body)
	case msgClose:
		return c.handleClose(body)
	case msgSync:
		return c.session.CommitImplicitTransaction()
	case msgFlush:
		return c.flushOutput()
	case msgFunctionCall:
		return pgerr.NewUnsupported("the function call protocol")
	case msgCopyData, msgCopyDone, msgCopyFail:
		return nil // remaining messages of a failed COPY
	}
	return c.setFatalError(newProtocolViolation("invalid frontend message type %d", kind))
}

func (c *conn) handleQuery(body []byte) error {
	var query pgproto3.Query
	if err := query.Decode(body); err != nil {
		return newMalformedMessageError(err)
	}
	return c.session.ExecuteSimpleQuery(query.String)
}

func (c *conn) handleParse(body []byte) error {
	var parse pgproto3.Parse
	if err := parse.Decode(body); err != nil {
		return newMalformedMessageError(err)
	}
	oids := make([]types.OID, len(parse.ParameterOIDs))
	for i, oid := range parse.ParameterOIDs {
		oids[i] = types.OID(oid)
	}
	if err := c.session.CreatePreparedStatement(parse.Name, parse.Query, oids); err != nil {
		return err
	}
	c.sendMessage(&pgproto3.ParseComplete{})
	return nil
}

func (c *conn) handleBind(body []byte) error {
	var bind pgproto3.Bind
	if err := bind.Decode(body); err != nil {
		return newMalformedMessageError(err)
	}
	err := c.session.BindPortal(bind.DestinationPortal, bind.PreparedStatement, session.Arguments{
		Values: bind.Parameters, Formats: bind.ParameterFormatCodes, ResultFormats: bind.ResultFormatCodes,
	})
	if err != nil {
		return err
	}
	c.sendMessage(&pgproto3.BindComplete{})
	return nil
}

func (c *conn) handleDescribe(body []byte) error {
	var describe pgproto3.Describe
	if err := describe.Decode(body); err != nil {
		return newMalformedMessageError(err)
	}
	var shape *session.RowDescription
	var err error
	switch describe.ObjectType {
	case 'S':
		var params []types.T
		if params, shape, err = c.session.DescribeStatement(describe.Name); err == nil {
			c.sendParameterDescription(params)
		}
	case 'P':
		shape, err = c.session.DescribePortal(describe.Name)
	default:
		err = newProtocolViolation("invalid DESCRIBE message subtype %d", describe.ObjectType)
	}
	if err != nil {
		return err
	}
	c.SendRowDescription(shape)
	return nil
}

func (c *conn) sendParameterDescription(params []types.T) {
	oids := make([]uint32, len(params))
	for i, t := range params {
		oids[i] = uint32(t.WireOID())
	}
	c.sendMessage(&pgproto3.ParameterDescription{ParameterOIDs: oids})
}

func (c *conn) handleExecute(body []byte) error {
	var execute pgproto3.Execute
	if err := execute.Decode(body); err != nil {
		return newMalformedMessageError(err)
	}
	return c.session.ExecutePortal(execute.Portal, max(int64(int32(execute.MaxRows)), 0))
}

func (c *conn) handleClose(body []byte) error {
	var request pgproto3.Close
	if err := request.Decode(body); err != nil {
		return newMalformedMessageError(err)
	}
	switch request.ObjectType {
	case 'S':
		c.session.CloseStatement(request.Name)
	case 'P':
		c.session.ClosePortal(request.Name)
	default:
		return newProtocolViolation("invalid CLOSE message subtype %d", request.ObjectType)
	}
	c.sendMessage(&pgproto3.CloseComplete{})
	return nil
}

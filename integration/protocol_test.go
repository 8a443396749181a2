package integration

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server/pgwire"
)

// wireClient is a low-level protocol client that sends only the messages that a test specifies.
type wireClient struct {
	t      *testing.T
	socket net.Conn
	*pgproto3.Frontend
}

func dialWireClient(t *testing.T, s *harness.Server) *wireClient {
	t.Helper()
	socket, err := net.Dial("tcp", s.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	if err := socket.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	return &wireClient{t, socket, pgproto3.NewFrontend(socket, socket)}
}

func connectWireClient(t *testing.T, s *harness.Server) *wireClient {
	t.Helper()
	w := dialWireClient(t, s)
	w.sendMessages(&pgproto3.StartupMessage{
		ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "postgres"},
	})
	for w.receiveSummary() != "ready I" {
		continue
	}
	return w
}

func (w *wireClient) sendMessages(messages ...pgproto3.FrontendMessage) {
	w.t.Helper()
	for _, message := range messages {
		w.Send(message)
	}
	if err := w.Flush(); err != nil {
		w.t.Fatal(err)
	}
}

func (w *wireClient) writeBytes(raw []byte) {
	w.t.Helper()
	if _, err := w.socket.Write(raw); err != nil {
		w.t.Fatal(err)
	}
}

// receiveSummary receives the next backend message and returns a one-line summary.
func (w *wireClient) receiveSummary() string {
	w.t.Helper()
	message, err := w.Receive()
	if err != nil {
		w.t.Fatal(err)
	}
	switch m := message.(type) {
	case *pgproto3.ReadyForQuery:
		return "ready " + string(m.TxStatus)
	case *pgproto3.CommandComplete:
		return string(m.CommandTag)
	case *pgproto3.ErrorResponse:
		return m.Severity + " " + m.Code
	case *pgproto3.NoticeResponse:
		return m.Severity + " " + m.Code
	case *pgproto3.DataRow:
		return fmt.Sprintf("%q", m.Values)
	case *pgproto3.ParameterStatus:
		return m.Name + "=" + m.Value
	case *pgproto3.ParameterDescription:
		return fmt.Sprint("parameters ", m.ParameterOIDs)
	case *pgproto3.NegotiateProtocolVersion:
		return fmt.Sprint("negotiate ", m.UnrecognizedOptions)
	case *pgproto3.RowDescription:
		text := "columns"
		for _, f := range m.Fields {
			text += fmt.Sprintf(" %s:%d:%d", f.Name, f.DataTypeOID, f.Format)
		}
		return text
	}
	return reflect.TypeOf(message).Elem().Name()
}

// expectMessages asserts that the next messages match expected, a list of summaries separated by " | ".
func (w *wireClient) expectMessages(expected string) {
	w.t.Helper()
	for i, part := range strings.Split(expected, " | ") {
		if got := w.receiveSummary(); got != part {
			w.t.Fatalf("message %d of %q is %q", i+1, expected, got)
		}
	}
}

func (w *wireClient) expectQueryMessages(sql, expected string) {
	w.t.Helper()
	w.sendMessages(&pgproto3.Query{String: sql})
	w.expectMessages(expected)
}

func (w *wireClient) expectDisconnect() {
	w.t.Helper()
	if message, err := w.Receive(); err == nil {
		w.t.Fatalf("got message %T, expected a closed connection", message)
	}
}

// buildUnnamedStatement returns Parse, Bind and Execute for sql with the unnamed statement and portal, as drivers send
// in a pipeline.
func buildUnnamedStatement(sql string) []pgproto3.FrontendMessage {
	return []pgproto3.FrontendMessage{&pgproto3.Parse{Query: sql}, &pgproto3.Bind{}, &pgproto3.Execute{}}
}

func TestSimpleQueryIsOneTransaction(t *testing.T) {
	w := connectWireClient(t, harness.StartServer(t))
	w.expectQueryMessages("-- nothing\n;", "EmptyQueryResponse | ready I")
	w.expectQueryMessages("CREATE TABLE t (a int)", "CREATE TABLE | ready I")
	w.expectQueryMessages("INSERT INTO t VALUES (1); INSERT INTO nowhere VALUES (1)",
		"INSERT 0 1 | ERROR 42P01 | ready I")
	w.expectQueryMessages("INSERT INTO t VALUES (2); selec", "ERROR 42601 | ready I")
	w.expectQueryMessages("INSERT INTO t VALUES (3); COMMIT; INSERT INTO t VALUES (4); DROP TABLE nowhere",
		"INSERT 0 1 | WARNING 25P01 | COMMIT | INSERT 0 1 | ERROR 42P01 | ready I")
	w.expectQueryMessages("INSERT INTO t VALUES (5); BEGIN", "INSERT 0 1 | BEGIN | ready T")
	w.expectQueryMessages("selec", "ERROR 42601 | ready E")
	w.expectQueryMessages("COMMIT", "ROLLBACK | ready I")
	w.expectQueryMessages("SELECT a FROM t", `columns a:23:0 | ["3"] | SELECT 1 | ready I`)
	w.expectQueryMessages("SELECT FROM t", `columns | [] | SELECT 1 | ready I`)
	w.expectQueryMessages("SET client_min_messages = error; COMMIT", "SET | COMMIT | ready I")
	w.expectQueryMessages("SELECT 1 AS a; CREATE DATABASE d",
		`columns a:23:0 | ["1"] | SELECT 1 | ERROR 25001 | ready I`)
}

func TestErrorRollsBackPipelineSinceSync(t *testing.T) {
	w := connectWireClient(t, harness.StartServer(t))
	w.expectQueryMessages("CREATE TABLE t (a int PRIMARY KEY)", "CREATE TABLE | ready I")
	w.sendMessages(append(buildUnnamedStatement("INSERT INTO t VALUES (1)"), &pgproto3.Sync{})...)
	for _, value := range []string{"2", "1", "3"} {
		w.sendMessages(buildUnnamedStatement("INSERT INTO t VALUES (" + value + ")")...)
	}
	w.sendMessages(&pgproto3.Flush{})
	w.expectMessages("ParseComplete | BindComplete | INSERT 0 1 | ready I")
	w.expectMessages("ParseComplete | BindComplete | INSERT 0 1 | ParseComplete | BindComplete | ERROR 23505")
	w.sendMessages(&pgproto3.Sync{})
	w.expectMessages("ready I")
	w.expectQueryMessages("SELECT a FROM t", `columns a:23:0 | ["1"] | SELECT 1 | ready I`)
}

func TestParametersAndFormats(t *testing.T) {
	w := connectWireClient(t, harness.StartServer(t))
	w.sendMessages(&pgproto3.Parse{
		Name: "s", Query: "SELECT $1 + 1 AS n, $2 || 'x' AS s, $3 IS NULL AS b", ParameterOIDs: []uint32{21, 0, 1082},
	},
		&pgproto3.Describe{ObjectType: 'S', Name: "s"},
		&pgproto3.Bind{
			PreparedStatement: "s", ParameterFormatCodes: []int16{1, 0, 0}, Parameters: [][]byte{{0, 64}, {}, nil},
			ResultFormatCodes: []int16{1, 0, 1},
		},
		&pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{}, &pgproto3.Execute{}, &pgproto3.Sync{})
	w.expectMessages(`ParseComplete | parameters [21 25 1082] | columns n:23:0 s:25:0 b:16:0 | BindComplete | columns n:23:1 s:25:0 b:16:1 | ` +
		`["\x00\x00\x00A" "x" "\x01"] | SELECT 1 | SELECT 0 | ready I`)

	buildParameters := func(first, second string) [][]byte { return [][]byte{[]byte(first), []byte(second), nil} }
	for _, c := range []struct {
		message pgproto3.FrontendMessage
		state   string
	}{
		{&pgproto3.Bind{PreparedStatement: "s"}, "08P01"},
		{&pgproto3.Bind{PreparedStatement: "s", Parameters: buildParameters("one", "")}, "22P02"},
		{&pgproto3.Bind{PreparedStatement: "s", Parameters: buildParameters("1", "\xff")}, "22021"},
		{&pgproto3.Bind{PreparedStatement: "s", Parameters: buildParameters("1", "a\x00")}, "22021"},
		{&pgproto3.Bind{PreparedStatement: "s", Parameters: buildParameters("123", ""),
			ParameterFormatCodes: []int16{1}}, "22P03"},
		{&pgproto3.Bind{PreparedStatement: "s", Parameters: buildParameters("1", ""),
			ParameterFormatCodes: []int16{2}}, "22023"},
		{&pgproto3.Bind{PreparedStatement: "s", Parameters: buildParameters("1", ""),
			ResultFormatCodes: []int16{0, 0}}, "08P01"},
		{&pgproto3.Bind{PreparedStatement: "none"}, "26000"},
		{&pgproto3.Execute{Portal: "none"}, "34000"},
		{&pgproto3.Parse{Name: "s", Query: "SELECT 1"}, "42P05"},
		{&pgproto3.Parse{Query: "SELECT 1; SELECT 2"}, "42601"},
		{&pgproto3.Parse{Query: "SELECT $2::int"}, "42P18"},
	} {
		w.sendMessages(c.message, &pgproto3.Sync{})
		w.expectMessages("ERROR " + c.state + " | ready I")
	}
}

func TestSuspendedPortals(t *testing.T) {
	s := harness.StartServer(t)
	w := connectWireClient(t, s)
	w.expectQueryMessages("CREATE TABLE t (a int); BEGIN", "CREATE TABLE | BEGIN | ready T")
	usedBefore := s.MemoryUsed()
	w.sendMessages(&pgproto3.Parse{Query: "SELECT g FROM generate_series(1, 1000000000000) g"},
		&pgproto3.Bind{DestinationPortal: "endless"},
		&pgproto3.Execute{Portal: "endless", MaxRows: 2}, &pgproto3.Sync{})
	w.expectMessages(`ParseComplete | BindComplete | ["1"] | ["2"] | PortalSuspended | ready T`)
	w.expectQueryMessages("FETCH endless", `columns g:20:0 | ["3"] | FETCH 1 | ready T`)
	w.sendMessages(&pgproto3.Execute{Portal: "endless", MaxRows: 1}, &pgproto3.Close{ObjectType: 'P', Name: "endless"},
		&pgproto3.Sync{})
	w.expectMessages(`["4"] | PortalSuspended | CloseComplete | ready T`)
	if usedAfter := s.MemoryUsed(); usedAfter != usedBefore {
		t.Errorf("a closed portal retains %d bytes", usedAfter-usedBefore)
	}

	// A data-modifying statement runs to completion regardless of Execute's MaxRows.
	w.sendMessages(&pgproto3.Parse{Query: "INSERT INTO t VALUES (1), (2), (3) RETURNING a"},
		&pgproto3.Bind{DestinationPortal: "p"},
		&pgproto3.Execute{Portal: "p", MaxRows: 1}, &pgproto3.Sync{})
	w.expectMessages(`ParseComplete | BindComplete | ["1"] | PortalSuspended | ready T`)
	w.expectQueryMessages("COMMIT; SELECT count(*) FROM t", `COMMIT | columns count:20:0 | ["3"] | SELECT 1 | ready I`)
	w.sendMessages(&pgproto3.Execute{Portal: "p"}, &pgproto3.Sync{})
	w.expectMessages("ERROR 34000 | ready I")
}

func TestChangedSettingsAreReported(t *testing.T) {
	w := connectWireClient(t, harness.StartServer(t))
	w.expectQueryMessages("BEGIN; SET application_name = 'inside'", "BEGIN | SET | application_name=inside | ready T")
	w.expectQueryMessages("ROLLBACK", "ROLLBACK | application_name= | ready I")
	w.expectQueryMessages("SET DateStyle = 'iso'", "SET | ready I")
}

func TestErrorPositionCountsCharacters(t *testing.T) {
	const sql = "SELECT 'äöü'; SELECT nothing"
	if e := harness.StartServer(t).Connect(t).ExpectError(sql, "42703"); e.Position != 22 {
		t.Errorf("got position %d, expected 22", e.Position)
	}
}

func TestColumnOrigins(t *testing.T) {
	c := harness.StartServer(t).Connect(t)
	c.RunQuery("CREATE TABLE t (a int, b varchar(7))")
	description, err := c.PgConn().Prepare(t.Context(), "", "SELECT b, a + 1 FROM t", nil)
	if err != nil {
		t.Fatal(err)
	}
	stored, computed := description.Fields[0], description.Fields[1]
	if fmt.Sprint(stored.TableOID) != c.RunQuery("SELECT 't'::regclass::oid") || stored.TableAttributeNumber != 2 ||
		stored.TypeModifier != 7+4 {
		t.Errorf("stored column: %+v", stored)
	}
	if computed.TableOID != 0 || computed.TypeModifier != -1 || computed.DataTypeSize != 4 {
		t.Errorf("computed column: %+v", computed)
	}
}

func TestStartupPackets(t *testing.T) {
	s := harness.StartServer(t)
	buildPacket := func(version uint32, body string) []byte {
		return append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(8+len(body))), version),
			body...)
	}
	const v3, user = 3 << 16, "user\x00postgres\x00"
	for name, c := range map[string]struct {
		packet   []byte
		expected string
	}{
		"newer minor": {buildPacket(v3+99, user+"_pq_.future\x00on\x00\x00"),
			"negotiate [_pq_.future] | AuthenticationOk"},
		"older major":      {buildPacket(2<<16, user+"\x00"), "FATAL 0A000"},
		"no user":          {buildPacket(v3, "database\x00postgres\x00\x00"), "FATAL 28000"},
		"unknown user":     {buildPacket(v3, "user\x00nobody\x00\x00"), "AuthenticationOk | FATAL 28000"},
		"unknown database": {buildPacket(v3, user+"database\x00none\x00\x00"), "AuthenticationOk | FATAL 3D000"},
		"closed database":  {buildPacket(v3, user+"database\x00template0\x00\x00"), "AuthenticationOk | FATAL 55000"},
		"unknown setting":  {buildPacket(v3, user+"options\x00-c nothing=1\x00\x00"), "AuthenticationOk | FATAL 42704"},
		"other encoding": {buildPacket(v3, user+"client_encoding\x00LATIN1\x00\x00"),
			"AuthenticationOk | FATAL 0A000"},
		"truncated": {buildPacket(v3, "user\x00post"), "FATAL 08P01"},
		"oversized": {[]byte("GET / HTTP/1.1\r\n\r\n"), "FATAL 54000"},
	} {
		t.Run(name, func(t *testing.T) {
			w := dialWireClient(t, s)
			w.writeBytes(c.packet)
			w.expectMessages(c.expected)
		})
	}
	c := s.Connect(t, `options=-c%20search_path%3Da,%5C%20b%20--lock-timeout%3D7s`)
	c.ExpectResult("SET lock_timeout = 0; RESET ALL; SELECT current_setting('search_path'), current_setting('lock_timeout')", "a, b|7s")
}

func TestInvalidMessageHeaderClosesOnlyItsConnection(t *testing.T) {
	s := harness.StartServer(t)
	otherClient := s.Connect(t)
	for expected, raw := range map[string][]byte{
		"FATAL 54000": binary.BigEndian.AppendUint32([]byte{'Q'}, pgwire.MaxMessageSize+5),
		"FATAL 08P01": {'?', 0, 0, 0, 4},
	} {
		w := connectWireClient(t, s)
		w.writeBytes(raw)
		w.expectMessages(expected)
		w.expectDisconnect()
	}
	otherClient.ExpectResult("SELECT 1", "1")
}

func TestAbortedCopyLoadsNoRows(t *testing.T) {
	s := harness.StartServer(t)
	c := s.Connect(t)
	c.RunQuery("CREATE TABLE t (a int)")
	w := connectWireClient(t, s)
	w.expectQueryMessages("COPY t FROM STDIN", "CopyInResponse")
	w.sendMessages(&pgproto3.CopyData{Data: []byte("1\n")}, &pgproto3.CopyFail{Message: "aborted by the client"})
	w.expectMessages("ERROR 57014 | ready I")
	w.expectQueryMessages("COPY t FROM STDIN", "CopyInResponse")
	w.sendMessages(&pgproto3.CopyData{Data: []byte("2\n")})
	_ = w.socket.Close()
	c.WaitForResult("SELECT count(*) FROM pg_stat_activity", "1")
	c.ExpectResult("SELECT count(*) FROM t", "0")
}

// FuzzProtocol sends arbitrary bytes after authentication. The server must terminate the session without an internal
// error or a crash.
func FuzzProtocol(f *testing.F) {
	for _, messages := range [][]pgproto3.FrontendMessage{
		{&pgproto3.Query{String: "BEGIN; DECLARE c SCROLL CURSOR FOR SELECT 1; FETCH LAST c; SAVEPOINT s; CLOSE c"}},
		{&pgproto3.Query{String: "CREATE TEMP TABLE t (a int); COPY t FROM STDIN"},
			&pgproto3.CopyData{Data: []byte("1\n")}, &pgproto3.CopyDone{}},
		{
			&pgproto3.Parse{Name: "s", Query: "SELECT $1, $2", ParameterOIDs: []uint32{1700, 1007}},
			&pgproto3.Describe{ObjectType: 'S', Name: "s"},
			&pgproto3.Bind{
				PreparedStatement: "s", Parameters: [][]byte{make([]byte, 8), nil}, ParameterFormatCodes: []int16{1},
			},
			&pgproto3.Execute{MaxRows: 1}, &pgproto3.Close{ObjectType: 'S', Name: "s"}, &pgproto3.Execute{},
			&pgproto3.Sync{},
		},
		append(buildUnnamedStatement("CLOSE ALL"), &pgproto3.Execute{}, &pgproto3.FunctionCall{},
			&pgproto3.Terminate{}),
	} {
		var raw []byte
		for _, message := range messages {
			raw, _ = message.Encode(raw)
		}
		f.Add(raw)
	}
	s := harness.StartServerWithConfig(f, newLimitedConfig(256<<20, "statement_timeout", "1s"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		w := connectWireClient(t, s)
		go func() {
			_, _ = w.socket.Write(raw) // the server may close the connection first
			_ = w.socket.(*net.TCPConn).CloseWrite()
		}()
		response, err := io.ReadAll(w.socket)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatal("the session did not end")
		}
		if strings.Contains(string(response), "\x00CXX000\x00") {
			t.Fatalf("internal error: %q", response)
		}
	})
}

// The field M is required, and libpq prints "missing error text" without it.
func TestEmptyMessageHasMessageField(t *testing.T) {
	s := harness.StartServer(t)
	for _, level := range []string{"NOTICE", "EXCEPTION"} {
		w := connectWireClient(t, s)
		w.sendMessages(&pgproto3.Query{String: "DO $$ BEGIN RAISE " + level + " ''; END $$"})
		header := make([]byte, 5)
		if _, err := io.ReadFull(w.socket, header); err != nil {
			t.Fatal(err)
		}
		fields := make([]byte, binary.BigEndian.Uint32(header[1:])-4)
		if _, err := io.ReadFull(w.socket, fields); err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(string(fields), "\x00M\x00") {
			t.Errorf("RAISE %s '' sent the fields %q, expected an empty M", level, fields)
		}
	}
}

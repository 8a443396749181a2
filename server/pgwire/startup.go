package pgwire

import (
	"bufio"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/coppicedb/coppice/server/peer"
	"github.com/coppicedb/coppice/server/session"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// Request codes of the initial packets of a connection.
const (
	protocolVersion   = 3 << 16
	cancelRequestCode = 80877102
	tlsRequestCode    = 80877103
	gssRequestCode    = 80877104
	// tlsHandshake is the first byte of a direct TLS connection, which has no SSLRequest.
	tlsHandshake = 0x16
)

// loginTimeout bounds the time from accepting a connection to completing authentication.
const loginTimeout = time.Minute

// Service holds the state shared by all connections.
type Service struct {
	Sessions *session.Manager
	Memory   *memory.Budget
	// TLS is nil if the server has no certificate.
	TLS *TLS
	// AllowPasswordless accepts roles that have no password.
	AllowPasswordless bool
	// Peers restricts AllowPasswordless to certain operating-system users. It is nil if there is no restriction.
	Peers *peer.Checker
	// Private disables authentication, for a socket that only the server process's user can access.
	Private bool
}

// Serve handles the connection on socket until it ends, and closes it.
func (s *Service) Serve(socket net.Conn) {
	c := newConn(socket, s.Memory.NewChild())
	reason, _ := errors.AsType[*pgerr.Error](s.runConnection(c))
	if reason != nil {
		s.Sessions.CountConnectionError(reason)
	}
	c.close(reason)
}

// runConnection authenticates the client and runs its session. It returns the termination cause after the session is
// closed.
func (s *Service) runConnection(c *conn) error {
	login, err := s.performLogin(c)
	if err != nil {
		return err
	}
	if c.session, err = s.Sessions.OpenSession(c, login); err != nil {
		return err
	}
	defer c.session.Close()
	pid, secret := c.session.CancelKey()
	c.sendMessage(&pgproto3.BackendKeyData{ProcessID: pid, SecretKey: secret})
	if err = c.sendReadyForQuery(); err == nil {
		err = c.serveMessages()
	}
	if reason := c.session.TerminationReason(); reason != nil {
		return reason
	}
	return err
}

// performLogin reads the start-up packet and authenticates the client within loginTimeout.
func (s *Service) performLogin(c *conn) (login session.Login, err error) {
	if err := c.socket.SetDeadline(time.Now().Add(loginTimeout)); err != nil {
		return login, err
	}
	packet, err := s.negotiateEncryption(c)
	if err != nil {
		return login, err
	}
	if login, err = c.parseStartupPacket(packet); err != nil {
		return login, err
	}
	if err := s.authenticate(c, &login); err != nil {
		return login, err
	}
	c.sendMessage(&pgproto3.AuthenticationOk{})
	return login, c.socket.SetDeadline(time.Time{})
}

// negotiateEncryption handles the TLS, GSSAPI and cancel requests that may precede the start-up packet, and returns
// that packet.
func (s *Service) negotiateEncryption(c *conn) ([]byte, error) {
	if first, err := c.reader.Peek(1); err == nil && first[0] == tlsHandshake && s.TLS != nil {
		if err := c.startTLS(s.TLS, bufferedConn{c.socket, c.reader}); err != nil {
			return nil, err
		}
	}
	requested := map[uint32]bool{}
	for {
		packet, err := c.receiveBody(maxLoginMessageSize)
		if err != nil {
			return nil, err
		}
		if len(packet) < 4 {
			return nil, newProtocolViolation("invalid length of startup packet")
		}
		_, isEncrypted := c.stream.(*tls.Conn)
		switch code := binary.BigEndian.Uint32(packet); {
		case code == cancelRequestCode:
			if len(packet) > 8 {
				s.Sessions.CancelStatement(binary.BigEndian.Uint32(packet[4:]), packet[8:])
			}
			return nil, io.EOF
		case (code == tlsRequestCode || code == gssRequestCode) && !requested[code] && !isEncrypted:
			requested[code] = true
			if err := c.replyToEncryptionRequest(s.TLS, code == tlsRequestCode && s.TLS != nil); err != nil {
				return nil, err
			}
		default:
			return packet, nil
		}
	}
}

func (c *conn) replyToEncryptionRequest(certificate *TLS, accept bool) error {
	if !accept {
		c.writeBuffer = append(c.writeBuffer, 'N')
		return c.flushOutput()
	}
	if c.reader.Buffered() > 0 {
		return newProtocolViolation("received unencrypted data after SSL request")
	}
	c.writeBuffer = append(c.writeBuffer, 'S')
	if err := c.flushOutput(); err != nil {
		return err
	}
	return c.startTLS(certificate, c.stream)
}

func (c *conn) startTLS(certificate *TLS, raw net.Conn) error {
	stream := tls.Server(raw, certificate.config)
	c.stream = stream
	c.reader = bufio.NewReaderSize(stream, readBufferSize)
	c.channelBinding = certificate.channelBinding
	return stream.Handshake()
}

// bufferedConn is a net.Conn that reads through a bufio.Reader, which may already contain data.
type bufferedConn struct {
	net.Conn
	buffered *bufio.Reader
}

func (r bufferedConn) Read(p []byte) (int, error) { return r.buffered.Read(p) }

// parseStartupPacket decodes packet, and sends NegotiateProtocolVersion if the client requests a newer minor version or
// protocol extensions.
func (c *conn) parseStartupPacket(packet []byte) (session.Login, error) {
	version := binary.BigEndian.Uint32(packet)
	if version>>16 != protocolVersion>>16 {
		return session.Login{}, pgerr.New(pgerr.FeatureNotSupported,
			"unsupported frontend protocol %d.%d: server supports 3.0 to 3.0", version>>16, version&0xFFFF)
	}
	binary.BigEndian.PutUint32(packet, protocolVersion) // pgproto3 decodes only the versions that it supports
	var startup pgproto3.StartupMessage
	if err := startup.Decode(packet); err != nil {
		return session.Login{}, newMalformedMessageError(err)
	}
	login := session.Login{Address: c.socket.RemoteAddr()}
	if stream, ok := c.stream.(*tls.Conn); ok {
		state := stream.ConnectionState()
		version := strings.Replace(tls.VersionName(state.Version), " ", "v", 1) // OpenSSL's format, such as TLSv1.3
		login.Encryption = session.Encryption{Version: version, Cipher: tls.CipherSuiteName(state.CipherSuite)}
	}
	var extensions []string
	var options []session.Option
	for _, name := range slices.Sorted(maps.Keys(startup.Parameters)) {
		var err error
		switch value := startup.Parameters[name]; {
		case !utf8.ValidString(name) || !utf8.ValidString(value):
			err = pgerr.New(pgerr.CharacterNotInRepertoire,
				`invalid byte sequence for encoding "UTF8" in startup packet`)
		case name == "user":
			login.User = value
		case name == "database":
			login.Database = value
		case name == "options":
			options, err = parseOptions(value)
		case name == "replication":
			if !slices.Contains([]string{"false", "off", "no", "0"}, value) {
				err = pgerr.NewUnsupported("replication")
			}
		case strings.HasPrefix(name, "_pq_."):
			extensions = append(extensions, name)
		default:
			login.Options = append(login.Options, session.Option{Name: name, Value: value})
		}
		if err != nil {
			return login, err
		}
	}
	login.Options = append(options, login.Options...)
	if version != protocolVersion || len(extensions) > 0 {
		c.sendMessage(&pgproto3.NegotiateProtocolVersion{
			NewestMinorProtocol: protocolVersion, UnrecognizedOptions: extensions,
		})
	}
	if login.User == "" {
		return login, pgerr.New(pgerr.InvalidAuthorizationSpecification,
			"no PostgreSQL user name specified in startup packet")
	}
	if login.Database == "" {
		login.Database = login.User
	}
	return login, nil
}

// parseOptions parses the settings in a command line: -c name=value, -cname=value or --name=value.
func parseOptions(line string) ([]session.Option, error) {
	var options []session.Option
	for words := splitArguments(line); len(words) > 0; words = words[1:] {
		word := words[0]
		if word == "-c" && len(words) > 1 {
			words = words[1:]
			word += words[0]
		}
		name, value, hasValue := strings.Cut(word, "=")
		if !hasValue || !strings.HasPrefix(name, "-c") && !strings.HasPrefix(name, "--") {
			return nil, pgerr.New(pgerr.SyntaxError, "invalid command-line argument for server process: %s", word)
		}
		options = append(options, session.Option{Name: strings.ReplaceAll(name[2:], "-", "_"), Value: value})
	}
	return options, nil
}

// splitArguments splits line at white space that is not escaped by a backslash.
func splitArguments(line string) []string {
	var words []string
	var word []byte
	for i := 0; i <= len(line); i++ {
		if i == len(line) || strings.IndexByte(" \t\r\n", line[i]) >= 0 {
			if len(word) > 0 {
				words = append(words, string(word))
				word = nil
			}
			continue
		}
		if line[i] == '\\' && i+1 < len(line) {
			i++
		}
		word = append(word, line[i])
	}
	return words
}

package pgwire

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/xdg-go/scram"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/server/session"
	"github.com/coppicedb/coppice/sql/pgerr"
)

const (
	scramMechanism     = "SCRAM-SHA-256"
	scramPlusMechanism = "SCRAM-SHA-256-PLUS"
)

// TLS holds the server's TLS configuration and certificate.
type TLS struct {
	config *tls.Config
	// channelBinding is the tls-server-end-point data for SCRAM. It is nil if the certificate's signature algorithm has
	// no hash function.
	channelBinding []byte
}

// LoadTLS reads a certificate chain and its key from PEM files.
func LoadTLS(certFile, keyFile string) (*TLS, error) {
	certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, err
	}
	t := &TLS{
		config: &tls.Config{
			Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12,
			NextProtos: []string{"postgresql"},
		},
	}
	// The scram library's API is client-side, so it reads the server's certificate from PeerCertificates.
	var state tls.ConnectionState
	state.PeerCertificates = append(state.PeerCertificates, certificate.Leaf)
	if binding, err := scram.NewTLSServerEndpointBinding(&state); err == nil {
		t.channelBinding = binding.Data
	}
	return t, nil
}

// authenticate runs SCRAM authentication, or peer authentication if the role has no password and s.Trusting is set.
func (s *Service) authenticate(c *conn, login *session.Login) error {
	user := login.User
	role := s.Sessions.FindRole(user)
	if s.Private {
		return nil
	}
	if s.AllowPasswordless && (role == nil || role.Password == "") {
		return s.checkPeer(c, user)
	}
	credentials, usable := lookupCredentials(role, user)
	proof, err := c.exchangeSCRAM(credentials)
	if err != nil {
		return err
	}
	if proof == "" || !usable {
		return pgerr.New(pgerr.InvalidPassword, `password authentication failed for user "%s"`, user)
	}
	c.sendMessage(&pgproto3.AuthenticationSASLFinal{Data: []byte(proof)})
	login.Method = strings.ToLower(scramMechanism)
	return nil
}

func (s *Service) checkPeer(c *conn, user string) error {
	if err := s.Peers.CheckConn(c.socket); err != nil {
		return pgerr.New(pgerr.InvalidAuthorizationSpecification, `peer authentication failed for user "%s"`, user).
			WithDetail("No password was requested, and %v.", err).
			WithHint("Give the role a password, or start the server with POSTGRES_HOST_AUTH_METHOD=trust.")
	}
	return nil
}

// lookupCredentials returns the role's SCRAM credentials. A missing role or verifier yields mock credentials, so that
// the exchange does not reveal whether user exists.
func lookupCredentials(role *catalog.Role, user string) (credentials scram.StoredCredentials, usable bool) {
	if role != nil {
		if stored, ok := parseVerifier(role.Password); ok {
			return stored, role.ValidUntil.IsZero() || time.Now().Before(role.ValidUntil)
		}
	}
	return newMockCredentials(user), false
}

// exchangeSCRAM returns the server-final message if the client's proof is valid, and "" otherwise.
func (c *conn) exchangeSCRAM(credentials scram.StoredCredentials) (string, error) {
	server, err := scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) { return credentials, nil })
	if err != nil {
		return "", err
	}
	offered, conversation := []string{scramMechanism}, server.NewConversation()
	if c.channelBinding != nil {
		offered = []string{scramPlusMechanism, scramMechanism}
		conversation = server.NewConversationWithChannelBinding(scram.ChannelBinding{
			Type: scram.ChannelBindingTLSServerEndpoint, Data: c.channelBinding,
		})
	}
	var first pgproto3.SASLInitialResponse
	if err := c.exchangeAuthMessage(&pgproto3.AuthenticationSASL{AuthMechanisms: offered}, &first); err != nil {
		return "", err
	}
	usesChannelBinding := strings.HasPrefix(string(first.Data), "p=")
	if !slices.Contains(offered, first.AuthMechanism) ||
		usesChannelBinding != (first.AuthMechanism == scramPlusMechanism) {
		return "", newProtocolViolation("client selected an invalid SASL authentication mechanism")
	}
	challenge, err := conversation.Step(string(first.Data))
	if err != nil {
		return "", newProtocolViolation("malformed SCRAM message").WithDetail("%v", err)
	}
	var final pgproto3.SASLResponse
	if err := c.exchangeAuthMessage(&pgproto3.AuthenticationSASLContinue{Data: []byte(challenge)}, &final); err != nil {
		return "", err
	}
	if proof, _ := conversation.Step(string(final.Data)); conversation.Valid() {
		return proof, nil
	}
	return "", nil
}

// exchangeAuthMessage sends request and decodes the client's next message into response.
func (c *conn) exchangeAuthMessage(request pgproto3.BackendMessage, response pgproto3.FrontendMessage) error {
	c.sendMessage(request)
	if err := c.flushOutput(); err != nil {
		return err
	}
	kind, body, err := c.receiveMessage(maxLoginMessageSize)
	if err != nil {
		return err
	}
	if kind != msgPassword {
		return newProtocolViolation("expected SASL response, got message type %d", kind)
	}
	if err := response.Decode(body); err != nil {
		return newMalformedMessageError(err)
	}
	return nil
}

// parseVerifier parses SCRAM-SHA-256$<iterations>:<salt>$<stored key>:<server key>.
func parseVerifier(verifier string) (credentials scram.StoredCredentials, ok bool) {
	fields := strings.FieldsFunc(verifier, func(r rune) bool { return r == '$' || r == ':' })
	if len(fields) != 5 || fields[0] != scramMechanism {
		return credentials, false
	}
	var parts [3][]byte
	iterations, err := strconv.Atoi(fields[1])
	for i := 0; i < len(parts) && err == nil; i++ {
		parts[i], err = base64.StdEncoding.DecodeString(fields[2+i])
	}
	factors := scram.KeyFactors{Salt: string(parts[0]), Iters: iterations}
	return scram.StoredCredentials{KeyFactors: factors, StoredKey: parts[1], ServerKey: parts[2]}, err == nil
}

var mockSaltSecret = sync.OnceValue(rand.Text)

// newMockCredentials returns credentials that match no password, with a salt that is deterministic per user.
func newMockCredentials(user string) scram.StoredCredentials {
	salt, key := sha256.Sum256([]byte(mockSaltSecret()+user)), make([]byte, sha256.Size)
	return scram.StoredCredentials{Salt: string(salt[:16]), Iters: 4096, StoredKey: key, ServerKey: key}
}

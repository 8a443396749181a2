// Package harness starts a server in the test process and connects to it over a socket.
// Servers and connections are closed by test cleanup. Start with [StartServer].
package harness

import (
	"context"
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/coppicedb/coppice/server"
)

// defaultTimeout bounds one query or one polling loop. It allows for a heavily loaded machine.
const defaultTimeout = 30 * time.Second

// Server is a running server.
type Server struct{ *server.Server }

// StartServer starts an in-memory server with the default configuration.
func StartServer(t testing.TB) *Server { return StartServerWithConfig(t, server.Config{}) }

// StartServerWithConfig starts a server with config. It enables coppice.check_plans unless config.Settings overrides
// that.
func StartServerWithConfig(t testing.TB, config server.Config) *Server {
	t.Helper()
	settings := map[string]string{"coppice.check_plans": "on"}
	maps.Copy(settings, config.Settings)
	config.Settings = settings
	s, err := server.Start(config)
	if err != nil {
		t.Fatalf("starting the server: %v", err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Errorf("stopping the server: %v", err)
		}
	})
	return &Server{s}
}

// Conn is a client connection with assertion methods that fail its test.
type Conn struct {
	*pgx.Conn
	t testing.TB
}

// Dial connects as the superuser. parameters are URL query parameters, such as "user=bi" or "dbname=other", that
// override the defaults.
func (s *Server) Dial(t testing.TB, parameters ...string) (*Conn, error) {
	conn, err := pgx.Connect(t.Context(), strings.Join(append([]string{s.URL()}, parameters...), "&"))
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return &Conn{conn, t}, nil
}

// Connect calls Dial and fails the test on error.
func (s *Server) Connect(t testing.TB, parameters ...string) *Conn {
	t.Helper()
	conn, err := s.Dial(t, parameters...)
	if err != nil {
		t.Fatalf("connecting: %v", err)
	}
	return conn
}

// TryQuery executes sql with the simple query protocol. It returns the last result in the format of psql -At: one line
// per row, with | between columns.
func (c *Conn) TryQuery(sql string) (string, error) {
	ctx, cancel := context.WithTimeout(c.t.Context(), defaultTimeout)
	defer cancel()
	results, err := c.PgConn().Exec(ctx, sql).ReadAll()
	if err != nil || len(results) == 0 {
		return "", err
	}
	var lines []string
	for _, row := range results[len(results)-1].Rows {
		cells := make([]string, len(row))
		for i, value := range row {
			cells[i] = string(value)
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	return strings.Join(lines, "\n"), nil
}

// RunQuery calls TryQuery and fails the test on error.
func (c *Conn) RunQuery(sql string) string {
	c.t.Helper()
	result, err := c.TryQuery(sql)
	if err != nil {
		c.t.Fatalf("%s: %v", sql, err)
	}
	return result
}

// ExpectResult asserts that the result of sql, in the format of TryQuery, equals expected.
func (c *Conn) ExpectResult(sql, expected string) {
	c.t.Helper()
	if got := c.RunQuery(sql); got != expected {
		c.t.Fatalf("%s:\ngot      %q\nexpected %q", sql, got, expected)
	}
}

// WaitForResult polls sql until its result equals expected. It fails the test after defaultTimeout.
func (c *Conn) WaitForResult(sql, expected string) {
	c.t.Helper()
	for deadline := time.Now().Add(defaultTimeout); c.RunQuery(sql) != expected; time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("%s: timed out waiting for result %q", sql, expected)
		}
	}
}

// ExpectError asserts that sql fails with sqlState, and returns the error.
func (c *Conn) ExpectError(sql, sqlState string) pgconn.PgError {
	c.t.Helper()
	_, err := c.TryQuery(sql)
	return ExpectSQLState(c.t, err, sqlState)
}

// StartQuery executes sql in a new goroutine. The returned channel receives its error, or nil.
func (c *Conn) StartQuery(sql string) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := c.TryQuery(sql)
		done <- err
	}()
	return done
}

// ExpectSQLState asserts that err is a server error with sqlState, and returns it.
func ExpectSQLState(t testing.TB, err error, sqlState string) pgconn.PgError {
	t.Helper()
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || e.Code != sqlState {
		t.Fatalf("got %v, expected SQLSTATE %s", err, sqlState)
	}
	return *e
}

package concurrency

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/coppicedb/coppice/integration/harness"
)

const stepTimeout = 30 * time.Second

func TestSchedules(t *testing.T) {
	servers := map[string]string{"coppice": harness.StartServer(t).URL()}
	if url := os.Getenv("COPPICE_TEST_POSTGRES"); url != "" {
		servers["postgres"] = url
	}
	paths, err := filepath.Glob("testdata/*.schedule")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no schedules: %v", err)
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		sections := strings.Split(string(text), "\n== ")
		for _, section := range sections[1:] {
			name, steps, _ := strings.Cut(section, "\n")
			for server, url := range servers {
				t.Run(server+"/"+strings.TrimSuffix(filepath.Base(path), ".schedule")+"/"+name, func(t *testing.T) {
					runSchedule(t, url, sections[0]+"\n"+steps, server == "postgres")
				})
			}
		}
	}
}

func runSchedule(t *testing.T, url, steps string, isPostgres bool) {
	schema := "schedule_" + strings.ToLower(rand.Text())
	observer := connectSession(t, url, schema)
	observer.runStatement(t,
		fmt.Sprintf("CREATE SCHEMA %[1]s; CREATE ROLE %[1]s; GRANT USAGE ON SCHEMA %[1]s TO %[1]s", schema))
	t.Cleanup(func() { observer.runStatement(t, fmt.Sprintf("DROP SCHEMA %[1]s CASCADE; DROP ROLE %[1]s", schema)) })
	sessions := map[string]*session{}
	for line := range strings.Lines(strings.NewReplacer("$schema", schema, "$role", schema).Replace(steps)) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' || line[0] == '*' && isPostgres {
			continue
		}
		name, step, _ := strings.Cut(strings.TrimPrefix(line, "*"), ":")
		statement, expected, hasExpected := strings.Cut(step, " =>")
		statement, expected = strings.TrimSpace(statement), strings.TrimSpace(expected)
		if sessions[name] == nil {
			sessions[name] = connectSession(t, url, schema)
		}
		s := sessions[name]
		if statement != "" {
			s.startStatement(statement)
		}
		if expected == "waits" {
			waitUntilBlocked(t, observer, s, line)
		} else if actual := <-s.result; hasExpected && actual != expected ||
			!hasExpected && strings.Contains(actual, "ERROR") {
			t.Fatalf("%s\ngot: %s (%s)", line, actual, s.errorMessage)
		}
	}
}

func waitUntilBlocked(t *testing.T, observer, s *session, line string) {
	query := fmt.Sprintf("SELECT cardinality(pg_blocking_pids(%d)) > 0", s.conn.PID)
	for observer.runStatement(t, query) != "t" {
		select {
		case actual := <-s.result:
			t.Fatalf("%s\ngot: %s (%s)", line, actual, s.errorMessage)
		case <-time.After(time.Millisecond):
		}
	}
}

type session struct {
	conn   *pgconn.HijackedConn
	result chan string
	// errorMessage is the message of the latest error. It is safe to read after receiving from result.
	errorMessage string
}

func connectSession(t *testing.T, url, schema string) *session {
	config, err := pgconn.ParseConfig(url)
	if err != nil {
		t.Fatal(err)
	}
	config.RuntimeParams["search_path"] = schema
	conn, err := pgconn.ConnectConfig(context.Background(), config)
	if err != nil {
		t.Fatal(err)
	}
	hijacked, err := conn.Hijack()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = hijacked.Conn.Close() })
	return &session{conn: hijacked, result: make(chan string, 1)}
}

func (s *session) runStatement(t *testing.T, statement string) string {
	s.startStatement(statement)
	result := <-s.result
	if strings.Contains(result, "ERROR") {
		t.Fatalf("%s: %s (%s)", statement, result, s.errorMessage)
	}
	return result
}

func (s *session) startStatement(statement string) {
	for _, message := range encodeStep(statement) {
		s.conn.Frontend.Send(message)
	}
	go func() {
		result, err := s.exchangeMessages()
		if err != nil {
			result = "ERROR " + err.Error()
		}
		s.result <- result
	}()
}

func encodeStep(statement string) (messages []pgproto3.FrontendMessage) {
	command, rest, _ := strings.Cut(statement, " ")
	portal, argument, _ := strings.Cut(rest, " ")
	switch command {
	case `\bind`:
		messages = append(messages, &pgproto3.Parse{Query: argument}, &pgproto3.Bind{DestinationPortal: portal})
	case `\execute`:
		rowLimit, _ := strconv.Atoi(argument)
		messages = append(messages, &pgproto3.Execute{Portal: portal, MaxRows: uint32(rowLimit)})
	case `\pipeline`:
		for query := range strings.SplitSeq(rest, ";") {
			messages = append(messages, &pgproto3.Parse{Query: query}, &pgproto3.Bind{}, &pgproto3.Execute{})
		}
	default:
		return []pgproto3.FrontendMessage{&pgproto3.Query{String: statement}}
	}
	return append(messages, &pgproto3.Sync{})
}

// exchangeMessages flushes the queued messages and reads until ReadyForQuery. It returns the notices, followed by the
// result of the last statement.
func (s *session) exchangeMessages() (string, error) {
	if err := s.conn.Conn.SetDeadline(time.Now().Add(stepTimeout)); err != nil {
		return "", err
	}
	if err := s.conn.Frontend.Flush(); err != nil {
		return "", err
	}
	var notices, outcome string
	var rows []string
	for {
		message, err := s.conn.Frontend.Receive()
		if err != nil {
			return "", err
		}
		switch message := message.(type) {
		case *pgproto3.NoticeResponse:
			notices += "[" + message.Message + "] "
		case *pgproto3.DataRow:
			rows = append(rows, string(bytes.Join(message.Values, []byte("|"))))
		case *pgproto3.CommandComplete:
			outcome, rows = cmp.Or(strings.Join(rows, ", "), string(message.CommandTag)), nil
		case *pgproto3.PortalSuspended:
			outcome = strings.Join(rows, ", ")
		case *pgproto3.ErrorResponse:
			outcome, s.errorMessage = "ERROR "+message.Code, message.Message
		case *pgproto3.ReadyForQuery:
			return notices + outcome, nil
		}
	}
}

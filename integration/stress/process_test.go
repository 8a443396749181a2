package stress

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

var (
	executablePath = flag.String("coppice", "", "the server's executable (default: build it)")
	measureFlag    = flag.Bool("measure", false, "also run the measurements")
)

func TestMain(m *testing.M) {
	flag.Parse()
	if *executablePath == "" {
		dir, err := os.MkdirTemp("", "coppice-stress")
		if err != nil {
			panic(err)
		}
		defer os.RemoveAll(dir)
		*executablePath = filepath.Join(dir, "coppice")
		if out, err := exec.Command("go", "build", "-o", *executablePath, "../../cmd/coppice").
			CombinedOutput(); err != nil {
			panic(fmt.Sprintf("building the server: %v\n%s", err, out))
		}
	}
	m.Run()
}

func skipUnlessMeasuring(t *testing.T) {
	t.Helper()
	if !*measureFlag {
		t.Skip("a measurement: run it with -measure")
	}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// server is a coppice process, which is killed when the test ends.
type server struct {
	t       *testing.T
	process *exec.Cmd
	// address receives the listen address. It is closed when the process exits; log then contains its standard error.
	address chan string
	log     strings.Builder
	url     string
	// httpAddress is set by startServerWithMetrics.
	httpAddress string
}

var readyLine = regexp.MustCompile(`ready to accept connections.* listen=(\S+)`)

// launchServer starts a server process with flags, without waiting for readiness.
func launchServer(t *testing.T, flags ...string) *server {
	t.Helper()
	s := &server{t: t, address: make(chan string, 1)}
	s.process = exec.Command(*executablePath,
		append([]string{"serve", "--listen", "127.0.0.1:0", "--http", ""}, flags...)...)
	s.process.Env = []string{}
	log, output, err := os.Pipe()
	requireNoError(t, err)
	defer output.Close()
	s.process.Stderr = output
	requireNoError(t, s.process.Start())
	t.Cleanup(s.kill)
	go func() {
		defer close(s.address)
		defer log.Close()
		for lines := bufio.NewScanner(log); lines.Scan(); {
			if match := readyLine.FindStringSubmatch(lines.Text()); match != nil {
				s.address <- match[1]
			}
			fmt.Fprintln(&s.log, lines.Text())
		}
	}()
	return s
}

func startServer(t *testing.T, flags ...string) *server {
	t.Helper()
	s := launchServer(t, flags...)
	address, ok := <-s.address
	if !ok {
		t.Fatalf("the server did not start:\n%s", &s.log)
	}
	s.url = "postgres://postgres@" + address + "/postgres?sslmode=disable"
	return s
}

// kill sends SIGKILL, and fails the test if the process had already exited.
func (s *server) kill() {
	if s.process.ProcessState != nil {
		return
	}
	_ = s.process.Process.Kill()
	_ = s.process.Wait()
	for range s.address {
		continue
	}
	if s.process.ProcessState.Exited() {
		s.t.Errorf("the server exited before SIGKILL:\n%.4000s", &s.log)
	}
}

// readMemoryMB returns field, such as VmRSS, of /proc/PID/status in MB.
func (s *server) readMemoryMB(field string) int {
	s.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.process.Process.Pid))
	requireNoError(s.t, err)
	_, rest, _ := strings.Cut(string(status), field+":")
	var kilobytes int
	_, err = fmt.Sscan(rest, &kilobytes)
	requireNoError(s.t, err)
	return kilobytes >> 10
}

// client is one connection.
type client struct {
	*pgconn.PgConn
	t *testing.T
}

func (s *server) connect(t *testing.T) client {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), s.url)
	requireNoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return client{conn, t}
}

// tryQuery executes sql with the simple query protocol and discards the rows without buffering them.
func (c client) tryQuery(sql string) error { return c.Exec(c.t.Context(), sql).Close() }

func (c client) runQuery(sql string) {
	c.t.Helper()
	if err := c.tryQuery(sql); err != nil {
		c.t.Fatalf("%.200s: %v", sql, err)
	}
}

// queryIntegers returns the rows of sql, whose columns must all be integers.
func (c client) queryIntegers(sql string) (rows [][]int) {
	c.t.Helper()
	results, err := c.Exec(c.t.Context(), sql).ReadAll()
	requireNoError(c.t, err)
	for _, texts := range results[0].Rows {
		row := make([]int, len(texts))
		for i, text := range texts {
			row[i], err = strconv.Atoi(string(text))
			requireNoError(c.t, err)
		}
		rows = append(rows, row)
	}
	return rows
}

// getSQLState returns the SQLSTATE of err, or "" if err is not a server error.
func getSQLState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// repeatPattern joins n expansions of pattern with separator. In expansion i, counted from 1, # is replaced by i and ^
// by i-1.
func repeatPattern(n int, pattern, separator string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.NewReplacer("#", strconv.Itoa(i+1), "^", strconv.Itoa(i)).Replace(pattern)
	}
	return strings.Join(parts, separator)
}

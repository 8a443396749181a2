package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	_ "github.com/duckdb/duckdb-go/v2" // the driver
	"github.com/jackc/pgx/v5/pgconn"
)

// engines holds the two engines under comparison and a temporary directory for their files.
type engines struct {
	coppice coppiceClient
	duckDB  duckDBClient
	dir     string
	// baseline is DuckDB unless -against or -baseline is set.
	baseline baseline
}

func startEngines(ctx context.Context, opts *options) (e *engines, err error) {
	e = new(engines)
	e.baseline = baseline{name: "DuckDB", query: e.duckDB.runQuery, isDuckDB: true}
	if e.dir, err = os.MkdirTemp("", "coppice-bench"); err != nil {
		return nil, err
	}
	if opts.isDurable {
		e.coppice.dataDir = filepath.Join(e.dir, "data")
	}
	if err := errors.Join(e.coppice.start(ctx, opts, e.dir), e.duckDB.start(ctx, opts)); err != nil {
		return nil, errors.Join(err, e.close())
	}
	return e, nil
}

func (e *engines) close() error {
	return errors.Join(e.baseline.writer.stop(), e.coppice.close(), e.duckDB.close(), os.RemoveAll(e.dir))
}

// coppiceClient is a connection to a server in another process.
type coppiceClient struct {
	url    string
	server *exec.Cmd
	conn   *pgconn.PgConn
	// dataDir is the server's data directory. If it is empty, the server is ephemeral.
	dataDir string
}

func (c *coppiceClient) start(ctx context.Context, opts *options, dir string) (err error) {
	if c.url = opts.url; c.url == "" {
		if err := c.startServer(ctx, opts, filepath.Join(dir, "coppice")); err != nil {
			return err
		}
	}
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		if c.conn, err = pgconn.Connect(ctx, c.url); err == nil {
			break
		} else if time.Now().After(deadline) {
			return err
		}
	}
	for _, setting := range append(opts.settings, fmt.Sprint("coppice.workers=", opts.threads)) {
		if err := c.execScript(ctx, "SET "+setting); err != nil {
			return err
		}
	}
	return nil
}

func (c *coppiceClient) startServer(ctx context.Context, opts *options, binary string) error {
	if out, err := exec.CommandContext(ctx, "go", "build", "-C", opts.root, "-o", binary, "./cmd/coppice").
		CombinedOutput(); err != nil {
		return fmt.Errorf("building the server: %w\n%s", err, out)
	}
	address, err := findFreeAddress()
	if err != nil {
		return err
	}
	c.url = "postgres://postgres@" + address + "/postgres?sslmode=disable"
	storage := "--ephemeral"
	if c.dataDir != "" {
		storage = "--data=" + c.dataDir
	}
	server := exec.Command(binary, "serve", storage, "--listen", address, "--http", "", "--simd", opts.simd,
		"--workers", strconv.Itoa(opts.threads))
	if err := server.Start(); err != nil {
		return err
	}
	c.server = server
	return nil
}

func findFreeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

func (c *coppiceClient) close() (err error) {
	if c.conn != nil {
		err = c.conn.Close(context.Background())
	}
	if c.server != nil {
		err = errors.Join(err, c.server.Process.Kill())
		_ = c.server.Wait() // the only error is the kill signal
	}
	return err
}

func (c *coppiceClient) execScript(ctx context.Context, script string) error {
	return c.conn.Exec(ctx, script).Close()
}

func (c *coppiceClient) copyFrom(ctx context.Context, table string, csv io.Reader) error {
	_, err := c.conn.CopyFrom(ctx, csv, "COPY "+table+" FROM STDIN (FORMAT csv)")
	return err
}

// runQuery reads all result rows, and returns them if keepRows is set.
func (c *coppiceClient) runQuery(ctx context.Context, text string, keepRows bool) (rows []row, err error) {
	results := c.conn.Exec(ctx, text)
	for results.NextResult() {
		for reader := results.ResultReader(); reader.NextRow(); {
			if keepRows {
				rows = append(rows, decodeWireRow(reader.Values(), reader.FieldDescriptions()))
			}
		}
	}
	return rows, results.Close()
}

var rssPattern = regexp.MustCompile(`VmRSS:\s*(\d+) kB`)

// readResidentBytes returns the server's RSS in bytes. ok is false if /proc does not provide it.
func (c *coppiceClient) readResidentBytes() (bytes float64, ok bool) {
	if c.server == nil {
		return 0, false
	}
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.server.Process.Pid))
	match := rssPattern.FindSubmatch(status)
	if match == nil {
		return 0, false
	}
	kilobytes, err := strconv.ParseFloat(string(match[1]), 64)
	return kilobytes * 1024, err == nil
}

// duckDBClient is an in-memory DuckDB, configured with PostgreSQL's integer division and NULL ordering.
type duckDBClient struct {
	db      *sql.DB
	version string
}

func (d *duckDBClient) start(ctx context.Context, opts *options) (err error) {
	if d.db, err = sql.Open("duckdb", ""); err != nil {
		return err
	}
	d.db.SetMaxOpenConns(1)
	err = d.execScript(ctx,
		fmt.Sprintf("SET threads = %d; SET integer_division = true; SET default_null_order = 'nulls_last_on_asc_first_on_desc'", opts.threads))
	return errors.Join(err, d.db.QueryRowContext(ctx, "SELECT version()").Scan(&d.version))
}

func (d *duckDBClient) close() error {
	if d.db == nil {
		return nil
	}
	return d.db.Close()
}

func (d *duckDBClient) execScript(ctx context.Context, script string) error {
	_, err := d.db.ExecContext(ctx, script)
	return err
}

// runQuery reads all result rows, and returns them if keepRows is set.
func (d *duckDBClient) runQuery(ctx context.Context, text string, keepRows bool) (rows []row, err error) {
	result, err := d.db.QueryContext(ctx, text)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	columns, err := result.ColumnTypes()
	if err != nil {
		return nil, err
	}
	values, targets := make([]any, len(columns)), make([]any, len(columns))
	for i := range targets {
		targets[i] = &values[i]
	}
	for result.Next() {
		if !keepRows {
			continue
		}
		if err := result.Scan(targets...); err != nil {
			return nil, err
		}
		rows = append(rows, convertDuckDBRow(values, columns))
	}
	return rows, result.Err()
}

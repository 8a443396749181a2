package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// The suite restart compares loading TPC-H into a data directory with starting from that directory.
//
//	go run -C bench . restart
func init() { suites["restart"] = suite{defaultScale: 1, run: runRestartSuite} }

func runRestartSuite(ctx context.Context, e *engines, opts *options) (err error) {
	if opts.url != "" {
		return errors.New("this suite starts and stops its own server, so -url is not supported")
	}
	c := &coppiceClient{dataDir: filepath.Join(e.dir, "data")}
	defer func() { err = errors.Join(err, c.close()) }()
	if err := errors.Join(c.start(ctx, opts, e.dir),
		e.duckDB.execScript(ctx, fmt.Sprintf("CALL dbgen(sf = %g)", opts.scale))); err != nil {
		return err
	}
	tables, err := e.duckDB.listTables(ctx)
	if err != nil {
		return err
	}
	var loadDuration time.Duration
	for _, t := range tables {
		elapsed, err := e.copyTable(ctx, c, t)
		if err != nil {
			return err
		}
		loadDuration += elapsed
	}
	fmt.Printf("%-36s %6.2f s\n", "loading the CSV files", loadDuration.Seconds())
	for _, signal := range []os.Signal{os.Kill, syscall.SIGTERM, syscall.SIGTERM} {
		elapsed, err := c.restartServer(ctx, signal)
		if err != nil {
			return err
		}
		const checkQuery = "SELECT count(*), sum(l_extendedprice), max(l_comment) FROM lineitem"
		got, err := c.runQuery(ctx, checkQuery, true)
		expected, duckDBErr := e.duckDB.runQuery(ctx, checkQuery, true)
		if _, mismatchErr := compareResults(got, expected); errors.Join(err, duckDBErr, mismatchErr) != nil {
			return errors.Join(err, duckDBErr, mismatchErr)
		}
		fmt.Printf("%-36s %6.2f s, %.0f%% of loading\n", fmt.Sprintf("starting after it was %v", signal),
			elapsed.Seconds(), 100*elapsed.Seconds()/loadDuration.Seconds())
	}
	return nil
}

// restartServer stops the server with signal, and returns the time until a new process accepts a connection.
func (c *coppiceClient) restartServer(ctx context.Context, signal os.Signal) (elapsed time.Duration, err error) {
	if err := errors.Join(c.conn.Close(ctx), c.server.Process.Signal(signal)); err != nil {
		return 0, err
	}
	_ = c.server.Wait() // the error may be the signal
	next := exec.Command(c.server.Path, c.server.Args[1:]...)
	startTime := time.Now()
	c.server = nil
	if next.Start() != nil {
		return 0, errors.New("cannot restart the server")
	}
	for c.server = next; ; time.Sleep(2 * time.Millisecond) {
		if c.conn, err = pgconn.Connect(ctx, c.url); err == nil || time.Since(startTime) > time.Minute {
			return time.Since(startTime), err
		}
	}
}

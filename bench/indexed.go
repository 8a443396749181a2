package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

var (
	//go:embed indexed/tables.sql
	indexedTables string
	//go:embed indexed/job.sql
	jobTable string
	//go:embed indexed/queries.sql
	indexedQueries string
)

var growthFactor = flag.Float64("growth", 0,
	"for the suite indexed: report Coppice's slowdown when member and job have `factor` times the rows")

// indexedRowsPerScale is the row count of the tables member and job at scale 1.
const indexedRowsPerScale = 1_000_000

// The suite "indexed" measures statements that PostgreSQL answers from a declared index or in a loop. The suite "queue"
// runs one of them, queue_claim, on eight connections.
//
//	go run -C bench . -postgres /usr/lib/postgresql/18/bin indexed
//	go run -C bench . -growth 10 indexed
//	go run -C bench . -postgres /usr/lib/postgresql/18/bin queue
func init() {
	suites["indexed"] = suite{defaultScale: 1, isDurable: true,
		run: func(ctx context.Context, e *engines, opts *options) error {
			if *growthFactor > 0 {
				return measureGrowth(ctx, e, opts)
			}
			return wrapWithPostgres(compareIndexedQueries)(ctx, e, opts)
		}}
	suites["queue"] = suite{defaultScale: 1, isDurable: true, run: wrapWithPostgres(compareQueueWorkers)}
}

// loadIndexedTables runs script, with the row count for scale, on each of clients.
func loadIndexedTables(ctx context.Context, script string, scale float64, clients ...*coppiceClient) error {
	for _, client := range clients {
		for _, text := range []string{setRowCount(script, scale*indexedRowsPerScale), "VACUUM ANALYZE", "CHECKPOINT"} {
			if err := client.execScript(ctx, text); err != nil {
				return err
			}
		}
	}
	return nil
}

func compareIndexedQueries(ctx context.Context, m *postgresComparison) error {
	postgres := &coppiceClient{conn: m.postgres.conn}
	if err := loadIndexedTables(ctx, indexedTables+jobTable, m.opts.scale, &m.coppice, postgres); err != nil {
		return err
	}
	m.baseline = baseline{name: "PostgreSQL", query: postgres.runQuery}
	return compareQueries(ctx, m.engines, parseNamedQueries(indexedQueries), m.opts)
}

var scaledTablePattern = regexp.MustCompile(`\b(member|job)\b`)

// measureGrowth times the statements on member and job alternately in two databases whose row counts differ by
// growthFactor. Their results differ too, and are not compared.
func measureGrowth(ctx context.Context, e *engines, opts *options) error {
	if err := e.coppice.execScript(ctx, "CREATE DATABASE larger"); err != nil {
		return err
	}
	larger, err := e.coppice.openConnection(ctx, "larger", "")
	if err != nil {
		return err
	}
	clients := []*coppiceClient{&e.coppice, larger}
	for i, scale := range []float64{opts.scale, opts.scale * *growthFactor} {
		if err := loadIndexedTables(ctx, indexedTables+jobTable, scale, clients[i]); err != nil {
			return err
		}
	}
	fmt.Printf("\n%-28s %10s %10s %9s\n", "median, ms", "1x rows", fmt.Sprintf("%gx rows", *growthFactor), "slowdown")
	for _, q := range parseNamedQueries(indexedQueries) {
		if !scaledTablePattern.MatchString(q.text) || !opts.nameFilter.MatchString(q.name) {
			continue
		}
		var times [2]timings
		for range opts.runs + 1 {
			for i, client := range clients {
				if _, err := times[i].measureQuery(ctx, client.runQuery, q.text); err != nil {
					return fmt.Errorf("%s: %w", q.name, err)
				}
			}
		}
		smallMs, largeMs := times[0].computeMedianMs(), times[1].computeMedianMs()
		fmt.Printf("%-28s %10.3f %10.3f %8.2fx\n", q.name, smallMs, largeMs, largeMs/smallMs)
	}
	return nil
}

// queueCheckQuery is true if some jobs are still ready, and the workers have claimed those at the head of the queue.
const queueCheckQuery = `SELECT (SELECT max(ARRAY[priority, id]) FROM job WHERE state = 'running') <
	(SELECT min(ARRAY[priority, id]) FROM job WHERE state = 'ready')`

func compareQueueWorkers(ctx context.Context, m *postgresComparison) error {
	clients := []*coppiceClient{&m.coppice, {conn: m.postgres.conn}}
	if err := loadIndexedTables(ctx, jobTable, m.opts.scale, clients...); err != nil {
		return err
	}
	queries := parseNamedQueries(indexedQueries)
	claim := queries[slices.IndexFunc(queries, func(q query) bool { return q.name == "queue_claim" })]
	scriptPath := filepath.Join(m.dir, "claim.sql")
	if err := os.WriteFile(scriptPath, []byte(claim.text), 0o600); err != nil {
		return err
	}
	for _, protocol := range []string{"simple", "prepared"} {
		r := pgbenchRun{arguments: "-c 8 -M " + protocol + " -f " + scriptPath}
		if err := m.compareTrials("SKIP LOCKED queue, "+protocol+", 8 clients", unitTPS, maxSlowRounds,
			r.newTrial(ctx, m.coppice.url, m.opts.threads),
			r.newTrial(ctx, m.postgres.url, m.opts.threads)); err != nil {
			return err
		}
	}
	for _, client := range clients {
		if rows, err := client.runQuery(ctx, queueCheckQuery, true); err != nil || rows[0][0].text != "t" {
			return errors.Join(errors.New("the queue is empty, or jobs were claimed out of order"), err)
		}
	}
	return nil
}

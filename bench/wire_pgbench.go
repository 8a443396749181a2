package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// pgbenchRun is one pgbench configuration. Both servers are durable, and commit synchronously unless options overrides
// that.
type pgbenchRun struct {
	name, arguments, options string
}

var pgbenchRuns = []pgbenchRun{
	{name: "select-only, prepared, 4 clients", arguments: "-S -M prepared -c 4"},
	{name: "select-only, simple, 4 clients", arguments: "-S -M simple -c 4"},
	{name: "select-only, prepared, 16 clients", arguments: "-S -M prepared -c 16"},
	{name: "TPC-B, 4 clients", arguments: "-c 4"},
	{name: "TPC-B, 16 clients", arguments: "-c 16"},
	{name: "TPC-B, 4 clients, synchronous_commit off", arguments: "-c 4", options: "-c synchronous_commit=off"},
}

const (
	pgbenchSeconds = 2
	// branchesPerScale yields one million accounts at scale 1.
	branchesPerScale  = 10
	balanceCheckQuery = `SELECT coalesce(sum(delta), 0) = ALL (
		SELECT sum(abalance) FROM pgbench_accounts UNION ALL SELECT sum(tbalance) FROM pgbench_tellers UNION ALL SELECT sum(bbalance) FROM pgbench_branches)
		FROM pgbench_history`
)

var tpsPattern = regexp.MustCompile(`(?s)failed transactions: 0 .*tps = ([\d.]+)`)

func (m *postgresComparison) runPgbench(ctx context.Context) (err error) {
	if !slices.ContainsFunc(pgbenchRuns, func(r pgbenchRun) bool { return m.isAnySelected(r.name) }) {
		return nil
	}
	durable := &coppiceClient{dataDir: filepath.Join(m.dir, "data")}
	defer func() { err = errors.Join(err, durable.close()) }()
	if err := durable.start(ctx, m.opts, m.dir); err != nil {
		return err
	}
	branches := strconv.Itoa(max(int(m.opts.scale*branchesPerScale), 1))
	for _, url := range []string{durable.url, m.postgres.url} {
		if _, err := runCommand(newPostgresCommand(ctx, "pgbench", "-i", "-s", branches, url)); err != nil {
			return err
		}
	}
	conns := []*pgconn.PgConn{durable.conn, m.postgres.conn}
	for _, conn := range conns {
		if err := conn.Exec(ctx, "CHECKPOINT").Close(); err != nil {
			return err
		}
	}
	for _, r := range pgbenchRuns {
		if err := m.compareTrials(r.name, unitTPS, maxSlowRounds, r.newTrial(ctx, durable.url, m.opts.threads),
			r.newTrial(ctx, m.postgres.url, m.opts.threads)); err != nil {
			return err
		}
	}
	for _, conn := range conns {
		if result := conn.ExecParams(ctx, balanceCheckQuery, nil, nil, nil, nil).Read(); result.Err != nil ||
			string(result.Rows[0][0]) != "t" {
			return errors.Join(errors.New("the balance totals differ from the sum of pgbench_history.delta"),
				result.Err)
		}
	}
	return nil
}

func (r pgbenchRun) newTrial(ctx context.Context, url string, threads int) trial {
	return func() (float64, error) {
		args := strings.Fields(fmt.Sprintf("%s -n -j %d -T %d", r.arguments, threads, pgbenchSeconds))
		cmd := newPostgresCommand(ctx, "pgbench", append(args, url)...)
		cmd.Env = append(cmd.Environ(), "PGOPTIONS="+r.options)
		report, err := runCommand(cmd)
		if err != nil {
			return 0, err
		}
		match := tpsPattern.FindStringSubmatch(report)
		if match == nil {
			return 0, fmt.Errorf("transactions failed:\n%s", report)
		}
		return strconv.ParseFloat(match[1], 64)
	}
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// baseline is the engine that Coppice is compared with.
type baseline struct {
	name     string
	query    queryRunner
	isDuckDB bool
	// reportsSlowdown adds the inverse of the mean ratio to the summary.
	reportsSlowdown bool
	// writer, if set, is a background writer that is paused while the baseline runs.
	writer *periodicTask
}

// selfBaselines maps the values of -against to functions that replace DuckDB with a Coppice baseline, after the data is
// loaded.
var selfBaselines = map[string]func(context.Context, *engines) error{
	"one-worker": setUpOneWorkerBaseline,
	"unchanged":  setUpUnchangedBaseline,
}

// openConnection opens another connection to the same server. It stays open until the program exits.
func (c *coppiceClient) openConnection(ctx context.Context, database, settings string) (*coppiceClient, error) {
	config, err := pgconn.ParseConfig(c.url)
	if err != nil {
		return nil, err
	}
	config.Database = cmp.Or(database, config.Database)
	other := new(coppiceClient)
	if other.conn, err = pgconn.ConnectConfig(ctx, config); err != nil {
		return nil, err
	}
	return other, other.execScript(ctx, settings)
}

func setUpOneWorkerBaseline(ctx context.Context, e *engines) error {
	other, err := e.coppice.openConnection(ctx, "", "SET coppice.workers = 1")
	if err == nil {
		e.baseline = baseline{name: "1 worker", query: other.runQuery}
	}
	return err
}

// copyDatabaseAsBaseline makes a copy of the current database the baseline.
func (e *engines) copyDatabaseAsBaseline(ctx context.Context) error {
	current, err := e.coppice.runQuery(ctx, "SELECT current_database()", true)
	if err != nil {
		return err
	}
	if err := e.coppice.execScript(ctx, "CREATE DATABASE unchanged TEMPLATE "+current[0][0].text); err != nil {
		return err
	}
	other, err := e.coppice.openConnection(ctx, "unchanged", "")
	if err == nil {
		e.baseline = baseline{name: "unchanged", query: other.runQuery, reportsSlowdown: true}
	}
	return err
}

// setUpUnchangedBaseline uses a copy of the database as the baseline. In the original, it updates 1% of the rows of
// every table, and starts a background writer on the largest. The updates change no value, so the results still match.
func setUpUnchangedBaseline(ctx context.Context, e *engines) error {
	if err := e.copyDatabaseAsBaseline(ctx); err != nil {
		return err
	}
	tables, err := e.coppice.runQuery(ctx, `
		SELECT relname, (SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum = 1), (SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum = c.relnatts)
		FROM pg_class AS c WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace ORDER BY reltuples`, true)
	if err != nil {
		return err
	}
	var update, key, name string
	for _, t := range tables {
		name, key = t[0].text, t[1].text
		update = fmt.Sprintf("UPDATE %s SET %s = %[2]s WHERE ", name, t[2].text)
		if err := e.coppice.execScript(ctx, update+"random() < 0.01"); err != nil {
			return err
		}
	}
	keys, err := e.coppice.runQuery(ctx,
		fmt.Sprintf("SELECT %s FROM %s WHERE random() < 0.01 ORDER BY random()", key, name), true)
	if err != nil {
		return err
	}
	conn, err := e.coppice.openConnection(ctx, "", "")
	if err == nil {
		e.baseline.writer = startPeriodicTask(ctx, writeInterval, func(i int) error {
			return conn.execScript(ctx, update+key+" = "+keys[i%len(keys)][0].text)
		})
	}
	return err
}

// writeInterval throttles the writer. An unthrottled writer would occupy a core and dominate the measurement.
const writeInterval = 5 * time.Millisecond

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// table is a DuckDB table. columns is its column list in CREATE TABLE syntax.
type table struct{ name, columns string }

func (d *duckDBClient) listTables(ctx context.Context) (tables []table, err error) {
	rows, err := d.runQuery(ctx, `
		SELECT table_name, string_agg(column_name || ' ' || data_type || if(is_nullable = 'NO', ' NOT NULL', ''), ', ' ORDER BY ordinal_position)
		FROM information_schema.columns JOIN information_schema.tables USING (table_catalog, table_schema, table_name)
		WHERE table_type = 'BASE TABLE' GROUP BY 1 ORDER BY 1`, true)
	for _, r := range rows {
		tables = append(tables, table{r[0].text, strings.ReplaceAll(r[1].text, " DOUBLE", " float8")})
	}
	return tables, err
}

// copyTables copies all DuckDB tables to Coppice through CSV files.
func (e *engines) copyTables(ctx context.Context) error {
	tables, err := e.duckDB.listTables(ctx)
	if err != nil {
		return err
	}
	var loadDuration time.Duration
	for _, t := range tables {
		elapsed, err := e.copyTable(ctx, &e.coppice, t)
		if err != nil {
			return fmt.Errorf("loading %s: %w", t.name, err)
		}
		loadDuration += elapsed
	}
	fmt.Printf("Coppice read the CSV files in %.1f s\n", loadDuration.Seconds())
	return nil
}

func (e *engines) copyTable(ctx context.Context, target *coppiceClient, t table) (time.Duration, error) {
	path := filepath.Join(e.dir, t.name+".csv")
	if err := e.duckDB.execScript(ctx,
		fmt.Sprintf("COPY %s TO '%s' (HEADER false)", t.name, strings.ReplaceAll(path, "'", "''"))); err != nil {
		return 0, err
	}
	if err := target.execScript(ctx, fmt.Sprintf("CREATE TABLE %s (%s)", t.name, t.columns)); err != nil {
		return 0, err
	}
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer os.Remove(path)
	defer file.Close()
	startTime := time.Now()
	err = target.copyFrom(ctx, t.name, file)
	return time.Since(startTime), err
}

// queryPostgres returns the reference result when Coppice and DuckDB differ. It starts PostgreSQL, loads the tables
// named in text, and runs text.
func (e *engines) queryPostgres(ctx context.Context, text string) (rows []row, err error) {
	tables, err := e.duckDB.listTables(ctx)
	if err != nil {
		return nil, err
	}
	server, err := startPostgres(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, server.close()) }()
	client := &coppiceClient{conn: server.conn}
	for _, t := range tables {
		if !regexp.MustCompile(`\b` + t.name + `\b`).MatchString(text) {
			continue
		}
		if _, err := e.copyTable(ctx, client, t); err != nil {
			return nil, err
		}
	}
	if err := client.execScript(ctx, "ANALYZE; SET work_mem = '256MB'"); err != nil {
		return nil, err
	}
	return client.runQuery(ctx, text, true)
}

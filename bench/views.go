package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"
)

var (
	//go:embed views/queries.sql
	viewQueries string
	//go:embed views/model.duckdb.sql
	duckDBModel string
)

func init() {
	suites["views"] = suite{defaultScale: 10,
		load: func(ctx context.Context, e *engines, opts *options) ([]query, error) {
			return parseNamedQueries(viewQueries), loadPurchasing(ctx, e, opts)
		}}
}

func loadPurchasing(ctx context.Context, e *engines, opts *options) error {
	tables, model, err := readPurchasingScripts(opts)
	if err != nil {
		return err
	}
	return e.generateData(ctx, tables+model, tables+duckDBModel)
}

func readPurchasingScripts(opts *options) (tables, model string, err error) {
	if opts.scale != math.Trunc(opts.scale) {
		return "", "", fmt.Errorf("this suite requires an integer -scale, got %g", opts.scale)
	}
	dir := filepath.Join(opts.root, "examples", "purchasing")
	tablesFile, tablesErr := os.ReadFile(filepath.Join(dir, "tables.sql"))
	modelFile, modelErr := os.ReadFile(filepath.Join(dir, "model.sql"))
	return strings.ReplaceAll(string(tablesFile), "{scale}",
		fmt.Sprint(opts.scale)), string(modelFile), errors.Join(tablesErr, modelErr)
}

// setRowCount replaces the placeholder {rows} in script with rowCount.
func setRowCount(script string, rowCount float64) string {
	return strings.ReplaceAll(script, "{rows}", fmt.Sprint(int64(rowCount)))
}

// generateData runs each engine's script and prints the durations.
func (e *engines) generateData(ctx context.Context, coppiceScript, duckDBScript string) error {
	coppiceStart := time.Now()
	if err := e.coppice.execScript(ctx, coppiceScript); err != nil {
		return err
	}
	duckDBStart := time.Now()
	err := e.duckDB.execScript(ctx, duckDBScript)
	fmt.Printf("data generation took %.1f s on Coppice and %.1f s on DuckDB\n",
		duckDBStart.Sub(coppiceStart).Seconds(), time.Since(duckDBStart).Seconds())
	return err
}

// parseNamedQueries splits file at the lines "-- name: x". An optional line "-- duckdb:" starts the query's text for
// DuckDB.
func parseNamedQueries(file string) []query {
	var queries []query
	for _, part := range strings.Split(file, "\n-- name: ")[1:] {
		name, texts, _ := strings.Cut(part, "\n")
		text, duckText, _ := strings.Cut(texts, "-- duckdb:\n")
		queries = append(queries, query{name, strings.TrimSpace(text), strings.TrimSpace(duckText)})
	}
	return queries
}

package main

import (
	"context"
	_ "embed"
)

var (
	//go:embed adhoc/tables.sql
	adhocTables string
	//go:embed adhoc/queries.sql
	adhocQueries string
	//go:embed adhoc/untuned.sql
	untunedQueries string
)

func init() {
	for name, queries := range map[string]string{"adhoc": adhocQueries, "untuned": untunedQueries} {
		suites[name] = suite{defaultScale: 1,
			load: func(ctx context.Context, e *engines, opts *options) ([]query, error) {
				return parseNamedQueries(queries), loadClickstream(ctx, e, opts)
			}}
	}
}

// visitsPerScale is the row count of the largest table at scale 1.
const visitsPerScale = 5_000_000

func loadClickstream(ctx context.Context, e *engines, opts *options) error {
	script := setRowCount(adhocTables, opts.scale*visitsPerScale)
	return e.generateData(ctx, script, script)
}

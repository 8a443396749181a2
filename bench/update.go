package main

import (
	"context"
	_ "embed"
)

var (
	//go:embed update/journal.duckdb.sql
	journalTable string
	//go:embed update/queries.sql
	updateQueries string
)

// journalRowsPerScale is the row count of the table journal at scale 1.
const journalRowsPerScale = 5_000_000

// The suite "update" measures bulk updates of a wide table.
func init() {
	suites["update"] = suite{defaultScale: 1,
		load: func(ctx context.Context, e *engines, opts *options) ([]query, error) {
			if err := e.duckDB.execScript(ctx, setRowCount(journalTable, opts.scale*journalRowsPerScale)); err != nil {
				return nil, err
			}
			return parseNamedQueries(updateQueries), e.copyTables(ctx)
		}}
}

package main

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"strings"
)

var (
	//go:embed functions/tables.sql
	sampleTables string
	//go:embed functions/scalars.sql
	scalarQueries string
	//go:embed functions/features.sql
	featureQueries string
)

func init() {
	suites["functions"] = suite{defaultScale: 1, load: loadSamples}
}

const samplesPerScale = 10_000_000

func loadSamples(ctx context.Context, e *engines, opts *options) ([]query, error) {
	// The suite has many slow queries, so -runs defaults to 1.
	runs := 1
	flag.Visit(func(f *flag.Flag) {
		if f.Name == "runs" {
			runs = opts.runs
		}
	})
	opts.runs = runs

	queries := append(parseNamedQueries(scalarQueries), parseNamedQueries(featureQueries)...)
	for i, q := range queries {
		queries[i].text, queries[i].duckDBText = buildSampleQuery(q.text), buildSampleQuery(q.duckDBText)
	}
	script := setRowCount(sampleTables, opts.scale*samplesPerScale)
	return queries, e.generateData(ctx, script, strings.ReplaceAll(script, "jsonb", "json"))
}

// summaryAggregates maps a result kind to aggregates that reduce the values v to one row, with the same text in both
// engines.
var summaryAggregates = map[string]string{
	"text":    "max(v), sum(bit_length(v))",
	"number":  "sum(v), count(v)",
	"truth":   "count(*) FILTER (WHERE v)",
	"time":    "min(v), max(v)",
	"instant": "min(v) AT TIME ZONE 'UTC', max(v) AT TIME ZONE 'UTC'",
}

// buildSampleQuery converts "kind: expression" to a query on the table sample. Any other text is returned unchanged.
func buildSampleQuery(text string) string {
	kind, expression, _ := strings.Cut(text, ": ")
	summary, ok := summaryAggregates[kind]
	if !ok {
		return text
	}
	return fmt.Sprintf("SELECT %s FROM (SELECT %s AS v FROM sample) AS s", summary, expression)
}

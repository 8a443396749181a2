package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// queryRunner executes text, and returns the result rows if keepRows is set.
type queryRunner func(ctx context.Context, text string, keepRows bool) ([]row, error)

// timings are one engine's durations for one query. The first run includes building any indexes.
type timings []time.Duration

// prefixCount is the number of prefixes that makeUniquePrefix has returned.
var prefixCount atomic.Uint64

// makeUniquePrefix returns an empty statement that no earlier call has returned, so that a query that follows it is
// parsed and planned again. The plan cache ignores whitespace and comments only in a text with a single statement.
func makeUniquePrefix() string {
	return binaryAsWhitespace.Replace(strconv.FormatUint(prefixCount.Add(1), 2)) + ";\n"
}

var binaryAsWhitespace = strings.NewReplacer("0", " ", "1", "\t")

var usesCachedPlans = flag.Bool("cached-plans", false, "repeat each query's text, so that it hits the plan cache")

// measureQuery runs text once, with no cached plan unless -cached-plans is set, and appends the duration to t.
func (t *timings) measureQuery(ctx context.Context, run queryRunner, text string) ([]row, error) {
	if !*usesCachedPlans {
		text = makeUniquePrefix() + text
	}
	startTime := time.Now()
	rows, err := run(ctx, text, len(*t) == 0)
	*t = append(*t, time.Since(startTime))
	return rows, err
}

func (t timings) getFirstMs() float64 { return convertToMilliseconds(t[0]) }

func (t timings) computeMedianMs() float64 {
	warmRuns := slices.Sorted(slices.Values(t[min(1, len(t)-1):]))
	return convertToMilliseconds(warmRuns[len(warmRuns)/2])
}

func convertToMilliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// queryComparison holds both engines' timings for one query.
type queryComparison struct {
	coppice, baseline timings
	remark            string
}

var trailingOrderByPattern = regexp.MustCompile(`(?is)\border\s+by\b[^()]*$`)

// compareQuery runs q alternately on Coppice and on the baseline, and compares the results of the first run.
func compareQuery(ctx context.Context, e *engines, q query, runs int) (o queryComparison, err error) {
	r := e.baseline
	baselineText := q.text
	if r.isDuckDB {
		baselineText = cmp.Or(q.duckDBText, q.text)
	}
	var got, expected []row
	for range runs + 1 {
		coppiceRows, err := o.coppice.measureQuery(ctx, e.coppice.runQuery, q.text)
		if err != nil {
			return o, fmt.Errorf("on Coppice: %w", err)
		}
		r.writer.pause()
		baselineRows, err := o.baseline.measureQuery(ctx, r.query, baselineText)
		r.writer.resume()
		if err != nil {
			return o, fmt.Errorf("on %s: %w", r.name, err)
		}
		got = append(got, coppiceRows...)
		expected = append(expected, baselineRows...)
	}
	sameOrder, err := compareResults(got, expected)
	if err != nil && r.isDuckDB && *postgresBinDir != "" {
		if expected, err = e.queryPostgres(ctx, q.text); err == nil {
			sameOrder, err = compareResults(got, expected)
			o.remark = "  matches PostgreSQL, not DuckDB"
		}
	}
	if !sameOrder && trailingOrderByPattern.MatchString(q.text) {
		o.remark += "  same rows in a different order"
	}
	return o, err
}

// minimumRatio is the lowest ratio observed and the name of its query.
type minimumRatio struct {
	ratio float64
	name  string
}

func (x *minimumRatio) updateMinimum(ratio float64, name string) {
	if x.name == "" || ratio < x.ratio {
		*x = minimumRatio{ratio, name}
	}
}

// compareQueries prints a line for each query, then the geometric means. A ratio above 1 means that Coppice is faster.
// It omits the queries that opts does not select.
func compareQueries(ctx context.Context, e *engines, queries []query, opts *options) error {
	const lineFormat = "%-28s %10.2f %10.2f %10.3f %10.3f %8.2fx%s\n"
	queries = slices.DeleteFunc(queries, func(q query) bool { return !opts.nameFilter.MatchString(q.name) })
	fmt.Printf("\n%-28s %21s %21s\n", "", "first run, ms", "median, ms")
	fmt.Printf("%-28s %10s %10[3]s %10[2]s %10[3]s %9s\n", "query", "Coppice", e.baseline.name, "ratio")
	var logSums [4]float64
	var worst, worstFirst minimumRatio
	passedCount := 0
	for _, q := range queries {
		o, err := compareQuery(ctx, e, q, opts.runs)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			fmt.Printf("%-28s FAILED: %v\n", q.name, err)
			continue
		}
		times := [4]float64{
			o.coppice.getFirstMs(), o.baseline.getFirstMs(), o.coppice.computeMedianMs(), o.baseline.computeMedianMs(),
		}
		fmt.Printf(lineFormat, q.name, times[0], times[1], times[2], times[3], times[3]/times[2], o.remark)
		for i, t := range times {
			logSums[i] += math.Log(t)
		}
		worst.updateMinimum(times[3]/times[2], q.name)
		worstFirst.updateMinimum(times[3]/times[0], q.name)
		passedCount++
	}
	if passedCount > 0 {
		mean := func(i int) float64 { return math.Exp(logSums[i] / float64(passedCount)) }
		fmt.Printf(lineFormat, "geometric mean", mean(0), mean(1), mean(2), mean(3), mean(3)/mean(2), "")
		fmt.Printf("\nworst ratio: %.2fx (%s)\n", worst.ratio, worst.name)
		if e.baseline.reportsSlowdown {
			fmt.Printf("slowdown: %.2f times the baseline's geometric mean\n", mean(2)/mean(3))
		}
		fmt.Printf("slowest first run: %.2f times the baseline's median (%s)\n", 1/worstFirst.ratio, worstFirst.name)
	}
	if bytes, ok := e.coppice.readResidentBytes(); ok {
		fmt.Printf("Coppice's resident memory: %.2f GB\n", bytes/1e9)
	}
	fmt.Printf("%d passed, %d failed\n", passedCount, len(queries)-passedCount)
	if passedCount < len(queries) {
		return fmt.Errorf("%d of %d queries failed", len(queries)-passedCount, len(queries))
	}
	return nil
}

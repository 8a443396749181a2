package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// queryPair is a query on the model and an equivalent plain query. maxRatio is the limit for the ratio of their run
// times.
type queryPair struct {
	name            string
	maxRatio        float64
	plain, modelled request
	// addsColumn is set if the modelled query has an additional last column. Otherwise the results are equal.
	addsColumn bool
	// connectionCount is the number of concurrent clients. Zero means one.
	connectionCount int
	// setupSQL is an untimed statement that runs before each query.
	setupSQL string
}

// request is a query and its protocol: simple, or prepared once and then executed.
type request struct {
	text     string
	prepared bool
	args     [][]byte
}

// preparingClient is a connection with a cache of prepared statements.
type preparingClient struct {
	coppiceClient
	statements map[string]string
}

// sendRequest executes r. A non-empty prefix is prepended to the text, so that the server parses and plans it again.
func (c *preparingClient) sendRequest(
	ctx context.Context, r request, prefix string, keepRows bool,
) (rows []row, err error) {
	if !r.prepared {
		return c.runQuery(ctx, prefix+r.text, keepRows)
	}
	var reader *pgconn.ResultReader
	if prefix != "" {
		reader = c.conn.ExecParams(ctx, prefix+r.text, r.args, nil, nil, nil)
	} else {
		name, isPrepared := c.statements[r.text]
		if !isPrepared {
			name = fmt.Sprint("s", len(c.statements))
			if _, err := c.conn.Prepare(ctx, name, r.text, nil); err != nil {
				return nil, err
			}
			c.statements[r.text] = name
		}
		reader = c.conn.ExecPrepared(ctx, name, r.args, nil, nil)
	}
	for reader.NextRow() {
		if keepRows {
			rows = append(rows, decodeWireRow(reader.Values(), reader.FieldDescriptions()))
		}
	}
	_, err = reader.Close()
	return rows, err
}

// clientPool holds the connections that all pairs share.
type clientPool struct {
	clients []*preparingClient
}

func (c *clientPool) openConnections(ctx context.Context, url string, count int, opts *options) error {
	for len(c.clients) < count {
		newClient := &preparingClient{statements: map[string]string{}}
		c.clients = append(c.clients, newClient)
		if err := newClient.start(ctx, &options{url: url, threads: opts.threads, settings: opts.settings},
			""); err != nil {
			return err
		}
	}
	return nil
}

// measureRequest sends r on each of p's connections concurrently, and returns the time until all have their results.
func (c *clientPool) measureRequest(ctx context.Context, p queryPair, r request, cached bool) (time.Duration, error) {
	if p.setupSQL != "" {
		if err := c.clients[0].execScript(ctx, p.setupSQL); err != nil {
			return 0, err
		}
	}
	count := max(p.connectionCount, 1)
	prefixes, errs := make([]string, count), make([]error, count)
	for i := 0; i < count && !cached; i++ {
		prefixes[i] = makeUniquePrefix()
	}
	send := func(i int) { _, errs[i] = c.clients[i].sendRequest(ctx, r, prefixes[i], false) }
	var group sync.WaitGroup
	startTime := time.Now()
	for i := 1; i < count; i++ {
		group.Go(func() { send(i) })
	}
	send(0)
	group.Wait()
	return time.Since(startTime), errors.Join(errs...)
}

// minDurationPerRun is the minimum measurement time for a pair per unit of -runs. A single execution is too noisy to
// resolve a 10% difference.
const minDurationPerRun = 50 * time.Millisecond

// comparison holds a pair's median times in milliseconds, and the median of the per-round ratios, which is less
// sensitive to varying machine load.
type comparison struct{ plain, modelled, ratio float64 }

// comparePair times the two queries of p alternately, and swaps their order in each round.
func (c *clientPool) comparePair(ctx context.Context, p queryPair, runs int, cached bool) (comparison, error) {
	var times [2]timings
	var ratios []float64
	deadline := time.Now().Add(time.Duration(runs) * minDurationPerRun)
	for round := 0; round <= 2*runs || time.Now().Before(deadline); round++ {
		for _, side := range []int{round % 2, 1 - round%2} {
			elapsed, err := c.measureRequest(ctx, p, []request{p.plain, p.modelled}[side], cached)
			if err != nil {
				return comparison{}, err
			}
			times[side] = append(times[side], elapsed)
		}
		ratios = append(ratios, float64(times[1][round])/float64(times[0][round]))
	}
	slices.Sort(ratios)
	return comparison{times[0].computeMedianMs(), times[1].computeMedianMs(), ratios[len(ratios)/2]}, nil
}

func (c *preparingClient) checkResults(ctx context.Context, p queryPair) error {
	expected, plainErr := c.sendRequest(ctx, p.plain, "", true)
	got, modelledErr := c.sendRequest(ctx, p.modelled, "", true)
	if err := errors.Join(plainErr, modelledErr); err != nil {
		return err
	}
	for i := 0; i < len(got) && p.addsColumn; i++ {
		got[i] = got[i][:len(got[i])-1]
	}
	if _, err := compareResults(got, expected); err != nil || len(got) == 0 {
		return errors.New("the results differ, or are empty")
	}
	return nil
}

// comparePairs prints a line for each pair. maxRatio applies only to the runs with a cached plan.
func comparePairs(ctx context.Context, url string, pairs []queryPair, opts *options) (err error) {
	c := new(clientPool)
	defer func() {
		for _, member := range c.clients {
			err = errors.Join(err, member.close())
		}
	}()
	fmt.Printf("\n%-36s %35s %29s\n%-36s %9s %9s %7s %7s %11s %9s %7s\n", "", "repeated, plan cached: median ms",
		"planned each time",
		"query", "plain", "modelled", "ratio", "limit", "plain", "modelled", "ratio")
	failedCount := 0
	for _, p := range pairs {
		if err := c.openConnections(ctx, url, max(p.connectionCount, 1), opts); err != nil {
			return err
		}
		if err := c.clients[0].checkResults(ctx, p); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
		cached, cachedErr := c.comparePair(ctx, p, opts.runs, true)
		uncached, uncachedErr := c.comparePair(ctx, p, opts.runs, false)
		if err := errors.Join(cachedErr, uncachedErr); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
		remark := ""
		if opts.runs > 0 && cached.ratio > p.maxRatio {
			failedCount++
			remark = "  MISSED"
		}
		fmt.Printf("%-36s %9.3f %9.3f %6.2fx %6.2fx %11.3f %9.3f %6.2fx%s\n",
			p.name, cached.plain, cached.modelled, cached.ratio, p.maxRatio, uncached.plain, uncached.modelled,
			uncached.ratio, remark)
	}
	if failedCount > 0 {
		return fmt.Errorf("%d of %d ratios exceed their limit", failedCount, len(pairs))
	}
	return nil
}

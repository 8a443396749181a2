package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// The suite "concurrency" runs TPC-H with an increasing number of concurrent clients, while another client runs point
// lookups.
//
//	go run -C bench . concurrency
func init() { suites["concurrency"] = suite{defaultScale: 1, run: runConcurrencySuite} }

const (
	// totalPassCount is the number of passes over the queries, summed over all clients. It is a multiple of each client
	// count.
	totalPassCount = 32
	lookupInterval = 10 * time.Millisecond
)

func runConcurrencySuite(ctx context.Context, e *engines, opts *options) error {
	queries, err := suites["tpch"].load(ctx, e, opts)
	if err == nil {
		err = runPasses(ctx, &e.coppice, queries, 0, 1) // builds the join indexes
	}
	if err != nil {
		return err
	}
	fmt.Printf("\n%-8s %10s %28s\n%-8s %10s %9s %9s %8s\n", "", "queries", "point query, ms", "clients", "per second",
		"median", "p99", "max")
	for _, clientCount := range []int{1, 2, 16} {
		elapsed, lookupLatencies, err := runConcurrentClients(ctx, &e.coppice, queries, clientCount)
		if err != nil {
			return err
		}
		quantile := func(fraction float64) float64 {
			return convertToMilliseconds(lookupLatencies[int(fraction*float64(len(lookupLatencies)-1))])
		}
		fmt.Printf("%-8d %10.1f %9.2f %9.2f %8.2f\n", clientCount,
			float64(totalPassCount*len(queries))/elapsed.Seconds(), quantile(0.5), quantile(0.99), quantile(1))
	}
	return nil
}

// runConcurrentClients returns the elapsed time of clientCount clients, and the sorted latencies of the concurrent
// lookups.
func runConcurrentClients(
	ctx context.Context, c *coppiceClient, queries []query, clientCount int,
) (elapsed time.Duration, lookupLatencies []time.Duration, err error) {
	lookupTask := startPeriodicTask(ctx, lookupInterval, func(i int) error {
		startTime := time.Now()
		_, err := c.runQuery(ctx, fmt.Sprint("SELECT * FROM customer WHERE c_custkey = ", 1+i), false)
		lookupLatencies = append(lookupLatencies, time.Since(startTime))
		return err
	})
	var group sync.WaitGroup
	errs := make([]error, clientCount)
	startTime := time.Now()
	for i := range clientCount {
		group.Go(func() {
			conn, err := c.openConnection(ctx, "", "")
			errs[i] = err
			if err == nil {
				errs[i] = errors.Join(runPasses(ctx, conn, queries, i, totalPassCount/clientCount),
					conn.conn.Close(ctx))
			}
		})
	}
	group.Wait()
	elapsed = time.Since(startTime)
	err = errors.Join(lookupTask.stop(), errors.Join(errs...))
	slices.Sort(lookupLatencies)
	return elapsed, lookupLatencies, err
}

// runPasses runs all queries passCount times, starting at queries[firstIndex].
func runPasses(ctx context.Context, c *coppiceClient, queries []query, firstIndex, passCount int) error {
	for i := range passCount * len(queries) {
		if _, err := c.runQuery(ctx, queries[(firstIndex+i)%len(queries)].text, false); err != nil {
			return err
		}
	}
	return nil
}

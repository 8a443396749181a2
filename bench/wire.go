package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// The suite "wire" measures bulk loading, result streaming and small transactions.
//
//	go run -C bench . -postgres /usr/lib/postgresql/18/bin wire
func init() {
	suites["wire"] = suite{defaultScale: 1,
		run: wrapWithPostgres(func(ctx context.Context, m *postgresComparison) error {
			if err := m.compareCopyAndStreaming(ctx); err != nil {
				return err
			}
			return m.runPgbench(ctx)
		})}
}

// postgresComparison is a benchmark run that includes a PostgreSQL server.
type postgresComparison struct {
	*engines
	opts     *options
	postgres *postgresServer
	// headerOnce prints the column headings before the first result of compareTrials.
	headerOnce sync.Once
}

func wrapWithPostgres(
	run func(context.Context, *postgresComparison) error,
) func(context.Context, *engines, *options) error {
	return func(ctx context.Context, e *engines, opts *options) (err error) {
		m := &postgresComparison{engines: e, opts: opts}
		if m.postgres, err = startPostgres(ctx); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, m.postgres.close()) }()
		fmt.Println("PostgreSQL", m.postgres.conn.ParameterStatus("server_version"))
		return run(ctx, m)
	}
}

func (m *postgresComparison) isAnySelected(names ...string) bool {
	return slices.ContainsFunc(names, m.opts.nameFilter.MatchString)
}

// unit is the unit of a trial's measurement.
type unit string

const (
	unitMilliseconds unit = "ms"
	unitTPS          unit = "tps"
)

// trial takes one measurement on one engine.
type trial func() (float64, error)

func newTimedTrial(run func() error) trial {
	return func() (float64, error) {
		startTime := time.Now()
		err := run()
		return convertToMilliseconds(time.Since(startTime)), err
	}
}

// maxSlowRounds limits the number of rounds for trials that take seconds.
const maxSlowRounds = 3

// compareTrials runs coppice and peer alternately, and prints their medians. A ratio above 1 means that Coppice is
// faster.
func (m *postgresComparison) compareTrials(name string, u unit, rounds int, coppice, peer trial) error {
	if !m.isAnySelected(name) {
		return nil
	}
	rounds = max(min(rounds, m.opts.runs), 1)
	var measurements [2][]float64
	for range rounds {
		for i, runTrial := range []trial{coppice, peer} {
			measurement, err := runTrial()
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			measurements[i] = append(measurements[i], measurement)
		}
	}
	slices.Sort(measurements[0])
	slices.Sort(measurements[1])
	coppiceMedian, peerMedian := measurements[0][rounds/2], measurements[1][rounds/2]
	ratio := coppiceMedian / peerMedian
	if u == unitMilliseconds {
		ratio = peerMedian / coppiceMedian
	}
	m.headerOnce.Do(func() { fmt.Printf("\n%-50s %12s %12s %9s\n", "", "Coppice", "peer", "ratio") })
	fmt.Printf("%-50s %12.2f %12.2f %8.2fx\n", name+", "+string(u), coppiceMedian, peerMedian, ratio)
	return nil
}

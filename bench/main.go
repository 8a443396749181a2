// Command bench loads a suite into Coppice, over the wire protocol, and into an in-process DuckDB. It checks that their
// results match, then times them alternately with the same number of threads.
//
//	go run -C bench . tpch
//	go run -C bench . -scale 1 views
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// options are the flags.
type options struct {
	scale      float64
	threads    int
	runs       int
	nameFilter *regexp.Regexp
	noKeys     bool
	isDurable  bool
	simd       string
	// root is the checkout from which the server is built, unless url selects a running server.
	root, url string
	// baselineRoot, if set, is a checkout whose build replaces DuckDB as the baseline.
	baselineRoot string
	settings     []string
	// setUpBaseline, if set, replaces DuckDB with the baseline that -against or -updates selects.
	setUpBaseline func(context.Context, *engines) error
}

// suite is a data set and its queries.
type suite struct {
	defaultScale float64
	// isDurable gives the server a data directory, so that its commits are synced as PostgreSQL's are.
	isDurable bool
	// load loads the data into both engines and returns the queries.
	load func(ctx context.Context, e *engines, opts *options) ([]query, error)
	// run, if set, replaces load and the standard comparison.
	run func(ctx context.Context, e *engines, opts *options) error
}

// suites maps names to suites. Each suite registers itself in an init function.
var suites = map[string]suite{}

// query is a benchmark query with equivalent text for both engines.
type query struct {
	name, text string
	// duckDBText is set if DuckDB needs different SQL.
	duckDBText string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := runBenchmark(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseOptions() (*options, suite, error) {
	opts := &options{nameFilter: regexp.MustCompile("")}
	flag.Float64Var(&opts.scale, "scale", 0, "scale factor of the data (default: depends on the suite)")
	flag.IntVar(&opts.threads, "threads", runtime.NumCPU(), "threads for each engine")
	flag.IntVar(&opts.runs, "runs", 9, "timed runs after the first; 0 only checks the results")
	flag.BoolVar(&opts.noKeys, "no-keys", false, "declare no primary or foreign keys")
	flag.StringVar(&opts.simd, "simd", "auto", "Coppice's SIMD level: auto, avx2 or off")
	flag.StringVar(&opts.root, "root", "..", "the Coppice checkout")
	flag.StringVar(&opts.url, "url", "", "use the empty database of a running server instead of starting one")
	flag.StringVar(&opts.baselineRoot, "baseline", "",
		"time Coppice against the build of another checkout, in this `directory`")
	flag.Func("only", "run the queries whose names match this `regexp`", func(s string) (err error) {
		opts.nameFilter, err = regexp.Compile(s)
		return err
	})
	flag.Func("set", "a Coppice setting, as `name=value`; may be repeated", func(s string) error {
		opts.settings = append(opts.settings, s)
		return nil
	})
	flag.Func("against",
		"time Coppice against itself, with this `baseline`: one-worker, or unchanged to measure the cost of updates",
		func(s string) error {
			if opts.setUpBaseline = selfBaselines[s]; opts.setUpBaseline == nil {
				return errors.New("expected one-worker or unchanged")
			}
			return nil
		})
	flag.Func("updates",
		"time tpch against unchanged data, after ten rounds of updates of this `kind`: numeric, text or reinsert",
		func(s string) error {
			variant, ok := updateVariants[s]
			if !ok {
				return errors.New("expected numeric, text or reinsert")
			}
			opts.setUpBaseline = variant.setUpBaseline
			return nil
		})
	flag.Parse()
	s, ok := suites[flag.Arg(0)]
	if !ok || flag.NArg() != 1 {
		return nil, s, fmt.Errorf("expected one suite name after the flags: %s",
			strings.Join(slices.Sorted(maps.Keys(suites)), ", "))
	}
	if opts.scale == 0 {
		opts.scale = s.defaultScale
	}
	opts.isDurable = s.isDurable
	return opts, s, nil
}

func runBenchmark(ctx context.Context) (err error) {
	opts, s, err := parseOptions()
	if err != nil {
		return err
	}
	e, err := startEngines(ctx, opts)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.close()) }()
	fmt.Printf("%s at scale %g, %d threads each, DuckDB %s\n", flag.Arg(0), opts.scale, opts.threads, e.duckDB.version)
	if s.run != nil {
		return s.run(ctx, e, opts)
	}
	queries, err := s.load(ctx, e, opts)
	if err == nil && opts.setUpBaseline != nil {
		err = opts.setUpBaseline(ctx, e)
	}
	if err != nil {
		return err
	}
	if opts.baselineRoot != "" {
		baselineEngines, startErr := startBaselineBuild(ctx, *opts, s)
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, baselineEngines.close()) }()
		e.baseline = baseline{name: "baseline", query: baselineEngines.coppice.runQuery}
	}
	return compareQueries(ctx, e, queries, opts)
}

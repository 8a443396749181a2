package differential

import (
	"context"
	"flag"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/coppicedb/coppice/engine/tuning"
	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
	"github.com/coppicedb/coppice/server/ddl"
)

var (
	firstSeed     = flag.Uint64("seed", 1, "the seed of the first script")
	queryCount    = flag.Int("queries", 3000, "how many queries to compare")
	workerCount   = flag.Int("workers", 2, "how many scripts to run concurrently")
	maxFailures   = flag.Int("failures", 3, "after how many failed scripts to stop")
	shrinkTimeout = flag.Duration("shrink", 10*time.Second, "how long to shrink a script that fails")
)

// The servers have a high allocation rate and a small live heap, so with the default GOGC a quarter of the run time is
// garbage collection.
func TestMain(m *testing.M) {
	debug.SetGCPercent(400)
	m.Run()
}

func TestOptimisationsPreserveResults(t *testing.T) {
	runComparison(t, func() *Trial { return startTrialWithThresholds(t, connectToNewServer(t), false) })
}

func TestResultsMatchPostgreSQL(t *testing.T) {
	url := os.Getenv("COPPICE_TEST_POSTGRES")
	if url == "" {
		t.Skip("COPPICE_TEST_POSTGRES is not set")
	}
	runComparison(t, func() *Trial {
		postgres, err := pgconn.Connect(t.Context(), url)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = postgres.Close(context.Background()) })
		return startTrialWithThresholds(t, postgres, true)
	})
}

// referenceLocale is the locale of the PostgreSQL reference server.
var referenceLocale = ddl.LocaleOptions{Locale: "C"}

func connectToNewServer(t *testing.T) *pgconn.PgConn {
	return harness.StartServerWithConfig(t, server.Config{Locale: referenceLocale}).Connect(t).PgConn()
}

// startTrialWithThresholds starts a subject server that runs each step with that step's executor thresholds.
// Its worker count is fixed, so that a seed selects the same algorithms on every machine.
func startTrialWithThresholds(t *testing.T, reference *pgconn.PgConn, isPostgres bool) *Trial {
	thresholds := new(atomic.Pointer[tuning.Thresholds])
	subject := harness.StartServerWithConfig(t,
		server.Config{Locale: referenceLocale, Workers: 3, GetThresholds: thresholds.Load})
	trial := startTrial(t, subject.Connect(t).PgConn(), reference, isPostgres)
	trial.thresholds = thresholds
	return trial
}

func startTrial(t *testing.T, subject, reference *pgconn.PgConn, isPostgres bool) *Trial {
	trial, err := NewTrial(t.Context(), subject, reference, isPostgres)
	t.Cleanup(func() {
		if err := trial.Close(context.Background()); err != nil {
			t.Error(err)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return trial
}

// comparisonProgress is the shared state of a comparison's workers.
type comparisonProgress struct {
	mutex        sync.Mutex
	nextSeed     uint64
	counts       Counts
	failureCount int
}

// takeSeed returns the next script's seed, or false once queryCount or maxFailures is reached.
func (p *comparisonProgress) takeSeed() (uint64, bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.counts.Queries.Statements >= *queryCount || p.failureCount >= *maxFailures {
		return 0, false
	}
	p.nextSeed++
	return p.nextSeed - 1, true
}

func (p *comparisonProgress) addScript(counts Counts, failed bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.counts.Add(counts)
	if failed {
		p.failureCount++
	}
}

func runComparison(t *testing.T, newTrial func() *Trial) {
	p := &comparisonProgress{nextSeed: *firstSeed}
	trials := make([]*Trial, *workerCount)
	for i := range trials {
		trials[i] = newTrial()
	}
	var workers sync.WaitGroup
	for _, trial := range trials {
		workers.Go(func() {
			for seed, ok := p.takeSeed(); ok; seed, ok = p.takeSeed() {
				p.addScript(runSeed(t, trial, seed))
			}
		})
	}
	workers.Wait()
	t.Logf("seeds %d to %d:\n%s", *firstSeed, p.nextSeed-1, &p.counts)
	if p.counts.Skipped > p.counts.Queries.Statements/50 {
		t.Errorf("the reference could not run %d statements, and ran %d queries", p.counts.Skipped,
			p.counts.Queries.Statements)
	}
}

func runSeed(t *testing.T, trial *Trial, seed uint64) (counts Counts, failed bool) {
	script := NewScript(seed)
	difference, counts, err := trial.Run(t.Context(), script)
	if err != nil {
		t.Errorf("seed %d: %v", seed, err)
	} else if difference != nil {
		script, difference = trial.Shrink(t.Context(), script, difference, time.Now().Add(*shrinkTimeout))
		t.Errorf("seed %d:\n%s%s", seed, script, difference)
	}
	return counts, err != nil || difference != nil
}

// With coppice.trust_declarations on, data that violates a declaration produces wrong results, which the generator must
// detect.
func TestIncorrectJoinPruningIsDetectedAndShrunk(t *testing.T) {
	subject := harness.StartServer(t).Connect(t)
	subject.RunQuery("SET coppice.trust_declarations = on")
	trial := startTrial(t, subject.PgConn(), connectToNewServer(t), false)
	for seed := range uint64(5) {
		script := NewScript(seed)
		difference, _, err := trial.Run(t.Context(), script)
		if err != nil {
			t.Fatal(err)
		}
		if difference != nil {
			script, _ = trial.Shrink(t.Context(), script, difference, time.Now().Add(2*time.Minute))
			if len(script.steps) > 6 || len(script.String()) > 3000 {
				t.Errorf("shrunk only to:\n%s", script)
			}
			return
		}
	}
	t.Error("no difference found")
}

func TestRenderResolvesNestedDialectVariants(t *testing.T) {
	sql := "a " + formatDialectVariants("b "+formatDialectVariants("c", "d"), formatDialectVariants("e", "f")+" g")
	if extended, standard := renderDialect(sql, false), renderDialect(sql, true); extended != "a b c" ||
		standard != "a f g" {
		t.Errorf("got %q and %q", extended, standard)
	}
}

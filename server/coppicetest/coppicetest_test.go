package coppicetest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// openConnection never closes the connection, to simulate a test that leaks it.
func openConnection(t testing.TB, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func expectResult(t testing.TB, conn *pgx.Conn, sql, expected string) {
	t.Helper()
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	if err != nil {
		t.Errorf("%s: %v", sql, err)
	} else if got := string(results[len(results)-1].Rows[0][0]); got != expected {
		t.Errorf("%s: got %s, expected %s", sql, got, expected)
	}
}

// newItemTemplate returns a Template whose migration inserts rowCount rows and leaves its connection open.
func newItemTemplate(t testing.TB, rowCount int) *Template {
	template := NewTemplate(func(ctx context.Context, url string) error {
		conn, err := pgx.Connect(ctx, url)
		if err != nil {
			return err
		}
		t.Cleanup(func() { _ = conn.Close(ctx) })
		_, err = conn.Exec(ctx,
			fmt.Sprintf(`CREATE TABLE item (id serial PRIMARY KEY, name text UNIQUE, price numeric(9, 2));
			INSERT INTO item (name, price) SELECT 'item ' || g, g %% 100 FROM generate_series(1, %d) g`, rowCount))
		return err
	})
	t.Cleanup(func() { _ = template.Close() })
	return template
}

func TestServerClosesOnTestCleanup(t *testing.T) {
	var url string
	t.Run("inner", func(t *testing.T) {
		url = Start(t)
		expectResult(t, openConnection(t, url), "CREATE TABLE t (n int); SELECT count(*) FROM t", "0")
		expectResult(t, openConnection(t, Start(t)), "SELECT to_regclass('t') IS NULL", "t")
	})
	if _, err := pgx.Connect(t.Context(), url); err == nil {
		t.Error("the server accepts connections after the test's cleanup")
	}
}

// resourceUsage holds the counters that a leak would increase.
type resourceUsage struct{ goroutines, descriptors, reserved, heap int }

func measureResourceUsage(template *Template) resourceUsage {
	runtime.GC()
	runtime.GC() // the second cycle empties the sync.Pool victim caches
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	descriptors, _ := os.ReadDir("/proc/self/fd") // empty on systems without /proc
	return resourceUsage{
		runtime.NumGoroutine(), len(descriptors), int(template.server.MemoryUsed()), int(stats.HeapAlloc),
	}
}

func TestParallelClonesAreIsolatedAndDoNotLeak(t *testing.T) {
	const testCount, rowCount, heapTolerance = 200, 70_000, 2 << 20
	template := newItemTemplate(t, rowCount)
	// runSubtests runs n subtests concurrently, regardless of -parallel.
	runSubtests := func(n int) {
		var written, finished sync.WaitGroup
		written.Add(n)
		for i := range n {
			finished.Go(func() {
				t.Run("", func(t *testing.T) {
					done := sync.OnceFunc(written.Done)
					defer done()
					conn := openConnection(t, template.Clone(t))
					expectResult(t, conn,
						fmt.Sprintf("DELETE FROM item WHERE id <= %d; INSERT INTO item (name) VALUES ('new') RETURNING id", i), fmt.Sprint(rowCount+1))
					done()
					written.Wait()
					expectResult(t, conn, "SELECT count(*) FROM item", fmt.Sprint(rowCount+1-i))
				})
			})
		}
		finished.Wait()
	}
	runSubtests(3)
	before := measureResourceUsage(template)
	runSubtests(testCount)
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		after := measureResourceUsage(template)
		if after.goroutines <= before.goroutines && after.descriptors <= before.descriptors &&
			after.reserved <= before.reserved && after.heap <= before.heap+heapTolerance {
			t.Logf("before %+v, after %+v", before, after)
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("before %+v, after %+v", before, after)
		}
	}
	expectResult(t, openConnection(t, template.Clone(t)),
		"SELECT count(*) FROM pg_database WHERE datname LIKE 'test%'", "1")
}

func TestCloneCopiesNoRows(t *testing.T) {
	template := newItemTemplate(t, 300_000)
	template.Clone(t)
	before := template.server.MemoryUsed()
	for range 10 {
		expectResult(t, openConnection(t, template.Clone(t)), "SELECT sum(price) FROM item", "14850000.00")
	}
	if growth := template.server.MemoryUsed() - before; growth > before/10 {
		t.Errorf("10 clones of a %d-byte database allocated %d more bytes", before, growth)
	}
}

// fatalRecorder is a testing.TB that records the message of Fatalf.
type fatalRecorder struct {
	testing.TB
	message string
}

func (f *fatalRecorder) Fatalf(format string, args ...any) {
	f.message = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestFailedMigrationFailsEveryTest(t *testing.T) {
	calls := 0
	template := NewTemplate(func(context.Context, string) error { calls++; return errors.New("step 7") })
	defer template.Close()
	for range 2 {
		f := &fatalRecorder{TB: t}
		var test sync.WaitGroup
		test.Go(func() { template.Clone(f) })
		test.Wait()
		if !strings.Contains(f.message, "the migration failed: step 7") || calls != 1 {
			t.Errorf("after %d calls: %q", calls, f.message)
		}
	}
}

// BenchmarkClone measures cloning a database of one million rows, without and with a connection and a first INSERT.
func BenchmarkClone(b *testing.B) {
	template := newItemTemplate(b, 1_000_000)
	template.Clone(b)
	b.Run("clone", func(b *testing.B) {
		for b.Loop() {
			template.Clone(b)
		}
	})
	b.Run("clone+insert", func(b *testing.B) {
		for b.Loop() {
			expectResult(b, openConnection(b, template.Clone(b)),
				"INSERT INTO item (name) VALUES ('new') RETURNING id", "1000001")
		}
	})
}

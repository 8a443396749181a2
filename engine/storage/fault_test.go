package storage

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/datadir"
	"github.com/coppicedb/coppice/engine/storage/storagetest"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/sql/pgerr"
)

type step func(*transaction.Cluster) error

func newCommitStep(statements ...statement) step {
	return func(c *transaction.Cluster) error { return commitStatements(c, statements...) }
}

// newCompactingStep returns a step that commits statements, and waits until a compaction has finished or failed.
func newCompactingStep(statements ...statement) step {
	return func(c *transaction.Cluster) error {
		countAttempts := func() int64 { return c.CompactionStats().CompactionCount + c.CompactionStats().FailureCount }
		attemptCount := countAttempts()
		err := commitStatements(c, statements...)
		for err == nil && countAttempts() == attemptCount {
			time.Sleep(100 * time.Microsecond)
		}
		return err
	}
}

var script = []step{
	newCommitStep(accounts.Create(storagetest.PrimaryKey), accounts.Insert(storagetest.GenerateRows(0, 50)...)),
	newCommitStep(entries.Create()),
	newCommitStep(requireTables(accounts, entries), accounts.AddAmount(5, 1, 2),
		entries.Insert(storagetest.GenerateRows(0, 2200)...)),
	(*transaction.Cluster).WriteCheckpoint,
	newCompactingStep(requireEntry(10), entries.Delete(storagetest.GenerateKeys(10, 2190)...)),
	newCommitStep(cloneDatabase),
	func(c *transaction.Cluster) error {
		return commitInDatabase(c, clone, requireTables(accounts), accounts.Delete(3))
	},
	newCommitStep(requireTables(accounts), accounts.Insert(row{Key: 60, Note: "new"})),
	(*transaction.Cluster).WriteCheckpoint,
	newCommitStep(requireEntry(2195), entries.AddAmount(1, 2195)),
	newCommitStep(requireTables(accounts), accounts.SetKey(4, 400), accounts.SetNote("changed", 6, 400)),
	newCommitStep(requireTables(accounts, entries), entries.Insert(generateBulkRows(5000)...),
		accounts.AddAmount(1, 8)),
	newCommitStep(requireTables(entries), entries.Insert(storagetest.GenerateRows(10_000, 12_500)...)),
	newCompactingStep(requireEntry(10_001), entries.Delete(storagetest.GenerateKeys(10_001, 12_490)...)),
	newCommitStep(requireEntry(12_495), entries.AddAmount(1, 12_495), entries.Delete(12_496)),
	(*transaction.Cluster).WriteCheckpoint,
	newCommitStep(requireEntry(5000), entries.SetNote(strings.Repeat("y", bulkSize), 5000)),
	newCommitStep(requireTables(accounts), accounts.Drop()),
}

// requireEntry returns a statement that fails unless the table entries exists and has a row with key.
func requireEntry(key int64) statement {
	return func(tx *transaction.Tx) error {
		if err := requireTables(entries)(tx); err != nil {
			return err
		}
		_, ids, err := entries.FindRows(tx, key)
		if err == nil && ids[0] < 0 {
			err = errors.New("a required row does not exist")
		}
		return err
	}
}

// getExpectedContents returns the contents of an in-memory cluster after the given script steps. cache memoizes them.
func getExpectedContents(t *testing.T, cache map[string]string, steps []byte) string {
	if _, ok := cache[string(steps)]; !ok {
		c, err := transaction.NewCluster(options)
		requireNoError(t, err)
		for _, i := range steps {
			_ = script[i](c) // a step whose table is missing fails without effect
		}
		cache[string(steps)] = summarizeContents(t, c)
		requireNoError(t, c.Close())
	}
	return cache[string(steps)]
}

// runScript returns the committed steps, and the steps that failed after the last of those, which recovery may replay.
func runScript(t *testing.T, c *transaction.Cluster) (committed, inDoubt []byte) {
	for i, step := range script {
		before := summarizeContents(t, c)
		err := step(c)
		switch changed := summarizeContents(t, c) != before; {
		case err != nil && changed:
			t.Fatalf("step %d failed but changed the contents: %v", i, err)
		case err != nil:
			inDoubt = append(inDoubt, byte(i))
		case changed:
			committed = append(committed, byte(i))
			inDoubt = nil
		}
	}
	return committed, inDoubt
}

func TestCommitsAreAtomicAndDurableUnderIOFaults(t *testing.T) {
	cache := map[string]string{}
	for _, faultCount := range []int{1, 3, math.MaxInt32} {
		for first, faulted := 0, true; faulted; first++ {
			dir := newFaultyDirectory(first)
			dir.injectFaults(first, faultCount)
			var committed, inDoubt []byte
			c, err := openDirectory(dir, options)
			if err == nil {
				committed, inDoubt = runScript(t, c)
			}
			crashes := []*faultyDirectory{dir.simulateCrash()}
			if err == nil {
				_ = c.Close() // Close may fail with the injected fault
			}
			faulted = dir.hasFaulted()
			allowed := []string{getExpectedContents(t, cache, committed)}
			for _, i := range inDoubt {
				allowed = append(allowed, getExpectedContents(t, cache, append(slices.Clip(committed), i)))
			}
			for _, after := range append(crashes, dir.simulateCrash()) {
				c, err := openDirectory(after, options)
				if err != nil {
					t.Fatalf("after %d faults from operation %d: %v", faultCount, first, err)
				}
				if got := summarizeContents(t, c); !slices.Contains(allowed, got) {
					t.Fatalf("after %d faults from operation %d the cluster contains\n%s\nexpected\n%s", faultCount,
						first, got, allowed[0])
				}
				requireNoError(t, c.Close())
			}
		}
	}
}

// newCrashedDirectory returns a directory with a checkpoint and a nonempty log file, and its expected contents.
func newCrashedDirectory(t *testing.T) (*faultyDirectory, string) {
	dir := newFaultyDirectory(1)
	c := openCluster(t, dir)
	defer c.Close()
	for _, i := range []int{0, 3, 1, 5, 6, 7} {
		requireNoError(t, script[i](c))
	}
	dir.mu.Lock()
	for _, n := range dir.files {
		n.flushSectors(nil)
	}
	dir.synced = dir.files
	dir.mu.Unlock()
	return dir.simulateCrash(), summarizeContents(t, c)
}

func TestIOFaultDuringRecoveryLosesNoData(t *testing.T) {
	original, expected := newCrashedDirectory(t)
	for first, faulted := 0, true; faulted; first++ {
		dir := original.simulateCrash()
		dir.injectFaults(first, math.MaxInt32)
		if c, err := openDirectory(dir, options); err == nil {
			_ = c.Close() // Close may fail with the injected fault
		}
		faulted = dir.hasFaulted()
		c := openCluster(t, dir.simulateCrash())
		if got := summarizeContents(t, c); got != expected {
			t.Fatalf("after a fault at operation %d the cluster contains\n%s\nexpected\n%s", first, got, expected)
		}
		requireNoError(t, c.Close())
	}
}

func TestCommitsResumeAfterDiskFull(t *testing.T) {
	dir := newFaultyDirectory(1)
	c := openCluster(t, dir)
	defer c.Close()
	requireNoError(t, commitStatements(c, entries.Create()))
	s, err := c.Connect(catalog.DefaultDatabase)
	requireNoError(t, err)
	defer s.Close()
	s.AsyncCommit = true
	requireNoError(t, storagetest.Commit(s, entries.Insert(row{Key: 1})))
	dir.injectFaults(0, math.MaxInt32)
	for range 3 {
		if err := commitStatements(c, entries.Insert(row{Key: 2})); !pgerr.HasCode(err, pgerr.DiskFull) {
			t.Fatalf("got %v, expected SQLSTATE %s", err, pgerr.DiskFull)
		}
	}
	dir.injectFaults(0, 0)
	requireNoError(t, commitStatements(c, entries.Insert(row{Key: 3})))
	after := openCluster(t, dir.simulateCrash())
	defer after.Close()
	var rows []row
	requireNoError(t, commitStatements(after, entries.Scan(&rows)))
	if expected := []row{{Key: 1}, {Key: 3}}; !slices.Equal(rows, expected) {
		t.Errorf("got %v, expected %v", rows, expected)
	}
}

// The sizes in bytes that docs/durability.md specifies.
const (
	fragmentHeaderSize = 8
	syncMarkerSize     = 17
)

// measureUsedLength returns the length of a log file without its preallocated zeros.
func measureUsedLength(data []byte) int { return len(strings.TrimRight(string(data), "\x00")) }

func TestCorruptionErrorNamesTheFile(t *testing.T) {
	original, _ := newCrashedDirectory(t)
	names, _ := original.List()
	for _, name := range names {
		data := original.files[name].data
		corruptions := []func(*faultyDirectory){func(d *faultyDirectory) { delete(d.files, name) }}
		end := len(data)
		if datadir.LogFiles.ParseNumber(name) != 0 {
			end = measureUsedLength(data) - syncMarkerSize // the last sync marker is not synced, so it may be torn
		} else {
			corruptions = append(corruptions, func(d *faultyDirectory) { d.putFile(name, data[:len(data)-1]) })
		}
		for offset := 0; offset < end; offset += 1 + offset/40 {
			corruptions = append(corruptions, func(d *faultyDirectory) {
				d.files[name].data[offset] ^= 1 << (offset % 8)
			})
		}
		for i, corrupt := range corruptions {
			dir := original.simulateCrash()
			corrupt(dir)
			_, err := openDirectory(dir, options)
			if !pgerr.HasCode(err, pgerr.DataCorrupted) || !strings.Contains(err.Error(), `"`+name+`"`) ||
				dir.operationCount > 0 {
				t.Fatalf("corruption %d of %s: got error %v after %d write operations", i, name, err,
					dir.operationCount)
			}
		}
	}
}

func TestRecoveryDiscardsTornTail(t *testing.T) {
	original, complete := newCrashedDirectory(t)
	name := datadir.LogFiles.FormatName(2)
	data := original.files[name].data
	before := getExpectedContents(t, map[string]string{}, []byte{0, 1, 5, 6})
	for tornBytes := range 45 {
		dir := original.simulateCrash()
		dir.putFile(name, append(slices.Clone(data[:measureUsedLength(data)-tornBytes]), "\xff\xff\xff\xff garbage"...))
		c := openCluster(t, dir)
		if got := summarizeContents(t, c); tornBytes < fragmentHeaderSize && got != complete ||
			tornBytes > syncMarkerSize && got != before {
			t.Fatalf("without its last %d bytes the log recovers to\n%s", tornBytes, got)
		}
		requireNoError(t, commitStatements(c, entries.Insert(row{Key: 1})))
		reopened := openCluster(t, dir.simulateCrash())
		if summarizeContents(t, reopened) != summarizeContents(t, c) {
			t.Fatalf("a commit after a torn tail of %d bytes was lost", tornBytes)
		}
		requireNoError(t, reopened.Close())
		requireNoError(t, c.Close())
	}
}

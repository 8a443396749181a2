package storage

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/storagetest"
	"github.com/coppicedb/coppice/engine/storage/transaction"
)

var (
	killRounds     = flag.Int("kill-rounds", 8, "number of rounds of the SIGKILL tests")
	childDirectory = flag.String("crash-child-directory", "", "run the workload in this data directory until killed")
	childRound     = flag.Int64("crash-child-round", 0, "round number of the child process")
)

const (
	accountCount = 100
	writerCount  = 4
	// transientCount is the number of accounts that are inserted and deleted together, which causes a compaction.
	transientCount = 2100
)

// getEntryCount returns the number of rows that transaction id inserts into entries.
func getEntryCount(id int64) int { return []int{1, 2, 3, 1, 1, 5, 2500}[id%7] }

// getExtraTable returns the name of the table that transaction id creates, and whether it creates one.
func getExtraTable(id int64) (storagetest.Table, bool) {
	return storagetest.Table(fmt.Sprint("t", id)), id%11 == 0
}

// buildTransaction returns the statements of transaction id: a transfer between two accounts, and its inserts.
// Some transactions update a key and some need a bulk file.
func buildTransaction(id int64) []statement {
	rows := make([]row, getEntryCount(id))
	for i := range rows {
		rows[i] = row{Key: id, Amount: int64(i), Note: fmt.Sprint(id, i%3)}
	}
	if id%89 == 0 {
		rows[0].Note += strings.Repeat("x", bulkSize)
	}
	from := rand.Int64N(accountCount - 1)
	statements := []statement{accounts.AddAmount(-7, from), entries.Insert(rows...), accounts.AddAmount(7, from+1)}
	if id%5 == 0 {
		statements = append(statements, accounts.SetKey(from, -1-id), accounts.SetKey(-1-id, from))
	}
	if table, ok := getExtraTable(id); ok {
		statements = append(statements, table.Create(), table.Insert(rows...))
	}
	return statements
}

func createWorkloadTables(t *testing.T, c *transaction.Cluster) {
	t.Helper()
	rows := storagetest.GenerateRows(0, accountCount)
	requireNoError(t, commitStatements(c, accounts.Create(storagetest.PrimaryKey), entries.Create(),
		accounts.Insert(rows...)))
}

func startWorkload(c *transaction.Cluster, round int64, acknowledge func(id int64)) (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	group, ctx := errgroup.WithContext(ctx)
	for writer := range int64(writerCount) {
		group.Go(func() error {
			for id := round<<32 + writer; ctx.Err() == nil; id += writerCount {
				if err := commitStatements(c, buildTransaction(id)...); err != nil {
					return err
				}
				acknowledge(id)
				time.Sleep(rand.N(time.Millisecond))
			}
			return nil
		})
	}
	group.Go(func() (err error) {
		first := (round + 1) << 32
		for ctx.Err() == nil && err == nil {
			err = commitStatements(c, accounts.Insert(storagetest.GenerateRows(first, first+transientCount)...))
			if err == nil {
				err = commitStatements(c, accounts.Delete(storagetest.GenerateKeys(first, first+transientCount)...))
			}
			time.Sleep(rand.N(10 * time.Millisecond))
		}
		return err
	})
	group.Go(func() (err error) {
		for ; ctx.Err() == nil && err == nil; err = c.WriteCheckpoint() {
			time.Sleep(rand.N(40 * time.Millisecond))
		}
		return err
	})
	return func() error {
		cancel()
		return group.Wait()
	}
}

// verifyWorkload checks that each transaction is atomic and each acknowledged one is durable, and then deletes their
// inserts.
func verifyWorkload(t *testing.T, path string, acknowledged []int64) {
	t.Helper()
	c, err := Open(path, options)
	requireNoError(t, err)
	var accountRows, entryRows []row
	requireNoError(t, commitStatements(c, accounts.Scan(&accountRows), entries.Scan(&entryRows)))
	sum, counts := int64(0), map[int64]int{}
	var keys []int64
	for _, account := range accountRows {
		sum += account.Amount - 100
		keys = append(keys, account.Key)
	}
	slices.Sort(keys)
	if len(keys)%transientCount != accountCount || sum != 0 ||
		!slices.Equal(keys[:accountCount], storagetest.GenerateKeys(0, accountCount)) {
		t.Fatalf("the transfers have the sum %d, expected 0; the accounts are %v", sum, keys)
	}
	if transientKeys := keys[accountCount:]; len(transientKeys) > 0 {
		requireNoError(t, commitStatements(c, accounts.Delete(transientKeys...)))
	}
	for _, id := range acknowledged {
		counts[id] = 0
	}
	for _, r := range entryRows {
		counts[r.Key]++
	}
	requireNoError(t, commitStatements(c, func(tx *transaction.Tx) error {
		for id, count := range counts {
			extraRowCount := count
			if table, ok := getExtraTable(id); ok && table.GetDefinition(tx) != nil {
				var rows []row
				requireNoError(t, storagetest.Run(tx, table.Scan(&rows), table.Drop()))
				extraRowCount = len(rows)
			} else if ok {
				extraRowCount = 0
			}
			if count != getEntryCount(id) || extraRowCount != count {
				t.Fatalf("transaction %d has %d entries and %d extra rows, expected %d", id, count, extraRowCount,
					getEntryCount(id))
			}
		}
		for table := range catalog.IterateObjects[*catalog.Table](tx.Catalog()) {
			if table != accounts.GetDefinition(tx) && table != entries.GetDefinition(tx) {
				t.Fatalf("table %s exists without the rest of its transaction", table.Name)
			}
		}
		return tx.Truncate(entries.GetDefinition(tx))
	}))
	requireNoError(t, c.Close())
}

func runCrashChild(t *testing.T) {
	c, err := Open(*childDirectory, options)
	requireNoError(t, err)
	stop := startWorkload(c, *childRound, func(id int64) { fmt.Println(id) })
	_, err = io.Copy(io.Discard, os.Stdin) // returns when the parent process exits
	requireNoError(t, errors.Join(err, stop()))
}

// killCrashChild runs the test t in a child process, kills it after a random delay, and returns the ids that it has
// printed. If early is true, the kill may interrupt recovery.
func killCrashChild(t *testing.T, path string, round int64, early bool) (acknowledged []int64) {
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$",
		"-crash-child-directory="+path, fmt.Sprint("-crash-child-round=", round))
	stdin, err := child.StdinPipe()
	requireNoError(t, err)
	defer stdin.Close()
	stdout, err := child.StdoutPipe()
	requireNoError(t, err)
	child.Stderr = os.Stderr
	requireNoError(t, child.Start())
	scheduleKill := func(maxDelay time.Duration) {
		time.AfterFunc(rand.N(maxDelay), func() { _ = child.Process.Kill() })
	}
	if early {
		scheduleKill(30 * time.Millisecond)
	}
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		id, err := strconv.ParseInt(lines.Text(), 10, 64)
		if err != nil {
			t.Errorf("unexpected output from the child process: %s", lines.Text())
			continue
		}
		acknowledged = append(acknowledged, id)
		if len(acknowledged) == 1 {
			scheduleKill(150 * time.Millisecond)
		}
	}
	if err := child.Wait(); child.ProcessState.Exited() {
		t.Fatalf("the child process exited before it was killed: %v", err)
	}
	return acknowledged
}

func TestRecoveryAfterSIGKILL(t *testing.T) {
	if *childDirectory != "" {
		runCrashChild(t)
		return
	}
	path := t.TempDir()
	c, err := Open(path, options)
	requireNoError(t, err)
	createWorkloadTables(t, c)
	requireNoError(t, c.Close())
	for round := range int64(*killRounds) {
		acknowledged := killCrashChild(t, path, 2*round, false)
		verifyWorkload(t, path, append(acknowledged, killCrashChild(t, path, 2*round+1, true)...))
	}
}

// runMigrationChild migrates copies of fixture in numbered subdirectories, and prints each number before it does.
func runMigrationChild(t *testing.T, fixture string) {
	for number := range 1000 {
		path := filepath.Join(*childDirectory, fmt.Sprint(number))
		requireNoError(t, os.CopyFS(path, os.DirFS(getFixturePath(fixture))))
		fmt.Println(number)
		c, err := Open(path, options)
		requireNoError(t, err)
		requireNoError(t, c.Close())
	}
}

func TestMigrationAfterSIGKILL(t *testing.T) {
	if *childDirectory != "" {
		runMigrationChild(t, oldFixtures[int(*childRound)%len(oldFixtures)])
		return
	}
	for round := range *killRounds {
		path, fixture := t.TempDir(), oldFixtures[round%len(oldFixtures)]
		numbers := killCrashChild(t, path, int64(round), false)
		c, err := Open(filepath.Join(path, fmt.Sprint(slices.Max(numbers))), options)
		requireNoError(t, err)
		if got, expected := summarizeContents(t, c), summarizeFixture(t, fixture); got != expected {
			t.Errorf("%s contains\n%s\nexpected\n%s", fixture, got, expected)
		}
		requireNoError(t, errors.Join(c.Close(), os.RemoveAll(path)))
	}
}

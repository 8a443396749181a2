package stress

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"
)

var killRounds = flag.Int("kill-rounds", 8, "how often TestKill kills the server")

const (
	accountCount = 100
	writerCount  = 4
	// idsPerRound exceeds the number of transactions that the writers can commit in one round.
	idsPerRound = 1_000_000
)

// countEntries returns the number of rows that transaction id writes to table entry: by INSERT, or by COPY from 100
// rows. If needsTable(id), the transaction also creates a table with a copy of those rows.
func countEntries(id int) int { return []int{1, 2, 3, 1, 1, 5, 2500}[id%7] }
func needsTable(id int) bool  { return id%11 == 0 }

func runTransfer(c client, id int) error {
	sourceAccount := rand.IntN(accountCount - 1)
	if err := c.tryQuery(fmt.Sprintf("BEGIN; UPDATE account SET balance = balance - 7 WHERE id = %d",
		sourceAccount)); err != nil {
		return err
	}
	var err error
	if n := countEntries(id); n < 100 {
		err = c.tryQuery(fmt.Sprintf("INSERT INTO entry SELECT %d, g, 'note ' || g FROM generate_series(1, %d) g",
			id, n))
	} else {
		rows := strings.NewReader(repeatPattern(n, fmt.Sprint(id, "\t#\tnote #\n"), ""))
		_, err = c.CopyFrom(c.t.Context(), rows, "COPY entry FROM STDIN")
	}
	if err == nil && needsTable(id) {
		err = c.tryQuery(fmt.Sprintf("CREATE TABLE side_%d AS SELECT * FROM entry WHERE id = %[1]d; ALTER TABLE side_%[1]d ADD extra int DEFAULT 1", id))
	}
	if err != nil {
		return err
	}
	return c.tryQuery(fmt.Sprintf(`UPDATE account SET balance = balance + 7 WHERE id = %d;
		UPDATE writer SET last_id = %d WHERE number = %d; COMMIT`, sourceAccount+1, id, id%writerCount))
}

// runWorkloadUntilKilled runs concurrent transfers, bulk commits and checkpoints, kills s, and returns the IDs of the
// acknowledged transfers. It increments bulkGeneration for each acknowledged bulk commit.
func runWorkloadUntilKilled(t *testing.T, s *server, round int, bulkGeneration *int) (acknowledged []int) {
	var (
		clients sync.WaitGroup
		mu      sync.Mutex
	)
	// The kill is triggered by a commit count and not by a timer, so that the server is under load on a slow machine
	// too.
	targetCommitCount, killSignal := rand.IntN(60)+1, make(chan struct{}, writerCount+4)
	startClientLoop := func(step func(c client, n int) error) {
		c := s.connect(t)
		clients.Go(func() {
			var err error
			for n := 0; err == nil; n++ {
				err = step(c, n)
			}
			if getSQLState(err) != "" {
				t.Error(err)
			}
			killSignal <- struct{}{}
		})
	}
	for writer := range writerCount {
		startClientLoop(func(c client, n int) error {
			id := round*idsPerRound + n*writerCount + writer
			err := runTransfer(c, id)
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				acknowledged = append(acknowledged, id)
				if len(acknowledged) == targetCommitCount {
					killSignal <- struct{}{}
				}
			}
			return err
		})
	}
	startClientLoop(func(c client, _ int) error {
		time.Sleep(rand.N(80 * time.Millisecond << (round % 3 * 2)))
		return c.tryQuery("CHECKPOINT")
	})
	targetBulkCount := rand.IntN(3)
	startClientLoop(func(c client, n int) error {
		if n == targetBulkCount {
			killSignal <- struct{}{}
		}
		err := advanceBulkGeneration(c, *bulkGeneration+1)
		if err == nil {
			*bulkGeneration++
		}
		return err
	})
	<-killSignal
	<-killSignal
	time.Sleep(rand.N(20 * time.Millisecond))
	s.kill()
	clients.Wait()
	return acknowledged
}

// verifyRecoveredState checks durability of the transactions in expectedIDs, and atomicity of every recovered
// transaction. It returns the set of recovered IDs.
func verifyRecoveredState(t *testing.T, c client, expectedIDs []int) map[int]bool {
	if totals := c.queryIntegers("SELECT count(*), count(DISTINCT id), sum(balance) FROM account")[0]; totals[0] != accountCount || totals[1] != accountCount || totals[2] != 0 {
		t.Fatalf("account row count, distinct ID count and balance sum are %v, expected [%d %[2]d 0]",
			totals, accountCount)
	}
	const countIntactRows = "count(*) FILTER (WHERE note = 'note ' || line)"
	presentIDs, tableCount := map[int]bool{}, 0
	for _, row := range c.queryIntegers("SELECT id, count(*), " + countIntactRows + " FROM entry GROUP BY id") {
		id := row[0]
		presentIDs[id] = true
		if row[1] != countEntries(id) || row[2] != row[1] {
			t.Fatalf("transaction %d: total and intact entry counts are %v, expected %d", id, row[1:], countEntries(id))
		}
		if needsTable(id) {
			tableCount++
			if sideTotals := c.queryIntegers(fmt.Sprintf("SELECT %s, sum(extra) FROM side_%d", countIntactRows,
				id))[0]; sideTotals[0] != row[1] || sideTotals[1] != row[1] {
				t.Fatalf("transaction %d: side table totals are %v, expected %d", id, sideTotals, row[1])
			}
		}
	}
	if actualTableCount := c.queryIntegers(
		"SELECT count(*) FROM pg_class WHERE relname LIKE 'side%'")[0][0]; actualTableCount != tableCount {
		t.Fatalf("got %d side tables, expected %d", actualTableCount, tableCount)
	}
	lastIDs := c.queryIntegers("SELECT last_id FROM writer ORDER BY number")
	if len(lastIDs) != writerCount {
		t.Fatalf("table writer has the IDs %v, expected %d rows", lastIDs, writerCount)
	}
	for id := range presentIDs {
		if lastID := lastIDs[id%writerCount][0]; lastID < id || !presentIDs[lastID] {
			t.Fatalf("the writer of transaction %d has last_id %d, expected its last recovered one", id, lastID)
		}
	}
	for _, id := range expectedIDs {
		if !presentIDs[id] {
			t.Fatalf("committed transaction %d is missing after recovery", id)
		}
	}
	return presentIDs
}

// deleteOldTransactions deletes the rows and tables of transactions below minID, which also triggers compaction. It
// returns the remaining IDs.
func deleteOldTransactions(c client, presentIDs map[int]bool, minID int) (remainingIDs []int) {
	sql := fmt.Sprint("DELETE FROM entry WHERE id < ", minID)
	for id := range presentIDs {
		if id >= minID {
			remainingIDs = append(remainingIDs, id)
		} else if needsTable(id) {
			sql += fmt.Sprint("; DROP TABLE side_", id)
		}
	}
	c.runQuery(sql)
	return remainingIDs
}

// The server is never shut down cleanly, so each round starts from the state of the previous crash recovery.
func TestKillPreservesAcknowledgedCommits(t *testing.T) {
	dataFlags := []string{"--data", t.TempDir()}
	s := startServer(t, dataFlags...)
	s.connect(t).runQuery(fmt.Sprintf(`CREATE TABLE account (id int PRIMARY KEY, balance int);
		CREATE TABLE entry (id bigint, line int, note text, PRIMARY KEY (id, line));
		CREATE TABLE writer (number int, last_id bigint PRIMARY KEY);
		CREATE TABLE bulk (id int PRIMARY KEY, line int, generation int, payload text);
		INSERT INTO account SELECT g, 0 FROM generate_series(0, %d) g;
		INSERT INTO writer SELECT g, -1 - g FROM generate_series(0, %d) g; %s`,
		accountCount-1, writerCount-1, buildBulkInsert(0)))
	var expectedIDs []int
	commitCount, bulkGeneration := 0, 0
	for round := range *killRounds {
		acknowledged := runWorkloadUntilKilled(t, s, round, &bulkGeneration)
		commitCount += len(acknowledged)

		recovering := launchServer(t, dataFlags...)
		time.Sleep(rand.N(60 * time.Millisecond))
		recovering.kill()

		s = startServer(t, dataFlags...)
		c := s.connect(t)
		bulkGeneration = verifyBulkTable(t, c, bulkGeneration)
		expectedIDs = deleteOldTransactions(c, verifyRecoveredState(t, c, append(expectedIDs, acknowledged...)),
			(round-1)*idsPerRound)
	}
	t.Logf("%d rounds preserved all %d acknowledged transfers and %d bulk commits", *killRounds, commitCount,
		bulkGeneration)
}

package stress

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var limitMB = flag.Int("limit-mb", 512, "the memory limit of TestNearlyFullServerAcceptsUpdates")

// TestNearlyFullServerAcceptsUpdates fills 85% of the memory limit with one table, and updates random rows for
// -update-time. A cursor stays open, and two connections keep overlapping transactions that read and write the table.
func TestNearlyFullServerAcceptsUpdates(t *testing.T) {
	skipUnlessMeasuring(t)
	// A cursor retains the old values of the updated columns of its own table, so those must fit in the remaining 15%.
	for _, c := range []struct {
		name, assignment, cursorTable string
		// indexBytes is the size of a row's index entries. Keys that are stored in order need no index until rows move.
		// An old snapshot then retains a second copy of the indexes, so those rows are wider.
		indexBytes, noteCopies int
	}{
		{"integer", "n = n + 1", "item", 0, 1},
		{"text", "n = n + 1, note = " + wideText("random()"), "other", 0, 1},
		{"key", "n = n + 1, code = -code", "other", 30, 4},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := startServerWithMetrics(t, "--data", t.TempDir(), "--memory-limit", fmt.Sprint(*limitMB, "MB"))
			rowCount := fillTable(s, 0.85*float64(*limitMB<<20), c.indexBytes, c.noteCopies)
			reader := s.connect(t)
			reader.runQuery("BEGIN; DECLARE c CURSOR FOR SELECT n FROM " + c.cursorTable + "; FETCH c")
			updateCount := runUpdates(s, rowCount, c.assignment)
			s.connect(t).expectInteger("SELECT sum(n) FROM item", updateCount)
			reader.expectInteger("FETCH c", 0)
			t.Logf("%d rows, %d updated; peak resident memory %d MB of %d; %.0f compactions, %.0f merges", rowCount,
				updateCount, s.readMemoryMB("VmHWM"), *limitMB, s.readMetric("coppice_compactions_total"),
				s.readMetric("coppice_delta_merges_total"))
			s.expectPeakMB(*limitMB * 120 / 100)
		})
	}
}

// fillTable inserts rows into a new table until that and its indexes reach targetBytes, and returns their number.
func fillTable(s *server, targetBytes float64, indexBytes, noteCopies int) (rowCount int) {
	const batchRows = 5000
	c := s.connect(s.t)
	c.runQuery(`CREATE TABLE other AS SELECT 0 AS n FROM generate_series(1, 10);
		CREATE TABLE item (id int PRIMARY KEY, code int UNIQUE, n int, note text)`)
	for {
		c.runQuery(fmt.Sprintf("INSERT INTO item SELECT g, g, 0, repeat(%s, %d) FROM generate_series(%d, %d) g",
			wideText("g"), noteCopies,
			rowCount+1, rowCount+batchRows))
		rowCount += batchRows
		// The metric includes garbage, so the table's size is read instead.
		if float64(c.queryIntegers("SELECT pg_total_relation_size('item')")[0][0]+rowCount*indexBytes) >= targetBytes {
			return rowCount
		}
	}
}

// runUpdates runs the writers for -update-time, and returns the number of rows that they have updated.
func runUpdates(s *server, rowCount int, assignment string) int {
	const transactionTime = 3 * time.Second
	var updateCount atomic.Int64
	deadline := time.Now().Add(*updateTime)
	// Each writer has the ids with one remainder modulo 4, so that none waits for another.
	update := func(c client, remainder, count int) {
		stride := rowCount / 4 / count
		first := 4*rand.IntN(stride) + remainder + 1
		sql := fmt.Sprintf("UPDATE item SET %s WHERE id = %d", assignment, first)
		if count > 1 {
			sql = fmt.Sprintf("UPDATE item SET %s WHERE id IN (SELECT %d + g * %d FROM generate_series(0, %d) g)",
				assignment, first, 4*stride, count-1)
		}
		if err := c.tryQuery(sql); err != nil {
			s.t.Errorf("%s: %#v", sql, err)
		}
		updateCount.Add(int64(count))
	}
	var writers sync.WaitGroup
	for remainder, count := range []int{1, 500} {
		c := s.connect(s.t)
		writers.Go(func() {
			for time.Now().Before(deadline) && !s.t.Failed() {
				update(c, remainder, count)
			}
		})
	}
	for i, level := range []string{"READ COMMITTED", "REPEATABLE READ"} {
		c := s.connect(s.t)
		writers.Go(func() {
			time.Sleep(time.Duration(i) * transactionTime / 2)
			for time.Now().Before(deadline) && !s.t.Failed() {
				c.runQuery("BEGIN ISOLATION LEVEL " + level)
				update(c, 2+i, 1)
				time.Sleep(transactionTime)
				update(c, 2+i, 1)
				c.runQuery("COMMIT")
			}
		})
	}
	writers.Wait()
	return int(updateCount.Load())
}

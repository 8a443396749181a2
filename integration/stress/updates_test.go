package stress

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var updateTime = flag.Duration("update-time", 10*time.Minute, "the duration of each measurement of updates")

// Every update also writes a new distinct string, so the test detects unbounded dictionary growth too.
func TestUpdatesKeepMemoryAndScanTimeStable(t *testing.T) {
	skipUnlessMeasuring(t)
	const (
		rowCount, rowsPerUpdate = 500_000, 200
		updateInterval          = 20 * time.Millisecond
		periodCount             = 10
		// Memory use and scan time oscillate with compaction, so the two halves of the run are compared.
		tolerance = 1.25
	)
	s := startServer(t, "--data", t.TempDir())
	c := s.connect(t)
	c.runQuery(fmt.Sprintf(`CREATE TABLE item (id int PRIMARY KEY, amount int, code text UNIQUE, note text);
		INSERT INTO item SELECT g, 0, md5(g::text), 'note ' || g %% 100 FROM generate_series(1, %d) g`, rowCount))
	var residentMB, scanTimes []float64
	updateCount := 0
	for range periodCount {
		peakMB, minScanTime := 0, math.Inf(1)
		for deadline := time.Now().Add(*updateTime / periodCount); time.Now().
			Before(deadline); time.Sleep(updateInterval) {
			c.runQuery(fmt.Sprintf("UPDATE item SET amount = amount + 1, code = md5(code) WHERE id IN (SELECT %d + g * %d FROM generate_series(0, %d) g)",
				1+rand.IntN(rowCount/rowsPerUpdate), rowCount/rowsPerUpdate, rowsPerUpdate-1))
			updateCount++
			if updateCount%20 != 0 {
				continue
			}
			startTime := time.Now()
			totals := c.queryIntegers("SELECT count(*), sum(amount), sum(length(note)) FROM item")[0]
			peakMB = max(peakMB, s.readMemoryMB("VmRSS"))
			minScanTime = min(minScanTime, time.Since(startTime).Seconds()*1000)
			if totals[0] != rowCount || totals[1] != updateCount*rowsPerUpdate {
				t.Fatalf("after %d updates the totals are %v", updateCount, totals)
			}
		}
		residentMB = append(residentMB, float64(peakMB))
		scanTimes = append(scanTimes, minScanTime)
		t.Logf("%d rows updated: at most %d MB resident, fastest scan %.2f ms", updateCount*rowsPerUpdate,
			peakMB, minScanTime)
	}
	if firstHalf, secondHalf := slices.Max(residentMB[:periodCount/2]),
		slices.Max(residentMB[periodCount/2:]); secondHalf > tolerance*firstHalf {
		t.Errorf("resident memory increased from %.0f to %.0f MB", firstHalf, secondHalf)
	}
	if firstHalf, secondHalf := slices.Min(scanTimes[:periodCount/2]),
		slices.Min(scanTimes[periodCount/2:]); secondHalf > tolerance*firstHalf {
		t.Errorf("scan time increased from %.2f to %.2f ms", firstHalf, secondHalf)
	}
}

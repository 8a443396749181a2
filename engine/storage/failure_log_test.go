package storage

import (
	"bytes"
	"log/slog"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/storagetest"
	"github.com/coppicedb/coppice/engine/storage/transaction"
)

func TestBackgroundFailuresAreLoggedAtLimitedRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		dir := newFaultyDirectory(1)
		c, err := openDirectory(dir,
			transaction.Options{Bootstrap: storagetest.Bootstrap, Logger: slog.New(slog.NewTextHandler(&log, nil))})
		requireNoError(t, err)
		s, err := c.Connect(catalog.DefaultDatabase)
		requireNoError(t, err)
		s.AsyncCommit = true
		requireNoError(t, storagetest.Commit(s, entries.Create(), entries.Insert(row{Key: 1})))
		s.Close()

		dir.injectFaults(0, math.MaxInt32)
		time.Sleep(failureLogInterval * 5 / 2)
		dir.injectFaults(0, 0)
		time.Sleep(2 * failureLogInterval)
		expectRecovery(t, dir, c)
		requireNoError(t, c.Close())

		for _, message := range []string{"a background flush of the WAL failed", "a background checkpoint failed"} {
			if count := strings.Count(log.String(), message); count != 3 {
				t.Errorf("got %d messages %q in 2.5 intervals, expected 3:\n%s", count, message, &log)
			}
		}
		if count := strings.Count(log.String(), "no space left on device"); count != 6 {
			t.Errorf("got %d messages with the cause, expected 6:\n%s", count, &log)
		}
	})
}

package storage

import (
	"log/slog"
	"time"
)

// failureLogInterval is the minimum time between two log messages of one background task.
const failureLogInterval = time.Minute

// failureLog logs the failures of one background task at a limited rate. It is not safe for concurrent use.
type failureLog struct {
	logger   *slog.Logger
	message  string
	nextTime time.Time
	// failureCount counts the failures since the last message.
	failureCount int
}

func (l *failureLog) reportFailure(err error) {
	l.failureCount++
	if now := time.Now(); !now.Before(l.nextTime) {
		l.logger.Error(l.message, "error", err, "failure_count", l.failureCount)
		l.nextTime, l.failureCount = now.Add(failureLogInterval), 0
	}
}

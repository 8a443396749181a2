package format

import "time"

// PollInterval is the read timeout after which COPY processes the buffered input and checks for cancellation.
const PollInterval = 25 * time.Millisecond

// DeadlineReader is an input whose reads can time out and be retried.
type DeadlineReader interface {
	// ReadBefore is like Read, but returns os.ErrDeadlineExceeded if it would block past deadline.
	ReadBefore(p []byte, deadline time.Time) (int, error)
}

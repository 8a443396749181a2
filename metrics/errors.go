package metrics

import (
	"strings"
	"sync/atomic"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// errorClasses are PostgreSQL's SQLSTATE classes. A user function can raise any other code, which is counted as
// otherClass.
const (
	errorClasses = "03 08 09 0A 0B 0F 0L 0P 0Z 20 21 22 23 24 25 26 27 28 2B 2D 2F 34 38 39 3B 3D 3F 40 42 44 53 54 55 57 58 72 F0 HV P0 XX"
	otherClass   = "other"
)

func newErrorCounts() map[string]*atomic.Int64 {
	counts := map[string]*atomic.Int64{otherClass: {}}
	for class := range strings.FieldsSeq(errorClasses) {
		counts[class] = new(atomic.Int64)
	}
	return counts
}

// CountError counts an error that was sent to a client.
func (c *Collector) CountError(code pgerr.Code) {
	count := c.errorCounts[code.Class()]
	if count == nil {
		count = c.errorCounts[otherClass]
	}
	count.Add(1)
}

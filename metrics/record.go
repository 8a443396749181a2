package metrics

import (
	"time"
	"unsafe"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// MaxTextBytes is the maximum retained length of a statement's text.
const MaxTextBytes = 32 << 10

const maxErrorMessageBytes = 1 << 10

// Origin identifies the session, database and roles of a query.
type Origin struct {
	PID      uint32
	Database catalog.OID
	// Login is the session role, and User the current role, which differs after SET ROLE. Login is zero for a statement
	// of a routine that runs as a role other than its caller's.
	Login, User catalog.OID
	// Restricted is set if the plan reads tables that User may not read.
	Restricted bool
}

// IsVisibleTo reports whether a role may see the query. Only a superuser sees those of other roles.
func (o Origin) IsVisibleTo(role *catalog.Role) bool {
	return role != nil && (role.Superuser || role.OID == o.Login || role.OID == o.User)
}

// IsRedactedFor reports whether a role that sees the query may not see its plan.
func (o Origin) IsRedactedFor(role *catalog.Role) bool { return o.Restricted && !role.Superuser }

// State is the execution state of a query.
type State uint8

// The states of a query.
const (
	Running State = iota
	Finished
	Failed
)

func (s State) String() string { return [...]string{"running", "finished", "failed"}[s] }

// Record is one execution of a statement.
type Record struct {
	// ID increases with each query, also across restarts, so that an old link never resolves to another query.
	ID int64
	Origin
	Text string
	// Plan is nil while the statement is being planned, and if planning was interrupted.
	Plan *Summary
	// Literals holds the values of an auto-parameterized plan's parameters, for the placeholders in its captions.
	Literals []types.Value
	Started  time.Time

	State State
	// Duration is the elapsed time while the query runs. PeakMemory is set only when it ends.
	Duration   time.Duration
	PeakMemory int64
	// ErrorCode and ErrorMessage are set if the query failed.
	ErrorCode    pgerr.Code
	ErrorMessage string

	counters []Counters
}

// ListOperators lists the plan's operators, parents first, with their counts so far.
func (r *Record) ListOperators() []Operator {
	if r.Plan == nil {
		return nil
	}
	return buildOperators(r.Plan.Steps, r.counters)
}

// GetFingerprint returns the statement's fingerprint as text, which is empty without a plan.
func (r *Record) GetFingerprint() string {
	if r.Plan == nil {
		return ""
	}
	return r.Plan.Fingerprint.String()
}

// HasPeakMemory reports whether PeakMemory is known.
func (r *Record) HasPeakMemory() bool { return r.State != Running && r.Plan != nil && !r.IsRedacted() }

func (r *Record) setOutcome(failure *pgerr.Error) {
	r.State = Finished
	if failure != nil {
		r.State = Failed
		r.ErrorCode = failure.Code
		r.ErrorMessage = TruncateText(failure.Message, maxErrorMessageBytes)
	}
}

// GetResultRowCount returns how many rows the plan has yielded.
func (r *Record) GetResultRowCount() int64 {
	if r.Plan == nil {
		return 0
	}
	return r.counters[0].Out.Load()
}

// FindLargestStep returns the operator that has yielded the most rows. Its ID is zero if no operator can be shown.
func (r *Record) FindLargestStep() (id int, rowCount int64) {
	if r.IsRedacted() {
		return 0, 0
	}
	// On a tie, an input takes precedence over a parent that outputs the same number of rows.
	for i := range r.counters {
		if out := r.counters[i].Out.Load(); out > rowCount ||
			out == rowCount && (id == 0 || r.Plan.Steps[i].ParentID == id) {
			id, rowCount = i+1, out
		}
	}
	return id, rowCount
}

// LookupNames returns the current names of r.User and r.Database. The name of a dropped object is "".
func (r *Record) LookupNames(cluster *catalog.Catalog) (role, database string) {
	if found := cluster.FindRole(r.User); found != nil {
		role = found.Name
	}
	if found := cluster.FindDatabase(r.Database); found != nil {
		database = found.Name
	}
	return role, database
}

// estimateSize returns the approximate number of bytes that r retains, counting shared data in full.
func (r *Record) estimateSize() int {
	size := int(unsafe.Sizeof(*r)) + len(r.Text) + len(r.ErrorMessage) + len(r.counters)*int(unsafe.Sizeof(Counters{}))
	if r.Plan != nil {
		size += r.Plan.size
	}
	for _, value := range r.Literals {
		size += int(unsafe.Sizeof(value)) + len(value.Str)
	}
	return size
}

package settings

import (
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/coppicedb/coppice/planner"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// maxAssignedParameters is the maximum number of parameters that one session can set, including custom ones.
const maxAssignedParameters = 1000

// Values assigns a value to every parameter. It is immutable. Its typed fields are read during statement execution.
type Values struct {
	// FormatEnv holds the settings that affect the text representation of values.
	FormatEnv types.Env
	// SearchPath is as written: "$user" is not expanded.
	SearchPath []string
	// SessionUser is session_authorization. User is the current user: SessionUser, or the role selected by SET ROLE.
	SessionUser, User Principal
	ApplicationName   string
	// Transaction holds the defaults for new transactions.
	Transaction Characteristics

	StatementTimeout, LockTimeout                time.Duration
	IdleInTransactionTimeout, IdleSessionTimeout time.Duration
	// SlowQueryThreshold is log_min_duration_statement. A negative value disables the logging.
	SlowQueryThreshold time.Duration

	AsyncCommit         bool
	CheckFunctionBodies bool
	QuoteAllIdentifiers bool
	// SuppressNotices and SuppressWarnings are derived from client_min_messages.
	SuppressNotices, SuppressWarnings bool

	// Workers is the maximum number of workers per query. Zero means the whole pool.
	Workers int
	Planner planner.Options
	// BindKey is equal for two Values under which names and literals bind identically.
	BindKey string

	// assigned maps the lower-case name of each explicitly set parameter to its canonical value.
	assigned map[string]string
}

// NewDefaultValues returns every parameter at its built-in default.
func NewDefaultValues() *Values {
	v := &Values{assigned: map[string]string{}}
	for _, d := range ListDefinitions() {
		if d.apply != nil {
			d.apply(v, d.Default)
		}
	}
	v.BindKey = v.computeBindKey()
	return v
}

// getValue returns a parameter's canonical value.
func (v *Values) getValue(d *Definition) string {
	if value, ok := v.assigned[strings.ToLower(d.Name)]; ok {
		return value
	}
	return d.Default
}

// With returns a copy in which d is set to value. It does not check privileges.
func (v *Values) With(d *Definition, value string) (*Values, error) {
	value, err := d.canonicalizeValue(value, v.getValue(d))
	if err != nil {
		return nil, err
	}
	key := strings.ToLower(d.Name)
	if old, ok := v.assigned[key]; ok && old == value {
		return v, nil
	} else if !ok && len(v.assigned) >= maxAssignedParameters {
		return nil, pgerr.New(pgerr.ProgramLimitExceeded, "a session can set at most %d parameters",
			maxAssignedParameters)
	}
	return v.withCanonical(d, value), nil
}

func (v *Values) withCanonical(d *Definition, value string) *Values {
	c := v.clone()
	c.assigned[strings.ToLower(d.Name)] = value
	if d.apply != nil {
		d.apply(c, value)
		c.BindKey = c.computeBindKey()
	}
	return c
}

func (v *Values) clone() *Values {
	c := *v
	c.assigned = maps.Clone(v.assigned)
	return &c
}

// computeBindKey includes the format settings because literals are parsed during binding.
func (v *Values) computeBindKey() string {
	parts := []string{v.FormatEnv.Zone.String(), v.FormatEnv.DateStyle, v.FormatEnv.IntervalStyle}
	return strings.Join(append(parts, v.SearchPath...), "\x00")
}

// ReportChanges calls report for each reported parameter whose value differs from that in old, which may be nil.
func (v *Values) ReportChanges(old *Values, report func(name, value string)) {
	if v == old {
		return
	}
	for _, d := range ListDefinitions() {
		if d.Reported && (old == nil || v.getValue(d) != old.getValue(d)) {
			report(d.Name, v.getValue(d))
		}
	}
}

// GetInt returns the value of a parameter of kind Integer.
func (v *Values) GetInt(d *Definition) int {
	n, _ := strconv.Atoi(v.getValue(d)) // canonical, so well formed
	return n
}

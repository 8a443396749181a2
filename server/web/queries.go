package web

import (
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/planner/explain"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// Limits on the number of queries in a list and on the text length of each.
const (
	maxListedQueries    = 100
	maxListedTextLength = 400
)

type query struct {
	ID          int64     `json:"id,string"`
	Text        string    `json:"text"`
	Fingerprint string    `json:"fingerprint"`
	Role        string    `json:"role"`
	Database    string    `json:"database"`
	State       string    `json:"state"`
	Started     time.Time `json:"started"`
	Millis      float64   `json:"ms"`
	PID         uint32    `json:"pid"`
	Rows        int64     `json:"rows"`
	// PeakMemory is nil, and LargestOperator zero, if the value is unavailable or redacted.
	PeakMemory      *int64 `json:"peakMemory"`
	Largest         int64  `json:"largest"`
	LargestOperator int    `json:"largestOperator"`
	// Planned is false while the statement is being planned, and if planning was interrupted.
	Planned  bool   `json:"planned"`
	SQLState string `json:"sqlstate,omitempty"`
	Error    string `json:"error,omitempty"`
}

func convertToMilliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func (s *handlers) summarizeQuery(r *metrics.Record, maxTextLength int) query {
	q := query{
		ID: r.ID, Text: metrics.TruncateText(r.Text, maxTextLength), Fingerprint: r.GetFingerprint(),
		State: r.State.String(), Started: r.Started,
		Millis: convertToMilliseconds(r.Duration), SQLState: string(r.ErrorCode), Error: r.ErrorMessage,
		PID: r.PID, Rows: r.GetResultRowCount(), Planned: r.Plan != nil,
	}
	q.Role, q.Database = r.LookupNames(s.Cluster.Catalog())
	q.LargestOperator, q.Largest = r.FindLargestStep()
	if r.HasPeakMemory() {
		q.PeakMemory = &r.PeakMemory
	}
	return q
}

type queryLists struct {
	Running []query `json:"running"`
	Recent  []query `json:"recent"`
	Slowest []query `json:"slowest"`
}

// listQueries returns the queries whose text contains, or whose fingerprint equals, the request parameter "search".
func (s *handlers) listQueries(r *http.Request, viewer *catalog.Role) (queryLists, error) {
	search := strings.ToLower(r.FormValue("search"))
	var running, ended []*metrics.Record
	for _, record := range s.History.ListQueries(viewer) {
		switch {
		case search != "" && !strings.Contains(strings.ToLower(record.Text), search) &&
			record.GetFingerprint() != search:
		case record.State == metrics.Running:
			running = append(running, record)
		default:
			ended = append(ended, record)
		}
	}
	summarize := func(records []*metrics.Record) []query {
		queries := make([]query, min(len(records), maxListedQueries))
		for i := range queries {
			queries[i] = s.summarizeQuery(records[i], maxListedTextLength)
		}
		return queries
	}
	sortByDuration := func(records []*metrics.Record) []*metrics.Record {
		return slices.SortedStableFunc(slices.Values(records), metrics.CompareByDurationDesc)
	}
	return queryLists{
		Running: summarize(sortByDuration(running)), Recent: summarize(ended),
		Slowest: summarize(sortByDuration(ended)),
	}, nil
}

type queryPlan struct {
	query
	// Operators is in pre-order: parents precede their children.
	Operators    []operator    `json:"operators"`
	Notes        []note        `json:"notes"`
	RowExpansion *rowExpansion `json:"blowUp"`
	// Restricted is the reason why the plan is redacted, or empty.
	Restricted string `json:"restricted,omitempty"`
}

type operator struct {
	ID        int         `json:"id"`
	Parent    int         `json:"parent"`
	Title     string      `json:"title"`
	Details   [][2]string `json:"details"`
	Subquery  string      `json:"subquery"`
	Ran       bool        `json:"ran"`
	Estimated float64     `json:"estimated"`
	RowsIn    int64       `json:"rowsIn"`
	RowsOut   int64       `json:"rowsOut"`
	Reduced   int64       `json:"reduced"`
	Millis    float64     `json:"ms"`
	Memory    int64       `json:"memory"`
}

type note struct {
	Kind     string `json:"kind"`
	Subject  string `json:"subject"`
	Relation string `json:"relation"`
	Reason   string `json:"reason"`
	Broken   bool   `json:"broken"`
}

func (s *handlers) getQueryPlan(r *http.Request, viewer *catalog.Role) (*queryPlan, error) {
	id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64) // no query has the id zero
	record := s.History.OpenQuery(viewer, id)
	if record == nil {
		return nil, pgerr.New(pgerr.UndefinedObject, "This query has left the history, or belongs to another role.")
	}
	plan := &queryPlan{query: s.summarizeQuery(record, math.MaxInt), Operators: []operator{}, Notes: []note{}}
	switch {
	case record.Plan == nil:
		return plan, nil
	case record.IsRedacted():
		plan.Restricted = metrics.RestrictedReason
		return plan, nil
	}
	operators := record.ListOperators()
	plan.RowExpansion = findMaxRowExpansion(operators)
	for i, op := range operators {
		caption := explain.FillPlaceholders(record.Plan.Captions[i], record.Plan.ParamTypes, record.Literals)
		details := make([][2]string, len(caption.Details))
		for line, detail := range caption.Details {
			details[line] = [2]string{detail.Label, detail.Text}
		}
		plan.Operators = append(plan.Operators, operator{
			ID: op.ID, Parent: op.ParentID, Title: caption.Title, Details: details,
			Subquery: op.GetSubplanKind(), Ran: op.Ran,
			Estimated: math.Round(min(op.EstimatedRows, math.MaxInt64)), RowsIn: op.RowsIn, RowsOut: op.RowsOut,
			Reduced: op.RowsReduced,
			Millis:  convertToMilliseconds(op.Time), Memory: op.MemoryBytes,
		})
	}
	for _, n := range record.Plan.Notes {
		plan.Notes = append(plan.Notes, note{
			explain.GetNoteLabel(n.Kind), n.Subject, n.Relation, n.Reason, n.ViolatesDeclaration,
		})
	}
	return plan, nil
}

// rowExpansion identifies an operator that produced more rows than its largest input, which has InputRows rows.
type rowExpansion struct {
	Operator  int   `json:"operator"`
	InputRows int64 `json:"from"`
}

// findMaxRowExpansion returns the join or set-returning call whose output exceeds its largest input by the most rows,
// or nil if there is none.
func findMaxRowExpansion(operators []metrics.Operator) (worst *rowExpansion) {
	largestInput := make([]int64, len(operators)+1)
	for _, op := range operators[1:] {
		// The inner side of a lookup join returns only matching rows, and a function in FROM is a row source like a
		// table.
		parent := operators[op.ParentID-1]
		isLookupSide := parent.Kind == metrics.LookupJoin && op.Kind == metrics.IndexScan && largestInput[parent.ID] > 0
		if !op.Subquery && !isLookupSide &&
			(parent.Kind.IsJoin() || parent.Kind == metrics.ProjectSet && op.Kind != metrics.ValuesScan) {
			largestInput[parent.ID] = max(largestInput[parent.ID], op.RowsOut)
		}
	}
	var maxAddedRows int64
	for _, op := range operators {
		if inputRows := largestInput[op.ID]; inputRows > 0 && op.RowsOut-inputRows > maxAddedRows {
			maxAddedRows, worst = op.RowsOut-inputRows, &rowExpansion{op.ID, inputRows}
		}
	}
	return worst
}

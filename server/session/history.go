package session

import (
	"math"
	"time"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/catalog/system"
	"github.com/coppicedb/coppice/metrics"
)

const operatorColumns = `id int8, parent_id int8, operator text, relation text, estimated_rows int8, rows_in int8, rows_out int8,
	time_ms float8, memory_bytes int8`

// init registers the relations of the query history and its per-operator row counts.
func init() {
	registerRelation(system.Relation{OID: 13222, Schema: catalog.CoppiceSchema, Name: "last_query_operators",
		Columns: operatorColumns}, listLastOperatorRows)
	registerRelation(system.Relation{Schema: catalog.CoppiceSchema, Name: "query_operators",
		Columns: "query_id int8, " + operatorColumns +
			", rows_reduced int8"}, listQueryOperatorRows)
	registerRelation(system.Relation{Schema: catalog.CoppiceSchema, Name: "queries",
		Columns: `query_id int8, pid int4, role text, database text,
		query text, fingerprint text, plan text, state text, started timestamptz, duration_ms float8, peak_memory_bytes int8,
		rows_out int8, largest_result int8, sqlstate text, error text`}, listQueryRows)
}

type queryRow struct {
	QueryID, RowsOut                                                 int64
	PID                                                              uint32
	Role, Database, Query, Fingerprint, Plan, State, SQLState, Error string
	Started                                                          time.Time
	DurationMS                                                       float64
	PeakMemoryBytes, LargestResult                                   *int64
}

// loadVisibleQueries reads the history once for each statement, so that a join of its relations is consistent.
func (x *execution) loadVisibleQueries() []*metrics.Record {
	if x.history == nil {
		x.history = x.session.manager.config.Metrics.ListQueries(x.resolver.Cluster.FindRole(x.resolver.User))
	}
	return x.history
}

func listQueryRows(x *execution) (rows []queryRow) {
	for _, r := range x.loadVisibleQueries() {
		row := queryRow{
			QueryID: r.ID, PID: r.PID, Query: r.Text, Fingerprint: r.GetFingerprint(), RowsOut: r.GetResultRowCount(),
			State: r.State.String(), Started: r.Started, DurationMS: r.Duration.Seconds() * 1000,
			SQLState: string(r.ErrorCode), Error: r.ErrorMessage,
		}
		row.Role, row.Database = r.LookupNames(x.resolver.Cluster)
		if id, rowCount := r.FindLargestStep(); id != 0 {
			row.Plan, row.LargestResult = r.Plan.Shape.String(), &rowCount
		}
		if r.HasPeakMemory() {
			row.PeakMemoryBytes = &r.PeakMemory
		}
		rows = append(rows, row)
	}
	return rows
}

type operatorRow struct {
	ID                                              int
	ParentID                                        *int
	Operator, Relation                              string
	QueryID, RowsOut                                int64
	EstimatedRows, RowsIn, RowsReduced, MemoryBytes *int64
	TimeMS                                          float64
}

func listLastOperatorRows(x *execution) []operatorRow {
	s, viewer := x.session, x.resolver.Cluster.FindRole(x.resolver.User)
	switch {
	case s.lastProfile == nil || !s.lastOrigin.IsVisibleTo(viewer):
		return nil
	case s.lastOrigin.IsRedactedFor(viewer):
		return appendOperatorRows(nil, 0, s.lastProfile.RedactOperators())
	}
	return appendOperatorRows(nil, 0, s.lastProfile.ListOperators())
}

func listQueryOperatorRows(x *execution) (rows []operatorRow) {
	for _, r := range x.loadVisibleQueries() {
		rows = appendOperatorRows(rows, r.ID, r.ListOperators())
	}
	return rows
}

func appendOperatorRows(rows []operatorRow, queryID int64, operators []metrics.Operator) []operatorRow {
	for _, op := range operators {
		row := operatorRow{
			QueryID: queryID, ID: op.ID, Operator: op.Kind.String(), Relation: op.Relation, RowsOut: op.RowsOut,
			TimeMS: op.Time.Seconds() * 1000,
		}
		if op.Kind != metrics.Restricted {
			row.EstimatedRows = new(int64(min(math.Round(op.EstimatedRows), 1<<62)))
			row.RowsIn, row.RowsReduced, row.MemoryBytes = new(op.RowsIn), new(op.RowsReduced), new(op.MemoryBytes)
		}
		if op.ParentID != 0 {
			row.ParentID = new(op.ParentID)
		}
		rows = append(rows, row)
	}
	return rows
}

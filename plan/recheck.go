package plan

import (
	"sync/atomic"

	"github.com/coppicedb/coppice/catalog"
)

// Recheck is how a Write handles, under READ COMMITTED, an input row whose stored rows were changed by a commit after
// the snapshot. Like PostgreSQL's EvalPlanQual, it re-evaluates the input's conditions and calculations for the latest
// versions of those rows and the same rows of all other relations. It is zero until the planner sets it.
type Recheck struct {
	Plan *RecheckPlan
	// Captured are the columns of the Write's input whose values Plan reads.
	Captured []ColID
	// Shared are further inputs of the Write, run only for a recheck: a reader of each CTE that Plan reads.
	Shared []Branch
}

// RecheckPlan is a query separate from its statement's plan. It is optimised lazily, at the first conflict.
type RecheckPlan struct {
	// Query yields, in order, the index of each input row that still qualifies, followed by the Write's operands.
	Query *Query
	// Rows is the relation, read by a SystemScan, that has a row for each input row to recheck.
	// Sources has an entry for each of its attributes.
	Rows    *catalog.Table
	Sources []RecheckSource
	// SharedRows are the relations, read by SystemScans, that supply the rows of Recheck.Shared.
	SharedRows []*catalog.Table
	// AcceptsDeleted is set if a deleted row is rechecked as NULLs, so that MERGE treats it as not matched.
	AcceptsDeleted bool

	// Optimized caches the plan to run for Query.
	Optimized atomic.Pointer[Query]
}

// RecheckSourceKind is the origin of a column of RecheckPlan.Rows.
type RecheckSourceKind uint8

// The kinds of source.
const (
	// RowIndex numbers the rows from 0.
	RowIndex RecheckSourceKind = iota
	// CapturedValue is the column Recheck.Captured[Index].
	CapturedValue
	// LatestRowID and LatestValue are the id and the column Attr of the latest version of the Write's Index'th stored
	// row.
	LatestRowID
	LatestValue
)

// RecheckSource describes a column of RecheckPlan.Rows.
type RecheckSource struct {
	Kind  RecheckSourceKind
	Index int
	Attr  catalog.Attr
}

func (r Recheck) appendInputs(inputs []Node) []Node {
	for _, branch := range r.Shared {
		inputs = append(inputs, branch.Input)
	}
	return inputs
}

func (r Recheck) withInputs(inputs []Node) Recheck {
	shared := r.Shared
	r.Shared = nil
	for i, input := range inputs {
		r.Shared = append(r.Shared, Branch{input, shared[i].Cols})
	}
	return r
}

func (r Recheck) mapCols(f func(ColID) ColID) Recheck {
	return Recheck{r.Plan, mapSlice(r.Captured, f), mapSlice(r.Shared, func(b Branch) Branch { return b.mapCols(f) })}
}

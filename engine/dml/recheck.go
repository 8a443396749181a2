package dml

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/vector"
)

// latestRows identifies the latest, locked versions of rows of one table. A deleted row has the id -1.
type latestRows struct {
	snapshot *table.Snapshot
	ids      []int64
}

// rechecker executes a plan.Recheck for a writer, like PostgreSQL's EvalPlanQual.
type rechecker struct {
	plan.Recheck
	statement *Statement
	input     *writerInput
	// capturedSlots has the index of each captured column in the writer's input.
	capturedSlots []int
	// sharedRows caches the rows of each shared input.
	sharedRows []*vector.Batch
}

func (s *Statement) newRechecker(recheck plan.Recheck, input *writerInput) rechecker {
	return rechecker{Recheck: recheck, statement: s, input: input, capturedSlots: input.addColumns(recheck.Captured)}
}

// recheckRows re-evaluates the rows of in with their latest versions in targets. It returns the ascending indexes of
// the rows that still qualify, and their operands.
func (r *rechecker) recheckRows(in *vector.Batch, targets []latestRows) (vector.SelectionVector, *vector.Batch, error) {
	read := func(table *catalog.Table, attrs []catalog.Attr) (*vector.Batch, error) {
		if table == r.Plan.Rows {
			return r.readSources(in, targets, attrs), nil
		}
		if index := slices.Index(r.Plan.SharedRows, table); index >= 0 {
			return r.readSharedInput(index, attrs)
		}
		return nil, nil
	}
	result := newBatch(0, len(r.Plan.Query.Outputs))
	err := r.statement.getHost().RunRecheck(r.Plan, read, func(batch *vector.Batch) error {
		appendRows(result, batch)
		return nil
	})
	if err != nil || result.Rows == 0 {
		return nil, nil, err
	}
	qualifying := make(vector.SelectionVector, result.Rows)
	for i := range qualifying {
		qualifying[i] = int32(result.Columns[0].Ints[i])
	}
	return qualifying, &vector.Batch{Rows: result.Rows, Columns: result.Columns[1:]}, nil
}

func (r *rechecker) readSources(in *vector.Batch, targets []latestRows, attrs []catalog.Attr) *vector.Batch {
	rows := newBatch(in.Rows, len(attrs))
	for i, attr := range attrs {
		v := new(vector.Vector)
		switch source := r.Plan.Sources[attr]; source.Kind {
		case plan.RowIndex:
			indexes := vector.ResetValues[int64](v, in.Rows)
			for row := range indexes {
				indexes[row] = int64(row)
			}
		case plan.CapturedValue:
			v = in.Columns[r.capturedSlots[source.Index]]
		case plan.LatestRowID:
			v = newRowIDVector(targets[source.Index].ids)
		case plan.LatestValue:
			target := targets[source.Index]
			target.snapshot.GetColumn(source.Attr).Gather(target.snapshot.ListPositions(target.ids), v)
		}
		rows.Columns[i] = v
	}
	return rows
}

func (r *rechecker) readSharedInput(index int, attrs []catalog.Attr) (*vector.Batch, error) {
	r.sharedRows = vector.ExtendSlice(r.sharedRows, len(r.Shared))
	if r.sharedRows[index] == nil {
		rows := newBatch(0, len(r.Shared[index].Cols))
		err := r.input.readInput(r.Shared[index], func(batch *vector.Batch) error {
			if err := r.statement.env.Memory.Reserve(getBatchSize(batch)); err != nil {
				return err
			}
			appendRows(rows, batch)
			return nil
		})
		if err != nil {
			return nil, err
		}
		r.sharedRows[index] = rows
	}
	return projectColumns(r.sharedRows[index], attrs), nil
}

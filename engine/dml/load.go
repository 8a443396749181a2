package dml

import (
	"errors"
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/vector"
)

// Loader inserts rows that do not come from a plan, such as those of COPY FROM.
type Loader struct {
	table  *targetTable
	attrs  []catalog.Attr
	filter plan.Expr
	// rowAtATime is true if a default, a check or the filter can observe whether earlier rows have been inserted.
	rowAtATime bool
}

// OpenLoader returns a loader for rows that have values for attrs. The other columns get their defaults. filter, if not
// nil, is a predicate that selects the rows to insert. hasDefaultMarker is true if a row may also request the default
// of one of attrs.
func (s *Statement) OpenLoader(
	constraints *plan.TableConstraints, attrs []catalog.Attr, filter plan.Expr, hasDefaultMarker bool,
) (*Loader, error) {
	t, err := s.openTable(constraints)
	var effects plan.Effects
	effects.AddExprs(filter)
	effects.AddChecks(constraints)
	for attr, value := range constraints.Defaults {
		if hasDefaultMarker || !slices.Contains(attrs, attr) {
			effects.AddExprs(value)
		}
	}
	return &Loader{t, attrs, filter, effects.Interleaved}, err
}

// Insert inserts values. defaulted has one selection vector for each column of values, with the rows that take the
// default instead. The violation of an immediate constraint is returned as a *RowError.
func (l *Loader) Insert(values *vector.Batch, defaulted []vector.SelectionVector) error {
	if !l.rowAtATime {
		return l.insertBatch(values, defaulted)
	}
	rowDefaulted := make([]vector.SelectionVector, len(defaulted))
	for row := range int32(values.Rows) {
		for i, sel := range defaulted {
			rowDefaulted[i] = nil
			if slices.Contains(sel, row) {
				rowDefaulted[i] = vector.SelectionVector{0}
			}
		}
		if err := l.insertBatch(gatherRows(values, vector.SelectionVector{row}), rowDefaulted); err != nil {
			if violation, ok := errors.AsType[*RowError](err); ok {
				violation.Row = int(row)
			}
			return err
		}
	}
	return nil
}

func (l *Loader) insertBatch(values *vector.Batch, defaulted []vector.SelectionVector) error {
	t := l.table
	rows, err := l.applyDefaults(values, defaulted)
	if err != nil {
		return err
	}
	var selected vector.SelectionVector
	if l.filter != nil {
		matches, err := t.evalExpr(&l.filter, rows)
		if err != nil {
			return err
		}
		if selected = selectTrue(matches); len(selected) == 0 {
			return nil
		}
		rows = filterRows(rows, selected)
	}
	t.statement.affectedRowCount += int64(rows.Rows)
	err = t.insertRows(rows)
	if violation, ok := errors.AsType[*RowError](err); ok && selected != nil {
		violation.Row = int(selected[violation.Row])
	}
	return err
}

func (l *Loader) applyDefaults(values *vector.Batch, defaulted []vector.SelectionVector) (*vector.Batch, error) {
	t := l.table
	rows := t.buildRows(l.attrs, values)
	for i, sel := range defaulted {
		if len(sel) == 0 {
			continue
		}
		defaults, err := t.evalDefault(l.attrs[i], len(sel))
		if err != nil {
			return nil, err
		}
		merged := values.Columns[i].Flatten(new(vector.Vector)).Clone()
		merged.Scatter(defaults.Flatten(new(vector.Vector)), sel)
		rows.Columns[l.attrs[i]] = merged
	}
	for attr, v := range rows.Columns {
		if v == nil && !t.Table.Columns[attr].Dropped {
			var err error
			if rows.Columns[attr], err = t.evalDefault(attr, rows.Rows); err != nil {
				return nil, err
			}
		}
	}
	return rows, nil
}

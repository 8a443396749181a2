package dml

import (
	"fmt"
	"slices"
	"strings"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// maxDetailValueLength is the maximum length in bytes of each value in the "Failing row" detail.
const maxDetailValueLength = 64

// RowError is a constraint violation by the row at index Row of the batch that was being stored.
type RowError struct {
	Row   int
	Cause *pgerr.Error
}

func (e *RowError) Error() string { return e.Cause.Error() }

func (e *RowError) Unwrap() error { return e.Cause }

// newViolationError returns an error with the schema, table and constraint fields set.
func (s *Statement) newViolationError(
	code pgerr.Code, table *catalog.Table, constraint, format string, args ...any,
) *pgerr.Error {
	err := pgerr.New(code, format, args...)
	err.Schema = s.resolver.Catalog.FindSchema(table.Schema).Name
	err.Table = table.Name
	err.Constraint = constraint
	return err
}

// canSelectColumns reports whether the current role has SELECT on attrs, so that an error may include their values. An
// index expression (-1) requires all columns.
func (s *Statement) canSelectColumns(table *catalog.Table, attrs []catalog.Attr) bool {
	if slices.Contains(attrs, -1) {
		attrs = table.ListAttrs()
	}
	return s.resolver.UserAuthority().RequireColumnPrivilege(table, catalog.Select, attrs) == nil
}

func (s *Statement) formatValues(valueTypes []types.T, values *vector.Batch, row int) []string {
	texts := make([]string, len(valueTypes))
	for i, t := range valueTypes {
		texts[i] = "null"
		if !values.Columns[i].IsNull(row) {
			texts[i] = t.FormatExcerpt(values.Columns[i].GetValue(row), s.env.Env)
		}
	}
	return texts
}

func (s *Statement) formatKey(names []string, valueTypes []types.T, keys *vector.Batch, row int) string {
	return fmt.Sprintf("Key (%s)=(%s)", strings.Join(names, ", "),
		strings.Join(s.formatValues(valueTypes, keys, row), ", "))
}

func (t *targetTable) newRowError(err *pgerr.Error, rows *vector.Batch, row int) error {
	if attrs := t.Table.ListAttrs(); t.statement.canSelectColumns(t.Table, attrs) {
		texts := t.statement.formatValues(getColumnTypes(t.Table, attrs), projectColumns(rows, attrs), row)
		for i, text := range texts {
			if len(text) > maxDetailValueLength {
				texts[i] = strings.ToValidUTF8(text[:maxDetailValueLength], "") + "..."
			}
		}
		err = err.WithDetail("Failing row contains (%s).", strings.Join(texts, ", "))
	}
	return &RowError{row, err}
}

func (t *targetTable) newNotNullError(attr catalog.Attr, rows *vector.Batch, row int) error {
	name := t.Table.Columns[attr].Name
	err := t.statement.newViolationError(pgerr.NotNullViolation, t.Table, "",
		`null value in column "%s" of relation "%s" violates not-null constraint`, name, t.Table.Name)
	err.Column = name
	return t.newRowError(err, rows, row)
}

func (t *targetTable) newCheckError(name string, rows *vector.Batch, row int) error {
	return t.newRowError(t.statement.newViolationError(pgerr.CheckViolation, t.Table, name,
		`new row for relation "%s" violates check constraint "%s"`, t.Table.Name, name), rows, row)
}

func (t *targetTable) newDuplicateRowError(index *catalog.Index, rows *vector.Batch, row int) error {
	unique := t.Uniques[slices.IndexFunc(t.Uniques, func(r *plan.UniqueConstraint) bool {
		return r.Index.OID == index.OID
	})]
	keys, err := t.evalExprs(unique, gatherRows(rows, vector.SelectionVector{int32(row)}), unique.Keys...)
	if err != nil {
		return err
	}
	return &RowError{row, t.statement.newUniqueViolation(t.Table, index, listExprTypes(unique.Keys), keys)}
}

func (s *Statement) newUniqueViolation(
	table *catalog.Table, index *catalog.Index, valueTypes []types.T, key *vector.Batch,
) *pgerr.Error {
	err := s.newViolationError(pgerr.UniqueViolation, table, index.Name,
		`duplicate key value violates unique constraint "%s"`, index.Name)
	if !s.canSelectColumns(table, index.Attrs) {
		return err
	}
	names, exprs := make([]string, len(index.Attrs)), index.Exprs
	for i, attr := range index.Attrs {
		if attr >= 0 {
			names[i] = table.Columns[attr].Name
		} else {
			names[i] = exprs[0].Text
			exprs = exprs[1:]
		}
	}
	return err.WithDetail("%s already exists.", s.formatKey(names, valueTypes, key, 0))
}

// newForeignKeyViolation returns the error, without a detail, for an invalid row of the referencing table.
func (s *Statement) newForeignKeyViolation(ref *plan.ForeignKeyConstraint) *pgerr.Error {
	return s.newViolationError(pgerr.ForeignKeyViolation, ref.From.Table, ref.Key.Name,
		`insert or update on table "%s" violates foreign key constraint "%s"`, ref.From.Table.Name, ref.Key.Name)
}

// formatReferencedKey formats the key at index row of keys, with the column names of attrs in table.
func (s *Statement) formatReferencedKey(
	ref *plan.ForeignKeyConstraint, table *catalog.Table, attrs []catalog.Attr, keys *vector.Batch, row int,
) string {
	if !s.canSelectColumns(table, attrs) {
		return "Key"
	}
	return s.formatKey(table.GetColumnNames(attrs), getColumnTypes(ref.To.Table, ref.Key.TargetAttrs), keys, row)
}

func (s *Statement) newMissingKeyError(ref *plan.ForeignKeyConstraint, keys *vector.Batch, row int) error {
	key := s.formatReferencedKey(ref, ref.From.Table, ref.Key.Attrs, keys, row)
	return s.newForeignKeyViolation(ref).WithDetail(`%s is not present in table "%s".`, key, ref.To.Table.Name)
}

func (s *Statement) newStillReferencedError(ref *plan.ForeignKeyConstraint, keys *vector.Batch, row int) error {
	from, to := ref.From.Table, ref.To.Table
	return s.newViolationError(pgerr.ForeignKeyViolation, from, ref.Key.Name,
		`update or delete on table "%s" violates foreign key constraint "%s" on table "%s"`, to.Name,
		ref.Key.Name, from.Name).
		WithDetail(`%s is still referenced from table "%s".`,
			s.formatReferencedKey(ref, to, ref.Key.TargetAttrs, keys, row), from.Name)
}

// newCardinalityError returns the error for a statement that affects a row twice, whose result would depend on row
// order.
func newCardinalityError(command plan.Command) error {
	if command == plan.Merge {
		return pgerr.New(pgerr.CardinalityViolation, "MERGE command cannot affect row a second time").
			WithHint("Make sure that each row of the target matches at most one row of the source.")
	}
	return pgerr.New(pgerr.CardinalityViolation, "ON CONFLICT DO UPDATE command cannot affect row a second time").
		WithHint("Make sure that no two of the rows to insert have the same key.")
}

// newTriggeredChangeError returns the error for a row that a function called by the statement has already modified.
func newTriggeredChangeError(command plan.Command) error {
	verb := "updated"
	switch command {
	case plan.Delete:
		verb = "deleted"
	case plan.Merge:
		verb = "updated or deleted"
	}
	return pgerr.New(pgerr.TriggeredDataChangeViolation,
		"tuple to be %s was already modified by an operation triggered by the current command", verb).
		WithHint("Change the row either in the statement or in the function that it calls.")
}

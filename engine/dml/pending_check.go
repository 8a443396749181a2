package dml

import (
	"errors"
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// pendingConstraintCheck is validated at statement end, or at commit if deferred. It is immutable after its statement
// ends.
type pendingConstraintCheck interface {
	getTiming() constraintTiming
	// getModifiedTable returns the table whose modification requires the check.
	getModifiedTable() catalog.OID
	// validate returns an error if the constraint is currently violated.
	validate(s *Statement) error
	// rebind returns the check for the later catalog version c, or nil if the constraint has been dropped.
	rebind(c *catalog.Catalog) pendingConstraintCheck
}

type pendingCheckList []pendingConstraintCheck

// pendingUniqueCheck is the check of a deferrable unique index after an insert or update of table.
type pendingUniqueCheck struct {
	table *catalog.Table
	index *catalog.Index
}

func (t *targetTable) addPendingUniqueChecks() {
	for _, unique := range t.Uniques {
		d := pendingUniqueCheck{t.Table, unique.Index}
		if unique.Index.Deferrable && !slices.Contains(t.statement.pendingChecks, pendingConstraintCheck(d)) {
			t.statement.pendingChecks = append(t.statement.pendingChecks, d)
		}
	}
}

func (d pendingUniqueCheck) getTiming() constraintTiming { return getIndexTiming(d.index) }

func (d pendingUniqueCheck) getModifiedTable() catalog.OID { return d.table.OID }

func (d pendingUniqueCheck) rebind(c *catalog.Catalog) pendingConstraintCheck {
	if table, index := c.FindIndex(d.index.OID); index != nil {
		return pendingUniqueCheck{table, index}
	}
	return nil
}

func (d pendingUniqueCheck) validate(s *Statement) error {
	writer, err := s.tx.OpenWriter(d.table)
	if err != nil {
		return err
	}
	err = writer.CheckDeferredKey(d.index)
	duplicate, ok := errors.AsType[*transaction.DuplicateError](err)
	if !ok {
		return err
	}
	row := newBatch(1, len(d.table.Columns))
	latest, err := writer.TakeLatestSnapshot()
	if err != nil {
		return err
	}
	fetchColumns(latest, []int64{duplicate.RowID}, d.index.Attrs, row)
	return s.newUniqueViolation(d.table, d.index, getColumnTypes(d.table, d.index.Attrs),
		projectColumns(row, d.index.Attrs))
}

// pendingForeignKeyCheck contains keys that may still be referenced although the referenced table has no row with them.
type pendingForeignKeyCheck struct {
	ref *plan.ForeignKeyConstraint
	// keysRemoved is true if the keys were removed from the referenced table, and false if they were added to the
	// referencing table.
	keysRemoved bool
	keys        batchBuffer
	// hasPartialNull is true if a written key was partially NULL, which violates MATCH FULL.
	hasPartialNull bool
}

func (s *Statement) getForeignKeyCheck(ref *plan.ForeignKeyConstraint, keysRemoved bool) *pendingForeignKeyCheck {
	for _, d := range s.pendingChecks {
		if d, ok := d.(*pendingForeignKeyCheck); ok && d.ref.Key == ref.Key && d.keysRemoved == keysRemoved {
			return d
		}
	}
	d := &pendingForeignKeyCheck{ref: ref, keysRemoved: keysRemoved}
	s.pendingChecks = append(s.pendingChecks, d)
	return d
}

func (d *pendingForeignKeyCheck) getTiming() constraintTiming { return getForeignKeyTiming(d.ref.Key) }

func (d *pendingForeignKeyCheck) getModifiedTable() catalog.OID {
	if d.keysRemoved {
		return d.ref.To.Table.OID
	}
	return d.ref.From.Table.OID
}

// rebind omits the tables' bound constraints, which validate does not use. It returns nil if a key column's type has
// changed, because that DDL has validated every row.
func (d *pendingForeignKeyCheck) rebind(c *catalog.Catalog) pendingConstraintCheck {
	from, to, key := c.FindTable(d.ref.From.Table.OID), c.FindTable(d.ref.To.Table.OID), d.ref.Key
	if from == nil || to == nil {
		return nil
	}
	index := slices.IndexFunc(from.ForeignKeys, func(k *catalog.ForeignKey) bool { return k.OID == key.OID })
	if index < 0 || !hasSameTypes(from, d.ref.From.Table, key.Attrs) ||
		!hasSameTypes(to, d.ref.To.Table, key.TargetAttrs) {
		return nil
	}
	ref, current := *d.ref, *d
	ref.Key = from.ForeignKeys[index]
	ref.From, ref.To = &plan.TableConstraints{Table: from}, &plan.TableConstraints{Table: to}
	current.ref = &ref
	return &current
}

func hasSameTypes(a, b *catalog.Table, attrs []catalog.Attr) bool {
	return slices.EqualFunc(getColumnTypes(a, attrs), getColumnTypes(b, attrs), types.T.Is)
}

func (d *pendingForeignKeyCheck) validate(s *Statement) error {
	if d.hasPartialNull {
		if err := s.checkMatchFull(d.ref); err != nil {
			return err
		}
	}
	// The index on the referencing table is built only if a key is missing.
	var r *referencingTable
	return d.keys.visitBatches(func(keys *vector.Batch) error {
		missing, err := s.lockReferencedRows(d.ref, keys)
		if err != nil || missing.Rows == 0 {
			return err
		}
		if r == nil {
			if r, err = s.openReferencingTable(d.ref); err != nil || r == nil {
				return err
			}
		}
		if d.keysRemoved {
			return r.checkNotReferenced(missing)
		}
		ids, err := r.findFirstRows(missing)
		if index := slices.IndexFunc(ids, func(id int64) bool { return id >= 0 }); index >= 0 {
			return s.newMissingKeyError(d.ref, missing, index)
		}
		return err
	})
}

// checkMatchFull scans the referencing table for a partially NULL key.
func (s *Statement) checkMatchFull(ref *plan.ForeignKeyConstraint) error {
	t, err := s.openTable(ref.From)
	if err != nil {
		return err
	}
	snapshot, err := t.writer.TakeLatestSnapshot()
	if err != nil {
		return err
	}
	for first := 0; first < snapshot.RowCount(); first += vector.BatchSize {
		var ids []int64
		for id := first; id < min(first+vector.BatchSize, snapshot.RowCount()); id++ {
			if snapshot.IsVisible(int64(id)) {
				ids = append(ids, int64(id))
			}
		}
		rows := newBatch(len(ids), len(t.Table.Columns))
		fetchColumns(snapshot, snapshot.ListRowIDs(ids), ref.Key.Attrs, rows)
		if findPartialNull(projectColumns(rows, ref.Key.Attrs)) >= 0 {
			return s.newForeignKeyViolation(ref).
				WithDetail("MATCH FULL does not allow mixing of null and nonnull key values.")
		}
	}
	return nil
}

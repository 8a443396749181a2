package ddl

import (
	"fmt"
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// CompareWithRows tests the interpretations of an object's ambiguous checks and generated columns against the stored
// rows. It may call functions in the object's definition, so the session's current user must be the object's owner.
//
// A row was written either under the original constants or, after a restart, under the corrupted ones. A row that
// conflicts with an interpretation therefore excludes it only if the row also conflicts with the corrupted text.
func (p *Repair) CompareWithRows(s Session, oid catalog.OID) error {
	r := &executor{Session: s, tx: s.Tx()}
	for _, text := range p.texts {
		if text.object != oid || len(text.interpretations) == 1 ||
			!isEnforced(r.getCatalog().FindObject(oid), text.site) {
			continue
		}
		// If evaluation fails, no interpretation is excluded and the text stays ambiguous.
		if interpretations, err := r.filterInterpretations(text); err == nil && len(interpretations) > 0 {
			text.interpretations = interpretations
			if err := r.storeBestInterpretation(text); err != nil {
				return err
			}
		}
	}
	return nil
}

// isEnforced reports whether the expression at site was enforced for every stored row.
func isEnforced(object catalog.Object, site catalog.Site) bool {
	switch site.Kind {
	case catalog.SiteCheck:
		return !getExprContext(object, site).table.Checks[site.Part].NotValid
	case catalog.SiteDefault:
		return getExprContext(object, site).kind == bind.GeneratedExpr
	default:
		return false
	}
}

// filterInterpretations returns the interpretations that no row excludes, each with its conflictCount.
func (r *executor) filterInterpretations(text *storedText) (interpretations []interpretation, err error) {
	// The header of a corrupted array may be invalid, in which case reading its elements panics.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("cannot evaluate %s: %v", text.sql.Text, cause)
		}
	}()
	corruptedConflicts, err := r.findConflicts(text.textAddress, text.sql)
	if err != nil {
		return nil, err
	}
	for _, candidate := range text.interpretations {
		sql, err := r.applyInterpretation(text, candidate.values)
		if err != nil {
			return nil, err
		}
		conflicts, err := r.findConflicts(text.textAddress, sql)
		if err != nil {
			return nil, err
		}
		refuted := false
		for row, isConflict := range conflicts {
			candidate.conflictCount += selectValue(isConflict, 1, 0)
			refuted = refuted || isConflict && corruptedConflicts[row]
		}
		if !refuted {
			interpretations = append(interpretations, candidate)
		}
	}
	return interpretations, nil
}

// findConflicts reports for each stored row whether it is inconsistent with sql, evaluated as the check or generated
// column at address.
func (r *executor) findConflicts(address textAddress, sql *catalog.SQL) (conflicts []bool, err error) {
	object := r.getCatalog().FindObject(address.object)
	context := getExprContext(object, address.site)
	bound, err := bind.TableExpr(r.newBindEnv(), context.table, sql, context.kind, context.resultType)
	if err != nil {
		return nil, err
	}
	visitTable := func(t *catalog.Table) error {
		f := r.newRowEvaluator(bound)
		snapshot, err := r.tx.TakeLatestSnapshot().OpenTable(t)
		if err != nil {
			return err
		}
		const batchSize = 2048
		var rows []int64
		for start := 0; start < snapshot.RowCount(); start += batchSize {
			rows = rows[:0]
			for row := start; row < min(start+batchSize, snapshot.RowCount()); row++ {
				rows = append(rows, int64(row))
			}
			if rows = slices.DeleteFunc(rows,
				func(row int64) bool { return !snapshot.IsVisible(row) }); len(rows) == 0 {
				continue
			}
			results, err := f.evalRows(snapshot, rows)
			if err != nil {
				return err
			}
			var stored vector.Vector
			if context.kind == bind.GeneratedExpr {
				snapshot.GetColumn(address.site.Part).Gather(rows, &stored)
			}
			for i := range rows {
				if context.kind == bind.GeneratedExpr {
					conflicts = append(conflicts, !results.GetValue(i).IsIdentical(stored.GetValue(i)))
				} else {
					conflicts = append(conflicts, results.GetValue(i) == types.NewBoolValue(false))
				}
			}
		}
		return nil
	}
	if _, isDomain := object.(*catalog.Domain); !isDomain {
		err = visitTable(context.table)
		return conflicts, err
	}
	err = r.visitDomainColumns(address.object, func(t *catalog.Table, attr catalog.Attr) error {
		for i := range bound.Cols {
			bound.Cols[i].Attr = attr
		}
		return visitTable(t)
	})
	return conflicts, err
}

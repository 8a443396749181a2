package exec

import (
	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func getIndexID(definition *plan.IndexDefinition) table.SecondaryIndexID {
	return table.SecondaryIndexID{OID: definition.Index.OID, Fingerprint: definition.Fingerprint}
}

// indexEntryConsumer receives a batch of index entries: the snapshot's positions in ascending order, and one vector in
// any encoding for each index key. keys is nil for a row on which a key or the predicate raises an error. Such a row is
// normally dead; if it is visible, the index does not determine whether it matches a search.
type indexEntryConsumer func(rows []int64, keys []*vector.Vector) error

// scanIndexEntries evaluates definition for the stored rows of extent from the position first on, visible or not. It
// omits the rows that do not satisfy the predicate, and evaluates no key for them.
func (ex *executor) scanIndexEntries(
	definition *plan.IndexDefinition, snapshot *table.Snapshot, extent table.Extent, first int,
	consume indexEntryConsumer,
) error {
	scratch := batch.NewScratch()
	defer scratch.Release()
	layout := new(batch.Layout)
	rowSlot := layout.Add(plan.NoCol, batch.Column{Type: types.Int8, ValueRange: batch.ValueRange{NotNull: true}})
	for _, attr := range definition.Reads {
		// The column has no value range, because that of the snapshot need not include invisible rows.
		stored := snapshot.GetColumn(attr)
		layout.Add(plan.ConvertAttrToColID(attr),
			batch.Column{Type: stored.Type, Origin: batch.Fetched, Stored: stored, RowSlot: rowSlot})
	}
	compiler := &expr.Compiler{Env: &ex.exprEnv, Layout: layout}
	e := &indexEvaluator{
		root: scratch.NewBatch(layout), rowSlot: rowSlot, consume: consume,
		keys: expr.NewList(scratch, compiler.CompileValues(definition.Keys)),
	}
	if definition.Where != nil {
		e.predicate = compiler.CompilePredicate(definition.Where).New(scratch)
	}
	for rows := range extent.ScanStoredRows(first) {
		if err := ex.checkInterrupt(); err != nil {
			return err
		}
		if err := e.evaluateRows(rows); err != nil {
			return err
		}
	}
	return nil
}

// indexEvaluator computes the entries of an index.
type indexEvaluator struct {
	root      *batch.LazyBatch
	rowSlot   batch.Slot
	predicate expr.Test
	keys      expr.List
	consume   indexEntryConsumer
	mask      batch.Mask
	narrower  batch.Narrower
}

// evaluateRows passes the entries of rows to e.consume. It bisects rows to isolate those that raise an error.
func (e *indexEvaluator) evaluateRows(rows []int64) error {
	entryRows, keys, err := e.computeEntries(rows)
	switch {
	case err == nil && len(entryRows) > 0:
		return e.consume(entryRows, keys)
	case err == nil || !isEvaluationError(err):
		return err
	case len(rows) == 1:
		return e.consume(rows, nil)
	}
	if err := e.evaluateRows(rows[:len(rows)/2]); err != nil {
		return err
	}
	return e.evaluateRows(rows[len(rows)/2:])
}

func (e *indexEvaluator) computeEntries(rows []int64) (entryRows []int64, keys []*vector.Vector, err error) {
	f := e.root
	f.FillRoot(len(rows), []*vector.Vector{{Bits: 31, Ints: rows}})
	if e.predicate != nil {
		mask := kernel.FillMask(e.mask[:], f.Rows)
		if err := e.predicate(f, mask, nil); err != nil {
			return nil, nil, err
		}
		if f = e.narrower.Narrow(f, mask); f == nil {
			return nil, nil, nil
		}
	}
	keys, err = e.keys.Eval(f)
	return f.LoadColumn(e.rowSlot).Ints, keys, err
}

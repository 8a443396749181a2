package exec

import (
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
)

// readsOnlySettings reports whether conds are volatile only because they read settings that the statement may change.
func readsOnlySettings(conds []plan.Expr) bool {
	return len(conds) > 0 && !slices.ContainsFunc(conds, plan.HasEffectBesidesSettingReads)
}

// appendSettingFilter filters by conds, for which readsOnlySettings is true. It tests a whole batch and emits its rows
// one at a time. If the test fails, or a downstream operator changes a setting, the remaining rows are tested
// individually.
func (ex *executor) appendSettingFilter(s *pipeline, conds []plan.Expr, host function.SettingsHost) *pipeline {
	predicate, layout := expr.NewConjunction(ex.newCompiler(s).CompileConjuncts(conds)), s.layout
	s.isSerial, s.isRowCountExact = true, false
	return s.appendOperator(func(w *worker, next consumer) consumer {
		test, row, position := predicate.New(w.scratch), w.scratch.NewBatch(layout), []int32{0}
		var batchBuffer, rowBuffer batch.Mask
		return func(f *batch.LazyBatch) error {
			changeCount, mask := host.CountSettingChanges(), kernel.FillMask(batchBuffer[:], f.Rows)
			isMaskValid := test(f, mask, nil) == nil
			for i := range f.Rows {
				if isMaskValid && mask[i/64]>>(i%64)&1 == 0 {
					continue
				}
				position[0] = int32(i)
				row.SelectRows(f, kernel.Subset{Positions: position})
				if !isMaskValid {
					rowMask := kernel.FillMask(rowBuffer[:], 1)
					if err := test(row, rowMask, nil); err != nil {
						return err
					}
					if rowMask[0] == 0 {
						continue
					}
				}
				if err := next(row); err != nil {
					return err
				}
				isMaskValid = isMaskValid && host.CountSettingChanges() == changeCount
			}
			return nil
		}
	})
}

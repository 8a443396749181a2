package exec

import (
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/types"
)

func (ex *executor) buildProjection(n *plan.Map, required plan.ColSet) (*pipeline, error) {
	if ex.isPrunedByRuntimeFilter(n) {
		return ex.newEmptyPipeline(plan.DeriveOutputs(n).Intersect(required)), nil
	}
	required = required.Clone()
	for _, def := range slices.Backward(n.Defs) {
		if required.Has(def.Col) || plan.MustRun(def.Expr) {
			required.Add(def.Col)
			required.AddAll(plan.CollectCols(def.Expr))
		}
	}
	s, err := ex.buildPipeline(n.Input, required)
	if err != nil {
		return nil, err
	}
	for _, def := range n.Defs {
		if required.Has(def.Col) {
			s.layout.AddAlias(def.Col, ex.projectExpr(s, def.Expr, ex.groupKeys.Has(def.Col)))
		}
	}
	return s, nil
}

// projectExpr appends the evaluation of e to s, and returns the slot of the result.
func (ex *executor) projectExpr(s *pipeline, e plan.Expr, isKey bool) batch.Slot {
	if col, ok := e.(*plan.Col); ok {
		return s.layout.FindSlot(col.ID)
	}
	compile := ex.newCompiler(s).CompileValue
	if isKey {
		compile = ex.newCompiler(s).CompileGroupKey
	}
	compiled := compile(e)
	slot := s.layout.Add(plan.NoCol, batch.Column{Type: e.Type(), ValueRange: compiled.Domain})
	ex.appendEvaluation(s, ex.prepareEvaluation(s, e), func(w *worker) batchTransform {
		eval := compiled.New(w.scratch)
		return func(f *batch.LazyBatch) (*batch.LazyBatch, error) {
			v, err := eval(f)
			f.SetColumn(slot, v)
			return f, err
		}
	})
	return slot
}

// projectExprs calls projectExpr for each of exprs.
func (ex *executor) projectExprs(s *pipeline, exprs ...plan.Expr) []batch.Slot {
	slots := make([]batch.Slot, len(exprs))
	for i, e := range exprs {
		slots[i] = ex.projectExpr(s, e, false)
	}
	return slots
}

func (ex *executor) buildFilter(n *plan.Filter, required plan.ColSet) (*pipeline, error) {
	conds, canPass := ex.evalOneTimeFilter(n.Conds)
	if !canPass {
		return ex.newEmptyPipeline(plan.DeriveOutputs(n).Intersect(required)), nil
	}
	s, err := ex.buildPipeline(n.Input, required.Union(plan.CollectCols(conds...)))
	if err != nil {
		return nil, err
	}
	return ex.applyConditions(s, conds), nil
}

// applyConditions filters s by conds. The conditions before the first that needs the session are still evaluated on
// whole batches.
func (ex *executor) applyConditions(s *pipeline, conds []plan.Expr) *pipeline {
	batched, serial := splitAtSession(conds)
	ex.appendFilter(s, ex.newCompiler(s).CompileConjuncts(batched), true)
	if readsOnlySettings(serial) && !ex.isRetaining {
		if host, ok := ex.Host.(function.SettingsHost); ok {
			return ex.appendSettingFilter(s, serial, host)
		}
	}
	return ex.appendFilter(s, ex.newCompiler(s).CompileConjuncts(serial), ex.prepareEvaluation(s, serial...))
}

func splitAtSession(conds []plan.Expr) (batched, serial []plan.Expr) {
	if index := slices.IndexFunc(conds, needsSession); index >= 0 {
		return conds[:index], conds[index:]
	}
	return conds, nil
}

// evalOneTimeFilter evaluates the row-independent conditions, and returns the others. A condition that raises an error
// stays in remaining, since the error applies only if a row reaches it.
func (ex *executor) evalOneTimeFilter(conds []plan.Expr) (remaining []plan.Expr, canPass bool) {
	if ex.isRetaining {
		return ex.retained.retainOneTimeFilter(conds), true
	}
	if !slices.ContainsFunc(conds, isRowIndependent) {
		return conds, true
	}
	for _, cond := range conds {
		if isRowIndependent(cond) {
			if value, err := expr.EvalConstant(&ex.exprEnv, cond); err == nil && value != types.NewBoolValue(true) {
				return nil, false
			} else if err == nil {
				continue
			}
		}
		remaining = append(remaining, cond)
	}
	return remaining, true
}

func isRowIndependent(e plan.Expr) bool {
	return plan.CollectCols(e).IsEmpty() && !plan.GetVolatility(e).IsVolatile()
}

// appendFilter keeps the rows of s that satisfy all conds.
func (ex *executor) appendFilter(s *pipeline, conds []*expr.Predicate, isRepeatable bool) *pipeline {
	if len(conds) == 0 {
		return s
	}
	predicate := expr.NewConjunction(conds)
	s.isRowCountExact = false
	return ex.appendEvaluation(s, isRepeatable, func(w *worker) batchTransform {
		test := predicate.New(w.scratch)
		var buffer batch.Mask
		var narrower batch.Narrower
		return func(f *batch.LazyBatch) (*batch.LazyBatch, error) {
			mask := kernel.FillMask(buffer[:], f.Rows)
			if err := test(f, mask, nil); err != nil {
				return nil, err
			}
			return narrower.Narrow(f, mask), nil
		}
	})
}

// emitIfNonEmpty passes f to next, unless f is nil, which represents an empty batch.
func emitIfNonEmpty(next consumer, f *batch.LazyBatch) error {
	if f == nil {
		return nil
	}
	return next(f)
}

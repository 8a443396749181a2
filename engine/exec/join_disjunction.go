package exec

import (
	"slices"

	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// Disjunctive join. Each arm of a plan.Disjunction has a hash table or an index, which every probe row searches. A pair
// belongs to the first arm that it satisfies, so none is yielded twice. An array has one key for each distinct element.
//
// The keys of an arm are evaluated for rows for which the OR might never reach that arm. So if one raises an error,
// a hash join tests the pairs as it would without the arms. This file builds the arms, and join_disjunction_probe.go
// searches them.

// joinArm is a compiled plan.JoinArm.
type joinArm struct {
	matcher matcher
	// residual, if not nil, tests the matcher's candidates.
	residual *expr.Predicate
	// operands are evaluated for each probe batch into operandSlots.
	operands     []*expr.Compiled
	operandSlots []batch.Slot
	// probeElements is set if the probe side has an array.
	probeElements *arrayKeys
	// If the build side has an array, the matcher yields entries. entrySlot holds them, and entryRows has their rows.
	entryRows []int64
	entrySlot batch.Slot
}

// armCompiler compiles the arms of one join, in order.
type armCompiler struct {
	*executor
	*joinProbe
	disjunction plan.Disjunction
	probeSide   *pipeline
	// exclusions has "arm IS NOT TRUE" for each arm that has been compiled.
	exclusions []*expr.Predicate
}

func (ex *executor) newArmCompiler(p *joinProbe, probeSide *pipeline) *armCompiler {
	disjunction, _ := plan.FindDisjunction(p.node.On, plan.DeriveOutputs(p.node.Right))
	return &armCompiler{executor: ex, joinProbe: p, disjunction: disjunction, probeSide: probeSide}
}

// newArm returns an arm with the array of source, if that is on the probe side.
func (c *armCompiler) newArm(source plan.JoinArm) *joinArm {
	arm := new(joinArm)
	if source.Elements != nil && !source.IsArrayOnRight {
		arm.probeElements = c.compileArrayKeys(c.probeSide, c.addOperand(arm, source.Elements.Array), source.Elements,
			source.Keys[0].Left)
	}
	return arm
}

// addOperand returns the slot that holds the probe-side expression e when arm is searched.
func (c *armCompiler) addOperand(arm *joinArm, e plan.Expr) batch.Slot {
	if arm.probeElements != nil && e == arm.probeElements.keyExpr {
		return arm.probeElements.keySlot
	}
	if col, ok := e.(*plan.Col); ok {
		return c.probeSide.layout.FindSlot(col.ID)
	}
	compiled := c.newCompiler(c.probeSide).CompileValue(e)
	slot := c.probeSide.layout.Add(plan.NoCol, batch.Column{Type: e.Type(), ValueRange: compiled.Domain})
	arm.operands, arm.operandSlots = append(arm.operands, compiled), append(arm.operandSlots, slot)
	return slot
}

// compileResidual returns the predicate for the candidates of source, or nil. conds are the conditions of the join and
// of source that the search does not apply, divided at the position of the disjunction.
func (c *armCompiler) compileResidual(source plan.JoinArm, before, after []plan.Expr) *expr.Predicate {
	compiler := c.newCompiler(c.probeSide)
	conds := slices.Concat(compiler.CompileConjuncts(before), c.exclusions, compiler.CompileConjuncts(after))
	// A probe row of the other kinds is not searched again once it has a match.
	if c.node.Kind.YieldsRight() && len(c.exclusions)+1 < len(c.disjunction.Arms) {
		c.exclusions = append(c.exclusions, compiler.CompilePredicate(
			&plan.Compare{Op: function.Distinct, Left: source.Cond, Right: plan.NewBool(true)}))
	}
	if len(conds) == 0 {
		return nil
	}
	return expr.NewConjunction(conds)
}

// buildLookupArms returns the arms of a lookup join.
func (c *armCompiler) buildLookupArms() ([]*joinArm, error) {
	scan, index := c.node.Right.(*plan.Scan), c.disjunction.Index
	arms := make([]*joinArm, len(c.disjunction.Arms))
	for i, source := range c.disjunction.Arms {
		attrs := c.node.ArmIndexes[i]
		snapshot, read, err := c.openProbedTable(scan, attrs)
		if err != nil {
			return nil, err
		}
		if i == 0 {
			attachTable(c.probeSide.layout, scan, snapshot, c.rowSlot, batch.Fetched, c.node.Kind.PadsRight())
		}
		lookup, err := snapshot.OpenIndex(attrs)
		if err != nil {
			return nil, err
		}
		keyExprs, residual, _ := plan.FindLookupKeys(scan, attrs, c.node.ListArmLookupConds(index, source))
		arms[i] = c.newArm(source)
		m := &indexMatcher{
			lookup: lookup, isUnique: lookup.IsUnique(), read: read, counters: c.profile.StartOperator(scan),
		}
		for _, key := range keyExprs {
			m.slots = append(m.slots, c.addOperand(arms[i], key))
		}
		before, after := residual, []plan.Expr(nil)
		if split := slices.IndexFunc(residual, func(cond plan.Expr) bool {
			return !slices.Contains(scan.Filter, cond) && !slices.Contains(c.node.On[:index], cond)
		}); split >= 0 {
			before, after = residual[:split], residual[split:]
		}
		arms[i].matcher, arms[i].residual = m, c.compileResidual(source, before, after)
	}
	return arms, nil
}

// buildHashArms returns the arms of the join, or nil if hashTable, which has its common keys, leaves few candidates or
// a build-side key raises an error.
func (h *hashJoin) buildHashArms(p *joinProbe, hashTable *joinHashTable, probeSide *pipeline) ([]*joinArm, error) {
	if !h.node.IsDisjunctive || hashTable.hasUniqueKeys() {
		return nil, nil
	}
	c, chainLength := h.newArmCompiler(p, probeSide), hashTable.estimateChainLength()
	if chainLength < h.thresholds.MinDisjunctiveJoinChain*float64(len(c.disjunction.Arms)) {
		return nil, nil
	}
	rightCols := plan.DeriveOutputs(h.node.Right)
	_, before := plan.SplitKeys(h.node.On[:c.disjunction.Index], rightCols)
	_, after := plan.SplitKeys(h.node.On[c.disjunction.Index+1:], rightCols)
	arms := make([]*joinArm, len(c.disjunction.Arms))
	for i, source := range c.disjunction.Arms {
		arms[i] = c.newArm(source)
		armTable, err := h.buildArmTable(c, arms[i], source, hashTable)
		if err != nil {
			if isEvaluationError(err) {
				err = nil
			}
			return nil, err
		}
		arms[i].matcher = armTable
		arms[i].residual = h.buildResidual(probeSide, armTable,
			c.compileResidual(source, before, slices.Concat(source.Residuals, after)))
	}
	return arms, nil
}

// buildArmTable returns the hash table on the keys of source and of commonTable. Its entries are the build rows or, if
// the build side has the array, their distinct elements.
func (h *hashJoin) buildArmTable(
	c *armCompiler, arm *joinArm, source plan.JoinArm, commonTable *joinHashTable,
) (*joinHashTable, error) {
	rows := h.buildSide.newScanPipeline()
	payload := &payloadLayout{source: rows.layout}
	joinKeys := slices.Concat(source.Keys, h.keys)
	for i, key := range joinKeys {
		switch {
		case i == 0 && source.IsArrayOnRight:
			elements := h.compileArrayKeys(rows, h.projectExpr(rows, source.Elements.Array, false), source.Elements,
				key.Right)
			elements.appendToPipeline(rows)
			payload.slots = append(payload.slots, elements.keySlot)
		case i < len(source.Keys):
			payload.slots = append(payload.slots, h.projectExpr(rows, key.Right, false))
		default: // The first slots of a buffer's scan are its vectors.
			payload.slots = append(payload.slots, batch.Slot(h.keyIndexes[i-len(source.Keys)]))
		}
	}
	rowNumber := batch.Column{Type: types.Int8, ValueRange: batch.ValueRange{NotNull: true}}
	if source.IsArrayOnRight {
		position := rowNumber
		position.Origin = batch.Position
		payload.slots = append(payload.slots, rows.layout.Add(plan.NoCol, position))
	}
	entries, err := h.materializeRows(rows, payload, h.counters)
	if err != nil {
		return nil, err
	}
	arm.entrySlot = c.rowSlot
	if source.IsArrayOnRight {
		arm.entryRows, arm.entrySlot = entries.vectors[len(joinKeys)].Ints,
			c.probeSide.layout.Add(plan.NoCol, rowNumber)
	}
	firstCopy := entries.attachColumns(c.probeSide.layout, arm.entrySlot, false)
	t := &joinHashTable{ex: h.executor, counters: h.counters, rowCount: entries.rowCount}
	for i, key := range joinKeys {
		k := tableKey{buildSlot: firstCopy + batch.Slot(i), nullsMatch: key.NullsMatch, buildKeys: &buildKeys{
			keys: &entries.vectors[i], compareType: key.Right.Type(),
			columnType: rows.layout.GetColumn(payload.slots[i]).Type, counters: h.counters,
		}}
		if i < len(source.Keys) {
			k.probeSlot = c.addOperand(arm, key.Left)
		} else {
			k.probeSlot = commonTable.probeSlots[i-len(source.Keys)]
		}
		t.keys = append(t.keys, k)
	}
	return t, t.build(c.probeSide, nil)
}

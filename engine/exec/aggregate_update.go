package exec

import (
	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/vector"
)

// groupUpdater is the per-worker state for adding batches to group tables.
type groupUpdater struct {
	keyPacker
	groupResolver
	calls []callUpdater
	// current is the batch being added, and firstRows selects those of its rows that start a group.
	current, firstRows *batch.LazyBatch
}

func (a *aggregation) newGroupUpdater(s *batch.Scratch, calls []int) *groupUpdater {
	u := &groupUpdater{
		keyPacker: a.newKeyPacker(s), groupResolver: newGroupResolver(s), firstRows: s.NewBatch(a.payload.source),
	}
	for _, i := range calls {
		u.calls = append(u.calls, newCallUpdater(s, i, &a.calls[i]))
	}
	return u
}

func (u *groupUpdater) consumeBatch(t *groupTable, f *batch.LazyBatch) error {
	return u.consumeWithKeys(t, f, u.packKeys(f))
}

func (u *groupUpdater) consumeWithKeys(t *groupTable, f *batch.LazyBatch, packedKeys []int64) error {
	u.current = f
	groups, err := u.resolveGroups(t, packedKeys, u)
	if err != nil {
		return err
	}
	return u.accumulateBatch(t, f, groups)
}

func (u *groupUpdater) getKey(i int) *vector.Vector { return u.current.LoadColumn(u.slots[i]) }

func (u *groupUpdater) appendPayload(firstRows *rowBuffer, rows []int32) error {
	if len(rows) == u.current.Rows {
		return firstRows.appendBatch(u.current)
	}
	u.firstRows.SelectRows(u.current, kernel.Subset{Positions: rows})
	return firstRows.appendBatch(u.firstRows)
}

func (u *groupUpdater) accumulateBatch(t *groupTable, f *batch.LazyBatch, groups []int32) error {
	for i := range u.calls {
		call := &u.calls[i]
		if err := call.updateState(t.states[call.index], f, groups); err != nil {
			return err
		}
	}
	return t.reserveStateMemory()
}

// callUpdater evaluates the arguments of one aggregate call and adds the qualifying rows to its accumulator.
type callUpdater struct {
	index     int
	fn        *function.Aggregate
	args      expr.List
	filter    expr.Test
	mask      batch.Mask
	narrower  batch.Narrower
	arguments expr.ArgumentAdapter
	groups    []int32
	// seen is set for DISTINCT.
	seen *distinctPairs
	// conditional replaces args if the only argument is a CASE or COALESCE whose arms can be accumulated separately.
	// That avoids merging the arms, which is expensive for numerics of different scales.
	conditional *expr.Conditional
	arm         [1]*vector.Vector
	armGroups   []int32
}

func newCallUpdater(s *batch.Scratch, index int, call *aggregateCall) callUpdater {
	c := callUpdater{
		index: index, fn: call.Fn, groups: s.NewSelectionVector(),
		arguments: expr.ArgumentAdapter{Scratch: s, KeepFixedPoint: call.Fn.AcceptsFixedPoint},
	}
	if call.args != nil && canAggregateByArm(call.AggregateCall) && call.args[0].NewConditional != nil {
		c.conditional, c.armGroups = call.args[0].NewConditional(s), s.NewSelectionVector()
	} else {
		c.args = expr.NewList(s, call.args)
	}
	if call.filter != nil {
		c.filter = call.filter.New(s)
	}
	if call.Distinct && !call.Fn.IgnoresDuplicates {
		c.seen = newDistinctPairs(call)
	}
	return c
}

// selectGroups gathers groups at the ascending positions into dst, which may alias groups.
func selectGroups(dst, groups, positions []int32) []int32 {
	dst = dst[:len(positions)]
	for i, position := range positions {
		dst[i] = groups[position]
	}
	return dst
}

func (c *callUpdater) updateState(state function.Accumulator, f *batch.LazyBatch, groups []int32) error {
	if c.filter != nil {
		mask := kernel.FillMask(c.mask[:], f.Rows)
		if err := c.filter(f, mask, nil); err != nil {
			return err
		}
		filtered := c.narrower.Narrow(f, mask)
		if filtered == nil {
			return nil
		}
		if filtered != f {
			f, groups = filtered, selectGroups(c.groups, groups, filtered.Positions())
		}
	}
	if c.conditional != nil {
		return c.conditional.ForEachArm(f, func(values *vector.Vector, positions []int32) error {
			c.arm[0] = values
			if values.Const && values.IsNull(0) {
				return nil
			} else if positions == nil {
				return c.addRows(state, groups, c.arm[:], c.armGroups)
			}
			return c.addRows(state, selectGroups(c.armGroups, groups, positions), c.arm[:], c.armGroups)
		})
	}
	args, err := c.args.Eval(f)
	if err != nil {
		return err
	}
	return c.addRows(state, groups, args, c.groups)
}

// addRows adds the rows to state, except for NULLs if the call is strict and duplicates if it is DISTINCT. It may
// overwrite args and dst.
func (c *callUpdater) addRows(
	state function.Accumulator, groups []int32, args []*vector.Vector, dst []int32,
) (err error) {
	var qualifying []uint64
	if c.fn.Strict {
		qualifying = c.arguments.ComputeValidMask(args, len(groups))
	}
	if c.seen != nil {
		if qualifying, err = c.seen.selectUnseen(groups, args, qualifying); err != nil {
			return err
		}
	}
	if c.fn.IgnoresValues {
		args = nil
	}
	if qualifying != nil {
		groups = selectGroups(dst, groups, c.arguments.SelectRows(args, qualifying, c.fn.Strict))
	}
	if len(groups) == 0 {
		return nil
	}
	c.arguments.DecodeArguments(args)
	return state.Add(groups, args)
}

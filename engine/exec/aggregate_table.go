package exec

import (
	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/engine/keys"
	"github.com/coppicedb/coppice/engine/tuning"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// groupMode is the method that maps keys to groups, from the fastest to the most general.
type groupMode uint8

const (
	// directGroups packs the keys into an array index.
	directGroups groupMode = iota
	// packedGroups packs the keys into one integer, which is the key of a hash table.
	packedGroups
	// hashedGroups hashes the keys to one integer, and compares them to detect collisions.
	hashedGroups
)

// grouping describes the group keys of a pipeline.
type grouping struct {
	slots []batch.Slot
	mode  groupMode
	// radix is nil if the only key is an integer that needs no packing.
	radix   batch.MixedRadix
	columns []keys.Column
}

func newGrouping(s *pipeline, cols []plan.ColID, thresholds *tuning.Thresholds) grouping {
	g := grouping{slots: s.layout.FindSlots(cols)}
	var last batch.Column
	for _, slot := range g.slots {
		last = *s.layout.GetColumn(slot)
		if last.ValueRange.Encoding == vector.Dictionary && !keys.HasBytewiseEquality(last.Type) {
			last.ValueRange.Bounded = false
		}
		g.radix = append(g.radix, last.ValueRange)
		g.columns = append(g.columns, keys.Column{Type: last.Type, AsInts: last.ValueRange.Bounded})
	}
	isSingleNonNullKey := len(cols) == 1 && last.ValueRange.NotNull
	switch size := g.radix.Size(); {
	case size <= min(8*s.estimatedRows+256, thresholds.MaxDirectGroups):
		g.mode = directGroups
	case isSingleNonNullKey && (last.ValueRange.Bounded || last.Type.Layout == types.LayoutInt):
		g.mode, g.radix = packedGroups, nil
	case size < thresholds.MaxPackedGroups:
		g.mode = packedGroups
	default:
		g.mode = hashedGroups
	}
	return g
}

// keyPacker is the per-worker state for reducing each row's keys to one integer.
type keyPacker struct {
	*grouping
	keyColumns []*vector.Vector
	packed     []int64
	hasher     keys.Hasher
}

func (g *grouping) newKeyPacker(s *batch.Scratch) keyPacker {
	return keyPacker{grouping: g, packed: s.NewInts(), hasher: keys.Hasher{Columns: g.columns}}
}

// collisionBits masks the low bits of a hashed key. They are initially zero, and count the earlier distinct keys with
// the same hash.
const collisionBits = 1<<20 - 1

func (k *keyPacker) packKeys(f *batch.LazyBatch) []int64 {
	packed := k.packed[:f.Rows]
	k.keyColumns = f.LoadColumns(k.keyColumns, k.slots)
	switch {
	case len(k.keyColumns) == 0:
	case k.mode == hashedGroups:
		k.hasher.HashRows(packed, k.keyColumns)
		kernel.MultiplyAddInts(packed, packed, collisionBits+1, 0)
	case k.radix == nil || len(k.radix) == 1 && k.radix[0].Lo == 0 && k.keyColumns[0].Nulls == nil:
		return k.keyColumns[0].Ints
	default:
		k.radix.Pack(packed, k.keyColumns)
	}
	return packed
}

// groupTable numbers groups in insertion order, and stores the first row and the aggregate states of each.
type groupTable struct {
	*aggregation
	// For directGroups, direct maps a key to its group number plus one, and packed has each group's key. The other
	// modes use hashTable.
	direct    []int32
	packed    []int64
	hashTable keys.IntTable

	firstRows     *rowBuffer
	states        []function.Accumulator
	reservedBytes int64
}

func (a *aggregation) newTable() *groupTable {
	t := &groupTable{
		aggregation: a, firstRows: a.ex.newRowBuffer(a.payload), hashTable: keys.IntTable{Budget: a.ex.budget},
	}
	t.states = make([]function.Accumulator, len(a.calls))
	for i := range a.calls {
		t.states[i] = a.calls[i].Fn.New(new(a.calls[i].callSite))
	}
	if len(a.slots) == 0 {
		t.firstRows.rowCount = 1
		t.growStates()
	}
	return t
}

func (t *groupTable) len() int { return t.firstRows.rowCount }

// packedKeys returns the integer that each group's keys were reduced to.
func (t *groupTable) packedKeys() []int64 {
	if t.mode == directGroups {
		return t.packed
	}
	return t.hashTable.Keys()
}

func (t *groupTable) growStates() {
	for _, state := range t.states {
		state.Grow(t.len())
	}
}

// reserveStateMemory charges the growth of the aggregate states to the memory budget.
func (t *groupTable) reserveStateMemory() error {
	size := int64(0)
	for _, state := range t.states {
		size += state.Size()
	}
	if size <= t.reservedBytes {
		return nil
	}
	if err := t.ex.budget.Reserve(size - t.reservedBytes); err != nil {
		return err
	}
	t.counters.Memory.Add(size - t.reservedBytes)
	t.reservedBytes = size
	return nil
}

// assignGroups stores each key's group in groups, and appends the positions of the keys that create a group to
// newGroupRows.
func (t *groupTable) assignGroups(packedKeys []int64, groups, newGroupRows []int32) (_ []int32, err error) {
	if t.mode != directGroups {
		return t.hashTable.Add(packedKeys, groups, newGroupRows)
	}
	if t.direct == nil {
		if t.direct, err = memory.AllocZeroed[int32](t.ex.budget, int(t.radix.Size())); err != nil {
			return nil, err
		}
	}
	newGroupRows = assignDirectGroups(t.direct, packedKeys, groups, newGroupRows, int32(t.len()))
	if t.packed, err = memory.GrowSlice(t.ex.budget, t.packed, len(t.packed)+len(newGroupRows)); err != nil {
		return nil, err
	}
	oldCount := len(t.packed)
	t.packed = t.packed[:oldCount+len(newGroupRows)]
	kernel.WidenSelected(t.packed[oldCount:], kernel.ViewInt64s(packedKeys), 0, newGroupRows)
	return newGroupRows, nil
}

func assignDirectGroups(direct []int32, indexes []int64, groups, newGroupRows []int32, count int32) []int32 {
	if kernel.TranslateIndexes(groups, direct, indexes) {
		return newGroupRows
	}
	// The loop is branch-free, because new groups are unpredictable.
	newGroupRows = newGroupRows[:len(indexes)+1]
	n := 0
	for i, index := range indexes {
		number := direct[index]
		isNew := int32(kernel.BoolToBit(number == 0))
		count += isNew
		number += count & -isNew
		direct[index] = number
		groups[i] = number - 1
		newGroupRows[n] = int32(i)
		n += int(isNew)
	}
	return newGroupRows[:n]
}

// clear removes all groups and retains the capacity. It does not reset direct.
func (t *groupTable) clear() {
	t.firstRows.clear()
	t.hashTable.Reset()
	t.packed = t.packed[:0]
	for i, state := range t.states {
		if reusable, ok := state.(function.ResettableAccumulator); ok {
			reusable.Reset()
		} else {
			t.states[i] = t.calls[i].Fn.New(new(t.calls[i].callSite))
		}
	}
}

// groupInput is a batch of rows or groups to be added to a group table.
type groupInput interface {
	getKey(i int) *vector.Vector
	// appendPayload copies the payload columns of rows to firstRows.
	appendPayload(firstRows *rowBuffer, rows []int32) error
}

// groupResolver holds one worker's buffers for mapping rows to groups.
type groupResolver struct {
	scratch              *batch.Scratch
	groups, newGroupRows []int32
	comparers            []expr.Comparer
	storedKeys           *vector.Vector
	equalMask            batch.Mask
}

func newGroupResolver(s *batch.Scratch) groupResolver {
	p := groupResolver{
		scratch: s, groups: s.NewSelectionVector(), newGroupRows: s.NewSelectionVector(), storedKeys: s.NewVector(),
	}
	clear(p.groups)
	return p
}

// resolveGroups returns each row's group, and creates missing groups. For hashedGroups it may modify packedKeys.
func (p *groupResolver) resolveGroups(t *groupTable, packedKeys []int64, rows groupInput) ([]int32, error) {
	groups := p.groups[:len(packedKeys)]
	for len(t.slots) > 0 {
		newGroupRows, err := t.assignGroups(packedKeys, groups, p.newGroupRows[:0])
		if err == nil && len(newGroupRows) > 0 {
			err = rows.appendPayload(t.firstRows, newGroupRows)
			t.growStates()
		}
		if err != nil || t.mode != hashedGroups || len(newGroupRows) == len(packedKeys) {
			return groups, err
		}
		collisions := p.findHashCollisions(t, groups, rows)
		if len(collisions) == 0 {
			break
		}
		for _, row := range collisions {
			if packedKeys[row]++; packedKeys[row]&collisionBits == 0 {
				return nil, pgerr.New(pgerr.ProgramLimitExceeded,
					"more than %d grouping keys have one hash", collisionBits)
			}
		}
	}
	return groups, nil
}

// findHashCollisions returns the rows whose keys differ from those of the group that their hash selected.
func (p *groupResolver) findHashCollisions(t *groupTable, groups []int32, rows groupInput) []int32 {
	equalMask := kernel.FillMask(p.equalMask[:], len(groups))
	for i, column := range t.columns {
		if i == len(p.comparers) {
			p.comparers = append(p.comparers, expr.Comparer{Type: column.Type, Scratch: p.scratch})
		}
		p.storedKeys.Gather(&t.firstRows.vectors[t.keyIndexes[i]], groups)
		p.comparers[i].KeepNullSafe(equalMask, function.NotDistinct, rows.getKey(i), p.storedKeys)
	}
	return kernel.ExtractPositions(p.newGroupRows, invertMask(equalMask, len(groups)))
}

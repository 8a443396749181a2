package lock

import (
	"cmp"
	"slices"

	"github.com/coppicedb/coppice/catalog"
)

// RelationLock is a weak lock, RowExclusive or below, on a relation of the session's database.
type RelationLock struct {
	Relation catalog.OID
	Mode     Mode
}

// Set is the weak locks that a statement requires. It is immutable, so the fast path stores one pointer for any lock
// count.
type Set struct {
	// ordered is in acquisition order. sorted has the same locks, sorted by relation.
	ordered, sorted []RelationLock
}

// NewSet returns a set with the strongest mode in locks for each relation, in order of first occurrence.
func NewSet(locks []RelationLock) *Set {
	set := &Set{sorted: slices.Clone(locks)}
	slices.SortFunc(set.sorted, func(a, b RelationLock) int {
		return cmp.Or(cmp.Compare(a.Relation, b.Relation), cmp.Compare(b.Mode, a.Mode))
	})
	set.sorted = slices.CompactFunc(set.sorted, func(a, b RelationLock) bool { return a.Relation == b.Relation })
	listed := make([]bool, len(set.sorted))
	for _, lock := range locks {
		if index, _ := set.findRelation(lock.Relation); !listed[index] {
			listed[index] = true
			set.ordered = append(set.ordered, set.sorted[index])
		}
	}
	return set
}

// Locks returns the locks in acquisition order. The caller must not modify the slice.
func (set *Set) Locks() []RelationLock { return set.ordered }

func (set *Set) findRelation(relation catalog.OID) (int, bool) {
	return slices.BinarySearchFunc(set.sorted, relation, func(lock RelationLock, relation catalog.OID) int {
		return cmp.Compare(lock.Relation, relation)
	})
}

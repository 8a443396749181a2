package plancache

import (
	"hash/maphash"
	"slices"

	"github.com/coppicedb/coppice/sql/parser"
)

const (
	recentSlots = 1 << 7
	// maxRecentSize bounds the estimated size in bytes of a recentStatement.
	maxRecentSize = 256 << 10
)

// recentStatement is the latest statement of a shape that has no parameterized plan for it. It lets the first
// repetition skip parsing and planning, before the admission policy has accepted the text or the shape. It is
// immutable.
type recentStatement struct {
	shape    string
	literals []parser.Literal
	// entry has the plan of the literal text.
	entry *shapeEntry
}

// findRecentEntry returns the entry of a recent statement with the same shape and literals, or nil.
func (l *Lookup) findRecentEntry() *shapeEntry {
	recent := l.cache.recent[l.computeRecentSlot()].Load()
	if recent == nil || recent.shape != string(l.query.Shape) ||
		!slices.EqualFunc(recent.literals, l.query.Literals, func(a, b parser.Literal) bool {
			return a.Value == b.Value
		}) {
		return nil
	}
	return recent.entry
}

func (l *Lookup) computeRecentSlot() uint64 {
	return maphash.Bytes(hashSeed, l.query.Shape) % recentSlots
}

// cacheRepeatedText adds st, a recent statement, to the cache of exact texts if it has the text that is looked up.
func (l *Lookup) cacheRepeatedText(st *Statement) {
	if st.Source == l.source {
		st.isCached.Store(true)
		l.cache.texts.add(st.Source, statementList{st})
	}
}

// StoreRecent retains b, the binding of the literal text, until another statement takes its slot.
func (l *Lookup) StoreRecent(b *Binding) {
	if l.entry != nil || b.Transient || b.Statement.isCached.Load() {
		return
	}
	entry := &shapeEntry{plans: []*parameterizedPlan{{key: b.key, binding: b}}}
	if entry.estimateSize() > maxRecentSize {
		return
	}
	l.cache.recent[l.computeRecentSlot()].Store(
		&recentStatement{string(l.query.Shape), slices.Clone(l.query.Literals), entry})
}

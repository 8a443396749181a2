package btree

import (
	"slices"
	"sort"
)

// Interval is the set of keys from Lo up to, but excluding, Hi.
type Interval struct{ Lo, Hi string }

// findRanks returns the ranks of the first entry in interval and of the entry after its last one.
func (t *Tree) findRanks(interval Interval) (lo, hi int) {
	if t.root == nil || interval.Lo >= interval.Hi {
		return 0, 0
	}
	return t.root.countBelow(interval.Lo), t.root.countBelow(interval.Hi)
}

// Visibility is a snapshot's view of the rows of an extent. Its methods take the snapshot's positions.
type Visibility interface {
	IsVisible(row int64) bool
	// IsObsolete reports whether an invisible row is also invisible in all snapshots with an equal or greater serial.
	IsObsolete(row int64) bool
}

// Cursor reads the rows of an interval that are visible in one snapshot, in key order.
//
// It marks the subtrees in which it finds only obsolete rows, and skips those that earlier cursors have marked. The
// cost of reaching the head of a queue is therefore logarithmic in the number of dead entries before it.
type Cursor struct {
	Tree       *Tree
	Visibility Visibility
	// First and End bound the extent's positions in the snapshot, and Serial orders the extent's snapshots.
	First, End int64
	Serial     uint64

	// lo and hi bound the ranks of the unread entries.
	lo, hi     int
	isBackward bool
	// leaf has the last entry that was read, at the index entry. leafRank is the rank of its first entry.
	leaf            *node
	leafRank, entry int
	// obsoleteCount is the number of obsolete entries that were read from leaf.
	obsoleteCount int
}

// Seek positions c before the first entry of interval, or after its last one if isBackward is set.
func (c *Cursor) Seek(interval Interval, isBackward bool) {
	c.lo, c.hi = c.Tree.findRanks(interval)
	c.isBackward, c.leaf = isBackward, nil
}

// CountRemaining returns the number of unread entries, including those of invisible rows.
func (c *Cursor) CountRemaining() int { return max(c.hi-c.lo, 0) }

// Next returns the snapshot's position of the next visible row, or -1 at the end of the interval.
func (c *Cursor) Next() int64 {
	for c.lo < c.hi {
		if c.entry = c.getNextRank() - c.leafRank; c.leaf == nil || uint(c.entry) >= uint(c.leaf.entryCount) {
			c.leaf, c.obsoleteCount = nil, 0
			c.findLeaf(c.Tree.root, 0)
			continue
		}
		if c.isBackward {
			c.hi--
		} else {
			c.lo++
		}
		_, row := splitEntry(c.leaf.getSuffix(c.entry))
		switch row += c.First; {
		case row >= c.End:
		case c.Visibility.IsVisible(row):
			return row
		case c.Visibility.IsObsolete(row):
			if c.obsoleteCount++; c.obsoleteCount == c.leaf.entryCount {
				c.leaf.obsoleteSerial.Store(c.Serial + 1)
			}
		}
	}
	return -1
}

// AppendKey appends the key of the row that Next has returned last.
func (c *Cursor) AppendKey(dst []byte) []byte {
	key, _ := splitEntry(c.leaf.getSuffix(c.entry))
	return append(append(dst, c.leaf.getPrefix()...), key...)
}

func (c *Cursor) getNextRank() int {
	if c.isBackward {
		return c.hi - 1
	}
	return c.lo
}

func (c *Cursor) canSkip(n *node) bool {
	serial := n.obsoleteSerial.Load()
	return serial != 0 && serial <= c.Serial+1
}

// findLeaf sets c.leaf to the leaf of the next entry in n, whose first entry has the rank start. It consumes the
// entries of obsolete subtrees, and leaves c.leaf nil if none of n remains.
func (c *Cursor) findLeaf(n *node, start int) {
	switch {
	case c.canSkip(n) && c.isBackward:
		c.hi = start
		return
	case c.canSkip(n):
		c.lo = start + n.entryCount
		return
	case n.isLeaf():
		c.leaf, c.leafRank = n, start
		return
	}
	step, rank := 1, c.getNextRank()-start
	if c.isBackward {
		step = -1
	}
	child := sort.Search(len(n.ends), func(i int) bool { return int(n.ends[i]) > rank })
	for ; uint(child) < uint(len(n.children)); child += step {
		if c.findLeaf(n.children[child], start+n.getStart(child)); c.leaf != nil || c.lo >= c.hi {
			return
		}
	}
	if !slices.ContainsFunc(n.children, func(child *node) bool { return !c.canSkip(child) }) {
		n.obsoleteSerial.Store(c.Serial + 1)
	}
}

package btree

import (
	"slices"
	"sort"
	"strings"
	"sync/atomic"
	"unsafe"
)

// The capacities of a node. An insertion copies one node of each level.
const (
	maxLeafEntries = 128
	maxLeafBytes   = 8 << 10
	maxChildren    = 32
)

// positionBytes is the size of the big-endian position at the end of an entry.
const positionBytes = 4

// node is a leaf or, if it has children, an inner node. Only obsoleteSerial changes after it is built.
type node struct {
	// first is the least entry.
	first string
	// ends has the end offset in suffixes of each entry of a leaf, or is nil if they all have suffixWidth bytes. In an
	// inner node, it has the number of entries up to the end of each child.
	ends     []int32
	children []*node
	// suffixes holds a leaf's entries without the first prefixLength bytes, which they share. The prefix never includes
	// a byte of the position.
	suffixes                  string
	prefixLength, suffixWidth int32
	entryCount                int
	// size is the memory of the subtree in bytes.
	size int64
	// obsoleteSerial, if not zero, exceeds by one the serial of a snapshot in which every row of the subtree is
	// obsolete.
	obsoleteSerial atomic.Uint64
}

const nodeBytes = int64(unsafe.Sizeof(node{}))

func (n *node) isLeaf() bool { return n.children == nil }

func (n *node) getPrefix() string { return n.first[:n.prefixLength] }

// getSuffix returns the leaf's entry i without the prefix.
func (n *node) getSuffix(i int) string {
	if n.ends == nil {
		return n.suffixes[i*int(n.suffixWidth):][:n.suffixWidth]
	}
	return n.suffixes[n.getStart(i):n.ends[i]]
}

// getStart returns the offset of a leaf's entry i, or the rank of the first entry of an inner node's child i.
func (n *node) getStart(i int) int {
	if i == 0 {
		return 0
	}
	return int(n.ends[i-1])
}

// splitEntry returns the key and the position of an entry, or of a suffix of one.
func splitEntry(entry string) (key string, row int64) {
	key, p := entry[:len(entry)-positionBytes], entry[len(entry)-positionBytes:]
	return key, int64(p[0])<<24 | int64(p[1])<<16 | int64(p[2])<<8 | int64(p[3])
}

// countBelow returns the number of entries whose keys are less than bound.
func (n *node) countBelow(bound string) (rank int) {
	for !n.isLeaf() {
		child := sort.Search(len(n.children)-1, func(i int) bool {
			key, _ := splitEntry(n.children[i+1].first)
			return key >= bound
		})
		rank, n = rank+n.getStart(child), n.children[child]
	}
	return rank + n.searchLeaf(bound, func(key, rest string) bool { return key >= rest })
}

// searchLeaf returns the index of the first entry for which isAfter is true. isAfter compares the key of an entry with
// bound, both without the leaf's prefix.
func (n *node) searchLeaf(bound string, isAfter func(key, bound string) bool) int {
	rest, hasPrefix := strings.CutPrefix(bound, n.getPrefix())
	switch {
	case hasPrefix:
		return sort.Search(n.entryCount, func(i int) bool {
			key, _ := splitEntry(n.getSuffix(i))
			return isAfter(key, rest)
		})
	case bound < n.getPrefix():
		return 0
	}
	return n.entryCount
}

// appendInnerNodes appends to nodes as few evenly filled inner nodes as hold children.
func appendInnerNodes(nodes, children []*node) []*node {
	for chunk := range slices.Chunk(children, computeChunkSize(len(children), divideUp(len(children), maxChildren))) {
		n := &node{first: chunk[0].first, children: slices.Clone(chunk), ends: make([]int32, len(chunk))}
		n.size = nodeBytes + 12*int64(len(chunk))
		for i, child := range chunk {
			n.entryCount += child.entryCount
			n.size += child.size
			n.ends[i] = int32(n.entryCount)
		}
		nodes = append(nodes, n)
	}
	return nodes
}

// buildRoot returns the root of a tree over nodes, which are of one level, or nil if there are none.
func buildRoot(nodes []*node) *node {
	for len(nodes) > 1 {
		nodes = appendInnerNodes(nil, nodes)
	}
	if len(nodes) == 0 {
		return nil
	}
	return nodes[0]
}

func divideUp(dividend, divisor int) int { return (dividend + divisor - 1) / divisor }

// computeChunkSize returns the size, at least 1, that splits count elements evenly into chunkCount chunks.
func computeChunkSize(count, chunkCount int) int { return max(divideUp(count, max(chunkCount, 1)), 1) }

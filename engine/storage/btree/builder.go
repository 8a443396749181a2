package btree

import (
	"context"
	"encoding/binary"
	"runtime"
	"sort"
	"strings"
	"sync"

	"github.com/coppicedb/coppice/engine/storage/index"
)

// checkIntervalBytes is the size of the leaves that are built between two checks for cancellation and memory.
const checkIntervalBytes = 1 << 20

// builder creates leaves from entries that arrive in order. After an error it creates none.
type builder struct {
	ctx     context.Context
	account index.Account
	err     error
	// builtBytes is the size of the leaves so far, and checkedBytes its value at the last check.
	builtBytes, checkedBytes int64
	// entries holds the uncompressed entries of the next leaf, and ends the end offset of each.
	entries []byte
	ends    []int32
}

var builderPool = sync.Pool{New: func() any { return new(builder) }}

func newBuilder(ctx context.Context, account index.Account) *builder {
	b := builderPool.Get().(*builder)
	b.ctx, b.account = ctx, account
	return b
}

// close recycles b, and returns its error.
func (b *builder) close() error {
	err := b.err
	if cap(b.entries) <= checkIntervalBytes {
		*b = builder{entries: b.entries[:0], ends: b.ends[:0]}
		builderPool.Put(b)
	}
	return err
}

func (b *builder) addEntry(keyPrefix, keySuffix string, row int64) {
	b.entries = binary.BigEndian.AppendUint32(append(append(b.entries, keyPrefix...), keySuffix...), uint32(row))
	b.ends = append(b.ends, int32(len(b.entries)))
}

// flushLeaf appends to leaves a leaf with the pending entries, if there are any.
func (b *builder) flushLeaf(leaves []*node) []*node {
	if len(b.ends) > 0 && b.err == nil {
		leaf := compressLeaf(b.entries, b.ends)
		leaves = append(leaves, leaf)
		if b.builtBytes += leaf.size; b.builtBytes-b.checkedBytes > checkIntervalBytes {
			b.checkedBytes = b.builtBytes
			if b.err = context.Cause(b.ctx); b.err == nil {
				b.err = b.account.CheckCapacity(b.builtBytes + checkIntervalBytes)
			}
		}
	}
	b.entries, b.ends = b.entries[:0], b.ends[:0]
	return leaves
}

// compressLeaf returns a leaf with the sorted entries, which end at the offsets ends.
func compressLeaf(entries []byte, ends []int32) *node {
	count, firstLength := len(ends), ends[0]
	prefixLength, isFixedWidth := firstLength-positionBytes, true
	if count > 1 {
		// The keys are sorted, so the prefix of the first and the last is common to all.
		lastKey := entries[ends[count-2] : ends[count-1]-positionBytes]
		for prefixLength = 0; prefixLength < min(firstLength-positionBytes, int32(len(lastKey))) &&
			entries[prefixLength] == lastKey[prefixLength]; {
			prefixLength++
		}
	}
	var data strings.Builder
	data.Grow(len(entries) - (count-1)*int(prefixLength))
	data.Write(entries[:firstLength])
	for i := 1; i < count; i++ {
		data.Write(entries[ends[i-1]+prefixLength : ends[i]])
		isFixedWidth = isFixedWidth && ends[i]-ends[i-1] == firstLength
	}
	leaf := &node{
		first: data.String()[:firstLength], suffixes: data.String()[prefixLength:], prefixLength: prefixLength,
		suffixWidth: firstLength - prefixLength, entryCount: count, size: nodeBytes + int64(data.Cap()),
	}
	if !isFixedWidth {
		leaf.ends = make([]int32, count)
		for i, end := range ends {
			leaf.ends[i] = end - int32(i+1)*prefixLength
		}
		leaf.size += 4 * int64(count)
	}
	return leaf
}

// insertEntries appends to nodes the replacements of n, which may be nil, with the entries of batch that order lists.
func (b *builder) insertEntries(nodes []*node, n *node, batch *Batch, order []int64) []*node {
	switch {
	case len(order) == 0 || b.err != nil && n != nil:
		return append(nodes, n)
	case n == nil:
		return b.mergeLeaf(nodes, new(node), batch, order)
	case n.isLeaf():
		return b.mergeLeaf(nodes, n, batch, order)
	}
	children := make([]*node, 0, len(n.children)+1)
	remaining := n.children
	for len(order) > 0 {
		// A new row has a greater position than any in the tree, so it follows the entries with an equal key.
		child := sort.Search(len(remaining)-1, func(i int) bool {
			key, _ := splitEntry(remaining[i+1].first)
			return key > batch.Keys[order[0]]
		})
		count := len(order)
		if child+1 < len(remaining) {
			nextKey, _ := splitEntry(remaining[child+1].first)
			count = sort.Search(count, func(i int) bool { return batch.Keys[order[i]] >= nextKey })
		}
		children = b.insertEntries(append(children, remaining[:child]...), remaining[child], batch, order[:count])
		remaining, order = remaining[child+1:], order[count:]
	}
	return appendInnerNodes(nodes, append(children, remaining...))
}

// mergeLeaf appends to leaves the evenly filled leaves that hold the entries of leaf and those that order lists.
func (b *builder) mergeLeaf(leaves []*node, leaf *node, batch *Batch, order []int64) []*node {
	entryCount, byteCount := leaf.entryCount+len(order), len(leaf.suffixes)+leaf.entryCount*int(leaf.prefixLength)
	for _, i := range order {
		byteCount += len(batch.Keys[i]) + positionBytes
	}
	capacity := computeChunkSize(entryCount,
		max(divideUp(entryCount, maxLeafEntries), divideUp(byteCount, maxLeafBytes)))
	add := func(keyPrefix, keySuffix string, row int64) {
		if b.addEntry(keyPrefix, keySuffix, row); len(b.ends) == capacity || len(b.entries) > checkIntervalBytes {
			leaves = b.flushLeaf(leaves)
		}
	}
	next := 0
	copyEntries := func(end int) {
		for ; next < end; next++ {
			key, row := splitEntry(leaf.getSuffix(next))
			add(leaf.getPrefix(), key, row)
		}
	}
	for rank, i := range order {
		if b.err != nil {
			break
		}
		if rank%maxLeafEntries == 0 {
			batch.prefetchEntries(order[rank:min(rank+maxLeafEntries, len(order))])
		}
		if next < leaf.entryCount {
			copyEntries(leaf.searchLeaf(batch.Keys[i], func(key, newKey string) bool { return key > newKey }))
		}
		add("", batch.Keys[i], batch.Rows[i])
	}
	copyEntries(leaf.entryCount)
	return b.flushLeaf(leaves)
}

// prefetchEntries loads the entries that order lists, in simple loops so that the cache misses overlap.
func (b *Batch) prefetchEntries(order []int64) {
	var unused int64
	for _, i := range order {
		unused += int64(len(b.Keys[i])) + b.Rows[i]
	}
	for _, i := range order {
		key := b.Keys[i]
		unused += int64(key[0]) + int64(key[len(key)-1])
	}
	runtime.KeepAlive(unused)
}

// relocateEntries adds the entries of n, except those whose position relocateRow maps to -1, and appends the full
// leaves to leaves.
func (b *builder) relocateEntries(leaves []*node, n *node, relocateRow func(int64) int64) []*node {
	for _, child := range n.children {
		leaves = b.relocateEntries(leaves, child, relocateRow)
	}
	for i := 0; n.isLeaf() && i < n.entryCount && b.err == nil; i++ {
		key, row := splitEntry(n.getSuffix(i))
		if row = relocateRow(row); row >= 0 {
			if b.addEntry(n.getPrefix(), key, row); len(b.ends) == maxLeafEntries || len(b.entries) >= maxLeafBytes {
				leaves = b.flushLeaf(leaves)
			}
		}
	}
	return leaves
}

// Package btree is the data structure of a declared B-tree or hash index: a copy-on-write B+tree of normalized keys.
//
// An entry is a key followed by its row's position, so entries are unique and rows with equal keys are in position
// order. The tree covers rows regardless of visibility, and only gains entries. A published [Tree] is immutable, so
// readers take no lock. Inner nodes count their entries, which makes the size of a range a difference of two ranks.
//
// Start with [Index], then node.go and cursor.go.
package btree

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/coppicedb/coppice/engine/storage/index"
	"github.com/coppicedb/coppice/engine/storage/table"
)

// Tree is one immutable version of an index. Its positions are relative to the start of the extent.
type Tree struct {
	// root is nil if the tree has no entries.
	root *node
	// End is the position that follows the rows that the tree covers.
	End int
	// FailedRows lists the rows that have no entry because an index expression raises an error for them.
	FailedRows []int64
}

// Index is the current Tree of one extent. It is safe for concurrent use.
type Index struct {
	account index.Account
	tree    atomic.Pointer[Tree]
	// writeLock is a mutex whose waiters can be cancelled.
	writeLock chan struct{}
}

// New returns an empty index that charges its memory to account.
func New(account index.Account) *Index {
	x := &Index{account: account, writeLock: make(chan struct{}, 1)}
	x.tree.Store(new(Tree))
	return x
}

// Tree returns the latest version.
func (x *Index) Tree() *Tree { return x.tree.Load() }

// Batch has the entries of consecutive rows that follow those of a Tree.
type Batch struct {
	// Keys are normalized keys, none of which is a proper prefix of another. Rows has the position of each.
	Keys []string
	Rows []int64
	// Order lists the indexes of Keys, sorted by key and then by position.
	Order      []int64
	FailedRows []int64
	// End is the position that follows the batch's rows.
	End int
}

// Extend returns a version that covers the positions below end. While the latest one does not, it inserts the batch
// that readBatch returns for the rows from the position first on. Only one caller runs readBatch at a time.
func (x *Index) Extend(ctx context.Context, end int, readBatch func(first int) (*Batch, error)) (*Tree, error) {
	if tree := x.Tree(); tree.End >= end {
		return tree, nil
	}
	select {
	case x.writeLock <- struct{}{}:
		defer func() { <-x.writeLock }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	tree := x.Tree()
	for tree.End < end {
		batch, err := readBatch(tree.End)
		if err != nil {
			return nil, err
		}
		b := newBuilder(ctx, x.account)
		root := tree.root
		if len(batch.Order) > 0 {
			root = buildRoot(b.insertEntries(nil, root, batch, batch.Order))
		}
		if err := b.close(); err != nil {
			return nil, err
		}
		// Appending to FailedRows is safe, because versions form a sequence and each reads only its own length.
		tree = &Tree{root: root, End: batch.End, FailedRows: append(tree.FailedRows, batch.FailedRows...)}
		x.publish(tree)
	}
	return tree, nil
}

func (x *Index) publish(tree *Tree) {
	x.tree.Store(tree)
	size := 8 * int64(cap(tree.FailedRows))
	if tree.root != nil {
		size += tree.root.size
	}
	x.account.SetSize(size)
}

// Relocate implements table.SecondaryIndex.
func (x *Index) Relocate(
	ctx context.Context, remap func(int) int, oldEnd, end int, account index.Account,
) (table.SecondaryIndex, error) {
	source := x.Tree()
	relocateRow := func(row int64) int64 {
		if int(row) >= oldEnd {
			return -1
		}
		return int64(remap(int(row)))
	}
	tree := &Tree{End: end}
	for row := source.End; row < oldEnd; row++ {
		if position := remap(row); position >= 0 {
			tree.End = position
			break
		}
	}
	for _, row := range source.FailedRows {
		tree.FailedRows = append(tree.FailedRows, relocateRow(row))
	}
	tree.FailedRows = slices.DeleteFunc(tree.FailedRows, func(row int64) bool { return row < 0 })
	b := newBuilder(ctx, account)
	if source.root != nil {
		tree.root = buildRoot(b.flushLeaf(b.relocateEntries(nil, source.root, relocateRow)))
	}
	if err := b.close(); err != nil {
		return nil, err
	}
	relocated := New(account)
	relocated.publish(tree)
	return relocated, nil
}

// Package table stores the rows of a table and its MVCC versions. It does not depend on transactions.
//
// A [Version] is immutable: a list of segments, in which each column has a chunk, and a deletion bitmap. Successive
// versions share everything that a commit has not changed. A [WriteSet] is a transaction's uncommitted inserts, updates
// and deletes. It can be overlaid on any version for reading, and becomes a [Change] at commit.
//
// A row has two numbers. Its row id is stable, ascends in storage order, and identifies it in locks, write sets and the
// WAL. Its position addresses it in one version, and in the indexes of that version's layout. A [Compaction] changes
// positions only, so it needs no WAL record and conflicts with no transaction.
//
// An update keeps the row's id and position. If it changes an indexed value, it moves the row instead: it deletes it
// and appends a copy. So the key at a position never changes, and one append-only index serves all versions of a
// layout.
//
// Start with [Version], then [Snapshot] for reading and [WriteSet] for writing.
package table

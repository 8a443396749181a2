// Package transaction implements MVCC transactions over the table versions of package table.
//
// A commit creates new table versions and publishes them in a new, immutable clusterSnapshot. So a snapshot is one
// pointer, readers take no row locks, and the garbage collector frees unreachable versions. A transaction's
// uncommitted changes are one write set for each table, applied to whichever committed version it reads.
//
// Writers are coordinated by package lock. Under READ COMMITTED, a writer whose row was changed by a concurrent commit
// receives the row's latest version, locked, and rechecks it (see [LockedRows]). REPEATABLE READ and SERIALIZABLE keep
// a transaction snapshot: the snapshot of their first statement.
//
// The compactor replaces a table's version by an equivalent one. Writers identify rows by their stable ids, so it
// takes no table lock.
//
// Start with [Cluster], then [Tx], [Snapshot] for reading and [Writer] for writing. Package storage implements [WAL].
package transaction

// Package lock is the lock manager: table, object and advisory locks, row locks, and deadlock detection.
//
// A [Manager] has one [Session] for each connection, and a session has one [Transaction] at a time. Table, object and
// advisory locks are queued in the manager, except for weak table locks on the fast path. Row locks and write intents
// are stored in the [RowLockTable] of each heap, which queues their waiters (queue.go). All waits are edges of one
// wait-for graph, which is checked for a cycle whenever an edge is added.
//
// Start with manager.go, then [Transaction] and [RowLockTable].
package lock

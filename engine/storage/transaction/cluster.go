package transaction

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/accounting"
	"github.com/coppicedb/coppice/engine/storage/lock"
	"github.com/coppicedb/coppice/sql/memory"
)

// Options configure a cluster.
type Options struct {
	// Memory is charged for tables and indexes. Under memory pressure, indexes are evicted. It may be nil.
	Memory *memory.Budget
	// Logger receives the failures of background tasks. It may be nil.
	Logger *slog.Logger
	// Bootstrap populates a new cluster. Its transaction is not connected to a database.
	Bootstrap func(tx *Tx) error
}

// Cluster is a set of databases and roles. It is safe for concurrent use.
type Cluster struct {
	ledger  *accounting.Ledger
	lastOID atomic.Uint32
	// published is the state that new snapshots read.
	published atomic.Pointer[clusterSnapshot]

	// commitMu serializes commits. head is ahead of published by the pendingCommits, which are waiting for a WAL sync.
	commitMu       sync.Mutex
	head           atomic.Pointer[clusterSnapshot]
	pendingCommits sync.WaitGroup
	wal            WAL

	locks     lock.Manager
	compactor compactor

	sessionsMu sync.Mutex
	sessions   map[*lock.Session]*Session
}

// NewCluster returns an in-memory cluster without a WAL. The caller must Close it.
func NewCluster(options Options) (*Cluster, error) {
	c := NewEmptyCluster(options)
	if err := c.Start(nil, options.Bootstrap); err != nil {
		return nil, err
	}
	return c, nil
}

// NewEmptyCluster returns a cluster without databases. The caller may Replay records into it, and must then Start it.
func NewEmptyCluster(options Options) *Cluster {
	c := &Cluster{ledger: accounting.NewLedger(options.Memory), sessions: map[*lock.Session]*Session{}}
	c.lastOID.Store(uint32(catalog.FirstUserOID) - 1)
	c.head.Store(&clusterSnapshot{catalog: catalog.NewEmpty()})
	c.published.Store(c.head.Load())
	c.compactor.init(c, options.Logger)
	if options.Memory != nil {
		options.Memory.SetReclaimFunc(c.reclaimMemory)
	}
	return c
}

// Start runs bootstrap and starts the compactor of a cluster from NewEmptyCluster. log and bootstrap may be nil.
func (c *Cluster) Start(log WAL, bootstrap func(*Tx) error) error {
	c.wal = log
	if bootstrap != nil {
		s := c.newSession(0)
		defer s.Close()
		tx := s.Begin()
		if err := tx.Run(context.Background(), func() error { return bootstrap(tx) }); err != nil {
			return err
		}
		if err := tx.Commit(); err != nil {
			return err
		}
	}
	c.compactor.start()
	return nil
}

// Close stops the compactor, closes the WAL and releases the memory. All sessions must be closed.
func (c *Cluster) Close() error {
	c.compactor.stop()
	var err error
	if c.wal != nil {
		err = c.wal.Close()
	}
	c.ledger.Close()
	return err
}

// Catalog returns the committed roles and databases.
func (c *Cluster) Catalog() *catalog.Catalog { return c.published.Load().catalog }

// MemoryUsed returns the total size of tables and indexes in bytes. It includes the versions that only old snapshots
// retain, and those that the garbage collector has not freed yet.
func (c *Cluster) MemoryUsed() int64 { return c.ledger.Used() }

// reclaimMemory tries to free requiredBytes: it collects garbage, then compacts tables, and then evicts indexes.
func (c *Cluster) reclaimMemory(requiredBytes int64) {
	targetBytes := c.ledger.Used() - requiredBytes
	for _, reclaim := range []func(){
		func() {}, c.compactor.waitForPass, func() { c.evictIndexes(c.ledger.Used() - targetBytes) },
	} {
		if targetBytes < 0 || c.ledger.Used() <= targetBytes {
			return
		}
		reclaim()
		accounting.CollectGarbage()
	}
}

// evictIndexes frees indexes until it has freed requiredBytes, undeclared ones first. It never evicts the index of a
// unique key: one oversized statement could then leave no memory for the rebuild that every writer of the table needs.
func (c *Cluster) evictIndexes(requiredBytes int64) {
	for _, keepDeclared := range []bool{true, false} {
		for _, db := range c.published.Load().databases.scanEntries() {
			for oid, v := range db.tables.scanEntries() {
				requiredBytes -= v.EvictIndexes(db.catalog.FindTable(oid), requiredBytes, keepDeclared)
			}
		}
	}
}

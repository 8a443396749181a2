package transaction

import (
	"context"

	"github.com/coppicedb/coppice/catalog"
)

// StopCompactor stops background compaction, so that a test controls it with CompactTable.
func (c *Cluster) StopCompactor() { c.compactor.stop() }

// CompactTable merges and compacts the table oid of the default database, and reports whether it has replaced a
// segment.
func (c *Cluster) CompactTable(oid catalog.OID) bool {
	before := c.compactor.compactionCount.Load()
	c.compactor.maintainTable(context.Background(), tableRef{catalog.DefaultDatabase, oid})
	return c.compactor.compactionCount.Load() > before
}

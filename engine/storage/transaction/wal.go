package transaction

import (
	"cmp"
	"errors"
	"time"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/engine/storage/wal"
)

// WAL is the write-ahead log that makes a cluster's commits durable.
//
// Later records depend on earlier ones. So once a record may have been lost, every Append, and every Sync of an LSN
// that is not yet durable, must fail until a checkpoint of the image from [Cluster.CaptureImage] is durable.
type WAL interface {
	// EnsureWritable is called before a commit, with no mutex held. It fails if the WAL cannot accept a record.
	EnsureWritable() error
	// EncodeTables encodes changes for a later Append. It is called with no mutex held, and may write a bulk file.
	// The caller must Release the result once the commit has succeeded or failed.
	EncodeTables(changes []table.Change) (*wal.EncodedTables, error)
	// Append writes a record, which it must not retain, and returns its LSN. Calls are serialized.
	Append(*wal.Record) (lsn int64, err error)
	// Sync returns when all records up to lsn are durable.
	Sync(lsn int64) error
	// WriteCheckpoint saves the current state of the cluster, which makes the earlier records obsolete.
	WriteCheckpoint() error
	Stats() WALStats
	Close() error
}

// WALStats contains the cumulative statistics of a WAL since it was opened.
type WALStats struct {
	// RecordCount and ByteCount count the appended records. LogSize is the size in bytes of the records since the last
	// checkpoint.
	RecordCount, ByteCount, LogSize        int64
	CheckpointCount, FailedCheckpointCount int64
	SyncWait, CheckpointTime               time.Duration
}

// WALStats returns the statistics of the WAL, or zeros if the cluster has none.
func (c *Cluster) WALStats() WALStats {
	if c.wal == nil {
		return WALStats{}
	}
	return c.wal.Stats()
}

// WriteCheckpoint saves the current state of the cluster, if it has a WAL. Queries and commits continue concurrently.
func (c *Cluster) WriteCheckpoint() error {
	if c.wal == nil {
		return nil
	}
	return c.wal.WriteCheckpoint()
}

// CaptureImage blocks new commits, waits for the pending ones to succeed or fail, and calls onPaused.
// It returns a record that recreates, from an empty cluster, the state during that call.
func (c *Cluster) CaptureImage(onPaused func() error) (*wal.Record, error) {
	c.commitMu.Lock()
	c.pendingCommits.Wait()
	image := new(*c.published.Load())
	image.flushLSN = 0
	c.head.Store(image)
	err := onPaused()
	c.commitMu.Unlock()
	if err != nil {
		return nil, err
	}
	return c.buildImage(image)
}

// encodedChanges is the table changes of one commit, which were encoded before the commit mutex was taken.
type encodedChanges struct {
	database catalog.OID
	tables   *wal.EncodedTables
}

func encodeCatalogChange(before, after *catalog.Catalog) ([]byte, error) {
	if before == after {
		return nil, nil
	}
	return catalog.Encode(before, after)
}

// buildWALRecord returns the difference between previous and next. changes, which may be nil, has all changes to the
// rows of existing databases: any other new version of a table is a compaction, and needs no record.
func (c *Cluster) buildWALRecord(previous, next *clusterSnapshot, changes *encodedChanges) (*wal.Record, error) {
	r := &wal.Record{LastOID: catalog.OID(c.lastOID.Load())}
	var err error
	r.Cluster, err = encodeCatalogChange(previous.catalog, next.catalog)
	previous.databases.visitChanges(next.databases, func(oid catalog.OID, before, after *databaseSnapshot) {
		change, changeErr := buildDatabaseChange(previous, next, oid)
		err = errors.Join(err, changeErr)
		if changes != nil && changes.database == oid && after != nil {
			change.EncodedTables = changes.tables
		}
		if before == nil || after == nil || change.Catalog != nil || change.EncodedTables != nil ||
			change.Sequences != nil {
			r.Databases = append(r.Databases, change)
		}
	})
	return r, err
}

func buildDatabaseChange(previous, next *clusterSnapshot, oid catalog.OID) (change wal.DatabaseChange, err error) {
	before, after := previous.getDatabase(oid), next.databases.get(oid)
	change = wal.DatabaseChange{OID: oid, Dropped: after == nil}
	if after == nil {
		return change, nil
	}
	change.Sequences = listSequenceChanges(before, after)
	template := previous.databases.get(after.template)
	if before == emptyDatabase && template != nil && template == next.databases.get(after.template) {
		change.Template = after.template
		return change, nil
	}
	if before == emptyDatabase {
		change.Tables = describeTables(before, after)
	}
	change.Catalog, err = encodeCatalogChange(before.catalog, after.catalog)
	return change, err
}

func listSequenceChanges(before, after *databaseSnapshot) (changes []wal.SequenceChange) {
	before.sequences.visitChanges(after.sequences, func(oid catalog.OID, _, s *sequence) {
		if t := cmp.Or(after.catalog.FindTable(oid), before.catalog.FindTable(oid)); t != nil && t.Temporary {
			return
		}
		c := wal.SequenceChange{OID: oid, Dropped: true}
		if s != nil {
			c = newSequenceChange(oid, s.capturePosition())
		}
		changes = append(changes, c)
	})
	return changes
}

func newSequenceChange(oid catalog.OID, position Position) wal.SequenceChange {
	return wal.SequenceChange{OID: oid, Value: position.Value, Called: position.Called}
}

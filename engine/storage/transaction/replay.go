package transaction

import (
	"fmt"

	"github.com/coppicedb/coppice/engine/storage/wal"
)

// Replay applies r to a cluster that has not been started, and takes ownership of its columns.
// It fails if r is inconsistent with the preceding records.
func (c *Cluster) Replay(r *wal.Record) error {
	c.lastOID.Store(max(c.lastOID.Load(), uint32(r.LastOID)))
	pending, err := c.appendCommit(false, nil, func(next *clusterSnapshot) (err error) {
		if next.catalog, err = next.catalog.Replay(r.Cluster); err != nil {
			return err
		}
		cache := newReplayCache()
		for i := range r.Databases {
			change := &r.Databases[i]
			db, err := c.replayDatabase(next, change, cache)
			if err != nil {
				return fmt.Errorf("database %d: %w", change.OID, err)
			}
			next.databases = next.databases.withValue(change.OID, db)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.publishCommit(pending)
}

func (c *Cluster) replayDatabase(
	state *clusterSnapshot, change *wal.DatabaseChange, cache *replayCache,
) (db *databaseSnapshot, err error) {
	switch {
	case change.Dropped:
		return nil, nil
	case change.Template == 0:
		db = new(*state.getDatabase(change.OID))
	case state.databases.get(change.Template) == nil:
		return nil, fmt.Errorf("template database %d does not exist", change.Template)
	default:
		db = state.getDatabase(change.Template).clone(change.Template)
	}
	if db.catalog, err = cache.replayCatalog(db.catalog, change.Catalog); err != nil {
		return nil, err
	}
	for _, s := range change.Sequences {
		switch existing, position := db.sequences.get(s.OID), (Position{s.Value, s.Called}); {
		case s.Dropped:
			db.sequences = db.sequences.withValue(s.OID, nil)
		case existing == nil:
			db.sequences = db.sequences.withValue(s.OID, &sequence{position: position})
		default:
			existing.position = position // no session exists yet
		}
	}
	for i := range change.Tables {
		t := &change.Tables[i]
		v, err := cache.replayTable(c.ledger, db.tables.get(t.OID), t)
		if err != nil {
			return nil, fmt.Errorf("table %d: %w", t.OID, err)
		}
		db.tables = db.tables.withValue(t.OID, v)
	}
	return db, nil
}

package transaction

import (
	"crypto/sha256"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/accounting"
	"github.com/coppicedb/coppice/engine/storage/table"
)

// replayCache makes the databases of one record share the results of equal changes. A checkpoint of format 1 or 2
// repeats all definitions and tables for each clone.
type replayCache struct {
	catalogs map[catalogChange]*catalog.Catalog
	// tables has, for each OID, the first and the last distinct replacement.
	tables map[catalog.OID][]replayedTable
}

type catalogChange struct {
	base   *catalog.Catalog
	digest [sha256.Size]byte
}

type replayedTable struct {
	change *table.Change
	result *table.Version
}

func newReplayCache() *replayCache {
	return &replayCache{map[catalogChange]*catalog.Catalog{}, map[catalog.OID][]replayedTable{}}
}

func (c *replayCache) replayCatalog(base *catalog.Catalog, data []byte) (_ *catalog.Catalog, err error) {
	if len(data) == 0 {
		return base, nil
	}
	key := catalogChange{base, sha256.Sum256(data)}
	if c.catalogs[key] == nil {
		c.catalogs[key], err = base.Replay(data)
	}
	return c.catalogs[key], err
}

func (c *replayCache) replayTable(
	ledger *accounting.Ledger, old *table.Version, change *table.Change,
) (*table.Version, error) {
	replayed := c.tables[change.OID]
	for _, t := range replayed {
		if change.HasSameReplacement(t.change) {
			return t.result.Fork(), nil
		}
	}
	v, err := table.Replay(ledger, old, change)
	if change.Action == table.Replaced {
		c.tables[change.OID] = append(replayed[:min(len(replayed), 1)], replayedTable{change, v})
	}
	return v, err
}

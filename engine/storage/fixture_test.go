package storage

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/datadir"
	"github.com/coppicedb/coppice/engine/storage/storagetest"
	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

type (
	row       = storagetest.Row
	statement = storagetest.Statement
)

const (
	accounts storagetest.Table = "accounts"
	entries  storagetest.Table = "entries"
	clone                      = 900_000
)

var options = transaction.Options{Bootstrap: storagetest.Bootstrap}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openCluster(t testing.TB, dir datadir.Directory) *transaction.Cluster {
	t.Helper()
	c, err := openDirectory(dir, options)
	requireNoError(t, err)
	return c
}

func commitInDatabase(c *transaction.Cluster, database catalog.OID, statements ...statement) error {
	s, err := c.Connect(database)
	if err != nil {
		return err
	}
	defer s.Close()
	return storagetest.Commit(s, statements...)
}

func commitStatements(c *transaction.Cluster, statements ...statement) error {
	return commitInDatabase(c, catalog.DefaultDatabase, statements...)
}

func requireTables(tables ...storagetest.Table) statement {
	return func(tx *transaction.Tx) error {
		if slices.ContainsFunc(tables, func(t storagetest.Table) bool { return t.GetDefinition(tx) == nil }) {
			return errors.New("a required table does not exist")
		}
		return nil
	}
}

func cloneDatabase(tx *transaction.Tx) error {
	tx.CloneDatabase(clone, catalog.DefaultDatabase)
	return nil
}

// summarizeContents returns a digest of all visible values that is independent of row ids and column encodings.
func summarizeContents(t testing.TB, c *transaction.Cluster) string {
	var lines []string
	databases := []catalog.OID{clone}
	for database := range catalog.IterateObjects[*catalog.Database](c.Catalog()) {
		databases = append(databases, database.OID)
	}
	for _, database := range databases {
		err := commitInDatabase(c, database, func(tx *transaction.Tx) error {
			for table := range catalog.IterateObjects[*catalog.Table](tx.Catalog()) {
				if table.Kind != catalog.KindTable {
					continue
				}
				snapshot, err := tx.TakeSnapshot().OpenTable(table)
				requireNoError(t, err)
				lines = append(lines,
					fmt.Sprintf("%d.%s: %d rows, %x", database, table.Name, snapshot.VisibleRowCount(),
						hashRows(snapshot, table)))
			}
			return nil
		})
		lines = append(lines, fmt.Sprint(database, err == nil))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func hashRows(snapshot *table.Snapshot, definition *catalog.Table) (sum uint64) {
	ids := storagetest.ListPositions(snapshot)
	hashes := make([]uint64, len(ids))
	var v vector.Vector
	for _, attr := range definition.ListAttrs() {
		snapshot.GetColumn(attr).Gather(ids, &v)
		for i := range ids {
			x := v.GetValue(i)
			valueHash := vector.HashString(x.Str) ^ uint64(x.Int) ^ uint64(x.Float*64) ^ x.Int128.Hi ^ x.Int128.Lo<<1
			hashes[i] = (hashes[i]^valueHash)*0x9E3779B97F4A7C15 + uint64(types.BoolToInt(x.Null))
		}
	}
	for _, hash := range hashes {
		sum += hash ^ hash>>29
	}
	return sum
}

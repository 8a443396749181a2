package concurrency

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/coppicedb/coppice/engine/storage"
	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
)

var (
	stressSeed             = flag.Uint64("stress-seed", 1, "the seed of the stress tests")
	stressTransactionCount = flag.Int("stress-transactions", 6,
		"the transactions of each session in a phase of TestStorageMatchesModel, and 1/50 of those of other stress tests")
	stressRowCount = flag.Int("stress-rows", 69_000, "the initial row count of TestStorageMatchesModel")
)

const (
	stressSessionCount = 3
	// stressMemoryLimit makes the column label end its segments before they have 65,536 rows.
	stressMemoryLimit = 160 << 20
)

// stressDatabase is a database with the expected rows of each session.
type stressDatabase struct {
	name   string
	models [stressSessionCount]partitionModel
}

func createStressDatabase(t *testing.T, s *harness.Server, random *rand.Rand) *stressDatabase {
	db := &stressDatabase{name: "original"}
	s.Connect(t).RunQuery("CREATE DATABASE " + db.name)
	conn := s.Connect(t, "dbname="+db.name)
	defer conn.Close(t.Context())
	conn.RunQuery(`CREATE TABLE item (id int PRIMARY KEY, slot int UNIQUE DEFERRABLE INITIALLY DEFERRED,
			balance int DEFAULT 0, plain_seed int, indexed_seed int, ` +
		joinDerivedColumns(seedColumns, ", ", func(c derivedColumn, _ string) string {
			return c.name + " " + c.sqlType
		}) + `);
		CREATE INDEX ON item (bucket); CREATE INDEX ON item USING hash (code); CREATE INDEX ON item USING gin (tags);
		CREATE TABLE child (item_id int REFERENCES item ON UPDATE CASCADE ON DELETE CASCADE)
			WITH ASSOCIATIONS (MANY TO ONE JOIN item AS _item ON _item.id = item_id)`)
	conn.RunQuery(formatInsert(formatSource(-sharedRowCount, -1, sharedRowCount)))
	for i := range db.models {
		m := &db.models[i]
		m.firstID, m.nextID = i*partitionSize, i*partitionSize
		conn.RunQuery(formatInsert(m.appendRows(*stressRowCount/stressSessionCount, random.IntN(maxSeed))))
	}
	return db
}

// runSessions runs transactionCount transactions in each session concurrently, and checks all rows before and after.
func (db *stressDatabase) runSessions(t *testing.T, s *harness.Server, random *rand.Rand, transactionCount int) {
	var sessions sync.WaitGroup
	for i := range db.models {
		session := &stressSession{
			conn: s.Connect(t, "dbname="+db.name), random: rand.New(rand.NewPCG(random.Uint64(), 0)),
			model: db.models[i],
		}
		sessions.Go(func() {
			defer session.conn.Close(t.Context())
			err := session.checkAllRows()
			for n := 0; n < transactionCount && err == nil && !t.Failed(); n++ {
				err = session.runTransaction()
			}
			if db.models[i] = session.model; err != nil {
				t.Errorf("database %s: %v, after:\n%s", db.name, err, strings.Join(session.statements, ";\n"))
			}
		})
	}
	if sessions.Wait(); t.Failed() {
		t.FailNow()
	}
}

func (s *stressSession) checkAllRows() error {
	s.checkPartition()
	s.checkChildren()
	s.checkDerivedColumns(s.model.formatCondition())
	return s.err
}

// The sessions write disjoint ranges of one table, so each knows its rows at every isolation level, while they share
// segments, dictionaries, indexes and compactions. The seed determines the statements, but not their interleaving.
func TestStorageMatchesModel(t *testing.T) {
	random := rand.New(rand.NewPCG(*stressSeed, 0))
	config := server.Config{DataDir: t.TempDir(), MemoryLimit: stressMemoryLimit}
	s := harness.StartServerWithConfig(t, config)
	restartServer := func() {
		if err := s.Close(); err != nil {
			t.Fatal(err)
		}
		s = harness.StartServerWithConfig(t, config)
	}
	original := createStressDatabase(t, s, random)
	original.runSessions(t, s, random, *stressTransactionCount)

	clone := &stressDatabase{name: "clone"}
	for i, m := range original.models {
		clone.models[i] = m.clone()
	}
	s.Connect(t).RunQuery(fmt.Sprintf("CREATE DATABASE %s TEMPLATE %s", clone.name, original.name))
	clone.runSessions(t, s, random, *stressTransactionCount)
	s.Connect(t).RunQuery("CHECKPOINT")
	original.runSessions(t, s, random, *stressTransactionCount)

	// A backup of a running server has the files that a crash would leave.
	crashImage := t.TempDir()
	if err := storage.Backup(config.DataDir, crashImage); err != nil {
		t.Fatal(err)
	}
	config.DataDir = crashImage
	restartServer()
	clone.runSessions(t, s, random, *stressTransactionCount)
	restartServer()
	original.runSessions(t, s, random, 0)
	clone.runSessions(t, s, random, 0)
}

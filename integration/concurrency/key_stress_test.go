package concurrency

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/coppicedb/coppice/integration/harness"
)

// In these statements, $1 and $2 are keys from a small range, so that the sessions conflict on them.
var conflictingStatements = []string{
	"INSERT INTO parent VALUES ($1, $2, 'k$2', 0, 0)",
	"INSERT INTO parent VALUES ($1, $1, 'k$1', 0, 0) ON CONFLICT (id) DO NOTHING",
	"INSERT INTO parent VALUES ($1, $2, 'k$1', 0, 0) ON CONFLICT (id) DO UPDATE SET indexed = parent.indexed + 1",
	"INSERT INTO parent VALUES ($1, $2, NULL, 0, 0); UPDATE parent SET indexed = indexed + 1 WHERE id = $1",
	"UPDATE parent SET id = $2 WHERE id = $1",
	"UPDATE parent SET slot = $2 WHERE id = $1",
	"UPDATE parent SET code = 'K$2' WHERE slot = $1",
	"UPDATE parent SET plain = plain + 1 WHERE id = $1",
	"UPDATE parent SET indexed = indexed + 1 WHERE indexed >= 0 AND id IN ($1, $2)",
	"DELETE FROM parent WHERE id = $1",
	"INSERT INTO child SELECT id, NULL FROM parent WHERE id = $1",
	"INSERT INTO child VALUES (NULL, $2)",
	"UPDATE child SET cascaded = $2 WHERE cascaded = $1",
	"DELETE FROM child WHERE deferred IN ($1, $2)",
	"SET CONSTRAINTS ALL IMMEDIATE",
	"SAVEPOINT s; DELETE FROM parent WHERE id = $1; ROLLBACK TO s",
	// The dead rows cause compactions.
	"INSERT INTO parent (id) SELECT nextval('ids') FROM generate_series(1, 300)",
	"DELETE FROM parent WHERE id IN (SELECT id FROM parent WHERE id >= 1000 FOR UPDATE SKIP LOCKED)",
}

// countViolations reads the keys through expressions, so that the planner cannot rely on the constraints.
const countViolations = `SELECT count(id) - count(DISTINCT id / 1), count(slot) - count(DISTINCT slot / 1),
	count(code) - count(DISTINCT upper(code)),
	(SELECT count(*) FROM child, LATERAL (VALUES (cascaded), (deferred)) v (id)
		WHERE v.id IS NOT NULL AND v.id / 1 NOT IN (SELECT id / 1 FROM parent WHERE id < 1000))
	FROM parent WHERE id < 1000`

func drawConflictingTransaction(random *rand.Rand) []string {
	const keyCount = 12
	statements := []string{"BEGIN ISOLATION LEVEL " + drawIsolationLevel(random)}
	for range 1 + random.IntN(3) {
		statements = append(statements, strings.NewReplacer(
			"$1", strconv.Itoa(random.IntN(keyCount)), "$2", strconv.Itoa(random.IntN(keyCount)),
		).Replace(pickElement(random, conflictingStatements...)))
	}
	return append(statements, pickElement(random, "COMMIT", "COMMIT", "COMMIT", "ROLLBACK"))
}

// runConflictingTransaction runs statements, and then checks the constraints in a new snapshot.
func runConflictingTransaction(conn *harness.Conn, statements []string) error {
	expectedStates := []string{"23503", "23505", "40001", "40P01"}
	for _, statement := range statements {
		_, err := conn.TryQuery(statement)
		if e, ok := errors.AsType[*pgconn.PgError](err); ok && slices.Contains(expectedStates, e.Code) {
			_, err = conn.TryQuery("ROLLBACK")
			return err
		} else if err != nil {
			return err
		}
	}
	counts, err := conn.TryQuery(countViolations)
	if err == nil && counts != "0|0|0|0" {
		return fmt.Errorf("got the violation counts %s, expected none", counts)
	}
	return err
}

func TestConflictingWritersPreserveConstraints(t *testing.T) {
	const sessionCount = 5
	server := harness.StartServer(t)
	server.Connect(t).RunQuery(`CREATE SEQUENCE ids START 1000;
		CREATE TABLE parent (id int PRIMARY KEY, slot int UNIQUE INITIALLY DEFERRED, code text, indexed int, plain int);
		CREATE UNIQUE INDEX ON parent (lower(code)); CREATE INDEX ON parent (indexed);
		CREATE TABLE child (cascaded int REFERENCES parent ON UPDATE CASCADE ON DELETE CASCADE,
			deferred int REFERENCES parent ON DELETE SET NULL INITIALLY DEFERRED)`)
	var sessions sync.WaitGroup
	for i := range uint64(sessionCount) {
		conn, random := server.Connect(t), rand.New(rand.NewPCG(*stressSeed, i))
		conn.RunQuery("SET enable_seqscan = off")
		sessions.Go(func() {
			defer conn.Close(t.Context())
			for n := 0; n < 50**stressTransactionCount && !t.Failed(); n++ {
				statements := drawConflictingTransaction(random)
				if err := runConflictingTransaction(conn, statements); err != nil {
					t.Errorf("%s: %v", strings.Join(statements, "; "), err)
				}
			}
		})
	}
	sessions.Wait()
}

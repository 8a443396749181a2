package concurrency

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/coppicedb/coppice/integration/harness"
)

// historySchema has $padding rows that no statement changes, which decide between scans and index lookups.
const historySchema = `
	CREATE TABLE owner (id int PRIMARY KEY, name text UNIQUE, rank int);
	CREATE TABLE item (id int PRIMARY KEY, owner int REFERENCES owner ON DELETE CASCADE, amount numeric, tags int[]);
	CREATE TABLE note (item int, score int);
	CREATE INDEX ON item (owner, amount); CREATE INDEX ON item (amount); CREATE INDEX ON item USING gin (tags);
	CREATE UNIQUE INDEX ON owner (upper(name));
	INSERT INTO owner SELECT g, 'n' || g, g FROM generate_series(0, 6) g UNION ALL
		SELECT g, 'n' || g, g FROM generate_series(100, 100 + $padding) g;
	INSERT INTO item SELECT id, id, id, ARRAY[id] FROM owner;
	INSERT INTO note SELECT id, id FROM item;
	CREATE FUNCTION get_rank(k int) RETURNS int STABLE LANGUAGE plpgsql AS $$ BEGIN
		FOR i IN 1..1 LOOP k := (SELECT rank FROM owner WHERE id = k); END LOOP; RETURN k; END $$`

// historyReads and historyWrites have a random integer for each "#". A write returns a row if it changes one.
var historyReads = []string{
	"SELECT * FROM item WHERE id = #",
	"SELECT * FROM owner WHERE name = 'n#'",
	"SELECT id FROM owner WHERE upper(name) = 'N#'",
	"SELECT id FROM item WHERE amount = #.00 ORDER BY 1",
	"SELECT id, rank FROM owner WHERE id IN (#, #) AND rank > # ORDER BY 1",
	"SELECT count(*) FROM item WHERE amount BETWEEN # AND #",
	"SELECT id FROM item WHERE tags @> ARRAY[#] ORDER BY 1",
	"SELECT id FROM item WHERE owner IS NULL ORDER BY 1",
	"SELECT amount FROM item WHERE amount > # ORDER BY amount LIMIT 2",
	"SELECT amount, id FROM item WHERE amount < # ORDER BY amount DESC, id LIMIT 1 OFFSET 1",
	"SELECT owner FROM item ORDER BY owner NULLS FIRST LIMIT 1",
	"SELECT min(amount) FROM item WHERE amount > #",
	"SELECT min(owner), max(amount) FROM item WHERE id < #",
	"SELECT id FROM owner WHERE id < 100 ORDER BY upper(name) DESC, id LIMIT 2",
	"SELECT i.id, rank FROM item i JOIN owner o ON o.id = i.owner WHERE rank > # ORDER BY amount, i.id LIMIT 1",
	"SELECT id FROM item WHERE id > # ORDER BY id LIMIT 1 FOR SHARE",
	"SELECT o.rank FROM item i JOIN owner o ON o.id = i.owner WHERE i.id = #",
	"SELECT i.id FROM owner o LEFT JOIN item i ON i.owner = o.id WHERE o.id = # ORDER BY 1",
	"SELECT sum(score) FROM note JOIN item ON item.id = note.item WHERE item.owner = #",
	"SELECT count(*) FROM note JOIN item ON item.id = note.item WHERE score = #",
	"SELECT i.id FROM item i LEFT JOIN note ON note.item = i.id WHERE i.id = #",
	"SELECT count(*) FROM item i JOIN owner o ON o.id = i.owner WHERE i.id = #",
	"SELECT i.id FROM owner o JOIN item i ON i.id = o.id OR i.owner = o.rank WHERE o.id = # ORDER BY 1",
	"SELECT i.id FROM item i, item j WHERE j.id = # AND i.id = ANY (j.tags) ORDER BY 1",
	"SELECT id FROM owner WHERE id = # AND NOT EXISTS (SELECT FROM note WHERE item = owner.id)",
	"SELECT (SELECT amount FROM item WHERE amount < rank ORDER BY amount DESC LIMIT 1) FROM owner WHERE id = #",
	"SELECT id FROM item WHERE amount = (SELECT rank FROM owner WHERE id = #) ORDER BY 1",
	"SELECT id FROM owner WHERE id = # AND rank NOT IN (SELECT owner FROM item WHERE id < 100)",
	`SELECT o.id, i.amount FROM owner o LEFT JOIN LATERAL (SELECT amount FROM item WHERE owner = o.rank AND amount <= o.id
		ORDER BY amount DESC LIMIT 1) i ON true WHERE o.id IN (#, #, #) ORDER BY 1`,
	"SELECT get_rank(#)",
	"SELECT id FROM owner WHERE id = # AND random() < 2",
	"CLOSE ALL; DECLARE c CURSOR FOR SELECT id FROM owner WHERE rank = # ORDER BY 1; FETCH 1 FROM c",
	`WITH RECURSIVE r (id) AS (SELECT # UNION SELECT rank FROM r JOIN owner USING (id)) SELECT id FROM r ORDER BY 1`,
}

var historyWrites = []string{
	"UPDATE item SET amount = # WHERE id = # RETURNING id",
	"UPDATE item SET tags = ARRAY[#, #] WHERE id = # RETURNING id",
	"UPDATE item SET owner = nullif(#, 0) WHERE id = # RETURNING id",
	"UPDATE owner SET rank = # WHERE id = # RETURNING id",
	"UPDATE owner SET name = 'n#' WHERE id = # RETURNING id",
	"INSERT INTO item VALUES (#, #, #, ARRAY[#]) RETURNING id",
	"INSERT INTO owner VALUES (#, 'n#', #) ON CONFLICT DO NOTHING RETURNING id",
	"INSERT INTO owner VALUES (#, NULL, #) ON CONFLICT (id) DO UPDATE SET rank = excluded.rank RETURNING *",
	"INSERT INTO note VALUES (#, #) RETURNING score",
	"WITH d AS (DELETE FROM note WHERE item = # RETURNING score) SELECT score FROM d ORDER BY 1",
	"DELETE FROM item WHERE id = # RETURNING amount",
	"DELETE FROM owner WHERE id = # AND rank < # RETURNING rank",
}

const historyStateQuery = `SELECT o::text FROM owner o WHERE id < 100 UNION ALL SELECT i::text FROM item i WHERE id < 100
	UNION ALL SELECT n::text FROM note n WHERE item < 100 ORDER BY 1`

// historyTx is one transaction of a random history.
type historyTx struct {
	statements, results []string
	hasWritten          bool
	// serialPosition is the step of the commit if the transaction has written, and otherwise that of its snapshot.
	serialPosition int
}

var placeholderPattern = regexp.MustCompile("#")

func generateStatement(random *rand.Rand, patterns []string) string {
	return placeholderPattern.ReplaceAllStringFunc(patterns[random.IntN(len(patterns))],
		func(string) string { return strconv.Itoa(random.IntN(10)) })
}

// runInSavepoint returns the result of statement, or the SQLSTATE of a constraint violation, from which it recovers.
// ok is false if a concurrent transaction has made the statement fail.
func runInSavepoint(t *testing.T, conn *harness.Conn, statement string) (result string, ok bool) {
	result, err := conn.TryQuery("SAVEPOINT s; " + statement)
	failure, _ := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil:
		return result, true
	case failure != nil && strings.HasPrefix(failure.Code, "23"):
		conn.RunQuery("ROLLBACK TO s")
		return "ERROR " + failure.Code, true
	case failure == nil || failure.Code != "40001" && failure.Code != "55P03":
		t.Fatalf("%s: %v", statement, err)
	}
	return "", false
}

// runRandomHistory interleaves transactions on conns, and returns the committed ones in their serial order.
func runRandomHistory(t *testing.T, random *rand.Rand, conns []*harness.Conn, stepCount int) (committed []*historyTx) {
	open := make([]*historyTx, len(conns))
	for step := range stepCount {
		index := random.IntN(len(conns))
		conn, tx := conns[index], open[index]
		if tx != nil && (tx.hasWritten && random.IntN(3) > 0 || len(tx.statements) > 2) {
			open[index] = nil
			if _, err := conn.TryQuery("COMMIT"); err != nil {
				harness.ExpectSQLState(t, err, "40001")
				continue
			}
			if committed = append(committed, tx); tx.hasWritten {
				tx.serialPosition = step
			}
			continue
		}
		isWrite, patterns := tx != nil && random.IntN(4) > 0, historyReads
		if isWrite {
			patterns = historyWrites
		}
		if tx == nil {
			conn.RunQuery("BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL lock_timeout = 1")
			tx = &historyTx{serialPosition: step}
			open[index] = tx
		}
		statement := generateStatement(random, patterns)
		result, ok := runInSavepoint(t, conn, statement)
		if !ok {
			conn.RunQuery("ROLLBACK")
			open[index] = nil
		}
		tx.statements, tx.results = append(tx.statements, statement), append(tx.results, result)
		tx.hasWritten = tx.hasWritten || isWrite && result != "" && !strings.HasPrefix(result, "ERROR")
	}
	for _, conn := range conns {
		conn.RunQuery("ROLLBACK")
	}
	slices.SortFunc(committed, func(a, b *historyTx) int { return a.serialPosition - b.serialPosition })
	return committed
}

// The committed transactions of each history must return the same results, and leave the same rows, one at a time.
func TestRandomHistoriesAreSerializable(t *testing.T) {
	const stepCount = 1500
	server := harness.StartServer(t)
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			connect := func(schema string) *harness.Conn {
				conn := server.Connect(t)
				conn.RunQuery(fmt.Sprintf("CREATE SCHEMA IF NOT EXISTS %[1]s%[2]d; SET search_path = %[1]s%[2]d",
					schema, seed))
				return conn
			}
			conns := []*harness.Conn{connect("history"), connect("history"), connect("history"), connect("history")}
			serial := connect("serial")
			schema := strings.ReplaceAll(historySchema, "$padding", []string{"0", "5000"}[seed%2])
			conns[0].RunQuery(schema)
			serial.RunQuery(schema)
			committed := runRandomHistory(t, rand.New(rand.NewPCG(seed, 0)), conns, stepCount)
			if len(committed) < stepCount/6 {
				t.Errorf("only %d transactions committed in %d steps", len(committed), stepCount)
			}
			for _, tx := range committed {
				serial.RunQuery("BEGIN")
				for i, statement := range tx.statements {
					if result, _ := runInSavepoint(t, serial, statement); result != tx.results[i] {
						t.Fatalf("statement %d of %q returned %q, but returns %q in the serial order", i, tx.statements,
							tx.results[i], result)
					}
				}
				serial.RunQuery("COMMIT")
			}
			conns[0].ExpectResult(historyStateQuery, serial.RunQuery(historyStateQuery))
		})
	}
}

// Eight clients use at most four of 100,000 rows each, so about 0.1% of their transactions overlap.
func TestSerializableTransactionsOnRandomRowsRarelyAbort(t *testing.T) {
	const clientCount, transactionCount, rowCount = 8, 150, 100_000
	const update = "UPDATE account SET version = version + 1 WHERE id = %[1]d"
	workloads := map[string][]string{
		"read and update": {"SELECT balance FROM account WHERE id = %[1]d", update},
		"transfer": {
			"SELECT sum(balance) FROM account WHERE id IN (%[1]d, %[2]d)",
			"UPDATE account SET balance = balance - 1 WHERE id = %[1]d",
			"UPDATE account SET balance = balance + 1 WHERE id = %[2]d",
		},
		"join": {
			"SELECT p.balance FROM account a JOIN account p ON p.id = a.partner WHERE a.id = %[2]d", update,
		},
		"pruned join": {"SELECT a.id FROM account a JOIN account p ON p.id = a.partner WHERE a.id = %[2]d", update},
		"limit":       {"SELECT balance FROM account WHERE id >= %[2]d ORDER BY id LIMIT 2", update},
		"range":       {"SELECT sum(balance) FROM account WHERE id BETWEEN %[2]d AND %[2]d + 2", update},
	}
	server := harness.StartServer(t)
	admin := server.Connect(t)
	admin.RunQuery(fmt.Sprintf(`CREATE TABLE account (id int PRIMARY KEY, partner int, balance int, version int);
		INSERT INTO account SELECT g, g * 7 %% %[1]d, 0, 0 FROM generate_series(0, %[1]d - 1) g`, rowCount))
	for name, statements := range workloads {
		var clients sync.WaitGroup
		var abortCount atomic.Int64
		for seed := range uint64(clientCount) {
			conn, random := server.Connect(t), rand.New(rand.NewPCG(seed, 0))
			clients.Go(func() {
				for range transactionCount {
					script := "BEGIN ISOLATION LEVEL SERIALIZABLE\n" + strings.Join(statements, "\n") + "\nCOMMIT"
					for statement := range strings.Lines(fmt.Sprintf(script, random.IntN(rowCount),
						random.IntN(rowCount))) {
						if _, err := conn.TryQuery(statement); err != nil {
							abortCount.Add(1)
							conn.RunQuery("ROLLBACK")
							break
						}
					}
				}
			})
		}
		clients.Wait()
		t.Logf("%s: %d of %d transactions aborted", name, abortCount.Load(), clientCount*transactionCount)
		if abortCount.Load() >= clientCount*transactionCount/100 {
			t.Errorf("%s: at least 1%% of the transactions aborted", name)
		}
	}
	admin.ExpectResult("SELECT sum(balance) FROM account", "0")
}

package concurrency

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/coppicedb/coppice/integration/harness"
)

// sharedRowCount is the number of rows, with negative ids, that all sessions update. Their balances sum to 0.
const sharedRowCount = 4

// stressSession writes one partition of item and the shared rows, and compares what it reads with its model.
type stressSession struct {
	conn   *harness.Conn
	random *rand.Rand
	model  partitionModel
	// err is the first error of the transaction. Statements are skipped while it is set.
	err error
	// statements has the statements of the transaction, for the failure message.
	statements []string
}

func (s *stressSession) runStatement(sql string) (result string) {
	if s.err == nil {
		s.statements = append(s.statements, sql)
		result, s.err = s.conn.TryQuery(sql)
	}
	return result
}

func (s *stressSession) checkResult(sql, expected string) {
	if got := s.runStatement(sql); s.err == nil && got != expected {
		s.err = fmt.Errorf("got %q, expected %q", got, expected)
	}
}

// retryableStates are serialization failure, deadlock and out of memory, which depend on the other sessions.
var retryableStates = []string{"40001", "40P01", "53200"}

// runTransaction runs random steps in one transaction. One of retryableStates only rolls it back.
func (s *stressSession) runTransaction() error {
	before := s.model.clone()
	s.err, s.statements = nil, nil
	s.runStatement("BEGIN ISOLATION LEVEL " + drawIsolationLevel(s.random))
	for range 1 + s.random.IntN(6) {
		s.runStep()
	}
	for s.err == nil && len(s.model.rows) > *stressRowCount/stressSessionCount+2*minPartitionRows {
		s.deleteRows()
	}
	s.checkPartition()
	if s.random.IntN(8) > 0 {
		if s.runStatement("COMMIT"); s.err == nil {
			return nil
		}
	}
	if e, ok := errors.AsType[*pgconn.PgError](s.err); s.err != nil && (!ok ||
		!slices.Contains(retryableStates, e.Code)) {
		return s.err
	}
	s.model = before
	_, err := s.conn.TryQuery("ROLLBACK")
	return err
}

func pickElement[E any](random *rand.Rand, elements ...E) E {
	return elements[random.IntN(len(elements))]
}

func drawIsolationLevel(random *rand.Rand) string {
	return pickElement(random, "READ COMMITTED", "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE")
}

func (s *stressSession) runStep() {
	pickElement(s.random, s.insertRows, s.insertRows, s.updateSeeds, s.updateSeeds, s.updateSeeds, s.updateSeeds,
		s.updateKeys, s.deleteRows, s.upsertRows, s.mergeRows, s.insertChildren, s.swapSlots, s.transferBalance,
		s.transferBalance, s.runSubtransaction, s.readCursor, s.deleteByRowID, s.alterTable, s.violateKey,
		s.checkFilter, s.checkFilter, s.checkIndexes, s.checkGroups, s.checkValues, s.checkChildren)()
}

func (s *stressSession) insertRows() {
	s.runStatement(formatInsert(s.model.appendRows(drawRowCount(s.random), s.random.IntN(maxSeed))))
}

// drawSeedUpdate updates a seed of rows, and returns the equivalent SET list.
func (s *stressSession) drawSeedUpdate(rows []modelRow) string {
	index, multiplier, addend := s.random.IntN(3)/2, pickElement(s.random, 0, 1, 1, 31), s.random.IntN(maxSeed)
	for i := range rows {
		rows[i].seeds[index] = (rows[i].seeds[index]*multiplier + addend) % maxSeed
	}
	name := seedColumns[index]
	return formatAssignments(name, fmt.Sprintf("(item.%s * %d + %d) %% %d", name, multiplier, addend, maxSeed))
}

func (s *stressSession) updateSeeds() {
	first, end, condition := s.model.drawRange(s.random)
	s.runStatement("UPDATE item SET " + s.drawSeedUpdate(s.model.rows[first:end]) + " WHERE " + condition)
}

// updateKeys gives rows new ids, which cascades to their children.
func (s *stressSession) updateKeys() {
	first, end, condition := s.model.drawRange(s.random)
	rows := slices.Clone(s.model.rows[first:end])
	offset := s.model.nextID - rows[0].id
	for i := range rows {
		rows[i].id += offset
	}
	s.model.rows, s.model.nextID = append(slices.Delete(s.model.rows, first, end), rows...), rows[len(rows)-1].id+1
	s.runStatement(fmt.Sprintf("UPDATE item SET id = id + %d WHERE %s", offset, condition))
}

// minPartitionRows is the row count below which a session deletes no more rows.
const minPartitionRows = 1000

func (s *stressSession) deleteRows() {
	if len(s.model.rows) >= minPartitionRows {
		first, end, condition := s.model.drawRange(s.random)
		expected := formatDigest(s.model.rows[first:end])
		s.model.rows = slices.Delete(s.model.rows, first, end)
		s.checkResult("WITH deleted AS (DELETE FROM item WHERE "+condition+" RETURNING *) SELECT "+digestColumns+
			" FROM deleted", expected)
	}
}

// deleteByRowID deletes a row by a ctid that it has read before other rows are inserted.
func (s *stressSession) deleteByRowID() {
	_, end, _ := s.model.drawRange(s.random)
	id := s.model.rows[end-1].id
	rowID := s.runStatement(fmt.Sprintf("SELECT ctid FROM item WHERE id = %d", id))
	s.insertRows()
	s.model.rows = slices.Delete(s.model.rows, end-1, end)
	s.checkResult("DELETE FROM item WHERE ctid = '"+rowID+"' RETURNING id", strconv.Itoa(id))
}

// formatMixedSource adds rows to the model. It returns a source with those and the existing rows that satisfy
// condition.
func (s *stressSession) formatMixedSource(condition string) string {
	return "(SELECT id, plain_seed, indexed_seed FROM item WHERE " + condition + " UNION ALL SELECT * FROM " +
		s.model.appendRows(drawRowCount(s.random), s.random.IntN(maxSeed)) + ") source"
}

func (s *stressSession) upsertRows() {
	first, end, condition := s.model.drawRange(s.random)
	action := "NOTHING"
	if s.random.IntN(4) > 0 {
		action = "UPDATE SET " + s.drawSeedUpdate(s.model.rows[first:end])
	}
	s.runStatement(formatInsert(s.formatMixedSource(condition)) + " ON CONFLICT (id) DO " + action)
}

func (s *stressSession) mergeRows() {
	first, end, condition := s.model.drawRange(s.random)
	assignments, source := s.drawSeedUpdate(s.model.rows[first:end]), s.formatMixedSource(condition)
	retained := slices.DeleteFunc(slices.Clone(s.model.rows[first:end]), func(r modelRow) bool { return r.id%3 == 0 })
	s.model.rows = slices.Replace(s.model.rows, first, end, retained...)
	names, values := formatInsertedColumns()
	s.runStatement(fmt.Sprintf(`MERGE INTO item USING %s ON item.id = source.id AND %s
		WHEN MATCHED AND item.id %% 3 = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET %s
		WHEN NOT MATCHED THEN INSERT %s VALUES (%s)`, source, s.model.formatCondition(), assignments, names, values))
}

func (s *stressSession) insertChildren() {
	first, end, condition := s.model.drawRange(s.random)
	for i := first; i < end; i++ {
		s.model.rows[i].childCount++
	}
	s.runStatement("INSERT INTO child SELECT id FROM item WHERE " + condition)
}

// swapSlots violates the deferred unique key between two statements.
func (s *stressSession) swapSlots() {
	first, end, _ := s.model.drawRange(s.random)
	a, b := &s.model.rows[first], &s.model.rows[end-1]
	a.slot, b.slot = b.slot, a.slot
	for _, row := range []*modelRow{a, b} {
		s.runStatement(fmt.Sprintf("UPDATE item SET slot = %d WHERE id = %d", row.slot, row.id))
	}
}

// transferBalance updates two shared rows, in place or by moving them.
func (s *stressSession) transferBalance() {
	id := -2 - s.random.IntN(sharedRowCount-1)
	s.runStatement(fmt.Sprintf("UPDATE item SET balance = balance + CASE id WHEN -1 THEN 5 ELSE -5 END, %s "+
		"WHERE id IN (-1, %d)", s.drawSeedUpdate(nil), id))
}

func (s *stressSession) runSubtransaction() {
	before := s.model.clone()
	s.runStatement("SAVEPOINT s")
	for range 1 + s.random.IntN(2) {
		s.runStep()
	}
	if s.random.IntN(3) > 0 {
		s.runStatement("ROLLBACK TO s")
		s.model = before
	}
	s.runStatement("RELEASE s")
}

// violateKey inserts new rows and an existing one in a statement that must fail.
func (s *stressSession) violateKey() {
	before := s.model.clone()
	_, _, condition := s.model.drawRange(s.random)
	s.runStatement(`DO $$ BEGIN ` + formatInsert(s.formatMixedSource(condition)) +
		`; RAISE 'a duplicate key was inserted'; EXCEPTION WHEN unique_violation THEN END $$`)
	s.model = before
}

// readCursor checks that a cursor does not see the writes after its declaration.
func (s *stressSession) readCursor() {
	expected := formatDigest(s.model.rows)
	s.runStatement("DECLARE c CURSOR FOR SELECT " + digestColumns + " FROM item WHERE " + s.model.formatCondition())
	pickElement(s.random, s.updateSeeds, s.deleteRows, s.mergeRows, s.updateKeys)()
	s.checkResult("FETCH c", expected)
	s.runStatement("CLOSE c")
}

// alterTable changes the table's definition, writes rows, and restores the definition.
func (s *stressSession) alterTable() {
	if s.random.IntN(2) == 0 {
		return // DDL serializes the sessions and cancels a compaction
	}
	statements := pickElement(s.random,
		[2]string{"ALTER TABLE item ADD extra text DEFAULT 'x'", "ALTER TABLE item DROP extra"},
		[2]string{"ALTER TABLE item ALTER balance TYPE bigint", "ALTER TABLE item ALTER balance TYPE int"},
		[2]string{"CREATE UNIQUE INDEX extra ON item (plain_seed, id)", "DROP INDEX extra"},
		[2]string{"CREATE UNIQUE INDEX extra ON item ((id + 1)) WHERE flag", "DROP INDEX extra"})
	const checkKeys = "SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED; "
	s.runStatement(checkKeys + statements[0])
	pickElement(s.random, s.updateSeeds, s.mergeRows, s.upsertRows)()
	s.runStatement(checkKeys + statements[1])
}

// checkPartition compares the ids and seeds of the session's rows with the model, and sums the shared balances.
func (s *stressSession) checkPartition() {
	s.checkResult("SELECT "+digestColumns+" FROM item WHERE "+s.model.formatCondition(), formatDigest(s.model.rows))
	s.checkResult("SELECT count(*), sum(balance) FROM item WHERE id < 0", fmt.Sprintf("%d|0", sharedRowCount))
}

func (s *stressSession) checkValues() {
	_, _, condition := s.model.drawRange(s.random)
	s.checkDerivedColumns(condition)
}

// checkDerivedColumns compares the text of each value, so that the scale of a numeric counts.
func (s *stressSession) checkDerivedColumns(condition string) {
	s.checkResult("SELECT * FROM item WHERE "+condition+" AND ("+
		joinDerivedColumns(seedColumns, " OR ", func(c derivedColumn, seed string) string {
			return c.name + "::text IS DISTINCT FROM " + c.formatValue(seed) + "::text"
		})+") LIMIT 3", "")
}

// checkEquivalence checks that two queries return the same rows in one snapshot.
func (s *stressSession) checkEquivalence(query, reference string) {
	s.checkResult(fmt.Sprintf(`WITH got AS (%s), expected AS (%s)
		(TABLE got EXCEPT ALL TABLE expected) UNION ALL (TABLE expected EXCEPT ALL TABLE got) LIMIT 3`,
		query, reference), "")
}

// drawColumn returns a derived column, the expression of its expected value, and its value in a row of the model.
func (s *stressSession) drawColumn() (name, expected, value string) {
	index := s.random.IntN(5) / 4
	c := pickElement(s.random, derivedColumns[seedColumns[index]]...)
	_, end, _ := s.model.drawRange(s.random)
	return c.name, c.formatValue(seedColumns[index]), c.formatValue(strconv.Itoa(s.model.rows[end-1].seeds[index]))
}

func (s *stressSession) checkFilter() {
	const query = "SELECT count(*), sum(id) FROM item WHERE "
	name, expected, value := s.drawColumn()
	test := pickElement(s.random, " = "+value, " = "+value, " < "+value, " >= "+value, " <> "+value, " IS NULL")
	s.checkEquivalence(query+name+test, query+expected+test)
}

func (s *stressSession) checkGroups() {
	name, expected, value := s.drawColumn()
	query := pickElement(s.random,
		"SELECT %[1]s, count(*) FROM item WHERE id %% 16 = 0 GROUP BY 1",
		"SELECT %[1]s FROM item ORDER BY 1 DESC NULLS LAST LIMIT 5",
		"SELECT count(*), sum(id) FROM item JOIN (VALUES (%[2]s), (NULL)) v (value) ON %[1]s = value",
		"SELECT count(%[1]s), count(*) FROM item WHERE %[2]s IS NOT NULL")
	s.checkEquivalence(fmt.Sprintf(query+" /* %[2]s */", name, value),
		fmt.Sprintf(query+" /* %[2]s */", expected, value))
}

// checkIndexes reads through the B-tree, hash and GIN indexes.
func (s *stressSession) checkIndexes() {
	const query = "SELECT id, label, mixed FROM item WHERE "
	_, end, _ := s.model.drawRange(s.random)
	row := s.model.rows[end-1]
	seed := row.seeds[1]
	conditions := pickElement(s.random,
		[2]string{
			fmt.Sprintf("bucket BETWEEN %d AND %[1]d + 2", seed%5000),
			fmt.Sprintf("nullif(indexed_seed %% 5000, 8) - %d BETWEEN 0 AND 2", seed%5000),
		},
		[2]string{
			fmt.Sprintf("code = 'k%d'", seed%30000), fmt.Sprintf("nullif(indexed_seed %% 30000, 2) = %d", seed%30000),
		},
		[2]string{fmt.Sprintf("tags @> ARRAY[%d]", seed%700), fmt.Sprintf("indexed_seed %% 700 = %d", seed%700)},
		[2]string{fmt.Sprintf("slot = %d", row.slot), fmt.Sprintf("id / 1 = %d", row.id)})
	s.checkEquivalence(query+conditions[0], query+conditions[1])
}

// checkChildren joins child with item, by an ordinary join or by an association.
func (s *stressSession) checkChildren() {
	childCount, seedSum := 0, 0
	for _, row := range s.model.rows {
		childCount += row.childCount
		seedSum += row.childCount * row.seeds[0]
	}
	s.checkResult(pickElement(s.random,
		"SELECT count(*), coalesce(sum(plain_seed), 0) FROM child JOIN item ON id = item_id WHERE ",
		"SELECT count(*), coalesce(sum(_item.plain_seed), 0) FROM child WHERE ")+
		fmt.Sprintf("item_id / %d = %d", partitionSize, s.model.firstID/partitionSize),
		fmt.Sprintf("%d|%d", childCount, seedSum))
}

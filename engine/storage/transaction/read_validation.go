package transaction

import (
	"context"
	"slices"

	"github.com/coppicedb/coppice/engine/storage/table"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/vector"
)

// A serializable transaction that writes commits only if no predicate of its read set selects the before or after image
// of a row that was committed since its snapshot (Neumann et al., "Fast Serializable MVCC"). Its reads would then
// return the same rows at its commit, so the commit order is a serial order. A transaction that only reads sees a
// prefix of that order, and needs no validation.
const (
	// maxValidationRounds bounds the attempts to catch up with concurrent commits outside the commit mutex.
	maxValidationRounds = 8
	// maxDependencyBytes bounds the memory for the changed values of one column dependency.
	maxDependencyBytes = 16 << 20
)

// prevalidateReads validates the reads against the published commits. It repeats that while a round tests many rows, so
// that few are left for validateReads to test under the commit mutex.
func (tx *Tx) prevalidateReads() error {
	if tx.serializable == nil {
		return nil
	}
	for round := 0; round < maxValidationRounds && tx.hasDatabaseChanges(); round++ {
		if rowCount := tx.advanceValidation(tx.session.loadCommitted()); rowCount <= vector.BatchSize {
			break
		}
	}
	return tx.serializable.getError()
}

// validateReads fails if a commit up to latest conflicts with the reads of a serializable transaction.
func (tx *Tx) validateReads(latest *databaseSnapshot) error {
	if tx.serializable == nil {
		return nil
	}
	tx.advanceValidation(latest)
	return tx.serializable.getError()
}

// advanceValidation tests the commits up to latest that have not been tested, and returns the number of row images.
func (tx *Tx) advanceValidation(latest *databaseSnapshot) (rowCount int) {
	state := tx.serializable
	v := readValidator{before: state.validated, after: latest}
	if v.before == nil {
		v.before = tx.base
	}
	state.hasFailed = state.hasFailed || v.hasConflict(&state.reads) ||
		state.hasRolledBack && v.hasConflict(&state.checks)
	state.validated = latest
	return v.rowCount
}

// validateChecks must precede a rollback to a savepoint. A check may have seen a row that is newer than the snapshot,
// and that is deleted again before the commit.
func (tx *Tx) validateChecks() {
	if state := tx.serializable; state != nil {
		v := readValidator{before: tx.base, after: tx.session.loadCommitted()}
		state.hasRolledBack, state.hasFailed = true, state.hasFailed || v.hasConflict(&state.checks)
	}
}

func (s *serializableState) getError() error {
	if !s.hasFailed {
		return nil
	}
	return pgerr.New(pgerr.SerializationFailure,
		"could not serialize access due to read/write dependencies among transactions").
		WithDetail("A concurrent transaction changed a row that matches a condition that this one read.").
		WithHint("The transaction might succeed if retried.")
}

// readValidator tests read sets against the difference between two states of a database.
type readValidator struct {
	before, after *databaseSnapshot
	// rowCount counts the row images that have been tested.
	rowCount int
}

func (v *readValidator) hasConflict(r *readSet) bool {
	if v.before == v.after {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, reads := range r.tables {
		if v.hasTableConflict(reads) {
			return true
		}
	}
	return false
}

func (v *readValidator) hasTableConflict(reads *tableReads) bool {
	t := reads.definition
	before, after := v.before.tables.get(t.OID), v.after.tables.get(t.OID)
	switch {
	case before == nil:
		return after != nil && after.VisibleRowCount() > 0
	case after != nil && after.CommitSerial() == before.CommitSerial():
		return false
	case after == nil || reads.isWhole || v.before.catalog.FindTable(t.OID) != t ||
		v.after.catalog.FindTable(t.OID) != t:
		return true
	}
	if before = before.MigrateToShape(after); before == nil {
		return true
	}
	tester := imageTester{tableReads: reads, valueCounts: make([]map[string]int, len(reads.dependencies))}
	for _, side := range []struct {
		version, other *table.Version
		sign           int
	}{{before, after, -1}, {after, before, 1}} {
		snapshot := table.NewSnapshot(side.version, t, table.IndexBuildContext{Context: context.Background()})
		for rows := range side.version.ScanAddedRows(side.other) {
			v.rowCount += len(rows)
			if tester.matchesPredicate(snapshot, rows) || !tester.countValues(snapshot, rows, side.sign) {
				return true
			}
		}
	}
	return tester.hasForbiddenChange()
}

// imageTester tests the row images of one table.
type imageTester struct {
	*tableReads
	// valueCounts has, for each dependency, the change in the number of rows with each value.
	valueCounts []map[string]int
	valueBytes  int
	key         []byte
}

func gatherKeys(snapshot *table.Snapshot, columns []table.ColumnID, rows []int64) []*vector.Vector {
	values := table.NewKeyVectors(len(columns))
	snapshot.GatherKeys(columns, rows, values)
	return values
}

func (t *imageTester) matchesPredicate(snapshot *table.Snapshot, rows []int64) bool {
	var hashed []table.ColumnID
	var hashes []uint64
	for _, p := range t.predicates {
		candidates := rows
		if p.columns != nil {
			if !slices.Equal(hashed, p.columns) {
				hashed, hashes = p.columns, t.hashKeys(hashes[:0], snapshot, p.columns, rows)
			}
			candidates = nil
			for i, hash := range hashes {
				if _, isRead := p.keys[hash]; isRead {
					candidates = append(candidates, rows[i])
				}
			}
		}
		if len(candidates) > 0 && (p.filter == nil || p.filter.MatchesAny(snapshot, candidates)) {
			return true
		}
	}
	return false
}

// hashKeys appends to hashes the hash of the values of columns in each of rows.
func (t *imageTester) hashKeys(
	hashes []uint64, snapshot *table.Snapshot, columns []table.ColumnID, rows []int64,
) []uint64 {
	values := gatherKeys(snapshot, columns, rows)
	for i := range rows {
		t.key, _ = encodeKey(t.key[:0], t.definition, columns, values, i)
		hashes = append(hashes, hashKey(t.key))
	}
	return hashes
}

// countValues adds sign to the count of each value of rows. It returns false if the counts exceed maxDependencyBytes.
func (t *imageTester) countValues(snapshot *table.Snapshot, rows []int64, sign int) bool {
	for d, dependency := range t.dependencies {
		if t.valueCounts[d] == nil {
			t.valueCounts[d] = map[string]int{}
		}
		counts, values := t.valueCounts[d], gatherKeys(snapshot, dependency.columns, rows)
		for i := range rows {
			var hasNull bool
			t.key, hasNull = encodeKey(t.key[:0], t.definition, dependency.columns, values, i)
			if hasNull != (dependency.forbidden == AddedNull) {
				continue // uniqueness and inclusion ignore the values with a NULL
			}
			valueCount := len(counts)
			counts[string(t.key)] += sign
			if t.valueBytes += (len(counts) - valueCount) * (keyEntryBytes +
				len(t.key)); t.valueBytes > maxDependencyBytes {
				return false
			}
		}
	}
	return true
}

func (t *imageTester) hasForbiddenChange() bool {
	for d, counts := range t.valueCounts {
		for _, change := range counts {
			if change != 0 && (change < 0) == (t.dependencies[d].forbidden == RemovedValue) {
				return true
			}
		}
	}
	return false
}

package transaction

import (
	"cmp"
	"sync"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/lock"
	"github.com/coppicedb/coppice/engine/storage/wal"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// SequenceOptions contains the parameters of a sequence.
type SequenceOptions struct {
	Name                string
	Increment, Min, Max int64
	Cycle               bool
}

// Position is the current value of a sequence.
type Position struct {
	Value int64
	// Called is true if nextval has already returned Value.
	Called bool
}

// SequenceState is the row of a sequence's relation.
type SequenceState struct {
	Position
	// LogCount is the number of values after Position that the WAL already covers.
	LogCount int
}

// logAheadCount is the number of values that a WAL record covers beyond those requested, as in PostgreSQL. A crash
// skips them.
const logAheadCount = 32

// sequence advances non-transactionally. Its logged position is never behind a value that it has returned.
type sequence struct {
	// mu is taken after Cluster.commitMu.
	mu       sync.Mutex
	position Position
	logCount int
}

// droppedSequence marks a dropped sequence in txState.sequences.
var droppedSequence = new(sequence)

func (s *sequence) getPosition() Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.position
}

// capturePosition returns the exact position for a commit or a checkpoint to store, and resets logCount.
func (s *sequence) capturePosition() Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logCount = 0
	return s.position
}

// CreateSequence creates or restarts the sequence oid at start. Unlike nextval and setval, it is undone by a rollback.
func (tx *Tx) CreateSequence(oid catalog.OID, start int64) {
	tx.ReplaceSequence(oid, Position{Value: start})
}

// ReplaceSequence replaces the state of the sequence oid. The new state is private to the transaction until it commits.
func (tx *Tx) ReplaceSequence(oid catalog.OID, position Position) {
	tx.sequences = tx.sequences.withValue(oid, &sequence{position: position})
}

// DropSequence removes the sequence oid.
func (tx *Tx) DropSequence(oid catalog.OID) {
	tx.sequences = tx.sequences.withValue(oid, droppedSequence)
}

func (tx *Tx) findSequence(oid catalog.OID) (*sequence, error) {
	s := tx.sequences.get(oid)
	if s == nil {
		s = tx.session.loadCommitted().sequences.get(oid)
	}
	if s == nil || s == droppedSequence {
		return nil, pgerr.New(pgerr.UndefinedTable, "sequence with OID %d does not exist", oid)
	}
	return s, nil
}

// LockSequence prevents the sequence oid from being altered or dropped until the transaction ends. It returns the
// current definition, which may be newer than the statement's, or nil if the sequence has been dropped.
func (tx *Tx) LockSequence(oid catalog.OID) (*catalog.Table, error) {
	if err := tx.lockObject(oid, lock.RowExclusive); err != nil {
		return nil, err
	}
	local, latest := tx.definitions.local.FindTable(oid), tx.session.Catalog()
	if latest == tx.definitions.base || local != tx.definitions.base.FindTable(oid) {
		return local, nil
	}
	return latest.FindTable(oid), nil
}

// openSequence returns a sequence to advance. The commit then waits for the sync of the WAL record that covers the new
// value.
func (tx *Tx) openSequence(oid catalog.OID) (*sequence, error) {
	tx.advancedSequences.Store(true)
	return tx.findSequence(oid)
}

// GenerateValues fills values with the next values of the sequence oid.
// A statement's workers may call it concurrently, as they may SetValue and GetSequenceState.
func (tx *Tx) GenerateValues(oid catalog.OID, series SequenceOptions, values []int64) error {
	s, err := tx.openSequence(oid)
	if err != nil {
		return err
	}
	s.mu.Lock()
	if s.logCount >= len(values) {
		defer s.mu.Unlock()
		s.logCount -= len(values)
		return series.generateValues(&s.position, values)
	}
	s.mu.Unlock()
	var exhausted error
	err = tx.updateSequence(oid, s, func(position Position) (SequenceState, Position) {
		exhausted = series.generateValues(&position, values)
		stored, count := series.computeLogAhead(position)
		return SequenceState{position, count}, stored
	})
	return cmp.Or(err, exhausted)
}

// generateValues advances position once for each element of values, and stores the results there.
func (s SequenceOptions) generateValues(position *Position, values []int64) (err error) {
	for i := range values {
		values[i] = position.Value
		if position.Called {
			if values[i], err = s.computeNext(position.Value); err != nil {
				return err
			}
		}
		*position = Position{values[i], true}
	}
	return nil
}

// computeLogAhead advances position by up to logAheadCount values, without cycling, and returns their count.
func (s SequenceOptions) computeLogAhead(position Position) (ahead Position, count int) {
	s.Cycle = false
	for ; count < logAheadCount; count++ {
		next, err := s.computeNext(position.Value)
		if err != nil {
			break
		}
		position.Value = next
	}
	return position, count
}

// updateSequence replaces the state of s by the result of update, after appending the position stored to the WAL.
// The unsynced record survives a process crash. The next commit syncs it.
func (tx *Tx) updateSequence(
	oid catalog.OID, s *sequence, update func(Position) (next SequenceState, stored Position),
) error {
	session := tx.session
	c := session.cluster
	definition := session.Catalog().FindTable(oid)
	logged := c.wal != nil && (definition == nil || !definition.Temporary)
	if logged {
		if err := c.wal.EnsureWritable(); err != nil {
			return err
		}
		c.commitMu.Lock()
		defer c.commitMu.Unlock()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	next, stored := update(s.position)
	// A sequence that is private to a transaction is logged by its commit.
	if logged && c.head.Load().getDatabase(session.database).sequences.get(oid) == s {
		change := wal.DatabaseChange{
			OID: session.database, Sequences: []wal.SequenceChange{newSequenceChange(oid, stored)},
		}
		lsn, err := c.wal.Append(&wal.Record{
			LastOID: catalog.OID(c.lastOID.Load()), Databases: []wal.DatabaseChange{change},
		})
		if err != nil {
			return err
		}
		if !session.AsyncCommit {
			head := new(*c.head.Load())
			head.flushLSN = lsn
			c.head.Store(head)
		}
	}
	s.position, s.logCount = next.Position, next.LogCount
	return nil
}

func (s SequenceOptions) computeNext(value int64) (int64, error) {
	next := value + s.Increment
	boundName, limit, restart, isExceeded := "maximum", s.Max, s.Min, next > s.Max || next < value
	if s.Increment < 0 {
		boundName, limit, restart, isExceeded = "minimum", s.Min, s.Max, next < s.Min || next > value
	}
	switch {
	case !isExceeded:
		return next, nil
	case s.Cycle:
		return restart, nil
	default:
		return 0, pgerr.New(pgerr.SequenceGeneratorLimitExceeded, `nextval: reached %s value of sequence "%s" (%d)`,
			boundName, s.Name, limit)
	}
}

// SetValue implements setval. The caller has checked value against the bounds of the sequence.
func (tx *Tx) SetValue(oid catalog.OID, value int64, called bool) error {
	s, err := tx.openSequence(oid)
	if err != nil {
		return err
	}
	position := Position{value, called}
	return tx.updateSequence(oid, s, func(Position) (SequenceState, Position) {
		return SequenceState{Position: position}, position
	})
}

// GetSequenceState returns the current state of the sequence oid.
func (tx *Tx) GetSequenceState(oid catalog.OID) (SequenceState, error) {
	s, err := tx.findSequence(oid)
	if err != nil {
		return SequenceState{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return SequenceState{s.position, s.logCount}, nil
}

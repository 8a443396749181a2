package lock

import "github.com/coppicedb/coppice/catalog"

// Mode is one of PostgreSQL's table lock modes.
type Mode uint8

// The lock modes. A read takes AccessShare, a row lock takes RowShare and a write takes RowExclusive.
const (
	AccessShare Mode = iota
	RowShare
	RowExclusive
	ShareUpdateExclusive
	Share
	ShareRowExclusive
	Exclusive
	AccessExclusive
)

// modeConflicts is the conflict matrix: for each mode, a bit mask of the conflicting modes.
var modeConflicts = [...]uint8{
	AccessShare:          0b1000_0000,
	RowShare:             0b1100_0000,
	RowExclusive:         0b1111_0000,
	ShareUpdateExclusive: 0b1111_1000,
	Share:                0b1110_1100,
	ShareRowExclusive:    0b1111_1100,
	Exclusive:            0b1111_1110,
	AccessExclusive:      0b1111_1111,
}

type keySpace uint8

const (
	objectSpace keySpace = iota
	advisorySpace
	advisoryPairSpace
)

type lockKey struct {
	database catalog.OID
	space    keySpace
	id       int64
}

// Lock is a lockable object and a mode.
type Lock struct {
	key  lockKey
	mode Mode
}

// NewObjectLock returns the lock on a table or another catalog object. database is 0 for a role or a database.
func NewObjectLock(database, object catalog.OID, mode Mode) Lock {
	return Lock{lockKey{database, objectSpace, int64(object)}, mode}
}

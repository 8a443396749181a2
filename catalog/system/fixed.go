package system

import (
	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/types"
)

// The OIDs of the collations, all of which use byte order.
const (
	defaultCollation = 100
	cCollation       = 950
	posixCollation   = 951
)

// IsCollatable reports whether t supports a collation.
func IsCollatable(t types.T) bool { return getCollationOID(t) != 0 }

func getCollationOID(t types.T) catalog.OID {
	if t.IsArray() {
		t = t.Element()
	}
	switch {
	case t.Category != types.CategoryString:
		return 0
	case t.Collation().ClearExplicitFlag() == types.CCollation:
		return cCollation
	case t.Collation().ClearExplicitFlag() == types.POSIXCollation:
		return posixCollation
	}
	return defaultCollation
}

type accessMethodRow struct {
	OID    catalog.OID
	AmName string
	AmType byte
}

var accessMethods = []accessMethodRow{
	{2, "heap", 't'}, {403, "btree", 'i'}, {405, "hash", 'i'}, {783, "gist", 'i'}, {2742, "gin", 'i'},
	{4000, "spgist", 'i'}, {3580, "brin", 'i'},
}

// FindAccessMethodOID returns the OID of the access method name, or zero if it is unknown.
func FindAccessMethodOID(name string) catalog.OID {
	for _, method := range accessMethods {
		if method.AmName == name {
			return method.OID
		}
	}
	return 0
}

// The first OIDs of the ranges for built-in objects. These OIDs differ from PostgreSQL's, and are not stable across
// releases.
const (
	firstOperatorClassOID = 6200
	firstCastOID          = 6400
	firstProcedureOID     = 7000
	firstOperatorOID      = 11000
	// firstFreeOID starts the range for system relations that have no fixed OID in PostgreSQL.
	firstFreeOID = 13100
	// firstHashedOID starts the range for system relations whose OID is a hash of their name.
	firstHashedOID = 14000
	// firstUnreferencedOID starts the range for rows that nothing references, whose OIDs only need to be distinct.
	firstUnreferencedOID = 1 << 31
)

type collationRow struct {
	OID, CollNamespace, CollOwner                  catalog.OID
	CollName, CollProvider, CollCollate, CollCtype string
	CollIsDeterministic                            bool
	CollEncoding                                   int
}

var collations = []collationRow{
	{defaultCollation, catalog.SystemSchema, catalog.BootstrapRole, "default", "d", "", "", true, -1},
	{cCollation, catalog.SystemSchema, catalog.BootstrapRole, "C", "c", "C", "C", true, -1},
	{posixCollation, catalog.SystemSchema, catalog.BootstrapRole, "POSIX", "c", "POSIX", "POSIX", true, -1},
}

type tablespaceRow struct {
	OID, SpcOwner catalog.OID
	SpcName       string
}

var tablespaces = []tablespaceRow{
	{1663, catalog.BootstrapRole, "pg_default"}, {1664, catalog.BootstrapRole, "pg_global"},
}

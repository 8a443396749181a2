// Package system implements pg_catalog, information_schema and the schema coppice, and the SQL functions that describe
// catalog objects.
//
// The binder and the engine treat a system relation as an ordinary relation. It is declared with its columns and a row
// producer, and is read column by column. Rows that depend only on the definitions are cached per catalog version.
// Start with [Register], then [Read].
package system

import (
	"hash/crc32"
	"reflect"
	"strings"
	"sync"
	"unicode"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Host is the function.Host of the session that reads a system relation or calls a catalog function. A producer that
// requires more methods uses a type assertion.
type Host interface {
	// NameResolver returns the session's name resolver for the current statement.
	NameResolver() *catalog.NameResolver
	// Deparser prints stored SQL under the session's search path and output settings.
	Deparser() Deparser
	// EstimateTableSize estimates the visible row count and the memory size of a stored table.
	EstimateTableSize(table *catalog.Table) (rows, bytes int64)
	// ReadSequenceState returns the last value of sequence, and whether nextval has returned it.
	ReadSequenceState(sequence *catalog.Table) (SequenceRow, error)
	// CountConnections returns the number of sessions connected to database.
	CountConnections(database catalog.OID) int
}

// Relation declares a system relation.
type Relation struct {
	// OID is referenced by stored views, so it must not change between releases. It equals PostgreSQL's OID where that
	// is fixed. If it is zero, it is derived from a hash of Name.
	OID, Schema catalog.OID
	Name        string
	// Columns lists each column's name and pg_type name, with the suffix ! for NOT NULL: "oid oid!, names _text".
	Columns string
	// SuperuserOnly omits the SELECT grant to PUBLIC.
	SuperuserOnly bool
	ordered       bool
}

// Register declares a relation whose rows are recomputed on every read. It must be called during package
// initialization.
//
// R is a struct whose fields match columns by name, ignoring case and underscores. A column without a field is NULL or,
// if NOT NULL, zero. A field is a types.Value; a Go boolean, number, string or time.Time; a slice of these for an
// array; a pointer to one; or a func(Host) that returns one and is called only if its column is read. Nil is NULL, and
// so are an empty string and a zero time in a nullable column.
func Register[R any](r Relation, rows func(Host) ([]R, error)) {
	declareRelation(r, newUncachedProducer(rows))
}

// producer computes the rows of a relation.
type producer func(Host) (*rowSet, error)

var producers = map[catalog.OID]producer{}

func newUncachedProducer[R any](rows func(Host) ([]R, error)) producer {
	return func(host Host) (*rowSet, error) {
		list, err := rows(host)
		return newRowSet(list), err
	}
}

// newCachedProducer caches the result of rows, which must depend only on the catalogs and the current user. Fields of
// func type are not cached.
func newCachedProducer[R any](rows func(nameFormatter) []R) producer {
	type cacheKey struct {
		rows           *func(nameFormatter) []R
		cluster        uint64
		user, database catalog.OID
		temporary      *catalog.Schema
	}
	return func(host Host) (*rowSet, error) {
		n := newNameFormatter(host)
		key := cacheKey{&rows, n.Cluster.Version(), n.User, n.Database, n.TempSchema()}
		return catalog.Memoize(n.Catalog, key, func() *rowSet { return newRowSet(rows(n)) }), nil
	}
}

func newConstantProducer[R any](list []R) producer {
	return func(Host) (*rowSet, error) { return newRowSet(list), nil }
}

func declareRelation(r Relation, produce producer) {
	table := &catalog.Table{OID: r.OID, Schema: r.Schema, Name: r.Name, Kind: catalog.KindSystem, Ordered: r.ordered}
	if table.OID == 0 {
		table.OID = firstHashedOID +
			catalog.OID(crc32.ChecksumIEEE([]byte(r.Name)))%(catalog.FirstUserOID-firstHashedOID)
	}
	if table.Schema == 0 {
		table.Schema = catalog.SystemSchema
	}
	table.Owner = catalog.BootstrapRole
	table.Grants = catalog.BuildInitialGrants(table.Owner, catalog.TablePrivileges, 0)
	if !r.SuperuserOnly {
		table.Grants = append(table.Grants, catalog.Grant{
			Grantee: catalog.Public, Grantor: table.Owner, Privileges: catalog.Select,
		})
	}
	table.Columns = make([]catalog.Column, 0, strings.Count(r.Columns, ",")+1)
	for entry := range strings.SplitSeq(r.Columns, ",") {
		name, typeName, _ := strings.Cut(strings.TrimSpace(entry), " ")
		typeName, notNull := strings.CutSuffix(typeName, "!")
		t, ok := types.LookupByName(typeName)
		if !ok {
			panic("unknown type in the system column declaration " + r.Name + "." + entry)
		}
		table.Columns = append(table.Columns, catalog.Column{Name: name, Type: t, NotNull: notNull})
	}
	producers[table.OID] = produce
	catalog.RegisterBuiltin(table)
}

// Read returns the columns attrs of a system relation, or of the single row of a sequence. The vectors may be shared,
// and must not be modified.
func Read(host Host, table *catalog.Table, attrs []catalog.Attr) (*vector.Batch, error) {
	var rows *rowSet
	var err error
	if table.Kind == catalog.KindSequence {
		rows, err = readSequenceRow(host, table)
	} else if produce := producers[table.OID]; produce != nil {
		rows, err = produce(host)
	} else {
		err = pgerr.NewInternal("%s is not a system relation", table.Name)
	}
	if err != nil {
		return nil, err
	}
	batch := &vector.Batch{Rows: rows.list.Len(), Columns: make([]*vector.Vector, len(attrs))}
	for i, attr := range attrs {
		batch.Columns[i] = rows.buildColumnVector(host, &table.Columns[attr])
	}
	return batch, nil
}

// SequenceRow is the single row of a sequence relation.
type SequenceRow struct {
	LastValue, LogCnt int64
	IsCalled          bool
}

func readSequenceRow(host Host, sequence *catalog.Table) (*rowSet, error) {
	row, err := host.ReadSequenceState(sequence)
	return newRowSet([]SequenceRow{row}), err
}

// rowSet is a slice of structs, with a cache of the column vectors built from it.
type rowSet struct {
	list    reflect.Value
	columns sync.Map
}

func newRowSet[R any](list []R) *rowSet { return &rowSet{list: reflect.ValueOf(list)} }

func (s *rowSet) buildColumnVector(host Host, column *catalog.Column) *vector.Vector {
	if cached, ok := s.columns.Load(column.Name); ok {
		return cached.(*vector.Vector)
	}
	out := new(vector.Vector)
	field, hasField := findColumnField(s.list.Type().Elem(), column.Name)
	if !hasField {
		out.Fill(column.Type, types.Value{Null: !column.NotNull}, s.list.Len())
		return out
	}
	out.Reset(vector.Encoding(column.Type.Layout), s.list.Len())
	for i := range s.list.Len() {
		out.SetValue(i, convertField(host, s.list.Index(i).FieldByIndex(field.Index), column.Type, !column.NotNull))
	}
	if field.Type.Kind() != reflect.Func {
		s.columns.Store(column.Name, out)
	}
	return out
}

func findColumnField(row reflect.Type, column string) (reflect.StructField, bool) {
	column = strings.ReplaceAll(column, "_", "")
	return row.FieldByNameFunc(func(name string) bool {
		return unicode.IsUpper(rune(name[0])) && strings.EqualFold(name, column)
	})
}

package plan

import "github.com/coppicedb/coppice/catalog"

// IndexDefinition is a declared index with bound expressions, which reference the table's columns by
// [ConvertAttrToColID].
type IndexDefinition struct {
	Index *catalog.Index
	Keys  []Expr
	// Where is set for a partial index.
	Where Expr
	// Reads lists the columns on which Keys and Where depend.
	Reads []catalog.Attr
	// Fingerprint is a hash of Keys and Where, which change if an inlined function is replaced. It is set only in
	// Scan.Indexes.
	Fingerprint uint64
}

// IndexScanKind specifies which rows of its ranges an IndexScan yields, and in what order.
type IndexScanKind uint8

// The kinds of index scan.
const (
	// UnorderedScan yields the union of its ranges in storage order.
	UnorderedScan IndexScanKind = iota
	// OrderedScan yields its only range in index order, and reads only as far as its consumer requests.
	OrderedScan
	// ExtremeScan yields the first row of each range that passes the filter. It is the input of min and max.
	ExtremeScan
)

// IndexScan is a Scan's access path through B-tree indexes. The engine may still read the table sequentially, so the
// nodes above must be correct for all rows that pass the filter, in any order.
type IndexScan struct {
	Kind   IndexScanKind
	Ranges []*IndexRange
	// Conds are the conditions of the scan's Filter from which the ranges derive. Residual has those that a row in a
	// range may still fail.
	Conds, Residual []Expr
	// Order is a prefix of the keys of the Sort above an OrderedScan, which its rows satisfy.
	Order []SortKey
	// RequestedRows is the estimated number of rows that the nodes above request of an OrderedScan, and 1 for an
	// ExtremeScan. ExpectedEntries is the estimated number of entries that contain them.
	RequestedRows, ExpectedEntries float64
	// MaxRowFraction is the fraction of the table's rows above which reading entries is not the cheapest access path.
	MaxRowFraction float64
	// IsStandby is set if the ranges were too wide for the parameter values at planning time.
	IsStandby bool
}

// IndexRange is a subset of the entries of an index.
type IndexRange struct {
	Definition *IndexDefinition
	// UsableIf, if set, references no column. The filter implies the index's predicate only if it is true.
	UsableIf Expr
	// An entry is in the range if it satisfies every condition of one of Alternatives. Each has one equality for each
	// of some leading keys, in key order, and then any number of bounds on the next key.
	Alternatives [][]KeyCondition
	IsBackward   bool
	// SwapsNulls reverses the order of NULL and the other values, in the key after those of the only alternative.
	SwapsNulls bool
}

// KeyTest is the operator of a KeyCondition.
type KeyTest uint8

// The key tests. The first three are equalities.
const (
	// KeyIn: the key equals one of the values.
	KeyIn KeyTest = iota
	// KeyNotDistinct: the key equals the value, or both are NULL.
	KeyNotDistinct
	KeyEqual
	KeyLess
	KeyLessOrEqual
	KeyGreater
	KeyGreaterOrEqual
	// KeyNotNull has no value.
	KeyNotNull
	// KeyHasPrefix: the key starts with the value.
	KeyHasPrefix
	// KeyHasPatternPrefix: the key starts with the characters before the first wildcard of the value, a LIKE pattern.
	KeyHasPatternPrefix
)

// IsEquality reports whether t matches a finite set of values.
func (t KeyTest) IsEquality() bool { return t <= KeyEqual }

// KeyCondition tests the index key with the ordinal Key against values that reference no column.
type KeyCondition struct {
	Key    int
	Test   KeyTest
	Values ValueList
	// Tolerance widens the bound of an inequality on an integer key by that many units.
	Tolerance int64
}

// GetKeyOrder returns the declared order of the key with the ordinal key.
func (d *IndexDefinition) GetKeyOrder(key int) catalog.IndexOrder {
	if len(d.Index.Orders) == 0 {
		return catalog.IndexOrder{}
	}
	return d.Index.Orders[key]
}

// UsesIndexScan reports whether n is expected to read through its IndexScan.
func (n *Scan) UsesIndexScan() bool { return n.IndexScan != nil && !n.IndexScan.IsStandby }

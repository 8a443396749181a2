package plan

import (
	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/function"
)

// leafNode is embedded by the nodes that have no input.
type leafNode struct{}

// Inputs implements Node.
func (leafNode) Inputs() []Node { return nil }

// ScanCol assigns a column id to a table attribute.
type ScanCol struct {
	Col  ColID
	Attr catalog.Attr
}

func mapScanCols(cols []ScanCol, f func(ColID) ColID) []ScanCol {
	return mapSlice(cols, func(c ScanCol) ScanCol { return ScanCol{f(c.Col), c.Attr} })
}

func collectScanCols(cols []ScanCol) ColSet {
	var set ColSet
	for _, c := range cols {
		set.Add(c.Col)
	}
	return set
}

// Scan reads the visible rows of a table that pass Filter.
type Scan struct {
	leafNode
	Table *catalog.Table
	Alias string
	Cols  []ScanCol
	// Indexes are the declared indexes of Table that can be access paths.
	Indexes []*IndexDefinition
	// RowID, if set, is an int8 column with each row's stable id: a non-null key that ascends in storage order.
	RowID ColID
	// Filter short-circuits like the arguments of And.
	Filter []Expr
	// Index, if set, is the index through which the rows are looked up. Filter equates its columns with constants or
	// with a list of constants.
	Index []catalog.Attr
	// Inverted, if set, has the GIN indexes that can find the rows that pass Filter.
	Inverted *InvertedScan
	// IndexScan, if set, takes precedence over the other access paths.
	IndexScan *IndexScan
	// RuntimeFilters are the joins' key sets that this scan may apply.
	RuntimeFilters []RuntimeFilterUse
}

// FindAttr returns the table attribute that col reads, or false if col is not in n.Cols.
func (n *Scan) FindAttr(col ColID) (catalog.Attr, bool) {
	for _, c := range n.Cols {
		if c.Col == col {
			return c.Attr, true
		}
	}
	return 0, false
}

// FindColumn returns the id under which the scan outputs attr, or false if it does not read attr.
func (n *Scan) FindColumn(attr catalog.Attr) (ColID, bool) {
	for _, c := range n.Cols {
		if c.Attr == attr {
			return c.Col, true
		}
	}
	return NoCol, false
}

// WithInputs implements Node.
func (n *Scan) WithInputs([]Node) Node { return n }

// MapExprs implements Node.
func (n *Scan) MapExprs(f func(Expr) Expr) Node {
	m, c := &exprMapper{f: f}, *n
	c.Filter = m.mapExprs(n.Filter)
	return selectIfChanged(m, n, c)
}

// MapCols implements Node.
func (n *Scan) MapCols(f func(ColID) ColID) Node {
	c := *n
	c.Cols, c.RowID = mapScanCols(n.Cols, f), mapOptionalCol(n.RowID, f)
	c.RuntimeFilters = mapRuntimeFilterUses(n.RuntimeFilters, f)
	return &c
}

// DeriveOutputs implements Node.
func (n *Scan) DeriveOutputs([]ColSet) ColSet {
	set := collectScanCols(n.Cols)
	set.Add(n.RowID)
	return set
}

// SystemScan reads a relation whose rows the server computes, such as pg_class.
type SystemScan struct {
	leafNode
	Table *catalog.Table
	Alias string
	Cols  []ScanCol
}

// WithInputs implements Node.
func (n *SystemScan) WithInputs([]Node) Node { return n }

// MapExprs implements Node.
func (n *SystemScan) MapExprs(func(Expr) Expr) Node { return n }

// MapCols implements Node.
func (n *SystemScan) MapCols(f func(ColID) ColID) Node {
	return &SystemScan{Table: n.Table, Alias: n.Alias, Cols: mapScanCols(n.Cols, f)}
}

// DeriveOutputs implements Node.
func (n *SystemScan) DeriveOutputs([]ColSet) ColSet { return collectScanCols(n.Cols) }

// Values yields the listed rows. With none, it is the empty relation.
type Values struct {
	leafNode
	Cols []ColID
	Rows [][]Expr
}

// NewSingleRow returns the input of a SELECT without FROM.
func NewSingleRow() *Values { return &Values{Rows: [][]Expr{nil}} }

// WithInputs implements Node.
func (n *Values) WithInputs([]Node) Node { return n }

// MapExprs implements Node.
func (n *Values) MapExprs(f func(Expr) Expr) Node {
	m := &exprMapper{f: f}
	return selectIfChanged(m, n, Values{Cols: n.Cols, Rows: mapSlice(n.Rows, m.mapExprs)})
}

// MapCols implements Node.
func (n *Values) MapCols(f func(ColID) ColID) Node {
	return &Values{Cols: mapSlice(n.Cols, f), Rows: n.Rows}
}

// DeriveOutputs implements Node.
func (n *Values) DeriveOutputs([]ColSet) ColSet { return NewColSet(n.Cols...) }

// Generate repeats each input row once for each row of its Calls. The calls advance in lockstep, and exhausted ones are
// padded with NULLs. A function in FROM is a Generate over NewSingleRow.
type Generate struct {
	Input Node
	Calls []SetCall
	// Ordinality, if set, numbers the rows of each input row from 1, as int8.
	Ordinality ColID
}

// SetCall is a call of a set-returning function, with a column for each one that it yields.
type SetCall struct {
	Fn   *function.SetReturning
	Args []Expr
	Cols []ColID
}

// Inputs implements Node.
func (n *Generate) Inputs() []Node { return []Node{n.Input} }

// WithInputs implements Node.
func (n *Generate) WithInputs(in []Node) Node { return &Generate{in[0], n.Calls, n.Ordinality} }

// MapExprs implements Node.
func (n *Generate) MapExprs(f func(Expr) Expr) Node {
	m := &exprMapper{f: f}
	calls := mapSlice(n.Calls, func(c SetCall) SetCall { return SetCall{c.Fn, m.mapExprs(c.Args), c.Cols} })
	return selectIfChanged(m, n, Generate{n.Input, calls, n.Ordinality})
}

// MapCols implements Node.
func (n *Generate) MapCols(f func(ColID) ColID) Node {
	calls := mapSlice(n.Calls, func(c SetCall) SetCall { return SetCall{c.Fn, c.Args, mapSlice(c.Cols, f)} })
	return &Generate{n.Input, calls, mapOptionalCol(n.Ordinality, f)}
}

// DeriveOutputs implements Node.
func (n *Generate) DeriveOutputs(in []ColSet) ColSet {
	set := in[0].With(n.Ordinality)
	for _, call := range n.Calls {
		set.Add(call.Cols...)
	}
	return set
}

// Volatility implements VolatileNode.
func (n *Generate) Volatility() function.Volatility {
	v := function.Immutable
	for _, call := range n.Calls {
		v = max(v, call.Fn.Volatility)
	}
	return v
}

// getDeclaredVolatility is Volatility without the calls that have NoEffect.
func (n *Generate) getDeclaredVolatility() function.Volatility {
	v := function.Immutable
	for _, call := range n.Calls {
		if call.Fn.Effect != function.NoEffect {
			v = max(v, call.Fn.Volatility)
		}
	}
	return v
}

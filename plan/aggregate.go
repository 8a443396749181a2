package plan

import (
	"slices"

	"github.com/coppicedb/coppice/sql/function"
)

// Aggregate yields a row for each distinct value of Keys, or exactly one row if there are no Keys. Without Calls it is
// DISTINCT. Keys and Carried keep their ids; no other input column is output.
type Aggregate struct {
	Input Node
	Keys  []ColID
	// Carried columns are functionally dependent on Keys, so they are neither hashed nor compared.
	Carried []ColID
	Calls   []AggregateCall
}

// AggregateCall defines a column by an aggregate. count(*) is the count that has no Args.
type AggregateCall struct {
	Col  ColID
	Fn   *function.Aggregate
	Args []Expr
	// Filter, if set, is the FILTER clause. Args are evaluated only for the rows that pass it.
	Filter   Expr
	Distinct bool
	Order    []SortKey
}

// IsExtreme reports whether call is min or max of an immutable expression over all rows of its group.
func (call AggregateCall) IsExtreme() bool {
	return (call.Fn.Name == "min" || call.Fn.Name == "max") && call.Fn.IgnoresDuplicates && call.Filter == nil &&
		GetVolatility(call.Args[0]) == function.Immutable
}

// Inputs implements Node.
func (n *Aggregate) Inputs() []Node { return []Node{n.Input} }

// WithInputs implements Node.
func (n *Aggregate) WithInputs(in []Node) Node { return &Aggregate{in[0], n.Keys, n.Carried, n.Calls} }

// MapExprs implements Node.
func (n *Aggregate) MapExprs(f func(Expr) Expr) Node {
	m := &exprMapper{f: f}
	var calls []AggregateCall
	for i := range n.Calls {
		args, filter := m.mapExprs(n.Calls[i].Args), m.mapExpr(n.Calls[i].Filter)
		if !m.changed {
			continue
		}
		if calls == nil {
			calls = slices.Clone(n.Calls)
		}
		calls[i].Args, calls[i].Filter = args, filter
	}
	return selectIfChanged(m, n, Aggregate{n.Input, n.Keys, n.Carried, calls})
}

// MapCols implements Node.
func (n *Aggregate) MapCols(f func(ColID) ColID) Node {
	calls := mapSlice(n.Calls, func(c AggregateCall) AggregateCall {
		c.Col, c.Order = f(c.Col), mapSortKeys(c.Order, f)
		return c
	})
	return &Aggregate{n.Input, mapSlice(n.Keys, f), mapSlice(n.Carried, f), calls}
}

// DeriveOutputs implements Node.
func (n *Aggregate) DeriveOutputs([]ColSet) ColSet {
	set := NewColSet(n.Keys...)
	set.Add(n.Carried...)
	for _, call := range n.Calls {
		set.Add(call.Col)
	}
	return set
}

// Window adds columns computed over the partitions of its input, each in Order.
type Window struct {
	Input     Node
	Partition []ColID
	Order     []SortKey
	Calls     []WindowCall
}

// WindowCall defines a column by a window function or an aggregate. One of Fn and Aggregate is set.
type WindowCall struct {
	Col       ColID
	Fn        *function.Window
	Aggregate *function.Aggregate
	Args      []Expr
	Filter    Expr
	Frame     Frame
}

// Frame is a window frame: the rows of the partition that a call reads for the current row. The zero Frame is the whole
// partition.
type Frame struct {
	Unit       FrameUnit
	Start, End FrameBound
	Exclude    FrameExclusion
}

// FrameUnit is the unit of a frame's offsets.
type FrameUnit uint8

// The frame units.
const (
	RangeFrame FrameUnit = iota
	RowsFrame
	GroupsFrame
)

// BoundKind is the kind of a FrameBound.
type BoundKind uint8

// The kinds of bound.
const (
	Unbounded BoundKind = iota
	CurrentRow
	Preceding
	Following
)

// FrameBound is one end of a frame.
type FrameBound struct {
	Kind BoundKind
	// Offset is set for Preceding and Following, and reads no column of the input. It is int8, but for RANGE it has the
	// type that is added to the sort key.
	Offset Expr
}

// FrameExclusion removes rows around the current one from a frame.
type FrameExclusion uint8

// The exclusions.
const (
	ExcludeNothing FrameExclusion = iota
	ExcludeCurrentRow
	ExcludeGroup
	ExcludeTies
)

// Inputs implements Node.
func (n *Window) Inputs() []Node { return []Node{n.Input} }

// WithInputs implements Node.
func (n *Window) WithInputs(in []Node) Node { return &Window{in[0], n.Partition, n.Order, n.Calls} }

// MapExprs implements Node.
func (n *Window) MapExprs(f func(Expr) Expr) Node {
	m := &exprMapper{f: f}
	calls := mapSlice(n.Calls, func(c WindowCall) WindowCall {
		c.Args, c.Filter = m.mapExprs(c.Args), m.mapExpr(c.Filter)
		c.Frame.Start.Offset, c.Frame.End.Offset = m.mapExpr(c.Frame.Start.Offset), m.mapExpr(c.Frame.End.Offset)
		return c
	})
	return selectIfChanged(m, n, Window{n.Input, n.Partition, n.Order, calls})
}

// MapCols implements Node.
func (n *Window) MapCols(f func(ColID) ColID) Node {
	calls := mapSlice(n.Calls, func(c WindowCall) WindowCall { c.Col = f(c.Col); return c })
	return &Window{n.Input, mapSlice(n.Partition, f), mapSortKeys(n.Order, f), calls}
}

// DeriveOutputs implements Node.
func (n *Window) DeriveOutputs(in []ColSet) ColSet {
	set := in[0].Clone()
	for _, call := range n.Calls {
		set.Add(call.Col)
	}
	return set
}

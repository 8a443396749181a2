package plan

import "github.com/coppicedb/coppice/sql/function"

// Branch is an input of a Union or a Recursive. Cols[i] is the input's column for output column i.
type Branch struct {
	Input Node
	Cols  []ColID
}

func (b Branch) mapCols(f func(ColID) ColID) Branch { return Branch{b.Input, mapSlice(b.Cols, f)} }

// Union is UNION ALL. The other set operations are built from it, Aggregate, Window and Join.
type Union struct {
	Branches []Branch
	Cols     []ColID
}

// Inputs implements Node.
func (n *Union) Inputs() []Node {
	inputs := make([]Node, len(n.Branches))
	for i, branch := range n.Branches {
		inputs[i] = branch.Input
	}
	return inputs
}

// WithInputs implements Node.
func (n *Union) WithInputs(in []Node) Node {
	branches := make([]Branch, len(in))
	for i, input := range in {
		branches[i] = Branch{input, n.Branches[i].Cols}
	}
	return &Union{branches, n.Cols}
}

// MapExprs implements Node.
func (n *Union) MapExprs(func(Expr) Expr) Node { return n }

// MapCols implements Node.
func (n *Union) MapCols(f func(ColID) ColID) Node {
	return &Union{mapSlice(n.Branches, func(b Branch) Branch { return b.mapCols(f) }), mapSlice(n.Cols, f)}
}

// DeriveOutputs implements Node.
func (n *Union) DeriveOutputs([]ColSet) ColSet { return NewColSet(n.Cols...) }

// SharedID identifies a result that is materialized once for several readers. It is allocated as a column id, so that
// copying a plan renames it along with the columns.
type SharedID = ColID

// With runs Def at most once, for the SharedScans in Body. A Def with side effects runs even if it has no reader.
type With struct {
	ID   SharedID
	Name string
	Def  Node
	Body Node
}

// Inputs implements Node.
func (n *With) Inputs() []Node { return []Node{n.Def, n.Body} }

// WithInputs implements Node.
func (n *With) WithInputs(in []Node) Node { return &With{n.ID, n.Name, in[0], in[1]} }

// MapExprs implements Node.
func (n *With) MapExprs(func(Expr) Expr) Node { return n }

// MapCols implements Node.
func (n *With) MapCols(f func(ColID) ColID) Node { return &With{f(n.ID), n.Name, n.Def, n.Body} }

// DeriveOutputs implements Node.
func (*With) DeriveOutputs(in []ColSet) ColSet { return in[1] }

// SharedScan reads the Def of an enclosing With, or the previous iteration of an enclosing Recursive.
type SharedScan struct {
	leafNode
	ID   SharedID
	Name string
	// Cols[i] is this reader's id for the source column From[i].
	Cols, From []ColID
	// SourceVolatility is Effectful if reading the rows can trigger the side effects of the With, and must be deferred
	// until they are requested.
	SourceVolatility function.Volatility
}

// Volatility implements VolatileNode.
func (n *SharedScan) Volatility() function.Volatility { return n.SourceVolatility }

// WithInputs implements Node.
func (n *SharedScan) WithInputs([]Node) Node { return n }

// MapExprs implements Node.
func (n *SharedScan) MapExprs(func(Expr) Expr) Node { return n }

// MapCols implements Node.
func (n *SharedScan) MapCols(f func(ColID) ColID) Node {
	return &SharedScan{
		ID: f(n.ID), Name: n.Name, Cols: mapSlice(n.Cols, f), From: mapSlice(n.From, f),
		SourceVolatility: n.SourceVolatility,
	}
}

// DeriveOutputs implements Node.
func (n *SharedScan) DeriveOutputs([]ColSet) ColSet { return NewColSet(n.Cols...) }

// Recursive yields Base, then runs Step on the rows of the previous iteration until it yields none. Step reads those
// rows through a SharedScan of Cols.
type Recursive struct {
	ID         SharedID
	Base, Step Branch
	Cols       []ColID
	// Distinct discards duplicates of rows that were already output.
	Distinct bool
}

// Inputs implements Node.
func (n *Recursive) Inputs() []Node { return []Node{n.Base.Input, n.Step.Input} }

// WithInputs implements Node.
func (n *Recursive) WithInputs(in []Node) Node {
	c := *n
	c.Base.Input, c.Step.Input = in[0], in[1]
	return &c
}

// MapExprs implements Node.
func (n *Recursive) MapExprs(func(Expr) Expr) Node { return n }

// MapCols implements Node.
func (n *Recursive) MapCols(f func(ColID) ColID) Node {
	return &Recursive{f(n.ID), n.Base.mapCols(f), n.Step.mapCols(f), mapSlice(n.Cols, f), n.Distinct}
}

// DeriveOutputs implements Node.
func (n *Recursive) DeriveOutputs([]ColSet) ColSet { return NewColSet(n.Cols...) }

package plan

// The nodes in this file pass annotations from the binder to the rewrite rules. The planner removes all of them.

// SecurityBarrier yields its input, a view whose filtered-out rows the reader is not authorised to see. No condition
// that can fail is pushed below it, since an error message could leak such a row.
type SecurityBarrier struct{ Input Node }

// Inputs implements Node.
func (n *SecurityBarrier) Inputs() []Node { return []Node{n.Input} }

// WithInputs implements Node.
func (n *SecurityBarrier) WithInputs(in []Node) Node { return &SecurityBarrier{in[0]} }

// MapExprs implements Node.
func (n *SecurityBarrier) MapExprs(func(Expr) Expr) Node { return n }

// MapCols implements Node.
func (n *SecurityBarrier) MapCols(func(ColID) ColID) Node { return new(*n) }

// DeriveOutputs implements Node.
func (*SecurityBarrier) DeriveOutputs(in []ColSet) ColSet { return in[0] }

// CheckedScan yields its input, a Scan of a table whose validated CHECK constraints are Conds. None of them is false
// for any row.
type CheckedScan struct {
	Input Node
	Conds []Expr
}

// Inputs implements Node.
func (n *CheckedScan) Inputs() []Node { return []Node{n.Input} }

// WithInputs implements Node.
func (n *CheckedScan) WithInputs(in []Node) Node { return &CheckedScan{in[0], n.Conds} }

// MapExprs implements Node.
func (n *CheckedScan) MapExprs(f func(Expr) Expr) Node {
	m := &exprMapper{f: f}
	return selectIfChanged(m, n, CheckedScan{n.Input, m.mapExprs(n.Conds)})
}

// MapCols implements Node.
func (n *CheckedScan) MapCols(func(ColID) ColID) Node { return new(*n) }

// DeriveOutputs implements Node.
func (*CheckedScan) DeriveOutputs(in []ColSet) ColSet { return in[0] }

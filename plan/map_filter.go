package plan

// Def defines a column by an expression.
type Def struct {
	Col  ColID
	Expr Expr
}

// Map appends computed columns to those of its input. A Def may read the preceding Defs. There is no projection node:
// the engine materializes only the columns that the nodes above read.
type Map struct {
	Input Node
	Defs  []Def
	// RuntimeFilters apply to Defs that are literals. If a literal is not among its filter's values, the input may be
	// skipped.
	RuntimeFilters []RuntimeFilterUse
}

// Inputs implements Node.
func (n *Map) Inputs() []Node { return []Node{n.Input} }

// WithInputs implements Node.
func (n *Map) WithInputs(in []Node) Node { return &Map{in[0], n.Defs, n.RuntimeFilters} }

// MapExprs implements Node.
func (n *Map) MapExprs(f func(Expr) Expr) Node {
	m := &exprMapper{f: f}
	return selectIfChanged(m, n, Map{
		n.Input, mapList(n.Defs, func(d Def) Def { return Def{d.Col, m.mapExpr(d.Expr)} }), n.RuntimeFilters,
	})
}

// MapCols implements Node.
func (n *Map) MapCols(f func(ColID) ColID) Node {
	return &Map{
		n.Input, mapSlice(n.Defs, func(d Def) Def { return Def{f(d.Col), d.Expr} }),
		mapRuntimeFilterUses(n.RuntimeFilters, f),
	}
}

// DeriveOutputs implements Node.
func (n *Map) DeriveOutputs(in []ColSet) ColSet {
	set := in[0].Clone()
	for _, def := range n.Defs {
		set.Add(def.Col)
	}
	return set
}

// Filter keeps the rows for which every condition is true. The conditions short-circuit like the arguments of And. One
// that references no column is a one-time filter: unless it is true, the input does not run.
type Filter struct {
	Input Node
	Conds []Expr
}

// Inputs implements Node.
func (n *Filter) Inputs() []Node { return []Node{n.Input} }

// WithInputs implements Node.
func (n *Filter) WithInputs(in []Node) Node { return &Filter{in[0], n.Conds} }

// MapExprs implements Node.
func (n *Filter) MapExprs(f func(Expr) Expr) Node {
	m := &exprMapper{f: f}
	return selectIfChanged(m, n, Filter{n.Input, m.mapExprs(n.Conds)})
}

// MapCols implements Node.
func (n *Filter) MapCols(func(ColID) ColID) Node { return new(*n) }

// DeriveOutputs implements Node.
func (*Filter) DeriveOutputs(in []ColSet) ColSet { return in[0] }

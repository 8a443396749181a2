package plan

// SortKey orders rows by a column.
type SortKey struct {
	Col                    ColID
	Descending, NullsFirst bool
}

func mapSortKeys(keys []SortKey, f func(ColID) ColID) []SortKey {
	return mapSlice(keys, func(k SortKey) SortKey { k.Col = f(k.Col); return k })
}

// Sort orders its input. Directly below a Limit it is a top-N sort, and retains only the rows that the limit returns.
type Sort struct {
	Input Node
	Keys  []SortKey
}

// Inputs implements Node.
func (n *Sort) Inputs() []Node { return []Node{n.Input} }

// WithInputs implements Node.
func (n *Sort) WithInputs(in []Node) Node { return &Sort{in[0], n.Keys} }

// MapExprs implements Node.
func (n *Sort) MapExprs(func(Expr) Expr) Node { return n }

// MapCols implements Node.
func (n *Sort) MapCols(f func(ColID) ColID) Node { return &Sort{n.Input, mapSortKeys(n.Keys, f)} }

// DeriveOutputs implements Node.
func (*Sort) DeriveOutputs(in []ColSet) ColSet { return in[0] }

// Limit skips Offset rows and keeps Count. Both are int8 and read no column of the input; nil and NULL mean none.
type Limit struct {
	Input         Node
	Count, Offset Expr
	// Ties, if set, also keeps the rows that equal the last one on these keys, by which the input is sorted.
	Ties []SortKey
}

// Inputs implements Node.
func (n *Limit) Inputs() []Node { return []Node{n.Input} }

// WithInputs implements Node.
func (n *Limit) WithInputs(in []Node) Node { return &Limit{in[0], n.Count, n.Offset, n.Ties} }

// MapExprs implements Node.
func (n *Limit) MapExprs(f func(Expr) Expr) Node {
	m := &exprMapper{f: f}
	return selectIfChanged(m, n, Limit{n.Input, m.mapExpr(n.Count), m.mapExpr(n.Offset), n.Ties})
}

// MapCols implements Node.
func (n *Limit) MapCols(f func(ColID) ColID) Node {
	return &Limit{n.Input, n.Count, n.Offset, mapSortKeys(n.Ties, f)}
}

// DeriveOutputs implements Node.
func (*Limit) DeriveOutputs(in []ColSet) ColSet { return in[0] }

package plan

// Fence yields its input, the joins into which a rule has expanded one operator. Join ordering plans
// that input separately, as a single leaf of the enclosing join graph, and removes the Fence.
type Fence struct {
	Input Node
	// OriginalInput is the input of the expanded operator. It supplies column statistics, and does not run.
	OriginalInput Node
}

// Inputs implements Node.
func (n *Fence) Inputs() []Node { return []Node{n.Input} }

// WithInputs implements Node.
func (n *Fence) WithInputs(in []Node) Node { return &Fence{in[0], n.OriginalInput} }

// MapExprs implements Node.
func (n *Fence) MapExprs(func(Expr) Expr) Node { return n }

// MapCols implements Node.
func (n *Fence) MapCols(func(ColID) ColID) Node { return new(*n) }

// DeriveOutputs implements Node.
func (*Fence) DeriveOutputs(in []ColSet) ColSet { return in[0] }

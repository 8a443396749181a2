package views

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
)

// BoundView is a view's bound query, with private column IDs. Each view that it references is a [Ref], so its size is
// proportional to its text regardless of the nesting depth. It is immutable, and shared between sessions.
type BoundView struct {
	// View is the view's catalog definition.
	View       *catalog.Table
	root       plan.Node
	columns    *plan.Columns
	volatility plan.Volatilities
	// removableJoins maps each left join that a declared key proves to-one to the columns of its right input.
	removableJoins map[*plan.Join][]plan.ColID
	// toOneJoins marks the left and inner joins that duplicate no left row.
	toOneJoins map[*plan.Join]bool
}

// NewBoundView analyzes root, a view's plan, for expansion.
func NewBoundView(root plan.Node, columns *plan.Columns) *BoundView {
	t := &BoundView{
		root: root, columns: columns, volatility: plan.FindTreeVolatilities(root),
		removableJoins: map[*plan.Join][]plan.ColID{}, toOneJoins: map[*plan.Join]bool{},
	}
	plan.RewriteBottomUp(root, func(n plan.Node) plan.Node {
		if j, ok := n.(*plan.Join); ok && (j.Kind == plan.Left || j.Kind == plan.Inner) && !j.Lateral {
			rightCols := plan.DeriveOutputs(j.Right)
			t.toOneJoins[j] = t.isToOneJoin(j, rightCols)
			if t.toOneJoins[j] && j.Kind == plan.Left && !plan.GetTreeVolatility(j.Right).IsVolatile() {
				t.removableJoins[j] = rightCols.ToSlice()
			}
		}
		return n
	})
	return t
}

// Ref is a placeholder for a view in a plan that is being bound. [Expand] replaces it.
type Ref struct {
	boundView *BoundView
	// cols[i] is the referencing query's ID for the bound view's column viewCols[i].
	cols, viewCols []plan.ColID
}

// NewRef returns a reference to the view that has no columns yet.
func (t *BoundView) NewRef() *Ref { return &Ref{boundView: t} }

// ImportColumn returns the ID in reader for col, a column of the bound view's root. It allocates the ID on first use.
func (r *Ref) ImportColumn(col plan.ColID, reader *plan.Columns) plan.ColID {
	if i := slices.Index(r.viewCols, col); i >= 0 {
		return r.cols[i]
	}
	id := reader.Add(r.boundView.columns.GetName(col), r.boundView.columns.GetType(col))
	r.cols, r.viewCols = append(r.cols, id), append(r.viewCols, col)
	return id
}

// Inputs implements plan.Node.
func (*Ref) Inputs() []plan.Node { return nil }

// WithInputs implements plan.Node.
func (r *Ref) WithInputs([]plan.Node) plan.Node { return r }

// MapExprs implements plan.Node.
func (r *Ref) MapExprs(func(plan.Expr) plan.Expr) plan.Node { return r }

// MapCols implements plan.Node.
func (r *Ref) MapCols(f func(plan.ColID) plan.ColID) plan.Node {
	cols := make([]plan.ColID, len(r.cols))
	for i, col := range r.cols {
		cols[i] = f(col)
	}
	return &Ref{r.boundView, cols, r.viewCols}
}

// DeriveOutputs implements plan.Node.
func (r *Ref) DeriveOutputs([]plan.ColSet) plan.ColSet { return plan.NewColSet(r.cols...) }

// Volatility implements plan.VolatileNode.
func (r *Ref) Volatility() function.Volatility { return r.boundView.volatility.All() }

// Volatilities implements plan.Placeholder.
func (r *Ref) Volatilities() plan.Volatilities { return r.boundView.volatility }

// isToOneJoin reports whether the condition of j equates a declared key of its right input, whose columns are
// rightCols.
func (t *BoundView) isToOneJoin(j *plan.Join, rightCols plan.ColSet) bool {
	var equatedCols plan.ColSet
	for _, cond := range j.On {
		if plan.GetVolatility(cond).IsVolatile() {
			return false
		}
		c, ok := cond.(*plan.Compare)
		if !ok || c.Op != function.Eq {
			continue
		}
		for _, sides := range [][2]plan.Expr{{c.Left, c.Right}, {c.Right, c.Left}} {
			if col, ok := t.matchColumn(sides[0]); ok && rightCols.Has(col) &&
				!plan.CollectCols(sides[1]).Overlaps(rightCols) {
				equatedCols.Add(col)
			}
		}
	}
	return t.isUniqueOn(j.Right, equatedCols)
}

// matchColumn returns the column ID of e if e is a column reference whose type has the same equality semantics as the
// column.
func (t *BoundView) matchColumn(e plan.Expr) (plan.ColID, bool) {
	col, ok := e.(*plan.Col)
	if !ok || !plan.HasSameEquality(col.T, t.columns.GetType(col.ID)) {
		return plan.NoCol, false
	}
	return col.ID, true
}

// isUniqueOn reports whether declared keys prove that no two rows of n are equal on cols, ignoring NULLs. It handles
// only the operators typical of stacked views, and leaves other proofs to the planner.
func (t *BoundView) isUniqueOn(n plan.Node, cols plan.ColSet) bool {
	switch n := n.(type) {
	case *plan.Scan:
		return slices.ContainsFunc(n.Table.ListUniqueKeys(), func(key []catalog.Attr) bool {
			return CoversKey(n, key, cols)
		})
	case *Ref:
		var inner plan.ColSet
		for i, col := range n.cols {
			if cols.Has(col) {
				inner.Add(n.viewCols[i])
			}
		}
		return n.boundView.isUniqueOn(n.boundView.root, inner)
	case *plan.Filter:
		return t.isUniqueOn(n.Input, cols)
	case *plan.Map:
		cols = cols.Clone()
		for _, def := range slices.Backward(n.Defs) {
			if source, ok := t.matchColumn(def.Expr); ok && cols.Has(def.Col) {
				cols.Add(source)
			}
		}
		return t.isUniqueOn(n.Input, cols)
	case *plan.Aggregate:
		return plan.NewColSet(n.Keys...).IsSubsetOf(cols)
	case *plan.Join:
		return t.toOneJoins[n] && t.isUniqueOn(n.Left, cols)
	}
	return false
}

// CoversKey reports whether cols includes the output column of scan for each attribute of key.
func CoversKey(scan *plan.Scan, key []catalog.Attr, cols plan.ColSet) bool {
	for _, attr := range key {
		if !slices.ContainsFunc(scan.Cols, func(c plan.ScanCol) bool { return c.Attr == attr && cols.Has(c.Col) }) {
			return false
		}
	}
	return true
}

// UnexpandedQuery returns the view's plan, in which each referenced view is a [Ref].
func (t *BoundView) UnexpandedQuery() *plan.Query {
	return &plan.Query{Root: t.root, Columns: t.columns}
}

// View returns the referenced view.
func (r *Ref) View() *catalog.Table { return r.boundView.View }

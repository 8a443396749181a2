package plan

import (
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// Expr is a typed scalar expression. The binder has made every conversion explicit.
type Expr interface{ Type() types.T }

// Col is a column reference. T may differ from the column's declared type by a binary-compatible cast.
type Col struct {
	ID ColID
	T  types.T
}

// Const is a literal.
type Const struct {
	Value types.Value
	T     types.T
}

// Param reads a parameter; $1 has Index 0.
type Param struct {
	Index int
	T     types.T
	// Outer, if set instead of Index, identifies an argument of an enclosing SubPlan. Its value changes with each outer
	// row.
	Outer ColID
	// Assumptions is set if the plan cache has substituted the parameter for a literal.
	Assumptions *LiteralAssumptions
}

// Call applies a function, an operator or a cast.
type Call struct {
	Fn   *function.Scalar
	Args []Expr
	T    types.T
}

// Relabel is a binary-compatible cast: it changes the type of Arg and not its value. Build one with RelabelType.
type Relabel struct {
	Arg Expr
	T   types.T
}

// Compare compares two values of one type, in that type's order.
type Compare struct {
	Op          function.Comparison
	Left, Right Expr
}

// And is SQL's three-valued conjunction. It short-circuits: an argument that can fail is evaluated only for the rows
// for which no earlier argument is FALSE.
type And struct{ Args []Expr }

// Or is the three-valued disjunction. It short-circuits like And.
type Or struct{ Args []Expr }

// Not is the negation.
type Not struct{ Arg Expr }

// IsNull tests the value itself, not the fields of a record.
type IsNull struct{ Arg Expr }

// Case evaluates only the result of the selected arm. Else is never nil.
type Case struct {
	Whens []When
	Else  Expr
	T     types.T
}

// When is one arm of a Case.
type When struct{ Cond, Then Expr }

// Coalesce yields its first non-NULL argument, and evaluates no later one.
type Coalesce struct {
	Args []Expr
	T    types.T
}

// In is Arg = List[0] OR Arg = List[1] and so on, for a list of Arg's type that reads no column.
type In struct {
	Arg  Expr
	List []Expr
}

// Let evaluates Value once, binds it to column Col, and evaluates Body.
type Let struct {
	Col         ColID
	Value, Body Expr
}

// AnyElement is the OR of Test over the elements of Array, each bound to column Col. It is NULL for a NULL array. ALL
// is expressed as NOT ANY (NOT Test).
type AnyElement struct {
	Col         ColID
	Array, Test Expr
}

// SubqueryKind specifies how a subquery's rows are reduced to one value.
type SubqueryKind uint8

// The kinds of subquery.
const (
	// ScalarSubquery yields Result for the only row, or NULL for none.
	ScalarSubquery SubqueryKind = iota
	// ExistsSubquery has no Result.
	ExistsSubquery
	// AnySubquery is the OR of Result over the rows. Result may read columns of the enclosing query.
	AnySubquery
	// RowsSubquery is the right side of an Apply. It has no Result.
	RowsSubquery
)

// Subquery nests a plan, which may read columns of the enclosing queries. The engine accepts only uncorrelated scalar
// and EXISTS subqueries, and runs each once; the planner rewrites any other into a join or a SubPlan.
type Subquery struct {
	Kind   SubqueryKind
	Root   Node
	Result Expr
	memo   *subqueryMemo
}

// Type implements Expr.
func (e *Col) Type() types.T { return e.T }

// Type implements Expr.
func (e *Const) Type() types.T { return e.T }

// Type implements Expr.
func (e *Param) Type() types.T { return e.T }

// Type implements Expr.
func (e *Call) Type() types.T { return e.T }

// Type implements Expr.
func (e *Relabel) Type() types.T { return e.T }

// Type implements Expr.
func (e *Case) Type() types.T { return e.T }

// Type implements Expr.
func (e *Coalesce) Type() types.T { return e.T }

// Type implements Expr.
func (e *Let) Type() types.T { return e.Body.Type() }

// Type implements Expr.
func (*Compare) Type() types.T { return types.Bool }

// Type implements Expr.
func (*And) Type() types.T { return types.Bool }

// Type implements Expr.
func (*Or) Type() types.T { return types.Bool }

// Type implements Expr.
func (*Not) Type() types.T { return types.Bool }

// Type implements Expr.
func (*IsNull) Type() types.T { return types.Bool }

// Type implements Expr.
func (*In) Type() types.T { return types.Bool }

// Type implements Expr.
func (*AnyElement) Type() types.T { return types.Bool }

// Type implements Expr.
func (e *Subquery) Type() types.T {
	if e.Kind == ScalarSubquery {
		return e.Result.Type()
	}
	return types.Bool
}

// NewBool returns a boolean literal.
func NewBool(b bool) *Const { return &Const{Value: types.NewBoolValue(b), T: types.Bool} }

// NewNull returns a NULL of type t.
func NewNull(t types.T) *Const { return &Const{Value: types.Null, T: t} }

// RelabelType returns e with type t, which must be binary-compatible with e's type. Columns and constants are not
// wrapped in a Relabel, so rules still match them after a cast from varchar to text or int4 to int8.
func RelabelType(e Expr, t types.T) Expr {
	if e.Type() == t {
		return e
	}
	switch e := e.(type) {
	case *Col:
		return &Col{ID: e.ID, T: t}
	case *Const:
		return &Const{Value: e.Value, T: t}
	case *Param:
		return &Param{Index: e.Index, T: t, Outer: e.Outer, Assumptions: e.Assumptions}
	case *Relabel:
		return RelabelType(e.Arg, t)
	}
	return &Relabel{Arg: e, T: t}
}

// SplitConjuncts flattens the nested ANDs of e into a list. TRUE and nil have no conjuncts.
func SplitConjuncts(e Expr) []Expr {
	switch e := e.(type) {
	case nil:
		return nil
	case *Const:
		if e.Value == types.NewBoolValue(true) {
			return nil
		}
	case *And:
		var conjuncts []Expr
		for _, arg := range e.Args {
			conjuncts = append(conjuncts, SplitConjuncts(arg)...)
		}
		return conjuncts
	}
	return []Expr{e}
}

// CombineConjuncts returns the AND of conjuncts, or TRUE if there are none.
func CombineConjuncts(conjuncts []Expr) Expr {
	switch len(conjuncts) {
	case 0:
		return NewBool(true)
	case 1:
		return conjuncts[0]
	}
	return &And{Args: conjuncts}
}

package plan

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// JoinKind specifies which rows a join yields.
type JoinKind uint8

// The kinds of join.
const (
	Inner JoinKind = iota
	Left
	Full
	// Semi and Anti keep the left rows that have a match, or that have none.
	Semi
	Anti
	// Single is Left, but a second match is an error.
	Single
	// Mark keeps every left row once, and adds the OR of Test over its matches.
	Mark

	// The mirrored kinds. The binder represents RIGHT JOIN as Left with the inputs swapped; only join ordering produces
	// these, when the preserved side is the build side.

	Right
	RightSemi
	RightAnti

	// AsOf is Left, but a left row has only the matches that Limit selects. Only decorrelation produces it.
	AsOf
)

var joinKindNames = [...]string{
	"Inner", "Left", "Full", "Semi", "Anti", "Single", "Mark", "Right", "Right Semi", "Right Anti", "As-Of",
}

func (k JoinKind) String() string { return joinKindNames[k] }

// YieldsLeft reports whether the join outputs the left input's columns.
func (k JoinKind) YieldsLeft() bool { return k != RightSemi && k != RightAnti }

// YieldsRight reports whether the join outputs the right input's columns.
func (k JoinKind) YieldsRight() bool { return k != Semi && k != Anti && k != Mark }

// PadsLeft reports whether an unmatched right row is output with NULL in the left columns.
func (k JoinKind) PadsLeft() bool { return k == Right || k == Full }

// PadsRight reports whether an unmatched left row is output with NULL in the right columns.
func (k JoinKind) PadsRight() bool { return k == Left || k == Full || k == Single || k == AsOf }

// Multiplicity is a declared number of matches.
type Multiplicity uint8

// The multiplicities. Many is the default for a join without a declaration.
const (
	Many Multiplicity = iota
	AtMostOne
	ExactlyOne
)

// Declaration is the cardinality that the model declares for a join. The planner verifies it before relying on it.
type Declaration struct {
	// Name is the association's name or the right input's alias, for notes.
	Name string
	// Relation is the right input's first table or view, for notes. It is set when views are expanded.
	Relation string
	// Left is the number of left rows that match a right row, and Right the reverse.
	Left, Right Multiplicity
}

// Join combines two inputs. Unless Index is set it is a hash join: Right is the build side and Left the probe side.
type Join struct {
	Kind        JoinKind
	Left, Right Node
	// On short-circuits like the arguments of And.
	On []Expr
	// Lateral is set if Right may read Left's columns. The planner removes every lateral join.
	Lateral  bool
	Declared Declaration
	// IsSetOperation is set on the Semi or Anti join that implements an INTERSECT or EXCEPT. Each condition in On then
	// equates a left column with a right column.
	IsSetOperation bool
	// Mark and Test are used only by a Mark join. A nil Test is true.
	Mark ColID
	Test Expr
	// Limit is used only by an AsOf join.
	Limit *MatchLimit

	// IsDisjunctive lets the join search separately for each arm of the result of [FindDisjunction]. If it is also a
	// lookup join, ArmIndexes has the index for each arm, and Index is the first of them.
	IsDisjunctive bool
	ArmIndexes    [][]catalog.Attr
	// Index makes this a lookup join: Right is a Scan, whose rows are found through the join index on these columns. It
	// is valid only for the kinds that preserve no unmatched row of Right.
	Index []catalog.Attr
	// RuntimeFilters are the key sets that this join publishes to the scans on its probe side.
	RuntimeFilters []RuntimeFilter
}

// RuntimeFilterID links a RuntimeFilter to its uses.
type RuntimeFilterID int32

// RuntimeFilter publishes the values of one join key on the build side, for semi-join reduction.
type RuntimeFilter struct {
	ID RuntimeFilterID
	// Key is the build-side operand of one of the join's keys.
	Key Expr
}

// RuntimeFilterUse lets a scan discard the rows whose Col is not among a RuntimeFilter's values. Applying it is
// optional and never changes the result.
type RuntimeFilterUse struct {
	ID  RuntimeFilterID
	Col ColID
	// Indexed lets the scan look up its rows through a join index on Col, if the filter has few values at run time.
	Indexed bool
}

func mapRuntimeFilterUses(uses []RuntimeFilterUse, f func(ColID) ColID) []RuntimeFilterUse {
	return mapSlice(uses, func(r RuntimeFilterUse) RuntimeFilterUse { r.Col = f(r.Col); return r })
}

// Inputs implements Node.
func (n *Join) Inputs() []Node { return []Node{n.Left, n.Right} }

// WithInputs implements Node.
func (n *Join) WithInputs(in []Node) Node {
	c := *n
	c.Left, c.Right = in[0], in[1]
	return &c
}

// MapExprs implements Node.
func (n *Join) MapExprs(f func(Expr) Expr) Node {
	m, c := &exprMapper{f: f}, *n
	c.On, c.Test, c.Limit = m.mapExprs(n.On), m.mapExpr(n.Test), n.Limit.mapExprs(m)
	return selectIfChanged(m, n, c)
}

// MapCols implements Node.
func (n *Join) MapCols(f func(ColID) ColID) Node {
	c := *n
	c.Mark = mapOptionalCol(n.Mark, f)
	return &c
}

// DeriveOutputs implements Node.
func (n *Join) DeriveOutputs(in []ColSet) ColSet {
	set := NewColSet(n.Mark)
	if n.Kind.YieldsLeft() {
		set.AddAll(in[0])
	}
	if n.Kind.YieldsRight() {
		set.AddAll(in[1])
	}
	return set
}

// JoinKey is an equality between the two sides of a join.
type JoinKey struct {
	Left, Right Expr
	NullsMatch  bool
}

// MatchJoinKey matches cond as an equality between an expression over the columns in right and an expression over other
// columns.
func MatchJoinKey(cond Expr, right ColSet) (JoinKey, bool) {
	c, ok := cond.(*Compare)
	if !ok || c.Op != function.Eq && c.Op != function.NotDistinct || IsVolatile(c) {
		return JoinKey{}, false
	}
	return orientOperands(c, right)
}

// orientOperands returns the operands of c, and reports whether Right reads only the columns in right and Left only
// others.
func orientOperands(c *Compare, right ColSet) (JoinKey, bool) {
	key := JoinKey{c.Left, c.Right, c.Op == function.NotDistinct}
	leftCols, rightCols := CollectCols(key.Left), CollectCols(key.Right)
	if leftCols.Overlaps(right) {
		key.Left, key.Right, leftCols, rightCols = key.Right, key.Left, rightCols, leftCols
	}
	return key, !leftCols.IsEmpty() && !rightCols.IsEmpty() && !leftCols.Overlaps(right) && rightCols.IsSubsetOf(right)
}

// SplitKeys partitions the join conditions on into keys and residual conditions. right is the set of the right input's
// columns.
func SplitKeys(on []Expr, right ColSet) (keys []JoinKey, residuals []Expr) {
	for _, cond := range on {
		if key, ok := MatchJoinKey(cond, right); ok {
			keys = append(keys, key)
		} else {
			residuals = append(residuals, cond)
		}
	}
	return keys, residuals
}

// FindLookupKeys finds, for each of attrs, a condition that equates the scan's column with an expression that
// references no column of scan. It returns those expressions and the residual conditions; ok is false if an attribute
// has no key.
func FindLookupKeys(scan *Scan, attrs []catalog.Attr, conds []Expr) (keys, residuals []Expr, ok bool) {
	keys, scanCols := make([]Expr, len(attrs)), scan.DeriveOutputs(nil)
	for _, cond := range conds {
		attr, value, ok := MatchColumnEquality(scan, scanCols, cond)
		if index := slices.Index(attrs, attr); ok && index >= 0 && keys[index] == nil {
			keys[index] = value
		} else {
			residuals = append(residuals, cond)
		}
	}
	return keys, residuals, !slices.Contains(keys, nil)
}

// MatchColumnEquality matches cond as "column = value", for a column of scan and a value that references none of
// scanCols, the scan's outputs.
func MatchColumnEquality(scan *Scan, scanCols ColSet, cond Expr) (attr catalog.Attr, value Expr, ok bool) {
	c, ok := cond.(*Compare)
	if !ok || c.Op != function.Eq {
		return 0, nil, false
	}
	for _, sides := range [][2]Expr{{c.Left, c.Right}, {c.Right, c.Left}} {
		col, isCol := sides[0].(*Col)
		if !isCol || CollectCols(sides[1]).Overlaps(scanCols) || IsVolatile(sides[1]) {
			continue
		}
		if attr, ok := scan.FindAttr(col.ID); ok && HasSameEquality(col.T, scan.Table.Columns[attr].Type) {
			return attr, sides[1], true
		}
	}
	return 0, nil, false
}

// ValueList is a list of values of Type or, if HasArrays is set, of arrays of such values.
type ValueList struct {
	Type      types.T
	Exprs     []Expr
	HasArrays bool
}

// MatchValueList matches cond as "column IN (values)" or "column = ANY(array)", for a column of scan and values that
// reference no column.
func MatchValueList(scan *Scan, cond Expr) (catalog.Attr, ValueList, bool) {
	switch cond := cond.(type) {
	case *In:
		if len(cond.List) > 0 && !IsVolatile(cond) {
			attr, _, ok := MatchColumnEquality(scan, scan.DeriveOutputs(nil),
				&Compare{function.Eq, cond.Arg, cond.List[0]})
			return attr, ValueList{Type: cond.Arg.Type(), Exprs: cond.List}, ok
		}
	case *AnyElement:
		attr, value, ok := MatchColumnEquality(scan, scan.DeriveOutputs(nil), cond.Test)
		if element, isCol := value.(*Col); ok && isCol && element.ID == cond.Col && CollectCols(cond.Array).IsEmpty() {
			return attr, ValueList{Type: element.T, Exprs: []Expr{cond.Array}, HasArrays: true}, !IsVolatile(cond)
		}
	}
	return 0, ValueList{}, false
}

// HasSameEquality reports whether types a and b have the same equality semantics. For example, a unique varchar column
// is not unique when compared as character(n).
func HasSameEquality(a, b types.T) bool { return a.Is(b) || a.HasLayoutOrder() && b.HasLayoutOrder() }

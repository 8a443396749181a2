package plan

import "github.com/coppicedb/coppice/sql/function"

// MatchLimit selects the matches of one left row that an AsOf join yields: in Order, it skips Offset and keeps Count.
type MatchLimit struct {
	// Order reads only the right input.
	Order []OrderKey
	// Count and Offset are as in Limit.
	Count, Offset Expr
	// Range, if set, yields the candidates of a left row in Order. The right input is then a Scan. The range has one
	// alternative, whose values may read the left row. The engine may still sort the right input instead.
	Range *IndexRange
}

// OrderKey orders rows by an expression.
type OrderKey struct {
	Expr                   Expr
	Descending, NullsFirst bool
}

// ListOrderExprs returns the expression of each key of Order. l may be nil.
func (l *MatchLimit) ListOrderExprs() []Expr {
	if l == nil {
		return nil
	}
	exprs := make([]Expr, len(l.Order))
	for i, key := range l.Order {
		exprs[i] = key.Expr
	}
	return exprs
}

// KeepsAtMostOne reports whether Count is a literal of at most one. l may be nil.
func (l *MatchLimit) KeepsAtMostOne() bool {
	if l == nil {
		return false
	}
	count, ok := l.Count.(*Const)
	return ok && !count.Value.Null && count.Value.Int <= 1
}

func (l *MatchLimit) mapExprs(m *exprMapper) *MatchLimit {
	if l == nil {
		return nil
	}
	order := mapList(l.Order, func(key OrderKey) OrderKey { key.Expr = m.mapExpr(key.Expr); return key })
	return &MatchLimit{Order: order, Count: m.mapExpr(l.Count), Offset: m.mapExpr(l.Offset), Range: l.Range}
}

// IsLookup reports whether n reads its right input, a Scan, through an index.
func (n *Join) IsLookup() bool { return n.Index != nil || n.Limit != nil && n.Limit.Range != nil }

// JoinBound is the inequality "Right Op Left" between the two sides of a join.
type JoinBound struct {
	Left, Right Expr
	Op          function.Comparison
}

// IsUpper reports whether Left is an upper bound of Right.
func (b JoinBound) IsUpper() bool { return b.Op.MatchesOrder(-1) }

// MatchJoinBound is [MatchJoinKey] for the comparisons <, <=, > and >=.
func MatchJoinBound(cond Expr, right ColSet) (JoinBound, bool) {
	c, ok := cond.(*Compare)
	if !ok || c.Op.MatchesOrder(-1) == c.Op.MatchesOrder(1) || GetVolatility(c).IsVolatile() {
		return JoinBound{}, false
	}
	key, ok := orientOperands(c, right)
	if key.Right == c.Left {
		return JoinBound{key.Left, key.Right, c.Op}, ok
	}
	return JoinBound{key.Left, key.Right, c.Op.Commutator()}, ok
}

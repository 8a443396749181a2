package plan

import (
	"slices"

	"github.com/coppicedb/coppice/sql/function"
)

// Effects determines whether effectful calls may run a batch at a time, or must be interleaved row by row as in
// PostgreSQL. The zero value contains no call.
type Effects struct {
	// sequences are the OIDs of the sequences that some call advances.
	sequences []int64
	// hasLimit is set once a Limit has been visited. Calls that are added later may be below it.
	hasLimit bool
	// Interleaved is set if a call could observe whether the preceding rows have been processed.
	Interleaved bool
}

// IsVolatile reports whether e is volatile in SQL's sense. A stable routine is not: it is Effectful only because it
// runs in the session.
func IsVolatile(e Expr) bool { return findVolatilities(e).declared.IsVolatile() }

// IsDeterministic reports whether e has no side effect and returns the same value or error for equal rows, regardless
// of its functions' declared volatility.
func IsDeterministic(e Expr) bool { return !findVolatilities(e).actual.IsVolatile() }

// MustRun reports whether e is evaluated even if nothing reads its value: it is volatile, and can write or raise an
// error.
func MustRun(e Expr) bool {
	v := findVolatilities(e).declared
	return v == function.Effectful || v.IsVolatile() && CanFail(e)
}

// MustRunNode reports whether n is effectful, or [MustRun] holds for one of its expressions.
func MustRunNode(n Node) bool {
	volatileNode, ok := n.(VolatileNode)
	mustRun := ok && volatileNode.Volatility() == function.Effectful
	ForEachExpr(n, func(e Expr) { mustRun = mustRun || MustRun(e) })
	return mustRun
}

// FindWriteSource returns the node whose rows a statement writes, below the Maps that compute their values, or nil for
// a read-only query.
func FindWriteSource(root Node) (source Node) {
	for n := root; len(n.Inputs()) > 0; {
		switch node := n.(type) {
		case *With:
			n = node.Body
		case Write:
			n = node.Inputs()[0]
			source = n
		default:
			n = node.Inputs()[0]
		}
	}
	for calculation, ok := source.(*Map); ok; calculation, ok = source.(*Map) {
		source = calculation.Input
	}
	return source
}

// HasModify reports whether n or a node below it modifies a table. Only then does a With without readers run.
func HasModify(n Node) bool {
	_, modifies := n.(*Modify)
	return modifies || slices.ContainsFunc(n.Inputs(), HasModify)
}

// AdvancesSequence reports whether a call advances a sequence.
func (fx *Effects) AdvancesSequence() bool { return len(fx.sequences) > 0 }

// AddExprs records the calls in exprs, whose elements may be nil.
func (fx *Effects) AddExprs(exprs ...Expr) {
	for _, e := range exprs {
		if e != nil {
			fx.addExpr(e)
		}
	}
}

func (fx *Effects) addExpr(e Expr) {
	switch e := e.(type) {
	case *Subquery:
		fx.AddTree(e.Root)
	case *Call:
		if e.Fn.Volatility == function.Effectful {
			fx.addCall(e)
		}
	}
	ForEachArg(e, fx.addExpr)
}

func (fx *Effects) addCall(call *Call) {
	switch call.Fn.Effect {
	case function.NoEffect:
	case function.AdvancesSequence:
		if sequence, ok := call.Args[0].(*Const); ok && !slices.Contains(fx.sequences, sequence.Value.Int) {
			fx.sequences = append(fx.sequences, sequence.Value.Int)
		} else {
			fx.Interleaved = true
		}
	case function.AnyEffect:
		fx.Interleaved = true
	}
}

// AddChecks records the calls in a table's CHECK constraints, which run for each stored row.
func (fx *Effects) AddChecks(constraints *TableConstraints) {
	for _, check := range constraints.Checks {
		fx.addExpr(check.Cond)
	}
}

// AddTree records the calls in root and the nodes below it.
func (fx *Effects) AddTree(root Node) {
	Walk(root, func(n Node) {
		sequenceCount := len(fx.sequences)
		ForEachExpr(n, fx.addExpr)
		if _, isLimit := n.(*Limit); isLimit {
			fx.hasLimit = true
		}
		// A batch would consume sequence values for rows that the limit never requests.
		fx.Interleaved = fx.Interleaved || fx.hasLimit && len(fx.sequences) > sequenceCount
	})
}

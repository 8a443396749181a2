package plan

import "github.com/coppicedb/coppice/sql/function"

// Volatilities holds the greatest volatility among four nested sets of the calls in an expression or a plan.
type Volatilities struct {
	all function.Volatility
	// declared excludes the stable routines, which have NoEffect.
	declared function.Volatility
	// exported also excludes the markers that have NoEffect. They prevent the pruning of a column in their query, but
	// do not make an enclosing subquery volatile.
	exported function.Volatility
	// actual excludes every marker.
	actual function.Volatility
}

// All returns the greatest volatility of any call.
func (v Volatilities) All() function.Volatility { return v.all }

func (v *Volatilities) merge(other Volatilities) {
	v.all = max(v.all, other.all)
	v.declared = max(v.declared, other.declared)
	v.exported = max(v.exported, other.exported)
	v.actual = max(v.actual, other.actual)
}

func findVolatilities(e Expr) (v Volatilities) {
	switch e := e.(type) {
	case *Col, *Const:
		return v
	case *Call:
		v = getCallVolatilities(e.Fn)
	case *Param:
		v.all = function.Stable
	case *Subquery:
		v = e.getVolatilities()
		v.all = max(v.all, function.Stable)
		v.declared = v.exported
	}
	ForEachArg(e, func(arg Expr) { v.merge(findVolatilities(arg)) })
	return v
}

func getCallVolatilities(fn *function.Scalar) Volatilities {
	v := Volatilities{all: fn.Volatility}
	if fn.Effect != function.NoEffect {
		v.exported = fn.Volatility
	}
	if fn.Identity {
		v.declared = fn.Volatility
	} else {
		v.declared, v.actual = v.exported, v.exported
	}
	return v
}

// Placeholder is a node that represents a whole plan, such as an unexpanded view.
type Placeholder interface{ Volatilities() Volatilities }

// FindTreeVolatilities returns the volatilities of root and the nodes below it.
func FindTreeVolatilities(root Node) (v Volatilities) {
	Walk(root, func(n Node) {
		switch n := n.(type) {
		case Placeholder:
			v.merge(n.Volatilities())
		case *Generate:
			declared := n.getDeclaredVolatility()
			v.merge(Volatilities{all: n.Volatility(), declared: declared, exported: declared, actual: declared})
		case VolatileNode:
			volatility := n.Volatility()
			v.merge(Volatilities{all: volatility, declared: volatility, exported: volatility, actual: volatility})
		}
		ForEachExpr(n, func(e Expr) { v.merge(findVolatilities(e)) })
	})
	return v
}

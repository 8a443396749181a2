package plan

import (
	"slices"

	"github.com/coppicedb/coppice/sql/function"
)

// CountSettingChanges counts the calls in n itself and in its subqueries that may change a setting.
func CountSettingChanges(n Node) (count int) {
	if generate, ok := n.(*Generate); ok && slices.ContainsFunc(generate.Calls, isVolatileRoutine) {
		count++
	}
	var visit func(Expr)
	visit = func(e Expr) {
		if call, ok := e.(*Call); ok && call.Fn.ChangesSettings {
			count++
		} else if subquery, ok := e.(*Subquery); ok {
			count += CountTreeSettingChanges(subquery.Root)
		}
		ForEachArg(e, visit)
	}
	ForEachExpr(n, visit)
	return count
}

// CountTreeSettingChanges is CountSettingChanges for root and the nodes below it.
func CountTreeSettingChanges(root Node) (count int) {
	Walk(root, func(n Node) { count += CountSettingChanges(n) })
	return count
}

func isVolatileRoutine(call SetCall) bool {
	return call.Fn.Volatility == function.Effectful && call.Fn.Effect == function.AnyEffect
}

// HasEffectBesidesSettingReads reports whether e has a nested query, or a volatile call that is more than a read of
// settings.
func HasEffectBesidesSettingReads(e Expr) bool {
	return Contains(e, func(e Expr) bool {
		switch e := e.(type) {
		case *Subquery, *SubPlan:
			return true
		case *Call:
			return e.Fn.Volatility.IsVolatile() && !e.Fn.WasStable
		}
		return false
	})
}

package metrics

import (
	"fmt"
	"reflect"

	"github.com/cespare/xxhash/v2"

	"github.com/coppicedb/coppice/plan"
)

// Fingerprint is a hash that identifies a statement, ignoring its literals, parameters, aliases and spelling.
type Fingerprint uint64

func (f Fingerprint) String() string { return fmt.Sprintf("%016x", uint64(f)) }

// constantFingerprint is the hash of every expression that consists only of literals and parameters.
const constantFingerprint Fingerprint = 1

func (f Fingerprint) mixValue(part Fingerprint) Fingerprint {
	const prime = 0x9e3779b97f4a7c15
	f = (f ^ part) * prime
	return f ^ f>>29
}

func (f Fingerprint) mixName(name string) Fingerprint {
	return f.mixValue(Fingerprint(xxhash.Sum64String(name)))
}

func hashType(v any) Fingerprint { return constantFingerprint.mixName(reflect.TypeOf(v).String()) }

// ComputeFingerprint hashes a bound statement. The hash excludes literals and the length of an IN or VALUES list.
func ComputeFingerprint(q *plan.Query) Fingerprint {
	f := hashNode(q.Root)
	for _, output := range q.Outputs {
		f = f.mixValue(Fingerprint(output.Col))
	}
	return f
}

func hashNode(n plan.Node) Fingerprint {
	f := hashType(n)
	switch n := n.(type) {
	case *plan.Values:
		return f.mixValue(Fingerprint(len(n.Cols)))
	case *plan.Scan:
		f = f.mixName(n.Table.Name)
		for _, col := range n.Cols {
			f = f.mixValue(Fingerprint(col.Attr))
		}
	case *plan.SystemScan:
		f = f.mixName(n.Table.Name)
	case *plan.Join:
		f = f.mixValue(Fingerprint(n.Kind))
	case *plan.Aggregate:
		for _, key := range n.Keys {
			f = f.mixValue(Fingerprint(key))
		}
		for _, call := range n.Calls {
			f = f.mixName(call.Fn.Name)
		}
	case *plan.Sort:
		for _, key := range n.Keys {
			f = f.mixValue(Fingerprint(key.Col))
		}
	case plan.Write:
		if operation, table := n.DescribeOperation(); table != nil {
			f = f.mixName(operation).mixName(table.Name)
		}
	}
	plan.ForEachExpr(n, func(e plan.Expr) { f = f.mixValue(hashExpr(e)) })
	for _, input := range n.Inputs() {
		f = f.mixValue(hashNode(input))
	}
	return f
}

func hashExpr(e plan.Expr) Fingerprint {
	var f Fingerprint
	isConstant := true
	switch e := e.(type) {
	case *plan.Const, *plan.Param:
		return constantFingerprint
	case *plan.Col:
		return hashType(e).mixValue(Fingerprint(e.ID))
	case *plan.Call:
		f, isConstant = f.mixName(e.Fn.Name), len(e.Args) > 0
	case *plan.Compare:
		f = Fingerprint(e.Op)
	case *plan.Subquery:
		f, isConstant = hashNode(e.Root), false
	}
	plan.ForEachArg(e, func(arg plan.Expr) {
		if part := hashExpr(arg); part != constantFingerprint {
			f, isConstant = f.mixValue(part), false
		}
	})
	if isConstant {
		return constantFingerprint
	}
	return f.mixValue(hashType(e))
}

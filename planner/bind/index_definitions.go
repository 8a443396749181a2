package bind

import (
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// getIndexDefinitions returns the indexes of table that can be access paths. They are cached per catalog version.
func (b *binder) getIndexDefinitions(table *catalog.Table) []*plan.IndexDefinition {
	if len(table.Indexes) == 0 || b.definitionRecorder != nil || b.env.isBindingIndex {
		return nil
	}
	type definitionsKey struct {
		viewKey
		table *catalog.Table
	}
	key := definitionsKey{table: table}
	if slices.ContainsFunc(table.Indexes, func(index *catalog.Index) bool { return !index.IsPlain() }) {
		key.viewKey = newViewKey(b.env, table)
	}
	return catalog.Memoize(b.env.Resolver.Catalog, key, func() (definitions []*plan.IndexDefinition) {
		env := *b.env
		env.isBindingIndex, env.CheckInterrupt, env.ReplaceLiteral = true, nil, nil
		for _, index := range table.Indexes {
			// An index that cannot be bound must not fail a query, which does not depend on it.
			if definition, err := bindIndexDefinition(&env, table, index); err == nil && isImmutableIndex(definition) {
				definition.Fingerprint = computeFingerprint(definition)
				definitions = append(definitions, definition)
			}
		}
		return definitions
	})
}

func bindIndexDefinition(env *Env, table *catalog.Table, index *catalog.Index) (_ *plan.IndexDefinition, err error) {
	defer catchError(&err)
	return &newConstraintBinder(env, table).bindIndex(index).IndexDefinition, nil
}

// computeFingerprint hashes the operators and constants of the expressions of definition.
func computeFingerprint(definition *plan.IndexDefinition) uint64 {
	var text []byte
	var describe func(plan.Expr)
	describe = func(e plan.Expr) {
		text = fmt.Appendf(text, "(%T ", e)
		switch e := e.(type) {
		case *plan.Col:
			text = fmt.Append(text, e.ID)
		case *plan.Const:
			text = fmt.Appendf(text, "%#v", e.Value)
		case *plan.Call:
			text = fmt.Append(text, e.Fn.Name, e.T.OID, e.T.Mod)
		case *plan.Compare:
			text = fmt.Append(text, e.Op)
		}
		plan.ForEachArg(e, describe)
		text = append(text, ')')
	}
	for _, key := range definition.Keys {
		describe(key)
	}
	describe(definition.Where)
	hash := fnv.New64a()
	hash.Write(text)
	return hash.Sum64()
}

// isImmutableIndex reports whether the expressions of definition can be evaluated without a session.
func isImmutableIndex(definition *plan.IndexDefinition) bool {
	isMutable := func(e plan.Expr) bool { return e != nil && plan.GetVolatility(e) != function.Immutable }
	return !isMutable(definition.Where) && !slices.ContainsFunc(definition.Keys, isMutable)
}

// bindIndexCheck returns a condition that is never false, and raises the error that computing a row's entry in index
// would. It returns nil if there can be none. A non-unique index is built lazily, so writes evaluate this instead.
func bindIndexCheck(env *Env, table *catalog.Table, index *catalog.Index) plan.Expr {
	if index.IsPlain() {
		return nil
	}
	definition, err := bindIndexDefinition(env, table, index)
	if err != nil || !isImmutableIndex(definition) {
		return nil
	}
	var evaluations []plan.Expr
	for _, key := range definition.Keys {
		if plan.CanFail(key) {
			evaluations = append(evaluations, &plan.Not{Arg: &plan.IsNull{Arg: &plan.IsNull{Arg: key}}})
		}
	}
	cond := plan.CombineConjuncts(evaluations)
	if definition.Where != nil {
		cond = &plan.Case{
			Whens: []plan.When{{Cond: definition.Where, Then: cond}}, Else: plan.NewBool(true), T: types.Bool,
		}
	}
	if !plan.CanFail(cond) {
		return nil
	}
	return cond
}

// IndexCheck returns a condition that is never false, and raises the error that computing a row's entry in index
// would. It returns nil if there can be none.
func IndexCheck(env *Env, table *catalog.Table, index *catalog.Index) *RowExpr {
	cond := bindIndexCheck(env, table, index)
	if cond == nil {
		return nil
	}
	row := &RowExpr{Expr: cond, Columns: newConstraintBinder(env, table).binder.columns}
	for col := range plan.CollectCols(cond).All() {
		row.Cols = append(row.Cols, plan.ScanCol{Col: col, Attr: plan.ConvertColIDToAttr(col)})
	}
	return row
}

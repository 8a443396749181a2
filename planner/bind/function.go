package bind

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

func listInputParams(fn *catalog.Function) []catalog.Param {
	return slices.DeleteFunc(slices.Clone(fn.Params), func(p catalog.Param) bool { return !p.IsInput() })
}

// getResultFields returns the named result columns of fn for the call c, or nil.
func (env *Env) getResultFields(fn *catalog.Function, c call) (fields []types.Field) {
	if table := env.Resolver.Catalog.FindTable(fn.ResultRelation); table != nil {
		return table.Type().Fields
	}
	if fn.Result.Fields != nil {
		return fn.Result.Fields
	}
	for _, p := range fn.Params {
		if p.Mode != catalog.ParamIn && p.Mode != catalog.ParamVariadic {
			fields = append(fields, types.Field{
				Name: deriveOutputName(p, len(fields)), Type: resolvePolymorphicType(fn, p.Type, c),
			})
		}
	}
	if fields == nil {
		return c.declaredFields
	}
	return fields
}

func deriveOutputName(p catalog.Param, i int) string {
	if p.Name == "" {
		return formatValuesColumnName(i)
	}
	return p.Name
}

// resolvePolymorphicType resolves t from the argument types of c, if t is polymorphic.
func resolvePolymorphicType(fn *catalog.Function, t types.T, c call) types.T {
	if !isPolymorphic(t) {
		return t
	}
	sig := function.NewSignature(fn.Name, t, fn.ArgTypes()...)
	return unwrapResult(function.Resolve(fn.Name, []function.Function{&sig}, listTypes(c.args))).Result
}

func isPolymorphic(t types.T) bool {
	if t.IsArray() {
		return false
	}
	return t.Category == types.CategoryPseudo && !t.Is(types.Record) && !t.Is(types.Void)
}

// getResultType returns the type of the call c, or its row type if fn returns a set.
func (env *Env) getResultType(fn *catalog.Function, c call) types.T {
	switch fields := env.getResultFields(fn, c); {
	case fn.Result.DeclaredOID() != fn.Result.OID:
		return fn.Result
	case len(fields) > 1 || len(fields) == 1 && c.resultType.Is(types.Record):
		return types.NewRecord(fields)
	case fn.Language == catalog.LanguageSQLScript && c.resultType.Is(fn.Result):
		return fn.Result
	}
	return c.resultType.WithoutModifier()
}

// coerceRoutineArgs converts args to the types of the body's parameters, all with the collation of the call. Only
// SQLScript enforces declared type modifiers.
func (b *binder) coerceRoutineArgs(fn *catalog.Function, args []plan.Expr) []plan.Expr {
	args = slices.Clone(args)
	collation := types.Text.InheritCollation(listTypes(args)...).Collation().ClearExplicitFlag()
	for i, p := range listInputParams(fn) {
		t := args[i].Type().WithoutModifier()
		if fn.Language == catalog.LanguageSQLScript && t.Is(p.Type) || p.Type.DeclaredOID() != p.Type.OID {
			t = p.Type
		}
		args[i] = b.enforceType(b.coerce(args[i], t, function.Implicit), t, false)
		args[i] = plan.RelabelType(args[i], args[i].Type().WithCollation(collation))
	}
	return args
}

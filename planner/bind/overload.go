package bind

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// reorderedSignature is a function's signature in the argument order of a call with named arguments or VARIADIC.
type reorderedSignature struct {
	function.Signature
	fn function.Function
	// positions[i] is the index of the parameter that receives argument i.
	positions []int
}

// matchParameters maps the count arguments of a call to the parameters of fn, or returns nil if they do not match.
func matchParameters(fn function.Function, count int, names []string, hasVariadicArray bool) *reorderedSignature {
	sig := fn.GetSignature()
	a := &reorderedSignature{Name: sig.Name, Result: sig.Result, fn: fn}
	for i := range count {
		position := i
		if i < len(names) && names[i] != "" {
			position = slices.Index(sig.ArgNames, names[i])
		}
		if position < 0 || position >= len(sig.Args) || slices.Contains(a.positions, position) {
			return nil
		}
		t := sig.Args[position]
		if sig.Variadic && position == len(sig.Args)-1 {
			if !hasVariadicArray {
				return nil
			}
			t = getVariadicArrayType(t)
		}
		a.Args, a.positions = append(a.Args, t), append(a.positions, position)
	}
	for position := range len(sig.Args) - len(sig.Defaults) {
		if !slices.Contains(a.positions, position) {
			return nil
		}
	}
	return a
}

// arrangeCandidates returns the candidates that accept argCount arguments with the given names and VARIADIC marker.
func arrangeCandidates(
	candidates []function.Function, argCount int, names []string, hasVariadicArray bool,
) (matching []function.Function) {
	if names == nil && !hasVariadicArray {
		return candidates
	}
	for _, fn := range candidates {
		if a := matchParameters(fn, argCount, names, hasVariadicArray); a != nil {
			matching = append(matching, a)
		}
	}
	return matching
}

func getVariadicArrayType(elem types.T) types.T {
	if t, ok := elem.GetArrayType(); ok {
		return t
	}
	if elem.Is(types.AnyCompatible) {
		return types.AnyCompatibleArray
	}
	return types.AnyArray
}

// resolveOverload selects the candidate that matches c.explicitArgs, and sets c.fn, c.args and c.resultType.
func (b *binder) resolveOverload(
	c *call, name string, candidates []function.Function, names []string, hasVariadicArray bool,
) error {
	candidates = arrangeCandidates(candidates, len(c.explicitArgs), names, hasVariadicArray)
	if slices.ContainsFunc(c.explicitArgs, func(arg plan.Expr) bool { return arg.Type().RowTypeOID != 0 }) {
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(fn function.Function) bool {
			return hasRowTypeMismatch(fn, c.explicitArgs)
		})
	}
	argTypes := listTypes(c.explicitArgs)
	resolved, err := function.Resolve(name, candidates, argTypes)
	if err != nil {
		return err
	}
	c.resolved = resolved
	c.fn = resolved.Fn
	c.args = b.coerceAll(c.explicitArgs, resolved.Args)
	c.resultType = resolved.Result
	params := resolved.Args
	if a, ok := c.fn.(*reorderedSignature); ok {
		params = a.fn.GetSignature().Args
		args := make([]plan.Expr, len(params))
		for i, position := range a.positions {
			args[position] = c.args[i]
		}
		c.fn, c.args = a.fn, args
	}
	c.fn, c.resultType = b.env.applyCollation(c.fn, c.resultType, argTypes)
	argCount := len(c.args)
	c.args = append(c.args, make([]plan.Expr, len(params)-argCount)...)
	for i, arg := range c.args {
		if arg == nil {
			c.args[i] = b.bindDefaultArg(c.fn, i, params[i], c.pos)
		}
	}
	if sig := c.fn.GetSignature(); sig.Variadic && argCount >= len(sig.Args) {
		b.adaptVariadicArgs(c, len(sig.Args)-1, hasVariadicArray)
	}
	return nil
}

// hasRowTypeMismatch reports whether a parameter of fn has a different named row type than its argument.
func hasRowTypeMismatch(fn function.Function, args []plan.Expr) bool {
	for i, param := range fn.GetSignature().Args[:min(len(args), len(fn.GetSignature().Args))] {
		if argRowType := args[i].Type().RowTypeOID; argRowType != 0 && param.RowTypeOID != 0 &&
			argRowType != param.RowTypeOID {
			return true
		}
	}
	return false
}

// adaptVariadicArgs adapts the arguments from index fixedCount: a user-defined function takes an array, and a built-in
// one takes separate arguments.
func (b *binder) adaptVariadicArgs(c *call, fixedCount int, isArray bool) {
	switch fn := c.fn.(type) {
	case *catalog.Function:
		if !isArray {
			c.args = append(c.args[:fixedCount:fixedCount], b.buildArray(c.args[fixedCount:], c.pos))
		}
	case *function.Scalar:
		if isArray {
			c.fn = function.GetVariadicArrayVariant(fn)
		}
	default:
		if isArray {
			throwError(pgerr.NewUnsupported("VARIADIC in a call of %s", fn.GetSignature().Name).WithPosition(c.pos))
		}
	}
}

func (b *binder) bindDefaultArg(fn function.Function, i int, t types.T, pos int) (value plan.Expr) {
	sig := fn.GetSignature()
	sql := &catalog.SQL{Text: sig.Defaults[i-len(sig.Args)+len(sig.Defaults)]}
	if userFn, ok := fn.(*catalog.Function); ok {
		p := listInputParams(userFn)[i]
		sql = p.Default
		if p.Mode == catalog.ParamVariadic {
			t = p.Type
		}
	} else if v, err := t.Parse(sql.Text, b.env.Types); err == nil && !strings.HasPrefix(sql.Text, "'") {
		return &plan.Const{Value: v, T: t}
	}
	b.runInStoredExpr(sql, relocateTo(pos, "function", sig.Name), func(node *pg.Node) {
		value = b.bindExpr(newScope(nil).enterClause(DefaultExpr.getClause()), node)
		if t.Category == types.CategoryPseudo {
			value = b.resolveUnknown(value)
		} else {
			value = b.coerce(value, t, function.Assignment)
		}
	})
	return value
}

package bind

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// maxArgs is PostgreSQL's limit on the number of arguments in a call.
const maxArgs = 100

// call is a function call after overload resolution.
type call struct {
	fn function.Function
	// resolved is the result of overload resolution, whose parameters are in the order of the explicit arguments.
	resolved function.ResolvedCall
	// explicitArgs are the bound arguments before coercion. args are the arguments passed to the function, including
	// defaults.
	explicitArgs, args []plan.Expr
	resultType         types.T
	pos                int
	// substitute is set if the call resolved to another kind of expression, such as a cast. The other fields are then
	// unused.
	substitute plan.Expr

	// filter and order are the clauses of an aggregate call. referenceCounts determines its query level.
	filter          plan.Expr
	order           []sortItem
	referenceCounts []int
	// setDepth is the nesting depth of set-returning calls within the arguments.
	setDepth int
	// declaredFields holds the column definition list of a function in FROM.
	declaredFields []types.Field
}

// callBuiltin returns a call of the built-in scalar function name.
func (b *binder) callBuiltin(name string, pos int, args ...plan.Expr) plan.Expr {
	c := call{explicitArgs: args, pos: pos}
	throwIfError(b.resolveOverload(&c, name, function.LookupOverloads(name), nil, false), pos)
	return buildScalarCall(c.fn.(*function.Scalar), c.args, c.resultType)
}

func (b *binder) resolveCall(s *scope, n *pg.FuncCall) call {
	c := call{pos: int(n.Location)}
	schema, name := b.env.splitName(parser.ExtractStrings(n.Funcname), c.pos)
	candidates := b.listCandidates(schema, name, c.pos)
	if len(n.Args) > maxArgs {
		throwErrorAt(c.pos, pgerr.TooManyArguments, "cannot pass more than %d arguments to a function", maxArgs)
	}
	if name == "ifnull" && len(candidates) == 0 && len(n.Args) == 2 {
		return call{substitute: b.bindCoalesce(s, n.Args, c.pos)}
	}
	names := b.bindCallArgs(s, n, &c, n.Over == nil && slices.ContainsFunc(candidates, isAggregate))
	if len(c.explicitArgs) == 1 && isUnknown(c.explicitArgs[0].Type()) && len(candidates) > 0 {
		// any other function would receive text
		if _, literal := c.explicitArgs[0].(*plan.Const); literal && name == "pg_typeof" {
			return call{substitute: newIntConst(int64(types.Unknown.OID), types.RegType)}
		}
		if c.substitute = b.bindAsCastOrField(n, c); c.substitute != nil {
			return c
		}
	}
	// a call would receive the base type
	if len(c.explicitArgs) == 1 && name == "pg_typeof" && c.explicitArgs[0].Type().Domain != 0 {
		return call{substitute: newIntConst(int64(c.explicitArgs[0].Type().Domain), types.RegType)}
	}
	err := b.resolveOverload(&c, strings.Join(parser.ExtractStrings(n.Funcname), "."), candidates,
		names, n.FuncVariadic)
	if pgerr.HasCode(err, pgerr.UndefinedFunction) {
		if c.substitute = b.bindAsCastOrField(n, c); c.substitute == nil && len(candidates) == 0 &&
			!hasAggregateClauses(n) {
			c.substitute = b.bindAsOperator(name, c)
		}
		if c.substitute != nil {
			return c
		}
		rejectUnsupportedFunction(name, c.pos)
	}
	throwIfError(err, c.pos)
	if fn, ok := c.fn.(*catalog.Function); ok {
		b.definitionRecorder.recordName(b.sourceText, c.pos,
			catalog.ResolvedName{Kind: catalog.ResolvedFunction, Object: fn.OID})
	}
	checkCallClauses(n, name, c)
	if fn, ok := c.fn.(*function.Aggregate); ok && fn.WithinGroup && fn.Variadic {
		c.args = b.buildHypotheticalArgs(name, c)
	}
	b.sourceText.recorder.recordCall(n, &c)
	return c
}

func isAggregate(fn function.Function) bool {
	_, ok := fn.(*function.Aggregate)
	return ok
}

// listCandidates returns the overloads of schema.name. In stored text, a name without a resolved name refers to a
// built-in function.
func (b *binder) listCandidates(schema, name string, pos int) []function.Function {
	if resolved, ok := b.sourceText.findResolvedName(catalog.ResolvedFunction, pos); ok {
		if fn := b.env.Resolver.Catalog.FindFunction(resolved.Object); fn != nil {
			return []function.Function{fn}
		}
	}
	var list []function.Function
	if schema == "" || schema == "pg_catalog" || schema == "information_schema" && strings.HasPrefix(name, "_pg_") {
		if list = function.LookupOverloads(name); len(list) > 0 && (schema != "" || b.sourceText.stored != nil) {
			return list
		}
	}
	userFn, err := b.env.Resolver.ResolveFunctions(schema, name)
	throwIfError(err, pos)
	if d := b.definitionRecorder; d != nil && d.function != nil && d.function.Name == name && len(userFn) == 0 {
		userFn = append(userFn, d.function) // permits recursive calls
	}
	for _, fn := range userFn {
		list = append(list, fn)
	}
	return list
}

// bindCallArgs binds the arguments, FILTER and ORDER BY of n into c. It returns the argument names, or nil if all are
// positional.
func (b *binder) bindCallArgs(s *scope, n *pg.FuncCall, c *call, isAggregateCall bool) (names []string) {
	outerDepth := s.setDepth
	s.setDepth = 0
	if isAggregateCall {
		c.referenceCounts = s.listReferenceCounts()
		s.aggregateDepth++
		defer func() { s.aggregateDepth-- }()
	}
	for i, node := range n.Args {
		if named := node.GetNamedArgExpr(); named != nil {
			if slices.Contains(names, named.Name) {
				throwErrorAt(int(named.Location), pgerr.SyntaxError,
					`argument name "%s" used more than once`, named.Name)
			}
			names = append(append(names, make([]string, i-len(names))...), named.Name)
			node = named.Arg
		} else if names != nil {
			throwErrorAt(parser.FindStartLocation(node), pgerr.SyntaxError,
				"positional argument cannot follow named argument")
		}
		c.explicitArgs = append(c.explicitArgs, b.bindExpr(s, node))
	}
	if n.AggFilter != nil {
		filterClause := clauseFilter
		// a nested aggregate is detected once the call's query level is known
		filterClause.allowsAggregates = isAggregateCall
		c.filter = b.bindCondition(s.withEntries(s.entries, filterClause), n.AggFilter, filterClause)
	}
	c.order = b.bindCallOrderBy(s, n.AggOrder)
	if n.AggWithinGroup {
		c.explicitArgs = append(c.explicitArgs, mapSlice(c.order, sortItem.getExpr)...)
	}
	c.setDepth, s.setDepth = s.setDepth, max(s.setDepth, outerDepth)
	return names
}

// bindAsCastOrField binds a call such as int4(x) as a cast, and one such as name(row) as a field selection. It returns
// nil otherwise.
func (b *binder) bindAsCastOrField(n *pg.FuncCall, c call) plan.Expr {
	if len(c.explicitArgs) != 1 || hasAggregateClauses(n) {
		return nil
	}
	schema, name := b.env.splitName(parser.ExtractStrings(n.Funcname), c.pos)
	if t := c.explicitArgs[0].Type(); t.Is(types.Record) {
		if i := slices.Index(listFieldNames(t.Fields), b.resolveFieldName(t, name)); i >= 0 {
			return extractField(c.explicitArgs[0], i)
		}
		return nil
	}
	t, err := b.env.Resolver.ResolveType(schema, name)
	if resolved, ok := b.sourceText.findResolvedName(catalog.ResolvedType, c.pos); ok {
		if stored, ok := b.env.Resolver.Catalog.FindType(resolved.Object); ok {
			t, err = stored, nil
		}
	}
	if err != nil || t.Category == types.CategoryPseudo ||
		!function.CanCast(c.explicitArgs[0].Type(), t, function.Explicit) {
		return nil
	}
	if t.DeclaredOID() >= catalog.FirstUserOID {
		b.definitionRecorder.recordName(b.sourceText, c.pos,
			catalog.ResolvedName{Kind: catalog.ResolvedType, Object: t.DeclaredOID()})
	}
	return b.castExpr(c.explicitArgs[0], t, c.pos)
}

func hasAggregateClauses(n *pg.FuncCall) bool {
	return n.AggStar || n.AggDistinct || n.AggFilter != nil || len(n.AggOrder) > 0 || n.Over != nil
}

// checkCallClauses rejects the clauses of n that are invalid for the resolved kind of function.
func checkCallClauses(n *pg.FuncCall, name string, c call) {
	reject := func(format string, args ...any) { throwErrorAt(c.pos, pgerr.WrongObjectType, format, args...) }
	switch fn := c.fn.(type) {
	case *function.Aggregate:
		switch {
		case fn.WithinGroup && !n.AggWithinGroup:
			reject("WITHIN GROUP is required for ordered-set aggregate %s", name)
		case !fn.WithinGroup && n.AggWithinGroup:
			reject("%s is not an ordered-set aggregate, so it cannot have WITHIN GROUP", name)
		case fn.WithinGroup && n.Over != nil:
			throwError(pgerr.NewUnsupported("OVER for the ordered-set aggregate %s", name).WithPosition(c.pos))
		case fn.WithinGroup && !fn.Variadic && fn.DirectArgCount != len(n.Args):
			throwErrorAt(c.pos, pgerr.UndefinedFunction, "ordered-set aggregate %s takes %d direct arguments, not %d",
				name,
				fn.DirectArgCount, len(n.Args))
		case len(c.explicitArgs) == 0 && !n.AggStar:
			reject("%s(*) must be used to call a parameterless aggregate function", name)
		}
	case *function.Window:
		if n.Over == nil || n.AggWithinGroup {
			reject("window function %s requires an OVER clause, and cannot have WITHIN GROUP", name)
		}
	default:
		if userFn, ok := fn.(*catalog.Function); ok && userFn.Procedure {
			throwError(pgerr.New(pgerr.WrongObjectType, "%s is a procedure", name).WithPosition(c.pos).
				WithHint("To call a procedure, use CALL."))
		}
		if hasAggregateClauses(n) {
			reject("%s is neither an aggregate nor a window function, so it takes no *, DISTINCT, ORDER BY, FILTER or OVER", name)
		}
	}
}

func (b *binder) buildCallExpr(s *scope, n *pg.FuncCall, c call) plan.Expr {
	switch {
	case c.substitute != nil:
		return c.substitute
	case n.Over != nil:
		return b.bindWindowCall(s, n, c)
	}
	switch fn := c.fn.(type) {
	case *function.Scalar:
		return buildScalarCall(fn, c.args, c.resultType)
	case *function.Aggregate:
		return b.bindAggregateCall(s, n, fn, c)
	case *catalog.Function:
		if !fn.ReturnsSet {
			return b.inliner.bindScalarCall(s, fn, c)
		}
	}
	return b.bindSelectListSetCall(s, c)
}

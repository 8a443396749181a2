// Package bind is the binder: it converts a parse tree to a plan. It resolves names and types, makes casts explicit,
// expands views and association paths, and performs function inlining. It implements PostgreSQL's semantics and reports
// its errors, with positions.
//
// Invariants: the first error aborts binding through [throwError], and the exported functions return it. A relation's
// column gets an ID only when it is referenced, and an association path adds its join to the FROM clause when it is
// bound, so a query level's nodes are assembled only after all its expressions are bound. A literal or parameter has
// the unknown type until [binder.coerce] resolves it; none remains in a plan. Only [securityContext] changes the
// effective role.
//
// Start with [Statement], then select.go, scope.go and expr.go. security.go has the privilege requirements and security
// barriers, function_inliner.go the function inlining, and dml.go INSERT, UPDATE, DELETE and MERGE.
package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/views"
)

// Env is the session state that binding depends on.
type Env struct {
	Resolver *catalog.NameResolver
	// Types holds the settings for parsing literals.
	Types *types.Env
	// Cache may be nil.
	Cache *Cache
	// KeepJoins disables the elimination of unused to-one joins during view expansion.
	KeepJoins bool
	// DisableInlining makes every call of a user-defined function use the interpreter.
	DisableInlining bool
	// SkipBodyCheck is check_function_bodies = off.
	SkipBodyCheck bool
	// CheckInterrupt, if set, returns an error once the statement is cancelled.
	CheckInterrupt func() error
	// DisableVolatileReaderInlining prevents the inlining of volatile functions that read relations. See
	// [volatileReadSet].
	DisableVolatileReaderInlining bool
	// DisableSettingReaderInlining prevents the inlining of functions whose queries read settings, because the
	// resulting subqueries may be evaluated only once.
	DisableSettingReaderInlining bool
	// ReplaceLiteral, if set, returns the expression for each number or string of the statement that is bound as a
	// value, once its type is resolved. pos is the literal's offset. The plan cache substitutes parameters with it.
	ReplaceLiteral func(c *plan.Const, pos int) plan.Expr
	// isBindingIndex stops the recursion through an index expression whose function reads the index's table.
	isBindingIndex bool
}

// Result is a bound statement.
type Result struct {
	Query *plan.Query
	// Requirements are the privileges that the statement needs, including those for parts that are later pruned.
	Requirements []catalog.PrivilegeRequirement
	// Transient is set if the plan contains a time-dependent literal such as 'now', and so must not be cached.
	Transient bool

	// Direct holds the outputs of a routine's expression or of a CALL, if they have no subquery and so need no plan.
	Direct []plan.Expr
	// Scalar is set for a routine's expression that has no subquery. Its inputs are the variables in scope.
	Scalar *ScalarExpr
	// Procedure is the target of a CALL, whose arguments are the outputs. Returns is a record of its output parameters,
	// or void.
	Procedure *catalog.Function
	Returns   types.T
}

// binder binds one statement or one view.
type binder struct {
	env     *Env
	columns *plan.Columns
	// sourceText is the SQL text that the current parse nodes belong to.
	sourceText *sourceText
	// params is nil in a text that cannot have parameters.
	params   *parameterSet
	security securityContext
	inliner  functionInliner
	// isTransient is set once a literal such as 'now' has been parsed. See [Result.Transient].
	isTransient bool

	// expansionStack lists the views and functions whose text is being bound, outermost first.
	expansionStack []catalog.OID
	// expansionDepth is the current nesting depth of expanded texts, and expansionCount is their total number so far.
	expansionDepth, expansionCount int
	// setOperationDepth is the number of enclosing set operations.
	setOperationDepth int
	// selfReferenceCount counts the self-references of recursive CTEs.
	selfReferenceCount int
	// cteCopyCount counts the CTE references that bound a separate copy of the query.
	cteCopyCount int
	// viewBinder is set while a view's query is bound, and definitionRecorder while any catalog object is being
	// defined.
	viewBinder         *viewBinder
	definitionRecorder *definitionRecorder
}

func newBinder(env *Env, ext *parser.Extensions) *binder {
	b := &binder{
		env: env, columns: &plan.Columns{}, sourceText: &sourceText{ext: ext}, security: securityContext{env: env},
	}
	b.inliner.binder = b
	return b
}

// Statement binds node, which is stmt.Node or a descendant of it: a query, INSERT, UPDATE, DELETE, MERGE, CALL or
// routine expression. A parameter's type is inferred if its entry in params is missing, zero or unknown. The caller
// handles an INTO clause.
func Statement(env *Env, stmt *parser.Statement, node *pg.Node, params []types.T) (_ *Result, err error) {
	defer catchError(&err)
	b := newBinder(env, stmt.Ext)
	result := b.bindTopLevel(stmt, node, params)
	if b.inliner.volatileReads.mayChangeDuring(result) {
		env = new(*env)
		env.DisableVolatileReaderInlining = true
		result = newBinder(env, stmt.Ext).bindTopLevel(stmt, node, params)
	}
	if isInSubquery := orderSettingReads(result); isInSubquery {
		env = new(*env)
		env.DisableSettingReaderInlining = true
		result = newBinder(env, stmt.Ext).bindTopLevel(stmt, node, params)
		orderSettingReads(result)
	}
	return result, nil
}

func (b *binder) bindTopLevel(stmt *parser.Statement, node *pg.Node, params []types.T) *Result {
	b.params = &parameterSet{types: slices.Clone(params)}
	b.sourceText.topNode = node
	b.sourceText.replaceLiteral = b.env.ReplaceLiteral
	switch {
	case stmt.Scope != nil:
		return b.bindRoutineStatement(stmt.Scope, node)
	case node.GetCallStmt() != nil:
		return b.bindProcedureCall(node.GetCallStmt().Funccall)
	}
	return b.buildResult(b.bindStatement(node, nil))
}

// StoredQuery binds the query of a view or materialized view, with its owner as the effective role.
func StoredQuery(env *Env, view *catalog.Table) (_ *Result, err error) {
	defer catchError(&err)
	b := newBinder(env, &parser.Extensions{})
	var rel *relation
	b.security.runAs(view.Owner, func() {
		rel = b.referenceView(view, view.Name, listColumnNames(view), pgerr.NoPosition)
	})
	return b.buildResult(b.projectTargets(rel.node,
		b.expandEntryStar(newScope(nil), rel.entries[0], pgerr.NoPosition))), nil
}

func (b *binder) bindStatement(node *pg.Node, outer *scope) *query {
	var with *pg.WithClause
	switch n := node.GetNode().(type) {
	case *pg.Node_SelectStmt:
		return b.bindSelect(n.SelectStmt, outer)
	case *pg.Node_InsertStmt:
		with = n.InsertStmt.WithClause
	case *pg.Node_UpdateStmt:
		with = n.UpdateStmt.WithClause
	case *pg.Node_DeleteStmt:
		with = n.DeleteStmt.WithClause
	case *pg.Node_MergeStmt:
		with = n.MergeStmt.WithClause
	default:
		throwError(pgerr.NewUnsupported("this kind of statement as a query"))
	}
	return b.bindWith(with, outer, node == b.sourceText.topNode, func(s *scope) *query { return b.bindDML(node, s) })
}

func (b *binder) buildResult(q *query) *Result {
	bound := &plan.Query{
		Root: q.node, Outputs: make([]plan.Output, len(q.cols)), Params: b.params.finalizeTypes(), Columns: b.columns,
	}
	for i, col := range q.cols {
		bound.Outputs[i] = plan.Output{
			Name: col.name, Col: col.id, Type: col.t, Relation: col.origin.relation, Number: col.origin.number,
		}
	}
	return &Result{Query: b.expandViews(bound), Requirements: b.security.listRequirements(), Transient: b.isTransient}
}

func (b *binder) expandViews(q *plan.Query) *plan.Query {
	if len(b.security.views) == 0 {
		return q
	}
	return unwrapResult(views.Expand(q, b.env.KeepJoins))
}

// Limits on the expansion of a statement, whose size can double with each level of nested definitions.
const (
	maxExpansionDepth = 200
	maxExpansions     = 1 << 20
	maxColumns        = 1 << 17
)

// beginExpansion counts one nested text and enforces the expansion limits. The caller must call end after binding the
// text.
func (b *binder) beginExpansion() (end func()) {
	b.expansionDepth++
	b.expansionCount++
	b.checkLimits()
	return func() { b.expansionDepth-- }
}

// checkInterrupt throws an error if the statement has been cancelled.
func (b *binder) checkInterrupt() {
	if b.env.CheckInterrupt != nil {
		throwIfError(b.env.CheckInterrupt(), pgerr.NoPosition)
	}
}

func (b *binder) checkLimits() {
	b.checkInterrupt()
	if b.expansionDepth > maxExpansionDepth || b.expansionCount > maxExpansions || b.columns.Len() > maxColumns {
		throwError(pgerr.New(pgerr.StatementTooComplex,
			"statement exceeds the expansion limits: depth %d, %d expansions, %d columns",
			maxExpansionDepth, maxExpansions, maxColumns).
			WithHint("Look for views, associations or functions whose definitions are mutually recursive."))
	}
}

func mapSlice[A, B any](list []A, f func(A) B) []B {
	result := make([]B, len(list))
	for i, a := range list {
		result[i] = f(a)
	}
	return result
}

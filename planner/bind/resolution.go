package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// Resolution annotates the parse tree of a stored text with the types, functions, range-table entries and
// columns that the binder resolved. It is the input of the deparser.
type Resolution struct {
	// Statements holds the query or the expression, or each statement of a function body.
	Statements []*parser.Statement
	// Exprs omits the nodes that are bound as a part of their parent, such as a row constructor in a comparison.
	Exprs map[*pg.Node]ResolvedExpr
	// Duplicates maps an expression that was matched by its text, and not bound, to the expression that it repeats.
	Duplicates map[*pg.Node]*pg.Node
	// References is keyed by the location of a column reference or an association path.
	References map[int]ResolvedReference
	// PathTargets has the entry of the last step of an association path, keyed by the location of the path.
	PathTargets map[int]*RangeEntry
	// Calls omits a call that was resolved as a cast, a field selection or an operator.
	Calls map[*pg.FuncCall]ResolvedCall
	// Entries is keyed by FROM item.
	Entries map[*pg.Node]*RangeEntry
	// Outputs has each select list and RETURNING list with its stars expanded, keyed by its first entry.
	Outputs map[*pg.Node][]*Output
	// ResultColumns has the result of each query, before an enclosing query coerces it. An unknown type appears as
	// text.
	ResultColumns map[*pg.SelectStmt][]types.Field
	// Stars has the expansion of each star.
	Stars map[*pg.Node][]*Output
	// OutputIndexes has the index in the select list of each sort, grouping or DISTINCT ON key that is an output.
	OutputIndexes map[*pg.Node]int

	binder *binder
	// resolvedLiterals indexes the stored text's resolved literals by location.
	resolvedLiterals map[int][]catalog.ResolvedName
}

// ResolvedExpr is the result of binding an expression node.
type ResolvedExpr struct {
	Bound plan.Expr
	// ReadsColumns reports whether the expression references a column of its own query level.
	ReadsColumns bool
}

// ResolvedReference is the referent of a column reference.
type ResolvedReference struct {
	// Column is nil for a function's input parameter, whose index is then Parameter.
	Column    *EntryColumn
	Parameter int
	// Type is the type of the column or parameter, before Indirection is applied.
	Type types.T
	// Indirection holds the field selections and subscripts that follow.
	Indirection []*pg.Node
}

// ResolvedCall is the overload that a function call selects.
type ResolvedCall struct {
	Function function.Function
	// ParameterTypes has the type to which each written argument is coerced, with polymorphism resolved.
	// It is types.Any for an argument that keeps its type. The keys of WITHIN GROUP follow the direct arguments.
	ParameterTypes []types.T
	Result         types.T
}

// RangeEntry is a range-table entry: a FROM item, a join, the target of an association step or a result relation.
type RangeEntry struct {
	// Name is the alias or, without one, the name in the stored text.
	Name string
	// Table is set for a named relation.
	Table *catalog.Table
	// Columns lists the columns that existed when the text was stored. It is set only for a FROM item.
	Columns []*EntryColumn
	// AliasCount is the number of leading Columns that have an alias.
	AliasCount int
	// Left and Right are the inputs of a join, whose first MergedCount columns are those of USING.
	Left, Right *RangeEntry
	MergedCount int
	// IsLateral reports whether the entry references a preceding FROM item.
	IsLateral bool
	// IsReadAsRow reports whether the text has a whole-row reference to the entry.
	IsReadAsRow bool
	// IsExpanded reports whether a star expands to columns of the entry.
	IsExpanded bool
	// Step is set for the target of an association.
	Step *AssociationStep
}

// AssociationStep is one step of an association path.
type AssociationStep struct {
	// Source is nil for an association that the view being resolved declares.
	Source *RangeEntry
	Name   string
	// Filter may be nil.
	Filter  *pg.Node
	IsToOne bool
}

// EntryColumn is a column of a range-table entry.
type EntryColumn struct {
	Entry *RangeEntry
	// Name is the name in the stored text, after aliases. It is empty for the whole row.
	Name string
	// Attr is the attribute in Entry.Table, or negative.
	Attr catalog.Attr
	// Left and Right are the input columns of a join's column. A merged column has both.
	Left, Right *EntryColumn
	// IsComputed marks a merged column that is a cast or a COALESCE of its inputs.
	IsComputed bool
}

// Output is an entry of a select list, or a part of a star's expansion.
type Output struct {
	Name string
	Type types.T
	// Column is set for a column of an expanded star. Otherwise Node is the expression.
	Column *EntryColumn
	Node   *pg.Node
	// Field is the field of the record Node that a star selects, or empty.
	Field string
}

// ResolveView resolves the query of a view or a materialized view.
func ResolveView(env *Env, view *catalog.Table) (*Resolution, error) {
	return resolveText(env, &view.View.Query, func(b *binder) []*parser.Statement {
		b.definitionRecorder = &definitionRecorder{}
		b.bindViewQuery(view)
		return []*parser.Statement{unwrapResult(env.Cache.parseQuery(view.View.Query.Text))}
	})
}

// ResolveBody resolves the RETURN or BEGIN ATOMIC body of a function.
func ResolveBody(env *Env, fn *catalog.Function) (*Resolution, error) {
	return resolveText(env, &fn.Body, func(b *binder) []*parser.Statement {
		body := unwrapResult(env.Cache.GetBody(fn))
		b.definitionRecorder = &definitionRecorder{}
		b.inliner.checkBody(fn, body)
		return body.Queries
	})
}

// ResolveExpr resolves a stored expression over the columns of table, which is nil if the expression can read none.
func ResolveExpr(env *Env, table *catalog.Table, sql *catalog.SQL) (*Resolution, error) {
	return resolveText(env, sql, func(b *binder) []*parser.Statement {
		parsed, s := unwrapResult(env.Cache.parseExpr(sql.Text)), newScope(nil).enterClause(CheckExpr.getClause())
		b.sourceText.ext = parsed.Ext
		if table != nil {
			// Only the referenced columns enter the scope, so the cost does not depend on the width of the table.
			rte, names := &rangeTableEntry{name: table.Name, table: table, matchesAnyQualifier: true},
				getStoredColumnNames(table, sql)
			for _, attr := range sql.ListReferencedAttrs() {
				rte.addColumn(names[attr],
					b.columns.NewRef(b.columns.Add(names[attr], table.Columns[attr].Type))).attr = attr
			}
			s.entries = []*rangeTableEntry{rte}
		}
		b.bindExpr(s, parsed.Node)
		return []*parser.Statement{parsed}
	})
}

// resolveText calls bindText with a binder that records its results. That binder checks no privilege,
// expands no view, inlines no function and binds each CTE once.
func resolveText(env *Env, sql *catalog.SQL, bindText func(*binder) []*parser.Statement) (_ *Resolution, err error) {
	defer catchError(&err)
	resolver := *env.Resolver
	resolver.User = catalog.BootstrapRole
	b := newBinder(&Env{
		Resolver: &resolver, Types: env.Types, Cache: env.Cache, CheckInterrupt: env.CheckInterrupt,
		DisableInlining: true,
	}, nil)
	b.cteCopyCount = maxCTECopies

	recorder := newResolutionRecorder(b)
	for _, resolved := range sql.ResolvedNames {
		if resolved.Kind == catalog.ResolvedLiteral || resolved.Kind == catalog.ResolvedRegclass {
			recorder.resolvedLiterals[resolved.Pos] = append(recorder.resolvedLiterals[resolved.Pos], resolved)
		}
	}
	b.sourceText = &sourceText{stored: sql, isLateBound: true, recorder: recorder}
	recorder.Statements = bindText(b)
	recorder.finishOutputs()
	return recorder.Resolution, nil
}

// ReadLiteral returns the value of a quoted literal as type t, which may be types.Unknown.
// A literal whose meaning depends on the session has the value that was stored with the text.
func (r *Resolution) ReadLiteral(literal *pg.A_Const, t types.T) (_ types.Value, err error) {
	defer catchError(&err)
	b, pos, spelling := r.binder, int(literal.Location), literal.GetSval().GetSval()
	literals := r.resolvedLiterals[pos]
	// Without a stored value of type t, one of another type is converted through its text.
	hasType := func(resolved catalog.ResolvedName) bool { return resolved.Type == t.WireOID() }
	if len(literals) > 0 && t.Category != types.CategoryString && !slices.ContainsFunc(literals, hasType) {
		if stored, ok := b.env.Resolver.Catalog.FindType(literals[0].Type); ok && !catalog.IsResolvedAsText(stored) {
			spelling = stored.FormatText(*literals[0].Value, b.env.Types)
		}
	}
	if isUnknown(t) {
		return types.NewStringValue(spelling), nil
	}
	outer := b.sourceText
	defer func() { b.sourceText = outer }()
	b.sourceText = &sourceText{stored: &catalog.SQL{ResolvedNames: literals}, isLateBound: true}
	return b.coerceLiteral(newUntypedConst(spelling, pos), t).(*plan.Const).Value, nil
}

// ResolveType returns the current definition of a type that the text names.
func (r *Resolution) ResolveType(name *pg.TypeName) (_ types.T, err error) {
	defer catchError(&err)
	if table := r.binder.findResolvedRelation(int(name.Location)); table != nil {
		return table.Type(), nil
	}
	return r.binder.resolveTypeName(name), nil
}

// ResolveRelation returns the result relation that an INSERT, UPDATE, DELETE or MERGE of the text names.
func (r *Resolution) ResolveRelation(name *pg.RangeVar) (_ *catalog.Table, err error) {
	defer catchError(&err)
	return r.binder.lookupRelation(name), nil
}

// GetColumnName returns the current name of the column of the result relation table that the text calls name.
func (r *Resolution) GetColumnName(table *catalog.Table, name string) string {
	return r.binder.sourceText.getCurrentColumnName(table, name)
}

// GetFieldName returns the current name of the field that the text calls name in a value of type t.
func (r *Resolution) GetFieldName(t types.T, name string) string {
	return r.binder.resolveFieldName(t, name)
}

// GetConstraintName returns the current name of the constraint that n names in ON CONFLICT ON CONSTRAINT.
func (r *Resolution) GetConstraintName(n *pg.InferClause) string {
	return r.binder.getConstraintName(n)
}

// ResolveOverload returns the one of candidates that the call n selects for arguments of the types argTypes.
func ResolveOverload(n *pg.FuncCall, candidates []function.Function, argTypes []types.T) (function.Function, error) {
	names := mapSlice(n.Args, func(arg *pg.Node) string { return arg.GetNamedArgExpr().GetName() })
	if len(names) == 0 || names[len(names)-1] == "" { // named arguments come last
		names = nil
	}
	resolved, err := function.Resolve(getLastName(n.Funcname),
		arrangeCandidates(candidates, len(argTypes), names, n.FuncVariadic), argTypes)
	if a, ok := resolved.Fn.(*reorderedSignature); ok {
		return a.fn, err
	}
	return resolved.Fn, err
}

// DeriveIndirectionType returns the type that field selections and subscripts select in a value of type t.
func DeriveIndirectionType(t types.T, indirection []*pg.Node) (_ types.T, err error) {
	defer catchError(&err)
	return resolveSubscriptedType(assignmentTarget{t: t, subscripts: indirection, pos: pgerr.NoPosition}), nil
}

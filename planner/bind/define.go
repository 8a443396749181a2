package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/views"
)

func newDefinitionBinder(env *Env, stmt *parser.Statement) *binder {
	b := newBinder(env, stmt.Ext)
	b.definitionRecorder = &definitionRecorder{seen: map[resolvedNameKey]bool{}, offsets: map[*catalog.SQL]int{}}
	return b
}

// View is the result of binding CREATE VIEW.
type View struct {
	Query        catalog.SQL
	Columns      []catalog.Column
	Associations []*catalog.Association
}

// DefineView validates a CREATE VIEW or CREATE MATERIALIZED VIEW statement, and records its resolved names.
func DefineView(env *Env, stmt *parser.Statement) (_ *View, err error) {
	defer catchError(&err)
	b := newDefinitionBinder(env, stmt)
	excerpt := unwrapResult(stmt.ExtractQueryText())
	name, aliases := stmt.Node.GetViewStmt().GetView(), stmt.Node.GetViewStmt().GetAliases()
	if into := stmt.Node.GetCreateTableAsStmt().GetInto(); into != nil {
		name, aliases = into.Rel, into.ColNames
	}
	view := &catalog.Table{
		Name: name.Relname, Schema: b.env.findCreationSchema(name), Kind: catalog.KindView, View: &catalog.View{},
	}
	view.View.Query.Text = excerpt.Text
	view.Columns = mapSlice(parser.ExtractStrings(aliases), func(name string) catalog.Column {
		return catalog.Column{Name: name}
	})
	view.Associations = b.declareAssociations(stmt, view, excerpt.Offset)

	var bound *boundView
	b.runInText(&sourceText{isRecorded: true}, relocateBy(excerpt.Offset), func() {
		q := b.bindViewQuery(view)
		view.Columns = deriveViewColumns(q, view.Columns)
		bound = b.viewBinder.buildBoundView(q)
	})
	view.View.Query.ResolvedNames = b.definitionRecorder.resolvedNames
	b.viewBinder = nil
	for sql := range b.definitionRecorder.offsets { // later error positions are relative to the statement
		b.definitionRecorder.offsets[sql] += excerpt.Offset
	}
	b.checkAssociations(stmt, view, b.referenceBoundView(bound, view, view.Name, listColumnNames(view)).entries[0])
	return &View{view.View.Query, view.Columns, view.Associations}, nil
}

func (env *Env) findCreationSchema(name *pg.RangeVar) catalog.OID {
	schemas := env.Resolver.ListSearchSchemas(false)
	if name.Schemaname != "" {
		schemas = []*catalog.Schema{env.Resolver.Catalog.FindSchemaByName(name.Schemaname)}
	}
	if len(schemas) == 0 || schemas[0] == nil {
		return 0
	}
	return schemas[0].OID
}

func deriveViewColumns(q *query, aliases []catalog.Column) (columns []catalog.Column) {
	if len(aliases) > len(q.cols) {
		throwError(pgerr.New(pgerr.SyntaxError, "CREATE VIEW specifies more column names than columns"))
	}
	for i, col := range q.cols {
		if i < len(aliases) {
			col.name = aliases[i].Name
		}
		if slices.ContainsFunc(columns, func(c catalog.Column) bool { return c.Name == col.name }) {
			throwError(pgerr.New(pgerr.DuplicateColumn, `column "%s" specified more than once`, col.name))
		}
		columns = append(columns, catalog.Column{Name: col.name, Type: col.t})
	}
	return columns
}

// DefineAssociations validates the associations of a CREATE TABLE statement. table must have its columns set.
func DefineAssociations(env *Env, stmt *parser.Statement, table *catalog.Table) (_ []*catalog.Association, err error) {
	defer catchError(&err)
	if len(stmt.Associations()) == 0 {
		return nil, nil
	}
	b := newDefinitionBinder(env, stmt)
	table = table.Clone()
	table.Associations = b.declareAssociations(stmt, table, 0)
	b.definitionRecorder.table = table
	b.checkAssociations(stmt, table,
		b.openRelation(table, table.Name, listColumnNames(table), pgerr.NoPosition).entries[0])
	return table.Associations, nil
}

// declareAssociations converts the associations of stmt to catalog definitions, and records the offsets of their
// conditions relative to base.
func (b *binder) declareAssociations(
	stmt *parser.Statement, owner *catalog.Table, base int,
) (defs []*catalog.Association) {
	for _, a := range stmt.Associations() {
		if slices.ContainsFunc(defs, func(def *catalog.Association) bool { return def.Name == a.Name }) {
			throwErrorAt(a.Pos, pgerr.DuplicateObject, `association "%s" specified more than once`, a.Name)
		}
		def := &catalog.Association{Name: a.Name}
		defs = append(defs, def)
		if a.Target == nil {
			if owner.Kind != catalog.KindView || len(a.ExportedName) > 2 {
				throwError(pgerr.New(pgerr.SyntaxError, "an association needs JOIN and a target").WithPosition(a.Pos).
					WithHint("Only a view can pass one on, as from_item.name."))
			}
			def.From, def.FromName = b.env.splitName(a.ExportedName, a.Pos)
			b.definitionRecorder.offsets[&def.Condition] = a.Pos - base
			continue
		}
		def.TargetSchema = a.Target.Schemaname
		def.Target = a.Target.Relname
		def.Condition.Text = a.Condition.Text
		b.definitionRecorder.offsets[&def.Condition] = a.Condition.Offset - base
		if a.Cardinality != (parser.Cardinality{}) {
			def.Cardinality = a.Cardinality.String()
		}
		if a.DefaultFilter.Text != "" {
			def.DefaultFilter = &catalog.SQL{Text: a.DefaultFilter.Text}
			b.definitionRecorder.offsets[def.DefaultFilter] = a.DefaultFilter.Offset - base
		}
		// A target that was found in another schema is stored qualified, so that it is independent of the reader's
		// search path.
		declared := &association{binder: b, def: def, schema: owner.Schema}
		if target, err := declared.resolveTarget(); err == nil && target.Schema != owner.Schema && !target.Temporary {
			def.TargetSchema = b.env.Resolver.Catalog.FindSchema(target.Schema).Name
		}
	}
	return defs
}

// checkAssociations binds each association of owner whose target exists, to report errors at definition time. rte
// references owner.
func (b *binder) checkAssociations(stmt *parser.Statement, owner *catalog.Table, rte *rangeTableEntry) {
	b.definitionRecorder.recordsConditions = true
	for i, def := range owner.Associations {
		pos := stmt.Associations()[i].Pos
		// ALTER TABLE can give a column the name of an association, and a dump of that table must restore.
		if _, exists := owner.FindAttr(def.Name); exists && !b.env.SkipBodyCheck {
			throwErrorAt(pos, pgerr.DuplicateColumn, `association "%s" has the name of a column`, def.Name)
		}
		if def.FromName != "" {
			continue
		}
		def.Condition.ResolvedNames = []catalog.ResolvedName{catalog.NewResolvedRelation(catalog.OwnerTablePos, owner)}
		a := rte.findAssociation(def.Name)
		// When a view is being replaced, a self-association still resolves to the old version, so it is skipped.
		if target, err := a.resolveTarget(); err == nil &&
			(target == owner || target.Schema != owner.Schema || target.Name != owner.Name) {
			// A dump may create the objects that a condition names after its owner, so it is checked as a function body
			// is.
			if err := a.checkConditions(pos); err != nil && !b.env.SkipBodyCheck {
				throwError(err)
			}
			def.Condition.ResolvedNames = append(def.Condition.ResolvedNames,
				catalog.NewResolvedRelation(catalog.AssociationTargetPos, target))
		}
	}
}

// checkConditions binds the conditions of a, which is declared at offset pos.
func (a *association) checkConditions(pos int) (err error) {
	defer catchError(&err)
	a.bindHop(newScope(nil), views.AssociationPath{Steps: []views.Step{{Name: a.def.Name}}, Pos: pos}, 0)
	return nil
}

// DefineFunction sets fn.Body from the CREATE FUNCTION statement stmt, and validates it. The other fields of fn must be
// set.
func DefineFunction(env *Env, stmt *parser.Statement, fn *catalog.Function) (err error) {
	defer catchError(&err)
	b := newDefinitionBinder(env, stmt)
	excerpt := unwrapResult(stmt.ExtractBodyText())
	fn.Body = catalog.SQL{Text: excerpt.Text}
	fn.ResultName = stmt.ResultName()
	fn.StandardBody = stmt.Node.GetCreateFunctionStmt().SqlBody != nil
	hasPolymorphicArgs := slices.ContainsFunc(fn.ArgTypes(), isPolymorphic)
	switch {
	case fn.StandardBody && hasPolymorphicArgs:
		return pgerr.New(pgerr.InvalidFunctionDefinition,
			"SQL function with unquoted function body cannot have polymorphic arguments")
	case env.SkipBodyCheck && !fn.StandardBody:
		return nil
	}
	b.definitionRecorder.function = fn
	b.runInText(&sourceText{isRecorded: true, isLateBound: !fn.StandardBody}, relocateBy(excerpt.Offset), func() {
		// As in PostgreSQL, the names in a PL/pgSQL or polymorphic body are resolved only at call time.
		if body := unwrapResult(parseBody(fn)); !hasPolymorphicArgs && fn.Language != catalog.LanguagePLpgSQL {
			b.inliner.checkBody(fn, body)
		}
	})
	fn.Body.ResolvedNames = b.definitionRecorder.resolvedNames
	return nil
}

// checkStatements binds the statements of the body, up to the first utility statement, which may change name
// resolution.
func (in *inlinedCall) checkStatements(args []plan.Expr) {
	in.setInputs(args)
	var last *query
	for _, stmt := range in.body.Queries {
		if !IsStatement(stmt.Node) {
			return
		}
		in.enterStatement(stmt)
		in.sourceText.topNode = stmt.Node
		last = in.bindStatement(stmt.Node, nil)
	}
	if in.fn.Language != catalog.LanguageSQL || in.body.ReturnsVoid {
		return
	}
	if last == nil || len(last.cols) == 0 {
		throwError(in.newReturnMismatchError().
			WithDetail("The function's final statement must be a SELECT or have RETURNING."))
	}
}

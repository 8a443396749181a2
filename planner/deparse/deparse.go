// Package deparse prints stored queries, expressions and function bodies in PostgreSQL 16's normalized form:
// stars expanded, aliases unique, implicit casts explicit, constants typed, and objects under their current names.
//
// It deparses at read time. The binder resolves the stored text into a [bind.Resolution], and this package prints
// the parse tree with those annotations. It resolves no name itself, checks no privilege and evaluates nothing.
//
// The invariant is that the printed text, parsed under the same search path, has the meaning of the stored one.
// That takes precedence where PostgreSQL's form would change the meaning, and it includes Coppice's extensions.
//
// Start with [Deparser], then select.go for queries and expr.go for the expression tree.
package deparse

import (
	"strings"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/catalog/system"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// Deparser implements [system.Deparser] for the search path and the output settings of one session.
//
// A text that no longer binds, or that exceeds the step limit or the parser's depth limit even in the compact form,
// fails the statement through [pgerr.AbortStatement]. The stored text is no substitute, since it lacks later renames.
type Deparser struct{ Env *bind.Env }

// FormatView implements [system.Deparser].
func (d Deparser) FormatView(view *catalog.Table, layout system.Layout) (text string, fromItems []system.FromItem) {
	object := `view "` + view.Name + `"`
	resolution, err := bind.ResolveView(d.Env, view)
	abortOnError(err, object)
	query := resolution.Statements[0].Node
	p, err := d.runPrinter(resolution, layout, func(p *printer) {
		p.keepsAliases = len(view.Associations) > 0
		p.outputTypes = mapSlice(view.Columns, func(column catalog.Column) types.T { return column.Type })
		p.writeStatement(query, outputLabels{names: view.GetColumnNames(view.ListAttrs()), areVisible: true})
	})
	abortOnError(err, object)
	return string(p.text), p.listFromItems(query.GetSelectStmt())
}

// FormatExpr implements [system.Deparser].
func (d Deparser) FormatExpr(stored system.StoredExpr, layout system.Layout) string {
	object := "the expression " + stored.SQL.Text
	resolution, err := bind.ResolveExpr(d.Env, stored.Table, stored.SQL)
	abortOnError(err, object)
	p, err := d.runPrinter(resolution, layout, func(p *printer) { p.writeStoredExpr(stored) })
	abortOnError(err, object)
	return string(p.text)
}

// FormatBody implements [system.Deparser].
func (d Deparser) FormatBody(fn *catalog.Function) string {
	object := `function "` + fn.Name + `"`
	resolution, err := bind.ResolveBody(d.Env, fn)
	abortOnError(err, object)
	words, _ := parser.Tokenize(fn.Body.Text) // the text has just been parsed
	isReturn := words[0].Name == "return"
	p, err := d.runPrinter(resolution, system.Layout{IsSingleLine: isReturn}, func(p *printer) {
		p.writeBody(fn, isReturn)
	})
	abortOnError(err, object)
	return string(p.text)
}

// abortOnError fails the statement if err is set, with object in the error's context.
func abortOnError(err error, object string) {
	if err != nil {
		failure := *pgerr.ConvertError(err)
		failure.Position = pgerr.NoPosition // it is an offset in the stored text
		failure.Where = "deparsing " + object
		pgerr.AbortStatement(&failure)
	}
}

// depthMargin is the number of nesting levels that is reserved for the statement around a printed text, such as CREATE
// VIEW.
const depthMargin = 8

// runPrinter calls write, and returns the printer that holds its text.
// If that text exceeds the step limit or the parser's depth limit, it is printed again in the compact form.
func (d Deparser) runPrinter(
	resolution *bind.Resolution, layout system.Layout, write func(*printer),
) (p *printer, err error) {
	for _, isCompact := range []bool{false, true} {
		p = newPrinter(d.Env, resolution, layout)
		p.isCompact = isCompact
		p.layout.IsPretty = layout.IsPretty || isCompact
		margin := selectValue(isCompact, 0, depthMargin)
		err = p.tryWrite(write)
		if err == nil && parser.ExceedsDepthLimit(strings.Repeat("(",
			margin)+string(p.text)+strings.Repeat(")", margin)) {
			err = pgerr.New(pgerr.StatementTooComplex, "the normalized text exceeds the parser's depth limit")
		}
		if !pgerr.HasCode(err, pgerr.StatementTooComplex) {
			break
		}
	}
	return p, err
}

func (p *printer) writeStoredExpr(stored system.StoredExpr) {
	p.scope = &scope{}
	e := p.convertExpr(p.resolution.Statements[0].Node)
	if stored.Type.Def != nil {
		e = p.coerceWithModifier(e, stored.Type, implicitCast)
	}
	p.writeEnclosed(stored.IsIndexKey && !e.hasCallSyntax(), func() { p.writeExpr(e, hideImplicitCast) })
}

// writeBody writes the body of fn, which is a RETURN statement or a BEGIN ATOMIC block.
func (p *printer) writeBody(fn *catalog.Function, isReturn bool) {
	p.function = fn
	p.scope = &scope{}
	// The binder reads an untyped result as the function's result type, so only a string may be labeled as text.
	labels := outputLabels{areUntypedText: p.function.Result.Category == types.CategoryString}
	if isReturn {
		p.writeStatement(p.resolution.Statements[0].Node, labels)
		return
	}
	p.write("BEGIN ATOMIC\n")
	p.indent = 1
	for i, statement := range p.resolution.Statements {
		// From the first utility statement on, names are resolved at each call, so the stored text is current.
		if !bind.IsStatement(statement.Node) {
			p.write(" ", skipStatements(fn.Body.Text, i))
			return
		}
		p.writeStatement(statement.Node, labels)
		p.write(";\n")
	}
	p.write("END")
}

// skipStatements returns the rest of the BEGIN ATOMIC block body after its first count statements.
func skipStatements(body string, count int) string {
	words, _ := parser.Tokenize(body) // the text has just been parsed
	start := 2
	for ; count > 0 || words[start].Text == ";"; start++ {
		if words[start].Text != ";" && words[start+1].Text == ";" {
			count--
		}
	}
	return body[words[start].Start:]
}

package deparse

import (
	"bytes"
	"strings"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/catalog/system"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// PostgreSQL's indentation widths. From maxIndent on, the indentation grows more slowly and wraps around.
const (
	clauseIndent = 8
	itemIndent   = 4
	maxIndent    = 40
)

// The step limit of a printer is baseStepLimit plus stepsPerByte for each byte of the stored text. The normalized form
// repeats some operands, such as that of BETWEEN, so without a limit a nested text would take exponential time.
const (
	baseStepLimit = 1 << 21
	stepsPerByte  = 16
	pollInterval  = 1 << 12
)

// printer holds the state for deparsing one stored text.
type printer struct {
	env        *bind.Env
	resolution *bind.Resolution
	extensions *parser.Extensions
	layout     system.Layout
	// function is set while a function body is printed.
	function *catalog.Function
	// keepsAliases preserves the names of the top-level FROM items, which a view's associations reference.
	keepsAliases bool
	// outputTypes has the column types of the view being printed.
	outputTypes []types.T
	// isCompact makes the pretty layout also omit the parentheses within a chain of one left-associative operator.
	// It also keeps the syntax of BETWEEN and IN, whose normalized form repeats an operand, and omits the implicit
	// casts of operands.
	isCompact bool

	text           []byte
	indent         int
	remainingSteps int

	scope   *scope
	entries map[*bind.RangeEntry]*entryNames
	// filters lists the association filters that are being printed, outermost first.
	filters []associationFilter
}

func newPrinter(env *bind.Env, resolution *bind.Resolution, layout system.Layout) *printer {
	p := &printer{
		env: env, resolution: resolution, layout: layout,
		remainingSteps: baseStepLimit,
		entries:        map[*bind.RangeEntry]*entryNames{},
	}
	if len(resolution.Statements) > 0 {
		p.extensions = resolution.Statements[0].Ext
		p.remainingSteps += stepsPerByte * len(resolution.Statements[0].Source)
	}
	return p
}

// abort is the panic value that unwinds the printer to tryWrite.
type abort struct{ err error }

// tryWrite calls write, and returns the error that aborted it, if any.
func (p *printer) tryWrite(write func(*printer)) (err error) {
	defer func() {
		switch recovered := recover().(type) {
		case nil:
		case abort:
			err = recovered.err
		default:
			panic(recovered)
		}
	}()
	write(p)
	return nil
}

// requireValue returns value, or aborts printing if err is set.
func requireValue[T any](value T, err error) T {
	if err != nil {
		panic(abort{err})
	}
	return value
}

// countStep aborts printing if the step limit is exceeded or the statement has been cancelled.
func (p *printer) countStep() {
	p.remainingSteps--
	if p.remainingSteps < 0 {
		panic(abort{pgerr.New(pgerr.StatementTooComplex, "the normalized text exceeds the deparser's step limit")})
	}
	if p.remainingSteps%pollInterval == 0 && p.env.CheckInterrupt != nil {
		if err := p.env.CheckInterrupt(); err != nil {
			panic(abort{err})
		}
	}
}

func (p *printer) write(texts ...string) {
	for _, text := range texts {
		p.text = append(p.text, text...)
	}
}

func (p *printer) writeIf(condition bool, texts ...string) {
	if condition {
		p.write(texts...)
	}
}

// writeEnclosed calls writeContent, between parentheses if isEnclosed is set.
func (p *printer) writeEnclosed(isEnclosed bool, writeContent func()) {
	p.writeIf(isEnclosed, "(")
	writeContent()
	p.writeIf(isEnclosed, ")")
}

// writeList calls writeItem for each of items, with commas between them.
func writeList[T any](p *printer, items []T, writeItem func(T)) {
	for i, item := range items {
		p.writeIf(i > 0, ", ")
		writeItem(item)
	}
}

func (p *printer) quoteName(name string) string { return p.env.Resolver.QuoteName(name) }

func (p *printer) quoteNames(names []string) string {
	return strings.Join(mapSlice(names, p.quoteName), ", ")
}

func (p *printer) trimSpaces() { p.text = bytes.TrimRight(p.text, " ") }

// startLine starts a line at the current indentation plus offset, unless the layout is a single line.
func (p *printer) startLine(offset int) {
	if p.layout.IsSingleLine {
		return
	}
	width := max(p.indent, 0)
	if width >= maxIndent {
		width = (width - maxIndent) / (clauseIndent / 2) % maxIndent
	}
	p.trimSpaces()
	p.write("\n", strings.Repeat(" ", width+offset))
}

// writeClauseKeyword writes keyword on a new line, at offset from the indentation of the enclosing query.
func (p *printer) writeClauseKeyword(keyword string, offset int) {
	p.indent -= clauseIndent
	p.startLine(offset)
	p.indent += clauseIndent
	p.write(keyword)
}

// indentClauses increases the indentation for the clauses of a statement or of WITH.
func (p *printer) indentClauses() {
	p.indent += clauseIndent
	p.writeIf(!p.layout.IsSingleLine, " ")
}

// writeWrapped writes an item of a select list or FROM clause. If mayWrap is set, the item starts a new line when it
// exceeds the wrap column or mustWrap is set. It reports whether the item spans several lines.
func (p *printer) writeWrapped(mayWrap, mustWrap bool, writeItem func()) (isMultiline bool) {
	preceding := p.text
	p.text = nil
	writeItem()
	item := p.text
	p.text = preceding
	if !p.layout.IsSingleLine && p.layout.WrapColumn >= 0 {
		rest, startsLine := bytes.CutPrefix(item, []byte("\n"))
		lineLength := len(p.text) - bytes.LastIndexByte(p.text, '\n') - 1
		if startsLine {
			p.trimSpaces()
		} else if mayWrap && (mustWrap || lineLength+len(item) > p.layout.WrapColumn) {
			p.writeClauseKeyword("", itemIndent)
		}
		isMultiline = bytes.IndexByte(rest, '\n') >= 0
	}
	p.text = append(p.text, item...)
	return isMultiline
}

func mapSlice[A, B any](items []A, transform func(A) B) []B {
	results := make([]B, len(items))
	for i, item := range items {
		results[i] = transform(item)
	}
	return results
}

// selectValue returns ifTrue or ifFalse, depending on condition.
func selectValue[T any](condition bool, ifTrue, ifFalse T) T {
	if condition {
		return ifTrue
	}
	return ifFalse
}

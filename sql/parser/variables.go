package parser

import (
	"slices"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// Signature is the part of a routine's definition that the names in its body depend on.
type Signature struct {
	// OID and Name are unset for a DO block.
	OID    uint32
	Name   string
	Params []Param
	// ResultName is the variable in which a SQLScript body stores its result.
	ResultName              string
	ReturnsSet, ReturnsVoid bool
}

// Param is a parameter of a routine. Name may be empty.
type Param struct {
	Name          string
	Input, Output bool
}

// Variable is a parameter or a declared variable. Slot is its index in the routine's activation record.
type Variable struct {
	Name              string
	Slot              int
	Constant, NotNull bool
}

// namespace is an immutable list of the visible names, innermost first.
type namespace struct {
	outer *namespace
	name  string
	// variable is nil in the entry that opens a block or a loop, whose name is the label.
	variable *Variable
}

func (n *namespace) findVariable(name string) *Variable {
	for ; n != nil; n = n.outer {
		if n.variable != nil && n.name == name {
			return n.variable
		}
	}
	return nil
}

// findLabeledVariable returns the variable called name from the innermost block that has label and declares such a
// variable, or nil.
func (n *namespace) findLabeledVariable(label, name string) *Variable {
	var found *Variable
	for ; n != nil; n = n.outer {
		switch {
		case n.variable == nil && n.name == label && found != nil:
			return found
		case n.variable == nil:
			found = nil
		case n.name == name && found == nil:
			found = n.variable
		}
	}
	return nil
}

// Precedence selects how a name that matches both a column and a variable is resolved.
type Precedence uint8

// The precedences. Ambiguous makes such a name an error.
const (
	PreferColumn Precedence = iota
	PreferVariable
	Ambiguous
)

// Scope is the context of a statement or an expression in a routine's body.
type Scope struct {
	Body *Body
	// Variables is a superset of the variables that the statement reads. They are passed as its parameters at
	// execution.
	Variables []*Variable
	// RowLimit, if positive, is the number of rows after which a SELECT stops.
	RowLimit int64

	names *namespace
}

// FindVariable returns the innermost variable called name, or nil.
func (s *Scope) FindVariable(name string) *Variable {
	if name == "" {
		return nil
	}
	return s.names.findVariable(name)
}

// FindQualifiedVariable returns the variable qualifier.name, or nil. The qualifier is a label or the routine's name.
func (s *Scope) FindQualifiedVariable(qualifier, name string) *Variable {
	if name == "" {
		return nil
	}
	if v := s.names.findLabeledVariable(qualifier, name); v != nil || qualifier != s.Body.Name {
		return v
	}
	return s.names.findVariable(name)
}

// ListNames returns the names of the visible variables.
func (s *Scope) ListNames() (names []string) {
	for n := s.names; n != nil; n = n.outer {
		if n.variable != nil {
			names = append(names, n.name)
		}
	}
	return names
}

func (b *Body) newVariable(name string) *Variable {
	b.SlotCount++
	return &Variable{Name: name, Slot: b.SlotCount - 1}
}

// declareParams assigns the first slots to the parameters. Output parameters are variables only if withOutputs is true.
func (b *Body) declareParams(withOutputs bool) *namespace {
	names := &namespace{name: b.Name}
	for _, param := range b.Params {
		if !param.Input && !withOutputs {
			continue
		}
		v := b.newVariable(param.Name)
		names = &namespace{names, v.Name, v}
		b.Positional = append(b.Positional, v)
		if param.Input {
			b.Inputs = append(b.Inputs, v)
		}
		if param.Output && withOutputs {
			b.Outputs = append(b.Outputs, v)
		}
	}
	return names
}

// resolveQueries sets the Scope of each statement of a LANGUAGE sql body.
func (b *Body) resolveQueries() {
	names := b.declareParams(false)
	for i, query := range b.Queries {
		query.Scope = &Scope{Body: b, Variables: b.Inputs, names: names}
		if i == len(b.Queries)-1 && !b.ReturnsSet && !b.ReturnsVoid {
			query.limitRows(1)
		}
	}
}

// limitRows makes a SELECT stop after rowCount rows. Any other statement runs to completion.
func (s *Statement) limitRows(rowCount int64) {
	if query := s.Node.GetSelectStmt(); query != nil && query.IntoClause == nil {
		s.Scope.RowLimit = rowCount
	}
}

// declareVariable makes a new variable visible to the rest of the current block.
func (p *stepParser) declareVariable(name string) *Variable {
	v := p.body.newVariable(name)
	p.names = &namespace{p.names, name, v}
	return v
}

// openScope opens the scope of a block or loop with label, and returns the function that closes it.
func (p *stepParser) openScope(label string) (closeScope func()) {
	outer := p.names
	p.names = &namespace{outer: outer, name: label}
	return func() { p.names = outer }
}

// checkUniqueName rejects name if the current block already declares it. SQLScript allows redeclaration.
func (p *stepParser) checkUniqueName(name string, pos int) {
	for n := p.names; n.variable != nil && !p.colonVariables; n = n.outer {
		if n.name == name {
			abortParse(pgerr.New(pgerr.SyntaxError, `duplicate declaration of "%s"`, name).WithPosition(pos))
		}
	}
}

// getIdentifier returns token i as an identifier, or "" if it cannot be one in an expression.
func (p *stepParser) getIdentifier(i int) string {
	if p.isName(i) || p.hasKind(i-1, '.') && p.getToken(i).keyword != pg.KeywordKind_NO_KEYWORD {
		return p.parseIdentifier(i)
	}
	return ""
}

// findPositionalParam returns the parameter that token i names as $n, or nil.
func (p *stepParser) findPositionalParam(i int) *Variable {
	if !p.hasKind(i, pg.Token_PARAM) {
		return nil
	}
	number, err := strconv.Atoi(p.getTokenText(i)[1:])
	if err != nil || number < 1 || number > len(p.body.Positional) {
		return nil
	}
	return p.body.Positional[number-1]
}

// resolveVariable resolves name, label.name or $n at token i. It returns the variable, or nil, and the next token.
func (p *stepParser) resolveVariable(i int) (v *Variable, next int) {
	if p.hasKind(i, pg.Token_PARAM) {
		return p.findPositionalParam(i), i + 1
	}
	scope := Scope{Body: p.body, names: p.names}
	if p.hasKind(i+1, '.') {
		if v = scope.FindQualifiedVariable(p.parseIdentifier(i), p.getIdentifier(i+2)); v != nil {
			return v, i + 3
		}
	}
	return scope.FindVariable(p.parseIdentifier(i)), i + 1
}

// newScope returns the scope of the statement in spans. It includes each visible variable whose name matches a token in
// spans.
func (p *stepParser) newScope(spans ...span) *Scope {
	scope := &Scope{Body: p.body, names: p.names}
	addVariable := func(v *Variable) {
		if v == nil || slices.Contains(scope.Variables, v) {
			return
		}
		scope.Variables = append(scope.Variables, v)
		p.body.Sequential = p.body.Sequential || v == p.body.Found
	}
	identifiers, hasUnicodeEscape := map[string]bool{}, false
	for _, r := range spans {
		for i := r.lo; i < r.hi; i++ {
			addVariable(p.findPositionalParam(i))
			identifiers[p.getIdentifier(i)] = true
			hasUnicodeEscape = hasUnicodeEscape || p.hasKind(i, pg.Token_UIDENT)
		}
	}
	for n := p.names; n != nil; n = n.outer {
		if n.name != "" && (identifiers[n.name] || hasUnicodeEscape) {
			addVariable(n.variable)
		}
	}
	return scope
}

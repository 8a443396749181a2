package bind

import (
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// activationRecord holds the variables of a routine while a statement of its body is bound.
type activationRecord struct {
	// scope is the lexical scope of the statement.
	scope *parser.Scope
	// variables is indexed by slot.
	variables []*variable
}

// variable is a parameter or a declared variable, with its value at the current statement.
type variable struct {
	t      types.T
	value  plan.Expr
	isRead bool
}

func newActivationRecord(body *parser.Body) *activationRecord {
	return &activationRecord{variables: make([]*variable, body.SlotCount)}
}

// readVariable marks v as read and returns its binding. It returns nil if v is nil.
func (f *activationRecord) readVariable(v *parser.Variable) *variable {
	if v == nil {
		return nil
	}
	read := f.variables[v.Slot]
	read.isRead = true
	return read
}

// findVariable returns the innermost variable called name, or nil. The receiver may be nil.
func (f *activationRecord) findVariable(name string) *variable {
	if f == nil {
		return nil
	}
	return f.readVariable(f.scope.FindVariable(name))
}

// findQualified returns the variable label.name, or nil. The receiver may be nil.
func (f *activationRecord) findQualified(label, name string) *variable {
	if f == nil {
		return nil
	}
	return f.readVariable(f.scope.FindQualifiedVariable(label, name))
}

// findPositional returns the parameter at index, or nil. The receiver may be nil.
func (f *activationRecord) findPositional(index int) *variable {
	if f == nil || index < 0 || index >= len(f.scope.Body.Positional) {
		return nil
	}
	return f.readVariable(f.scope.Body.Positional[index])
}

func (src *sourceText) requireVariable(name string, pos int) *variable {
	v := src.activation.findVariable(name)
	if v == nil {
		throwError(addSpellingHint(pgerr.New(pgerr.SyntaxError, `"%s" is not a known variable`, name).
			WithPosition(pos), name,
			src.activation.scope.ListNames()))
	}
	return v
}

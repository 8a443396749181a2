package parser

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// checkParameters rejects each $n that only pg_query's grammar accepts. That grammar also parses normalised statements,
// so it allows a parameter instead of several string literals, and directly before an identifier. The locations in tree
// are offsets into text, and shift is added to the error's position.
func checkParameters(tree *pg.ParseResult, text string, shift int) error {
	if !containsParameter(text) {
		return nil
	}
	first, message := len(text), ""
	reject := func(parameter *pg.ParamRef, reason string) {
		if parameter != nil && int(parameter.Location) < first {
			first, message = int(parameter.Location), reason
		}
	}
	Walk(tree, func(node any) bool {
		if parameter, ok := node.(*pg.ParamRef); ok && hasTrailingJunk(text[parameter.Location:]) {
			reject(parameter, "trailing junk after parameter")
		}
		for _, operand := range getLiteralOperands(node) {
			reject(operand.GetParamRef(), "syntax error")
		}
		return true
	})
	if message == "" {
		return nil
	}
	return pgerr.New(pgerr.SyntaxError, `%s at or near "%s"`, message, readWord(text[first:])).
		WithPosition(first + shift)
}

// getLiteralOperands returns the children of node for which PostgreSQL's grammar requires a literal.
func getLiteralOperands(node any) []*pg.Node {
	switch n := node.(type) {
	case *pg.DefElem: // PASSWORD $1
		return []*pg.Node{n.Arg}
	case *pg.VariableSetStmt: // SET name = $1, SET ROLE $1, SET TIME ZONE $1
		return n.Args
	case *pg.TypeCast: // date $1, interval $1 day
		if n.Location < 0 {
			return []*pg.Node{n.Arg}
		}
	case *pg.FuncCall: // EXTRACT($1 FROM d)
		if n.Funcformat == pg.CoercionForm_COERCE_SQL_SYNTAX &&
			n.Funcname[len(n.Funcname)-1].GetString_().GetSval() == "extract" {
			return n.Args[:1]
		}
	}
	return nil
}

const digits = "0123456789"

// containsParameter reports whether a digit follows any dollar sign in text.
func containsParameter(text string) bool {
	for {
		_, rest, found := strings.Cut(text, "$")
		if !found || rest == "" {
			return false
		}
		if strings.IndexByte(digits, rest[0]) >= 0 {
			return true
		}
		text = rest
	}
}

// hasTrailingJunk reports whether an identifier directly follows the parameter at the start of text.
func hasTrailingJunk(text string) bool {
	rest := strings.TrimLeft(text[1:], digits)
	return rest != "" && isIdentifierStart(rune(rest[0]))
}

func isIdentifierStart(r rune) bool { return r == '_' || r >= 0x80 || 'a' <= r|0x20 && r|0x20 <= 'z' }

// readWord returns the longest prefix of text that consists of identifier characters.
func readWord(text string) string {
	rest := strings.TrimLeftFunc(text, func(r rune) bool {
		return isIdentifierStart(r) || strings.ContainsRune("$"+digits, r)
	})
	return text[:len(text)-len(rest)]
}

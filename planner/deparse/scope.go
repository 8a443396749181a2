package deparse

import (
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/sql/ident"
)

// scope is the state of one query level while it is printed.
type scope struct {
	parent *scope
	// aliases has the name of each range-table entry. The names are unique among this scope and its ancestors.
	aliases map[string]bool
	// lastSuffixes has the last number that was appended to a name to make it unique.
	lastSuffixes map[string]int
	cteNames     []string
	outputs      []output
	// windows holds the definitions of the WINDOW clause.
	windows []*pg.Node
	// qualifiesColumns is false only in an outermost query with one range-table entry, and in a table's expression.
	qualifiesColumns bool
	isInGroupBy      bool
	// groupingSetKeys has the keys of a GROUP BY that denotes several grouping sets.
	groupingSetKeys []*expr
}

// enterScope starts a query level, and returns the function that ends it and restores the indentation.
func (p *printer) enterScope() (leave func()) {
	p.countStep()
	outer, indent := p.scope, p.indent
	p.scope = &scope{parent: outer, aliases: map[string]bool{}, lastSuffixes: map[string]int{}, qualifiesColumns: true}
	return func() { p.scope, p.indent = outer, indent }
}

// containsScope reports whether s or one of its ancestors satisfies isMatch.
func (s *scope) containsScope(isMatch func(*scope) bool) bool {
	for ; s != nil; s = s.parent {
		if isMatch(s) {
			return true
		}
	}
	return false
}

func (s *scope) isAliasTaken(name string) bool {
	return s.containsScope(func(s *scope) bool { return s.aliases[name] })
}

func (s *scope) hasEntries() bool {
	return s.containsScope(func(s *scope) bool { return len(s.aliases) > 0 })
}

func (s *scope) hasCTE(name string) bool {
	return s.containsScope(func(s *scope) bool { return slices.Contains(s.cteNames, name) })
}

// reserveAlias reserves and returns a unique alias that is based on name.
func (s *scope) reserveAlias(name string) string {
	alias := makeUnique(name, s.lastSuffixes, s.isAliasTaken)
	s.aliases[alias] = true
	return alias
}

// makeUnique returns name or, if that is taken, name with the next free numeric suffix after lastSuffixes[name].
func makeUnique(name string, lastSuffixes map[string]int, isTaken func(string) bool) string {
	unique := name
	for isTaken(unique) {
		lastSuffixes[name]++
		suffix := "_" + strconv.Itoa(lastSuffixes[name])
		unique = strings.ToValidUTF8(name[:min(len(name), ident.MaxLength-len(suffix))], "") + suffix
	}
	return unique
}

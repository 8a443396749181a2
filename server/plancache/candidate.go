package plancache

import (
	"fmt"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/sql/parser"
)

// candidate is a literal that may become a parameter.
type candidate struct {
	literalSource
	// location is that of the literal's A_Const node.
	location int
}

// collectCandidates returns the literals that are A_Const nodes of st, in the order of the text. It omits those whose
// values the binder inspects without a record of the assumption: the literals of ON CONFLICT's arbiter, and those of
// any expression that it may match with another by comparing parse trees.
func collectCandidates(st *Statement, literals []parser.Literal) (candidates []candidate) {
	matchable := collectMatchablePatterns(st.Node)
	isEligible := map[int]bool{}
	parser.Walk(st.Node, func(node any) bool {
		switch n := node.(type) {
		case *pg.InferClause:
			return false
		case *pg.Node:
			return len(matchable) == 0 || !matchable[computePattern(n)]
		case *pg.A_Const:
			isEligible[int(n.Location)] = true
		}
		return true
	})
	for index, literal := range literals {
		signOffset := literal.Offset - 1
		switch {
		case isEligible[literal.Offset]:
			candidates = append(candidates, candidate{literalSource{index: index}, literal.Offset})
		case isEligible[signOffset] && st.Source[signOffset] == '-': // the grammar folds the sign into the constant
			candidates = append(candidates, candidate{literalSource{index: index, isNegated: true}, signOffset})
		}
	}
	return candidates
}

// collectMatchablePatterns returns the patterns of the expressions with constants in GROUP BY, DISTINCT ON, any ORDER
// BY, PARTITION BY and the filters of association paths.
func collectMatchablePatterns(root *pg.Node) map[string]bool {
	patterns := map[string]bool{}
	// A bare constant is an ordinal or a subscript, or else sorts nothing, except in an aggregate's ORDER BY.
	addPatterns := func(clause []*pg.Node, includesBareConstants bool) {
		parser.Walk(clause, func(node any) bool {
			if n, ok := node.(*pg.Node); ok && (includesBareConstants || n.GetAConst() == nil) {
				if pattern := computePattern(n); strings.Contains(pattern, constantPattern) {
					patterns[pattern] = true
				}
			}
			return true
		})
	}
	parser.Walk(root, func(node any) bool {
		switch n := node.(type) {
		case *pg.SelectStmt:
			addPatterns(n.GroupClause, false)
			addPatterns(n.DistinctClause, false)
			addPatterns(n.SortClause, false)
		case *pg.WindowDef:
			addPatterns(n.PartitionClause, false)
			addPatterns(n.OrderClause, false)
		case *pg.FuncCall:
			for _, item := range n.AggOrder {
				key := item.GetSortBy().GetNode()
				addPatterns([]*pg.Node{key}, key.GetAConst() != nil)
			}
		case *pg.A_Indices:
			addPatterns([]*pg.Node{n.Uidx}, false)
		}
		return true
	})
	return patterns
}

const constantPattern = "\x00"

// computePattern returns a string that is equal for parse trees that differ only in their constants and locations.
func computePattern(root *pg.Node) string {
	var pattern strings.Builder
	parser.Walk(root, func(node any) bool {
		switch n := node.(type) {
		case *pg.A_Const:
			pattern.WriteString(constantPattern)
			return false
		case *pg.String:
			pattern.WriteString(n.Sval)
		case *pg.Node:
			fmt.Fprintf(&pattern, "%T", n.Node)
		}
		return true
	})
	return pattern.String()
}

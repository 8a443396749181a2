package parser

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/sql/pgerr"
)

const (
	// maxDepth bounds the depth of a parse tree. pg_query recurses over the tree in C, where a stack overflow
	// terminates the process.
	maxDepth = 1000
	// maxUncheckedLength is the text length in bytes up to which no depth check is needed: a level takes at least two
	// bytes, as in "+1".
	maxUncheckedLength = 2 * maxDepth
)

// ExceedsDepthLimit reports whether parsing text would fail because it is nested too deeply.
func ExceedsDepthLimit(text string) bool {
	if len(text) <= maxUncheckedLength {
		return false
	}
	_, err := newSource(text)
	return pgerr.HasCode(err, pgerr.StatementTooComplex)
}

func newTooDeepError() *pgerr.Error {
	return pgerr.New(pgerr.StatementTooComplex, "statement is nested too deeply").
		WithHint("A chain of operators, path steps, joins or set operations may have at most %d links.", maxDepth)
}

// nestingLevel accumulates an upper bound on the tree depth within a bracket or a CASE. It consists of segments, such
// as list items, that are siblings in the parse tree.
type nestingLevel struct {
	isCase bool
	// chainLength counts joins and set operations, which nest across segments.
	chainLength int
	// operatorCount counts the current segment's operators and keywords. childDepth is the maximum depth of its inner
	// levels.
	operatorCount, childDepth int
	maxSegmentDepth           int
	// pendingBetweens counts the BETWEEN operators whose AND has not been read yet.
	pendingBetweens int
	// stepCount counts the dots and subscripts of the current reference. Its tree is flat, but each step can add a
	// join.
	stepCount int
}

func (level *nestingLevel) endSegment() {
	level.maxSegmentDepth = max(level.maxSegmentDepth, level.operatorCount+level.childDepth)
	level.operatorCount, level.childDepth, level.stepCount = 0, 0, 0
}

func (level *nestingLevel) computeDepth() int {
	return level.chainLength + max(level.maxSegmentDepth, level.operatorCount+level.childDepth) + 2
}

type nestingStack []nestingLevel

func (s *nestingStack) topLevel() *nestingLevel { return &(*s)[len(*s)-1] }

func (s *nestingStack) popLevel() {
	if len(*s) > 1 {
		depth := s.topLevel().computeDepth()
		*s = (*s)[:len(*s)-1]
		s.topLevel().childDepth = max(s.topLevel().childDepth, depth)
	}
}

// findBracketLevel returns the index of the innermost level that is not a CASE. In "SELECT 1 case", case is a column
// label without a matching END.
func (s nestingStack) findBracketLevel() int {
	i := len(s) - 1
	for s[i].isCase {
		i--
	}
	return i
}

// popLevelsFrom pops the levels at index i and above, except the outermost.
func (s *nestingStack) popLevelsFrom(i int) {
	for len(*s) > max(i, 1) {
		s.popLevel()
	}
}

// checkDepth returns an error if the parse tree of tokens could be deeper than maxDepth.
func checkDepth(tokens []token) error {
	stack := nestingStack{{}}
	for i, t := range tokens {
		isName := i > 0 && (tokens[i-1].kind == '.' || tokens[i-1].kind == pg.Token_AS)
		if !isName || t.keyword == pg.KeywordKind_NO_KEYWORD {
			stack.consumeToken(t)
		}
		if len(stack) > maxDepth || stack.topLevel().computeDepth() > maxDepth ||
			stack.topLevel().stepCount > maxDepth {
			return newTooDeepError().WithPosition(t.start)
		}
	}
	stack.popLevelsFrom(0)
	if stack.topLevel().computeDepth() > maxDepth {
		return newTooDeepError()
	}
	return nil
}

func (s *nestingStack) consumeToken(t token) {
	top := s.topLevel()
	switch t.kind {
	case '.':
		top.stepCount++
	case '[':
		top.stepCount++
		*s = append(*s, nestingLevel{})
	case '(', pg.Token_CASE:
		*s = append(*s, nestingLevel{isCase: t.kind == pg.Token_CASE})
	case ')', ']':
		s.popLevelsFrom(s.findBracketLevel())
	case pg.Token_END_P:
		if top.isCase {
			s.popLevel()
		}
	case ';':
		s.popLevelsFrom(s.findBracketLevel() + 1)
		if len(*s) == 1 && s.topLevel().computeDepth() <= maxDepth {
			*s.topLevel() = nestingLevel{}
		}
	case pg.Token_UNION, pg.Token_INTERSECT, pg.Token_EXCEPT, pg.Token_JOIN:
		(*s)[s.findBracketLevel()].chainLength++
		top.endSegment()
	case ',', pg.Token_OR, pg.Token_WHEN:
		top.endSegment()
	case pg.Token_BETWEEN:
		top.pendingBetweens++
		top.operatorCount++
	case pg.Token_AND:
		if top.pendingBetweens == 0 {
			top.endSegment()
		} else {
			top.pendingBetweens--
		}
	case pg.Token_IDENT, pg.Token_UIDENT, pg.Token_ICONST, pg.Token_FCONST, pg.Token_SCONST, pg.Token_USCONST,
		pg.Token_BCONST, pg.Token_XCONST, pg.Token_PARAM:
	default:
		top.operatorCount++
		top.stepCount = 0
	}
}

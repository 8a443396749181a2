package regex

import (
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// Literals are substrings that every match contains. A substring search for them is a prefilter that rejects most
// subjects faster than the DFA.
type Literals struct {
	Texts []string
	// IgnoreCase is true if ASCII letters in Texts match case-insensitively.
	IgnoreCase bool
}

func (l *Literals) collectLiterals(tree *syntax.Regexp) {
	switch {
	case tree.Op == syntax.OpLiteral:
		folds := tree.Flags&syntax.FoldCase != 0
		if !folds || slices.Max(tree.Rune) < utf8.RuneSelf {
			l.Texts = append(l.Texts, string(tree.Rune))
			l.IgnoreCase = l.IgnoreCase || folds
		}
	case tree.Op == syntax.OpConcat, tree.Op == syntax.OpCapture, tree.Op == syntax.OpPlus,
		tree.Op == syntax.OpRepeat && tree.Min > 0:
		for _, part := range tree.Sub {
			l.collectLiterals(part)
		}
	}
}

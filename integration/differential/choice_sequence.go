// Package differential is a differential tester: it searches for statements whose rows, error or side effects differ
// from a reference server's.
//
// A seed determines a script: tables, rows, nested views, routines, grants, queries and writes. Each statement has two
// dialect variants, one with the modelling extensions and one in standard SQL. Coppice runs the first with random
// optimizer switches and executor thresholds. The reference runs the second; it is PostgreSQL, or Coppice with every
// optimisation off.
//
// Every relation has the same five columns, so any statement can be generated, dropped or shrunk independently. Start
// with [NewScript], then [Trial]. effect_expr.go lists where volatile and failing expressions are generated.
package differential

import (
	"math/rand/v2"
	"strings"
)

// choiceSequence records the random choices that produced a statement. Zero is always the simplest choice, so
// truncating the sequence or zeroing a span of it yields a simpler statement that is still valid.
type choiceSequence struct {
	choices []int
	next    int
	// source generates further choices. If it is nil, all further choices are zero.
	source *rand.Rand
}

// drawChoice returns the next choice, in the range [0, n).
func (t *choiceSequence) drawChoice(n int) int {
	if t.next == len(t.choices) {
		if t.source == nil {
			return 0
		}
		t.choices = append(t.choices, t.source.IntN(n))
	}
	t.next++
	return t.choices[t.next-1] % n
}

// drawOneIn returns true with probability 1/n, and false for the simplest choice.
func (t *choiceSequence) drawOneIn(n int) bool { return t.drawChoice(n) == n-1 }

func pickOption[E any](t *choiceSequence, options ...E) E { return options[t.drawChoice(len(options))] }

// These delimiters enclose and separate the two dialect variants of an SQL fragment.
const (
	variantOpen, variantSeparator, variantClose = "⟦", "¦", "⟧"
)

// formatDialectVariants returns a fragment that renders as extended for Coppice and as standard for the reference.
func formatDialectVariants(extended, standard string) string {
	return variantOpen + extended + variantSeparator + standard + variantClose
}

// renderDialect replaces each pair of dialect variants in sql, innermost first, with the one that standard selects.
func renderDialect(sql string, standard bool) string {
	for {
		open := strings.LastIndex(sql, variantOpen)
		if open < 0 {
			return sql
		}
		body, rest, _ := strings.Cut(sql[open+len(variantOpen):], variantClose)
		selected, standardSQL, _ := strings.Cut(body, variantSeparator)
		if standard {
			selected = standardSQL
		}
		sql = sql[:open] + selected + rest
	}
}

package differential

import "fmt"

// The keys of the GIN indexes, as formats of a column.
const (
	arrayKeyFormat    = "ARRAY[%s::bigint, nullif(%[1]s::bigint %% 3, 2)]"
	documentKeyFormat = `(('{"n": [' || %s::text || ']}')::jsonb)`
)

// buildInvertedIndexes returns statements, each after a semicolon, that may create GIN indexes on the table name.
func (g *generator) buildInvertedIndexes(name string) string {
	const format = "; CREATE INDEX ON %s USING gin (%s)%s"
	arrayKey, documentKey := "("+fmt.Sprintf(arrayKeyFormat, "a")+")", fmt.Sprintf(documentKeyFormat, "n")
	predicate := pickOption(g.choiceSequence, "", "", "", " WHERE a IS NOT NULL", " WHERE b > 1")
	return pickOption(g.choiceSequence, "",
		fmt.Sprintf(format, name, arrayKey+", "+documentKey, predicate),
		fmt.Sprintf(format, name, arrayKey, predicate)+fmt.Sprintf(format, name, documentKey+" jsonb_path_ops", ""))
}

// buildInvertedPredicate returns a condition on the key of one of those indexes. Its operand may read another table.
func (g *generator) buildInvertedPredicate(s *scope) string {
	g.addFeature(featureInvertedKey)
	if g.drawOneIn(3) {
		key := fmt.Sprintf(documentKeyFormat, g.pickColumn(s, "n"))
		number := pickOption(g.choiceSequence, "1", "1.00", "2.5", "0", "2")
		return "(" + key + pickOption(g.choiceSequence, ` @> '{"n": [`+number+`]}'`, ` @@ '$.n[*] == `+number+`'`,
			` @? '$.n ? (@ == 2 || @ == `+number+`)'`, ` @> '{"n": []}'`) + ")"
	}
	key := fmt.Sprintf(arrayKeyFormat, g.pickColumn(s, "a"))
	pickElement := func() string {
		if g.drawOneIn(3) {
			return g.buildIntExpr(s, 0) + "::bigint"
		}
		return "(" + g.pickValueOrNull(g.pickIntValue()) + " + 0)::bigint"
	}
	if g.drawOneIn(5) {
		return fmt.Sprintf("(%s = ANY (%s))", pickElement(), key)
	}
	operands := []string{key, "ARRAY[" + pickElement() + pickOption(g.choiceSequence, "", ", "+pickElement()) + "]"}
	first := g.drawChoice(2)
	return fmt.Sprintf("(%s %s %s%s)", operands[first], pickOption(g.choiceSequence, "@>", "&&", "<@", "="),
		operands[1-first], pickOption(g.choiceSequence, "", "", " OR "+g.pickColumn(s, "k")+" = "+g.pickIntValue()))
}

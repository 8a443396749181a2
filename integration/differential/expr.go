package differential

import (
	"fmt"
	"strings"
)

// textLanguage is the language code of text joins. It is one of the string values in the data.
const textLanguage = "x"

func (g *generator) pickInteger() string {
	return fmt.Sprint(g.drawChoice(g.script.distinctValueCount))
}

func (g *generator) pickDecimal() string {
	return pickOption(g.choiceSequence, "1.0", "2.5", "0.0", "-3.5", "2.0")
}

func (g *generator) pickString() string {
	if g.script.distinctValueCount > tinySize.distinctValueCount && !g.drawOneIn(4) {
		return "'w" + g.pickInteger() + "'"
	}
	return pickOption(g.choiceSequence, "'x'", "'y'", "'z'", "'xy'")
}

func (g *generator) pickIntColumnName() string { return pickOption(g.choiceSequence, "a", "b", "k") }

func (g *generator) pickComparisonOperator() string {
	return pickOption(g.choiceSequence, "=", "<", ">=", "<>", "=", ">", "IS DISTINCT FROM", "IS NOT DISTINCT FROM")
}

func (g *generator) pickIntValue() string {
	if g.hasParams && g.drawOneIn(2) {
		return "$1"
	}
	return g.pickInteger()
}

func (g *generator) pickTextValue() string {
	if g.hasParams && g.drawOneIn(2) {
		return "$2"
	}
	return g.pickString()
}

// pickVisibleColumn returns the column name of s or, with probability 1/5 per level, of an enclosing query.
func (g *generator) pickVisibleColumn(s *scope, name string) string {
	for s.outer != nil && g.drawOneIn(5) {
		s = s.outer.withoutPaths()
	}
	return g.pickColumn(s, name)
}

func (g *generator) buildIntExpr(s *scope, depth int) string {
	if depth == 0 {
		return g.pickVisibleColumn(s, g.pickIntColumnName())
	}
	buildOperand := func() string { return g.buildIntExpr(s, depth-1) }
	switch g.drawChoice(14) {
	case 5:
		return "(" + g.pickIntValue() + " + 0)"
	case 6:
		return fmt.Sprintf("(%s %s %s)", buildOperand(), pickOption(g.choiceSequence, "+", "-"), buildOperand())
	case 7:
		return fmt.Sprintf("%s(%s, %s)",
			pickOption(g.choiceSequence, "coalesce", formatDialectVariants("IFNULL", "coalesce"), "nullif",
				"greatest"), buildOperand(), g.pickIntValue())
	case 8:
		return fmt.Sprintf("CASE WHEN %s THEN %s%s END", g.buildPredicate(s, depth-1), buildOperand(),
			pickOption(g.choiceSequence, "", " ELSE 1", " ELSE 4"))
	case 9:
		divisor := g.pickColumn(s, g.pickIntColumnName())
		return fmt.Sprintf("CASE WHEN %s <> 0 THEN 6 / %s END", divisor, divisor)
	case 10:
		return fmt.Sprintf("(%s %% 3)", buildOperand())
	case 11:
		value := buildOperand()
		return formatDialectVariants(g.pickBucketFunction()+"("+value+")",
			"CASE WHEN "+value+" > 2 THEN 5 ELSE coalesce("+value+", 0) END")
	case 12, 13:
		if g.trySpendBudget() {
			return g.buildPureScalarSubquery(s)
		}
	}
	return buildOperand()
}

// pickBucketFunction returns the name of a bucket function. The volatile variant is chosen only where no effect can
// distinguish it from the reference's inline expression.
func (g *generator) pickBucketFunction() string {
	if g.hasEffects || g.isDefinition {
		return pickOption(g.choiceSequence, "bucket", "bucket_sql", "bucket_plpgsql")
	}
	return pickOption(g.choiceSequence, "bucket", "bucket_sql", "bucket_plpgsql", "bucket_volatile")
}

// bucketFunctionsFormat defines the bucket function in each language. buildIntExpr generates the equivalent CASE
// expression for the reference. The format argument is the integer type.
const bucketFunctionsFormat = `CREATE FUNCTION bucket (IN x %[1]s) RETURNS result %[1]s AS $$
BEGIN IF :x > 2 THEN result := 5; ELSE result := IFNULL(:x, 0); END IF; END $$;
CREATE FUNCTION bucket_sql (x %[1]s) RETURNS %[1]s LANGUAGE sql IMMUTABLE RETURN CASE WHEN x > 2 THEN 5 ELSE coalesce(x, 0) END;
CREATE FUNCTION bucket_plpgsql (x %[1]s) RETURNS %[1]s LANGUAGE plpgsql STABLE AS $$
DECLARE y %[1]s := coalesce(x, 0); BEGIN IF y > 2 THEN RETURN 5; END IF; RETURN y; END $$;
CREATE FUNCTION bucket_volatile (x %[1]s) RETURNS %[1]s LANGUAGE plpgsql AS $$ BEGIN RETURN bucket_sql(x); END $$`

func (g *generator) buildPureScalarSubquery(s *scope) string {
	switch g.drawChoice(5) {
	case 4:
		return "(" + g.buildAsOfQuery(s, true) + ")"
	case 0:
		return "(" + g.buildSelect(s,
			func(inner *scope) (string, string) { return g.buildIntAggregate(inner), "" }) + ")"
	case 1:
		return "(" + g.buildSelect(s, func(inner *scope) (string, string) {
			return g.buildIntAggregate(inner) + " + " + g.pickColumn(s.withoutPaths(),
				g.pickIntColumnName()), pickOption(g.choiceSequence, "", " HAVING count(*) > 1")
		}) + ")"
	case 2:
		return "(" + g.buildSelect(s, func(inner *scope) (string, string) {
			return g.buildIntExpr(inner,
				1), " ORDER BY 1" + g.pickSortDirection() + " LIMIT 1" + pickOption(g.choiceSequence, "", " OFFSET 1")
		}) + ")"
	}
	// The second subquery would raise a cardinality violation for the rows that the CASE condition excludes.
	fromClause := fmt.Sprintf("FROM %s AS one WHERE one.%s = %s", g.pickTable(s), g.pickIntColumnName(),
		g.pickColumn(s.withoutPaths(), g.pickIntColumnName()))
	return fmt.Sprintf("CASE WHEN (SELECT count(*) %s) = 1 THEN (SELECT one.b %s) END", fromClause, fromClause)
}

func (g *generator) buildTextExpr(s *scope, depth int) string {
	if depth == 0 {
		return g.pickVisibleColumn(s, "s")
	}
	switch g.drawChoice(8) {
	case 4:
		return "(" + g.pickString() + "::text)"
	case 5:
		return fmt.Sprintf("coalesce(%s, %s)", g.buildTextExpr(s, depth-1), g.pickTextValue())
	case 6:
		return fmt.Sprintf("(CASE WHEN %s THEN %s ELSE %s END)", g.buildPredicate(s, depth-1),
			g.pickString(), g.pickString())
	case 7:
		return fmt.Sprintf(pickOption(g.choiceSequence, "(%s || 'y')", "concat(%s, 'y')"), g.buildTextExpr(s, depth-1))
	}
	return g.buildTextExpr(s, 0)
}

func (g *generator) buildPredicate(s *scope, depth int) string {
	operandDepth := max(depth-1, 0)
	pickNegation := func() string { return pickOption(g.choiceSequence, "", "NOT ") }
	switch kind := g.drawChoice(16); {
	case kind == 2 && g.drawOneIn(2):
		return fmt.Sprintf("(%s %sBETWEEN %s AND %s)", g.buildIntExpr(s, operandDepth), pickNegation(),
			g.pickIntValue(), g.pickIntValue())
	case kind == 1 && g.drawOneIn(2):
		return g.buildInvertedPredicate(s)
	case kind == 3:
		return fmt.Sprintf("%s IS %sNULL", g.buildIntExpr(s, operandDepth), pickNegation())
	case kind == 5 && g.drawOneIn(2):
		return fmt.Sprintf("%s %sIN (%s, %s)", g.buildTextExpr(s, operandDepth), pickNegation(),
			g.pickTextValue(), g.pickString())
	case kind == 4 || kind == 5:
		return fmt.Sprintf("%s %s %s", g.buildTextExpr(s, operandDepth),
			pickOption(g.choiceSequence, "=", "=", "<>", "<", "LIKE"), g.pickTextValue())
	case kind == 6:
		return fmt.Sprintf("%s %sIN (%s, %s)", g.buildIntExpr(s, operandDepth), pickNegation(), g.pickIntValue(),
			g.pickValueOrNull(g.pickInteger()))
	case kind == 7:
		return fmt.Sprintf("(%s %s %s)", g.buildIntExpr(s, operandDepth), g.pickComparisonOperator(),
			g.buildIntExpr(s, 0))
	case kind == 8:
		return fmt.Sprintf("(%s %s %s)", g.pickVisibleColumn(s, pickOption(g.choiceSequence, "n", "a")),
			g.pickComparisonOperator(), g.pickDecimal())
	case (kind == 9 || kind == 10) && depth > 0:
		return fmt.Sprintf("%s(%s %s %s)", pickNegation(), g.buildPredicate(s, operandDepth),
			pickOption(g.choiceSequence, "OR", "OR", "AND"), g.buildPredicate(s, operandDepth))
	case kind == 11 && depth > 0:
		return fmt.Sprintf("((%s) IS %s%s)", g.buildPredicate(s, operandDepth), pickNegation(),
			pickOption(g.choiceSequence, "TRUE", "FALSE"))
	case kind == 12 && g.trySpendBudget():
		return fmt.Sprintf("%sEXISTS (%s)", pickNegation(), g.buildRelation(s))
	case (kind == 13 || kind == 14) && g.trySpendBudget():
		return g.buildQuantifiedComparison(s)
	case kind == 15:
		if entry := pickOption(g.choiceSequence, s.items...); entry.relation != "" {
			return pickNegation() + g.buildExistsPath(entry)
		}
	}
	return fmt.Sprintf("(%s %s %s)", g.buildIntExpr(s, operandDepth), g.pickComparisonOperator(), g.pickIntValue())
}

func (g *generator) buildQuantifiedComparison(s *scope) string {
	left, operator := g.buildIntExpr(s, g.drawChoice(2)),
		pickOption(g.choiceSequence, "IN", "NOT IN", "IN", "NOT IN", "IN", "NOT IN", "> ANY", "<= ALL",
			"< ANY", "> ALL")
	outer := pickOption(g.choiceSequence, nil, s)
	defer func(mayReadLarge bool) { g.mayReadLarge = mayReadLarge }(g.mayReadLarge)
	g.mayReadLarge = false
	if strings.HasSuffix(operator, "IN") && g.drawOneIn(4) {
		return fmt.Sprintf("((%s, %s) %s (%s))", left, g.buildTextExpr(s, 0), operator,
			g.buildSelect(outer, func(inner *scope) (string, string) {
				return g.buildIntExpr(inner, 0) + ", " + g.buildTextExpr(inner, 0), ""
			}))
	}
	return fmt.Sprintf("(%s %s (%s))", left, operator, g.buildSelect(outer, func(inner *scope) (string, string) {
		return g.buildIntExpr(inner, g.drawChoice(2)), ""
	}))
}

package differential

import (
	"fmt"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// An effect is an expression whose evaluation is observable: it writes the call log, advances the sequence or raises an
// error. Effects are generated wherever the query determines PostgreSQL's outcome. In the following positions the
// outcome depends on the plan, so no effect is generated:
//
//   - A join condition, or one of several WHERE conjuncts: the join order and the conjuncts' costs select the rows.
//   - An input of an inner join or the nullable side of an outer join, which may be skipped, rescanned or removed.
//     For the same reason a LATERAL item has one relation to its left, and the reference runs without Memoize.
//   - LIMIT, EXISTS or IN over unordered rows, and an uncorrelated IN, which is hashed or not by cost.
//   - Under ORDER BY with LIMIT, a condition, which an index scan stops evaluating early, and a subquery in the
//     select list, which runs before or after the sort by cost.
//   - A failing expression that is not volatile, in a subquery's column that only some rows or branches read: it is
//     evaluated where it is read if the subquery is pulled up, and otherwise for every row.
//   - A constant operand, or a constant NULL beside the effect. Constant folding then raises the error in a branch
//     that no row reaches, or drops the call, and it sees parameters only in a custom plan.
//   - An argument that the body of a sql function reads conditionally, which inlining evaluates lazily.
//   - An argument of lag, lead or a moving window aggregate, which is evaluated for each access to its row.
//   - Two SQLSTATEs in one statement, and the sequence's value after an error, unless the rows are ordered.
//
// An expression that fails only on the rows that a security barrier filters out is generated in every position: see
// access.go.

// effectScope defines the operands of an effect and the restrictions on it.
type effectScope struct {
	// scope has the columns that are operands. It is nil in a routine's expression, whose operands are variables.
	*scope
	variables []string
	// needsVolatile is true if the value may be unused, so that each outermost effect must be volatile.
	needsVolatile bool
	// isAfterSort is true if the effect must remain volatile after PostgreSQL has inlined it and planned its
	// subqueries.
	isAfterSort bool
	// isEnclosing is true if the operands belong to an enclosing query, so that an IN over them is uncorrelated at its
	// own level.
	isEnclosing bool
	// isBarrier is true if the scope's only FROM item is a security barrier.
	isBarrier bool
}

// enterSubquery returns e for the select list of a subquery without FROM.
func (e effectScope) enterSubquery() effectScope {
	e.isEnclosing = true
	return e
}

// chooseFailure sets the statement's SQLSTATE to failure, and picks g.failingColumn and g.failingValue.
func (g *generator) chooseFailure(failure pgerr.Code) {
	g.failure = failure
	g.failingColumn = g.pickIntColumnName()
	g.failingValue = fmt.Sprint(g.drawChoice(tinySize.distinctValueCount))
}

// pickQueryFailure returns a SQLSTATE that an expression can raise, or none.
func (g *generator) pickQueryFailure() pgerr.Code {
	if g.isReader && g.drawOneIn(6) {
		return pgerr.InsufficientPrivilege
	}
	routine := pickOption(g.choiceSequence, g.script.routines[1:]...)
	return pickOption(g.choiceSequence, "", "", "", pgerr.DivisionByZero, pgerr.InvalidTextRepresentation,
		pgerr.RaiseException,
		pgerr.CardinalityViolation, routine.failure, routine.failure)
}

// pickOperand returns an integer column of e's query level, or a variable.
func (g *generator) pickOperand(e effectScope) string {
	if e.scope == nil {
		return pickOption(g.choiceSequence, e.variables...)
	}
	return g.pickColumn(e.scope, pickOption(g.choiceSequence, g.failingColumn, g.pickIntColumnName()))
}

// buildGuard returns a condition on one operand that is leakproof and never folds to a constant.
func (g *generator) buildGuard(operand string) string {
	switch g.drawChoice(5) {
	case 0, 1:
		return operand + " <> " + g.failingValue
	case 2:
		return operand + pickOption(g.choiceSequence, " IS NOT NULL", " IS NULL", " IN (0, 2, 5)")
	}
	return fmt.Sprintf("%s %s %s", operand, pickOption(g.choiceSequence, "=", "<", ">="), g.pickInteger())
}

// buildEffect returns an integer expression with effects. It always reads an operand of e, so it never folds to a
// constant.
func (g *generator) buildEffect(e effectScope, depth int) string {
	if depth == 0 {
		return g.buildCall(e, 0)
	}
	buildNested := func() string { return g.buildEffect(e, depth-1) }
	switch g.drawChoice(10) {
	case 1:
		return g.pickOperand(e)
	case 2:
		format := pickOption(g.choiceSequence, "(%s + %s)", "(%s - %s)", "greatest(%s, %s)", "nullif(%s, %s)")
		return fmt.Sprintf(format, pickOption(g.choiceSequence, g.buildEffect, g.buildOperand)(e, depth-1),
			g.buildBranch(e, depth-1))
	case 3, 4, 5, 6:
		return g.buildConditional(e, depth-1)
	case 7, 8:
		if g.tryReserveSubquery(e) {
			return g.buildCorrelatedSubquery(e)
		}
	case 9:
		return fmt.Sprintf("(%s %% 3)", buildNested())
	}
	return g.buildCall(e, depth)
}

func (g *generator) buildOperand(e effectScope, _ int) string { return g.pickOperand(e) }

func (g *generator) tryReserveSubquery(e effectScope) bool {
	return e.scope != nil && !e.isAfterSort && g.trySpendBudget()
}

func (g *generator) buildConditional(e effectScope, depth int) string {
	g.addFeature(featureConditional)
	buildThisEffect := func() string { return g.buildEffect(e, depth) }
	buildThisBranch := func() string { return g.buildBranch(e, depth) }
	switch g.drawChoice(8) {
	case 1:
		return fmt.Sprintf("coalesce(%s, %s)", g.pickOperand(e), buildThisBranch())
	case 2:
		return fmt.Sprintf("coalesce(nullif(%s, %s), %s, %s)", buildThisEffect(), g.pickInteger(), buildThisBranch(),
			buildThisBranch())
	case 3:
		return fmt.Sprintf("CASE %s WHEN %s THEN %s WHEN %s THEN 1 ELSE %s END", buildThisEffect(), g.pickInteger(),
			buildThisBranch(), buildThisBranch(), buildThisBranch())
	case 4:
		return fmt.Sprintf("CASE WHEN %s THEN %s WHEN %s THEN 2 END", g.buildEffectCondition(e, depth),
			buildThisBranch(), g.buildEffectCondition(e, depth))
	case 5:
		operator := pickOption(g.choiceSequence, "AND", "OR")
		return fmt.Sprintf("(%s %s %s)::int", g.buildGuard(g.pickOperand(e)), operator,
			g.buildEffectCondition(e, depth))
	case 6:
		if e.scope != nil {
			return fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s END", g.buildPredicate(e.withoutPaths(), 1),
				buildThisEffect(), buildThisEffect())
		}
	}
	guard, then := g.buildGuard(g.pickOperand(e)), buildThisBranch()
	if g.drawOneIn(3) {
		then += " ELSE " + buildThisBranch()
	}
	return fmt.Sprintf("CASE WHEN %s THEN %s END", guard, then)
}

// buildBranch is buildEffect for a position that need not read an operand of e.
func (g *generator) buildBranch(e effectScope, depth int) string {
	switch kind := g.drawChoice(8); {
	case (kind == 4 || kind == 5) && g.tryReserveSubquery(e):
		return g.buildCorrelatedSubquery(e)
	case kind == 6 && g.tryReserveSubquery(e):
		return g.buildUncorrelatedSubquery(e)
	case kind == 7 && e.scope != nil && e.outer != nil:
		e.scope = e.outer.withoutPaths()
		return g.buildCall(e, 0)
	}
	return g.buildEffect(e, depth)
}

// buildEffectCondition returns a single conjunct with effects.
func (g *generator) buildEffectCondition(e effectScope, depth int) string {
	effect := g.buildEffect(e, depth)
	switch g.drawChoice(6) {
	case 3:
		return fmt.Sprintf("(%s IS %sNULL)", effect, pickOption(g.choiceSequence, "", "NOT "))
	case 4:
		return fmt.Sprintf("(%s %sIN (%s, %s))", effect, pickOption(g.choiceSequence, "", "NOT "), g.pickInteger(),
			g.pickInteger())
	case 5:
		return fmt.Sprintf("((%s > 1 %s %s < 4) IS TRUE)", effect, pickOption(g.choiceSequence, "AND", "OR"),
			g.buildBranch(e, depth))
	}
	return fmt.Sprintf("(%s %s %s)", effect, g.pickComparisonOperator(), g.pickInteger())
}

// buildCall returns one effect, whose argument has further effects if depth is positive.
func (g *generator) buildCall(e effectScope, depth int) string {
	buildArgument := func(isVolatile bool) string {
		if depth == 0 || !g.drawOneIn(2) {
			return g.pickOperand(e)
		}
		inner := e
		inner.needsVolatile = e.needsVolatile && !isVolatile
		return g.buildEffect(inner, depth-1)
	}
	kind := g.drawChoice(8)
	if kind >= 6 && !g.isRoutine {
		if call, ok := g.buildRoutineCall(e, buildArgument); ok {
			return call
		}
	}
	if kind >= 3 || g.isReadOnly {
		if call, ok := g.buildFailingCall(e, buildArgument); ok {
			return call
		}
	}
	if g.isReadOnly {
		return buildArgument(false)
	}
	return g.buildVolatileCall(buildArgument(true))
}

// buildVolatileCall returns an expression that equals argument, and writes the call log or advances the sequence.
func (g *generator) buildVolatileCall(argument string) string {
	site := g.allocateCallSite()
	if !g.isRoutine && g.drawOneIn(4) {
		g.addFeature(featureNextval)
		return fmt.Sprintf("(%s + (nextval('counter') = -%d)::int)", argument, site)
	}
	g.addFeature(featureCallLog)
	return fmt.Sprintf("%s(%d, %s)",
		pickOption(g.choiceSequence, "log_plpgsql", "log_plpgsql", "log_sql", "log_strict", "log_definer"), site,
		argument)
}

// allocateCallSite returns a unique number for a volatile call. It identifies the call in the call log, and prevents
// PostgreSQL from merging equal expressions.
func (g *generator) allocateCallSite() int {
	g.lastSite++
	return g.lastSite
}

// buildFailingCall returns an expression that can raise g.failure, if there is one for that SQLSTATE.
func (g *generator) buildFailingCall(e effectScope, buildArgument func(isVolatile bool) string) (string, bool) {
	if g.failure == pgerr.InsufficientPrivilege {
		g.addFeature(featurePrivileges)
		format := pickOption(g.choiceSequence, "read_secret(%s)", "(%s + nextval('private_counter'))")
		return fmt.Sprintf(format, buildArgument(true)), true
	}
	operation, ok := failingOperations[g.failure]
	if !ok {
		return "", false
	}
	if !e.needsVolatile && g.drawOneIn(3) {
		g.addFeature(featureFailingOperator)
		return fmt.Sprintf(operation.format, buildArgument(false), g.failingValue), true
	}
	language, volatility := pickOption(g.choiceSequence, "plpgsql", "sql"),
		pickOption(g.choiceSequence, volatilities...)
	switch {
	case e.isAfterSort:
		language, volatility = "plpgsql", "VOLATILE"
	case e.needsVolatile:
		volatility = "VOLATILE"
	case g.isReadOnly:
		volatility = "IMMUTABLE"
	}
	g.addFeature(featureFailingCall)
	return fmt.Sprintf("%s(%s, %s)", operation.getFunctionName(language, volatility),
		buildArgument(volatility == "VOLATILE"), g.failingValue), true
}

// buildCorrelatedSubquery returns a subquery that is executed once per outer row of e for which it is evaluated.
func (g *generator) buildCorrelatedSubquery(e effectScope) string {
	g.addFeature(featureCorrelated)
	outer := e.withoutPaths()
	switch g.drawChoice(8) {
	case 0:
		return "(SELECT " + g.buildEffect(e.enterSubquery(), 1) + ")"
	case 1:
		return fmt.Sprintf("(SELECT %s WHERE %s)", g.buildEffect(e.enterSubquery(), 1), g.buildGuard(g.pickOperand(e)))
	case 2:
		inner, from := g.buildOrderedItem(outer, e.needsVolatile)
		g.addFeature(featureLimit)
		if g.drawOneIn(2) {
			return fmt.Sprintf("(EXISTS (SELECT FROM %s WHERE %s))::int", from, g.buildEffectCondition(inner, 1))
		}
		operator := pickOption(g.choiceSequence, "IN", "NOT IN", "> ANY")
		if e.isEnclosing {
			operator = "> ANY"
		}
		return fmt.Sprintf("(%s %s (SELECT %s FROM %s))::int", g.pickOperand(e), operator,
			g.buildEffect(inner, 1), from)
	case 3:
		// t3 has a primary key, so only a condition on another column can match several rows.
		inner := effectScope{
			scope:         &scope{items: []fromItem{{alias: g.generateName("x")}}, outer: outer},
			needsVolatile: e.needsVolatile,
		}
		key := "k"
		if g.failure == pgerr.CardinalityViolation && !e.needsVolatile {
			g.addFeature(featureFailingOperator)
			key = "a"
		}
		alias := inner.items[0].alias
		return fmt.Sprintf("(SELECT %s FROM t3 AS %s WHERE %[2]s.%s = %s)", g.buildEffect(inner, 1), alias, key,
			g.pickOperand(e))
	}
	return g.buildScalarSubquery(outer, e.needsVolatile)
}

// buildUncorrelatedSubquery returns a subquery that is executed at most once, on first evaluation.
func (g *generator) buildUncorrelatedSubquery(e effectScope) string {
	g.addFeature(featureUncorrelated)
	if !g.isReadOnly && g.drawOneIn(3) {
		return "(SELECT " + g.buildVolatileCall(g.pickInteger()) + ")"
	}
	return g.buildScalarSubquery(nil, e.needsVolatile)
}

func (g *generator) buildScalarSubquery(outer *scope, needsVolatile bool) string {
	defer func(mayReadLarge bool) { g.mayReadLarge = mayReadLarge }(g.mayReadLarge)
	g.mayReadLarge = false
	switch g.drawChoice(5) {
	case 0:
		inner, from := g.buildFilteredItem(outer, consumer{needsVolatile: needsVolatile})
		return fmt.Sprintf("(SELECT %s FROM %s)", g.buildEffectAggregate(inner), from)
	case 1:
		g.addFeature(featureLimit)
		inner, from := g.buildOrderedItem(outer, needsVolatile)
		return fmt.Sprintf("(SELECT %s FROM %s%s LIMIT 1%s)", g.buildEffect(inner, 1), from,
			g.buildEffectFilter(inner), pickOption(g.choiceSequence, "", "", " OFFSET 1"))
	case 2:
		inner, from := g.buildFilteredItem(outer, consumer{needsVolatile: needsVolatile})
		return fmt.Sprintf("cardinality(ARRAY(SELECT %s FROM %s))", g.buildEffect(inner, 1), from)
	}
	relation := g.buildEffectRelation(outer, consumer{needsVolatile: needsVolatile})
	return fmt.Sprintf("(SELECT (sum(a) + count(b))::int %% 7 FROM (%s) AS %s)", relation, g.generateName("x"))
}

func (g *generator) buildEffectAggregate(e effectScope) string {
	call := fmt.Sprintf(pickOption(g.choiceSequence, "sum(%s)", "count(%s)", "sum(DISTINCT %s)", "max(%s + 0)",
		"avg(%s)"), g.buildEffect(e, 1))
	if g.drawOneIn(8) {
		call = fmt.Sprintf("sum(%s ORDER BY %s)", g.pickOperand(e), g.buildEffect(e, 0))
	}
	switch g.drawChoice(6) {
	case 4:
		call += " FILTER (WHERE " + g.buildGuard(g.pickOperand(e)) + ")"
	case 5:
		call += " FILTER (WHERE " + g.buildEffectCondition(e, 0) + ")"
	}
	return "(" + call + "::int % 7)"
}

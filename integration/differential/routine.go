package differential

import (
	"fmt"
	"slices"
	"strings"

	"github.com/coppicedb/coppice/sql/pgerr"
)

const routineCount = 7

// statementFailures are the SQLSTATEs that a PL/pgSQL statement of a generated routine can raise.
var statementFailures = []pgerr.Code{
	pgerr.DivisionByZero, pgerr.InvalidTextRepresentation, pgerr.RaiseException,
	pgerr.NoDataFound, pgerr.CaseNotFound, pgerr.NullValueNotAllowed, pgerr.NumericValueOutOfRange,
}

// routineFailures are the SQLSTATEs that routine 0 can raise. Each other routine raises at most one.
var routineFailures = append(slices.Clip(statementFailures), pgerr.FunctionExecutedNoReturnStatement)

// routine is the signature of a generated function of two integers.
type routine struct {
	language, volatility string
	failure              pgerr.Code
}

func getRoutineName(number int) string { return fmt.Sprint("p", number) }

func (s *Script) declareRoutines(t *choiceSequence) {
	for number := range routineCount {
		r := routine{language: "plpgsql", volatility: pickOption(t, "VOLATILE", "VOLATILE", "STABLE", "IMMUTABLE")}
		switch {
		case number == 0:
		case t.drawOneIn(4):
			r.language = "sql"
			r.failure = pickOption(t, "", pgerr.DivisionByZero, pgerr.InvalidTextRepresentation, pgerr.RaiseException)
		case !t.drawOneIn(3):
			r.failure = pickOption(t, statementFailures[:3+t.drawChoice(len(statementFailures)-2)]...)
		}
		s.routines = append(s.routines, r)
	}
}

// buildRoutineCall returns a call of a generated routine, if one is compatible with e and g.failure.
func (g *generator) buildRoutineCall(e effectScope, buildArgument func(isVolatile bool) string) (string, bool) {
	var numbers []int
	for number := 1; number < routineCount; number++ {
		r := g.script.routines[number]
		isValidInPosition := (r.volatility == "VOLATILE" || !e.needsVolatile) && (r.language != "sql" || !e.isAfterSort)
		if isValidInPosition && (r.failure == "" || r.failure == g.failure) {
			numbers = append(numbers, number)
		}
	}
	if len(numbers) == 0 {
		return "", false
	}
	number := pickOption(g.choiceSequence, numbers...)
	r, argument := g.script.routines[number], g.pickOperand(e)
	if r.language == "sql" {
		g.addFeature(featureGeneratedSQL)
	} else {
		g.addFeature(featureGeneratedPLpgSQL)
		argument = buildArgument(r.volatility == "VOLATILE")
	}
	return fmt.Sprintf("%s(%s, %s)", getRoutineName(number), argument, g.pickOperand(e)), true
}

// routineBlock is the context of a PL/pgSQL statement.
type routineBlock struct {
	// number identifies the routine, which may call those with higher numbers.
	number    int
	variables []string
	// failures are the SQLSTATEs that the routine may raise or that an enclosing block handles.
	failures []pgerr.Code
	depth    int
	isLoop   bool
	// isStraightLine excludes loops and exception handlers, which makes the routine a candidate for inlining.
	isStraightLine bool
}

func (g *generator) buildRoutine(number int) string {
	r := g.script.routines[number]
	g.isRoutine = true
	g.isReadOnly = r.volatility != "VOLATILE"
	g.lastSite = 100 * (number + 1)
	g.budget = 0
	g.mayReadLarge = false
	g.chooseFailure(r.failure)
	var body string
	if r.language == "sql" {
		body = "SELECT " + g.buildEffect(effectScope{variables: []string{"x", "y"}}, 2) + "::int % 7"
	} else {
		body = g.buildRoutineBody(number)
	}
	return fmt.Sprintf("CREATE FUNCTION %s(x bigint, y bigint) RETURNS int LANGUAGE %s %s%s AS $$ %s $$",
		getRoutineName(number), r.language, r.volatility,
		pickOption(g.choiceSequence, "", "", "", " STRICT", " SECURITY DEFINER"), body)
}

func (g *generator) buildRoutineBody(number int) string {
	block := routineBlock{
		number: number, variables: []string{"x", "y"}, failures: []pgerr.Code{g.failure}, depth: 2,
		isStraightLine: g.drawOneIn(2),
	}
	if number == 0 {
		block.failures = statementFailures
	}
	declarations := fmt.Sprintf("DECLARE v int := %s; unused int := %s; w int; required int NOT NULL := 0; narrow smallint;",
		g.buildInitializer(block), g.buildInitializer(block))
	block.variables = []string{"v", "x", "y", "w"}
	statements := g.buildStatements(block)
	if number != 0 || !g.drawOneIn(6) {
		statements += " RETURN " + g.buildRoutineExpr(block) + ";"
	}
	return declarations + "\nBEGIN " + statements + " END"
}

func (g *generator) buildInitializer(block routineBlock) string {
	if g.drawOneIn(3) {
		return g.buildRoutineExpr(block)
	}
	return "1"
}

// buildRoutineExpr returns an expression over the variables that raises at most one of block's failures.
func (g *generator) buildRoutineExpr(block routineBlock) string {
	g.failure = pickOption(g.choiceSequence, block.failures...)
	e := effectScope{variables: block.variables}
	return pickOption(g.choiceSequence, g.buildOperand, g.buildEffect)(e, g.drawChoice(2)) + " % 7"
}

func (g *generator) buildRoutineCondition(block routineBlock) string {
	if g.drawOneIn(4) {
		return "(" + g.buildRoutineExpr(block) + " > 1)"
	}
	return g.buildGuard(pickOption(g.choiceSequence, block.variables...))
}

func (g *generator) buildStatements(block routineBlock) string {
	statements := make([]string, 1+g.drawChoice(block.depth+2))
	for i := range statements {
		statements[i] = g.buildStatement(block)
	}
	return strings.Join(statements, "\n")
}

func (g *generator) buildStatement(block routineBlock) string {
	inner := block
	inner.depth--
	target := pickOption(g.choiceSequence, "v", "unused", "w", "unused")
	switch kind := g.drawChoice(14); {
	case kind == 1 || kind == 2:
		return g.buildFailingStatement(block)
	case kind == 3:
		return fmt.Sprintf("IF %s THEN RETURN %s; END IF;", g.buildRoutineCondition(block), g.buildRoutineExpr(block))
	case kind == 4 && block.isLoop:
		return pickOption(g.choiceSequence, "EXIT", "CONTINUE") + " WHEN " + g.buildRoutineCondition(block) + ";"
	case kind == 4 || kind == 5:
		return g.buildQueryStatement(block, target)
	case kind == 6:
		return g.buildCallStatement(block, target)
	case kind == 7 && !g.isReadOnly:
		return pickOption(g.choiceSequence, target+" := nextval('counter') * 0;", "PERFORM nextval('counter');",
			fmt.Sprintf("INSERT INTO call_log VALUES (%d, v);", g.allocateCallSite()))
	case block.depth == 0:
	case kind == 8 || kind == 9:
		return g.buildBranchStatement(inner)
	case block.isStraightLine:
	case kind == 10 || kind == 11:
		return g.buildLoop(inner)
	case kind >= 12:
		return g.buildHandledBlock(inner)
	}
	return target + " := " + g.buildRoutineExpr(block) + ";"
}

// buildFailingStatement returns a statement that itself raises one of block's failures for some values.
func (g *generator) buildFailingStatement(block routineBlock) string {
	operand := pickOption(g.choiceSequence, block.variables...)
	failure := pickOption(g.choiceSequence, block.failures...)
	switch {
	case failure == "":
		return "NULL;"
	case failure == pgerr.RaiseException:
		return fmt.Sprintf("IF %s = %s THEN RAISE EXCEPTION 'operand = %%', %[1]s; END IF;", operand, g.failingValue)
	case g.drawOneIn(4):
		return fmt.Sprintf("IF %s = %s THEN RAISE SQLSTATE '%s'; END IF;", operand, g.failingValue, failure)
	case failure == pgerr.InvalidTextRepresentation:
		return fmt.Sprintf("unused := replace(%s::text, '%s', 'x');", operand, g.failingValue)
	case failure == pgerr.NoDataFound && g.script.routines[block.number].volatility != "IMMUTABLE":
		return fmt.Sprintf("SELECT b INTO STRICT %s FROM t3 WHERE k = %s;",
			pickOption(g.choiceSequence, "unused", "w"), operand)
	case failure == pgerr.NoDataFound:
		return fmt.Sprintf("SELECT 1 INTO STRICT unused WHERE %s <> %s;", operand, g.failingValue)
	case failure == pgerr.CaseNotFound:
		return fmt.Sprintf("CASE WHEN %s IS DISTINCT FROM %s THEN NULL; END CASE;", operand, g.failingValue)
	case failure == pgerr.NullValueNotAllowed:
		return "required := " + operand + ";"
	case failure == pgerr.NumericValueOutOfRange:
		return "narrow := " + operand + " * 7000;"
	}
	return fmt.Sprintf("unused := 6 / (%s - %s);", operand, g.failingValue)
}

// buildQueryStatement returns SELECT INTO or PERFORM. A custom plan treats variables as constants, so an effect
// on a variable is unconditional here.
func (g *generator) buildQueryStatement(block routineBlock, target string) string {
	g.failure = pickOption(g.choiceSequence, block.failures...)
	var list, from string
	if g.script.routines[block.number].volatility == "IMMUTABLE" || g.drawOneIn(3) {
		list = g.buildCall(effectScope{variables: block.variables}, 0)
	} else {
		e := effectScope{scope: &scope{items: []fromItem{{alias: "r"}}}}
		from = fmt.Sprintf(" FROM t%d AS r WHERE r.%s = %s", 1+g.drawChoice(tableCount-1), g.pickIntColumnName(),
			pickOption(g.choiceSequence, block.variables...))
		list = g.buildEffectAggregate(e)
	}
	if g.drawOneIn(4) {
		return "PERFORM " + list + from + ";"
	}
	return "SELECT " + list + " INTO " + target + from + ";"
}

// buildCallStatement calls a later routine, if that is no more volatile than the caller and raises nothing unexpected.
func (g *generator) buildCallStatement(block routineBlock, target string) string {
	number := g.drawChoice(routineCount)
	caller, callee := g.script.routines[block.number], g.script.routines[number]
	isMoreVolatile := slices.Index(volatilities, callee.volatility) < slices.Index(volatilities, caller.volatility)
	if number <= block.number || isMoreVolatile ||
		callee.failure != "" && !slices.Contains(block.failures, callee.failure) {
		return "NULL;"
	}
	return fmt.Sprintf("%s := %s(%s, %s);", target, getRoutineName(number),
		pickOption(g.choiceSequence, block.variables...), pickOption(g.choiceSequence, block.variables...))
}

func (g *generator) buildBranchStatement(block routineBlock) string {
	buildCondition := func() string { return g.buildRoutineCondition(block) }
	buildBody := func() string { return g.buildStatements(block) }
	switch g.drawChoice(4) {
	case 1:
		return fmt.Sprintf("IF %s THEN %s ELSE %s END IF;", buildCondition(), buildBody(), buildBody())
	case 2:
		return fmt.Sprintf("IF %s THEN %s ELSIF %s THEN %s END IF;", buildCondition(), buildBody(),
			buildCondition(), buildBody())
	case 3:
		return fmt.Sprintf("CASE (%s) WHEN 0, 1 THEN %s WHEN 2 THEN NULL; ELSE %s END CASE;",
			g.buildRoutineExpr(block), buildBody(), buildBody())
	}
	return fmt.Sprintf("IF %s THEN %s END IF;", buildCondition(), buildBody())
}

func (g *generator) buildLoop(block routineBlock) string {
	index := g.generateName("i")
	bound := "coalesce((" + g.buildRoutineExpr(block) + ") % 4, 0)"
	block.isLoop = true
	block.variables = append(slices.Clip(block.variables), index)
	body := g.buildStatements(block)
	declaration := "DECLARE " + index + " int := 0; BEGIN "
	switch g.drawChoice(5) {
	case 1:
		return fmt.Sprintf("%sWHILE %s < (%s) LOOP %[2]s := %[2]s + 1; %[4]s END LOOP; END;", declaration,
			index, bound, body)
	case 2:
		return fmt.Sprintf("%sFOREACH %s IN ARRAY ARRAY[x, y, 2] LOOP %s END LOOP; END;", declaration, index, body)
	case 3:
		return fmt.Sprintf("%sFOR %s IN SELECT g FROM generate_series(1, y %% 4) AS g ORDER BY g DESC LOOP %s END LOOP; END;", declaration, index, body)
	case 4:
		return fmt.Sprintf("FOR %s IN REVERSE %s .. 0 BY 2 LOOP %s END LOOP;", index, bound, body)
	}
	return fmt.Sprintf("FOR %s IN 1 .. %s LOOP %s END LOOP;", index, bound, body)
}

// buildHandledBlock returns a block with an exception handler. An exception rolls back the block's writes, but not its
// assignments or sequence values.
func (g *generator) buildHandledBlock(block routineBlock) string {
	handled := pickOption(g.choiceSequence, statementFailures...)
	protected, condition := block, fmt.Sprintf("SQLSTATE '%s'", handled)
	protected.failures = append([]pgerr.Code{handled}, block.failures...)
	handler := g.buildStatements(block)
	if g.drawOneIn(2) {
		protected.failures = statementFailures
		condition = "OTHERS"
		handler = "v := ascii(right(SQLSTATE, 1)) % 7; " + handler
	} else if slices.Contains(block.failures, handled) && g.drawOneIn(2) {
		handler += " RAISE;"
	}
	return fmt.Sprintf("BEGIN %s %s EXCEPTION WHEN %s THEN %s END;", g.buildStatements(protected),
		g.buildFailingStatement(protected), condition, handler)
}

package differential

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/coppicedb/coppice/engine/tuning"
	"github.com/coppicedb/coppice/engine/tuning/tuningtest"
	"github.com/coppicedb/coppice/planner"
	"github.com/coppicedb/coppice/planner/rules"
)

const tableCount, viewCount = 4, 5

type stepKind uint8

const (
	stepCreateTable stepKind = iota
	stepCreateView
	stepCreateRoutine
	stepCreateEffectView
	stepCreateWriteTargets
	stepCreateSecuredObjects
	// The results of stepWrite and later kinds are compared. The earlier kinds only have to succeed.
	stepWrite
	stepEffectWrite
	stepGrant
	stepTransactionControl
	stepQuery
)

// step is one statement of a script.
type step struct {
	kind stepKind
	// number identifies the step's table, view, routine or transaction command.
	number  int
	choices []int
	// A query or a write with effects runs with these optimisations off and, if it is prepared, with these parameters.
	disabled rules.Switches
	params   []string
	// thresholds are the subject's executor thresholds, or nil for the defaults.
	thresholds *tuning.Thresholds
}

// Script is a sequence of statements.
type Script struct {
	size
	// integerType is the SQL type of the integer columns that queries return.
	integerType  string
	associations map[string]association
	routines     []routine
	effectViews  []effectView
	// satisfiesDeclarations is true if the initial rows satisfy the declared join cardinalities. Later writes may
	// violate them.
	satisfiesDeclarations bool
	steps                 []step
}

func getTableName(number int) string { return fmt.Sprint("t", number) }

func getViewName(number int) string { return fmt.Sprint("v", number) }

// NewScript generates the script of a seed.
func NewScript(seed uint64) *Script {
	random := rand.New(rand.NewPCG(seed, 0))
	s := &Script{
		size: chooseSize(seed), integerType: "int", associations: map[string]association{},
		satisfiesDeclarations: random.IntN(2) == 0,
	}
	if s.size != tinySize || random.IntN(3) == 0 {
		s.integerType = "bigint"
	}
	s.declareAssociations(&choiceSequence{source: random})
	s.declareRoutines(&choiceSequence{source: random})
	s.declareEffectViews(&choiceSequence{source: random})
	s.addDefinitions(random)
	var repeated []step
	for range s.queryCount {
		s.addWrites(random)
		if len(repeated) > 0 && random.IntN(8) == 0 {
			repeatedStep := repeated[random.IntN(len(repeated))]
			if repeatedStep.params != nil {
				repeatedStep.params = pickParams(random)
			}
			s.steps = append(s.steps, repeatedStep)
			continue
		}
		next := newRandomStep(stepQuery, random)
		if random.IntN(6) == 0 {
			next = newRandomStep(stepEffectWrite, random)
		}
		// At most 8 queries are repeated, so that each is likely to reuse its cached plan after a write.
		next = s.addStep(next, random)
		if len(repeated) < 8 && (next.params != nil || random.IntN(4) == 0) {
			repeated = append(repeated, next)
		}
	}
	s.assignThresholds(seed)
	return s
}

func (s *Script) addDefinitions(random *rand.Rand) {
	for table := tableCount - 1; table >= 0; table-- {
		s.addStep(step{kind: stepCreateTable, number: table}, random)
	}
	for view := range viewCount {
		s.addStep(step{kind: stepCreateView, number: view}, random)
	}
	for number := routineCount - 1; number >= 0; number-- {
		s.addStep(step{kind: stepCreateRoutine, number: number}, random)
	}
	for view := range effectViewCount {
		s.addStep(step{kind: stepCreateEffectView, number: view}, random)
	}
	s.addStep(step{kind: stepCreateWriteTargets}, random)
	s.addStep(step{kind: stepCreateSecuredObjects}, random)
}

func newRandomStep(kind stepKind, random *rand.Rand) step {
	st := step{kind: kind, disabled: pickDisabledSwitches(random)}
	if random.IntN(4) == 0 {
		st.disabled |= rules.FunctionInlining
	}
	if random.IntN(4) == 0 {
		st.params = pickParams(random)
	}
	return st
}

// addWrites adds, with probability 12/64, a write, a grant or a transaction command, so that queries also read changes
// that are later rolled back.
func (s *Script) addWrites(random *rand.Rand) {
	switch kind := random.IntN(64); {
	case kind < 6:
		s.addStep(step{kind: stepWrite, number: random.IntN(tableCount)}, random)
	case kind < 9:
		s.addStep(step{kind: stepTransactionControl, number: kind - 6}, random)
	case kind < 12:
		s.addStep(step{kind: stepGrant}, random)
	}
}

// addStep generates st, records its choices, and appends it to s.
func (s *Script) addStep(st step, random *rand.Rand) step {
	t := &choiceSequence{source: random}
	s.generateStatement(st, t)
	st.choices = t.choices
	s.steps = append(s.steps, st)
	return st
}

// pickDisabledSwitches returns no switches with probability 1/2, since that is the default configuration, and otherwise
// a random subset.
func pickDisabledSwitches(random *rand.Rand) (disabled rules.Switches) {
	if random.IntN(2) == 0 {
		return 0
	}
	for _, s := range planner.ListSwitches() {
		if random.IntN(5) == 0 {
			disabled |= s.Bit
		}
	}
	return disabled
}

func pickParams(random *rand.Rand) []string {
	t := &choiceSequence{source: random}
	return []string{pickOption(t, "0", "1", "2", "3", "4", "9", nullParam), pickOption(t, "x", "y", "z", nullParam)}
}

// buildStatement regenerates the statement of st from its choices, with its dialect variants unresolved.
func (s *Script) buildStatement(st step) statement {
	return s.generateStatement(st, &choiceSequence{choices: st.choices})
}

func (s *Script) buildSQL(st step) string { return s.buildStatement(st).sql }

func (s *Script) generateStatement(st step, t *choiceSequence) statement {
	g := &generator{
		choiceSequence: t, script: s, readableViewCount: viewCount, readableEffectViewCount: effectViewCount, budget: 4,
		hasParams: st.params != nil, mayReadLarge: true, isDefinition: st.kind < stepWrite,
	}
	g.sql = g.buildStep(st)
	return g.statement
}

func (g *generator) buildStep(st step) string {
	s := g.script
	switch st.kind {
	case stepCreateTable:
		return g.buildTable(st.number) + buildSelectGrant(getTableName(st.number))
	case stepCreateView:
		g.readableViewCount, g.budget = st.number, 2
		name := getViewName(st.number)
		g.mayReadLarge = s.isLarge(name)
		return fmt.Sprintf("CREATE VIEW %s AS %s%s", name, g.buildRelation(nil),
			s.formatAssociationClause(name)) + buildSelectGrant(name)
	case stepCreateRoutine:
		return g.buildRoutine(st.number)
	case stepCreateEffectView:
		return g.buildEffectView(st.number)
	case stepCreateWriteTargets:
		return g.buildWriteTargets()
	case stepCreateSecuredObjects:
		return g.buildSecuredObjects()
	case stepWrite:
		return g.buildPlainWrite(st.number)
	case stepEffectWrite:
		return g.buildEffectWrite()
	case stepGrant:
		return g.buildGrant()
	case stepTransactionControl:
		return [...]string{"BEGIN", "ROLLBACK", "COMMIT"}[st.number]
	}
	g.chooseRole()
	switch kind := g.drawChoice(24); {
	case kind >= 12:
		return g.buildEffectQuery()
	case kind == 11:
		return g.buildRepresentationQuery()
	case kind == 10:
		return g.buildPrivilegeQuery()
	case kind >= 7:
		g.readsSecured = true
		if g.drawOneIn(2) {
			g.useReader()
		}
	}
	return g.buildPureQuery()
}

// String returns the script in Coppice's dialect, without the library, followed by its last statement in standard SQL.
func (s *Script) String() string {
	var b strings.Builder
	for _, st := range s.steps {
		stmt := s.buildStatement(st)
		if st.kind == stepQuery || st.kind == stepEffectWrite {
			fmt.Fprintf(&b, "-- off: %v, parameters: %q\n",
				listSwitchNames(st.disabled&^stmt.requiredSwitches), st.params)
		}
		if st.thresholds != nil {
			fmt.Fprintf(&b, "-- thresholds: %s\n", tuningtest.FormatOverrides(st.thresholds))
		}
		format := "%s;\n"
		if stmt.isReader {
			format = "SET ROLE " + readerRole + ";\n%s;\nRESET ROLE;\n"
		}
		fmt.Fprintf(&b, format, renderDialect(stmt.sql, false))
	}
	if last := s.buildSQL(s.steps[len(s.steps)-1]); strings.Contains(last, variantOpen) {
		fmt.Fprintf(&b, "-- in standard SQL: %s\n", renderDialect(last, true))
	}
	return b.String()
}

func listSwitchNames(set rules.Switches) (names []string) {
	for _, s := range planner.ListSwitches() {
		if set&s.Bit != 0 {
			names = append(names, s.Name)
		}
	}
	return names
}

func (s *Script) withSteps(steps []step) *Script {
	clone := *s
	clone.steps = steps
	return &clone
}

func (s *Script) withReplacedStep(stepIndex int, st step) *Script {
	steps := slices.Clone(s.steps)
	steps[stepIndex] = st
	return s.withSteps(steps)
}

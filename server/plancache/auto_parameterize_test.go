package plancache

import (
	"fmt"
	"slices"
	"testing"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/exec"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/planner"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/server/ddl"
	"github.com/coppicedb/coppice/sql/function"
	_ "github.com/coppicedb/coppice/sql/function/builtin"
	"github.com/coppicedb/coppice/sql/memory"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/types"
)

// fixture calls the cache as a session does, for statements that read no table.
type fixture struct {
	*testing.T
	cache         Cache
	lookup        Lookup
	key           BindKey
	execEnv       exec.Env
	env           PlanningEnv
	analysisCount int
}

func newFixture(t *testing.T) *fixture {
	budget := memory.NewBudget(0)
	cluster, err := transaction.NewCluster(transaction.Options{
		Memory: budget, Bootstrap: func(tx *transaction.Tx) error { return ddl.Bootstrap(tx, "u", "d") },
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cluster.Close() })
	f := &fixture{T: t, key: BindKey{Options: planner.Options{Check: true}}}
	f.execEnv.Context = function.Context{Ctx: t.Context(), Env: types.NewDefaultEnv(), Memory: budget}
	f.env = PlanningEnv{
		BindEnv: &bind.Env{
			Resolver: &catalog.NameResolver{Catalog: cluster.Catalog(), Cluster: cluster.Catalog()},
			Types:    types.NewDefaultEnv(),
		},
		Statistics: exec.NewStatisticsProvider(&f.execEnv),
		SetParams:  func(values []types.Value) { f.execEnv.Params = values },
	}
	return f
}

// planText returns the parameter values for a hit, and nil for a miss.
func (f *fixture) planText(text string) []types.Value {
	if !f.cache.LookUpShape(&f.lookup, text) {
		f.Fatalf("%s has no shape", text)
	}
	if b, values := f.lookup.BindLiterals(f.key, f.env.BindEnv.Types); b != nil {
		f.env.SetParams(values)
		if f.lookup.ValidatePlan(values, f.env.Statistics) != nil {
			return values
		}
	}
	st := parseStatement(f.T, &f.cache, text)
	result, err := bind.Statement(f.env.BindEnv, st.Statement, st.Node, nil)
	if err != nil {
		return nil
	}
	b := f.cache.AddBinding(st, f.key, nil, result)
	query, err := planner.Optimize(b.Query, f.env.Statistics, f.key.Options)
	if err != nil {
		f.Fatal(err)
	}
	b.StorePlan(query, f.env.Statistics)
	if f.lookup.NeedsAnalysis(b) {
		f.analysisCount++
		f.lookup.Parameterize(b, query, f.env)
	}
	return nil
}

func TestShapeIsAnalyzedAtSecondDistinctText(t *testing.T) {
	f := newFixture(t)
	for step, test := range []struct {
		text          string
		analysisCount int
		isHit         bool
	}{
		{"SELECT 1", 0, false}, {"SELECT 1", 0, false}, {"SELECT 2", 1, false}, {"SELECT 3", 1, true},
		{"SELECT 3.5", 1, false},
	} {
		if isHit := f.planText(test.text) != nil; isHit != test.isHit || f.analysisCount != test.analysisCount {
			t.Errorf("step %d: got hit = %v after %d analyses, expected %+v", step, isHit, f.analysisCount, test)
		}
	}
}

func TestParameterizedPlanRequiresEqualBindKey(t *testing.T) {
	f := newFixture(t)
	f.planText("SELECT 1")
	f.planText("SELECT 2")
	f.key.CatalogVersion++
	if f.planText("SELECT 3") != nil {
		t.Error("the plan was used for another catalog version")
	}
}

func TestParametersHaveParsedAndFoldedValues(t *testing.T) {
	const query = "SELECT -%d, '%s'::int2, 100 / %d"
	f := newFixture(t)
	f.planText(fmt.Sprintf(query, 1, "1", 1))
	f.planText(fmt.Sprintf(query, 2, "2", 2))
	var actual []int64
	for _, value := range f.planText(fmt.Sprintf(query, 7, " 8", 4)) {
		actual = append(actual, value.Int)
	}
	if expected := []int64{-7, 8, 100, 4, 25}; !slices.Equal(actual, expected) {
		t.Errorf("got %v, expected %v", actual, expected)
	}
	for _, text := range []string{fmt.Sprintf(query, 1, "40000", 1), fmt.Sprintf(query, 1, "1", 0)} {
		if f.planText(text) != nil {
			t.Errorf("%s: got a hit, expected the literal text to report the error", text)
		}
	}
}

func TestAnalysisOfUnparameterizableShapeIsAmortized(t *testing.T) {
	const executionCount = 500
	f := newFixture(t)
	for i := range executionCount {
		if f.planText(fmt.Sprintf("SELECT 1 < %d", i)) != nil {
			t.Fatal("a folded comparison was parameterized")
		}
	}
	if limit := 1 + executionCount/missesPerAttempt; f.analysisCount > limit {
		t.Errorf("got %d analyses, expected at most %d", f.analysisCount, limit)
	}
}

func TestShapeCacheIsBounded(t *testing.T) {
	const maxGenerationLength = maxGenerationSize / EntrySize
	f := newFixture(t)
	for i := range 3 * maxGenerationLength {
		for value := range 2 {
			f.planText(fmt.Sprintf("SELECT %d AS c%d", value, i))
		}
	}
	entryCount := len(f.cache.shapes.current) + len(f.cache.shapes.previous)
	if f.analysisCount <= 2*maxGenerationLength || entryCount > 2*maxGenerationLength {
		t.Errorf("got %d entries after %d analyses, expected at most %d", entryCount, f.analysisCount,
			2*maxGenerationLength)
	}
}

func TestCacheSizeIncludesFoldedConstants(t *testing.T) {
	const constantSize, maxEntryCount = maxGenerationSize / 8, 2 * (8 + 1)
	f := newFixture(t)
	for i := range 2 * maxEntryCount {
		for _, value := range []int{1, 1, 2, 3} {
			// Hexadecimal numbers are part of the shape, so the call is folded in the parameterized plan too.
			f.planText(fmt.Sprintf("SELECT %d AS c%d, repeat(chr(0x41), %#x)", value, i, constantSize))
		}
	}
	for name, entryCount := range map[string]int{
		"texts":  len(f.cache.texts.current) + len(f.cache.texts.previous),
		"shapes": len(f.cache.shapes.current) + len(f.cache.shapes.previous),
	} {
		if entryCount == 0 || entryCount > maxEntryCount {
			t.Errorf("got %d %s, expected between 1 and %d", entryCount, name, maxEntryCount)
		}
	}
}

func TestParameterizedPlanDoesNotRetainLiteralBinding(t *testing.T) {
	f := newFixture(t)
	for value := range 3 {
		f.planText(fmt.Sprintf("SELECT %d", value))
	}
	if bindingCount := len(f.lookup.Statement().loadBindings()); bindingCount != 0 {
		t.Errorf("got %d bindings of the literal text, expected 0", bindingCount)
	}
}

func TestCandidatesExcludeLiteralsThatTheBinderCompares(t *testing.T) {
	for text, expected := range map[string][]string{
		"SELECT a - 1, -2, - 3 FROM t ORDER BY 4":                                        {"1", "-2"},
		"SELECT f(a, 1), g(a, 2) FROM t GROUP BY ROLLUP (f(a, 3))":                       {"2"},
		"SELECT DISTINCT ON (a + 1) a + 2, a * 3 FROM t":                                 {"3"},
		"SELECT a + 1, sum(4) OVER (PARTITION BY a + 2), b[3] FROM t":                    {"4", "3"},
		"SELECT string_agg(DISTINCT 'a', ',' ORDER BY 'a')":                              nil,
		"SELECT _items[kind = 'a'].id FROM t WHERE id = 1":                               {"1"},
		"INSERT INTO t VALUES (1) ON CONFLICT ((a + 2)) WHERE a > 3 DO UPDATE SET a = 4": {"1", "4"},
	} {
		var query parser.NormalizedQuery
		query.Normalize(text)
		var actual []string
		for _, c := range collectCandidates(parseStatement(t, new(Cache), text), query.Literals) {
			literal := query.Literals[c.index]
			actual = append(actual, text[c.location:literal.Offset]+literal.Value)
		}
		if !slices.Equal(actual, expected) {
			t.Errorf("%s: got %q, expected %q", text, actual, expected)
		}
	}
}

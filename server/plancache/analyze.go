package plancache

import (
	"reflect"
	"slices"
	"strings"

	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/planner/explain"
	"github.com/coppicedb/coppice/sql/types"
)

// PlanningEnv is the execution's state with which a statement is bound and optimised again.
type PlanningEnv struct {
	BindEnv    *bind.Env
	Statistics plan.StatisticsProvider
	// SetParams sets the parameter values that Statistics evaluates with.
	SetParams func([]types.Value)
}

// An analysis makes nodeBudget/nodeCount attempts at most, within these limits.
const (
	nodeBudget               = 512
	minAttempts, maxAttempts = 3, 24
)

// analyzer searches for a large set of literals that can become parameters without changing a statement's plan.
// The criterion is the plan itself, so it needs no list of statement shapes and no knowledge of the optimizer's rules.
type analyzer struct {
	PlanningEnv
	lookup *Lookup
	// literalPlan is the plan of the literal text, and expected its signature.
	literalBinding *Binding
	literalPlan    *plan.Query
	expected       planSignature

	attemptCount, attemptLimit int
	// best is the plan with parameters for the accepted candidates.
	accepted []candidate
	best     *parameterizedPlan
}

func newAnalyzer(l *Lookup, b *Binding, query *plan.Query, env PlanningEnv) *analyzer {
	return &analyzer{
		PlanningEnv: env, lookup: l, literalBinding: b, literalPlan: query,
		expected:     computeSignature(b, query, nil),
		attemptLimit: min(max(nodeBudget/b.nodeCount, minAttempts), maxAttempts),
		best:         &parameterizedPlan{},
	}
}

func (a *analyzer) buildBestPlan(candidates []candidate) *parameterizedPlan {
	a.acceptCandidates(candidates)
	p := a.best
	p.key, p.attemptCount = a.literalBinding.key, a.attemptCount
	isParameter := make([]bool, len(a.lookup.query.Literals))
	for _, source := range p.sources {
		isParameter[source.index] = true
	}
	for index, literal := range a.lookup.query.Literals {
		if !isParameter[index] {
			p.keyLiterals = append(p.keyLiterals, keyLiteral{index, strings.Clone(literal.Value)})
		}
	}
	if len(p.sources) == 0 { // the plan of the literal text serves the texts that differ from it in comments
		st := a.literalBinding.Statement
		p.binding = NewBinding(NewStatement(st.Statement, st.Node), a.literalBinding.Result)
		p.binding.StorePlan(a.literalPlan, a.Statistics)
	}
	return p
}

// acceptCandidates tries all candidates together. If the plan changes, it drops those that the attempt has identified
// as the cause, or else bisects the list.
func (a *analyzer) acceptCandidates(candidates []candidate) {
	if len(candidates) == 0 || a.attemptCount == a.attemptLimit || a.Statistics.CheckInterrupt() != nil {
		return
	}
	a.attemptCount++
	trial := newAttempt(a, slices.Concat(a.accepted, candidates))
	if trial.buildPlan() {
		a.accepted = append(a.accepted, candidates...)
		a.best = trial.plan
		return
	}
	remaining := slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool {
		return trial.isRejected[c.index]
	})
	switch middle := len(candidates) / 2; {
	case len(remaining) < len(candidates):
		a.acceptCandidates(remaining)
	case middle > 0:
		a.acceptCandidates(candidates[:middle])
		a.acceptCandidates(candidates[middle:])
	}
}

// planSignature holds the properties that a parameterized plan must share with the plan of the literal text: what the
// client and the query history can observe, and what determines the cost of an execution.
type planSignature struct {
	fingerprint metrics.Fingerprint
	// steps omits the estimates, and captions has the literals' values.
	steps    []metrics.Step
	captions []metrics.Caption
	// exprCounts has the number of expression nodes of each step, because captions abbreviate long lists.
	exprCounts  []int
	outputs     []plan.Output
	notes       []plan.Note
	rewrites    map[string]int
	guardCount  int
	speculation plan.Speculation
	isOnDemand  bool
}

func computeSignature(b *Binding, query *plan.Query, values []types.Value) planSignature {
	outline := metrics.NewOutline(query)
	signature := planSignature{
		fingerprint: metrics.ComputeFingerprint(b.Query), steps: outline.Steps,
		captions:   explain.BuildCaptions(outline),
		exprCounts: make([]int, len(outline.Steps)), outputs: query.Outputs, notes: query.Notes,
		rewrites:   query.RewriteCounts,
		guardCount: len(query.Guards), speculation: query.Speculation, isOnDemand: query.OnDemand,
	}
	for i, n := range outline.Nodes {
		signature.steps[i].EstimatedRows = 0
		signature.captions[i] = explain.FillPlaceholders(signature.captions[i], query.Params, values)
		plan.ForEachExpr(n, func(e plan.Expr) { walkExpr(e, func(plan.Expr) { signature.exprCounts[i]++ }) })
	}
	return signature
}

func (s planSignature) equals(other planSignature) bool {
	hasSameOutputs := slices.EqualFunc(s.outputs, other.outputs, func(a, b plan.Output) bool {
		return a.Name == b.Name && IsSameType(a.Type, b.Type) && a.Type.Mod == b.Type.Mod &&
			a.Relation == b.Relation && a.Number == b.Number
	})
	s.outputs, other.outputs = nil, nil
	return hasSameOutputs && reflect.DeepEqual(s, other)
}

// walkExpr visits e and its subexpressions, but not the plan of a subquery.
func walkExpr(e plan.Expr, visit func(plan.Expr)) {
	visit(e)
	plan.ForEachArg(e, func(arg plan.Expr) { walkExpr(arg, visit) })
}

// Package planner turns a bound query into the plan that the engine runs.
//
// It defines the order of the passes and their switches. The rewrite rules are in package rules, and the choice of join
// order and algorithms is in package physical. Start with [Optimize], then passes.go.
package planner

import (
	"fmt"
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/rules"
)

// Optimize returns the physical plan for q, and does not mutate q. The plan is valid for any snapshot and parameters
// that satisfy its guards.
func Optimize(q *plan.Query, statistics plan.StatisticsProvider, opts Options) (*plan.Query, error) {
	result, err := runPasses(q, &statisticsCache{StatisticsProvider: statistics}, opts, physicalStage)
	if err != nil {
		return nil, err
	}
	if result.Speculation != plan.NoSpeculation {
		exact := opts
		exact.isExact = true
		result.PlanExactly = func(statistics plan.StatisticsProvider) (*plan.Query, error) {
			return Optimize(q, statistics, exact)
		}
	}
	return result, nil
}

// Rewrite is Optimize without the physical stage, which orders the joins and chooses their algorithms.
func Rewrite(q *plan.Query, statistics plan.StatisticsProvider, opts Options) (*plan.Query, error) {
	return runPasses(q, statistics, opts, logicalStage)
}

// runPasses applies the passes up to the end of lastStage to a copy of q.
func runPasses(q *plan.Query, statistics plan.StatisticsProvider, opts Options, lastStage stage) (*plan.Query, error) {
	result := &plan.Query{
		Root: q.Root, Outputs: q.Outputs, Params: q.Params, Columns: q.Columns.Clone(), Notes: slices.Clip(q.Notes),
	}
	result.ReadsChangedSettings = q.ReadsChangedSettings
	if len(q.Notes) > 0 { // each note is a join that view expansion has pruned
		result.RewriteCounts = map[string]int{"prune_join": len(q.Notes)}
	}
	if err := opts.validatePlan(result, "binding"); err != nil {
		return nil, err
	}
	r := rules.NewRewriter(result, statistics, opts.Disabled, opts.TrustDeclarations)
	if opts.isExact {
		r.RequireExact()
	}
	r.IndexPolicy = rules.IndexPolicy{PrefersIndexes: opts.PreferIndexes, IsCursor: opts.IsCursor}
	if opts.DistrustConstraints {
		r.DistrustConstraints()
	}
	var cleanRoot plan.Node
	for _, p := range passes {
		if p.stage > lastStage || !r.IsEnabled(p.option) || p.needs != 0 && !r.HasFeature(p.needs) {
			continue
		}
		if p.isCleanup && result.Root == cleanRoot && !r.HasFeature(branchingFeatures) {
			continue
		}
		if err := r.RunPass(p.run); err != nil {
			return nil, err
		}
		if p.isCleanup {
			cleanRoot = result.Root
		}
		if err := opts.validatePlan(result, p.name); err != nil {
			return nil, err
		}
	}
	return result, nil
}

func (o Options) validatePlan(q *plan.Query, passName string) error {
	if !o.Check {
		return nil
	}
	if err := Validate(q); err != nil {
		return fmt.Errorf("invalid plan after %s: %w", passName, err)
	}
	return nil
}

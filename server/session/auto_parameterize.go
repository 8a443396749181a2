package session

import (
	"errors"

	"github.com/coppicedb/coppice/engine/exec"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/server/plancache"
	"github.com/coppicedb/coppice/sql/types"
)

// errCacheMiss is returned before a statement has any effect, and makes the session run its literal text.
var errCacheMiss = errors.New("no parameterized plan matches the statement")

// runAutoParameterized runs the statement of s.lookup with a parameterized plan, or returns errCacheMiss.
func (s *Session) runAutoParameterized() error {
	st := s.lookup.Statement()
	if st == nil {
		return errCacheMiss
	}
	return s.runSimpleStatement(st, arguments{lookup: &s.lookup, isAutoParameterized: true}, true)
}

// findParameterizedPlan performs the steps of planQuery in the same order, so that it reports the same errors.
func (x *execution) findParameterizedPlan(lookup *plancache.Lookup) (*plancache.Binding, *plan.Query, error) {
	b, values := lookup.BindLiterals(x.buildBindKey(), &x.typeEnv)
	if b == nil {
		return nil, nil, errCacheMiss
	}
	if err := x.resolver.CheckPrivileges(b.Requirements); err != nil {
		return nil, nil, err
	}
	if err := x.lockRelations(b); err != nil {
		return nil, nil, err
	}
	if x.mayViolateConstraints(b) {
		return nil, nil, errCacheMiss
	}
	x.env.Params, x.isAutoParameterized = values, true
	query := lookup.ValidatePlan(values, exec.NewStatisticsProvider(&x.env))
	if query == nil {
		return nil, nil, errCacheMiss
	}
	return b, query, nil
}

// parameterizePlan lets the plan cache derive a parameterized plan from query, the plan of the literal text.
func (x *execution) parameterizePlan(lookup *plancache.Lookup, b *plancache.Binding, query *plan.Query) (err error) {
	if x.mayViolateConstraints(b) {
		return nil
	}
	if !lookup.NeedsAnalysis(b) {
		lookup.StoreRecent(b)
		return nil
	}
	x.beginPlanning(b.Statement)
	defer x.endPlanning(&err)
	statistics := exec.NewStatisticsProvider(&x.env)
	lookup.Parameterize(b, query, plancache.PlanningEnv{
		BindEnv: x.newBindEnv(), Statistics: statistics, SetParams: func(values []types.Value) {
			x.env.Params = values
		},
	})
	x.env.Params = nil
	return statistics.CheckInterrupt()
}

package session

import (
	"slices"

	"github.com/coppicedb/coppice/engine/exec"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/server/plancache"
	"github.com/coppicedb/coppice/sql/types"
)

// planQuery binds a query, checks the user's privileges, and optimises it.
func (x *execution) planQuery(st *plancache.Statement, args arguments) (*plancache.Binding, *plan.Query, error) {
	x.isSuspendable = args.isSuspendable
	if args.isAutoParameterized {
		return x.findParameterizedPlan(args.lookup)
	}
	b, err := x.bindStatement(st, args.types)
	if err != nil {
		return nil, nil, err
	}
	if len(b.Query.Params) > len(args.values) {
		return nil, nil, newMissingParameterError(b.Query)
	}
	if err := x.resolver.CheckPrivileges(b.Requirements); err != nil {
		return nil, nil, err
	}
	x.env.Params = args.values
	query, err := x.optimizeBinding(b)
	if err == nil && args.lookup != nil {
		err = x.parameterizePlan(args.lookup, b, query)
	}
	return b, query, err
}

func (x *execution) buildBindKey() plancache.BindKey {
	key := plancache.BindKey{
		CatalogVersion: x.resolver.Catalog.Version(), ClusterVersion: x.resolver.Cluster.Version(),
		Database: x.resolver.Database, User: x.resolver.User,
		Settings: x.settings.BindKey, Options: x.settings.Planner, IsSuspendable: x.isSuspendable,
	}
	if x.session.hasTemporarySchema(x.resolver.Catalog) {
		key.Session = x.resolver.SessionID
	}
	return key
}

// bindStatement returns the cached binding of st, or binds it. A zero type in paramTypes is inferred.
func (x *execution) bindStatement(st *plancache.Statement, paramTypes []types.T) (_ *plancache.Binding, err error) {
	key := x.buildBindKey()
	if b := st.FindBinding(key, paramTypes); b != nil {
		return b, nil
	}
	x.beginPlanning(st)
	defer x.endPlanning(&err)
	result, err := bind.Statement(x.newBindEnv(), st.Statement, st.Node, slices.Clone(paramTypes))
	if err != nil {
		return nil, err
	}
	return x.session.manager.planCache.AddBinding(st, key, paramTypes, result), nil
}

// optimizeBinding locks the relations of b, and returns a cached or new plan that is valid for the execution's
// snapshot.
func (x *execution) optimizeBinding(b *plancache.Binding) (_ *plan.Query, err error) {
	if err := x.lockRelations(b); err != nil {
		return nil, err
	}
	options := x.settings.Planner
	options.IsCursor = x.isSuspendable
	options.DistrustConstraints = x.mayViolateConstraints(b)
	if options.DistrustConstraints {
		if b, err = b.GetUnconstrained(x.newBindEnv()); err != nil {
			return nil, err
		}
	}
	statistics := exec.NewStatisticsProvider(&x.env)
	if query := b.FindPlan(statistics); query != nil {
		return query, nil
	}
	x.beginPlanning(b.Statement)
	defer x.endPlanning(&err)
	query, err := planner.Optimize(b.Query, statistics, options)
	if err != nil {
		return nil, err
	}
	b.StorePlan(query, statistics)
	return query, nil
}

package session

import (
	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/exec"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/vector"
)

// RunRecheck implements dml.Host.
func (x *execution) RunRecheck(
	p *plan.RecheckPlan, read func(*catalog.Table, []catalog.Attr) (*vector.Batch, error), emit emitter,
) (err error) {
	env := x.env
	env.Profile = nil
	env.ReadSystem = func(table *catalog.Table, attrs []catalog.Attr) (*vector.Batch, error) {
		if rows, err := read(table, attrs); rows != nil || err != nil {
			return rows, err
		}
		return x.readSystemRelation(table, attrs)
	}
	statistics := exec.NewStatisticsProvider(&env)
	query := p.Optimized.Load()
	if query == nil || !query.ValidateGuards(statistics) {
		if query, err = planner.Optimize(p.Query, statistics, x.settings.Planner); err != nil {
			return err
		}
		p.Optimized.Store(query)
	}
	_, err = exec.Run(query, &env, emit)
	return err
}

// BindConstraints implements dml.Host.
func (x *execution) BindConstraints(table *catalog.Table) (*plan.TableConstraints, error) {
	env, resolver := x.newBindEnv(), x.resolver
	resolver.Catalog = x.tx.Catalog()
	env.Resolver = &resolver
	return bind.TableConstraints(env, table)
}

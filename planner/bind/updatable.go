package bind

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// IsUpdatable reports whether rows can be inserted through view into a base table.
func IsUpdatable(env *Env, view *catalog.Table) bool {
	rangeVar := &pg.RangeVar{
		Schemaname: env.Resolver.Catalog.FindSchema(view.Schema).Name, Relname: view.Name, Location: pgerr.NoPosition,
	}
	return func() (err error) {
		defer catchError(&err)
		newBinder(env, &parser.Extensions{}).resolveResultRelation(rangeVar, plan.Insert)
		return nil
	}() == nil
}

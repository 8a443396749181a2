package ddl

import (
	"cmp"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// findIntoClause returns the INTO clause of a query, or nil.
func findIntoClause(node *pg.Node) *pg.IntoClause {
	query := node.GetSelectStmt()
	for query.GetLarg() != nil {
		query = query.Larg
	}
	return query.GetIntoClause()
}

// createTableAs runs CREATE TABLE AS, SELECT INTO and CREATE MATERIALIZED VIEW.
func (r *executor) createTableAs(n *pg.CreateTableAsStmt) (string, error) {
	materialized := n.Objtype == pg.ObjectType_OBJECT_MATVIEW
	tag := selectValue(materialized, "CREATE MATERIALIZED VIEW", "CREATE TABLE AS")
	t, err := r.newRelation(n.Into.Rel, selectValue(materialized, catalog.KindMaterializedView, catalog.KindTable))
	if err != nil {
		return tag, r.downgradeToNotice(n.IfNotExists, err)
	}
	source, err := bind.Statement(r.newBindEnv(), r.stmt, n.Query, r.ParamTypes())
	if err != nil {
		return "", err
	}
	if materialized {
		err = r.defineMaterializedView(t, n.Into)
	} else {
		err = defineColumnsFromOutputs(t, source.Query.Outputs, parser.ExtractStrings(n.Into.ColNames))
	}
	if err := cmp.Or(err, applyTableClauses(t, n.Into)); err != nil {
		return "", err
	}
	r.createStorage(t)
	if n.Into.SkipData {
		return tag, nil
	}
	rowCount, err := r.populateFromQuery(t.OID, source, r.getNameResolver())
	return "SELECT " + strconv.FormatInt(rowCount, 10), err
}

func defineColumnsFromOutputs(t *catalog.Table, outputs []plan.Output, names []string) error {
	if len(names) > len(outputs) {
		return pgerr.New(pgerr.SyntaxError, "too many column names were specified")
	}
	for _, output := range outputs[len(names):] {
		names = append(names, output.Name)
	}
	for i, output := range outputs {
		if err := appendColumn(t, catalog.Column{Name: names[i], Type: output.Type}); err != nil {
			return err
		}
	}
	return nil
}

func (r *executor) defineMaterializedView(t *catalog.Table, into *pg.IntoClause) error {
	defined, err := bind.DefineView(r.newBindEnv(), r.stmt)
	if err != nil {
		return err
	}
	if t.Temporary || r.hasTempDependency(&defined.Query) {
		return pgerr.New(pgerr.FeatureNotSupported, "materialized views must not use temporary tables or views")
	}
	if err := r.defineView(t, defined); err != nil {
		return err
	}
	t.View.Unpopulated = into.SkipData
	return nil
}

func (r *executor) refreshMaterializedView(n *pg.RefreshMatViewStmt) error {
	t, err := r.getTableForUpdate(getRelationName(n.Relation), catalog.KindMaterializedView)
	if err != nil {
		return err
	}
	if n.Concurrent {
		if err := checkConcurrentRefresh(t, n.SkipData); err != nil {
			return err
		}
	}
	t.View = copyAndModify(t.View, func(v *catalog.View) { v.Unpopulated = n.SkipData })
	r.putObject(t)
	if n.SkipData {
		return r.truncateStorage(t.OID)
	}
	env := r.newBindEnv()
	env.Resolver.User = t.Owner
	source, err := bind.StoredQuery(env, t)
	if err != nil {
		return err
	}
	_, err = r.populateFromQuery(t.OID, source, env.Resolver)
	return err
}

func checkConcurrentRefresh(t *catalog.Table, skipData bool) error {
	switch {
	case t.View.Unpopulated:
		return pgerr.New(pgerr.FeatureNotSupported,
			"CONCURRENTLY cannot be used when the materialized view is not populated")
	case skipData:
		return pgerr.New(pgerr.SyntaxError, "CONCURRENTLY and WITH NO DATA options cannot be used together")
	case len(t.ListUniqueKeys()) == 0:
		return pgerr.New(pgerr.ObjectNotInPrerequisiteState,
			`cannot refresh materialized view "%s" concurrently`, t.Name).
			WithHint("Create a unique index with no WHERE clause on one or more columns of the materialized view.")
	}
	return nil
}

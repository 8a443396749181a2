package ddl

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/sql/parser"
)

// executeVacuum only validates the table and column names: the storage engine compacts tables and maintains statistics
// automatically.
func (r *executor) executeVacuum(n *pg.VacuumStmt) (string, error) {
	if n.IsVacuumcmd {
		if err := r.checkNoTransactionBlock("VACUUM"); err != nil {
			return "", err
		}
	}
	return selectValue(n.IsVacuumcmd, "VACUUM", "ANALYZE"), tryForEach(n.Rels, func(node *pg.Node) error {
		listed := node.GetVacuumRelation()
		t, _, err := r.resolveRelation(getRelationName(listed.Relation))
		if err == nil {
			_, err = resolveColumns(t, parser.ExtractStrings(listed.VaCols), `of relation "`+t.Name+`" `)
		}
		return err
	})
}

// executeReindex only validates the object name, since indexes do not bloat.
func (r *executor) executeReindex(n *pg.ReindexStmt) (err error) {
	switch {
	case n.Relation != nil:
		_, _, err = r.resolveRelation(getRelationName(n.Relation))
	case n.Kind == pg.ReindexObjectType_REINDEX_OBJECT_SCHEMA:
		_, err = r.resolveSchema(n.Name)
	}
	return err
}

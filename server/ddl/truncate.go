package ddl

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/pgerr"
)

func (r *executor) executeTruncate(n *pg.TruncateStmt) error {
	var tables []*catalog.Table
	addTable := func(t *catalog.Table) error {
		if slices.Contains(tables, t) {
			return nil
		}
		if err := r.getAuthority().RequirePrivilege(t, catalog.Truncate); err != nil {
			return err
		}
		tables = append(tables, t)
		return r.lockObject(t.OID)
	}
	err := tryForEach(n.Relations, func(node *pg.Node) error {
		t, err := r.resolveTable(getObjectName(node), catalog.KindTable)
		if err != nil {
			return err
		}
		return addTable(t)
	})
	for i := 0; i < len(tables) && err == nil; i++ {
		err = tryForEach(r.getCatalog().ListReferencingKeys(tables[i].OID),
			func(ref catalog.ForeignKeyReference) error {
				if slices.Contains(tables, ref.Table) {
					return nil
				}
				if n.Behavior != pg.DropBehavior_DROP_CASCADE {
					return pgerr.New(pgerr.FeatureNotSupported,
						"cannot truncate a table referenced in a foreign key constraint").
						WithDetail(`Table "%s" references "%s".`, ref.Table.Name, tables[i].Name).
						WithHint(`Truncate table "%s" at the same time, or use TRUNCATE ... CASCADE.`, ref.Table.Name)
				}
				r.sendNoticef(`truncate cascades to table "%s"`, ref.Table.Name)
				return addTable(ref.Table)
			})
	}
	if err != nil {
		return err
	}
	return tryForEach(tables, func(t *catalog.Table) error {
		if err := r.truncateStorage(t.OID); err != nil || !n.RestartSeqs {
			return err
		}
		return tryForEach(r.getCatalog().ListOwnedSequences(t.OID), func(sequence *catalog.Table) error {
			if err := r.checkOwnerAndLock(sequence); err != nil {
				return err
			}
			r.tx.CreateSequence(sequence.OID, sequence.Sequence.Start)
			return nil
		})
	})
}

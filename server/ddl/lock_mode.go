package ddl

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/lock"
)

// getLockMode returns the lock mode for a relation whose definition statement changes. Only AccessExclusive blocks on
// readers, so it is used only where PostgreSQL uses it. Every returned mode is self-conflicting, because two concurrent
// changes to one definition cannot both commit.
func getLockMode(statement *pg.Node, relation *catalog.Table) lock.Mode {
	if relation == nil {
		return getObjectLockMode(statement)
	}
	switch n := statement.Node.(type) {
	case *pg.Node_CommentStmt:
		return lock.ShareUpdateExclusive
	case *pg.Node_IndexStmt:
		if n.IndexStmt.Concurrent && !n.IndexStmt.Unique {
			return lock.ShareUpdateExclusive
		}
		return lock.ShareRowExclusive
	case *pg.Node_DropStmt:
		if n.DropStmt.Concurrent {
			return lock.ShareRowExclusive
		}
	case *pg.Node_RenameStmt:
		if n.RenameStmt.RenameType == pg.ObjectType_OBJECT_INDEX {
			return lock.ShareUpdateExclusive
		}
	case *pg.Node_RefreshMatViewStmt:
		if n.RefreshMatViewStmt.Concurrent {
			return lock.Exclusive
		}
	case *pg.Node_AlterSeqStmt, *pg.Node_AlterEnumStmt, *pg.Node_AlterDomainStmt:
		return lock.ShareRowExclusive
	case *pg.Node_AlterTableStmt:
		mode := lock.ShareUpdateExclusive
		for _, command := range n.AlterTableStmt.Cmds {
			mode = max(mode, getAlterLockMode(command.GetAlterTableCmd(), relation))
		}
		return mode
	}
	return lock.AccessExclusive
}

// getObjectLockMode is getLockMode for an object other than a relation. AccessExclusive waits for transactions whose
// new definitions depend on the object, which only DROP or ALTER DOMAIN can invalidate.
func getObjectLockMode(statement *pg.Node) lock.Mode {
	if statement.GetDropStmt() != nil || statement.GetAlterDomainStmt() != nil {
		return lock.AccessExclusive
	}
	return lock.ShareUpdateExclusive
}

func getAlterLockMode(command *pg.AlterTableCmd, relation *catalog.Table) lock.Mode {
	switch command.Subtype {
	case pg.AlterTableType_AT_ValidateConstraint, pg.AlterTableType_AT_SetStatistics, pg.AlterTableType_AT_SetOptions,
		pg.AlterTableType_AT_ResetOptions, pg.AlterTableType_AT_ClusterOn, pg.AlterTableType_AT_DropCluster:
		return lock.ShareUpdateExclusive
	case pg.AlterTableType_AT_SetRelOptions, pg.AlterTableType_AT_ResetRelOptions:
		if relation.Kind != catalog.KindView {
			return lock.ShareUpdateExclusive
		}
	case pg.AlterTableType_AT_EnableTrigAll, pg.AlterTableType_AT_DisableTrigAll,
		pg.AlterTableType_AT_EnableTrigUser, pg.AlterTableType_AT_DisableTrigUser:
		return lock.ShareRowExclusive
	case pg.AlterTableType_AT_AddConstraint:
		if command.Def.GetConstraint().GetContype() == pg.ConstrType_CONSTR_FOREIGN {
			return lock.ShareRowExclusive
		}
	}
	return lock.AccessExclusive
}

package ddl

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/lock"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// executor holds the state of one DDL statement.
type executor struct {
	// Session is nil during ON COMMIT actions, which only delete rows and drop definitions.
	Session
	tx   *transaction.Tx
	stmt *parser.Statement
	// schema is the schema being created, while the elements of a CREATE SCHEMA statement execute.
	schema *catalog.Schema
}

// IsSelectInto reports whether node is SELECT INTO, which parses as a query but must be passed to Execute.
func IsSelectInto(node *pg.Node) bool { return findIntoClause(node) != nil }

// Execute executes stmt and returns its command tag. An unsupported statement fails with SQLSTATE 0A000.
func Execute(s Session, stmt *parser.Statement) (tag string, err error) {
	r := &executor{Session: s, tx: s.Tx(), stmt: stmt}
	before, state := r.getCatalog(), r.tx.CatalogState()
	if tag, err = r.executeStatement(stmt.Node); err != nil {
		return "", err
	}
	if err := r.checkNoTempDependencies(before); err != nil {
		return "", err
	}
	return tag, r.tx.LockDependencies(state)
}

func (r *executor) executeStatement(node *pg.Node) (string, error) {
	if into := findIntoClause(node); into != nil {
		return r.createTableAs(&pg.CreateTableAsStmt{Query: node, Into: into, Objtype: pg.ObjectType_OBJECT_TABLE})
	}
	switch n := node.Node.(type) {
	case *pg.Node_CreateStmt:
		return "CREATE TABLE", r.createTable(n.CreateStmt)
	case *pg.Node_CreateTableAsStmt:
		return r.createTableAs(n.CreateTableAsStmt)
	case *pg.Node_RefreshMatViewStmt:
		return "REFRESH MATERIALIZED VIEW", r.refreshMaterializedView(n.RefreshMatViewStmt)
	case *pg.Node_ViewStmt:
		return "CREATE VIEW", r.createView(n.ViewStmt)
	case *pg.Node_IndexStmt:
		return "CREATE INDEX", r.createIndex(n.IndexStmt)
	case *pg.Node_CreateSeqStmt:
		return "CREATE SEQUENCE", r.createSequence(n.CreateSeqStmt)
	case *pg.Node_AlterSeqStmt:
		return "ALTER SEQUENCE", r.alterSequence(n.AlterSeqStmt)
	case *pg.Node_CreateSchemaStmt:
		return "CREATE SCHEMA", r.createSchema(n.CreateSchemaStmt)
	case *pg.Node_CreateFunctionStmt:
		return selectValue(n.CreateFunctionStmt.IsProcedure, "CREATE PROCEDURE",
			"CREATE FUNCTION"), r.createFunction(n.CreateFunctionStmt)
	case *pg.Node_AlterFunctionStmt:
		return "ALTER " + formatObjectType(n.AlterFunctionStmt.Objtype), r.alterFunction(n.AlterFunctionStmt)
	case *pg.Node_CreateEnumStmt:
		return "CREATE TYPE", r.createEnum(n.CreateEnumStmt)
	case *pg.Node_CompositeTypeStmt:
		return "CREATE TYPE", r.createComposite(n.CompositeTypeStmt)
	case *pg.Node_CreateDomainStmt:
		return "CREATE DOMAIN", r.createDomain(n.CreateDomainStmt)
	case *pg.Node_AlterDomainStmt:
		return "ALTER DOMAIN", r.alterDomain(n.AlterDomainStmt)
	case *pg.Node_AlterEnumStmt:
		return "ALTER TYPE", r.alterEnum(n.AlterEnumStmt)
	case *pg.Node_AlterTableStmt:
		return "ALTER " + formatObjectType(n.AlterTableStmt.Objtype), r.alterTable(n.AlterTableStmt)
	case *pg.Node_RenameStmt:
		return "ALTER " + formatObjectType(getRenamedObjectType(n.RenameStmt)), r.executeRename(n.RenameStmt)
	case *pg.Node_AlterObjectSchemaStmt:
		return "ALTER " + formatObjectType(n.AlterObjectSchemaStmt.ObjectType), r.setSchema(n.AlterObjectSchemaStmt)
	case *pg.Node_AlterOwnerStmt:
		return "ALTER " + formatObjectType(n.AlterOwnerStmt.ObjectType), r.alterOwner(n.AlterOwnerStmt)
	case *pg.Node_DropStmt:
		return "DROP " + formatObjectType(n.DropStmt.RemoveType), r.executeDrop(n.DropStmt)
	case *pg.Node_TruncateStmt:
		return "TRUNCATE TABLE", r.executeTruncate(n.TruncateStmt)
	case *pg.Node_CommentStmt:
		return "COMMENT", r.setComment(n.CommentStmt)
	case *pg.Node_VacuumStmt:
		return r.executeVacuum(n.VacuumStmt)
	case *pg.Node_CreateExtensionStmt:
		return "CREATE EXTENSION", r.createExtension(n.CreateExtensionStmt)
	case *pg.Node_ReindexStmt:
		return "REINDEX", r.executeReindex(n.ReindexStmt)
	default:
		return r.executeAdminStatement(node)
	}
}

// executeAdminStatement executes the statements on databases, roles and privileges.
func (r *executor) executeAdminStatement(node *pg.Node) (string, error) {
	switch n := node.Node.(type) {
	case *pg.Node_CreatedbStmt:
		return "CREATE DATABASE", r.createDatabase(n.CreatedbStmt)
	case *pg.Node_AlterDatabaseStmt:
		return "ALTER DATABASE", r.alterDatabase(n.AlterDatabaseStmt)
	case *pg.Node_AlterDatabaseSetStmt:
		return "ALTER DATABASE", r.alterDatabaseSettings(n.AlterDatabaseSetStmt)
	case *pg.Node_DropdbStmt:
		return "DROP DATABASE", r.dropDatabase(n.DropdbStmt)
	case *pg.Node_CreateRoleStmt:
		return "CREATE ROLE", r.createRole(n.CreateRoleStmt)
	case *pg.Node_AlterRoleStmt:
		return "ALTER ROLE", r.alterRole(n.AlterRoleStmt)
	case *pg.Node_AlterRoleSetStmt:
		return "ALTER ROLE", r.alterRoleSettings(n.AlterRoleSetStmt)
	case *pg.Node_DropRoleStmt:
		return "DROP ROLE", r.dropRoles(n.DropRoleStmt)
	case *pg.Node_GrantStmt:
		return selectValue(n.GrantStmt.IsGrant, "GRANT", "REVOKE"), r.executeGrant(n.GrantStmt)
	case *pg.Node_GrantRoleStmt:
		return selectValue(n.GrantRoleStmt.IsGrant, "GRANT ROLE", "REVOKE ROLE"), r.grantRoles(n.GrantRoleStmt)
	case *pg.Node_AlterDefaultPrivilegesStmt:
		return "ALTER DEFAULT PRIVILEGES", r.alterDefaultPrivileges(n.AlterDefaultPrivilegesStmt)
	case *pg.Node_ReassignOwnedStmt:
		return "REASSIGN OWNED", r.reassignOwned(n.ReassignOwnedStmt)
	case *pg.Node_DropOwnedStmt:
		return "DROP OWNED", r.dropOwned(n.DropOwnedStmt)
	default:
		const wordsInName = 2
		words := strings.Fields(r.stmt.Text)
		return "", pgerr.NewUnsupported("this kind of statement (%s)",
			strings.ToUpper(strings.Join(words[:min(len(words), wordsInName)], " ")))
	}
}

// formatObjectType returns the SQL keywords for kind, such as "MATERIALIZED VIEW".
func formatObjectType(kind pg.ObjectType) string {
	if kind == pg.ObjectType_OBJECT_MATVIEW {
		return "MATERIALIZED VIEW"
	}
	return strings.ReplaceAll(strings.TrimPrefix(kind.String(), "OBJECT_"), "_", " ")
}

func selectValue[T any](condition bool, ifTrue, ifFalse T) T {
	if condition {
		return ifTrue
	}
	return ifFalse
}

func (r *executor) getCatalog() *catalog.Catalog           { return r.tx.Catalog() }
func (r *executor) getClusterCatalog() *catalog.Catalog    { return r.tx.Cluster() }
func (r *executor) getNameResolver() *catalog.NameResolver { return r.newBindEnv().Resolver }
func (r *executor) getAuthority() *catalog.Authority       { return r.getNameResolver().UserAuthority() }

func (r *executor) newBindEnv() *bind.Env {
	env := *r.BindEnv()
	resolver := *env.Resolver
	resolver.Catalog, resolver.Cluster = r.getCatalog(), r.getClusterCatalog()
	if r.schema != nil {
		resolver.SearchPath = append([]string{r.schema.Name}, resolver.SearchPath...)
	}
	env.Resolver = &resolver
	return &env
}

// putObject adds or replaces object in the transaction's catalog. A table is cloned, so that the caller may continue to
// modify it.
func (r *executor) putObject(object catalog.Object) {
	switch o := object.(type) {
	case *catalog.Database, *catalog.Role:
		r.tx.SetCluster(r.getClusterCatalog().Put(o))
	case *catalog.Table:
		r.tx.SetCatalog(r.getCatalog().Put(o.Clone()))
	default:
		r.tx.SetCatalog(r.getCatalog().Put(o))
	}
}

// copyAndModify returns a shallow copy of original, changed by modify.
func copyAndModify[T any](original *T, modify func(*T)) *T {
	c := *original
	modify(&c)
	return &c
}

// lockObject locks the object oid in the mode that the statement requires, and waits for conflicting transactions. It
// fails if the table has pending deferred checks or is being written by a calling statement.
func (r *executor) lockObject(oid catalog.OID) error {
	if r.Session != nil && r.HasDeferredChecks(oid) {
		return pgerr.New(pgerr.ObjectInUse, `cannot change "%s" because it has pending trigger events`,
			r.getCatalog().FindTable(oid).Name).
			WithHint("Use SET CONSTRAINTS ALL IMMEDIATE to check its deferred constraints first.")
	}
	if r.Session != nil && r.IsBeingWritten(oid) {
		return pgerr.New(pgerr.ObjectInUse,
			`cannot change "%s" because it is being used by active queries in this session`,
			r.getCatalog().FindTable(oid).Name)
	}
	mode := lock.AccessExclusive
	if r.stmt != nil {
		mode = getLockMode(r.stmt.Node, r.getCatalog().FindTable(oid))
	}
	return r.tx.LockTable(oid, mode, false)
}

// checkOwnerAndLock checks that the current user owns object, and locks it.
func (r *executor) checkOwnerAndLock(object catalog.Owned) error {
	if err := r.getAuthority().RequireOwner(object); err != nil {
		return err
	}
	return r.lockObject(object.ID())
}

// downgradeToNotice implements IF [NOT] EXISTS: if enabled, it converts a duplicate-object or undefined-object error to
// a notice. It returns any other err unchanged.
func (r *executor) downgradeToNotice(enabled bool, err error) error {
	if err == nil || !enabled {
		return err
	}
	switch e := pgerr.ConvertError(err); e.Code {
	case pgerr.DuplicateTable, pgerr.DuplicateSchema, pgerr.DuplicateColumn, pgerr.DuplicateObject:
		r.ReportNotice(pgerr.New(e.Code, "%s, skipping", e.Message))
	case pgerr.UndefinedTable, pgerr.UndefinedColumn, pgerr.UndefinedObject, pgerr.UndefinedFunction,
		pgerr.InvalidSchemaName, pgerr.InvalidCatalogName:
		r.sendNoticef("%s, skipping", e.Message)
	default:
		return err
	}
	return nil
}

func (r *executor) sendNoticef(format string, args ...any) {
	r.ReportNotice(pgerr.New(pgerr.SuccessfulCompletion, format, args...))
}

// checkNoTransactionBlock returns an error naming statement if the session is inside a transaction block.
func (r *executor) checkNoTransactionBlock(statement string) error {
	if r.IsInTransactionBlock() {
		return pgerr.New(pgerr.ActiveSQLTransaction, "%s cannot run inside a transaction block", statement)
	}
	return nil
}

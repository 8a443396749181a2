package ddl

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/server/settings"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// Bootstrap creates the superuser, the given database, the database postgres and the two template databases of a new
// cluster.
func Bootstrap(tx *transaction.Tx, superuser, database string) error {
	cluster := catalog.NewCluster(superuser, database)
	if cluster.FindDatabaseByName("template0").OID != catalog.Template0Database ||
		cluster.FindDatabaseByName("template1").OID != catalog.Template1Database {
		return pgerr.New(pgerr.DuplicateDatabase, `database "%s" already exists`, database)
	}
	if cluster.FindDatabaseByName("postgres") == nil { // client tools use it as the maintenance database
		maintenance := *cluster.FindDatabase(catalog.DefaultDatabase)
		maintenance.OID, maintenance.Name = tx.NewOID(), "postgres"
		cluster = cluster.Put(&maintenance)
	}
	tx.SetCluster(tx.Cluster().Apply(catalog.Diff(catalog.NewEmpty(), cluster)))
	for db := range catalog.IterateObjects[*catalog.Database](cluster) {
		tx.CreateDatabase(db.OID, catalog.New())
	}
	return nil
}

func (r *executor) createDatabase(n *pg.CreatedbStmt) error {
	options, err := collectOptions(n.Options)
	if err := cmp.Or(r.checkNoTransactionBlock("CREATE DATABASE"), err, r.checkCreateDBPrivilege(),
		r.checkDatabaseNameAvailable(n.Dbname)); err != nil {
		return err
	}
	db := &catalog.Database{OID: r.tx.NewOID(), Name: n.Dbname, ConnectionLimit: -1}
	var ownerSpec *pg.RoleSpec
	if name := getOptionText(options["owner"]); name != "" {
		ownerSpec = &pg.RoleSpec{Roletype: pg.RoleSpecType_ROLESPEC_CSTRING, Rolename: name}
	}
	owner, err := r.resolveNewOwner(ownerSpec)
	if err := cmp.Or(err,
		tryForEach(n.Options,
			func(node *pg.Node) error { return setDatabaseOption(db, node.GetDefElem(), true) })); err != nil {
		return err
	}
	template, err := r.resolveDatabase(cmp.Or(getOptionText(options["template"]), "template1"))
	if err != nil {
		return err
	}
	if !template.IsTemplate && !r.getAuthority().IsOwner(template) {
		return pgerr.New(pgerr.InsufficientPrivilege, `permission denied to copy database "%s"`, template.Name)
	}
	if err := r.ExcludeOtherSessions(template.OID, false); err != nil {
		return err
	}
	if db.Locale, err = r.chooseLocale(options, template); err != nil {
		return err
	}
	db.Owner = owner.OID
	r.putObject(db)
	r.tx.CloneDatabase(db.OID, template.OID)
	return nil
}

func setDatabaseOption(db *catalog.Database, option *pg.DefElem, creating bool) (err error) {
	text := getOptionText(option)
	switch name := option.Defname; {
	case name == "is_template":
		db.IsTemplate, err = parseBoolOption(option)
	case name == "allow_connections":
		var allowed bool
		allowed, err = parseBoolOption(option)
		db.NoConnections = !allowed
	case name == "connection_limit":
		db.ConnectionLimit, err = parseConnectionLimit(option)
	case name == "tablespace":
		err = checkTablespaceAndMethod(text, "")
	case creating && slices.Contains([]string{"owner", "template", "strategy"}, name):
	case creating && slices.Contains([]string{"encoding", "locale", "lc_collate", "lc_ctype", "locale_provider"}, name):
	case creating && slices.Contains([]string{"icu_locale", "icu_rules"}, name):
		err = pgerr.NewUnsupported("the locale provider icu")
	default:
		err = pgerr.New(pgerr.SyntaxError, `option "%s" not recognized`, name).WithPosition(int(option.Location))
	}
	return err
}

func parseConnectionLimit(option *pg.DefElem) (int, error) {
	limit, err := parseIntOption(option)
	if err == nil && limit < -1 {
		err = pgerr.New(pgerr.InvalidParameterValue, "invalid connection limit: %d", limit)
	}
	return int(limit), err
}

func (r *executor) checkCreateDBPrivilege() error {
	if me := r.getCurrentRole(); !me.Superuser && !me.CreateDB {
		return pgerr.New(pgerr.InsufficientPrivilege, "permission denied to create database")
	}
	return nil
}

func (r *executor) checkDatabaseNameAvailable(name string) error {
	if r.getClusterCatalog().FindDatabaseByName(name) != nil {
		return pgerr.New(pgerr.DuplicateDatabase, `database "%s" already exists`, name)
	}
	return nil
}

func (r *executor) resolveDatabase(name string) (*catalog.Database, error) {
	if db := r.getClusterCatalog().FindDatabaseByName(name); db != nil {
		return db, nil
	}
	return nil, pgerr.New(pgerr.InvalidCatalogName, `database "%s" does not exist`, name)
}

// getDatabaseForUpdate checks ownership of the database name, locks it and returns a mutable copy.
func (r *executor) getDatabaseForUpdate(name string) (*catalog.Database, error) {
	db, err := r.resolveDatabase(name)
	if err != nil {
		return nil, err
	}
	return new(*db), r.checkOwnerAndLock(db)
}

func (r *executor) alterDatabase(n *pg.AlterDatabaseStmt) error {
	db, err := r.getDatabaseForUpdate(n.Dbname)
	if err != nil {
		return err
	}
	if err := tryForEach(n.Options,
		func(node *pg.Node) error { return setDatabaseOption(db, node.GetDefElem(), false) }); err != nil {
		return err
	}
	if db.NoConnections && db.OID == r.getNameResolver().Database {
		return pgerr.New(pgerr.InvalidParameterValue, "cannot disallow connections for current database")
	}
	r.putObject(db)
	return nil
}

func (r *executor) dropDatabase(n *pg.DropdbStmt) error {
	if err := r.checkNoTransactionBlock("DROP DATABASE"); err != nil {
		return err
	}
	db, err := r.getDatabaseForUpdate(n.Dbname)
	switch {
	case err != nil:
		return r.downgradeToNotice(n.MissingOk, err)
	case db.IsTemplate:
		return pgerr.New(pgerr.WrongObjectType, "cannot drop a template database")
	case db.OID == r.getNameResolver().Database:
		return pgerr.New(pgerr.ObjectInUse, "cannot drop the currently open database")
	}
	if err := r.ExcludeOtherSessions(db.OID, len(n.Options) > 0); err != nil {
		return err
	}
	r.tx.SetCluster(r.getClusterCatalog().Drop(db.OID))
	r.tx.DropDatabase(db.OID)
	return nil
}

func (r *executor) alterDatabaseSettings(n *pg.AlterDatabaseSetStmt) error {
	db, err := r.getDatabaseForUpdate(n.Dbname)
	if err != nil {
		return err
	}
	if db.Settings, err = r.applySetClause(db.Settings, 0, n.Setstmt); err == nil {
		r.putObject(db)
	}
	return err
}

// applySetClause returns list after applying the SET or RESET clause set to the entries for database, which is 0 for
// unscoped entries.
func (r *executor) applySetClause(
	list []catalog.Setting, database catalog.OID, set *pg.VariableSetStmt,
) ([]catalog.Setting, error) {
	list = slices.DeleteFunc(slices.Clone(list), func(s catalog.Setting) bool {
		return s.Database == database &&
			(set.Kind == pg.VariableSetKind_VAR_RESET_ALL || strings.EqualFold(s.Name, set.Name))
	})
	if set.Kind != pg.VariableSetKind_VAR_SET_VALUE && set.Kind != pg.VariableSetKind_VAR_SET_CURRENT {
		return list, nil
	}
	value, err := r.GetSetting(set.Name)
	if set.Kind == pg.VariableSetKind_VAR_SET_VALUE {
		if value, err = settings.JoinArguments(set.Name, set.Args); err == nil {
			err = r.CheckSetting(set.Name, value)
		}
	}
	return append(list, catalog.Setting{Name: set.Name, Value: value, Database: database}), err
}

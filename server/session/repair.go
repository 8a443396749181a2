package session

import (
	"fmt"
	"log/slog"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/server/ddl"
	"github.com/coppicedb/coppice/server/settings"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// RepairDatabases restores the constants that storage format 1 corrupted, in one transaction for each affected
// database. It also logs the objects whose dump would fail to restore. It must finish before clients connect.
func (manager *Manager) RepairDatabases() error {
	for database := range catalog.IterateObjects[*catalog.Database](manager.config.Cluster.Catalog()) {
		if err := manager.repairDatabase(database); err != nil {
			return fmt.Errorf("cannot repair the definitions of database %q: %w", database.Name, err)
		}
	}
	return nil
}

func (manager *Manager) repairDatabase(database *catalog.Database) error {
	reader, err := manager.config.Cluster.Connect(database.OID)
	if err != nil {
		return err
	}
	definitions := reader.Catalog()
	reader.Close()
	type needsRepairKey struct{} // cloned databases share their definitions
	needsRepair := catalog.Memoize(definitions, needsRepairKey{}, func() bool { return ddl.NeedsRepair(definitions) })
	if !needsRepair && !ddl.MayBeUnrestorable(definitions) {
		return nil
	}
	cluster := manager.config.Cluster.Catalog()
	login := Login{User: cluster.FindRole(catalog.BootstrapRole).Name, Database: database.Name, isInternal: true}
	s, err := manager.OpenSession(logClient{logger: manager.config.Logger.With("database", database.Name)}, login)
	if err != nil {
		return err
	}
	defer s.Close()
	s.beginImplicitTransaction()
	if needsRepair {
		if err := s.repairConstants(definitions); err != nil {
			return err
		}
	}
	if err := s.runAsRole(catalog.BootstrapRole, ddl.ReportUnrestorable); err != nil {
		return err
	}
	return s.commitTransaction()
}

func (s *Session) repairConstants(definitions *catalog.Catalog) error {
	repair := ddl.NewRepair()
	runAsOwners := func(step func(ddl.Session, catalog.OID) error) error {
		for object := range catalog.IterateObjects[catalog.Owned](definitions) {
			if err := s.runAsRole(object.AccessControl().Owner,
				func(d ddl.Session) error { return step(d, object.ID()) }); err != nil {
				return err
			}
		}
		return nil
	}
	if err := s.runAsRole(catalog.BootstrapRole, repair.ListInterpretations); err != nil {
		return err
	}
	if err := runAsOwners(repair.CompareWithRows); err != nil {
		return err
	}
	if err := s.runAsRole(catalog.BootstrapRole, repair.ChooseInterpretations); err != nil {
		return err
	}
	return runAsOwners(repair.RebuildObject)
}

// runAsRole runs step as the role oid. It does nothing if that role does not exist.
func (s *Session) runAsRole(oid catalog.OID, step func(ddl.Session) error) error {
	role := s.manager.config.Cluster.Catalog().FindRole(oid)
	if role == nil {
		return nil
	}
	s.login = newPrincipal(role)
	s.settings = settings.NewState(s.settings.WithSessionUser(s.login))
	return s.runWithDDLContext(arguments{}, func(d *ddlContext) error { return step(d) })
}

// logClient is the client of an internal session. It writes reports to the log, and supports no other output.
type logClient struct {
	Client
	logger *slog.Logger
}

// SendReport implements Client.
func (c logClient) SendReport(_ Severity, report *pgerr.Error, _ string) {
	c.logger.Warn(report.Message)
}

package session

import (
	"cmp"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/server/settings"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// executeSet runs SET and RESET.
func (s *Session) executeSet(stmt *pg.VariableSetStmt) (tag string, err error) {
	if stmt.IsLocal && !s.txn.isInBlock() {
		s.sendWarning(newBlockRequiredError("SET LOCAL"))
	}
	switch stmt.Kind {
	case pg.VariableSetKind_VAR_RESET_ALL:
		s.settings.ResetAll()
		return "RESET", nil
	case pg.VariableSetKind_VAR_RESET:
		return "RESET", s.setParameter(stmt.Name, nil, false)
	case pg.VariableSetKind_VAR_SET_DEFAULT:
		return "SET", s.setParameter(stmt.Name, nil, stmt.IsLocal)
	case pg.VariableSetKind_VAR_SET_MULTI:
		return "SET", s.executeSetTransaction(stmt)
	case pg.VariableSetKind_VAR_SET_CURRENT:
		_, value, err := s.settings.ShowParameter(stmt.Name)
		if err != nil {
			return "", err
		}
		return "SET", s.setParameter(stmt.Name, &value, stmt.IsLocal)
	}
	value, err := settings.JoinArguments(stmt.Name, stmt.Args)
	if err != nil {
		return "", err
	}
	return "SET", s.setParameter(stmt.Name, &value, stmt.IsLocal)
}

func (s *Session) executeSetTransaction(stmt *pg.VariableSetStmt) error {
	switch stmt.Name {
	case "SESSION CHARACTERISTICS":
		return s.setTransactionModes("default_", stmt.Args)
	case "TRANSACTION":
		if !s.txn.isInBlock() {
			s.sendWarning(newBlockRequiredError("SET TRANSACTION"))
		}
		return s.setTransactionModes("", stmt.Args)
	}
	return pgerr.NewUnsupported("SET %s", stmt.Name)
}

// setTransactionModes assigns each of modes to the setting whose name is prefix followed by the mode's name.
func (s *Session) setTransactionModes(prefix string, modes []*pg.Node) error {
	for _, node := range modes {
		mode := node.GetDefElem()
		constant := mode.Arg.GetAConst()
		value := cmp.Or(constant.GetSval().GetSval(), strconv.Itoa(int(constant.GetIval().GetIval())))
		if err := s.setParameter(prefix+mode.Defname, &value, false); err != nil {
			return err
		}
	}
	return nil
}

// setParameter changes a setting if the current role is permitted to. A nil value resets it to its initial value.
func (s *Session) setParameter(name string, value *string, isLocal bool) error {
	d, err := s.findSettableParameter(name)
	if err != nil {
		return err
	}
	if value == nil && (d == settings.TransactionIsolation || d == settings.TransactionReadOnly ||
		d == settings.TransactionDeferrable) {
		return pgerr.New(pgerr.FeatureNotSupported, `parameter "%s" cannot be reset`, d.Name)
	}
	if value == nil {
		return s.assignSetting(d, s.settings.GetResetValue(d), isLocal)
	}
	return s.assignSetting(d, *value, isLocal)
}

func (s *Session) findSettableParameter(name string) (*settings.Definition, error) {
	d, err := settings.FindDefinition(name)
	if err != nil {
		return nil, err
	}
	return d, d.CheckSettable(s.isSuperuser())
}

func (s *Session) isSuperuser() bool {
	return s.getClusterCatalog().ResolveAuthority(s.settings.User.OID, s.database).Superuser
}

// getClusterCatalog returns the catalog of roles and databases: the transaction's version, or the committed one outside
// a transaction.
func (s *Session) getClusterCatalog() *catalog.Catalog {
	if s.txn.tx != nil {
		return s.txn.tx.Cluster()
	}
	return s.manager.config.Cluster.Catalog()
}

func (s *Session) assignSetting(d *settings.Definition, value string, isLocal bool) error {
	if s.routineContext.hasSwitchedRole && (d == settings.Role || d == settings.SessionAuthorization) {
		return pgerr.New(pgerr.InsufficientPrivilege, `cannot set parameter "%s" within security-definer function`,
			d.Name)
	}
	switch d {
	case settings.Role:
		return s.setRole(value, isLocal)
	case settings.SessionAuthorization:
		return s.setSessionUser(value, isLocal)
	}
	changed := s.settings
	if err := changed.Set(d, value, isLocal); err != nil {
		return err
	}
	if err := s.checkModeChange(s.settings.Current, changed.Current); err != nil {
		return err
	}
	s.settings = changed
	return nil
}

func (s *Session) findRole(name string) (*catalog.Role, error) {
	if role := s.getClusterCatalog().FindRoleByName(name); role != nil {
		return role, nil
	}
	return nil, pgerr.New(pgerr.InvalidParameterValue, `role "%s" does not exist`, name)
}

func (s *Session) setRole(name string, isLocal bool) error {
	if name == settings.NoRole {
		s.settings.SetRole(settings.Principal{}, isLocal)
		return nil
	}
	role, err := s.findRole(name)
	if err != nil {
		return err
	}
	if !s.getClusterCatalog().CanSetRole(s.settings.SessionUser.OID, role.OID) {
		return pgerr.New(pgerr.InsufficientPrivilege, `permission denied to set role "%s"`, name)
	}
	s.settings.SetRole(newPrincipal(role), isLocal)
	return nil
}

func (s *Session) setSessionUser(name string, isLocal bool) error {
	if name == s.login.Name {
		s.settings.SetSessionUser(s.login, isLocal)
		return nil
	}
	role, err := s.findRole(name)
	if err != nil {
		return err
	}
	if !s.getClusterCatalog().ResolveAuthority(s.login.OID, s.database).Superuser {
		return pgerr.New(pgerr.InsufficientPrivilege, `permission denied to set session authorization "%s"`, name)
	}
	s.settings.SetSessionUser(newPrincipal(role), isLocal)
	return nil
}

func (s *Session) executeShow(name string) (*result, error) {
	if !strings.EqualFold(name, "all") {
		canonicalName, value, err := s.settings.ShowParameter(name)
		if err != nil {
			return nil, err
		}
		return s.newTextResult("SHOW", newTextRowDescription(canonicalName), []string{value}), nil
	}
	var names, values, descriptions []string
	for _, d := range settings.ListDefinitions() {
		if !d.Identity {
			names, values = append(names, d.Name), append(values, s.settings.FormatValue(d))
			descriptions = append(descriptions, d.Description)
		}
	}
	return s.newTextResult("SHOW", newTextRowDescription("name", "setting", "description"), names, values,
		descriptions), nil
}

func (s *Session) executeDiscard(target pg.DiscardMode) (tag string, err error) {
	switch target {
	case pg.DiscardMode_DISCARD_PLANS:
		return "DISCARD PLANS", nil // plans are validated at each use, and are shared with other sessions
	case pg.DiscardMode_DISCARD_SEQUENCES:
		s.sequences = sequenceState{}
		return "DISCARD SEQUENCES", nil
	case pg.DiscardMode_DISCARD_TEMP:
		return "DISCARD TEMP", s.dropTemporaryObjects()
	}
	if s.txn.isInBlockOrPipeline() {
		return "", pgerr.New(pgerr.ActiveSQLTransaction, "DISCARD ALL cannot run inside a transaction block")
	}
	s.closePortals(func(*portal) bool { return true })
	s.deallocateAll()
	s.settings.SetSessionUser(s.login, false)
	s.settings.ResetAll()
	s.sequences = sequenceState{}
	s.store.UnlockAllAdvisory()
	if err := s.dropTemporaryObjects(); err != nil {
		return "", err
	}
	// commit now, so that a later error in a pipeline cannot roll the reset back
	return "DISCARD ALL", s.commitTransaction()
}

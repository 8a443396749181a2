package session

import (
	"crypto/rand"
	"math"
	"net"
	"slices"
	"time"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/server/settings"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// Login holds the startup parameters and authentication result of a connection.
type Login struct {
	User, Database string
	// Method is the authentication method, or empty for trust authentication.
	Method     string
	Options    []Option
	Address    net.Addr
	Encryption Encryption
	// isInternal marks a session that the server opens itself, which skips the connection permission checks.
	isInternal bool
}

// Encryption holds a connection's TLS version and cipher suite. It is zero for an unencrypted connection.
type Encryption struct{ Version, Cipher string }

// Option is a setting from the startup message.
type Option struct{ Name, Value string }

// FindRole returns the committed role with name, or nil.
func (manager *Manager) FindRole(name string) *catalog.Role {
	return manager.config.Cluster.Catalog().FindRoleByName(name)
}

// OpenSession starts a session for an authenticated client. The caller must Close it.
func (manager *Manager) OpenSession(client Client, login Login) (*Session, error) {
	s := &Session{
		manager: manager, client: client, authMethod: login.Method, memory: manager.config.Memory.NewChild(),
		preparedStatements: map[string]*preparedStatement{}, portals: map[string]*portal{},
		address: login.Address, encryption: login.Encryption, started: time.Now(), secret: make([]byte, 4),
		closed: make(chan struct{}),
	}
	s.renewContext()
	_, _ = rand.Read(s.secret) // documented never to fail
	role, database, err := manager.admitSession(s, login)
	if err != nil {
		return nil, err
	}
	if err := s.applyInitialSettings(role, database, login.Options); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// admitSession checks the role's permission and the connection limits, assigns s a pid and registers it.
func (manager *Manager) admitSession(s *Session, login Login) (*catalog.Role, *catalog.Database, error) {
	manager.mu.Lock()
	defer manager.mu.Unlock()
	cluster := manager.config.Cluster.Catalog()
	database := cluster.FindDatabaseByName(login.Database)
	for database != nil && manager.exclusionCounts[database.OID] > 0 {
		manager.exclusionEnded.Wait()
		cluster = manager.config.Cluster.Catalog()
		database = cluster.FindDatabaseByName(login.Database)
	}
	role := cluster.FindRoleByName(login.User)
	if err := checkConnectPermission(cluster, role, database, login); err != nil {
		return nil, nil, err
	}
	if err := manager.checkConnectionLimits(role, database); err != nil {
		return nil, nil, err
	}
	var err error
	if s.store, err = manager.config.Cluster.Connect(database.OID); err != nil {
		return nil, nil, err
	}
	for s.pid == 0 || manager.sessions[s.pid] != nil {
		manager.lastPID = manager.lastPID%math.MaxInt32 + 1
		s.pid = manager.lastPID
	}
	s.login, s.database = newPrincipal(role), database.OID
	manager.sessions[s.pid] = s
	return role, database, nil
}

func newPrincipal(role *catalog.Role) settings.Principal {
	return settings.Principal{OID: role.OID, Name: role.Name, Superuser: role.Superuser}
}

func checkConnectPermission(
	cluster *catalog.Catalog, role *catalog.Role, database *catalog.Database, login Login,
) error {
	switch {
	case login.isInternal:
		return nil
	case role == nil:
		return pgerr.New(pgerr.InvalidAuthorizationSpecification, `role "%s" does not exist`, login.User)
	case !role.Login:
		return pgerr.New(pgerr.InvalidAuthorizationSpecification, `role "%s" is not permitted to log in`, login.User)
	case database == nil:
		return pgerr.New(pgerr.InvalidCatalogName, `database "%s" does not exist`, login.Database)
	case database.NoConnections:
		return pgerr.New(pgerr.ObjectNotInPrerequisiteState,
			`database "%s" is not currently accepting connections`, login.Database)
	}
	return cluster.ResolveAuthority(role.OID, database.OID).RequirePrivilege(database, catalog.Connect)
}

// reservedConnections is the number of connection slots reserved for superusers, so that one can connect and terminate
// other sessions.
const reservedConnections = 3

func (manager *Manager) checkConnectionLimits(role *catalog.Role, database *catalog.Database) error {
	freeSlotCount := manager.config.MaxConnections - len(manager.sessions)
	switch {
	case manager.isDraining:
		return pgerr.New(pgerr.CannotConnectNow, "the database system is shutting down")
	case freeSlotCount <= 0:
		return pgerr.New(pgerr.TooManyConnections, "sorry, too many clients already")
	case role.Superuser:
		return nil
	case freeSlotCount <= min(reservedConnections, manager.config.MaxConnections/4):
		return pgerr.New(pgerr.TooManyConnections, "remaining connection slots are reserved for superusers")
	case manager.isLimitReached(role.ConnectionLimit, func(s *Session) bool { return s.login.OID == role.OID }):
		return pgerr.New(pgerr.TooManyConnections, `too many connections for role "%s"`, role.Name)
	case manager.isLimitReached(database.ConnectionLimit, func(s *Session) bool { return s.database == database.OID }):
		return pgerr.New(pgerr.TooManyConnections, `too many connections for database "%s"`, database.Name)
	}
	return nil
}

// isLimitReached reports whether at least limit sessions satisfy isCounted. A negative limit means unlimited.
func (manager *Manager) isLimitReached(limit int, isCounted func(*Session) bool) bool {
	if limit < 0 {
		return false
	}
	for _, s := range manager.sessions {
		if isCounted(s) {
			limit--
		}
	}
	return limit <= 0
}

// applyInitialSettings applies, in increasing precedence, the settings of the database, the role, the role in this
// database and the startup message.
func (s *Session) applyInitialSettings(role *catalog.Role, database *catalog.Database, options []Option) error {
	s.settings = settings.NewState(s.manager.config.Defaults.WithSessionUser(s.login).
		WithLocale(database.Locale.CollateName(), database.Locale.CTypeName()))
	stored := slices.Clone(database.Settings)
	for _, scope := range []catalog.OID{0, database.OID} {
		for _, setting := range role.Settings {
			if setting.Database == scope {
				stored = append(stored, setting)
			}
		}
	}
	for _, setting := range stored {
		d, err := settings.FindDefinition(setting.Name)
		if err == nil {
			err = s.assignSetting(d, setting.Value, false)
		}
		if err != nil {
			s.sendWarning(pgerr.ConvertError(err))
		}
	}
	for _, option := range options {
		if err := s.setParameter(option.Name, &option.Value, false); err != nil {
			return err
		}
	}
	s.settings = settings.NewState(s.settings.Values)
	return nil
}

package server

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"

	"github.com/coppicedb/coppice/engine/exec"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/server/pgwire"
	"github.com/coppicedb/coppice/server/session"
	"github.com/coppicedb/coppice/server/settings"
	"github.com/coppicedb/coppice/sql/memory"
)

// PrivateSocket is the Unix socket through which [Config.Initialize] connects to a new cluster. Only the server
// process's user can access its directory, so any role may connect without a password.
type PrivateSocket struct {
	// Dir and Port are the host and port connection parameters for PostgreSQL clients.
	Dir  string
	Port int
	// User and Database are the superuser and the first database.
	User, Database string
}

// URL returns a connection string for the superuser and the first database.
func (p PrivateSocket) URL() string {
	query := url.Values{"host": {p.Dir}, "port": {strconv.Itoa(p.Port)}, "sslmode": {"disable"}}
	return (&url.URL{Scheme: "postgres", User: url.User(p.User), Path: "/" + p.Database,
		RawQuery: query.Encode()}).String()
}

// initializeCluster serves a new cluster on a private socket while config.Initialize runs.
func initializeCluster(config Config, cluster *transaction.Cluster, budget *memory.Budget) (err error) {
	socket := PrivateSocket{Port: 5432, User: config.User, Database: config.Database}
	s := &Server{config: config, sockets: map[net.Conn]struct{}{}}
	if s.defaults, err = config.buildSessionDefaults(socket.Port); err != nil {
		return err
	}
	// In a container, SocketDir may be the only writable directory.
	if socket.Dir, err = os.MkdirTemp(cmp.Or(config.SocketDir, os.TempDir()), "init"); err != nil {
		return fmt.Errorf("cannot create the socket directory for initialisation: %w", err)
	}
	defer func() { err = errors.Join(err, s.Close(), os.RemoveAll(socket.Dir)) }()
	listener, err := listenUnix(socket.Dir, socket.Port)
	if err != nil {
		return err
	}
	s.listeners = []net.Listener{listener}
	s.service = pgwire.Service{Memory: budget, Private: true, Sessions: session.NewManager(session.Config{
		Cluster: cluster, Memory: budget, Pool: exec.NewPool(config.Workers), Workers: config.Workers,
		MaxConnections: s.defaults.GetInt(settings.MaxConnections), Defaults: s.defaults,
		Metrics: metrics.NewCollector(), Logger: config.Logger,
	})}
	s.goroutines.Go(func() { s.acceptConnections(listener) })
	return config.Initialize(socket)
}

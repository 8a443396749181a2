// Package server is an embeddable database server: [Start] opens the cluster and the listeners, and [Server.Shutdown]
// releases all resources. A process may run any number of servers.
//
// Subpackages: pgwire implements the wire protocol, session executes statements, settings defines the run-time
// parameters, ddl modifies the catalog, plpgsql interprets routines, peer checks peer credentials and web serves HTTP.
// Start with server.go.
package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/coppicedb/coppice/engine/exec"
	"github.com/coppicedb/coppice/engine/storage/accounting"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/server/peer"
	"github.com/coppicedb/coppice/server/pgwire"
	"github.com/coppicedb/coppice/server/session"
	"github.com/coppicedb/coppice/server/settings"
	"github.com/coppicedb/coppice/server/web"
	"github.com/coppicedb/coppice/sql/memory"
)

// Server is a running database server.
type Server struct {
	config   Config
	defaults *settings.Values
	memory   *memory.Budget
	cluster  *transaction.Cluster
	metrics  *metrics.Collector
	service  pgwire.Service

	// listeners accept client connections. The TCP listener is first.
	listeners   []net.Listener
	webServer   *http.Server
	webListener net.Listener
	goroutines  sync.WaitGroup

	mu      sync.Mutex
	sockets map[net.Conn]struct{}

	shutdownOnce sync.Once
	shutdownErr  error
}

// Start returns once the server accepts connections. The caller must call Close or Shutdown.
func Start(config Config) (*Server, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	s := &Server{config: config, memory: memory.NewBudget(config.MemoryLimit), sockets: map[net.Conn]struct{}{}}
	if err := s.openResources(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.metrics = metrics.NewCollector()
	s.service.Memory = s.memory
	s.service.AllowPasswordless = config.Trust || config.Password == ""
	if s.service.AllowPasswordless && !config.Trust {
		s.service.Peers = peer.NewChecker(s.Addr().AddrPort())
	}
	s.service.Sessions = session.NewManager(session.Config{
		Cluster: s.cluster, Memory: s.memory, Pool: exec.NewPool(config.Workers), Workers: config.Workers,
		MaxConnections: s.defaults.GetInt(settings.MaxConnections), Defaults: s.defaults, Metrics: s.metrics,
		Logger:        config.Logger,
		GetThresholds: config.GetThresholds,
	})
	if err := s.service.Sessions.RepairDatabases(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	for _, listener := range s.listeners {
		s.goroutines.Go(func() { s.acceptConnections(listener) })
	}
	if s.webListener != nil {
		s.serveWeb()
	}
	return s, nil
}

// openResources loads the TLS certificate and opens the cluster and the listeners. The listeners open last, so that no
// client connects before recovery completes.
func (s *Server) openResources() error {
	address, err := s.config.resolveListenAddress()
	if err != nil {
		return err
	}
	if s.config.TLSCert != "" {
		if s.service.TLS, err = pgwire.LoadTLS(s.config.TLSCert, s.config.TLSKey); err != nil {
			return fmt.Errorf("cannot load the TLS certificate: %w", err)
		}
	}
	if s.cluster, err = openCluster(s.config, s.memory); err != nil {
		return err
	}
	listener, err := listenTCP(address.String())
	if err != nil {
		return err
	}
	s.listeners = append(s.listeners, listener)
	if s.config.SocketDir != "" {
		if listener, err = listenUnix(s.config.SocketDir, s.Addr().Port); err != nil {
			return err
		}
		s.listeners = append(s.listeners, listener)
	}
	if s.config.HTTP != "" {
		if s.webListener, err = listenTCP(s.config.HTTP); err != nil {
			return err
		}
	}
	s.defaults, err = s.config.buildSessionDefaults(s.Addr().Port)
	return err
}

func (s *Server) serveWeb() {
	host, _, _ := net.SplitHostPort(s.config.HTTP) // Listen accepted the address, so it is well formed
	handler := web.New(web.Config{
		Cluster: s.cluster, Service: &s.service, History: s.metrics,
		AllMetrics: s.newMetricsHandler(s.metrics.CollectAll), PublicMetrics: s.newMetricsHandler(s.metrics.Collect),
		Host: host, TrustRemote: s.config.Trust, Database: s.config.Database,
	})
	s.webServer = &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	s.goroutines.Go(func() {
		if err := s.webServer.Serve(s.webListener); !errors.Is(err, http.ErrServerClosed) {
			s.config.Logger.Error("the HTTP endpoint has stopped", "error", err)
		}
	})
}

// Addr returns the TCP address for clients.
func (s *Server) Addr() *net.TCPAddr { return s.listeners[0].Addr().(*net.TCPAddr) }

// HTTPAddr returns the address of the HTTP endpoint, or nil if there is none.
func (s *Server) HTTPAddr() net.Addr {
	if s.webListener == nil {
		return nil
	}
	return s.webListener.Addr()
}

// URL returns a connection string for the configured user and database. It includes the password, and always has a
// query part.
func (s *Server) URL() string {
	u := url.URL{
		Scheme: "postgres", User: url.User(s.config.User), Host: s.Addr().String(), Path: s.config.Database,
		RawQuery: "sslmode=disable",
	}
	if s.config.Password != "" {
		u.User = url.UserPassword(s.config.User, s.config.Password)
	}
	return u.String()
}

// MemoryUsed collects garbage, and returns the bytes that still count against the memory limit.
func (s *Server) MemoryUsed() int64 {
	accounting.CollectGarbage()
	return s.memory.Used()
}

// Shutdown stops the server. It waits for running statements and open transactions until ctx is done, and then rolls
// back the remaining ones. Repeated calls return the same result.
func (s *Server) Shutdown(ctx context.Context) error {
	s.shutdownOnce.Do(func() {
		if s.webServer != nil {
			s.shutdownErr = s.webServer.Close()
		} else if s.webListener != nil {
			s.shutdownErr = s.webListener.Close()
		}
		// The listeners stay open during the drain, so that new clients receive an error message and cancel requests
		// are processed.
		if s.service.Sessions != nil {
			s.service.Sessions.DrainSessions(ctx)
		}
		for _, listener := range s.listeners {
			s.shutdownErr = errors.Join(s.shutdownErr, listener.Close())
		}
		s.shutDownSocketReads()
		s.goroutines.Wait()
		if s.cluster != nil {
			s.shutdownErr = errors.Join(s.shutdownErr, s.cluster.Close())
		}
	})
	return s.shutdownErr
}

// Close stops the server without waiting for any client.
func (s *Server) Close() error {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return s.Shutdown(ctx)
}

package server

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/coppicedb/coppice/server/settings"
)

// resolveListenAddress resolves c.Listen. It rejects a non-loopback address unless Password or Trust is set.
func (c Config) resolveListenAddress() (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", c.Listen)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w", c.Listen, err)
	}
	if !address.IP.IsLoopback() && c.Password == "" && !c.Trust {
		return nil, fmt.Errorf("refusing to listen on %s without a password: set POSTGRES_PASSWORD, "+
			"or POSTGRES_HOST_AUTH_METHOD=trust to disable authentication, or listen on a loopback address", c.Listen)
	}
	return address, nil
}

func listenTCP(address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if opErr, ok := errors.AsType[*net.OpError](err); ok {
		return nil, fmt.Errorf("cannot listen on %s: %w", address, opErr.Err)
	}
	return listener, err
}

// listenUnix creates the socket at the path that libpq expects, replacing a stale socket file left by a crash.
func listenUnix(dir string, port int) (net.Listener, error) {
	path := filepath.Join(dir, ".s.PGSQL."+strconv.Itoa(port))
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if probe, err := net.Dial("unix", path); err == nil {
			_ = probe.Close()
			return nil, fmt.Errorf("cannot listen on %s: in use by another server", path)
		}
		_ = os.Remove(path) // if removal fails, Listen reports the error
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, fmt.Errorf("cannot create the Unix socket: %w", err)
	}
	// As with the loopback port, any local user may connect. The directory's mode can restrict access.
	if err := os.Chmod(path, 0o777); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// acceptRetryDelay prevents a busy loop while the process is out of file descriptors.
const acceptRetryDelay = 50 * time.Millisecond

// acceptConnections serves each connection on a new goroutine until listener is closed.
func (s *Server) acceptConnections(listener net.Listener) {
	for {
		socket, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			s.config.Logger.Error("cannot accept a connection", "error", err)
			time.Sleep(acceptRetryDelay)
		case s.registerSocket(socket):
			s.goroutines.Go(func() {
				defer s.unregisterSocket(socket)
				defer s.recoverPanic(socket)
				s.service.Serve(socket)
			})
		default:
			_ = socket.Close()
		}
	}
}

// recoverPanic recovers from a panic outside statement execution and closes only the affected connection.
func (s *Server) recoverPanic(socket net.Conn) {
	if cause := recover(); cause != nil {
		s.config.Logger.Error("a connection panicked", "cause", cause, "stack", string(debug.Stack()))
		_ = socket.Close()
	}
}

// loginBacklog is the number of sockets allowed beyond max_connections, for logins, rejections and cancel requests.
const loginBacklog = 1024

// registerSocket adds socket to s.sockets. It returns false if the socket limit is reached or the server is stopping.
func (s *Server) registerSocket(socket net.Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sockets == nil || len(s.sockets) >= s.defaults.GetInt(settings.MaxConnections)+loginBacklog {
		return false
	}
	s.sockets[socket] = struct{}{}
	return true
}

func (s *Server) unregisterSocket(socket net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sockets, socket)
}

// shutDownSocketReads half-closes the remaining connections, which have no session, and makes registerSocket fail.
func (s *Server) shutDownSocketReads() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for socket := range s.sockets {
		if readCloser, ok := socket.(interface{ CloseRead() error }); ok {
			_ = readCloser.CloseRead() // it may be closed already
		}
	}
	s.sockets = nil
}

// Package peer identifies the operating-system user of a local connection's client (peer authentication). A server
// without a password accepts only the server process's user and root, which already have access to the data directory.
//
// The kernel reports the peer of a Unix socket on every supported system, and that of a loopback TCP
// connection on Linux. Start with [Checker].
package peer

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
)

// ownerLookup returns the UID that owns the open TCP socket with these local and remote addresses.
type ownerLookup func(local, remote netip.AddrPort) (uid uint32, err error)

// errNoSocket is also returned for a socket that its process has closed, which the kernel attributes to root.
var errNoSocket = errors.New("the client's socket is not open on this machine")

// Checker accepts connections from the server process's user and from root. A nil Checker accepts all connections.
type Checker struct {
	serverUID uint32
	// lookupOwner is nil if the system does not report the owners of TCP sockets.
	lookupOwner ownerLookup
}

// NewChecker selects the first lookup method that finds the server's listening socket at address. There is no later
// fallback: if the method fails, the connection is rejected.
func NewChecker(address netip.AddrPort) *Checker {
	c := &Checker{serverUID: uint32(os.Geteuid())}
	local := unmapAddress(address)
	remote := netip.AddrPortFrom(netip.IPv6Unspecified(), 0)
	if local.Addr().Is4() {
		remote = netip.AddrPortFrom(netip.IPv4Unspecified(), 0)
	}
	for _, lookup := range ownerLookups {
		if uid, err := lookup(local, remote); err == nil && uid == c.serverUID {
			c.lookupOwner = lookup
			break
		}
	}
	return c
}

// CheckConn returns an error unless the peer of conn is the server process's user or root.
func (c *Checker) CheckConn(conn net.Conn) error {
	if c == nil {
		return nil
	}
	if socket, ok := conn.(*net.UnixConn); ok {
		return c.checkUID(getUnixPeerUID(socket))
	}
	return c.CheckTCP(conn.LocalAddr().(*net.TCPAddr).AddrPort(), conn.RemoteAddr().(*net.TCPAddr).AddrPort())
}

// CheckTCP returns an error unless the client socket of a loopback TCP connection belongs to the server process's user
// or root. It returns nil if the system does not report socket owners.
func (c *Checker) CheckTCP(server, client netip.AddrPort) error {
	if c == nil || c.lookupOwner == nil {
		return nil
	}
	return c.checkUID(c.lookupOwner(unmapAddress(client), unmapAddress(server)))
}

func (c *Checker) checkUID(uid uint32, lookupErr error) error {
	switch {
	case lookupErr != nil:
		return fmt.Errorf("cannot identify the client's operating-system user: %w", lookupErr)
	case uid != c.serverUID && uid != 0:
		return fmt.Errorf("the client's operating-system user (UID %d) is neither the server's nor root", uid)
	}
	return nil
}

func getUnixPeerUID(conn *net.UnixConn) (uid uint32, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	controlErr := raw.Control(func(fd uintptr) { uid, err = getPeerUID(int(fd)) })
	return uid, errors.Join(controlErr, err)
}

// unmapAddress converts an IPv4-mapped IPv6 address to IPv4.
func unmapAddress(address netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
}

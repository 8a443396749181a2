package peer

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"testing"
)

func getAddress(address net.Addr) netip.AddrPort {
	return unmapAddress(address.(*net.TCPAddr).AddrPort())
}

func TestLookupsFindOnlyOpenSockets(t *testing.T) {
	for name, lookup := range map[string]ownerLookup{"sock_diag": lookupBySockDiag, "procfs": lookupByProcfs} {
		for _, host := range []string{"127.0.0.1", "[::1]"} {
			t.Run(name+" "+host, func(t *testing.T) {
				listener, err := net.Listen("tcp", host+":0")
				if err != nil {
					t.Skipf("cannot listen: %v", err)
				}
				defer listener.Close()
				conn, err := net.Dial("tcp", listener.Addr().String())
				if err != nil {
					t.Fatal(err)
				}
				client, server := getAddress(conn.LocalAddr()), getAddress(conn.RemoteAddr())
				if uid, err := lookup(client, server); err != nil || int(uid) != os.Geteuid() {
					t.Errorf("open socket: got UID %d, %v", uid, err)
				}
				if _, err := lookup(server, server); !errors.Is(err, errNoSocket) {
					t.Errorf("listening socket: got %v, expected errNoSocket", err)
				}
				if err := conn.Close(); err != nil {
					t.Fatal(err)
				}
				if _, err := lookup(client, server); !errors.Is(err, errNoSocket) {
					t.Errorf("closed socket: got %v, expected errNoSocket", err)
				}
				if NewChecker(server).lookupOwner == nil {
					t.Error("no lookup method found the listening socket")
				}
			})
		}
	}
}

func TestCheckerAcceptsOnlyServerUserAndRoot(t *testing.T) {
	for _, test := range []struct {
		uid       uint32
		lookupErr error
		admitted  bool
	}{{1000, nil, true}, {0, nil, true}, {1001, nil, false}, {0, errNoSocket, false}} {
		lookup := func(_, _ netip.AddrPort) (uint32, error) { return test.uid, test.lookupErr }
		checker := &Checker{serverUID: 1000, lookupOwner: lookup}
		if err := checker.CheckTCP(netip.AddrPort{}, netip.AddrPort{}); (err == nil) != test.admitted {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}

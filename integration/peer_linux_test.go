package integration

import (
	"context"
	"net"
	"net/http"
	"os"
	"runtime"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sys/unix"

	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
)

// dialAsOtherUser opens a socket on a thread whose effective UID is not the server's.
func dialAsOtherUser(_ context.Context, network, address string) (conn net.Conn, err error) {
	const otherUID, unchanged = 12345, ^uintptr(0)
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // never unlocked, so the thread is not reused
		if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, unchanged, otherUID, unchanged); errno != 0 {
			err = errno
			return
		}
		conn, err = net.Dial(network, address)
		_, _, _ = unix.RawSyscall(unix.SYS_SETRESUID, unchanged, 0, unchanged)
	}()
	<-done
	return conn, err
}

func connectAsOtherUser(t *testing.T, url string) error {
	config, err := pgconn.ParseConfig(url)
	if err != nil {
		t.Fatal(err)
	}
	config.DialFunc = dialAsOtherUser
	conn, err := pgconn.ConnectConfig(t.Context(), config)
	if err != nil {
		return err
	}
	return conn.Close(t.Context())
}

func getStatusAsOtherUser(t *testing.T, url string) int {
	client := http.Client{Transport: &http.Transport{DialContext: dialAsOtherUser, DisableKeepAlives: true}}
	response, err := client.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestOtherOperatingSystemUsersNeedPasswordOrTrust(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can open a socket as another user")
	}
	for trust, anonymousStatus := range map[bool]int{false: http.StatusUnauthorized, true: http.StatusOK} {
		socketDir, err := os.MkdirTemp("", "socket") // t.TempDir may exceed the length limit of a socket path
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = os.RemoveAll(socketDir) })
		if err := os.Chmod(socketDir, 0o755); err != nil {
			t.Fatal(err)
		}
		s := harness.StartServerWithConfig(t, server.Config{Trust: trust, SocketDir: socketDir, HTTP: "127.0.0.1:0"})
		s.Connect(t).RunQuery("CREATE ROLE bi LOGIN PASSWORD 'secret'")
		for _, url := range []string{s.URL(), s.URL() + "&host=" + socketDir} {
			if err := connectAsOtherUser(t, url+"&user=bi&password=secret"); err != nil {
				t.Errorf("with a password: %v", err)
			}
			if err := connectAsOtherUser(t, url); !trust {
				harness.ExpectSQLState(t, err, "28000")
			} else if err != nil {
				t.Errorf("with trust: %v", err)
			}
		}
		host := s.HTTPAddr().String()
		for url, expected := range map[string]int{
			host + "/api/queries":                anonymousStatus,
			"postgres:@" + host + "/api/queries": anonymousStatus,
			"bi:secret@" + host + "/api/queries": http.StatusOK,
			host + "/healthz":                    http.StatusOK,
		} {
			if status := getStatusAsOtherUser(t, "http://"+url); status != expected {
				t.Errorf("%s with trust %t: got status %d, expected %d", url, trust, status, expected)
			}
		}
	}
}

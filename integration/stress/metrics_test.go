package stress

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

// startServerWithMetrics is startServer with the HTTP listener on a free port.
func startServerWithMetrics(t *testing.T, flags ...string) *server {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	requireNoError(t, err)
	address := listener.Addr().String()
	requireNoError(t, listener.Close())
	s := startServer(t, append(flags, "--http", address)...)
	s.httpAddress = address
	return s
}

func (s *server) readMetric(name string) (value float64) {
	s.t.Helper()
	response, err := http.Get("http://" + s.httpAddress + "/metrics")
	requireNoError(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	requireNoError(s.t, err)
	_, rest, _ := strings.Cut(string(body), "\n"+name+" ")
	_, err = fmt.Sscan(rest, &value)
	requireNoError(s.t, err)
	return value
}

// waitForMetric waits until the metric name satisfies isExpected, which a background task may take time to achieve.
func (s *server) waitForMetric(name string, isExpected func(float64) bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !isExpected(s.readMetric(name)); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("the metric %s stays at %.0f", name, s.readMetric(name))
		}
	}
}

// Package coppicetest provides an in-process PostgreSQL-compatible database for Go tests.
//
// [Start] starts an empty server for one test. A [Template] runs the migrations once, and clones the migrated database
// for each test:
//
//	var migrated = coppicetest.NewTemplate(migrate)
//
//	func TestOrders(t *testing.T) {
//		t.Parallel()
//		db, err := sql.Open("pgx", migrated.Clone(t))
//		...
//	}
//
// The servers keep their data in memory and listen on a free loopback port, without a password.
package coppicetest

import (
	"testing"

	"github.com/coppicedb/coppice/server"
)

// Start runs a server until the test ends, and returns the URL of its empty database.
func Start(t testing.TB) string {
	t.Helper()
	s, err := startServer()
	if err != nil {
		t.Fatalf("coppicetest: %v", err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Errorf("coppicetest: %v", err)
		}
	})
	return s.URL()
}

// startServer sets a high max_connections, for many parallel tests that each have a connection pool.
func startServer() (*server.Server, error) {
	return server.Start(server.Config{Settings: map[string]string{"max_connections": "20000"}})
}

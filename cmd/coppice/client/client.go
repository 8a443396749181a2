// Package client resolves connection parameters for the subcommands that connect to a server.
//
// The precedence is flags, then the PG* environment variables, then the variables that configure a local server. So
// inside the container, or with a default "coppice serve", a command needs no flags. Start with [Target].
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Target holds the connection parameters from a command's flags. Any field may be empty.
type Target struct {
	Host, Port, User string
	// Database is a name or, as with psql, a connection string that overrides the other fields.
	Database string
}

// ResolveConfig returns the connection configuration. Empty fields of t default to environment variables.
func (t Target) ResolveConfig() (*pgx.ConnConfig, error) {
	account, err := ReadInitialAccount()
	if err != nil {
		return nil, err
	}
	config, err := pgx.ParseConfig(t.buildConnectionString(account))
	if err != nil {
		return nil, err
	}
	if config.Password == "" && config.User == account.User && isLocalHost(config.Host) {
		config.Password = account.Password
	}
	return config, nil
}

func (t Target) buildConnectionString(account Account) string {
	if strings.Contains(t.Database, "://") {
		return t.Database
	}
	var overrides string
	if strings.Contains(t.Database, "=") {
		overrides, t.Database = t.Database, ""
	}
	if os.Getenv("PGSERVICE") == "" && !strings.Contains(overrides, "service=") {
		t.Host, t.Port = cmp.Or(t.Host, os.Getenv("PGHOST")), cmp.Or(t.Port, os.Getenv("PGPORT"))
		t.User, t.Database = cmp.Or(t.User, os.Getenv("PGUSER")), cmp.Or(t.Database, os.Getenv("PGDATABASE"))
		host, port := findLocalServer(t.Port)
		if t.Host == "" || isLocalHost(t.Host) {
			t.Port = port
		}
		if t.Host == "" {
			t.Host = host
			if t.User == "" {
				t.User, t.Database = account.User, cmp.Or(t.Database, account.Database)
			}
		}
		t.User = cmp.Or(t.User, "postgres")
	}
	var settings []string
	quote := strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	for key, value := range map[string]string{"host": t.Host, "port": t.Port, "user": t.User, "dbname": t.Database} {
		if value != "" {
			settings = append(settings, key+"='"+quote.Replace(value)+"'")
		}
	}
	return strings.Join(append(settings, overrides), " ")
}

// findLocalServer returns the address on which "coppice serve" listens with the current environment variables. A
// non-empty requestedPort takes precedence.
func findLocalServer(requestedPort string) (host, port string) {
	// The socket's file name contains the port, even if the port was set on the server's command line.
	if dir := os.Getenv("COPPICE_SOCKET_DIR"); filepath.IsAbs(dir) {
		if sockets, _ := filepath.Glob(filepath.Join(dir, ".s.PGSQL."+cmp.Or(requestedPort, "*"))); len(sockets) == 1 {
			return dir, filepath.Ext(sockets[0])[1:]
		}
	}
	host, port, _ = net.SplitHostPort(os.Getenv("COPPICE_LISTEN")) // the server reports an invalid address
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return host, cmp.Or(requestedPort, port)
}

func isLocalHost(host string) bool {
	return filepath.IsAbs(host) || host == "localhost" || net.ParseIP(host).IsLoopback()
}

// Connect opens a connection for a command with a --url flag, which may be empty. configure adds the command's own
// settings.
func Connect(ctx context.Context, url string, configure func(*pgconn.Config)) (*pgx.Conn, error) {
	config, err := Target{Database: url}.ResolveConfig()
	if err != nil {
		return nil, err
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["datestyle"] = "ISO"
	configure(&config.Config)
	conn, err := pgx.ConnectConfig(ctx, config)
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return nil, fmt.Errorf("%s: %w", FormatAddress(&config.Config), pgErr)
	} else if netErr, ok := errors.AsType[*net.OpError](err); ok {
		return nil, fmt.Errorf("cannot reach a server at %s: %w\nStart one with \"coppice serve\", or say where one is with --url or PGHOST and PGPORT",
			FormatAddress(&config.Config), netErr.Err)
	}
	return conn, err
}

// FormatAddress returns host:port in pg_isready's format.
func FormatAddress(config *pgconn.Config) string {
	return fmt.Sprintf("%s:%d", config.Host, config.Port)
}

// AddErrorDetails appends the DETAIL and HINT fields to err if it is a server error.
func AddErrorDetails(err error) error {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		for _, detail := range []string{pgErr.Detail, pgErr.Hint} {
			if detail != "" {
				err = fmt.Errorf("%w\n%s", err, detail)
			}
		}
	}
	return err
}

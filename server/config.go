package server

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"runtime"
	"slices"
	"strconv"

	"github.com/coppicedb/coppice/engine/tuning"
	"github.com/coppicedb/coppice/server/ddl"
	"github.com/coppicedb/coppice/server/settings"
)

// Config configures a Server. The zero Config runs in memory on a free loopback port, with no password and no memory
// limit, and with the user and database postgres.
type Config struct {
	// Listen is the TCP address for clients. HTTP, if set, is the address of the plan viewer, /metrics and /healthz.
	Listen, HTTP string
	// SocketDir, if set, is the directory in which the Unix socket is created.
	SocketDir string
	// DataDir, if set, is the data directory. Otherwise nothing is persisted.
	DataDir string

	// User and Database name the superuser and the first database of a new cluster.
	User, Database string
	// Locale overrides the locale of a new cluster's databases, which is C.UTF-8.
	Locale ddl.LocaleOptions
	// Initialize, if set, populates a new cluster before any port opens. If it fails, the cluster is discarded.
	Initialize func(PrivateSocket) error
	// Password is assigned to the bootstrap superuser if it has none. If set, every login requires a password.
	Password string
	// Trust accepts roles without a password from any address and any operating-system user. If neither Trust nor
	// Password is set, such roles are accepted only from the server process's operating-system user and root.
	Trust bool
	// TLSCert and TLSKey are PEM files.
	TLSCert, TLSKey string

	// MemoryLimit bounds the bytes for tables, indexes and queries. Zero means no limit.
	MemoryLimit int64
	// Workers is the size of the worker pool shared by all queries. Zero means GOMAXPROCS.
	Workers int
	// Settings maps run-time parameter names to default values, in the syntax of SET.
	Settings map[string]string
	// GetThresholds, if set, returns the executor's thresholds for each statement. It is for tests, and is called
	// concurrently.
	GetThresholds func() *tuning.Thresholds
	// Logger may be nil.
	Logger *slog.Logger
}

func (c Config) withDefaults() (Config, error) {
	c.Listen = cmp.Or(c.Listen, "127.0.0.1:0")
	c.User = cmp.Or(c.User, "postgres")
	c.Database = cmp.Or(c.Database, c.User)
	c.Workers = cmp.Or(c.Workers, runtime.GOMAXPROCS(0))
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	switch {
	case c.Workers < 0 || c.Workers > settings.MaxWorkers:
		return c, fmt.Errorf("the number of workers must be from 1 to %d, got %d", settings.MaxWorkers, c.Workers)
	case c.MemoryLimit < 0:
		return c, fmt.Errorf("the memory limit must not be negative, got %d", c.MemoryLimit)
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return c, errors.New("TLS requires both a certificate and a key")
	}
	return c, nil
}

// buildSessionDefaults returns the initial settings of new sessions.
func (c Config) buildSessionDefaults(port int) (*settings.Values, error) {
	overrides := map[string]string{}
	maps.Copy(overrides, c.Settings)
	overrides[settings.Port.Name] = strconv.Itoa(port)
	overrides[settings.SSL.Name] = strconv.FormatBool(c.TLSCert != "")
	overrides[settings.MemoryLimit.Name] = strconv.FormatInt(min(c.MemoryLimit>>10, math.MaxInt32), 10)
	values := settings.NewDefaultValues()
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		d, err := settings.FindDefinition(name)
		if err != nil {
			return nil, err
		}
		if d.Context == settings.Internal || d.Identity {
			return nil, fmt.Errorf(`parameter "%s" cannot be changed`, name)
		}
		if values, err = values.With(d, overrides[name]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

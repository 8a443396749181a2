package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/coppicedb/coppice/cmd/coppice/client"
	"github.com/coppicedb/coppice/server"
	"github.com/coppicedb/coppice/server/settings"
	"github.com/coppicedb/coppice/sql/kernel"
	"github.com/coppicedb/coppice/sql/memory"
)

func init() { commands["serve"] = command{"Run the database server", runServe} }

// defaultDataDir is a variable so that the container build can set it to the volume path with -ldflags.
var defaultDataDir = "./coppice-data"

// readyMessage is the PostgreSQL log line that scripts and Testcontainers wait for.
const readyMessage = "database system is ready to accept connections"

// serveOptions holds the parsed flags and environment variables of serve.
type serveOptions struct {
	server.Config
	simd         kernel.Level
	drainTimeout time.Duration
	// initDir and demo select the initial contents of a new cluster.
	initDir string
	demo    bool
	// asPostgres enables the log lines of the postgres container image.
	asPostgres bool
}

func runServe(ctx context.Context, args []string) error {
	options, err := parseServeArgs(args)
	if err != nil {
		return err
	}
	return options.runServer(ctx)
}

func (o *serveOptions) runServer(ctx context.Context) (err error) {
	kernel.SetLevel(o.simd)
	if os.Getenv("GOGC") == "" {
		memory.TuneGarbageCollector()
	}
	if o.MemoryLimit > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(computeSoftLimit(o.MemoryLimit))
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	o.Logger = log
	if o.Initialize, err = o.buildInitializer(ctx); err != nil {
		return err
	}
	s, err := server.Start(o.Config)
	if errors.Is(err, fs.ErrPermission) && o.asPostgres {
		return fmt.Errorf("%w\nThe server runs as user %d, never as root: give that user the mounted files, or run the container as their owner", err, os.Getuid())
	}
	if err != nil {
		return err
	}
	if o.asPostgres {
		// The postgres image logs readyMessage twice, first on standard output. Clients wait for one occurrence or for
		// both.
		fmt.Printf("PostgreSQL init process complete; ready for start up.\nLOG:  %s\n", readyMessage)
	}
	log.Info(readyMessage, "listen", s.Addr(), "http", s.HTTPAddr(),
		"data", o.DataDir, "simd", kernel.GetLevel(), "memory_limit", o.MemoryLimit)
	<-ctx.Done()
	log.Info("shutting down")
	drainCtx, cancel := context.WithTimeout(context.Background(), o.drainTimeout)
	defer cancel()
	if err := s.Shutdown(drainCtx); err != nil {
		return err
	}
	log.Info("database system is shut down")
	return nil
}

func parseServeArgs(args []string) (o serveOptions, err error) {
	flags, finish := o.defineFlags()
	if err := parseFlags(flags, args); err != nil {
		return o, err
	}
	err = finish()
	return o, err
}

// defineFlags declares the flags of serve. Call finish after parsing: it validates them and sets the derived fields of
// o.
func (o *serveOptions) defineFlags() (flags *flag.FlagSet, finish func() error) {
	flags = flag.NewFlagSet("serve", flag.ContinueOnError)
	flags.StringVar(&o.Listen, "listen", "127.0.0.1:5432", "`address` for clients")
	flags.StringVar(&o.HTTP, "http", "127.0.0.1:9432",
		"`address` for the plan viewer, /metrics and /healthz; empty for none")
	flags.StringVar(&o.SocketDir, "socket-dir", "", "`directory` in which to make a Unix socket")
	flags.StringVar(&o.DataDir, "data", defaultDataDir, "`directory` that holds the data")
	ephemeral := flags.Bool("ephemeral", false, "store nothing")
	flags.StringVar(&o.initDir, "init", "",
		"`directory` of .sql, .sql.gz and .sh scripts that fill a new cluster before the port opens")
	flags.BoolVar(&o.demo, "demo", false, "fill a new cluster with the demo's purchasing model")
	flags.StringVar(&o.TLSCert, "tls-cert", "", "PEM `file` with the server's certificate chain")
	flags.StringVar(&o.TLSKey, "tls-key", "", "PEM `file` with the certificate's key")
	memoryLimit := flags.String("memory-limit", "",
		"`size` for tables, indexes and queries, such as 4GB; 0 for no limit (default 80% of memory)")
	flags.IntVar(&o.Workers, "workers", 0, "`cores` that queries share (default all)")
	simd := flags.String("simd", "auto", "highest instruction `set` to use: auto, avx512, avx2 or off")
	flags.DurationVar(&o.drainTimeout, "drain-timeout", 5*time.Second,
		"how long a shutdown waits for open transactions")
	o.Settings = map[string]string{}
	for _, name := range []string{"set", "c"} {
		flags.Func(name, "default for a setting, as `name=value`; may be repeated", o.addSetting)
	}
	return flags, func() (err error) {
		switch {
		case *ephemeral && collectSetFlags(flags)["data"]:
			return errors.New("--ephemeral stores nothing, so it cannot be combined with --data")
		case *ephemeral:
			o.DataDir = ""
		case o.DataDir == "":
			return errors.New("--data needs a directory; use --ephemeral to store nothing")
		}
		if o.simd, err = kernel.ParseLevel(*simd); err != nil {
			return err
		}
		if o.MemoryLimit, err = parseMemoryLimit(*memoryLimit); err != nil {
			return err
		}
		return o.readPostgresEnv()
	}
}

func (o *serveOptions) addSetting(assignment string) error {
	name, value, ok := strings.Cut(assignment, "=")
	if !ok {
		return errors.New("expected name=value")
	}
	o.Settings[strings.ToLower(name)] = value
	return nil
}

// readPostgresEnv reads the POSTGRES_* environment variables of the postgres container image.
func (o *serveOptions) readPostgresEnv() error {
	account, err := client.ReadInitialAccount()
	if err != nil {
		return err
	}
	o.User, o.Password, o.Database = account.User, account.Password, account.Database
	if o.Locale, err = parseInitdbArgs(os.Getenv("POSTGRES_INITDB_ARGS")); err != nil {
		return err
	}
	switch method := os.Getenv("POSTGRES_HOST_AUTH_METHOD"); method {
	case "trust":
		o.Trust = true
	case "", "scram-sha-256", "md5", "password": // all password methods use SCRAM
	default:
		return fmt.Errorf("POSTGRES_HOST_AUTH_METHOD=%s is not supported: use scram-sha-256 or trust", method)
	}
	return nil
}

// minMemoryLimit is the smallest accepted --memory-limit, in bytes. It rejects a size whose unit was omitted.
const minMemoryLimit = 1 << 20

func parseMemoryLimit(text string) (int64, error) {
	if text == "" {
		return computeDefaultMemoryLimit(), nil
	}
	limit, ok := settings.ParseSize(text)
	if !ok || limit != 0 && limit < minMemoryLimit {
		return 0, fmt.Errorf(
			"invalid memory limit %q: expected a size of at least 1MB, such as 512MB or 4GB, or 0 for none", text)
	}
	return limit, nil
}

// computeDefaultMemoryLimit returns 80% of the smaller of the cgroup limit and system memory, or 0 if both are unknown.
func computeDefaultMemoryLimit() int64 {
	available, _ := memlimit.FromSystem()
	if cgroupLimit, err := memlimit.FromCgroup(); err == nil && (available == 0 || cgroupLimit < available) {
		available = cgroupLimit
	}
	return int64(available / 5 * 4)
}

// computeSoftLimit returns the Go runtime's memory limit for the server's limit. The garbage collector needs headroom,
// or it would run continuously. Where limit is large enough, that and the executable stay within 120% of it.
func computeSoftLimit(limit int64) int64 {
	const minHeadroom, executableSize, minBoundedLimit = 16 << 20, 48 << 20, 128 << 20
	headroom := limit/16 + minHeadroom
	if limit >= minBoundedLimit {
		headroom = min(headroom, max(limit/5-executableSize, 0))
	}
	return limit + headroom
}

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
)

var postgresBinDir = flag.String("postgres", "",
	"the `directory` of PostgreSQL's programs, for the suites that compare with it (default: PATH); "+
		"if set, PostgreSQL is also the reference for results that differ from DuckDB's")

func newPostgresCommand(ctx context.Context, name string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, filepath.Join(*postgresBinDir, name), args...)
}

// runCommand runs cmd and returns its combined output. An error includes that output.
func runCommand(cmd *exec.Cmd) (string, error) {
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd.Args[0], err, out)
	}
	return string(out), nil
}

// postgresServer is a temporary PostgreSQL server, with synchronous commits and enough shared_buffers for all its data.
type postgresServer struct {
	url, dir string
	conn     *pgconn.PgConn
}

// nobodyUID is the user and group ID for PostgreSQL if the benchmark runs as root, which PostgreSQL rejects.
const nobodyUID = 65534

func startPostgres(ctx context.Context) (p *postgresServer, err error) {
	address, err := findFreeAddress()
	if err != nil {
		return nil, err
	}
	p = &postgresServer{url: "postgres://postgres@" + address + "/postgres?sslmode=disable"}
	if p.dir, err = os.MkdirTemp("", "coppice-bench-postgres"); err != nil {
		return nil, err
	}
	if err := p.start(ctx, address); err != nil {
		return nil, errors.Join(err, p.close())
	}
	return p, nil
}

func (p *postgresServer) start(ctx context.Context, address string) (err error) {
	if os.Geteuid() == 0 {
		if err := os.Chown(p.dir, nobodyUID, nobodyUID); err != nil {
			return err
		}
	}
	if err := p.runAdminProgram(ctx, "initdb", "--no-sync", "-U", "postgres", "-A", "trust", "--locale=C", "-E",
		"UTF8"); err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(address)
	settings := fmt.Sprintf("-h %s -p %s -k '' -c shared_buffers=2GB -c max_wal_size=8GB -c jit=off -c synchronize_seqscans=off", host, port)
	if err := p.runAdminProgram(ctx, "pg_ctl", "-w", "-l", "log", "-o", settings, "start"); err != nil {
		return err
	}
	p.conn, err = pgconn.Connect(ctx, p.url)
	return err
}

func (p *postgresServer) runAdminProgram(ctx context.Context, program string, args ...string) error {
	cmd := newPostgresCommand(ctx, program, append([]string{"-D", "data"}, args...)...)
	cmd.Dir = p.dir
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobodyUID, Gid: nobodyUID}}
	}
	_, err := runCommand(cmd)
	return err
}

func (p *postgresServer) close() (err error) {
	ctx := context.Background()
	if p.conn != nil {
		err = p.conn.Close(ctx)
	}
	if _, statErr := os.Stat(filepath.Join(p.dir, "data", "postmaster.pid")); statErr == nil {
		err = errors.Join(err, p.runAdminProgram(ctx, "pg_ctl", "-m", "immediate", "stop"))
	}
	return errors.Join(err, os.RemoveAll(p.dir))
}

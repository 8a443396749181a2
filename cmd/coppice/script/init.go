package script

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/coppicedb/coppice/server"
)

// ListInitScripts returns the paths of the init scripts in dir, sorted by name.
func ListInitScripts(dir string, log *slog.Logger) (paths []string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot read the init scripts: %w", err)
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch name := strings.ToLower(entry.Name()); {
		case strings.HasPrefix(name, "."): // metadata files of Kubernetes and editors
		case hasAnySuffix(name, ".sql", ".sql.gz", ".sh"):
			paths = append(paths, path)
		case hasAnySuffix(name, ".sql.xz", ".sql.zst", ".sql.bz2"):
			return nil, fmt.Errorf("%s: an init script must be plain or gzipped", path)
		default:
			log.Info("ignoring a file that is not .sql, .sql.gz or .sh", "file", path)
		}
	}
	return paths, nil
}

func hasAnySuffix(name string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

// RunInit runs the init script at path through socket, and stops at the first error. The script's output is written to
// out.
func RunInit(ctx context.Context, path string, socket server.PrivateSocket, out io.Writer) error {
	if strings.EqualFold(filepath.Ext(path), ".sh") {
		return runShellScript(ctx, path, socket, out)
	}
	config, err := pgconn.ParseConfig(socket.URL())
	if err != nil {
		return err
	}
	r := Runner{
		Variables: map[string]string{StopOnError: "on"}, OpensCopyFiles: true,
		Stdin: strings.NewReader(""), Output: Output{Writer: out, Quiet: true}, Messages: out,
	}
	if err := r.Connect(ctx, config); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	defer r.Close(ctx)
	if err := r.RunFile(ctx, path); err != nil {
		return err
	}
	if r.conn.TxStatus() != 'I' {
		return fmt.Errorf("%s: the script ends inside a transaction, whose work would be lost: add COMMIT", path)
	}
	return nil
}

// runShellScript runs the script at path with PGHOST set to the private socket. It invokes the shell explicitly instead
// of relying on the shebang line, because the container image has no bash.
func runShellScript(ctx context.Context, path string, socket server.PrivateSocket, out io.Writer) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	shell, args := "sh", []string{path}
	if bash, err := exec.LookPath("bash"); err == nil {
		shell = bash
	}
	if info.Mode()&0o111 == 0 { // the postgres image sources a non-executable script under set -e
		args = []string{"-e", path}
	}
	process := exec.CommandContext(ctx, shell, args...)
	process.Stdout, process.Stderr = out, out
	process.Env = append(os.Environ(), "PGHOST="+socket.Dir, "PGPORT="+strconv.Itoa(socket.Port), "PGUSER="+socket.User,
		"POSTGRES_USER="+socket.User, "POSTGRES_DB="+socket.Database)
	if err := process.Run(); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

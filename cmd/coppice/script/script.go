// Package script runs SQL files as psql does, for init scripts and for "coppice sql": statement by
// statement, with COPY data in line and the backslash commands that dumps and set-up scripts use.
//
// Start with [Runner.Run], then [RunInit].
package script

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/coppicedb/coppice/cmd/coppice/client"
)

// StopOnError is the name of the psql variable that aborts a script at its first error.
const StopOnError = "ON_ERROR_STOP"

// Runner runs scripts on one connection. Its fields are set before Connect.
type Runner struct {
	Variables map[string]string
	Output    Output
	// Messages receives server notices and non-fatal errors.
	Messages io.Writer
	// Stdin supplies the data of a COPY FROM STDIN that has no inline data.
	Stdin io.Reader
	// OpensCopyFiles makes the runner open the file of a COPY statement on the client side. The server rejects file
	// access.
	OpensCopyFiles bool

	config *pgconn.Config
	conn   *pgconn.PgConn
	// includeDepth is the nesting depth of RunFile calls.
	includeDepth int
}

// Connect replaces the runner's connection, if it has one. The caller must Close the runner.
func (r *Runner) Connect(ctx context.Context, config *pgconn.Config) error {
	r.Close(ctx)
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) {
		fmt.Fprintf(r.Messages, "%s:  %s\n", n.Severity, n.Message)
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err == nil {
		r.config, r.conn = config, conn
	}
	return err
}

// Close ends the connection, which rolls back an open transaction.
func (r *Runner) Close(ctx context.Context) {
	if r.conn != nil {
		_ = r.conn.Close(ctx) // the connection is discarded either way
	}
}

// source is a script that is being run.
type source struct {
	scanner
	name string
}

func (r *Runner) newSource(name string, text io.Reader) *source {
	return &source{scanner{input: bufio.NewReaderSize(text, 1<<16), variables: r.Variables}, name}
}

// maxIncludeDepth limits recursive includes.
const maxIncludeDepth = 32

// RunFile runs the script at path, and decompresses it if path ends in .gz.
func (r *Runner) RunFile(ctx context.Context, path string) error {
	r.includeDepth++
	if r.includeDepth > maxIncludeDepth {
		return fmt.Errorf("include depth exceeds %d", maxIncludeDepth)
	}
	defer func() { r.includeDepth-- }()
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var text io.Reader = file
	if strings.EqualFold(filepath.Ext(path), ".gz") {
		if text, err = gzip.NewReader(file); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return r.Run(ctx, path, text)
}

// Run runs the script in text. Errors are prefixed with name and the line number.
func (r *Runner) Run(ctx context.Context, name string, text io.Reader) error {
	src := r.newSource(name, transform.NewReader(text, unicode.BOMOverride(transform.Nop)))
	for {
		st, command, err := src.scanNext()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return src.addErrorLocation(src.line+1, err)
		case command != "":
			line := src.line
			if err = r.runMetaCommand(ctx, src, command); errors.Is(err, errQuit) {
				return nil
			}
			err = src.addErrorLocation(line, err)
		default:
			err = r.runStatement(ctx, src, st)
		}
		if err != nil && r.shouldStopOnError(ctx) {
			return err
		} else if err != nil {
			fmt.Fprintln(r.Messages, err)
		}
	}
}

// RunCommand runs text like psql -c: either one meta-command, or SQL that is sent as one simple query.
func (r *Runner) RunCommand(ctx context.Context, text string) error {
	src := r.newSource("", r.Stdin)
	if command, ok := strings.CutPrefix(text, `\`); ok {
		return client.AddErrorDetails(r.runMetaCommand(ctx, src, command))
	}
	return client.AddErrorDetails(r.executeQuery(ctx, text, r.Stdin, r.Output.Writer, r.Output.printResult))
}

// RunSteps runs steps in order, in one transaction if singleTransaction is set, and returns the error of the last step
// run.
func (r *Runner) RunSteps(ctx context.Context, steps []func() error, singleTransaction bool) (err error) {
	if singleTransaction {
		if err := r.conn.Exec(ctx, "BEGIN").Close(); err != nil {
			return err
		}
	}
	for _, step := range steps {
		if err = step(); err != nil && r.shouldStopOnError(ctx) {
			return err
		}
	}
	if singleTransaction && err == nil {
		return r.conn.Exec(ctx, "COMMIT").Close()
	}
	return err
}

// shouldStopOnError reports whether an error aborts the run: ON_ERROR_STOP is on, the connection is closed or ctx is
// canceled.
func (r *Runner) shouldStopOnError(ctx context.Context) bool {
	value, isSet := r.Variables[StopOnError]
	return isSet && !slices.Contains([]string{"off", "false", "no", "0"}, strings.ToLower(value)) ||
		r.conn.IsClosed() || ctx.Err() != nil
}

var copyLinePattern = regexp.MustCompile(`^COPY .*?, line (\d+)`)

func (r *Runner) runStatement(ctx context.Context, src *source, st statement) error {
	if len(st.sql) > len("copy") && strings.EqualFold(st.sql[:len("copy")], "copy") && r.OpensCopyFiles {
		if c, ok := parseCopy(st.sql[len("copy"):]); ok && c.file != "" {
			return src.addErrorLocation(st.line, r.runClientCopy(ctx, src, c))
		}
	}
	line, lastLine := st.line, src.line
	err := r.executeQuery(ctx, st.sql, &copyDataReader{scanner: &src.scanner}, r.Output.Writer, r.Output.printResult)
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		if row := copyLinePattern.FindStringSubmatch(pgErr.Where); row != nil {
			n, _ := strconv.Atoi(row[1])
			line = lastLine + n
		} else if text := []rune(st.sql); pgErr.Position > 0 {
			line += strings.Count(string(text[:min(int(pgErr.Position), len(text))-1]), "\n")
		}
	}
	return src.addErrorLocation(line, err)
}

// locatedError is an error whose message includes a file name and a line number.
type locatedError struct{ error }

func (e locatedError) Unwrap() error { return e.error }

// addErrorLocation prefixes err with the script's name and line. A nil err, or a locatedError from an included file, is
// returned unchanged.
func (s *source) addErrorLocation(line int, err error) error {
	if _, hasLocation := errors.AsType[locatedError](err); hasLocation || err == nil {
		return err
	}
	err = client.AddErrorDetails(err)
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Where != "" {
		err = fmt.Errorf("%w\n%s", err, pgErr.Where)
	}
	return locatedError{fmt.Errorf("%s:%d: %w", s.name, line, err)}
}

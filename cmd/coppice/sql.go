package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/coppicedb/coppice/cmd/coppice/script"
)

func init() {
	commands["sql"] = command{"Run SQL commands or a script, with psql's options", runSQL}
	programs["psql"] = runSQL
}

// psql's exit statuses.
const (
	commandFailed exitStatus = iota + 1
	connectionFailed
	scriptFailed
)

// runSQL implements the non-interactive subset of psql. Init scripts and Testcontainers invoke it as psql.
func runSQL(ctx context.Context, args []string) error {
	r := &script.Runner{
		Variables: map[string]string{}, Stdin: os.Stdin, Output: script.Output{Writer: os.Stdout}, Messages: os.Stderr,
	}
	var steps []func() error
	runCommand := func(text string) func() error {
		return func() error { return reportWithStatus(commandFailed, r.RunCommand(ctx, text)) }
	}
	runFile := func(path string) func() error {
		if path == "-" {
			return func() error { return reportWithStatus(scriptFailed, r.Run(ctx, "<stdin>", os.Stdin)) }
		}
		return func() error { return reportWithStatus(scriptFailed, r.RunFile(ctx, path)) }
	}
	flags, target := newClientFlagSet("sql")
	flags.FuncP("command", "c", "run this `text`; may be repeated", func(text string) error {
		steps = append(steps, runCommand(text))
		return nil
	})
	flags.FuncP("file", "f", "run this `script`; may be repeated (default: standard input)", func(path string) error {
		steps = append(steps, runFile(path))
		return nil
	})
	setVariable := func(assignment string) error {
		name, value, _ := strings.Cut(assignment, "=")
		r.Variables[name] = value
		return nil
	}
	flags.FuncP("set", "v",
		"set a variable, as `name=value`; "+script.StopOnError+"=1 stops a script at its first failure", setVariable)
	flags.Func("variable", "the same as --set `name=value`", setVariable)
	singleTransaction := flags.BoolP("single-transaction", "1", false, "run everything in one transaction")
	flags.BoolVarP(&r.Output.Quiet, "quiet", "q", false, "print results only")
	flags.BoolVarP(&r.Output.TuplesOnly, "tuples-only", "t", false, "print rows only")
	flags.BoolVarP(&r.Output.Unaligned, "no-align", "A", false, "print rows without padding")
	flags.StringVarP(&r.Output.Separator, "field-separator", "F", "|", "the `text` between values with --no-align")
	flags.BoolP("no-password", "w", true, "never ask for a password")
	flags.BoolP("no-psqlrc", "X", true, "read no start-up file")
	if err := parseClientFlags(flags, args, 2); err != nil {
		return reportFailure(commandFailed, err)
	}
	target.Database, target.User = cmp.Or(target.Database, flags.Arg(0)), cmp.Or(target.User, flags.Arg(1))
	if len(steps) == 0 {
		if term.IsTerminal(int(os.Stdin.Fd())) {
			return errors.New("this client runs scripts, and has no prompt: pass -c or -f, or connect with PostgreSQL's own psql")
		}
		steps = append(steps, runFile("-"))
	}
	config, err := target.ResolveConfig()
	if err == nil {
		err = r.Connect(ctx, &config.Config)
	}
	if err != nil {
		return reportFailure(connectionFailed, err)
	}
	defer r.Close(ctx)
	return r.RunSteps(ctx, steps, *singleTransaction)
}

// reportWithStatus prints err to standard error and returns status. It returns nil if err is nil.
func reportWithStatus(status exitStatus, err error) error {
	if err == nil {
		return nil
	}
	fmt.Fprintln(os.Stderr, err)
	return status
}

// Command coppice runs the database server and its client tools. It only parses flags and configures package server.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"
)

// command is a subcommand. The context of run is canceled on the first SIGINT or SIGTERM.
type command struct {
	summary string
	run     func(ctx context.Context, args []string) error
}

// commands maps names to subcommands. Each subcommand registers itself in an init function.
var commands = map[string]command{}

// programs maps argv[0] to an entry point. The container image has symbolic links with these names.
var programs = map[string]func(ctx context.Context, args []string) error{}

// exitStatus is an error that only carries the process's exit code. Its message has already been printed.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// errUsage is the exit status for invalid command-line arguments.
const errUsage = exitStatus(2)

// reportFailure prints err to standard error and returns status. For a help request it returns nil.
func reportFailure(status exitStatus, err error) error {
	if errors.Is(err, flag.ErrHelp) || errors.Is(err, pflag.ErrHelp) {
		return nil
	}
	fmt.Fprintf(os.Stderr, "%s: %v\n", filepath.Base(os.Args[0]), err)
	return status
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // so that a second signal kills the process
	program, ok := programs[filepath.Base(os.Args[0])]
	if !ok {
		program = runSubcommand
	}
	err := program(ctx, os.Args[1:])
	if _, reported := errors.AsType[exitStatus](err); err != nil && !reported {
		err = reportFailure(1, err)
	}
	status, _ := errors.AsType[exitStatus](err)
	os.Exit(int(status))
}

func runSubcommand(ctx context.Context, args []string) error {
	if len(args) == 0 {
		fmt.Fprint(os.Stderr, formatUsageText())
		return errUsage
	}
	if c, ok := commands[args[0]]; ok {
		return c.run(ctx, args[1:])
	}
	if slices.Contains([]string{"help", "-h", "-help", "--help"}, args[0]) {
		fmt.Print(formatUsageText())
		return nil
	}
	fmt.Fprintf(os.Stderr, "coppice: unknown command %q\n\n%s", args[0], formatUsageText())
	return errUsage
}

func formatUsageText() string {
	var text strings.Builder
	text.WriteString("Usage: coppice COMMAND [FLAGS]\n\nCommands:\n")
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		fmt.Fprintf(&text, "  %-8s %s\n", name, commands[name].summary)
	}
	return text.String() + "\nRun 'coppice COMMAND --help' for a command's flags.\n"
}

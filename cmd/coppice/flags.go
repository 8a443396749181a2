package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/coppicedb/coppice/cmd/coppice/client"
)

const urlUsage = "connection `URL` (default: the PG* variables, or postgres on 127.0.0.1:5432)"

// formatEnvName returns the name of the environment variable that sets the flag flagName.
func formatEnvName(flagName string) string {
	return "COPPICE_" + strings.ToUpper(strings.ReplaceAll(flagName, "-", "_"))
}

// parseFlags parses args into flags. A flag that args does not set is read from its environment variable. operands are
// the names of the required positional arguments, as printed in the usage line.
func parseFlags(flags *flag.FlagSet, args []string, operands ...string) (err error) {
	flags.Usage = func() {
		fmt.Fprintf(flags.Output(),
			"Usage: coppice %s\n\nEach flag can also be set by a variable: --some-flag by %s.\n\n",
			strings.Join(append([]string{flags.Name(), "[FLAGS]"}, operands...), " "), formatEnvName("some-flag"))
		flags.PrintDefaults()
	}
	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return err
	} else if err != nil {
		return errUsage
	}
	if flags.NArg() > len(operands) {
		return fmt.Errorf("unexpected argument %q", flags.Arg(len(operands)))
	} else if flags.NArg() < len(operands) {
		return fmt.Errorf("%s needs the argument %s", flags.Name(), operands[flags.NArg()])
	}
	isSet := collectSetFlags(flags)
	flags.VisitAll(func(f *flag.Flag) {
		if value, ok := os.LookupEnv(formatEnvName(f.Name)); ok && !isSet[f.Name] && err == nil {
			if err = flags.Set(f.Name, value); err != nil {
				err = fmt.Errorf("invalid value %q for %s: %w", value, formatEnvName(f.Name), err)
			}
		}
	})
	return err
}

func collectSetFlags(flags *flag.FlagSet) map[string]bool {
	isSet := map[string]bool{}
	flags.Visit(func(f *flag.Flag) { isSet[f.Name] = true })
	return isSet
}

// newClientFlagSet returns a flag set with the connection options common to PostgreSQL's clients.
func newClientFlagSet(name string) (*pflag.FlagSet, *client.Target) {
	flags, t := pflag.NewFlagSet(name, pflag.ContinueOnError), &client.Target{}
	flags.StringVarP(&t.Host, "host", "h", "", "the server's `host` or socket directory")
	flags.StringVarP(&t.Port, "port", "p", "", "the server's `port`")
	flags.StringVarP(&t.User, "username", "U", "", "the `role` to connect as")
	flags.StringVarP(&t.Database, "dbname", "d", "", "the `database`, or a connection string")
	return flags, t
}

func parseClientFlags(flags *pflag.FlagSet, args []string, maxOperands int) error {
	err := flags.Parse(args)
	if err == nil && flags.NArg() > maxOperands {
		err = fmt.Errorf("unexpected argument %q", flags.Arg(maxOperands))
	}
	return err
}

// parseInterspersedFlags is like parseFlags, but accepts flags after operands. It returns the operands.
func parseInterspersedFlags(flags *flag.FlagSet, args []string) (operands []string, err error) {
	var flagArgs []string
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--":
			operands = append(operands, args[i+1:]...)
			i = len(args)
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			operands = append(operands, arg)
		case needsValue(flags.Lookup(strings.TrimLeft(arg, "-"))) && i+1 < len(args):
			flagArgs = append(flagArgs, arg, args[i+1])
			i++
		default:
			flagArgs = append(flagArgs, arg)
		}
	}
	return operands, parseFlags(flags, flagArgs)
}

func needsValue(f *flag.Flag) bool {
	if f == nil {
		return false
	}
	_, isBool := f.Value.(interface{ IsBoolFlag() bool })
	return !isBool
}

package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"

	"github.com/coppicedb/coppice/server/settings"
)

func init() {
	programs["postgres"] = runPostgres
	programs["docker-entrypoint.sh"] = runEntrypoint
}

// runEntrypoint dispatches a container's command line: postgres options, a subcommand, or an external program.
func runEntrypoint(ctx context.Context, args []string) error {
	if len(args) == 0 || strings.HasPrefix(args[0], "-") {
		return runPostgres(ctx, args)
	}
	if program, ok := programs[args[0]]; ok {
		return program(ctx, args[1:])
	}
	if _, ok := commands[args[0]]; ok || args[0] == "help" {
		return runSubcommand(ctx, args)
	}
	path, err := exec.LookPath(args[0])
	if err != nil {
		return err
	}
	return syscall.Exec(path, args, os.Environ())
}

// runPostgres runs the server with the command-line syntax of PostgreSQL's postgres program.
func runPostgres(ctx context.Context, args []string) error {
	if len(args) == 1 && (args[0] == "--version" || args[0] == "-V") {
		fmt.Printf("postgres (PostgreSQL) %s (Coppice)\n", settings.ServerVersion.Default)
		return nil
	}
	defaultDataDir = cmp.Or(os.Getenv("PGDATA"), defaultDataDir)
	o, err := parsePostgresArgs(args)
	if err != nil {
		return err
	}
	return o.runServer(ctx)
}

func parsePostgresArgs(args []string) (*serveOptions, error) {
	o := &serveOptions{asPostgres: true}
	flags, finish := o.defineFlags()
	if err := parseFlags(flags, translateOptions(flags, args)); err != nil {
		return nil, err
	}
	if err := o.readConfigFile(); err != nil {
		return nil, err
	}
	if err := o.applyServerSettings(flags); err != nil {
		return nil, err
	}
	return o, finish()
}

// shortOptions maps PostgreSQL's one-letter options to settings. An entry that ends in = requires a value.
var shortOptions = map[string]string{
	"-c": "", "-p": "port=", "-h": "listen_addresses=", "-k": "unix_socket_directories=", "-D": "data_directory=",
	"-N": "max_connections=", "-B": "shared_buffers=", "-S": "work_mem=",
	"-F": "fsync=off", "-i": "listen_addresses=*", "-l": "ssl=on",
}

// translateOptions rewrites PostgreSQL's options in args as -c name=value. The flags of serve are passed through
// unchanged.
func translateOptions(flags *flag.FlagSet, args []string) (translated []string) {
	for i := 0; i < len(args); i++ {
		arg := args[i]
		name, _, hasValue := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		setting, isShort := shortOptions[arg[:min(2, len(arg))]]
		switch {
		case strings.HasPrefix(arg, "--") && hasValue && flags.Lookup(name) == nil:
			translated = append(translated, "-c", strings.ReplaceAll(name, "-", "_")+arg[len("--"+name):])
		case isShort && len(arg) == 2 && (setting == "" || strings.HasSuffix(setting, "=")) && i+1 < len(args):
			translated = append(translated, "-c", setting+args[i+1])
			i++
		case isShort:
			translated = append(translated, "-c", setting+strings.TrimSpace(arg[2:]))
		default:
			translated = append(translated, arg)
		}
	}
	return translated
}

// popSetting removes the setting name from o.Settings and returns its value. It is used for settings that map to server
// flags.
func (o *serveOptions) popSetting(name string) string {
	value := o.Settings[name]
	delete(o.Settings, name)
	return value
}

var configLinePattern = regexp.MustCompile(`^\s*(?:([\w.]+)\s*=?\s*(?:'((?:[^']|'')*)'|([^\s#']+))\s*)?(?:#.*)?$`)

// readConfigFile reads the postgresql.conf that the config_file setting names, if any. Command-line settings take
// precedence.
func (o *serveOptions) readConfigFile() error {
	path := o.popSetting("config_file")
	if path == "" {
		return nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	lines := strings.Split(strings.TrimPrefix(string(content), "\ufeff"), "\n")
	for i := len(lines) - 1; i >= 0; i-- { // the last assignment takes precedence
		match := configLinePattern.FindStringSubmatch(lines[i])
		if match == nil {
			return fmt.Errorf("%s:%d: expected name = value", path, i+1)
		}
		name := strings.ToLower(match[1])
		if _, isSet := o.Settings[name]; name != "" && !isSet {
			o.Settings[name] = strings.ReplaceAll(match[2], "''", "'") + match[3]
		}
	}
	return nil
}

// applyServerSettings moves the address, port, socket directory, data directory and TLS settings from o.Settings into
// o.Config.
func (o *serveOptions) applyServerSettings(flags *flag.FlagSet) error {
	host, port, err := net.SplitHostPort(o.Listen)
	if err != nil {
		return fmt.Errorf("cannot listen on %s: %w", o.Listen, err)
	}
	if addresses, isSet := o.Settings["listen_addresses"]; isSet {
		if addresses == "" || strings.Contains(addresses, ",") {
			return fmt.Errorf("listen_addresses must be one address, or *, not %q", addresses)
		}
		host = strings.Trim(o.popSetting("listen_addresses"), "*'")
	}
	o.Listen = net.JoinHostPort(host, cmp.Or(o.popSetting("port"), os.Getenv("PGPORT"), port))
	o.SocketDir = cmp.Or(o.popSetting("unix_socket_directories"), o.SocketDir)
	if dir := o.popSetting("data_directory"); dir != "" {
		if err := flags.Set("data", dir); err != nil {
			return err
		}
	}
	certificate, key := o.popSetting("ssl_cert_file"), o.popSetting("ssl_key_file")
	switch on, valid := settings.ParseBool(cmp.Or(o.popSetting("ssl"), "off")); {
	case !valid:
		return errors.New("ssl must be on or off")
	case on:
		if o.TLSCert, o.TLSKey = cmp.Or(certificate, o.TLSCert), cmp.Or(key, o.TLSKey); o.TLSCert == "" {
			return errors.New("ssl=on needs ssl_cert_file and ssl_key_file")
		}
	}
	return nil
}

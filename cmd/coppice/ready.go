package main

import (
	"context"
	"flag"
	"fmt"
	"time"

	"github.com/coppicedb/coppice/cmd/coppice/client"
)

func init() {
	commands["ready"] = command{"Exit with status 0 if a server accepts connections", runReady}
	programs["pg_isready"] = runPgIsReady
}

const (
	pingTimeout  = 3 * time.Second
	pingInterval = 10 * time.Millisecond
)

func runReady(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("ready", flag.ContinueOnError)
	url := flags.String("url", "", urlUsage)
	retryTimeout := flags.Duration("wait", 0, "how long to keep trying, such as 30s")
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	target := client.Target{Database: *url}
	for deadline := time.Now().Add(*retryTimeout); ; time.Sleep(pingInterval) {
		status, report, err := pingServer(ctx, target, pingTimeout)
		switch {
		case err != nil:
			return err
		case status == client.Accepting:
			fmt.Println(report)
			return nil
		case time.Now().After(deadline) || ctx.Err() != nil:
			fmt.Println(report)
			return exitStatus(1) // Docker's health check reserves exit codes other than 0 and 1
		}
	}
}

// runPgIsReady implements the options, output and exit statuses of PostgreSQL's pg_isready.
func runPgIsReady(ctx context.Context, args []string) error {
	const noAttempt = 3
	flags, target := newClientFlagSet("pg_isready")
	quiet := flags.BoolP("quiet", "q", false, "print nothing")
	seconds := flags.UintP("timeout", "t", uint(pingTimeout.Seconds()),
		"`seconds` to wait for an answer; 0 for no limit")
	if err := parseClientFlags(flags, args, 0); err != nil {
		return reportFailure(noAttempt, err)
	}
	status, report, err := pingServer(ctx, *target, time.Duration(*seconds)*time.Second)
	if err != nil {
		return reportFailure(noAttempt, err)
	}
	if !*quiet {
		fmt.Println(report)
	}
	return exitStatus(status)
}

func pingServer(
	ctx context.Context, target client.Target, timeout time.Duration,
) (status client.Status, report string, err error) {
	config, err := target.ResolveConfig()
	if err != nil {
		return status, "", err
	}
	config.ConnectTimeout = timeout
	status = client.Ping(ctx, &config.Config)
	return status, fmt.Sprintf("%s - %s", client.FormatAddress(&config.Config), status), nil
}

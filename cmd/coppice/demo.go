package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/coppicedb/coppice/cmd/coppice/demo"
	"github.com/coppicedb/coppice/server"
)

func init() { commands["demo"] = command{"Tour an example model on a server in memory", runDemo} }

func runDemo(ctx context.Context, args []string) (err error) {
	flags := flag.NewFlagSet("demo", flag.ContinueOnError)
	exit := flags.Bool("exit", false, "stop after the tour instead of staying up")
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	s, err := server.Start(server.Config{HTTP: "127.0.0.1:0", MemoryLimit: computeDefaultMemoryLimit()})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := demo.Run(ctx, s.URL(), os.Stdout); err != nil || *exit {
		return err
	}
	fmt.Printf("\nThe server stays up until you press Ctrl-C. Try it yourself:\n\n")
	fmt.Printf("  psql -h %s -p %d -U postgres\n", s.Addr().IP, s.Addr().Port)
	fmt.Printf("  \\d+ purchase_order_item\n  EXPLAIN ANALYZE SELECT count(*) FROM purchase_order_item;\n\n")
	fmt.Printf("The plan viewer shows the tour's queries and your own:\n\n  http://%s/\n", s.HTTPAddr())
	<-ctx.Done()
	return nil
}

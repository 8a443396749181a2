package main

import (
	"context"
	"flag"

	"github.com/coppicedb/coppice/engine/storage"
)

func init() {
	commands["backup"] = command{"Copy a data directory, even while a server uses it", runBackup}
}

func runBackup(_ context.Context, args []string) error {
	flags := flag.NewFlagSet("backup", flag.ContinueOnError)
	source := flags.String("data", defaultDataDir, "`directory` that holds the data")
	if err := parseFlags(flags, args, "TARGET"); err != nil {
		return err
	}
	return storage.Backup(*source, flags.Arg(0))
}

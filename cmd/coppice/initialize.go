package main

import (
	"context"
	"fmt"
	"os"

	"github.com/coppicedb/coppice/cmd/coppice/demo"
	"github.com/coppicedb/coppice/cmd/coppice/script"
	"github.com/coppicedb/coppice/server"
)

// buildInitializer returns the function that populates a new cluster, or nil if there are no init scripts and --demo is
// not set.
func (o *serveOptions) buildInitializer(ctx context.Context) (_ func(server.PrivateSocket) error, err error) {
	var scripts []string
	if o.initDir != "" {
		if scripts, err = script.ListInitScripts(o.initDir, o.Logger); err != nil {
			return nil, err
		}
	}
	if len(scripts) == 0 && !o.demo {
		return nil, nil
	}
	return func(socket server.PrivateSocket) error {
		if o.demo {
			o.Logger.Info("generating the demo model")
			if err := demo.Load(ctx, socket.URL()); err != nil {
				return fmt.Errorf("cannot generate the demo model: %w", err)
			}
		}
		for _, path := range scripts {
			o.Logger.Info("running an init script", "file", path)
			if err := script.RunInit(ctx, path, socket, os.Stdout); err != nil {
				return fmt.Errorf("an init script failed, so the new cluster was discarded: %w", err)
			}
		}
		return nil
	}, nil
}

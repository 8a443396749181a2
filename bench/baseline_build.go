package main

import (
	"context"
	"errors"
)

// startBaselineBuild builds and starts a server from the checkout opts.baseline, and loads s into it. The caller must
// close the result.
func startBaselineBuild(ctx context.Context, opts options, s suite) (*engines, error) {
	opts.root, opts.url = opts.baselineRoot, ""
	baselineEngines, err := startEngines(ctx, &opts)
	if err != nil {
		return nil, err
	}
	if _, err := s.load(ctx, baselineEngines, &opts); err != nil {
		return nil, errors.Join(err, baselineEngines.close())
	}
	// This DuckDB instance was needed only to generate the data.
	return baselineEngines, baselineEngines.duckDB.close()
}

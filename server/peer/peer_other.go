//go:build !linux && !darwin && !freebsd

package peer

import "errors"

var ownerLookups []ownerLookup

func getPeerUID(int) (uint32, error) { return 0, errors.ErrUnsupported }

//go:build !linux || race

package pgwire

import "net"

// wrapSocket returns socket. The race detector needs ordinary system calls to see that a message orders two goroutines.
func wrapSocket(socket net.Conn) net.Conn { return socket }

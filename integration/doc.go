// Package integration tests the whole server over a real socket.
//
// Most SQL behaviour is tested by the scripts under testdata, whose format is documented in package slt. The Go tests
// cover the wire protocol, concurrent sessions, access control and resource limits. CONTRIBUTING.md lists the test
// commands. To run one directory of scripts in the default configuration only:
//
//	go test ./integration -run TestScripts/defaults/modeling -short
package integration

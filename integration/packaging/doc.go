// Package packaging tests the distributed artifacts: the container image and the Go module.
//
// Each test compiles the whole server, so they run only when COPPICE_TEST_PACKAGING is set.
package packaging

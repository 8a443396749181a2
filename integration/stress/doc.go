// Package stress runs black-box tests of a coppice process: SIGKILL, memory exhaustion, statement cancellation and
// sustained updates.
//
// The default run does a few rounds of kill -9. The measurements take minutes, need an idle machine, and run only with
// -measure. CONTRIBUTING.md lists the commands.
package stress

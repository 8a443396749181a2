// Package metrics records per-operator row counts and times, keeps a bounded history of queries, and exports the totals
// to Prometheus.
//
// Every operator always counts its output rows in the [Profile] of its execution. Everything that can be derived from a
// plan is precomputed in an [Outline] and a [Summary], so that recording an execution takes a few additions under a
// sharded lock. The history holds no reference to a plan, a table or a snapshot.
//
// Start with [Profile], then [Collector.BeginExecution].
package metrics

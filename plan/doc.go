// Package plan defines the relational algebra in which queries are bound, rewritten and passed to the engine.
//
// A column is identified by the [ColID] that the binder assigned, never by name or position, and exactly one node of a
// plan defines it. Nodes and expressions are immutable, so derived properties can be cached by pointer: a rewrite
// copies the nodes that it changes. Rows are ordered only above a [Sort]; Map, Filter, Limit and Generate preserve that
// order.
//
// Start with [Query], then [Node] and [Expr].
package plan

// Package catalog holds the definitions of a database's objects. Definitions are immutable: DDL puts a modified copy in
// a new version of the catalog, and versions share all unchanged data.
//
// Databases and roles are in a separate Catalog, the cluster catalog, which is versioned, merged and logged in the same
// way. Start with [Catalog], then [Table], [SQL] and [NameResolver].
package catalog

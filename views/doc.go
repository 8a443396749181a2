// Package views implements the parts of the view model that need no name resolution: parsing association paths,
// building the joins for a path or a cardinality declaration, matching the columns of UNION BY NAME, and view
// expansion, which copies a bound view into a query at a cost proportional to the columns that the query uses.
//
// Package bind resolves the names and calls this package. This package never inspects table data: a declared
// cardinality is only recorded, and the planner verifies it.
//
// Start with [ParsePath], then [BoundView].
package views

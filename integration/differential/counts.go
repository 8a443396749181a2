package differential

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Count is the number of statements that had the same outcome on both servers.
type Count struct {
	Statements int
	// Failed is the number of those statements that raised an error.
	Failed int
}

func (c *Count) addCount(other Count) {
	c.Statements += other.Statements
	c.Failed += other.Failed
}

// Counts summarises the statements that a trial has compared.
type Counts struct {
	Queries, Writes Count
	// Skipped counts the statements that the reference could not plan or that timed out there.
	Skipped int
	// Replanned counts the queries whose PostgreSQL result matched only with join_collapse_limit = 1.
	Replanned int
	features  map[feature]Count
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Queries.addCount(other.Queries)
	c.Writes.addCount(other.Writes)
	c.Skipped += other.Skipped
	c.Replanned += other.Replanned
	for f, count := range other.features {
		c.addFeature(f, count)
	}
}

func (c *Counts) addFeature(f feature, count Count) {
	if c.features == nil {
		c.features = map[feature]Count{}
	}
	count.addCount(c.features[f])
	c.features[f] = count
}

func (c *Counts) addStatement(kind stepKind, features []feature, failed bool) {
	count := Count{Statements: 1}
	if failed {
		count.Failed = 1
	}
	switch kind {
	case stepQuery:
		c.Queries.addCount(count)
	case stepWrite, stepEffectWrite:
		c.Writes.addCount(count)
	default:
		return
	}
	for _, f := range features {
		c.addFeature(f, count)
	}
}

// String returns the counts as a table.
func (c *Counts) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%-44s %9s %13s\n", "", "compared", "same error")
	writeRow := func(label string, count Count) {
		fmt.Fprintf(&b, "%-44s %9d %13d\n", label, count.Statements, count.Failed)
	}
	writeRow("queries", c.Queries)
	writeRow("writes", c.Writes)
	for _, f := range slices.Sorted(maps.Keys(c.features)) {
		writeRow("  "+string(f), c.features[f])
	}
	fmt.Fprintf(&b, "the reference skipped %d statements, and changed its result for %d after replanning",
		c.Skipped, c.Replanned)
	return b.String()
}

package bind

import "slices"

// A list of column aliases is positional. In a stored text it refers to the columns that existed when the text was
// stored, so a column that has been dropped since must keep its position.

// listAliasTargets returns the columns that a list of aliases names, in order, with nil for each dropped column.
func (rte *rangeTableEntry) listAliasTargets() []*column {
	if rte.storedLayout != nil {
		return rte.storedLayout
	}
	return rte.columns
}

// setStoredLayout keeps layout, which is rte.columns with nil for each dropped column, if there is such a column.
func (rte *rangeTableEntry) setStoredLayout(layout []*column) {
	rte.storedLayout = nil
	if len(layout) > len(rte.columns) {
		rte.storedLayout = layout
	}
}

// locateDroppedColumns sets the stored layout of a named relation, whose stored column names by attribute are names.
func (rte *rangeTableEntry) locateDroppedColumns(names []string) {
	rte.storedLayout = nil
	if len(names) == len(rte.columns) {
		return
	}
	var layout []*column
	remaining := rte.columns
	for attr, name := range names {
		if len(remaining) > 0 && remaining[0].attr == attr {
			layout = append(layout, remaining[0])
			remaining = remaining[1:]
		} else if name != "" {
			layout = append(layout, nil)
		}
	}
	rte.setStoredLayout(layout)
}

// hasDroppedColumns reports whether an entry of r has a stored layout.
func (r *relation) hasDroppedColumns() bool {
	return slices.ContainsFunc(r.entries, func(rte *rangeTableEntry) bool { return rte.storedLayout != nil })
}

// listAliasTargets is [item.listAliasTargets] for the columns that a star over r expands to.
func (r *relation) listAliasTargets() (targets []*column) {
	for _, rte := range r.entries {
		if !rte.isQualifiedOnly {
			targets = append(targets, rte.listAliasTargets()...)
		}
	}
	return targets
}

// inheritStoredLayout sets the stored layout of the entry of a JOIN USING, which has mergedCount merged columns.
func (rte *rangeTableEntry) inheritStoredLayout(mergedCount int, left, right *relation) {
	if !left.hasDroppedColumns() && !right.hasDroppedColumns() {
		return
	}
	isMerged := func(c *column) bool { return c != nil && !slices.Contains(rte.columns, c) }
	unmerged := slices.DeleteFunc(slices.Concat(left.listAliasTargets(), right.listAliasTargets()), isMerged)
	rte.setStoredLayout(slices.Concat(rte.columns[:mergedCount], unmerged))
}

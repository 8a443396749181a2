package physical

import (
	"slices"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/rules"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

// addInvertedScan returns scan with the GIN indexes that its filter can search, if there are any. The choice needs no
// cost, because even an unselective search adds little to a sequential scan.
func (c *physicalPlanner) addInvertedScan(scan *plan.Scan) *plan.Scan {
	if len(scan.Filter) == 0 {
		return scan
	}
	indexes := c.listInvertedIndexes(scan)
	if len(indexes) == 0 {
		return scan
	}
	search := plan.MatchInvertedSearch(scan, indexes, scan.Filter)
	if search == nil {
		return scan
	}
	// An index whose predicate may not hold in an execution needs the other indexes as its substitutes.
	if !slices.ContainsFunc(indexes, isConditionallyUsable) {
		indexes = slices.DeleteFunc(indexes, func(index *plan.InvertedIndex) bool { return !search.UsesIndex(index) })
	}
	indexed := *scan
	indexed.Inverted = &plan.InvertedScan{Indexes: indexes}
	return &indexed
}

func isConditionallyUsable(index *plan.InvertedIndex) bool {
	_, isConst := index.UsableIf.(*plan.Const)
	return !isConst
}

// listInvertedIndexes returns the GIN indexes that may have all rows that pass the filter of scan. Partial indexes come
// first, since they have fewer candidates.
func (c *physicalPlanner) listInvertedIndexes(scan *plan.Scan) (indexes []*plan.InvertedIndex) {
	if !c.IsEnabled(rules.IndexScans) {
		return nil
	}
	for _, definition := range scan.Indexes {
		if !isInverted(definition) {
			continue
		}
		index := &plan.InvertedIndex{Definition: definition, UsableIf: plan.NewBool(true)}
		for _, key := range definition.Keys {
			index.Keys = append(index.Keys, c.TranslateIndexExpr(scan, key))
		}
		if definition.Where == nil {
			indexes = append(indexes, index)
			continue
		}
		index.UsableIf = plan.ProveImplication(plan.CombineConjuncts(scan.Filter),
			c.TranslateIndexExpr(scan, definition.Where))
		if proof, isConst := index.UsableIf.(*plan.Const); !isConst || proof.Value == types.NewBoolValue(true) {
			indexes = slices.Insert(indexes, 0, index)
		}
	}
	return indexes
}

// isInverted reports whether definition is a GIN index on jsonb or on arrays of comparable elements. Format 1 accepted
// other keys too.
func isInverted(definition *plan.IndexDefinition) bool {
	return definition.Index.Method == "gin" && !slices.ContainsFunc(definition.Keys, func(key plan.Expr) bool {
		t := key.Type()
		return !t.Is(types.JSONB) && (!t.IsArray() || !function.IsComparable(t))
	})
}

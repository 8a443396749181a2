package deparse

import (
	"slices"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/sql/types"
)

// sortKey is an entry of ORDER BY.
type sortKey struct {
	value *expr
	// direction holds the keywords after the value, with a leading space, or is empty for the default.
	direction string
}

// convertSortKeys converts the SortBy nodes, with convertValue for the expression of each.
func convertSortKeys(nodes []*pg.Node, convertValue func(*pg.Node) *expr) []sortKey {
	return mapSlice(nodes, func(node *pg.Node) sortKey {
		by := node.GetSortBy()
		key := sortKey{value: convertValue(by.Node)}
		if by.SortbyDir == pg.SortByDir_SORTBY_DESC || len(by.UseOp) > 0 && getLastName(by.UseOp) == ">" {
			key.direction = " DESC" + selectValue(by.SortbyNulls == pg.SortByNulls_SORTBY_NULLS_LAST, " NULLS LAST", "")
		} else if by.SortbyNulls == pg.SortByNulls_SORTBY_NULLS_FIRST {
			key.direction = " NULLS FIRST"
		}
		return key
	})
}

// convertKey converts a key of ORDER BY, GROUP BY or DISTINCT ON, which may reference an output of the current query.
func (p *printer) convertKey(node *pg.Node) *expr {
	node = p.getOriginal(node)
	if index, ok := p.resolution.OutputIndexes[node]; ok {
		key := *p.scope.outputs[index].value
		key.outputNumber = index + 1
		return &key
	}
	return p.resolveUnknown(p.convertExpr(node))
}

// convertPosition converts a key that is an output to its position.
func (p *printer) convertPosition(node *pg.Node) *expr {
	return &expr{kind: kindConstant, t: types.Any, text: strconv.Itoa(p.resolution.OutputIndexes[node] + 1)}
}

// isSameKey is isSameExpr, but distinguishes outputs that have equal values.
func (p *printer) isSameKey(a, b *expr) bool {
	return a.outputNumber == b.outputNumber && p.isSameExpr(a, b)
}

func (p *printer) containsKey(exprs []*expr, e *expr) bool {
	return slices.ContainsFunc(exprs, func(other *expr) bool { return p.isSameKey(other, e) })
}

func (p *printer) removeDuplicates(exprs []*expr) (distinct []*expr) {
	for _, e := range exprs {
		if !p.containsKey(distinct, e) {
			distinct = append(distinct, e)
		}
	}
	return distinct
}

// removeDuplicateKeys drops each key whose value an earlier key has.
func (p *printer) removeDuplicateKeys(keys []sortKey) (distinct []sortKey) {
	for _, key := range keys {
		if !slices.ContainsFunc(distinct, func(other sortKey) bool { return p.isSameKey(other.value, key.value) }) {
			distinct = append(distinct, key)
		}
	}
	return distinct
}

func (p *printer) buildSortParts(keys []sortKey) (parts []part) {
	for i, key := range keys {
		parts = append(parts, buildParts(selectValue(i > 0, ", ", ""), p.newKeyPart(key.value), key.direction)...)
	}
	return parts
}

// newKeyPart returns e as a sort or grouping key, in a form that cannot be read as an output's position or name.
func (p *printer) newKeyPart(e *expr) part {
	switch {
	case e.kind == kindConstant && !e.t.Is(types.Any):
		return newPart(&expr{kind: kindConstant, t: e.t, text: e.text, needsLabel: true})
	case e.kind == kindColumn && isAnonymousJoin(e.column.Entry) && p.isShadowedByOutput(e): // it cannot be qualified
		return newPart(newExpr(kindDelimited, e.t, e, "::"+p.formatType(e.t)))
	case e.kind == kindColumn:
		return part{source: e.column, write: func() {
			p.writeColumn(e.column, p.scope.qualifiesColumns || p.isShadowedByOutput(e))
		}}
	case e.kind != kindConstant && (p.layout.IsPretty || e.kind == kindCall || e.kind == kindFunctionCast):
		return newPart(newExpr(kindDelimited, e.t, "(", e, ")"))
	}
	return newPart(e)
}

// isShadowedByOutput reports whether the bare name of the column e would denote another output in ORDER BY.
func (p *printer) isShadowedByOutput(e *expr) bool {
	name := p.getColumnName(e.column)
	return !p.scope.isInGroupBy && slices.ContainsFunc(p.scope.outputs, func(o output) bool {
		return o.label == name && o.value.column != e.column
	})
}

func (p *printer) writeKeys(keys []*expr) { p.writeParts(joinParts(keys, ", ", p.newKeyPart), nil) }

// writeDistinct writes DISTINCT or DISTINCT ON. The keys that ORDER BY also has come first, in its order.
func (p *printer) writeDistinct(n *pg.SelectStmt) {
	if len(n.DistinctClause) == 0 {
		return
	}
	p.write(" DISTINCT")
	if n.DistinctClause[0].GetNode() == nil {
		return
	}
	keys := mapSlice(n.DistinctClause, p.convertKey)
	sorted := mapSlice(n.SortClause, func(node *pg.Node) *expr { return p.convertKey(node.GetSortBy().Node) })
	sorted = slices.DeleteFunc(sorted, func(e *expr) bool { return !p.containsKey(keys, e) })
	p.write(" ON (")
	p.writeKeys(p.removeDuplicates(append(sorted, keys...)))
	p.write(")")
}

// flattenKeys replaces each parenthesized list among nodes by its items.
func flattenKeys(nodes []*pg.Node) (keys []*pg.Node) {
	for _, node := range nodes {
		if row := node.GetRowExpr(); row != nil && row.RowFormat == pg.CoercionForm_COERCE_IMPLICIT_CAST {
			keys = append(keys, flattenKeys(row.Args)...)
		} else {
			keys = append(keys, node)
		}
	}
	return keys
}

func (p *printer) writeGroupBy(n *pg.SelectStmt) {
	if len(n.GroupClause) == 0 {
		return
	}
	p.writeClauseKeyword(" GROUP BY ", 1)
	p.writeIf(n.GroupDistinct, "DISTINCT ")
	p.scope.isInGroupBy = true
	nodes := flattenKeys(n.GroupClause)
	if slices.ContainsFunc(nodes, hasSeveralSets) {
		p.scope.groupingSetKeys = mapSlice(listGroupKeys(nodes), p.convertKey)
	} else {
		nodes = listGroupKeys(nodes)
	}
	var keys []*expr
	start := len(p.text)
	for _, node := range nodes {
		separator := selectValue(len(p.text) > start, ", ", "")
		if set := node.GetGroupingSet(); set == nil {
			if key := p.convertGroupKey(node); !p.containsKey(keys, key) {
				keys = append(keys, key)
				p.write(separator)
				p.writeKeys([]*expr{key})
			}
		} else if set.Kind != pg.GroupingSetKind_GROUPING_SET_EMPTY {
			p.write(separator)
			p.writeGroupingSet(node, false)
		}
	}
	p.writeIf(len(p.text) == start, "()")
	p.scope.isInGroupBy = false
}

// hasSeveralSets reports whether an element of GROUP BY denotes more than one grouping set.
func hasSeveralSets(node *pg.Node) bool {
	set := node.GetGroupingSet()
	if set.GetKind() == pg.GroupingSetKind_GROUPING_SET_SETS {
		return len(set.Content) > 1 || hasSeveralSets(set.Content[0])
	}
	return len(set.GetContent()) > 0
}

// listGroupKeys returns the keys within the elements nodes of GROUP BY.
func listGroupKeys(nodes []*pg.Node) (keys []*pg.Node) {
	for _, node := range flattenKeys(nodes) {
		if set := node.GetGroupingSet(); set != nil {
			keys = append(keys, listGroupKeys(set.Content)...)
		} else {
			keys = append(keys, node)
		}
	}
	return keys
}

// convertGroupKey converts a key of GROUP BY. In grouping sets, two outputs with equal values are different keys,
// which only their positions can express.
func (p *printer) convertGroupKey(node *pg.Node) *expr {
	key := p.convertKey(node)
	isEqualOutput := func(other *expr) bool {
		return other.outputNumber > 0 && other.outputNumber != key.outputNumber && p.isSameExpr(other, key)
	}
	if key.outputNumber > 0 && slices.ContainsFunc(p.scope.groupingSetKeys, isEqualOutput) {
		return p.convertPosition(node)
	}
	return key
}

// writeGroupingSet writes an element of GROUP BY. A single key is parenthesized only if needsParentheses is set.
func (p *printer) writeGroupingSet(node *pg.Node, needsParentheses bool) {
	set := node.GetGroupingSet()
	switch set.GetKind() {
	case pg.GroupingSetKind_GROUPING_SET_EMPTY:
		p.write("()")
	case pg.GroupingSetKind_GROUPING_SET_ROLLUP, pg.GroupingSetKind_GROUPING_SET_CUBE:
		p.write(selectValue(set.Kind == pg.GroupingSetKind_GROUPING_SET_CUBE, "CUBE(", "ROLLUP("))
		writeList(p, set.Content, func(item *pg.Node) { p.writeGroupingSet(item, false) })
		p.write(")")
	case pg.GroupingSetKind_GROUPING_SET_SETS:
		p.write("GROUPING SETS (")
		writeList(p, flattenGroupingSets(set.Content), func(item *pg.Node) { p.writeGroupingSet(item, true) })
		p.write(")")
	default:
		keys := p.removeDuplicates(mapSlice(flattenKeys([]*pg.Node{node}), p.convertGroupKey))
		p.writeEnclosed(needsParentheses || len(keys) != 1, func() { p.writeKeys(keys) })
	}
}

// flattenGroupingSets replaces each GROUPING SETS among nodes by its elements.
func flattenGroupingSets(nodes []*pg.Node) (sets []*pg.Node) {
	for _, node := range nodes {
		if set := node.GetGroupingSet(); set.GetKind() == pg.GroupingSetKind_GROUPING_SET_SETS {
			sets = append(sets, flattenGroupingSets(set.Content)...)
		} else {
			sets = append(sets, node)
		}
	}
	return sets
}

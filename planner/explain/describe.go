package explain

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/plan"
)

// describer fills in the titles and details of one plan's operators.
type describer struct {
	columns *plan.Columns
	// outline numbers subqueries. It is nil for a plan that has not been optimised.
	outline *metrics.Outline
	// truncates shortens long literals and lists.
	truncates bool
	// names has the qualified name of each stored column, and runtimeFilterKeys the key of each runtime filter.
	names             map[plan.ColID]string
	runtimeFilterKeys map[plan.RuntimeFilterID]plan.Expr
}

func newDescriber(columns *plan.Columns, nodes []plan.Node) *describer {
	d := &describer{
		columns: columns, names: map[plan.ColID]string{}, runtimeFilterKeys: map[plan.RuntimeFilterID]plan.Expr{},
	}
	for _, n := range nodes {
		switch n := n.(type) {
		case *plan.Scan:
			d.qualifyColumns(n.Table, n.Alias, n.Cols)
			d.names[n.RowID] = cmp.Or(n.Alias, n.Table.Name) + ".ctid"
		case *plan.SystemScan:
			d.qualifyColumns(n.Table, n.Alias, n.Cols)
		case *plan.Join:
			for _, r := range n.RuntimeFilters {
				d.runtimeFilterKeys[r.ID] = r.Key
			}
		}
	}
	return d
}

func (d *describer) qualifyColumns(table *catalog.Table, alias string, cols []plan.ScanCol) {
	for _, col := range cols {
		d.names[col.Col] = cmp.Or(alias, table.Name) + "." + table.Columns[col.Attr].Name
	}
}

func (n *Node) addDetail(label, value string) {
	if value != "" {
		n.Details = append(n.Details, Detail{label, value})
	}
}

func (n *Node) addListDetail(label string, values []string) {
	if len(values) > 0 {
		n.Details = append(n.Details, Detail{label, values})
	}
}

func (n *Node) addRelation(table *catalog.Table, alias string) {
	alias = cmp.Or(alias, table.Name)
	n.Title += " on " + table.Name
	if alias != table.Name {
		n.Title += " " + alias
	}
	n.Keys = append(n.Keys, Detail{"Relation Name", table.Name}, Detail{"Alias", alias})
}

func formatEach[E any](list []E, format func(E) string) []string {
	described := make([]string, len(list))
	for i, e := range list {
		described[i] = format(e)
	}
	return described
}

func (d *describer) describeNode(out *Node, node plan.Node) {
	switch n := node.(type) {
	case *plan.Scan:
		d.describeScan(out, n)
	case *plan.SystemScan:
		out.addRelation(n.Table, n.Alias)
	case *plan.Join:
		d.describeJoin(out, n)
	case *plan.Map:
		out.addListDetail("Computes", formatEach(n.Defs, func(def plan.Def) string {
			return d.formatColumn(def.Col) + " = " + d.formatExpr(def.Expr)
		}))
		out.addListDetail("Reduced By", formatEach(n.RuntimeFilters, d.formatRuntimeFilter))
	case *plan.Filter:
		out.addDetail("Filter", d.formatConditions(n.Conds))
	case *plan.Aggregate:
		out.addListDetail("Group Key", formatEach(n.Keys, d.formatColumn))
		out.addListDetail("Carries", formatEach(n.Carried, d.formatColumn))
		out.addListDetail("Aggregates", formatEach(n.Calls, d.formatAggregate))
	case *plan.Window:
		out.addListDetail("Partition Key", formatEach(n.Partition, d.formatColumn))
		out.addListDetail("Sort Key", formatEach(n.Order, d.formatSortKey))
	case *plan.Sort:
		out.addListDetail("Sort Key", formatEach(n.Keys, d.formatSortKey))
		out.addListDetail("Presorted Key", formatEach(findPresortedKeys(n), d.formatSortKey))
	case *plan.Limit:
		out.addDetail("Count", d.formatExpr(n.Count))
		out.addDetail("Offset", d.formatExpr(n.Offset))
	case *plan.Generate:
		out.addListDetail("Function Call", formatEach(n.Calls, func(call plan.SetCall) string {
			return d.formatCall(call.Fn.Name, call.Args)
		}))
	case *plan.Apply:
		kind := plan.Inner
		if n.Outer {
			kind = plan.Left
			out.Title += " Left Join"
		}
		out.Keys = []Detail{{"Join Type", kind.String()}}
		out.addDetail("Applies", d.formatExpr(n.Right))
	case *plan.With:
		out.Title, out.Keys = out.Title+" "+n.Name, []Detail{{"CTE Name", n.Name}}
	case *plan.SharedScan:
		out.Title, out.Keys = out.Title+" on "+n.Name, []Detail{{"CTE Name", n.Name}}
	case plan.Write:
		operation, table := n.DescribeOperation()
		out.Title, out.Keys = operation, []Detail{{"Operation", operation}}
		if table != nil {
			out.addRelation(table, "")
		}
	}
}

func (d *describer) describeScan(out *Node, n *plan.Scan) {
	if n.UsesIndexScan() {
		d.describeIndexScan(out, n)
	} else {
		if n.Inverted != nil {
			names := strings.Join(formatEach(n.Inverted.Indexes, func(index *plan.InvertedIndex) string {
				return index.Definition.Index.Name
			}), ", ")
			out.Title += " using " + names
			out.Keys = append(out.Keys, Detail{"Index Name", names})
		}
		out.addRelation(n.Table, n.Alias)
		out.addListDetail("Index Key", listAttrNames(n.Table, n.Index))
		out.addDetail("Filter", d.formatConditions(n.Filter))
	}
	out.addListDetail("Reduced By", formatEach(n.RuntimeFilters, d.formatRuntimeFilter))
	if out.Ran {
		out.Details = append(out.Details, Detail{"Rows Read", out.RowsIn})
	}
	if out.Ran && len(n.RuntimeFilters) > 0 {
		out.Details = append(out.Details, Detail{"Rows Removed by Semi-Join Reduction", out.RowsReduced})
	}
}

func listAttrNames(table *catalog.Table, attrs []catalog.Attr) []string {
	return formatEach(attrs, func(attr catalog.Attr) string { return table.Columns[attr].Name })
}

func (d *describer) describeJoin(out *Node, n *plan.Join) {
	if n.Kind != plan.Inner && n.Kind != plan.AsOf {
		out.Title = strings.TrimSuffix(out.Title, " Join") + " " + n.Kind.String() + " Join"
	}
	out.Keys = []Detail{{"Join Type", n.Kind.String()}}
	var keys, residuals []plan.Expr
	rightCols, label := plan.DeriveOutputs(n.Right), "Hash Cond"
	disjunction, _ := plan.FindDisjunction(n.On, rightCols)
	for i, cond := range n.On {
		if _, isKey := plan.MatchJoinKey(cond, rightCols); isKey || n.IsDisjunctive && i == disjunction.Index {
			keys = append(keys, cond)
		} else {
			residuals = append(residuals, cond)
		}
	}
	if n.IsLookup() {
		label = "Index Cond"
		table := n.Right.(*plan.Scan).Table
		names := listAttrNames(table, n.Index)
		if n.ArmIndexes != nil {
			names = formatEach(n.ArmIndexes, func(attrs []catalog.Attr) string {
				return "(" + strings.Join(listAttrNames(table, attrs), ", ") + ")"
			})
		}
		out.addListDetail("Index Key", names)
	}
	out.addDetail(label, d.formatConditions(keys))
	out.addDetail("Join Filter", d.formatConditions(residuals))
	out.addDetail("Test", d.formatExpr(n.Test))
	if n.Limit != nil {
		if n.Limit.Range != nil {
			out.addDetail("Index Name", n.Limit.Range.Definition.Index.Name)
		}
		out.addListDetail("Sort Key", formatEach(n.Limit.Order, func(key plan.OrderKey) string {
			return formatOrder(d.formatExpr(key.Expr), key.Descending, key.NullsFirst)
		}))
		out.addDetail("Count", d.formatExpr(n.Limit.Count))
		out.addDetail("Offset", d.formatExpr(n.Limit.Offset))
	}
	out.addListDetail("Semi-Join Reduction", formatEach(n.RuntimeFilters, func(r plan.RuntimeFilter) string {
		return d.formatExpr(r.Key)
	}))
}

func (d *describer) formatRuntimeFilter(use plan.RuntimeFilterUse) string {
	return fmt.Sprintf("%s IN (%s)", d.formatColumn(use.Col), d.formatExpr(d.runtimeFilterKeys[use.ID]))
}

func (d *describer) formatSortKey(key plan.SortKey) string {
	return formatOrder(d.formatColumn(key.Col), key.Descending, key.NullsFirst)
}

// formatOrder appends to text the parts of an order that are not the default.
func formatOrder(text string, isDescending, hasNullsFirst bool) string {
	if isDescending {
		text += " DESC"
	}
	switch {
	case hasNullsFirst == isDescending:
		return text
	case hasNullsFirst:
		return text + " NULLS FIRST"
	default:
		return text + " NULLS LAST"
	}
}

func (d *describer) formatAggregate(call plan.AggregateCall) string {
	args := cmp.Or(d.formatExprs(call.Args, ", "), "*")
	if call.Distinct {
		args = "DISTINCT " + args
	}
	if len(call.Order) > 0 {
		args += " ORDER BY " + strings.Join(formatEach(call.Order, d.formatSortKey), ", ")
	}
	text := call.Fn.Name + "(" + args + ")"
	if call.Filter != nil {
		text += " FILTER (WHERE " + d.formatExpr(call.Filter) + ")"
	}
	return text
}

package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/views"
)

// resolutionRecorder fills a Resolution while one text is bound. It is nil for an ordinary statement,
// and the record methods then do nothing.
type resolutionRecorder struct {
	*Resolution
	entries map[*rangeTableEntry]*RangeEntry
	columns map[*column]*EntryColumn
	// visible has the binder's column for each of an entry's Columns.
	visible     map[*RangeEntry][]*column
	merged      map[*pg.JoinExpr][]mergedColumn
	selectLists map[*pg.Node][]*target
	starParts   map[*target]*Output
	// outputTypes has the type that an enclosing query gave an output of unknown type.
	outputTypes map[plan.Expr]types.T
}

// mergedColumn is a column of JOIN USING with its two inputs.
type mergedColumn struct{ result, left, right *column }

func newResolutionRecorder(b *binder) *resolutionRecorder {
	return &resolutionRecorder{
		Resolution: &Resolution{
			Exprs:            map[*pg.Node]ResolvedExpr{},
			Duplicates:       map[*pg.Node]*pg.Node{},
			References:       map[int]ResolvedReference{},
			PathTargets:      map[int]*RangeEntry{},
			Calls:            map[*pg.FuncCall]ResolvedCall{},
			Entries:          map[*pg.Node]*RangeEntry{},
			Outputs:          map[*pg.Node][]*Output{},
			ResultColumns:    map[*pg.SelectStmt][]types.Field{},
			Stars:            map[*pg.Node][]*Output{},
			OutputIndexes:    map[*pg.Node]int{},
			binder:           b,
			resolvedLiterals: map[int][]catalog.ResolvedName{},
		},
		entries:     map[*rangeTableEntry]*RangeEntry{},
		columns:     map[*column]*EntryColumn{},
		visible:     map[*RangeEntry][]*column{},
		merged:      map[*pg.JoinExpr][]mergedColumn{},
		selectLists: map[*pg.Node][]*target{},
		starParts:   map[*target]*Output{},
		outputTypes: map[plan.Expr]types.T{},
	}
}

// bindAndRecordExpr binds node and records the result. r must not be nil.
func (r *resolutionRecorder) bindAndRecordExpr(s *scope, node *pg.Node) plan.Expr {
	readCount := s.referenceCount
	e := r.binder.bindExprNode(s, node)
	r.Exprs[node] = ResolvedExpr{Bound: e, ReadsColumns: s.referenceCount != readCount}
	for _, key := range s.keys {
		if key.expr == e && key.node != nil && parser.AreTreesEqual(key.node, node) {
			r.recordDuplicate(node, key.node)
		}
	}
	return e
}

// recordValue records the value of a node that bindAndRecordExpr has not bound.
func (r *resolutionRecorder) recordValue(node *pg.Node, value plan.Expr) {
	if r != nil {
		r.Exprs[node] = ResolvedExpr{Bound: value}
	}
}

func (r *resolutionRecorder) recordDuplicate(node, original *pg.Node) {
	if r != nil && node != original {
		r.Duplicates[node] = original
	}
}

func (r *resolutionRecorder) getEntry(rte *rangeTableEntry) *RangeEntry {
	if r.entries[rte] == nil {
		r.entries[rte] = &RangeEntry{Name: rte.name, Table: rte.table}
	}
	return r.entries[rte]
}

func (r *resolutionRecorder) getColumn(c *column) *EntryColumn {
	if r.columns[c] == nil {
		r.columns[c] = &EntryColumn{Entry: r.getEntry(c.rte), Name: c.name, Attr: c.attr}
	}
	return r.columns[c]
}

// recordReference records the referent of the reference at pos, whose value before its indirection is value.
func (r *resolutionRecorder) recordReference(pos int, found resolvedReference, value plan.Expr) {
	if r == nil {
		return
	}
	reference := ResolvedReference{Type: value.Type(), Indirection: found.rest}
	if found.variable != nil {
		activation := r.binder.sourceText.activation
		reference.Parameter = slices.IndexFunc(activation.scope.Body.Inputs, func(input *parser.Variable) bool {
			return activation.variables[input.Slot] == found.variable
		})
	} else {
		reference.Column = r.getColumn(found.column)
		// A field of the whole row does not depend on the other columns.
		if reference.Column.Name == "" && len(found.rest) == 0 {
			reference.Column.Entry.IsReadAsRow = true
		}
	}
	r.References[pos] = reference
}

func (r *resolutionRecorder) recordCall(n *pg.FuncCall, c *call) {
	if r == nil {
		return
	}
	parameterTypes, declared := slices.Clone(c.resolved.Args[:len(c.explicitArgs)]), c.resolved.Fn.GetSignature().Args
	for i, arg := range c.explicitArgs {
		t := declared[min(i, len(declared)-1)]
		if t.Is(types.Any) || (t.Is(types.AnyElement) || t.Is(types.AnyNonArray)) && arg.Type().Is(parameterTypes[i]) {
			parameterTypes[i] = types.Any
		}
	}
	if fn, ok := c.fn.(*catalog.Function); ok { // its signature has the base type in place of a domain
		inputs := listInputParams(fn)
		for i := range parameterTypes {
			position := min(i, len(inputs)-1)
			if a, ok := c.resolved.Fn.(*reorderedSignature); ok {
				position = a.positions[i]
			}
			if inputs[position].Type.Domain != 0 {
				parameterTypes[i] = inputs[position].Type
			}
		}
	}
	if fn, ok := c.fn.(*function.Aggregate); ok && fn.WithinGroup && fn.Variadic {
		parameterTypes = listTypes(c.args[1:]) // the first argument holds the sort flags
	}
	r.Calls[n] = ResolvedCall{Function: c.fn, ParameterTypes: parameterTypes, Result: c.resultType}
}

// recordStep records that a step of the association path at pos follows a to target.
func (r *resolutionRecorder) recordStep(pos int, a *association, filter views.Filter, target *rangeTableEntry) {
	if r == nil {
		return
	}
	step := &AssociationStep{Name: a.def.Name, Filter: filter.Cond, IsToOne: filter.ToOne}
	if a.sourceRelation != nil {
		step.Source = r.getEntry(a.sourceRelation.entries[0])
	}
	r.getEntry(target).Step = step
	r.PathTargets[pos] = r.getEntry(target)
}

// recordFromItem records the entry of a FROM item other than a join.
func (r *resolutionRecorder) recordFromItem(node *pg.Node, rel *relation) {
	if r == nil {
		return
	}
	rte := rel.entries[0]
	entry := r.getEntry(rte)
	entry.Name = rte.name
	entry.AliasCount = rte.aliasCount
	entry.IsLateral = rel.isLateral
	entry.Columns = mapSlice(rte.columns, func(c *column) *EntryColumn {
		recorded := r.getColumn(c)
		recorded.Name = c.name // an association filter may have recorded it before its alias was applied
		return recorded
	})
	r.Entries[node] = entry
	r.visible[entry] = slices.Clone(rte.columns)
}

func (r *resolutionRecorder) recordMergedColumn(n *pg.JoinExpr, result, left, right *column) {
	if r != nil {
		r.merged[n] = append(r.merged[n], mergedColumn{result, left, right})
	}
}

// recordJoin records the entry of a join, whose inputs have been recorded.
func (r *resolutionRecorder) recordJoin(node *pg.Node, rel *relation) {
	if r == nil {
		return
	}
	n := node.GetJoinExpr()
	entry := &RangeEntry{Left: r.Entries[n.Larg], Right: r.Entries[n.Rarg], MergedCount: len(r.merged[n])}
	inputs := map[*column]*EntryColumn{}
	for _, input := range []*RangeEntry{entry.Left, entry.Right} {
		for i, c := range r.visible[input] {
			inputs[c] = input.Columns[i]
		}
	}
	for _, m := range r.merged[n] {
		merged := &EntryColumn{
			Entry: entry, Name: m.result.name, Attr: noAttr, Left: inputs[m.left], Right: inputs[m.right],
		}
		source := m.right
		if m.result.rte == m.left.rte {
			source = m.left
		}
		merged.IsComputed = n.Jointype == pg.JoinType_JOIN_FULL ||
			needsConversion(source.expr.Type(), m.result.expr.Type())
		r.columns[m.result] = merged
		if !merged.IsComputed {
			r.columns[m.result] = r.getColumn(source)
		}
		entry.Columns = append(entry.Columns, merged)
		delete(inputs, m.left)
		delete(inputs, m.right)
	}
	for _, c := range slices.Concat(r.visible[entry.Left], r.visible[entry.Right]) {
		if input := inputs[c]; input != nil && input.Entry == entry.Left {
			entry.Columns = append(entry.Columns, &EntryColumn{Entry: entry, Name: c.name, Attr: noAttr, Left: input})
		} else if input != nil {
			entry.Columns = append(entry.Columns, &EntryColumn{Entry: entry, Name: c.name, Attr: noAttr, Right: input})
		}
	}
	r.Entries[node] = entry
	r.visible[entry] = rel.listVisibleColumns()
	if n.Alias != nil {
		entry.Name = n.Alias.Aliasname
		entry.AliasCount = rel.entries[0].aliasCount
		r.entries[rel.entries[0]] = entry
		for i, c := range r.visible[entry] {
			entry.Columns[i].Name = c.name
			r.columns[c] = entry.Columns[i]
		}
	}
}

// recordStar records the expansion of the star at node, and returns parts.
func (r *resolutionRecorder) recordStar(node *pg.Node, parts []*target) []*target {
	if r == nil {
		return parts
	}
	outputs := make([]*Output, len(parts))
	for i, part := range parts {
		outputs[i] = &Output{Name: part.name, Type: part.expr.Type()}
		if part.column != nil {
			outputs[i].Column = r.getColumn(part.column)
			outputs[i].Column.Entry.IsExpanded = true
		} else {
			outputs[i].Node, outputs[i].Field = node, r.Exprs[node].Bound.Type().Fields[i].Name
		}
		r.starParts[part] = outputs[i]
	}
	r.Stars[node] = outputs
	return parts
}

func (r *resolutionRecorder) recordSelectList(nodes []*pg.Node, targets []*target) {
	if r != nil && len(nodes) > 0 {
		r.selectLists[nodes[0]] = targets
	}
}

func (r *resolutionRecorder) recordQuery(n *pg.SelectStmt, q *query) {
	if r == nil {
		return
	}
	r.ResultColumns[n] = mapSlice(q.cols, func(col outputCol) types.Field {
		if isUnknown(col.t) {
			col.t = types.Text
		}
		return types.Field{Name: col.name, Type: col.t}
	})
}

// recordKey records that the sort or grouping key at node is output, which may be nil, of the select list targets.
func (r *resolutionRecorder) recordKey(node *pg.Node, targets []*target, output *target) {
	if r != nil && output != nil {
		r.OutputIndexes[node] = slices.Index(targets, output)
	}
}

// recordOutputType records that the output untyped, which may be nil, was coerced to t.
func (r *resolutionRecorder) recordOutputType(untyped plan.Expr, t types.T) {
	if r != nil && untyped != nil {
		r.outputTypes[untyped] = t
	}
}

// finishOutputs fills in Outputs. Their types are final only after the whole text has been bound.
func (r *resolutionRecorder) finishOutputs() {
	for first, targets := range r.selectLists {
		r.Outputs[first] = mapSlice(targets, func(t *target) *Output {
			if part := r.starParts[t]; part != nil {
				return part
			}
			outputType, isCoerced := r.outputTypes[t.expr]
			if !isCoerced {
				outputType = t.expr.Type()
			}
			return &Output{Name: t.name, Type: outputType, Node: t.node}
		})
	}
}

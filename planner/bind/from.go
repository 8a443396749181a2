package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/function/intrinsics"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// bindFromClause binds the FROM items nodes, and adds them to s.
func (b *binder) bindFromClause(s *scope, nodes []*pg.Node) {
	for _, node := range nodes {
		rel := b.bindFromItem(s.withEntries(s.entries, clauseFrom), node)
		checkNameConflicts(s.entries, rel.entries)
		s.addRelation(rel)
	}
}

// bindFromItem binds a FROM item. The entries of s are those visible to LATERAL references.
func (b *binder) bindFromItem(s *scope, node *pg.Node) *relation {
	b.checkInterrupt()
	var rel *relation
	referenceCount := s.referenceCount
	switch n := node.Node.(type) {
	case *pg.Node_JoinExpr:
		rel = b.bindJoin(s, n.JoinExpr)
		b.sourceText.recorder.recordJoin(node, rel)
		return rel
	case *pg.Node_RangeVar:
		rel = b.bindRangeVar(s, n.RangeVar)
	case *pg.Node_RangeSubselect:
		rel = b.bindRangeSubselect(s, n.RangeSubselect)
	case *pg.Node_RangeFunction:
		rel = b.bindRangeFunction(s.withEntries(s.entries, clauseFunction), n.RangeFunction)
	case *pg.Node_RangeTableSample:
		rel = b.bindTableSample(s, n.RangeTableSample)
	default:
		throwError(pgerr.NewUnsupported("XMLTABLE").WithPosition(parser.FindStartLocation(node)))
	}
	rel.isLateral = s.referenceCount != referenceCount
	b.sourceText.recorder.recordFromItem(node, rel)
	s.allEntries = append(s.allEntries, rel.entries...)
	return rel
}

// checkNameConflicts rejects entries of left and right with the same name, unless they are distinct tables without
// aliases.
func checkNameConflicts(left, right []*rangeTableEntry) {
	for _, r := range right {
		for _, l := range left {
			distinct := l.table != nil && r.table != nil && !l.hasAlias && !r.hasAlias && l.table.OID != r.table.OID
			if l.name == r.name && l.name != "" && !distinct {
				throwError(pgerr.New(pgerr.DuplicateAlias, `table name "%s" specified more than once`, l.name))
			}
		}
	}
}

func (b *binder) bindRangeSubselect(s *scope, n *pg.RangeSubselect) *relation {
	if !n.Lateral {
		s = s.withEntries(nil, clauseFrom)
	}
	q := b.bindSelect(n.Subquery.GetSelectStmt(), s)
	if n.Lateral {
		q = b.keepCorrelation(q)
	}
	rel := b.newQueryRelation(q, "")
	applyAlias(rel.entries[0], n.Alias)
	return rel
}

// newQueryRelation wraps the result of q in a FROM item called name.
func (b *binder) newQueryRelation(q *query, name string) *relation {
	rte := &rangeTableEntry{name: name}
	for _, col := range q.cols {
		rte.addColumn(col.name, b.columns.NewRef(col.id)).origin = col.origin
	}
	return newRelation(q.node, rte)
}

func applyAlias(rte *rangeTableEntry, alias *pg.Alias) {
	if alias == nil {
		return
	}
	targets := rte.listAliasTargets()
	if len(alias.Colnames) > len(targets) {
		throwError(pgerr.New(pgerr.InvalidColumnReference,
			`table "%s" has %d columns available but %d columns specified`,
			alias.Aliasname, len(rte.columns), len(alias.Colnames)))
	}
	rte.name, rte.hasAlias = alias.Aliasname, true
	if rte.scan != nil {
		rte.scan.Alias = rte.name
	} else if rte.systemScan != nil {
		rte.systemScan.Alias = rte.name
	}
	for i, name := range parser.ExtractStrings(alias.Colnames) {
		if targets[i] != nil {
			targets[i].name = name
			rte.aliasCount++
		}
	}
}

func (b *binder) bindRangeVar(s *scope, n *pg.RangeVar) *relation {
	var rel *relation
	if c := s.findCTE(n); c != nil {
		rel = c.bindReference(int(n.Location))
	} else {
		table := b.lookupRelation(n)
		rel = b.openRelation(table, n.Relname, b.sourceText.getColumnNames(int(n.Location), table), int(n.Location))
	}
	if rte := rel.entries[0]; rte.scan != nil && (b.setOperationDepth > 0 || b.viewBinder != nil) {
		rel.node = b.attachCheckConstraints(rte)
	}
	if fromPath := b.sourceText.ext.Paths[n]; fromPath != nil {
		rel = b.bindFromPath(s, rel, fromPath)
	}
	applyAlias(rel.entries[0], n.Alias)
	for _, constant := range b.sourceText.ext.Constants[n] {
		b.applyConstant(s, rel.entries[0], constant)
	}
	return rel
}

// attachCheckConstraints annotates the scan of rte with the table's valid check constraints, which the planner uses to
// prune union branches.
func (b *binder) attachCheckConstraints(rte *rangeTableEntry) plan.Node {
	var conds []plan.Expr
	for _, check := range rte.table.Checks {
		if !check.NotValid && b.definitionRecorder == nil {
			read := func(attr catalog.Attr) plan.Expr { return b.columns.NewRef(b.getAttrCol(rte, attr)) }
			b.security.runUnchecked(func() {
				conds = append(conds, b.bindStoredExpr(&check.Expr, rte.table, CheckExpr, types.Bool, read))
			})
		}
	}
	if len(conds) > 0 {
		rte.leaf = &plan.CheckedScan{Input: rte.scan, Conds: conds}
	}
	return rte.leaf
}

// lookupRelation resolves n to a relation of any kind.
func (b *binder) lookupRelation(n *pg.RangeVar) *catalog.Table {
	pos := int(n.Location)
	table := b.findResolvedRelation(pos)
	if table == nil {
		if n.Catalogname != "" && n.Catalogname != b.env.getDatabaseName() {
			throwError(pgerr.NewUnsupported(`a reference to the other database "%s"`, n.Catalogname).WithPosition(pos))
		}
		var err error
		table, err = b.env.Resolver.ResolveTable(n.Schemaname, n.Relname)
		throwIfError(err, pos)
	}
	b.definitionRecorder.recordRelation(b.sourceText, pos, table)
	return table
}

func (b *binder) findResolvedRelation(pos int) *catalog.Table {
	if resolved, ok := b.sourceText.findResolvedName(catalog.ResolvedRelation, pos); ok {
		return b.env.Resolver.Catalog.FindTable(resolved.Object)
	}
	return nil
}

// getColumnNames returns the column names of table, indexed by attribute. For stored text, they are the names recorded
// at pos.
func (src *sourceText) getColumnNames(pos int, table *catalog.Table) []string {
	if resolved, ok := src.findResolvedName(catalog.ResolvedRelation, pos); ok && resolved.Object == table.OID &&
		resolved.Columns != nil {
		return resolved.Columns
	}
	return listColumnNames(table)
}

func listColumnNames(table *catalog.Table) []string {
	names := make([]string, len(table.Columns))
	for attr := range table.Columns {
		if !table.Columns[attr].Dropped {
			names[attr] = table.Columns[attr].Name
		}
	}
	return names
}

// openRelation adds a reference to table under the alias name, with the column names names.
func (b *binder) openRelation(table *catalog.Table, name string, names []string, pos int) *relation {
	var rel *relation
	switch {
	case table.Kind == catalog.KindView && b.sourceText.recorder != nil: // the deparser needs only its columns and associations
		rte := newTableEntry(table, name, names)
		rte.systemScan = &plan.SystemScan{Table: table, Alias: name}
		rel = newRelation(rte.systemScan, rte)
		b.attachTableAssociations(rte)
	case table.Kind == catalog.KindView:
		rel = b.referenceView(table, name, names, pos)
	case table.Kind == catalog.KindMaterializedView && table.View.Unpopulated && b.definitionRecorder == nil:
		throwError(pgerr.New(pgerr.ObjectNotInPrerequisiteState,
			`materialized view "%s" has not been populated`, table.Name).
			WithHint("Use the REFRESH MATERIALIZED VIEW command."))
	case table.Kind == catalog.KindComposite:
		throwErrorAt(pos, pgerr.WrongObjectType, `"%s" is a composite type`, table.Name)
	case table.IsStored():
		rte := newTableEntry(table, name, names)
		rte.scan = &plan.Scan{Table: table, Alias: name, Indexes: b.getIndexDefinitions(table)}
		rel = newRelation(rte.scan, rte)
		b.attachTableAssociations(rte)
	default:
		rte := newTableEntry(table, name, names)
		rte.systemScan = &plan.SystemScan{Table: table, Alias: name}
		rel = newRelation(rte.systemScan, rte)
	}
	b.security.addRelation(rel.entries[0])
	return rel
}

func newTableEntry(table *catalog.Table, name string, names []string) *rangeTableEntry {
	rte := &rangeTableEntry{name: name, table: table, columns: make([]*column, 0, len(names))}
	columns := make([]column, len(names))
	for attr, name := range names {
		if name != "" && !table.Columns[attr].Dropped {
			columns[attr] = column{name: name, rte: rte, attr: attr, origin: columnOrigin{table.OID, int16(attr + 1)}}
			rte.columns = append(rte.columns, &columns[attr])
		}
	}
	rte.locateDroppedColumns(names)
	return rte
}

// applyConstant applies an entry of WITH CONSTANTS: it replaces a column of rte with the constant, or appends a column.
func (b *binder) applyConstant(s *scope, rte *rangeTableEntry, constant parser.Constant) {
	value := b.bindExpr(s.withEntries(nil, clauseConstants), constant.Value)
	i := slices.IndexFunc(rte.columns, func(c *column) bool { return c.name == constant.Column })
	switch {
	case i < 0:
		i = len(rte.columns)
		value = b.resolveUnknown(value)
		rte.addColumn(constant.Column, nil)
	case rte.columns[i].attr != noAttr:
		value = b.castExpr(value, rte.table.Columns[rte.columns[i].attr].Type, constant.Pos)
	case rte.table != nil:
		throwErrorAt(constant.Pos, pgerr.DuplicateColumn, `column "%s" specified more than once`, constant.Column)
	default:
		value = b.castExpr(value, rte.columns[i].expr.Type(), constant.Pos)
	}
	rte.columns[i].expr = b.addComputedColumn(rte, constant.Column, value)
	rte.columns[i].origin = columnOrigin{}
}

// bindTableSample binds TABLESAMPLE as a filter that keeps each row, or each block of rows, with the given probability.
func (b *binder) bindTableSample(s *scope, n *pg.RangeTableSample) *relation {
	pos := int(n.Location)
	rel := b.bindRangeVar(s, n.Relation.GetRangeVar())
	method := parser.ExtractStrings(n.Method)[len(n.Method)-1]
	switch {
	case rel.entries[0].scan == nil:
		throwErrorAt(pos, pgerr.FeatureNotSupported,
			"TABLESAMPLE clause can only be applied to tables and materialized views")
	case intrinsics.Samplers[method] == nil:
		throwErrorAt(pos, pgerr.UndefinedObject, "tablesample method %s does not exist", method)
	case len(n.Args) != 1:
		throwErrorAt(pos, pgerr.InvalidTablesampleArgument, "tablesample method %s requires 1 argument, not %d",
			method, len(n.Args))
	}
	bindArgument := func(node *pg.Node, code pgerr.Code, construct string) plan.Expr {
		value := b.coerceArgument(b.bindExpr(s.withEntries(s.entries, clauseFunction), node), types.Float8,
			construct, node)
		return &plan.Coalesce{
			Args: []plan.Expr{value,
				buildRaise(code, newTextConst(construct+" parameter cannot be null"), types.Float8)}, T: types.Float8,
		}
	}
	percent := bindArgument(n.Args[0], pgerr.InvalidTablesampleArgument, "TABLESAMPLE")
	seed := newScalarSubquery(plan.NewSingleRow(),
		&plan.Call{Fn: function.MustLookup[*function.Scalar]("random"), T: types.Float8})
	if n.Repeatable != nil {
		seed = bindArgument(n.Repeatable, pgerr.InvalidTablesampleRepeat, "REPEATABLE")
	}
	args := []plan.Expr{b.columns.NewRef(b.getRowIDCol(rel.entries[0])), percent, seed}
	rel.node = buildFilter(rel.node, &plan.Call{Fn: intrinsics.Samplers[method], Args: args, T: types.Bool})
	return rel
}

// buildFilter returns input filtered by cond, which may be nil.
func buildFilter(input plan.Node, cond plan.Expr) plan.Node {
	if conds := plan.SplitConjuncts(cond); len(conds) > 0 {
		return &plan.Filter{Input: input, Conds: conds}
	}
	return input
}

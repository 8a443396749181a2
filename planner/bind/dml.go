package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

var (
	clauseSet       = clause{name: "UPDATE"}
	clauseReturning = clause{name: "RETURNING"}
)

// dmlBinder binds one INSERT, UPDATE, DELETE or MERGE statement.
type dmlBinder struct {
	binder *binder
	*resultRelation
	node  *plan.Modify
	outer *scope
	// returning is set if the Modify node outputs rows. returningTargets is the RETURNING list.
	returning        *resultScan
	returningTargets []*target
}

// bindDML binds a data-modifying statement. outer already includes its WITH clause.
func (b *binder) bindDML(node *pg.Node, outer *scope) *query {
	if b.sourceText.topNode == nil {
		throwError(pgerr.NewUnsupported("changing a table from within a view"))
	}
	w := &dmlBinder{binder: b, node: &plan.Modify{Counted: node == b.sourceText.topNode}, outer: outer}
	var input plan.Node
	switch n := node.Node.(type) {
	case *pg.Node_InsertStmt:
		input = w.bindInsert(n.InsertStmt)
	case *pg.Node_UpdateStmt:
		input = w.bindUpdate(n.UpdateStmt)
	case *pg.Node_DeleteStmt:
		input = w.bindDelete(n.DeleteStmt)
	case *pg.Node_MergeStmt:
		input = w.bindMerge(n.MergeStmt)
	}
	return w.buildQuery(input)
}

func (w *dmlBinder) openResultRelation(command plan.Command, relation *pg.RangeVar) {
	w.resultRelation = w.binder.resolveResultRelation(relation, command)
	w.node.Command = command
	w.node.Constraints = w.binder.getConstraints(w.table)
}

func (w *dmlBinder) bindUpdate(n *pg.UpdateStmt) plan.Node {
	w.openResultRelation(plan.Update, n.Relation)
	s, where := w.bindAffectedRows(n.FromClause, n.WhereClause, n.ReturningList)
	row := w.bindSetClause(s, n.TargetList)
	p := w.binder.newProjection(buildFilter(s.getFromNode(), where))
	p.defs = row.sharedDefs
	w.node.Values = projectStoredValues(p, row.values)
	return p.buildNode()
}

func (w *dmlBinder) bindDelete(n *pg.DeleteStmt) plan.Node {
	w.openResultRelation(plan.Delete, n.Relation)
	w.requireWritePrivilege(catalog.Delete, nil)
	s, where := w.bindAffectedRows(n.UsingClause, n.WhereClause, n.ReturningList)
	return buildFilter(s.getFromNode(), where)
}

// bindAffectedRows binds the clauses common to UPDATE and DELETE. It returns their scope and the WHERE condition.
func (w *dmlBinder) bindAffectedRows(from []*pg.Node, where *pg.Node, returning []*pg.Node) (*scope, plan.Expr) {
	b := w.binder
	s := newScope(w.outer)
	rows := w.scanRows(applyViewFilter)
	w.node.RowID = b.getRowIDCol(rows.base)
	s.allEntries = append(s.allEntries, rows.rte)
	s.addRelation(rows.relation)
	for _, node := range from {
		rel := b.bindFromItem(s.withEntries(s.entries, clauseFrom), node)
		if rel.hasLateralReference(rows.relation) {
			throwErrorAt(parser.FindStartLocation(node), pgerr.InvalidColumnReference,
				`invalid reference to FROM-clause entry for table "%s"`, rows.rte.name)
		}
		checkNameConflicts(s.entries, rel.entries)
		s.addRelation(rel)
	}
	cond := b.bindCondition(s, where, clauseWhere)
	w.bindReturning(returning, s.entries[1:])
	return s, cond
}

// projectStoredValues adds a column to p for each non-nil entry of values, which is indexed by attribute. Volatile
// values are evaluated last, so that a row with an out-of-range value does not advance a sequence.
func projectStoredValues(p *projection, values []plan.Expr) []plan.ScanCol {
	cols := make([]plan.ScanCol, 0, len(values))
	for _, volatile := range []bool{false, true} {
		for attr, value := range values {
			if value == nil || plan.GetVolatility(value).IsVolatile() != volatile {
				continue
			}
			id, ok := p.matchInputCol(value)
			if !ok {
				id = p.defineColumn("", value)
			}
			cols = append(cols, plan.ScanCol{Col: id, Attr: attr})
		}
	}
	return cols
}

// bindReturning binds the expressions over the modified rows: the views' check options, then the RETURNING list, which
// may also reference the entries in others.
func (w *dmlBinder) bindReturning(list []*pg.Node, others []*rangeTableEntry) {
	hasCheckOption := w.node.Command != plan.Delete && slices.ContainsFunc(w.views, func(v viewLayer) bool {
		return v.hasCheckOption
	})
	if len(list) == 0 && !hasCheckOption {
		return
	}
	mode := ignoreViewFilter
	if hasCheckOption {
		mode = enforceCheckOption
	}
	w.returning = w.scanRows(mode)
	s := newScope(w.outer).enterClause(clauseReturning)
	s.addRelation(w.returning.relation)
	s.entries = append(s.entries, others...)
	s.allEntries = s.entries
	if w.node.Command == plan.Insert || w.node.Command == plan.Upsert {
		w.returning.base.ensureDerivedColumn("xmax", func() plan.Expr { return w.buildXmax() })
	}
	if w.returningTargets = w.binder.bindTargets(s, list); len(list) > 0 && len(w.returningTargets) == 0 {
		throwError(pgerr.New(pgerr.SyntaxError, "RETURNING must have at least one column"))
	}
}

// buildXmax returns the xmax column for the RETURNING list of an INSERT. Applications compare it with zero to detect
// whether an upsert inserted the row.
func (w *dmlBinder) buildXmax() plan.Expr {
	if w.node.Command == plan.Insert {
		return newIntConst(0, types.Int8)
	}
	return buildConditional(buildIsNull(w.binder.columns.NewRef(w.node.RowID), true), newIntConst(0, types.Int8),
		newIntConst(1, types.Int8))
}

func (w *dmlBinder) buildQuery(input plan.Node) *query {
	w.node.Input = input
	if w.returning == nil {
		return &query{node: w.node}
	}
	w.node.Returning = true
	w.node.Returned = w.returning.base.scan.Cols
	read := plan.CollectCols(mapSlice(w.returningTargets, func(t *target) plan.Expr { return t.expr })...)
	w.node.PassThrough = read.Intersect(plan.DeriveOutputs(input)).ToSlice()
	q := w.binder.projectTargets(w.returning.replaceScan(w.node), w.returningTargets)
	w.binder.resolveUnknownOutputs(q)
	return q
}

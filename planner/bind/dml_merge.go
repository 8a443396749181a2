package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

var (
	clauseMergeWhen = clause{name: "MERGE WHEN conditions"}
	rowIDType       = types.Int8
)

// mergeAction is a conditional action of MERGE or ON CONFLICT. For each row, the first whose condition is true is
// executed.
type mergeAction struct {
	command plan.Command
	// cond is nil for an unconditional action.
	cond plan.Expr
	// row is set for an insert or an update.
	row *newRow
}

func (w *dmlBinder) bindMerge(n *pg.MergeStmt) plan.Node {
	b := w.binder
	if !w.node.Counted {
		throwError(pgerr.NewUnsupported("MERGE in a WITH query"))
	} else if n.WithClause.GetRecursive() {
		throwError(pgerr.New(pgerr.SyntaxError, "WITH RECURSIVE is not supported for MERGE statement"))
	}
	w.openResultRelation(plan.Merge, n.Relation)
	s := newScope(w.outer)
	rows := w.scanRows(ignoreViewFilter)
	w.node.RowID = b.getRowIDCol(rows.base)
	s.allEntries = slices.Clone(rows.entries)
	source := b.bindFromItem(s.enterClause(clauseFrom), n.SourceRelation)
	checkNameConflicts(rows.entries, source.entries)
	allEntries := slices.Concat(rows.entries, source.entries)
	join := &plan.Join{
		On: plan.SplitConjuncts(b.coerceArgument(b.bindExpr(s.withEntries(allEntries, clauseOn), n.JoinCondition),
			types.Bool, "JOIN/ON", n.JoinCondition)),
	}
	clauses := mapSlice(n.MergeWhenClauses, (*pg.Node).GetMergeWhenClause)
	if slices.ContainsFunc(clauses, func(c *pg.MergeWhenClause) bool {
		return c.CommandType == pg.CmdType_CMD_INSERT
	}) {
		join.Kind = plan.Left
	}
	join.Left, join.Right = source.node, rows.node
	s.addRelation(mergeRelations(source, rows.relation, join))

	actions := make([]mergeAction, len(clauses))
	for i, c := range clauses {
		if slices.ContainsFunc(clauses[:i],
			func(before *pg.MergeWhenClause) bool { return before.Matched == c.Matched && before.Condition == nil }) {
			throwError(pgerr.New(pgerr.SyntaxError,
				"unreachable WHEN clause specified after unconditional WHEN clause"))
		}
		if c.Matched {
			actions[i] = w.bindMergeAction(s.withEntries(allEntries, clauseMergeWhen), c)
		} else {
			actions[i] = w.bindMergeAction(s.withEntries(source.entries, clauseMergeWhen), c)
		}
	}
	defs := w.buildActionChoice(actions, rows.base)
	return &plan.Map{Input: s.getFromNode(), Defs: defs}
}

func (w *dmlBinder) bindMergeAction(s *scope, n *pg.MergeWhenClause) mergeAction {
	b := w.binder
	var applies plan.Expr = &plan.IsNull{Arg: b.columns.NewRef(w.node.RowID)}
	if n.Matched {
		applies = &plan.Not{Arg: applies}
	}
	a := mergeAction{
		cond: plan.CombineConjuncts(append([]plan.Expr{applies},
			plan.SplitConjuncts(b.bindCondition(s, n.Condition, clauseMergeWhen))...)),
	}
	switch n.CommandType {
	case pg.CmdType_CMD_INSERT:
		into := &insertBinder{resultRelation: w.resultRelation, columnList: n.TargetList, override: n.Override}
		a.command = plan.Insert
		a.row = into.completeRow(s.enterClause(clauseValues), into.bindRow(s, n.Values))
	case pg.CmdType_CMD_UPDATE:
		a.command = plan.Update
		a.row = w.bindSetClause(s, n.TargetList)
	case pg.CmdType_CMD_DELETE:
		a.command = plan.Delete
		w.requireWritePrivilege(catalog.Delete, nil)
	default:
		b.security.requirePrivilege(w.table, catalog.Select)
	}
	return a
}

// buildActionChoice sets the Modify node's Choice and Values from actions, and returns their definitions. A column that
// the selected action does not assign keeps its value in old, which is the row to update, or all NULL for an insert.
func (w *dmlBinder) buildActionChoice(actions []mergeAction, old *rangeTableEntry) (defs []plan.Def) {
	b := w.binder
	define := func(name string, whens []plan.When, otherwise plan.Expr) plan.ColID {
		t := otherwise.Type()
		defs = append(defs, plan.Def{
			Col: b.columns.Add(name, t), Expr: &plan.Case{Whens: whens, Else: otherwise, T: t},
		})
		return defs[len(defs)-1].Col
	}
	numbers, commands := make([]plan.When, len(actions)), make([]plan.When, len(actions))
	for i, a := range actions {
		numbers[i] = plan.When{
			Cond: plan.CombineConjuncts(plan.SplitConjuncts(a.cond)), Then: newIntConst(int64(i), types.Int4),
		}
	}
	number := b.columns.NewRef(define("arm", numbers, newIntConst(-1, types.Int4)))
	values := make([][]plan.When, len(w.table.Columns))
	for i, a := range actions {
		isSelected := &plan.Compare{Op: function.Eq, Left: number, Right: numbers[i].Then}
		commands[i] = plan.When{Cond: isSelected, Then: newIntConst(int64(a.command), types.Int4)}
		if a.row == nil {
			continue
		}
		for _, def := range a.row.sharedDefs {
			defs = append(defs, plan.Def{Col: def.Col, Expr: buildValueOrNull(isSelected, def.Expr)})
		}
		for attr, value := range a.row.values {
			if value != nil {
				values[attr] = append(values[attr], plan.When{Cond: isSelected, Then: value})
			}
		}
	}
	w.node.CommandCol = define("command", commands, newIntConst(int64(plan.DoNothing), types.Int4))
	w.node.Values = nil
	for attr, whens := range values {
		if whens != nil {
			col := define(w.table.Columns[attr].Name, whens, b.columns.NewRef(b.getAttrCol(old, attr)))
			w.node.Values = append(w.node.Values, plan.ScanCol{Col: col, Attr: attr})
		}
	}
	return defs
}

// buildValueOrNull returns CASE WHEN cond THEN e END.
func buildValueOrNull(cond, e plan.Expr) plan.Expr {
	return &plan.Case{Whens: []plan.When{{Cond: cond, Then: e}}, Else: plan.NewNull(e.Type()), T: e.Type()}
}

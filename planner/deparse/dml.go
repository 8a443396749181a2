package deparse

import (
	"cmp"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/types"
)

// writeModification writes an INSERT, UPDATE, DELETE or MERGE of a function body.
func (p *printer) writeModification(node *pg.Node, labels outputLabels) {
	defer p.enterScope()()
	var returning []*pg.Node
	switch n := node.Node.(type) {
	case *pg.Node_InsertStmt:
		p.writeInsert(n.InsertStmt)
		returning = n.InsertStmt.ReturningList
	case *pg.Node_UpdateStmt:
		update := n.UpdateStmt
		table := p.writeResultRelation("UPDATE ", " ", update.Relation, update.WithClause, update.FromClause)
		p.write(" SET ")
		p.writeAssignments(table, update.TargetList)
		p.writeFromClause(" FROM ", update.FromClause)
		p.writeCondition(" WHERE ", 1, update.WhereClause)
		returning = update.ReturningList
	case *pg.Node_DeleteStmt:
		deletion := n.DeleteStmt
		p.writeResultRelation("DELETE FROM ", " ", deletion.Relation, deletion.WithClause, deletion.UsingClause)
		p.writeFromClause(" USING ", deletion.UsingClause)
		p.writeCondition(" WHERE ", 1, deletion.WhereClause)
		returning = deletion.ReturningList
	case *pg.Node_MergeStmt:
		p.writeMerge(n.MergeStmt)
	}
	if len(returning) > 0 {
		p.writeClauseKeyword(" RETURNING", 1)
		p.scope.outputs = p.convertOutputs(returning, labels)
		p.writeOutputs(labels)
	}
}

// writeResultRelation names the range-table entries of a statement, and writes it up to the alias of its result
// relation.
func (p *printer) writeResultRelation(
	keywords, aliasPrefix string, n *pg.RangeVar, with *pg.WithClause, from []*pg.Node,
) *catalog.Table {
	table := requireValue(p.resolution.ResolveRelation(n))
	alias := cmp.Or(n.Alias.GetAliasname(), n.Relname)
	p.scope.aliases[alias] = true
	p.assignNames(from)
	p.writeWith(with)
	p.indentClauses()
	p.write(keywords, selectValue(n.Inh, "", "ONLY "), p.formatRelation(table))
	p.writeIf(n.Alias != nil || alias != table.Name, aliasPrefix, p.quoteName(alias))
	return table
}

// assignmentTarget is a column, or a part of one, to which a statement assigns a value of type t.
type assignmentTarget struct {
	parts []part
	t     types.T
}

func (p *printer) convertAssignmentTarget(table *catalog.Table, n *pg.ResTarget) assignmentTarget {
	attr, _ := table.FindAttr(p.resolution.GetColumnName(table, n.Name))
	return p.convertColumnTarget(&table.Columns[attr], n.Indirection)
}

// convertColumnTarget converts the target that the field selections and subscripts in indirection select in column.
func (p *printer) convertColumnTarget(column *catalog.Column, indirection []*pg.Node) assignmentTarget {
	target := assignmentTarget{buildParts(p.quoteName(column.Name)), column.Type}
	for rest := indirection; len(rest) > 0; {
		steps := getLeadingSteps(rest)
		if field := steps[0].GetString_(); field != nil {
			name := p.resolution.GetFieldName(target.t, field.Sval)
			steps = []*pg.Node{pg.MakeStrNode(name)}
			target.parts = buildParts(target.parts, "."+p.quoteName(name))
		} else {
			target.parts = buildParts(target.parts, p.convertSubscripts(steps, target.t))
		}
		target.t = requireValue(bind.DeriveIndirectionType(target.t, steps))
		rest = rest[len(steps):]
	}
	return target
}

func (p *printer) writeAssignmentTargets(targets []assignmentTarget) {
	p.writeEnclosed(true, func() {
		writeList(p, targets, func(target assignmentTarget) { p.writeParts(target.parts, nil) })
	})
}

// coerceAssigned converts value, which may be DEFAULT, for target.
func (p *printer) coerceAssigned(value *expr, target assignmentTarget) *expr {
	return p.coerceWithModifier(value, target.t, implicitCast).stripImplicitCasts()
}

func (p *printer) writeAssignments(table *catalog.Table, nodes []*pg.Node) {
	writeAssignment := func(target assignmentTarget, value *expr) {
		p.writeParts(buildParts(target.parts, " = ", p.coerceAssigned(value, target)), nil)
	}
	targets := mapSlice(nodes, func(node *pg.Node) assignmentTarget {
		return p.convertAssignmentTarget(table, node.GetResTarget())
	})
	for i := 0; i < len(nodes); {
		p.writeIf(i > 0, ", ")
		value := nodes[i].GetResTarget().Val
		multiple := value.GetMultiAssignRef()
		group := targets[i : i+max(int(multiple.GetNcolumns()), 1)]
		if multiple == nil {
			writeAssignment(group[0], p.convertExpr(value))
		} else if link := multiple.Source.GetSubLink(); link != nil {
			p.writeAssignmentTargets(group)
			p.writeParts(buildParts(" = (", p.newSubqueryPart(link), ")"), nil)
		} else {
			for j, field := range p.convertList(multiple.Source.GetRowExpr().Args) {
				p.writeIf(j > 0, ", ")
				writeAssignment(group[j], field)
			}
		}
		i += len(group)
	}
}

// convertInsertTargets converts the column list nodes or, if that is empty, lists the first valueCount columns of
// table.
func (p *printer) convertInsertTargets(table *catalog.Table, nodes []*pg.Node, valueCount int) []assignmentTarget {
	if len(nodes) > 0 {
		return mapSlice(nodes, func(node *pg.Node) assignmentTarget {
			return p.convertAssignmentTarget(table, node.GetResTarget())
		})
	}
	return mapSlice(table.ListAttrs()[:valueCount], func(attr catalog.Attr) assignmentTarget {
		return p.convertColumnTarget(&table.Columns[attr], nil)
	})
}

var overridingClauses = map[pg.OverridingKind]string{
	pg.OverridingKind_OVERRIDING_SYSTEM_VALUE: " OVERRIDING SYSTEM VALUE",
	pg.OverridingKind_OVERRIDING_USER_VALUE:   " OVERRIDING USER VALUE",
}

func (p *printer) writeInsert(n *pg.InsertStmt) {
	table := p.writeResultRelation("INSERT INTO ", " AS ", n.Relation, n.WithClause, nil)
	source := n.SelectStmt.GetSelectStmt()
	isValues := len(source.GetValuesLists()) > 0 && !hasQueryClauses(source)
	valueCount := len(p.resolution.ResultColumns[source])
	if isValues {
		valueCount = len(p.convertList(source.ValuesLists[0].GetList().Items))
	}
	targets := p.convertInsertTargets(table, n.Cols, valueCount)
	coerceColumn := func(i int, value *expr) *expr { return p.coerceAssigned(value, targets[i]) }
	if len(targets) > 0 {
		p.write(" ")
		p.writeAssignmentTargets(targets)
	}
	p.write(overridingClauses[n.Override], " ")
	switch {
	case source == nil:
		p.write("DEFAULT VALUES")
	case !isValues:
		p.writeSelect(source, outputLabels{})
	case len(source.ValuesLists) > 1:
		p.writeValues(source.ValuesLists, coerceColumn)
	default:
		p.writeClauseKeyword("VALUES ", 2)
		p.writeRow(source.ValuesLists[0].GetList().Items, ", ", coerceColumn)
	}
	if n.OnConflictClause != nil {
		p.writeOnConflict(table, n.OnConflictClause)
	}
}

func (p *printer) writeOnConflict(table *catalog.Table, n *pg.OnConflictClause) {
	p.write(" ON CONFLICT")
	if n.Infer.GetConname() != "" {
		p.write(" ON CONSTRAINT ", p.quoteName(p.resolution.GetConstraintName(n.Infer)))
	} else if n.Infer != nil {
		p.scope.qualifiesColumns = false
		p.writeEnclosed(true, func() {
			writeList(p, n.Infer.IndexElems, func(key *pg.Node) { p.writeConflictKey(table, key) })
		})
		p.writeCondition(" WHERE ", 1, n.Infer.WhereClause)
		p.scope.qualifiesColumns = true
	}
	if n.Action == pg.OnConflictAction_ONCONFLICT_NOTHING {
		p.write(" DO NOTHING")
		return
	}
	p.scope.aliases["excluded"] = true
	p.write(" DO UPDATE SET ")
	p.writeAssignments(table, n.TargetList)
	p.writeCondition(" WHERE ", 1, n.WhereClause)
}

func (p *printer) writeConflictKey(table *catalog.Table, node *pg.Node) {
	key := node.GetIndexElem()
	if key.Expr == nil {
		p.write(p.quoteName(p.resolution.GetColumnName(table, key.Name)))
	} else {
		e := p.convertExpr(key.Expr)
		p.writeEnclosed(e.kind != kindColumn && e.kind != kindCall, func() { p.writeExpr(e, hideImplicitCast) })
	}
	if len(key.Collation) > 0 {
		p.write(" COLLATE ", p.quoteName(getLastName(key.Collation)))
	}
	if len(key.Opclass) > 0 {
		p.write(" ", p.quoteName(getLastName(key.Opclass)))
	}
}

func (p *printer) writeMerge(n *pg.MergeStmt) {
	from := []*pg.Node{n.SourceRelation}
	table := p.writeResultRelation("MERGE INTO ", " ", n.Relation, n.WithClause, from)
	p.writeFromClause(" USING ", from)
	p.writeCondition(" ON ", 2, n.JoinCondition)
	for _, node := range n.MergeWhenClauses {
		when := node.GetMergeWhenClause()
		p.writeClauseKeyword(selectValue(when.Matched, " WHEN MATCHED", " WHEN NOT MATCHED"), 2)
		p.writeCondition(" AND ", 3, when.Condition)
		p.writeClauseKeyword(" THEN ", 3)
		switch when.CommandType {
		case pg.CmdType_CMD_INSERT:
			p.writeMergeInsert(table, when)
		case pg.CmdType_CMD_UPDATE:
			p.write("UPDATE SET ")
			p.writeAssignments(table, when.TargetList)
		default:
			p.write(selectValue(when.CommandType == pg.CmdType_CMD_DELETE, "DELETE", "DO NOTHING"))
		}
	}
}

func (p *printer) writeMergeInsert(table *catalog.Table, when *pg.MergeWhenClause) {
	if len(when.Values) == 0 {
		p.write("INSERT DEFAULT VALUES")
		return
	}
	targets := p.convertInsertTargets(table, when.TargetList, len(p.convertList(when.Values)))
	p.write("INSERT ")
	p.writeAssignmentTargets(targets)
	p.write(overridingClauses[when.Override])
	p.writeClauseKeyword(" VALUES ", 4)
	p.writeRow(when.Values, ", ", func(i int, value *expr) *expr { return p.coerceAssigned(value, targets[i]) })
}

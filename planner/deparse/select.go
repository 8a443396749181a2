package deparse

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/types"
)

// defaultLabel is the name of an output whose expression implies none.
const defaultLabel = "?column?"

// outputLabels is what the context of a query requires of its output names.
type outputLabels struct {
	// names, if set, replaces the query's own output names.
	names []string
	// areVisible reports whether the context depends on the names, so that even defaultLabel is printed.
	areVisible bool
	// areUntypedText labels as text the literals that the binder has left untyped.
	areUntypedText bool
}

// output is an entry of the select list that is being printed.
type output struct {
	label string
	value *expr
}

// writeStatement writes a query or a data-modifying statement in a scope of its own.
func (p *printer) writeStatement(node *pg.Node, labels outputLabels) {
	if n := node.GetSelectStmt(); n != nil {
		p.writeSelect(n, labels)
	} else {
		p.writeModification(node, labels)
	}
}

func (p *printer) writeSelect(n *pg.SelectStmt, labels outputLabels) {
	defer p.enterScope()()
	p.scope.windows = n.WindowClause
	convertKey := p.convertKey
	switch {
	case n.Larg != nil:
		p.writeWith(n.WithClause)
		p.writeSetOperation(n, labels)
		convertKey = p.convertPosition
	case len(n.ValuesLists) > 0:
		p.writeValuesQuery(n, labels)
	default:
		p.assignNames(n.FromClause)
		p.writeWith(n.WithClause)
		p.writePlainSelect(n, labels)
	}
	if len(n.SortClause) > 0 {
		p.writeClauseKeyword(" ORDER BY ", 1)
		p.writeParts(p.buildSortParts(p.removeDuplicateKeys(convertSortKeys(n.SortClause, convertKey))), nil)
	}
	p.writeLimit(n)
	p.writeLocking(n)
}

func (p *printer) writePlainSelect(n *pg.SelectStmt, labels outputLabels) {
	p.indentClauses()
	p.scope.outputs = p.convertOutputs(n.TargetList, labels)
	if p.function != nil && len(n.TargetList) == 1 && n.TargetList[0].GetResTarget().Location < 0 &&
		len(n.FromClause) == 0 {
		p.write("RETURN") // the parser represents it as a SELECT whose output has no location
		p.scope.outputs[0].label = ""
	} else {
		p.write("SELECT")
	}
	p.writeDistinct(n)
	p.writeOutputs(labels)
	p.writeFromClause(" FROM ", n.FromClause)
	p.writeCondition(" WHERE ", 1, n.WhereClause)
	p.writeGroupBy(n)
	p.writeCondition(" HAVING ", 0, n.HavingClause)
	p.writeWindowClause(n.WindowClause)
}

// writeCondition writes a clause with its keyword at offset, unless condition is nil.
func (p *printer) writeCondition(keyword string, offset int, condition *pg.Node) {
	if condition != nil {
		p.writeClauseKeyword(keyword, offset)
		p.writeExpr(p.convertCondition(condition), hideImplicitCast)
	}
}

func (p *printer) convertOutputs(nodes []*pg.Node, labels outputLabels) []output {
	if len(nodes) == 0 {
		return nil
	}
	resolved := p.resolution.Outputs[nodes[0]]
	outputs := make([]output, len(resolved))
	for i, o := range resolved {
		outputs[i] = output{o.Name, p.convertOutput(o)}
		if labels.names != nil {
			outputs[i].label = labels.names[i]
		}
		if labels.areUntypedText {
			outputs[i].value = p.resolveUnknown(outputs[i].value)
		}
	}
	return outputs
}

// writeOutputs writes the select list or RETURNING list of the current scope.
func (p *printer) writeOutputs(labels outputLabels) {
	isMultiline := false
	for i, o := range p.scope.outputs {
		p.write(selectValue(i == 0, " ", ", "))
		isMultiline = p.writeWrapped(i > 0, isMultiline, func() {
			p.writeExpr(p.labelWholeRow(o.value), showImplicitCast)
			impliedLabel := selectValue(labels.areVisible, "", defaultLabel)
			if o.value.kind == kindColumn {
				impliedLabel = p.getColumnName(o.value.column)
			}
			if o.label != "" && o.label != impliedLabel {
				p.write(" AS ", p.quoteName(o.label))
			}
		})
	}
}

// writeValuesQuery writes VALUES, within a SELECT if its columns are renamed or it is sorted by an expression.
func (p *printer) writeValuesQuery(n *pg.SelectStmt, labels outputLabels) {
	// Only this query level can reference the list, so its name need not be unique.
	entry, fields := &bind.RangeEntry{Name: bind.ValuesName}, p.resolution.ResultColumns[n]
	p.scope.reserveAlias(entry.Name)
	p.scope.qualifiesColumns = p.scope.parent != nil
	p.writeWith(n.WithClause)
	p.indentClauses()
	needsSelect := slices.ContainsFunc(n.SortClause, func(node *pg.Node) bool {
		_, isOutput := p.resolution.OutputIndexes[node.GetSortBy().Node]
		return !isOutput
	})
	for i, field := range fields {
		column := &bind.EntryColumn{Entry: entry, Name: field.Name, Attr: -1}
		o := output{column.Name, &expr{kind: kindColumn, t: field.Type, column: column}}
		if labels.names != nil && labels.names[i] != o.label {
			o.label = labels.names[i]
			needsSelect = true
		}
		p.scope.outputs = append(p.scope.outputs, o)
	}
	if needsSelect {
		p.write("SELECT")
		p.writeOutputs(labels)
		p.writeClauseKeyword(" FROM (", 2)
	}
	p.writeValues(n.ValuesLists, func(i int, e *expr) *expr { return p.coerce(e, fields[i].Type) })
	p.writeIf(needsSelect, ") ", p.quoteName(entry.Name))
}

// writeValues writes the rows of VALUES. coerceColumn converts the value of the column at an index.
func (p *printer) writeValues(rows []*pg.Node, coerceColumn func(int, *expr) *expr) {
	p.write("VALUES ")
	writeList(p, rows, func(row *pg.Node) { p.writeRow(row.GetList().Items, ",", coerceColumn) })
}

func (p *printer) writeRow(nodes []*pg.Node, separator string, coerceColumn func(int, *expr) *expr) {
	p.write("(")
	for i, value := range p.convertList(nodes) {
		p.writeIf(i > 0, separator)
		p.writeExpr(p.labelWholeRow(coerceColumn(i, value)), hideImplicitCast)
	}
	p.write(")")
}

func (p *printer) writeLimit(n *pg.SelectStmt) {
	writeCount := func(node *pg.Node) { p.writeExpr(p.coerce(p.convertExpr(node), types.Int8), hideImplicitCast) }
	if n.LimitOffset != nil {
		p.writeClauseKeyword(" OFFSET ", 0)
		writeCount(n.LimitOffset)
	}
	switch {
	case n.LimitCount == nil:
	case n.LimitOption == pg.LimitOption_LIMIT_OPTION_WITH_TIES:
		p.writeClauseKeyword(" FETCH FIRST (", 0)
		writeCount(n.LimitCount)
		p.write(") ROWS WITH TIES")
	case n.LimitCount.GetAConst().GetIsnull():
		p.writeClauseKeyword(" LIMIT ALL", 0)
	default:
		p.writeClauseKeyword(" LIMIT ", 0)
		writeCount(n.LimitCount)
	}
}

var (
	lockStrengths = map[pg.LockClauseStrength]string{
		pg.LockClauseStrength_LCS_FORKEYSHARE:    " FOR KEY SHARE",
		pg.LockClauseStrength_LCS_FORSHARE:       " FOR SHARE",
		pg.LockClauseStrength_LCS_FORNOKEYUPDATE: " FOR NO KEY UPDATE",
		pg.LockClauseStrength_LCS_FORUPDATE:      " FOR UPDATE",
	}
	lockWaitPolicies = map[pg.LockWaitPolicy]string{
		pg.LockWaitPolicy_LockWaitSkip:  " SKIP LOCKED",
		pg.LockWaitPolicy_LockWaitError: " NOWAIT",
	}
)

// writeLocking writes one locking clause for each locked FROM item, with the strongest options that apply to it.
func (p *printer) writeLocking(n *pg.SelectStmt) {
	var locked []*bind.RangeEntry
	locks := map[*bind.RangeEntry]*pg.LockingClause{}
	for _, node := range n.LockingClause {
		clause := node.GetLockingClause()
		for _, entry := range p.listLockedEntries(n.FromClause, clause) {
			if locks[entry] == nil {
				locked = append(locked, entry)
				locks[entry] = &pg.LockingClause{}
			}
			locks[entry].Strength = max(locks[entry].Strength, clause.Strength)
			locks[entry].WaitPolicy = max(locks[entry].WaitPolicy, clause.WaitPolicy)
		}
	}
	for _, entry := range locked {
		p.writeClauseKeyword(lockStrengths[locks[entry].Strength], 0)
		p.write(" OF ", p.quoteName(p.entries[entry].alias), lockWaitPolicies[locks[entry].WaitPolicy])
	}
}

func (p *printer) listLockedEntries(from []*pg.Node, clause *pg.LockingClause) (entries []*bind.RangeEntry) {
	var lockable []*bind.RangeEntry
	for _, node := range flattenJoins(from) {
		if entry := p.resolution.Entries[node]; entry.Table != nil || node.GetRangeSubselect() != nil {
			lockable = append(lockable, entry)
		}
	}
	if len(clause.LockedRels) == 0 {
		return lockable
	}
	for _, node := range clause.LockedRels {
		if index := slices.IndexFunc(lockable,
			func(e *bind.RangeEntry) bool { return e.Name == node.GetRangeVar().Relname }); index >= 0 {
			entries = append(entries, lockable[index])
		}
	}
	return entries
}

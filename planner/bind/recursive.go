package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// workingTable is the output of the previous iteration, which the recursive term of a CTE scans.
type workingTable struct {
	id   plan.SharedID
	base *query
	// cols and scan are set when the self-reference, at offset pos, is bound.
	cols []outputCol
	scan *query
	pos  int
}

// bindRecursiveUnion binds a UNION under WITH RECURSIVE, which need not reference itself.
func (c *cte) bindRecursiveUnion(n *pg.SelectStmt, s *scope) *query {
	b := c.binder
	w := &workingTable{id: b.columns.Add(c.node.Ctename, types.Void), base: b.bindUntypedSelect(n.Larg, s)}
	c.workingTable = w
	step := b.bindUntypedSelect(n.Rarg, s)
	c.workingTable = nil
	if w.scan == nil {
		c.rejectSearchAndCycle()
		return b.applyOrderAndLimit(n, s, b.buildSetOperation(n, w.base, step))
	}
	if len(n.SortClause)+len(n.LockingClause) > 0 || n.LimitCount != nil || n.LimitOffset != nil ||
		b.sourceText.ext.ByName[n] {
		throwError(pgerr.NewUnsupported("ORDER BY, LIMIT, OFFSET, row locking or BY NAME on a recursive query").
			WithPosition(int(c.node.Location)))
	}
	c.checkRecursion(w, n.Rarg, step.node)
	for i, t := range resolveSetOperationTypes(n, w.base, step) {
		if baseType := w.cols[i].t; !t.Is(baseType) || t.Mod != baseType.Mod {
			throwError(pgerr.New(pgerr.DatatypeMismatch,
				`recursive query "%s" column %d has type %s in non-recursive term but type %s overall`,
				c.node.Ctename, i+1, baseType, t).WithPosition(parser.FindStartLocation(n.Larg)).
				WithHint("Cast the output of the non-recursive term to the correct type."))
		}
		b.coerceOutput(step, i, w.cols[i].t)
	}
	if len(w.cols) > len(step.cols) && (n.Larg.Larg != nil || n.Rarg.Larg != nil || n.Rarg.WithClause != nil) {
		throwError(pgerr.NewUnsupported("SEARCH or CYCLE over terms that are not plain SELECTs").
			WithPosition(int(c.node.Location)))
	}
	c.computeSearchColumns(w, step)
	q := &query{cols: w.cols}
	q.node = &plan.Recursive{
		ID: w.id, Base: w.base.toBranch(), Step: step.toBranch(), Cols: q.listColIDs(), Distinct: !n.All,
	}
	return q
}

func (c *cte) bindSelfReference(pos int) *relation {
	b := c.binder
	w, name := c.workingTable, c.node.Ctename
	switch {
	case c.clause.current != c:
		throwError(pgerr.NewUnsupported("mutual recursion between WITH items").WithPosition(pos))
	case c.isDataModifying():
		throwErrorAt(pos, pgerr.InvalidRecursion, `recursive query "%s" must not contain data-modifying statements`,
			name)
	case c.node.Ctequery.GetSelectStmt().Op != pg.SetOperation_SETOP_UNION:
		throwErrorAt(pos, pgerr.InvalidRecursion,
			`recursive query "%s" does not have the form non-recursive-term UNION [ALL] recursive-term`, name)
	case w == nil:
		c.rejectSelfReference(pos, "within its non-recursive term")
	case w.scan != nil:
		c.rejectSelfReference(pos, "more than once")
	}
	b.selfReferenceCount++
	b.resolveUnknownOutputs(w.base)
	w.cols = b.cloneOutputs(w.base.cols)
	c.applyColumnAliases(w.cols)
	w.scan = b.newSharedScan(w.id, name, w.cols)
	w.pos = pos
	rel := b.newQueryRelation(w.scan, name)
	c.addSearchColumns(w, rel.entries[0])
	return rel
}

func (c *cte) rejectSelfReference(pos int, where string) {
	throwErrorAt(pos, pgerr.InvalidRecursion, `recursive reference to query "%s" must not appear %s`,
		c.node.Ctename, where)
}

// checkRecursion rejects a self-reference in a non-monotonic position, where a row of the working table could remove
// rows from the result.
func (c *cte) checkRecursion(w *workingTable, term *pg.SelectStmt, step plan.Node) {
	scansWorkingTable := func(n plan.Node) (found bool) {
		plan.Walk(n, func(n plan.Node) {
			scan, ok := n.(*plan.SharedScan)
			found = found || ok && scan.ID == w.id
		})
		return found
	}
	if !scansWorkingTable(step) {
		c.rejectSelfReference(w.pos, "within a subquery")
	}
	if term.All && term.Op != pg.SetOperation_SETOP_UNION {
		c.rejectSelfReference(w.pos, "within INTERSECT ALL or EXCEPT ALL")
	}
	plan.Walk(step, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.Join:
			if n.Kind.PadsRight() && scansWorkingTable(n.Right) || n.Kind.PadsLeft() && scansWorkingTable(n.Left) {
				c.rejectSelfReference(w.pos, "within an outer join")
			} else if n.Kind == plan.Anti && scansWorkingTable(n.Right) {
				c.rejectSelfReference(w.pos, "within EXCEPT")
			}
		case *plan.Aggregate:
			if len(n.Calls) > 0 && scansWorkingTable(n) {
				throwErrorAt(w.pos, pgerr.InvalidRecursion,
					"aggregate functions are not allowed in a recursive query's recursive term")
			}
		}
	})
}

func (c *cte) rejectSearchAndCycle() {
	if c.node.SearchClause != nil || c.node.CycleClause != nil {
		throwErrorAt(int(c.node.Location), pgerr.SyntaxError, "WITH query is not recursive")
	}
}

// searchColumn is a column that SEARCH or CYCLE adds. buildInitial returns its value in the non-recursive term.
type searchColumn struct {
	name         string
	buildInitial func(row []outputCol) plan.Expr
	// buildNext returns its value in the recursive term, from the new row and the search columns of the parent row.
	buildNext func(row []outputCol, previous map[string]plan.Expr) plan.Expr
}

// addSearchColumns adds the columns of SEARCH and CYCLE to the working table. Star expansion omits them.
func (c *cte) addSearchColumns(w *workingTable, rte *rangeTableEntry) {
	b := c.binder
	scan := w.scan.node.(*plan.SharedScan)
	for _, added := range c.listSearchColumns(w.cols) {
		if slices.ContainsFunc(w.cols, func(col outputCol) bool { return col.name == added.name }) {
			throwErrorAt(int(c.node.Location), pgerr.SyntaxError,
				`column name "%s" already used in WITH query column list`, added.name)
		}
		value := added.buildInitial(w.base.cols)
		col := outputCol{name: added.name, id: b.columns.Add(added.name, value.Type()), t: value.Type()}
		read := b.columns.AddCopy(col.id)
		w.cols = append(w.cols, col)
		scan.From = append(scan.From, col.id)
		scan.Cols = append(scan.Cols, read)
		rte.ensureDerivedColumn(added.name, func() plan.Expr { return b.columns.NewRef(read) })
	}
}

// computeSearchColumns computes the columns of SEARCH and CYCLE in both terms, and stops the recursion at a cycle.
func (c *cte) computeSearchColumns(w *workingTable, step *query) {
	b := c.binder
	columnCount, scan := len(step.cols), w.scan.node.(*plan.SharedScan)
	previous := map[string]plan.Expr{}
	for i, col := range w.cols[columnCount:] {
		previous[col.name] = b.columns.NewRef(scan.Cols[columnCount+i])
		if !plan.DeriveOutputs(step.node).Has(scan.Cols[columnCount+i]) {
			throwError(pgerr.NewUnsupported("SEARCH or CYCLE over a recursive term that groups or combines rows").
				WithPosition(w.pos))
		}
	}
	if cycle := c.node.CycleClause; cycle != nil {
		mark, _ := c.bindCycleMarks(cycle)
		step.node = buildFilter(step.node,
			b.applyOperator("<>", int(cycle.Location), previous[cycle.CycleMarkColumn], mark))
	}
	for i, added := range c.listSearchColumns(w.cols[:columnCount]) {
		w.base.cols, step.cols = append(w.base.cols, w.cols[columnCount+i]), append(step.cols, w.cols[columnCount+i])
		b.setOutput(w.base, columnCount+i, added.buildInitial(w.base.cols))
		b.setOutput(step, columnCount+i, added.buildNext(step.cols, previous))
	}
}

func (c *cte) listSearchColumns(cols []outputCol) (added []searchColumn) {
	if search := c.node.SearchClause; search != nil {
		key := c.resolveRowKey(search.SearchColList, cols, int(search.Location))
		if search.SearchBreadthFirst {
			added = append(added, c.buildDepthColumn(search.SearchSeqColumn, key))
		} else {
			added = append(added, c.buildVisitedKeysColumn(search.SearchSeqColumn, key))
		}
	}
	if cycle := c.node.CycleClause; cycle != nil {
		key := c.resolveRowKey(cycle.CycleColList, cols, int(cycle.Location))
		added = append(added, c.buildCycleMarkColumn(cycle, key), c.buildVisitedKeysColumn(cycle.CyclePathColumn, key))
	}
	return added
}

// rowKey extracts the values of the key columns from row.
type rowKey func(row []outputCol) []plan.Expr

func (c *cte) resolveRowKey(names []*pg.Node, cols []outputCol, pos int) rowKey {
	var positions []int
	for _, name := range parser.ExtractStrings(names) {
		i := slices.IndexFunc(cols, func(col outputCol) bool { return col.name == name })
		if i < 0 {
			throwErrorAt(pos, pgerr.SyntaxError, `column "%s" not in WITH query column list`, name)
		} else if slices.Contains(positions, i) {
			throwErrorAt(pos, pgerr.DuplicateColumn, `column "%s" specified more than once`, name)
		}
		positions = append(positions, i)
	}
	return func(row []outputCol) []plan.Expr {
		return mapSlice(positions, func(i int) plan.Expr { return c.binder.getOutputExpr(row[i]) })
	}
}

// buildVisitedKeysColumn returns a column with the array of the keys of a row and its ancestors.
func (c *cte) buildVisitedKeysColumn(name string, key rowKey) searchColumn {
	b := c.binder
	first := func(row []outputCol) plan.Expr {
		return b.buildArray([]plan.Expr{b.buildRecord(nil, key(row))}, pgerr.NoPosition)
	}
	return searchColumn{name, first, func(row []outputCol, previous map[string]plan.Expr) plan.Expr {
		return b.callBuiltin("array_cat", pgerr.NoPosition, previous[name], first(row))
	}}
}

// buildDepthColumn returns a column with a record of a row's recursion depth and its key.
func (c *cte) buildDepthColumn(name string, key rowKey) searchColumn {
	buildValue := func(depth plan.Expr, row []outputCol) plan.Expr {
		return c.binder.buildRecord(nil, append([]plan.Expr{depth}, key(row)...))
	}
	return searchColumn{
		name, func(row []outputCol) plan.Expr { return buildValue(newIntConst(0, types.Int8), row) },
		func(row []outputCol, previous map[string]plan.Expr) plan.Expr {
			return buildValue(c.binder.applyOperator("+", pgerr.NoPosition, extractField(previous[name], 0),
				newIntConst(1, types.Int8)), row)
		},
	}
}

// buildCycleMarkColumn returns a column that indicates whether a row's key equals the key of an ancestor.
func (c *cte) buildCycleMarkColumn(cycle *pg.CTECycleClause, key rowKey) searchColumn {
	mark, otherwise := c.bindCycleMarks(cycle)
	return searchColumn{
		cycle.CycleMarkColumn, func([]outputCol) plan.Expr { return otherwise },
		func(row []outputCol, previous map[string]plan.Expr) plan.Expr {
			seen := c.binder.applyQuantifiedOperator("=", c.binder.buildRecord(nil, key(row)),
				previous[cycle.CyclePathColumn], false, int(cycle.Location))
			return buildConditional(seen, mark, otherwise)
		},
	}
}

func (c *cte) bindCycleMarks(cycle *pg.CTECycleClause) (mark, otherwise plan.Expr) {
	values := c.binder.bindExprs(newScope(nil), []*pg.Node{cycle.CycleMarkValue, cycle.CycleMarkDefault})
	c.binder.unifyTypes("CYCLE", values, int(cycle.Location))
	return values[0], values[1]
}

package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/pgerr"
)

var clauseConflictTarget = clause{name: "ON CONFLICT targets", forbidsSubqueries: true}

// bindOnConflict binds the ON CONFLICT clause n, which may be nil, and returns the input of the Modify node.
func (w *dmlBinder) bindOnConflict(n *pg.OnConflictClause, proposed plan.Node) plan.Node {
	if n == nil {
		return proposed
	}
	isDoUpdate := n.Action == pg.OnConflictAction_ONCONFLICT_UPDATE
	if isDoUpdate && n.Infer == nil {
		throwError(pgerr.New(pgerr.SyntaxError,
			"ON CONFLICT DO UPDATE requires inference specification or constraint name").
			WithPosition(int(n.Location)).WithHint("For example, ON CONFLICT (column_name)."))
	}
	w.node.Arbiters = w.inferArbiters(n.Infer)
	if isDoUpdate {
		proposed = w.bindUpsert(n, proposed)
	}
	switch {
	case w.binder.definitionRecorder != nil: // a dump creates a function before the indexes that it uses
	case n.Infer != nil && len(w.node.Arbiters) == 0:
		throwError(plan.ErrNoArbiter)
	case slices.ContainsFunc(w.node.Arbiters, func(a *plan.UniqueConstraint) bool { return a.Index.Deferrable }):
		throwError(pgerr.New(pgerr.ObjectNotInPrerequisiteState,
			"ON CONFLICT does not support deferrable unique constraints as arbiters"))
	}
	return proposed
}

// inferArbiters returns the unique indexes that match the conflict target n.
func (w *dmlBinder) inferArbiters(n *pg.InferClause) []*plan.UniqueConstraint {
	b := w.binder
	uniques := w.node.Constraints.Uniques
	switch {
	case n == nil:
		return uniques
	case n.Conname != "":
		return w.findConstraintArbiter(n)
	}
	rows := w.scanRows(ignoreViewFilter)
	defer b.inliner.beginSymbolicCalls()()
	s := newScope(nil).enterClause(clauseConflictTarget)
	s.addRelation(rows.relation)
	keys := mapSlice(n.IndexElems, func(node *pg.Node) plan.Expr {
		return w.bindInferenceKey(s, node.GetIndexElem(), n.Location)
	})
	premise := b.bindCondition(s, n.WhereClause, clauseConflictTarget)
	mapToScanCols := func(e plan.Expr) plan.Expr {
		return plan.Substitute(e, func(col plan.ColID) plan.Expr {
			if attr := plan.ConvertColIDToAttr(col); attr < len(w.table.Columns) {
				return b.columns.NewRef(b.getAttrCol(rows.base, attr))
			}
			return nil
		})
	}
	var arbiters []*plan.UniqueConstraint
	for _, unique := range uniques {
		index := unique
		// bind the index with symbolic calls, like the conflict target
		if len(index.Index.Exprs) > 0 || index.Where != nil {
			symbolic := newConstraintBinder(b.env, w.table)
			symbolic.binder.inliner.inheritState(&b.inliner)
			index = symbolic.bindIndex(index.Index)
		}
		if indexKeys := mapSlice(index.Keys, mapToScanCols); !containsAll(keys, indexKeys) ||
			!containsAll(indexKeys, keys) {
			continue
		}
		switch implied := plan.ProveImplication(premise,
			plan.CombineConjuncts(mapSlice(plan.SplitConjuncts(index.Where), mapToScanCols))); {
		case plan.Equal(implied, plan.NewBool(true)):
			arbiters = append(arbiters, unique)
		case !plan.Equal(implied, plan.NewBool(false)):
			conditional := *unique
			conditional.ArbiterIf = implied
			arbiters = append(arbiters, &conditional)
		}
	}
	return arbiters
}

// containsAll reports whether each element of exprs equals an element of list.
func containsAll(list, exprs []plan.Expr) bool {
	return !slices.ContainsFunc(exprs, func(e plan.Expr) bool {
		return !slices.ContainsFunc(list, func(other plan.Expr) bool { return plan.Equal(e, other) })
	})
}

func (w *dmlBinder) bindInferenceKey(s *scope, n *pg.IndexElem, location int32) plan.Expr {
	b := w.binder
	if n.Ordering != pg.SortByDir_SORTBY_DEFAULT || n.NullsOrdering != pg.SortByNulls_SORTBY_NULLS_DEFAULT {
		throwErrorAt(int(location), pgerr.InvalidColumnReference, "a sort order is not allowed in ON CONFLICT clause")
	}
	if n.Expr != nil {
		return b.resolveUnknown(b.bindExpr(s, n.Expr))
	}
	return b.bindExpr(s, pg.MakeColumnRefNode([]*pg.Node{pg.MakeStrNode(n.Name)}, location))
}

// getConstraintName returns the current name of the constraint that n names in ON CONFLICT ON CONSTRAINT.
func (b *binder) getConstraintName(n *pg.InferClause) string {
	if resolved, ok := b.sourceText.findResolvedName(catalog.ResolvedRelation, int(n.Location)); ok {
		if _, index := b.env.Resolver.Catalog.FindIndex(resolved.Object); index != nil {
			return index.Name
		}
	}
	return n.Conname
}

func (w *dmlBinder) findConstraintArbiter(n *pg.InferClause) []*plan.UniqueConstraint {
	b, name := w.binder, w.binder.getConstraintName(n)
	for i, unique := range w.node.Constraints.Uniques {
		if index := unique.Index; index.Name == name && index.Constraint != 0 {
			b.definitionRecorder.recordName(b.sourceText, int(n.Location),
				catalog.ResolvedName{Kind: catalog.ResolvedRelation, Object: index.OID})
			b.security.requireRolePrivilege(w.role, w.table, catalog.Select, index.Attrs)
			return w.node.Constraints.Uniques[i : i+1]
		}
	}
	if slices.ContainsFunc(w.table.Checks, func(c *catalog.Check) bool { return c.Name == n.Conname }) ||
		slices.ContainsFunc(w.table.ForeignKeys, func(k *catalog.ForeignKey) bool { return k.Name == n.Conname }) {
		throwError(pgerr.New(pgerr.WrongObjectType, "constraint in ON CONFLICT clause has no associated index"))
	}
	throwError(pgerr.New(pgerr.UndefinedObject, `constraint "%s" for table "%s" does not exist`,
		n.Conname, w.table.Name))
	return nil
}

// bindUpsert binds DO UPDATE as a per-row choice between inserting the proposed row and updating the conflicting row.
func (w *dmlBinder) bindUpsert(n *pg.OnConflictClause, proposed plan.Node) plan.Node {
	b := w.binder
	existing, excluded := w.scanRows(ignoreViewFilter), w.scanRows(ignoreViewFilter)
	excluded.rte.name, excluded.rte.hasAlias = "excluded", true
	s := newScope(w.outer)
	s.addRelation(existing.relation)
	s.entries = append(s.entries, excluded.rte)
	s.allEntries = s.entries

	find := &plan.FindConflict{
		Input: proposed, Constraints: w.node.Constraints, Values: w.node.Values, Arbiters: w.node.Arbiters,
		RowID: b.columns.Add("ctid", rowIDType),
	}
	insertedRow := &newRow{values: make([]plan.Expr, len(w.table.Columns))}
	for _, value := range find.Values {
		insertedRow.values[value.Attr] = b.columns.NewRef(b.getAttrCol(excluded.base, value.Attr))
	}
	assigned := w.bindSetClause(s, n.TargetList)
	find.ChangesKey = mayChangeArbiterKey(w, assigned, insertedRow)
	actions := []mergeAction{
		{command: plan.Insert, cond: &plan.IsNull{Arg: b.columns.NewRef(find.RowID)}, row: insertedRow},
		{command: plan.Update, row: assigned, cond: b.bindCondition(s, n.WhereClause, clauseWhere)},
	}
	w.node.Command = plan.Upsert
	w.node.RowID = find.RowID
	defs := w.buildActionChoice(actions, existing.base)
	find.Existing, find.Excluded = existing.base.scan.Cols, excluded.base.scan.Cols
	return &plan.Map{Input: excluded.replaceScan(existing.replaceScan(find)), Defs: defs}
}

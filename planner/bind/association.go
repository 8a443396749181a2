package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/views"
)

// association is an association of one range table entry, or of the view whose query is being bound.
type association struct {
	binder *binder
	def    *catalog.Association
	// schema is the schema of the declaring relation. It is searched first for the target.
	schema catalog.OID
	// getSource returns the range table entries of the source row, in tiers that name lookup searches in order.
	getSource func() [][]*rangeTableEntry
	// sourceRelation is the left input of the association's joins. If it is nil, the relation in queryLevel that the
	// join condition references is used.
	sourceRelation *relation
	queryLevel     *queryLevel
	// joinedSteps lists the joins added so far. Path steps with equal filters reuse one join.
	joinedSteps []joinedStep
}

type joinedStep struct {
	filter views.Filter
	target *rangeTableEntry
}

// namedAssociation is an association with the name under which a range table entry exposes it. Few are used, so get
// constructs it lazily.
type namedAssociation struct {
	name string
	get  func() *association
}

// memoizeResult returns a function that calls f at most once and caches the result.
func memoizeResult[T any](f func() T) func() T {
	var value T
	return func() T {
		if f != nil {
			value = f()
			f = nil
		}
		return value
	}
}

func listAssociationNames(list []namedAssociation) []string {
	return mapSlice(list, func(a namedAssociation) string { return a.name })
}

func lookupAssociation(list []namedAssociation, name string) *association {
	if i := slices.IndexFunc(list, func(a namedAssociation) bool { return a.name == name }); i >= 0 {
		return list[i].get()
	}
	return nil
}

func (rte *rangeTableEntry) listAssociations() []namedAssociation {
	if rte.getAssociations == nil {
		return nil
	}
	return rte.getAssociations()
}

func (rte *rangeTableEntry) findAssociation(name string) *association {
	return lookupAssociation(rte.listAssociations(), name)
}

// attachTableAssociations makes the associations of rte's table available to association paths.
func (b *binder) attachTableAssociations(rte *rangeTableEntry) {
	if len(rte.table.Associations) == 0 {
		return
	}
	rte.getAssociations = memoizeResult(func() []namedAssociation {
		return mapSlice(rte.table.Associations, func(def *catalog.Association) namedAssociation {
			source := func() [][]*rangeTableEntry { return [][]*rangeTableEntry{{b.aliasDeclaredSource(rte, def)}} }
			a := &association{
				binder: b, def: def, schema: rte.table.Schema, getSource: source, sourceRelation: rte.baseRelation,
			}
			return namedAssociation{def.Name, func() *association { return a }}
		})
	})
}

// aliasDeclaredSource returns an alias of the table rte with the column names that it had when def was declared.
func (b *binder) aliasDeclaredSource(rte *rangeTableEntry, def *catalog.Association) *rangeTableEntry {
	source := b.aliasEntry(rte, rte.table.Name, getStoredColumnNames(rte.table, &def.Condition))
	source.matchesAnyQualifier = true
	return source
}

// aliasDeclaredTarget returns an alias of the target rte with the column names that it had when def was declared, if it
// existed then.
func (b *binder) aliasDeclaredTarget(rte *rangeTableEntry, def *catalog.Association) *rangeTableEntry {
	if resolved, ok := def.Condition.FindResolvedName(catalog.ResolvedRelation, catalog.AssociationTargetPos); ok &&
		resolved.Object == rte.table.OID {
		return b.aliasEntry(rte, def.Name, resolved.Columns)
	}
	return &rangeTableEntry{name: def.Name, columns: rte.columns, getAssociations: rte.getAssociations}
}

// aliasEntry returns an alias called name for the catalog relation rte. names holds the alias's column names, indexed
// by attribute.
func (b *binder) aliasEntry(rte *rangeTableEntry, name string, names []string) *rangeTableEntry {
	alias := &rangeTableEntry{name: name, getAssociations: rte.getAssociations}
	for _, c := range rte.columns {
		if c.attr != noAttr && c.attr < len(names) {
			alias.addLazyColumn(names[c.attr], func() plan.Expr { return b.readColumn(c, implicitPos) })
		}
	}
	return alias
}

// getStoredColumnNames returns the column names of table, the owner of sql, as of the time when sql was stored.
func getStoredColumnNames(table *catalog.Table, sql *catalog.SQL) []string {
	if resolved, ok := sql.FindResolvedName(catalog.ResolvedRelation, catalog.OwnerTablePos); ok {
		return resolved.Columns
	}
	return listColumnNames(table)
}

// findAssociation resolves an unqualified association name. It also returns the scope in which it was found.
func (s *scope) findAssociation(name string, pos int) (*association, *scope) {
	for ; s != nil; s = s.outer {
		found := lookupAssociation(s.associations, name)
		if found != nil {
			return found, s
		}
		for _, rte := range s.entries {
			a := rte.findAssociation(name)
			if rte.isQualifiedOnly && rte.table == nil {
				continue // rte is the target in an association's ON condition
			}
			if a != nil && found != nil {
				throwErrorAt(pos, pgerr.AmbiguousColumn, `association reference "%s" is ambiguous`, name)
			} else if a != nil {
				found = a
			}
		}
		if found != nil {
			return found, s
		}
	}
	return nil, nil
}

// joinTarget adds the join for step i of path, and returns its target. s is the scope of the path's first name.
func (a *association) joinTarget(s *scope, associationPath views.AssociationPath, i int) *rangeTableEntry {
	if s.clause.forbidsSubqueries {
		throwErrorAt(associationPath.Pos, pgerr.FeatureNotSupported, "cannot use a path in %s", s.clause.name)
	}
	filter := unwrapResult(associationPath.Steps[i].ParseFilter())
	if index := slices.IndexFunc(a.joinedSteps, func(t joinedStep) bool { return t.filter.Equal(filter) }); index >= 0 {
		a.binder.definitionRecorder.recordRelation(a.binder.sourceText, associationPath.Pos+i,
			a.joinedSteps[index].target.table)
		return a.joinedSteps[index].target
	}
	target, hop := a.bindHop(s, associationPath, i)
	input := a.findJoinInput(s, hop, associationPath.Pos)
	input.node = hop.JoinTarget(input.node)
	target.baseRelation.parent = input
	a.joinedSteps = append(a.joinedSteps, joinedStep{filter, target})
	return target
}

// findJoinInput returns the relation that becomes the left input of hop's join. While the FROM clause is being bound,
// there can be several candidates.
func (a *association) findJoinInput(s *scope, hop views.Hop, pos int) (input *relation) {
	l := s.queryLevel
	if a.sourceRelation != nil {
		input = a.sourceRelation.findRoot()
	} else {
		l = a.queryLevel
	}
	for _, rte := range l.allEntries {
		root := rte.baseRelation.findRoot()
		if root == input || !plan.DeriveOutputs(root.node).Overlaps(plan.CollectCols(hop.On...)) {
			continue
		}
		if input != nil {
			throwError(pgerr.NewUnsupported("a path in FROM whose condition reads items that are not joined yet").
				WithPosition(pos))
		}
		input = root
	}
	switch {
	case input != nil:
		return input
	case len(l.allEntries) > 0:
		return l.allEntries[0].baseRelation.findRoot()
	case l.from == nil:
		l.from = &relation{node: plan.NewSingleRow()}
	}
	return l.from
}

// bindHop opens the target of step i of path, and binds its join condition.
func (a *association) bindHop(s *scope, associationPath views.AssociationPath, i int) (*rangeTableEntry, views.Hop) {
	b := a.binder
	// All steps of a path have the same location. Each step is at least two bytes long, so path.Pos+i is unique.
	step := associationPath.Steps[i]
	pos := associationPath.Pos + i
	filter := unwrapResult(step.ParseFilter())
	table := b.findResolvedRelation(pos)
	if table == nil {
		var err error
		table, err = a.resolveTarget()
		throwIfError(err, associationPath.Pos)
	}
	b.definitionRecorder.recordRelation(b.sourceText, pos, table)
	rel := b.openRelation(table, step.Name, b.sourceText.getColumnNames(pos, table), associationPath.Pos)
	target := rel.entries[0]
	b.sourceText.recorder.recordStep(associationPath.Pos, a, filter, target)
	var on []plan.Expr
	if b.sourceText.recorder == nil { // the declared conditions are not a part of the text that is deparsed
		on = a.bindConditions(target, filter.Cond == nil, associationPath.Pos)
	}
	on = append(on, b.bindPathFilter(s, target, filter.Cond)...)
	return target, views.NewHop(a.def, step.Name, filter, rel.node, on)
}

// bindConditions binds the ON condition and, if withDefault is set, the default filter. An unqualified name resolves to
// the source first in ON, and to the target first in the default filter.
func (a *association) bindConditions(target *rangeTableEntry, withDefault bool, pos int) []plan.Expr {
	source := a.listSourceTiers()
	targetTiers := [][]*rangeTableEntry{{a.binder.aliasDeclaredTarget(target, a.def)}}
	byName := *targetTiers[0][0]
	byName.isQualifiedOnly = true
	on := a.bindCondition(&a.def.Condition,
		newTieredScope(nil, slices.Concat([][]*rangeTableEntry{{&byName}}, source, targetTiers)), pos)
	if withDefault && a.def.DefaultFilter != nil {
		on = append(on, a.bindCondition(a.def.DefaultFilter,
			newTieredScope(nil, slices.Concat(targetTiers, source)), pos)...)
	}
	return on
}

// listSourceTiers returns the source of a. While a is being declared, only the current relation names match as
// qualifiers.
func (a *association) listSourceTiers() [][]*rangeTableEntry {
	tiers := a.getSource()
	if _, isDeclaring := a.binder.definitionRecorder.findOffset(&a.def.Condition); isDeclaring {
		for _, rte := range slices.Concat(tiers...) {
			rte.matchesAnyQualifier = false
		}
	}
	return tiers
}

// newTieredScope returns a scope in which the entries of each tier shadow those of the following tiers.
func newTieredScope(outer *scope, tiers [][]*rangeTableEntry) *scope {
	for _, entries := range slices.Backward(tiers) {
		outer = newScope(outer).enterClause(clausePath)
		outer.entries = entries
	}
	return outer
}

func (b *binder) bindPathFilter(s *scope, target *rangeTableEntry, cond *pg.Node) []plan.Expr {
	if cond == nil {
		return nil
	}
	// The filter belongs to a join below any aggregation, so the columns that it references need not be grouped.
	s.aggregateDepth++
	defer func() { s.aggregateDepth-- }()
	return plan.SplitConjuncts(b.bindCondition(newTieredScope(s.withEntries(s.entries, clausePath),
		[][]*rangeTableEntry{{target}}), cond, clausePath))
}

func (a *association) bindCondition(sql *catalog.SQL, s *scope, pos int) (conds []plan.Expr) {
	b := a.binder
	relocate := relocateTo(pos, "association", a.def.Name)
	offset, isDeclaring := b.definitionRecorder.findOffset(sql)
	if isDeclaring {
		relocate = relocateBy(offset)
	}
	b.runInStoredExpr(sql, relocate, func(node *pg.Node) {
		if isDeclaring && b.definitionRecorder.recordsConditions {
			b.sourceText.isRecorded = true
			defer b.definitionRecorder.beginCondition(sql, node)()
		}
		conds = plan.SplitConjuncts(b.bindCondition(s, node, clauseOn))
	})
	return conds
}

// resolveTarget looks up the association's target in the current catalog.
func (a *association) resolveTarget() (*catalog.Table, error) {
	b := a.binder
	schema, name := a.schema, a.def.Target
	if named := b.env.Resolver.Catalog.FindSchemaByName(a.def.TargetSchema); named != nil {
		schema = named.OID
	} else if a.def.TargetSchema != "" {
		return b.env.Resolver.ResolveTable(a.def.TargetSchema, name)
	}
	if d := b.definitionRecorder; d != nil && d.table != nil && d.table.Schema == schema && d.table.Name == name {
		return d.table, nil
	}
	if table, index := b.env.Resolver.Catalog.FindRelationByName(schema, name); table != nil && index == nil {
		return table, nil
	}
	target, err := b.env.Resolver.ResolveTable(a.def.TargetSchema, name)
	if err != nil {
		return nil, err
	}
	return target, a.checkSearchPathTarget(target)
}

// checkSearchPathTarget rejects a target from the search path, such as a temporary table, that the current user owns if
// the association belongs to another role's view. Its matching rows would leak the columns of the ON condition, which
// the view need not select.
func (a *association) checkSearchPathTarget(target *catalog.Table) error {
	user := a.binder.env.Resolver.UserAuthority()
	if !user.IsOwner(target) {
		return nil
	}
	for view := range catalog.IterateObjects[*catalog.Table](a.binder.env.Resolver.Catalog) {
		if view.Kind == catalog.KindView && slices.Contains(view.Associations, a.def) && !user.IsOwner(view) {
			return pgerr.New(pgerr.InsufficientPrivilege,
				`permission denied to supply the target of association "%s" of view "%s"`, a.def.Name, view.Name).
				WithHint("Qualify the target with its schema in the view.")
		}
	}
	return nil
}

// bindHops binds the steps of path from index first, each as a separate relation, and returns the last target.
func bindHops(
	s *scope, a *association, associationPath views.AssociationPath, first int,
) (target *rangeTableEntry, hops []views.Hop) {
	for i := first; i < len(associationPath.Steps); i++ {
		if i > first {
			a = target.requireAssociation(associationPath.Steps[i].Name, associationPath.Pos)
		}
		var hop views.Hop
		target, hop = a.bindHop(s, associationPath, i)
		hops = append(hops, hop)
		if i > first { // the step's condition may have added joins to its source
			hops[len(hops)-2].Target = a.sourceRelation.findRoot().node
		}
	}
	if last := associationPath.Steps[len(associationPath.Steps)-1]; len(last.Rest) > 1 {
		throwErrorAt(associationPath.Pos, pgerr.SyntaxError, `"%s" takes only one filter`, last.Name)
	}
	return target, hops
}

func (rte *rangeTableEntry) requireAssociation(name string, pos int) *association {
	a := rte.findAssociation(name)
	if a == nil {
		err := pgerr.New(pgerr.UndefinedColumn, `"%s" has no association "%s"`, rte.name, name).WithPosition(pos)
		throwError(addSpellingHint(err, name, listAssociationNames(rte.listAssociations())))
	}
	return a
}

// bindExistsPath binds EXISTS applied to an association path.
func (b *binder) bindExistsPath(s *scope, node *pg.Node, pos int) plan.Expr {
	associationPath, ok := views.ParsePath(node)
	if !ok {
		throwErrorAt(pos, pgerr.SyntaxError, "EXISTS must be followed by a subquery in parentheses or a path")
	}
	if s.clause.forbidsSubqueries {
		throwErrorAt(pos, pgerr.FeatureNotSupported, "cannot use a path in %s", s.clause.name)
	}
	var a *association
	rte, found, first := b.resolveQualifier(s, associationPath)
	if rte != nil && associationPath.PlainStepCount > 1 {
		a = rte.requireAssociation(associationPath.Steps[first].Name, associationPath.Pos)
	} else if a, found = s.findAssociation(associationPath.Steps[0].Name, associationPath.Pos); a != nil {
		first = 0
	} else {
		associationPath.PlainStepCount = 1
		throwError(s.newUnresolvedNameError(associationPath))
	}
	found.referenceCount++
	_, hops := bindHops(s, a, associationPath, first)
	return views.BuildExists(hops)
}

// bindFromPath binds the FROM item "table[filter]:steps". start is the bound table.
func (b *binder) bindFromPath(s *scope, start *relation, n *parser.FromPath) *relation {
	s = s.withEntries(nil, clauseFrom)
	associationPath, _ := views.ParsePath(n.Steps)
	conds := b.bindPathFilter(s, start.entries[0], n.Filter)
	target, hops := bindHops(s,
		start.entries[0].requireAssociation(associationPath.Steps[0].Name, associationPath.Pos), associationPath, 0)
	target.hasAlias = true
	target.baseRelation.node = views.BuildSemiJoins(buildFilter(start.node, plan.CombineConjuncts(conds)), hops)
	return target.baseRelation
}

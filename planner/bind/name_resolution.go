package bind

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/views"
)

// resolvedReference is the result of resolving the leading names of a dotted reference: a column, a variable or, before
// a star, a range table entry.
type resolvedReference struct {
	column   *column
	variable *variable
	rte      *rangeTableEntry
	// scope is the scope in which the first name was found.
	scope *scope
	// rest holds the field selections and subscripts that follow.
	rest []*pg.Node
}

// bindReference binds a column reference or an association path. It also returns the column if no indirection follows
// it.
func (b *binder) bindReference(s *scope, reference views.AssociationPath) (plan.Expr, *column) {
	r := b.resolveReference(s, reference)
	if r.variable != nil {
		b.sourceText.recorder.recordReference(reference.Pos, r, r.variable.value)
		return b.applyIndirection(s, r.variable.value, r.rest, reference.Pos), nil
	}
	if r.column == nil {
		r.column = b.getWholeRowColumn(r.rte)
	}
	e := b.referenceColumn(r.scope, r.column, reference.Pos)
	b.sourceText.recorder.recordReference(reference.Pos, r, e)
	if len(r.rest) > 0 {
		return b.applyIndirection(s, e, r.rest, reference.Pos), nil
	}
	return e, r.column
}

// referenceColumn returns the value of c, which was found in s, and records the reference for the grouping checks.
func (b *binder) referenceColumn(s *scope, c *column, pos int) plan.Expr {
	s.referenceCount++
	if s.clause.allowsAggregates && s.aggregateDepth == 0 {
		s.columnRefs = append(s.columnRefs, columnRef{c, pos})
	}
	return b.readColumn(c, pos)
}

// resolveReference resolves path. PostgreSQL's interpretations take precedence over associations.
func (b *binder) resolveReference(s *scope, reference views.AssociationPath) resolvedReference {
	first := reference.Steps[0]
	if b.sourceText.ext.Variables[int32(reference.Pos)] {
		return resolvedReference{variable: b.sourceText.requireVariable(first.Name, reference.Pos), rest: first.Rest}
	}
	if reference.PlainStepCount == 1 {
		if r, ok := b.resolveUnqualified(s, first, reference.Pos); ok {
			return r
		}
	} else if rte, found, n := b.resolveQualifier(s, reference); rte != nil {
		if r, ok := b.preferVariable(rte, reference, n); ok {
			return r
		}
		return b.resolveSteps(found, rte, reference, n)
	} else if r, ok := b.resolveVariable(reference); ok {
		return r
	}
	if a, found := s.findAssociation(first.Name, reference.Pos); a != nil {
		return b.resolveSteps(found, a.joinTarget(found, reference, 0), reference, 1)
	}
	for current := s; current != nil && reference.PlainStepCount > 1; current = current.outer {
		if i := slices.IndexFunc(current.entries,
			func(rte *rangeTableEntry) bool { return rte.matchesAnyQualifier }); i >= 0 {
			rte, second := current.entries[i], reference.Steps[1].Name
			if reference.PlainStepCount > 2 && !slices.Contains(rte.listMemberNames(), second) { // schema.table.column
				return b.resolveSteps(current, rte, reference, 2)
			}
			return b.resolveSteps(current, rte, reference, 1)
		}
	}
	if r, ok := b.resolveRenamedQualifier(s, reference); ok {
		return r
	}
	throwError(s.newUnresolvedNameError(reference))
	return resolvedReference{}
}

// resolveRenamedQualifier resolves schema.table.column or function.parameter in a stored text, if the schema or the
// function has been renamed.
func (b *binder) resolveRenamedQualifier(s *scope, reference views.AssociationPath) (resolvedReference, bool) {
	if b.sourceText.stored == nil || reference.PlainStepCount < 2 {
		return resolvedReference{}, false
	}
	second := reference.Steps[1]
	if _, isColumn := b.sourceText.findResolvedName(catalog.ResolvedColumn, reference.Pos); isColumn &&
		reference.PlainStepCount > 2 {
		if rte, found := s.findEntry(second.Name, reference.Pos); rte != nil {
			return b.resolveSteps(found, rte, reference, 2), true
		}
	}
	v := b.sourceText.activation.findVariable(second.Name)
	return resolvedReference{variable: v, rest: second.Rest}, v != nil
}

func (b *binder) resolveUnqualified(s *scope, step views.Step, pos int) (resolvedReference, bool) {
	v := b.sourceText.activation.findVariable(step.Name)
	if c, found := b.findColumn(s, step.Name, pos); c != nil {
		if v != nil && b.sourceText.activation.scope.Body.Precedence == parser.PreferVariable {
			return resolvedReference{variable: v, rest: step.Rest}, true
		}
		if v != nil && b.sourceText.activation.scope.Body.Precedence == parser.Ambiguous {
			throwError(newVariableConflictError(step.Name, pos))
		}
		return resolvedReference{column: c, scope: found, rest: step.Rest}, true
	}
	if rte, found := s.findEntry(step.Name, pos); rte != nil {
		return resolvedReference{column: b.getWholeRowColumn(rte), scope: found, rest: step.Rest}, true
	}
	return resolvedReference{variable: v, rest: step.Rest}, v != nil
}

func newVariableConflictError(name string, pos int) error {
	return pgerr.New(pgerr.AmbiguousColumn, `column reference "%s" is ambiguous`, name).WithPosition(pos).
		WithDetail("It names both a variable and a column.")
}

// resolveVariable resolves label.variable and variable.field.
func (b *binder) resolveVariable(reference views.AssociationPath) (resolvedReference, bool) {
	first, second := reference.Steps[0], reference.Steps[1]
	if v := b.sourceText.activation.findQualified(first.Name, second.Name); v != nil {
		return resolvedReference{variable: v, rest: second.Rest}, true
	}
	v := b.sourceText.activation.findVariable(first.Name)
	return resolvedReference{variable: v, rest: first.Rest}, v != nil
}

// preferVariable resolves label.variable where the label is also the name of rte, whose qualified name has stepCount
// steps.
func (b *binder) preferVariable(
	rte *rangeTableEntry, reference views.AssociationPath, stepCount int,
) (resolvedReference, bool) {
	name := reference.Steps[stepCount].Name
	v := b.sourceText.activation.findQualified(reference.Steps[0].Name, name)
	if v == nil || stepCount > 1 {
		return resolvedReference{}, false
	}
	isColumn := b.findEntryColumn(rte, name, reference.Pos) != nil
	precedence := b.sourceText.activation.scope.Body.Precedence
	if isColumn && precedence == parser.Ambiguous {
		throwError(newVariableConflictError(reference.Steps[0].Name+"."+name, reference.Pos))
	}
	return resolvedReference{variable: v, rest: reference.Steps[1].Rest}, !isColumn ||
		precedence == parser.PreferVariable
}

// resolveSteps resolves the steps of path from index next, starting at rte. It joins associations until it reaches a
// column.
func (b *binder) resolveSteps(
	s *scope, rte *rangeTableEntry, reference views.AssociationPath, next int,
) resolvedReference {
	for ; next < len(reference.Steps); next++ {
		step := reference.Steps[next]
		if step.Name == "" {
			return resolvedReference{rte: rte, scope: s, rest: step.Rest}
		}
		if c := b.findEntryColumn(rte, step.Name, reference.Pos); c != nil {
			return resolvedReference{column: c, scope: s, rest: step.Rest}
		}
		a := rte.findAssociation(step.Name)
		if a == nil {
			err := pgerr.New(pgerr.UndefinedColumn, "column %s.%s does not exist",
				reference.Steps[next-1].Name, step.Name)
			throwError(addSpellingHint(err.WithPosition(reference.Pos), step.Name, rte.listMemberNames()))
		}
		rte = a.joinTarget(s, reference, next)
	}
	throwError(pgerr.New(pgerr.UndefinedColumn, `"%s" is an association, not a column`, reference.Steps[next-1].Name).
		WithPosition(reference.Pos).
		WithHint("Name a column of its target after it, or put EXISTS before it."))
	return resolvedReference{}
}

// resolveQualifier returns the entry that the leading names of path refer to, its scope, and the number of those names.
func (b *binder) resolveQualifier(s *scope, reference views.AssociationPath) (*rangeTableEntry, *scope, int) {
	for n := min(reference.PlainStepCount-1, 3); n > 1; n-- {
		schema := b.env.Resolver.Catalog.FindSchemaByName(reference.Steps[n-2].Name)
		if schema == nil || n == 3 && reference.Steps[0].Name != b.env.getDatabaseName() {
			continue
		}
		for current := s; current != nil; current = current.outer {
			for _, rte := range current.entries {
				if rte.table != nil && !rte.hasAlias && rte.name == reference.Steps[n-1].Name &&
					b.isQualifiedBy(rte.table, schema, reference) {
					return rte, current, n
				}
			}
		}
	}
	rte, found := s.findEntry(reference.Steps[0].Name, reference.Pos)
	return rte, found, 1
}

// isQualifiedBy reports whether the schema that qualifies the reference path denotes table. In a stored text, the table
// may since have moved to another schema, so the resolved column decides between tables of the same name.
func (b *binder) isQualifiedBy(table *catalog.Table, schema *catalog.Schema, reference views.AssociationPath) bool {
	if b.sourceText.stored == nil {
		return table.Schema == schema.OID
	}
	resolved, ok := b.sourceText.findResolvedName(catalog.ResolvedColumn, reference.Pos)
	return !ok || resolved.Object == table.OID || len(table.Associations) > 0 // a path resolves to its target's column
}

func (env *Env) getDatabaseName() string {
	if db := env.Resolver.Cluster.FindDatabase(env.Resolver.Database); db != nil {
		return db.Name
	}
	return ""
}

func (s *scope) findEntry(name string, pos int) (*rangeTableEntry, *scope) {
	for ; s != nil; s = s.outer {
		var found *rangeTableEntry
		for _, rte := range s.entries {
			if rte.name != name {
				continue
			}
			if found != nil {
				throwErrorAt(pos, pgerr.AmbiguousAlias, `table reference "%s" is ambiguous`, name)
			}
			found = rte
		}
		if found != nil {
			return found, s
		}
	}
	return nil, nil
}

func (b *binder) findColumn(s *scope, name string, pos int) (*column, *scope) {
	for ; s != nil; s = s.outer {
		if c := b.findColumnInEntries(s.entries, name, pos); c != nil {
			return c, s
		}
	}
	return nil, nil
}

func (b *binder) findColumnInEntries(entries []*rangeTableEntry, name string, pos int) (found *column) {
	for _, rte := range entries {
		if rte.isQualifiedOnly {
			continue
		}
		if c := b.findEntryColumn(rte, name, pos); c != nil {
			found = requireUniqueColumn(found, c, pos)
		}
	}
	return found
}

func (b *binder) findEntryColumn(rte *rangeTableEntry, name string, pos int) (found *column) {
	for _, c := range rte.columns {
		if c.name == name {
			found = requireUniqueColumn(found, c, pos)
		}
	}
	if found = cmp.Or(found, rte.findDerivedColumn(name)); found == nil {
		return b.findSystemColumn(rte, name, pos)
	}
	return found
}

func requireUniqueColumn(earlier, c *column, pos int) *column {
	if earlier != nil {
		throwErrorAt(pos, pgerr.AmbiguousColumn, `column reference "%s" is ambiguous`, c.name)
	}
	return c
}

// listMemberNames returns the names of the entry's columns and associations.
func (rte *rangeTableEntry) listMemberNames() []string {
	return append(rte.listColumnNames(), listAssociationNames(rte.listAssociations())...)
}

// newUnresolvedNameError returns the error for a reference whose first name does not resolve in s.
func (s *scope) newUnresolvedNameError(reference views.AssociationPath) error {
	var columns, qualifiers, allEntryNames []string
	for ; s != nil; s = s.outer {
		for _, rte := range s.entries {
			columns = append(columns, rte.listMemberNames()...)
			qualifiers = append(append(qualifiers, rte.name), listAssociationNames(rte.listAssociations())...)
		}
		for _, rte := range s.allEntries {
			allEntryNames = append(allEntryNames, rte.name)
			if rte.table != nil {
				allEntryNames = append(allEntryNames, rte.table.Name)
			}
		}
		viewAssociations := listAssociationNames(s.associations)
		columns, qualifiers = append(columns, viewAssociations...), append(qualifiers, viewAssociations...)
	}
	name := reference.Steps[0].Name
	if reference.PlainStepCount == 1 {
		return addSpellingHint(pgerr.New(pgerr.UndefinedColumn, `column "%s" does not exist`, name).
			WithPosition(reference.Pos), name, columns)
	}
	if _, hasSimilar := views.FindNearestName(name, qualifiers); !hasSimilar {
		name = reference.Steps[reference.PlainStepCount-2].Name
	}
	if slices.Contains(allEntryNames, name) {
		return pgerr.New(pgerr.UndefinedTable, `invalid reference to FROM-clause entry for table "%s"`, name).
			WithPosition(reference.Pos).
			WithHint("The table has an alias, or cannot be seen from this part of the query.")
	}
	return addSpellingHint(pgerr.New(pgerr.UndefinedTable, `missing FROM-clause entry for table "%s"`, name).
		WithPosition(reference.Pos), name, qualifiers)
}

func addSpellingHint(err *pgerr.Error, name string, candidates []string) *pgerr.Error {
	if nearest, ok := views.FindNearestName(name, candidates); ok {
		return err.WithHint(`The closest name in scope is "%s".`, nearest)
	}
	return err
}

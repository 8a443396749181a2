package ddl

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/catalog/system"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// maxColumns is PostgreSQL's limit on a relation's columns, dropped ones included.
const maxColumns = 1600

// tableBuilder adds columns and constraints to a table definition. CREATE TABLE starts from an empty definition.
type tableBuilder struct {
	*executor
	// t is a private copy, which putObject stores in the transaction's catalog.
	t *catalog.Table
	// isNew is set if the table is being created, and so has no rows to validate.
	isNew bool
	// pending holds the constraints that are added after all columns are declared.
	pending []pendingConstraint
}

// pendingConstraint is a parsed constraint. column is set for a column constraint.
type pendingConstraint struct {
	*pg.Constraint
	column string
	// deferrable and deferred include the attribute clauses that follow a column constraint.
	deferrable, deferred bool
}

func newTableConstraint(c *pg.Constraint) pendingConstraint {
	return pendingConstraint{Constraint: c, deferrable: c.Deferrable, deferred: c.Initdeferred}
}

func (r *executor) createTable(n *pg.CreateStmt) error {
	switch {
	case n.Partspec != nil || n.Partbound != nil:
		return pgerr.NewUnsupported("partitioning")
	case len(n.InhRelations) > 0:
		return pgerr.NewUnsupported("inheritance")
	case n.OfTypename != nil:
		return pgerr.NewUnsupported("CREATE TABLE OF a type")
	}
	t, err := r.newRelation(n.Relation, catalog.KindTable)
	if err != nil {
		return r.downgradeToNotice(n.IfNotExists, err)
	}
	clauses := &pg.IntoClause{
		Options: n.Options, OnCommit: n.Oncommit, TableSpaceName: n.Tablespacename, AccessMethod: n.AccessMethod,
	}
	if err := applyTableClauses(t, clauses); err != nil {
		return err
	}
	c := &tableBuilder{executor: r, t: t, isNew: true}
	likes, err := c.declareElements(n.TableElts)
	if err != nil {
		return err
	}
	r.createStorage(t)
	if err := c.applyColumnDefaults(); err != nil {
		return err
	}
	if err := c.addConstraints(likes...); err != nil {
		return err
	}
	if t.Associations, err = bind.DefineAssociations(r.newBindEnv(), r.stmt,
		r.getCatalog().FindTable(t.OID)); err != nil {
		return err
	}
	return c.setAssociations(n.Options, false)
}

// setAssociations replaces the table's associations if parameters contains the storage parameter that pg_dump emits for
// them, and stores the table in the catalog.
func (c *tableBuilder) setAssociations(parameters []*pg.Node, reset bool) error {
	index := slices.IndexFunc(parameters, func(node *pg.Node) bool {
		return node.GetDefElem().Defname == system.AssociationsOption
	})
	if index >= 0 {
		var replacements []*catalog.Association
		if !reset {
			stmt, err := parser.ParseSingleStatement("CREATE TABLE t () WITH ASSOCIATIONS (" +
				getOptionText(parameters[index].GetDefElem()) + ")")
			if err == nil {
				replacements, err = bind.DefineAssociations(c.newBindEnv(), stmt, c.t)
			}
			if err != nil {
				return clearErrorPosition(err)
			}
		}
		if err := c.checkAssociationsPreserved(c.t, replacements); err != nil {
			return err
		}
		c.t.Associations = replacements
	}
	c.putObject(c.t)
	return nil
}

func (c *tableBuilder) declareElements(elements []*pg.Node) (likes []likeClause, err error) {
	for _, element := range elements {
		switch e := element.Node.(type) {
		case *pg.Node_ColumnDef:
			err = c.declareColumn(e.ColumnDef)
		case *pg.Node_Constraint:
			c.pending = append(c.pending, newTableConstraint(e.Constraint))
		case *pg.Node_TableLikeClause:
			var l likeClause
			l, err = c.copyColumns(e.TableLikeClause)
			likes = append(likes, l)
		}
		if err != nil {
			return nil, err
		}
	}
	return likes, nil
}

// applyTableClauses applies the ON COMMIT, WITH, TABLESPACE and USING clauses to a new table.
func applyTableClauses(t *catalog.Table, clauses *pg.IntoClause) (err error) {
	if clauses.OnCommit > pg.OnCommitAction_ONCOMMIT_NOOP && !t.Temporary {
		return pgerr.New(pgerr.InvalidTableDefinition, "ON COMMIT can only be used on temporary tables")
	}
	switch clauses.OnCommit {
	case pg.OnCommitAction_ONCOMMIT_DELETE_ROWS:
		t.OnCommit = catalog.DeleteRows
	case pg.OnCommitAction_ONCOMMIT_DROP:
		t.OnCommit = catalog.DropTable
	}
	t.Options, err = applyStorageParameters(nil, clauses.Options, false, false)
	return cmp.Or(err, checkTablespaceAndMethod(clauses.TableSpaceName, clauses.AccessMethod))
}

// addConstraints adds the pending checks and keys, and then the foreign keys, which may refer to those keys.
func (c *tableBuilder) addConstraints(likes ...likeClause) error {
	addAll := func(kind pg.ConstrType, add func(pendingConstraint) error) error {
		for _, pending := range c.pending {
			if pending.Contype == kind {
				if err := add(pending); err != nil {
					return err
				}
				c.putObject(c.t)
			}
		}
		return nil
	}
	return runSteps(
		func() error {
			return addAll(pg.ConstrType_CONSTR_EXCLUSION, func(pendingConstraint) error {
				return pgerr.NewUnsupported("an exclusion constraint")
			})
		},
		func() error { return addAll(pg.ConstrType_CONSTR_CHECK, c.addCheck) },
		func() error { return addAll(pg.ConstrType_CONSTR_PRIMARY, c.addKey) },
		func() error { return addAll(pg.ConstrType_CONSTR_UNIQUE, c.addKey) },
		func() error { return tryForEach(likes, c.copyDefinitions) },
		func() error { return addAll(pg.ConstrType_CONSTR_FOREIGN, c.addForeignKey) },
	)
}

// runSteps calls steps in order and returns the first error.
func runSteps(steps ...func() error) error {
	return tryForEach(steps, func(step func() error) error { return step() })
}

// tryForEach calls f for each item of list, and stops at the first error.
func tryForEach[T any](list []T, f func(T) error) error {
	for _, item := range list {
		if err := f(item); err != nil {
			return err
		}
	}
	return nil
}

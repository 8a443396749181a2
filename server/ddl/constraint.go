package ddl

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// namedConstraint is a constraint of a table. Exactly one field is set.
type namedConstraint struct {
	key     *catalog.Index
	foreign *catalog.ForeignKey
	check   *catalog.Check
}

func findConstraint(t *catalog.Table, name string) (namedConstraint, bool) {
	for _, index := range t.Indexes {
		if index.Constraint != 0 && index.Name == name {
			return namedConstraint{key: index}, true
		}
	}
	for _, key := range t.ForeignKeys {
		if key.Name == name {
			return namedConstraint{foreign: key}, true
		}
	}
	for _, check := range t.Checks {
		if check.Name == name {
			return namedConstraint{check: check}, true
		}
	}
	return namedConstraint{}, false
}

func resolveConstraint(t *catalog.Table, name string) (namedConstraint, error) {
	found, ok := findConstraint(t, name)
	if !ok {
		return found, pgerr.New(pgerr.UndefinedObject, `constraint "%s" of relation "%s" does not exist`, name, t.Name)
	}
	return found, nil
}

func checkConstraintNameAvailable(t *catalog.Table, name string) error {
	if _, exists := findConstraint(t, name); exists {
		return pgerr.New(pgerr.DuplicateObject, `constraint "%s" for relation "%s" already exists`, name, t.Name)
	}
	return nil
}

// chooseConstraintName returns requested, with an error if it is in use, or generates a name if requested is empty.
func (c *tableBuilder) chooseConstraintName(requested string, attrs []catalog.Attr, suffix string) (string, error) {
	if requested == "" {
		return c.generateObjectName(c.t, c.t.GetColumnNames(attrs), suffix), nil
	}
	return requested, checkConstraintNameAvailable(c.t, requested)
}

// getColumnNames returns the column of a column constraint, or else the names in list.
func (k pendingConstraint) getColumnNames(list []*pg.Node) []string {
	if k.column != "" {
		return []string{k.column}
	}
	return parser.ExtractStrings(list)
}

func (c *tableBuilder) addCheck(k pendingConstraint) error {
	sql, _, err := bind.DefineExpr(c.newBindEnv(), c.stmt, k.RawExpr, c.t, bind.CheckExpr, types.Bool)
	if err != nil {
		return err
	}
	check := &catalog.Check{OID: c.tx.NewOID(), Expr: sql, NotValid: k.SkipValidation && !c.isNew}
	attrs := sql.ListReferencedAttrs()
	if check.Name, err = c.chooseConstraintName(k.Conname, selectValue(len(attrs) == 1, attrs, nil),
		"check"); err != nil {
		return err
	}
	if !c.isNew && !check.NotValid {
		if err := c.verifyCheck(c.t, check); err != nil {
			return err
		}
	}
	c.t.Checks = append(c.t.Checks, check)
	slices.SortFunc(c.t.Checks, func(a, b *catalog.Check) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

// addKey adds a PRIMARY KEY or UNIQUE constraint.
func (c *tableBuilder) addKey(k pendingConstraint) error {
	primary := k.Contype == pg.ConstrType_CONSTR_PRIMARY
	if primary && c.t.PrimaryKey() != nil {
		return newMultiplePrimaryKeysError(c.t).WithPosition(int(k.Location))
	}
	if k.Indexname != "" {
		return c.addConstraintUsingIndex(k, primary)
	}
	index := &catalog.Index{
		Name: k.Conname, Unique: true, Primary: primary, Constraint: c.tx.NewOID(),
		Deferrable: k.deferrable, InitiallyDeferred: k.deferred, NullsNotDistinct: k.NullsNotDistinct,
	}
	var err error
	if index.Attrs, err = resolveColumns(c.t, k.getColumnNames(k.Keys), "named in key "); err != nil {
		return pgerr.ConvertError(err).WithPosition(int(k.Location))
	}
	for i, attr := range index.Attrs {
		if slices.Contains(index.Attrs[:i], attr) {
			return pgerr.New(pgerr.DuplicateColumn, `column "%s" appears twice in %s constraint`,
				c.t.Columns[attr].Name, selectValue(primary, "primary key", "unique")).WithPosition(int(k.Location))
		}
	}
	if index.Include, err = resolveColumns(c.t, parser.ExtractStrings(k.Including), "named in key "); err != nil {
		return err
	}
	if index.Options, err = applyStorageParameters(nil, k.Options, false, false); err != nil {
		return err
	}
	if c.isNew && index.Name == "" && slices.ContainsFunc(c.t.Indexes, func(other *catalog.Index) bool {
		return isSameKey(index, other)
	}) {
		return nil
	}
	return runSteps(
		func() error { return checkTablespaceAndMethod(k.Indexspace, "") },
		func() error { return c.addIndex(index, c.t.GetColumnNames(slices.Concat(index.Attrs, index.Include))) },
		func() error { return c.setPrimaryKeyNotNull(index) },
	)
}

func newMultiplePrimaryKeysError(t *catalog.Table) *pgerr.Error {
	return pgerr.New(pgerr.InvalidTableDefinition, `multiple primary keys for table "%s" are not allowed`, t.Name)
}

func isSameKey(a, b *catalog.Index) bool {
	return slices.Equal(a.Attrs, b.Attrs) && slices.Equal(a.Include, b.Include) &&
		a.Deferrable == b.Deferrable && a.InitiallyDeferred == b.InitiallyDeferred &&
		a.NullsNotDistinct == b.NullsNotDistinct
}

func (c *tableBuilder) setPrimaryKeyNotNull(index *catalog.Index) error {
	if !index.Primary {
		return nil
	}
	return tryForEach(index.Attrs, c.setNotNull)
}

func (c *tableBuilder) setNotNull(attr catalog.Attr) error {
	if !c.isNew && !c.t.Columns[attr].NotNull {
		if err := c.verifyNotNull(c.t, attr); err != nil {
			return err
		}
	}
	c.t.Columns[attr].NotNull = true
	return nil
}

// addConstraintUsingIndex implements ADD PRIMARY KEY or UNIQUE ... USING INDEX.
func (c *tableBuilder) addConstraintUsingIndex(k pendingConstraint, primary bool) error {
	table, index := c.getCatalog().FindRelationByName(c.t.Schema, k.Indexname)
	switch {
	case c.isNew:
		return pgerr.New(pgerr.FeatureNotSupported, "cannot use an existing index in CREATE TABLE")
	case index == nil:
		return pgerr.New(pgerr.UndefinedObject, `index "%s" does not exist`, k.Indexname)
	case table.OID != c.t.OID:
		return pgerr.New(pgerr.ObjectNotInPrerequisiteState, `index "%s" does not belong to table "%s"`,
			index.Name, c.t.Name)
	case index.Constraint != 0:
		return pgerr.New(pgerr.ObjectNotInPrerequisiteState,
			`index "%s" is already associated with a constraint`, index.Name)
	case !index.Unique || !index.IsPlain():
		return newWrongObjectTypeError(index.Name, "a unique index on whole columns")
	}
	name := cmp.Or(k.Conname, index.Name)
	if name != index.Name {
		if err := cmp.Or(c.checkRelationNameAvailable(c.t.Schema, name),
			checkConstraintNameAvailable(c.t, name)); err != nil {
			return err
		}
	}
	replaceElement(c.t.Indexes, index, func(i *catalog.Index) {
		i.Name, i.Primary = name, primary
		i.Constraint = c.tx.NewOID()
		i.Deferrable, i.InitiallyDeferred = k.deferrable, k.deferred
		index = i
	})
	return c.setPrimaryKeyNotNull(index)
}

func (c *tableBuilder) validateConstraint(name string) error {
	found, err := resolveConstraint(c.t, name)
	switch {
	case err != nil:
		return err
	case found.check != nil:
		replaceElement(c.t.Checks, found.check, func(k *catalog.Check) { k.NotValid = false })
		return c.verifyCheck(c.t, found.check)
	case found.foreign != nil:
		replaceElement(c.t.ForeignKeys, found.foreign, func(k *catalog.ForeignKey) { k.NotValid = false })
		return c.verifyForeignKey(c.t, found.foreign)
	}
	return newWrongObjectTypeError(name, "a foreign key or check constraint")
}

func (c *tableBuilder) alterConstraint(k *pg.Constraint) error {
	found, err := resolveConstraint(c.t, k.Conname)
	if err != nil {
		return err
	}
	if found.foreign == nil {
		return newWrongObjectTypeError(k.Conname, "a foreign key constraint")
	}
	replaceElement(c.t.ForeignKeys, found.foreign, func(key *catalog.ForeignKey) {
		key.Deferrable, key.InitiallyDeferred = k.Deferrable, k.Initdeferred
	})
	return nil
}

// getDropRef returns the object to drop for DROP CONSTRAINT. For a key constraint, that is its index.
func (k namedConstraint) getDropRef() catalog.Ref {
	switch {
	case k.key != nil:
		return catalog.NewObjectRef(k.key.OID)
	case k.foreign != nil:
		return catalog.NewObjectRef(k.foreign.OID)
	}
	return catalog.NewObjectRef(k.check.OID)
}

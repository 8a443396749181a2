package ddl

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/catalog/system"
	"github.com/coppicedb/coppice/engine/storage/lock"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/ident"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// alterType converts column attr to a new type. Its constraints are removed during the conversion, so that the planner
// cannot rely on them, and each is revalidated when it is restored.
func (c *tableBuilder) alterType(attr catalog.Attr, cmd *pg.AlterTableCmd) error {
	def := cmd.Def.GetColumnDef()
	before := c.getCatalog().FindTable(c.t.OID)
	to, err := c.resolveColumnType(def)
	if err != nil {
		return err
	}
	column := &c.t.Columns[attr]
	column.Type = to
	affected, err := c.findAffectedConstraints(attr)
	if err := cmp.Or(err, checkColumnType(*column), c.checkRowTypeAlterable(c.t, to)); err != nil || !c.t.IsStored() {
		return err
	}
	conversion, err := c.bindConversion(before, attr, def.RawDefault, to)
	if err != nil {
		return err
	}
	if err := c.preserveLiteralTypes(before, attr, affected); err != nil {
		return err
	}
	if err := c.retypeDefaultOrIdentity(attr); err != nil {
		return err
	}
	if err := c.retypeOperatorClasses(attr, before.Columns[attr].Type); err != nil {
		return err
	}
	final := c.t.Clone()
	keys := slices.DeleteFunc(slices.Clone(c.t.Indexes), func(i *catalog.Index) bool { return !affected[i.OID] })
	c.t.Indexes = slices.DeleteFunc(c.t.Indexes, func(i *catalog.Index) bool { return affected[i.OID] })
	c.t.Checks, c.t.ForeignKeys = nil, nil
	column.NotNull = false
	c.putObject(c.t)
	return runSteps(
		func() error {
			return tryForEach(keys, func(i *catalog.Index) error { return c.tx.DropKey(before, i.OID) })
		},
		func() error { return c.fillColumn(attr, conversion) },
		func() error { return c.revalidateRows(final, attr, affected) },
		func() error {
			c.t = final
			c.putObject(final)
			return tryForEach(keys, func(i *catalog.Index) error {
				return c.buildUniqueIndex(c.getCatalog().FindTable(final.OID), i)
			})
		},
		func() error { return c.revalidateForeignKeys(affected) },
	)
}

// findAffectedConstraints returns the OIDs of the indexes and constraints that depend on column attr. It fails if a
// function, view or generated column depends on it.
func (c *tableBuilder) findAffectedConstraints(attr catalog.Attr) (map[catalog.OID]bool, error) {
	affected := map[catalog.OID]bool{}
	for _, d := range findDependents(c.getCatalog(), catalog.Ref{OID: c.t.OID, Attr: attr}) {
		var dependentKind string
		switch object := c.getCatalog().FindObject(d.From.OID).(type) {
		case *catalog.Function:
			dependentKind = "a function"
		case *catalog.Table:
			if object.Kind != catalog.KindSequence {
				dependentKind = selectValue(object.View != nil, "a view or rule", "a generated column")
			}
		}
		if dependentKind != "" {
			describe := system.NewRefDescriber(c.getNameResolver())
			return nil, pgerr.New(pgerr.FeatureNotSupported, "cannot alter type of a column used by %s", dependentKind).
				WithDetail("%s depends on %s", describe(d.From), describe(d.On))
		}
		affected[d.From.OID] = true
	}
	return affected, nil
}

// bindConversion binds the USING expression, or the column itself if using is nil.
func (c *tableBuilder) bindConversion(
	before *catalog.Table, attr catalog.Attr, using *pg.Node, to types.T,
) (*bind.RowExpr, error) {
	column := &before.Columns[attr]
	sql := catalog.SQL{Text: ident.Quote(column.Name)}
	switch {
	case using != nil && column.Generated:
		return nil, pgerr.New(pgerr.InvalidTableDefinition,
			"cannot specify USING when altering type of generated column")
	case using != nil:
		var err error
		if sql, _, err = bind.DefineExpr(c.newBindEnv(), c.stmt, using, before, bind.UsingExpr, to); err != nil {
			return nil, err
		}
	case !function.CanCast(column.Type, to, function.Assignment):
		return nil, pgerr.New(pgerr.DatatypeMismatch, `column "%s" cannot be cast automatically to type %s`,
			column.Name, to.WithoutModifier()).
			WithHint(`You might need to specify "USING %s::%s".`, sql.Text, to)
	}
	return bind.TableExpr(c.newBindEnv(), before, &sql, bind.UsingExpr, to)
}

// preserveLiteralTypes adds casts to the column's default and to the affected checks and indexes, so that their
// constants keep the types that they have in before, the original table definition.
func (c *tableBuilder) preserveLiteralTypes(
	before *catalog.Table, attr catalog.Attr, affected map[catalog.OID]bool,
) (firstErr error) {
	getTypeName := func(t types.T) string { return system.FormatTypeName(c.getNameResolver(), t) }
	addCasts := func(sql *catalog.SQL, kind bind.ExprKind, resultType types.T) catalog.SQL {
		result, err := bind.CastResolvedLiterals(c.newBindEnv(), before, sql, kind, resultType, getTypeName)
		firstErr = cmp.Or(firstErr, err)
		return result
	}
	if column := &c.t.Columns[attr]; column.Default != nil {
		column.Default = new(addCasts(column.Default, getDefaultExprKind(column), before.Columns[attr].Type))
	}
	for _, check := range c.t.Checks {
		if affected[check.OID] {
			replaceElement(c.t.Checks, check, func(k *catalog.Check) {
				k.Expr = addCasts(&k.Expr, bind.CheckExpr, types.Bool)
			})
		}
	}
	for _, index := range c.t.Indexes {
		if !affected[index.OID] || index.IsPlain() {
			continue
		}
		replaceElement(c.t.Indexes, index, func(i *catalog.Index) {
			i.Exprs = slices.Clone(i.Exprs)
			for key := range i.Exprs {
				i.Exprs[key] = addCasts(&i.Exprs[key], bind.IndexExpr, types.T{})
			}
			if i.Predicate != nil {
				i.Predicate = new(addCasts(i.Predicate, bind.IndexPredicate, types.Bool))
			}
		})
	}
	return firstErr
}

// retypeDefaultOrIdentity checks that the default of column attr is assignable to the new type, or changes the type of
// its identity sequence.
func (c *tableBuilder) retypeDefaultOrIdentity(attr catalog.Attr) error {
	column := &c.t.Columns[attr]
	if column.Default != nil {
		_, err := bind.TableExpr(c.newBindEnv(), c.t, column.Default, getDefaultExprKind(column), column.Type)
		if err != nil {
			return pgerr.New(pgerr.DatatypeMismatch, `default for column "%s" cannot be cast automatically to type %s`,
				column.Name, column.Type.WithoutModifier())
		}
	}
	if column.Identity == catalog.NoIdentity {
		return nil
	}
	if _, ok := sequenceMaxValues[column.Type.OID]; !ok {
		return errIdentityType
	}
	sequence := c.getCatalog().FindTable(column.Sequence).Clone()
	sequence.Sequence = copyAndModify(sequence.Sequence, func(s *catalog.Sequence) {
		retypeSequence(s, column.Type.OID)
	})
	return c.configureSequence(sequence, nil, false)
}

// revalidateRows validates the converted rows against the NOT NULL and CHECK constraints of final.
func (c *tableBuilder) revalidateRows(final *catalog.Table, attr catalog.Attr, affected map[catalog.OID]bool) error {
	if final.Columns[attr].NotNull {
		if err := c.verifyNotNull(c.t, attr); err != nil {
			return err
		}
	}
	return tryForEach(final.Checks, func(check *catalog.Check) error {
		switch {
		case !affected[check.OID]:
			return nil
		case check.NotValid:
			_, err := bind.TableExpr(c.newBindEnv(), c.t, &check.Expr, bind.CheckExpr, types.Bool)
			return clearErrorPosition(err)
		}
		return c.verifyCheck(c.t, check)
	})
}

// revalidateForeignKeys validates the affected foreign keys from and to the table.
func (c *tableBuilder) revalidateForeignKeys(affected map[catalog.OID]bool) error {
	refs := c.getCatalog().ListReferencingKeys(c.t.OID)
	for _, key := range c.t.ForeignKeys {
		refs = append(refs, catalog.ForeignKeyReference{Table: c.getCatalog().FindTable(c.t.OID), Key: key})
	}
	return tryForEach(refs, func(ref catalog.ForeignKeyReference) error {
		if !affected[ref.Key.OID] {
			return nil
		}
		if err := checkForeignKey(ref.Table, ref.Key, c.getCatalog().FindTable(ref.Key.Target)); err != nil ||
			ref.Key.NotValid {
			return err
		}
		if err := c.tx.LockTable(ref.Table.OID, lock.ShareRowExclusive, false); err != nil {
			return err
		}
		originalCatalog, withoutForeignKeys := c.getCatalog(), ref.Table.Clone()
		withoutForeignKeys.ForeignKeys = nil
		c.putObject(withoutForeignKeys)
		defer c.tx.SetCatalog(originalCatalog)
		return c.verifyForeignKey(withoutForeignKeys, ref.Key)
	})
}

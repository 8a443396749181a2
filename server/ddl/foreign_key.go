package ddl

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/lock"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
)

var referentialActions = map[string]catalog.Action{
	"a": catalog.NoAction, "r": catalog.Restrict, "c": catalog.Cascade, "n": catalog.SetNull, "d": catalog.SetDefault,
}

const foreignKeyErrorContext = "referenced in foreign key constraint "

func (c *tableBuilder) addForeignKey(k pendingConstraint) error {
	target, err := c.lockReferencedTable(k.Pktable)
	if err != nil {
		return err
	}
	key := &catalog.ForeignKey{
		OID: c.tx.NewOID(), Target: target.OID, Deferrable: k.deferrable, InitiallyDeferred: k.deferred,
		OnDelete: referentialActions[k.FkDelAction], OnUpdate: referentialActions[k.FkUpdAction],
		MatchFull: k.FkMatchtype == "f", NotValid: k.SkipValidation && !c.isNew,
	}
	if key.Attrs, err = resolveColumns(c.t, k.getColumnNames(k.FkAttrs), foreignKeyErrorContext); err != nil {
		return err
	}
	if key.Name, err = c.chooseConstraintName(k.Conname, key.Attrs, "fkey"); err != nil {
		return err
	}
	if key.DeleteAttrs, err = resolveColumns(c.t, parser.ExtractStrings(k.FkDelSetCols),
		foreignKeyErrorContext); err != nil {
		return err
	}
	if err := resolveTargetKey(key, target, parser.ExtractStrings(k.PkAttrs)); err != nil {
		return err
	}
	if err := cmp.Or(c.getAuthority().RequireColumnPrivilege(target, catalog.References, key.TargetAttrs),
		checkForeignKey(c.t, key, target)); err != nil {
		return err
	}
	if !c.isNew && !key.NotValid {
		if err := c.verifyForeignKey(c.t, key); err != nil {
			return err
		}
	}
	c.t.ForeignKeys = append(c.t.ForeignKeys, key)
	return nil
}

// lockReferencedTable resolves the target of a foreign key and locks it against writers. It stores a new catalog
// version of the target, so that a blocked writer restarts and enforces the new key.
func (c *tableBuilder) lockReferencedTable(rv *pg.RangeVar) (*catalog.Table, error) {
	target, err := c.resolveTable(getRelationName(rv), catalog.KindTable)
	if err != nil {
		return nil, err
	}
	if target.Temporary != c.t.Temporary {
		kind := selectValue(c.t.Temporary, "temporary", "permanent")
		return nil, pgerr.New(pgerr.InvalidTableDefinition,
			"constraints on %s tables may reference only %s tables", kind, kind)
	}
	if target.OnCommit == catalog.DeleteRows && c.t.OnCommit == catalog.PreserveRows {
		return nil, pgerr.New(pgerr.FeatureNotSupported, "unsupported ON COMMIT and foreign key combination")
	}
	if err := c.tx.LockTable(target.OID, lock.ShareRowExclusive, false); err != nil {
		return nil, err
	}
	c.putObject(target)
	return target, nil
}

// resolveTargetKey sets key.TargetAttrs and key.TargetIndex from names, or from the primary key of target if names is
// empty.
func resolveTargetKey(key *catalog.ForeignKey, target *catalog.Table, names []string) (err error) {
	if len(names) == 0 {
		primary := target.PrimaryKey()
		if primary == nil {
			return pgerr.New(pgerr.UndefinedObject, `there is no primary key for referenced table "%s"`, target.Name)
		}
		names = target.GetColumnNames(primary.Attrs)
	}
	if key.TargetAttrs, err = resolveColumns(target, names, foreignKeyErrorContext); err != nil {
		return err
	}
	requiredAttrs := slices.Sorted(slices.Values(key.TargetAttrs))
	if len(slices.Compact(slices.Clone(requiredAttrs))) < len(requiredAttrs) {
		return pgerr.New(pgerr.InvalidForeignKey, "foreign key referenced-columns list must not contain duplicates")
	}
	err = pgerr.New(pgerr.InvalidForeignKey,
		`there is no unique constraint matching given keys for referenced table "%s"`, target.Name)
	for _, index := range target.Indexes {
		if !index.Unique || !index.IsPlain() ||
			!slices.Equal(requiredAttrs, slices.Sorted(slices.Values(index.Attrs))) {
			continue
		}
		if !index.Deferrable {
			key.TargetIndex = index.OID
			return nil
		}
		err = pgerr.New(pgerr.ObjectNotInPrerequisiteState,
			`cannot use a deferrable unique constraint for referenced table "%s"`, target.Name)
	}
	return err
}

// checkForeignKey checks that the columns of key are compatible with the referenced columns and with its referential
// actions.
func checkForeignKey(t *catalog.Table, key *catalog.ForeignKey, target *catalog.Table) error {
	if len(key.Attrs) != len(key.TargetAttrs) {
		return pgerr.New(pgerr.InvalidForeignKey,
			"number of referencing and referenced columns for foreign key disagree")
	}
	for _, attr := range key.DeleteAttrs {
		if !slices.Contains(key.Attrs, attr) {
			return pgerr.New(pgerr.InvalidColumnReference,
				`column "%s" referenced in ON DELETE SET action must be part of foreign key`, t.Columns[attr].Name)
		}
	}
	for i, attr := range key.Attrs {
		from, to := &t.Columns[attr], &target.Columns[key.TargetAttrs[i]]
		if from.Generated && (key.OnUpdate >= catalog.Cascade || key.OnDelete >= catalog.SetNull) {
			return pgerr.New(pgerr.SyntaxError, "invalid action for foreign key constraint containing generated column")
		}
		sameFamily := from.Type.Category == to.Type.Category && from.Type.Layout == to.Type.Layout &&
			function.CanCast(to.Type, from.Type, function.Implicit)
		if !sameFamily && !function.CanCast(from.Type, to.Type, function.Implicit) {
			return pgerr.New(pgerr.DatatypeMismatch, `foreign key constraint "%s" cannot be implemented`, key.Name).
				WithDetail(`Key columns "%s" and "%s" are of incompatible types: %s and %s.`, from.Name, to.Name,
					from.Type.WithoutModifier(), to.Type.WithoutModifier())
		}
	}
	return nil
}

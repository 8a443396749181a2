package ddl

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

func (r *executor) createView(n *pg.ViewStmt) error {
	if n.View.Relpersistence == "u" {
		return pgerr.New(pgerr.SyntaxError, "views cannot be unlogged because they do not have storage")
	}
	defined, err := bind.DefineView(r.newBindEnv(), r.stmt)
	if err != nil {
		return err
	}
	temporary := n.View.Relpersistence == "t"
	if !temporary && r.hasTempDependency(&defined.Query) {
		r.sendNoticef(`view "%s" will be a temporary view`, n.View.Relname)
		temporary = true
	}
	schema, err := r.resolveCreationSchema(getRelationName(n.View), temporary)
	if err != nil {
		return err
	}
	t, _ := r.getCatalog().FindRelationByName(schema.OID, n.View.Relname)
	if t != nil && n.Replace {
		t, err = r.getTableForUpdate(qualifiedName{schema: schema.Name, name: n.View.Relname}, catalog.KindView)
	} else {
		t, err = r.newRelationInSchema(schema, n.View.Relname, catalog.KindView)
	}
	if err != nil {
		return err
	}
	if err := r.defineView(t, defined); err != nil {
		return err
	}
	t.Options = nil
	if n.WithCheckOption > pg.ViewCheckOption_NO_CHECK_OPTION {
		t.Options = []string{
			"check_option=" + selectValue(n.WithCheckOption == pg.ViewCheckOption_LOCAL_CHECK_OPTION,
				"local", "cascaded"),
		}
	}
	if err := setRelationOptions(t, n.Options, false); err != nil {
		return err
	}
	if err := r.storeView(t); err != nil {
		return err
	}
	return r.CheckDeclarations(r.getCatalog().FindTable(t.OID))
}

func (r *executor) hasTempDependency(query *catalog.SQL) bool {
	return slices.ContainsFunc(query.ResolvedNames, func(resolved catalog.ResolvedName) bool {
		t := r.getCatalog().FindTable(resolved.Object)
		return t != nil && t.Temporary
	})
}

// defineView sets the query of view t. The existing columns must be an unchanged prefix of the new columns.
func (r *executor) defineView(t *catalog.Table, defined *bind.View) error {
	if len(defined.Columns) < len(t.Columns) {
		return pgerr.New(pgerr.InvalidTableDefinition, "cannot drop columns from view")
	}
	for i, old := range t.Columns {
		switch replacement := defined.Columns[i]; {
		case replacement.Name != old.Name:
			return pgerr.New(pgerr.InvalidTableDefinition, `cannot change name of view column "%s" to "%s"`, old.Name,
				replacement.Name).
				WithHint("Use ALTER VIEW ... RENAME COLUMN ... to change name of view column instead.")
		case replacement.Type.WireOID() != old.Type.WireOID() || replacement.Type.Mod != old.Type.Mod:
			return pgerr.New(pgerr.InvalidTableDefinition, `cannot change data type of view column "%s" from %s to %s`,
				old.Name, old.Type, replacement.Type)
		}
	}
	if err := r.checkAssociationsPreserved(t, defined.Associations); err != nil {
		return err
	}
	for _, added := range defined.Columns[len(t.Columns):] {
		if err := r.checkRowTypeAlterable(t, added.Type); err != nil {
			return err
		}
	}
	t.View = &catalog.View{Query: defined.Query, Rule: r.tx.NewOID()}
	t.Associations = defined.Associations
	return tryForEach(defined.Columns[len(t.Columns):], func(column catalog.Column) error {
		return appendColumn(t, catalog.Column{Name: column.Name, Type: column.Type})
	})
}

// checkAssociationsPreserved rejects dropping or retargeting an association of t while other objects depend on t, since
// they may traverse the association.
func (r *executor) checkAssociationsPreserved(t *catalog.Table, replacements []*catalog.Association) error {
	return tryForEach(t.Associations, func(old *catalog.Association) error {
		kept := slices.ContainsFunc(replacements, func(a *catalog.Association) bool {
			return a.Name == old.Name && a.Target == old.Target && a.TargetSchema == old.TargetSchema &&
				a.FromName == old.FromName
		})
		if kept || !slices.ContainsFunc(slices.Collect(r.getCatalog().IterateDependents(t.OID)),
			func(dependent catalog.Object) bool { return dependent.ID() != t.OID }) {
			return nil
		}
		return pgerr.New(pgerr.InvalidTableDefinition,
			`cannot drop association "%s" of "%s", or change its target, while other objects depend on it`,
			old.Name, t.Name)
	})
}

// storeView determines whether t is automatically updatable, which WITH CHECK OPTION requires, and stores it in the
// catalog.
func (r *executor) storeView(t *catalog.Table) error {
	r.putObject(t)
	updatable := bind.IsUpdatable(r.newBindEnv(), r.getCatalog().FindTable(t.OID))
	if !updatable && t.View.CheckOption != "" {
		return pgerr.New(pgerr.FeatureNotSupported,
			"WITH CHECK OPTION is supported only on automatically updatable views")
	}
	t.View = copyAndModify(t.View, func(v *catalog.View) { v.Updatable = updatable })
	r.putObject(t)
	return nil
}

// setRelationOptions sets or resets the storage parameters of t. For a view, it also applies check_option and
// security_invoker.
func setRelationOptions(t *catalog.Table, nodes []*pg.Node, reset bool) (err error) {
	if t.Options, err = applyStorageParameters(t.Options, nodes, t.Kind == catalog.KindView, reset); err != nil ||
		t.Kind != catalog.KindView {
		return err
	}
	t.View = copyAndModify(t.View, func(v *catalog.View) { v.CheckOption, v.SecurityInvoker = "", false })
	return tryForEach(t.Options, func(option string) error {
		name, text, _ := strings.Cut(option, "=")
		on, err := types.Bool.Parse(text, nil)
		switch {
		case name == "check_option" && (text == "local" || text == "cascaded"):
			t.View.CheckOption = text
		case name == "check_option" || err != nil:
			return pgerr.New(pgerr.InvalidParameterValue, `invalid value for option "%s": %s`, name, text)
		case name == "security_invoker":
			t.View.SecurityInvoker = on.Int != 0
		}
		return nil
	})
}

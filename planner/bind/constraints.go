package bind

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

var clauseCopyWhere = clause{name: "COPY FROM WHERE conditions", forbidsSubqueries: true}

// BoundCopy is a bound COPY FROM.
type BoundCopy struct {
	Constraints *plan.TableConstraints
	// Filter is the WHERE condition, or nil. Like a constraint, it uses the column IDs of plan.ConvertAttrToColID.
	Filter       plan.Expr
	Requirements []catalog.PrivilegeRequirement
}

// CopyFrom binds a COPY FROM into the columns attrs of table, with the optional condition where.
func CopyFrom(
	env *Env, stmt *parser.Statement, table *catalog.Table, attrs []catalog.Attr, where *pg.Node,
) (_ *BoundCopy, err error) {
	defer catchError(&err)
	b := newConstraintBinder(env, table).binder
	b.sourceText.ext = stmt.Ext
	rte := newTableEntry(table, table.Name, listColumnNames(table))
	for _, c := range rte.columns {
		c.define = func() plan.Expr {
			if table.Columns[c.attr].Generated {
				throwError(pgerr.NewUnsupported("a generated column in COPY FROM WHERE conditions"))
			}
			return b.columns.NewRef(plan.ConvertAttrToColID(c.attr))
		}
	}
	s := newScope(nil)
	s.entries = []*rangeTableEntry{rte}
	load := &BoundCopy{Constraints: b.getConstraints(table), Filter: b.bindCondition(s, where, clauseCopyWhere)}
	if load.Filter != nil && hasSubquery(load.Filter) {
		throwError(pgerr.NewUnsupported("a function that runs a query in %s", clauseCopyWhere.name))
	}
	b.security.requirePrivilege(table, catalog.Insert, attrs...)
	load.Requirements = b.security.listRequirements()
	return load, nil
}

// getConstraints returns the defaults and constraints of table. They are cached per catalog version.
func (b *binder) getConstraints(table *catalog.Table) *plan.TableConstraints {
	type constraintsKey struct{ viewKey }
	return catalog.Memoize(b.env.Resolver.Catalog, constraintsKey{newViewKey(b.env, table)},
		func() *plan.TableConstraints {
			return (&constraintGraph{b.env, map[catalog.OID]*plan.TableConstraints{}}).bindTable(table)
		})
}

// constraintGraph binds the constraints of a table, and of the tables reachable through its referential actions.
type constraintGraph struct {
	env   *Env
	bound map[catalog.OID]*plan.TableConstraints
}

// constraintBinder binds the defaults and constraints of table. In its binder, the table's columns have the IDs of
// plan.ConvertAttrToColID.
type constraintBinder struct {
	binder *binder
	table  *catalog.Table
}

func newConstraintBinder(env *Env, table *catalog.Table) constraintBinder {
	b := newBinder(env, &parser.Extensions{})
	for attr := range table.Columns {
		b.columns.Add(table.Columns[attr].Name, table.Columns[attr].Type)
	}
	return constraintBinder{b, table}
}

func (r *constraintGraph) bindTable(table *catalog.Table) *plan.TableConstraints {
	if constraints := r.bound[table.OID]; constraints != nil {
		return constraints
	}
	constraints := newConstraintBinder(r.env, table).bindLocalConstraints()
	cat := r.env.Resolver.Catalog
	r.bound[table.OID] = constraints
	for _, key := range table.ForeignKeys {
		constraints.References = append(constraints.References,
			r.bindForeignKey(key, constraints, &plan.TableConstraints{Table: cat.FindTable(key.Target)}))
	}
	referrers := cat.ListReferencingKeys(table.OID)
	slices.SortFunc(referrers, func(a, b catalog.ForeignKeyReference) int { return cmp.Compare(a.Key.OID, b.Key.OID) })
	for _, ref := range referrers {
		from := &plan.TableConstraints{Table: ref.Table}
		if max(ref.Key.OnDelete, ref.Key.OnUpdate) > catalog.Restrict {
			from = r.bindTable(ref.Table)
		}
		constraints.Referrers = append(constraints.Referrers, r.bindForeignKey(ref.Key, from, constraints))
	}
	return constraints
}

// bindLocalConstraints binds the table's defaults and constraints, except its foreign keys.
func (cb constraintBinder) bindLocalConstraints() *plan.TableConstraints {
	constraints := &plan.TableConstraints{Table: cb.table, Defaults: make([]plan.Expr, len(cb.table.Columns))}
	for _, attr := range cb.table.ListAttrs() {
		column := &cb.table.Columns[attr]
		constraints.Checks = append(constraints.Checks, cb.bindDomainChecks(attr)...)
		constraints.Defaults[attr] = cb.binder.bindColumnDefault(cb.table, attr)
		if !column.Generated {
			continue
		}
		if constraints.Generated == nil {
			constraints.Generated = make([]plan.Expr, len(cb.table.Columns))
		}
		constraints.Generated[attr] = cb.bindExpr(column.Default, GeneratedExpr, column.Type)
	}
	for _, check := range cb.table.Checks {
		constraints.Checks = append(constraints.Checks,
			plan.CheckConstraint{Name: check.Name, Cond: cb.bindExpr(&check.Expr, CheckExpr, types.Bool)})
	}
	slices.SortStableFunc(constraints.Checks, func(a, b plan.CheckConstraint) int {
		return cmp.Compare(a.Name, b.Name)
	})
	for _, index := range cb.table.Indexes {
		if index.Unique {
			constraints.Uniques = append(constraints.Uniques, cb.bindIndex(index))
		} else if cond := bindIndexCheck(cb.binder.env, cb.table, index); cond != nil {
			constraints.Checks = append(constraints.Checks, plan.CheckConstraint{Name: index.Name, Cond: cond})
		}
	}
	return constraints
}

func (cb constraintBinder) bindIndex(index *catalog.Index) *plan.UniqueConstraint {
	constraint := &plan.UniqueConstraint{IndexDefinition: plan.IndexDefinition{Index: index}}
	exprs := index.Exprs
	for _, attr := range index.Attrs {
		if attr == noAttr {
			constraint.Keys = append(constraint.Keys, cb.bindExpr(&exprs[0], IndexExpr, types.T{}))
			exprs = exprs[1:]
		} else {
			constraint.Keys = append(constraint.Keys, cb.binder.columns.NewRef(plan.ConvertAttrToColID(attr)))
		}
	}
	read := plan.CollectCols(constraint.Keys...)
	if index.Predicate != nil {
		constraint.Where = cb.bindExpr(index.Predicate, IndexPredicate, types.Bool)
		read.AddAll(plan.CollectCols(constraint.Where))
	}
	constraint.Reads = mapSlice(read.ToSlice(), plan.ConvertColIDToAttr)
	return constraint
}

func (cb constraintBinder) bindExpr(sql *catalog.SQL, kind ExprKind, resultType types.T) plan.Expr {
	return cb.binder.bindStoredExpr(sql, cb.table, kind, resultType,
		func(attr catalog.Attr) plan.Expr { return cb.binder.columns.NewRef(plan.ConvertAttrToColID(attr)) })
}

// bindColumnDefault returns the default of a column, or nil if the default is NULL or the column is generated.
func (b *binder) bindColumnDefault(table *catalog.Table, attr catalog.Attr) plan.Expr {
	column := &table.Columns[attr]
	switch sql := b.env.Resolver.Catalog.ResolveDefault(column); {
	case column.Identity != catalog.NoIdentity:
		next := b.callBuiltin("identity_nextval", pgerr.NoPosition, newIntConst(int64(column.Sequence), types.RegClass))
		return b.coerceForColumn(next, column.Type, column.Name, pgerr.NoPosition)
	case sql == nil || column.Generated:
		return nil
	default:
		return b.bindStoredExpr(sql, table, DefaultExpr, column.Type.WithMod(column.Type.Mod), nil)
	}
}

func (r *constraintGraph) bindForeignKey(
	key *catalog.ForeignKey, from, to *plan.TableConstraints,
) *plan.ForeignKeyConstraint {
	ref := &plan.ForeignKeyConstraint{Key: key, From: from, To: to}
	b := newConstraintBinder(r.env, to.Table).binder
	needsNoConversion := true
	for i, attr := range key.Attrs {
		column, targetType := &from.Table.Columns[attr], to.Table.Columns[key.TargetAttrs[i]].Type
		source, target := &plan.Col{ID: plan.ConvertAttrToColID(i), T: column.Type},
			&plan.Col{ID: plan.ConvertAttrToColID(i), T: targetType}
		asTarget := b.convertKey(source, targetType)
		needsNoConversion = needsNoConversion && plan.Equal(asTarget, plan.RelabelType(source, targetType)) &&
			plan.HasSameEquality(column.Type, targetType)
		ref.AsTarget, ref.AsSource = append(ref.AsTarget, asTarget),
			append(ref.AsSource, b.convertKey(target, column.Type))
		if key.OnUpdate == catalog.Cascade {
			ref.Cascaded = append(ref.Cascaded, b.coerceForColumn(target, column.Type, column.Name, pgerr.NoPosition))
		}
	}
	if needsNoConversion {
		ref.AsTarget, ref.AsSource = nil, nil
	}
	return ref
}

// convertKey returns the value of type t that equals key, or NULL if there is none.
func (b *binder) convertKey(key plan.Expr, t types.T) plan.Expr {
	keyType := key.Type()
	if keyType.Is(t) ||
		keyType.Layout == t.Layout && keyType.Category == types.CategoryNumeric && keyType.Layout != types.LayoutBytes {
		return plan.RelabelType(key, t) // integers of all widths have one layout, as do floats
	}
	converted := b.coerce(key, t.WithoutModifier(), function.Explicit)
	if keyType.Category == types.CategoryString {
		return converted
	}
	return buildValueOrNull(b.applyOperator("=", pgerr.NoPosition, converted, key), converted)
}

// TableConstraints binds the defaults and constraints of table outside any statement.
func TableConstraints(env *Env, table *catalog.Table) (_ *plan.TableConstraints, err error) {
	defer catchError(&err)
	return newBinder(env, nil).getConstraints(table), nil
}

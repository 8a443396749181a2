package ddl

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/lock"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

func (r *executor) createDomain(n *pg.CreateDomainStmt) error {
	q := parseQualifiedName(parser.ExtractStrings(n.Domainname))
	schema, err := r.resolveCreationSchema(q, false)
	if err != nil {
		return err
	}
	d := &catalog.Domain{OID: r.tx.NewOID(), Schema: schema.OID, Name: q.name}
	d.Base, err = r.resolveColumnType(&pg.ColumnDef{Colname: q.name, TypeName: n.TypeName, CollClause: n.CollClause})
	if err := cmp.Or(r.checkTypeNameAvailable(schema.OID, q.name), err); err != nil {
		return err
	}
	if checkColumnType(catalog.Column{Type: d.Base}) != nil {
		return pgerr.New(pgerr.DatatypeMismatch, `"%s" is not a valid base type for a domain`, d.Base)
	}
	r.initOwnerAndGrants(d)
	if err := tryForEach(n.Constraints,
		func(k *pg.Node) error { return r.applyDomainConstraint(d, k.GetConstraint()) }); err != nil {
		return err
	}
	r.putObject(d)
	return nil
}

func (r *executor) applyDomainConstraint(d *catalog.Domain, k *pg.Constraint) error {
	switch k.Contype {
	case pg.ConstrType_CONSTR_NOTNULL:
		d.NotNull = true
	case pg.ConstrType_CONSTR_NULL:
	case pg.ConstrType_CONSTR_DEFAULT:
		return r.setDomainDefault(d, k.RawExpr)
	case pg.ConstrType_CONSTR_CHECK:
		t := d.BuildValueTable()
		sql, _, err := bind.DefineExpr(r.newBindEnv(), r.stmt, k.RawExpr, t, bind.CheckExpr, types.Bool)
		if err != nil {
			return err
		}
		check := &catalog.Check{OID: r.tx.NewOID(), Expr: sql, NotValid: k.SkipValidation}
		check.Name, err = (&tableBuilder{executor: r, t: t}).chooseConstraintName(k.Conname, nil, "check")
		d.Checks = append(slices.Clone(d.Checks), check)
		slices.SortFunc(d.Checks, func(a, b *catalog.Check) int { return cmp.Compare(a.Name, b.Name) })
		return err
	default:
		return pgerr.New(pgerr.SyntaxError, "this kind of constraint is not possible for domains").
			WithPosition(int(k.Location))
	}
	return nil
}

func (r *executor) setDomainDefault(d *catalog.Domain, node *pg.Node) error {
	d.Default = nil
	if node == nil {
		return nil
	}
	sql, _, err := bind.DefineExpr(r.newBindEnv(), r.stmt, node, d.BuildValueTable(), bind.DefaultExpr, d.Base)
	d.Default = &sql
	return err
}

func (r *executor) alterDomain(n *pg.AlterDomainStmt) error {
	found, err := r.resolveOwnedObject(pg.ObjectType_OBJECT_DOMAIN, pg.MakeListNode(n.TypeName))
	if err != nil {
		return err
	}
	d := new(*found.object.(*catalog.Domain))
	switch n.Subtype {
	case "T":
		err = r.setDomainDefault(d, n.Def)
	case "N":
		d.NotNull = false
	case "O":
		d.NotNull = true
		err = r.verifyDomainNotNull(d)
	case "C":
		err = r.addDomainConstraint(d, n.Def.GetConstraint())
	case "X":
		err = r.downgradeToNotice(n.MissingOk, editDomainCheck(d, n.Name, func(k *catalog.Check) { k.OID = 0 }))
		d.Checks = slices.DeleteFunc(d.Checks, func(k *catalog.Check) bool { return k.OID == 0 })
	default:
		var validated *catalog.Check
		if err = editDomainCheck(d, n.Name, func(k *catalog.Check) { k.NotValid, validated = false, k }); err == nil {
			err = r.verifyDomainCheck(d, validated)
		}
	}
	r.putObject(d)
	return err
}

// addDomainConstraint calls applyDomainConstraint and validates the domain's stored values, unless k is NOT VALID.
func (r *executor) addDomainConstraint(d *catalog.Domain, k *pg.Constraint) error {
	existing := d.Checks
	if err := r.applyDomainConstraint(d, k); err != nil || k.SkipValidation {
		return err
	}
	if k.Contype == pg.ConstrType_CONSTR_NOTNULL {
		return r.verifyDomainNotNull(d)
	}
	return tryForEach(d.Checks, func(check *catalog.Check) error {
		if slices.Contains(existing, check) {
			return nil
		}
		return r.verifyDomainCheck(d, check)
	})
}

// editDomainCheck applies change to the named check constraint of d, which must be a private copy.
func editDomainCheck(d *catalog.Domain, name string, change func(*catalog.Check)) error {
	d.Checks = slices.Clone(d.Checks)
	index := slices.IndexFunc(d.Checks, func(k *catalog.Check) bool { return k.Name == name })
	if index < 0 {
		return pgerr.New(pgerr.UndefinedObject, `constraint "%s" of domain "%s" does not exist`, name, d.Name)
	}
	replaceElement(d.Checks, d.Checks[index], change)
	return nil
}

// visitDomainColumns locks and visits each stored column whose type is domain or is derived from it. It stores a new
// catalog version of each visited object, so that a statement blocked on the lock is rebound.
func (r *executor) visitDomainColumns(domain catalog.OID, visit func(*catalog.Table, catalog.Attr) error) error {
	return tryForEach(slices.Collect(r.getCatalog().IterateDependents(domain)), func(dependent catalog.Object) error {
		if d, ok := dependent.(*catalog.Domain); ok && d.Base.Domain == domain {
			if err := r.lockObject(d.OID); err != nil {
				return err
			}
			r.putObject(new(*d))
			return r.visitDomainColumns(d.OID, visit)
		}
		t, ok := dependent.(*catalog.Table)
		if !ok || !t.IsStored() {
			return nil
		}
		return tryForEach(t.ListAttrs(), func(attr catalog.Attr) error {
			if t.Columns[attr].Type.Domain != domain {
				return nil
			}
			if err := r.tx.LockTable(t.OID, lock.ShareRowExclusive, false); err != nil {
				return err
			}
			r.putObject(r.getCatalog().FindTable(t.OID))
			return visit(r.getCatalog().FindTable(t.OID), attr)
		})
	})
}

func (r *executor) verifyDomainNotNull(d *catalog.Domain) error {
	return r.visitDomainColumns(d.OID, r.verifyNotNull)
}

func (r *executor) verifyDomainCheck(d *catalog.Domain, check *catalog.Check) error {
	return r.visitDomainColumns(d.OID, func(t *catalog.Table, attr catalog.Attr) error {
		bound, err := bind.TableExpr(r.newBindEnv(), d.BuildValueTable(), &check.Expr, bind.CheckExpr, types.Bool)
		if err != nil {
			return clearErrorPosition(err)
		}
		for i := range bound.Cols {
			bound.Cols[i].Attr = attr
		}
		violation := pgerr.New(pgerr.CheckViolation,
			`column "%s" of table "%s" contains values that violate the new constraint`, t.Columns[attr].Name, t.Name)
		violation.Column = t.Columns[attr].Name
		return r.verifyCondition(t, bound, r.annotateViolation(violation, t, ""))
	})
}

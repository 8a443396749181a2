package bind

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// domainConstraint is a domain's constraint, bound over one value.
type domainConstraint struct {
	plan.CheckConstraint
	violation *pgerr.Error
}

// bindDomainConstraints binds the constraints of the domain t, and of its base domains, over value.
func (b *binder) bindDomainConstraints(value plan.Expr, t types.T) (constraints []domainConstraint) {
	chain := b.env.Resolver.Catalog.ListDomainChain(t)
	if slices.ContainsFunc(chain, func(d *catalog.Domain) bool { return d.NotNull }) {
		violation := pgerr.New(pgerr.NotNullViolation, "domain %s does not allow null values", chain[0].Name)
		constraints = append(constraints,
			domainConstraint{plan.CheckConstraint{Cond: buildIsNull(value, false)}, violation})
	}
	// The current definition depends on the domain, but not on the objects that its constraints reference.
	defer func(d *definitionRecorder) { b.definitionRecorder = d }(b.definitionRecorder)
	b.definitionRecorder = nil
	for _, d := range slices.Backward(chain) {
		for _, check := range d.Checks {
			cond := b.bindStoredExpr(&check.Expr, d.BuildValueTable(), CheckExpr, types.Bool,
				func(catalog.Attr) plan.Expr { return value })
			violation := pgerr.New(pgerr.CheckViolation, `value for domain %s violates check constraint "%s"`,
				chain[0].Name, check.Name)
			constraints = append(constraints, domainConstraint{
				plan.CheckConstraint{Name: check.Name, Cond: cond, OnAssignment: check.NotValid}, violation,
			})
		}
	}
	return constraints
}

// guardExpr returns an expression that raises the violation if the constraint is false, and otherwise evaluates then.
func (r domainConstraint) guardExpr(then plan.Expr) plan.Expr {
	return buildConditional(buildNot(r.Cond),
		buildRaise(r.violation.Code, newTextConst(r.violation.Message), then.Type()), then)
}

// coerceToDomain checks e, which has the base type of the domain to, against the domain's constraints.
func (b *binder) coerceToDomain(e plan.Expr, to types.T) plan.Expr {
	return b.evaluateOnce(e, func(value plan.Expr) plan.Expr {
		return enforceConstraints(b.bindDomainConstraints(value, to), plan.RelabelType(value, to))
	})
}

func enforceConstraints(constraints []domainConstraint, then plan.Expr) plan.Expr {
	for _, constraint := range slices.Backward(constraints) {
		then = constraint.guardExpr(then)
	}
	return then
}

// checkAssignment checks a value that an update assigns to a column of type t against the NOT VALID constraints of that
// domain. The table's constraints include the other ones.
func (b *binder) checkAssignment(e plan.Expr, t types.T) plan.Expr {
	hasUnvalidated := slices.ContainsFunc(b.env.Resolver.Catalog.ListDomainChain(t), func(d *catalog.Domain) bool {
		return slices.ContainsFunc(d.Checks, func(check *catalog.Check) bool { return check.NotValid })
	})
	if !hasUnvalidated {
		return e
	}
	return b.evaluateOnce(e, func(value plan.Expr) plan.Expr {
		return enforceConstraints(slices.DeleteFunc(b.bindDomainConstraints(value, t),
			func(constraint domainConstraint) bool { return !constraint.OnAssignment }), value)
	})
}

// bindDomainChecks returns the domain constraints of the column attr as check constraints of the table.
func (cb constraintBinder) bindDomainChecks(attr catalog.Attr) (checks []plan.CheckConstraint) {
	column := &cb.table.Columns[attr]
	for _, constraint := range cb.binder.bindDomainConstraints(cb.binder.columns.NewRef(plan.ConvertAttrToColID(attr)),
		column.Type) {
		if constraint.OnAssignment && column.Generated { // the generation expression checks the value
			continue
		}
		if constraint.OnAssignment || constraint.Name == "" { // NOT NULL has a different SQLSTATE
			constraint.Cond = constraint.guardExpr(plan.NewBool(true))
		}
		constraint.Attr = attr
		checks = append(checks, constraint.CheckConstraint)
	}
	return checks
}

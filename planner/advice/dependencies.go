package advice

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/coppicedb/coppice/catalog"
)

// ExamineWithDependencies is Examine, but also checks the declarations of the relations that t depends on, at any
// depth, and reports each join that cannot be checked. The data of a model without findings therefore satisfies every
// declaration.
func (a *Advisor) ExamineWithDependencies(ctx context.Context, t *catalog.Table) (*Model, error) {
	timeoutCtx, cancel := context.WithTimeoutCause(ctx, examineTimeout, errCheckTimeout)
	defer cancel()
	top := a.examineRelation(timeoutCtx, t, examineOptions{reportsSkipped: true})
	check := &dependencyCheck{top: top, statuses: map[catalog.OID]Status{t.OID: ""}}
	for _, source := range slices.Concat(top.querySources, top.associationTargets) {
		source.Status = check.checkRelation(source.relation)
	}
	check.reportUnchecked()
	return &top.Model, context.Cause(ctx)
}

// dependencyCheck adds the violations in a model's dependencies to that model's findings.
type dependencyCheck struct {
	top *examination
	// statuses has Broken, NotChecked or "" for each visited relation, including its dependencies.
	statuses       map[catalog.OID]Status
	uncheckedNames []string
}

func (c *dependencyCheck) checkRelation(t *catalog.Table) Status {
	status, visited := c.statuses[t.OID]
	if visited {
		return status
	}
	c.statuses[t.OID] = ""
	e := c.top.examineRelation(c.top.ctx, t, examineOptions{declarationsOnly: true, reportsSkipped: true})
	for _, finding := range e.Findings {
		if finding.Kind == BrokenDeclaration {
			status = Broken
			c.reportViolation(e.Root, finding)
		}
	}
	if slices.ContainsFunc(e.Findings, func(f Finding) bool { return f.Kind == Unchecked }) {
		status = chooseWorse(status, NotChecked)
		c.uncheckedNames = append(c.uncheckedNames, t.Name)
	}
	for _, source := range e.querySources {
		status = chooseWorse(status, c.checkRelation(source.relation))
	}
	c.statuses[t.OID] = status
	return status
}

func chooseWorse(a, b Status) Status {
	if a == Broken || b == "" {
		return a
	}
	return b
}

func (c *dependencyCheck) reportViolation(source *Source, finding Finding) {
	finding.Problem = fmt.Sprintf("The data breaks the declaration of %s in %s %s. %s", finding.Subject, source.Kind,
		source.Name, finding.Problem)
	finding.Subject, finding.Schema = source.Name, source.Schema
	c.top.addFinding(finding)
}

// maxUncheckedNames bounds the relations that one finding lists.
const maxUncheckedNames = 10

func (c *dependencyCheck) reportUnchecked() {
	count := len(c.uncheckedNames)
	if count == 0 {
		return
	}
	names := strings.Join(c.uncheckedNames[:min(count, maxUncheckedNames)], ", ")
	if count > maxUncheckedNames {
		names += fmt.Sprintf(" and %d more", count-maxUncheckedNames)
	}
	c.top.addFinding(Finding{
		Kind: Unchecked, Subject: names, Problem: "Declarations that this model depends on could not be checked.",
		Fix: "Open each for the reason, as a role that may read its tables.",
	})
}

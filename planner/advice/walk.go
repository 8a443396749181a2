package advice

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/planner/explain"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/views"
)

// examination builds the model of one relation.
type examination struct {
	*Advisor
	Model
	ctx context.Context
	examineOptions
	// querySources are the relations that the query reads, and associationTargets those that only its associations
	// reference.
	querySources, associationTargets []*Source
	// followedJoins has the joins of the view's defining query, by name, so that an association among them is examined
	// once.
	followedJoins map[string]followedJoin
}

type followedJoin struct {
	declared plan.Declaration
	link     *Link
}

func (e *examination) addFinding(f Finding) {
	if !slices.Contains(e.Findings, f) {
		e.Findings = append(e.Findings, f)
	}
}

var errCheckTimeout = pgerr.New(pgerr.QueryCanceled, "the check took too long")

// reportCheckFailure reports err. Its message may quote a row, so it is included only if mayDiscloseMessage is set.
func (e *examination) reportCheckFailure(subject string, err error, mayDiscloseMessage bool) {
	reason := "the check failed with SQLSTATE " + string(pgerr.ConvertError(err).Code)
	fix := "Run a query that uses it, and look at that query's error or plan."
	switch {
	case errors.Is(context.Cause(e.ctx), errCheckTimeout):
		reason = errCheckTimeout.Message
	case e.ignoresErrors:
		return // for example, the target does not exist yet
	case errors.Is(err, errRowsNotReadable):
		reason, fix = errRowsNotReadable.Message, "Check it as a role that may read them."
	case mayDiscloseMessage:
		reason = pgerr.ConvertError(err).Message
	}
	e.addFinding(Finding{
		Kind: Unchecked, Subject: subject, Problem: "It could not be checked: " + reason + ".", Fix: fix,
	})
}

// reportSkipped reports a join that is correlated, recursive or volatile, and so cannot be checked in isolation.
func (e *examination) reportSkipped(j *plan.Join) {
	if e.reportsSkipped {
		e.addFinding(Finding{
			Kind: Unchecked, Subject: getJoinSubject(j),
			Problem: "It could not be checked: it is correlated or recursive, or calls a volatile function.",
			Fix:     "Run a query that uses it, and look at that query's plan.",
		})
	}
}

func (e *examination) examineQuery(view *catalog.Table) {
	bound, err := bind.ViewPlan(e.Env, view)
	if err != nil {
		e.reportCheckFailure(view.Name, err, true)
		return
	}
	e.followedJoins = map[string]followedJoin{}
	w := e.newWalker(bound)
	e.Root.Sources = append(e.Root.Sources, w.buildSource(bound.Query.Root, ""))
	e.querySources = w.relations
}

func (e *examination) examineAssociation(t *catalog.Table, def *catalog.Association) {
	bound, err := bind.AssociationPlan(e.Env, t, def.Name)
	if err != nil {
		e.reportCheckFailure(def.Name, err, true)
		e.Root.Sources = append(e.Root.Sources, &Source{
			Kind: "unresolved", Name: cmp.Or(def.Target, def.FromName), Alias: def.Name,
			Link: &Link{Kind: associationLink, Cardinality: def.Cardinality},
		})
		return
	}
	j := bound.Query.Root.(*plan.Join)
	if followed, ok := e.followedJoins[def.Name]; ok && followed.declared == j.Declared {
		followed.link.Kind = associationLink
		return
	}
	w := e.newWalker(bound)
	target := w.buildSource(j.Right, def.Name)
	target.Link = w.buildLink(j)
	target.Link.Kind, target.Link.Status = associationLink, OnDemand
	// A re-exported association is checked in the relation that declares it.
	if def.FromName == "" && isDeclared(j.Declared) && w.admitJoin(j) && w.checkDeclaration(j) {
		target.Link.Status = Broken
	}
	e.associationTargets = append(e.associationTargets, w.relations...)
	e.Root.Sources = append(e.Root.Sources, target)
}

// planWalker traverses one bound plan top-down.
type planWalker struct {
	*examination
	columns *plan.Columns
	printer explain.Printer
	// permissionErr is the reason why the user may not run the plan, or nil.
	permissionErr error
	// mayReadRows is set if the user may read all base tables of the plan, and so may get sample keys and proofs from
	// the data. mayCount is set if the user may run the queries that count violations.
	mayReadRows, mayCount bool
	// relations are the tables and views visited so far.
	relations []*Source
	// withs are the CTEs in scope, outermost first. visitedCTEs has the ids of those that are already in the model.
	withs       []*plan.With
	visitedCTEs plan.ColSet
	// inRecursion is set while the visited nodes read the previous iteration of a recursive query, and so cannot run in
	// isolation.
	inRecursion bool
	// requiredBy maps each column that the view reads regardless of the outer select list to the clause that reads it.
	requiredBy map[plan.ColID]string
}

func (e *examination) newWalker(bound *bind.Result) *planWalker {
	var nodes []plan.Node
	plan.WalkWithSubqueries(bound.Query.Root, func(n plan.Node) { nodes = append(nodes, n) })
	w := &planWalker{
		examination: e, columns: bound.Query.Columns, printer: explain.NewPrinter(bound.Query.Columns, nodes),
		requiredBy: map[plan.ColID]string{},
	}
	// in reverse, so that a join's alias for a view overrides the view's name
	for _, n := range slices.Backward(nodes) {
		if ref, ok := n.(*views.Ref); ok {
			w.printer.QualifyColumns(ref.View().Name, plan.DeriveOutputs(ref))
		} else if j, ok := n.(*plan.Join); ok && j.Declared.Name != "" {
			if ref, ok := plan.FindFirstLeaf(j.Right).(*views.Ref); ok {
				w.printer.QualifyColumns(j.Declared.Name, plan.DeriveOutputs(ref))
			}
		}
	}
	w.permissionErr = e.Env.Resolver.CheckPrivileges(bound.Requirements)
	w.mayReadRows = mayReadTables(e.Env.Resolver, bound.Requirements)
	w.mayCount = w.mayReadRows || mayReadSources(e.Env.Resolver, nodes)
	return w
}

func (w *planWalker) markRequired(cols plan.ColSet, reader string) {
	for col := range cols.All() {
		w.requiredBy[col] = cmp.Or(w.requiredBy[col], reader)
	}
}

// buildSource examines n and returns it as a node of the model. alias is its name in the enclosing join, or "".
func (w *planWalker) buildSource(n plan.Node, alias string) *Source {
	w.markRequiredCols(n)
	s := w.buildNodeSource(n, alias)
	s.cols = s.cols.Union(collectDefinedCols(n))
	for _, sub := range plan.ListSubqueries(n) {
		nested := w.buildSource(sub.Root, "")
		nested.Link = &Link{Kind: "subquery"}
		s.Sources = append(s.Sources, nested)
	}
	return s
}

// collectDefinedCols returns the columns that n adds to those of its inputs.
func collectDefinedCols(n plan.Node) plan.ColSet {
	return n.DeriveOutputs(make([]plan.ColSet, len(n.Inputs())))
}

func (w *planWalker) markRequiredCols(n plan.Node) {
	switch n := n.(type) {
	case *plan.Filter:
		w.markRequired(plan.CollectCols(n.Conds...), "the view's WHERE")
	case *plan.Aggregate:
		w.markRequired(plan.NewColSet(n.Keys...), "the view's GROUP BY or DISTINCT")
	case *plan.Limit:
		if sort, ok := n.Input.(*plan.Sort); ok {
			w.markRequired(plan.CollectMentionedCols(sort), "the ORDER BY of the view's LIMIT")
		}
	case *plan.Map:
		for _, def := range slices.Backward(n.Defs) {
			if reader := w.requiredBy[def.Col]; reader != "" {
				w.markRequired(plan.CollectCols(def.Expr), reader)
			}
		}
	}
}

func (w *planWalker) buildNodeSource(n plan.Node, alias string) *Source {
	switch n := n.(type) {
	case *plan.Scan:
		return w.addRelation(n.Table, n.Alias)
	case *plan.SystemScan:
		return w.newRelationSource(n.Table, n.Alias)
	case *views.Ref:
		return w.addRelation(n.View(), alias)
	case *plan.Values:
		return &Source{Kind: "values", Name: "VALUES", Alias: alias}
	case *plan.Generate:
		if _, isTableFunction := n.Input.(*plan.Values); isTableFunction {
			return &Source{Kind: "function", Name: n.Calls[0].Fn.Name, Alias: alias}
		}
	case *plan.Aggregate:
		return newCompositeSource("grouping", cmp.Or(alias, "GROUP BY"), w.buildSource(n.Input, ""))
	case *plan.Union:
		union := newCompositeSource("union", cmp.Or(alias, "UNION"))
		for _, branch := range n.Branches {
			union.Sources = append(union.Sources, w.buildSource(branch.Input, ""))
		}
		return union
	case *plan.Recursive:
		return w.buildRecursiveSource(n)
	case *plan.With:
		w.withs = append(w.withs, n)
		defer func() { w.withs = w.withs[:len(w.withs)-1] }()
		return w.buildSource(n.Body, alias)
	case *plan.SharedScan:
		return w.buildCTESource(n)
	case *plan.Join:
		return w.buildJoinSource(n, alias)
	}
	return w.buildSource(n.Inputs()[0], alias)
}

func (w *planWalker) addRelation(t *catalog.Table, alias string) *Source {
	source := w.newRelationSource(t, alias)
	w.relations = append(w.relations, source)
	return source
}

func (w *planWalker) buildRecursiveSource(n *plan.Recursive) *Source {
	base, before := w.buildSource(n.Base.Input, ""), w.inRecursion
	w.inRecursion = true
	defer func() { w.inRecursion = before }()
	return newCompositeSource("union", "RECURSIVE", base, w.buildSource(n.Step.Input, ""))
}

// buildCTESource includes a CTE's definition only under its first reader.
func (w *planWalker) buildCTESource(n *plan.SharedScan) *Source {
	s := newCompositeSource("CTE", n.Name)
	if index := slices.IndexFunc(w.withs, func(with *plan.With) bool { return with.ID == n.ID }); index >= 0 &&
		!w.visitedCTEs.Has(n.ID) {
		w.visitedCTEs.Add(n.ID)
		inScope := w.withs
		w.withs = slices.Clip(inScope[:index])
		s.Sources = []*Source{w.buildSource(inScope[index].Def, "")}
		w.withs = inScope
	}
	return s
}

// buildJoinSource attaches the right input of j to the source whose columns the condition reads.
func (w *planWalker) buildJoinSource(j *plan.Join, alias string) *Source {
	link := w.buildLink(j)
	if j.Kind == plan.Inner || j.Kind == plan.Left || j.Kind == plan.Full {
		link.Status = w.examineJoin(j)
	}
	if link.Status != Prunable {
		w.markRequired(plan.CollectCols(j.On...).Subtract(plan.DeriveOutputs(j.Right)),
			"the join to "+getJoinSubject(j)+", which stays,")
	}
	if w.followedJoins != nil {
		w.followedJoins[j.Declared.Name] = followedJoin{j.Declared, link}
	}
	left, right := w.buildSource(j.Left, alias), w.buildSource(j.Right, j.Declared.Name)
	right.Link = link
	parent := cmp.Or(left.findColumnSource(plan.CollectCols(j.On...)), left)
	parent.Sources = append(parent.Sources, right)
	return left
}

func (w *planWalker) buildLink(j *plan.Join) *Link {
	return &Link{
		Kind: strings.ToLower(j.Kind.String()) + " join", Cardinality: formatCardinality(j.Declared),
		Condition: w.printer.FormatConditions(j.On),
	}
}

// findRelationName returns the name of the first relation in root that yields one of cols, or else of its first
// relation.
func findRelationName(root plan.Node, cols plan.ColSet) string {
	var named plan.Node
	plan.Walk(root, func(n plan.Node) {
		if named == nil && len(n.Inputs()) == 0 && plan.DeriveOutputs(n).Overlaps(cols) {
			named = n
		}
	})
	switch n := cmp.Or(named, plan.FindFirstLeaf(root)).(type) {
	case *plan.Scan:
		return n.Table.Name
	case *plan.SystemScan:
		return n.Table.Name
	case *views.Ref:
		return n.View().Name
	case *plan.SharedScan:
		return n.Name
	}
	return "a subquery"
}

func getJoinSubject(j *plan.Join) string { return cmp.Or(j.Declared.Name, getRightName(j)) }

func getLeftName(j *plan.Join) string { return findRelationName(j.Left, plan.CollectCols(j.On...)) }

func getRightName(j *plan.Join) string { return findRelationName(j.Right, plan.CollectCols(j.On...)) }

package metrics

import "github.com/coppicedb/coppice/plan"

// Step is the static description of an operator.
type Step struct {
	// ID numbers the operators from 1, parents first. The root's ParentID is zero.
	ID, ParentID int
	Kind         Kind
	// Subquery marks the root of a subquery in one of its parent's expressions.
	Subquery bool
	// Correlated marks such a subquery that runs for each of the parent's rows.
	Correlated bool
	// Relation is the base table that the operator reads, by scan or lookup, or empty.
	Relation      string
	EstimatedRows float64
	// firstInput and nextInput link the IDs of an operator's inputs. Zero ends the list.
	firstInput, nextInput int
}

// GetSubplanKind returns PostgreSQL's term for the subquery whose root is s, or "".
func (s Step) GetSubplanKind() string {
	switch {
	case s.Correlated:
		return "SubPlan"
	case s.Subquery:
		return "InitPlan"
	}
	return ""
}

// Outline numbers the operators of a plan. It is immutable, and shared by all executions of that plan.
type Outline struct {
	Query *plan.Query
	// Nodes[i] is the node of Steps[i].
	Nodes []plan.Node
	Steps []Step
	index map[plan.Node]int
}

// NewOutline lists the operators of an optimised plan.
func NewOutline(q *plan.Query) *Outline {
	size := len(q.Estimates)
	o := &Outline{
		Query: q, Nodes: make([]plan.Node, 0, size), Steps: make([]Step, 0, size), index: make(map[plan.Node]int, size),
	}
	o.addNode(q.Root, nil, Step{})
	return o
}

func (o *Outline) addNode(n, parent plan.Node, step Step) (id int) {
	id = len(o.Steps) + 1
	step.ID = id
	step.Kind = getOperatorKind(n, parent)
	step.EstimatedRows = o.Query.Estimates[n].Rows
	if scan, ok := n.(*plan.Scan); ok {
		step.Relation = scan.Table.Name
	}
	// A subquery that two expressions share runs once, so only its first occurrence has counters.
	if _, listed := o.index[n]; !listed {
		o.index[n] = id - 1
	}
	o.Nodes, o.Steps = append(o.Nodes, n), append(o.Steps, step)
	if subqueries := plan.ListSubqueries(n); len(subqueries) > 0 {
		correlated := collectCorrelated(n)
		for _, sub := range subqueries {
			o.addNode(sub.Root, n, Step{ParentID: id, Subquery: true, Correlated: correlated[sub]})
		}
	}
	previous := 0
	for _, input := range n.Inputs() {
		next := o.addNode(input, n, Step{ParentID: id})
		if previous == 0 {
			o.Steps[id-1].firstInput = next
		} else {
			o.Steps[previous-1].nextInput = next
		}
		previous = next
	}
	return id
}

// collectCorrelated returns the subqueries in the expressions of n that take arguments from its rows.
func collectCorrelated(n plan.Node) map[*plan.Subquery]bool {
	correlated := map[*plan.Subquery]bool{}
	var visit func(plan.Expr)
	visit = func(e plan.Expr) {
		if sub, ok := e.(*plan.SubPlan); ok {
			correlated[sub.Query] = true
		}
		plan.ForEachArg(e, visit)
	}
	plan.ForEachExpr(n, visit)
	return correlated
}

// GetID returns the Step.ID of n.
func (o *Outline) GetID(n plan.Node) int { return o.index[n] + 1 }

// Package explain formats a plan in PostgreSQL's EXPLAIN layout, as text or JSON, so that existing plan viewers can
// parse it. [Describe] builds the tree that both formats print.
package explain

import (
	"fmt"
	"strings"
	"time"

	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/plan"
)

// Options are those of the EXPLAIN statement.
type Options struct {
	JSON, Costs, Timing, Summary bool
	// Verbose adds the number of applications of each rewrite rule.
	Verbose bool
	// PlanningTime is the time spent planning the query.
	PlanningTime time.Duration
}

// Node is one operator of a described plan.
type Node struct {
	metrics.Operator
	// Title is the operator's heading, such as "Hash Left Join" or "Seq Scan on orders o".
	Title string
	// Keys repeat parts of Title for the JSON format. Details are the lines below the title.
	Keys, Details []Detail
	Cost          float64
	// TotalTime is the time spent in the operator and its descendants.
	TotalTime time.Duration
	Children  []*Node
}

// Detail is a labelled property of an operator. Value is a string, a []string or a count.
type Detail struct {
	Label string
	Value any
}

func (d Detail) formatValue() string {
	switch value := d.Value.(type) {
	case string:
		return value
	case []string:
		return strings.Join(value, ", ")
	}
	return fmt.Sprint(d.Value)
}

// Describe returns the tree of a plan's operators, with their counts if it has a profile.
func Describe(q *plan.Query, profile *metrics.Profile) *Node {
	if profile == nil {
		profile = metrics.NewProfile(metrics.NewOutline(q))
	}
	operators := profile.ListOperators()
	d, nodes := newDescriber(q.Columns, profile.Nodes), make([]*Node, len(operators))
	d.outline = profile.Outline
	for i, op := range operators {
		nodes[i] = &Node{
			Operator: op, Title: op.Kind.String(), Cost: q.Estimates[profile.Nodes[i]].Cost / nanosPerCostUnit,
		}
		d.describeNode(nodes[i], profile.Nodes[i])
		if op.ParentID > 0 {
			parent := nodes[op.ParentID-1]
			parent.Children = append(parent.Children, nodes[i])
		}
	}
	for i := len(nodes) - 1; i >= 0; i-- {
		nodes[i].TotalTime += nodes[i].Time
		if i > 0 {
			nodes[nodes[i].ParentID-1].TotalTime += nodes[i].TotalTime
		}
	}
	return nodes[0]
}

// nanosPerCostUnit scales costs to approximately PostgreSQL's units, with which postgres_fdw compares them.
const nanosPerCostUnit = 1000

// Render returns the rows of EXPLAIN's result. The profile is nil without ANALYZE.
func Render(q *plan.Query, profile *metrics.Profile, opts Options) []string {
	if profile != nil {
		q = profile.Query // which may have superseded q
	}
	p := printer{Options: opts, query: q, profile: profile}
	return p.renderPlan(Describe(q, profile))
}

// restrictedRowEstimate is the estimate of every restricted plan. Clients such as postgres_fdw need one to parse.
const restrictedRowEstimate = 1000

// RenderRestricted is Render for a plan that the user may not see.
func RenderRestricted(profile *metrics.Profile, opts Options) []string {
	root := &Node{Title: metrics.Restricted.String(), Details: []Detail{{"Reason", metrics.RestrictedReason}}}
	if profile != nil {
		root.Operator = profile.RedactOperators()[0]
	}
	root.Kind = metrics.Restricted
	root.EstimatedRows = restrictedRowEstimate
	root.TotalTime = root.Time
	p := printer{Options: opts, query: new(plan.Query), profile: profile}
	return p.renderPlan(root)
}

func (p *printer) renderPlan(root *Node) []string {
	if p.JSON {
		return []string{p.renderJSON(root)}
	}
	return p.renderText(root)
}

type printer struct {
	Options
	query   *plan.Query
	profile *metrics.Profile
}

func (p *printer) listSummaryTimes() []Detail {
	var times []Detail
	if p.Summary {
		times = append(times, Detail{"Planning Time", convertToMilliseconds(p.PlanningTime)})
	}
	if p.Summary && p.profile != nil {
		times = append(times, Detail{"Execution Time", convertToMilliseconds(p.profile.Duration)})
	}
	return times
}

// GetNoteLabel returns the heading of a kind of note.
func GetNoteLabel(kind plan.NoteKind) string {
	return [...]string{
		plan.PrunedJoin: "Pruned Join", plan.PrunedBranch: "Pruned Branch", plan.KeptJoin: "Kept Join",
	}[kind]
}

func convertToMilliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// assumedWidth is the reported row width. A columnar plan has none, but clients that parse EXPLAIN require the field.
const assumedWidth = 8

package explain

import (
	"bytes"
	"encoding/json"
	"math"

	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/sql/types"
)

// orderedObject is a JSON object that keeps its keys in order.
type orderedObject []Detail

func (o orderedObject) MarshalJSON() ([]byte, error) {
	var out bytes.Buffer
	encoder := newEncoder(&out)
	out.WriteByte('{')
	for i, member := range o {
		if i > 0 {
			out.WriteByte(',')
		}
		if err := encoder.Encode(member.Label); err != nil {
			return nil, err
		}
		out.WriteByte(':')
		if err := encoder.Encode(member.Value); err != nil {
			return nil, err
		}
	}
	out.WriteByte('}')
	return out.Bytes(), nil
}

func newEncoder(out *bytes.Buffer) *json.Encoder {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder
}

func (p *printer) renderJSON(root *Node) string {
	top := orderedObject{{"Plan", p.buildJSONNode(root, "")}}
	var notes []orderedObject
	for _, note := range p.query.Notes {
		notes = append(notes, orderedObject{
			{"Kind", GetNoteLabel(note.Kind)}, {"Subject", note.Subject}, {"Reason", note.Reason},
		})
	}
	if notes != nil {
		top = append(top, Detail{"Pruning", notes})
	}
	if p.Verbose && len(p.query.RewriteCounts) > 0 {
		top = append(top, Detail{"Rewrites", p.query.RewriteCounts})
	}
	top = append(top, p.listSummaryTimes()...)
	var out bytes.Buffer
	encoder := newEncoder(&out)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode([]orderedObject{top}); err != nil {
		panic(err) // only strings and finite numbers are encoded
	}
	return string(bytes.TrimSpace(out.Bytes()))
}

func (p *printer) buildJSONNode(n *Node, relationship string) orderedObject {
	o := orderedObject{{"Node Type", n.Kind.String()}}
	if relationship != "" {
		o = append(o, Detail{"Parent Relationship", relationship})
	}
	if n.Subquery {
		o = append(o, Detail{"Subplan Name", formatSubplanName(n)})
	}
	o = append(o, n.Keys...)
	if p.Costs {
		o = append(o, orderedObject{
			{"Startup Cost", 0}, {"Total Cost", math.Round(min(n.Cost, math.MaxInt64)*100) / 100},
			{"Plan Rows", math.Round(n.EstimatedRows)}, {"Plan Width", assumedWidth},
		}...)
	}
	if p.profile != nil && p.Timing {
		o = append(o, Detail{"Actual Startup Time", 0}, Detail{"Actual Total Time", convertToMilliseconds(n.TotalTime)})
	}
	if p.profile != nil {
		o = append(o, Detail{"Actual Rows", n.RowsOut}, Detail{"Actual Loops", types.BoolToInt(n.Ran)})
	}
	o = append(o, n.Details...)
	var children []orderedObject
	next := "Outer"
	for _, child := range n.Children {
		switch {
		case child.Subquery:
			children = append(children, p.buildJSONNode(child, child.GetSubplanKind()))
		case n.Kind == metrics.Append:
			children = append(children, p.buildJSONNode(child, "Member"))
		default:
			children = append(children, p.buildJSONNode(child, next))
			next = "Inner"
		}
	}
	if children != nil {
		o = append(o, Detail{"Plans", children})
	}
	return o
}

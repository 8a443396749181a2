package explain

import (
	"strings"

	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/plan"
)

// A caption outlives its plan, so these limits truncate the parts of unbounded size.
const (
	maxCaptionLiteralBytes = 200
	maxCaptionListItems    = 40
	maxCaptionLineBytes    = 2000
)

// BuildCaptions returns a text description of each operator of outline, for the query history.
func BuildCaptions(outline *metrics.Outline) []metrics.Caption {
	d := newDescriber(outline.Query.Columns, outline.Nodes)
	captions := make([]metrics.Caption, len(outline.Steps))
	d.outline, d.truncates = outline, true
	for i, step := range outline.Steps {
		n := Node{Title: step.Kind.String()}
		d.describeNode(&n, outline.Nodes[i])
		captions[i] = metrics.Caption{Title: n.Title, Details: make([]metrics.CaptionLine, len(n.Details))}
		for line, detail := range n.Details {
			captions[i].Details[line] = metrics.CaptionLine{
				Label: detail.Label, Text: metrics.TruncateText(detail.formatValue(), maxCaptionLineBytes),
			}
		}
	}
	return captions
}

// Printer formats the expressions of a plan in the style of captions.
type Printer struct{ describer *describer }

// NewPrinter returns a printer that qualifies the columns of the scans among nodes.
func NewPrinter(columns *plan.Columns, nodes []plan.Node) Printer {
	d := newDescriber(columns, nodes)
	d.truncates = true
	return Printer{d}
}

// QualifyColumns makes p print the names of cols qualified by relation.
func (p Printer) QualifyColumns(relation string, cols plan.ColSet) {
	for col := range cols.All() {
		p.describer.names[col] = relation + "." + p.describer.columns.GetName(col)
	}
}

// FormatColumn returns a column's name.
func (p Printer) FormatColumn(col plan.ColID) string { return p.describer.formatColumn(col) }

// FormatExpr formats e, without the outer parentheses of a comparison.
func (p Printer) FormatExpr(e plan.Expr) string {
	text := p.describer.formatExpr(e)
	if _, isComparison := e.(*plan.Compare); isComparison {
		text = text[1 : len(text)-1]
	}
	return metrics.TruncateText(text, maxCaptionLineBytes)
}

// FormatConditions formats conds, joined by AND.
func (p Printer) FormatConditions(conds []plan.Expr) string {
	return strings.Join(formatEach(conds, p.FormatExpr), " AND ")
}

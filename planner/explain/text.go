package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

func (p *printer) renderText(root *Node) []string {
	lines := p.appendText(nil, root, "", "")
	for _, note := range p.query.Notes {
		lines = append(lines, fmt.Sprintf("%s: %s (%s)", GetNoteLabel(note.Kind), note.Subject, note.Reason))
	}
	if p.Verbose && len(p.query.RewriteCounts) > 0 {
		counts := formatEach(slices.Sorted(maps.Keys(p.query.RewriteCounts)), func(rule string) string {
			return fmt.Sprintf("%s=%d", rule, p.query.RewriteCounts[rule])
		})
		lines = append(lines, "Rewrites: "+strings.Join(counts, " "))
	}
	for _, time := range p.listSummaryTimes() {
		lines = append(lines, fmt.Sprintf("%s: %.3f ms", time.Label, time.Value))
	}
	return lines
}

func (p *printer) appendText(lines []string, n *Node, indent, arrow string) []string {
	lines = append(lines, indent+arrow+n.Title+p.formatStatistics(n))
	indent += strings.Repeat(" ", len(arrow)+2)
	for _, detail := range n.Details {
		lines = append(lines, indent+detail.Label+": "+detail.formatValue())
	}
	for _, child := range n.Children {
		if child.Subquery {
			lines = p.appendText(append(lines, indent+formatSubplanName(child)), child, indent+"  ", "->  ")
		} else {
			lines = p.appendText(lines, child, indent, "->  ")
		}
	}
	return lines
}

func formatSubplanName(n *Node) string { return fmt.Sprintf("%s %d", n.GetSubplanKind(), n.ID) }

func (p *printer) formatStatistics(n *Node) string {
	var text string
	if p.Costs {
		text = fmt.Sprintf("  (cost=0.00..%.2f rows=%.0f width=%d)", n.Cost, n.EstimatedRows, assumedWidth)
	}
	switch {
	case p.profile == nil:
		return text
	case !n.Ran:
		return text + " (never executed)"
	case !p.Timing:
		return fmt.Sprintf("%s (actual rows=%d loops=1)", text, n.RowsOut)
	default:
		return fmt.Sprintf("%s (actual time=0.000..%.3f rows=%d loops=1)", text,
			convertToMilliseconds(n.TotalTime), n.RowsOut)
	}
}

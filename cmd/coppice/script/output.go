package script

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// Output prints results as psql does.
type Output struct {
	io.Writer
	// Quiet suppresses command tags. TuplesOnly suppresses the header and the row count.
	Quiet, TuplesOnly bool
	// Unaligned joins the values with Separator, which defaults to "|".
	Unaligned bool
	Separator string
}

func (o *Output) printResult(r result) {
	if r.columns == nil {
		if !o.Quiet {
			fmt.Fprintln(o, r.tag)
		}
		return
	}
	lines := o.formatUnaligned(r)
	if !o.Unaligned {
		lines = formatAligned(r)
	}
	switch {
	case o.TuplesOnly:
		lines = lines[len(lines)-len(r.rows):]
	case len(r.rows) == 1:
		lines = append(lines, "(1 row)")
	default:
		lines = append(lines, fmt.Sprintf("(%d rows)", len(r.rows)))
	}
	if !o.Unaligned {
		lines = append(lines, "")
	}
	for _, line := range lines {
		fmt.Fprintln(o, line)
	}
}

func (o *Output) formatUnaligned(r result) (lines []string) {
	names := make([]string, len(r.columns))
	for i, c := range r.columns {
		names[i] = c.name
	}
	for _, row := range append([][]string{names}, r.rows...) {
		lines = append(lines, strings.Join(row, cmp.Or(o.Separator, "|")))
	}
	return lines
}

// formatAligned returns the header line, a separator line and one line per row, padded to the column widths.
func formatAligned(r result) []string {
	lines := make([]string, 2+len(r.rows))
	for i, c := range r.columns {
		width := utf8.RuneCountInString(c.name)
		for _, row := range r.rows {
			width = max(width, utf8.RuneCountInString(row[i]))
		}
		separator, junction := "|", "+"
		if i == 0 {
			separator, junction = "", ""
		}
		indent := strings.Repeat(" ", (width-utf8.RuneCountInString(c.name))/2)
		lines[0] += fmt.Sprintf("%s %-*s ", separator, width, indent+c.name)
		lines[1] += junction + strings.Repeat("-", width+2)
		padding, margin := -width, " "
		if i == len(r.columns)-1 {
			padding, margin = 0, ""
		}
		if c.isNumeric {
			padding = width
		}
		for n, row := range r.rows {
			lines[2+n] += fmt.Sprintf("%s %*s%s", separator, padding, row[i], margin)
		}
	}
	return lines
}

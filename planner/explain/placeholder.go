package explain

import (
	"slices"
	"strconv"
	"strings"

	"github.com/coppicedb/coppice/metrics"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/types"
)

// placeholderDelimiter encloses the index of a literal parameter in a caption. No identifier or text value contains it.
const placeholderDelimiter = "\x00"

func formatPlaceholder(index int) string {
	return placeholderDelimiter + strconv.Itoa(index) + placeholderDelimiter
}

func formatShortLiteral(c *plan.Const) string {
	return metrics.TruncateText(formatLiteral(c), maxCaptionLiteralBytes)
}

// FillPlaceholders returns caption with each literal parameter printed as its value in one execution.
func FillPlaceholders(caption metrics.Caption, paramTypes []types.T, values []types.Value) metrics.Caption {
	caption.Details = slices.Clone(caption.Details)
	for line, detail := range caption.Details {
		parts := strings.Split(detail.Text, placeholderDelimiter)
		for i := 1; i < len(parts); i += 2 {
			index, err := strconv.Atoi(parts[i])
			if err != nil || index >= len(values) { // the line was truncated within the placeholder
				parts[i] = "…"
				continue
			}
			parts[i] = formatShortLiteral(&plan.Const{Value: values[index], T: paramTypes[index]})
		}
		if len(parts) > 1 {
			caption.Details[line].Text = metrics.TruncateText(strings.Join(parts, ""), maxCaptionLineBytes)
		}
	}
	return caption
}

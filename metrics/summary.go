package metrics

import (
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/types"
)

// Caption is the text description of an operator.
type Caption struct {
	// Title is, for example, "Hash Left Join" or "Seq Scan on orders o".
	Title   string
	Details []CaptionLine
}

// CaptionLine is a condition, a key or a calculation of an operator.
type CaptionLine struct{ Label, Text string }

// Summary is the part of a plan that the history retains. It is shared by that plan's executions.
type Summary struct {
	Fingerprint Fingerprint
	// Shape is a hash that distinguishes the plans of one statement.
	Shape Fingerprint
	Steps []Step
	// Captions[i] describes Steps[i].
	Captions []Caption
	Notes    []plan.Note
	// ParamTypes has the types of the plan's parameters.
	ParamTypes []types.T

	// private excludes the plan's counts from the unauthenticated metrics.
	private  bool
	rewrites []rewriteCount
	// violationCount counts the joins that were kept because the data violates their declarations.
	violationCount int64
	// size is the approximate number of bytes that the summary retains.
	size int
	// totals caches the statement's entry in the statementTable.
	totals atomic.Pointer[statementTotals]
}

type rewriteCount struct {
	rule  string
	count int64
}

// NewSummary returns the summary of the plan o, for the statement with the given fingerprint.
func NewSummary(fingerprint Fingerprint, o *Outline, captions []Caption) *Summary {
	s := &Summary{
		Fingerprint: fingerprint, Steps: o.Steps, Captions: captions, Notes: o.Query.Notes, ParamTypes: o.Query.Params,
	}
	s.size = len(s.ParamTypes) * int(unsafe.Sizeof(types.T{}))
	for i, step := range o.Steps {
		s.Shape = s.Shape.mixValue(Fingerprint(step.ParentID)).mixValue(Fingerprint(step.Kind)).mixName(step.Relation)
		s.size += int(unsafe.Sizeof(step)+unsafe.Sizeof(Caption{})) + len(captions[i].Title)
		for _, line := range captions[i].Details {
			s.size += int(unsafe.Sizeof(line)) + len(line.Text)
		}
	}
	for _, note := range s.Notes {
		s.size += int(unsafe.Sizeof(note)) + len(note.Reason)
		if note.ViolatesDeclaration {
			s.violationCount++
		}
	}
	for rule, count := range o.Query.RewriteCounts {
		s.rewrites = append(s.rewrites, rewriteCount{rule, int64(count)})
	}
	return s
}

// MarkPrivate restricts the plan's counts to the metrics that a superuser scrapes. It must be called before the first
// execution.
func (s *Summary) MarkPrivate() {
	s.private = true
	s.Shape = s.Shape.mixName("private") // the label must differ from that of the same plan in the public metrics
}

// TruncateText returns text or, if it is longer than limit bytes, a copy of its prefix followed by an ellipsis.
func TruncateText(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

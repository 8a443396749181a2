package deparse

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/sql/types"
)

// hasQueryClauses reports whether n has a clause that requires parentheses around an operand of a set operation.
func hasQueryClauses(n *pg.SelectStmt) bool {
	return n.WithClause != nil || len(n.SortClause)+len(n.LockingClause) > 0 || n.LimitCount != nil ||
		n.LimitOffset != nil
}

func isBareSetOperation(n *pg.SelectStmt) bool { return n.Larg != nil && !hasQueryClauses(n) }

// writeSetOperation writes the operands and the operator of n, without its WITH, ORDER BY and LIMIT.
func (p *printer) writeSetOperation(n *pg.SelectStmt, labels outputLabels) {
	p.countStep()
	leftLabels, rightLabels := labels, outputLabels{names: labels.names}
	if p.extensions.ByName[n] {
		leftLabels, rightLabels = p.deriveLabelsByName(n, n.Larg, labels), p.deriveLabelsByName(n, n.Rarg, labels)
	}

	if isBareSetOperation(n.Larg) && (n.Larg.Op != n.Op || n.Larg.All != n.All) {
		p.writeNestedSetOperation(n.Larg, leftLabels)
		p.write(" ")
	} else {
		p.writeSetOperand(n.Larg, leftLabels)
		p.startLine(0)
		p.writeIf(p.layout.IsSingleLine, " ")
	}
	p.write(strings.TrimPrefix(n.Op.String(), "SETOP_"), " ")
	p.writeIf(n.All, "ALL ")
	p.writeIf(p.extensions.ByName[n], "BY NAME ")
	if isBareSetOperation(n.Rarg) {
		p.writeNestedSetOperation(n.Rarg, rightLabels)
	} else {
		p.startLine(0)
		p.writeSetOperand(n.Rarg, rightLabels)
	}
}

func (p *printer) writeNestedSetOperation(n *pg.SelectStmt, labels outputLabels) {
	p.write("(")
	p.indent += clauseIndent
	p.startLine(0)
	p.writeSetOperation(n, labels)
	p.indent -= clauseIndent
	p.startLine(0)
	p.write(")")
}

func (p *printer) writeSetOperand(n *pg.SelectStmt, labels outputLabels) {
	if isBareSetOperation(n) {
		p.writeSetOperation(n, labels)
	} else {
		p.writeEnclosed(hasQueryClauses(n), func() { p.writeSelect(n, labels) })
	}
}

// deriveLabelsByName returns the labels for an operand of UNION BY NAME, given those of the union.
// Both operands are relabeled alike, so that the same columns still match.
func (p *printer) deriveLabelsByName(union, operand *pg.SelectStmt, labels outputLabels) outputLabels {
	if labels.names == nil {
		return outputLabels{areVisible: true}
	}
	relabel := func(column types.Field) string {
		return labels.names[slices.IndexFunc(p.resolution.ResultColumns[union], func(f types.Field) bool {
			return f.Name == column.Name
		})]
	}
	return outputLabels{names: mapSlice(p.resolution.ResultColumns[operand], relabel), areVisible: true}
}

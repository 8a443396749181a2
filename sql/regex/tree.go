package regex

import (
	"cmp"
	"fmt"
	"strings"
)

// preference is the match length that a subexpression prefers: longest if greedy, shortest if non-greedy.
type preference uint8

const (
	noPreference preference = iota
	longest
	shortest
	conflicting = longest | shortest
)

// nodeKind determines how submatchResolver splits a node's match among its children.
type nodeKind uint8

const (
	// plain contains no capturing group, so it has no children and needs no submatch resolution.
	plain nodeKind = iota
	capture
	sequence
	alternation
	// repetition matches its child from zero to maxCount times.
	repetition
)

// node is a subexpression of a pattern.
type node struct {
	source string
	// preference is that of this node. subtreePreferences is the bitwise OR of those of the node and its descendants.
	preference, subtreePreferences preference
	kind                           nodeKind
	children                       []node
	group, maxCount                int
	// dfa is compiled on first use by submatchResolver.
	dfa *lazyDFA
}

// newCompositeNode returns a node of kind with children, or a plain node if no child contains a capturing group.
func newCompositeNode(kind nodeKind, source string, lengthPreference preference, children ...node) node {
	n := node{source: source, preference: lengthPreference, subtreePreferences: lengthPreference}
	for _, child := range children {
		n.subtreePreferences |= child.subtreePreferences
		if child.kind != plain {
			n.kind, n.children = kind, children
		}
	}
	return n
}

func joinSources(nodes []node, separator string) string {
	sources := make([]string, len(nodes))
	for i, n := range nodes {
		sources[i] = n.source
	}
	return strings.Join(sources, separator)
}

// newSequenceNode concatenates pieces. The first piece with a preference determines that of the sequence. As in
// PostgreSQL, adjacent non-capturing pieces without conflicting preferences are merged into one child.
func newSequenceNode(pieces []node) node {
	var parts []node
	var lengthPreference preference
	for len(pieces) > 0 {
		n, merged := 0, noPreference
		for ; n < len(pieces) && pieces[n].kind == plain && merged|pieces[n].subtreePreferences != conflicting; n++ {
			merged |= pieces[n].subtreePreferences
		}
		if n > 0 {
			parts = append(parts, node{
				source: joinSources(pieces[:n], ""), preference: merged, subtreePreferences: merged,
			})
			lengthPreference = cmp.Or(lengthPreference, merged)
		}
		if n < len(pieces) {
			parts = append(parts, pieces[n])
			lengthPreference = cmp.Or(lengthPreference, pieces[n].preference)
			n++
		}
		pieces = pieces[n:]
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return newCompositeNode(sequence, joinSources(parts, ""), lengthPreference, parts...)
}

// repeatBounds is the minimum and maximum repetition count of a quantifier.
type repeatBounds struct{ minCount, maxCount int }

const unbounded = -1

func (c repeatBounds) formatSource() string {
	if c.maxCount == unbounded {
		return fmt.Sprintf("{%d,}", c.minCount)
	}
	return fmt.Sprintf("{%d,%d}", c.minCount, c.maxCount)
}

// applyQuantifier repeats atom within the bounds c. Groups capture the last iteration, so if c.minCount > 0, the
// preceding iterations become a separate plain node.
func applyQuantifier(atom node, c repeatBounds, lengthPreference preference) node {
	source := atom.source + c.formatSource()
	if lengthPreference == shortest {
		source += "?"
	}
	switch lengthPreference = cmp.Or(lengthPreference, atom.preference); {
	case c.maxCount == 0:
		return node{source: source}
	case c.minCount == 0:
		n := newCompositeNode(repetition, source, lengthPreference, atom)
		n.maxCount = c.maxCount
		return n
	}
	leadingBounds := repeatBounds{c.minCount - 1, max(c.maxCount-1, unbounded)}
	return newCompositeNode(sequence, source, lengthPreference, node{
		source: atom.source + leadingBounds.formatSource(), preference: lengthPreference,
	}, atom)
}

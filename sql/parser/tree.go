package parser

import (
	"math"
	"reflect"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"
)

// ExtractStrings returns the values of a list of String nodes, such as a qualified name. The value of any other node is
// "".
func ExtractStrings(nodes []*pg.Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.GetString_().GetSval()
	}
	return names
}

// Walk calls visit in pre-order with a pointer to each struct in tree, such as a *pg.Node and then its *pg.ColumnRef.
// It skips the descendants of a struct for which visit returns false.
func Walk(tree any, visit func(node any) bool) { walkValue(reflect.ValueOf(tree), visit) }

func walkValue(v reflect.Value, visit func(node any) bool) {
	switch v.Kind() {
	case reflect.Interface:
		walkValue(v.Elem(), visit)
	case reflect.Slice:
		for i := range v.Len() {
			walkValue(v.Index(i), visit)
		}
	case reflect.Pointer:
		if v.IsNil() || !visit(v.Interface()) {
			return
		}
		for _, field := range v.Elem().Fields() {
			if field := field; field.CanInterface() {
				walkValue(field, visit)
			}
		}
	}
}

type locatedNode interface{ GetLocation() int32 }

// mapLocations replaces each non-negative location in tree with f(location).
func mapLocations(tree any, f func(int32) int32) {
	Walk(tree, func(node any) bool {
		if n, ok := node.(locatedNode); ok && n.GetLocation() >= 0 {
			reflect.ValueOf(node).Elem().FieldByName("Location").SetInt(int64(f(n.GetLocation())))
		}
		return true
	})
}

func shiftLocations(tree any, shift int) {
	mapLocations(tree, func(location int32) int32 { return location + int32(shift) })
}

// findLocationRange returns the minimum and maximum location in tree, or (-1, -1) if it has none.
func findLocationRange(tree any) (first, last int) {
	first, last = math.MaxInt, -1
	Walk(tree, func(node any) bool {
		if n, ok := node.(locatedNode); ok && n.GetLocation() >= 0 {
			first, last = min(first, int(n.GetLocation())), max(last, int(n.GetLocation()))
		}
		return true
	})
	return min(first, last), last
}

// FindStartLocation returns the minimum location in tree, or -1. It traverses the whole tree, so it is intended for
// error reporting.
func FindStartLocation(tree any) int {
	first, _ := findLocationRange(tree)
	return first
}

// AreTreesEqual reports whether a and b are structurally equal, ignoring locations.
func AreTreesEqual(a, b *pg.Node) bool {
	if a == b || reflect.TypeOf(a.GetNode()) != reflect.TypeOf(b.GetNode()) {
		return a == b
	}
	x, y := proto.Clone(a), proto.Clone(b)
	mapLocations([]any{x, y}, func(int32) int32 { return 0 })
	return proto.Equal(x, y)
}

// positionedNode pairs a node that has no location field with the location of its first child after the keyword.
type positionedNode[N any] struct {
	node N
	pos  int
}

// nodeIndex lists the nodes of a tree to which extensions attach.
type nodeIndex struct {
	joins                  []positionedNode[*pg.JoinExpr]
	setOperations, selects []positionedNode[*pg.SelectStmt]
	tables                 map[int32]*pg.RangeVar
	// prefixOperators maps locations to prefix operator expressions.
	prefixOperators map[int32]*pg.Node
}

func indexTree(root *pg.Node) *nodeIndex {
	tree := &nodeIndex{}
	Walk(root, func(node any) bool {
		switch n := node.(type) {
		case *pg.MultiAssignRef:
			// Each column of SET (a, b) = ... has a copy of the source, and only the first is bound.
			return n.Colno == 1
		case *pg.JoinExpr:
			tree.joins = append(tree.joins, positionedNode[*pg.JoinExpr]{n, FindStartLocation(n.Rarg)})
		case *pg.SelectStmt:
			if n.Rarg != nil {
				tree.setOperations = append(tree.setOperations,
					positionedNode[*pg.SelectStmt]{n, FindStartLocation(n.Rarg)})
			} else if len(n.TargetList) > 0 {
				tree.selects = append(tree.selects,
					positionedNode[*pg.SelectStmt]{n, int(n.TargetList[0].GetResTarget().Location)})
			}
		case *pg.RangeVar:
			putMapEntry(&tree.tables, n.Location, n)
		case *pg.Node:
			if op := n.GetAExpr(); op != nil && op.Lexpr == nil {
				putMapEntry(&tree.prefixOperators, op.Location, n)
			}
		}
		return true
	})
	return tree
}

// findNodeAfter returns the candidate with the smallest position after token i.
func findNodeAfter[N any](p *extensionPreprocessor, candidates []positionedNode[N], i int) N {
	best := positionedNode[N]{pos: math.MaxInt}
	for _, c := range candidates {
		if c.pos > p.getToken(i).start && c.pos < best.pos {
			best = c
		}
	}
	if best.pos == math.MaxInt {
		p.rejectToken(i)
	}
	return best.node
}

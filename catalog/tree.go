package catalog

import (
	"cmp"
	"iter"
	"math/rand/v2"
	"strings"
)

type orderedKey[K any] interface{ compare(K) int }

// treap is a persistent ordered map. An update copies the nodes from the root to the key and shares the rest. Nil is
// the empty map.
type treap[K orderedKey[K], V any] struct {
	key         K
	value       V
	priority    uint32
	left, right *treap[K, V]
}

func (t *treap[K, V]) findValue(k K) (value V, ok bool) {
	for t != nil {
		switch order := k.compare(t.key); {
		case order < 0:
			t = t.left
		case order > 0:
			t = t.right
		default:
			return t.value, true
		}
	}
	return value, false
}

// insertKey returns a map in which k has the value v. Its root is always a newly allocated node.
func (t *treap[K, V]) insertKey(k K, v V) *treap[K, V] {
	if t == nil {
		return &treap[K, V]{key: k, value: v, priority: rand.Uint32()}
	}
	root := *t
	switch order := k.compare(t.key); {
	case order < 0:
		child := t.left.insertKey(k, v)
		root.left = child
		if child.priority > root.priority {
			root.left, child.right = child.right, &root
			return child
		}
	case order > 0:
		child := t.right.insertKey(k, v)
		root.right = child
		if child.priority > root.priority {
			root.right, child.left = child.left, &root
			return child
		}
	default:
		root.value = v
	}
	return &root
}

func (t *treap[K, V]) deleteKey(k K) *treap[K, V] {
	if t == nil {
		return nil
	}
	root := *t
	switch order := k.compare(t.key); {
	case order < 0:
		root.left = t.left.deleteKey(k)
	case order > 0:
		root.right = t.right.deleteKey(k)
	default:
		return t.left.joinTreaps(t.right)
	}
	return &root
}

// joinTreaps merges t with right, whose keys must all be greater than those of t.
func (t *treap[K, V]) joinTreaps(right *treap[K, V]) *treap[K, V] {
	if t == nil || right == nil {
		return cmp.Or(t, right)
	}
	if t.priority > right.priority {
		root := *t
		root.right = t.right.joinTreaps(right)
		return &root
	}
	root := *right
	root.left = t.joinTreaps(right.left)
	return &root
}

// iterateFrom yields the entries whose keys are at least low, in order.
func (t *treap[K, V]) iterateFrom(low K) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) { t.walkInOrder(low, yield) }
}

func (t *treap[K, V]) walkInOrder(low K, yield func(K, V) bool) bool {
	if t == nil {
		return true
	}
	if low.compare(t.key) <= 0 && (!t.left.walkInOrder(low, yield) || !yield(t.key, t.value)) {
		return false
	}
	return t.right.walkInOrder(low, yield)
}

type oidKey OID

func (a oidKey) compare(b oidKey) int { return cmp.Compare(a, b) }

// dependencyEdge records that the object dependent depends on the object or part referenced.
type dependencyEdge struct{ referenced, dependent OID }

func (a dependencyEdge) compare(b dependencyEdge) int {
	return cmp.Or(cmp.Compare(a.referenced, b.referenced), cmp.Compare(a.dependent, b.dependent))
}

func (a nameKey) compare(b nameKey) int {
	if order := cmp.Or(cmp.Compare(a.space, b.space), cmp.Compare(a.schema, b.schema)); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(a.text, b.text), strings.Compare(a.signature, b.signature))
}

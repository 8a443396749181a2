// Package plancache is the plan cache that a server's sessions share. It stores parsed statements, their bindings and
// their optimised plans, and never a result.
//
// A statement is looked up by its exact text, and then by its shape, which is the text without literals, comments
// and extra whitespace.
// Auto-parameterization replaces a literal by a parameter only if the resulting plan equals that of the literal text.
// Every other literal is part of the cache key.
//
// Cached objects are immutable or updated atomically. A binding is valid for one [BindKey], and a plan only while its
// guards hold for the execution's snapshot. The caller checks privileges and takes locks at every execution.
//
// Start with [Cache], then binding.go and auto_parameterize.go.
package plancache

import (
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/coppicedb/coppice/sql/parser"
)

const (
	// MaxTextLength is the length in bytes of the longest text that is cached.
	MaxTextLength = 32 << 10
	// EntrySize is the estimated size in bytes of a parsed statement, apart from what depends on its length.
	EntrySize = 8 << 10
	// sizePerTextByte is the estimated size of the parse tree for each byte of text.
	sizePerTextByte = 128
	// Plans are estimated separately, because a short text may reference a very large view.
	sizePerNode, sizePerColumn = 1 << 10, 128
	// maxGenerationSize bounds each generation of a generationalMap.
	maxGenerationSize = 16 << 20
	admissionSlots    = 1 << 12
)

var hashSeed = maphash.MakeSeed()

// Cache is the plan cache. Its zero value is empty, and it is safe for concurrent use.
type Cache struct {
	texts  generationalMap[statementList]
	shapes generationalMap[*shapeEntry]
	// recent is indexed by the hash of the shape.
	recent [recentSlots]atomic.Pointer[recentStatement]
}

// FindStatements returns the cached statements of text.
func (c *Cache) FindStatements(text string) (_ []*Statement, ok bool) {
	if len(text) > MaxTextLength {
		return nil, false
	}
	return c.texts.find(text)
}

// Parse returns the statements of text, from the cache if possible.
func (c *Cache) Parse(text string) ([]*Statement, error) {
	if statements, ok := c.FindStatements(text); ok {
		return statements, nil
	}
	parsed, err := parser.Parse(text)
	if err != nil {
		return nil, err
	}
	statements := make([]*Statement, len(parsed))
	for i, p := range parsed {
		statements[i] = NewStatement(p, p.Node)
	}
	if len(text) <= MaxTextLength && c.texts.admitHash(maphash.String(hashSeed, text)) {
		for _, st := range statements {
			for ; st != nil; st = st.Inner {
				st.isCached.Store(true)
			}
		}
		c.texts.add(text, statements)
	}
	return statements, nil
}

// statementList holds the statements of one text.
type statementList []*Statement

func (list statementList) estimateSize() (size int64) {
	for _, st := range list {
		for ; st != nil; st = st.Inner {
			size += st.bindingsSize.Load()
		}
	}
	return size
}

// generationalMap retains the entries that were used in the current or the previous generation, which approximates LRU
// eviction without a write for each hit.
type generationalMap[V interface{ estimateSize() int64 }] struct {
	mu                sync.RWMutex
	current, previous map[string]V
	// currentSize is the estimated size of the current generation in bytes.
	currentSize  atomic.Int64
	recentHashes [admissionSlots]atomic.Uint64
}

// admitHash is the admission policy: it reports true for the second of two recent calls with the same hash. Keys that
// occur once therefore neither evict others nor add work for the garbage collector.
func (m *generationalMap[V]) admitHash(hash uint64) bool {
	slot := &m.recentHashes[hash%admissionSlots]
	return slot.Swap(hash) == hash && slot.CompareAndSwap(hash, 0)
}

// find promotes an entry of the previous generation. It does not allocate for a hit in the current one.
func (m *generationalMap[V]) find[K string | []byte](key K) (V, bool) {
	m.mu.RLock()
	value, ok := m.current[string(key)]
	if ok {
		m.mu.RUnlock()
		return value, true
	}
	value, ok = m.previous[string(key)]
	m.mu.RUnlock()
	if ok {
		m.add(string(key), value)
	}
	return value, ok
}

func (m *generationalMap[V]) add(key string, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.current == nil || m.currentSize.Load() > maxGenerationSize {
		m.previous, m.current = m.current, map[string]V{}
		m.currentSize.Store(0)
	}
	m.current[key] = value
	m.currentSize.Add(EntrySize + sizePerTextByte*int64(len(key)) + value.estimateSize())
}

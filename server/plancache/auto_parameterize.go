package plancache

import (
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"slices"
	"sync/atomic"

	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/types"
)

// Many drivers interpolate values into the text, so their statements seldom repeat exactly, and parsing and planning
// cost several times the execution. Auto-parameterization shares a plan among the statements of one shape.
//
// The first entry of a shape is its root. If a statement's key literals differ from those of the root, its entry is
// stored under the shape followed by their values. After any miss, the session plans and executes the literal text,
// which also reports errors at their true positions.

const (
	maxLiterals = 1 << 10
	// missesPerAttempt is the number of misses that amortise one planning of an analysis. The analysis is repeated
	// after that many, because atypical values or earlier data may have put a literal into the key.
	missesPerAttempt = 64
)

// shapeEntry holds the plans of one shape and one combination of key literals.
type shapeEntry struct {
	// plans has one plan for each BindKey, newest first. It is never empty.
	plans     []*parameterizedPlan
	missCount atomic.Int64
}

func (e *shapeEntry) estimateSize() (size int64) {
	for _, p := range e.plans {
		size += p.binding.estimateSize() + sizePerTextByte*int64(len(p.binding.Statement.Source))
		for _, literal := range p.keyLiterals {
			size += int64(len(literal.value))
		}
	}
	return size
}

// findPlan accepts a nil entry.
func (e *shapeEntry) findPlan(key BindKey) *parameterizedPlan {
	if e != nil {
		for _, p := range e.plans {
			if p.key == key {
				return p
			}
		}
	}
	return nil
}

// Lookup is the state of one statement's search for a parameterized plan. A session reuses one Lookup.
//
// The calls are [Cache.LookUpShape], [Lookup.BindLiterals] and [Lookup.ValidatePlan]. After a miss in any of them, the
// session plans the literal text, and calls [Lookup.Parameterize] if [Lookup.NeedsAnalysis] reports true.
type Lookup struct {
	cache  *Cache
	source string
	query  parser.NormalizedQuery
	// entryKey is the key of entry, which may be nil or the same as root.
	entryKey    []byte
	root, entry *shapeEntry
	// recentEntry, if set, has the plan of an earlier text with the same literals. entry is then nil.
	recentEntry *shapeEntry
	plan        *parameterizedPlan
	// isStale is set if plan is invalid for the current data, and isRetry if the shape is due for a new analysis.
	isStale, isRetry bool
}

// LookUpShape starts a lookup of source. It reports false if source cannot be parameterized.
func (c *Cache) LookUpShape(l *Lookup, source string) bool {
	if len(source) > MaxTextLength {
		return false
	}
	*l = Lookup{cache: c, source: source, query: l.query, entryKey: l.entryKey[:0]}
	if !l.query.Normalize(source) || len(l.query.Literals) > maxLiterals {
		return false
	}
	l.entryKey = append(l.entryKey, l.query.Shape...)
	l.root, _ = c.shapes.find(l.entryKey)
	l.entry = l.root
	if l.root != nil && !l.root.plans[0].matchesKeyLiterals(l.query.Literals) {
		for _, keyLiteral := range l.root.plans[0].keyLiterals {
			l.entryKey = binary.LittleEndian.AppendUint16(append(l.entryKey, 0, 0), uint16(keyLiteral.index))
			l.entryKey = append(l.entryKey, l.query.Literals[keyLiteral.index].Value...)
		}
		l.entry, _ = c.shapes.find(l.entryKey)
	}
	if l.entry == nil {
		l.recentEntry = l.findRecentEntry()
	}
	return true
}

// Statement returns a statement of the same shape that has a parameterized plan, or nil.
func (l *Lookup) Statement() *Statement {
	if entry := cmp.Or(l.entry, l.recentEntry); entry != nil {
		return entry.plans[0].binding.Statement
	}
	return nil
}

// Text returns the text of the statement that is being looked up, like [parser.Statement.Text].
func (l *Lookup) Text() string { return l.query.Text }

// BindLiterals returns the parameterized binding for key and the values of its parameters. The binding is nil for a
// miss.
func (l *Lookup) BindLiterals(key BindKey, env *types.Env) (*Binding, []types.Value) {
	l.plan = cmp.Or(l.entry, l.recentEntry).findPlan(key)
	if l.plan == nil || !l.plan.matchesKeyLiterals(l.query.Literals) {
		return nil, nil
	}
	values := make([]types.Value, len(l.plan.binding.Query.Params))
	for i, source := range l.plan.sources {
		var err error
		if values[i], err = l.parseLiteral(source, l.plan.binding.Query.Params[i], env); err != nil {
			return nil, nil
		}
	}
	return l.plan.binding, values
}

func (l *Lookup) parseLiteral(source literalSource, t types.T, env *types.Env) (types.Value, error) {
	literal := l.query.Literals[source.index]
	if source.isNegated {
		return t.Parse(l.source[literal.Offset-1:literal.Offset+len(literal.Value)], env)
	}
	return t.Parse(literal.Value, env)
}

// ValidatePlan completes the values that [Lookup.BindLiterals] returned, which must be the parameters that statistics
// evaluates with. It returns the plan, or nil if the literal text could be planned differently.
func (l *Lookup) ValidatePlan(values []types.Value, statistics plan.StatisticsProvider) *plan.Query {
	if l.plan.findViolation(values, statistics) != nil {
		return nil
	}
	query := l.plan.binding.FindPlan(statistics)
	l.isStale = query == nil
	if l.isStale || !l.plan.matchesEstimates(statistics) {
		return nil
	}
	if l.recentEntry != nil {
		l.cacheRepeatedText(l.plan.binding.Statement)
	}
	return query
}

// NeedsAnalysis counts a miss, and reports whether to parameterize the statement, whose literal text is bound as b.
// A shape is analysed at its second occurrence, and not for a text that repeats exactly.
func (l *Lookup) NeedsAnalysis(b *Binding) bool {
	if b.Transient || b.Statement.isCached.Load() {
		return false
	}
	if l.isStale && l.recentEntry == nil {
		return true
	}
	if rootPlan := l.root.findPlan(b.key); rootPlan != nil {
		l.isRetry = l.root.missCount.Add(1)%(missesPerAttempt*int64(max(rootPlan.attemptCount, 1))) == 0
		if l.isRetry {
			return true
		}
	}
	return l.entry.findPlan(b.key) == nil &&
		l.cache.shapes.admitHash(maphash.Bytes(hashSeed, l.entryKey)^maphash.Comparable(hashSeed, b.key))
}

// Parameterize analyses the statement, whose literal text has the binding b and the plan query, and stores the result.
func (l *Lookup) Parameterize(b *Binding, query *plan.Query, env PlanningEnv) {
	candidates := collectCandidates(b.Statement, l.query.Literals)
	rootPlan := l.root.findPlan(b.key)
	if rootPlan != nil && !l.isRetry {
		candidates = slices.DeleteFunc(candidates, func(c candidate) bool { return rootPlan.hasKeyLiteral(c.index) })
	}
	p := newAnalyzer(l, b, query, env).buildBestPlan(candidates)
	switch {
	case env.Statistics.CheckInterrupt() != nil: // the analysis is incomplete
	case rootPlan == nil || l.isRetry && len(p.keyLiterals) <= len(rootPlan.keyLiterals):
		l.storePlan(l.query.Shape, l.root, p)
	case !l.isRetry:
		l.storePlan(l.entryKey, l.entry, p)
	}
}

// storePlan replaces the entry old, which may be nil, by one that has p and old's plans for other BindKeys.
func (l *Lookup) storePlan(entryKey []byte, old *shapeEntry, p *parameterizedPlan) {
	entry := &shapeEntry{plans: []*parameterizedPlan{p}}
	if old != nil {
		for _, other := range old.plans {
			if other.key != p.key && len(entry.plans) < maxBindings {
				entry.plans = append(entry.plans, other)
			}
		}
	}
	l.cache.shapes.add(string(entryKey), entry)
}

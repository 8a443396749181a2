package plancache

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/lock"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/planner"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/sql/types"
)

// maxBindings is the number of BindKeys for which one statement retains plans.
const maxBindings = 4

// BindKey contains every input of binding and planning other than the statement, its parameters and the table data.
type BindKey struct {
	CatalogVersion, ClusterVersion uint64
	Database, User                 catalog.OID
	// Session is set if the session has temporary objects, which shadow others of the same name.
	Session  int
	Settings string
	Options  planner.Options
	// IsSuspendable determines whether a volatile function that reads a table may be inlined.
	IsSuspendable bool
}

// Binding is a statement with its names resolved. Sessions share it.
type Binding struct {
	*bind.Result
	// Statement is nil for a query within DDL.
	Statement *Statement
	// Writes lists the nodes that modify or lock rows.
	Writes []plan.Write
	// IsIntrospective is set if the statement reads the schema coppice. Its executions are not recorded.
	IsIntrospective bool

	key BindKey
	// declaredTypes are the parameter types that the client specified. A zero type was inferred.
	declaredTypes []types.T
	nodeCount     int
	// cache is the Cache that created the binding, if any.
	cache *Cache

	// The remaining fields are computed at their first use.
	locks         atomic.Pointer[lock.Set]
	unconstrained atomic.Pointer[Binding]
	optimized     atomic.Pointer[optimizedPlan]
	summary       atomic.Pointer[PlanSummary]
}

// NewBinding returns an uncached binding. st may be nil.
func NewBinding(st *Statement, result *bind.Result) *Binding {
	b := &Binding{Result: result, Statement: st}
	plan.WalkWithSubqueries(result.Query.Root, func(n plan.Node) {
		b.nodeCount++
		switch n := n.(type) {
		case plan.Write:
			b.Writes = append(b.Writes, n)
		case *plan.SystemScan:
			b.IsIntrospective = b.IsIntrospective || n.Table.Schema == catalog.CoppiceSchema
		}
	})
	return b
}

func (st *Statement) loadBindings() []*Binding {
	if bindings := st.bindings.Load(); bindings != nil {
		return *bindings
	}
	return nil
}

// FindBinding returns the binding for key whose declared or inferred parameter types are paramTypes, or nil.
func (st *Statement) FindBinding(key BindKey, paramTypes []types.T) *Binding {
	for _, b := range st.loadBindings() {
		if b.key != key {
			continue
		}
		if slices.EqualFunc(paramTypes, b.declaredTypes, IsSameType) ||
			slices.EqualFunc(paramTypes, b.Query.Params, IsSameType) {
			return b
		}
	}
	return nil
}

// AddBinding returns a new binding of st, and stores it for [Statement.FindBinding] unless result is transient.
func (c *Cache) AddBinding(st *Statement, key BindKey, declaredTypes []types.T, result *bind.Result) *Binding {
	b := NewBinding(st, result)
	b.key, b.declaredTypes = key, declaredTypes
	b.cache = c
	if result.Transient {
		return b
	}
	older := st.loadBindings()
	bindings := append([]*Binding{b}, older[:min(len(older), maxBindings-1)]...)
	st.bindings.Store(&bindings)
	c.updateBindingsSize(st)
	return b
}

// updateBindingsSize recomputes st.bindingsSize, and adds any growth of a cached statement to the current generation.
func (c *Cache) updateBindingsSize(st *Statement) {
	var size int64
	for _, retained := range st.loadBindings() {
		size += retained.estimateSize()
	}
	if growth := size - st.bindingsSize.Swap(size); growth > 0 && st.isCached.Load() {
		c.texts.currentSize.Add(growth)
	}
}

func (b *Binding) estimateSize() int64 {
	size := sizePerNode*int64(b.nodeCount) + sizePerColumn*int64(b.Query.Columns.Len())
	if optimized := b.optimized.Load(); optimized != nil {
		size += optimized.constantsSize
	}
	return size
}

// IsSameType reports whether a plan for a parameter or column of type a is valid for type b. Either may be zero.
func IsSameType(a, b types.T) bool {
	return a == b || a.Def != nil && b.Def != nil && a.IsIdentical(b) && a.HasSameCollations(b)
}

// GetUnconstrained returns a binding of the same statement for a snapshot that may violate constraints. It has a
// separate plan, and its views keep the joins that their keys would prune.
func (b *Binding) GetUnconstrained(env *bind.Env) (_ *Binding, err error) {
	if cached := b.unconstrained.Load(); cached != nil {
		return cached, nil
	}
	result := b.Result
	if st := b.Statement; st != nil {
		env = new(*env)
		env.KeepJoins = true
		if result, err = bind.Statement(env, st.Statement, st.Node, slices.Clone(b.Query.Params)); err != nil {
			return nil, err
		}
	}
	unconstrained := NewBinding(nil, result)
	b.unconstrained.Store(unconstrained)
	return unconstrained, nil
}

// optimizedPlan is a plan with the row counts of its tables at planning time.
type optimizedPlan struct {
	query      *plan.Query
	tableSizes []tableSize
	// constantsSize is the size in bytes of the plan's constants, which constant folding can make far larger than the
	// text.
	constantsSize int64
	isExecuted    atomic.Bool
	statePool     sync.Pool
}

type tableSize struct {
	table    *catalog.Table
	rowCount float64
}

// FindPlan returns the stored plan if its guards hold and no table has doubled or halved since planning, or else nil.
func (b *Binding) FindPlan(statistics plan.StatisticsProvider) *plan.Query {
	cached := b.optimized.Load()
	if cached == nil {
		return nil
	}
	for _, size := range cached.tableSizes {
		if !isWithinFactor(statistics.EstimateRowCount(size.table), size.rowCount, 2, negligibleRowCount) {
			return nil
		}
	}
	if !cached.query.ValidateGuards(statistics) {
		return nil
	}
	return cached.query
}

// GetStatePool is called for each execution of query, and returns the pool of the engine's state for that plan. It
// returns nil if query is not the stored plan and, unless includesFirst is set, for the first execution.
func (b *Binding) GetStatePool(query *plan.Query, includesFirst bool) *sync.Pool {
	cached := b.optimized.Load()
	if cached == nil || cached.query != query {
		return nil
	}
	if !cached.isExecuted.Load() && !includesFirst {
		cached.isExecuted.Store(true)
		return nil
	}
	return &cached.statePool
}

// negligibleRowCount is a difference in row counts that never invalidates a plan.
const negligibleRowCount = 32

// isWithinFactor reports whether the greater of a and b is at most factor times the lesser, plus tolerance.
func isWithinFactor(a, b, factor, tolerance float64) bool {
	return max(a, b) <= factor*min(a, b)+tolerance
}

// StorePlan stores query, which was optimised with statistics, for [Binding.FindPlan].
func (b *Binding) StorePlan(query *plan.Query, statistics plan.StatisticsProvider) {
	optimized := &optimizedPlan{query: query, constantsSize: computeConstantsSize(query)}
	plan.WalkWithSubqueries(b.Query.Root, func(n plan.Node) {
		scan, ok := n.(*plan.Scan)
		if ok && !slices.ContainsFunc(optimized.tableSizes, func(size tableSize) bool {
			return size.table == scan.Table
		}) {
			optimized.tableSizes = append(optimized.tableSizes,
				tableSize{scan.Table, statistics.EstimateRowCount(scan.Table)})
		}
	})
	b.optimized.Store(optimized)
	if b.cache != nil {
		b.cache.updateBindingsSize(b.Statement)
	}
}

func computeConstantsSize(query *plan.Query) (size int64) {
	addConstant := func(e plan.Expr) {
		if constant, ok := e.(*plan.Const); ok {
			size += int64(len(constant.Value.Str))
		}
	}
	plan.WalkWithSubqueries(query.Root, func(n plan.Node) {
		plan.ForEachExpr(n, func(e plan.Expr) { walkExpr(e, addConstant) })
	})
	return size
}

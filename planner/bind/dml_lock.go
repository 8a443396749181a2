package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/views"
)

var (
	lockStrengths = map[pg.LockClauseStrength]plan.LockStrength{
		pg.LockClauseStrength_LCS_FORKEYSHARE: plan.ForKeyShare, pg.LockClauseStrength_LCS_FORSHARE: plan.ForShare,
		pg.LockClauseStrength_LCS_FORNOKEYUPDATE: plan.ForNoKeyUpdate,
		pg.LockClauseStrength_LCS_FORUPDATE:      plan.ForUpdate,
	}
	lockWaits = map[pg.LockWaitPolicy]plan.LockWait{
		pg.LockWaitPolicy_LockWaitSkip: plan.SkipLocked, pg.LockWaitPolicy_LockWaitError: plan.NoWait,
	}
)

// bindLockingClauses applies FOR UPDATE, FOR NO KEY UPDATE, FOR SHARE and FOR KEY SHARE to input, the query's sorted
// rows.
func (b *binder) bindLockingClauses(s *scope, input plan.Node, clauses []*pg.Node) plan.Node {
	node := &plan.LockRows{Input: input}
	for _, clause := range mapSlice(clauses, (*pg.Node).GetLockingClause) {
		for _, rte := range s.listLockedEntries(clause.LockedRels) {
			visitLockableScans(rte.leaf, func(scan *plan.Scan) {
				b.addLock(node, scan, lockStrengths[clause.Strength], lockWaits[clause.WaitPolicy])
			})
		}
	}
	if len(node.Locks) == 0 {
		return input
	}
	rejectNullableSideLocks(input, node.Locks)
	var needed plan.ColSet
	for _, t := range s.targets {
		needed.Add(t.col)
		if t.col == plan.NoCol {
			needed.AddAll(plan.CollectCols(t.expr))
		}
	}
	if sort, ok := input.(*plan.Sort); ok {
		needed.AddAll(plan.CollectMentionedCols(sort))
	}
	node.PassThrough = needed.Intersect(plan.DeriveOutputs(input)).ToSlice()
	return node
}

// listLockedEntries returns the entries listed in names, the OF list of a locking clause, or all entries if it is
// empty.
func (s *scope) listLockedEntries(names []*pg.Node) []*rangeTableEntry {
	if len(names) == 0 {
		return s.entries
	}
	return mapSlice(mapSlice(names, (*pg.Node).GetRangeVar), func(n *pg.RangeVar) *rangeTableEntry {
		index := slices.IndexFunc(s.allEntries, func(rte *rangeTableEntry) bool { return rte.name == n.Relname })
		if n.Schemaname != "" {
			throwErrorAt(int(n.Location), pgerr.SyntaxError, "a locking clause must specify unqualified relation names")
		} else if index < 0 {
			throwErrorAt(int(n.Location), pgerr.UndefinedTable,
				`relation "%s" in locking clause not found in FROM clause`, n.Relname)
		}
		return s.allEntries[index]
	})
}

// visitLockableScans calls visit for each table scan that produces the rows of n, a FROM item.
func visitLockableScans(n plan.Node, visit func(*plan.Scan)) {
	switch n := n.(type) {
	case nil, *plan.LockRows:
	case *plan.Scan:
		visit(n)
	case *plan.With:
		visitLockableScans(n.Body, visit)
	case *plan.Aggregate, *plan.Window, *plan.Union:
		throwError(pgerr.NewUnsupported(
			"locking the rows of a subquery with DISTINCT, grouping, window functions or set operations"))
	case *views.Ref:
		throwError(pgerr.NewUnsupported("locking rows through a view"))
	default:
		for _, input := range n.Inputs() {
			visitLockableScans(input, visit)
		}
	}
}

func (b *binder) addLock(node *plan.LockRows, scan *plan.Scan, strength plan.LockStrength, wait plan.LockWait) {
	if scan.Table.Kind != catalog.KindTable {
		throwError(pgerr.New(pgerr.WrongObjectType, `cannot lock rows in %s "%s"`, scan.Table.Kind, scan.Table.Name))
	}
	id := b.getRowIDCol(&rangeTableEntry{scan: scan})
	index := slices.IndexFunc(node.Locks, func(l plan.RowLock) bool { return l.RowID == id })
	if index < 0 {
		index = len(node.Locks)
		node.Locks = append(node.Locks, plan.RowLock{Table: scan.Table, RowID: id})
		b.security.requirePrivilege(scan.Table, catalog.Update)
	}
	lock := &node.Locks[index]
	lock.Strength, lock.Wait = max(lock.Strength, strength), max(lock.Wait, wait)
}

func rejectNullableSideLocks(input plan.Node, locks []plan.RowLock) {
	locked := plan.NewColSet(mapSlice(locks, func(l plan.RowLock) plan.ColID { return l.RowID })...)
	plan.Walk(input, func(n plan.Node) {
		join, ok := n.(*plan.Join)
		if ok && (join.Kind.PadsLeft() && plan.DeriveOutputs(join.Left).Overlaps(locked) ||
			join.Kind.PadsRight() && plan.DeriveOutputs(join.Right).Overlaps(locked)) {
			throwError(pgerr.New(pgerr.FeatureNotSupported,
				"row locks cannot be applied to the nullable side of an outer join"))
		}
	})
}

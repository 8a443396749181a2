// Package dml executes the plan nodes that write or lock rows, and enforces table constraints.
//
// All operations are vectorized, and run on the session's goroutine. NOT NULL, CHECK and unique constraints are
// enforced when rows are stored. Foreign keys are checked at statement end or, if deferred, at commit. A pending check
// stores keys, not row ids: a key is a violation if a row still references it and no row has it. So a rollback of a
// statement or a savepoint needs no undo in this package. Storage errors are returned unchanged.
//
// Under READ COMMITTED, a row that a concurrent commit has changed is locked and rechecked: see [plan.Recheck].
//
// Start with [Statement], then table.go and foreign_key.go.
package dml

import (
	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/batch"
	"github.com/coppicedb/coppice/engine/exec"
	"github.com/coppicedb/coppice/engine/expr"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/vector"
)

// Host provides the planning that a statement needs only after a conflict with a concurrent commit. The function.Host
// of the statement's environment implements it.
type Host interface {
	// RunRecheck executes p on the statement's snapshot. read returns the rows of the recheck's input relations, and
	// nil for any other table.
	RunRecheck(p *plan.RecheckPlan, read func(*catalog.Table, []catalog.Attr) (*vector.Batch, error), emit func(*vector.Batch) error) error
	// BindConstraints binds the constraints of table to the transaction's latest definitions.
	BindConstraints(table *catalog.Table) (*plan.TableConstraints, error)
}

// Statement is the write state of one execution of a statement.
type Statement struct {
	// ReadsAllRows is true if the caller consumes the whole result, so that rows may be locked before they are fetched.
	ReadsAllRows bool
	// Retained, if set, has the state of earlier executions of the same plan.
	Retained *Retained

	env      *expr.Env
	tx       *transaction.Tx
	snapshot *transaction.Snapshot
	resolver *catalog.NameResolver
	deferred *Deferred

	tables []*targetTable
	// actions is the FIFO queue of pending referential actions.
	actions []*referentialAction
	// pendingChecks are validated after all actions have run.
	pendingChecks    pendingCheckList
	affectedRowCount int64
}

// NewStatement returns the state of a statement that reads snapshot. The statement adds its deferred checks to
// deferred.
func NewStatement(
	env *expr.Env, tx *transaction.Tx, snapshot *transaction.Snapshot, resolver *catalog.NameResolver,
	deferred *Deferred,
) *Statement {
	return &Statement{env: env, tx: tx, snapshot: snapshot, resolver: resolver, deferred: deferred}
}

// OpenWriter returns the writer that executes n, the node of a plan.Write.
func (s *Statement) OpenWriter(n plan.Node) (exec.Writer, error) {
	switch n := n.(type) {
	case *plan.Modify:
		return s.openModifier(n)
	case *plan.FindConflict:
		return s.openConflictFinder(n)
	case *plan.LockRows:
		return s.openRowLocker(n)
	}
	return nil, pgerr.NewInternal("plan node %T has no writer", n)
}

func (s *Statement) getHost() Host { return s.env.Host.(Host) }

// AffectedRowCount returns the row count for the statement's command tag.
func (s *Statement) AffectedRowCount() int64 { return s.affectedRowCount }

// Finish runs the pending referential actions, and then validates the pending checks that are not deferred.
func (s *Statement) Finish() error {
	for len(s.actions) > 0 {
		next := s.actions[0]
		s.actions = s.actions[1:]
		if err := s.runReferentialAction(next); err != nil {
			return err
		}
	}
	for _, d := range s.pendingChecks {
		if s.deferred.isDeferred(d.getTiming()) {
			if check, ok := d.(*pendingForeignKeyCheck); ok {
				for _, keys := range check.keys.batches {
					batch.CopyStrings(keys)
				}
			}
			s.deferred.pendingChecks = append(s.deferred.pendingChecks, d)
		} else if err := d.validate(s); err != nil {
			return err
		}
	}
	return nil
}

// openTable returns the statement's targetTable for constraints, and opens it for writing on first use.
func (s *Statement) openTable(constraints *plan.TableConstraints) (*targetTable, error) {
	for _, t := range s.tables {
		if t.TableConstraints == constraints {
			return t, nil
		}
	}
	writer, err := s.tx.OpenWriter(constraints.Table)
	if err != nil {
		return nil, err
	}
	t := &targetTable{TableConstraints: constraints, statement: s, writer: writer}
	s.tables = append(s.tables, t)
	return t, nil
}

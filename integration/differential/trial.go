package differential

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/coppicedb/coppice/engine/tuning"
	"github.com/coppicedb/coppice/planner/rules"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// Trial runs scripts on Coppice and on a reference server. Each connection has separate schemas and a separate reader
// role.
type Trial struct {
	subject, reference *connection
	isPostgres         bool
	// thresholds, if set, receives each step's executor thresholds. The subject's server loads them from it.
	thresholds *atomic.Pointer[tuning.Thresholds]
}

// NewTrial compares subject with reference, which is PostgreSQL or else a connection to another Coppice server.
func NewTrial(ctx context.Context, subject, reference *pgconn.PgConn, isPostgres bool) (*Trial, error) {
	t := &Trial{
		isPostgres: isPostgres, subject: newConnection(subject, false), reference: newConnection(reference, true),
	}
	referenceSettings := "SET statement_timeout = '5s'"
	if isPostgres {
		referenceSettings += "; SET jit = off; SET synchronous_commit = off"
		// These optional optimisations change how often an effect runs.
		referenceSettings += "; SET enable_memoize = off; SET constraint_exclusion = off; SET max_parallel_workers_per_gather = 0"
	}
	return t, errors.Join(
		t.subject.createLibrary(ctx),
		t.reference.createLibrary(ctx),
		t.subject.execSQL(ctx, "SET statement_timeout = '60s'; SET coppice.language = '"+textLanguage+"'"),
		t.reference.execSQL(ctx, referenceSettings),
	)
}

// Close drops the schemas and the role that the trial created in the reference.
func (t *Trial) Close(ctx context.Context) error { return t.reference.dropObjects(ctx) }

// Difference is a step at which the two servers disagree.
type Difference struct {
	stepIndex        int
	actual, expected outcome
}

func (d *Difference) String() string {
	return fmt.Sprintf("got:\n%s\nexpected:\n%s", d.actual, d.expected)
}

// Run returns the first difference of script s, or nil, and the counts of the preceding statements. An error indicates
// an invalid script or a connection failure.
func (t *Trial) Run(ctx context.Context, s *Script) (*Difference, Counts, error) {
	var counts Counts
	if err := errors.Join(t.subject.resetSchema(ctx), t.reference.resetSchema(ctx),
		t.subject.execSQL(ctx, fmt.Sprintf(bucketFunctionsFormat, s.integerType))); err != nil {
		return nil, counts, err
	}
	for i, st := range s.steps {
		difference, err := t.runStep(ctx, st, s.buildStatement(st), &counts)
		if difference != nil {
			difference.stepIndex = i
		}
		if difference != nil || err != nil {
			return difference, counts, err
		}
	}
	return nil, counts, nil
}

func (t *Trial) runStep(ctx context.Context, st step, stmt statement, counts *Counts) (*Difference, error) {
	subjectOptions := sessionOptions{disabled: st.disabled &^ stmt.requiredSwitches, isReader: stmt.isReader}
	subjectOptions.prefersIndexes = st.thresholds != nil
	referenceOptions := sessionOptions{isReader: stmt.isReader}
	if t.isPostgres {
		// A statement with effects cannot be retried, so its first execution uses the syntactic join order.
		referenceOptions.keepsJoinOrder = stmt.hasEffects
	} else {
		referenceOptions.disabled = ^stmt.requiredSwitches
	}
	expected, err := t.reference.runStatement(ctx, stmt, st.params, referenceOptions)
	switch {
	case err != nil:
		return nil, err
	case st.kind >= stepWrite && t.isReferenceFailure(expected.sqlState):
		counts.Skipped++
		return nil, errors.Join(t.subject.resetSequence(ctx), t.reference.resetSequence(ctx))
	case expected.sqlState != "" && !stmt.canRaise(expected.sqlState):
		return nil, fmt.Errorf("the reference rejected %s: %s", renderDialect(stmt.sql, true), expected.message)
	}
	if t.thresholds != nil {
		t.thresholds.Store(st.thresholds)
	}
	actual, err := t.subject.runStatement(ctx, stmt, st.params, subjectOptions)
	if err != nil {
		return nil, err
	}
	if !actual.equals(expected) && t.isPostgres && st.kind == stepQuery && !stmt.hasEffects {
		referenceOptions.keepsJoinOrder = true
		if expected, err = t.reference.runWithFreshPlan(ctx, stmt, st.params, referenceOptions); err != nil {
			return nil, err
		}
		if actual.equals(expected) {
			counts.Replanned++
		}
	}
	if st.kind >= stepWrite && !actual.equals(expected) || actual.sqlState != expected.sqlState {
		return &Difference{actual: actual, expected: expected}, nil
	}
	if subjectOptions.disabled&rules.FunctionInlining != 0 {
		stmt.addFeature(featureInliningOff)
	}
	counts.addStatement(st.kind, stmt.features, expected.sqlState != "")
	return nil, nil
}

// isReferenceFailure reports whether state indicates a timeout, an unsupported full join, or an internal error of
// PostgreSQL's planner, such as "failed to build any 6-way joins".
func (t *Trial) isReferenceFailure(state pgerr.Code) bool {
	return state == pgerr.QueryCanceled ||
		t.isPostgres && (state == pgerr.FeatureNotSupported || state == pgerr.InternalError)
}

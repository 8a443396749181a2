package differential

import (
	"slices"

	"github.com/coppicedb/coppice/planner/rules"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// statement is generated SQL with the metadata for running it and comparing its outcome.
type statement struct {
	sql      string
	features []feature
	// failure is the only SQLSTATE that evaluating a row can raise, or empty. With two, the error would depend on row
	// order.
	failure pgerr.Code
	// otherFailures are raised before the first row, or in an order that the statement determines.
	otherFailures []pgerr.Code
	// requiredSwitches stay on, because PostgreSQL's outcome depends on a rewrite that it always applies.
	requiredSwitches rules.Switches
	// isReader runs the statement as readerRole.
	isReader bool
	// hasEffects is true if the call log, the sequence and writtenTables are compared after the statement.
	hasEffects    bool
	writtenTables []string
}

// feature labels a statement in a trial's counts.
type feature string

const (
	featureCallLog          feature = "routine that writes the call log"
	featureNextval          feature = "nextval"
	featureFailingCall      feature = "failing function"
	featureFailingOperator  feature = "failing operator, cast or subquery"
	featureGeneratedSQL     feature = "generated sql function"
	featureGeneratedPLpgSQL feature = "generated plpgsql function"
	featureInliningOff      feature = "function inlining off"
	featureConditional      feature = "effect under CASE, COALESCE, AND or OR"
	featureCorrelated       feature = "correlated subquery with effects"
	featureUncorrelated     feature = "uncorrelated subquery with effects"
	featureLimit            feature = "effect under LIMIT"
	featureLateralSubquery  feature = "LATERAL subquery with effects"
	featureLateralFunction  feature = "LATERAL function"
	featureRecursion        feature = "recursive CTE with effects"
	featureEffectView       feature = "view with effects"
	featureRepresentation   feature = "equal values in different representations"
	featureInvertedKey      feature = "condition on the key of a GIN index"
	featureInsert           feature = "INSERT"
	featureUpdate           feature = "UPDATE"
	featureDelete           feature = "DELETE"
	featureMerge            feature = "MERGE"
	featureOnConflict       feature = "ON CONFLICT"
	featureReturning        feature = "RETURNING"
	featureModifyingCTE     feature = "data-modifying CTE"
	featureViewWrite        feature = "write through a view"
	featureReader           feature = "second role"
	featureSecurityBarrier  feature = "view or definer function that filters rows"
	featureLeakProbe        feature = "expression that fails on filtered rows"
	featurePrivileges       feature = "privilege that may be missing"
)

func (s *statement) addFeature(f feature) {
	if !slices.Contains(s.features, f) {
		s.features = append(s.features, f)
	}
}

// canRaise reports whether state is one of the statement's intended SQLSTATEs.
func (s *statement) canRaise(state pgerr.Code) bool {
	return state != "" && (state == s.failure || slices.Contains(s.otherFailures, state))
}

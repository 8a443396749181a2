package session

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// sequenceState holds the session's values for currval and lastval.
type sequenceState struct {
	currentValues map[catalog.OID]int64
	lastSequence  catalog.OID
}

func (m *sequenceState) setCurrentValue(sequence catalog.OID, value int64) {
	if m.currentValues == nil {
		m.currentValues = map[catalog.OID]int64{}
	}
	m.currentValues[sequence] = value
}

func init() {
	function.Register(
		defineNextValueFunction("nextval", func(x *execution, oid catalog.OID) (*catalog.Table, error) {
			return x.findSequence(oid, catalog.Usage|catalog.Update)
		}),
		defineNextValueFunction("identity_nextval", (*execution).findIdentitySequence),
		defineEffectfulFunction(function.NewSignature("currval", types.Int8, types.RegClass), evalCurrval),
		defineEffectfulFunction(function.NewSignature("lastval", types.Int8), evalLastval),
		defineEffectfulFunction(function.NewSignature("setval", types.Int8, types.RegClass, types.Int8), evalSetval),
		defineEffectfulFunction(function.NewSignature("setval", types.Int8, types.RegClass, types.Int8, types.Bool),
			evalSetval),
	)
}

// findSequence returns the sequence with oid, and an error unless the user has at least one of privileges on it.
func (x *execution) findSequence(oid catalog.OID, privileges catalog.Privileges) (*catalog.Table, error) {
	table := x.resolver.Catalog.FindTable(oid)
	switch {
	case table == nil:
		return nil, pgerr.New(pgerr.UndefinedTable, "could not open relation with OID %d", oid)
	case table.Kind != catalog.KindSequence:
		return nil, pgerr.New(pgerr.WrongObjectType, `"%s" is not a sequence`, table.Name)
	}
	return table, x.resolver.UserAuthority().RequirePrivilege(table, privileges)
}

// lockSequence waits for any transaction that alters sequence, and returns its latest parameters. functionName is used
// in the read-only error.
func (x *execution) lockSequence(sequence *catalog.Table, functionName string) (*catalog.Sequence, error) {
	if x.settings.Current.ReadOnly && !sequence.Temporary {
		return nil, newReadOnlyError(functionName)
	}
	latest, err := x.tx.LockSequence(sequence.OID)
	if err != nil {
		return nil, err
	}
	if latest == nil {
		return nil, pgerr.New(pgerr.UndefinedTable, `relation "%s" does not exist`, sequence.Name)
	}
	return latest.Sequence, nil
}

// findIdentitySequence returns the sequence of an identity column. A statement that writes the column's table needs no
// privilege on the sequence.
func (x *execution) findIdentitySequence(oid catalog.OID) (*catalog.Table, error) {
	sequence := x.resolver.Catalog.FindTable(oid)
	for _, write := range x.writes {
		_, table := write.DescribeOperation()
		if table != nil && sequence != nil && slices.ContainsFunc(table.Columns, func(c catalog.Column) bool {
			return c.Sequence == oid
		}) {
			return sequence, nil
		}
	}
	return x.findSequence(oid, catalog.Usage|catalog.Update)
}

// defineNextValueFunction defines a variant of nextval. It calls find once for each run of equal OIDs rather than for
// each row, since every serial column calls the function.
func defineNextValueFunction(name string, find func(*execution, catalog.OID) (*catalog.Table, error)) *function.Scalar {
	f := function.DefineScalar(function.NewSignature(name, types.Int8, types.RegClass), function.CanFail,
		func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
			x, err := getExecution(call, name)
			oids, values := args[0].Ints, vector.ResetValues[int64](out, call.Rows)
			for lo, hi := 0, 0; lo < len(values) && err == nil; lo = hi {
				for hi < len(values) && oids[hi] == oids[lo] {
					hi++
				}
				var sequence *catalog.Table
				if sequence, err = find(x, catalog.OID(oids[lo])); err == nil {
					err = x.advanceSequence(sequence, values[lo:hi])
				}
			}
			return err
		})
	f.Volatility, f.Effect = function.Effectful, function.AdvancesSequence
	return f
}

// advanceSequence fills values with the next values of sequence.
func (x *execution) advanceSequence(sequence *catalog.Table, values []int64) error {
	def, err := x.lockSequence(sequence, "nextval()")
	if err != nil {
		return err
	}
	series := transaction.SequenceOptions{
		Name: sequence.Name, Increment: def.Increment, Min: def.Min, Max: def.Max, Cycle: def.Cycle,
	}
	if err := x.tx.GenerateValues(sequence.OID, series, values); err != nil {
		return err
	}
	x.session.sequences.setCurrentValue(sequence.OID, values[len(values)-1])
	x.session.sequences.lastSequence = sequence.OID
	return nil
}

func evalCurrval(x *execution, args []types.Value) (types.Value, error) {
	sequence, err := x.findSequence(catalog.OID(args[0].Int), catalog.Usage|catalog.Select)
	if err != nil {
		return types.Null, err
	}
	value, ok := x.session.sequences.currentValues[sequence.OID]
	if !ok {
		return types.Null, pgerr.New(pgerr.ObjectNotInPrerequisiteState,
			`currval of sequence "%s" is not yet defined in this session`, sequence.Name)
	}
	return types.NewIntValue(value), nil
}

func evalLastval(x *execution, _ []types.Value) (types.Value, error) {
	last := x.session.sequences.lastSequence
	if x.resolver.Catalog.FindTable(last) == nil {
		return types.Null, pgerr.New(pgerr.ObjectNotInPrerequisiteState, "lastval is not yet defined in this session")
	}
	return evalCurrval(x, []types.Value{types.NewIntValue(int64(last))})
}

func evalSetval(x *execution, args []types.Value) (types.Value, error) {
	value, isCalled := args[1].Int, len(args) < 3 || args[2].Int != 0
	sequence, err := x.findSequence(catalog.OID(args[0].Int), catalog.Update)
	if err != nil {
		return types.Null, err
	}
	def, err := x.lockSequence(sequence, "setval()")
	if err != nil {
		return types.Null, err
	}
	if value < def.Min || value > def.Max {
		return types.Null, pgerr.New(pgerr.NumericValueOutOfRange,
			`setval: value %d is out of bounds for sequence "%s" (%d..%d)`, value, sequence.Name, def.Min, def.Max)
	}
	if isCalled {
		x.session.sequences.setCurrentValue(sequence.OID, value)
	}
	return args[1], x.tx.SetValue(sequence.OID, value, isCalled)
}

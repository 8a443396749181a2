package numbers

import (
	"math"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	for _, t := range types.ListBuiltins() {
		if t.IsObjectName() {
			registerCast(t, types.Oid, function.Implicit, 0, nil)
			registerCast(types.Oid, t, function.Implicit, 0, nil)
		} else if !t.Is(types.Oid) {
			continue
		}
		registerCast(types.Int2, t, function.Implicit, injective, function.MapUnary(castIntToOID))
		registerCast(types.Int4, t, function.Implicit, injective, function.MapUnary(castIntToOID))
		registerCast(types.Int8, t, function.Implicit, canFail|injective|monotonic, function.LiftUnary(castBigintToOID))
		registerCast(t, types.Int4, function.Assignment, injective, function.MapUnary(castOIDToInt))
		registerCast(t, types.Int8, function.Assignment, 0, nil)
	}
	registerCast(types.RegProc, types.RegProcedure, function.Implicit, 0, nil)
	registerCast(types.RegProcedure, types.RegProc, function.Implicit, 0, nil)
	for _, text := range []types.T{types.Text, types.Varchar} {
		registerCast(text, types.RegClass, function.Implicit, canFail|function.ReadsSession, function.ParseText)
	}
	function.Register(defineScalar("pg_typeof", function.AcceptsNull, evalTypeOf, types.RegType, types.Any))
}

func evalTypeOf(call *function.Call, _ []*vector.Vector, out *vector.Vector) error {
	out.Fill(types.RegType, types.NewIntValue(int64(call.Args[0].WireOID())), call.Rows)
	return nil
}

func castIntToOID(i int64) int64 { return int64(uint32(i)) }

func castOIDToInt(oid int64) int64 { return int64(int32(oid)) }

func castBigintToOID(_ *function.Call, i int64) (int64, error) {
	if i < 0 || i > math.MaxUint32 {
		return 0, pgerr.New(pgerr.NumericValueOutOfRange, "OID out of range")
	}
	return i, nil
}

// Package comparison declares the comparison operators of every type whose declaration has them, which the engine
// evaluates without a kernel, and greatest, least, num_nulls and num_nonnulls. It also declares the casts among the
// string types, which determine how operands of different string types compare. Start with comparison.go.
package comparison

import (
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// registrationOrder fixes the OIDs in pg_operator, and puts frequent types first in the linear search for an overload.
// A new type needs no entry: its operators are registered after these.
var registrationOrder = []types.T{
	types.Int4, types.Text, types.Int8, types.Numeric, types.Date, types.Float8, types.Bool, types.Int2, types.Float4,
	types.Bpchar, types.Name, types.Char, types.Bytea, types.UUID, types.Oid, types.OidVector,
	types.Timestamp, types.TimestampTZ, types.Time, types.TimeTZ, types.Interval, types.JSONB,
	types.AnyArray, types.AnyEnum, types.Record,
}

// crossTypePairs lists the operand pairs that are declared only to guide overload resolution: an integer and a real
// then compare as double precision, and a name and a varchar as text.
var crossTypePairs = [][2]types.T{{types.Float4, types.Float8}, {types.Name, types.Text}}

func init() {
	types.Subscribe(registrationOrder, func(t types.T) {
		if t.HasComparisonOperators() {
			for c := function.Eq; c <= function.Ge; c++ {
				function.Register(newOperator(c, t, t))
			}
		}
	})
	for c := function.Eq; c <= function.Ge; c++ {
		for _, pair := range crossTypePairs {
			function.Register(newOperator(c, pair[0], pair[1]), newOperator(c, pair[1], pair[0]))
		}
	}
	function.Register(
		&function.Scalar{
			Signature: function.NewSignature("greatest", types.AnyCompatible,
				types.AnyCompatible).WithVariadic(),
			AcceptsFixedPoint: true, Eval: newGreatestLeastKernel(1),
		},
		&function.Scalar{
			Signature:         function.NewSignature("least", types.AnyCompatible, types.AnyCompatible).WithVariadic(),
			AcceptsFixedPoint: true, Eval: newGreatestLeastKernel(-1),
		},
		&function.Scalar{
			Signature: function.NewSignature("num_nulls", types.Int4, types.Any).WithVariadic(), NeverNull: true,
			AcceptsFixedPoint: true, Eval: newNullCountKernel(true),
		},
		&function.Scalar{
			Signature: function.NewSignature("num_nonnulls", types.Int4, types.Any).WithVariadic(), NeverNull: true,
			AcceptsFixedPoint: true, Eval: newNullCountKernel(false),
		},
	)
}

func newOperator(c function.Comparison, left, right types.T) *function.Scalar {
	return &function.Scalar{
		Signature: function.NewSignature(c.String(), types.Bool, left, right),
		Strict:    true, NeverNull: true, Comparison: c,
	}
}

func newNullCountKernel(null bool) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		counts := vector.ResetValues[int64](out, call.Rows)
		clear(counts)
		for _, arg := range args {
			for i := range counts {
				counts[i] += types.BoolToInt(arg.IsNull(i) == null)
			}
		}
		return nil
	}
}

// Package intrinsics holds the functions that implement SQL constructs. Only the binder generates calls to them, so
// they are not registered and cannot be called by name.
package intrinsics

import (
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// Raise fails with the SQLSTATE and message in its arguments. It never returns, so a call may have any result type. It
// is stable to prevent constant folding.
var Raise = &function.Scalar{
	Signature: function.NewSignature("raise", types.Bool, types.Text, types.Text),
	Strict:    true, CanFail: true, Volatility: function.Stable,
	Eval: function.LiftBinary(func(_ *function.Call, code, message string) (int64, error) {
		return 0, pgerr.New(pgerr.Code([]byte(code)), "%s", message)
	}),
}

// NewVolatileMarker returns a function called name that yields its argument, the inlined body of a volatile function.
// It is volatile and can fail, so the planner does not prune a call of it.
func NewVolatileMarker(name string) *function.Scalar {
	return &function.Scalar{
		Signature: function.NewSignature(name, types.AnyElement, types.AnyElement),
		Identity:  true, CanFail: true, Volatility: function.Random,
	}
}

package intrinsics

import (
	"slices"
	"strings"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// Routine identifies an interpreted user-defined function and the role that calls it.
type Routine struct{ Function, Caller types.OID }

// Interpreter is a Host that can run a Routine. results has one value, or one per row for a set-returning function.
// isRepeatable is set if the call sent no message and evaluated nothing volatile.
type Interpreter interface {
	InterpretRoutine(r Routine, call *function.Call, args []types.Value) (results []types.Value, isRepeatable bool, err error)
	function.SettingsHost
}

func (r Routine) invokeInterpreter(
	call *function.Call, args []types.Value,
) (results []types.Value, isRepeatable bool, err error) {
	host, ok := call.Host.(Interpreter)
	if !ok {
		return nil, false, pgerr.NewUnsupported("calling this function outside a session")
	}
	return host.InterpretRoutine(r, call, args)
}

// lastCall caches the previous call of a non-volatile function, if that call was repeatable.
type lastCall struct {
	args, results      []types.Value
	host               Interpreter
	settingChangeCount int
}

func (c *lastCall) matchesArgs(args []types.Value) bool {
	return c.results != nil && slices.EqualFunc(args, c.args, types.Value.IsIdentical) &&
		c.host.CountSettingChanges() == c.settingChangeCount
}

func getEffect(isVolatile bool) function.Effect {
	if isVolatile {
		return function.AnyEffect
	}
	return function.NoEffect
}

// NewScalar returns r as a scalar function. It must run on the session's goroutine, so it is Effectful regardless of
// its declared volatility.
func (r Routine) NewScalar(sig function.Signature, isStrict, isVolatile bool) *function.Scalar {
	return &function.Scalar{
		Signature: sig, Strict: isStrict, CanFail: true, Volatility: function.Effectful, Effect: getEffect(isVolatile),
		ChangesSettings: isVolatile, ReadsSettings: !isVolatile,
		Eval: function.LiftValues(func(call *function.Call, args []types.Value) (types.Value, error) {
			last := function.GetScratch[lastCall](call)
			if last.matchesArgs(args) {
				return last.results[0], nil
			}
			results, isRepeatable, err := r.invokeInterpreter(call, args)
			if err != nil {
				return types.Null, err
			}
			if isRepeatable && !isVolatile {
				last.args = last.args[:0]
				last.results = results
				last.host = call.Host.(Interpreter)
				last.settingChangeCount = last.host.CountSettingChanges()
				for _, arg := range args {
					arg.Str = strings.Clone(arg.Str)
					last.args = append(last.args, arg)
				}
			}
			return results[0], nil
		}),
	}
}

// NewSetReturning returns r as a set-returning function with one row per result.
func (r Routine) NewSetReturning(sig function.Signature, isStrict, isVolatile bool) *function.SetReturning {
	return &function.SetReturning{
		Signature: sig, Strict: isStrict, Volatility: function.Effectful, Effect: getEffect(isVolatile),
		Open: func(call *function.Call, args []types.Value) (function.Rows, error) {
			callContext := *call.Context
			callContext.Memory = call.Memory.NewChild()
			values, _, err := r.invokeInterpreter(&function.Call{
				Context: &callContext, Args: call.Args, Result: call.Result,
			}, args)
			return &resultIterator{call.Result, values, callContext.Memory.Close}, err
		},
	}
}

type resultIterator struct {
	t         types.T
	remaining []types.Value
	release   func()
}

func (r *resultIterator) NextItem(out []*vector.Vector) (int, error) {
	n := min(len(r.remaining), vector.BatchSize)
	out[0].Reset(vector.Encoding(r.t.Layout), n)
	for i, value := range r.remaining[:n] {
		out[0].SetValue(i, value)
	}
	r.remaining = r.remaining[n:]
	if n == 0 {
		r.release()
	}
	return n, nil
}

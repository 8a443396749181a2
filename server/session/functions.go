package session

import (
	"context"
	"fmt"
	"net"
	"runtime"
	"slices"
	"time"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/server/settings"
	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// sessionFunction implements an SQL function that accesses its session.
type sessionFunction func(x *execution, args []types.Value) (types.Value, error)

var voidValue = types.NewStringValue("")

func getExecution(call *function.Call, name string) (*execution, error) {
	if x, ok := call.Host.(*execution); ok {
		return x, nil
	}
	return nil, pgerr.NewUnsupported("%s outside a session", name)
}

func defineSessionFunction(sig function.Signature, traits function.Traits, run sessionFunction) *function.Scalar {
	return function.DefineScalar(sig, traits|function.ReadsSession,
		function.LiftValues(func(call *function.Call, args []types.Value) (types.Value, error) {
			x, err := getExecution(call, sig.Name)
			if err != nil {
				return types.Null, err
			}
			return run(x, args)
		}))
}

// defineEffectfulFunction defines a function that runs on the session's goroutine, and may therefore access all session
// state.
func defineEffectfulFunction(sig function.Signature, run sessionFunction) *function.Scalar {
	f := defineSessionFunction(sig, function.CanFail|function.ReturnsNull, run)
	f.Volatility = function.Effectful
	return f
}

// defineInfoFunction defines a function without arguments whose value read computes from the execution.
func defineInfoFunction(name string, t types.T, read func(x *execution) types.Value) *function.Scalar {
	return defineSessionFunction(function.NewSignature(name, t), function.ReturnsNull,
		func(x *execution, _ []types.Value) (types.Value, error) { return read(x), nil })
}

func init() {
	evalCurrentUser := func(x *execution) types.Value { return x.getRoleName(x.getSettings().User) }
	function.Register(
		markReadsSettings(defineInfoFunction("current_user", types.Name, evalCurrentUser)),
		markReadsSettings(defineInfoFunction("getpgusername", types.Name, evalCurrentUser)),
		markReadsSettings(defineInfoFunction("session_user", types.Name, func(x *execution) types.Value {
			return x.getRoleName(x.getSettings().SessionUser)
		})),
		defineInfoFunction("system_user", types.Text, evalSystemUser),
		defineInfoFunction("current_database", types.Name, evalCurrentDatabase),
		markReadsSettings(defineInfoFunction("current_schema", types.Name, evalCurrentSchema)),
		markReadsSettings(defineSessionFunction(function.NewSignature("current_schemas", getArrayType(types.Name),
			types.Bool), function.DefaultTraits, evalCurrentSchemas)),
		defineInfoFunction("current_query", types.Text, func(x *execution) types.Value {
			return types.NewStringValue(x.session.getStatus().query)
		}),
		defineInfoFunction("version", types.Text, evalVersion),
		defineInfoFunction("pg_backend_pid", types.Int4, func(x *execution) types.Value {
			return types.NewIntValue(int64(x.session.pid))
		}),
		markReadsSettings(defineInfoFunction("pg_client_encoding", types.Name, evalClientEncoding)),
		defineInfoFunction("pg_postmaster_start_time", types.TimestampTZ, evalServerStartTime),
		defineInfoFunction("pg_conf_load_time", types.TimestampTZ, evalServerStartTime),
		defineInfoFunction("inet_server_port", types.Int4, evalServerPort),
		defineInfoFunction("pg_is_in_recovery", types.Bool, func(*execution) types.Value {
			return types.NewBoolValue(false)
		}),
		defineInfoFunction("pg_jit_available", types.Bool, func(*execution) types.Value {
			return types.NewBoolValue(false)
		}),
		defineInfoFunction("pg_trigger_depth", types.Int4, func(*execution) types.Value {
			return types.NewIntValue(0)
		}),
		defineEffectfulFunction(function.NewSignature("pg_blocking_pids", getArrayType(types.Int4), types.Int4),
			evalBlockingPIDs),
		defineEffectfulFunction(function.NewSignature("txid_current", types.Int8), evalTransactionID),
		defineEffectfulFunction(function.NewSignature("pg_sleep", types.Void, types.Float8), evalSleep),
		defineEffectfulFunction(function.NewSignature("pg_sleep_for", types.Void, types.Interval), evalSleepInterval),
		defineEffectfulFunction(function.NewSignature("pg_cancel_backend", types.Bool, types.Int4), evalCancelBackend),
		defineEffectfulFunction(function.NewSignature("pg_terminate_backend", types.Bool, types.Int4, types.Int8).
			WithArgNames([]string{"pid", "timeout"}, "0"), evalTerminateBackend),
	)
}

func getArrayType(t types.T) types.T {
	array, _ := t.GetArrayType()
	return array
}

// getRoleName returns the role's current name, or the name stored in principal if the role has been dropped.
func (x *execution) getRoleName(principal settings.Principal) types.Value {
	if role := x.resolver.Cluster.FindRole(principal.OID); role != nil {
		return types.NewStringValue(role.Name)
	}
	return types.NewStringValue(principal.Name)
}

// evalSystemUser returns NULL for a session with trust authentication.
func evalSystemUser(x *execution) types.Value {
	if x.session.authMethod == "" {
		return types.Null
	}
	return types.NewStringValue(x.session.authMethod + ":" + x.session.login.Name)
}

func evalCurrentDatabase(x *execution) types.Value {
	if database := x.resolver.Cluster.FindDatabase(x.resolver.Database); database != nil {
		return types.NewStringValue(database.Name)
	}
	return types.Null
}

func evalCurrentSchema(x *execution) types.Value {
	if schemas := x.resolver.ListSearchSchemas(false); len(schemas) > 0 {
		return types.NewStringValue(schemas[0].Name)
	}
	return types.Null
}

func evalCurrentSchemas(x *execution, args []types.Value) (types.Value, error) {
	var names []types.Value
	for _, schema := range x.resolver.ListSearchSchemas(args[0].Int != 0) {
		names = append(names, types.NewStringValue(catalog.GetName(schema)))
	}
	return types.NewArrayValue(types.Name, names...), nil
}

// evalVersion returns a string with PostgreSQL's prefix, because drivers parse it.
func evalVersion(*execution) types.Value {
	return types.NewStringValue(fmt.Sprintf("PostgreSQL %s (Coppice) on %s-%s, compiled by %s, 64-bit",
		settings.ServerVersion.Default, runtime.GOARCH, runtime.GOOS, runtime.Version()))
}

func evalClientEncoding(x *execution) types.Value {
	state := x.getSettings()
	return types.NewStringValue(state.GetRawValue(settings.ClientEncoding))
}

func evalServerStartTime(x *execution) types.Value {
	return types.NewIntValue(datetime.ConvertGoTime(x.session.manager.started))
}

// evalServerPort returns NULL for a Unix socket connection.
func evalServerPort(x *execution) types.Value {
	if _, ok := x.session.address.(*net.TCPAddr); !ok {
		return types.Null
	}
	return types.NewIntValue(int64(x.getSettings().GetInt(settings.Port)))
}

func evalTransactionID(x *execution, _ []types.Value) (types.Value, error) {
	s := x.session
	if s.txn.id == 0 {
		s.txn.id = s.manager.lastTransactionID.Add(1)
	}
	return types.NewIntValue(s.txn.id), nil
}

func evalBlockingPIDs(x *execution, args []types.Value) (types.Value, error) {
	var pids []types.Value
	if waiter := x.session.manager.findSession(uint32(args[0].Int)); waiter != nil {
		blockers := waiter.store.ListBlockers()
		for _, s := range x.session.manager.listSessions() {
			if slices.Contains(blockers, s.store) {
				pids = append(pids, types.NewIntValue(int64(s.pid)))
			}
		}
	}
	return types.NewArrayValue(types.Int4, pids...), nil
}

// findSignalTarget returns the session with pid, and an error if the current role may not signal it. If there is no
// such session, it sends a warning and returns nil.
func (s *Session) findSignalTarget(pid int64) (*Session, error) {
	target := s.manager.findSession(uint32(pid))
	if target == nil {
		s.sendWarning(pgerr.New(pgerr.Warning, "PID %d is not a session of this server", pid))
		return nil, nil
	}
	return target, s.checkSignalPermission(target)
}

func evalCancelBackend(x *execution, args []types.Value) (types.Value, error) {
	target, err := x.session.findSignalTarget(args[0].Int)
	if target == nil || err != nil {
		return types.NewBoolValue(false), err
	}
	target.cancelStatement()
	return types.NewBoolValue(true), x.env.Ctx.Err()
}

func evalTerminateBackend(x *execution, args []types.Value) (types.Value, error) {
	milliseconds := args[1].Int
	if milliseconds < 0 {
		return types.Null, pgerr.New(pgerr.NumericValueOutOfRange, `"timeout" must not be negative`)
	}
	target, err := x.session.findSignalTarget(args[0].Int)
	if target == nil || err != nil {
		return types.NewBoolValue(false), err
	}
	target.terminate(newAdminShutdownError())
	ctx, cancel := context.WithTimeout(x.env.Ctx, time.Duration(min(milliseconds, 1<<40))*time.Millisecond)
	defer cancel()
	return types.NewBoolValue(milliseconds == 0 || waitForSessionsToClose(ctx, []*Session{target})), x.env.Ctx.Err()
}

func evalSleep(x *execution, args []types.Value) (types.Value, error) {
	const maxSeconds = 1e9 // within the range of time.Duration
	if seconds := args[0].Float; seconds > 0 {
		timer := time.NewTimer(time.Duration(min(seconds, maxSeconds) * float64(time.Second)))
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-x.env.Ctx.Done():
		}
	}
	return voidValue, x.env.Ctx.Err()
}

func evalSleepInterval(x *execution, args []types.Value) (types.Value, error) {
	days, micros := args[0].Int128.UnpackInterval().ComputeSpan()
	return evalSleep(x, []types.Value{types.NewFloatValue(float64(days)*86400 + float64(micros)/1e6)})
}

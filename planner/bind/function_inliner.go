package bind

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/plan"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/function/intrinsics"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// maxInlinedSteps bounds the steps that one call inlines, nested calls included. The steps after an IF may be inlined
// once for each path through it.
const maxInlinedSteps = 2000

// functionInliner implements function inlining: it binds each call of a user-defined function either as the function's
// body or as a call of the interpreter. It holds the state that the nested calls of one binder share.
type functionInliner struct {
	binder *binder
	// depth is the number of enclosing function bodies. stepCount counts the steps inlined since the outermost began.
	depth, stepCount int
	// routineCallCount counts the calls that are not inlined.
	routineCallCount int
	// isSymbolic is set while expressions are bound only to be checked or compared. See
	// [functionInliner.bindSymbolicCall].
	isSymbolic bool
	// placeholders maps a function's OID to the function that represents it in symbolic calls.
	placeholders  map[catalog.OID]*function.Scalar
	volatileReads volatileReadSet
}

// inheritState makes f bind calls as other does, with the same placeholders, so that equal calls compare equal.
func (f *functionInliner) inheritState(other *functionInliner) {
	f.depth, f.stepCount = other.depth, other.stepCount
	f.isSymbolic, f.placeholders = other.isSymbolic, other.placeholders
}

// bindScalarCall binds a call of a user-defined function that returns one value.
func (f *functionInliner) bindScalarCall(s *scope, fn *catalog.Function, c call) (value plan.Expr) {
	b := f.binder
	args := b.coerceRoutineArgs(fn, c.args)
	b.security.requireExecute(fn)
	switch {
	case f.isSymbolic || b.definitionRecorder != nil && s.clause.forbidsSubqueries:
		return f.bindSymbolicCall(fn, c, args)
	case fn.Strict && slices.ContainsFunc(args, isNullConst):
		return plan.NewNull(b.env.getResultType(fn, c))
	}
	isInlined := !b.env.DisableInlining && f.tryInline(fn, c, func(in *inlinedCall) {
		value = in.inlineScalar(args)
		in.rejectIf(s.clause.forbidsSubqueries && hasSubquery(value))
		in.rejectIf(b.env.DisableSettingReaderInlining && hasSettingReadInSubquery(value))
	})
	switch {
	case !isInlined:
		return &plan.Call{
			Fn: f.newRoutine(fn).NewScalar(*fn.GetSignature(), fn.Strict, fn.IsVolatile()), Args: args,
			T: b.env.getResultType(fn, c),
		}
	case fn.IsVolatile() && mayRaise(value) && !s.clause.forbidsSubqueries: // a table's expressions are never pruned
		return markVolatile(fn.Name, value)
	}
	return value
}

// bindSetReturningCall binds a call of a user-defined function that returns a set.
func (f *functionInliner) bindSetReturningCall(fn *catalog.Function, c call) (source rowSource) {
	b := f.binder
	args := b.coerceRoutineArgs(fn, c.args)
	b.security.requireExecute(fn)
	if !b.env.DisableInlining && f.tryInline(fn, c, func(in *inlinedCall) { source = in.inlineRows(args) }) {
		return source
	}
	c.resultType = b.env.getResultType(fn, c)
	c.args = args
	c.declaredFields = nil
	source = b.newSetSource(f.newRoutine(fn).NewSetReturning(*fn.GetSignature(), fn.Strict, fn.IsVolatile()), c)
	// as when inlined, a sole output parameter names the column
	if outputs := fn.ListOutputColumns(); len(outputs) == 1 && !source.isRecord {
		source.names = []string{outputs[0].Name}
	}
	return source
}

// bindSymbolicCall binds a call that is never executed, but is checked for volatility or compared with an index
// expression. As in PostgreSQL, an immutable SQL function is inlined. Any other call references a placeholder function.
func (f *functionInliner) bindSymbolicCall(fn *catalog.Function, c call, args []plan.Expr) (value plan.Expr) {
	defer f.beginSymbolicCalls()()
	isImmutable := fn.Language != catalog.LanguagePLpgSQL && f.tryInline(fn, c, func(in *inlinedCall) {
		value = in.inlineScalar(args)
		in.rejectIf(plan.GetVolatility(value) != function.Immutable)
	})
	if isImmutable && fn.Language == catalog.LanguageSQL {
		return value
	}
	placeholder := f.placeholders[fn.OID]
	if placeholder == nil {
		placeholder = &function.Scalar{Signature: *fn.GetSignature(), Volatility: fn.Volatility}
		f.placeholders[fn.OID] = placeholder
	}
	if isImmutable {
		placeholder.Volatility = function.Immutable
	}
	return &plan.Call{Fn: placeholder, Args: args, T: f.binder.env.getResultType(fn, c)}
}

// beginSymbolicCalls makes bindSymbolicCall bind every call of a user-defined function, until end is called.
func (f *functionInliner) beginSymbolicCalls() (end func()) {
	if f.placeholders == nil {
		f.placeholders = map[catalog.OID]*function.Scalar{}
	}
	wasSymbolic := f.isSymbolic
	f.isSymbolic = true
	return func() { f.isSymbolic = wasSymbolic }
}

// tryInline runs build within the body of fn, and reports whether build's result may replace the call c. If not, the
// binder is rolled back. An error in the body also prevents inlining, because only an executed statement may raise it.
func (f *functionInliner) tryInline(fn *catalog.Function, c call, build func(*inlinedCall)) (isInlined bool) {
	b := f.binder
	if f.depth == 0 {
		f.stepCount = 0
	}
	// Inlined code would run with the caller's role and settings, and the caller's predicates could leak its rows.
	if fn.SecurityDefiner || len(fn.Settings) > 0 || slices.Contains(b.expansionStack, fn.OID) || !f.countStep() {
		return false
	}
	body, err := b.env.Cache.GetBody(fn)
	if err != nil || !isInlinableBody(fn, body) {
		return false
	}
	snapshot := *b
	defer func() {
		if extractThrownError(recover()) == nil && isInlined {
			return
		}
		snapshot.inliner.stepCount = f.stepCount
		*b = snapshot
		b.checkInterrupt()
	}()
	bodyText := &sourceText{isLateBound: true}
	if fn.StandardBody {
		bodyText.stored = &fn.Body
	}
	f.runInBody(fn, func() {
		var in *inlinedCall
		b.runInText(bodyText, relocateBy(-1), func() {
			in = f.beginCall(fn, body, c)
			build(in)
		})
		in.rejectIf(b.isTransient) // a literal such as 'now' is parsed again for each statement
		// A missing privilege, like a missing object, is an error only for an executed statement.
		isInlined = !in.isRejected && f.routineCallCount == snapshot.inliner.routineCallCount &&
			f.recordReads(fn, b.security.rangeTable) &&
			b.env.Resolver.CheckPrivileges(b.security.listRequirements()) == nil
	})
	return isInlined
}

// runInBody calls bind with fn on the expansion stack. Within bind, the binder's transient flag and security context
// describe the body of fn alone.
func (f *functionInliner) runInBody(fn *catalog.Function, bind func()) {
	b := f.binder
	wasTransient, outerStack := b.isTransient, b.expansionStack
	f.depth++
	b.isTransient = false
	b.expansionStack = append(slices.Clip(outerStack), fn.OID)
	defer func() {
		f.depth--
		b.isTransient = wasTransient
		b.expansionStack = outerStack
	}()
	b.security.runFunctionBody(bind)
}

// beginCall allocates an empty activation record for the call c in the current text, which must be the body of fn.
func (f *functionInliner) beginCall(fn *catalog.Function, body *parser.Body, c call) *inlinedCall {
	b := f.binder
	b.sourceText.activation = newActivationRecord(body)
	return &inlinedCall{
		binder: b, fn: fn, body: body, resultType: b.env.getResultType(fn, c), fields: b.env.getResultFields(fn, c),
		activation: b.sourceText.activation,
	}
}

// countStep counts one inlined step, and reports whether the total is within maxInlinedSteps.
func (f *functionInliner) countStep() bool {
	f.stepCount++
	return f.stepCount <= maxInlinedSteps
}

// newRoutine returns the reference to fn for a call that the interpreter executes.
func (f *functionInliner) newRoutine(fn *catalog.Function) intrinsics.Routine {
	f.routineCallCount++
	f.volatileReads.mayWrite = f.volatileReads.mayWrite || fn.IsVolatile()
	return intrinsics.Routine{Function: fn.OID, Caller: f.binder.env.Resolver.User}
}

func (f *functionInliner) checkBody(fn *catalog.Function, body *parser.Body) {
	c := call{resultType: fn.Result, pos: pgerr.NoPosition}
	c.args = mapSlice(fn.ArgTypes(), func(t types.T) plan.Expr {
		return f.binder.columns.NewRef(f.binder.columns.Add("", t))
	})
	f.runInBody(fn, func() {
		switch in := f.beginCall(fn, body, c); {
		case !isInlinableBody(fn, body):
			in.checkStatements(c.args)
		case fn.ReturnsSet:
			in.inlineRows(c.args)
		default:
			in.bindScalarBody(c.args)
		}
	})
}

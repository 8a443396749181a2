package session

import (
	"context"
	"time"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/planner/bind"
	"github.com/coppicedb/coppice/server/plancache"
	"github.com/coppicedb/coppice/server/plpgsql"
	"github.com/coppicedb/coppice/server/settings"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/types"
)

// sessionVersion contains the session state that an execution copies. An execution is reusable while it is unchanged.
type sessionVersion struct {
	settings         *settings.Values
	catalog, cluster *catalog.Catalog
	ctx              context.Context
	received, start  time.Time
}

// sessionProgress changes whenever the session begins a statement or changes a setting. It is cheaper to compute than
// sessionVersion.
type sessionProgress struct {
	settings   *settings.Values
	eventCount uint64
}

// getSharedExecution returns an execution without a snapshot. It returns the same pointer until the session's state
// changes, so callers can cache bindings by that pointer. DDL of other sessions becomes visible after the next
// statement.
func (s *routineSession) getSharedExecution() *execution {
	if s.sharedCheckedAt.settings == s.settings.Values && s.sharedCheckedAt.eventCount == s.eventCount {
		return s.sharedExecution
	}
	return s.renewSharedExecution()
}

func (s *routineSession) renewSharedExecution() *execution {
	s.sharedCheckedAt = sessionProgress{s.settings.Values, s.eventCount}
	tx := s.txn.tx
	version := sessionVersion{s.settings.Values, tx.Catalog(), tx.Cluster(), s.ctx, s.messageStart, s.txn.start}
	if version != s.sharedVersion {
		s.sharedExecution, s.sharedVersion = s.newExecution(s.sharedMemory), version
	}
	return s.sharedExecution
}

// invalidateSharedExecution makes the next getSharedExecution compare versions. It is called when a routine may have
// changed the catalog or the transaction.
func (s *routineSession) invalidateSharedExecution() { s.sharedCheckedAt = sessionProgress{} }

// PrepareType implements plpgsql.Session.
func (s *routineSession) PrepareType(name *pg.TypeName) func() (types.T, error) {
	var resolved types.T
	var checkedWith *execution
	var key plancache.BindKey
	return func() (types.T, error) {
		x := s.getSharedExecution()
		if x != checkedWith && x.buildBindKey() != key {
			t, err := bind.ResolveTypeName(x.newBindEnv(), name)
			if err != nil {
				return t, err
			}
			resolved, key = t, x.buildBindKey()
		}
		checkedWith = x
		return resolved, nil
	}
}

// PrepareConversion implements plpgsql.Session.
func (s *routineSession) PrepareConversion() plpgsql.Conversion {
	var conversion *scalarProgram
	var target types.T
	var checkedWith *execution
	var key plancache.BindKey
	input := make([]plpgsql.Variable, 1)
	return func(value *plpgsql.Value, targetType types.T) error {
		x := s.getSharedExecution()
		if conversion == nil || !isIdenticalType(targetType, target) ||
			!isIdenticalType(value.Type, conversion.inputTypes[0]) || x != checkedWith && x.buildBindKey() != key {
			bound, err := bind.Conversion(x.newBindEnv(), value.Type, targetType)
			if err != nil {
				return err
			}
			conversion = newScalarProgram(bound, []int{0}, []types.T{value.Type}, nil)
			target, key = targetType, x.buildBindKey()
		}
		checkedWith = x
		input[0].Value = *value
		_, err := s.evaluateScalar(conversion, x, input, value)
		input[0].Value.Str = ""
		return err
	}
}

// routineExpression is an expression of a routine, with the binding and program cached from its last evaluation.
type routineExpression struct {
	*plancache.Statement
	session *routineSession
	// target is the variable to which the value is assigned, or nil.
	target      *parser.Variable
	checkedWith *execution
	binding     *plancache.Binding
	// program is nil if the expression has a subquery, and therefore needs a plan.
	program *scalarProgram
	effects planEffects
}

// PrepareExpression implements plpgsql.Session.
func (s *routineSession) PrepareExpression(e parser.Expr, target *parser.Variable) plpgsql.Expression {
	return &routineExpression{Statement: plancache.NewStatement(e, e.Node), session: s, target: target}
}

// Evaluate implements plpgsql.Expression.
func (e *routineExpression) Evaluate(variables []plpgsql.Variable, result *plpgsql.Value) (bool, error) {
	s := e.session
	x := s.getSharedExecution()
	if p := e.program; x != e.checkedWith ||
		p != nil && !p.hasEqualInputTypes(variables) && !p.matchesInputTypes(variables) {
		if err := e.bindExpression(x, variables); err != nil {
			return false, err
		}
	}
	p := e.program
	if p == nil {
		return false, e.evaluatePlan(variables, result)
	}
	// A kernel of expanded values needs the context that evaluateScalar sets.
	if !p.usesExpanded || p.sharedExecution == x {
		if p.evalInteger != nil {
			if value, ok := p.evalInteger(variables); ok {
				return e.storeInt(value, variables, result), nil
			}
		} else if c := p.integerUpdate; c != nil && isIdenticalType(variables[c.slot].DeclaredType, p.resultType) {
			if isUpdated, err := c.runKernel(variables); isUpdated {
				return true, err
			}
		}
	}
	if p.isIntegral && p.sharedExecution == x && p.evaluator != nil {
		if values := p.evaluateIntegral(variables); values != nil {
			return e.storeInt(values.Ints[0], variables, result), nil
		}
	}
	return s.evaluateScalar(p, x, variables, result)
}

// storeInt assigns value to the target if that needs no conversion, and otherwise stores it in result.
func (e *routineExpression) storeInt(value int64, variables []plpgsql.Variable, result *plpgsql.Value) (isStored bool) {
	if e.target != nil {
		if target := &variables[e.target.Slot]; target.DeclaredType == e.program.resultType {
			target.Value.Null, target.Value.Int = false, value
			return true
		}
	}
	*result = plpgsql.Value{}
	result.Int, result.Type = value, e.program.resultType
	return false
}

func (e *routineExpression) evaluatePlan(variables []plpgsql.Variable, result *plpgsql.Value) error {
	args := convertArguments(plpgsql.AppendParams(nil, variables, e.Scope), nil)
	b, values, err := e.session.evaluateSingleRow(e.Statement, args)
	if err != nil {
		return err
	}
	e.session.countEffects(b.Query, &e.effects)
	*result = values[0]
	return nil
}

func (e *routineExpression) bindExpression(x *execution, variables []plpgsql.Variable) error {
	slots, paramTypes := make([]int, len(e.Scope.Variables)), make([]types.T, len(e.Scope.Variables))
	for i, v := range e.Scope.Variables {
		slots[i], paramTypes[i] = v.Slot, variables[v.Slot].Value.Type
	}
	b, err := x.bindStatement(e.Statement, paramTypes)
	if err != nil {
		return err
	}
	if err := x.resolver.CheckPrivileges(b.Requirements); err != nil {
		return err
	}
	if b != e.binding || e.program != nil && !e.program.matchesInputTypes(variables) {
		e.binding, e.program = b, nil
		if b.Scalar != nil {
			e.program = newScalarProgram(b.Scalar, slots, paramTypes, e.target)
		}
	}
	e.checkedWith = x
	if b.Transient {
		e.checkedWith = nil
	}
	return nil
}

func isIdenticalType(a, b types.T) bool {
	return a == b || a.Domain == b.Domain && plancache.IsSameType(a, b)
}

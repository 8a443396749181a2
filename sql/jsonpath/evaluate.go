package jsonpath

import (
	"context"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/jsonb"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// The SQLSTATEs that are specific to jsonpath.
const (
	invalidSubscript  pgerr.Code = "22033"
	nonNumericItem    pgerr.Code = "22036"
	singletonRequired pgerr.Code = "22038"
	arrayNotFound     pgerr.Code = "22039"
	memberNotFound    pgerr.Code = "2203A"
	numberNotFound    pgerr.Code = "2203B"
	objectNotFound    pgerr.Code = "2203C"
)

// ErrNotBoolean is the error for a jsonpath that is used as a predicate but does not yield a single boolean.
var ErrNotBoolean = pgerr.New(singletonRequired, "single boolean result is expected")

// IsSuppressible reports whether err is a data exception (SQLSTATE class 22), which predicates and the silent option
// suppress.
func IsSuppressible(err error) bool { return pgerr.ConvertError(err).Code.Class() == "22" }

// Input is the evaluation context of a jsonpath: the document Root and the object Variables.
type Input struct {
	Ctx             context.Context
	Root, Variables jsonb.Value
}

// sink receives the items of a sequence.
type sink func(jsonb.Value) error

// Evaluate calls emit for each item that p yields for in.
func (p *Path) Evaluate(in Input, emit func(jsonb.Value) error) error {
	return p.newEvaluator(in).evalNode(p.root, emit)
}

// LookupDirect is the fast path for a jsonpath that consists only of keys and constant subscripts that exist in root.
// It returns the single result item. In any other case it returns false, and the caller must use Evaluate.
func (p *Path) LookupDirect(root jsonb.Value) (jsonb.Value, bool) {
	return p.root.lookupDirect(root, "")
}

func (n *node) lookupDirect(root, current jsonb.Value) (jsonb.Value, bool) {
	switch {
	case n.kind == kindLiteral:
		return n.value, true
	case n.kind == kindCurrent:
		return current, true
	case n.kind != kindKey && n.kind != kindSubscripts:
		return root, n.kind == kindRoot
	}
	v, ok := n.left.lookupDirect(root, current)
	switch {
	case !ok:
		return "", false
	case n.kind == kindKey:
		return v.GetField(n.text)
	case len(n.subscripts) != 1 || n.subscripts[0][1] != nil || !n.subscripts[0][0].isNumber():
		return "", false
	}
	index, scale, ok := decimal.DecodeFixedPoint(n.subscripts[0][0].value.Content())
	if !ok || scale != 0 || index < 0 || index > math.MaxInt32 {
		return "", false
	}
	return v.GetElement(int(index))
}

// HasMatch reports whether p yields at least one item for in.
func (p *Path) HasMatch(in Input) (bool, error) { return p.newEvaluator(in).hasItem(p.root) }

func (p *Path) newEvaluator(in Input) *evaluator {
	return &evaluator{Input: in, lax: !p.strict, ignoreStructuralErrors: !p.strict}
}

type evaluator struct {
	Input
	// In lax mode, arrays are automatically unwrapped for item accessors, and other values are wrapped for array
	// accessors.
	lax bool
	// ignoreStructuralErrors makes an accessor that does not apply to its item yield no items instead of an error.
	ignoreStructuralErrors bool
	current                jsonb.Value
	lastIndex              int
	nextObjectID           int64
	stepCount              uint
}

var errStopIteration = errors.New("iteration stopped")

// hasItem reports whether n yields an item. In strict mode it evaluates all items, because a later error must be
// reported.
func (e *evaluator) hasItem(n *node) (found bool, err error) {
	err = e.evalNode(n, func(jsonb.Value) error {
		found = true
		if e.lax {
			return errStopIteration
		}
		return nil
	})
	if errors.Is(err, errStopIteration) {
		return true, nil
	}
	return found, err
}

func (e *evaluator) evalNode(n *node, emit sink) error {
	switch {
	case n.isAccessor():
		return e.evalNode(n.left, func(v jsonb.Value) error { return e.applyAccessor(n, v, emit) })
	case n.isPredicate():
		truth, err := e.evalPredicate(n)
		if err != nil {
			return err
		}
		return emit([...]jsonb.Value{truthFalse: jsonb.False, truthUnknown: jsonb.NullValue,
			truthTrue: jsonb.True}[truth])
	}
	switch n.kind {
	case kindLiteral:
		return emit(n.value)
	case kindRoot:
		return emit(e.Root)
	case kindCurrent:
		return emit(e.current)
	case kindLast:
		return emit(jsonb.NewNumber(decimal.NewFromInt(int64(e.lastIndex))))
	case kindVariable:
		if v, ok := e.Variables.GetField(n.text); ok {
			return emit(v)
		}
		return pgerr.New(pgerr.UndefinedObject, `could not find jsonpath variable "%s"`, n.text)
	case kindSign:
		return e.evalUnary(n, emit)
	default:
		return e.evalArithmetic(n, emit)
	}
}

// unwrapArray emits an array's elements in lax mode, and otherwise the value itself.
func (e *evaluator) unwrapArray(v jsonb.Value, emit sink) error {
	if e.lax && v.Kind() == jsonb.Array {
		return emitChildren(v, emit)
	}
	return emit(v)
}

func emitChildren(v jsonb.Value, emit sink) error {
	first, stride := 0, 1
	if v.Kind() == jsonb.Object {
		first, stride = 1, 2
	}
	for i := first; i < v.Len(); i += stride {
		if err := emit(v.GetItem(i)); err != nil {
			return err
		}
	}
	return nil
}

// collectOperands evaluates n and appends its unwrapped results to items.
func (e *evaluator) collectOperands(items []jsonb.Value, n *node) ([]jsonb.Value, error) {
	const maxOperands = 1 << 24
	err := e.evalNode(n, func(v jsonb.Value) error {
		return e.unwrapArray(v, func(item jsonb.Value) error {
			if items = append(items, item); len(items) > maxOperands {
				return pgerr.New(pgerr.ProgramLimitExceeded, "a jsonpath operand has more than %d items", maxOperands)
			}
			return nil
		})
	})
	return items, err
}

func (e *evaluator) evalUnary(n *node, emit sink) error {
	items, err := e.collectOperands(nil, n.left)
	for i := 0; i < len(items) && err == nil; i++ {
		switch {
		case items[i].Kind() != jsonb.Number:
			err = pgerr.New(numberNotFound, "operand of unary jsonpath operator %s is not a numeric value", n.text)
		case n.text == "-":
			err = emit(jsonb.NewNumber(items[i].DecodeNumber().Neg()))
		default:
			err = emit(items[i])
		}
	}
	return err
}

func (e *evaluator) evalSingleNumber(n *node, errorCode pgerr.Code, role string) (decimal.Decimal, error) {
	items, err := e.collectOperands(nil, n)
	if err != nil {
		return decimal.Decimal{}, err
	}
	if len(items) != 1 || items[0].Kind() != jsonb.Number {
		return decimal.Decimal{}, pgerr.New(errorCode, "jsonpath %s is not a single numeric value", role)
	}
	return items[0].DecodeNumber(), nil
}

func (e *evaluator) evalArithmetic(n *node, emit sink) error {
	a, err := e.evalSingleNumber(n.left, singletonRequired, "left operand")
	if err != nil {
		return err
	}
	b, err := e.evalSingleNumber(n.right, singletonRequired, "right operand")
	if err != nil {
		return err
	}
	switch n.text {
	case "+":
		a = a.Add(b)
	case "-":
		a = a.Sub(b)
	case "*":
		a = a.Mul(b)
	case "/":
		a, err = a.Div(b)
	default:
		a, err = a.Mod(b)
	}
	if err == nil {
		err = a.CheckOverflow()
	}
	if err != nil {
		return err
	}
	return emit(jsonb.NewNumber(a))
}

// reportStructuralError returns the error for an accessor that does not apply to its item, or nil if
// ignoreStructuralErrors is set.
func (e *evaluator) reportStructuralError(code pgerr.Code, format string, args ...any) error {
	if e.ignoreStructuralErrors {
		return nil
	}
	return pgerr.New(code, format, args...)
}

// checkCancelled polls Ctx every stepsPerCheck steps, because the step count can be exponential in the jsonpath's
// length.
func (e *evaluator) checkCancelled() error {
	const stepsPerCheck = 1 << 14
	if e.stepCount++; e.stepCount%stepsPerCheck == 0 && e.Ctx != nil {
		return e.Ctx.Err()
	}
	return nil
}

func (e *evaluator) applyAccessor(n *node, v jsonb.Value, emit sink) error {
	if err := e.checkCancelled(); err != nil {
		return err
	}
	switch {
	case n.kind == kindDescendants:
		previous := e.ignoreStructuralErrors
		e.ignoreStructuralErrors = true
		defer func() { e.ignoreStructuralErrors = previous }()
		return n.emitDescendants(v, 0, emit)
	case n.kind == kindMethod && n.text == "type":
		return emit(jsonb.NewString(v.Kind().String()))
	case n.kind == kindAnyElement, n.kind == kindSubscripts, n.kind == kindMethod && n.text == "size":
		return e.applyArrayAccessor(n, v, emit)
	default:
		return e.unwrapArray(v, func(item jsonb.Value) error { return e.applyItemAccessor(n, item, emit) })
	}
}

func (n *node) emitDescendants(v jsonb.Value, level int, emit sink) error {
	if level >= n.fromLevel || n.fromLevel == lastLevel && level > 0 && v.Kind().IsScalar() {
		if err := emit(v); err != nil {
			return err
		}
	}
	if v.Kind().IsScalar() || level == n.toLevel {
		return nil
	}
	return emitChildren(v, func(child jsonb.Value) error { return n.emitDescendants(child, level+1, emit) })
}

// applyArrayAccessor applies n to the array v. In lax mode, a non-array v is treated as a single-element array.
func (e *evaluator) applyArrayAccessor(n *node, v jsonb.Value, emit sink) (err error) {
	size, element := 1, func(int) jsonb.Value { return v }
	switch {
	case v.Kind() == jsonb.Array:
		size, element = v.Len(), v.GetItem
	case !e.lax:
		return e.reportStructuralError(arrayNotFound, "this jsonpath accessor can only be applied to an array")
	}
	if n.kind == kindMethod {
		return emit(jsonb.NewNumber(decimal.NewFromInt(int64(size))))
	}
	for i := 0; i < max(len(n.subscripts), 1) && err == nil; i++ {
		from, to := 0, size-1
		if n.kind == kindSubscripts {
			from, to, err = e.evalSubscriptRange(n.subscripts[i], size)
		}
		for index := max(from, 0); index <= min(to, size-1) && err == nil; index++ {
			err = emit(element(index))
		}
	}
	return err
}

func (e *evaluator) evalSubscriptRange(subscript [2]*node, size int) (from, to int, err error) {
	outer := e.lastIndex
	e.lastIndex = size - 1
	defer func() { e.lastIndex = outer }()
	from, err = e.evalSubscript(subscript[0])
	to = from
	if err == nil && subscript[1] != nil {
		to, err = e.evalSubscript(subscript[1])
	}
	if err == nil && (from < 0 || from > to || to >= size) {
		err = e.reportStructuralError(invalidSubscript, "jsonpath array subscript is out of bounds")
	}
	return from, to, err
}

func (e *evaluator) evalSubscript(n *node) (int, error) {
	d, err := e.evalSingleNumber(n, invalidSubscript, "array subscript")
	index, ok := d.Trunc(0).RoundToInt64()
	if !ok || index != int64(int32(index)) {
		return 0, pgerr.New(invalidSubscript, "jsonpath array subscript is out of integer range")
	}
	return int(index), err
}

func (e *evaluator) applyItemAccessor(n *node, v jsonb.Value, emit sink) error {
	switch n.kind {
	case kindKey:
		if member, ok := v.GetField(n.text); ok {
			return emit(member)
		}
		return e.reportStructuralError(memberNotFound, `JSON %s does not contain key "%s"`, v.Kind(), n.text)
	case kindAnyKey:
		if v.Kind() == jsonb.Object {
			return emitChildren(v, emit)
		}
		return e.reportStructuralError(objectNotFound,
			"jsonpath wildcard member accessor can only be applied to an object")
	case kindFilter:
		outer := e.current
		e.current = v
		truth, err := e.evalPredicate(n.right)
		e.current = outer
		if err != nil || truth != truthTrue {
			return err
		}
		return emit(v)
	}
	if n.text == "keyvalue" {
		return e.emitKeyValuePairs(v, emit)
	}
	d, ok := applyNumericMethod(n.text, v)
	if !ok {
		return pgerr.New(nonNumericItem, "jsonpath item method .%s() cannot be applied to this %s", n.text, v.Kind())
	}
	return emit(jsonb.NewNumber(d))
}

func applyNumericMethod(name string, v jsonb.Value) (d decimal.Decimal, ok bool) {
	const floatDigits = 15
	if name == "double" && v.Kind() == jsonb.String {
		f, err := strconv.ParseFloat(strings.TrimSpace(v.Content()), 64)
		d = decimal.ConvertFloat(f, floatDigits)
		return d, err == nil && d.IsFinite()
	}
	if v.Kind() != jsonb.Number {
		return d, false
	}
	switch d = v.DecodeNumber(); name {
	case "abs":
		return d.Abs(), true
	case "floor":
		return d.Floor(), true
	case "ceiling":
		return d.Ceil(), true
	default:
		return d, !math.IsInf(d.ToFloat(64), 0)
	}
}

// emitKeyValuePairs implements .keyvalue(): it emits one object per member of v, all with the same id.
func (e *evaluator) emitKeyValuePairs(v jsonb.Value, emit sink) error {
	if v.Kind() != jsonb.Object {
		return pgerr.New(objectNotFound, "jsonpath item method .keyvalue() can only be applied to an object")
	}
	id := jsonb.NewNumber(decimal.NewFromInt(e.nextObjectID))
	e.nextObjectID++
	var b jsonb.Builder
	for key, value := range v.IterateMembers() {
		b.StartValue(nil)
		b.OpenContainer(jsonb.Object)
		for _, item := range [...]jsonb.Value{
			jsonb.NewString("id"), id, jsonb.NewString("key"), key, jsonb.NewString("value"), value,
		} {
			b.AddValue(item)
		}
		b.CloseContainer()
		pair, err := b.FinishValue()
		if err == nil {
			err = emit(jsonb.Value(pair))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

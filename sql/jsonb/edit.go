package jsonb

import (
	"slices"
	"strconv"
	"strings"

	"github.com/coppicedb/coppice/sql/pgerr"
)

func newInvalidParameterError(format string, args ...any) *pgerr.Error {
	return pgerr.New(pgerr.InvalidParameterValue, format, args...)
}

func (b *Builder) addItems(elements itemList, lo, hi int) {
	for i := lo; i < hi; i++ {
		b.AddValue(elements.getItem(i))
	}
}

// AddConcatenated adds x || y. Two objects are merged; otherwise the result is an array of both operands, with array
// operands flattened.
func (b *Builder) AddConcatenated(x, y Value) {
	kind := Array
	if x.Kind() == Object && y.Kind() == Object {
		kind = Object
	}
	b.OpenContainer(kind)
	for _, v := range [...]Value{x, y} {
		if v.Kind() == kind {
			b.addItems(v.getItems(), 0, v.Len())
		} else {
			b.AddValue(v)
		}
	}
	b.CloseContainer()
}

// AddWithoutKeys adds v without the object members or string array elements that equal one of keys.
func (b *Builder) AddWithoutKeys(v Value, keys ...string) error {
	if v.Kind().IsScalar() {
		return newInvalidParameterError("cannot delete from scalar")
	}
	elements, stride := v.getItems(), 1
	b.OpenContainer(v.Kind())
	if v.Kind() == Object {
		stride = 2
	}
	for i := 0; i < elements.count; i += stride {
		if !slices.ContainsFunc(keys, elements.getItem(i).isString) {
			b.addItems(elements, i, i+stride)
		}
	}
	b.CloseContainer()
	return nil
}

// AddWithoutElement adds the array v without the element at index.
func (b *Builder) AddWithoutElement(v Value, index int) error {
	switch v.Kind() {
	case Array:
		return b.AddEdited(v, &Edit{Action: Delete, Path: []string{strconv.Itoa(index)}})
	case Object:
		return newInvalidParameterError("cannot delete from object using integer index")
	default:
		return newInvalidParameterError("cannot delete from scalar")
	}
}

// AddWithoutNulls adds v without the members, at any depth, whose value is null.
func (b *Builder) AddWithoutNulls(v Value) {
	if v.Kind().IsScalar() {
		b.AddValue(v)
		return
	}
	b.OpenContainer(v.Kind())
	if v.Kind() == Array {
		for element := range v.IterateElements() {
			b.AddWithoutNulls(element)
		}
	} else {
		for key, value := range v.IterateMembers() {
			if value != NullValue {
				b.AddValue(key)
				b.AddWithoutNulls(value)
			}
		}
	}
	b.CloseContainer()
}

// Action is the operation that an Edit applies at the last step of its JSON path.
type Action uint8

// The actions. Create and the following actions add the last step if it is missing.
const (
	Delete Action = iota
	Replace
	Create
	InsertBefore
	InsertAfter
	// Assign implements v[…] = x. It creates every missing step, and pads arrays with nulls.
	Assign
)

// NullStep represents SQL NULL in Edit.Path. Text values cannot contain a zero byte.
const NullStep = "\x00"

// Edit is a modification of a document at the JSON path Path.
type Edit struct {
	Action Action
	Path   []string
	Value  Value
	// ReserveMemory is called with the required size in bytes before Assign pads an array.
	ReserveMemory func(size int64) error
}

// ParseIndex parses step, an element of a JSON path, as an array index.
func ParseIndex(step string) (int, bool) {
	step = strings.TrimLeft(step, " \t\n\v\f\r")
	if step == "" || step[len(step)-1]-'0' > 9 {
		return 0, false
	}
	index, err := strconv.ParseInt(step, 10, 32)
	return int(index), err == nil
}

// AddEdited adds v with e applied. If e.Path does not exist and e.Action does not create it, v is added unchanged.
func (b *Builder) AddEdited(v Value, e *Edit) error {
	switch {
	case len(e.Path) > MaxDepth:
		return ErrTooDeep
	case v.Kind().IsScalar() && e.Action == Delete:
		return newInvalidParameterError("cannot delete path in scalar")
	case v.Kind().IsScalar() && e.Action != Assign:
		return newInvalidParameterError("cannot set path in scalar")
	case len(e.Path) == 0, e.Action < Create && v.Len() == 0:
		b.AddValue(v)
		return nil
	default:
		return b.applyEdit(v, e, 0)
	}
}

func (b *Builder) applyEdit(v Value, e *Edit, level int) (err error) {
	switch {
	case e.Path[level] == NullStep:
		return pgerr.New(pgerr.NullValueNotAllowed, "path element at position %d is null", level+1)
	case v.Kind().IsScalar() && e.Action == Assign:
		return newInvalidParameterError("cannot replace existing key").WithDetail("The path goes on past a scalar.")
	case v.Kind().IsScalar():
		b.AddValue(v)
		return nil
	}
	b.OpenContainer(v.Kind())
	if v.Kind() == Object {
		err = b.editMembers(v, e, level)
	} else {
		err = b.editElements(v.getItems(), e, level)
	}
	if err == nil {
		b.CloseContainer()
	}
	return err
}

func (e *Edit) isLastStep(level int) bool { return level == len(e.Path)-1 }

func (e *Edit) canCreateStep(level int) bool {
	return e.Action == Assign || e.Action >= Create && e.isLastStep(level)
}

func (b *Builder) editMembers(v Value, e *Edit, level int) error {
	step := e.Path[level]
	for key, value := range v.IterateMembers() {
		if key.Content() != step {
			b.AddValue(key)
			b.AddValue(value)
		}
	}
	old, exists := v.GetField(step)
	switch {
	case !exists && !e.canCreateStep(level), e.isLastStep(level) && e.Action == Delete:
		return nil
	case exists && e.isLastStep(level) && (e.Action == InsertBefore || e.Action == InsertAfter):
		return newInvalidParameterError("cannot replace existing key").
			WithHint("jsonb_set replaces the value of a key.")
	}
	b.AddString(step)
	if exists && !e.isLastStep(level) {
		return b.applyEdit(old, e, level+1)
	}
	return b.addNewValue(e, level)
}

// addNewValue adds e.Value, nested in one new container for each step after level.
func (b *Builder) addNewValue(e *Edit, level int) error {
	if e.isLastStep(level) {
		b.AddValue(e.Value)
		return nil
	}
	index, isIndex := ParseIndex(e.Path[level+1])
	switch {
	case !isIndex:
		return b.applyEdit(EmptyObject, e, level+1)
	case index < 0:
		e.Path[level+1] = "0"
	}
	return b.applyEdit(EmptyArray, e, level+1)
}

func (b *Builder) editElements(elements itemList, e *Edit, level int) (err error) {
	index, ok := ParseIndex(e.Path[level])
	if !ok {
		return pgerr.New(pgerr.InvalidTextRepresentation, `path element at position %d is not an integer: "%s"`,
			level+1, e.Path[level])
	}
	if index < 0 {
		index += elements.count
	}
	exists := index >= 0 && index < elements.count
	split := min(max(index, 0), elements.count)
	if exists && e.isLastStep(level) && e.Action == InsertAfter {
		split++
	}
	b.addItems(elements, 0, split)
	switch {
	case index < 0 && e.Action == Assign:
		return newInvalidParameterError("path element at position %d is out of range: %s", level+1, e.Path[level])
	case exists && !e.isLastStep(level):
		err = b.applyEdit(elements.getItem(index), e, level+1)
		split++
	case exists && e.Action == Delete:
		split++
	case exists:
		b.AddValue(e.Value)
		if e.Action != InsertBefore && e.Action != InsertAfter {
			split++
		}
	case e.canCreateStep(level):
		if err = b.padWithNulls(e, index-elements.count); err == nil {
			err = b.addNewValue(e, level)
		}
	}
	b.addItems(elements, split, elements.count)
	return err
}

func (b *Builder) padWithNulls(e *Edit, nullCount int) error {
	const bytesPerNull = 16
	if e.Action != Assign {
		return nil
	}
	err := e.ReserveMemory(int64(len(b.data) + nullCount*bytesPerNull))
	for ; err == nil && nullCount > 0; nullCount-- {
		b.AddValue(NullValue)
	}
	return err
}

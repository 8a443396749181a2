package parser

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// parseTree returns the same result as pg.Parse, in less time. pg_query's protobuf encoder visits all 240 alternatives
// of each node, once for every ancestor, so the tree is transferred as JSON. That output omits the value of a negative
// integer, and protojson rejects parts of it. A tree that treeDecoder cannot restore is parsed again by pg.Parse.
func parseTree(text string) (*pg.ParseResult, error) {
	encoded, err := pg.ParseToJSON(text)
	if err != nil {
		return nil, err
	}
	if tree, ok := decodeTree(encoded, text); ok {
		return tree, nil
	}
	return pg.Parse(text)
}

// decodeTree decodes the result of pg.ParseToJSON for text.
func decodeTree(encoded, text string) (_ *pg.ParseResult, ok bool) {
	d := treeDecoder{input: encoded, text: text}
	tree := &pg.ParseResult{}
	ok = d.decodeMessage(reflect.ValueOf(tree).Elem(), getResultLayout())
	return tree, ok && d.input == "" && d.omittedIntegerCount == 0
}

// messageLayout maps the JSON keys of a message to the fields of its struct.
type messageLayout map[string]*fieldLayout

type fieldLayout struct {
	index int
	// wrapper is the struct type that holds an alternative of a oneof, or nil.
	wrapper    reflect.Type
	enumValues map[string]int64
	// getLayout is set for a message or a list of messages.
	getLayout func() messageLayout
}

var getResultLayout = sync.OnceValue(func() messageLayout { return loadLayout(reflect.TypeFor[pg.ParseResult]()) })

// layoutsByType maps a struct's reflect.Type to its messageLayout.
var layoutsByType sync.Map

func loadLayout(structType reflect.Type) messageLayout {
	if layout, ok := layoutsByType.Load(structType); ok {
		return layout.(messageLayout)
	}
	layout := messageLayout{}
	descriptors := reflect.New(structType).Interface().(proto.Message).ProtoReflect().Descriptor().Fields()
	for i := range descriptors.Len() {
		layout[descriptors.Get(i).JSONName()] = newFieldLayout(structType, descriptors.Get(i))
	}
	layoutsByType.Store(structType, layout)
	return layout
}

func newFieldLayout(structType reflect.Type, descriptor protoreflect.FieldDescriptor) *fieldLayout {
	layout := &fieldLayout{}
	oneof := descriptor.ContainingOneof()
	for field := range structType.Fields() {
		if oneof != nil && field.Tag.Get("protobuf_oneof") == string(oneof.Name()) ||
			strings.Contains(field.Tag.Get("protobuf"), ",name="+string(descriptor.Name())+",") {
			layout.index = field.Index[0]
			break
		}
	}
	valueType := structType.Field(layout.index).Type
	if oneof != nil { // only an instance reveals the wrapper's type
		instance := reflect.New(structType)
		message := instance.Interface().(proto.Message).ProtoReflect()
		message.Set(descriptor, message.NewField(descriptor))
		layout.wrapper = instance.Elem().Field(layout.index).Elem().Type().Elem()
		valueType = layout.wrapper.Field(0).Type
	}
	if descriptor.IsList() {
		valueType = valueType.Elem()
	}
	if descriptor.Message() != nil {
		layout.getLayout = sync.OnceValue(func() messageLayout { return loadLayout(valueType.Elem()) })
	}
	if enum := descriptor.Enum(); enum != nil {
		layout.enumValues = map[string]int64{}
		for i := range enum.Values().Len() {
			layout.enumValues[string(enum.Values().Get(i).Name())] = int64(enum.Values().Get(i).Number())
		}
	}
	return layout
}

// treeDecoder reads pg_query's JSON, which has no whitespace. Its methods report false for any unexpected input.
type treeDecoder struct {
	// input is the unread part of the JSON, and text is the SQL that was parsed.
	input, text string
	// omittedIntegerCount is the number of Integer nodes whose value is neither in the JSON nor restored from text.
	omittedIntegerCount int
}

func (d *treeDecoder) acceptByte(expected byte) bool {
	if d.input == "" || d.input[0] != expected {
		return false
	}
	d.input = d.input[1:]
	return true
}

func (d *treeDecoder) decodeMessage(message reflect.Value, layout messageLayout) bool {
	if !d.acceptByte('{') {
		return false
	}
	for !d.acceptByte('}') {
		key, ok := d.readName()
		field := layout[key]
		if !ok || field == nil || !d.acceptByte(':') {
			return false
		}
		target := message.Field(field.index)
		if field.wrapper != nil {
			wrapper := reflect.New(field.wrapper)
			target.Set(wrapper)
			target = wrapper.Elem().Field(0)
		}
		if !d.decodeValue(target, field) {
			return false
		}
		d.acceptByte(',')
	}
	return true
}

func (d *treeDecoder) decodeValue(target reflect.Value, field *fieldLayout) (ok bool) {
	switch target.Kind() {
	case reflect.Pointer:
		message := reflect.New(target.Type().Elem())
		target.Set(message)
		ok = d.decodeMessage(message.Elem(), field.getLayout())
		d.restoreInteger(message.Interface())
	case reflect.Slice:
		for ok = d.acceptByte('['); ok && !d.acceptByte(']'); d.input = strings.TrimPrefix(d.input, ",") {
			length := target.Len()
			target.Grow(1)
			target.SetLen(length + 1)
			if ok = d.decodeValue(target.Index(length), field); !ok {
				return false
			}
		}
	case reflect.String:
		var value string
		value, ok = d.readString()
		target.SetString(value)
	case reflect.Bool:
		token := d.readScalar()
		target.SetBool(token == "true")
		ok = token == "true" || token == "false"
	case reflect.Int32:
		var value int64
		value, ok = d.readInteger(field.enumValues)
		target.SetInt(value)
	case reflect.Uint32:
		value, err := strconv.ParseUint(d.readScalar(), 10, 32)
		target.SetUint(value)
		ok = err == nil
	}
	return ok
}

// restoreInteger is called for each decoded message. It reads the value of a constant that is zero or negative from the
// SQL text, if that has plain decimal digits at the constant's location.
func (d *treeDecoder) restoreInteger(message any) {
	switch n := message.(type) {
	case *pg.Integer:
		if n.Ival == 0 {
			d.omittedIntegerCount++
		}
	case *pg.A_Const:
		integer, start := n.GetIval(), int(n.Location)
		if integer == nil || integer.Ival != 0 || start < 0 || start >= len(d.text) {
			return
		}
		value, err := strconv.ParseInt(d.text[start:findWordEnd(d.text, start+1)], 10, 32)
		if err == nil && value <= 0 {
			integer.Ival = int32(value)
			d.omittedIntegerCount--
		}
	}
}

// readName reads a string that has no escapes.
func (d *treeDecoder) readName() (name string, ok bool) {
	if !d.acceptByte('"') {
		return "", false
	}
	name, d.input, ok = strings.Cut(d.input, `"`)
	return name, ok
}

// readString returns a copy, so that a name in the catalog does not retain the JSON.
func (d *treeDecoder) readString() (value string, ok bool) {
	if !strings.HasPrefix(d.input, `"`) {
		return "", false
	}
	end, hasEscapes := 1, false
	for ; end < len(d.input) && d.input[end] != '"'; end++ {
		if d.input[end] == '\\' {
			end, hasEscapes = end+1, true
		}
	}
	if end >= len(d.input) || !utf8.ValidString(d.input[:end]) {
		return "", false
	}
	token := d.input[:end+1]
	d.input = d.input[end+1:]
	if !hasEscapes {
		return strings.Clone(token[1:end]), true
	}
	var unescaped string
	err := json.Unmarshal([]byte(token), &unescaped)
	return unescaped, err == nil
}

// readScalar reads a number or a Boolean.
func (d *treeDecoder) readScalar() (token string) {
	end := findWordEnd(d.input, min(1, len(d.input)))
	token, d.input = d.input[:end], d.input[end:]
	return token
}

// readInteger reads a number or, if enumValues is not nil, one of its keys.
func (d *treeDecoder) readInteger(enumValues map[string]int64) (value int64, ok bool) {
	if enumValues != nil {
		name, _ := d.readName()
		value, ok = enumValues[name]
		return value, ok
	}
	value, err := strconv.ParseInt(d.readScalar(), 10, 32)
	return value, err == nil
}

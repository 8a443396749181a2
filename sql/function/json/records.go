package json

import (
	"slices"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/jsonb"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// registerRecordFunctions registers the to_record and populate_record families. The first argument of the latter
// provides the row type and the defaults for fields missing from the document.
func (f jsonType[D]) registerRecordFunctions() {
	const traits = function.CanFail | function.ReadsSession
	recordKernel := function.LiftValues(f.evalToRecord)
	function.Register(
		function.DefineScalar(function.NewSignature(f.prefixName("to_record"), types.Record, f.t),
			traits, recordKernel),
		function.DefineScalar(function.NewSignature(f.prefixName("populate_record"), types.AnyElement,
			types.AnyElement, f.t),
			traits|function.AcceptsNull|function.ReturnsNull, recordKernel),
	)
	for _, sig := range []function.Signature{
		function.NewSignature(f.prefixName("to_recordset"), types.Record, f.t),
		function.NewSignature(f.prefixName("populate_recordset"), types.AnyElement, types.AnyElement, f.t),
	} {
		function.Register(&function.SetReturning{Signature: sig, Volatility: function.Stable, Open: f.openRecordSet})
	}
}

func getRecordArguments(call *function.Call, args []types.Value) (base, source types.Value, err error) {
	base, source = types.Null, args[len(args)-1]
	if len(args) > 1 {
		base = args[0]
	}
	if call.Result.Fields == nil {
		err = pgerr.New(pgerr.FeatureNotSupported, "could not determine the row type of the result").
			WithHint("Pass a record that is not NULL, or call the function in FROM with a column definition list.")
	}
	return base, source, err
}

func (f jsonType[D]) evalToRecord(call *function.Call, args []types.Value) (types.Value, error) {
	base, source, err := getRecordArguments(call, args)
	if err != nil || source.Null {
		return base, err
	}
	return decoder[D]{call.Env, function.GetScratch[vector.Arena](call)}.decodeRecord(call.Result, base, D(source.Str))
}

// openRecordSet returns one column per field if the query has a column definition list, and otherwise a single record
// column.
func (f jsonType[D]) openRecordSet(call *function.Call, args []types.Value) (function.Rows, error) {
	base, source, err := getRecordArguments(call, args)
	var objects []D
	if err == nil && !source.Null {
		if err = requireKind(D(source.Str).Kind(), jsonb.Array, f.prefixName("to_recordset")); err == nil {
			objects = slices.Collect(D(source.Str).IterateElements())
		}
	}
	d := decoder[D]{call.Env, function.GetScratch[vector.Arena](call)}
	if call.Args[0].Fields == nil {
		return function.NewSliceRows(getFieldTypes(call.Result.Fields), objects,
			func(row []types.Value, object D) error {
				return d.decodeFields(row, call.Result, base, object)
			}), err
	}
	return function.NewSliceRows([]types.T{call.Result}, objects, func(row []types.Value, object D) (err error) {
		row[0], err = d.decodeRecord(call.Result, base, object)
		return err
	}), err
}

// decoder converts JSON to SQL values, mostly through their text representation.
type decoder[D document[D]] struct {
	env   *types.Env
	arena *vector.Arena
}

func (d decoder[D]) decodeFields(values []types.Value, t types.T, base types.Value, object D) (err error) {
	if object.Kind() != jsonb.Object {
		return newInvalidParameterError("expected a JSON object for a record, got %s", object.Kind())
	}
	defaults := values[:0]
	if !base.Null {
		for _, v := range types.IterateRecordFields(t, base.Str) {
			defaults = append(defaults, v)
		}
	}
	for i := 0; i < len(values) && err == nil; i++ {
		if node, ok := object.GetField(t.Fields[i].Name); ok {
			values[i], err = d.decodeValue(t.Fields[i].Type, node)
		} else if i >= len(defaults) {
			values[i] = types.Null
		}
	}
	return err
}

func (d decoder[D]) decodeRecord(t types.T, base types.Value, object D) (types.Value, error) {
	values := make([]types.Value, len(t.Fields))
	if err := d.decodeFields(values, t, base, object); err != nil {
		return types.Null, err
	}
	var record []byte
	for i, v := range values {
		record = types.AppendField(record, t.Fields[i].Type, v)
	}
	return types.NewStringValue(string(record)), nil
}

func (d decoder[D]) decodeValue(t types.T, node D) (types.Value, error) {
	switch kind := node.Kind(); {
	case kind == jsonb.Null:
		return types.Null, nil
	case t.Is(types.JSON), t.Is(types.JSONB):
		return t.Parse(string(node.AppendText(nil, d.env)), d.env)
	case kind != jsonb.String && t.IsArray():
		return d.decodeArray(t.Element(), node)
	case kind != jsonb.String && t.Fields != nil:
		return d.decodeRecord(t, types.Null, node)
	}
	text, err := convertToText(node, d.arena, d.env)
	if err != nil {
		return types.Null, err
	}
	return t.Parse(text.Str, d.env)
}

// decodeArray infers the dimensions from the first element at each nesting level.
func (d decoder[D]) decodeArray(element types.T, source D) (types.Value, error) {
	var dims []types.Dim
	for node, more := source, true; more && node.Kind() == jsonb.Array; node, more = node.GetElement(0) {
		dims = append(dims, types.Dim{Lower: 1, Len: node.Len()})
	}
	if _, err := types.CountElements(dims); err != nil {
		return types.Null, err
	}
	if dims == nil {
		return types.Null, errArrayShape
	}
	var b types.ArrayBuilder
	b.Reset(element)
	if err := d.addElements(&b, element, dims, source); err != nil {
		return types.Null, err
	}
	return b.BuildValue(dims...), nil
}

var errArrayShape = pgerr.New(pgerr.InvalidTextRepresentation, "expected JSON array").
	WithDetail("The value must be a JSON array whose subarrays have matching dimensions.")

func (d decoder[D]) addElements(b *types.ArrayBuilder, element types.T, dims []types.Dim, node D) error {
	if len(dims) == 0 {
		v, err := d.decodeValue(element, node)
		d.env.CheckGrowth(b.Size(), b.Size()+len(v.Str))
		b.Add(v)
		return err
	}
	if node.Kind() != jsonb.Array || node.Len() != dims[0].Len {
		return errArrayShape
	}
	for inner := range node.IterateElements() {
		if err := d.addElements(b, element, dims[1:], inner); err != nil {
			return err
		}
	}
	return nil
}

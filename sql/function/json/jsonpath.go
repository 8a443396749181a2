package json

import (
	"github.com/coppicedb/coppice/sql/ctype"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/jsonb"
	"github.com/coppicedb/coppice/sql/jsonpath"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

func init() {
	const traits = function.CanFail | function.ReturnsNull
	newSignature := func(name string, result types.T) function.Signature {
		return function.NewSignature(name, result, types.JSONB, types.JSONPath, types.JSONB, types.Bool).
			WithArgNames([]string{"target", "path", "vars", "silent"}, "{}", "false")
	}
	register := func(sig function.Signature, traits function.Traits, f func(*jsonPathQuery) (types.Value, error)) {
		function.RegisterLocalized(func(locale ctype.Locale) *function.Scalar {
			return function.DefineScalar(sig, traits, newJSONPathKernel(locale, f))
		})
	}
	for _, name := range []string{"@?", "jsonb_path_exists_opr"} {
		register(function.NewSignature(name, types.Bool, types.JSONB, types.JSONPath), traits,
			(*jsonPathQuery).evalExists)
	}
	for _, name := range []string{"@@", "jsonb_path_match_opr"} {
		register(function.NewSignature(name, types.Bool, types.JSONB, types.JSONPath), traits,
			(*jsonPathQuery).evalMatch)
	}
	register(newSignature("jsonb_path_exists", types.Bool), traits, (*jsonPathQuery).evalExists)
	register(newSignature("jsonb_path_match", types.Bool), traits, (*jsonPathQuery).evalMatch)
	register(newSignature("jsonb_path_query_first", types.JSONB), traits, (*jsonPathQuery).evalQueryFirst)
	register(newSignature("jsonb_path_query_array", types.JSONB), function.CanFail, (*jsonPathQuery).evalQueryArray)
	function.RegisterLocalized(func(locale ctype.Locale) *function.SetReturning {
		return (&function.SetReturning{Signature: newSignature("jsonb_path_query", types.JSONB),
			Strict: true}).WithRowAppender(
			func(call *function.Call, args []*vector.Vector, row int, list *function.RowList) (bool, error) {
				return true, appendJSONPathRows(call, locale, args, row, list)
			})
	})
}

// jsonPathQuery holds the arguments of one row, and the parsed JSON path and buffers reused across rows.
type jsonPathQuery struct {
	call     *function.Call
	source   string
	jsonPath *jsonpath.Path
	input    jsonpath.Input
	silent   bool

	found   []jsonb.Value
	builder jsonb.Builder
	arena   vector.Arena
	meter   function.BatchMeter
}

// loadArgs reads the four arguments of a function, or the two of an operator, which imply no variables and silent =
// true.
func (q *jsonPathQuery) loadArgs(call *function.Call, locale ctype.Locale, args []*vector.Vector, row int) (err error) {
	q.call = call
	q.silent = true
	q.input = jsonpath.Input{Ctx: call.Ctx, Root: getJSONBValue(args[0], row), Variables: jsonb.EmptyObject}
	if len(args) > 2 {
		q.input.Variables = getJSONBValue(args[2], row)
		q.silent = args[3].Ints[row] != 0
	}
	if q.input.Variables.Kind() != jsonb.Object {
		return newInvalidParameterError(`"vars" argument is not an object`)
	}
	if source := args[1].Strs[row]; q.jsonPath == nil || source != q.source {
		q.source = source
		q.jsonPath, err = jsonpath.Parse(source, locale)
	}
	return err
}

func newJSONPathKernel(locale ctype.Locale, f func(*jsonPathQuery) (types.Value, error)) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		q := function.GetScratch[jsonPathQuery](call)
		out.Reset(vector.Encoding(call.Result.Layout), call.Rows)
		q.meter = function.BatchMeter{}
		for row := range call.Rows {
			if err := q.loadArgs(call, locale, args, row); err != nil {
				return err
			}
			result, err := f(q)
			if err != nil {
				return err
			}
			out.SetValue(row, result)
		}
		return nil
	}
}

func (q *jsonPathQuery) suppressIfSilent(err error) error {
	if err != nil && q.silent && jsonpath.IsSuppressible(err) {
		return nil
	}
	return err
}

// collectItems returns the matching items, up to the first error if q.silent suppresses it. The slice is valid until
// the next call.
func (q *jsonPathQuery) collectItems() ([]jsonb.Value, error) {
	const itemHeaderSize = 16
	if item, ok := q.jsonPath.LookupDirect(q.input.Root); ok {
		q.found = append(q.found[:0], item)
		return q.found, nil
	}
	var size int64
	q.found = q.found[:0]
	err := q.jsonPath.Evaluate(q.input, func(item jsonb.Value) error {
		q.found = append(q.found, item)
		size += itemHeaderSize + int64(len(item))
		return q.call.CheckValueSize(size)
	})
	return q.found, q.suppressIfSilent(err)
}

func (q *jsonPathQuery) evalExists() (types.Value, error) {
	if _, ok := q.jsonPath.LookupDirect(q.input.Root); ok {
		return types.NewBoolValue(true), nil
	}
	found, err := q.jsonPath.HasMatch(q.input)
	if err != nil {
		return types.Null, q.suppressIfSilent(err)
	}
	return types.NewBoolValue(found), nil
}

func (q *jsonPathQuery) evalMatch() (types.Value, error) {
	switch items, err := q.collectItems(); {
	case err != nil, len(items) == 1 && items[0] == jsonb.NullValue:
		return types.Null, err
	case len(items) == 1 && items[0].Kind() == jsonb.Boolean:
		return types.NewBoolValue(items[0] == jsonb.True), nil
	default:
		return types.Null, q.suppressIfSilent(jsonpath.ErrNotBoolean)
	}
}

func (q *jsonPathQuery) evalQueryFirst() (types.Value, error) {
	items, err := q.collectItems()
	if len(items) == 0 {
		return types.Null, err
	}
	return types.NewStringValue(string(items[0])), err
}

func (q *jsonPathQuery) evalQueryArray() (types.Value, error) {
	items, err := q.collectItems()
	if err != nil {
		return types.Null, err
	}
	const typicalSize = 64
	b := &q.builder
	b.StartValue(q.arena.GetBuffer(typicalSize))
	b.OpenContainer(jsonb.Array)
	for _, item := range items {
		b.AddValue(item)
	}
	b.CloseContainer()
	array, err := b.FinishValue()
	if err != nil {
		return types.Null, err
	}
	return types.NewStringValue(q.arena.CommitString(array)), q.meter.AddValue(q.call, len(array))
}

func appendJSONPathRows(
	call *function.Call, locale ctype.Locale, args []*vector.Vector, row int, list *function.RowList,
) error {
	q := function.GetScratch[jsonPathQuery](call)
	if err := q.loadArgs(call, locale, args, row); err != nil {
		return err
	}
	items, err := q.collectItems()
	if err != nil {
		return err
	}
	first, err := list.AddRows(call, len(items))
	for i := 0; i < len(items) && err == nil; i++ {
		list.Columns[0].Strs[first+i] = string(items[i])
	}
	return err
}

package json

import (
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/jsonb"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// extractor returns the value within document d that the other arguments select at row.
type extractor[D any] func(d D, args []*vector.Vector, row int) (D, bool)

func (f jsonType[D]) registerAccessors() {
	f.registerExtractor("->", "->>", false, types.Text, func(d D, args []*vector.Vector, row int) (D, bool) {
		return d.GetField(args[1].Strs[row])
	})
	f.registerExtractor("->", "->>", false, types.Int4, f.extractElement)
	f.registerExtractor("#>", "#>>", false, textArray, extractByPathArray[D])
	f.registerExtractor(f.prefixName("extract_path"), f.prefixName("extract_path_text"), true, types.Text,
		extractByPathArgs[D])
	function.Register(
		function.DefineScalar(function.NewSignature(f.prefixName("typeof"), types.Text, f.t), function.DefaultTraits,
			function.MapUnary(func(d string) string { return D(d).Kind().String() })),
		function.DefineScalar(function.NewSignature(f.prefixName("array_length"), types.Int4, f.t), function.CanFail,
			function.LiftUnary(
				func(_ *function.Call, d string) (int64, error) {
					if kind := D(d).Kind(); kind != jsonb.Array {
						return 0, requireKind(kind, jsonb.Array, f.prefixName("array_length"))
					}
					return int64(D(d).Len()), nil
				})),
	)
}

// registerExtractor registers two variants of extract: name returns JSON and textName returns text.
func (f jsonType[D]) registerExtractor(name, textName string, variadic bool, selector types.T, extract extractor[D]) {
	asJSON, text := function.NewSignature(name, f.t, f.t, selector),
		function.NewSignature(textName, types.Text, f.t, selector)
	asJSON.Variadic, text.Variadic = variadic, variadic
	textTraits := function.ReturnsNull
	if f.t.Is(types.JSON) {
		textTraits |= function.CanFail // on \u0000
	}
	function.Register(
		function.DefineScalar(asJSON, function.ReturnsNull, newExtractKernel(extract, false)),
		function.DefineScalar(text, textTraits, newExtractKernel(extract, true)),
	)
}

func newExtractKernel[D document[D]](extract extractor[D], unquote bool) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		var meter function.BatchMeter
		for row := range vector.ResetValues[string](out, call.Rows) {
			child, found := extract(D(args[0].Strs[row]), args, row)
			out.Strs[row] = string(child)
			switch {
			case !found:
				out.SetNull(row)
			case unquote:
				text, err := convertToText(child, out.Arena(), call.Env)
				// shorter text is a substring of the document and is not allocated
				if err == nil && len(text.Str) >= len(child) {
					err = meter.AddValue(call, len(text.Str))
				}
				if err != nil {
					return err
				}
				out.SetValue(row, text)
			}
		}
		return nil
	}
}

// extractElement treats a jsonb scalar as a one-element array, as PostgreSQL does.
func (f jsonType[D]) extractElement(d D, args []*vector.Vector, row int) (D, bool) {
	index := int(args[1].Ints[row])
	if d.Kind().IsScalar() && f.t.Is(types.JSONB) {
		return d, index == 0 || index == -1
	}
	return d.GetElement(index)
}

func extractChild[D document[D]](d D, name string) (D, bool) {
	if d.Kind() != jsonb.Array {
		return d.GetField(name)
	}
	if index, ok := jsonb.ParseIndex(name); ok {
		return d.GetElement(index)
	}
	return "", false
}

func extractByPathArray[D document[D]](d D, args []*vector.Vector, row int) (D, bool) {
	jsonPath := types.ReadArray(args[1].Strs[row])
	found := !jsonPath.HasNulls()
	for i := 0; found && i < jsonPath.Len(); i++ {
		d, found = extractChild(d, jsonPath.GetString(i))
	}
	return d, found
}

func extractByPathArgs[D document[D]](d D, args []*vector.Vector, row int) (D, bool) {
	found := true
	for i := 1; found && i < len(args); i++ {
		d, found = extractChild(d, args[i].Strs[row])
	}
	return d, found
}

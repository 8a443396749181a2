package system

import (
	"slices"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// catalogCall is one invocation of a catalog function. The arguments are not NULL, unless the function is non-strict.
type catalogCall struct {
	nameFormatter
	host     Host
	argTypes []types.T
	args     []types.Value
}

func (c catalogCall) getOIDArg(i int) catalog.OID { return catalog.OID(c.args[i].Int) }
func (c catalogCall) getTextArg(i int) string     { return c.args[i].Str }

// getFlagArg reports whether argument i is present and non-zero.
func (c catalogCall) getFlagArg(i int) bool { return i < len(c.args) && c.args[i].Int != 0 }

func newCatalogCall(site *function.Call, args []types.Value) (catalogCall, error) {
	host, ok := site.Host.(Host)
	if !ok {
		return catalogCall{}, pgerr.NewUnsupported("reading the catalog here")
	}
	return catalogCall{newNameFormatter(host), host, site.Args, args}, nil
}

// signatures lists the argument types of a function's overloads.
type signatures [][]types.T

func newSignatures(args ...types.T) signatures { return signatures{args} }

// withOptionalArgs adds an overload with the arguments of s[0] followed by optionalArgs.
func (s signatures) withOptionalArgs(optionalArgs ...types.T) signatures {
	return append(s, slices.Concat(s[0], optionalArgs))
}

// registerFunction registers a strict function that reads the catalog.
func registerFunction(name string, result types.T, overloads signatures, f func(catalogCall) (types.Value, error)) {
	for _, args := range overloads {
		function.Register(newCatalogFunction(function.NewSignature(name, result, args...), function.DefaultTraits, f))
	}
}

func newCatalogFunction(
	sig function.Signature, traits function.Traits, f func(catalogCall) (types.Value, error),
) *function.Scalar {
	return function.DefineScalar(sig, traits|function.ReadsSession|function.ReturnsNull|function.CanFail,
		function.LiftValues(func(site *function.Call, args []types.Value) (types.Value, error) {
			c, err := newCatalogCall(site, args)
			if err != nil {
				return types.Null, err
			}
			return f(c)
		}))
}

// registerTextFunction registers a text function that returns NULL if f returns "".
func registerTextFunction(name string, overloads signatures, f func(catalogCall) string) {
	registerFunction(name, types.Text, overloads, func(c catalogCall) (types.Value, error) {
		return makeNullableText(f(c)), nil
	})
}

func makeNullableText(text string) types.Value { return types.Value{Null: text == "", Str: text} }

// registerSetFunction registers a strict set-returning function.
func registerSetFunction(sig function.Signature, columns []types.Field, f func(catalogCall) ([][]types.Value, error)) {
	function.Register(&function.SetReturning{
		Signature: sig, Columns: columns, Strict: true, Volatility: function.Stable,
		Open: func(site *function.Call, args []types.Value) (function.Rows, error) {
			c, err := newCatalogCall(site, args)
			if err != nil {
				return nil, err
			}
			rows, err := f(c)
			columnTypes := mapSlice(columns, func(f types.Field) types.T { return f.Type })
			return function.NewSliceRows(columnTypes, rows,
				func(out, row []types.Value) error { copy(out, row); return nil }), err
		},
	})
}

func getArrayType(t types.T) types.T {
	array, _ := t.GetArrayType()
	return array
}

func init() {
	registerDefinitionFunctions()
	registerLookupFunctions()
	registerSizeFunctions()
	registerPrivilegeFunctions()
	registerListFunctions()
}

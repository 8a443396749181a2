// Package json implements the functions, operators and casts of json and jsonb.
//
// Functions that read a document are generic over [jsonType]. Functions that construct one from SQL values write JSON
// text, which the jsonb variant then parses. Start with access.go, then encode.go.
package json

import (
	"iter"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/jsonb"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// document is jsonb.Text or jsonb.Value.
type document[D any] interface {
	~string
	Kind() jsonb.Kind
	Len() int
	GetElement(i int) (D, bool)
	GetField(key string) (D, bool)
	NextItem(cursor int) (D, int)
	IterateElements() iter.Seq[D]
	IterateMembers() iter.Seq2[D, D]
	Unquote() (string, error)
	AppendText(dst []byte, guard jsonb.GrowthGuard) []byte
}

// jsonType pairs the SQL type json or jsonb with its document representation D.
type jsonType[D document[D]] struct{ t types.T }

func init() {
	jsonType[jsonb.Text]{types.JSON}.registerFunctions()
	jsonType[jsonb.Value]{types.JSONB}.registerFunctions()
}

func (f jsonType[D]) registerFunctions() {
	f.registerAccessors()
	f.registerSetFunctions()
	f.registerRecordFunctions()
	registerConstructors(f.t)
	registerAggregates(f.t)
}

// prefixName returns the SQL function name json_<suffix> or jsonb_<suffix>.
func (f jsonType[D]) prefixName(suffix string) string { return f.t.Name + "_" + suffix }

var textArray, _ = types.Text.GetArrayType()

func newInvalidParameterError(format string, args ...any) error {
	return pgerr.New(pgerr.InvalidParameterValue, format, args...)
}

// requireKind returns an error for the function name unless actual equals required.
func requireKind(actual, required jsonb.Kind, name string) error {
	if actual != required {
		return newInvalidParameterError("%s takes a JSON %s, not %s", name, required, actual)
	}
	return nil
}

// convertToText converts d as ->> does: JSON null becomes NULL and a string is unquoted.
func convertToText[D document[D]](d D, arena *vector.Arena, env *types.Env) (types.Value, error) {
	const typicalSize = 32
	switch d.Kind() {
	case jsonb.Null:
		return types.Null, nil
	case jsonb.String:
		s, err := d.Unquote()
		return types.NewStringValue(s), err
	default:
		return types.NewStringValue(arena.CommitString(d.AppendText(arena.GetBuffer(typicalSize+len(d)), env))), nil
	}
}

// newJSONBKernel returns a kernel that calls add to build each row's jsonb result. The result is NULL if add writes
// nothing.
func newJSONBKernel(
	add func(b *jsonb.Builder, call *function.Call, args []*vector.Vector, row int) error,
) function.Kernel {
	return func(call *function.Call, args []*vector.Vector, out *vector.Vector) error {
		b := function.GetScratch[jsonb.Builder](call)
		b.Guard = call.Env
		return function.BuildRows(call, out, func(dst []byte, row int) ([]byte, error) {
			b.StartValue(dst)
			if err := add(b, call, args, row); err != nil {
				return nil, err
			}
			built, err := b.FinishValue()
			if len(built) == len(dst) {
				out.SetNull(row)
			}
			return built, err
		})
	}
}

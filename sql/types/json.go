package types

import (
	"sync"

	"github.com/coppicedb/coppice/sql/ctype"
	"github.com/coppicedb/coppice/sql/jsonb"
	"github.com/coppicedb/coppice/sql/jsonpath"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// The JSON types. A json value is the input text (jsonb.Text); a jsonb value is normalized (jsonb.Value).
var (
	JSON = Declare(Def{
		OID: 114, Name: "json", Category: CategoryUser,
		Layout: LayoutBytes, Size: -1, Codec: jsonCodec{},
		Ordering: OrderingNone, IOFunctionPrefix: "json_",
	}, 199)
	JSONB = Declare(Def{
		OID: 3802, Name: "jsonb", Category: CategoryUser,
		Layout: LayoutBytes, Size: -1, Codec: jsonbCodec{},
		Ordering: OrderingOperators, ExtraClasses: []OperatorClass{{"gin", "_ops", true}, {"gin", "_path_ops", false}},
		IOFunctionPrefix: "jsonb_", PortableText: true,
	}, 3807)
)

// JSONPath is stored as its canonical text.
var JSONPath = Declare(Def{
	OID: 4072, Name: "jsonpath", Category: CategoryUser,
	Layout: LayoutBytes, Size: -1, Codec: jsonPathCodec{},
	Ordering: OrderingNone,
}, 4073)

type jsonCodec struct{ textCodec }

func (jsonCodec) Parse(_ T, text string, _ *Env) (Value, error) {
	return NewStringValue(text), jsonb.ValidateText(text)
}

func (jsonCodec) Decode(t T, data []byte, env *Env) (Value, error) { return decodeAsText(t, data, env) }

func decodeAsText(t T, data []byte, env *Env) (Value, error) {
	text := string(data)
	if err := CheckEncoding(text); err != nil {
		return Null, err
	}
	return t.Codec.Parse(t, text, env)
}

type jsonbCodec struct{}

// binaryFormatVersion is the first byte of the binary formats of jsonb and jsonpath. The text format follows it.
const binaryFormatVersion = 1

func decodeVersioned(t T, data []byte, env *Env) (Value, error) {
	if len(data) == 0 || data[0] != binaryFormatVersion {
		return Null, pgerr.New(pgerr.InvalidBinaryRepresentation, "unsupported %s version number", t)
	}
	return decodeAsText(t, data[1:], env)
}

type jsonbScratch struct {
	jsonb.Builder
	buffer []byte
}

var jsonbScratchPool = sync.Pool{New: func() any { return new(jsonbScratch) }}

func (s *jsonbScratch) release() {
	s.Guard = nil
	jsonbScratchPool.Put(s)
}

func (jsonbCodec) Parse(_ T, text string, env *Env) (_ Value, err error) {
	defer pgerr.RecoverAbort(&err)
	if err := env.CheckParseMemory(text); err != nil {
		return Null, err
	}
	s := jsonbScratchPool.Get().(*jsonbScratch)
	defer s.release()
	s.Guard = env
	s.StartValue(s.buffer[:0])
	if err = s.AddText(text); err != nil {
		return Null, err
	}
	s.buffer, err = s.FinishValue()
	return NewStringValue(string(s.buffer)), err
}

func (jsonbCodec) AppendText(dst []byte, _ T, v Value, env *Env) []byte {
	return jsonb.Value(v.Str).AppendText(dst, env)
}

func (jsonbCodec) Decode(t T, data []byte, env *Env) (Value, error) {
	return decodeVersioned(t, data, env)
}

func (c jsonbCodec) AppendBinary(dst []byte, t T, v Value, env *Env) []byte {
	return c.AppendText(append(dst, binaryFormatVersion), t, v, env)
}

// Compare and AppendKey treat the empty string, which a NULL row may contain, as JSON null.
func (jsonbCodec) Compare(_ T, a, b Value) int {
	return jsonb.Compare(convertToJSONB(a), convertToJSONB(b))
}

func (jsonbCodec) AppendKey(dst []byte, _ T, v Value) []byte { return convertToJSONB(v).AppendKey(dst) }

func convertToJSONB(v Value) jsonb.Value {
	if v.Str == "" {
		return jsonb.NullValue
	}
	return jsonb.Value(v.Str)
}

type jsonPathCodec struct{ textCodec }

func (jsonPathCodec) Parse(_ T, text string, env *Env) (Value, error) {
	const bytesPerCharacter = 64 // in the parse tree
	if size := bytesPerCharacter * len(text); size>>growthStepBits > 0 {
		if err := env.checkBufferSize(size); err != nil {
			return Null, err
		}
	}
	jsonPath, err := jsonpath.Parse(text, ctype.C)
	if err != nil {
		return Null, err
	}
	return NewStringValue(jsonPath.String()), nil
}

func (jsonPathCodec) Decode(t T, data []byte, env *Env) (Value, error) {
	return decodeVersioned(t, data, env)
}

func (jsonPathCodec) AppendBinary(dst []byte, _ T, v Value, _ *Env) []byte {
	return append(append(dst, binaryFormatVersion), v.Str...)
}

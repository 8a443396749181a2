package catalog

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"math"
	"unicode/utf8"

	"github.com/coppicedb/coppice/sql/types"
)

// jsonOptions make the stored JSON lossless and its decoding strict. An absent key is a zero value,
// so a nil slice and an empty one stay distinct.
var jsonOptions = json.JoinOptions(
	json.OmitZeroStructFields(true),
	json.RejectUnknownMembers(true),
	json.WithMarshalers(json.JoinMarshalers(json.MarshalToFunc(marshalString), json.MarshalToFunc(marshalValue))),
	json.WithUnmarshalers(json.JoinUnmarshalers(json.UnmarshalFromFunc(unmarshalString),
		json.UnmarshalFromFunc(unmarshalValue))),
)

// binaryString is the stored representation of a string that is not valid UTF-8, which a JSON string cannot hold.
type binaryString struct {
	Base64 []byte `json:"Base64"`
}

func marshalString(encoder *jsontext.Encoder, s string) error {
	if utf8.ValidString(s) {
		return errors.ErrUnsupported // selects the default encoding
	}
	return json.MarshalEncode(encoder, binaryString{[]byte(s)})
}

func unmarshalString(decoder *jsontext.Decoder, s *string) error {
	if decoder.PeekKind() != jsontext.KindBeginObject {
		return errors.ErrUnsupported // selects the default decoding
	}
	var stored binaryString
	err := json.UnmarshalDecode(decoder, &stored)
	*s = string(stored.Base64)
	return err
}

// storedValue is the stored representation of a types.Value.
type storedValue struct {
	Null bool  `json:"Null"`
	Int  int64 `json:"Int"`
	// FloatBits is the IEEE 754 encoding, which preserves NaN, the infinities and negative zero.
	FloatBits uint64       `json:"Float"`
	Int128    storedInt128 `json:"Wide"`
	Str       string       `json:"Str"`
}

type storedInt128 struct {
	Hi uint64 `json:"Hi"`
	Lo uint64 `json:"Lo"`
}

func marshalValue(encoder *jsontext.Encoder, v types.Value) error {
	return json.MarshalEncode(encoder, storedValue{
		v.Null, v.Int, math.Float64bits(v.Float), storedInt128(v.Int128), v.Str,
	})
}

func unmarshalValue(decoder *jsontext.Decoder, v *types.Value) error {
	var stored storedValue
	err := json.UnmarshalDecode(decoder, &stored)
	*v = types.Value{
		Null: stored.Null, Int: stored.Int, Float: math.Float64frombits(stored.FloatBits),
		Int128: types.Int128(stored.Int128), Str: stored.Str,
	}
	return err
}

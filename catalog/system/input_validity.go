package system

import (
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/parser"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

func init() {
	sig := function.NewSignature("pg_input_is_valid", types.Bool, types.Text, types.Text)
	function.Register(function.DefineScalar(sig, function.ReadsSession|function.CanFail,
		function.LiftBinary(evalInputIsValid)))
}

func evalInputIsValid(call *function.Call, text, typeName string) (int64, error) {
	t, err := function.MemoizeLast(call, typeName, newNameFormatter(call.Host.(Host)).resolveTypeWithModifier)
	if err != nil {
		return 0, err
	}
	if _, err = t.Parse(text, call.Env); pgerr.HasCode(err, pgerr.FeatureNotSupported) {
		return 0, err
	}
	return types.BoolToInt(err == nil), nil
}

// resolveTypeWithModifier resolves a type name with an optional modifier, such as numeric(8,2)[].
func (n nameFormatter) resolveTypeWithModifier(text string) (types.T, error) {
	oid, err := n.resolveTypeOID(text)
	if err != nil {
		return types.T{}, err
	}
	t, ok := n.Catalog.FindType(oid)
	if !ok {
		return t, pgerr.NewUnsupported("input of type %s", text)
	}
	parsed, err := parser.ParseTypeName(text)
	if err != nil || len(parsed.Typmods) == 0 {
		return t, err
	}
	codec, ok := t.Codec.(types.ModifierCodec)
	if !ok {
		return t, pgerr.New(pgerr.SyntaxError, `type modifier is not allowed for type "%s"`, t)
	}
	args := make([]int32, len(parsed.Typmods))
	for i, node := range parsed.Typmods {
		number := node.GetAConst().GetIval()
		if number == nil {
			return t, pgerr.New(pgerr.SyntaxError, "type modifiers must be integers")
		}
		args[i] = number.Ival
	}
	t.Mod, err = codec.EncodeModifier(t, args)
	return t, err
}

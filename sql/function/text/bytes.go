package text

import (
	"encoding/base64"
	"encoding/hex"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

func init() {
	text, bytea, integer := types.Text, types.Bytea, types.Int4
	isBinaryFormat := func(name types.Value) bool { return lookupBinaryFormat(name.Str) != nil }
	function.Register(function.DefineScalar(function.NewSignature("encode", text, bytea, text), function.CanFail,
		function.BuildBinary(evalEncode)).
		WithSafeArgument(1, isBinaryFormat))
	registerFallible(function.NewSignature("decode", bytea, text, text),
		function.WithExpansionCheck(1, function.LiftBinary(evalDecode)))
	registerScalar(function.NewSignature("to_hex", text, integer),
		function.BuildUnary(func(_ *function.Call, dst []byte, n int64) ([]byte, error) {
			return strconv.AppendUint(dst, uint64(uint32(n)), 16), nil
		}))
	registerScalar(function.NewSignature("to_hex", text, types.Int8),
		function.BuildUnary(func(_ *function.Call, dst []byte, n int64) ([]byte, error) {
			return strconv.AppendUint(dst, uint64(n), 16), nil
		}))
	registerScalar(function.NewSignature("bit_count", types.Int8, bytea), function.MapUnary(countBits))
	registerFallible(function.NewSignature("get_byte", integer, bytea, integer),
		function.LiftBinary(byteAccess.getBits))
	registerFallible(function.NewSignature("set_byte", bytea, bytea, integer, integer),
		function.BuildTernary(byteAccess.setBits))
	registerFallible(function.NewSignature("get_bit", integer, bytea, types.Int8),
		function.LiftBinary(bitAccess.getBits))
	registerFallible(function.NewSignature("set_bit", bytea, bytea, types.Int8, integer),
		function.BuildTernary(bitAccess.setBits))
}

// binaryFormat is a binary-to-text encoding.
type binaryFormat struct {
	encode func(dst, data []byte) []byte
	decode func(text string) (string, error)
}

var (
	hexFormat    = binaryFormat{hex.AppendEncode, types.DecodeHex}
	base64Format = binaryFormat{appendBase64, decodeBase64}
	escapeFormat = binaryFormat{appendEscaped, types.UnescapeBytes}
)

func lookupBinaryFormat(name string) *binaryFormat {
	switch strings.ToLower(name) {
	case "hex":
		return &hexFormat
	case "base64":
		return &base64Format
	case "escape":
		return &escapeFormat
	default:
		return nil
	}
}

func newBinaryFormatError(name string) error {
	return pgerr.New(pgerr.InvalidParameterValue, `unrecognized encoding: "%s"`, name)
}

func evalEncode(_ *function.Call, dst []byte, data, name string) ([]byte, error) {
	if format := lookupBinaryFormat(name); format != nil {
		return format.encode(dst, viewAsBytes(data)), nil
	}
	return nil, newBinaryFormatError(name)
}

func evalDecode(_ *function.Call, text, name string) (string, error) {
	if format := lookupBinaryFormat(name); format != nil {
		return format.decode(text)
	}
	return "", newBinaryFormatError(name)
}

// appendBase64 appends a newline after every 76 output characters, as MIME specifies.
func appendBase64(dst, data []byte) []byte {
	const bytesPerLine = 57
	for ; len(data) >= bytesPerLine; data = data[bytesPerLine:] {
		dst = append(base64.StdEncoding.AppendEncode(dst, data[:bytesPerLine]), '\n')
	}
	return base64.StdEncoding.AppendEncode(dst, data)
}

func decodeBase64(text string) (string, error) {
	if strings.ContainsAny(text, " \t") {
		text = strings.NewReplacer(" ", "", "\t", "").Replace(text)
	}
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return "", pgerr.New(pgerr.InvalidParameterValue, "invalid base64 sequence: %v", err)
	}
	return string(data), nil
}

func appendEscaped(dst, data []byte) []byte {
	for _, c := range data {
		switch {
		case c == 0 || c >= utf8.RuneSelf:
			dst = append(dst, '\\', '0'+c>>6, '0'+c>>3&7, '0'+c&7)
		case c == '\\':
			dst = append(dst, c, c)
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

func countBits(data string) (count int64) {
	for _, c := range []byte(data) {
		count += int64(bits.OnesCount8(c))
	}
	return count
}

// accessWidth is the number of bits per index of get_bit, set_bit, get_byte and set_byte. Bits are numbered from the
// least significant bit of each byte.
type accessWidth int64

const (
	bitAccess  accessWidth = 1
	byteAccess accessWidth = 8
)

func (c accessWidth) locateBits(data string, index int64) (offset, shift int64, mask byte, err error) {
	unitsPerByte := 8 / int64(c)
	if count := int64(len(data)) * unitsPerByte; index < 0 || index >= count {
		return 0, 0, 0, pgerr.New(pgerr.ArraySubscriptError, "index %d out of valid range, 0..%d", index, count-1)
	}
	shift = index % unitsPerByte
	return index / unitsPerByte, shift, byte(1<<c-1) << shift, nil
}

func (c accessWidth) getBits(_ *function.Call, data string, index int64) (int64, error) {
	offset, shift, mask, err := c.locateBits(data, index)
	if err != nil {
		return 0, err
	}
	return int64(data[offset] & mask >> shift), nil
}

func (c accessWidth) setBits(_ *function.Call, dst []byte, data string, index, value int64) ([]byte, error) {
	offset, shift, mask, err := c.locateBits(data, index)
	if err != nil {
		return nil, err
	}
	if c == bitAccess && value>>1 != 0 {
		return nil, pgerr.New(pgerr.InvalidParameterValue, "new bit must be 0 or 1")
	}
	return append(append(append(dst, data[:offset]...), data[offset]&^mask|byte(value)<<shift), data[offset+1:]...), nil
}

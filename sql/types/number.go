package types

import (
	"encoding/binary"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// Booleans and numbers.
var (
	Bool = Declare(Def{
		OID: 16, Name: "bool", SQLName: "boolean", Category: CategoryBoolean, Preferred: true,
		Layout: LayoutInt, Size: 1, Codec: boolCodec{},
		Ordering: OrderingOperators,
	}, 1000)
	Int2 = Declare(Def{
		OID: 21, Name: "int2", SQLName: "smallint", Category: CategoryNumeric,
		Layout: LayoutInt, Size: 2, Codec: intCodec{},
		Ordering: OrderingMinMax, ExtraClasses: ListBRINClasses(true),
	}, 1005)
	Int4 = Declare(Def{
		OID: 23, Name: "int4", SQLName: "integer", Category: CategoryNumeric,
		Layout: LayoutInt, Size: 4, Codec: intCodec{},
		Ordering: OrderingMinMax, ExtraClasses: ListBRINClasses(true),
	}, 1007)
	Int8 = Declare(Def{
		OID: 20, Name: "int8", SQLName: "bigint", Category: CategoryNumeric,
		Layout: LayoutInt, Size: 8, Codec: intCodec{},
		Ordering: OrderingMinMax, ExtraClasses: ListBRINClasses(true),
	}, 1016)
	Float4 = Declare(Def{
		OID: 700, Name: "float4", SQLName: "real", Category: CategoryNumeric,
		Layout: LayoutFloat, Size: 4, Codec: floatCodec{},
		Ordering: OrderingMinMax, ExtraClasses: ListBRINClasses(true),
	}, 1021)
	Float8 = Declare(Def{
		OID: 701, Name: "float8", SQLName: "double precision", Category: CategoryNumeric, Preferred: true,
		Layout: LayoutFloat, Size: 8, Codec: floatCodec{},
		Ordering: OrderingMinMax, ExtraClasses: ListBRINClasses(true),
	}, 1022)
	Numeric = Declare(Def{
		OID: 1700, Name: "numeric", Category: CategoryNumeric,
		Layout: LayoutBytes, Size: -1, Codec: numericCodec{},
		Ordering: OrderingMinMax, ExtraClasses: ListBRINClasses(true),
		IOFunctionPrefix: "numeric_", Storage: 'm', PortableText: true,
	}, 1231)
)

func newSyntaxError(t T, text string) error {
	return pgerr.New(pgerr.InvalidTextRepresentation, `invalid input syntax for type %s: "%s"`,
		t.WithoutModifier(), text)
}

func newOutOfRangeError(t T, text string) error {
	return pgerr.New(pgerr.NumericValueOutOfRange, `value "%s" is out of range for type %s`, text, t)
}

func newBinaryFormatError(t T) error {
	return pgerr.New(pgerr.InvalidBinaryRepresentation, "incorrect binary data format for type %s", t.WithoutModifier())
}

// checkBinarySize fails unless data has t.Size bytes: with 08P01 if it is shorter, and with 22P03 if it is longer.
func checkBinarySize(t T, data []byte) error {
	switch {
	case len(data) < int(t.Size):
		return pgerr.New(pgerr.ProtocolViolation, "insufficient data left in message")
	case len(data) > int(t.Size):
		return newBinaryFormatError(t)
	}
	return nil
}

// bigEndianCodec implements the binary format of a type that is a big-endian unsigned integer of Size bytes.
type bigEndianCodec struct{}

func (bigEndianCodec) Decode(t T, data []byte, _ *Env) (Value, error) {
	if err := checkBinarySize(t, data); err != nil {
		return Null, err
	}
	var i int64
	for _, b := range data {
		i = i<<8 | int64(b)
	}
	return NewIntValue(i), nil
}

func (bigEndianCodec) AppendBinary(dst []byte, t T, v Value, _ *Env) []byte {
	switch t.Size {
	case 1:
		return append(dst, byte(v.Int))
	case 2:
		return binary.BigEndian.AppendUint16(dst, uint16(v.Int))
	case 4:
		return binary.BigEndian.AppendUint32(dst, uint32(v.Int))
	}
	return binary.BigEndian.AppendUint64(dst, uint64(v.Int))
}

type boolCodec struct{ bigEndianCodec }

// ParseBool parses true, false, yes, no, on, off, 1 or 0, or an unambiguous prefix of one of them.
func ParseBool(text string) (value, ok bool) {
	word := strings.ToLower(decimal.TrimWhitespace(text))
	if word == "" || word == "o" {
		return false, false
	}
	for i, keyword := range [...]string{"true", "false", "yes", "no", "on", "off", "1", "0"} {
		if strings.HasPrefix(keyword, word) {
			return i%2 == 0, true
		}
	}
	return false, false
}

func (boolCodec) Parse(t T, text string, _ *Env) (Value, error) {
	value, ok := ParseBool(text)
	if !ok {
		return Null, newSyntaxError(t, text)
	}
	return NewBoolValue(value), nil
}

func (boolCodec) AppendText(dst []byte, _ T, v Value, _ *Env) []byte {
	return append(dst, "ft"[v.Int&1])
}

func (c boolCodec) Decode(t T, data []byte, env *Env) (Value, error) {
	v, err := c.bigEndianCodec.Decode(t, data, env)
	return NewBoolValue(v.Int != 0), err
}

type intCodec struct{ bigEndianCodec }

// MaxInt returns the maximum value of the integer type t. The minimum is its bitwise complement.
func (t T) MaxInt() int64 { return math.MaxInt64 >> (64 - 8*uint(t.Size)) }

// ParseInt parses the text format of the integer type t.
func ParseInt(t T, text string) (int64, error) {
	digits, negative := decimal.CutSign(text)
	if digits == "" || len(digits) > decimal.MaxInt64Power {
		return parseIntSlowPath(t, text)
	}
	var i int64
	for _, c := range []byte(digits) {
		if c -= '0'; c > 9 {
			return parseIntSlowPath(t, text)
		}
		i = i*10 + int64(c)
	}
	if i > t.MaxInt() {
		return parseIntSlowPath(t, text)
	}
	if negative {
		return -i, nil
	}
	return i, nil
}

// parseIntSlowPath accepts whitespace, base prefixes and underscores. It follows Go's literal syntax, except that a
// leading zero does not mean octal.
func parseIntSlowPath(t T, text string) (int64, error) {
	number, base := decimal.TrimWhitespace(text), 0
	if digits, _ := decimal.CutSign(number); !decimal.HasBasePrefix(digits) {
		if strings.HasPrefix(digits, "_") || strings.HasSuffix(digits, "_") || strings.Contains(digits, "__") {
			return 0, newSyntaxError(t, text)
		}
		number, base = strings.ReplaceAll(number, "_", ""), 10
	}
	i, err := strconv.ParseInt(number, base, 8*int(t.Size))
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, newOutOfRangeError(t, text)
	case err != nil:
		return 0, newSyntaxError(t, text)
	}
	return i, nil
}

func (intCodec) Parse(t T, text string, _ *Env) (Value, error) {
	i, err := ParseInt(t, text)
	return NewIntValue(i), err
}

func (intCodec) AppendText(dst []byte, _ T, v Value, _ *Env) []byte {
	return strconv.AppendInt(dst, v.Int, 10)
}

func (c intCodec) Decode(t T, data []byte, env *Env) (Value, error) {
	v, err := c.bigEndianCodec.Decode(t, data, env)
	unusedBits := 64 - 8*uint(t.Size)
	return NewIntValue(v.Int << unusedBits >> unusedBits), err
}

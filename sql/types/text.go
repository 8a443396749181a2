package types

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// Character and byte strings. Unknown is the type of a literal or parameter whose type has not been resolved.
var (
	Text = Declare(Def{
		OID: 25, Name: "text", Category: CategoryString, Preferred: true,
		Layout: LayoutBytes, Size: -1, Codec: textCodec{},
		Ordering: OrderingMinMax,
		ExtraClasses: slices.Concat(
			ListBRINClasses(false), ListBTreeAndHashClasses("_pattern_ops", false),
			[]OperatorClass{{"spgist", "_ops", true}},
		),
	}, 1009)
	Varchar = Declare(Def{
		OID: 1043, Name: "varchar", SQLName: "character varying", Category: CategoryString,
		Layout: LayoutBytes, Size: -1, Codec: varcharCodec{},
		IndexedAs: Text.Def,
		ExtraClasses: slices.Concat(ListBTreeAndHashClasses("_ops", false),
			ListBTreeAndHashClasses("_pattern_ops", false)),
	}, 1015)
	Bpchar = Declare(Def{
		OID: 1042, Name: "bpchar", SQLName: "character", Category: CategoryString,
		Layout: LayoutBytes, Size: -1, Codec: bpcharCodec{},
		Ordering:     OrderingMinMax,
		ExtraClasses: slices.Concat(ListBRINClasses(false), ListBTreeAndHashClasses("_pattern_ops", false)),
	}, 1014)
	Name = Declare(Def{
		OID: 19, Name: "name", Category: CategoryString,
		Layout: LayoutBytes, Size: 64, Codec: nameCodec{},
		Ordering: OrderingOperators, ExtraClasses: ListBRINClasses(false), Align: 'c', collation: CCollation,
	}, 1003)
	Char = Declare(Def{
		OID: 18, Name: "char", SQLName: `"char"`, Category: CategoryInternal,
		Layout: LayoutInt, Size: 1, Codec: charCodec{},
		Ordering: OrderingOperators, ExtraClasses: ListBRINClasses(false),
	}, 1002)
	Bytea = Declare(Def{
		OID: 17, Name: "bytea", Category: CategoryUser,
		Layout: LayoutBytes, Size: -1, Codec: byteaCodec{},
		Ordering: OrderingOperators, ExtraClasses: ListBRINClasses(false), StableOutput: true,
	}, 1001)
	UUID = Declare(Def{
		OID: 2950, Name: "uuid", Category: CategoryUser,
		Layout: LayoutInt128, Size: 16, Codec: uuidCodec{},
		Ordering: OrderingOperators, ExtraClasses: ListBRINClasses(true), IOFunctionPrefix: "uuid_", Align: 'c',
	}, 2951)
	Unknown = Declare(Def{
		OID: 705, Name: "unknown", Category: CategoryUnknown,
		Layout: LayoutBytes, Size: -2, Codec: textCodec{},
	}, 0)
)

// MaxNameLength is the maximum length of a name in bytes.
const MaxNameLength = 63

// TruncateName truncates text to MaxNameLength bytes at a character boundary.
func TruncateName(text string) string {
	if len(text) <= MaxNameLength {
		return text
	}
	end := MaxNameLength
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}

// CheckEncoding fails unless text is UTF-8 without a zero byte.
func CheckEncoding(text string) error {
	if utf8.ValidString(text) && strings.IndexByte(text, 0) < 0 {
		return nil
	}
	for {
		r, size := utf8.DecodeRuneInString(text)
		if r == 0 || r == utf8.RuneError && size == 1 {
			return pgerr.New(pgerr.CharacterNotInRepertoire,
				`invalid byte sequence for encoding "UTF8": 0x%02x`, text[0])
		}
		text = text[size:]
	}
}

type textCodec struct{}

func (textCodec) Parse(_ T, text string, _ *Env) (Value, error) { return NewStringValue(text), nil }

func (textCodec) AppendText(dst []byte, _ T, v Value, _ *Env) []byte { return append(dst, v.Str...) }

func (textCodec) Decode(_ T, data []byte, _ *Env) (Value, error) {
	text := string(data)
	return NewStringValue(text), CheckEncoding(text)
}

func (textCodec) AppendBinary(dst []byte, _ T, v Value, _ *Env) []byte { return append(dst, v.Str...) }

type nameCodec struct{ textCodec }

func (nameCodec) Parse(_ T, text string, _ *Env) (Value, error) {
	return NewStringValue(TruncateName(text)), nil
}

func (c nameCodec) Decode(t T, data []byte, env *Env) (Value, error) {
	if len(data) > MaxNameLength {
		return Null, pgerr.New(pgerr.NameTooLong, "identifier too long")
	}
	return c.textCodec.Decode(t, data, env)
}

// voidCodec parses any input as the single value of void, whose text and binary formats are empty.
type voidCodec struct{ textCodec }

func (voidCodec) Parse(T, string, *Env) (Value, error) { return Value{}, nil }

func (voidCodec) Decode(T, []byte, *Env) (Value, error) { return Value{}, nil }

const maxDeclaredLength = 10 << 20

// MaxLength returns the n of varchar(n) or char(n), which must have a modifier.
func (t T) MaxLength() int { return int(t.Mod - modifierOffset) }

type varcharCodec struct{ textCodec }

func (varcharCodec) EncodeModifier(t T, args []int32) (int32, error) {
	if len(args) != 1 || args[0] < 1 || args[0] > maxDeclaredLength {
		return NoMod, pgerr.New(pgerr.InvalidParameterValue, "length for type %s must be one number from 1 to %d",
			t.WithoutModifier(), maxDeclaredLength)
	}
	return args[0] + modifierOffset, nil
}

func (varcharCodec) FormatType(t T) string { return fmt.Sprintf("%s(%d)", t.SQLName, t.MaxLength()) }

func (varcharCodec) ApplyModifier(t T, v Value, explicit bool) (Value, error) {
	remaining := t.MaxLength()
	if len(v.Str) <= remaining {
		return v, nil
	}
	for offset := range v.Str {
		if remaining--; remaining >= 0 {
			continue
		}
		if !explicit && TrimPadding(v.Str[offset:]) != "" {
			return Null, pgerr.New(pgerr.StringDataRightTruncation, "value too long for type %s", t)
		}
		return NewStringValue(v.Str[:offset]), nil
	}
	return v, nil
}

// bpcharCodec stores char(n) with its padding and ignores the padding in comparisons.
type bpcharCodec struct{ varcharCodec }

// TrimPadding returns text, a char(n) value, without trailing spaces.
func TrimPadding(text string) string { return strings.TrimRight(text, " ") }

func (c bpcharCodec) ApplyModifier(t T, v Value, explicit bool) (Value, error) {
	if padding := t.MaxLength() - utf8.RuneCountInString(v.Str); padding > 0 {
		return NewStringValue(v.Str + strings.Repeat(" ", padding)), nil
	}
	return c.varcharCodec.ApplyModifier(t, v, explicit)
}

func (bpcharCodec) Compare(_ T, a, b Value) int {
	return strings.Compare(TrimPadding(a.Str), TrimPadding(b.Str))
}

func (bpcharCodec) AppendKey(dst []byte, _ T, v Value) []byte {
	return AppendBytesKey(dst, TrimPadding(v.Str))
}

// charCodec represents "char" as an integer from 0 to 255.
type charCodec struct{ bigEndianCodec }

func (charCodec) Parse(_ T, text string, _ *Env) (Value, error) {
	if text == "" {
		return NewIntValue(0), nil
	}
	if b, ok := parseOctalEscape(text); ok && len(text) == octalEscapeLength {
		return NewIntValue(int64(b)), nil
	}
	return NewIntValue(int64(text[0])), nil
}

func (charCodec) AppendText(dst []byte, _ T, v Value, _ *Env) []byte {
	switch {
	case v.Int == 0:
		return dst
	case v.Int >= utf8.RuneSelf:
		return appendOctalEscape(dst, byte(v.Int))
	}
	return append(dst, byte(v.Int))
}

const octalEscapeLength = len(`\000`)

// parseOctalEscape reads a backslash and three octal digits at the start of text.
func parseOctalEscape(text string) (byte, bool) {
	if len(text) < octalEscapeLength || text[0] != '\\' {
		return 0, false
	}
	b, err := strconv.ParseUint(text[1:octalEscapeLength], 8, 8)
	return byte(b), err == nil
}

func appendOctalEscape(dst []byte, b byte) []byte {
	return append(dst, '\\', '0'+b>>6, '0'+b>>3&7, '0'+b&7)
}

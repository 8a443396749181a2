package types

import (
	"encoding/binary"
	"encoding/hex"
	"strings"

	"github.com/coppicedb/coppice/sql/pgerr"
)

type byteaCodec struct{ textCodec }

func (byteaCodec) Parse(_ T, text string, _ *Env) (Value, error) {
	decode := UnescapeBytes
	if digits, ok := strings.CutPrefix(text, `\x`); ok {
		decode, text = DecodeHex, digits
	}
	data, err := decode(text)
	return NewStringValue(data), err
}

func (byteaCodec) AppendText(dst []byte, _ T, v Value, env *Env) []byte {
	if env == nil || !env.EscapeBytea {
		env.CheckGrowth(len(dst), len(dst)+2*len(v.Str))
		return hex.AppendEncode(append(dst, `\x`...), []byte(v.Str))
	}
	for _, b := range []byte(v.Str) {
		start := len(dst)
		switch {
		case b == '\\':
			dst = append(dst, b, b)
		case b < ' ' || b > '~':
			dst = appendOctalEscape(dst, b)
		default:
			dst = append(dst, b)
		}
		env.CheckGrowth(start, len(dst))
	}
	return dst
}

func (byteaCodec) Decode(_ T, data []byte, _ *Env) (Value, error) {
	return NewStringValue(string(data)), nil
}

const invalidHexDigit = 0xFF

func decodeHexDigit(c byte) byte {
	if c-'0' <= 9 {
		return c - '0'
	}
	if letter := c | 0x20 - 'a'; letter < 6 {
		return letter + 10
	}
	return invalidHexDigit
}

// DecodeHex decodes pairs of hexadecimal digits. Whitespace between pairs is ignored.
func DecodeHex(text string) (string, error) {
	var data strings.Builder
	data.Grow(len(text) / 2)
	for text = strings.TrimLeft(text, " \t\r\n"); text != ""; {
		if len(text) == 1 && decodeHexDigit(text[0]) != invalidHexDigit {
			return "", pgerr.New(pgerr.InvalidParameterValue, "invalid hexadecimal data: odd number of digits")
		}
		for i := range 2 {
			if decodeHexDigit(text[i]) == invalidHexDigit {
				return "", pgerr.New(pgerr.InvalidParameterValue, `invalid hexadecimal digit: "%.1s"`, text[i:])
			}
		}
		data.WriteByte(decodeHexDigit(text[0])<<4 | decodeHexDigit(text[1]))
		text = text[2:]
		if text != "" && text[0] <= ' ' {
			text = strings.TrimLeft(text, " \t\r\n")
		}
	}
	return data.String(), nil
}

// UnescapeBytes decodes bytea's escape format, in which a backslash precedes a second backslash or three octal digits.
func UnescapeBytes(text string) (string, error) {
	var data strings.Builder
	for {
		slash := strings.IndexByte(text, '\\')
		if slash < 0 {
			return data.String() + text, nil
		}
		data.WriteString(text[:slash])
		text = text[slash:]
		b, ok := parseOctalEscape(text)
		switch {
		case ok:
			text = text[octalEscapeLength:]
		case strings.HasPrefix(text, `\\`):
			b, text = '\\', text[2:]
		default:
			return "", pgerr.New(pgerr.InvalidTextRepresentation, "invalid input syntax for type bytea")
		}
		data.WriteByte(b)
	}
}

type uuidCodec struct{}

// Parse accepts 32 hexadecimal digits, optionally in braces, with an optional hyphen between groups of four.
func (uuidCodec) Parse(t T, text string, _ *Env) (Value, error) {
	const groups = 8
	rest := text
	if len(rest) > 1 && rest[0] == '{' && rest[len(rest)-1] == '}' {
		rest = rest[1 : len(rest)-1]
	}
	var w Int128
	for group := range groups {
		if group > 0 {
			rest = strings.TrimPrefix(rest, "-")
		}
		if len(rest) < 4 {
			return Null, newSyntaxError(t, text)
		}
		a, b, c, d := decodeHexDigit(rest[0]), decodeHexDigit(rest[1]), decodeHexDigit(rest[2]), decodeHexDigit(rest[3])
		if a|b|c|d == invalidHexDigit {
			return Null, newSyntaxError(t, text)
		}
		w = Int128{w.Hi<<16 | w.Lo>>48, w.Lo<<16 | uint64(a<<4|b)<<8 | uint64(c<<4|d)}
		rest = rest[4:]
	}
	if rest != "" {
		return Null, newSyntaxError(t, text)
	}
	return NewInt128Value(w), nil
}

func (c uuidCodec) AppendText(dst []byte, t T, v Value, env *Env) []byte {
	var buffer [16]byte
	data := c.AppendBinary(buffer[:0], t, v, env)
	for _, size := range [...]int{4, 2, 2, 2} {
		dst, data = append(hex.AppendEncode(dst, data[:size]), '-'), data[size:]
	}
	return hex.AppendEncode(dst, data)
}

func (uuidCodec) Decode(t T, data []byte, _ *Env) (Value, error) {
	if err := checkBinarySize(t, data); err != nil {
		return Null, err
	}
	return NewInt128Value(Int128{binary.BigEndian.Uint64(data), binary.BigEndian.Uint64(data[8:])}), nil
}

func (uuidCodec) AppendBinary(dst []byte, _ T, v Value, _ *Env) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, v.Int128.Hi), v.Int128.Lo)
}

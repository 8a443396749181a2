package text

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/unicode/norm"

	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/normalform"
	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

func init() {
	text, bytea, name := types.Text, types.Bytea, types.Name
	registerScalar(function.NewSignature("ascii", types.Int4, text), function.MapUnary(getFirstCodePoint))
	registerFallible(function.NewSignature("chr", text, types.Int4), function.BuildUnary(appendCodePoint))
	registerFallible(function.NewSignature("unistr", text, text), function.BuildUnary(appendUnescaped))
	registerFallible(function.NewSignature("normalize", text, text, text).WithArgNames(nil, "NFC"),
		function.WithExpansionCheck(normalizationFactor, function.LiftBinary(normalizeText)))
	registerFallible(function.NewSignature("is_normalized", types.Bool, text, text).WithArgNames(nil, "NFC"),
		function.LiftBinary(
			func(call *function.Call, s, form string) (int64, error) {
				call.Env.CheckGrowth(0, min(normalizationFactor*len(s), types.MaxValueSize))
				normalized, err := normalizeText(call, s, form)
				return types.BoolToInt(normalized == s), err
			}))
	registerFallible(function.NewSignature("convert_from", text, bytea, name),
		function.WithExpansionCheck(utf8.UTFMax, function.LiftBinary(convertFromEncoding)))
	registerFallible(function.NewSignature("convert_to", bytea, text, name),
		function.WithExpansionCheck(1, function.LiftBinary(convertToEncoding)))
	registerFallible(function.NewSignature("convert", bytea, bytea, name, name),
		function.WithExpansionCheck(utf8.UTFMax, function.LiftTernary(
			func(call *function.Call, data, from, to string) (string, error) {
				s, err := convertFromEncoding(call, data, from)
				if err != nil {
					return "", err
				}
				return convertToEncoding(call, s, to)
			})))
	registerFallible(function.NewSignature("length", types.Int4, bytea, name), function.LiftBinary(
		func(call *function.Call, data, encoding string) (int64, error) {
			s, err := convertFromEncoding(call, data, encoding)
			return int64(CountChars(s)), err
		}))
}

func getFirstCodePoint(s string) int64 {
	for _, c := range s {
		return int64(c)
	}
	return 0
}

func appendCodePoint(_ *function.Call, dst []byte, n int64) ([]byte, error) {
	switch {
	case n < 0:
		return nil, pgerr.New(pgerr.InvalidParameterValue, "character number must be positive")
	case n == 0:
		return nil, pgerr.New(pgerr.ProgramLimitExceeded, "null character not permitted")
	case !utf8.ValidRune(rune(n)):
		return nil, pgerr.New(pgerr.ProgramLimitExceeded, "requested character not valid for encoding: %d", n)
	}
	return utf8.AppendRune(dst, rune(n)), nil
}

func appendUnescaped(_ *function.Call, dst []byte, s string) (_ []byte, err error) {
	for {
		before, after, found := strings.Cut(s, `\`)
		dst = append(dst, before...)
		if !found {
			return dst, nil
		}
		var c, low rune
		if c, s, err = readEscape(after); err == nil && utf16.IsSurrogate(c) {
			if after, found = strings.CutPrefix(s, `\`); found {
				low, s, err = readEscape(after)
			}
			if c = utf16.DecodeRune(c, low); err == nil && c == unicode.ReplacementChar {
				err = pgerr.New(pgerr.SyntaxError, "invalid Unicode surrogate pair")
			}
		}
		if err != nil {
			return nil, err
		}
		dst = utf8.AppendRune(dst, c)
	}
}

// readEscape parses the text after a backslash: a second backslash, XXXX, uXXXX, +XXXXXX or UXXXXXXXX.
func readEscape(s string) (c rune, rest string, err error) {
	digits := 4
	switch s[:min(len(s), 1)] {
	case `\`:
		return '\\', s[1:], nil
	case "u":
		s = s[1:]
	case "+":
		s, digits = s[1:], 6
	case "U":
		s, digits = s[1:], 8
	}
	n, err := strconv.ParseUint(s[:min(len(s), digits)], 16, 32)
	switch {
	case err != nil || len(s) < digits:
		return 0, "", pgerr.New(pgerr.SyntaxError, "invalid Unicode escape").
			WithHint(`The escapes are \XXXX, \+XXXXXX, \uXXXX and \UXXXXXXXX.`)
	case n == 0 || n > unicode.MaxRune:
		return 0, "", pgerr.New(pgerr.InvalidParameterValue, "invalid Unicode code point: %04X", n)
	}
	return rune(n), s[digits:], nil
}

// normalizationFactor is the maximum size expansion of Unicode normalization, reached by NFKC for U+FDFA.
const normalizationFactor = 11

func normalizeText(_ *function.Call, s, name string) (string, error) {
	for form, formName := range [...]string{norm.NFC: "NFC", norm.NFD: "NFD", norm.NFKC: "NFKC", norm.NFKD: "NFKD"} {
		if strings.EqualFold(name, formName) {
			return normalform.Normalize(norm.Form(form), s), nil
		}
	}
	return "", pgerr.New(pgerr.InvalidParameterValue, "invalid normalization form: %s", name)
}

// lookupEncoding returns nil for the encodings that need no conversion.
func lookupEncoding(name string) (*charmap.Charmap, error) {
	switch strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(name)) {
	case "utf8", "unicode", "sqlascii":
		return nil, nil
	case "latin1", "iso88591":
		return charmap.ISO8859_1, nil
	case "latin2", "iso88592":
		return charmap.ISO8859_2, nil
	case "latin9", "iso885915":
		return charmap.ISO8859_15, nil
	case "win1250", "windows1250":
		return charmap.Windows1250, nil
	case "win1251", "windows1251":
		return charmap.Windows1251, nil
	case "win1252", "windows1252":
		return charmap.Windows1252, nil
	default:
		return nil, pgerr.NewUnsupported(`encoding "%s"`, name)
	}
}

// isC1Control reports whether c is a C1 control and table is an ISO 8859 encoding. All of these map C1 controls to the
// same code points, but package charmap omits them from some tables.
func isC1Control(table *charmap.Charmap, c rune) bool {
	return c >= 0x80 && c < 0xA0 && strings.HasPrefix(table.String(), "ISO")
}

func convertFromEncoding(call *function.Call, data, encoding string) (string, error) {
	table, err := function.MemoizeLast(call, encoding, lookupEncoding)
	if err != nil {
		return "", err
	}
	if table != nil {
		converted := make([]byte, 0, len(data))
		for _, b := range []byte(data) {
			c := table.DecodeByte(b)
			if isC1Control(table, rune(b)) {
				c = rune(b)
			} else if c == unicode.ReplacementChar {
				return "", pgerr.New(pgerr.UntranslatableCharacter,
					`byte 0x%02x in encoding "%s" has no equivalent in encoding "UTF8"`, b, encoding)
			}
			converted = utf8.AppendRune(converted, c)
		}
		data = string(converted)
	}
	return data, types.CheckEncoding(data)
}

func convertToEncoding(call *function.Call, s, encoding string) (string, error) {
	table, err := function.MemoizeLast(call, encoding, lookupEncoding)
	if table == nil {
		return s, err
	}
	converted := make([]byte, 0, len(s))
	for _, c := range s {
		b, ok := table.EncodeRune(c)
		if isC1Control(table, c) {
			b = byte(c)
		} else if !ok {
			return "", pgerr.New(pgerr.UntranslatableCharacter,
				`character %U has no equivalent in encoding "%s"`, c, encoding)
		}
		converted = append(converted, b)
	}
	return string(converted), nil
}

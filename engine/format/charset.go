package format

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
)

// charsets maps PostgreSQL's names to the encodings that COPY converts. All are ASCII-compatible.
var charsets = map[string]*charmap.Charmap{
	"utf8": nil, "unicode": nil, "sqlascii": nil,
	"latin1": charmap.ISO8859_1, "iso88591": charmap.ISO8859_1,
	"latin2": charmap.ISO8859_2, "iso88592": charmap.ISO8859_2,
	"latin5": charmap.ISO8859_9, "iso88599": charmap.ISO8859_9,
	"latin9": charmap.ISO8859_15, "iso885915": charmap.ISO8859_15,
	"win1250": charmap.Windows1250, "windows1250": charmap.Windows1250,
	"win1251": charmap.Windows1251, "windows1251": charmap.Windows1251,
	"win1252": charmap.Windows1252, "windows1252": charmap.Windows1252,
	"koi8r": charmap.KOI8R,
}

func findCharset(name string) (*charmap.Charmap, error) {
	key := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
	charset, ok := charsets[key]
	if !ok {
		return nil, pgerr.New(pgerr.InvalidParameterValue,
			`argument to option "encoding" must be a supported encoding name`).
			WithHint("COPY converts UTF8, LATIN1, LATIN2, LATIN5, LATIN9, WIN1250, WIN1251, WIN1252 and KOI8R.")
	}
	return charset, nil
}

// decodeByte decodes c with charset, but maps the ISO 8859 C1 control codes to the same code points.
func decodeByte(charset *charmap.Charmap, c byte) rune {
	r := charset.DecodeByte(c)
	if r == utf8.RuneError && c < 0xA0 && strings.HasPrefix(charset.String(), "ISO") {
		return rune(c)
	}
	return r
}

// convertToUTF8 converts data up to the first byte that is undefined in charset.
func convertToUTF8(charset *charmap.Charmap, data string) (string, error) {
	converted := make([]byte, 0, len(data)+len(data)/8)
	for i := range len(data) {
		r := decodeByte(charset, data[i])
		if r == utf8.RuneError {
			return viewAsString(converted), pgerr.New(pgerr.UntranslatableCharacter,
				`character with byte sequence 0x%02x in encoding "%s" has no equivalent in encoding "UTF8"`,
				data[i], charset)
		}
		converted = utf8.AppendRune(converted, r)
	}
	return viewAsString(converted), nil
}

// convertFromUTF8 converts text in place, which is safe because the single-byte output is never longer than the input.
func convertFromUTF8(charset *charmap.Charmap, text []byte) ([]byte, error) {
	converted := text[:0]
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		c, ok := charset.EncodeRune(r)
		if !ok {
			return nil, pgerr.New(pgerr.UntranslatableCharacter,
				`character with byte sequence % #x in encoding "UTF8" has no equivalent in encoding "%s"`,
				text[:size], charset)
		}
		converted, text = append(converted, c), text[size:]
	}
	return converted, nil
}

// findValidPrefix returns text up to its first NUL or invalid UTF-8 sequence, and the corresponding error.
func findValidPrefix(text string) (string, error) {
	err := types.CheckEncoding(text)
	if err != nil {
		for offset, r := range text {
			if r == 0 || r == utf8.RuneError && !strings.HasPrefix(text[offset:], string(utf8.RuneError)) {
				return text[:offset], err
			}
		}
	}
	return text, err
}

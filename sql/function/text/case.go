package text

import (
	"unicode/utf8"

	"github.com/coppicedb/coppice/sql/ctype"
	"github.com/coppicedb/coppice/sql/function"
	"github.com/coppicedb/coppice/sql/types"
)

func init() {
	for name, appendMapped := range map[string][2]func(dst []byte, s string) []byte{
		"lower":   {ctype.C: AppendLower, ctype.Unicode: AppendUnicodeLower},
		"upper":   {ctype.C: AppendUpper, ctype.Unicode: appendUnicodeUpper},
		"initcap": {ctype.C: appendCapitalized, ctype.Unicode: appendUnicodeCapitalized},
	} {
		function.RegisterLocalized(func(locale ctype.Locale) *function.Scalar {
			return function.DefineScalar(function.NewSignature(name, types.Text, types.Text), function.DefaultTraits,
				newTransformKernel(appendMapped[locale]))
		})
	}
}

// AppendUnicodeLower appends s converted to lower case in the ctype.Unicode locale.
func AppendUnicodeLower(dst []byte, s string) []byte {
	if mapped, isASCII := appendCaseFlipped(dst, s, 'A'); isASCII {
		return mapped
	}
	for _, r := range s {
		dst = utf8.AppendRune(dst, ctype.Unicode.ToLower(r))
	}
	return dst
}

func appendUnicodeUpper(dst []byte, s string) []byte {
	if mapped, isASCII := appendCaseFlipped(dst, s, 'a'); isASCII {
		return mapped
	}
	for _, r := range s {
		dst = utf8.AppendRune(dst, ctype.Unicode.ToUpper(r))
	}
	return dst
}

func appendUnicodeCapitalized(dst []byte, s string) []byte {
	if CountChars(s) == len(s) {
		return appendCapitalized(dst, s)
	}
	inWord := false
	for _, r := range s {
		if inWord {
			r = ctype.Unicode.ToLower(r)
		} else {
			r = ctype.Unicode.ToUpper(r)
		}
		dst = utf8.AppendRune(dst, r)
		inWord = ctype.Unicode.IsAlphanumeric(r)
	}
	return dst
}

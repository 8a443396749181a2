package function

import "github.com/coppicedb/coppice/sql/ctype"

// unicodeVariants maps each registered function that depends on the locale to its variant for ctype.Unicode.
var unicodeVariants = map[Function]Function{}

// RegisterLocalized registers a built-in function whose result depends on the locale. Each locale has a separate
// variant, so plans, folded constants and caches that identify a call by its function cannot mix locales.
func RegisterLocalized[F Function](build func(ctype.Locale) F) {
	fn := build(ctype.C)
	Register(fn)
	unicodeVariants[fn] = build(ctype.Unicode)
}

// SelectLocaleVariant returns the variant of a registered function for the locale that getLocale returns, if it has
// variants.
func SelectLocaleVariant(fn Function, getLocale func() ctype.Locale) Function {
	if variant, ok := unicodeVariants[fn]; ok && getLocale() == ctype.Unicode {
		return variant
	}
	return fn
}

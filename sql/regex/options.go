package regex

import (
	"github.com/coppicedb/coppice/sql/ctype"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// Options are a pattern's flags.
type Options struct {
	// Locale defines case mapping, the named classes and the word characters.
	Locale     ctype.Locale
	IgnoreCase bool
	// Global is the flag g. The caller implements it by repeating the search.
	Global bool
	// stopAtNewline excludes newline from . and [^…]. anchorLines makes ^ and $ match at line boundaries.
	stopAtNewline, anchorLines bool
	expanded, quoted           bool
}

// ParseOptions reads the flags argument of the regexp functions.
func ParseOptions(flags string) (o Options, err error) {
	for _, flag := range flags {
		if flag == 'g' {
			o.Global = true
		} else if err := o.setFlag(flag, pgerr.InvalidParameterValue); err != nil {
			return o, err
		}
	}
	return o, nil
}

func (o *Options) setFlag(flag rune, errorCode pgerr.Code) error {
	switch flag {
	case 'c', 'i':
		o.IgnoreCase = flag == 'i'
	case 'm', 'n', 'p', 's', 'w':
		o.stopAtNewline, o.anchorLines = flag != 's' && flag != 'w', flag != 's' && flag != 'p'
	case 't', 'x':
		o.expanded = flag == 'x'
	case 'q':
		o.quoted = true
	case 'b', 'e':
		return pgerr.NewUnsupported(`regular expression option "%c"`, flag)
	default:
		return pgerr.New(errorCode, `invalid regular expression option: "%c"`, flag)
	}
	return nil
}

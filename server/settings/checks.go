package settings

import (
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/ident"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// checkEncoding accepts the two encodings that need no conversion. Characters other than letters and digits in value
// are ignored.
func checkEncoding(value, _ string) (string, error) {
	isPunctuation := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	switch strings.Join(strings.FieldsFunc(strings.ToUpper(value), isPunctuation), "") {
	case "UTF8", "UNICODE":
		return "UTF8", nil
	case "SQLASCII":
		return "SQL_ASCII", nil
	}
	return "", pgerr.NewUnsupported(`client encoding "%s"`, value).WithHint("Use UTF8.")
}

func checkLocale(value, _ string) (string, error) {
	if name, _, _ := strings.Cut(value, "."); name != "C" && name != "POSIX" && name != "" {
		return "", pgerr.NewUnsupported(`locale "%s"`, value)
	}
	return value, nil
}

// checkListenAddresses rejects a list of specific addresses, because ignoring it would silently drop an access
// restriction.
func checkListenAddresses(value, _ string) (string, error) {
	if value != "" && value != "*" && value != "0.0.0.0" {
		return "", pgerr.NewUnsupported("a list of addresses in listen_addresses").
			WithHint("Give the address with --listen.")
	}
	return value, nil
}

func checkTimeZone(value, _ string) (string, error) {
	zone, err := datetime.ParseTimeZone(value)
	if err != nil {
		return "", err
	}
	return zone.String(), nil
}

func applyTimeZone(v *Values, name string) {
	v.FormatEnv.Zone, _ = datetime.ParseTimeZone(name) // already validated by checkTimeZone
}

// sanitizeApplicationName truncates value and replaces non-printable bytes, since it is visible to other sessions.
func sanitizeApplicationName(value, _ string) (string, error) {
	sanitized := []byte(value[:min(len(value), ident.MaxLength)])
	for i, c := range sanitized {
		if c < ' ' || c > '~' {
			sanitized[i] = '?'
		}
	}
	return string(sanitized), nil
}

func checkSearchPath(value, _ string) (string, error) {
	if _, ok := splitNames(value); !ok {
		return "", pgerr.New(pgerr.InvalidParameterValue, `invalid value for parameter "search_path": "%s"`, value).
			WithDetail("List syntax is invalid.")
	}
	return value, nil
}

// getListItemPattern returns the regexp for a quoted or unquoted identifier and the following comma.
var getListItemPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*(?:"((?:[^"]|"")*)"|([^\s,"][^\s,]*))\s*(,|$)`)
})

// splitNames parses a comma-separated list of identifiers, folding unquoted ones to lower case.
func splitNames(list string) (names []string, ok bool) {
	for more := strings.TrimSpace(list) != ""; more; {
		match := getListItemPattern().FindStringSubmatch(list)
		if match == nil {
			return nil, false
		}
		names = append(names, strings.ReplaceAll(match[1], `""`, `"`)+ident.FoldCase(match[2]))
		list, more = list[len(match[0]):], match[3] == ","
	}
	return names, true
}

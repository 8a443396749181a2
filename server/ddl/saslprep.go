package ddl

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/xdg-go/stringprep"
	"golang.org/x/text/unicode/norm"

	"github.com/coppicedb/coppice/sql/normalform"
)

// PreparePassword applies SASLprep (RFC 4013) as PostgreSQL and libpq do: it returns the password unchanged
// if it cannot be prepared, and it checks the characters before normalisation, where the RFC checks them after.
func PreparePassword(password string) string {
	if !utf8.ValidString(password) {
		return password
	}
	mapped := []rune(strings.Map(mapPasswordRune, password))
	if len(mapped) == 0 || slices.ContainsFunc(mapped, isProhibitedRune) || !hasValidDirection(mapped) {
		return password
	}
	return normalform.Normalize(norm.NFKC, string(mapped))
}

// mapPasswordRune tests for a space first: U+200B is in both tables.
func mapPasswordRune(r rune) rune {
	if stringprep.TableC1_2.Contains(r) {
		return ' '
	}
	const todoSoftHyphen = 0x1806 // in table B.1 of RFC 3454, but not in the library's copy
	if _, removed := stringprep.TableB1.Map(r); removed || r == todoSoftHyphen {
		return -1
	}
	return r
}

func isProhibitedRune(r rune) bool {
	return slices.ContainsFunc(stringprep.SASLprep.Prohibits, func(set stringprep.Set) bool { return set.Contains(r) })
}

// hasValidDirection checks the requirements for bidirectional text of RFC 3454, section 6.
func hasValidDirection(text []rune) bool {
	isRightToLeft, isLeftToRight := stringprep.TableD1.Contains, stringprep.TableD2.Contains
	if !slices.ContainsFunc(text, isRightToLeft) {
		return true
	}
	return isRightToLeft(text[0]) && isRightToLeft(text[len(text)-1]) && !slices.ContainsFunc(text, isLeftToRight)
}

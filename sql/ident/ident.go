// Package ident quotes SQL identifiers and string literals, and parses qualified names.
package ident

import (
	"strings"
	"sync"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// KeywordClass determines where a keyword is allowed as an identifier. Its value is the catcode of pg_get_keywords.
type KeywordClass byte

// The keyword classes.
const (
	Unreserved       KeywordClass = 'U'
	ColumnName       KeywordClass = 'C'
	TypeFunctionName KeywordClass = 'T'
	Reserved         KeywordClass = 'R'
)

var restrictedKeywords = map[KeywordClass]string{
	ColumnName: `
	between bigint bit boolean char character coalesce dec decimal exists extract float greatest grouping inout int
	integer interval json_array json_arrayagg json_object json_objectagg least national nchar none normalize nullif
	numeric out overlay position precision real row setof smallint substring time timestamp treat trim values varchar
	xmlattributes xmlconcat xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable`,
	TypeFunctionName: `
	authorization binary collation concurrently cross current_schema freeze full ilike inner is isnull join left like
	natural notnull outer overlaps right similar tablesample verbose`,
	Reserved: `
	all analyse analyze and any array as asc asymmetric both case cast check collate column constraint create
	current_catalog current_date current_role current_time current_timestamp current_user default deferrable desc
	distinct do else end except false fetch for foreign from grant group having in initially intersect into lateral
	leading limit localtime localtimestamp not null offset on only or order placing primary references returning select
	session_user some symmetric system_user table then to trailing true union unique user using variadic when where
	window with`,
}

var getKeywordClasses = sync.OnceValue(func() map[string]KeywordClass {
	byWord := map[string]KeywordClass{}
	for class, words := range restrictedKeywords {
		for word := range strings.FieldsSeq(words) {
			byWord[word] = class
		}
	}
	return byWord
})

// ClassifyKeyword returns the class of the lower-case word. A non-keyword is Unreserved.
func ClassifyKeyword(word string) KeywordClass {
	if class, ok := getKeywordClasses()[word]; ok {
		return class
	}
	return Unreserved
}

// Quote returns name as a SQL identifier, double-quoted if necessary.
func Quote(name string) string {
	plain := name != "" && (name[0] < '0' || name[0] > '9') &&
		!strings.ContainsFunc(name, func(c rune) bool {
			return c != '_' && (c < 'a' || c > 'z') && (c < '0' || c > '9')
		})
	if plain && ClassifyKeyword(name) == Unreserved {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// QuoteLiteral returns s as a standard-conforming SQL string literal, in which a backslash is not an escape character.
func QuoteLiteral(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }

// MaxLength is the maximum length of an identifier in bytes.
const MaxLength = 63

const whitespace = " \t\n\r\f"

// SplitQualifiedName parses a qualified name such as public."Orders", folding unquoted identifiers to lower case.
func SplitQualifiedName(text string) ([]string, error) {
	var names []string
	for rest, more := text, true; more; {
		name, after, ok := CutIdentifier(strings.TrimLeft(rest, whitespace))
		if rest, more = strings.CutPrefix(strings.TrimLeft(after, whitespace), "."); !ok || !more && rest != "" {
			return nil, pgerr.New(pgerr.InvalidName, "invalid name syntax")
		}
		names = append(names, name)
	}
	return names, nil
}

// CutIdentifier parses the identifier at the start of text, up to its closing quote, a dot or whitespace.
func CutIdentifier(text string) (name, rest string, ok bool) {
	if !strings.HasPrefix(text, `"`) {
		end := strings.IndexAny(text+".", "."+whitespace)
		return truncateIdentifier(FoldCase(text[:end])), text[end:], end > 0
	}
	for rest = text; strings.HasPrefix(rest, `"`); {
		var part string
		if part, rest, ok = strings.Cut(rest[1:], `"`); !ok {
			return "", "", false
		}
		name += `"` + part
	}
	return truncateIdentifier(name[1:]), rest, true
}

func truncateIdentifier(name string) string {
	return strings.ToValidUTF8(name[:min(len(name), MaxLength)], "")
}

// FoldCase converts the ASCII letters of an unquoted identifier to lower case.
func FoldCase(name string) string { return strings.Map(lowercaseASCII, name) }

func lowercaseASCII(c rune) rune {
	if c >= 'A' && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

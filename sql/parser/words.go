package parser

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// Word is a token with its byte range, for callers that inspect or rewrite SQL text.
type Word struct {
	Start, End int
	Text       string
	// Name is the normalized identifier, or "" if the token cannot be an identifier at its position.
	Name string
}

// Tokenize splits text into its tokens, without the comments.
func Tokenize(text string) ([]Word, error) {
	s, err := newSource(text)
	if err != nil {
		return nil, err
	}
	words := make([]Word, len(s.tokens))
	for i, t := range s.tokens {
		words[i] = Word{Start: t.start, End: t.end, Text: s.getTokenText(i)}
		if s.isName(i) || t.keyword != pg.KeywordKind_NO_KEYWORD && s.hasKind(i-1, '.') {
			words[i].Name = s.parseIdentifier(i)
		} else if t.keyword == pg.KeywordKind_TYPE_FUNC_NAME_KEYWORD {
			words[i].Name = strings.ToLower(words[i].Text)
		}
	}
	return words, nil
}

// ListKeywords returns the grammar's keywords in sorted order.
func ListKeywords() []string {
	var keywords []string
	for _, name := range pg.Token_name {
		word := strings.ToLower(strings.TrimSuffix(name, "_P"))
		if s, err := newSource(word); err == nil && s.getToken(0).keyword != pg.KeywordKind_NO_KEYWORD {
			keywords = append(keywords, word)
		}
	}
	slices.Sort(keywords)
	return slices.Compact(keywords)
}

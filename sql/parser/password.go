package parser

import (
	"regexp"
	"strings"
)

var stringStart = regexp.MustCompile(`^(?i:e|u&)?['$]`)

// quotedPassword matches a PASSWORD clause within a string, such as the body of a DO block.
var quotedPassword = regexp.MustCompile(`(?i)\b(password)\s+(?:e|u&)?['$]`)

// TruncateAtPassword truncates text after the first PASSWORD keyword that a string literal follows, so that text can be
// logged. It returns an empty string if text may contain a password and cannot be tokenized.
func TruncateAtPassword(text string) string {
	if !strings.Contains(strings.ToLower(text), "password") {
		return text
	}
	end := len(text)
	if match := quotedPassword.FindStringSubmatchIndex(text); match != nil {
		end = match[3]
	}
	words, err := Tokenize(text)
	if err != nil {
		return ""
	}
	for i := 1; i < len(words); i++ {
		if strings.EqualFold(words[i-1].Text, "password") && stringStart.MatchString(text[words[i].Start:]) {
			end = min(end, words[i-1].End)
		}
	}
	if end == len(text) {
		return text
	}
	return text[:end] + " …"
}

package main

import (
	"testing"

	"github.com/coppicedb/coppice/server/ddl"
)

func TestParseInitdbArgs(t *testing.T) {
	for text, expected := range map[string]ddl.LocaleOptions{
		"": {},
		"--data-checksums --auth-host=scram-sha-256 -A md5": {},
		"-k --no-locale -E UTF8":                            {Locale: "C", Encoding: "UTF8"},
		`--locale 'C.UTF-8' --lc-collate="C" --lc-ctype=C`:  {Locale: "C.UTF-8", Collate: "C", CType: "C"},
		"--locale-provider=icu --icu-locale=de":             {Provider: "icu"},
	} {
		if options, err := parseInitdbArgs(text); err != nil || options != expected {
			t.Errorf("%q: got %+v, %v", text, options, err)
		}
	}
}

package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/pflag"

	"github.com/coppicedb/coppice/server/ddl"
)

// parseInitdbArgs reads the locale and encoding options in POSTGRES_INITDB_ARGS. The other options of initdb are
// ignored.
func parseInitdbArgs(text string) (options ddl.LocaleOptions, err error) {
	flags := pflag.NewFlagSet("initdb", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.StringVar(&options.Locale, "locale", "", "")
	flags.StringVar(&options.Collate, "lc-collate", "", "")
	flags.StringVar(&options.CType, "lc-ctype", "", "")
	flags.StringVar(&options.Provider, "locale-provider", "", "")
	flags.StringVarP(&options.Encoding, "encoding", "E", "", "")
	noLocale := flags.Bool("no-locale", false, "")
	// The postgres image passes the text through a shell, and no value of these options contains a space.
	unquoted := strings.NewReplacer(`"`, "", "'", "").Replace(text)
	if err := flags.Parse(strings.Fields(unquoted)); err != nil {
		return options, fmt.Errorf("invalid POSTGRES_INITDB_ARGS: %w", err)
	}
	if *noLocale {
		options.Locale = "C"
	}
	return options, nil
}

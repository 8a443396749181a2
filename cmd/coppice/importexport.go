package main

import (
	"context"
	"errors"
	"flag"
	"os"

	"golang.org/x/term"

	"github.com/coppicedb/coppice/cmd/coppice/importexport"
)

func init() {
	commands["load"] = command{"Load CSV, TSV, Parquet or Arrow files into tables", runLoad}
	commands["export"] = command{"Write a table or a query's result to a file", runExport}
}

const formatUsage = "csv, tsv, parquet or arrow (default: from the file)"

func runLoad(ctx context.Context, args []string) error {
	o := importexport.LoadOptions{Report: os.Stdout, Notes: os.Stderr}
	flags := flag.NewFlagSet("load FILE...", flag.ContinueOnError)
	url := flags.String("url", "", urlUsage)
	flags.StringVar(&o.Table, "table", "",
		"`name` of the table, which is created if it is missing (default: the file's)")
	flags.StringVar(&o.Format, "format", "", formatUsage)
	flags.StringVar(&o.Delimiter, "delimiter", "", "the `character` between fields, or tab (default: detected)")
	flags.StringVar(&o.Encoding, "encoding", "utf-8", "`name` of the text's encoding, such as windows-1252")
	flags.StringVar(&o.Dates, "dates", "", "`order` of day, month and year in dates like 03/04/2026: dmy, mdy or ymd")
	flags.StringVar(&o.Decimal, "decimal", "",
		"decimal `mark` in numbers like 1,234: point, comma, or a list such as comma,latitude=point")
	flags.StringVar(&o.Null, "null", "", "`text` that represents NULL, besides an empty field")
	flags.StringVar(&o.Quotes, "quotes", "",
		"`style` of quotes inside a field: double, backslash or none (default: detected)")
	flags.StringVar(&o.EmptyRows, "empty-rows", "",
		"`action` for rows without values: load or skip (default: detected)")
	flags.StringVar(&o.QuotedEmpty, "quoted-empty", "",
		"`value` of the field \"\" in a text column: string or null (default: detected)")
	flags.IntVar(&o.Skip, "skip", importexport.Detect, "`lines` above the header, or -1 to detect them")
	flags.IntVar(&o.SkipLast, "skip-last", importexport.Detect,
		"`rows` to leave out at the end, such as totals, or -1 to refuse a row of totals")
	flags.BoolVar(&o.NoHeader, "no-header", false, "the first row is data, and columns go by position")
	flags.BoolVar(&o.IgnoreExtra, "ignore-extra", false, "leave out the file's columns that the table does not have")
	flags.BoolVar(&o.ShortRows, "short-rows", false, "a row may end early, and its other fields are then empty")
	flags.BoolVar(&o.DropCurrency, "drop-currency", false,
		"load amounts such as $1.50 as numbers, without their currency")
	flags.BoolVar(&o.KeepSpaces, "keep-spaces", false, "keep the spaces around text that is not in quotes")
	flags.BoolVar(&o.NoPartitions, "no-partitions", false, "directories such as year=2025 are not columns")
	files, err := parseInterspersedFlags(flags, args)
	if err != nil {
		return err
	}
	if len(files) == 0 {
		return errors.New("load needs a FILE, or - for standard input")
	}
	o.Progress = term.IsTerminal(int(os.Stderr.Fd()))
	return importexport.Load(ctx, *url, files, o)
}

func runExport(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("export TABLE|QUERY [FILE]", flag.ContinueOnError)
	url, format := flags.String("url", "", urlUsage), flags.String("format", "", formatUsage)
	operands, err := parseInterspersedFlags(flags, args)
	if err != nil {
		return err
	}
	if len(operands) == 0 || len(operands) > 2 {
		return errors.New("export needs a table or a query, in quotes, and then a FILE unless it is to write to standard output")
	}
	return importexport.Export(ctx, *url, operands[0], append(operands, importexport.StdioPath)[1], *format, os.Stdout)
}

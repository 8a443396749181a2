// Package importexport implements "coppice load" and "coppice export": ordinary clients that transfer files with COPY.
//
// Parquet and Arrow files are sent to the server unmodified. Delimited text is read twice: the first pass infers the
// dialect and the column types, and the second converts the fields to COPY text format. If the input is ambiguous, the
// load fails with an error that names the flag that resolves it. Every heuristic that drops or changes data writes a
// note.
//
// Start with [Load], then dialect.go and type_inference.go.
package importexport

import (
	"fmt"
	"path/filepath"
	"strings"
)

// StdioPath is the path that selects standard input or standard output.
const StdioPath = "-"

// fileFormat is the value of --format.
type fileFormat string

const (
	csvFormat     fileFormat = "csv"
	tsvFormat     fileFormat = "tsv"
	parquetFormat fileFormat = "parquet"
	arrowFormat   fileFormat = "arrow"
)

var extensions = map[string]fileFormat{
	".csv": csvFormat, ".tsv": tsvFormat, ".tab": tsvFormat, ".parquet": parquetFormat,
	".arrow": arrowFormat, ".arrows": arrowFormat, ".feather": arrowFormat, ".ipc": arrowFormat,
}

func getLowerExtension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// chooseFormat returns the format in flag or, if flag is empty, the format for the extension of path. An unknown
// extension yields "".
func chooseFormat(flag, path string) (fileFormat, error) {
	switch format := fileFormat(strings.ToLower(flag)); format {
	case "":
		return extensions[getLowerExtension(path)], nil
	case csvFormat, tsvFormat, parquetFormat, arrowFormat:
		return format, nil
	}
	return "", fmt.Errorf("--format must be csv, tsv, parquet or arrow, not %q", flag)
}

func formatCount(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

package format

import (
	"slices"
	"strings"

	"golang.org/x/text/encoding/charmap"

	"github.com/coppicedb/coppice/sql/pgerr"
)

// Format is a value of COPY's FORMAT option.
type Format string

// The formats.
const (
	Text    Format = "text"
	CSV     Format = "csv"
	Binary  Format = "binary"
	Parquet Format = "parquet"
	Arrow   Format = "arrow"
)

// IsTextual reports whether f is a line-based format.
func (f Format) IsTextual() bool { return f == Text || f == CSV }

// Direction distinguishes COPY FROM (In) from COPY TO (Out).
type Direction bool

// The directions.
const (
	In  Direction = true
	Out Direction = false
)

// Option is one COPY option as specified in the statement.
type Option struct {
	Name string
	// Value is nil if the option has none, or has Columns or All instead.
	Value   *string
	Columns []string
	All     bool
	// Position is the option's offset in the statement.
	Position int
}

// Options holds the validated options of a COPY statement. Create it with ParseOptions.
type Options struct {
	Format Format

	delimiter, quote, escape byte
	null                     string
	defaultMarker            *string
	header, matchHeader      bool
	// charset is nil for UTF-8.
	charset *charmap.Charmap

	forceQuote, forceNotNull, forceNull Option
	// fileColumns, if set, is a comma-separated list of the 1-based Parquet or Arrow column number of each copied
	// column.
	fileColumns string
	// constants, if set, is an array literal whose elements are appended to a Parquet or Arrow file as constant
	// columns.
	constants string
	// unambiguousDates rejects a date whose value depends on the field order of DateStyle.
	unambiguousDates bool
}

// optionSpec specifies the formats and directions for which an option is valid, and its argument kind.
type optionSpec struct {
	formats []Format
	// wrongFormatCode is the SQLSTATE for using the option with a format that is not in formats.
	wrongFormatCode pgerr.Code
	inOnly, outOnly bool
	takesColumns    bool
	// isBoolean is true if the option without a value means true.
	isBoolean bool
}

var (
	textFormats = []Format{Text, CSV}
	csvFormats  = []Format{CSV}

	optionSpecs = map[string]optionSpec{
		"format":    {},
		"freeze":    {isBoolean: true},
		"encoding":  {},
		"header":    {isBoolean: true},
		"delimiter": {formats: textFormats, wrongFormatCode: pgerr.SyntaxError},
		"null":      {formats: textFormats, wrongFormatCode: pgerr.SyntaxError},
		"default":   {formats: textFormats, wrongFormatCode: pgerr.SyntaxError, inOnly: true},
		"quote":     {formats: csvFormats, wrongFormatCode: pgerr.FeatureNotSupported},
		"escape":    {formats: csvFormats, wrongFormatCode: pgerr.FeatureNotSupported},
		"force_quote": {formats: csvFormats, wrongFormatCode: pgerr.FeatureNotSupported, outOnly: true,
			takesColumns: true},
		"force_not_null": {formats: csvFormats, wrongFormatCode: pgerr.FeatureNotSupported, inOnly: true,
			takesColumns: true},
		"file_columns": {formats: []Format{Parquet, Arrow}, wrongFormatCode: pgerr.SyntaxError, inOnly: true},
		"constants":    {formats: []Format{Parquet, Arrow}, wrongFormatCode: pgerr.SyntaxError, inOnly: true},
		"unambiguous_dates": {formats: []Format{Text, CSV, Parquet, Arrow}, wrongFormatCode: pgerr.SyntaxError,
			inOnly: true, isBoolean: true},
		"force_null": {formats: csvFormats, wrongFormatCode: pgerr.FeatureNotSupported, inOnly: true,
			takesColumns: true},
	}
)

// optionSet holds a statement's options by name.
type optionSet map[string]Option

// ParseOptions validates the COPY options in list and applies defaults for the omitted ones.
func ParseOptions(list []Option, direction Direction) (*Options, error) {
	specified := optionSet{}
	for _, option := range list {
		if err := specified.addOption(option); err != nil {
			return nil, err.WithPosition(option.Position)
		}
	}
	o := &Options{
		Format: Format(specified.getText("format", string(Text))), defaultMarker: specified["default"].Value,
		forceQuote: specified["force_quote"], forceNotNull: specified["force_not_null"],
		forceNull:   specified["force_null"],
		fileColumns: specified.getText("file_columns", ""), constants: specified.getText("constants", ""),
	}
	if !slices.Contains([]Format{Text, CSV, Binary, Parquet, Arrow}, o.Format) {
		return nil, pgerr.New(pgerr.InvalidParameterValue, `COPY format "%s" not recognized`, o.Format).
			WithPosition(specified["format"].Position)
	}
	for _, option := range list {
		if err := checkOptionApplicability(option.Name, o.Format, direction); err != nil {
			return nil, err
		}
	}
	if _, err := specified.getBoolean("freeze"); err != nil {
		return nil, err
	}
	var err error
	if o.unambiguousDates, err = specified.getBoolean("unambiguous_dates"); err != nil {
		return nil, err
	}
	if o.charset, err = findCharset(specified.getText("encoding", "utf8")); err != nil {
		return nil, err
	}
	if err := o.setHeader(specified, direction); err != nil {
		return nil, err
	}
	if err := o.setDelimiterAndQuoting(specified); err != nil {
		return nil, err
	}
	return o, o.checkMarkers()
}

func (s optionSet) addOption(option Option) *pgerr.Error {
	spec, known := optionSpecs[option.Name]
	_, repeated := s[option.Name]
	switch {
	case !known:
		return pgerr.New(pgerr.SyntaxError, `option "%s" not recognized`, option.Name)
	case repeated:
		return pgerr.New(pgerr.SyntaxError, "conflicting or redundant options")
	case spec.takesColumns && option.Columns == nil && (!option.All || spec.inOnly):
		return pgerr.New(pgerr.InvalidParameterValue,
			`argument to option "%s" must be a list of column names`, option.Name)
	case !spec.takesColumns && (option.Columns != nil || option.All):
		return pgerr.New(pgerr.SyntaxError, "%s requires a single value", option.Name)
	case !spec.takesColumns && option.Value == nil && !spec.isBoolean:
		return pgerr.New(pgerr.SyntaxError, "%s requires a parameter", option.Name)
	}
	s[option.Name] = option
	return nil
}

func (s optionSet) getText(name, defaultValue string) string {
	if value := s[name].Value; value != nil {
		return *value
	}
	return defaultValue
}

func (s optionSet) getBoolean(name string) (bool, error) {
	_, present := s[name]
	switch strings.ToLower(s.getText(name, "on")) {
	case "true", "on", "1":
		return present, nil
	case "false", "off", "0":
		return false, nil
	}
	return false, pgerr.New(pgerr.SyntaxError, "%s requires a Boolean value", name)
}

func checkOptionApplicability(name string, format Format, direction Direction) error {
	spec, displayName := optionSpecs[name], strings.ToUpper(name)
	switch {
	case spec.formats != nil && !slices.Contains(spec.formats, format):
		return pgerr.New(spec.wrongFormatCode, "cannot specify %s in %s mode", displayName,
			strings.ToUpper(string(format)))
	case spec.inOnly && direction == Out:
		return pgerr.New(pgerr.FeatureNotSupported, "COPY %s only available using COPY FROM", displayName)
	case spec.outOnly && direction == In:
		return pgerr.New(pgerr.FeatureNotSupported, "COPY %s only available using COPY TO", displayName)
	}
	return nil
}

func (o *Options) setHeader(specified optionSet, direction Direction) (err error) {
	if strings.EqualFold(specified.getText("header", ""), "match") {
		if direction == Out {
			return pgerr.New(pgerr.FeatureNotSupported, `cannot use "match" with HEADER in COPY TO`)
		}
		o.header, o.matchHeader = true, true
	} else if o.header, err = specified.getBoolean("header"); err != nil {
		return err
	}
	if o.header && !o.Format.IsTextual() {
		return pgerr.New(pgerr.FeatureNotSupported, "cannot specify HEADER in %s mode",
			strings.ToUpper(string(o.Format)))
	}
	return nil
}

func (o *Options) setDelimiterAndQuoting(specified optionSet) error {
	// In the text format, o.quote is the backslash, which starts an escape sequence.
	delimiter, null, quote := "\t", `\N`, `\`
	if o.Format == CSV {
		delimiter, null, quote = ",", "", specified.getText("quote", `"`)
	}
	delimiter = specified.getText("delimiter", delimiter)
	o.null = specified.getText("null", null)
	escape := specified.getText("escape", quote)
	for _, c := range [][2]string{{"delimiter", delimiter}, {"quote", quote}, {"escape", escape}} {
		if len(c[1]) != 1 {
			return pgerr.New(pgerr.FeatureNotSupported, "COPY %s must be a single one-byte character", c[0])
		}
	}
	o.delimiter, o.quote, o.escape = delimiter[0], quote[0], escape[0]
	switch {
	case isLineBreak(o.delimiter) || isLineBreak(o.quote):
		return pgerr.New(pgerr.InvalidParameterValue, "COPY delimiter and quote cannot be newline or carriage return")
	case o.Format == Text && strings.ContainsAny(delimiter, `\.abcdefghijklmnopqrstuvwxyz0123456789`):
		return pgerr.New(pgerr.InvalidParameterValue, `COPY delimiter cannot be "%s"`, delimiter)
	case o.delimiter == o.quote:
		return pgerr.New(pgerr.InvalidParameterValue, "COPY delimiter and quote must be different")
	}
	return nil
}

func (o *Options) checkMarkers() error {
	if err := o.checkMarker("NULL", o.null); err != nil || o.defaultMarker == nil {
		return err
	}
	if *o.defaultMarker == o.null {
		return pgerr.New(pgerr.FeatureNotSupported, "NULL specification and DEFAULT specification cannot be the same")
	}
	return o.checkMarker("DEFAULT", *o.defaultMarker)
}

func (o *Options) checkMarker(name, marker string) error {
	switch {
	case strings.ContainsAny(marker, "\r\n"):
		return pgerr.New(pgerr.InvalidParameterValue, "COPY %s representation cannot use newline or carriage return",
			name)
	case strings.IndexByte(marker, o.delimiter) >= 0:
		return pgerr.New(pgerr.FeatureNotSupported, "COPY delimiter must not appear in the %s specification", name)
	case o.Format == CSV && strings.IndexByte(marker, o.quote) >= 0:
		return pgerr.New(pgerr.FeatureNotSupported, "CSV quote character must not appear in the %s specification", name)
	}
	return nil
}

// ListForceOptions returns the FORCE_* options. The caller checks that their columns are among the copied columns.
func (o *Options) ListForceOptions() []Option {
	return []Option{o.forceQuote, o.forceNotNull, o.forceNull}
}

func (o Option) includesColumn(column string) bool {
	return o.All || slices.Contains(o.Columns, column)
}

func isLineBreak(c byte) bool { return c == '\n' || c == '\r' }

// HasDefaultMarker reports whether the DEFAULT option is set.
func (o *Options) HasDefaultMarker() bool { return o.defaultMarker != nil }

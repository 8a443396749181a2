package importexport

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/coppicedb/coppice/engine/format"
	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/types"
)

const copyNull = `\N`

// columnWriter converts the fields of one column to COPY text format, according to the target column's type. It records
// the first field that each conversion changed.
type columnWriter struct {
	*csvSource
	column    *column
	inference *columnTypeInference
	// isTextual is set if the type accepts any text verbatim. acceptsNullMarkers is set if markers such as NA are read
	// as NULL.
	isTextual, acceptsNullMarkers bool
	// appendValue appends a converted field. A field that it cannot parse is passed unchanged for the server to
	// validate.
	appendValue func(dst []byte, field string) []byte
	isLossy     format.LossCheck
	line        int
	// partition is the partition directory with the same column name. It is valid if contradictsPartition is not nil.
	partition            partitionColumn
	contradictsPartition func(text types.Value) bool

	firstTrimmed, firstNullMarker, firstQuotedNull, firstLoss, firstMismatch fieldLocation
}

// isTextual reports whether spaces, the empty string or markers such as NA can be values of t. Unknown includes enums.
func isTextual(t types.T) bool {
	return isStringType(t) || t == types.Unknown || t.Category == types.CategoryInternal || t.IsObjectName() ||
		t.Is(types.Int2Vector) || t.Is(types.OidVector)
}

func isNumericType(t types.T) bool { return t.Category == types.CategoryNumeric && !t.IsObjectName() }

func isDateType(t types.T) bool {
	return t.Is(types.Date) || t.Is(types.Timestamp) || t.Is(types.TimestampTZ)
}

func (l *csvSource) newColumnWriter(c *column, s *columnTypeInference) (w *columnWriter, err error) {
	w = &columnWriter{
		csvSource: l, column: c, inference: s, isTextual: isTextual(c.Type), isLossy: format.NewLossCheck(c.Type),
	}
	w.acceptsNullMarkers = s.hasNullMarker && !w.isTextual
	w.appendValue = w.appendVerbatim
	switch t := c.Type; {
	case isStringType(t) && l.table.isNew && s.firstUntyped.line != 0 && 2*s.typedCount >= s.valueCount &&
		!s.hasIdentifier:
		l.printNote("column %q is text, because line %d has %q among its numbers or dates; --null sets the NULL marker",
			c.Name, s.firstUntyped.line, s.firstUntyped.field)
	case isNumericType(t):
		err = w.prepareNumbers()
	case isDateType(t):
		err = w.prepareDates()
	case t.Is(types.Bool):
		w.appendValue = func(dst []byte, field string) []byte {
			return appendEscaped(dst, cmp.Or(parseBoolean(field), field))
		}
	}
	return w, err
}

// appendCell appends the COPY text of field, which is the text of c without surrounding white space.
func (w *columnWriter) appendCell(dst []byte, field string, c cell, line int) []byte {
	w.line = line
	start := len(dst)
	dst = w.appendField(dst, field, c)
	if w.contradictsPartition != nil && w.firstMismatch.line == 0 {
		text := types.Null
		if written := string(dst[start:]); written != copyNull {
			text = types.NewStringValue(unescaper.Replace(written))
		}
		if w.contradictsPartition(text) {
			w.firstMismatch.recordFirst(field, line)
		}
	}
	return dst
}

func (w *columnWriter) appendField(dst []byte, field string, c cell) []byte {
	switch {
	case field == w.Null && field != "":
		return append(dst, copyNull...)
	case w.isTextual:
		return w.appendText(dst, field, c)
	case c.isQuoted && w.column.Type.Is(types.Bytea) && (c.text != "" || !w.dialect.quotesEmptyFields): // bytea keeps its white space
		return appendEscaped(dst, c.text)
	case field == "":
		if c.isQuoted && w.dialect.hasRedundantQuotes && !w.dialect.quotesEmptyFields {
			w.firstNullMarker.recordFirst(c.text, w.line)
		}
		return append(dst, copyNull...)
	case w.acceptsNullMarkers && isNullMarker(field) && !isValueOfType(w.column.Type, field):
		w.firstNullMarker.recordFirst(field, w.line)
		return append(dst, copyNull...)
	case c.isQuoted && w.column.Type.Is(types.JSON): // json keeps its white space
		return appendEscaped(dst, c.text)
	}
	return w.appendValue(dst, field)
}

// isValueOfType reports whether a NULL marker is valid input for t, as null is for json and jsonpath, and NA for bytea.
// No number, date, boolean or array is spelled like a marker.
func isValueOfType(t types.T, marker string) bool {
	return t.Category == types.CategoryUser && canParse(t, marker)
}

func (w *columnWriter) appendText(dst []byte, field string, c cell) []byte {
	if c.isQuoted || w.KeepSpaces {
		field = c.text
	} else if len(field) != len(c.text) {
		w.firstTrimmed.recordFirst(c.text, w.line)
	}
	switch {
	case field != "" || w.column.notNull && isStringType(w.column.Type):
	case !c.isQuoted:
		return append(dst, copyNull...)
	case w.dialect.quotesEmptyFields:
		if w.QuotedEmpty == "" {
			w.firstQuotedNull.recordFirst(field, w.line)
		}
		return append(dst, copyNull...)
	}
	return w.appendVerbatim(dst, field)
}

func (w *columnWriter) appendVerbatim(dst []byte, field string) []byte {
	w.checkLoss(field)
	return appendEscaped(dst, field)
}

func (w *columnWriter) checkLoss(text string) {
	if w.isLossy != nil && w.firstLoss.line == 0 && w.isLossy(text) {
		w.firstLoss.recordFirst(text, w.line)
	}
}

func (w *columnWriter) prepareNumbers() error {
	s, name := w.inference, w.column.Name
	mark, err := w.chooseDecimalMark(w.column, s)
	switch {
	case err != nil:
		return err
	case s.firstInconsistentNumber.line != 0:
		return fmt.Errorf("line %d, column %q: %s has another decimal mark or currency than the other numbers, or than --decimal specifies",
			s.firstInconsistentNumber.line, name, s.firstInconsistentNumber.field)
	case s.currency != "" && !w.DropCurrency:
		return fmt.Errorf("line %d, column %q: %s has a currency: pass --drop-currency to load the amounts without %s, or load them into a text column",
			s.firstAmount.line, name, s.firstAmount.field, s.currency)
	}
	if first := s.firstPointGrouping; s.hasUnconfirmedGrouping() {
		w.printNote("line %d, column %q: read %s as %s; if it is an identifier, load it into a text column",
			first.line, name, first.field, parseNumber(first.field, commaMark).text)
	}
	isIntegral := isIntegerType(w.column.Type)
	w.appendValue = func(dst []byte, field string) []byte {
		if n := parseNumber(field, mark); n.ok {
			field = n.text
			if n.hasFraction && isIntegral {
				field = trimZeroFraction(field)
			}
		}
		return w.appendVerbatim(dst, field)
	}
	return nil
}

func (w *columnWriter) prepareDates() error {
	s, name := w.inference, w.column.Name
	order, err := w.chooseDateOrder(name, s)
	switch other := s.firstInconsistentDate; {
	case err != nil:
		return err
	case other.line != 0 && parseTimestamp(other.field).orders != 0:
		return fmt.Errorf("line %d, column %q: %s is not in the order of the other dates, or of --dates", other.line,
			name, other.field)
	case other.line != 0:
		return fmt.Errorf("line %d, column %q: %q is not a date in a recognized format such as 2026-03-04", other.line,
			name, other.field)
	}
	w.appendValue = func(dst []byte, field string) []byte {
		m := parseTimestamp(field)
		if m.orders&order == 0 {
			return w.appendVerbatim(dst, field)
		}
		if m.timeOfDay != "" && w.firstLoss.line == 0 && w.isLossy(m.timeOfDay) {
			w.firstLoss.recordFirst(field, w.line)
		}
		return m.appendISO(dst, order)
	}
	return nil
}

// reportChanges writes a note for each conversion that changed a field.
func (w *columnWriter) reportChanges() {
	report := func(first fieldLocation, change string) {
		if first.line != 0 {
			w.printNote("line %d, column %q: %q, and any like it, %s", first.line, w.column.Name, first.field, change)
		}
	}
	report(w.firstTrimmed, "lost the spaces around it; --keep-spaces keeps them")
	report(w.firstNullMarker, "was read as NULL")
	report(w.firstQuotedNull,
		"was read as NULL, because the file quotes fields that need no quotes; --quoted-empty string keeps the empty string")
	if format.IsJSONBOrArray(w.column.Type) {
		report(w.firstLoss, "has duplicate keys, of which jsonb keeps only the last")
	} else {
		report(w.firstLoss, "was rounded or truncated to type "+w.column.Type.String())
	}
	report(w.firstMismatch, w.partition.describeMismatch())
}

// trimZeroFraction converts 12.0 and 1.2e1 to 12. A non-integral text such as 12.5 is returned unchanged, and the
// server rejects it.
func trimZeroFraction(text string) string {
	if d, err := decimal.Parse(text); err == nil && d.IsInteger() {
		return d.Round(0).String()
	}
	return text
}

var escaper = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`)

var unescaper = strings.NewReplacer(`\\`, `\`, `\t`, "\t", `\n`, "\n", `\r`, "\r")

func appendEscaped(dst []byte, field string) []byte { return append(dst, escaper.Replace(field)...) }

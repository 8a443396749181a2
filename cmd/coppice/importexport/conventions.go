package importexport

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
)

// decimalFlag is the value of --decimal.
type decimalFlag struct {
	// byColumn overrides defaultMarks for individual columns.
	defaultMarks decimalMarkSet
	byColumn     map[string]decimalMarkSet
}

// parseDecimalFlag parses a list such as "comma,latitude=point".
func parseDecimalFlag(text string) (decimalFlag, error) {
	if mark, ok := decimalMarks[text]; ok {
		return decimalFlag{defaultMarks: mark}, nil
	}
	flag := decimalFlag{defaultMarks: eitherMark, byColumn: map[string]decimalMarkSet{}}
	for item := range strings.SplitSeq(text, ",") {
		name, markName, isForColumn := strings.CutLast(item, "=")
		if !isForColumn {
			markName = item
		}
		switch mark := decimalMarks[markName]; {
		case mark != pointMark && mark != commaMark:
			return flag, fmt.Errorf("--decimal must be point or comma, or a list such as comma,latitude=point, not %q",
				text)
		case isForColumn:
			flag.byColumn[name] = mark
		default:
			flag.defaultMarks = mark
		}
	}
	return flag, nil
}

// resolveMarks returns the decimal marks that the flag allows for each column in names.
func (f decimalFlag) resolveMarks(names []string) ([]decimalMarkSet, error) {
	allowed := make([]decimalMarkSet, len(names))
	for i := range allowed {
		allowed[i] = f.defaultMarks
	}
	normalizedNames := makeUniqueSQLNames(names)
	for flagColumn, mark := range f.byColumn {
		found := false
		for i, name := range normalizedNames {
			if normalizeName(name) == normalizeName(flagColumn) {
				allowed[i], found = mark, true
			}
		}
		if !found {
			return nil, fmt.Errorf("--decimal names the column %q, which the file does not have", flagColumn)
		}
	}
	return allowed, nil
}

// inferConventions infers the decimal mark and the date order that are consistent with all columns of the file. Columns
// that are loaded as text, or not loaded, are ignored.
func (l *csvSource) inferConventions() {
	var evidence []*columnTypeInference
	for i, s := range l.inferences {
		if c := l.targets[i]; l.table.isNew || c != nil && (isNumericType(c.Type) || isDateType(c.Type)) {
			evidence = append(evidence, s)
		}
	}
	hasDecimalPoint := false
	for _, s := range evidence {
		hasDecimalPoint = hasDecimalPoint || s.hasMarkEvidence() && s.marks == pointMark
	}
	if l.table.isNew && l.decimal.defaultMarks == eitherMark && l.dialect.delimiter != ';' {
		l.checkDecimalCommas(hasDecimalPoint)
	}
	if l.table.isNew {
		l.checkPointGrouping()
	}
	// For a new table, a column whose values may be identifiers does not affect the inference for other columns.
	l.hasPointGrouping = slices.ContainsFunc(evidence, func(s *columnTypeInference) bool {
		return s.hasMarkEvidence() && s.hasPointGrouping() && (!l.table.isNew || !s.hasUnconfirmedGrouping())
	})
	l.fileConventions = intersectConventions(conventions{l.decimal.defaultMarks, dateOrders[l.Dates]}, evidence)
	for _, s := range l.inferences {
		// In a comma- or tab-delimited file, 1.234 has a decimal point unless the file has decimal commas.
		if l.dialect.hasStandardDelimiter() && l.fileConventions.marks != commaMark &&
			s.ambiguousSeparators == pointMark && s.currency == "" {
			s.marks = intersectIfNonEmpty(s.marks, pointMark)
		}
	}
}

// checkDecimalCommas handles the columns of a new table with values such as 38,40, which may be lists. They stay text
// if hasDecimalPoint is set.
func (l *csvSource) checkDecimalCommas(hasDecimalPoint bool) {
	for i, s := range l.inferences {
		first := s.firstDecimalComma
		if first.line == 0 || !s.hasMarkEvidence() || s.hasPointGrouping() || s.currency != "" {
			continue
		}
		if hasDecimalPoint {
			s.kinds = 0
			l.dialect.addNote("line %d, column %q: %s stays text, because other columns have a decimal point; --decimal %s=comma reads it as a number",
				first.line, l.dialect.names[i], first.field, makeUniqueSQLNames(l.dialect.names)[i])
		} else {
			l.dialect.addNote("line %d, column %q: read %s as the number %s; --decimal point keeps the column as text",
				first.line, l.dialect.names[i], first.field, parseNumber(first.field, commaMark).text)
		}
	}
}

// checkPointGrouping keeps the columns of a new table with values such as 10.100.200.250 as text, unless another column
// has a decimal comma.
func (l *csvSource) checkPointGrouping() {
	others := slices.DeleteFunc(slices.Clone(l.inferences), (*columnTypeInference).hasUnconfirmedGrouping)
	if intersectConventions(conventions{marks: l.decimal.defaultMarks}, others).marks == commaMark {
		return
	}
	for i, s := range l.inferences {
		if first := s.firstPointGrouping; s.kinds == numberKind && !s.hasIdentifier && s.hasUnconfirmedGrouping() {
			s.kinds = 0
			l.dialect.addNote("line %d, column %q: %s stays text, because the file does not show a decimal comma; --decimal %s=comma reads it as %s",
				first.line, l.dialect.names[i], first.field, makeUniqueSQLNames(l.dialect.names)[i],
				parseNumber(first.field, commaMark).text)
		}
	}
}

// chooseDecimalMark returns the decimal mark of c. A decimal comma in another column is not sufficient to parse 1.234
// as 1234, because coordinates and weights often have three decimals.
func (l *csvSource) chooseDecimalMark(c *column, s *columnTypeInference) (decimalMarkSet, error) {
	first, mark := s.firstAmbiguousNumber, intersectIfNonEmpty(s.marks, l.fileConventions.marks)
	if s.marks != eitherMark || first.line == 0 || mark != eitherMark && mark == s.ambiguousSeparators {
		return mark & -mark, nil
	}
	expectsGrouping := l.hasPointGrouping || s.hasPlainInteger || s.currency != "" ||
		!l.table.isNew && isIntegerType(c.Type)
	if mark == pointMark || mark == commaMark && expectsGrouping {
		l.printNote("line %d, column %q: read %s as %s, by the decimal mark of other columns; --decimal overrides that",
			first.line, c.Name, first.field, parseNumber(first.field, mark).text)
		return mark, nil
	}
	hint := "pass --decimal point or --decimal comma"
	if mark == commaMark {
		hint += fmt.Sprintf(", or --decimal %s=point if only this column has a decimal point",
			makeSQLName(c.Name, c.Name))
	}
	return 0, fmt.Errorf("line %d, column %q: %s is %s with a decimal point, and %s with a decimal comma: %s",
		first.line, c.Name, first.field, parseNumber(first.field, pointMark).text,
		parseNumber(first.field, commaMark).text, hint)
}

// chooseDateOrder returns the date field order of the column name, or an error if it is ambiguous.
func (l *csvSource) chooseDateOrder(name string, s *columnTypeInference) (dateOrderSet, error) {
	order, first := intersectIfNonEmpty(s.orders, l.fileConventions.orders), s.firstAmbiguousDate
	if first.line != 0 && bits.OnesCount8(uint8(order)) > 1 {
		var choices []string
		for _, flag := range []string{"dmy", "mdy", "ymd"} {
			if dateOrders[flag]&order != 0 {
				choices = append(choices,
					fmt.Sprintf("--dates %s for %s", flag,
						parseTimestamp(first.field).appendISO(nil, dateOrders[flag])))
			}
		}
		return 0, fmt.Errorf("line %d, column %q: the date %s is ambiguous: pass %s", first.line, name, first.field,
			strings.Join(choices, ", or "))
	}
	order &= -order
	report := func(date fieldLocation, reason string) {
		l.printNote("line %d, column %q: read %s as %s, %s", date.line, name, date.field,
			parseTimestamp(date.field).appendISO(nil, order), reason)
	}
	if first.line != 0 && s.orders != order {
		report(first, "by the order of the dates in other columns; --dates overrides that")
	} else if s.firstDottedDate.line != 0 && order == monthFirst && l.Dates == "" {
		report(s.firstDottedDate, "month first, by the order of other dates in the file; --dates overrides that")
	}
	if s.firstShortYear.line != 0 {
		report(s.firstShortYear, "since two-digit years are taken to be from 1970 to 2069")
	}
	return order, nil
}

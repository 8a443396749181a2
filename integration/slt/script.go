// Package slt parses SQL logic test scripts and checks a server's results against them.
//
// A script is a list of records with blank lines between them. A line that starts with # is a comment.
//
//	statement ok
//	CREATE TABLE t (a int, b text)
//
//	statement error 22012
//	SELECT 1 / 0
//
//	query (int4,text) nosort
//	SELECT a, b FROM t ORDER BY a
//	----
//	1	one
//	2	\N
//	\=2	two
//
// A query lists its column types by their pg_type names, with "user" for any that is not built in. Rows are in
// PostgreSQL's text format, with tabs between columns: \N is NULL, \e the empty string, \s a trailing space and \# a
// leading #. With rowsort, row order is ignored. With nosort, only a row prefixed with \= may swap with the preceding
// row. Floats have a relative tolerance of 1e-9. One leading backslash is removed from each line of SQL, so that SQL
// can contain blank lines.
package slt

import (
	"fmt"
	"strings"
)

// Record is one statement with its expected outcome.
type Record struct {
	Line int
	SQL  string
	// ExpectsError is true if the statement must fail, with SQLState if that is not empty.
	ExpectsError bool
	SQLState     string
	// Types is nil unless the record is a query.
	Types   []string
	Ordered bool
	Rows    []string
}

// Parse parses the text of a script into records.
func Parse(text string) ([]Record, error) {
	var records []Record
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		header, _, _ := strings.Cut(lines[i], "#")
		if isBlank(header) {
			continue
		}
		record, ok := parseHeader(strings.Fields(header))
		if !ok {
			return nil, fmt.Errorf("line %d: not a record header: %q", i+1, lines[i])
		}
		record.Line = i + 1
		for i+1 < len(lines) && !isBlank(lines[i+1]) {
			i++
		}
		record.parseBody(lines[record.Line : i+1])
		records = append(records, record)
	}
	return records, nil
}

func isBlank(line string) bool { return strings.Trim(line, " \t") == "" }

func parseHeader(fields []string) (Record, bool) {
	fields = append(fields, "", "")
	switch kind, subtype, detail := fields[0], fields[1], fields[2]; {
	case kind == "statement" && subtype == "ok":
		return Record{}, true
	case kind == "statement" && subtype == "error":
		return Record{ExpectsError: true, SQLState: detail}, true
	case kind == "query" && strings.HasPrefix(subtype, "("):
		record := Record{Types: strings.Split(strings.Trim(subtype, "()"), ","), Ordered: detail != "rowsort"}
		return record, detail == "" || detail == "nosort" || detail == "rowsort"
	}
	return Record{}, false
}

func (r *Record) parseBody(lines []string) {
	var sql []string
	inRows := false
	for _, line := range lines {
		switch {
		case strings.HasPrefix(line, "#"):
		case inRows:
			r.Rows = append(r.Rows, line)
		case line == "----":
			inRows = true
		default:
			sql = append(sql, strings.TrimPrefix(line, `\`))
		}
	}
	r.SQL = strings.Join(sql, "\n")
}

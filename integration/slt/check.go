package slt

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/coppicedb/coppice/sql/types"
)

const (
	floatTolerance = 1e-9
	tiePrefix      = `\=`
	firstUserOID   = 16384
)

// Check executes r.SQL with the simple query protocol. It returns an error that describes any mismatch with the
// expected result.
func (r *Record) Check(ctx context.Context, conn *pgconn.PgConn) error {
	columns, rows, err := executeQuery(ctx, conn, r.SQL)
	if r.ExpectsError {
		if e, ok := errors.AsType[*pgconn.PgError](err); ok && e.Severity == "ERROR" &&
			(r.SQLState == "" || e.Code == r.SQLState) {
			return nil
		} else if err == nil {
			return fmt.Errorf("expected error %s, got success", r.SQLState)
		}
		return fmt.Errorf("expected error %s, got %w", r.SQLState, err)
	}
	switch {
	case err != nil || r.Types == nil:
		return err
	case !slices.EqualFunc(columns, r.Types, hasType):
		return fmt.Errorf("expected column types %v, got OIDs %v", r.Types, columns)
	case !r.matchesRows(rows):
		return fmt.Errorf("expected rows\n%s\ngot\n%s", strings.Join(r.Rows, "\n"), strings.Join(rows, "\n"))
	}
	return nil
}

// executeQuery returns the column types and the encoded rows of the last result of sql.
func executeQuery(
	ctx context.Context, conn *pgconn.PgConn, sql string,
) (columns []types.OID, rows []string, err error) {
	results := conn.Exec(ctx, sql)
	for results.NextResult() {
		result := results.ResultReader()
		columns, rows = nil, nil
		for _, field := range result.FieldDescriptions() {
			columns = append(columns, types.OID(field.DataTypeOID))
		}
		for result.NextRow() {
			rows = append(rows, encodeRow(result.Values()))
		}
	}
	return columns, rows, results.Close()
}

func hasType(oid types.OID, name string) bool {
	if oid >= firstUserOID {
		return name == "user"
	}
	t, isKnown := types.LookupByOID(oid)
	return isKnown && t.Name == name || name == fmt.Sprint("oid", oid)
}

var escaper = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`)

func encodeRow(values [][]byte) string {
	cells := make([]string, len(values))
	for i, value := range values {
		cell := escaper.Replace(string(value))
		switch {
		case value == nil:
			cell = `\N`
		case cell == "":
			cell = `\e`
		case i == 0 && cell[0] == '#':
			cell = `\` + cell
		}
		if body, ok := strings.CutSuffix(cell, " "); ok {
			cell = body + `\s`
		}
		cells[i] = cell
	}
	return strings.Join(cells, "\t")
}

// matchesRows compares actual with r.Rows one tie group at a time. Row order within a tie group is ignored.
func (r *Record) matchesRows(actual []string) bool {
	if len(actual) != len(r.Rows) {
		return false
	}
	for start := 0; start < len(actual); {
		expected := []string{r.Rows[start]}
		for _, line := range r.Rows[start+1:] {
			row, isTied := strings.CutPrefix(line, tiePrefix)
			if r.Ordered && !isTied {
				break
			}
			expected = append(expected, row)
		}
		if !r.matchesUnordered(expected, actual[start:start+len(expected)]) {
			return false
		}
		start += len(expected)
	}
	return true
}

// matchesUnordered reports whether each row of actual matches a distinct row of expected. It modifies expected.
func (r *Record) matchesUnordered(expected, actual []string) bool {
	for _, row := range actual {
		i := slices.Index(expected, row)
		if i < 0 {
			i = slices.IndexFunc(expected, func(other string) bool { return r.areRowsApproxEqual(row, other) })
		}
		if i < 0 {
			return false
		}
		expected = slices.Delete(expected, i, i+1)
	}
	return true
}

func (r *Record) areRowsApproxEqual(a, b string) bool {
	cellsA, cellsB := strings.Split(a, "\t"), strings.Split(b, "\t")
	if len(cellsA) != len(r.Types) || len(cellsB) != len(r.Types) {
		return false
	}
	for i, name := range r.Types {
		if cellsA[i] != cellsB[i] && (!strings.Contains(name, "float") || !areFloatsApproxEqual(cellsA[i], cellsB[i])) {
			return false
		}
	}
	return true
}

var numberPattern = regexp.MustCompile(`-?\d+(\.\d+)?(e[-+]\d+)?`)

// areFloatsApproxEqual compares two floats, or two float arrays, in text format with relative tolerance floatTolerance.
func areFloatsApproxEqual(a, b string) bool {
	return numberPattern.ReplaceAllString(a, "0") == numberPattern.ReplaceAllString(b, "0") &&
		slices.EqualFunc(numberPattern.FindAllString(a, -1), numberPattern.FindAllString(b, -1),
			func(a, b string) bool {
				x, errX := strconv.ParseFloat(a, 64)
				y, errY := strconv.ParseFloat(b, 64)
				return errX == nil && errY == nil && math.Abs(x-y) <= floatTolerance*max(math.Abs(x), math.Abs(y))
			})
}

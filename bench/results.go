package main

import (
	"cmp"
	"database/sql"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// cell is a result value in a representation common to both engines.
type cell struct {
	isNull bool
	text   string
	// Numbers are compared exactly, unless isFloat is set for either value.
	isNumber, isFloat bool
}

type row []cell

func decodeWireRow(values [][]byte, fields []pgconn.FieldDescription) row {
	r := make(row, len(values))
	for i, value := range values {
		oid := fields[i].DataTypeOID
		isFloat := oid == pgtype.Float4OID || oid == pgtype.Float8OID
		isExact := slices.Contains([]uint32{pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.NumericOID}, oid)
		r[i] = cell{isNull: value == nil, text: string(value), isNumber: isFloat || isExact, isFloat: isFloat}
	}
	return r
}

func convertDuckDBRow(values []any, columns []*sql.ColumnType) row {
	r := make(row, len(values))
	for i, value := range values {
		switch v := value.(type) {
		case nil:
			r[i].isNull = true
		case string:
			r[i].text = v
		case bool:
			r[i].text = strconv.FormatBool(v)[:1]
		case []byte:
			r[i].text = fmt.Sprintf(`\x%x`, v)
			if columns[i].DatabaseTypeName() == "UUID" {
				r[i].text = fmt.Sprintf("%x-%x-%x-%x-%x", v[:4], v[4:6], v[6:8], v[8:10], v[10:])
			}
		case time.Time:
			r[i].text = v.Format("2006-01-02 15:04:05.999999")
			if columns[i].DatabaseTypeName() == "DATE" {
				r[i].text = v.Format(time.DateOnly)
			}
		case float32, float64:
			r[i] = cell{text: fmt.Sprint(v), isNumber: true, isFloat: true}
		case duckdb.Decimal:
			r[i] = cell{text: v.String(), isNumber: true}
		default:
			r[i] = cell{text: fmt.Sprint(v), isNumber: true}
		}
	}
	return r
}

// relativeTolerance is the maximum relative difference between two floats that compare as equal.
const relativeTolerance = 1e-9

func (c cell) compare(other cell) int {
	if c.isNull || other.isNull {
		return cmp.Compare(strconv.FormatBool(c.isNull), strconv.FormatBool(other.isNull))
	}
	if !c.isNumber || !other.isNumber || c.text == other.text {
		return strings.Compare(c.text, other.text)
	}
	a, _ := strconv.ParseFloat(c.text, 64)
	b, _ := strconv.ParseFloat(other.text, 64)
	if math.Abs(a-b) > relativeTolerance*max(math.Abs(a), math.Abs(b)) {
		return cmp.Compare(a, b)
	}
	x, exactA := new(big.Rat).SetString(c.text)
	y, exactB := new(big.Rat).SetString(other.text)
	if c.isFloat || other.isFloat || !exactA || !exactB {
		return 0
	}
	return x.Cmp(y)
}

func (r row) compare(other row) int { return slices.CompareFunc(r, other, cell.compare) }

func (r row) String() string {
	texts := make([]string, len(r))
	for i, c := range r {
		texts[i] = c.text
		if c.isNull {
			texts[i] = "NULL"
		}
	}
	return "(" + strings.Join(texts, ", ") + ")"
}

// compareResults returns an error unless got and expected are equal as multisets, and reports whether their row order
// is also equal. It may sort both.
func compareResults(got, expected []row) (sameOrder bool, err error) {
	if len(got) != len(expected) {
		return false, fmt.Errorf("got %d rows, expected %d", len(got), len(expected))
	}
	if slices.CompareFunc(got, expected, row.compare) == 0 {
		return true, nil
	}
	slices.SortFunc(got, row.compare)
	slices.SortFunc(expected, row.compare)
	for i := range got {
		if got[i].compare(expected[i]) != 0 {
			return false, fmt.Errorf("got row %v, expected %v", got[i], expected[i])
		}
	}
	return false, nil
}

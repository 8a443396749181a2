package format

import (
	"strings"
	"unicode/utf8"

	"github.com/coppicedb/coppice/sql/datetime"
	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// maxInt64Digits is the number of decimal digits that always fit an int64.
const maxInt64Digits = 18

// fieldMatrix holds the field texts of one batch in column-major order. The entries for NULLs are unspecified.
type fieldMatrix struct {
	texts  []string
	stride int
}

func (c *fieldMatrix) resetFields(columns, capacity int) {
	// One cache line of padding per column prevents the fields of a row from mapping to the same cache set.
	c.stride = capacity + 4
	c.texts = vector.ResizeSlice(c.texts, (columns+1)*c.stride)
}

func (c *fieldMatrix) setField(column, row int, text string) { c.texts[column*c.stride+row] = text }

func (c *fieldMatrix) getColumn(column, rows int) []string { return c.texts[column*c.stride:][:rows] }

// convertFields converts b.cells to the vectors of rows. It truncates the batch before the first invalid value.
func (b *block) convertFields(rows *Rows) (failure *inputError) {
	for i := range rows.vectors {
		c := b.newConverter(i, &rows.vectors[i], rows.Rows)
		if row, err := c.convertColumn(); err != nil {
			rows.Rows = row
			failure = c.newInputError(row, int(rows.positions[row].line), err)
		}
	}
	for i := range rows.vectors {
		rows.views[i] = rows.vectors[i].Slice(0, rows.Rows)
		for defaultRows := &rows.Defaulted[i]; len(*defaultRows) > 0 &&
			int((*defaultRows)[len(*defaultRows)-1]) >= rows.Rows; {
			*defaultRows = (*defaultRows)[:len(*defaultRows)-1]
		}
	}
	return failure
}

// checkFields validates the first fields values of the incomplete row at index rows.Rows.
func (b *block) checkFields(rows *Rows, fields int) *inputError {
	for i := range fields {
		c := b.newConverter(i, &rows.vectors[i], rows.Rows+1)
		if c.out.IsNull(rows.Rows) {
			continue
		}
		if _, err := c.parseValue(c.texts[rows.Rows]); err != nil {
			return c.newInputError(rows.Rows, b.lineCount, err)
		}
	}
	return nil
}

// converter parses the fields of one column into a vector whose NULLs are already set. Its fast paths handle only
// canonical input; all other input and all errors go through the type's codec.
type converter struct {
	types.Field
	env      *types.Env
	isBinary bool
	texts    []string
	out      *vector.Vector
	// checksDateOrder is true if UNAMBIGUOUS_DATES is set and the type contains dates.
	checksDateOrder bool
}

func (b *block) newConverter(column int, out *vector.Vector, rows int) converter {
	r := b.reader
	field := r.Columns[column].Field
	return converter{
		Field: field, env: r.Env, isBinary: r.Options.Format == Binary,
		texts: b.cells.getColumn(column, rows), out: out,
		checksDateOrder: r.Options.unambiguousDates && containsDate(field.Type),
	}
}

func (c *converter) newInputError(row, line int, err error) *inputError {
	failure := &inputError{err: err, line: line, column: c.Name}
	if !c.isBinary {
		failure.text = new(c.texts[row])
	}
	return failure
}

func (c *converter) parseValue(text string) (types.Value, error) {
	if c.isBinary {
		return c.Type.Decode(viewAsBytes(text), c.env)
	}
	if c.checksDateOrder && !startsWithYear(text) {
		return parseUnambiguous(c.Type, text, c.env)
	}
	return c.Type.Parse(text, c.env)
}

// convertColumn converts c.texts. It stops at the first invalid field and returns its row and error.
func (c *converter) convertColumn() (int, error) {
	switch t := c.Type; {
	case t.Is(types.Text) || t.Is(types.Varchar) || t.Is(types.Bpchar):
		return c.convertStrings()
	case c.isBinary:
	case isInteger(t):
		return c.convertIntegers()
	case t.Is(types.Date):
		return c.convertDates()
	case t.Is(types.Numeric) && c.convertFixedPoint():
		return 0, nil
	}
	for row := range c.texts {
		if err := c.convertWithCodec(row); err != nil {
			return row, err
		}
	}
	return 0, nil
}

func (c *converter) convertWithCodec(row int) error {
	value, err := types.Null, error(nil)
	if !c.out.IsNull(row) {
		value, err = c.parseValue(c.texts[row])
	}
	c.out.SetValue(row, value)
	return err
}

func (c *converter) convertStrings() (int, error) {
	length, padded := maxRowSize, false
	if c.Type.Mod != types.NoMod {
		length, padded = c.Type.MaxLength(), c.Type.Is(types.Bpchar)
	}
	for row, text := range c.texts {
		switch {
		case c.out.IsNull(row) || len(text) > length || c.isBinary && types.CheckEncoding(text) != nil:
			if err := c.convertWithCodec(row); err != nil {
				return row, err
			}
		case padded:
			c.out.Strs[row] = padWithSpaces(c.out.Arena(), text, length)
		default:
			c.out.Strs[row] = text
		}
	}
	return 0, nil
}

var spaces = strings.Repeat(" ", 64)

func padWithSpaces(arena *vector.Arena, text string, length int) string {
	padLength := length - utf8.RuneCountInString(text)
	if padLength == 0 {
		return text
	}
	buffer := append(arena.GetBuffer(len(text)+padLength), text...)
	for ; padLength > 0; padLength -= len(spaces) {
		buffer = append(buffer, spaces[:min(padLength, len(spaces))]...)
	}
	return arena.CommitString(buffer)
}

func (c *converter) convertIntegers() (int, error) {
	unusedBits := 64 - 8*uint(c.Type.Size)
	for row, text := range c.texts {
		if i, scale, ok := parseSimpleNumber(text); ok && scale == 0 && i<<unusedBits>>unusedBits == i {
			c.out.Ints[row] = i
		} else if err := c.convertWithCodec(row); err != nil {
			return row, err
		}
	}
	return 0, nil
}

func (c *converter) convertDates() (int, error) {
	for row, text := range c.texts {
		if date, ok := datetime.ParseISODate(text); ok && len(text) == len("2000-01-01") {
			c.out.Ints[row] = date
		} else if err := c.convertWithCodec(row); err != nil {
			return row, err
		}
	}
	return 0, nil
}

// convertFixedPoint parses numerics into the FixedPoint encoding. It returns false unless all are valid and have the
// same scale.
func (c *converter) convertFixedPoint() bool {
	out, hasModifier := c.out, c.Type.Mod != types.NoMod
	out.Ints = vector.ResizeSlice(out.Ints, len(out.Strs))
	precision, scale := int32(maxInt64Digits), int32(-1)
	if hasModifier {
		precision, scale = types.DecodeNumericModifier(c.Type.Mod)
		if precision = min(precision, maxInt64Digits); scale < 0 || scale > precision {
			return false
		}
	}
	for row, text := range c.texts {
		if out.IsNull(row) {
			out.Ints[row] = 0
			continue
		}
		coefficient, parsedScale, ok := parseSimpleNumber(text)
		if scaleDelta := scale - parsedScale; ok && (scaleDelta == 0 || hasModifier && scaleDelta > 0) &&
			max(coefficient, -coefficient) < decimal.GetPowerOfTen(precision-scaleDelta) {
			out.Ints[row] = coefficient * decimal.GetPowerOfTen(scaleDelta)
			continue
		}
		value, err := c.parseValue(text)
		if coefficient, parsedScale, ok = decimal.DecodeFixedPoint(value.Str); err != nil || !ok ||
			scale >= 0 && parsedScale != scale {
			return false
		}
		out.Ints[row] = coefficient
		scale = parsedScale
	}
	out.Encoding, out.Scale = vector.FixedPoint, max(scale, 0)
	return true
}

// parseSimpleNumber parses an optional minus sign and at most maxInt64Digits characters: digits with an optional
// decimal point.
func parseSimpleNumber(text string) (coefficient int64, scale int32, ok bool) {
	digits, negative := strings.CutPrefix(text, "-")
	if len(digits) == 0 || len(digits) > maxInt64Digits {
		return 0, 0, false
	}
	for i := range len(digits) {
		if digit := digits[i] - '0'; digit <= 9 {
			coefficient = coefficient*10 + int64(digit)
		} else if digits[i] == '.' && scale == 0 && i+1 < len(digits) {
			scale = int32(len(digits) - i - 1)
		} else {
			return 0, 0, false
		}
	}
	if negative {
		coefficient = -coefficient
	}
	return coefficient, scale, true
}

package format

import (
	"encoding/binary"
	"math/bits"
	"strings"

	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// windowSize is the number of bytes covered by one bitmask.
const windowSize = 64

// fieldSplitter splits the lines of a block into fields.
type fieldSplitter struct {
	*lineParser
	block *block
	data  string
	// pos is the offset of the next field.
	pos int
	// mask has a bit for each special byte from pos on, within the window that starts at base.
	base  int
	mask  uint64
	arena vector.Arena
}

// field is one field of a line. Only an unquoted field can be the NULL or DEFAULT marker.
type field struct {
	value, raw string
	isUnquoted bool
	// end is the offset of the delimiter or line break after it, or the data's length.
	end int
}

// findSpecialBytes returns a bitmask of the delimiters, quotes or backslashes, and control characters in the window at
// base. Offsets past the end of the data are also set.
func (p *fieldSplitter) findSpecialBytes(base int) uint64 {
	const ones, low, high = 0x0101010101010101, 0x7F7F7F7F7F7F7F7F, 0x8080808080808080
	window := p.data[base:]
	if len(window) < windowSize {
		var padded [windowSize]byte
		copy(padded[:], window)
		window = string(padded[:])
	}
	delimiters, quotes := ones*uint64(p.delimiter), ones*uint64(p.quote)
	var mask uint64
	for offset := 0; offset < windowSize; offset += 8 {
		word := binary.LittleEndian.Uint64([]byte(window[offset : offset+8]))
		// Each sum sets the high bit of a byte unless the byte matches that class of special character.
		ascii := word & low
		nonSpecial := ((ascii^delimiters)+low)&((ascii^quotes)+low)&(ascii+ones*(0x7F-'\r')) | word
		mask |= (^nonSpecial & high) * 0x0002040810204081 >> 56 << offset
	}
	return mask
}

// seekField moves to the start of a field.
func (p *fieldSplitter) seekField(pos int) {
	p.pos = min(pos, len(p.data))
	if p.pos >= p.base+windowSize {
		p.base, p.mask = p.pos, p.findSpecialBytes(p.pos)
	} else {
		p.mask &= ^uint64(0) << (p.pos - p.base)
	}
}

// splitRows stores up to capacity rows in the block's cells. It stops before the first malformed row.
func (p *fieldSplitter) splitRows(rows *Rows, capacity int) *inputError {
	for rows.Rows < capacity && p.pos < len(p.data) {
		start := p.pos
		p.block.lineCount++
		fields, err := p.splitRow(rows)
		if err != nil || fields != len(p.columns) {
			return p.newRowError(rows, start, fields, err)
		}
		rows.Rows++
		rows.positions = append(rows.positions, rowPosition{int32(start), int32(p.block.lineCount)})
	}
	return nil
}

// splitRow stores the fields of the next line and returns their count, or len(p.columns)+1 if there are too many.
func (p *fieldSplitter) splitRow(rows *Rows) (int, error) {
	data, row, delimiter := p.data, rows.Rows, p.delimiter
	cells, stride := p.block.cells.texts[row:], p.block.cells.stride
	noDefaultMarker, nullSize := p.defaultMarker == nil, len(p.null)
	for column := range p.columns {
		for p.mask == 0 {
			p.base += windowSize
			p.mask = p.findSpecialBytes(p.base)
		}
		end := p.base + bits.TrailingZeros64(p.mask)
		if noDefaultMarker && end < len(data) && data[end] == delimiter &&
			(end-p.pos != nullSize || data[p.pos:end] != p.null) {
			cells[column*stride] = data[p.pos:end]
			p.pos = end + 1
			p.mask &= p.mask - 1
			continue
		}
		f, err := p.readField(end)
		if err == nil {
			err = p.storeField(rows, column, &f)
		}
		if err != nil {
			return column, err
		}
		if more, err := p.skipTerminator(f.end); !more {
			return column + 1, err
		}
	}
	if len(p.columns) == 0 && isLineBreak(data[p.pos]) {
		_, err := p.skipTerminator(p.pos)
		return 0, err
	}
	return len(p.columns) + 1, nil
}

// skipTerminator skips the delimiter or line break at offset end, and reports whether the line has more fields.
func (p *fieldSplitter) skipTerminator(end int) (more bool, err error) {
	switch rest := p.data[end:]; {
	case rest != "" && rest[0] == p.delimiter:
		p.seekField(end + 1)
		return true, nil
	case rest == "" || strings.HasPrefix(rest, p.lineBreak):
		p.seekField(end + len(p.lineBreak))
		return false, nil
	}
	name, escape := "newline", `\n`
	if p.data[end] == '\r' {
		name, escape = "carriage return", `\r`
	}
	if p.isCSV {
		return false, newFormatError("unquoted %s found in data", name).
			WithHint("Put the field in quotes, or end all lines in the same way.")
	}
	return false, newFormatError("literal %s found in data", name).
		WithHint(`Write it as "%s", or end all lines in the same way.`, escape)
}

func (p *fieldSplitter) storeField(rows *Rows, column int, f *field) error {
	switch {
	case f.isUnquoted && f.raw == p.null && !p.isForceNotNull[column],
		!f.isUnquoted && p.isForceNull[column] && f.value == p.null:
		rows.vectors[column].SetNull(rows.Rows)
	case f.isUnquoted && p.defaultMarker != nil && f.raw == *p.defaultMarker:
		if !p.columns[column].HasDefault {
			return newFormatError("unexpected default marker in COPY data").
				WithDetail(`Column "%s" has no default value.`, p.columns[column].Name)
		}
		rows.vectors[column].SetNull(rows.Rows)
		rows.Defaulted[column] = append(rows.Defaulted[column], int32(rows.Rows))
	default:
		p.block.cells.setField(column, rows.Rows, f.value)
	}
	return nil
}

// newRowError returns the error for a malformed line. If fields are missing, an invalid value takes precedence as the
// more likely cause.
func (p *fieldSplitter) newRowError(rows *Rows, start, fields int, err error) *inputError {
	switch {
	case err != nil:
	case fields > len(p.columns):
		err = newFormatError("extra data after last expected column")
	default:
		if failure := p.block.checkFields(rows, fields); failure != nil {
			return failure
		}
		err = newFormatError(`missing data for column "%s"`, p.columns[fields].Name)
	}
	return &inputError{err: err, line: p.block.lineCount, text: p.getRowText(p.data[start:])}
}

// readField reads the field at p.pos, which has no special byte before offset from.
func (p *fieldSplitter) readField(from int) (field, error) {
	end := p.findFieldEnd(from)
	switch {
	case end == len(p.data) || p.data[end] != p.quote:
		raw := p.data[p.pos:end]
		return field{raw, raw, true, end}, nil
	case p.isCSV:
		return p.readQuotedField(end)
	}
	return p.readEscapedField(end)
}

// findFieldEnd returns the offset of the next delimiter, line break, or quote or backslash, or len(p.data).
func (p *fieldSplitter) findFieldEnd(from int) int {
	for ; from < len(p.data); from++ {
		if c := p.data[from]; c == p.delimiter || c == p.quote || isLineBreak(c) {
			break
		}
	}
	return from
}

// readQuotedField reads a CSV field whose first quote is at quoteOffset. It may have any number of quoted parts.
func (p *fieldSplitter) readQuotedField(quoteOffset int) (field, error) {
	value, isBuffered := p.data[p.pos:quoteOffset], false
	var buffer []byte
	// A value that is contiguous in the input is not copied.
	appendRun := func(run string) {
		switch {
		case isBuffered:
			buffer = append(buffer, run...)
		case value == "":
			value = run
		case run != "":
			buffer = append(append(p.arena.GetBuffer(2*(len(value)+len(run))), value...), run...)
			isBuffered = true
		}
	}
	offset := quoteOffset
	for offset < len(p.data) && p.data[offset] == p.quote {
		from := offset + 1
		for offset = from; ; offset++ {
			if offset = p.findQuoteOrEscape(offset); offset < 0 {
				return field{}, newFormatError("unterminated CSV quoted field")
			}
			if p.isEscapeAt(p.data, offset) {
				appendRun(p.data[from:offset])
				offset++
				from = offset
			} else if p.data[offset] == p.quote {
				break
			}
		}
		appendRun(p.data[from:offset])
		from, offset = offset+1, p.findFieldEnd(offset+1)
		appendRun(p.data[from:offset])
	}
	if isBuffered {
		value = p.arena.CommitString(buffer)
	}
	p.block.lineCount += strings.Count(p.data[quoteOffset:offset], p.lineBreak[:1])
	return field{value: value, end: offset}, nil
}

// findQuoteOrEscape returns the offset of the next quote or escape character, or -1.
func (p *fieldSplitter) findQuoteOrEscape(from int) int {
	var found int
	if p.escape == p.quote {
		found = strings.IndexByte(p.data[from:], p.quote)
	} else {
		found = strings.IndexAny(p.data[from:], string([]byte{p.quote, p.escape}))
	}
	if found < 0 {
		return -1
	}
	return from + found
}

// readEscapedField reads a field of the text format whose first backslash is at end.
func (p *fieldSplitter) readEscapedField(end int) (field, error) {
	for end < len(p.data) && p.data[end] == '\\' {
		end = p.findFieldEnd(min(end+2, len(p.data)))
	}
	f := field{raw: p.data[p.pos:end], isUnquoted: true, end: end}
	if f.raw == p.null {
		return f, nil
	}
	buffer, rest := p.arena.GetBuffer(len(f.raw)), f.raw
	for rest != "" {
		before, after, _ := strings.Cut(rest, `\`)
		buffer = append(buffer, before...)
		rest = after
		if rest != "" {
			c, size := decodeEscape(rest)
			buffer, rest = append(buffer, c), rest[size:]
		}
	}
	f.value = p.arena.CommitString(buffer)
	return f, types.CheckEncoding(f.value)
}

// decodeEscape decodes the escape sequence that follows a backslash, and returns the byte and the sequence length.
func decodeEscape(text string) (c byte, size int) {
	if offset := strings.IndexByte(controlLetters, text[0]); offset >= 0 {
		return escapedControls[offset], 1
	}
	base, first := 8, 0
	if text[0] == 'x' {
		base, first = 16, 1
	}
	for size = first; size < min(3, len(text)); size++ {
		digit := strings.IndexByte("0123456789abcdefABCDEF", text[size])
		if digit >= 16 {
			digit -= 6
		}
		if digit < 0 || digit >= base {
			break
		}
		c = c*byte(base) + byte(digit)
	}
	if size == first {
		return text[0], 1
	}
	return c, size
}

// readHeader consumes the first line. With HEADER MATCH, it compares the fields with the column names.
func (p *fieldSplitter) readHeader() *inputError {
	p.block.lineCount++
	var names []field
	var err error
	for more := true; more && err == nil; {
		var f field
		if f, err = p.readField(p.pos); err == nil {
			names = append(names, f)
			more, err = p.skipTerminator(f.end)
		}
	}
	if err == nil && p.matchHeader {
		err = p.checkHeaderNames(names)
	}
	if err != nil {
		return &inputError{err: err, line: p.block.lineCount, text: p.getRowText(p.data)}
	}
	return nil
}

func (p *fieldSplitter) checkHeaderNames(names []field) error {
	if len(names) != len(p.columns) {
		return newFormatError("wrong number of fields in header line: got %d, expected %d", len(names), len(p.columns))
	}
	for i, name := range names {
		if expected := p.columns[i].Name; name.value != expected || name.isUnquoted && name.raw == p.null {
			return newFormatError(`column name mismatch in header line field %d: got "%s", expected "%s"`, i+1,
				name.value, expected)
		}
	}
	return nil
}

package format

import (
	"encoding/binary"
	"strings"

	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/vector"
)

const (
	binarySignature = "PGCOPY\n\xff\r\n\x00"
	binaryTrailer   = "\xff\xff"
	nullLength      = -1
)

var (
	errAfterTrailer  = newFormatError("received copy data after EOF marker")
	errUnexpectedEOF = newFormatError("unexpected EOF in COPY data")
)

func newFormatError(format string, args ...any) *pgerr.Error {
	return pgerr.New(pgerr.BadCopyFileFormat, format, args...)
}

func readInt16(data string, offset int) int {
	return int(int16(binary.BigEndian.Uint16([]byte(data[offset : offset+2]))))
}

func readInt32(data string, offset int) int {
	return int(int32(binary.BigEndian.Uint32([]byte(data[offset : offset+4]))))
}

// binaryParser parses the binary COPY format.
type binaryParser struct{ *Source }

func (*binaryParser) parseHeader(data string, final bool) (int, error) {
	const flagsOffset, extensionOffset, fixedSize = len(binarySignature), len(binarySignature) +
		4, len(binarySignature) + 8
	switch {
	case len(data) < fixedSize && !final:
		return -1, nil
	case !strings.HasPrefix(data, binarySignature):
		return 0, newFormatError("COPY file signature not recognized")
	case len(data) < fixedSize || readInt32(data, extensionOffset) < 0:
		return 0, newFormatError("invalid COPY file header (missing length)")
	case readInt32(data, flagsOffset)>>16 != 0:
		return 0, newFormatError("unrecognized critical flags in COPY file header")
	}
	size := fixedSize + readInt32(data, extensionOffset)
	switch {
	case size <= len(data):
		return size, nil
	case final:
		return 0, newFormatError("invalid COPY file header (wrong length)")
	}
	return -1, nil
}

// findRowBoundary returns len(data) if it reaches the trailer or a malformed row, which parseBlock then handles.
func (s *binaryParser) findRowBoundary(data string) int {
	for end := 0; ; {
		offset := end + 2
		if offset > len(data) {
			return end
		}
		if readInt16(data, end) != len(s.Columns) {
			return len(data)
		}
		for range s.Columns {
			if offset+4 > len(data) {
				return end
			}
			size := readInt32(data, offset)
			if size < nullLength {
				return len(data)
			}
			offset += 4 + max(size, 0)
		}
		if offset > len(data) {
			return end
		}
		end = offset
	}
}

func (s *binaryParser) parseBlock(b *block) (failure *inputError) {
	for rest := b.data; rest != "" && failure == nil; {
		capacity := min(vector.BatchSize, len(rest)/(2+4*len(s.Columns))+1)
		rows := b.allocateBatch(capacity)
		for rows.Rows < capacity && rest != "" && failure == nil {
			rest, failure = s.splitRow(b, rows, rest)
		}
		if conversionErr := b.convertFields(rows); conversionErr != nil {
			return conversionErr
		}
	}
	return failure
}

// splitRow adds the fields of the first row of data to b.cells and returns the remaining data.
func (s *binaryParser) splitRow(b *block, rows *Rows, data string) (string, *inputError) {
	b.lineCount++
	newRowError := func(err error, column string) (string, *inputError) {
		return "", &inputError{err: err, line: b.lineCount, column: column}
	}
	switch {
	case data == binaryTrailer:
		b.hasEndMarker = true
		return "", nil
	case strings.HasPrefix(data, binaryTrailer):
		return newRowError(errAfterTrailer, "")
	case len(data) < 2:
		return newRowError(errUnexpectedEOF, "")
	case readInt16(data, 0) != len(s.Columns):
		return newRowError(newFormatError("row field count is %d, expected %d", readInt16(data, 0), len(s.Columns)), "")
	}
	data = data[2:]
	for i := range s.Columns {
		if len(data) < 4 || readInt32(data, 0) > len(data)-4 {
			return newRowError(errUnexpectedEOF, s.Columns[i].Name)
		}
		switch size := readInt32(data, 0); {
		case size == nullLength:
			rows.vectors[i].SetNull(rows.Rows)
			data = data[4:]
		case size < 0:
			return newRowError(newFormatError("invalid field size"), s.Columns[i].Name)
		default:
			b.cells.setField(i, rows.Rows, data[4:4+size])
			data = data[4+size:]
		}
	}
	rows.Rows++
	rows.positions = append(rows.positions, rowPosition{line: int32(b.lineCount)})
	return data, nil
}

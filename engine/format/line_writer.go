package format

import (
	"strings"

	"github.com/coppicedb/coppice/sql/pgerr"
	"github.com/coppicedb/coppice/sql/types"
	"github.com/coppicedb/coppice/sql/vector"
)

// The control characters that the text format writes as a backslash and a letter.
const (
	escapedControls = "\b\f\n\r\t\v"
	controlLetters  = "bfnrtv"
)

// lineWriter writes the text and CSV formats.
type lineWriter struct {
	*Options
	columns     []encoder
	forceQuoted []bool
	// special marks the bytes that must be quoted or escaped in a value.
	special     [256]bool
	send        Send
	env         *types.Env
	line, value []byte
}

func newLineWriter(o *Options, columns []types.Field, env *types.Env, send Send) (*lineWriter, error) {
	w := &lineWriter{Options: o, send: send, env: env}
	for _, column := range columns {
		w.columns = append(w.columns, newEncoder(column.Type, false, env))
		w.forceQuoted = append(w.forceQuoted, o.forceQuote.includesColumn(column.Name))
	}
	special := []byte{o.delimiter, o.quote, '\n', '\r'}
	if o.Format == Text {
		special = append(special, escapedControls...)
	}
	for _, c := range special {
		w.special[c] = true
	}
	if !o.header {
		return w, nil
	}
	var line []byte
	for _, column := range columns {
		line = append(w.escapeValue(append(line, column.Name...), len(line), false), o.delimiter)
	}
	return w, w.sendLine(line)
}

func (w *lineWriter) Write(batch *vector.Batch) (err error) {
	defer pgerr.RecoverAbort(&err)
	for i := range w.columns {
		w.columns[i].loadVector(batch.Columns[i])
	}
	for row := range batch.Rows {
		line := w.line[:0]
		for i := range w.columns {
			if column := &w.columns[i]; column.values.IsNull(row) {
				line = append(line, w.null...)
			} else {
				line = w.escapeValue(column.appendValue(line, row), len(line), w.forceQuoted[i])
			}
			line = append(line, w.delimiter)
		}
		if err := w.sendLine(line); err != nil {
			return err
		}
	}
	return nil
}

func (*lineWriter) Close() error { return nil }

// sendLine sends line, replacing its trailing delimiter with a newline.
func (w *lineWriter) sendLine(line []byte) (err error) {
	w.line = line[:max(len(line)-1, 0)]
	w.line = append(w.line, '\n')
	if w.charset != nil {
		if w.line, err = convertFromUTF8(w.charset, w.line); err != nil {
			return err
		}
	}
	return w.send(w.line)
}

// escapeValue quotes or escapes the value in line[start:] if it needs escaping or force is true.
func (w *lineWriter) escapeValue(line []byte, start int, force bool) []byte {
	value := line[start:]
	if !force && !w.needsEscaping(value) {
		return line
	}
	w.env.CheckGrowth(len(line), min(len(line)+len(value), types.MaxValueSize))
	w.value = append(w.value[:0], value...)
	if w.Format == CSV {
		return w.appendQuoted(line[:start], w.value)
	}
	return w.appendEscaped(line[:start], w.value)
}

// needsEscaping reports whether value contains a special byte or, in CSV, equals the NULL marker or the end marker.
func (w *lineWriter) needsEscaping(value []byte) bool {
	for _, c := range value {
		if w.special[c] {
			return true
		}
	}
	return w.Format == CSV && (string(value) == w.null || len(w.columns) == 1 && string(value) == endMarker)
}

func (w *lineWriter) appendQuoted(line, value []byte) []byte {
	line = append(line, w.quote)
	for _, c := range value {
		if c == w.quote || c == w.escape {
			line = append(line, w.escape)
		}
		line = append(line, c)
	}
	return append(line, w.quote)
}

func (w *lineWriter) appendEscaped(line, value []byte) []byte {
	for _, c := range value {
		if w.special[c] {
			line = append(line, '\\')
			if index := strings.IndexByte(escapedControls, c); index >= 0 {
				c = controlLetters[index]
			}
		}
		line = append(line, c)
	}
	return line
}

package jsonb

import (
	"iter"
	"strings"
)

// Text is a json value: text that has passed [ValidateText]. It preserves whitespace, key order and duplicate keys.
type Text string

// Kind returns t's type.
func (t Text) Kind() Kind {
	switch t[t.findValueStart()] {
	case 'n':
		return Null
	case '"':
		return String
	case 't', 'f':
		return Boolean
	case '[':
		return Array
	case '{':
		return Object
	default:
		return Number
	}
}

func (t Text) findValueStart() int { return skipWhitespace(string(t), 0) }

// readValue returns the value that begins at the offset start.
func (t Text) readValue(start int) Text {
	offset := start
	switch t[offset] {
	case '"':
		return t[start:t.findStringEnd(offset)]
	case '[', '{':
		for depth := 0; ; offset++ {
			switch t[offset] {
			case '"':
				offset = t.findStringEnd(offset) - 1
			case '[', '{':
				depth++
			case ']', '}':
				if depth--; depth == 0 {
					return t[start : offset+1]
				}
			}
		}
	}
	for offset < len(t) && t[offset] > ' ' && t[offset] != ',' && t[offset] != ']' && t[offset] != '}' {
		offset++
	}
	return t[start:offset]
}

func (t Text) findStringEnd(offset int) int {
	for offset++; t[offset] != '"'; offset++ {
		if t[offset] == '\\' {
			offset++
		}
	}
	return offset + 1
}

// readNextItem returns the key, value or element that follows offset, and its end offset. offset is the end of an
// opening bracket or of the previous item.
func (t Text) readNextItem(offset int) (item Text, end int) {
	if offset = skipWhitespace(string(t), offset); t[offset] == ',' || t[offset] == ':' {
		offset = skipWhitespace(string(t), offset+1)
	}
	if t[offset] == ']' || t[offset] == '}' {
		return "", offset
	}
	item = t.readValue(offset)
	return item, offset + len(item)
}

// NextItem is the Text counterpart of [Value.NextItem].
func (t Text) NextItem(cursor int) (Text, int) {
	if cursor == 0 {
		cursor = t.findValueStart() + 1
	}
	return t.readNextItem(cursor)
}

// IterateElements yields the elements of an array.
func (t Text) IterateElements() iter.Seq[Text] {
	return func(yield func(Text) bool) {
		for item, offset := t.readNextItem(t.findValueStart() + 1); item != "" && yield(item); {
			item, offset = t.readNextItem(offset)
		}
	}
}

// IterateMembers yields the keys and values of an object.
func (t Text) IterateMembers() iter.Seq2[Text, Text] {
	return func(yield func(key, value Text) bool) {
		for key, offset := t.readNextItem(t.findValueStart() + 1); key != ""; key, offset = t.readNextItem(offset) {
			var value Text
			if value, offset = t.readNextItem(offset); !yield(key, value) {
				return
			}
		}
	}
}

// Len returns the number of elements of an array.
func (t Text) Len() (n int) {
	for range t.IterateElements() {
		n++
	}
	return n
}

// GetElement is the Text counterpart of [Value.GetElement].
func (t Text) GetElement(i int) (Text, bool) {
	if t.Kind() != Array {
		return "", false
	}
	if i < 0 {
		i += t.Len()
	}
	for element := range t.IterateElements() {
		if i--; i == -1 {
			return element, true
		}
	}
	return "", false
}

// GetField returns the value of the last member called key.
func (t Text) GetField(key string) (found Text, ok bool) {
	if t.Kind() != Object {
		return "", false
	}
	for quoted, value := range t.IterateMembers() {
		// Unescaping never lengthens a key, so a shorter quoted key cannot match.
		if len(quoted) >= len(key)+len(`""`) {
			if name, err := quoted.Unquote(); err == nil && name == key {
				found, ok = value, true
			}
		}
	}
	return found, ok
}

// Unquote returns the unescaped contents of the string t. It fails for an escape that is not representable as text.
func (t Text) Unquote() (string, error) {
	contents := string(t[t.findValueStart()+1 : strings.LastIndexByte(string(t), '"')])
	if strings.IndexByte(contents, '\\') < 0 {
		return contents, nil
	}
	unescaped, err := appendUnescaped(nil, contents)
	return castToString(unescaped), err
}

// AppendText appends t to dst unchanged.
func (t Text) AppendText(dst []byte, _ GrowthGuard) []byte { return append(dst, t...) }

// AppendWithoutNulls appends t without whitespace, and without the members whose value is null.
func (t Text) AppendWithoutNulls(dst []byte) (_ []byte, err error) {
	for offset := t.findValueStart(); offset < len(t) && err == nil; offset = skipWhitespace(string(t), offset) {
		if t[offset] != '"' {
			// An omitted member leaves a trailing comma, which the next comma or closing brace replaces.
			if c := t[offset]; c == '}' && dst[len(dst)-1] == ',' {
				dst[len(dst)-1] = c
			} else if c != ',' || dst[len(dst)-1] != ',' && dst[len(dst)-1] != '{' {
				dst = append(dst, c)
			}
			offset++
			continue
		}
		quoted := t.readValue(offset)
		if offset = skipWhitespace(string(t), offset+len(quoted)); offset < len(t) && t[offset] == ':' &&
			t[offset+1:].Kind() == Null {
			_, offset = t.readNextItem(offset)
			continue
		}
		var s string
		s, err = quoted.Unquote()
		dst = AppendQuoted(dst, s)
	}
	return dst, err
}

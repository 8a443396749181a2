package types

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/coppicedb/coppice/sql/decimal"
	"github.com/coppicedb/coppice/sql/pgerr"
)

// AppendBounds appends the dimensions as [1:2][0:3].
func (a Array) AppendBounds(dst []byte) []byte {
	for i := range a.DimCount() {
		dst = strconv.AppendInt(append(dst, '['), int64(a.GetDim(i).Lower), 10)
		dst = append(strconv.AppendInt(append(dst, ':'), int64(a.GetDim(i).Upper()), 10), ']')
	}
	return dst
}

// AppendElement appends the unquoted text format of element i, which must not be NULL.
func (a Array) AppendElement(dst []byte, elem T, i int, env *Env) []byte {
	switch elem.Codec.(type) {
	case intCodec:
		return strconv.AppendInt(dst, a.GetInt(i), 10)
	case textCodec, varcharCodec:
		return append(dst, a.GetString(i)...)
	}
	return elem.AppendText(dst, a.GetValue(i), env)
}

func (arrayCodec) AppendText(dst []byte, t T, v Value, env *Env) []byte {
	a := ReadArray(v.Str)
	if a.Len() == 0 {
		return append(dst, "{}"...)
	}
	dims := a.DecodeDims()
	if slices.ContainsFunc(dims, func(d Dim) bool { return d.Lower != 1 }) {
		dst = append(a.AppendBounds(dst), '=')
	}
	return a.appendSubarray(dst, t.Element(), dims, 0, env)
}

// appendSubarray appends, in braces, the sub-array with index subarrayIndex among the sub-arrays that have dims.
func (a Array) appendSubarray(dst []byte, elem T, dims []Dim, subarrayIndex int, env *Env) []byte {
	dst = append(dst, '{')
	for i := subarrayIndex * dims[0].Len; i < (subarrayIndex+1)*dims[0].Len; i++ {
		start := len(dst)
		switch {
		case len(dims) > 1:
			dst = a.appendSubarray(dst, elem, dims[1:], i, env)
		case a.IsNull(i):
			dst = append(dst, "NULL"...)
		default:
			dst = a.AppendElement(dst, elem, i, env)
			if text := dst[start:]; arraySpecialBytes.needsQuotes(text) ||
				len(text) == 4 && bytes.EqualFold(text, []byte("null")) {
				dst = quoteSuffix(dst, start, false, env)
			}
		}
		dst = append(dst, ',')
		env.CheckGrowth(start, len(dst))
	}
	dst[len(dst)-1] = '}'
	return dst
}

// specialByteSet marks the bytes that require quoting in the text format of an array element or a record field.
type specialByteSet [256]bool

var arraySpecialBytes, recordSpecialBytes = newSpecialByteSet("{}"), newSpecialByteSet("()")

func newSpecialByteSet(brackets string) *specialByteSet {
	var s specialByteSet
	for _, c := range []byte(brackets + `,"\` + decimal.Whitespace) {
		s[c] = true
	}
	return &s
}

func (s *specialByteSet) needsQuotes(text []byte) bool {
	return len(text) == 0 || slices.ContainsFunc(text, func(c byte) bool { return s[c] })
}

// quoteSuffix encloses dst[start:] in quotes. It escapes quotes and backslashes by doubling them if escapesByDoubling
// is set, and otherwise with a backslash. The text can double at each nesting level, so the size is checked first; the
// expansion is in place, backwards.
func quoteSuffix(dst []byte, start int, escapesByDoubling bool, env *Env) []byte {
	end := len(dst)
	added := 2 + bytes.Count(dst[start:], []byte{'"'}) + bytes.Count(dst[start:], []byte{'\\'})
	env.CheckGrowth(end, end+added)
	dst = slices.Grow(dst, added)[:end+added]
	target := len(dst) - 1
	dst[target] = '"'
	for source := end - 1; source >= start; source-- {
		c := dst[source]
		target--
		dst[target] = c
		if c == '"' || c == '\\' {
			if !escapesByDoubling {
				c = '\\'
			}
			target--
			dst[target] = c
		}
		if (end-source)&(1<<growthStepBits-1) == 0 {
			env.abortIfCancelled()
		}
	}
	dst[start] = '"'
	return dst
}

// arrayParser parses the text format of an array.
type arrayParser struct {
	text, rest string
	elem       T
	env        *Env
	builder    ArrayBuilder
	// lengths is the item count at each depth, or zero until a sub-array at that depth has been closed.
	lengths [MaxDims]int
	// depth is the nesting depth of the elements, or zero before the first element.
	depth int
	// elementErr is the first error from parsing an element. A structural error takes precedence over it.
	elementErr error
}

func (arrayCodec) Parse(t T, text string, env *Env) (Value, error) {
	if err := env.CheckParseMemory(text); err != nil {
		return Null, err
	}
	p := arrayParser{text: text, rest: text, elem: t.Element(), env: env}
	p.builder.Reset(p.elem)
	declared, err := p.parseBounds()
	if err != nil {
		return Null, err
	}
	if !p.acceptByte('{') {
		return Null, p.newSyntaxError(`An array starts with "{" or with its bounds.`)
	}
	if !p.acceptByte('}') {
		if err := p.parseItems(1); err != nil {
			return Null, err
		}
	}
	p.skipWhitespace()
	if p.rest != "" {
		return Null, p.newSyntaxError("There is text after the closing brace.")
	}
	dims := make([]Dim, p.depth)
	for i := range dims {
		dims[i] = Dim{Lower: 1, Len: p.lengths[i]}
	}
	if declared != nil {
		if !slices.EqualFunc(dims, declared, func(a, b Dim) bool { return a.Len == b.Len }) {
			return Null, p.newSyntaxError("The bounds do not match the contents.")
		}
		dims = declared
	}
	if _, err := CountElements(dims); err != nil {
		return Null, err
	}
	return p.builder.BuildValue(dims...), p.elementErr
}

func (p *arrayParser) newSyntaxError(detail string) error {
	return pgerr.New(pgerr.InvalidTextRepresentation, `malformed array literal: "%s"`, p.text).WithDetail("%s", detail)
}

func (p *arrayParser) skipWhitespace() {
	if p.rest != "" && p.rest[0] <= ' ' {
		p.rest = strings.TrimLeft(p.rest, decimal.Whitespace)
	}
}

func (p *arrayParser) acceptByte(c byte) bool {
	p.skipWhitespace()
	if p.rest == "" || p.rest[0] != c {
		return false
	}
	p.rest = p.rest[1:]
	return true
}

// parseBounds parses the optional [lower:upper]...= before the braces.
func (p *arrayParser) parseBounds() (dims []Dim, err error) {
	for p.acceptByte('[') {
		if len(dims) == MaxDims {
			return nil, ErrTooManyDims
		}
		bounds, rest, closed := strings.Cut(p.rest, "]")
		first, last, hasLower := strings.Cut(bounds, ":")
		if !hasLower {
			first, last = "1", first
		}
		lower, lowerErr := strconv.ParseInt(first, 10, 32)
		upper, upperErr := strconv.ParseInt(last, 10, 32)
		if !closed || lowerErr != nil || upperErr != nil {
			return nil, p.newSyntaxError("Bounds are written as [lower:upper].")
		}
		if upper < lower {
			return nil, pgerr.New(pgerr.ArraySubscriptError, "upper bound cannot be less than lower bound")
		}
		dims = append(dims, Dim{Lower: int(lower), Len: int(upper - lower + 1)})
		p.rest = rest
	}
	if dims != nil && !p.acceptByte('=') {
		return nil, p.newSyntaxError(`The bounds must be followed by "=".`)
	}
	return dims, nil
}

// parseItems parses the items at depth, through their closing brace.
func (p *arrayParser) parseItems(depth int) error {
	const mismatchDetail = "All sub-arrays must have the same dimensions."
	if depth > MaxDims {
		return ErrTooManyDims
	}
	for count := 1; ; count++ {
		var err error
		switch {
		case p.acceptByte('{'):
			err = p.parseItems(depth + 1)
		case p.depth != 0 && p.depth != depth:
			err = p.newSyntaxError(mismatchDetail)
		default:
			err = p.parseElement()
			p.depth = depth
		}
		switch length := &p.lengths[depth-1]; {
		case err != nil:
			return err
		case p.acceptByte(','):
		case !p.acceptByte('}'):
			return p.newSyntaxError(`An item must be followed by "," or "}".`)
		case *length != 0 && *length != count:
			return p.newSyntaxError(mismatchDetail)
		default:
			*length = count
			return nil
		}
	}
}

// expandedElementSize is the size above which a parsed element, such as 1e100000, can exceed the estimate of
// CheckParseMemory.
const expandedElementSize = 256

func (p *arrayParser) parseElement() error {
	quoted := p.acceptByte('"')
	text, escaped := p.scanElement(quoted)
	switch {
	case quoted && !p.acceptByte('"'):
		return p.newSyntaxError("A quote is not closed.")
	case !quoted && text == "":
		return p.newSyntaxError("An element is missing.")
	case !quoted && !escaped && strings.EqualFold(text, "null"):
		p.builder.Add(Null)
	case p.elementErr == nil:
		var v Value
		v, p.elementErr = p.elem.Codec.Parse(p.elem, text, p.env)
		p.builder.Add(v)
		if len(v.Str) > expandedElementSize && len(v.Str) > len(text) {
			return p.env.checkBufferSize(p.builder.Size())
		}
	}
	return nil
}

// scanElement consumes an element up to a quote or, if it is not quoted, up to a brace or comma. Unquoted trailing
// whitespace is dropped.
func (p *arrayParser) scanElement(quoted bool) (text string, escaped bool) {
	offset, end := 0, 0
	for ; offset < len(p.rest); offset++ {
		c := p.rest[offset]
		if c == '"' || !quoted && (c == ',' || c == '{' || c == '}') {
			break
		}
		if c == '\\' && offset+1 < len(p.rest) {
			offset++
			escaped = true
		}
		if quoted || c > ' ' || !arraySpecialBytes[c] {
			end = offset + 1
		}
	}
	text, p.rest = p.rest[:end], p.rest[offset:]
	if !escaped {
		return text, false
	}
	unescaped := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		unescaped = append(unescaped, text[i])
	}
	return string(unescaped), true
}
